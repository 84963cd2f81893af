//! A list of users or of items.

use super::{Row, names_role, rows};
use crate::error::{Error, Result};
use crate::ingest::rows::Role;
use crate::ingest::{Input, Settings};
use crate::job::Job;

#[derive(Clone, Copy)]
struct Headings<'a> {
    role: Role,
    settings: &'a Settings,
}

impl Headings<'_> {
    fn is_given(self, field: &str) -> bool {
        self.role.given_names(self.settings).any(|name| name.eq_ignore_ascii_case(field))
    }

    fn has(self, field: &str) -> bool {
        names_role(self.role, field) || self.is_given(field) || field.eq_ignore_ascii_case("id")
    }

    /// In `alice,customer` the second field may be a column's name, or what alice is. An id below it tells.
    fn is_doubtful(self, header: &Row, below: &Row) -> bool {
        let first = &header.fields[0];
        let is_known = first.is_empty()
            || first.contains([' ', '_'])
            || self.has(first)
            || [Role::Time, Role::Label].iter().any(|own| names_role(*own, first));
        let is_id = |field: &String| field.contains(|letter: char| letter.is_ascii_digit() || letter == '@');
        let is_sure = |(column, name): (usize, &str)| {
            self.is_given(name) || name.to_lowercase().ends_with("id") || below.fields.get(column).is_some_and(is_id)
        };
        !is_known && !header.filled().filter(|own| self.has(own.1)).any(is_sure)
    }

    /// The columns that have names, each with whether its numbers are names too. Beside a plainer column, those of
    /// `id` or `orders` would be taken for other people's.
    fn columns(self, header: &Row) -> Vec<(usize, bool)> {
        let doubt = |name: &str| match self.role.rank(name) {
            _ if self.is_given(name) => 0,
            Some(0) => 1,
            _ => 2 + u8::from(name.ends_with(['s', 'S'])),
        };
        let all = header.filled().filter(|own| self.has(own.1)).map(|(column, name)| (column, doubt(name)));
        let least = all.clone().map(|own| own.1).min();
        all.map(|(column, doubt)| (column, Some(doubt) == least)).collect()
    }
}

/// Visits the names under the header's columns for `role`, or else each line's first. Each comes with the line
/// that it is on, unless it may be no name.
pub(in crate::ingest) fn names(
    input: &Input,
    role: Role,
    settings: &Settings,
    job: &Job,
    mut visit: impl FnMut(&str, Option<u64>),
) -> Result<()> {
    let (headings, mut columns, mut is_wide) = (Headings { role, settings }, Vec::new(), false);
    let mut take = |row: &Row, columns: &[(usize, bool)], is_alone: bool| {
        for (name, has_numbers) in columns.iter().filter_map(|own| Some((row.fields.get(own.0)?, own.1))) {
            if has_numbers || name.parse::<f64>().is_err() {
                visit(name, Some(row.line));
            }
        }
        if let Some((_, first)) = row.filled().next().filter(|_| columns.is_empty()) {
            visit(first, Some(row.line).filter(|&line| line > 0));
            if row.filled().count() > 1 {
                visit(&row.whole, None);
                is_wide |= !is_alone;
            }
            row.filled().skip(1).filter(|_| is_alone).for_each(|(_, name)| visit(name, None));
        }
    };
    // With no header, the first row waits for the second: it may have all the names, or head a data frame.
    let (mut is_first, mut waiting) = (true, None);
    let is_header = |field: &str| headings.has(field);
    rows(input, is_header, settings, job, |header, row| {
        match (std::mem::take(&mut is_first), header, waiting.take()) {
            (true, None, _) => {
                waiting = Some(row.clone());
                return Ok(());
            }
            (true, Some(header), _) if headings.is_doubtful(header, row) => {
                let problem =
                    format!("cannot tell whether this row is a header; put the {}s in the first column", role.word());
                return Err(Error::input(input, Some(header.line), problem));
            }
            (true, Some(header), _) if header.fields.len() > 1 => columns = headings.columns(header),
            // A list of one name a line may begin with one that is like a header, and must lose none. It counts as on no line.
            (true, Some(header), _) => take(&Row { line: 0, ..header.clone() }, &[], false),
            (_, _, Some(first)) if first.fields[0].is_empty() && row.fields[0].parse::<u64>().is_ok() => {
                columns = vec![(1, true)];
            }
            (_, _, first) => first.iter().for_each(|first| take(first, &[], false)),
        }
        take(row, &columns, false);
        Ok(())
    })?;
    waiting.iter().for_each(|row| take(row, &[], true));
    if is_wide && role == Role::User {
        job.watch.note(&format!("{input} has no header that names a user column, so its first column is read."));
    }
    Ok(())
}
