//! A run directory changes as a whole or not at all, and a corrupt or missing file in it is an error.

use std::fs;

use crate::support::{Desk, read_tree};
use crate::weeks::with_weeks;

/// Returns a directory whose run `out` has had weeks 1 and 2.
fn create_two_week_run(flags: &str) -> Desk {
    let directory = with_weeks(1..=3);
    directory.ok(&format!("run week1.csv -o out --topics 5 {flags}"));
    directory.ok("run week2.csv -o out");
    directory
}

fn truncate(directory: &Desk, name: &str) {
    fs::File::options().write(true).open(directory.path(name)).unwrap().set_len(20).unwrap();
}

#[test]
fn a_rejected_run_or_label_changes_no_file() {
    let directory = create_two_week_run("");
    directory.write("truncated.csv", directory.read("week3.csv").split_inclusive('\n').take(30).collect::<String>());
    directory.write("strangers.csv", "user,spend\nnobody,1\n");
    directory.write("names.csv", "0,First\n");
    let expected = read_tree(&directory.path("out"));
    for (line, phrase) in [
        ("run truncated.csv -o out", "too few"),
        ("run week3.csv -o out --topics 500", "--topics"),
        ("run week3.csv -o out --attributes strangers.csv", "strangers.csv"),
        ("label out --names names.csv --attributes strangers.csv", "strangers.csv"),
    ] {
        directory.refused(line, &[phrase]);
        assert!(read_tree(&directory.path("out")) == expected, "{line}");
    }
    assert!(directory.rows("out/changes.csv").len() > 100);
    directory.ok("run week2.csv -o out");
    assert!(read_tree(&directory.path("out")) == expected);
}

#[test]
fn a_run_that_is_rejected_after_a_checkpoint_resumes_from_its_staged_work() {
    let directory = create_two_week_run("");
    directory.copy_visible_files("out", "expected");
    let committed = directory.ok("recommend out --all");
    directory.refused("run week3.csv -o out --topics 500 --checkpoint-every 0s", &["--topics"]);
    assert_eq!(directory.ok("recommend out --all"), committed);
    let notes = directory.notes("run week3.csv -o out");
    assert!(notes.contains("out/dataset is up to date") && notes.contains("out/reduced is up to date"), "{notes}");
    directory.ok("run week3.csv -o expected");
    assert!(directory.results("out") == directory.results("expected"));
}

#[test]
fn staged_work_of_another_command_is_never_committed() {
    let directory = create_two_week_run("");
    directory.write("strangers.csv", "user,spend\nnobody,1\n");
    directory.write("names.csv", "0,First\n");
    directory.copy_visible_files("out", "expected");
    for line in ["run week2.csv -o DIR", "label DIR --names names.csv"] {
        directory.refused("run week3.csv -o out --attributes strangers.csv --checkpoint-every 0s", &["strangers.csv"]);
        directory.ok(&line.replace("DIR", "out"));
        directory.ok(&line.replace("DIR", "expected"));
        assert!(directory.results("out") == directory.results("expected"), "{line}");
    }
}

#[test]
fn readers_during_runs_get_the_result_of_one_commit() {
    let directory = with_weeks(1..=2);
    let run_line = |week: usize| format!("run week{week}.csv -o out --topics 5 --fresh");
    let query = "recommend out --all --top 1 --threads 1";
    let expected = [1, 2].map(|week| {
        directory.ok(&run_line(week));
        directory.ok(query)
    });
    std::thread::scope(|scope| {
        let writer = scope.spawn(|| (0..12).for_each(|index| drop(directory.ok(&run_line(1 + index % 2)))));
        while !writer.is_finished() {
            assert!(expected.contains(&directory.ok(query)));
        }
    });
}

#[test]
fn an_open_model_keeps_the_dataset_of_its_commit() {
    let directory = with_weeks(1..=2);
    directory.ok("run week1.csv -o out --topics 5");
    let expected: Vec<_> =
        directory.printed("recommend out --all --top 1").iter().map(|row| row["item"].clone()).collect();
    let model = segmill::Model::open(&directory.path("out")).unwrap();
    directory.ok("run week2.csv -o out");
    let job = segmill::Job::new(segmill::Budget::new(64 << 20).unwrap(), &segmill::Silent);
    let settings = segmill::apply::recommend::Settings { top: 1, ..Default::default() };
    let mut items = Vec::new();
    segmill::apply::recommend::recommend(&model, &settings, &job, |row| {
        items.push(row.item.to_owned());
        Ok(())
    })
    .unwrap();
    assert_eq!(items, expected);
}

#[test]
fn a_copy_without_hidden_files_behaves_like_the_run_directory() {
    let directory = create_two_week_run("--min-visitors 80");
    directory.write("erasure.txt", "person34x\n");
    directory.copy_visible_files("out", "copy");
    assert_eq!(directory.ok("show copy"), directory.ok("show out"));
    for line in ["run week2.csv -o DIR --exclude-users erasure.txt", "run week3.csv -o DIR --exclude-users erasure.txt"]
    {
        directory.ok(&line.replace("DIR", "out"));
        directory.ok(&line.replace("DIR", "copy"));
        assert!(directory.results("copy") == directory.results("out"), "{line}");
    }
    assert!(directory.read("copy/report.html").contains("fewer than 80 visitors"));
}

#[test]
fn a_copy_of_a_dataset_without_hidden_files_is_not_counted_twice() {
    let directory = with_weeks([1]);
    directory.ok("import week1.csv -o day");
    directory.ok("run week1.csv -o out --topics 5");
    directory.copy_visible_files("day", "copy");
    directory.refused("update out copy -o updated", &["has already learnt"]);
    directory.refused("merge day copy -o merged", &["count twice"]);
}

#[test]
fn a_corrupt_or_missing_file_of_a_run_is_named_by_every_command_that_needs_it() {
    let directory = create_two_week_run("--min-visitors 80");
    let find_file = |artifact: &str, file_key: &str| {
        directory.part(artifact, file_key).strip_prefix(directory.path("")).unwrap().display().to_string()
    };
    let writers = ["verify out", "report out -o report.html", "label out", "run week3.csv -o out"];
    for (name, lines, is_required) in [
        ("out/segmill-run.json".to_owned(), &writers[..], true),
        ("out/.segmill-run".to_owned(), &writers[..], false),
        (find_file("out/model", "note_privacy-"), &writers[..], true),
        ("out/model/manifest.json".to_owned(), &["verify out", "run week3.csv -o out"][..], true),
        (find_file("out/dataset", "cells"), &writers[..3], true),
        ("out/reduced/manifest.json".to_owned(), &writers[..3], true),
        (find_file("out/previous", "topics"), &["verify out", "run week2.csv -o out"][..], true),
    ] {
        let content = fs::read(directory.path(&name)).unwrap();
        let file_name = name.rsplit('/').next().unwrap();
        truncate(&directory, &name);
        lines.iter().for_each(|line| drop(directory.refused(line, &[file_name])));
        if is_required {
            fs::remove_file(directory.path(&name)).unwrap();
            lines.iter().for_each(|line| drop(directory.refused(line, &[file_name])));
        }
        directory.write(&name, content);
    }
    truncate(&directory, "out/segmill-run.json");
    directory.ok("run week3.csv -o out --previous out/model");
    assert!(directory.read("out/report.html").contains("fewer than 80 visitors"));
    directory.ok("verify out");
}

#[test]
fn verify_rejects_a_summary_that_has_a_valid_checksum_and_does_not_load() {
    let directory = Desk::new();
    directory.ok("run visits.csv -o out --topics 6");
    let manifest = directory.read("out/model/manifest.json");
    let body =
        manifest.rsplit_once(",\n  \"checksum\"").unwrap().0.replacen("\"weight\": ", "\"weight\": null, \"was\": ", 1);
    let checksum = xxhash_rust::xxh3::xxh3_64(body.as_bytes());
    directory.write("out/model/manifest.json", format!("{body},\n  \"checksum\": \"{checksum:016x}\"\n}}\n"));
    directory.refused("verify out/model", &["manifest.json", "null"]);
}

#[test]
fn a_users_file_in_an_artifact_directory_survives_a_run() {
    let directory = create_two_week_run("");
    directory.write("out/model/notes.txt", "kept");
    directory.write("out/run.json", "kept");
    directory.ok("run week3.csv -o out");
    assert_eq!([directory.read("out/model/notes.txt"), directory.read("out/run.json")], ["kept"; 2]);
}
