//! What is in a report and in a map. tests/browser has what a report does.

use std::collections::HashSet;

use serde_json::Value;

use crate::support::{Desk, list, number};

fn between<'a>(text: &'a str, start: &str, end: &str) -> &'a str {
    text.split_once(start).unwrap().1.split_once(end).unwrap().0
}

fn explorer(report: &str) -> Value {
    serde_json::from_str(between(report, "type=\"application/json\">", "</script>")).unwrap()
}

#[test]
fn a_run_prints_the_path_of_a_report_whose_segments_are_those_of_the_tables() {
    for method in ["plsa --subtopics 2", "clope", "kmeans --clusters 6", "kmeans --clusters 6 --of items"] {
        let desk = Desk::new();
        assert!(desk.ok(&format!("run visits.csv -o out --method {method}")).contains("out/report.html"));
        let (rows, report) = (desk.rows("out/segments.csv"), desk.read("out/report.html"));
        let cards = explorer(&report)["segments"].take();
        assert!(list(&cards).len() >= 6);
        for card in list(&cards) {
            let own: Vec<_> = rows.iter().filter(|row| row["segment"].parse().ok() == card["id"].as_u64()).collect();
            let clear = own.iter().filter(|row| number(row, "confidence") >= 0.8).count();
            assert!(card["users"] == own.len() && card["clarity"][0] == clear, "{method}: {card}");
            assert!(own.iter().all(|row| card["name"] == row["name"]), "{method}: {card}");
        }
        desk.ok("report out -o again.html --threads 1");
        assert!(desk.read("again.html") == report, "{method}");
    }
}

#[test]
fn a_report_has_no_user_no_path_and_no_item_with_few_visitors() {
    let (desk, mut log) = (Desk::new(), String::new());
    for user in 0..4 {
        (0..6).for_each(|item| log += &format!("u{user}-apart,secret-{item},9\n"));
    }
    desk.write("private-log.csv", (desk.read("visits.csv") + &log).replace("\nu", "\nperson"));
    desk.write("private-pages.csv", crate::label::pages() + "secret-1,secrets\n");
    desk.write("private-list.txt", "person7\n");
    let secrets: String = (0..6).map(|item| format!("secret-{item},secretive\n")).collect();
    desk.write("private-directory.csv", crate::label::directory() + &secrets);
    for method in
        ["plsa --topics 7 --subtopics 2", "clope --repulsion 2 --min-size 2", "kmeans --clusters 9 --of items"]
    {
        for flags in [
            "--where user!=person9 --categories private-directory.csv",
            "--pages private-pages.csv --exclude-users private-list.txt",
        ] {
            desk.ok(&format!("run private-log.csv -o out --fresh --preset none --method {method} {flags}"));
            desk.ok("report out -o open.html --min-visitors 4");
            desk.ok("stats out --html stats.html");
            assert!(desk.read("open.html").contains("secret-"), "{method}");
            for report in ["out/report.html", "stats.html"].map(|own| desk.read(own)) {
                assert!(["person", "secret", "private"].iter().all(|own| !report.contains(own)), "{method} {flags}");
            }
        }
    }
}

#[test]
fn labelling_brings_back_nothing_that_a_report_left_out() {
    let (desk, mut log) = (Desk::new(), String::new());
    (0..24).for_each(|cell| log += &format!("apart{},secret-{},9\n", cell % 4, cell / 4));
    desk.write("log.csv", desk.read("visits.csv") + &log);
    desk.ok("run log.csv -o out --preset none --method clope --repulsion 2 --min-size 2");
    desk.ok("export out -o tables");
    assert!(desk.read("tables/summary.csv").contains("secret-"));
    desk.ok("label out --names tables/summary.csv");
    assert!(!desk.read("out/report.html").contains("secret") && desk.read("out/report.html").contains("recipes"));
    desk.ok("report out -o out/report.html --min-visitors 200");
    desk.ok("label out --names tables/summary.csv");
    assert!(!desk.read("out/report.html").contains("recipes"));
}

#[test]
fn the_command_in_a_report_makes_the_same_results() {
    let desk = Desk::new();
    desk.ok("import visits.csv -o DATASET");
    desk.write("LOG", desk.read("visits.csv"));
    let command = |report: &str| between(&desk.read(report), "<code>segmill ", "</code>").to_owned();
    for flags in [
        "",
        "--topics 5 --seed 3 --weight binary --algorithm em --passes 4 --zeroing 0.001 --count none",
        "--method clope --repulsion 1.7 --preset none --min-user-items 4",
        "--method kmeans --clusters 4 --metric euclidean --restarts 2 --aggregate max",
    ] {
        desk.ok(&format!("run visits.csv -o out {flags}"));
        desk.ok(&command("out/report.html"));
        assert!(desk.results("out") == desk.results("DIR"), "{}", command("out/report.html"));
    }
    for fit in ["plsa --topics 3", "lsa --dimensions 4 --weight log", "dbscan", "affinity --of items", "recommender"] {
        desk.ok(&format!("fit {fit} DATASET -o model"));
        desk.ok("report model -o fit.html");
        desk.ok(&command("fit.html"));
        assert!(desk.results("model") == desk.results("MODEL"), "{}", command("fit.html"));
    }
}

#[test]
fn the_funnel_accounts_for_rows_and_several_models_are_compared() {
    let desk = Desk::new();
    desk.write("log.csv", desk.read("visits.csv") + ",mail.example,1\nu1,,1\nu1,rare.example,1\n");
    desk.ok("run log.csv -o out --topics 6 --min-item-visitors 2");
    desk.ok("fit kmeans out/reduced --clusters 6 -o other");
    desk.ok("fit pca out/reduced --dimensions 3 -o space");
    desk.ok("report out other space -o all.html");
    let report = desk.read("all.html");
    assert_eq!(between(&report, "Rows of the log", "</ol>").matches("<small>−1</small>").count(), 2);
    assert!(between(&report, "Items to fit on", "</ol>").contains("<small>−1</small>"));
    assert_eq!(between(&report, "<table id=\"comparison\">", "</table>").matches("<td>Model").count(), 3);
    assert!(["Convergence", "The spectrum", "Visitors of each item"].iter().all(|own| report.contains(own)));
}

#[test]
fn a_report_or_a_map_replaces_only_its_like() {
    let desk = Desk::new();
    desk.ok("run visits.csv -o out");
    let log = desk.read("visits.csv");
    for command in ["report out -o", "stats out --html", "map out --users -o"] {
        desk.ok(&format!("{command} again"));
        desk.refused(&format!("{command} visits.csv"), &["choose another name"]);
        desk.refused(&format!("{command} out"), &["is a folder"]);
    }
    assert_eq!(desk.read("visits.csv"), log);
    desk.write("mine/report.html", "<p>My own</p>");
    desk.refused("run visits.csv -o mine", &["mine"]);
}

#[test]
fn maps_draw_neighbours_recommendations_and_nameless_users() {
    let desk = Desk::new();
    desk.write("log.csv", desk.read("visits.csv").replace("sourdough.example", "<b>&bread"));
    desk.ok("run log.csv -o out --topics 6");
    let items = |line: &str, is_given: bool| -> HashSet<String> {
        let points = desk.json(line)["points"].take();
        list(&points)
            .iter()
            .filter(|own| own["is_given"] == is_given)
            .map(|own| own["item"].as_str().unwrap().into())
            .collect()
    };
    let column = |line: &str, name: &str| desk.printed(line).into_iter().map(|row| row[name].clone()).collect();
    let (of_item, of_user) = ("out --item recipes.example --top 7", "out --user u17 --top 7");
    assert_eq!(items(&format!("map {of_item}"), false), column(&format!("similar {of_item}"), "similar"));
    assert_eq!(items(&format!("map {of_user}"), false), column(&format!("recommend {of_user}"), "item"));
    assert!(items(&format!("map {of_user}"), true).is_subset(&desk.visits("log.csv")["u17"]));

    let picture = desk.ok(&format!("map {of_item}"));
    assert!(picture.contains("bread") && !picture.contains("<b>"));
    let mut reader = quick_xml::Reader::from_str(&picture);
    while reader.read_event().unwrap() != quick_xml::events::Event::Eof {}

    let users = desk.json("map out --users")["points"].take();
    let apart = |a: &Value, b: &Value| {
        ["x", "y"].map(|own| (a[own].as_f64().unwrap() - b[own].as_f64().unwrap()).powi(2)).iter().sum::<f64>()
    };
    let is_among_its_like = |own: &&Value| {
        let others = list(&users).iter().filter(|other| !std::ptr::eq(*own, *other));
        others.min_by(|a, b| apart(own, a).total_cmp(&apart(own, b))).unwrap()["segment"] == own["segment"]
    };
    assert!(list(&users).iter().filter(is_among_its_like).count() >= 580);
    assert!(!desk.ok("map out --users").contains("u17"));
    desk.refused("map out --item recipe.example", &["recipes.example"]);
}
