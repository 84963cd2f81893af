//! `reduce` and `stats`, against the definitions.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::json;

use crate::support::{Desk, shape};

type Matrix = BTreeMap<String, BTreeMap<String, u64>>;

fn matrix(desk: &Desk, file: &str) -> Matrix {
    let mut matrix = Matrix::new();
    for row in desk.rows(file) {
        *matrix.entry(row["user"].clone()).or_default().entry(row["item"].clone()).or_default() +=
            row["count"].parse::<u64>().unwrap();
    }
    matrix
}

fn visitors(matrix: &Matrix) -> BTreeMap<String, usize> {
    let mut visitors = BTreeMap::new();
    matrix.values().flat_map(|row| row.keys()).for_each(|item| *visitors.entry(item.clone()).or_default() += 1);
    visitors
}

#[test]
fn the_published_reductions_match_their_definitions() {
    let desk = Desk::new();
    desk.ok("generate -o log.csv --users 5000 --items 9000 --visits 90");
    desk.ok("import log.csv -o data");
    let summary = desk.json("reduce data -o reduced --preset published");

    let mut expected = matrix(&desk, "log.csv");
    let all = visitors(&expected);
    expected.values_mut().for_each(|row| row.retain(|item, _| all[item] >= 10 && 10 * all[item] <= 5000));
    expected.retain(|_, row| (10..=150).contains(&row.len()));
    let significant = |row: &BTreeMap<String, u64>| {
        let visits: u64 = row.values().sum();
        row.clone().into_iter().filter(move |&(_, count)| 10 * count >= visits).map(|(item, _)| item)
    };
    let kept: BTreeSet<_> = expected.values().flat_map(significant).collect();
    expected.values_mut().for_each(|row| row.retain(|item, _| kept.contains(item)));

    assert_eq!(
        shape(&summary),
        [expected.len(), kept.len(), expected.values().map(BTreeMap::len).sum()].map(|number| number as u64)
    );
    assert_eq!(shape(&summary["reductions"][0]["after"][2]), shape(&summary));
    desk.ok("export reduced -o e");
    expected.retain(|_, row| !row.is_empty());
    assert!(matrix(&desk, "e/events.csv") == expected);

    let stats = desk.json("stats data --preset published");
    let candidates = stats["reduction"]["after"][1]["items"].as_f64().unwrap();
    assert_eq!(stats["removed_by_visit_percent"][10]["share_of_items"], (candidates - kept.len() as f64) / candidates);
    assert_eq!(stats["items_per_user_after_reduction"], desk.json("stats reduced")["items_per_user"]);
}

#[test]
fn bounds_are_inclusive() {
    let desk = Desk::new();
    desk.write("log.csv", "user,item,count\na,x,1\na,y,9\nb,x,1\nb,y,10\nc,z,1\nd,z,1\n");
    desk.ok("import log.csv -o data");
    let flags = "--min-item-visitors 2 --max-item-percent 50 --min-user-items 2 --max-user-items 2";
    assert_eq!(shape(&desk.json(&format!("reduce data -o a {flags} --min-visit-percent 10%"))), [2, 2, 4]);
    assert_eq!(shape(&desk.json(&format!("reduce data -o b {flags} --min-visit-percent 10.01"))), [2, 1, 2]);
}

#[test]
fn the_default_drops_only_what_links_nothing_and_never_everything() {
    let desk = Desk::new();
    desk.write("log.csv", desk.read("visits.csv") + "u1,own.example,9\nbrief,mail.example,1\n");
    let [users, items, cells] = shape(&desk.json("import log.csv -o data"));
    assert_eq!(shape(&desk.json("reduce data -o auto")), [users - 1, items - 1, cells - 2]);
    assert_eq!(shape(&desk.json("reduce data -o none --preset none")), [users, items, cells]);
    desk.write("lonely.csv", "user,item\na,x\nb,y\n");
    assert_eq!(shape(&desk.json("run lonely.csv -o out")["reduced"]), [2, 2, 2]);
}

#[test]
fn stats_count_visitors_and_bin_users() {
    let desk = Desk::new();
    let line = |items: usize| (0..items).map(|item| format!("i{item} ")).collect::<String>() + "\n";
    desk.write("baskets", [1, 2, 3, 20].map(line).concat());
    desk.ok("import baskets --format baskets -o data");
    let stats = desk.json("stats data");
    assert_eq!((shape(&stats), &stats["total"]), ([4, 20, 26], &json!(26.0)));
    assert_eq!(stats["top_items"][1], json!({"item": "i1", "visitors": 3, "share_of_users": 0.75}));
    let column = |list: &str, key: &str| {
        stats[list].as_array().unwrap().iter().map(|entry| entry[key].as_u64().unwrap()).collect::<Vec<_>>()
    };
    assert_eq!(
        (column("visitors_by_rank", "rank"), column("visitors_by_rank", "visitors")),
        (vec![1, 2, 5, 10, 20], vec![4, 3, 1, 1, 1])
    );
    assert_eq!(column("items_per_user", "users"), [2, 1, 0, 0, 0, 0, 0, 0, 0, 1]);
    assert!(desk.ok("stats data").contains("19-20      1  ███████████████\n"));
}
