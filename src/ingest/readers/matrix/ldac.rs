//! LDA-C: a line for each user, with its number of items and then `item:count` for each, from 0.

use super::Axes;
use crate::dataset::MOST_IDS;
use crate::error::Result;
use crate::ingest::Decimal;
use crate::ingest::batch::Sink;
use crate::ingest::cleaning::Collector;
use crate::ingest::readers::lines::{Block, Lines, Parser, lines_of, whole_number, words_of};
use crate::ingest::readers::{Fault, Task};
use crate::ingest::rows::count;
use crate::text::{counted, quoted};

struct Ldac(Axes);

/// Visits the pairs of a line, whose items must be under `limit`.
#[inline]
fn for_each_pair(line: &[u8], limit: u64, mut visit: impl FnMut(u64, f64)) -> Result<(), String> {
    let (mut words, mut found) = (words_of(line), 0);
    let stated = words.next().unwrap_or_default();
    for word in words {
        let (item, count) = word.split_at(memchr::memchr(b':', word).unwrap_or(0));
        let unreadable = || format!("{} is not item:count, with an item under {limit}", quoted(word));
        let item = whole_number(item).filter(|&item| item < limit).ok_or_else(unreadable)?;
        visit(item, count::parse(&count[1..], Some(Decimal::Point), b' ')?);
        found += 1;
    }
    match whole_number(stated) == Some(found) {
        true => Ok(()),
        false => Err(format!("the line begins with {}, and has {}", quoted(stated), counted(found, "pair"))),
    }
}

pub(in crate::ingest::readers) fn fits(line: &[u8]) -> bool {
    line.contains(&b':') && for_each_pair(line, MOST_IDS, |_, _| ()).is_ok()
}

pub(in crate::ingest::readers) fn read(task: &Task, lines: Lines, sink: &mut Sink) -> Result<()> {
    task.allow_unnamed_users().map_err(|fault| lines.error_in_head(fault))?;
    let axes = Axes::new("an LDA-C file", 0, None, task)?;
    let task = axes.declare([0, axes.words().unwrap_or(0)], task, sink)?;
    lines.read(&Ldac(axes), &task, sink).map(drop)
}

impl Parser for Ldac {
    fn description(&self) -> &str {
        &self.0.description
    }

    fn expansion(&self) -> usize {
        // `0` with its line end is two bytes, and gives a user.
        36 + self.0.longest_name() / 2
    }

    fn parse(&self, _: Block, out: &mut Collector) -> Result<usize, Fault> {
        let (text, mut items) = (out.text.read, Vec::new());
        for line in lines_of(text) {
            items.clear();
            let push = |item, count| items.push((self.0.item(item, out), count));
            match for_each_pair(line, self.0.words().unwrap_or(MOST_IDS), push) {
                Ok(()) => out.list(None, items.iter().copied()),
                Err(problem) => {
                    out.malformed(out.text.span_of(line).start as usize, problem)?;
                    out.pass_over_unnamed_user();
                }
            }
        }
        Ok(text.len())
    }
}
