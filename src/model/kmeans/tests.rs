use super::lloyd::Lloyd;
use super::space::Dense;
use super::*;
use crate::dataset::{Dataset, Weighting};
use crate::model::points::{Metric, Side, Vectors};
use crate::model::sweeps::Relayout;
use crate::model::{self, Method, Task};
use crate::testing::{Bench, Table, dense_rows, rows_of, squeezed, uneven_dataset};

fn fitted(bench: &Bench, dataset: &Dataset, settings: &Settings, relayout: Relayout) -> (Model, Record) {
    let model =
        fit(&Task::new(dataset, None, &bench.path(), &Default::default(), &bench.job).unwrap(), settings, relayout)
            .unwrap()
            .model;
    let Method::Kmeans(record) = model.summary().method.clone() else { panic!() };
    (model, record)
}

fn labels(model: &Model) -> Vec<Option<usize>> {
    match model.is_of_items() {
        true => model.item_segments().unwrap().map(|own| own.unwrap().map(|[segment, _]| segment as usize)).collect(),
        false => model.memberships().unwrap().map(|own| own.unwrap().segment().ok().map(|id| id as usize)).collect(),
    }
}

fn make_unit(row: &mut [f64]) {
    let length = row.iter().map(|own| own * own).sum::<f64>().sqrt().max(1e-300);
    row.iter_mut().for_each(|own| *own /= length);
}

fn apart(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| (a - b) * (a - b)).sum()
}

/// The stated inertia is that of the segments, and after full passes each point is at its nearest centre.
fn assert_is_a_fixed_point(mut rows: Table, model: &Model, record: &Record) {
    let (metric, case) = (record.points.metric, format!("{:?}, {} batches", record.points, record.batches));
    rows.iter_mut().filter(|_| metric.is_unit()).for_each(|row| make_unit(row));
    let points: Vec<_> = rows.iter().zip(labels(model)).filter_map(|(row, label)| Some((row, label?))).collect();
    let mean = |segment: usize| {
        let own: Vec<_> = points.iter().filter(|point| point.1 == segment).collect();
        (0..rows[0].len()).map(|at| own.iter().map(|point| point.0[at]).sum::<f64>() / own.len() as f64).collect()
    };
    let mut centres: Table = (0..model.segments().len()).map(mean).collect();
    let inertia: f64 = points.iter().map(|(row, label)| apart(row, &centres[*label])).sum();
    assert!((record.inertia / inertia - 1.0).abs() < 1e-5, "{case}: {} is not {inertia}", record.inertia);
    if record.batches > 1 {
        return;
    }
    assert!(record.converged && record.losses.windows(2).all(|pair| pair[1] <= pair[0] * (1.0 + 1e-6)), "{case}");
    centres.iter_mut().filter(|_| metric == Metric::Spherical).for_each(|centre| make_unit(centre));
    for (row, label) in &points {
        let least = centres.iter().map(|centre| apart(row, centre)).fold(f64::MAX, f64::min);
        assert!(apart(row, &centres[*label]) <= least + 1e-5 * inertia / points.len() as f64, "{case}");
    }
    if let Some(stored) = CentreTable::of(model) {
        let mut expected = (0..rows[0].len()).flat_map(|at| centres.iter().map(move |centre| centre[at]));
        let compare = |own: &[f32]| {
            assert!(
                own.iter()
                    .zip(&mut expected)
                    .all(|(&own, expected)| (f64::from(own) - expected).abs() <= 1e-5 * (1.0 + expected.abs())),
                "{case}"
            );
            Ok(())
        };
        stored.for_each_row(compare).unwrap();
    }
}

#[test]
fn every_kind_of_point_ends_at_its_nearest_centre_with_the_stated_inertia() {
    let bench = Bench::new();
    let (dataset, path) = (uneven_dataset(&bench, 420, 150, 1e4), bench.path());
    let lsa = model::Settings::Pca(model::lsa::Settings { dimensions: Some(7), ..Default::default() });
    let source = model::fit(&dataset, None, &path, &lsa, &bench.job).unwrap().model;
    let kinds = [
        (Metric::Cosine, Weighting::Tfidf),
        (Metric::Spherical, Weighting::Log),
        (Metric::Euclidean, Weighting::Count),
    ];
    for ((metric, weight), of) in kinds.into_iter().flat_map(|kind| [(kind, Side::Users), (kind, Side::Items)]) {
        for (vectors, batch_size) in
            [(None, None), (None, Some(64)), (Some(path.clone()), None), (Some(path.clone()), Some(64))]
        {
            let cells = dense_rows(&dataset, weight);
            let rows = match (of, &vectors) {
                (Side::Users, None) => cells,
                (Side::Items, None) => {
                    (0..cells[0].len()).map(|item| cells.iter().map(|row| row[item]).collect()).collect()
                }
                (Side::Users, Some(_)) => rows_of(&source.user_vectors().unwrap()),
                (Side::Items, Some(_)) => rows_of(&source.item_vectors().unwrap()),
            };
            let points = points::Settings { of, vectors, metric, weight };
            let (model, record) = fitted(
                &bench,
                &dataset,
                &Settings { clusters: Some(6), points, batch_size, ..Default::default() },
                &|own| own,
            );
            assert_eq!((model.segments().len(), record.batches > 1), (6, batch_size.is_some()));
            assert_eq!(
                labels(&model).iter().filter(|label| label.is_none()).count(),
                if of == Side::Users { 70 } else { 0 }
            );
            assert_is_a_fixed_point(rows, &model, &record);
        }
    }
}

#[test]
fn restarts_keep_the_least_inertia() {
    let bench = Bench::new();
    let settings = Settings { clusters: Some(17), restarts: 5, ..Default::default() };
    let (_, record) = fitted(&bench, &uneven_dataset(&bench, 600, 200, 1.0), &settings, &|own| own);
    assert!(record.restarts.iter().all(|&own| own >= record.inertia) && record.restarts.contains(&record.inertia));
    assert!(record.restarts.len() == 5 && record.restarts.iter().any(|&own| own > record.inertia));
}

#[test]
fn empty_clusters_are_reseeded_however_many_points_are_the_same() {
    let bench = Bench::new();
    let (folder, job) = (bench.folder(), &bench.job);
    let mut vectors = Vectors::new(1, &folder).unwrap();
    for point in 0..3000 {
        let mut row = [0.0; 16];
        row[0] = if point % 2 == 0 { 100.0 } else { (point / 2 % 11) as f32 };
        vectors.push(&row).unwrap();
    }
    for batches in [1, 3] {
        let mut space = Dense::new(&vectors, 12, 250);
        let mut lloyd = Lloyd::new(&mut space, 12, Metric::Euclidean, &vec![[1, 0]], job).unwrap();
        (0..40).for_each(|_| lloyd.pass(&mut space, batches, job).unwrap());
        assert!(lloyd.reseeded >= 11 && lloyd.centres.weights.iter().all(|&weight| weight > 0.0));
        assert!(lloyd.close(&mut space, &mut folder.draft().unwrap(), job).unwrap() < 1e-3);
    }
}

#[test]
fn the_bytes_do_not_depend_on_what_is_in_memory_or_on_threads() {
    let bench = Bench::new();
    let dataset = uneven_dataset(&bench, 5000, 900, 1.0);
    for (of, batch_size) in [(Side::Users, None), (Side::Users, Some(700)), (Side::Items, Some(200))] {
        let points = points::Settings { of, ..Default::default() };
        let settings = Settings { clusters: Some(7), points, batch_size, passes: Some(3), ..Default::default() };
        let identity = |threads, relayout: Relayout| {
            bench
                .job
                .on_threads(threads, || Ok(fitted(&bench, &dataset, &settings, relayout).0.stored().identity()))
                .unwrap()
        };
        assert_eq!(identity(1, &|layout| layout), identity(3, &squeezed(2, 128)));
    }
}
