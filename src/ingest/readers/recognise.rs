//! Telling a text's format from its first lines, and from its name where those leave a doubt.

use super::lines::{Lines, lines_of};
use super::server::{Access, Described, Log, Squid};
use super::{Fault, Task, json, lists, matrix, table};
use crate::ingest::Format;

/// A format of lines is judged by this many.
const LINES: usize = 200;

pub(super) fn format(lines: &Lines, task: &Task) -> Result<Format, Fault> {
    let (head, settings) = (lines.head(), task.settings);
    let first = lines_of(lines.start()).next().unwrap_or_default();
    // Any line may be torn, and the first most of all.
    let most = |test: fn(&[u8]) -> bool| {
        2 * lines_of(head).take(LINES).filter(|line| test(line)).count() > lines_of(head).take(LINES).count()
    };
    let starts_with =
        |start: &str| first.get(..start.len()).is_some_and(|own| own.eq_ignore_ascii_case(start.as_bytes()));
    let parts = task.input.telling_parts();
    let is_named = |endings: &[&str]| parts.iter().any(|part| endings.contains(&&part[..]));
    Ok(match () {
        () if starts_with("%%MatrixMarket") || starts_with("%MatrixMarket") || is_named(&["mtx"]) => Format::Mtx,
        () if Described::fits(head) => Format::Zeek,
        () if json::begins_document(lines.start()) || most(json::is_record) => Format::Jsonl,
        () if most(Log::<Access>::fits) => Format::Access,
        () if most(Log::<Squid>::fits) => Format::Squid,
        () if matrix::triples::is_bag_of_words(head) => Format::Uci,
        () if most(matrix::ldac::fits) => Format::Ldac,
        () if lists::Dst::fits(head) => Format::Dst,
        () if ["<?xml", "<!doctype", "<html"].into_iter().any(starts_with) => {
            return Err(Fault::of_file("this is XML or HTML, and no log; if it is a download, that may have failed"));
        }
        () if !settings.ignore.is_empty() => Format::Categorical,
        () if settings.item.is_some() || settings.count.is_some() || table::has_known_header(head, settings) => {
            Format::Csv
        }
        () if is_named(&["jsonl", "ndjson"]) => Format::Jsonl,
        () if is_named(&["basket", "baskets", "spmf"]) => Format::Baskets,
        () if is_named(&["adj", "adjlist", "adjacency"]) => Format::Adjacency,
        () => match lists::recognise(head, settings)? {
            Some(format) => format,
            None if settings.user.is_none() && table::Categorical::fits(head, settings) => Format::Categorical,
            None => Format::Csv,
        },
    })
}
