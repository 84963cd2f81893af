//! The main job on public data sets, which `SEGMILL_DATA` points to. `make test-data` runs these.

use std::collections::{HashMap, HashSet};

use crate::support::{Desk, shape};

fn desk() -> Desk {
    let (desk, data) =
        (Desk::new(), std::env::var("SEGMILL_DATA").expect("SEGMILL_DATA names the folder of data sets"));
    std::os::unix::fs::symlink(std::fs::canonicalize(data).unwrap(), desk.path("data")).unwrap();
    desk
}

#[test]
#[ignore = "needs SEGMILL_DATA"]
fn the_default_run_segments_nearly_everyone() {
    let sets = [
        ("msweb/visits.csv.gz", [32_711, 285, 98_654]),
        ("gowalla/train.txt.gz", [29_858, 40_981, 810_128]),
        ("retail/retail.dat.gz", [88_162, 16_470, 908_576]),
    ];
    for (input, expected) in sets {
        let desk = desk();
        let run = desk.json(&format!("run data/{input} -o out"));
        assert_eq!(shape(&run["dataset"]), expected);
        assert_eq!(desk.rows("out/segments.csv").len() as u64, expected[0]);
        let sizes: Vec<_> = run["model"]["segments"]
            .as_array()
            .unwrap()
            .iter()
            .map(|segment| segment["users"].as_u64().unwrap())
            .collect();
        assert!(
            sizes.len() >= 5 && sizes[0] < expected[0] / 2 && sizes.iter().sum::<u64>() > expected[0] * 99 / 100,
            "{input}: {sizes:?}"
        );
    }
}

#[test]
#[ignore = "needs SEGMILL_DATA"]
fn msweb_puts_related_areas_together() {
    let desk = desk();
    desk.ok("run data/msweb/visits.csv.gz -o out");
    let mut best_topic = HashMap::new();
    let mut rows = desk.rows("out/topics.csv");
    rows.sort_by(|a, b| a["lift"].parse::<f64>().unwrap().total_cmp(&b["lift"].parse().unwrap()));
    best_topic.extend(rows.iter().map(|row| (row["item"].as_str(), &row["topic"])));
    assert_eq!(best_topic["/sitebuilder"], best_topic["/workshop"]);
    assert_eq!(best_topic["/windows"], best_topic["/windows95"]);
    assert_ne!(best_topic["/sitebuilder"], best_topic["/windows"]);
}

#[test]
#[ignore = "needs SEGMILL_DATA"]
fn raw_logs_need_no_flag() {
    for log in ["apache-log/apache_logs.gz", "excite", "kos", "msweb/anonymous-msweb.data.gz", "mushroom"] {
        let desk = desk();
        let run = desk.json(&format!("run data/{log} -o out"));
        assert_eq!(desk.rows("out/segments.csv").len() as u64, shape(&run["dataset"])[0], "{log}");
    }
}

#[test]
#[ignore = "needs SEGMILL_DATA"]
fn clope_gives_the_known_clusters_of_mushroom() {
    let (desk, table) = (desk(), "data/mushroom/agaricus-lepiota.data.gz");
    desk.ok(&format!("import {table} --ignore 1 --missing ? -o set"));
    // The repulsion; the clusters after pass 1, the moves in pass 2, the final clusters and their purity; the profit.
    let rows = [
        (2.0, [22, 225, 20, 7788], 20.715112),
        (2.6, [27, 381, 23, 8092], 2.298634),
        (3.0, [27, 412, 24, 8092], 0.485207),
        (3.1, [30, 420, 25, 8124], 0.322683),
        (4.0, [54, 540, 36, 8124], 0.013922),
    ];
    for (repulsion, expected, profit) in rows {
        let fit = desk.json(&format!("fit clope set -o model --repulsion {repulsion}"));
        let pure =
            desk.json(&format!("evaluate model --classes {table} --class 1"))["models"][0]["classes"]["pure_users"]
                .take();
        assert_eq!([&fit["passes"][0]["clusters"], &fit["passes"][1]["moves"], &fit["clusters"], &pure], expected);
        assert!((fit["profit"].as_f64().unwrap() - profit).abs() < 5e-7);
    }
}

#[test]
#[ignore = "needs SEGMILL_DATA"]
fn clope_gives_useful_segments_with_no_flag() {
    for log in ["excite", "msweb/visits.csv.gz", "retail"] {
        let desk = desk();
        desk.ok(&format!("run data/{log} -o out --method clope"));
        desk.ok("fit clope out/dataset -o model");
        desk.ok("export out/dataset -o cells");
        let (cells, mut visitors) = (desk.rows("cells/events.csv"), HashMap::new());
        cells.iter().for_each(|cell| *visitors.entry(&cell["item"]).or_insert(0) += 1);
        let sharing: HashSet<_> =
            cells.iter().filter(|cell| visitors[&cell["item"]] > 1).map(|cell| &cell["user"]).collect();
        for model in ["out", "model"] {
            desk.ok(&format!("export {model} -o e"));
            let (rows, mut sizes) = (desk.rows("e/segments.csv"), HashMap::new());
            let segmented = rows.iter().filter(|row| !row["segment"].is_empty() && sharing.contains(&row["user"]));
            segmented.for_each(|row| *sizes.entry(&row["segment"]).or_insert(0) += 1);
            let (covered, largest) = (sizes.values().sum::<usize>(), sizes.values().max().unwrap());
            let figures = format!(
                "{log} {model}: {} segments of {covered}, the largest {largest}, of {}",
                sizes.len(),
                sharing.len()
            );
            println!("{figures}");
            assert!(
                (5..=200).contains(&sizes.len()) && 2 * covered >= sharing.len() && 2 * largest <= covered,
                "{figures}"
            );
        }
    }
}

#[test]
#[ignore = "needs SEGMILL_DATA"]
fn titles_name_the_segments_of_msweb() {
    let desk = desk();
    let run = desk.json("run data/msweb/visits.csv.gz -o out --pages data/msweb/titles.csv");
    assert!(run["coverage"]["pages"]["share"].as_f64() > Some(0.99));
    let words = desk.rows("out/segment_words.csv");
    assert!(["windows", "office", "support"].iter().all(|word| words.iter().any(|row| row["word"] == *word)));
}

#[test]
#[ignore = "needs SEGMILL_DATA"]
fn real_directories_and_archives_are_read_whole() {
    let desk = desk();
    let sites = ["example.com", "iana.org", "awn.com", "youtube.com", "astroawani.com"];
    let rows = (0..100).map(|user| format!("u{user},{}\nu{user},site{}.org\n", sites[user % 5], user % 5));
    desk.write("log.csv", rows.collect::<String>());
    desk.ok("run log.csv -o out --topics 5");
    for (flag, file, read, found) in [
        ("categories", "ut1", 155_617, "audio-video"),
        ("categories", "dmoz/curlie-domains.csv.gz", 18_610, "News"),
        ("categories", "dmoz/content-2016.rdf.u8", 29, "Arts/Animation"),
        ("categories", "dmoz/content_sample.rdf.u8", 6, "Arts/Animation"),
        ("pages", "formats/warc/example.warc", 1, "example"),
        ("pages", "formats/warc/example.warc.gz", 1, "example"),
        ("pages", "formats/warc/example-iana.org-chunked.warc", 1, "protocol"),
    ] {
        assert_eq!(desk.json(&format!("label out --{flag} data/{file}"))["coverage"][flag]["read"], read, "{file}");
        let table = desk.read(&format!("out/segment_{}.csv", if flag == "pages" { "words" } else { flag }));
        assert!(table.contains(&format!(",{found},")), "{file}: {table}");
    }
}
