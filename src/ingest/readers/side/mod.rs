//! The files that come beside a log: lists, labels, anchors, directories, pages and attributes. They are read in order,
//! and those that are tables by the rules of any other table.

mod attributes;
mod directory;
mod fields;
mod html;
mod labels;
mod names;
mod pages;
mod warc;

pub(crate) use attributes::{Cell, attributes};
pub(crate) use directory::directory;
pub(crate) use fields::{Named, items, pairs, users};
pub(in crate::ingest) use labels::labels;
pub(in crate::ingest) use names::names;
pub(crate) use pages::{LONGEST_PAGE, Page, pages};

use std::path::{Path, PathBuf};

use super::Fault;
use super::cutter::{Stop, Wave};
use super::fill::is_text;
use super::lines::{Lines, lines_of};
use super::table::{self, Dialect};
use crate::error::{Error, IoContext, Result};
use crate::ingest::batch::Text;
use crate::ingest::rows::Role;
use crate::ingest::{Input, Settings};
use crate::job::Job;

const BLOCK: usize = 32 << 10;
const LONGEST_LINE: usize = 256 << 10;
/// A header is looked for among this many rows.
const FIRST_ROWS: usize = 20;

/// A row that is not blank.
#[derive(Clone)]
pub(crate) struct Row {
    pub line: u64,
    pub fields: Vec<String>,
    /// All of it, as a list of one name a line would mean it.
    pub whole: String,
}

impl Row {
    pub fn filled(&self) -> impl Iterator<Item = (usize, &str)> + Clone {
        self.fields.iter().map(String::as_str).enumerate().filter(|(_, field)| !field.is_empty())
    }
}

/// Visits each row, as `dialect` splits the file that it is shown the start of.
pub(super) fn each_row(
    input: &Input,
    settings: &Settings,
    job: &Job,
    dialect: impl FnOnce(&[u8]) -> Dialect,
    mut visit: impl FnMut(Row) -> Result<()>,
) -> Result<()> {
    let opened = input.open(job.memory.spare() / 2)?;
    let encoding = settings.text_encoding()?;
    let Some(lines) = Lines::open(input, opened, encoding)? else { return Ok(()) };
    let (dialect, form) = (dialect(lines.head()), lines.form);
    let (waves, mut read, mut lines_before) = (lines.cut(0, [1, BLOCK, LONGEST_LINE]), Vec::new(), 0);
    loop {
        job.stop_if_asked()?;
        let Wave { blocks, stop, .. } = waves.next();
        let stopped = |problem: &str| Err(Error::input(input, Some(lines_before + 1), problem));
        match stop {
            Some(Stop::Unreadable(error)) => return Err(input.unreadable(Some(lines_before + 1), error)),
            None if blocks.is_empty() && read.is_empty() => return Ok(()),
            None if blocks.is_empty() || read.len() > LONGEST_LINE => {
                return stopped("a quote opens here and never closes");
            }
            Some(Stop::LongLine(_)) => return stopped("this line is longer than the limit of 256 KiB"),
            None => read.extend(blocks.concat()),
        }
        let (mut rows, mut counted, mut line) = (Vec::new(), 0, lines_before + 1);
        let mut text = Text { read: &read, extra: &mut Vec::new(), is_converted: form.is_converted };
        let whole = dialect.for_each_record(&mut Vec::new(), &mut text, |record, text| {
            line += form.lines_in(&read[std::mem::replace(&mut counted, record.at)..record.at]);
            let whole = lines_of(&read[record.at..]).next().unwrap_or_default();
            if let Some(&field) = record.fields.iter().find(|&&field| !is_text(text.get(field), form.is_converted)) {
                return Err(Fault::of_encoding(record.at, text.get(field), form.is_converted));
            }
            let row = Row { line, fields: record.strings(text), whole: String::from_utf8_lossy(whole).into_owned() };
            rows.extend((!record.is_blank_from(0, text)).then_some(row));
            Ok(())
        });
        let whole = whole.map_err(|fault| form.error(lines_before, &read, fault))?;
        rows.into_iter().try_for_each(&mut visit)?;
        lines_before += form.lines_in(&read[..whole]);
        read.drain(..whole);
    }
}

/// Visits the rows of a table, each with the header, if a field of its first full row `is_header`.
/// Comments, and what stands above the header, are passed over.
pub(crate) fn rows(
    input: &Input,
    is_header: impl Fn(&str) -> bool,
    settings: &Settings,
    job: &Job,
    mut visit: impl FnMut(Option<&Row>, &Row) -> Result<()>,
) -> Result<()> {
    let (mut first, mut header) = (Some(Vec::new()), None);
    let mut take = |row: Option<Row>| {
        let Some(rows) = &mut first else { return row.map_or(Ok(()), |row| visit(header.as_ref(), &row)) };
        let is_over = row.is_none();
        rows.extend(row);
        if rows.len() < FIRST_ROWS && !is_over {
            return Ok(());
        }
        let rows = first.take().unwrap_or_default();
        // Only lines of one field may come above a header.
        // The column of a data frame's index has no name.
        let is_indexed = |row: &Row| row.fields[0].is_empty() && row.filled().any(|(_, name)| is_header(name));
        let top = rows.iter().position(|row| row.filled().count() > 1 || is_indexed(row)).unwrap_or(0);
        header = rows.get(top).filter(|row| row.filled().any(|(_, name)| is_header(name))).cloned();
        rows.iter().skip(header.as_ref().map_or(0, |_| top + 1)).try_for_each(|row| visit(header.as_ref(), row))
    };
    each_row(input, settings, job, table::dialect_of_list, |row| {
        let is_remark = row.whole.starts_with("# ") || row.whole == "#" || row.whole.starts_with("sep=");
        if is_remark { Ok(()) } else { take(Some(row)) }
    })?;
    take(None)
}

/// Whether a header's field is a usual name of a role. A name with a dot is more likely a site, and one with a digit
/// an id.
pub(in crate::ingest) fn names_role(role: Role, field: &str) -> bool {
    !field.contains(|letter: char| letter.is_ascii_digit() || "./@".contains(letter)) && role.rank(field).is_some()
}

/// The column whose name is the earliest of `names`, in any letter case.
pub(crate) fn column_named(header: Option<&Row>, names: &[&str]) -> Option<usize> {
    names.iter().find_map(|name| header?.filled().find(|own| own.1.eq_ignore_ascii_case(name)).map(|own| own.0))
}

/// Visits a table's item, with its fields under any of `names` or, where the header has none, its other fields.
fn about_items(
    input: &Input,
    names: &[&str],
    settings: &Settings,
    job: &Job,
    mut visit: impl FnMut(&str, &[&str]) -> Result<()>,
) -> Result<()> {
    let is_named = |field: &str| names.iter().any(|name| field.eq_ignore_ascii_case(name));
    let mut columns = None;
    rows(
        input,
        |field| names_role(Role::Item, field) || is_named(field),
        settings,
        job,
        |header, row| {
            let (item, named) = columns.get_or_insert_with(|| {
                let named: Vec<_> = names.iter().filter_map(|name| column_named(header, &[name])).collect();
                let others = header.unwrap_or(row).filled().filter(|own| !named.contains(&own.0));
                let rank = |name: &str| header.and(Role::Item.rank(name)).unwrap_or(usize::MAX);
                (others.min_by_key(|own| rank(own.1)).map_or(0, |own| own.0), named)
            });
            let fields: Vec<_> = match named.is_empty() {
                true => row.fields.iter().skip(*item + 1).map(String::as_str).collect(),
                false => named.iter().map(|&column| row.fields.get(column).map_or("", String::as_str)).collect(),
            };
            row.fields.get(*item).map_or(Ok(()), |item| visit(item, &fields))
        },
    )
}

/// Visits the files below a folder in order of their names, each with its path from there. Hidden ones are passed over.
fn files_below(folder: &Path, job: &Job, mut visit: impl FnMut(PathBuf, &str) -> Result<()>) -> Result<()> {
    let is_shown =
        |entry: &walkdir::DirEntry| entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".");
    for entry in walkdir::WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter().filter_entry(is_shown)
    {
        let entry = entry.doing("list", folder)?;
        if entry.file_type().is_file() {
            let below = entry.path().strip_prefix(folder).unwrap_or(entry.path()).to_string_lossy().into_owned();
            job.stop_if_asked().and_then(|()| visit(entry.into_path(), &below))?;
        }
    }
    Ok(())
}

/// The first few bytes of a file, unpacked. It is opened again to be read, so it cannot be a pipe.
fn start_of(path: &Path, job: &Job) -> Result<Vec<u8>> {
    let input = Input::File(path.into());
    if path.exists() && !path.is_file() {
        return Err(Error::input(&input, None, "this is read more than once, so it must be a file and no pipe"));
    }
    Ok(input.open(job.memory.spare() / 2)?.start)
}
