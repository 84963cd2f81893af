//! Each measure of `evaluate`, against a slow calculation from the exports or a case whose answer is known.

use std::collections::{HashMap, HashSet};

use crate::support::{Desk, list, theme};

fn number(value: &serde_json::Value) -> f64 {
    value.as_f64().unwrap()
}

fn assert_near(found: &serde_json::Value, expected: f64) {
    assert!((number(found) - expected).abs() <= 1e-4 * expected.abs(), "{found} is not {expected}");
}

/// An exported array, by the names of its rows.
fn visitors(desk: &Desk, log: &str) -> HashMap<String, HashSet<String>> {
    let mut visitors = HashMap::<_, HashSet<_>>::new();
    for row in desk.rows(log) {
        visitors.entry(row["item"].clone()).or_default().insert(row["user"].clone());
    }
    visitors
}

#[test]
fn perplexity_scores_every_cell_and_cannot_reward_a_zero_or_a_dropped_item() {
    let desk = Desk::new();
    let log = desk.read("visits.csv");
    let (test, train) =
        log["user,item,count\n".len()..].split_at(log[16..].match_indices('\n').nth(399).unwrap().0 + 1);
    desk.write("train.csv", format!("user,item,count\n{train}"));
    desk.write("test.csv", format!("user,item,count\n{test}u1,unknown.example,1\n"));
    desk.ok("run train.csv -o out --topics 6 --preset none");
    desk.ok("export out/model -o e --format npy");
    let (phi, theta) =
        (desk.named_rows("e", "item_given_topic", "item"), desk.named_rows("e", "topic_given_user", "user"));
    let visitors = visitors(&desk, "train.csv");
    let test_items = desk.rows("test.csv").into_iter().map(|row| row["item"].clone()).collect::<HashSet<_>>().len();
    let log_probability = |row: &HashMap<String, String>| {
        let items = visitors.values().filter(|users| users.contains(&row["user"])).count() as f64;
        let profile = theta[&row["user"]].iter().map(|share| (items * share + 0.05) / (items + 0.3));
        let own: f64 = phi.get(&row["item"]).map_or(0.0, |phi| profile.zip(phi).map(|(a, b)| a * b).sum());
        (0.99 * own + 0.01 / test_items as f64).ln()
    };
    let expected = (-desk.rows("test.csv").iter().map(log_probability).sum::<f64>() / 401.0).exp();

    desk.ok("run train.csv -o zeros --topics 6 --preset none --algorithm em --zeroing 0.5");
    desk.ok("run train.csv -o few --topics 6 --min-item-visitors 90");
    let models = &desk.json("evaluate out zeros few --test test.csv")["models"];
    assert_near(&models[0]["test"]["perplexity"], expected);
    assert!(models[0]["test"]["unknown_cells"] == 1 && list(models).iter().all(|model| model["test"]["cells"] == 401));
    assert!(list(models)[1..].iter().all(|model| number(&model["test"]["perplexity"]) > expected), "{models}");

    desk.write("others.csv", log.replace("\nu", "\nother"));
    let others = &desk.json("evaluate out --test others.csv")["models"][0]["test"];
    assert!(others["new_users"] == 600 && number(&others["perplexity"]) < 0.8 * number(&others["popularity"]));
    assert_eq!(desk.json("evaluate out --test visits.csv --test-users new")["models"][0]["test"]["new_users"], 600);
    desk.refused("evaluate out --test visits.csv --format baskets", &["--test-users"]);
    desk.write("foreign.csv", "user,item\nu1,a\n");
    desk.refused("evaluate out --test foreign.csv", &["none with an item that"]);
}

#[test]
fn coherence_and_distinctness_follow_their_formulas() {
    let desk = Desk::new();
    desk.ok("run visits.csv -o out --topics 6");
    desk.ok("export out/model -o e --format npy");
    let (visitors, phi) = (visitors(&desk, "visits.csv"), desk.named_rows("e", "item_given_topic", "item"));
    let mut coherence = 0.0;
    for segment in list(&desk.json("show out --top 10")["segments"]) {
        let users: Vec<_> =
            list(&segment["items"]).iter().map(|item| &visitors[item["item"].as_str().unwrap()]).collect();
        let pairs: Vec<_> = (0..users.len()).flat_map(|a| (0..a).map(move |b| (a, b))).collect();
        for &(a, b) in &pairs {
            let [a, b, both] = [users[a].len(), users[b].len(), (users[a] & users[b]).len()].map(|n| n as f64 / 600.0);
            coherence += if both == 0.0 { -1.0 } else { (both / a / b).ln() / -both.ln() } / pairs.len() as f64 / 6.0;
        }
    }
    let overlap = |a: usize, b: usize| phi.values().map(|row| (row[a] * row[b]).sqrt()).sum::<f64>();
    let nearest = |a| (0..6).filter(|&b| b != a).map(|b| overlap(a, b)).fold(0.0, f64::max);
    let model = &desk.json("evaluate out")["models"][0];
    assert_near(&model["coherence"], coherence);
    assert_near(&model["distinctness"], 1.0 - (0..6).map(nearest).sum::<f64>() / 6.0);
}

#[test]
fn stability_matches_topics_whatever_the_order_of_topics_and_items() {
    let desk = Desk::new();
    let log = desk.read("visits.csv");
    desk.write(
        "reversed.csv",
        "user,item,count\n".to_owned() + &log[16..].lines().rev().collect::<Vec<_>>().join("\n"),
    );
    desk.ok("run visits.csv -o a --topics 6");
    desk.ok("run reversed.csv -o b --topics 6 --seed 2");
    desk.ok("run visits.csv -o fewer --topics 3");
    let stability = |models: &str| number(&desk.json(&format!("evaluate {models}"))["models"][0]["stability"]);
    assert!((stability("a a") - 1.0).abs() < 1e-5 && stability("a b") > 0.97 && stability("a fewer") < 0.5);
    let text = desk.ok("evaluate a fewer");
    assert!(text.lines().any(|line| line.split_whitespace().eq(["topics", "6", "3"])), "{text}");
}

#[test]
fn errors_against_the_truth_and_categories_tell_a_good_model_from_a_poor_one() {
    let desk = Desk::new();
    desk.ok("generate -o log.csv --truth truth --users 2000 --items 500 --topics 4 --visits 80");
    desk.ok("run log.csv -o good --topics 4");
    desk.ok("run log.csv -o poor --topics 4 --algorithm em --passes 1");
    let categories =
        desk.rows("truth/items.csv").into_iter().map(|row| format!("{};{}\r\n", row["item"], row["interest"]));
    desk.write("categories.csv", "Our directory\r\nSite;Kind\r\n".to_owned() + &categories.collect::<String>());
    let models = &desk.json("evaluate good poor --truth truth --categories categories.csv")["models"];

    desk.ok("export good/model -o e --format npy");
    let (mut errors, shown) = (desk.named_rows("e", "topic_given_user", "user"), desk.json("show good"));
    let topic_of = |interest: &str| {
        list(&shown["segments"]).iter().position(|own| theme(own["name"].as_str().unwrap()) == interest)
    };
    for row in desk.rows("truth/users.csv") {
        errors.get_mut(&row["user"]).unwrap()[topic_of(&row["interest"]).unwrap()] -=
            row["share"].parse::<f64>().unwrap();
    }
    let expected = (errors.values().flatten().map(|error| error * error).sum::<f64>() / 8000.0).sqrt();
    assert_near(&models[0]["rms_error"]["users"], expected);
    for (measure, key, bar) in
        [("rms_error", "users", 0.12), ("rms_error", "items", 0.2), ("neighbours", "error", 0.15)]
    {
        assert!(number(&models[0][measure][key]) < bar && number(&models[1][measure][key]) > 2.0 * bar, "{models}");
    }
    let swapped = desk.rows("truth/items.csv").into_iter().map(|row| format!("{},{}\n", row["interest"], row["item"]));
    desk.write("swapped.csv", swapped.collect::<String>() + ",portal-1.example\n");
    assert_eq!(desk.json("evaluate good --categories swapped.csv")["models"][0]["neighbours"], models[0]["neighbours"]);
    desk.refused("generate -o other.csv --truth truth", &["users.csv exists"]);
    desk.refused("evaluate good --categories visits.csv", &["--categories must give a category"]);
    desk.refused("evaluate good --truth good", &["users.csv: there is no such file"]);
}
