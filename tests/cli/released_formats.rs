//! The datasets and models in `fixtures/format-1` keep their contents and their query results.
//!
//! A stored key that has a serde default loads without an error after it is renamed. So each such key has a non-default
//! value in some fixture, and a test here compares that value, after loading and serialising, with a literal.

use std::collections::BTreeMap;
use std::fs;

use segmill::{Dataset, Model};
use serde::Deserialize;
use serde_json::{Value, json};
use walkdir::WalkDir;

use crate::support::{Desk, Row, fixture, list};

/// Two units in the last of the four decimals that CSV outputs have. Rounding depends on the instruction set.
const FLOAT_TOLERANCE: f64 = 2e-4;

/// `expected/index.json`. Each key is the name of a file in `expected`, which the released binary wrote.
#[derive(Deserialize)]
struct ExpectedOutputIndex {
    /// The command that printed the file.
    queries: BTreeMap<String, String>,
    exports: BTreeMap<String, ExportedTable>,
}

#[derive(Deserialize)]
struct ExportedTable {
    fixture: String,
    table: String,
}

/// Returns a temporary directory with a copy of `fixtures/format-1`, so that no command can modify a fixture.
pub fn copy_fixtures() -> Desk {
    let directory = Desk::new();
    let root = fixture("format-1");
    for entry in WalkDir::new(&root).into_iter().map(Result::unwrap).filter(|entry| entry.file_type().is_file()) {
        let relative_path = entry.path().strip_prefix(&root).unwrap();
        directory.write(relative_path.to_str().unwrap(), fs::read(entry.path()).unwrap());
    }
    directory
}

/// Loads the model at `name`, and serialises its summary.
pub fn load_model_summary(directory: &Desk, name: &str) -> Value {
    serde_json::to_value(Model::open(&directory.path(name)).unwrap().summary()).unwrap()
}

/// Loads the dataset at `name`, and serialises its summary.
fn load_dataset_summary(directory: &Desk, name: &str) -> Value {
    serde_json::to_value(Dataset::open_whole(&directory.path(name)).unwrap().summary()).unwrap()
}

fn read_json(directory: &Desk, name: &str) -> Value {
    serde_json::from_str(&directory.read(name)).unwrap()
}

/// Returns the relative path of every dataset and model in `directory`, including those inside run directories.
fn list_artifacts(directory: &Desk) -> Vec<String> {
    let paths = directory.results("").into_keys().filter(|path| path.ends_with("manifest.json"));
    paths.map(|path| path.parent().unwrap().to_str().unwrap().to_owned()).collect()
}

/// Converts CSV to an array of objects. A field that parses as a finite number becomes a JSON number.
fn parse_csv(text: &str) -> Value {
    let parse_field = |field: String| match field.parse::<f64>() {
        Ok(number) if number.is_finite() => json!(number),
        _ => json!(field),
    };
    let parse_row = |row: Row| Value::from_iter(row.into_iter().map(|(column, field)| (column, parse_field(field))));
    csv::Reader::from_reader(text.as_bytes()).deserialize().map(|row| parse_row(row.unwrap())).collect()
}

/// Asserts that `actual` has every value of `expected`. An object in `actual` may have additional keys, and floats may
/// differ by `FLOAT_TOLERANCE`. `location` names the value in a failure message.
#[track_caller]
fn assert_contains(actual: &Value, expected: &Value, location: &str) {
    match (actual, expected) {
        (Value::Object(actual_fields), Value::Object(expected_fields)) => {
            for (key, expected_field) in expected_fields {
                // An omitted key and a null load as the same value.
                let actual_field = actual_fields.get(key).unwrap_or(&Value::Null);
                assert_contains(actual_field, expected_field, &format!("{location}.{key}"));
            }
        }
        (Value::Array(actual_elements), Value::Array(expected_elements)) => {
            assert_eq!(actual_elements.len(), expected_elements.len(), "length of {location}");
            for (index, expected_element) in expected_elements.iter().enumerate() {
                assert_contains(&actual_elements[index], expected_element, &format!("{location}[{index}]"));
            }
        }
        (Value::Number(actual_number), Value::Number(expected_number)) if expected_number.is_f64() => {
            let difference = (actual_number.as_f64().unwrap() - expected_number.as_f64().unwrap()).abs();
            assert!(difference <= FLOAT_TOLERANCE, "{location} is {actual}, expected {expected}");
        }
        _ => assert_eq!(actual, expected, "{location}"),
    }
}

fn find_segment(summary: &Value, id: u64) -> &Value {
    list(&summary["segments"]).iter().find(|segment| segment["id"] == id).unwrap()
}

#[test]
fn every_fixture_passes_verify() {
    let directory = copy_fixtures();
    let artifacts = list_artifacts(&directory);
    assert_eq!(artifacts.len(), 29);
    for name in artifacts {
        let manifest = read_json(&directory, &format!("{name}/manifest.json"));
        assert_eq!(directory.json(&format!("verify {name}"))["kind"], manifest["kind"], "{name}");
    }
    for name in ["run", "window-run"] {
        assert_eq!(directory.json(&format!("verify {name}"))["kind"], "run", "{name}");
    }
}

/// This also covers `Option` fields, which serde defaults to `None` without an attribute.
#[test]
fn loaded_summaries_have_every_stored_value() {
    let directory = copy_fixtures();
    for name in list_artifacts(&directory) {
        let mut manifest = read_json(&directory, &format!("{name}/manifest.json"));
        if manifest["files"].get("note_names").is_some() {
            // On loading, the annotation replaces the segment names of the manifest.
            for segment in manifest["summary"]["segments"].as_array_mut().unwrap() {
                segment.as_object_mut().unwrap().remove("name");
            }
        }
        let summary = if manifest["kind"] == "model" {
            load_model_summary(&directory, &name)
        } else {
            load_dataset_summary(&directory, &name)
        };
        assert_contains(&summary, &manifest["summary"], &name);
    }
}

#[test]
fn exports_match_released_output() {
    let directory = copy_fixtures();
    let index: ExpectedOutputIndex = serde_json::from_str(&directory.read("expected/index.json")).unwrap();
    assert_eq!(index.exports.len(), 12);
    for (file_name, ExportedTable { fixture, table }) in index.exports {
        directory.ok(&format!("export {fixture} -o exported --only {table}"));
        let actual = parse_csv(&directory.read(&format!("exported/{table}.csv")));
        assert_contains(&actual, &parse_csv(&directory.read(&format!("expected/{file_name}"))), &file_name);
    }
}

#[test]
fn queries_match_released_output() {
    let directory = copy_fixtures();
    let index: ExpectedOutputIndex = serde_json::from_str(&directory.read("expected/index.json")).unwrap();
    assert_eq!(index.queries.len(), 13);
    for (file_name, command) in index.queries {
        let parse_output = |text: &str| {
            if file_name.ends_with(".json") { serde_json::from_str(text).unwrap() } else { parse_csv(text) }
        };
        let expected = parse_output(&directory.read(&format!("expected/{file_name}")));
        assert_contains(&parse_output(&directory.ok(&command)), &expected, &file_name);
    }
}

/// The expected files of these fixtures are at the top level of `format-1`.
#[test]
fn exports_of_each_method_match_released_tables() {
    let directory = copy_fixtures();
    for (name, file_name) in [
        ("dataset", "events.csv"),
        ("packed", "events.csv"),
        ("model", "segments.csv"),
        ("model", "topics.csv"),
        ("model", "profiles.csv"),
        ("tree", "subtopics.csv"),
        ("clope", "histograms.csv"),
        ("clope", "summary.csv"),
        ("pca", "item_vectors.csv"),
        ("of-items", "item_clusters.csv"),
    ] {
        directory.ok(&format!("export {name} -o exported"));
        // Fields stay strings, so the comparison is exact.
        let actual = json!(directory.rows(&format!("exported/{file_name}")));
        assert_contains(&actual, &json!(directory.rows(file_name)), &format!("{name}/{file_name}"));
    }
}

#[test]
fn kmeans_assignments_and_recommendations_match_released_output() {
    let directory = copy_fixtures();
    let truncate_rows = |text: String| -> Vec<Vec<String>> {
        text.lines().map(|line| line.split(',').take(3).map(String::from).collect()).collect()
    };
    for (command, file_name) in
        [("assign kmeans dataset", "assigned.csv"), ("recommend recommender --all --top 1", "recommended.csv")]
    {
        assert_eq!(truncate_rows(directory.ok(command)), truncate_rows(directory.read(file_name)), "{command}");
    }
}

#[test]
fn run_exports_match_its_released_tables() {
    let directory = copy_fixtures();
    directory.ok("export run -o exported --exact");
    for file_name in ["segments.csv", "topics.csv", "summary.csv", "segment_categories.csv"] {
        let actual = parse_csv(&directory.read(&format!("exported/{file_name}")));
        assert_contains(&actual, &parse_csv(&directory.read(&format!("run/{file_name}"))), file_name);
    }
}

#[test]
fn privacy_filters_load_with_stored_values() {
    let directory = copy_fixtures();
    // The release counts `--exclude-users u1,u2` as 3 entries: each name, and the whole argument.
    let cleaning = json!({
        "items_as": "name",
        "excluded_items": 1,
        "excluded_users": 3,
        "has_conditions": true,
        "key_fingerprint": "72c0b43c048c8bd8",
    });
    let expected = json!({"cleaning": cleaning, "reductions": [{"excluded_categories": ["gambling"]}]});
    assert_contains(&load_dataset_summary(&directory, "run/dataset")["cleaning"], &cleaning, "run/dataset");
    assert_contains(&load_dataset_summary(&directory, "run/reduced"), &expected, "run/reduced");
    assert_contains(&load_model_summary(&directory, "run/model"), &expected, "run/model");
    assert_contains(&load_model_summary(&directory, "run/previous"), &expected, "run/previous");
}

#[test]
fn cleaning_options_load_with_stored_values() {
    let directory = copy_fixtures();
    let site_cleaning = json!({
        "items_as": "path",
        "site": "shop.example",
        "keep": {"query": true, "assets": true, "failed": true, "robots": true, "feeds": true},
        "aggregate": "net",
        "event_weights": ["event:purchase=5"],
    });
    assert_contains(&load_model_summary(&directory, "lsa")["cleaning"], &site_cleaning, "lsa");
    for (name, expected) in [
        ("site", site_cleaning),
        ("words", json!({"items_as": "words", "language": "de"})),
        ("baskets", json!({"numbers_users": true, "excluded_items": 1})),
    ] {
        assert_contains(&load_dataset_summary(&directory, name)["cleaning"], &expected, name);
    }
}

/// `merge` reads `cleaning` through a separate struct, which has its own default.
#[test]
fn merge_rejects_datasets_with_different_stored_cleaning() {
    let directory = copy_fixtures();
    directory.refused("merge merged words -o combined", &["--items-as"]);
}

#[test]
fn row_counts_load_with_stored_values() {
    let directory = copy_fixtures();
    let left_out = json!({"not_chosen": 24, "outside_period": 1, "excluded_user": 6, "excluded_item": 14});
    for (name, expected) in [
        ("site", json!({"rows": {"cells_cancelled": 1}})),
        ("baskets", json!({"rows": {"items_left_out": {"excluded_item": 2}}})),
        ("forgotten-dataset", json!({"users": 46, "forgotten_users": 2})),
        ("run/dataset", json!({"rows": {"left_out": left_out}})),
    ] {
        assert_contains(&load_dataset_summary(&directory, name), &expected, name);
    }
}

#[test]
fn fit_options_load_with_stored_values() {
    let directory = copy_fixtures();
    let annotated = json!({
        "flags": ["--topics 3", "--zeroing 0.01", "--anchors FILE"],
        "fit": {"zeroing": 0.01},
        "reductions": [{"thresholds": {"min_item_visitors": 3, "min_user_items": 3, "max_user_items": 6}}],
    });
    assert_contains(&load_model_summary(&directory, "annotated"), &annotated, "annotated");
    assert_eq!(load_model_summary(&directory, "dbscan")["unsegmented"]["small_cluster"], 7);
}

#[test]
fn method_specific_segment_fields_load_with_stored_values() {
    let directory = copy_fixtures();
    for (name, id, expected) in [
        ("tree", 1, json!({"subtopics": [{"id": 0, "users": 82, "list": 3}, {"id": 1, "users": 80, "list": 2}]})),
        ("clope", 0, json!({"cluster": {"users": 3, "occurrences": 9, "width": 4}})),
        ("affinity", 0, json!({"items": {"items": 7, "visitors": 13, "top_visitors": 12}})),
    ] {
        assert_contains(find_segment(&load_model_summary(&directory, name), id), &expected, name);
    }
}

#[test]
fn lineage_and_heritage_load_with_stored_values() {
    let directory = copy_fixtures();
    let summary = load_model_summary(&directory, "run/model");
    assert_contains(&summary["lineage"], &json!({"previous": "0a3695c82725301c", "next_id": 6}), "lineage");
    let inherited =
        json!({"birthplace": "0a3695c82725301c", "peak": 0.4965, "name": {"visitors": 22, "is_from_label": true}});
    assert_contains(&find_segment(&summary, 0)["heritage"], &inherited, "heritage of segment 0");
    assert_eq!(find_segment(&summary, 4)["heritage"]["is_split"], true);
}

#[test]
fn update_continues_released_model_and_rejects_learnt_log() {
    let directory = copy_fixtures();
    directory.refused("update updated inputs/day3.csv -o repeated", &["--allow-repeats"]);
    directory.ok("update updated inputs/new-users.csv -o next");
    let summary = load_model_summary(&directory, "next");
    assert_eq!(summary["users"], 60);
    for (id, name) in [(0, "Favourites"), (1, "cooking"), (2, "travel")] {
        assert_eq!(find_segment(&summary, id)["name"], name);
    }
}

#[test]
fn released_dataset_merges_with_new_import() {
    let directory = copy_fixtures();
    directory.ok("import inputs/new-users.csv -o new-users");
    let added_cell_count = directory.rows("inputs/new-users.csv").len();
    let summary = directory.json("merge merged new-users -o combined");
    assert_contains(&summary, &json!({"users": 54, "cells": 175 + added_cell_count}), "combined");
}
