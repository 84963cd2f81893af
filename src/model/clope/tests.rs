use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use proptest::prelude::*;

use super::*;
use crate::dataset::Dataset;
use crate::model::{Fitted, Model, Task};
use crate::testing::{Bench, seeded};
use crate::{Error, Job, Result, Watch};

fn fit_within(
    dataset: &Dataset,
    out: &std::path::Path,
    settings: &Settings,
    memory: usize,
    job: &Job,
) -> Result<Fitted> {
    fit(&Task::new(dataset, None, out, &crate::model::Settings::Clope(*settings), job)?, settings, memory)
}

type Set = BTreeSet<u32>;

/// The paper's algorithm, with every sum worked out afresh. Gives each user's cluster, by order of creation.
fn naive(users: &[Set], repulsion: f64, most: usize, passes: usize) -> (Vec<Option<usize>>, Vec<Pass>) {
    type Members = (usize, BTreeMap<u32, usize>);
    let term = |users: usize, size: usize, width: usize| {
        if users == 0 { 0.0 } else { size as f64 * users as f64 / libm::pow(width as f64, repulsion) }
    };
    let gain = |(users, counts): &Members, items: &Set| {
        let (size, new) =
            (counts.values().sum::<usize>(), items.iter().filter(|item| !counts.contains_key(item)).count());
        term(users + 1, size + items.len(), counts.len() + new) - term(*users, size, counts.len())
    };
    let (mut clusters, mut assigned, mut history) =
        (Vec::<Members>::new(), vec![None::<usize>; users.len()], Vec::new());
    let live = |clusters: &[Members]| clusters.iter().filter(|cluster| cluster.0 > 0).count();
    for _ in 0..passes {
        let mut moves = 0;
        for (items, own) in users.iter().zip(&mut assigned).filter(|(items, _)| !items.is_empty()) {
            let has_room = live(&clusters) < most;
            if let Some((users, counts)) = own.map(|own| &mut clusters[own]) {
                *users -= 1;
                items.iter().for_each(|item| *counts.get_mut(item).unwrap() -= 1);
                counts.retain(|_, count| *count > 0);
            }
            clusters.push(Members::default());
            let others = (0..clusters.len()).filter(|&at| clusters[at].0 > 0 || (has_room && at + 1 == clusters.len()));
            let gains = own.iter().copied().chain(others).map(|at| (at, gain(&clusters[at], items)));
            let (best, _) = gains.reduce(|best, next| if next.1 > best.1 { next } else { best }).unwrap();
            moves += u64::from(own.replace(best) != Some(best));
            clusters[best].0 += 1;
            items.iter().for_each(|&item| *clusters[best].1.entry(item).or_default() += 1);
            clusters.pop_if(|last| last.0 == 0);
        }
        let profit: f64 =
            clusters.iter().map(|(users, counts)| term(*users, counts.values().sum(), counts.len())).sum();
        history.push(Pass {
            clusters: live(&clusters) as u64,
            moves,
            profit: profit / assigned.iter().flatten().count() as f64,
        });
    }
    (assigned, history)
}

fn dataset_of(users: &[Set], bench: &Bench) -> Dataset {
    let rows = |(user, items): (usize, &Set)| {
        format!("{user},x,0\n") + &items.iter().map(|item| format!("{user},{item},2\n")).collect::<String>()
    };
    bench
        .import(
            "user,item,count\n".to_owned() + &users.iter().enumerate().map(rows).collect::<String>(),
            &Default::default(),
        )
        .unwrap()
}

fn settings(repulsion: f64, max_clusters: Option<usize>, passes: Option<usize>) -> Settings {
    Settings {
        tuning: Tuning { repulsion: Some(Repulsion::new(repulsion).unwrap()), max_clusters, ..Tuning::default() },
        passes,
    }
}

/// Each user's cluster, numbered by its first user.
fn partition<T: Ord>(assigned: impl Iterator<Item = Option<T>>) -> Vec<Option<usize>> {
    let mut firsts = BTreeMap::new();
    assigned.enumerate().map(|(user, own)| own.map(|own| *firsts.entry(own).or_insert(user))).collect()
}

fn partition_of(model: &Model) -> Vec<Option<usize>> {
    partition(model.memberships().unwrap().map(|own| own.unwrap().segment().ok()))
}

fn users(most_users: usize) -> impl Strategy<Value = Vec<Set>> {
    let of_shape = move |(items, longest): (u32, usize)| {
        let item = (0..items, 0..items).prop_map(|(a, b)| a.min(b));
        prop::collection::vec(prop::collection::vec(item, 0..longest).prop_map(Set::from_iter), 1..most_users)
    };
    (prop::sample::select(&[3, 8, 40, 400][..]), prop::sample::select(&[3, 6, 20][..]))
        .prop_flat_map(of_shape)
        .prop_map(|mut users| {
            users[0].insert(0);
            users
        })
}

fn agrees_with_naive(
    users: &[Set],
    repulsion: f64,
    most: Option<usize>,
    index_memory: usize,
    threads: usize,
) -> Result<(), TestCaseError> {
    let (bench, (expected, passes)) = (Bench::new(), naive(users, repulsion, most.unwrap_or(usize::MAX), 4));
    let (dataset, settings) = (dataset_of(users, &bench), settings(repulsion, most, Some(4)));
    let model = bench
        .job
        .on_threads(threads, || fit_within(&dataset, &bench.path(), &settings, index_memory, &bench.job))
        .unwrap()
        .model;
    prop_assert_eq!(partition_of(&model), partition(expected.into_iter()));
    for (ours, theirs) in model.clope().unwrap().passes.iter().zip(passes) {
        prop_assert_eq!((ours.clusters, ours.moves), (theirs.clusters, theirs.moves));
        prop_assert!((ours.profit - theirs.profit).abs() <= 1e-12 * theirs.profit);
    }
    let (histograms, segments) =
        (Histograms::of(&model).unwrap(), model.memberships().unwrap().map(|own| own.unwrap().segment().ok()));
    let mut counts = BTreeMap::new();
    users
        .iter()
        .zip(segments)
        .flat_map(|(items, own)| items.iter().map(move |item| (own.unwrap(), item.to_string())))
        .for_each(|bar| *counts.entry(bar).or_insert(0) += 1);
    for segment in model.segments() {
        let bars = histograms.bars(segment, 0, usize::MAX).unwrap();
        prop_assert!(bars.is_sorted_by_key(|bar| (std::cmp::Reverse(bar.users), bar.item)));
        prop_assert!(
            bars.iter().all(|bar| counts.remove(&(segment.id, model.items.get(bar.item).unwrap())) == Some(bar.users))
        );
    }
    prop_assert!(counts.is_empty());
    Ok(())
}

/// No rows and every list on disk; a few rows and some lists; and all in memory.
const INDEX_MEMORIES: [usize; 3] = [0, 12_000, 1 << 26];

proptest! {
    #![proptest_config(seeded(150))]

    #[test]
    fn every_user_goes_where_the_naive_algorithm_puts_it(
        users in users(250),
        repulsion in prop::sample::select(&[1.01, 1.3, 2.0, 2.6, 4.0][..]),
        most in prop::option::of(1..12usize),
        memory in prop::sample::select(&INDEX_MEMORIES[..]),
        threads in 1..4usize,
    ) {
        agrees_with_naive(&users, repulsion, most, memory, threads)?;
    }
}

proptest! {
    #![proptest_config(seeded(3))]

    #[test]
    fn the_same_holds_for_several_blocks_of_clusters(users in prop::collection::vec(prop::collection::btree_set(0..40u32, 3..7), 1300)) {
        agrees_with_naive(&users, 5.0, Some(1100), 200_000, 2)?;
    }
}

#[test]
fn the_papers_example_has_its_profit() {
    let (bench, users) = (
        Bench::new(),
        [&[0, 1][..], &[0, 1, 2], &[0, 2, 3], &[3, 4], &[3, 4, 5]].map(|own| Set::from_iter(own.iter().copied())),
    );
    let model =
        fit_within(&dataset_of(&users, &bench), &bench.path(), &settings(2.0, None, None), usize::MAX, &bench.job)
            .unwrap()
            .model;
    assert_eq!(partition_of(&model), [0, 0, 0, 3, 3].map(Some));
    assert!((model.clope().unwrap().last_pass().profit - 0.52222).abs() < 1e-5);
}

/// Scored with itself still inside, the first user would add no width to its cluster, and so would stay there.
#[test]
fn a_user_is_taken_out_of_its_cluster_before_it_is_scored() {
    let users =
        [vec![vec![0, 1, 2, 3]], vec![vec![0, 1]; 6]].concat().into_iter().map(Set::from_iter).collect::<Vec<_>>();
    let bench = Bench::new();
    let after = |passes| {
        partition_of(
            &fit_within(
                &dataset_of(&users, &bench),
                &bench.path(),
                &settings(1.5, None, Some(passes)),
                usize::MAX,
                &bench.job,
            )
            .unwrap()
            .model,
        )
    };
    assert_eq!(after(1), [Some(0); 7]);
    assert_eq!(after(2), [0, 1, 1, 1, 1, 1, 1].map(Some));
}

#[test]
fn a_user_of_more_items_than_a_byte_counts_is_scored_exactly() {
    let users: Vec<Set> = (0..90u32)
        .map(|user| (0..700).filter(|item| (item * 7 + user % 3 * 5) % (9 + user % 4) > 0).collect())
        .collect();
    agrees_with_naive(&users, 30.0, None, 1 << 26, 2).unwrap();
}

struct Fuse(AtomicI64);

impl Watch for Fuse {
    fn wants_stop(&self) -> bool {
        self.0.fetch_sub(1, Relaxed) <= 0
    }
}

#[test]
fn a_fit_that_is_stopped_anywhere_goes_on_to_the_same_bytes() {
    let bench = Bench::new();
    let dataset = crate::testing::uneven_dataset(&bench, 9000, 60, 1.0);
    for settings in [settings(2.5, Some(70), Some(3)), Settings { passes: Some(2), ..Settings::default() }] {
        let (whole, out) =
            (fit_within(&dataset, &bench.path(), &settings, usize::MAX, &bench.job).unwrap(), bench.path());
        let attempt = |turn: usize| {
            let fuse = Fuse((4 + 2 * turn as i64).into());
            fit_within(&dataset, &out, &settings, INDEX_MEMORIES[1 + turn % 2], &Job::new(bench.job.memory, &fuse))
        };
        let (stops, fitted) =
            (0..).map(attempt).enumerate().find(|(_, outcome)| !matches!(outcome, Err(Error::Interrupted))).unwrap();
        assert!(
            stops > 3 && fitted.unwrap().model.stored().identity() == whole.model.stored().identity(),
            "{stops} stops"
        );
    }
}
