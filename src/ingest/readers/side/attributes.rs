//! A table with a row for each user, and what is known of it in the other columns.

use super::{Row, names_role, rows};
use crate::error::Result;
use crate::ingest::rows::{Missing, Role, count};
use crate::ingest::{Decimal, Input, Settings};
use crate::job::Job;

/// What a spreadsheet puts around an amount.
const UNITS: [char; 9] = ['$', '€', '£', '¥', '₽', '₹', '%', ' ', '\u{a0}'];

/// A field that is not empty.
pub(crate) struct Cell<'a> {
    pub column: usize,
    pub text: &'a str,
    /// Whether it is `NA` or the like.
    pub is_marker: bool,
    /// With a decimal point, and with a decimal comma.
    pub numbers: [Option<f64>; 2],
}

fn numbers(text: &str) -> [Option<f64>; 2] {
    let bracketed = text.strip_prefix('(').and_then(|rest| rest.strip_suffix(')'));
    let (sign, rest) = bracketed.or(text.strip_prefix(['-', '−'])).map_or((1.0, text), |rest| (-1.0, rest));
    let digits = rest.trim_matches(UNITS).as_bytes();
    let read = |mark| count::read(digits, mark).map(|own| sign * own).filter(|own| own.abs() < 1e30);
    match digits {
        [] => [None; 2],
        _ if digits.iter().all(u8::is_ascii_digit) => [read(Decimal::Point); 2],
        [b'0'..=b'9' | b'.' | b',' | b'-' | b'+', ..] => [Decimal::Point, Decimal::Comma].map(read),
        _ => [None; 2],
    }
}

/// The first that has a name, unless that is no user's and another is plainly so.
fn user_column(header: &Row) -> usize {
    let (first, name) = header.filled().next().unwrap_or_default();
    let is_user = Role::User.rank(name).is_some() || name.eq_ignore_ascii_case("id");
    header.filled().find(|own| !is_user && Role::User.rank(own.1) == Some(0)).map_or(first, |own| own.0)
}

fn names_columns(row: &Row) -> bool {
    names_role(Role::User, &row.fields[user_column(row)]) && row.filled().all(|own| numbers(own.1) == [None; 2])
}

/// Visits the header and the users' column in it, with each row and its other cells.
pub(crate) fn attributes(
    input: &Input,
    settings: &Settings,
    job: &Job,
    mut visit: impl FnMut((&Row, usize), &Row, &mut dyn Iterator<Item = Cell>) -> Result<()>,
) -> Result<()> {
    let (missing, mut found) = (Missing::new(&settings.missing), None);
    rows(
        input,
        |_| true,
        settings,
        job,
        |header, row| {
            let with_user = |header: &Row| (header.clone(), user_column(header));
            // A spreadsheet may have a row of group names above those of the columns.
            if found.is_none() && names_columns(row) {
                found = Some(with_user(row));
                return Ok(());
            }
            let &mut (ref header, user) = found.get_or_insert_with(|| with_user(header.unwrap_or(row)));
            let is_named = |column: usize| header.fields.get(column).is_some_and(|name| !name.is_empty());
            let mut cells = row.filled().filter(|own| own.0 != user && is_named(own.0)).map(|(column, text)| Cell {
                column,
                text,
                is_marker: missing.value(text.as_bytes()),
                numbers: numbers(text),
            });
            visit((header, user), row, &mut cells)
        },
    )
}
