//! Running the binary in a temporary folder.
#![allow(dead_code, reason = "each test program uses a part")]

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use serde_json::Value;

pub struct Desk(tempfile::TempDir);

pub type Row = HashMap<String, String>;

impl Desk {
    /// With the demo log in it, as `visits.csv`.
    pub fn new() -> Self {
        let desk = Self(tempfile::tempdir().unwrap());
        fs::copy(fixture("visits.csv"), desk.path("visits.csv")).unwrap();
        desk
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn rows(&self, name: &str) -> Vec<Row> {
        csv::Reader::from_path(self.path(name)).unwrap().deserialize().map(Result::unwrap).collect()
    }

    /// The CSV that a command prints.
    pub fn printed(&self, line: &str) -> Vec<Row> {
        csv::Reader::from_reader(self.ok(line).as_bytes()).deserialize().map(Result::unwrap).collect()
    }

    /// Each user's items, in a log with a header.
    pub fn visits(&self, name: &str) -> HashMap<String, HashSet<String>> {
        let mut visits = HashMap::<_, HashSet<_>>::new();
        self.rows(name)
            .into_iter()
            .for_each(|row| _ = visits.entry(row["user"].clone()).or_default().insert(row["item"].clone()));
        visits
    }

    /// An exported array's rows, by the names of `users.csv` or `items.csv` beside it.
    pub fn named_rows(&self, folder: &str, array: &str, noun: &str) -> HashMap<String, Vec<f64>> {
        let (shape, values) = self.array(&format!("{folder}/{array}.npy"));
        let rows = values.chunks(shape[1] as usize).map(|row| row.iter().copied().map(f64::from).collect());
        self.rows(&format!("{folder}/{noun}s.csv")).into_iter().map(|row| row[noun].clone()).zip(rows).collect()
    }

    /// An npy file's shape and values.
    pub fn array(&self, name: &str) -> (Vec<u64>, Vec<f32>) {
        let file = npyz::NpyFile::new(fs::File::open(self.path(name)).unwrap()).unwrap();
        (file.shape().to_vec(), file.into_vec().unwrap())
    }

    /// `line` is split at spaces.
    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_segmill"));
        command.current_dir(self.0.path()).args(line.split_whitespace());
        command
    }

    /// Runs `line` with `input` on a pipe as its standard input.
    pub fn run_with_stdin(&self, line: &str, input: &[u8]) -> Output {
        let mut command = self.command(line);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let mut stdin = child.stdin.take().unwrap();
        std::thread::scope(|scope| {
            // A command that rejects its input closes the pipe early, and its exit status reports that.
            scope.spawn(move || drop(stdin.write_all(input)));
            child.wait_with_output().unwrap()
        })
    }

    fn expect(&self, line: &str, status: i32) -> (String, String) {
        let Output { status: found, stdout, stderr } = self.command(line).output().unwrap();
        let [stdout, stderr] = [stdout, stderr].map(|text| String::from_utf8(text).unwrap());
        assert_eq!(found.code(), Some(status), "segmill {line}\n{stdout}{stderr}");
        (stdout, stderr)
    }

    /// Standard output of a command that succeeds.
    pub fn ok(&self, line: &str) -> String {
        self.expect(line, 0).0
    }

    /// Its standard error.
    pub fn notes(&self, line: &str) -> String {
        self.expect(line, 0).1
    }

    pub fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.ok(&format!("{line} --json"))).unwrap()
    }

    /// Checks for exit status 2, no result, and each of `phrases` in the message.
    pub fn refused(&self, line: &str, phrases: &[&str]) -> String {
        let (stdout, stderr) = self.expect(&format!("{line} --quiet"), 2);
        assert!(stdout.is_empty() && phrases.iter().all(|phrase| stderr.contains(phrase)), "segmill {line}\n{stderr}");
        stderr
    }

    pub fn results(&self, name: &str) -> BTreeMap<PathBuf, Vec<u8>> {
        results(&self.path(name))
    }

    /// Copies the directory `from` to `to` as `cp -r from/* to` does: without the hidden files at its top.
    pub fn copy_visible_files(&self, from: &str, to: &str) {
        let status =
            Command::new("sh").args(["-ec", "mkdir $1; cp -r $0/* $1", from, to]).current_dir(self.path("")).status();
        assert!(status.unwrap().success());
    }

    /// Returns the files at or below `name`, hidden ones included, whose bytes contain `text`.
    pub fn find_files_containing(&self, name: &str, text: &str) -> Vec<PathBuf> {
        let files = read_tree(&self.path(name)).into_iter();
        let matches = files.filter(|(_, bytes)| memchr::memmem::find(bytes, text.as_bytes()).is_some());
        matches.map(|(path, _)| path).collect()
    }

    /// The file that holds one part of a dataset or model.
    pub fn part(&self, folder: &str, role: &str) -> PathBuf {
        let mut names = self.results(folder).into_keys();
        self.path(folder).join(names.find(|name| name.to_string_lossy().starts_with(role)).unwrap())
    }
}

pub fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures").join(name)
}

/// Returns the content of every file at or below `path`, by its path relative to that.
pub fn read_tree(path: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let entries =
        walkdir::WalkDir::new(path).into_iter().map(Result::unwrap).filter(|entry| entry.file_type().is_file());
    entries
        .map(|entry| (entry.path().strip_prefix(path).unwrap().to_owned(), fs::read(entry.path()).unwrap()))
        .collect()
}

/// Every file below a folder, leftovers included, but for the markers, which name the input file.
pub fn results(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let mut files = read_tree(folder);
    files.retain(|path, _| {
        let name = path.file_name().unwrap().to_string_lossy();
        name == ".segmill-files" || !name.starts_with(".segmill-")
    });
    files
}

pub fn gzip(text: &str) -> Vec<u8> {
    let mut out = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    out.write_all(text.as_bytes()).unwrap();
    out.finish().unwrap()
}

pub fn shape(summary: &Value) -> [u64; 3] {
    ["users", "items", "cells"].map(|key| summary[key].as_u64().unwrap())
}

pub fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

/// The interest that a generated item is named after.
pub fn theme(item: &str) -> &str {
    item.split('-').next().unwrap()
}

/// The cells that an import of `arguments` into `data` gives, as CSV with no header.
pub fn events_of(desk: &Desk, arguments: &str) -> String {
    desk.ok(&format!("import {arguments} -o data"));
    desk.ok("export data -o e");
    desk.read("e/events.csv").strip_prefix("user,item,count\n").unwrap().into()
}

fn with_log(content: impl AsRef<[u8]>) -> Desk {
    let desk = Desk::new();
    desk.write("log.csv", content);
    desk
}

/// The same for one file.
pub fn events(content: impl AsRef<[u8]>, flags: &str) -> String {
    events_of(&with_log(content), &format!("log.csv {flags}"))
}

pub fn left_out(content: impl AsRef<[u8]>, flags: &str) -> Value {
    with_log(content).json(&format!("import log.csv -o data {flags}"))["rows"]["left_out"].take()
}

/// Checks that a file is refused with each of `phrases`, and leaves nothing behind.
pub fn refused_import(content: impl AsRef<[u8]>, flags: &str, phrases: &[&str]) {
    let desk = with_log(content);
    for command in ["import", "run"] {
        desk.refused(&format!("{command} log.csv -o out {flags}"), phrases);
        assert!(!desk.path("out").exists());
    }
}

pub fn number(row: &Row, column: &str) -> f64 {
    row[column].parse().unwrap()
}

pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

pub fn cosine(a: &[f64], b: &[f64]) -> f64 {
    dot(a, b) / (dot(a, a) * dot(b, b)).sqrt()
}

/// Checks that the rows have their `expected` scores, falling, and that no other name would have been better.
pub fn assert_are_the_best(rows: &[Row], [name, score]: [&str; 2], top: usize, mut expected: HashMap<String, f64>) {
    let near = |own: f64| 1e-4 * own.abs() + 1e-9;
    expected.retain(|_, own| *own > 1e-9);
    assert!(rows.len() >= top.min(expected.len()) && rows.len() <= top, "{} rows", rows.len());
    assert!(rows.is_sorted_by(|a, b| number(a, score) >= number(b, score)));
    for row in rows {
        let own = expected.remove(&row[name]).unwrap_or(0.0);
        assert!((number(row, score) - own).abs() <= near(own), "{row:?} should have {own}");
    }
    let last = rows.last().map_or(0.0, |row| number(row, score));
    assert!(expected.values().all(|&own| own <= last + near(last)), "{rows:?} lack a better one");
}
