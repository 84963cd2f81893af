//! Where a table's header and rows are, and which lines are neither.

use super::split::{Row, Split};
use super::{Dialect, Record};
use crate::dataset::LeftOut;
use crate::ingest::Settings;
use crate::ingest::batch::Text;
use crate::ingest::cleaning::Collector;
use crate::ingest::readers::Fault;
use crate::ingest::readers::lines::Block;
use crate::ingest::rows::{Role, Sample, count};
use crate::text::counted;

pub(super) struct Layout {
    pub dialect: Dialect,
    header: Option<Vec<String>>,
    /// A bit for the length of each name in the header, which rules out nearly every row as a repeat of it.
    name_lengths: u64,
    /// A row may have more fields than this only if they are empty.
    width: usize,
    /// Where the header, or else the first row, begins; and where the first row may.
    start: u64,
    rows_start: u64,
}

/// Whether the first of these rows is a header, where its names do not settle that.
fn looks_like_header(rows: &[Row], settings: &Settings) -> Option<bool> {
    let below = Sample::of_rows(None, rows[0].fields.len(), &rows[1..]);
    let first = || rows[0].fields.iter().enumerate().filter(|(_, field)| !field.is_empty());
    let is_word = |field: &str| !field.contains(|letter: char| letter.is_numeric() || "/.@:".contains(letter));
    let is_number = |field: &str| count::is_number(field.as_bytes());
    let all_below =
        |column: usize, test: &dyn Fn(&str) -> bool| below.values(column).count() > 0 && below.values(column).all(test);

    // pandas numbers the columns of a frame that has no names.
    let is_numbered = first().count() == rows[0].fields.len() - 1
        && rows[0].fields[0].is_empty()
        && first().all(|(column, field)| *field == (column - 1).to_string());
    let is_counted = first().all(|(column, field)| *field == column.to_string())
        && first().any(|(column, _)| all_below(column, &|value| !is_number(value)));
    let tops_numbers = first().any(|(column, field)| !is_number(field) && all_below(column, &is_number));
    let is_data = first().any(|(column, field)| is_number(field) || below.values(column).any(|value| value == field));
    let is_known = [Role::User, Role::Item, Role::Count].iter().any(|role| role.is_named_in(&rows[0].fields, settings));
    let tops_ids = first().any(|(column, field)| is_word(field) && all_below(column, &|value| !is_word(value)));
    match () {
        () if is_numbered || is_counted => Some(true),
        () if is_data => Some(false),
        () if is_known || tops_numbers || tops_ids => Some(true),
        () if first().any(|(_, field)| !is_word(field)) => Some(false),
        () => None,
    }
}

/// Whether a wide table's values come again and again, where `looks_like_header` has found that none of its first
/// row does.
fn stands_apart(rows: &[Row]) -> Option<bool> {
    let below = Sample::of_rows(None, rows[0].fields.len(), &rows[1..]);
    let repeats = |&column: &usize| (1..=below.values(column).count() / 4).contains(&below.distinct(column));
    ((0..below.width()).filter(repeats).count() >= 3).then_some(true)
}

impl Layout {
    /// Also gives the sample of the table's rows.
    pub fn of<'a>(split: &'a Split, settings: &Settings) -> Result<(Self, Sample<'a>), Fault> {
        let named_header = split.named_header.filter(|_| settings.header != Some(false));
        // Above a table with no known header, only a line with under half of its fields is taken for a title.
        let is_full = |row: &Row| row.filled() > 1 && 2 * row.fields.len() >= split.usual_width().1;
        let rows = &split.rows[named_header.or(split.rows.iter().take(20).position(is_full)).unwrap_or(0)..];
        let roles = [Role::User, Role::Item, Role::Count, Role::Time];
        let is_named = named_header.is_some() || roles.iter().any(|role| role.given_names(settings).next().is_some());
        let has_header = settings.header.or(is_named.then_some(true));
        let unsure =
            || Fault::at(rows[0].at, "cannot tell whether this row is a header; pass --header yes or --header no");
        let has_header = has_header
            .or_else(|| looks_like_header(rows, settings))
            .or_else(|| stands_apart(rows))
            .ok_or_else(unsure)?;

        let (header, width, start) =
            (has_header.then(|| rows[0].fields.clone()), rows[0].fields.len(), rows[0].at as u64);
        let name_lengths =
            header.iter().flatten().fold(0, |lengths, name| lengths | 1u64.rotate_left(name.len() as u32));
        let sample = Sample::of_rows(header.clone(), width, &rows[usize::from(has_header)..]);
        let rows_start = start + u64::from(has_header);
        Ok((Self { dialect: split.dialect, header, name_lengths, width, start, rows_start }, sample))
    }

    /// A fault of the table as a whole, which is shown at its first line.
    pub fn fault(&self, problem: String) -> Fault {
        Fault::at(self.start as usize, problem)
    }

    /// Visits the rows of data, each of which has at least `least_fields`. `key` is a column that they all have.
    #[inline]
    pub fn for_each_row(
        &self,
        block: Block,
        [key, least_fields]: [usize; 2],
        out: &mut Collector,
        mut visit: impl FnMut(Record, &mut Collector) -> Result<(), String>,
    ) -> Result<usize, Fault> {
        self.dialect.for_each_record(block.places, out, |record, out| {
            let (at, len) = (block.offset + record.at as u64, record.fields.len());
            let key_len = record.fields.get(key).map_or(0, |&field| out.text.trimmed(field).len);
            // Database consoles rule off the header.
            let is_rule =
                || record.fields.iter().all(|&field| out.text.get(field).iter().all(|byte| b"-+ ".contains(byte)));
            if key_len == 0 && record.is_blank_from(0, &out.text)
                || out.text.read[record.at..].starts_with(b"--") && is_rule()
            {
                return Ok(());
            }
            if at < self.rows_start {
                out.events.rows.leave_out(LeftOut::AboveHeader, u64::from(at < self.start));
                return Ok(());
            }
            if self.name_lengths.rotate_right(key_len) & 1 == 1 && self.is_header(record, key, &out.text)? {
                out.leave_out(LeftOut::RepeatedHeader);
                return Ok(());
            }
            if len < least_fields || (len > self.width && !record.is_blank_from(self.width, &out.text)) {
                let problem = format!("the row has {}, and the table has {}", counted(len as u64, "field"), self.width);
                return out.malformed(record.at, problem);
            }
            visit(record, out).or_else(|problem| out.malformed(record.at, problem))
        })
    }

    /// Files that were joined end to end repeat their header.
    #[inline]
    fn is_header(&self, record: Record, key: usize, text: &Text) -> Result<bool, Fault> {
        let names = self.header.as_deref().unwrap_or_default();
        let is = |field, name: &String| text.get(text.trimmed(field)).eq_ignore_ascii_case(name.as_bytes());
        let is_name = |&field: &_| names.iter().any(|name| is(field, name));
        if !record.fields.get(key).is_some_and(is_name) || !record.fields.iter().take(self.width).all(is_name) {
            return Ok(false);
        }
        if record.fields.iter().zip(names).all(|(&field, name)| is(field, name)) {
            return Ok(true);
        }
        match names.iter().all(|name| record.fields.iter().any(|&field| is(field, name))) {
            true => Err(Fault::at(
                record.at,
                "this is the header with its columns in another order; pass the files that were joined one by one",
            )),
            false => Ok(false),
        }
    }
}
