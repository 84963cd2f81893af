//! What every method must do. A new one joins `METHODS`.

use std::collections::{HashMap, HashSet};

use crate::support::{Desk, list};

/// Each method, with flags that suit the planted log.
const METHODS: [(&str, &str); 4] = [
    ("plsa", "--topics 5"),
    ("clope", "--clusters 5"),
    ("kmeans", "--clusters 5"),
    ("kmeans", "--clusters 5 --of items --metric spherical"),
];
const INTERESTS: usize = 5;
const USERS: usize = 600;

/// Each user has some items of one interest. Two more have no visit, and only an item that nobody else has.
pub fn planted() -> Desk {
    let (desk, mut log, mut classes) = (Desk::new(), String::from("user,item,count\n"), String::from("user,class\n"));
    for user in 0..USERS {
        let (interest, luck) = (user % INTERESTS, (user * 2_654_435_761) >> 7);
        (0..12)
            .filter(|item| item == &(user % 12) || (luck >> item | luck >> (item + 12)) & 1 == 1)
            .for_each(|item| log += &format!("u{user},={interest}-{item},1\n"));
        classes += &format!("u{user},{interest}\n");
    }
    desk.write("log.csv", log + "idle,x,0\nloner,rare,1\n");
    desk.write("classes.csv", classes);
    desk
}

fn for_each_method(check: impl Fn(&Desk, &str, &str)) {
    for (method, flags) in METHODS {
        let desk = planted();
        desk.ok(&format!("run log.csv -o out --method {method} {flags}"));
        check(&desk, method, flags);
    }
}

#[test]
fn planted_interests_become_segments_named_after_their_items() {
    for_each_method(|desk, method, _| {
        let judged = &desk.json("evaluate out --classes classes.csv --test log.csv")["models"][0];
        assert!(
            judged["classes"]["purity"] == 1.0 && judged["classes"]["nmi"].as_f64() > Some(0.99),
            "{method}: {judged}"
        );
        assert!(
            judged["distinctness"].as_f64() > Some(0.95) && judged["coherence"].as_f64() > Some(0.5),
            "{method}: {judged}"
        );
        assert!(2.0 * judged["test"]["perplexity"].as_f64().unwrap() < judged["test"]["popularity"].as_f64().unwrap());
        for segment in list(&desk.json("show out")["segments"]) {
            let interests: HashSet<_> =
                list(&segment["items"]).iter().map(|own| &own["item"].as_str().unwrap()[..2]).collect();
            assert!(
                interests.len() == 1 && interests.contains(&segment["name"].as_str().unwrap()[..2]),
                "{method}: {segment}"
            );
        }
    });
}

#[test]
fn every_user_has_a_row_in_order_with_a_segment_or_a_reason() {
    for_each_method(|desk, _, _| {
        let (rows, shown) = (desk.rows("out/segments.csv"), desk.json("show out"));
        assert!(
            rows.iter()
                .take(USERS)
                .enumerate()
                .all(|(user, row)| row["user"] == format!("u{user}") && row["reason"].is_empty())
        );
        let reasons: Vec<_> = rows[USERS..].iter().map(|row| (&row["segment"][..], &row["reason"][..])).collect();
        assert_eq!(reasons, [("", "no visits"), ("", "no item that the model knows")]);
        let mut sizes = HashMap::new();
        rows.iter().for_each(|row| *sizes.entry(row["segment"].clone()).or_insert(0u64) += 1);
        assert!(list(&shown["segments"]).iter().all(|own| own["users"] == sizes[&own["segment"].to_string()]));
        assert!(list(&shown["segments"]).is_sorted_by_key(|own| std::cmp::Reverse(own["users"].as_u64())));
        assert_eq!(desk.json("show out --user u7")["segment"].to_string(), rows[7]["segment"]);
        assert!(rows[0]["name"].starts_with("'="));
    });
}

#[test]
fn a_model_stands_alone_and_exports_in_every_format() {
    for_each_method(|desk, _, _| {
        std::fs::rename(desk.path("out/model"), desk.path("model")).unwrap();
        let expected = desk.read("out/segments.csv");
        std::fs::remove_dir_all(desk.path("out")).unwrap();
        for line in
            ["verify model", "show model --segment 0", "export model -o e --format parquet", "export model -o e"]
        {
            desk.ok(line);
        }
        assert_eq!(desk.read("e/segments.csv"), expected);
        desk.ok("export model -o e --format npy");
        let ((shape, profiles), (_, topics)) =
            (desk.array("e/topic_given_user.npy"), desk.array("e/item_given_topic.npy"));
        assert_eq!(shape, [USERS as u64 + 2, INTERESTS as u64]);
        assert!(
            (0..INTERESTS).all(|topic| (topics.iter().skip(topic).step_by(INTERESTS).sum::<f32>() - 1.0).abs() < 1e-4)
        );
        for (profile, row) in profiles.chunks(INTERESTS).zip(desk.rows("e/segments.csv")) {
            assert!((profile.iter().sum::<f32>() - 1.0).abs() < 1e-4);
            assert!(row["segment"].parse::<usize>().ok().is_none_or(|own| profile[own] > 0.9));
        }
    });
}

#[test]
fn the_steps_give_the_bytes_of_run_under_any_limits_and_are_not_redone() {
    for_each_method(|desk, method, flags| {
        let fit = format!("fit {method} out/reduced --everyone out/dataset -o model {flags}");
        for limits in ["--threads 1", "--threads 5 --memory 40MiB --checkpoint-every 0s"] {
            desk.ok(&format!("{fit} {limits} --fresh"));
            assert!(desk.results("model") == desk.results("out/model"), "{method} {limits}");
        }
        assert!(desk.notes(&fit).contains("model is up to date"));
        assert_eq!(list(&desk.json(&format!("{fit} --passes 3"))["passes"]).len(), 3);
        desk.refused(&format!("{fit} --passes 0"), &["--passes is 0"]);
    });
}

#[test]
fn damage_to_any_file_is_reported_by_name() {
    for_each_method(|desk, _, _| {
        for (name, bytes) in desk.results("out/model") {
            let (path, mut damaged) = (format!("out/model/{}", name.display()), bytes.clone());
            damaged[bytes.len() / 2] ^= 4;
            desk.write(&path, damaged);
            desk.refused("verify out/model", &[&name.to_string_lossy(), "damaged"]);
            desk.write(&path, bytes);
        }
    });
}
