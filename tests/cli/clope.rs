//! What is particular to CLOPE: its flags, its histograms, and profile expansion.

use serde_json::json;

use crate::support::{Desk, list};

/// Three searchers of tea, two of trains, one who is like nobody, and one who typed nothing.
const SEARCHES: &str = include_str!("../../fixtures/searches.csv");

fn searches(flags: &str) -> Desk {
    let desk = Desk::new();
    desk.write("log.csv", SEARCHES);
    desk.ok("import log.csv -o data");
    desk.ok(&format!("fit clope data -o model --repulsion 1.5 {flags}"));
    desk
}

#[test]
fn clusters_are_shown_and_exported_with_their_histograms() {
    let desk = searches("--min-size 2");
    let (fit, shown) =
        (desk.json("fit clope data -o model --repulsion 1.5 --min-size 2"), desk.json("show model --segment 0"));
    assert_eq!((&fit["clusters"], &fit["segments"], &fit["passes"][0]["moves"]), (&json!(3), &json!(2), &json!(6)));
    let profit = (9.0 * 3.0 / 8.0 + 5.0 * 2.0 / 3f64.powf(1.5) + 1.0) / 6.0;
    assert!((desk.json("evaluate model")["models"][0]["profit"].as_f64().unwrap() - profit).abs() < 1e-12);
    assert_eq!((&shown["segments"][0]["width"], &shown["segments"][0]["height"]), (&json!(4), &json!(2.25)));
    assert_eq!(shown["segments"][0]["histogram"][2], json!({"item": "kettle", "users": 2}));
    assert!(desk.ok("show model --segment 0").contains("4 items wide and 2.25 high"));

    desk.ok("export model -o e");
    assert!(desk.read("e/histograms.csv").ends_with("0,'=cups,1\n1,trains,2\n1,tickets,2\n1,timetable,1\n"));
    let rows = desk.rows("e/segments.csv");
    assert_eq!(
        [&rows[2]["share"], &rows[5]["reason"], &rows[6]["reason"]],
        ["0.7500", "too few others like it", "no visits"]
    );
}

#[test]
fn a_user_who_was_not_fitted_takes_the_segment_that_suits_it() {
    let desk = searches("");
    desk.write("more.csv", "user,query\nhal,timetable\nhal,maps\nida,maps\nann,trains\n");
    desk.ok("import more.csv -o more --like data");
    desk.ok("fit clope data --everyone more -o model --repulsion 1.5");
    desk.ok("export model -o e");
    assert_eq!(
        desk.rows("e/segments.csv").iter().map(|row| row["name"].contains("trains")).collect::<Vec<_>>(),
        [true, false, false]
    );
}

#[test]
fn expansion_adds_what_the_cluster_has_most_and_the_user_lacks() {
    let desk = searches("");
    let expected = "user,rank,item,score,segment\nann,1,'=cups,0.3333,0\nbob,1,kettle,0.6667,0\nbob,2,'=cups,0.3333,0\ndan,1,timetable,0.5000,1\n";
    assert_eq!(desk.ok("expand model"), expected);
    assert_eq!(desk.ok("expand model --top 1 --for bob"), "user,rank,item,score,segment\nbob,1,kettle,0.6667,0\n");
    assert_eq!(desk.json("expand model --for ann")[0]["item"], "=cups");
    assert_eq!(desk.json("expand model --for cat"), json!([]));
    desk.refused("expand model --for nobody", &["no user \"nobody\""]);
    desk.ok("run visits.csv -o topics");
    desk.refused("expand topics", &["segmill fit clope"]);
}

#[test]
fn a_user_with_the_highest_bars_gets_those_after_them() {
    let (desk, baskets) =
        (Desk::new(), [0..400, 0..300].map(|items| items.map(|item| format!("i{item} ")).collect::<String>() + "\n"));
    desk.write("log.txt", baskets.concat());
    desk.ok("import log.txt --format baskets -o data");
    desk.ok("fit clope data -o model --repulsion 1.1");
    assert_eq!(desk.ok("expand model --top 2"), "user,rank,item,score,segment\n1,1,i300,0.5000,0\n1,2,i301,0.5000,0\n");
}

#[test]
fn pages_are_those_that_the_cluster_opened_for_the_expanded_profile() {
    let desk = searches("");
    let pages = |flags: &str| {
        let rows = desk.json(&format!("expand model --pages log.csv {flags}"));
        list(&rows)
            .iter()
            .map(|row| format!("{} {} {}", row["item"], row["score"], row["query"]).replace('"', ""))
            .collect::<Vec<_>>()
    };
    assert_eq!(
        pages("--for bob"),
        ["https://shop.example/kettle 2.0 kettle", "https://blog.example/tea 1.0 green tea"]
    );
    assert_eq!(pages("--for ann --top-pages 1"), ["https://shop.example/pot 2.0 teapot"]);
    assert_eq!(
        pages("--for dan --for eve --for fay"),
        ["https://rail.example/buy 1.0 tickets", "https://rail.example/ 1.0 trains"]
    );
    desk.refused("expand model --pages visits.csv", &["pass --page"]);
}

#[test]
fn the_example_in_the_manual_prints_what_it_shows() {
    let desk = Desk::new();
    desk.write("fixtures/searches.csv", SEARCHES);
    let example =
        include_str!("../../docs/clope.md").split("```").find(|block| block.contains("$ segmill expand")).unwrap();
    for (line, shown) in example.split("$ segmill ").skip(1).map(|step| step.split_once('\n').unwrap()) {
        let printed = desk.ok(line);
        assert!(shown.is_empty() || printed == shown, "{line}\n{printed}");
    }
}

#[test]
fn purity_and_nmi_are_of_the_users_with_a_class_and_a_segment() {
    let desk = searches("--min-size 2");
    desk.write("classes.csv", "who;age;kind\nann;1;a\nbob;2;a\ncat;3;b\ndan;4;b\neve;5;b\nfay;6;a\nstranger;7;a\n");
    let classes = &desk.json("evaluate model --classes classes.csv --class kind")["models"][0]["classes"];
    assert_eq!([&classes["users"], &classes["pure_users"], &classes["unsegmented"]], [5, 4, 1]);
    let entropy = |shares: &[f64]| -shares.iter().map(|share| share * share.ln()).sum::<f64>();
    let nmi = 2.0 - entropy(&[0.4, 0.2, 0.4]) / entropy(&[0.6, 0.4]);
    assert!((classes["nmi"].as_f64().unwrap() - nmi).abs() < 1e-12);
    desk.write("baskets.txt", "a b\nc d\na b\nc d\n");
    desk.ok("run baskets.txt --format baskets --method clope --repulsion 2 -o out");
    for table in ["user,class\n3,y\n1,y\n0,x\n2,x\n", "size,class,colour\n1,x,r\n2,y,r\n3,x,g\n4,y,g\n"] {
        desk.write("classes.csv", table);
        assert_eq!(
            desk.json("evaluate out --classes classes.csv --class class")["models"][0]["classes"]["purity"],
            1.0
        );
    }
    desk.write("classes.csv", "ann,a\nann,b\n");
    desk.refused("evaluate model --classes classes.csv", &["\"ann\" 2 classes"]);
}

#[test]
fn the_search_shows_its_table_and_follows_the_aim() {
    let desk = Desk::new();
    desk.ok("import visits.csv -o data");
    assert!(desk.ok("fit clope data -o model").contains("chosen"));
    let segments = |aim| desk.json(&format!("fit clope data -o model --clusters {aim}"))["segments"].as_u64().unwrap();
    assert!((4..=9).contains(&segments(6)) && (25..=60).contains(&segments(40)), "{} {}", segments(6), segments(40));
    assert_eq!(desk.json("fit clope data -o model --repulsion 4 --max-clusters 7")["clusters"], 7);
}

#[test]
fn settings_that_cannot_work() {
    let desk = searches("");
    for repulsion in ["1", "0.5", "-2", "NaN", "inf", "much"] {
        desk.refused(&format!("fit clope data -o other --repulsion {repulsion}"), &["a finite number above 1"]);
    }
    desk.refused("fit clope data -o other --repulsion 1e9", &["can be at most"]);
    desk.refused("fit clope data -o other --max-clusters 0", &["--max-clusters is 0"]);
    desk.refused("fit clope data -o other --repulsion 1.5 --min-size 4", &["the largest cluster has 3 users"]);
    desk.refused("run log.csv -o other --repulsion 2", &["--method clope"]);
    desk.refused("run log.csv -o other --method clope --topics 3", &["--clusters"]);
    assert!(!desk.path("other").exists());
}
