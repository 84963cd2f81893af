//! `assign`, `audience` and `lookalike`.

use crate::contract::planted;
use crate::support::{Desk, assert_are_the_best, cosine, number};

#[test]
fn the_training_log_gets_the_segments_of_the_fit() {
    let desk = Desk::new();
    desk.ok("run visits.csv -o out --topics 6 --min-item-visitors 12");
    desk.ok("fit pca out/reduced --everyone out -o pca --dimensions 8 --weight tfidf");
    for fit in [
        "plsa --topics 9 --weight count",
        "kmeans --clusters 7",
        "kmeans --clusters 18 --metric euclidean --weight log",
        "kmeans --clusters 7 --metric spherical --vectors pca",
        "kmeans --clusters 7 --vectors out",
        "kmeans --clusters 7 --of items",
        "dbscan --of items --vectors pca",
    ] {
        desk.ok(&format!("fit {fit} out/reduced --everyone out -o m"));
        desk.ok("export m -o e");
        let (found, expected) = (desk.printed("assign m visits.csv"), desk.rows("e/segments.csv"));
        assert_eq!(found.len(), expected.len());
        for (found, expected) in found.iter().zip(expected) {
            assert!(
                ["user", "segment", "name", "items", "reason"].iter().all(|&key| found[key] == expected[key]),
                "{fit}: {found:?}"
            );
            let is_near = |key: &str| (number(found, key) - number(&expected, key)).abs() < 2e-4;
            assert!(found["segment"].is_empty() || (is_near("share") && is_near("confidence")), "{fit}: {found:?}");
        }
        assert_eq!(desk.ok("assign m out/dataset --threads 5 --memory 36MiB"), desk.ok("assign m visits.csv"));
    }
}

#[test]
fn a_new_user_gets_a_segment_with_its_evidence_or_a_reason() {
    let desk = planted();
    desk.write("new.csv", "user,item,count\nn,=2-1,1\nn,=2-5,1\nn,=2-7,1\nn,=2-9,1\nn,=4-0,1\nn,other,3\nstranger,other,1\nslight,=1-1,1\n");
    for method in ["plsa --topics 5", "clope --clusters 5", "kmeans --clusters 5", "kmeans --clusters 5 --of items"] {
        desk.ok(&format!("run log.csv -o out --method {method}"));
        let (rows, of) = (desk.printed("assign out new.csv --exact"), |user: &str| {
            desk.json(&format!("show out --user {user}"))["segment"].to_string()
        });
        let figures = ["segment", "runner_up", "items", "unknown_items", "known_share"].map(|key| rows[0][key].clone());
        assert_eq!(figures, [of("u2"), of("u4"), "6".into(), "1".into(), "0.6250".into()], "{method}");
        assert!(rows[0]["because"].split("; ").filter(|item| item.starts_with("=2-")).count() == 3, "{method}");
        assert!(number(&rows[0], "share") > number(&rows[0], "runner_up_share"));
        assert_eq!((&rows[1]["segment"][..], &rows[1]["reason"][..]), ("", "no item that the model knows"));
        assert!(desk.notes("assign out new.csv").contains("Of the 7 items here, the model lacks 1"));

        let between = number(&rows[0], "confidence").midpoint(number(&rows[2], "confidence"));
        let strict = desk.json(&format!("assign out new.csv --min-confidence {between}"));
        assert!(
            strict[0]["segment"].is_u64()
                && strict[2]["segment"].is_null()
                && strict[2]["reason"] == "too little confidence"
        );
        assert!(desk.printed("assign out new.csv")[0]["because"].starts_with("'="));
    }
    desk.write("none.csv", "user,item\nx,other\n");
    assert_eq!(desk.printed("assign out none.csv")[0]["reason"], "no item that the model knows");
    desk.refused("assign out new.csv --min-confidence 2", &["from 0 to 1"]);
    for (fit, advice) in [("lsa", "--vectors m"), ("recommender", "fit plsa"), ("dbscan", "fit kmeans")] {
        desk.ok(&format!("fit {fit} out -o m"));
        desk.refused("assign m new.csv", &[advice]);
    }
}

#[test]
fn a_new_log_is_cleaned_as_the_models_own_was() {
    let desk = Desk::new();
    let urls = |user: &str, site: &str| {
        (0..4).map(|page| format!("{user},https://www.{site}{page}.com/a?id={user}\n")).collect::<String>()
    };
    desk.write(
        "log.csv",
        "user,url\n".to_owned()
            + &(0..40).map(|user| urls(&format!("u{user}"), ["cats", "dogs"][user % 2])).collect::<String>(),
    );
    desk.ok("run log.csv -o out --topics 2");
    desk.write("new.jsonl", "{\"user\": \"n\", \"url\": \"http://m.DOGS2.com/other\"}\n");
    let row = &desk.printed("assign out new.jsonl")[0];
    assert!(row["name"].starts_with("dogs") && row["because"] == "dogs2.com", "{row:?}");
}

#[test]
fn audiences_are_by_share_and_overlap() {
    let desk = Desk::new();
    desk.ok("run visits.csv -o out --topics 6");
    desk.ok("export out -o e --format npy");
    let (profiles, mut listed) = (desk.named_rows("e", "topic_given_user", "user"), 0);
    for segment in 0..6 {
        let rows = desk.printed(&format!("audience out --segment {segment}"));
        assert_eq!(rows.len(), profiles.values().filter(|own| own[segment] as f32 >= 0.2).count());
        assert!(rows.iter().all(|row| (number(row, "share") - profiles[&row["user"]][segment]).abs() < 1e-4));
        assert!(rows.is_sorted_by(|a, b| number(a, "share") >= number(b, "share")));
        assert_eq!(desk.printed(&format!("audience out --segment {segment} --top 7")), rows[..7]);
        listed += rows.len();
    }
    assert!(listed > profiles.len());
    let name = desk.json("show out")["segments"][2]["name"].as_str().unwrap().to_uppercase();
    let by_name = desk.command("audience out --segment").arg(name).output().unwrap().stdout;
    assert_eq!(by_name, desk.ok("audience out --segment 2").as_bytes());
    desk.refused("audience out --segment 6", &["0 to 5"]);
    desk.refused("audience out --segment sourdough", &["did you mean"]);

    desk.ok("run visits.csv -o out --method kmeans");
    assert_eq!(desk.json("show out")["segments"][3]["users"], desk.printed("audience out --segment 3").len());
    desk.refused("lookalike out visits.csv", &["fit plsa"]);
}

#[test]
fn lookalikes_are_all_other_users_by_their_cosine_to_the_seeds() {
    let desk = planted();
    desk.ok("import log.csv -o data");
    desk.write("seeds.csv", "Spend;Customer ID\r\n10;u3\r\n\r\n20;u8\r\n5;nobody\r\n");
    for fit in ["plsa --topics 5", "recommender", "pca --dimensions 6"] {
        desk.ok(&format!("fit {fit} data -o m"));
        let rows = desk.printed("lookalike m seeds.csv");
        assert!(
            rows.len() == 600
                && rows[..118].iter().all(|row| row["user"][1..].parse::<u32>().is_ok_and(|own| own % 5 == 3)),
            "{fit}"
        );
        assert!(rows.iter().any(|row| row["user"] == "idle" && row["score"].is_empty()));
    }
    desk.ok("export m -o e --format npy");
    let vectors = desk.named_rows("e", "user_vectors", "user");
    let unit = |user: &str, at: usize| vectors[user][at] / crate::support::dot(&vectors[user], &vectors[user]).sqrt();
    let mean: Vec<_> = (0..6).map(|at| unit("u3", at) + unit("u8", at)).collect();
    let others = vectors.iter().filter(|own| !["u3", "u8", "idle"].contains(&own.0.as_str()));
    assert_are_the_best(
        &desk.printed("lookalike m seeds.csv --top 30"),
        ["user", "score"],
        30,
        others.map(|(user, own)| (user.clone(), cosine(&mean, own))).collect(),
    );
    assert!(desk.notes("lookalike m seeds.csv").contains("seeds.csv names 3 users, and the model lacks 1: \"nobody\""));
    desk.write("seeds.csv", "U3\n");
    desk.refused("lookalike m seeds.csv", &["\"U3\"", "did you mean \"u3\""]);
}
