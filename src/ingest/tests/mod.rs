mod readers;

use std::collections::HashMap;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use proptest::prelude::*;

use super::*;
use crate::Watch;
use crate::dataset::Aggregate;
use crate::testing::{Bench, seeded};

/// User names, item names, and for each user its (item, count) cells.
type Plain = (Vec<String>, Vec<String>, Vec<Vec<(u32, f32)>>);

fn read_back(dataset: &Dataset) -> Plain {
    let names = |names: &crate::dataset::Names| (0..names.len() as u32).map(|id| names.get(id).unwrap()).collect();
    let mut rows = Vec::new();
    let collect = |_, chunk: crate::dataset::Rows| {
        rows.extend(chunk.iter().map(|(items, counts)| items.iter().copied().zip(counts.iter().copied()).collect()));
        Ok(())
    };
    dataset.for_each_chunk(collect).unwrap();
    (names(&dataset.users), names(&dataset.items), rows)
}

/// The obvious import: everything in memory, one event at a time.
fn slow_import(events: &[(String, String, f64)]) -> Plain {
    let (mut users, mut items, mut cells) = (Vec::new(), Vec::new(), HashMap::new());
    let number = |names: &mut Vec<String>, name: &String| {
        names.iter().position(|known| known == name).unwrap_or_else(|| {
            names.push(name.clone());
            names.len() - 1
        })
    };
    for (user, item, count) in events {
        let user = number(&mut users, user);
        if *count > 0.0 {
            *cells.entry((user, number(&mut items, item))).or_insert(0.0) += count;
        }
    }
    let mut order: Vec<_> = (0..items.len()).collect();
    order.sort_by_cached_key(|&item| std::cmp::Reverse(cells.keys().filter(|cell| cell.1 == item).count()));
    let row =
        |user| (0..).zip(&order).filter_map(|(id, &item)| Some((id, *cells.get(&(user, item))? as f32))).collect();
    let rows = (0..users.len()).map(row).collect();
    (users, order.iter().map(|&item| items[item].clone()).collect(), rows)
}

fn as_csv(events: &[(String, String, f64)]) -> Vec<u8> {
    let mut writer = csv::Writer::from_writer(b"user,item,count\n".to_vec());
    events.iter().for_each(|(user, item, count)| writer.write_record([user, item, &count.to_string()]).unwrap());
    writer.into_inner().unwrap()
}

fn shares() -> impl Strategy<Value = Shares> {
    let choices =
        (prop::sample::select(&[0, 3000, 1 << 24][..]), prop::sample::select(&[3200, 1 << 22][..]), 600..40_000usize);
    choices.prop_map(|(names, run, text)| Shares { names, run, text, window: 1 << 21, held: 0 })
}

fn events() -> impl Strategy<Value = Vec<(String, String, f64)>> {
    // Counts far apart, so that the order of adding them shows.
    let count = prop::sample::select(&[1.0, 1.0, 2.0, 0.1, 16_777_216.0, 1e17, 3e-9, 0.0][..]);
    prop::collection::vec(("u[0-9]{1,2}", "x[a-d,\"\n]{0,3}é", count), 1..600).prop_map(|mut events| {
        events[0].2 = 1.0;
        events
    })
}

/// Asks for a stop from its nth chance on.
struct StopAfter(AtomicU32);

impl Watch for StopAfter {
    fn reached(&self, _: u64) {
        let _ = self.0.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(1));
    }

    fn wants_stop(&self) -> bool {
        self.0.load(Relaxed) == 0
    }
}

proptest! {
    #![proptest_config(seeded(60))]

    #[test]
    fn import_matches_the_obvious_one_under_any_memory(events in events(), shares in shares(), compress: bool) {
        let bench = Bench::new();
        let (inputs, settings) = ([bench.file(as_csv(&events)).into()], Settings { compress, ..Settings::default() });
        let dataset = import_within(&inputs, &bench.path(), ImportRequest::new(&settings), Some(shares), &bench.job).unwrap();
        prop_assert_eq!(read_back(&dataset), slow_import(&events));
        let roomy = import(&inputs, &bench.path(), &settings, &bench.job).unwrap();
        prop_assert_eq!(dataset.stored().identity(), roomy.stored().identity());
    }

    #[test]
    fn an_import_that_is_stopped_again_and_again_writes_the_same_bytes(events in events(), budgets in prop::collection::vec(shares(), 6)) {
        let bench = Bench::new();
        let (inputs, out) = ([bench.file(as_csv(&events)).into(), bench.file(as_csv(&events[..1])).into()], bench.path());
        for shares in budgets {
            let watch = StopAfter(3.into());
            let outcome = import_within(&inputs, &out, ImportRequest::new(&Settings::default()), Some(shares), &Job::new(bench.job.memory, &watch));
            prop_assert!(matches!(outcome, Ok(_) | Err(Error::Interrupted)));
        }
        let [resumed, whole] = [out, bench.path()].map(|out| import(&inputs, &out, &Settings::default(), &bench.job).unwrap());
        prop_assert_eq!(resumed.stored().identity(), whole.stored().identity());
    }

    #[test]
    fn merging_the_parts_gives_the_bytes_of_the_whole_however_often_it_is_stopped(
        mut events in events(),
        step in 40..300usize,
        aggregate in prop::sample::select(&[Aggregate::Sum, Aggregate::Max, Aggregate::Last][..]),
        budgets in prop::collection::vec(shares(), 1..5),
    ) {
        // A sum of such counts is exact in an `f32`.
        events.iter_mut().for_each(|event| event.2 = event.2.ceil().min(7.0));
        events.iter_mut().step_by(step).for_each(|event| event.2 = 1.0);
        let (bench, settings) = (Bench::new(), Settings { aggregate: Some(aggregate), ..Settings::default() });
        let import = |events: &[_]| bench.import(as_csv(events), &settings).unwrap();
        let (paths, out): (Vec<_>, _) = (events.chunks(step).map(|part| import(part).stored().path().into()).collect(), bench.path());
        let parts = merge::Parts::survey(&paths, &[], &out, ImportRequest::new(&settings), &bench.job).unwrap();
        for (stop, shares) in (paths.len() as u32..).zip(budgets) {
            let outcome = merge::merge_within(&parts, &out, false, Some(shares), &Job::new(bench.job.memory, &StopAfter(stop.into())));
            prop_assert!(matches!(outcome, Ok(_) | Err(Error::Interrupted)));
        }
        prop_assert_eq!(merge(&paths, &out, false, &bench.job).unwrap().stored().identity(), import(&events).stored().identity());
    }

    #[test]
    fn no_text_makes_a_reader_panic(
        text in prop::collection::vec(prop::sample::select(&b"uuiicc112.,,,;\t\"\" \n\n\n\r\xe9-"[..]), 0..120),
        header in prop::sample::select(&["", "user,item\n", "user;item;count\n"][..]),
        format in prop::sample::select(&[None, Some(Format::Tsv), Some(Format::Baskets), Some(Format::Adjacency), Some(Format::Npz)][..]),
    ) {
        match Bench::new().import([header.as_bytes(), &text].concat(), &Settings { format, ..Settings::default() }) {
            Ok(dataset) => prop_assert!(dataset.shape().cells > 0),
            Err(error) => prop_assert!(matches!(error, Error::Input { .. }), "{error}"),
        }
    }
}

#[test]
fn a_user_with_endless_repeats_or_very_many_items_is_one_row() {
    let mut text = String::from("user,item\nfirst,0\n");
    (0..900_000).for_each(|event| text += &format!("robot,{}\n", event % 300_000));
    let bench = Bench::new();
    let dataset = bench.import(text + "last,7\n", &Settings::default()).unwrap();
    let mut rows = Vec::new();
    let measure = |_, chunk: crate::dataset::Rows| {
        rows.extend(chunk.iter().map(|(items, counts)| (items.len(), counts.iter().sum::<f32>())));
        Ok(())
    };
    dataset.for_each_chunk(measure).unwrap();
    assert_eq!(rows, [(1, 1.0), (300_000, 900_000.0), (1, 1.0)]);
}

#[test]
fn names_are_found_by_text_and_matched_between_datasets() {
    let bench = Bench::new();
    let name = |number: u32| format!("{number}{}", "x".repeat(number as usize % 90));
    let log = |numbers: std::ops::Range<u32>| {
        numbers.fold("user,item\n".to_owned(), |log, number| log + "u," + &name(number) + "\n")
    };
    let [ours, theirs] =
        [0..30_000, 10_000..50_000].map(|numbers| bench.import(log(numbers), &Settings::default()).unwrap());
    assert!((0..30_000).step_by(97).all(|id| ours.items.find(&name(id)).unwrap() == Some(id)));
    assert_eq!(ours.items.find("absent").unwrap(), None);
    let expected: Vec<_> = (0..30_000u32).map(|id| id.checked_sub(10_000).unwrap_or(u32::MAX)).collect();
    for memory in [0, 1 << 26] {
        assert!(ours.items.ids_in(&theirs.items, memory, &bench.job).unwrap() == expected);
        let folder = bench.folder();
        let [there, back] = ours.items.text().ids_with(theirs.items.text(), memory, &folder, &bench.job).unwrap();
        assert!(there.to_vec::<u32>().unwrap() == expected);
        assert!(back.to_vec::<u32>().unwrap() == theirs.items.ids_in(&ours.items, memory, &bench.job).unwrap());
    }
}
