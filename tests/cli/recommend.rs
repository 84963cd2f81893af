//! `recommend`, `score`, and the measures of their lists.

use std::collections::{HashMap, HashSet};

use crate::contract::planted;
use crate::support::{Desk, Row, assert_are_the_best, dot, number, theme};

/// Generated visits in `train.csv`, and a fifth more in `test.csv`.
fn split(flags: &str) -> Desk {
    let desk = Desk::new();
    desk.ok(&format!("generate -o log.csv {flags}"));
    let mut parts = [(); 2].map(|()| String::from("user,item\n"));
    for row in desk.rows("log.csv") {
        let line = format!("{},{}\n", row["user"], row["item"]);
        parts[usize::from(line.bytes().map(usize::from).sum::<usize>() % 5 == 0)] += &line;
    }
    desk.write("train.csv", &parts[0]);
    desk.write("test.csv", &parts[1]);
    desk.ok("import train.csv -o data");
    desk
}

fn lists(rows: &[Row]) -> impl Iterator<Item = &[Row]> {
    rows.chunk_by(|a, b| a["user"] == b["user"])
}

#[test]
fn lists_are_the_highest_products_among_unvisited_items_however_users_are_asked_for() {
    let desk = split("--users 700 --items 2500 --topics 5 --visits 30");
    let visits = desk.visits("train.csv");
    for (fit, arrays) in [
        ("plsa --topics 5", ["topic_given_user", "item_given_topic"]),
        ("kmeans --clusters 6", ["topic_given_user", "item_given_topic"]),
        ("kmeans --clusters 6 --of items", ["topic_given_user", "item_given_topic"]),
        ("pca --dimensions 9", ["user_vectors", "item_vectors"]),
    ] {
        desk.ok(&format!("fit {fit} data -o m"));
        desk.ok("export m -o e --format npy");
        let (users, items) = (desk.named_rows("e", arrays[0], "user"), desk.named_rows("e", arrays[1], "item"));
        desk.refused("recommend m --all", &["--history"]);
        for who in
            ["--all --history data", "--new train.csv", "--user u5 u9 --history data", "--user u7 --new train.csv"]
        {
            let rows = desk.printed(&format!("recommend m {who} --top 6"));
            assert!(who.starts_with("--user") || rows.len() == 6 * users.len());
            for list in lists(&rows).step_by(if who.starts_with("--user") { 1 } else { 23 }) {
                let (user, seen) = (&users[&list[0]["user"]], &visits[&list[0]["user"]]);
                let scores =
                    items.iter().filter(|own| !seen.contains(own.0)).map(|(item, own)| (item.clone(), dot(user, own)));
                assert_are_the_best(list, ["item", "score"], 6, scores.collect());
                assert!(
                    list.iter().all(|row| seen.contains(row["reason"].strip_prefix("because of ").unwrap())),
                    "{fit} {who}"
                );
            }
        }
    }
}

#[test]
fn a_recommender_scores_by_its_formula() {
    let desk = split("--users 500 --items 120 --topics 4 --visits 10");
    let blend = desk.json("fit recommender data -o m")["blend"].take();
    let [sharpening, projection, popularity] =
        ["sharpening", "projection", "popularity"].map(|key| blend[key].as_f64().unwrap());
    desk.ok("export m -o e --format npy");
    let (visits, vectors) = (desk.visits("train.csv"), desk.named_rows("e", "item_vectors", "item"));
    let mut shared = HashMap::<_, (f64, f64)>::new();
    for own in visits.values() {
        for (count, sum) in
            own.iter().flat_map(|a| own.iter().map(move |b| (a, b))).map(|pair| (pair, (own.len() as f64).powf(-0.5)))
        {
            let pair = shared.entry(count).or_default();
            *pair = (pair.0 + 1.0, pair.1 + sum);
        }
    }
    let degree = |item: &String| shared[&(item, item)].0;
    let pull = |from: &String, to: &String| {
        let (count, sum) = shared.get(&(from, to)).copied().filter(|_| from != to).unwrap_or_default();
        degree(from).powf(-0.75) * degree(to).powf(-0.5) * count / (count + 2.0) * sum
    };
    let rows = desk.printed("recommend m --all --top 5");
    for list in lists(&rows).step_by(37) {
        let seen = &visits[&list[0]["user"]];
        let mut together: Vec<(_, f64)> = vectors
            .keys()
            .filter(|item| !seen.contains(*item))
            .map(|to| (to, seen.iter().map(|from| pull(from, to)).sum()))
            .collect();
        together.sort_by(|a, b| b.1.total_cmp(&a.1));
        let score = |&(to, own): &(&String, f64)| {
            let indirect: f64 =
                together.iter().take(64).filter(|_| own > 0.0).map(|(from, own)| own * pull(from, to)).sum();
            let along: f64 =
                seen.iter().map(|from| dot(&vectors[from], &vectors[to]) * (degree(to) / degree(from)).sqrt()).sum();
            (to.clone(), (own - sharpening * indirect + projection * along) * degree(to).powf(popularity))
        };
        assert_are_the_best(list, ["item", "score"], 5, together.iter().map(score).collect());
        let because = list[0]["reason"].strip_prefix("because of ").unwrap().to_owned();
        assert!(seen.iter().all(|from| pull(from, &list[0]["item"]) <= 1.0001 * pull(&because, &list[0]["item"])));
        assert_eq!(desk.printed(&format!("recommend m --top 5 --user {}", list[0]["user"])), list);
    }
    assert_eq!(desk.printed("recommend m --new train.csv --top 5 --threads 4 --memory 34MiB"), rows);
    let expected = desk.results("m");
    desk.ok("fit recommender data -o m --fresh --threads 4 --memory 40MiB --checkpoint-every 0s");
    assert!(desk.results("m") == expected);
}

#[test]
fn evaluate_measures_the_lists_that_recommend_gives_and_they_beat_popularity() {
    let desk = split("--users 900 --items 600 --topics 12 --visits 25");
    let (seen, test) = (desk.visits("train.csv"), desk.visits("test.csv"));
    for fit in ["recommender", "plsa --topics 12", "clope --clusters 12"] {
        desk.ok(&format!("fit {fit} data -o m"));
        let (rows, mut sums, mut listed) =
            (desk.printed("recommend m --all --top 10 --history data"), [0.0; 3], HashSet::new());
        for (list, targets) in lists(&rows).filter_map(|list| Some((list, test.get(&list[0]["user"])?))) {
            let (gain, hits) = (
                |rank: usize| 1.0 / (rank as f64 + 2.0).log2(),
                (0..10).filter(|&at| targets.contains(&list[at]["item"])),
            );
            let best: f64 = (0..targets.len().min(10)).map(gain).sum();
            sums = [
                sums[0] + 1.0,
                sums[1] + hits.clone().count() as f64 / targets.len() as f64,
                sums[2] + hits.map(gain).sum::<f64>() / best,
            ];
            listed.extend(list.iter().map(|row| &row["item"]));
        }
        let ranking = desk.json("evaluate m --test test.csv --top 10 --history data")["models"][0]["ranking"].take();
        let items = seen.values().flatten().collect::<HashSet<_>>().len() as f64;
        for (key, expected) in [
            ("users", sums[0]),
            ("recall", sums[1] / sums[0]),
            ("ndcg", sums[2] / sums[0]),
            ("coverage", listed.len() as f64 / items),
        ] {
            assert!(
                (ranking[key].as_f64().unwrap() - expected).abs() < 1e-3,
                "{fit}: {key} of {ranking} is not {expected}"
            );
        }
        assert!(
            fit.starts_with("clope")
                || ranking["recall"].as_f64().unwrap() > 1.3 * ranking["popular"]["recall"].as_f64().unwrap(),
            "{fit}: {ranking}"
        );
    }
}

#[test]
fn lists_obey_allow_and_deny_and_fall_back_on_popular_items() {
    let desk = planted();
    desk.ok("run log.csv -o out --topics 5");
    desk.ok("fit recommender out/reduced --everyone out -o rec");
    desk.write("allow.txt", "item\n=0-1\n=1-1\n=1-2\n=1-3\nnot sold\n");
    desk.write("deny.csv", "price,item\n3,=1-2\n");
    let visits = desk.visits("log.csv");
    for model in ["out", "rec"] {
        let rows = desk.printed(&format!("recommend {model} --all --allow allow.txt --deny deny.csv --exact"));
        for list in lists(&rows) {
            let expected: HashSet<_> =
                ["=0-1", "=1-1", "=1-3"].into_iter().filter(|item| !visits[&list[0]["user"]].contains(*item)).collect();
            assert!(
                list.len() == expected.len() && list.iter().all(|row| expected.contains(&row["item"][..])),
                "{model}: {list:?}"
            );
        }
        let (idle, visitors) =
            (desk.printed(&format!("recommend {model} --user idle --top 3 --exact")), |item: &String| {
                visits.values().filter(|own| own.contains(item)).count()
            });
        assert!(idle.len() == 3 && idle.iter().all(|row| row["reason"] == "popular"));
        assert_eq!(
            Some(visitors(&idle[0]["item"])),
            visits.values().flatten().collect::<HashSet<_>>().into_iter().map(visitors).max()
        );
        let own = desk.printed(&format!("recommend {model} --user u2 --top 1 --exact"));
        assert!(theme(&own[0]["item"]) == "=2" && own[0]["reason"].starts_with("because of =2-"), "{own:?}");
        desk.refused(&format!("recommend {model} --user Idle"), &["no user \"Idle\"", "did you mean \"idle\""]);
        desk.refused(&format!("recommend {model} --all --top 0"), &["--top"]);

        desk.write("pairs.csv", format!("item,user\n{},u2\n=3-1,u2\n=3-1,idle\n=3-1,u2000\n", own[0]["item"]));
        let scores = desk.printed(&format!("score {model} pairs.csv --skip-unknown"));
        assert!(scores[0]["score"] == own[0]["score"] && number(&scores[1], "score") < 0.1 * number(&own[0], "score"));
        assert!(
            scores[2]["score"].is_empty()
                && scores[2]["reason"].starts_with("no ")
                && scores[3]["reason"] == "unknown user"
        );
        desk.refused(&format!("score {model} pairs.csv"), &["pairs.csv:5", "\"u2000\"", "did you mean \"u200\""]);
    }
}

#[test]
fn no_way_of_saving_a_list_or_a_log_brings_back_an_unwanted_item() {
    let desk = Desk::new();
    desk.write(
        "baskets.dat",
        (0..300).map(|line| format!("{} {} {} 20\n", line % 4, 4 + line % 4, 8 + line % 8)).collect::<String>(),
    );
    desk.ok("run baskets.dat --format baskets -o out --topics 4 --preset none");
    let listed = |flags: &str| {
        desk.printed(&format!("recommend out {flags}")).into_iter().map(|row| row["item"].clone()).collect::<Vec<_>>()
    };
    for list in ["12\n5\n", ",item\n0,12\n1,5\n", "12, 5\n", "Sold out\n\nSKU,price\n12,3\n5,4\n"] {
        desk.write("deny.txt", list);
        let found = listed("--user 0 --deny deny.txt");
        assert!(
            found.len() == 11 && !found.contains(&"12".into()) && !found.contains(&"5".into()),
            "{list}: {found:?}"
        );
    }
    desk.refused("recommend out --user 0 --exclude-items 12", &["--deny"]);
    desk.write("short.dat", "1 5\n2 6\n3 7\n");
    desk.refused("recommend out --new short.dat", &["--format baskets"]);
    desk.ok("import short.dat --format baskets -o short");
    assert_eq!(listed("--user 0 --history short"), listed("--user 0 --new short.dat --format baskets"));
    desk.write("key", "0123456789abcdef0123456789abcdef");
    desk.ok("run visits.csv -o hidden --topics 3 --pseudonymise key");
    desk.refused("recommend hidden --user u1", &["pseudonyms"]);
    desk.refused("assign hidden short", &["--pseudonymise"]);
}
