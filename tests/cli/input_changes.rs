//! Logs that change during an import. Progress callbacks make each change at a fixed point.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;
use std::sync::{Mutex, Once};

use segmill::{Budget, Job, Unit, Watch, ingest};

use crate::support::{Desk, events, gzip};

/// The stage that begins after the files are listed, and before the first is opened.
const BEFORE_OPEN: &str = "Reading";
/// The note that describes a log's format, once it is open.
const AFTER_OPEN: &str = "log: ";
const BEFORE_SECOND_READ: &str = "the log is read again";

/// Calls `change` once, at the first stage or note that contains `trigger`.
struct ChangeTrigger<'a> {
    trigger: &'a str,
    change: &'a (dyn Fn() + Sync),
    once: Once,
    messages: Mutex<String>,
}

impl Watch for ChangeTrigger<'_> {
    fn stage(&self, name: &str, _: Option<u64>, _: Unit) {
        self.note(name);
    }

    fn note(&self, text: &str) {
        self.messages.lock().unwrap().push_str(text);
        if text.contains(self.trigger) {
            self.once.call_once(self.change);
        }
    }
}

/// Imports `content` from the file `log`. Returns the notes and the item names, or the error message.
fn import_with_change(
    content: &[u8],
    trigger: &str,
    change: impl Fn(&Path) + Sync,
) -> Result<(String, Vec<String>), String> {
    let directory = Desk::new();
    directory.write("log", content);
    let path = directory.path("log");
    let watch = ChangeTrigger { trigger, change: &|| change(&path), once: Once::new(), messages: Mutex::default() };
    let job = Job::new(Budget::new(64 << 20).unwrap(), &watch);
    let outcome = ingest::import(&[(&path).into()], &directory.path("data"), &Default::default(), &job);
    assert!(watch.once.is_completed(), "no message contains {trigger:?}");
    assert_eq!(directory.path("data").exists(), outcome.is_ok());
    let items = outcome.map_err(|error| error.to_string())?.items;
    let mut names: Vec<_> = (0..items.len() as u32).map(|item| items.get(item).unwrap()).collect();
    names.sort();
    Ok((watch.messages.into_inner().unwrap(), names))
}

fn generate_log(row_count: usize) -> String {
    (0..row_count).fold("user,item\n".into(), |log, row| log + &format!("u{row:06},news.example\n"))
}

/// Returns a log in each container format. The first is larger than the part that is read when it is opened.
fn generate_logs_of_each_format() -> Vec<Vec<u8>> {
    let directory = Desk::new();
    directory.ok("import visits.csv -o data");
    directory.ok("export data -o parquet --format parquet");
    directory.ok("export data -o npy --format npy");
    let read_file = |name| fs::read(directory.path(name)).unwrap();
    let large_log = generate_log(20_000);
    let compressed_log = gzip(&large_log);
    vec![
        large_log.into(),
        generate_log(10).into(),
        compressed_log,
        read_file("parquet/events.parquet"),
        read_file("npy/matrix.npz"),
    ]
}

fn append_bytes(path: &Path, bytes: &[u8]) {
    File::options().append(true).open(path).unwrap().write_all(bytes).unwrap();
}

fn truncate_file(path: &Path) {
    File::create(path).unwrap();
}

fn rename_file(path: &Path) {
    fs::rename(path, path.with_extension("1")).unwrap();
}

fn rotate_file(path: &Path) {
    rename_file(path);
    fs::write(path, generate_log(3)).unwrap();
}

fn truncate_and_regrow_file(path: &Path) {
    let len = path.metadata().unwrap().len();
    fs::write(path, "someone,other.example\n".repeat(len as usize / 20 + 1)).unwrap();
}

#[test]
fn log_that_shrinks_or_is_replaced_is_rejected_in_every_format() {
    type FileChange = fn(&Path);
    let changes: [(FileChange, &str); 4] = [
        (truncate_file, "log: the file shrank from"),
        (rename_file, "log: the file was removed or renamed"),
        (rotate_file, "log: the file was replaced"),
        (truncate_and_regrow_file, "log: the file was overwritten"),
    ];
    for content in generate_logs_of_each_format() {
        for (change, expected) in changes {
            for trigger in [BEFORE_OPEN, AFTER_OPEN] {
                let message = import_with_change(&content, trigger, change).unwrap_err();
                assert!(message.contains(expected), "at {trigger:?}: {message}");
            }
        }
    }
}

#[test]
fn log_replaced_before_second_read_is_rejected() {
    let queries = (0..300).fold("user,query\n".to_owned(), |log, row| log + &format!("u{row},cheap flights {row}\n"));
    let message = import_with_change(queries.as_bytes(), BEFORE_SECOND_READ, rotate_file).unwrap_err();
    assert!(message.contains("log: the file was replaced"), "{message}");
}

#[test]
fn growing_log_is_cut_at_last_line_end() {
    for row_count in [3, 20_000] {
        for partial_record in ["", "u,news.exa", "u,\"news\nexa"] {
            for trigger in [BEFORE_OPEN, AFTER_OPEN] {
                let content = generate_log(row_count) + partial_record;
                let append = |path: &Path| append_bytes(path, b"mple\nv,later.example\n");
                let (notes, items) = import_with_change(content.as_bytes(), trigger, append).unwrap();
                assert_eq!(items, ["news.example"]);
                let expected = format!("log grew during the import, so it is cut after line {}.", 1 + row_count);
                assert!(notes.replace(',', "").contains(&expected.replace(',', "")), "{notes}");
            }
        }
    }
}

#[test]
fn growing_archive_is_cut_at_last_line_end() {
    let text = generate_log(20_000);
    for archive in [gzip(&text), zstd::encode_all(text.as_bytes(), 1).unwrap()] {
        let (written, pending) = archive.split_at(archive.len() * 3 / 4);
        let (notes, items) = import_with_change(written, BEFORE_OPEN, |path| append_bytes(path, pending)).unwrap();
        assert_eq!(items, ["news.example"]);
        assert!(notes.contains("log grew during the import"), "{notes}");
    }
}

#[test]
fn growing_binary_file_is_rejected() {
    for content in &generate_logs_of_each_format()[3..] {
        let message = import_with_change(content, AFTER_OPEN, |path| append_bytes(path, b"more")).unwrap_err();
        assert!(message.contains("log: the file grew while it was being read"), "{message}");
    }
}

#[test]
fn static_log_without_final_newline_keeps_last_row() {
    for row_count in [3, 20_000] {
        assert!(events(generate_log(row_count) + "last,shop.example", "").ends_with("last,shop.example,1\n"));
    }
}
