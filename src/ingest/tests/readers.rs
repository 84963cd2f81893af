//! The same events, written in each format, are read back alike: under any memory, and across stops.

use std::path::Path;

use serde_json::json;

use super::*;
use crate::dataset::{Aggregate, ItemsAs};
use crate::output::{self, Files};

type Visit = (u8, String, u8);

fn visits() -> impl Strategy<Value = Vec<Visit>> {
    prop::collection::vec((0..40u8, "/[a-cé,]{0,3}", 1..4u8), 1..400)
}

const FORMATS: [Format; 7] =
    [Format::Tsv, Format::Jsonl, Format::Access, Format::Squid, Format::Zeek, Format::Dst, Format::Parquet];

/// Logs have a line for each unit of a count.
fn write(format: Format, visits: &[Visit], is_odd: bool, bench: &Bench) -> Input {
    let lines = |line: &dyn Fn(&Visit) -> String| visits.iter().map(line).collect::<String>();
    let repeated =
        |line: &dyn Fn(u8, &str) -> String| lines(&|(user, item, count)| line(*user, item).repeat((*count).into()));
    let text = match format {
        Format::Tsv => {
            "n\titem\tuser\n".to_owned() + &lines(&|(user, item, count)| format!("{count}\t{item}\t{user}\n"))
        }
        Format::Jsonl => {
            let record = |(user, item, count): &Visit| json!({"x": [{}, "\"}\n"], "pages": [{"count": count, "url": item}], "user": {"id": user}});
            match is_odd {
                true => format!("{:#}", json!(visits.iter().map(record).collect::<Vec<_>>())).replace('é', "\\u00e9"),
                false => lines(&|visit| format!("{}\n", record(visit))),
            }
        }
        Format::Access => repeated(&|user, item| {
            format!("{user} - - [31/Jan/2026:10:00:00 +0000] \"GET {item}?q HTTP/1.1\" 200 - \"\\\"\" \"a b\"\n")
        }),
        Format::Squid => repeated(&|user, item| {
            format!("1769853600.1   5 {user} TCP_MISS/200 9 GET http://a.example{item} - DIRECT/- -\n")
        }),
        Format::Zeek => {
            "#fields\tid.orig_h\turi\tx\n".to_owned() + &repeated(&|user, item| format!("{user}\t{item}\t\"\n#note\n"))
        }
        Format::Dst => {
            let number = |item: &String| visits.iter().position(|own| own.1 == *item).unwrap();
            lines(&|(_, item, _)| format!("A,{},1,\"\",\"{item}\"\n", number(item)))
                + &lines(&|(user, item, count)| format!("C,\"{user}\",0\nV,{},{count}\n", number(item)))
        }
        _ => {
            let (path, settings) =
                (bench.path(), output::Settings { format: output::Format::Parquet, ..Default::default() });
            let mut files = Files::claim(&path, &settings, &bench.job).unwrap();
            let written = files.table("visits", &["count", "item", "user"], |table| {
                visits.iter().try_for_each(|(user, item, count)| {
                    table.real((*count).into()).name(item).name(&user.to_string()).end_row()
                })
            });
            return written.and_then(|()| files.publish()).unwrap().remove(0).into();
        }
    };
    bench.file(if is_odd { text.replace('\n', "\r\n") } else { text }).into()
}

/// Stops after a few waves under each of `budgets`, and then goes on to the end.
fn import_in_stints(input: Input, settings: &Settings, budgets: &[Shares], bench: &Bench) -> Plain {
    let (inputs, out) = ([input], bench.path());
    for &shares in budgets {
        let watch = StopAfter(2.into());
        let outcome = import_within(
            &inputs,
            &out,
            ImportRequest::new(settings),
            Some(shares),
            &Job::new(bench.job.memory, &watch),
        );
        assert!(matches!(outcome, Ok(_) | Err(Error::Interrupted)), "{}", outcome.err().unwrap());
    }
    read_back(&import_within(&inputs, &out, ImportRequest::new(settings), budgets.last().copied(), &bench.job).unwrap())
}

/// The cells by name, which is all that formats with other orders of users and items have in common.
fn cells((users, items, rows): Plain) -> HashMap<(String, String), f32> {
    let row = |(user, row): (&String, Vec<(u32, f32)>)| {
        row.into_iter().map(|(item, count)| ((user.clone(), items[item as usize].clone()), count)).collect::<Vec<_>>()
    };
    users.iter().zip(rows).flat_map(row).collect()
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn every_format_of_events_matches_the_obvious_import(
        visits in visits(),
        format in prop::sample::select(&FORMATS[..]),
        is_odd: bool,
        budgets in prop::collection::vec(shares(), 3),
    ) {
        let (bench, events) = (Bench::new(), visits.iter().map(|(user, item, count)| (user.to_string(), item.clone(), f64::from(*count))));
        let found = import_in_stints(write(format, &visits, is_odd, &bench), &Settings::default(), &budgets, &bench);
        prop_assert_eq!(found, slow_import(&events.collect::<Vec<_>>()));
    }

    #[test]
    fn every_format_of_rows_gives_their_cells(
        rows in prop::collection::vec(prop::collection::btree_map(0..30usize, 1..4usize, 1..8), 1..120),
        format in prop::sample::select(&[Format::Mtx, Format::Uci, Format::Ldac, Format::Baskets, Format::Adjacency][..]),
        budgets in prop::collection::vec(shares(), 3),
    ) {
        let entries = || rows.iter().enumerate().flat_map(|(user, row)| row.iter().map(move |(item, count)| (user, *item, *count)));
        let triples: String = entries().map(|(user, item, count)| format!("{} {} {count}\n", user + 1, item + 1)).collect();
        let lines = |start: &dyn Fn(usize) -> String, cell: &dyn Fn((&usize, &usize)) -> String| {
            rows.iter().enumerate().map(|(user, row)| start(user) + &row.iter().map(cell).collect::<String>() + "\n").collect()
        };
        let repeat = |(item, count): (&usize, &usize)| format!(" {item}").repeat(*count);
        let (text, first) = match format {
            Format::Mtx => (format!("%%MatrixMarket matrix coordinate integer general\n{} 30 {}\n{triples}", rows.len(), entries().count()), 0),
            Format::Uci => (format!("{}\n30\n{}\n{triples}", rows.len(), entries().count()), 1),
            Format::Ldac => (lines(&|user| rows[user].len().to_string(), &|(item, count)| format!(" {item}:{count}")), 0),
            Format::Baskets => (lines(&|_| String::new(), &repeat), 0),
            _ => (lines(&|user| user.to_string(), &repeat), 0),
        };
        let (bench, settings) = (Bench::new(), Settings { format: Some(format), leading_count: Some(false), ..Settings::default() });
        let expected = entries().map(|(user, item, count)| (((user + first).to_string(), (item + first).to_string()), count as f32));
        prop_assert_eq!(cells(import_in_stints(bench.file(text).into(), &settings, &budgets, &bench)), expected.collect());
    }

    #[test]
    fn repeats_combine_as_they_would_in_memory(
        events in prop::collection::vec((0..4u8, 0..4u8, -3..6i8, 0..5u8), 1..300),
        aggregate in prop::sample::select(<Aggregate as clap::ValueEnum>::value_variants()),
        budgets in prop::collection::vec(shares(), 2),
    ) {
        let rows = events.iter().map(|(user, item, count, day)| format!("{user},{item},{count},2026-01-1{day},first {item}\n"));
        let text = format!("user,item,count,date,title\nu,i,1,2026-01-01,\n{}", rows.collect::<String>());
        let mut by_cell = HashMap::from([(("u".to_owned(), "i".to_owned()), vec![(0, 1.0)])]);
        for (user, item, count, day) in events.into_iter().filter(|event| event.2 > 0 || aggregate == Aggregate::Net) {
            by_cell.entry((user.to_string(), item.to_string())).or_default().push((day, f32::from(count)));
        }
        let combine = |own: Vec<(u8, f32)>| match (aggregate, own.iter().map(|event| event.1)) {
            (Aggregate::Sum | Aggregate::Net, counts) => counts.sum(),
            (Aggregate::Max, counts) => counts.fold(0.0, f32::max),
            (Aggregate::Mean, counts) => counts.sum::<f32>() / own.len() as f32,
            (Aggregate::Last, _) => own.iter().max_by_key(|event| event.0).unwrap().1,
        };
        let expected = by_cell.into_iter().map(|(cell, own)| (cell, combine(own))).filter(|cell| cell.1 > 0.0).collect();
        let (bench, settings) = (Bench::new(), Settings { aggregate: Some(aggregate), item_label: Some("title".into()), ..Settings::default() });
        prop_assert_eq!(cells(import_in_stints(bench.file(text).into(), &settings, &budgets, &bench)), expected);
    }
}

proptest! {
    #![proptest_config(seeded(1500))]

    #[test]
    fn a_damaged_file_is_read_or_refused(
        sample: prop::sample::Index,
        changes in prop::collection::vec((any::<prop::sample::Index>(), 0..4usize, prop::sample::select(&b"\0\t\n\r \"#%,-.0129:[\\]{}\xff"[..])), 1..6),
        items_as in prop::option::of(prop::sample::select(<ItemsAs as clap::ValueEnum>::value_variants())),
    ) {
        let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures");
        let mut samples: Vec<_> = fixtures.join("samples").read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
        samples.sort();
        samples.extend(vec![fixtures.join("events.parquet"); 4]);
        let mut bytes = std::fs::read(sample.get(&samples)).unwrap();
        for (place, removed, byte) in changes {
            let at = place.index(bytes.len());
            // A Parquet file's offsets must hold, or nothing past its footer is tried.
            let removed = if bytes.starts_with(b"PAR1") { 1 } else { removed };
            bytes.splice(at..bytes.len().min(at + removed), [byte]);
        }
        let bench = Bench::new();
        match check(&[bench.file(bytes).into()], &Settings { items_as, ..Settings::default() }, &bench.job) {
            Ok(rows) => prop_assert_eq!(rows.read, rows.used + rows.left_out.values().sum::<u64>()),
            Err(error) => prop_assert!(error.is_bad_request(), "{error}"),
        }
    }
}
