mod theorems;

use super::em::{Em, Rule, Start};
use super::profile::FLOOR;
use super::*;
use crate::dataset::{Dataset, Weights};
use crate::job::Job;
use crate::model::sweeps::{BLOCK, Demand, Layout, Sweeps, View};
use crate::store::Folder;
use crate::testing::{Bench, Table, cells_of, table, uneven_dataset};

type Cells = [(usize, usize, f64)];

fn fitted(dataset: &Dataset, settings: Settings, bench: &Bench) -> crate::model::Fitted {
    crate::model::fit(dataset, None, &bench.path(), &crate::model::Settings::Plsa(settings), &bench.job).unwrap()
}

fn begin(dataset: &Dataset, columns: usize, weighting: Weighting, start: &Start, folder: &Folder, job: &Job) -> Em {
    let layout = Layout::plan(dataset.matrix(), &dataset.visitors().unwrap(), Demand::training(columns), job.memory);
    let weights = Weights { weighting, scale: 1.0 };
    let sweeps = Sweeps::new(&View::of(dataset.matrix(), &weights), layout.unwrap(), folder, job).unwrap();
    Em::new(sweeps, start, &Rule::default(), folder, job).unwrap()
}

/// θ and φ
fn tables(em: &Em, folder: &Folder, job: &Job) -> (Table, Table) {
    let phi = with_columns_summing_to_one(table(&em.sweeps.items.save(folder, job).unwrap(), em.totals.len()));
    (table(&em.profiles.save(folder, job).unwrap(), em.totals.len()), phi)
}

fn with_columns_summing_to_one(mut table: Table) -> Table {
    let totals: Vec<f64> = (0..table[0].len()).map(|topic| table.iter().map(|row| row[topic]).sum()).collect();
    table.iter_mut().for_each(|row| row.iter_mut().zip(&totals).for_each(|(value, total)| *value /= total));
    table
}

/// Σ weight · P(topic | user, item) for each user and for each item, with that probability formed for each cell as
/// the textbook has it, and the log-likelihood. Terms under `part` of a cell's largest are left out.
fn slow_counts(cells: &Cells, theta: &Table, phi: &Table, part: f64) -> (Table, Table, f64) {
    let zeros = |table: &Table| vec![vec![0.0; phi[0].len()]; table.len()];
    let (mut of_users, mut of_items, mut log_likelihood) = (zeros(theta), zeros(phi), 0.0);
    for &(user, item, weight) in cells {
        let joint: Vec<f64> = theta[user].iter().zip(&phi[item]).map(|(a, b)| a * b).collect();
        log_likelihood += weight * joint.iter().sum::<f64>().ln();
        let joint = without_small(&joint, part);
        for (topic, term) in shares(&joint).into_iter().enumerate() {
            of_users[user][topic] += weight * term;
            of_items[item][topic] += weight * term;
        }
    }
    (of_users, of_items, log_likelihood)
}

fn shares(row: &[f64]) -> Vec<f64> {
    let total: f64 = row.iter().sum();
    row.iter().map(|value| if total > 0.0 { value / total } else { 1.0 / row.len() as f64 }).collect()
}

fn without_small(row: &[f64], part: f64) -> Vec<f64> {
    let bar = part * row.iter().copied().fold(0.0, f64::max);
    row.iter().map(|&value| if value < bar { 0.0 } else { value }).collect()
}

fn each_row(table: &Table, change: impl Fn(&[f64]) -> Vec<f64>) -> Table {
    table.iter().map(|row| change(row)).collect()
}

fn slow_pass(cells: &Cells, theta: &Table, phi: &Table) -> (Table, Table, f64) {
    let (of_users, of_items, log_likelihood) = slow_counts(cells, theta, phi, 0.0);
    (each_row(&of_users, shares), with_columns_summing_to_one(of_items), log_likelihood)
}

fn assert_close(found: &Table, expected: &Table, what: &str) {
    assert!(!found.is_empty() && found.iter().map(Vec::len).eq(expected.iter().map(Vec::len)), "{what}");
    for (found, expected) in found.iter().flatten().zip(expected.iter().flatten()) {
        assert!(
            (found - expected).abs() <= 1e-4 * expected + 100.0 * f64::from(FLOOR),
            "{what}: {found} is not {expected}"
        );
    }
}

#[test]
fn passes_agree_with_a_slow_f64_em_for_any_number_of_topics() {
    let bench = Bench::new();
    let (dataset, folder, job) = (uneven_dataset(&bench, 90, 150, 1.0), bench.folder(), &bench.job);
    for columns in 1..=300 {
        let weighting = [Weighting::Log, Weighting::Count, Weighting::Binary][columns % 3];
        let mut em = begin(&dataset, columns, weighting, &Start::Random(1), &folder, job);
        let (cells, (mut theta, mut phi)) = (cells_of(&dataset, weighting), tables(&em, &folder, job));
        for pass in 0..3 {
            let (found, expected);
            (found, (theta, phi, expected)) =
                (em.pass(&Rule::default(), job).unwrap(), slow_pass(&cells, &theta, &phi));
            assert!(
                (found - expected).abs() <= 1e-6 * expected.abs(),
                "K = {columns}, pass {pass}: {found} is not {expected}"
            );
        }
        assert_close(&tables(&em, &folder, job).0, &theta, &format!("θ at K = {columns}"));
        assert_close(&tables(&em, &folder, job).1, &phi, &format!("φ at K = {columns}"));
    }
}

/// Checks two passes under `rule` against `slow`, which takes θ, φ and the topics' weights to the next θ and φ.
fn assert_passes(rule: &Rule, slow: impl Fn(&Cells, Table, Table, &[f64]) -> (Table, Table)) {
    let bench = Bench::new();
    let (dataset, folder, job) = (uneven_dataset(&bench, 90, 150, 1.0), bench.folder(), &bench.job);
    for columns in [3, 21, 140] {
        let mut em = begin(&dataset, columns, Weighting::Log, &Start::Random(2), &folder, job);
        for _ in 0..2 {
            let (theta, phi) = tables(&em, &folder, job);
            let (theta, phi) = slow(&cells_of(&dataset, Weighting::Log), theta, phi, &em.totals);
            em.pass(rule, job).unwrap();
            assert_close(&tables(&em, &folder, job).0, &theta, &format!("θ at K = {columns}"));
            assert_close(&tables(&em, &folder, job).1, &phi, &format!("φ at K = {columns}"));
        }
    }
}

#[test]
fn a_zeroing_pass_agrees_with_a_slow_one() {
    const PART: f64 = 0.03;
    assert_passes(&Rule { zeroing: Some(PART as f32), ..Rule::default() }, |cells, theta, phi, _| {
        let (of_users, of_items, _) = slow_counts(cells, &theta, &phi, PART);
        let zeroed = |row: &[f64]| shares(&without_small(row, PART));
        let weighed = |row: &[f64]| zeroed(row).iter().map(|share| share * row.iter().sum::<f64>()).collect();
        (each_row(&of_users, zeroed), with_columns_summing_to_one(each_row(&of_items, weighed)))
    });
}

#[test]
fn a_smoothed_pass_agrees_with_a_slow_one() {
    let smoothing = Smoothing { fixed: 2.0, part: 0.1, bonus: 0.5, items: 20 };
    assert_passes(&Rule::smoothed(3.0, Some(smoothing)), |cells, mut theta, phi, totals| {
        let (overall, mut of_items) = (shares(totals), Table::new());
        let plus =
            |row: &[f64], weight: f64| shares(&Vec::from_iter(row.iter().zip(&overall).map(|(a, b)| a + weight * b)));
        for _ in 0..3 {
            let of_users;
            (of_users, of_items, _) = slow_counts(cells, &theta, &phi, 0.0);
            theta = each_row(&of_users, |row| plus(row, 3.0));
        }
        for (item, row) in of_items.iter_mut().enumerate() {
            let total: f64 = row.iter().sum();
            let weight = total + if item < 20 { 0.5 } else { 0.0 };
            *row = plus(row, 2.0 + 0.1 * total).iter().map(|share| share * weight).collect();
        }
        (theta, with_columns_summing_to_one(of_items))
    });
}

#[test]
fn a_symmetric_pass_agrees_with_a_slow_one() {
    assert_passes(&Rule::symmetric(), |cells, mut theta, mut phi, totals| {
        (0..3).for_each(|_| theta = slow_pass(cells, &theta, &phi).0);
        // The mirror image: items are the rows, P(topic | item) their profiles, and P(user | topic) the topics.
        let (mirrored, mut weights) =
            (Vec::from_iter(cells.iter().map(|&(u, w, n)| (w, u, n))), vec![0.0; theta.len()]);
        cells.iter().for_each(|&(user, _, weight)| weights[user] += weight);
        let audiences = theta.iter().zip(weights).map(|(row, weight)| row.iter().map(|share| share * weight).collect());
        let audiences = with_columns_summing_to_one(audiences.collect());
        phi = each_row(&phi, |row| row.iter().zip(totals).map(|(probability, total)| probability * total).collect());
        (0..3).for_each(|_| phi = slow_counts(&mirrored, &phi, &audiences, 0.0).0);
        (theta, with_columns_summing_to_one(phi))
    });
}

fn settings(topics: usize, passes: usize) -> Settings {
    Settings { topics: Some(topics), passes: Some(passes), algorithm: Algorithm::Em, ..Settings::default() }
}

#[test]
fn the_log_likelihood_never_falls_whatever_the_size_of_the_counts() {
    let bench = Bench::new();
    for (topics, weight, unit) in [
        (1, Weighting::Log, 1.0),
        (7, Weighting::Count, 1e16),
        (33, Weighting::Count, 1e-30),
        (150, Weighting::Binary, 1.0),
    ] {
        let dataset = uneven_dataset(&bench, 400, 300, unit);
        let fitted = fitted(&dataset, Settings { weight, ..settings(topics, 150) }, &bench);
        for pair in fitted.model.plsa().unwrap().log_likelihoods.windows(2) {
            // A converged fit moves by the rounding of an f32.
            assert!(pair[1] >= pair[0] - 1e-7 * pair[0].abs(), "K = {topics}: {pair:?}");
        }
    }
}

#[test]
fn any_threads_and_any_tiling_write_identical_bytes() {
    let bench = Bench::new();
    let everyone = uneven_dataset(&bench, 9000, 1500, 1.0);
    let reduced = crate::dataset::reduce::reduce(&everyone, &bench.path(), &Default::default(), &bench.job).unwrap();
    let cases = [
        (settings(5, 3), None),
        (settings(40, 3), Some(&everyone)),
        (settings(150, 3), None),
        (Settings { zeroing: Some(0.01), algorithm: Algorithm::Symmetric, ..settings(20, 2) }, None),
        (Settings { init: Some(Init::Representatives), ..settings(7, 2) }, None),
        (Settings { topics: Some(2), subtopics: Some(3), ..Settings::default() }, Some(&everyone)),
    ];
    for (settings, everyone) in cases {
        let identity = |threads: usize, tiling: Option<(usize, usize, bool)>| {
            let relayout = |layout: Layout| match tiling {
                None => layout,
                Some((hot, window, users_in_memory)) => {
                    Layout { hot: (hot * BLOCK).min(layout.items), window, users_in_memory, ..layout }
                }
            };
            let task =
                crate::model::Task::new(&reduced, everyone, &bench.path(), &Default::default(), &bench.job).unwrap();
            let fit = || fitting::fit(&task, &settings, &relayout);
            bench.job.on_threads(threads, fit).unwrap().model.stored().identity()
        };
        let expected = identity(1, None);
        let tilings =
            [None, None, Some((99, 0, false)), Some((1, 5000, true)), Some((3, 250, false)), Some((10, 37, false))];
        for (threads, tiling) in [2, 7].into_iter().cycle().zip(tilings) {
            assert_eq!(identity(threads, tiling), expected, "{settings:?}, {threads} threads, {tiling:?}");
        }
    }
}

#[test]
fn published_profiles_are_a_slow_fold_in_of_the_topics() {
    let bench = Bench::new();
    let dataset = uneven_dataset(&bench, 120, 100, 1.0);
    let model = fitted(&dataset, settings(5, 30), &bench).model;
    let (mut phi, mut profiles) = (Table::new(), Table::new());
    let collect = |table: &mut Table, values: &[f32]| {
        table.extend(values.chunks(5).map(|row| row.iter().copied().map(f64::from).collect()));
        Ok(())
    };
    model.for_each_topic_row(|values| collect(&mut phi, values)).unwrap();
    model.for_each_profile(|values| collect(&mut profiles, values)).unwrap();

    let (cells, mut theta) = (cells_of(&dataset, Weighting::Log), vec![vec![0.2; 5]; 120]);
    let mut settled = [false; 120];
    for _ in 0..fold_in::MOST_ROUNDS {
        for (user, new) in slow_pass(&cells, &theta, &phi).0.into_iter().enumerate() {
            if !settled[user] {
                settled[user] =
                    new.iter().zip(&theta[user]).map(|(a, b)| (a - b).abs()).sum::<f64>() < fold_in::SETTLED.into();
                theta[user] = new;
            }
        }
    }
    for (user, membership) in model.memberships().unwrap().map(Result::unwrap).enumerate() {
        assert_eq!(membership.segment().is_ok(), user % 6 != 0);
        if let Ok(segment) = membership.segment() {
            assert_close(&vec![profiles[user].clone()], &vec![theta[user].clone()], "a profile");
            assert!(profiles[user].iter().all(|&share| share <= profiles[user][segment as usize]));
        }
    }
}
