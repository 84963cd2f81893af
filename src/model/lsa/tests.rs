use faer::Mat;

use super::*;
use crate::dataset::Dataset;
use crate::model::sweeps::Relayout;
use crate::model::{Model, Task};
use crate::testing::{Bench, dense_rows, rows_of, squeezed, uneven_dataset};

fn fitted(bench: &Bench, dataset: &Dataset, settings: &Settings, is_centred: bool, relayout: Relayout) -> Model {
    fit(
        &Task::new(dataset, None, &bench.path(), &Default::default(), &bench.job).unwrap(),
        settings,
        is_centred,
        relayout,
    )
    .unwrap()
    .model
}

/// Values, the product of the vectors, their lengths and signs, and the explained shares.
fn assert_is_the_dense_svd(bench: &Bench, dataset: &Dataset, weight: Weighting, dimensions: usize) {
    let rows = dense_rows(dataset, weight);
    let (users, items) = (rows.len(), rows[0].len());
    for is_centred in [false, true] {
        let case = format!("{users} x {items}, {weight:?}, centred: {is_centred}");
        let mean =
            |item: usize| if is_centred { rows.iter().map(|row| row[item]).sum::<f64>() / users as f64 } else { 0.0 };
        let means: Vec<_> = (0..items).map(mean).collect();
        let matrix = Mat::from_fn(users, items, |user, item| rows[user][item] - means[item]);
        let (exact, size) = (matrix.thin_svd().unwrap(), Mat::from_fn(users, items, |a, b| rows[a][b]).norm_l2());
        let settings = Settings { dimensions: Some(dimensions), weight, ..Default::default() };
        let model = fitted(bench, dataset, &settings, is_centred, &|layout| layout);
        let (record, by_user, by_item) =
            (model.lsa().unwrap(), rows_of(&model.user_vectors().unwrap()), rows_of(&model.item_vectors().unwrap()));
        for (at, (&value, share)) in record.singular_values.iter().zip(record.explained()).enumerate() {
            let (expected, vector) = (exact.S()[at], by_item.iter().map(|row| row[at]));
            if expected <= 1e-7 * size {
                assert!(
                    value == 0.0 && share == 0.0 && vector.clone().all(|own| own == 0.0),
                    "{case}: σ{at} is {value}"
                );
                continue;
            }
            assert!((value / expected - 1.0).abs() < 1e-4, "{case}: σ{at} is {value}, not {expected}");
            assert!((share - (expected / matrix.norm_l2()).powi(2)).abs() < 1e-4, "{case}");
            assert!((vector.clone().map(|own| own * own).sum::<f64>() - 1.0).abs() < 1e-4, "{case}");
            assert!(1.001 * vector.clone().fold(0.0, f64::max) > -vector.fold(0.0, f64::min), "{case}");
        }
        let error = Mat::from_fn(users, items, |user, item| {
            let term = |at: usize| {
                by_user[user][at] * by_item[item][at] - exact.U()[(user, at)] * exact.S()[at] * exact.V()[(item, at)]
            };
            (0..dimensions).map(term).sum::<f64>()
        });
        assert!(error.norm_l2() <= 1e-4 * size, "{case}: {}", error.norm_l2() / size);
    }
}

#[test]
fn lsa_and_pca_are_the_dense_svd_under_every_weighting_and_unit() {
    let bench = Bench::new();
    let dataset = uneven_dataset(&bench, 240, 150, 1.0);
    for weight in [Weighting::Binary, Weighting::Tfidf, Weighting::Log, Weighting::Count] {
        assert_is_the_dense_svd(&bench, &dataset, weight, 8);
    }
    for unit in [1e-20, 1e17] {
        assert_is_the_dense_svd(&bench, &uneven_dataset(&bench, 18, 150, unit), Weighting::Count, 18);
    }
}

#[test]
fn dimensions_past_the_rank_are_zero() {
    let bench = Bench::new();
    for kinds in [1, 3] {
        let cells =
            (0..900).flat_map(|user| (0..40).map(move |item| (user, item, 1 + (item + 1) * (user % kinds + 2) % 7)));
        let log: String = cells.map(|(user, item, count)| format!("{user},{item},{count}\n")).collect();
        let dataset = bench.import(format!("user,item,count\n{log}"), &Default::default()).unwrap();
        assert_is_the_dense_svd(&bench, &dataset, Weighting::Count, 12);
        assert_is_the_dense_svd(&bench, &dataset, Weighting::Tfidf, 12);
    }
}

#[test]
fn one_huge_cell_does_not_hide_the_other_dimensions() {
    let bench = Bench::new();
    let log: String = (0..600).map(|cell| format!("{},{},{}\n", cell % 61, cell * cell % 47, 1 + cell % 5)).collect();
    let dataset = bench.import(format!("user,item,count\n0,0,200000\n{log}"), &Default::default()).unwrap();
    assert_is_the_dense_svd(&bench, &dataset, Weighting::Count, 6);
}

#[test]
fn the_bytes_do_not_depend_on_what_is_in_memory_or_on_threads() {
    let bench = Bench::new();
    let dataset = uneven_dataset(&bench, 5000, 900, 1.0);
    let settings = Settings { dimensions: Some(9), weight: Weighting::Tfidf, passes: Some(3), ..Default::default() };
    for is_centred in [false, true] {
        let identity = |threads, relayout: Relayout| {
            bench
                .job
                .on_threads(threads, || {
                    Ok(fitted(&bench, &dataset, &settings, is_centred, relayout).stored().identity())
                })
                .unwrap()
        };
        assert_eq!(identity(1, &|layout| layout), identity(3, &squeezed(2, 128)));
    }
}
