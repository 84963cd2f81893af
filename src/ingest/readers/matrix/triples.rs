//! Matrix Market and the UCI bag of words: a head with the shape, and then a line of row, column and count for each
//! entry, from 1.

use super::{Axes, account};
use crate::error::Result;
use crate::ingest::batch::{Sink, offset};
use crate::ingest::cleaning::Collector;
use crate::ingest::readers::lines::{Block, Lines, Parser, lines_of, whole_number, words_of};
use crate::ingest::readers::{Fault, Task};
use crate::ingest::rows::count;
use crate::ingest::{Decimal, Format};
use crate::text::{count as shown, counted, quoted};

#[derive(Clone, Copy)]
struct Head {
    shape: [u64; 2],
    entries: u64,
    /// Where the first entry may begin.
    end: u64,
    has_counts: bool,
    /// In a symmetric matrix, the factor between an entry and its mirror image.
    mirror: Option<f64>,
}

struct Triples {
    head: Head,
    axes: Axes,
}

impl Head {
    fn of_market(text: &[u8]) -> Result<Self, Fault> {
        let banner = String::from_utf8_lossy(lines_of(text).next().unwrap_or_default()).to_lowercase();
        let refuse = |problem: &str| Err(Fault::at(0, problem));
        let (field, mirror) = match banner.trim_start_matches('%').split_whitespace().collect::<Vec<_>>()[..] {
            [_, "matrix", "array", ..] => {
                return refuse("this matrix is dense; save it as a sparse one, in the coordinate format");
            }
            [_, _, _, "complex", ..] => return refuse("this matrix is of complex numbers, which are no counts"),
            ["matrixmarket", "matrix", "coordinate", field, "general"] => (field, None),
            ["matrixmarket", "matrix", "coordinate", field, "symmetric" | "hermitian"] => (field, Some(1.0)),
            ["matrixmarket", "matrix", "coordinate", field, "skew-symmetric"] => (field, Some(-1.0)),
            _ => return refuse("the first line must be like `%%MatrixMarket matrix coordinate real general`"),
        };
        let line = lines_of(text).find(|line| !line.starts_with(b"%")).unwrap_or(&text[..0]);
        let at = offset(text, line);
        match words_of(line).map(whole_number).collect::<Vec<_>>()[..] {
            [Some(rows), Some(columns), Some(entries)] if mirror.is_none() || rows == columns => {
                Ok(Self { shape: [rows, columns], entries, end: at as u64 + 1, has_counts: field != "pattern", mirror })
            }
            _ => Err(Fault::at(at, "this line must give the rows, the columns and the entries of the matrix")),
        }
    }

    fn of_bag(text: &[u8]) -> Result<Self, Fault> {
        let lines: Vec<_> = lines_of(text).take(3).collect();
        match lines.iter().copied().map(whole_number).collect::<Vec<_>>()[..] {
            [Some(rows), Some(columns), Some(entries)] => Ok(Self {
                shape: [rows, columns],
                entries,
                end: offset(text, lines[2]) as u64 + 1,
                has_counts: true,
                mirror: None,
            }),
            _ => Err(Fault::at(0, "the first three lines must give the numbers of documents, words and entries")),
        }
    }
}

pub(in crate::ingest::readers) fn is_bag_of_words(text: &[u8]) -> bool {
    let entries = || lines_of(text).skip(3).take(20);
    let is_entry = |line| words_of(line).count() == 3 && words_of(line).all(count::is_number);
    Head::of_bag(text).is_ok() && entries().next().is_some() && entries().all(is_entry)
}

pub(in crate::ingest::readers) fn read(task: &Task, lines: Lines, format: Format, sink: &mut Sink) -> Result<()> {
    let (head, kind, first) = match format {
        Format::Mtx => (Head::of_market(lines.head()), "a Matrix Market file", 0),
        _ => (Head::of_bag(lines.head()), "a bag of words", 1),
    };
    let head = head.map_err(|fault| lines.error_in_head(fault))?;
    let axes = Axes::new(kind, first, Some(head.shape[1]), task)?;
    let task = axes.declare(head.shape, task, sink)?;
    match lines.read(&Triples { head, axes }, &task, sink)?.rows {
        found if found == head.entries || task.settings.skip_bad_rows => Ok(()),
        found => Err(task.error(format!(
            "its head says that it has {}, and it has {}; it may be truncated (--skip-bad-rows takes it as it is)",
            counted(head.entries, "cell"),
            shown(found)
        ))),
    }
}

impl Triples {
    #[inline]
    fn entry(&self, line: &[u8]) -> Result<([u64; 2], f64), String> {
        let (mut words, Head { shape, has_counts, .. }) = (words_of(line), self.head);
        let mut index = |limit: u64| words.next().and_then(whole_number).filter(|index| (1..=limit).contains(index));
        let place = index(shape[0]).zip(index(shape[1])).map(|(row, column)| [row - 1, column - 1]);
        match (place, words.next(), words.next()) {
            (Some(place), Some(count), None) if has_counts => {
                Ok((place, count::parse(count, Some(Decimal::Point), b' ')?))
            }
            (Some(place), None, _) if !has_counts => Ok((place, 1.0)),
            _ => {
                Err(format!("{} is no entry of a matrix of {} by {}, counted from 1", quoted(line), shape[0], shape[1]))
            }
        }
    }
}

impl Parser for Triples {
    fn description(&self) -> &str {
        &self.axes.description
    }

    fn expansion(&self) -> usize {
        // `1 2` with its line end is four bytes, and may give two mentions with their names.
        26 + self.axes.longest_name()
    }

    fn parse(&self, block: Block, out: &mut Collector) -> Result<usize, Fault> {
        let (text, mut last) = (out.text.read, None);
        for line in lines_of(text).filter(|line| !line.starts_with(b"%")) {
            let at = offset(text, line);
            match self.entry(line) {
                _ if block.offset + (at as u64) < self.head.end => {}
                Err(problem) => out.malformed(at, problem)?,
                Ok(([row, column], count)) => {
                    let mut outcome = self.axes.visit([row, column], count, &mut last, out);
                    if let Some(factor) = self.head.mirror.filter(|_| row != column) {
                        outcome = self.axes.visit([column, row], factor * count, &mut last, out).or(outcome);
                    }
                    account(outcome, out);
                }
            }
        }
        Ok(text.len())
    }
}
