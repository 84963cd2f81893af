//! Names and descriptions of segments.

use std::collections::{BTreeMap, HashMap, HashSet};

use crate::support::{Desk, Row, gzip, list, number};

/// For each interest of the demo log, a category, three of its sites, and the text of their pages.
const INTERESTS: [(&str, [&str; 3], &str); 6] = [
    ("Home/Cooking", ["recipes", "sourdough", "cake-ideas"], "baking baking baked ovens"),
    ("Sports/Football", ["football-scores", "league-table", "kit-shop"], "goals goals goal referee"),
    ("Travel", ["cheap-flights", "hotel-deals", "car-hire"], "luggage luggage luggage café"),
    ("Computers/Code", ["rust-docs", "python-tips", "git-help"], "compilers compilers compiler syntax"),
    ("Home/Garden", ["seed-catalogue", "rose-care", "pruning"], "weeding weeding weeds soil"),
    ("Money", ["share-prices", "index-funds", "tax-tips"], "bonds bonds bond yield"),
];

/// A text for each site, from its name, its category and its page.
fn for_sites(text: impl Fn(&str, &str, &str) -> String) -> String {
    let own =
        |(category, sites, page): (_, [_; 3], _)| sites.map(|own| text(&format!("{own}.example"), category, page));
    INTERESTS.into_iter().flat_map(own).collect()
}

pub fn directory() -> String {
    format!("item,category\n{}", for_sites(|site, category, _| format!("{site},{category}\n")))
}

pub fn pages() -> String {
    format!("item,text\n{}", for_sites(|site, _, page| format!("{site},The {page} and cookies\n")))
}

fn segmented() -> Desk {
    let desk = Desk::new();
    desk.ok("run visits.csv -o out --topics 6");
    desk.write("directory.csv", directory());
    desk.write("pages.csv", pages());
    desk
}

fn names(desk: &Desk) -> Vec<String> {
    list(&desk.json("show out")["segments"]).iter().map(|own| own["name"].as_str().unwrap().into()).collect()
}

/// P(item | topic), by the item.
fn topics(desk: &Desk) -> HashMap<String, Vec<f64>> {
    desk.ok("export out -o arrays --format npy");
    desk.named_rows("arrays", "item_given_topic", "item")
}

fn assert_near(row: &Row, column: &str, expected: f64) {
    assert!((number(row, column) - expected).abs() <= 1e-3 * expected.abs() + 1e-4, "{row:?}: {column} {expected}");
}

#[test]
fn categories_follow_the_formula_and_name_the_segments() {
    let desk = segmented();
    desk.write("directory.csv", directory() + "recipes.example,Money\nunknown.example,Other\n");
    let coverage = desk.json("label out --categories directory.csv")["coverage"]["categories"].take();
    assert_eq!([&coverage["read"], &coverage["items"]], [20, 18]);
    assert_eq!(names(&desk).into_iter().collect::<HashSet<_>>(), INTERESTS.map(|own| own.0.into()).into());

    let (topics, entries) = (topics(&desk), desk.rows("directory.csv"));
    for row in desk.rows("out/segment_categories.csv") {
        let weight = |entry: &Row| {
            let categories = entries.iter().filter(|own| own["item"] == entry["item"]).count();
            topics.get(&entry["item"]).map_or(0.0, |own| own[number(&row, "segment") as usize]) / categories as f64
        };
        let within = entries.iter().filter(|own| own["category"].starts_with(&row["category"]));
        assert_near(&row, "share", within.map(weight).sum());
        assert_near(&row, "coverage", entries.iter().map(weight).sum());
    }
}

#[test]
fn every_form_of_a_directory_gives_the_same_categories() {
    let desk = segmented();
    desk.ok("label out --categories directory.csv");
    let expected = desk.read("out/segment_categories.csv");
    for (category, sites, _) in INTERESTS {
        desk.write(&format!("ut1/blacklists/{category}/domains"), sites.map(|own| format!("{own}.example\n")).concat());
    }
    let pages = for_sites(|site, category, _| {
        format!(
            "<ExternalPage about=\"http://www.{site}/?a&amp;b\"><d:Title>A & B</d:Title><topic>Top/{category}/A</topic></ExternalPage>"
        )
    });
    desk.write("content.rdf.u8.gz", gzip(&format!("<?xml version=\"1.0\"?>\n<RDF>{pages}</RDF>")));
    desk.write(
        "bare.tsv",
        for_sites(|site, category, _| format!("https://{site}/\t{}\n", category.replace('/', " > "))),
    );
    let saved = for_sites(|site, category, _| format!("{category};WWW.{}\r\n;\r\n", site.to_uppercase()));
    desk.write("saved.csv", format!("\u{feff}Our sites\r\n\r\nCategory;Domain\r\n{saved}"));
    for directory in ["ut1", "content.rdf.u8.gz", "bare.tsv", "saved.csv"] {
        desk.ok(&format!("label out --categories {directory}"));
        assert_eq!(desk.read("out/segment_categories.csv"), expected, "{directory}");
    }
}

#[test]
fn segments_that_share_a_rolled_up_category_keep_different_names() {
    let desk = segmented();
    desk.ok("label out --categories directory.csv --category-depth 1");
    let names = names(&desk);
    assert_eq!(names.iter().filter(|name| name.starts_with("Home: ")).count(), 2, "{names:?}");
    assert!(names.contains(&"Sports".into()) && names.iter().collect::<HashSet<_>>().len() == 6, "{names:?}");
}

#[test]
fn an_escaped_ampersand_parts_no_categories() {
    let desk = segmented();
    desk.write("directory.csv", directory().replace("Travel", "Sun &amp; Sea"));
    desk.ok("label out --categories directory.csv");
    assert!(names(&desk).contains(&"Sun & Sea".into()), "{:?}", names(&desk));
}

#[test]
fn a_host_has_the_category_of_the_closest_entry() {
    let desk = Desk::new();
    let log = desk.read("visits.csv").replace("recipes.", "m.food.big.").replace("rust-docs.", "code.big.");
    desk.write("log.csv", log);
    desk.write("directory.csv", "big.example,General\nfood.big.example,Food\n");
    desk.ok("run log.csv -o out --topics 6 --items-as raw --categories directory.csv");
    let (topics, rows) = (topics(&desk), desk.rows("out/segment_categories.csv"));
    assert_eq!(rows.len(), 2);
    for row in rows {
        let item = if row["category"] == "Food" { "m.food.big.example" } else { "code.big.example" };
        assert_near(&row, "share", topics[item][number(&row, "segment") as usize]);
    }
}

#[test]
fn words_follow_the_formula_and_are_shown_as_they_were_written() {
    let desk = segmented();
    desk.write("pages.csv", pages() + "mail.example,Inbox\n");
    desk.ok("label out --pages pages.csv");
    let (topics, rows) = (topics(&desk), desk.rows("out/segment_words.csv"));
    let first: HashSet<_> = rows.iter().filter(|row| row["rank"] == "1").map(|row| &row["word"][..]).collect();
    assert_eq!(first, ["baking", "goals", "luggage", "compilers", "weeding", "bonds"].into());
    assert!(rows.iter().all(|row| !["the", "and", "cookies", "inbox", "baked"].contains(&&*row["word"])));
    for row in rows.iter().filter(|row| row["rank"] == "1") {
        let sites = INTERESTS.iter().find(|own| own.2.starts_with(&row["word"])).unwrap().1;
        let weight: f64 =
            sites.iter().map(|own| topics[&format!("{own}.example")][number(row, "segment") as usize]).sum();
        // Three of five words, on three of 19 pages.
        assert_near(row, "score", weight * 0.6 * (19.0f64 / 3.0).ln());
    }
    assert!(names(&desk).contains(&"baking, ovens".into()), "{:?}", names(&desk));

    desk.ok("label out --pages pages.csv --max-entropy 1 --language none");
    let words = desk.read("out/segment_words.csv");
    assert!(words.contains(",inbox,") && words.contains(",baked,"), "{words}");
}

#[test]
fn every_form_of_the_pages_gives_the_same_words() {
    let desk = segmented();
    desk.ok("label out --pages pages.csv");
    let expected = desk.read("out/segment_words.csv");
    let html = |page: &str| format!("<html><script>tracker()</script><p>The {page}<div hidden>banner</div>and cookies");
    let mut archive = Vec::new();
    for (site, page) in INTERESTS.iter().flat_map(|own| own.1.map(|site| (site, own.2))) {
        desk.write(&format!("saved/{site}.example.html"), html(page));
        let old = format!("<meta charset=windows-1252>{}", html(page));
        desk.write(&format!("mirror/www.{site}.example/index.html"), encoding_rs::WINDOWS_1252.encode(&old).0);
        for (status, text) in [("404 Not Found", "missing"), ("200 OK", page)] {
            let head = format!("HTTP/1.1 {status}\r\ncontent-type: text/html\r\nContent-Encoding: gzip\r\n\r\n");
            let block = [head.as_bytes(), &gzip(&html(text))].concat();
            let fields = format!("WARC-Target-URI: <https://{site}.example/a>\r\nContent-Length: {}", block.len());
            archive.extend(
                [format!("WARC/1.1\r\nWARC-Type: response\r\n{fields}\r\n\r\n").as_bytes(), &block, b"\r\n\r\n"]
                    .concat(),
            );
        }
    }
    desk.write("crawl.warc", &archive);
    for pages in ["saved", "mirror", "crawl.warc"] {
        desk.ok(&format!("label out --pages {pages}"));
        assert_eq!(desk.read("out/segment_words.csv"), expected, "{pages}");
    }
    desk.write("short.warc", &archive[..archive.len() - 30]);
    desk.refused("label out --pages short.warc", &["short.warc"]);
}

#[test]
fn a_users_own_names_outlast_relabelling_and_appear_everywhere() {
    let desk = segmented();
    desk.write("names.csv", "segment,name\n0,Keen cooks\n2,\"Coders, mostly\"\n");
    for line in
        ["label out --names names.csv", "label out --categories directory.csv", "run visits.csv -o out --topics 6"]
    {
        desk.ok(line);
        desk.ok("export out -o e");
        let assigned = desk.ok("assign out visits.csv");
        for text in
            ["out/segments.csv", "e/summary.csv", "out/report.html"].map(|own| desk.read(own)).iter().chain([&assigned])
        {
            assert!(text.contains("Keen cooks") && text.contains("Coders, mostly"), "{line}");
        }
    }
    assert_eq!(names(&desk)[1], "Sports/Football");
    desk.write("names.csv", "Keen cooks,\n");
    desk.write("twice.csv", "1,coders\n3,Coders\n");
    desk.refused("label out --names twice.csv", &["segments 1 and 3 would both be named"]);
    desk.ok("label out --names names.csv");
    assert_eq!(names(&desk)[..3], ["Home/Cooking", "Sports/Football", "Coders, mostly"]);
}

fn country(user: u32) -> &'static str {
    if user <= 4 { "Tuvalu" } else { ["Chile", "Ghana", "Nepal"][user as usize % 3] }
}

pub fn attributes() -> String {
    let rows = (1..=500).map(|user| format!("u{user},{}.5,{}\n", user * 7, country(user)));
    "user,revenue,country\n".to_owned() + &rows.collect::<String>()
}

#[test]
fn attributes_are_means_and_shares_of_groups_of_five_or_more() {
    let desk = segmented();
    desk.write("users.csv", attributes());
    desk.ok("label out --attributes users.csv");
    let (mut members, all) = (BTreeMap::<_, Vec<u32>>::new(), (1..=500).collect::<Vec<_>>());
    for row in desk.rows("out/segments.csv") {
        members
            .entry(row["segment"].clone())
            .or_default()
            .extend(row["user"][1..].parse::<u32>().ok().filter(|&id| id <= 500));
    }
    let rows = desk.rows("out/segment_attributes.csv");
    assert_eq!(rows.len(), 6 * 4);
    for row in &rows {
        let value = |&user: &u32| match &row["value"][..] {
            "" => f64::from(user) * 7.0 + 0.5,
            own => f64::from(own == country(user)),
        };
        let [mean, overall] =
            [&members[&row["segment"]], &all].map(|own| own.iter().map(value).sum::<f64>() / own.len() as f64);
        assert_near(row, "mean", mean);
        assert_near(row, "overall", overall);
        assert!((number(row, "lift") - mean / overall).abs() < 0.006, "{row:?}");
    }
    assert!(!desk.read("out/report.html").contains("Tuvalu"));

    let saved = (1..=500).map(|user| format!("{};\"{},50 €\";u{user}\r\n", country(user), user * 7));
    desk.write(
        "saved.csv",
        "Customers\r\n\r\nPlace;Money;\r\ncountry;revenue;User ID\r\n".to_owned() + &saved.collect::<String>(),
    );
    desk.ok("label out --attributes saved.csv");
    let again = desk.rows("out/segment_attributes.csv");
    assert!(again.len() == rows.len() && again.iter().all(|row| rows.contains(row)));
}

#[test]
fn an_excluded_category_is_in_no_topic_and_no_report() {
    let desk = segmented();
    let flags = "visits.csv -o out --topics 6 --categories directory.csv --exclude-category";
    desk.refused(&format!("run {flags} Hmoe"), &["no category \"Hmoe\"", "Home"]);
    desk.ok(&format!("run {flags} cooking"));
    desk.ok("report out --data out/dataset -o again.html");
    let (topics, report) = (topics(&desk), desk.read("out/report.html") + &desk.read("again.html"));
    for site in INTERESTS[0].1.map(|own| format!("{own}.example")) {
        assert!(!topics.contains_key(&site) && !report.contains(&site));
    }
    assert!(topics.contains_key("rose-care.example") && desk.rows("out/segments.csv").len() == 600);
}

#[test]
fn a_file_that_will_not_do_is_named_and_changes_nothing() {
    let desk = segmented();
    let before = desk.results("out");
    for (flag, content, phrase) in [
        ("categories", "other.example,News\n", "none of the model's items"),
        ("categories", "<?xml version=\"1.0\"?><RDF><Topic/></RDF>", "lists no pages"),
        ("pages", "", "no rows"),
        ("pages", "recipes.example,the 12\n", "no words"),
        ("names", "6,Too far\n", "file:1"),
        ("names", "1,One\n1,Two\n", "another name"),
        ("attributes", "u1,5\nu2,6\n", "must name the columns"),
        ("attributes", "user,spend\nu1,5\nu1,6\n", "has a row above"),
        ("attributes", "user;spend\nu1;1,500\n", "--decimal"),
        (
            "attributes",
            &(1..20).fold(String::from("user,spend\nu20,1.2M\n"), |all, own| all + &format!("u{own},5\n")),
            "\"1.2M\"",
        ),
        ("attributes", "user,spend\nnobody,5\n", "none of the model's users"),
    ] {
        desk.write("file", content);
        let good = if flag == "pages" { "--categories directory.csv" } else { "--pages pages.csv" };
        desk.refused(&format!("label out {good} --{flag} file"), &[phrase]);
        assert!(desk.results("out") == before, "{content}");
    }
}

#[test]
fn labelling_a_run_gives_the_tables_of_a_run_with_those_flags() {
    for method in ["plsa --topics 6", "clope --clusters 6", "kmeans --clusters 6"] {
        let (desk, flags) = (segmented(), "--categories directory.csv --pages pages.csv --attributes users.csv");
        desk.write("users.csv", attributes());
        desk.ok(&format!("run visits.csv -o out --method {method}"));
        desk.ok(&format!("label out {flags} --threads 1 --memory 32MiB"));
        desk.ok(&format!("run visits.csv -o both --method {method} {flags}"));
        let [mut later, mut at_once] = ["out", "both"].map(|own| desk.results(own));
        // These two files contain the command line.
        for files in [&mut later, &mut at_once] {
            files.retain(|path, _| !path.ends_with("report.html") && !path.ends_with("segmill-run.json"));
        }
        assert!(later == at_once && names(&desk).iter().any(|own| own.starts_with("Home/Cooking")), "{method}");
        assert!(desk.ok("verify out").contains("a whole run"));
    }
}

#[test]
fn attributes_give_away_no_small_group_and_no_users_id() {
    let desk = segmented();
    let rows = desk.rows("out/segments.csv");
    let of = |segment: &'static str| rows.iter().filter(move |row| row["segment"] == segment).map(|row| &row["user"]);
    let row = |(at, user)| format!("{user},100,{},u7,7\n", if at == 0 { "yes,1" } else { "no,0" });
    let many: String = of("0").take(20).enumerate().map(row).collect();
    desk.write(
        "users.csv",
        format!("user,revenue,vip,ill,referrer,store_id\n{many}{},777,no,0,u7,7\n", of("1").next().unwrap()),
    );
    assert!(desk.notes("label out --attributes users.csv").contains("\"referrer\" has users' ids"));
    let figures = desk.rows("out/segment_attributes.csv");
    assert_eq!(figures.iter().map(|row| &row["attribute"]).collect::<Vec<_>>(), ["revenue", "store_id"]);
    assert_near(&figures[0], "overall", 100.0);
}

#[test]
fn a_users_own_file_in_a_runs_folder_is_neither_replaced_nor_removed() {
    let desk = segmented();
    desk.write("out/segment_attributes.csv", attributes());
    desk.write("out/segment_words.csv", "mine");
    desk.refused("label out --attributes out/segment_attributes.csv", &["segment_attributes.csv is not a file that"]);
    assert_eq!(desk.read("out/segment_attributes.csv"), attributes());
    std::fs::rename(desk.path("out/segment_attributes.csv"), desk.path("users.csv")).unwrap();
    desk.ok("label out --attributes users.csv");
    desk.ok("run visits.csv -o out --topics 5");
    assert!(desk.read("out/segment_words.csv") == "mine" && !desk.path("out/segment_attributes.csv").exists());
    desk.write("out/report.html", "mine");
    desk.refused("run visits.csv -o out --topics 5", &["report.html", "move it"]);
}

#[test]
fn a_run_that_did_not_finish_owns_no_file_that_was_put_in_its_folder() {
    let desk = Desk::new();
    desk.refused("run visits.csv -o out --method kmeans --clusters 5000 --checkpoint-every 0s", &["clusters"]);
    assert!(desk.path("out/.staging").exists());
    desk.write("out/topics.csv", "mine");
    desk.write("out/segment_words.csv", "mine");
    desk.refused("run visits.csv -o out --topics 5", &["topics.csv is not a file that"]);
    std::fs::remove_file(desk.path("out/topics.csv")).unwrap();
    desk.ok("run visits.csv -o out --topics 5");
    assert_eq!(desk.read("out/segment_words.csv"), "mine");
}
