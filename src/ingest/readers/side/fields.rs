//! A list of users or items, or a table of pairs of them, in which every row counts.

use std::path::Path;

use super::{names_role, rows};
use crate::error::{Error, Result};
use crate::ingest::Input;
use crate::ingest::rows::Role;
use crate::job::Job;

/// The names of a row.
pub(crate) struct Named<'a, const N: usize> {
    pub line: u64,
    pub names: [&'a str; N],
    /// A list of one name a line may begin with one that is like a header.
    pub may_be_header: bool,
}

/// Visits the names under the header's column for each role, or else those of the first columns.
fn fields<const N: usize>(
    path: &Path,
    roles: [Role; N],
    job: &Job,
    mut visit: impl FnMut(Named<N>) -> Result<()>,
) -> Result<()> {
    let input = &Input::from(path);
    let is_header = |field: &str| roles.iter().any(|&role| names_role(role, field)) || field.eq_ignore_ascii_case("id");
    let (mut only, mut columns, mut seen) = (None, None, 0);
    rows(input, is_header, &Default::default(), job, |header, row| {
        if let Some(header) = header.filter(|header| seen == 0 && N == 1 && header.fields.len() == 1) {
            visit(Named { line: header.line, names: [header.fields[0].as_str(); N], may_be_header: true })?;
        }
        seen += 1;
        only = (seen == 1 && N == 1 && header.is_none()).then(|| row.clone());
        let column = |role: Role| Some(header?.filled().filter_map(|(at, name)| Some((role.rank(name)?, at))).min()?.1);
        let named = *columns.get_or_insert_with(|| roles.map(column));
        let mut others = (0..).filter(|column| !named.contains(&Some(*column)));
        let names = named.map(|own| {
            own.or_else(|| others.next()).and_then(|column| row.fields.get(column)).map_or("", String::as_str)
        });
        match names.iter().position(|name| name.is_empty()) {
            Some(_) if N == 1 => Ok(()),
            Some(at) => Err(Error::input(input, Some(row.line), format!("this row has no {}", roles[at].word()))),
            None => visit(Named { line: row.line, names, may_be_header: false }),
        }
    })?;
    // A list that is all on one line.
    let mut rest = only.iter().flat_map(|row| row.filled().skip(1).map(|(_, name)| (row.line, name)));
    rest.try_for_each(|(line, name)| visit(Named { line, names: [name; N], may_be_header: false }))
}

pub(crate) fn users(path: &Path, job: &Job, visit: impl FnMut(Named<1>) -> Result<()>) -> Result<()> {
    fields(path, [Role::User], job, visit)
}

pub(crate) fn items(path: &Path, job: &Job, visit: impl FnMut(Named<1>) -> Result<()>) -> Result<()> {
    fields(path, [Role::Item], job, visit)
}

pub(crate) fn pairs(path: &Path, job: &Job, visit: impl FnMut(Named<2>) -> Result<()>) -> Result<()> {
    fields(path, [Role::User, Role::Item], job, visit)
}
