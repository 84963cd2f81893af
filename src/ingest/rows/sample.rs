//! The names of a file's columns and its first rows, from which the columns' roles are found.

use std::cell::OnceCell;

use super::roles::{Role, named, plain};
use crate::text::printable;

pub(in crate::ingest) const SAMPLE_ROWS: usize = 2000;
pub(in crate::ingest) const MOST_COLUMNS: usize = 10_000;

pub(in crate::ingest) struct Sample<'a> {
    pub header: Option<Vec<String>>,
    /// Where the format names the columns, the other names that people know them by.
    pub aliases: &'a [(&'a str, &'a str)],
    /// Whether a column may first appear after these rows.
    pub is_open: bool,
    /// Whether the names are paths, in which `[]` is an array.
    pub is_nested: bool,
    /// Each is fetched when it is first asked for, since that may mean reading it.
    columns: Vec<OnceCell<Vec<String>>>,
    fetch: Box<dyn Fn(usize) -> Vec<String> + 'a>,
}

impl<'a> Sample<'a> {
    pub fn new(header: Option<Vec<String>>, width: usize, fetch: impl Fn(usize) -> Vec<String> + 'a) -> Self {
        Self {
            header,
            aliases: &[],
            is_open: false,
            is_nested: false,
            columns: vec![OnceCell::new(); width],
            fetch: Box::new(fetch),
        }
    }

    pub fn of_rows<R: AsRef<[String]>>(header: Option<Vec<String>>, width: usize, rows: &'a [R]) -> Self {
        Self::new(header, width, |column| {
            rows.iter().map(|row| row.as_ref().get(column).cloned().unwrap_or_default()).collect()
        })
    }

    pub fn width(&self) -> usize {
        self.columns.len()
    }

    /// A value for each row.
    pub fn column(&self, column: usize) -> &[String] {
        self.columns.get(column).map_or(&[], |own| own.get_or_init(|| (self.fetch)(column)))
    }

    /// Those that are not empty.
    pub fn values(&self, column: usize) -> impl Iterator<Item = &str> + Clone {
        self.column(column).iter().map(String::as_str).filter(|value| !value.is_empty())
    }

    /// Whether over half of a column's values pass a test.
    pub fn is_mostly(&self, column: usize, test: impl Fn(&str) -> bool) -> bool {
        2 * self.values(column).filter(|value| test(value)).count() > self.values(column).count()
    }

    pub fn distinct(&self, column: usize) -> usize {
        self.values(column).collect::<std::collections::HashSet<_>>().len()
    }

    pub fn name(&self, column: usize) -> Option<&str> {
        self.header.as_ref()?.get(column).map(String::as_str).filter(|name| !name.is_empty())
    }

    /// `"user"`, or `column 1`.
    pub fn label(&self, column: usize) -> String {
        self.name(column)
            .map_or_else(|| format!("column {}", column + 1), |name| format!("\"{}\"", printable(name, 40)))
    }

    pub fn list(&self, columns: impl IntoIterator<Item = usize>) -> String {
        let first =
            |column| self.header.as_deref().map_or_else(|| self.column(column).first(), |names| names.get(column));
        let label =
            |column: usize| format!("{} \"{}\"", column + 1, printable(first(column).map_or("", |name| name), 40));
        columns.into_iter().take(40).map(label).collect::<Vec<_>>().join(", ")
    }

    /// The column that a flag gives by name or by position.
    pub fn find(&self, flag: &str, given: &str) -> Result<usize, String> {
        let header = self.header.as_deref().unwrap_or_default();
        let alias = self.aliases.iter().find(|(aliases, _)| aliases.split(' ').any(|alias| alias == plain(given)));
        let found = match given.trim().parse::<usize>() {
            Ok(position) => position.checked_sub(1).filter(|&column| column < self.width()).into_iter().collect(),
            Err(_) => named(alias.map_or(given, |(_, name)| name), header),
        };
        match found[..] {
            [column] => Ok(column),
            [] => Err(format!(
                "there is no column for --{flag} \"{given}\"; the columns are {}",
                self.list(0..self.width())
            )),
            _ => Err(format!("--{flag} \"{given}\" fits the columns {}; give its position", self.list(found))),
        }
    }

    /// The same for a list, unless one column has that whole name.
    pub fn find_all(&self, flag: &str, given: &str) -> Result<Vec<usize>, String> {
        let whole = self.header.iter().flatten().position(|name| name == given && given.contains(','));
        whole.map_or_else(|| given.split(',').map(|piece| self.find(flag, piece)).collect(), |column| Ok(vec![column]))
    }

    /// Those of `free` whose names are the most usual for a role.
    pub(super) fn usual(&self, role: Role, free: impl IntoIterator<Item = usize>) -> Vec<usize> {
        let ranked: Vec<_> =
            free.into_iter().filter_map(|column| Some((role.rank(self.name(column)?)?, column))).collect();
        let best = ranked.iter().map(|&(rank, _)| rank).min();
        ranked.into_iter().filter(|&(rank, _)| Some(rank) == best).map(|(_, column)| column).collect()
    }

    /// Adds a column that these rows lack.
    pub(super) fn suppose(&mut self, name: &str) {
        self.header.iter_mut().for_each(|header| header.push(name.trim().into()));
        self.columns.push(Vec::new().into());
    }
}
