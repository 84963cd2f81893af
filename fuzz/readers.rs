//! Reads any bytes with the flags that their first byte picks. `SEGMILL_FUZZ` names the target; run.sh runs them all.
#![no_main]

use std::sync::LazyLock;

use clap::{Args, FromArgMatches};
use segmill::ingest::{self, Settings};
use segmill::{Budget, Error, Job};

const COLUMN_FLAGS: [&str; 8] = [
    "",
    "--skip-bad-rows --items-as domain",
    "--items-as url --keep-query --exclude-items a.example,*x*y,192.0.2.0/24",
    "--items-as words --exclude-users ann --skip-bad-rows",
    "--items-as path --user 1,3 --item 2 --item-label 3",
    "--since 2026-01-31 --skip-bad-rows",
    "--aggregate last --where 1!=x --event-weight 2:a=2",
    "--encoding shift_jis --items-as query",
];
const LIST_FLAGS: [&str; 4] =
    ["", "--skip-bad-rows --items-as path", "--items-as words --aggregate net", "--header yes --leading-count yes"];

static SETTINGS: LazyLock<Vec<Settings>> = LazyLock::new(|| {
    let (formats, flags): (&[&str], &[&str]) = match std::env::var("SEGMILL_FUZZ").as_deref() {
        Ok("tables") => (&["", "csv", "search", "categorical"], &COLUMN_FLAGS),
        Ok("json") => (&["jsonl"], &COLUMN_FLAGS),
        Ok("servers") => (&["access", "squid", "zeek"], &COLUMN_FLAGS),
        Ok("lists") => (&["baskets", "adjacency", "dst"], &LIST_FLAGS),
        Ok("matrices") => (&["mtx", "uci", "ldac", "npz"], &LIST_FLAGS),
        _ => panic!("SEGMILL_FUZZ must be tables, json, servers, lists or matrices"),
    };
    let settings = |format: &str, flags: &str| {
        let words = ["fuzz"].into_iter().chain(["--format", format].into_iter().filter(|_| !format.is_empty()));
        let command = Settings::augment_args(clap::Command::new("fuzz"));
        Settings::from_arg_matches(&command.get_matches_from(words.chain(flags.split_whitespace()))).unwrap()
    };
    formats.iter().flat_map(|format| flags.iter().map(|flags| settings(format, flags))).collect()
});

static FILE: LazyLock<tempfile::NamedTempFile> = LazyLock::new(|| tempfile::NamedTempFile::new().unwrap());

/// A matrix may declare billions of rows in a few bytes, which is slow and no fault.
struct Deadline(std::time::Instant);

impl segmill::Watch for Deadline {
    fn wants_stop(&self) -> bool {
        self.0.elapsed().as_millis() > 50
    }
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let Some((&choice, content)) = data.split_first() else { return };
    std::fs::write(FILE.path(), content).unwrap();
    let deadline = Deadline(std::time::Instant::now());
    let job = Job::new(Budget::new(Budget::LEAST).unwrap(), &deadline);
    match ingest::check(&[FILE.path().into()], &SETTINGS[usize::from(choice) % SETTINGS.len()], &job) {
        Ok(rows) => assert_eq!(rows.read, rows.used + rows.left_out.values().sum::<u64>()),
        Err(error) => assert!(error.is_bad_request() || matches!(error, Error::Interrupted), "{error}"),
    }
});
