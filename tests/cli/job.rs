//! `run`, and what can be done with its results.

use std::collections::{HashMap, HashSet};

use crate::support::{Desk, shape, theme};

#[test]
fn planted_interests_come_back_as_segments_without_the_portals() {
    let desk = Desk::new();
    desk.ok("generate -o log.csv.zst --users 3000 --items 600 --topics 4 --visits 40");
    let run = desk.json("run log.csv.zst -o out --topics 4");
    assert_eq!(shape(&run["dataset"])[..2], [3000, 600]);
    let mut themes = HashSet::new();
    for segment in desk.json("show out")["segments"].as_array().unwrap() {
        let own: HashSet<_> = segment["items"]
            .as_array()
            .unwrap()
            .iter()
            .map(|item| theme(item["item"].as_str().unwrap()).to_owned())
            .collect();
        assert_eq!(own.len(), 1, "{segment}");
        themes.extend(own);
    }
    assert_eq!(themes, ["cooking", "football", "travel", "finance"].map(String::from).into());
}

#[test]
fn every_user_of_the_input_has_a_row_in_order_with_a_segment_or_a_reason() {
    let desk = Desk::new();
    desk.write(
        "log.csv",
        desk.read("visits.csv") + "hermit,own.example,1\nidle,mail.example,0\nbrief,recipes.example,1\n",
    );
    desk.ok("run log.csv -o out --topics 6");
    let (rows, mut seen) = (desk.rows("out/segments.csv"), HashSet::new());
    let users: Vec<_> = desk
        .rows("log.csv")
        .into_iter()
        .map(|row| row["user"].clone())
        .filter(|user| seen.insert(user.clone()))
        .collect();
    assert!(rows.iter().map(|row| &row["user"]).eq(&users));
    assert!(desk.read("out/segments.csv").starts_with("user,segment,share,"));
    assert!(rows.iter().all(|row| row["segment"].is_empty() != row["reason"].is_empty()));

    let [.., hermit, idle, brief] = &rows[..] else { panic!() };
    assert_eq!([&hermit["reason"], &idle["reason"]], ["no item that the model knows", "no visits"]);
    // The reduction leaves this user out of the fit. One visit gives a high share, and little confidence.
    assert!(brief["name"].contains("recipes.example"), "{brief:?}");
    let number = |row: &HashMap<String, String>, column: &str| row[column].parse::<f64>().unwrap();
    let sure = rows[..600].iter().filter(|row| number(row, "confidence") > number(brief, "confidence"));
    assert!(sure.count() > 450);
    assert_eq!(desk.json("show out --user brief")["segment"].to_string(), brief["segment"]);
}

#[test]
fn the_exports_of_a_model_agree_with_each_other() {
    let desk = Desk::new();
    desk.ok("run visits.csv -o out --topics 6");
    desk.ok("export out/model -o e");
    desk.ok("export out/model -o e --format npy");
    assert_eq!(desk.read("e/segments.csv"), desk.read("out/segments.csv"));
    let ((phi_shape, phi), (theta_shape, theta)) =
        (desk.array("e/item_given_topic.npy"), desk.array("e/topic_given_user.npy"));
    assert_eq!((phi_shape, theta_shape), (vec![51, 6], vec![600, 6]));
    assert!((0..6).all(|topic| (phi.iter().skip(topic).step_by(6).sum::<f32>() - 1.0).abs() < 1e-5));

    let mut sizes = [0; 6];
    for ((row, user), profile) in desk.rows("e/segments.csv").iter().zip(desk.rows("e/users.csv")).zip(theta.chunks(6))
    {
        let segment: usize = row["segment"].parse().unwrap();
        assert!(row["user"] == user["user"] && (profile[segment] - row["share"].parse::<f32>().unwrap()).abs() < 1e-4);
        sizes[segment] += 1;
    }
    assert!(sizes.is_sorted_by(|a, b| a >= b));
    assert!(desk.rows("e/summary.csv").iter().map(|row| row["users"].parse::<i32>().unwrap()).eq(sizes));
    let items: Vec<_> = desk.rows("e/items.csv").into_iter().map(|row| row["item"].clone()).collect();
    for row in desk.rows("e/topics.csv") {
        let stored = phi
            [6 * items.iter().position(|item| *item == row["item"]).unwrap() + row["topic"].parse::<usize>().unwrap()];
        assert!((stored - row["probability"].parse::<f32>().unwrap()).abs() < 1e-6);
    }
    let weights: Vec<f32> =
        desk.rows("e/summary.csv").iter().map(|row| row["share_of_visits"].parse().unwrap()).collect();
    let item_profiles = desk.array("e/topic_given_item.npy").1;
    for (profile, row) in item_profiles.chunks(6).zip(phi.chunks(6)) {
        let total: f32 = row.iter().zip(&weights).map(|(a, b)| a * b).sum();
        assert!((0..6).all(|topic| (profile[topic] - row[topic] * weights[topic] / total).abs() < 1e-3));
    }
    let listed = desk.rows("e/item_profiles.csv").len();
    assert_eq!(listed, item_profiles.iter().filter(|&&share| share >= 0.01).count());
    let listed: f32 = desk.rows("e/profiles.csv").iter().map(|row| row["share"].parse::<f32>().unwrap()).sum();
    assert!((listed - theta.iter().filter(|&&share| share >= 0.01).sum::<f32>()).abs() < 0.05);
}

#[test]
fn names_stay_text_in_a_spreadsheet_and_a_terminal() {
    let desk = Desk::new();
    desk.write("log.csv", "user,item\n=cmd(),@a\n=cmd(),\x1b[2Jb\n-5,@a\n-5,\x1b[2Jb\n");
    assert!(!desk.ok("run log.csv -o out --topics 1").contains('\x1b'));
    assert!(!desk.ok("stats out").contains('\x1b'));
    let users = |file| desk.rows(file).into_iter().map(|row| row["user"].clone()).collect::<Vec<_>>();
    assert_eq!(users("out/segments.csv"), ["'=cmd()", "-5"]);
    assert!(desk.read("out/topics.csv").contains(",'@a,"));
    assert!(desk.notes("export out/model -o escaped").contains("--exact"));
    desk.ok("export out/model -o exact --exact");
    assert_eq!(users("exact/segments.csv"), ["=cmd()", "-5"]);
}

#[test]
fn every_instruction_set_writes_the_same_bytes() {
    let desk = Desk::new();
    desk.ok("generate -o log.csv --users 400 --items 400 --visits 30");
    for topics in [6, 100, 150] {
        let results = ["best", "avx2", "baseline"].map(|level| {
            let line = format!("run log.csv -o {level} --topics {topics} --algorithm em --passes 4 -q");
            assert!(desk.command(&line).env("SEGMILL_SIMD", level).output().unwrap().status.success());
            desk.results(level)
        });
        assert!(results[0] == results[1] && results[0] == results[2], "K = {topics}");
    }
}

#[test]
fn a_fit_stops_when_it_converges_or_after_exactly_the_passes_asked_for() {
    let desk = Desk::new();
    desk.ok("import visits.csv -o data");
    let free = desk.json("fit plsa data -o free --topics 6 --algorithm em");
    let passes = free["passes"].as_array().unwrap().len();
    assert!(free["converged"] == true && (10..100).contains(&passes), "{free}");
    let longer = desk.json(&format!("fit plsa data -o longer --topics 6 --algorithm em --passes {}", passes + 5));
    assert_eq!(longer["passes"].as_array().unwrap().len(), passes + 5);
    assert_eq!(longer["passes"][passes - 1]["log_likelihood"], free["passes"][passes - 1]["log_likelihood"]);
}

#[test]
fn generate_gives_one_log_for_a_seed_and_overwrites_nothing() {
    let desk = Desk::new();
    let log = |flags: &str| desk.ok(&format!("generate -o - --users 500 --items 300 {flags}"));
    assert!(log("--threads 1") == log("--threads 5") && log("") != log("--seed 2"));
    desk.refused("generate -o visits.csv", &["visits.csv exists"]);
    desk.refused("generate -o new.csv --items 5 --topics 6", &["--topics is 6"]);
}
