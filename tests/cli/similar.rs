//! `similar`.

use std::collections::HashMap;

use crate::support::{Desk, assert_are_the_best, cosine};

/// Checks one point's list and the list of all against the `likeness` of their `vectors`.
fn check(
    desk: &Desk,
    line: &str,
    noun: &str,
    vectors: &HashMap<String, Vec<f64>>,
    likeness: impl Fn(&[f64], &[f64]) -> f64,
) {
    let all = desk.printed(&format!("{line} --all {noun}s --top 4"));
    assert_eq!(all, desk.printed(&format!("{line} --all {noun}s --top 4 --threads 5 --memory 40MiB")));
    let lists: Vec<_> = all.chunk_by(|a, b| a[noun] == b[noun]).collect();
    assert!(lists.len() > vectors.len() * 9 / 10, "{line}");
    for list in lists.iter().step_by(lists.len() / 3) {
        let name = &list[0][noun];
        let scores = || {
            vectors
                .iter()
                .filter(|own| own.0 != name)
                .map(|(other, own)| (other.clone(), likeness(&vectors[name], own)))
                .collect()
        };
        assert_are_the_best(list, ["similar", "score"], 4, scores());
        assert_are_the_best(
            &desk.printed(&format!("{line} --{noun} {name} --top 4")),
            ["similar", "score"],
            4,
            scores(),
        );
    }
}

#[test]
fn neighbours_by_vector_have_the_highest_cosines() {
    let desk = Desk::new();
    desk.ok("import visits.csv -o data");
    for (fit, arrays) in [
        ("plsa --topics 6", ["topic_given_user", "topic_given_item"]),
        ("pca --dimensions 20", ["user_vectors", "item_vectors"]),
    ] {
        desk.ok(&format!("fit {fit} data -o m"));
        desk.ok("export m -o e --format npy");
        for (noun, array) in ["user", "item"].into_iter().zip(arrays) {
            check(&desk, "similar m", noun, &desk.named_rows("e", array, noun), cosine);
        }
    }
    desk.refused("similar m --item recipe.example", &["\"recipe.example\"", "did you mean \"recipes.example\""]);
    desk.refused("similar m --item recipes.example --by fisher", &["--history"]);
    desk.refused("similar data --all --by vector", &["name a model"]);
    desk.ok("fit recommender data -o m");
    assert_eq!(desk.ok("similar m --all --by fisher"), desk.ok("similar data --all --by fisher"));
    assert_eq!(desk.printed("similar m --user u1").len(), 10);
}

#[test]
fn neighbours_in_the_data_follow_each_measure() {
    let desk = Desk::new();
    desk.ok("import visits.csv -o data");
    desk.ok("export data -o e");
    let cells = desk.rows("e/events.csv");
    let shared = |a: &[f64], b: &[f64]| a.iter().zip(b).filter(|(a, b)| **a * **b > 0.0).count() as f64;
    let centred = |own: &[f64], mean: f64| own.iter().map(|value| value - mean / own.len() as f64).collect::<Vec<_>>();
    let pearson =
        |a: &[f64], b: &[f64]| shared(a, b).min(1.0) * cosine(&centred(a, a.iter().sum()), &centred(b, b.iter().sum()));
    for (noun, other) in [("item", "user"), ("user", "item")] {
        let (mut places, mut counts) = (HashMap::new(), HashMap::<_, Vec<f64>>::new());
        cells.iter().for_each(|cell| _ = Some(places.len()).map(|next| *places.entry(&cell[other]).or_insert(next)));
        for cell in &cells {
            counts.entry(cell[noun].clone()).or_insert(vec![0.0; places.len()])[places[&cell[other]]] =
                cell["count"].parse().unwrap();
        }
        let binary =
            counts.iter().map(|(name, own)| (name.clone(), own.iter().map(|count| count.min(1.0)).collect())).collect();
        check(&desk, "similar data", noun, &binary, cosine);
        check(&desk, "similar data --by pearson --weight count", noun, &counts, pearson);
        check(&desk, "similar data --by smoothed", noun, &binary, |a, b| {
            pearson(a, b) * shared(a, b) / (shared(a, b) + 5.0)
        });
    }
}
