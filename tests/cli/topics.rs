//! The default fit, and the choices beside it.

use std::collections::{HashMap, HashSet};

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::Value;

use crate::support::{Desk, list, theme};

fn planted(topics: usize) -> Desk {
    let desk = Desk::new();
    desk.ok(&format!("generate -o log.csv --truth truth --users 4000 --items 1500 --topics {topics} --visits 50"));
    desk.ok("import log.csv -o data");
    desk
}

/// The themes of a segment's or a subtopic's items.
fn themes(segment: &Value) -> HashSet<&str> {
    list(&segment["items"]).iter().map(|item| theme(item["item"].as_str().unwrap())).collect()
}

/// The themes that have a segment to themselves.
fn recovered(desk: &Desk, model: &str) -> usize {
    let shown = desk.json(&format!("show {model}"));
    let pure = list(&shown["segments"]).iter().map(themes).filter(|themes| themes.len() == 1);
    pure.flatten().filter(|&theme| theme != "portal").collect::<HashSet<_>>().len()
}

#[test]
fn the_number_of_planted_interests_is_chosen_and_its_evidence_shown() {
    for topics in [3, 14] {
        let desk = planted(topics);
        let text = desk.ok("fit plsa data -o model");
        assert!(text.contains(&format!("Chose {topics} topics: the singular values fall")), "{text}");
        assert_eq!(recovered(&desk, "model"), topics);
        let fit = desk.json("fit plsa data -o model");
        assert!(fit["held_out"]["reliable"] == true && list(&fit["choice"]["tried"]).len() >= 3, "{fit}");
    }
}

#[test]
fn copies_among_too_many_topics_are_reported() {
    let desk = Desk::new();
    desk.ok("import visits.csv -o data");
    let (many, right) = (desk.ok("fit plsa data -o many --topics 30"), desk.ok("fit plsa data -o right --topics 6"));
    assert!(many.contains("fewer topics would do") && !right.contains("fewer"), "{many}{right}");
}

#[test]
fn every_method_recovers_plain_interests() {
    let desk = planted(5);
    for flags in [
        "--init representatives",
        "--init random --restarts 3",
        "--restarts 2",
        "--zeroing",
        "--algorithm symmetric --restarts 3",
        "--algorithm em --init auto --zeroing 0.01",
        "--algorithm em --init representatives",
    ] {
        desk.ok(&format!("fit plsa data -o model --topics 5 {flags}"));
        assert_eq!(recovered(&desk, "model"), 5, "{flags}");
    }
}

#[test]
fn noise_is_first_of_all_said_to_have_no_reliable_segments() {
    let (desk, mut random) = (Desk::new(), ChaCha8Rng::seed_from_u64(1));
    let row = |row| {
        let (item, count) = (random.random::<f64>().powi(3) * 800.0, random.random::<f64>().powf(-1.25));
        format!("u{},i{},{}\n", row % 3000, item as u32, count as u32)
    };
    desk.write("noise.csv", "user,item,count\n".to_owned() + &(0..60_000).map(row).collect::<String>());
    for command in ["run noise.csv -o out", "fit plsa out/reduced -o model --topics 20 --weight count", "show model"] {
        assert!(desk.ok(command).starts_with("No reliable segments were found"), "{command}");
    }
    assert_eq!(desk.json("show out")["reliable"], false);
    assert!(!desk.ok("run visits.csv -o out").contains("No reliable"));
}

#[test]
fn a_log_sorted_by_interest_is_sampled_throughout() {
    let (desk, mut random) = (Desk::new(), ChaCha8Rng::seed_from_u64(1));
    // More cells than a sample takes, with the last interest in the last twentieth of the file.
    let mut log = String::new();
    for user in 0..60_000 {
        let first = 300 * (user / 19_000);
        log.extend((0..50).map(|_| format!("{} ", first + random.random_range(0..300))).chain(["\n".into()]));
    }
    desk.write("sorted.txt", log);
    let run = desk.json("run sorted.txt --format baskets -o out");
    let sizes: Vec<_> = list(&run["model"]["segments"]).iter().map(|segment| &segment["users"]).collect();
    assert_eq!(sizes, [19_000, 19_000, 19_000, 3000]);
}

#[test]
fn groups_of_very_different_sizes_are_kept_apart() {
    for (sizes, widths) in [([20_000, 2000, 200, 100], [40, 40]), ([10_000, 300, 300, 300], [500, 20])] {
        let (desk, mut random, mut log) = (Desk::new(), ChaCha8Rng::seed_from_u64(2), String::new());
        for group in (0..sizes.len()).flat_map(|group| std::iter::repeat_n(group, sizes[group])) {
            log.extend(
                (0..8)
                    .map(|_| format!("{} ", 500 * group + random.random_range(0..widths[group.min(1)])))
                    .chain(["\n".into()]),
            );
        }
        desk.write("groups.txt", log);
        let run = desk.json("run groups.txt --format baskets -o out");
        assert_eq!(
            Vec::from_iter(list(&run["model"]["segments"]).iter().map(|segment| segment["users"].clone())),
            sizes
        );
    }
}

#[test]
fn anchors_steer_and_name_topics_however_the_file_is_saved() {
    let desk = Desk::new();
    // Left alone, two topics would not put these interests together.
    let clean = "Home,recipes.example,rose-care.example\n=Away,cheap-flights.example\n";
    desk.write("anchors.csv", clean);
    let shown = desk.json("run visits.csv -o out --topics 5 --anchors anchors.csv");
    let home = list(&shown["model"]["segments"]).iter().find(|segment| segment["name"] == "Home").unwrap();
    let rows = desk.rows("out/topics.csv");
    let id = home["segment"].to_string();
    let listed = |item: &str| rows.iter().any(|row| row["item"] == item && row["topic"] == id);
    assert!(listed("sourdough.example") && listed("compost-guide.example") && !listed("hotel-deals.example"));
    assert!(desk.read("out/segments.csv").contains(",'=Away,"));

    for saved in [
        "\u{feff}Home;recipes.example;rose-care.example\r\n;;\r\n=Away;cheap-flights.example;\r\n",
        "Our topics\n\nName\tItem\nHome\t recipes.example\n=Away\tcheap-flights.example\nHome\trose-care.example\n",
        "sep=,\nOur topics\nHome,recipes.example\n# flights\nHOME,rose-care.example\n=Away,cheap-flights.example",
        "Segment,Site,Note\nHome,recipes.example,x\nHome,rose-care.example,\n=Away,cheap-flights.example,y",
        "item,topic\nrecipes.example,Home\nrose-care.example,Home\ncheap-flights.example,=Away",
    ] {
        desk.write("anchors.csv", saved);
        assert!(desk.notes("run visits.csv -o out --topics 5 --anchors anchors.csv").contains("model is up to date"));
    }
    desk.write("anchors.csv", clean.replace("Home", "House"));
    assert!(desk.ok("run visits.csv -o out --topics 5 --anchors anchors.csv").contains("House: "));

    let fit = "fit plsa out/dataset -o model --anchors anchors.csv";
    desk.refused(&format!("{fit} --topics 1"), &["the anchors name 2 topics"]);
    for (content, phrase) in [
        ("a,recipes.example\nb,recipe.example\n", "anchors.csv:2: the item \"recipe.example\" is not in the data"),
        ("a,recipes.example\nb,recipes.example\n", "is given to two topics"),
        ("\n", "it names no item"),
    ] {
        desk.write("anchors.csv", content);
        desk.refused(fit, &[phrase]);
    }
    desk.refused("run visits.csv -o new --anchors absent.csv", &["absent.csv"]);
    assert!(!desk.path("new").exists());
}

#[test]
fn subtopics_part_the_interests_that_a_topic_has_merged_and_no_others() {
    let desk = planted(6);
    desk.ok("run log.csv -o out --topics 2 --subtopics");
    let shown = desk.json("show out");
    let parts: Vec<_> = list(&shown["segments"]).iter().flat_map(|segment| list(&segment["subtopics"])).collect();
    let pure: HashSet<_> = parts.iter().map(|part| themes(part)).filter(|own| own.len() == 1).flatten().collect();
    assert!(pure.len() >= 5 && desk.ok("show out").contains("└─"), "{shown}");

    let mut sizes = HashMap::new();
    for row in desk.rows("out/segments.csv") {
        *sizes.entry((row["segment"].clone(), row["subtopic"].clone())).or_insert(0) += 1;
    }
    for row in desk.rows("out/subtopics.csv") {
        assert_eq!(sizes[&(row["topic"].clone(), row["subtopic"].clone())].to_string(), row["users"]);
    }
    desk.ok("run log.csv -o out --topics 6 --subtopics");
    assert!(!desk.path("out/subtopics.csv").exists() && !desk.ok("show out").contains("└─"));
}

#[test]
fn more_passes_extend_the_default_fit_without_new_trials() {
    let desk = planted(4);
    desk.ok("fit plsa data -o model --passes 1");
    assert!(desk.notes("fit plsa data -o model --passes 3").contains("Extending the finished fit after pass 1"));
    desk.ok("fit plsa data -o whole --passes 3");
    assert!(desk.results("model") == desk.results("whole"));
    assert!(!desk.notes("fit plsa data -o model --passes 3 --subtopics").contains("Pass "));
}

#[test]
fn the_smallest_and_oddest_data_can_be_fitted_in_every_way() {
    let desk = Desk::new();
    let same = (0..300).map(|_| "1 2 3 4\n").collect::<String>();
    let apart = (0..300).map(|user| format!("{user}\n")).collect::<String>();
    for log in ["1\n", "1\n1\n", "1 2\n", "1 2\n2 3\n\n4\n", &same, &apart] {
        desk.write("log.txt", log);
        for flags in ["", "--subtopics", "--init representatives --zeroing", "--init random", "--algorithm symmetric"] {
            let previous = if flags.is_empty() && desk.path("out").exists() { "--previous out" } else { "" };
            desk.ok(&format!("run log.txt --format baskets --preset none -o out {flags} {previous}"));
            let rows = desk.rows("out/segments.csv");
            let is_share = |text: &str| text.parse::<f32>().is_ok_and(|share| share > 0.0 && share <= 1.0);
            assert!(rows.iter().all(|row| is_share(&row["share"]) || row["items"] == "0"), "{log:?} {flags}");
        }
    }
}
