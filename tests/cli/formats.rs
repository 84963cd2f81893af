//! Each format gives the dataset that a plain table of the same events would.

use std::fmt::Write;

use serde_json::json;

use crate::support::{Desk, events, events_of, fixture, left_out, refused_import, shape};

const BROWSER: &str = "Mozilla/5.0 (X11; Linux x86_64) Firefox/130.0";

fn request(ip: &str, url: &str, status: u32, agent: &str) -> String {
    format!("{ip} - - [31/Jan/2026:10:00:00 +0000] \"GET {url} HTTP/1.1\" {status} 12 \"-\" \"{agent}\"\n")
}

fn access_log() -> String {
    [
        request("10.0.0.1", "/a?token=secret", 200, BROWSER),
        request("10.0.0.1", "/a", 304, BROWSER),
        request("10.0.0.1", "/logo.PNG?v=2", 200, BROWSER),
        request("10.0.0.2", "/gone", 404, BROWSER),
        request("10.0.0.3", "/a", 200, "ExampleBot/1.0"),
        request("10.0.0.4", "/news", 200, "Example Feed Reader"),
        request("::1", "/b c", 200, "a \\\"quoted\\\" browser"),
        "10.0.0.5 - - [31/Jan/2026:10:00:00 +0000] \"-\" 408 - \"-\" \"-\"\n".into(),
        "10.0.0.6 - - [31/Jan/2026:10:00:00 +0000] \"GET /to".to_owned() + &request("10.0.0.7", "/c", 200, BROWSER),
        request("10.0.0.8", "/c", 200, BROWSER)[..90].into(),
    ]
    .concat()
}

#[test]
fn an_access_log_gives_the_pages_that_people_saw() {
    assert_eq!(events(access_log(), ""), "10.0.0.1,/a,2\n::1,/b c,1\n");
    let reasons = json!({"no_item": 1, "torn_line": 2, "robot": 1, "feed_reader": 1, "failed_request": 1, "asset": 1});
    assert_eq!(left_out(access_log(), ""), reasons);
    let kept = [
        ("assets", "/logo.PNG"),
        ("failed", "/gone"),
        ("robots", "10.0.0.3"),
        ("feeds", "/news"),
        ("query", "=secret"),
    ];
    for (flag, _) in kept {
        let found = events(access_log(), &format!("--keep-{flag}"));
        assert!(kept.iter().all(|&(own, text)| found.contains(text) == (own == flag)), "{flag}: {found}");
    }
    assert_eq!(left_out(access_log(), "--items-as raw"), json!({"no_item": 1, "torn_line": 2}));
    assert_eq!(events(access_log(), "--where status=304 --user agent"), format!("{BROWSER},/a,1\n"));
}

#[test]
fn access_logs_of_other_layouts() {
    let line =
        |client: &str, tail: &str| format!("{client} [31/Jan/2026:10:00:00 +0100] \"GET /a HTTP/2.0\" 200 -{tail}\r\n");
    for (client, tail) in [
        ("10.0.0.1 - -", ""),
        ("web-1  | 10.0.0.1 - -", ""),
        ("Jan 31 10:00:00 web nginx[7]: 10.0.0.1 - -", " \"-\" \"Firefox (X11; Linux)\""),
        ("10.0.0.1 - ann lee", " \"-\" \"Firefox\" 0.031"),
        ("shop.example:443 10.0.0.1 - -", " \"-\" \"Firefox\""),
        ("10.0.0.1, 10.9.9.9 - -", " \"-\" \"Firefox\" \"-\""),
    ] {
        assert_eq!(events(line(client, tail), ""), "10.0.0.1,/a,1\n", "{client}");
    }
    let balanced =
        ["1.1.1.1, 10.9.9.9", "2.2.2.2"].map(|ip| line("10.0.0.1 - -", &format!(" \"-\" \"Firefox\" \"{ip}\"")));
    assert_eq!(events(balanced.concat(), ""), "1.1.1.1,/a,1\n2.2.2.2,/a,1\n");
    assert_eq!(
        events(line("10.0.0.1 - ann", "") + &line("10.0.0.2 - -", ""), "--user user,ip"),
        "ann,/a,1\n10.0.0.2,/a,1\n"
    );
}

#[test]
fn a_sites_log_is_cleaned_in_any_format() {
    let rows = [["/caf%C3%A9?token=1", "200"], ["/café", "200"], ["/a.css", "200"], ["/b", "404"]];
    let w3c = rows.map(|[url, status]| format!("2026-01-31 10:00:00 10.0.0.1 GET {url} {status}\n")).concat();
    let json = rows.map(|[url, status]| {
        format!("{{\"remote_addr\":\"10.0.0.1\",\"request\":\"GET {url} HTTP/1.1\",\"status\":{status},\"t\":NaN}}\n")
    });
    for log in [format!("#Version: 1.0\n#Fields: date time c-ip cs-method cs-uri-stem sc-status\n{w3c}"), json.concat()]
    {
        assert_eq!(events(log, ""), "10.0.0.1,/café,2\n");
    }
}

#[test]
fn torn_lines_must_be_rare() {
    let log = request("10.0.0.1", "/a", 200, BROWSER).repeat(300) + &"something else\n".repeat(30);
    refused_import(&log, "", &["log.csv:301:", "30 of its 330 rows", "--skip-bad-rows"]);
    assert_eq!(left_out(&log, "--skip-bad-rows"), json!({"torn_line": 30}));
}

#[test]
fn proxy_and_network_logs_give_domains() {
    let squid = "1769853600.123     43 10.0.0.1 TCP_TUNNEL/200 39 CONNECT www.a.example:443 - HIER_DIRECT/10.1.1.1 -\n\
                 1769853601.123      5 10.0.0.2 TCP_MISS/200 509 GET http://news.b.co.uk/x.png ann HIER_DIRECT/10.1.1.2 image/png\n\
                 1769853602.123      5 10.0.0.2 TCP_MI\n";
    let zeek = |names: &str, rows: [&str; 2]| {
        let head = "#separator \\x09\n#unset_field\t-\n#fields\tts\tuid\tid.orig_h\t";
        format!(
            "{head}{names}\n1.5\tC1\t10.0.0.1\t{}\n1.6\tC2\t10.0.0.2\t{}\n1.7\tC3\n#close\t2026\n",
            rows[0], rows[1]
        )
    };
    let zeek_json = "{\"uid\":\"C1\",\"id.orig_h\":\"10.0.0.1\",\"query\":\"www.a.example\"}\n\
                     {\"uid\":\"C2\",\"id.orig_h\":\"10.0.0.2\",\"query\":\"b.co.uk\"}\n{\"uid\":\"C3\",\"id.o";
    for log in [
        squid.into(),
        zeek("host\turi", ["www.a.example\t/\"", "news.b.co.uk:81\t/x?y"]),
        zeek("query\tanswers", ["WWW.a.example\t-", "b.co.uk.\t(empty)"]),
        zeek_json.into(),
    ] {
        assert_eq!(events(&log, ""), "10.0.0.1,a.example,1\n10.0.0.2,b.co.uk,1\n", "{log}");
        assert_eq!(left_out(&log, ""), json!({"torn_line": 1}));
    }
    let joined = zeek("query\tanswers", ["a.example\t-"; 2]) + &zeek("answers\tquery", ["-\ta.example"; 2]);
    refused_import(joined, "", &["log.csv:10: the columns change here"]);
}

#[test]
fn json_as_programs_write_it() {
    let expected = "ann,é,3\n12345678901234567890123,007,1\n";
    let records = [
        r#"{"user":"ann","item":"é","count":2}"#,
        r#"{"note":{"user":"x","list":[1,{"item":2}]},"count":"1","item":"\u00e9","user":" ann "}"#,
        r#"{ "user" : 12345678901234567890123 , "item" : "007" , "count" : 1e0 }"#,
    ];
    let spread = |record: &&str| record.replacen('{', "{\n  ", 1).replace(",\"", ",\n  \"");
    for text in [
        records.join("\n"),
        format!("\u{feff}{}\r\n\r\n", records.join("\r\n  \r\n")),
        records.join(",\n"),
        format!("[{}]", records.join(",")),
        format!("[\n{}\n]\n", records.iter().map(spread).collect::<Vec<_>>().join(",\n")),
        records.iter().map(spread).collect::<String>(),
    ] {
        assert_eq!(events(&text, ""), expected, "{text}");
    }
    assert_eq!(events(format!("{{\n\"rows\": [{}]}}", records.join(",")), ""), expected);
}

#[test]
fn json_paths_reach_into_objects_and_expand_arrays() {
    let log = r#"{"who":{"id":"ann"},"events":[{"id":"a","n":2},{"id":"b","n":1},{"n":5}]}
                 {"who":null,"guest":"g1","events":[{"id":"a","n":1}]}
                 {"who":{"id":"bob"},"events":[]}"#;
    let flags = "--user who.id,guest --item events[].id --count events[].n";
    assert_eq!(events(log, flags), "ann,a,2\nann,b,1\ng1,a,1\n");
    assert_eq!(left_out(log, flags), json!({"no_item": 2}));
    assert_eq!(events(r#"{"user":1,"items":["a","b",null,"a"]}"#, ""), "1,a,2\n1,b,1\n");
    assert_eq!(events(r#"{"user":1,"days":[{"items":[1,2]},{"items":[2]}]}"#, ""), "1,1,1\n1,2,2\n");
    refused_import(r#"{"user":1,"items":[1],"counts":[1]}"#, "", &["two arrays"]);
    refused_import("{\"user\":1,\"item\":1}\n{\"user\":1,\"item\":{}}", "", &["log.csv:2:", "an object or an array"]);
    refused_import(b"{\"user\":1,\"item\":\"caf\xe9\"}", "", &["log.csv:1:", "--encoding"]);
    let deep =
        format!("{{\"user\":1,\"item\":1}}\n{{\"user\":1,\"item\":1,\"x\":{}{}}}", "[".repeat(200), "]".repeat(200));
    refused_import("[\n{\"user\":1,\"item\":1},\n", "", &["log.csv:2:", "truncated"]);
    refused_import("{\"user\":1,\"item\":1}\n{\"user\":1,\"item\":1,}", "", &["log.csv:2:", "no comma"]);
    assert_eq!(events(r#"{"user":"NaN \"NaN","x":[-Infinity],"item":"Infinity"}"#, ""), "\"NaN \"\"NaN\",Infinity,1\n");
    refused_import(deep, "", &["log.csv:2:", "the limit of 100"]);
}

#[test]
fn parquet_columns_of_every_type_are_read_as_text() {
    let desk = Desk::new();
    std::fs::copy(fixture("events.parquet"), desk.path("events.parquet")).unwrap();
    let read = |flags: &str| events_of(&desk, &format!("events.parquet {flags}"));
    assert_eq!(read(""), "ann,a.example,3.5\nbob,b.co.uk,3\n");
    assert_eq!(read("--since 2026-01-31T10:00:01Z"), "bob,b.co.uk,3\nann,a.example,1.5\n");
    assert_eq!(read("--item lines[].sku --count lines[].quantity"), "ann,7,3\nann,8,1\n");
    let items = [
        ("unsigned", "18446744073709551615"),
        ("real_id", "7"),
        ("price", "-0.05"),
        ("key", "00000000-0000-0000-0000-0000000000ff"),
        ("day", "2026-01-31"),
        ("seen.at", "2026-01-31T10:00:00Z"),
        ("tags", "x"),
        ("is_new", "true"),
    ];
    for (column, first) in items {
        assert!(read(&format!("--item {column} --count none")).starts_with(&format!("ann,{first},")), "{column}");
    }
}

#[test]
fn a_parquet_export_reads_back_with_every_name_unchanged() {
    let desk = Desk::new();
    desk.write(
        "log.csv",
        (0..300_000).fold("user,item,count\n=1+1,@a,0.1\n".to_owned(), |log, row| {
            log + &format!("{},{},2\n", row / 7, row % 5000)
        }),
    );
    let imported = desk.json("import log.csv -o first");
    assert!(!desk.notes("export first -o table --format parquet").contains("formulas"));
    assert_eq!(desk.json("import table/events.parquet -o second --checkpoint-every 0s"), imported);
    // The export has the rows in another order, so the input fingerprints differ, and the manifests that list them.
    let [first, second] = ["first", "second"].map(|name| {
        let mut files = desk.results(name);
        files.retain(|path, _| !path.ends_with("manifest.json") && !path.to_string_lossy().starts_with("note_inputs"));
        files
    });
    assert!(first == second && first.keys().any(|path| path.to_string_lossy().starts_with("cells")));

    desk.ok("run visits.csv -o out --topics 3");
    desk.ok("export out -o model --format parquet");
    let as_table = |file: &str| events_of(&desk, &format!("{file} --user user --item name --count items"));
    assert_eq!(as_table("model/segments.parquet"), as_table("out/segments.csv"));
}

#[test]
fn a_folder_is_its_files_and_may_stand_for_columns() {
    let (desk, table) = (Desk::new(), std::fs::read(fixture("events.parquet")).unwrap());
    for part in ["lake/country=cz/part-0.parquet", "lake/country=de/part-0.parquet"] {
        desk.write(part, &table);
    }
    for litter in ["lake/_SUCCESS", "lake/.part-0.crc", "lake/README.md"] {
        desk.write(litter, "no log");
    }
    desk.write("lake/empty.parquet", "");
    desk.write("sites/licensing.csv", "user,item\nann,a\n");
    assert_eq!(events_of(&desk, "sites"), "ann,a,1\n");
    desk.write("parts/0.csv", "item,user\ni1,u1\n");
    desk.write("parts/1.csv", "i2,u2\n");
    desk.refused("import parts -o data", &["1.csv:1:", "no header"]);
    assert_eq!(events_of(&desk, "lake"), "ann,a.example,7\nbob,b.co.uk,6\n");
    assert_eq!(events_of(&desk, "lake --where country=DE"), "ann,a.example,3.5\nbob,b.co.uk,3\n");
    desk.ok("run lake -o lake/out");
    assert!(desk.notes("run lake -o lake/out").contains("dataset is up to date"));
    refused_import(&table[..table.len() - 9], "", &["log.csv", "truncated"]);
}

#[test]
fn search_logs_give_queries_where_users_share_them_and_otherwise_words() {
    let log = "u1\t260131100000\t\"Cheap  Flights\" to the ALPS\nu2\t260131100001\tStraße \"alps\nu2\t260131100002\t\nu3\t260131100003\tthe\n";
    assert_eq!(events(log, ""), "u1,alps,1\nu1,cheap,1\nu1,flights,1\nu2,alps,1\nu2,strasse,1\n");
    assert_eq!(left_out(log, ""), json!({"no_item": 1, "no_words": 1}));
    assert!(events(log, "--items-as query").starts_with("u1,\"\"\"cheap flights\"\" to the alps\",1\n"));
    assert!(events(log, "--language none").contains("u3,the,1"));

    // The first rows share nothing, and only the whole log shows that most users do.
    let mut log = String::from("AnonID,Query,QueryTime\n");
    (0..60_000).for_each(|user| writeln!(log, "{user}, Train  {} ,2026-01-31", user % 30_000).unwrap());
    assert!(events(log, "").starts_with("0,train 0,1\n"));
}

#[test]
fn matrices_as_text() {
    let market = |kind: &str, rest: &str| format!("%%MatrixMarket matrix coordinate {kind}\n% a remark\n\n{rest}");
    assert_eq!(events(market("real general", " 3 4  3\n3 4 2.5e0\n1 1 1.\n\n1 4 -1\n"), ""), "0,0,1\n2,3,2.5\n");
    assert_eq!(events(market("pattern symmetric", "2 2 2\n2 1\n2 2\n"), ""), "0,1,1\n1,1,1\n1,0,1\n");
    assert_eq!(events(market("integer skew-symmetric", "2 2 1\n2 1 -3\n"), ""), "0,1,3\n");
    refused_import(market("real general", "2 2 2\n1 1 1\n"), "", &["2 cells, and it has 1", "truncated"]);
    refused_import(market("real general", "2 2 1\n0 1 1\n"), "", &["log.csv:5:", "counted from 1"]);
    refused_import(market("real general", "5000000000 2 1\n1 1 1\n"), "", &["the limit of 4,294,967,293"]);

    let desk = Desk::new();
    desk.write("words/docword.news.txt", "3\n3\n3\n1 3 2\n3 3 1\n3 1 4\n");
    desk.write("words/vocab.news.txt", "null\r\nunused\r\nnew, york\r\n");
    desk.write("news.dat", "1 2:2\n0\n2 2:1 0:4\n");
    assert_eq!(events_of(&desk, "words"), "1,\"new, york\",2\n3,\"new, york\",1\n3,null,4\n");
    assert_eq!(shape(&desk.json("stats data")), [3, 3, 3]);
    assert_eq!(
        events_of(&desk, "news.dat --vocabulary words/vocab.news.txt"),
        "0,\"new, york\",2\n2,\"new, york\",1\n2,null,4\n"
    );
    desk.write("words/vocab.news.txt", "one\ntwo\n");
    desk.refused("import words -o data", &["it has 2 words", "3 columns"]);
}

#[test]
fn baskets_are_known_by_their_content() {
    let baskets = ["1 2 3", "1 4", "2 3 4 5", "1 2", "3", "2 5 1"];
    let saved = |line: &dyn Fn(usize, &str) -> String| {
        baskets.iter().enumerate().map(|(user, own)| line(user, own) + "\n").collect::<String>()
    };
    let expected = events(saved(&|_, own| own.into()), "--format baskets");
    for text in [
        saved(&|_, own| format!("{own} ")),
        saved(&|_, own| own.replace(' ', ",") + &",".repeat(4 - own.split(' ').count())),
        "Item 1;Item 2;Item 3;Item 4\n".to_owned() + &saved(&|_, own| own.replace(' ', ";")),
        "# a remark\n".to_owned() + &saved(&|_, own| own.replacen(' ', " -1 ", 1) + " -1 -2"),
        saved(&|_, own| format!("{} {own}", own.split(' ').count())),
        saved(&|user, own| format!("{user} {own}")),
        saved(&|user, own| format!("{user} 70{user} {} {own}", own.split(' ').count())),
        "Transaction,Items\n".to_owned() + &saved(&|user, own| format!("{user},\"['{}']\"", own.replace(' ', "', '"))),
        saved(&|user, own| format!("{user}\t{own}")),
    ] {
        assert_eq!(events(&text, ""), expected, "{text}");
    }
    refused_import("9 1 2\n4 1\n1 2 3 4\n7 2\n3 1\n", "", &["--format adjacency", "--format baskets"]);
    refused_import(saved(&|_, own| own.into()), "--exclude-users 3", &["no names"]);
}

#[test]
fn a_categorical_table_gives_an_item_for_each_value() {
    let table = "id,class,Cap colour,ring\nx,p,red,?\ny,e,red,-\n";
    let flags = "--format categorical --user id --ignore class --missing ?";
    assert_eq!(events(table, flags), "x,Cap colour=red,1\ny,Cap colour=red,1\ny,ring=-,1\n");
    let plain = ["a,b,c,d,e,f\n", "a,b,c,d,e,g\n"].repeat(20).concat();
    assert!(events(&plain, "").starts_with("0,1=a,1\n0,2=b,1\n"));
    assert!(events(&plain, "--ignore 1,2 --where 6=g").starts_with("1,3=c,1\n"));
}

#[test]
fn a_users_visits_may_span_blocks_in_the_dst_format() {
    let mut log = String::from("I,4,\"site\"\nA,7,1,\"Help, and more\",\"/help\"\nA,8,1,\"Shop\",\"/shop\"\n");
    (0..20_000).for_each(|user| writeln!(log, "C,\"{user}\",{user}\nV,7,1\nV,8,1").unwrap());
    let expected: String = (0..20_000).map(|user| format!("{user},/help,1\n{user},/shop,1\n")).collect();
    assert!(events(log, "") == expected);
}
