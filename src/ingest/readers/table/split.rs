//! Finding a table's delimiter, by how well each splits its first lines.

use std::collections::HashMap;

use super::Dialect;
use crate::ingest::batch::Text;
use crate::ingest::readers::Fault;
use crate::ingest::readers::lines::lines_of;
use crate::ingest::rows::{MOST_COLUMNS, Role, SAMPLE_ROWS};
use crate::ingest::{Format, Settings};

const DELIMITERS: &[u8] = b",\t;|";
/// These stand inside values too often to be tried unless the others fail.
const RUN_DELIMITERS: &[u8] = b": ";
/// A header is looked for among this many rows.
const MOST_TITLE_ROWS: usize = 20;

pub(super) struct Row {
    pub at: usize,
    pub fields: Vec<String>,
}

impl AsRef<[String]> for Row {
    fn as_ref(&self) -> &[String] {
        &self.fields
    }
}

impl Row {
    pub fn filled(&self) -> usize {
        self.fields.iter().filter(|field| !field.is_empty()).count()
    }
}

/// The first rows, as one delimiter splits them.
pub(super) struct Split {
    pub dialect: Dialect,
    pub rows: Vec<Row>,
    /// The row that names both the user and the item.
    pub named_header: Option<usize>,
    /// Whether some field is in quotes, and none has a quote without being so: as a writer of CSV would have it.
    pub is_quoted_well: bool,
    /// Whether a field begins with a quote that does not enclose it.
    has_stray_quote: bool,
    /// What stopped the reading, if that was not the end of the sample.
    fault: Option<Fault>,
}

impl Split {
    pub fn new(head: &[u8], dialect: Dialect, settings: &Settings) -> Self {
        let (mut rows, mut fields, mut extra) = (Vec::new(), 0, Vec::new());
        let (mut has_quoted, mut has_bare_quote, mut has_stray_quote) = (false, false, false);
        let mut text = Text { read: head, extra: &mut extra, is_converted: false };
        let outcome = dialect.for_each_record(&mut Vec::new(), &mut text, |record, text| {
            if record.fields.len() > MOST_COLUMNS {
                return Err(Fault::at(record.at, "the row has more than the limit of 10,000 columns"));
            }
            for &field in record.fields.iter().filter(|_| dialect.delimiter == b'\t') {
                let start = field.start as usize;
                let is_quoted = start >= head.len() || head[..start].ends_with(b"\"");
                has_quoted |= is_quoted;
                has_bare_quote |= !is_quoted && text.get(field).contains(&b'"');
                has_stray_quote |= !is_quoted && text.get(field).starts_with(b"\"");
            }
            if rows.len() < SAMPLE_ROWS && fields < 2 * MOST_COLUMNS && !record.is_blank_from(0, text) {
                rows.push(Row { at: record.at, fields: record.strings(text) });
                fields += record.fields.len();
            }
            Ok(())
        });
        let names_both = |row: &Row| {
            row.filled() > 1 && [Role::User, Role::Item].iter().all(|role| role.is_named_in(&row.fields, settings))
        };
        let named_header = rows.iter().take(MOST_TITLE_ROWS).position(names_both);
        Self {
            dialect,
            named_header,
            rows,
            is_quoted_well: has_quoted && !has_bare_quote,
            has_stray_quote,
            fault: outcome.err(),
        }
    }

    /// The number of rows of the most usual width over one field, and that width.
    pub fn usual_width(&self) -> (usize, usize) {
        let mut rows_by_width = HashMap::new();
        for row in self.rows.iter().filter(|row| row.filled() > 1) {
            *rows_by_width.entry(row.fields.len()).or_insert(0) += 1;
        }
        rows_by_width.into_iter().map(|(width, rows)| (rows, width)).max().unwrap_or_default()
    }

    /// The better the delimiter fits, the greater: by a known header, by rows of one width, and by that width.
    fn fit(&self) -> (bool, (usize, usize)) {
        (self.named_header.is_some(), self.usual_width())
    }

    /// Many programs write tabs with no quoting at all.
    fn by(head: &[u8], dialect: Dialect, settings: &Settings) -> Self {
        let split = Self::new(head, dialect, settings);
        let is_unquoted =
            dialect.delimiter == b'\t' && dialect.quotes && (split.has_stray_quote || split.fault.is_some());
        if is_unquoted { Self::new(head, Dialect { quotes: false, ..dialect }, settings) } else { split }
    }

    pub fn best(head: &[u8], settings: &Settings) -> Result<Self, Fault> {
        let given = settings.delimiter.or((settings.format == Some(Format::Tsv)).then_some(b'\t'));
        let split =
            |runs, &delimiter| Self::by(head, Dialect { delimiter, quotes: !settings.no_quotes, runs }, settings);
        let is_there = |delimiter: &&u8| given.is_some() || head.contains(delimiter);
        let tried = given.as_ref().map_or(DELIMITERS, std::slice::from_ref);
        let mut splits: Vec<_> = tried.iter().filter(is_there).map(|delimiter| split(false, delimiter)).collect();
        splits.sort_by_cached_key(|split| std::cmp::Reverse(split.fit()));
        if let [best, second, ..] = &splits[..]
            && best.fit().1.0 > 0
            && second.fit() == best.fit()
        {
            let [a, b] = [best, second].map(|split| char::from(split.dialect.delimiter));
            return Err(Fault::of_file(format!(
                "either {a:?} or {b:?} could separate the fields; choose with --delimiter"
            )));
        }
        let mut best = splits.into_iter().next().unwrap_or_else(|| Self::new(b"", Dialect::LINES, settings));
        let has_most_lines = |text: &[u8]| {
            let lines = || lines_of(head).take(SAMPLE_ROWS);
            2 * lines().filter(|line| memchr::memmem::find(line, text).is_some()).count() > lines().count()
        };
        for delimiter in RUN_DELIMITERS {
            let (is_named, (rows, _)) = best.fit();
            let is_wanted = match given {
                Some(given) => given == *delimiter && has_most_lines(&[given, given]),
                None => {
                    !is_named
                        && 2 * rows <= best.rows.len()
                        && has_most_lines(if *delimiter == b':' { b"::" } else { b" " })
                }
            };
            let fits = |runs: &Self| {
                runs.fit().1.0 >= rows.max(1) && (runs.fit().0 || 10 * runs.fit().1.0 >= 8 * runs.rows.len())
            };
            if let Some(runs) = is_wanted.then(|| split(true, delimiter)).filter(fits) {
                best = runs;
            }
        }
        if best.fit().1.0 == 0 {
            let advice = "no line has two fields; if each line lists one user's items, pass --format baskets, or \
                          --format adjacency if it begins with the user; for another separator, pass --delimiter";
            return Err(best.fault.unwrap_or(Fault::at(0, advice)));
        }
        Ok(best)
    }
}

/// For a file whose rows need not be of one width: the delimiter that most lines have.
pub(in crate::ingest::readers) fn dialect_of_list(head: &[u8]) -> Dialect {
    let lines_with = |mark: &u8| lines_of(head).filter(|line| line.contains(mark)).count();
    Dialect::of(b";,\t".iter().copied().max_by_key(lines_with).unwrap_or(b','), true)
}
