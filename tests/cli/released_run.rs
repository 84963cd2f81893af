//! The current binary continues a run directory that the release wrote.
//!
//! The tests check each key of `.segmill-run` through behaviour, so they hold if a later release migrates that file.

use std::collections::BTreeMap;
use std::fs;

use crate::released_formats::{copy_fixtures, load_model_summary};
use crate::support::{Desk, list};

/// The filters that the `run` fixture was created with, as flag and value.
const FILTERS: [(&str, &str); 5] = [
    ("--where", "event=view"),
    ("--exclude-users", "u1,u2"),
    ("--exclude-items", "clinic"),
    ("--pseudonymise", "inputs/key"),
    ("--exclude-category", "gambling"),
];

/// The segments of the `run` fixture. "Home cooks" is from `label --names`, and the other names are categories.
const SEGMENT_NAMES: [&str; 6] = ["rock", "Home cooks", "travel", "chess", "jazz", "sailing"];

/// The `--min-visitors` of the `run` fixture.
const MIN_VISITORS: u32 = 12;

/// Returns the command for week 3, with every filter except `omitted_flag`.
fn build_next_run_command(omitted_flag: Option<&str>) -> String {
    let mut command = String::from("run inputs/week3.csv -o run --categories inputs/categories.csv --since 2026-05-01");
    for (flag, value) in FILTERS {
        if Some(flag) != omitted_flag {
            command += &format!(" {flag} {value}");
        }
    }
    command
}

/// Returns the segment names of `model` in order of id. The ids must be consecutive from 0.
fn read_segment_names(directory: &Desk, model: &str) -> Vec<String> {
    let output = directory.json(&format!("show {model}"));
    let mut names = BTreeMap::new();
    for segment in list(&output["segments"]) {
        names.insert(segment["segment"].as_u64().unwrap(), segment["name"].as_str().unwrap().to_owned());
    }
    assert!(names.keys().copied().eq(0..names.len() as u64), "segment ids are not consecutive: {names:?}");
    names.into_values().collect()
}

/// Asserts that `report_path` is the report of `run` at `MIN_VISITORS`, and not at the default threshold.
fn assert_has_stored_threshold(directory: &Desk, report_path: &str) {
    let report = directory.read(report_path);
    directory.ok(&format!("report run -o explicit.html --min-visitors {MIN_VISITORS}"));
    assert!(report == directory.read("explicit.html"), "{report_path} does not use --min-visitors {MIN_VISITORS}");
    directory.ok("report run -o default.html --min-visitors 5");
    assert!(report != directory.read("default.html"), "{report_path} does not depend on --min-visitors");
}

#[test]
fn report_uses_stored_threshold_and_command() {
    let directory = copy_fixtures();
    directory.ok("report run -o report.html");
    assert_has_stored_threshold(&directory, "report.html");
    // Only the `command` key holds the period. The report shows the command if the `model` key matches the model.
    assert!(directory.read("report.html").contains("--since 2026-05-01"));
}

#[test]
fn label_rewrites_tables_with_stored_options() {
    let directory = copy_fixtures();
    directory.write("names.csv", "segment,name\n2,=Travellers\n");
    directory.ok("label run --names names.csv");

    let mut expected_names = SEGMENT_NAMES;
    expected_names[2] = "=Travellers";
    assert_eq!(read_segment_names(&directory, "run"), expected_names);
    // Without the stored `--exact`, the name would be escaped as `'=Travellers`.
    let rows = directory.rows("run/segments.csv");
    assert_eq!(rows.iter().filter(|row| row["name"] == "=Travellers").count(), 15);
    assert_has_stored_threshold(&directory, "run/report.html");
}

/// The `labelled` key is the digest of the model that the exported tables describe.
#[test]
fn label_removes_exported_table_only_when_names_change() {
    let directory = copy_fixtures();
    directory.write("unchanged.csv", "segment,name\n1,Home cooks\n");
    directory.ok("label run --names unchanged.csv");
    assert!(directory.path("run/summary.csv").exists());

    directory.write("changed.csv", "segment,name\n1,Chefs\n");
    directory.ok("label run --names changed.csv");
    assert!(!directory.path("run/summary.csv").exists());
}

#[test]
fn recommend_omits_visited_and_excluded_items() {
    let directory = copy_fixtures();
    directory.ok("export run/reduced -o exported");
    let visits = directory.visits("exported/events.csv");
    let rows = directory.printed("recommend run --all --top 30");
    assert_eq!(rows.iter().filter(|row| row["rank"] == "1").count(), 94);
    for row in rows {
        assert!(!["casino", "clinic", "banner"].contains(&row["item"].as_str()), "{row:?}");
        assert!(!visits[&row["user"]].contains(&row["item"]), "{row:?}");
    }
}

#[test]
fn next_run_keeps_ids_names_pseudonyms_and_threshold() {
    let directory = copy_fixtures();
    let read_memberships = || -> BTreeMap<String, String> {
        let rows = directory.rows("run/segments.csv");
        rows.iter().map(|row| (row["user"].clone(), row["segment"].clone())).collect()
    };
    let released_memberships = read_memberships();
    directory.ok(&build_next_run_command(None));

    assert_eq!(read_segment_names(&directory, "run"), SEGMENT_NAMES);
    // Every user has the same interest in weeks 2 and 3.
    assert_eq!(read_memberships(), released_memberships);
    assert_eq!(read_segment_names(&directory, "run/previous"), SEGMENT_NAMES);
    assert_has_stored_threshold(&directory, "run/report.html");
}

#[test]
fn next_run_without_filter_is_rejected() {
    for (flag, _) in FILTERS {
        let directory = copy_fixtures();
        let released_model = directory.results("run/model");
        directory.refused(&build_next_run_command(Some(flag)), &[flag]);
        assert!(directory.results("run/model") == released_model, "a run without {flag} modified the model");
    }
}

/// The `inputs` key identifies the input of the last run. The fingerprint of a log includes its inode, so only a run on
/// datasets, such as `window-run`, can recognise its input in a copy.
#[test]
fn rerun_on_same_input_keeps_previous_model() {
    let directory = copy_fixtures();
    let released_previous = directory.results("window-run/previous");
    let released_lineage = load_model_summary(&directory, "window-run/model")["lineage"].clone();
    // The marker holds the hashes of the dataset's logs, by which the run would also recognise the input.
    fs::remove_file(directory.path("merged/.segmill-dataset")).unwrap();
    directory.ok("run merged -o window-run --min-user-items 3 --quiet");

    let summary = load_model_summary(&directory, "window-run/model");
    assert_eq!(summary["reductions"][0]["thresholds"]["min_user_items"], 3);
    assert_eq!(summary["lineage"]["previous"], released_lineage["previous"]);
    assert!(directory.results("window-run/previous") == released_previous);
}
