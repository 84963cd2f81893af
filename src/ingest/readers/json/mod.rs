//! JSON Lines, and JSON that is an array or a stream of objects. A column is a path, such as `events[].page.url`.

mod mend;
mod pick;
mod survey;

use pick::{Level, Unreadable};
use serde::de::IgnoredAny;
use serde_json::Deserializer;

use super::fill::is_text;
use super::lines::{Block, Parser, lines_of};
use super::{Fault, Task};
use crate::ingest::batch::Span;
use crate::ingest::cleaning::Collector;
use crate::ingest::rows::Plan;

const MOST_DEPTH: usize = 100;

pub(super) struct Json {
    plan: Plan,
    paths: Level,
    width: usize,
    /// Whether a record may take several lines, or share one.
    is_document: bool,
    is_array: bool,
}

/// Whether a line begins as an object does.
pub(super) fn is_record(line: &[u8]) -> bool {
    line.strip_prefix(b"{").is_some_and(|rest| rest.trim_ascii_start().starts_with(b"\"")) && line.contains(&b':')
}

/// Whether the text begins with an array of objects, or with an object that is spread over lines.
pub(super) fn begins_document(text: &[u8]) -> bool {
    let text = text.trim_ascii_start();
    match text.strip_prefix(b"[") {
        Some(rest) => is_record(rest.trim_ascii_start()),
        None => lines_of(text).next() == Some(b"{") && is_record(text),
    }
}

/// The next record of a document, from `at` on, or nothing where the text ends first. `at` is left at its start.
fn next_record<'a>(text: &'a [u8], at: &mut usize) -> Result<Option<&'a [u8]>, Fault> {
    *at += text[*at..].iter().take_while(|byte| byte.is_ascii_whitespace() || b",[]".contains(byte)).count();
    let mut values = Deserializer::from_slice(&text[*at..]).into_iter::<IgnoredAny>();
    match values.next() {
        Some(Ok(_)) => Ok(Some(&text[*at..][..values.byte_offset()])),
        Some(Err(error)) if !error.is_eof() => {
            let problem = error.to_string();
            Err(Fault::at(
                *at,
                format!("the record here is not JSON: {}", problem.split(" at line").next().unwrap_or("")),
            ))
        }
        _ => Ok(None),
    }
}

/// Refuses a record that is nested past the limit. Most are too short to be.
#[inline]
fn check_depth(record: &[u8], at: usize) -> Result<(), Fault> {
    if record.len() <= 2 * MOST_DEPTH || memchr::memchr2_iter(b'{', b'[', record).nth(MOST_DEPTH).is_none() {
        return Ok(());
    }
    let (mut depth, mut is_in_string, mut bytes) = (0usize, false, record.iter());
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => drop(bytes.next()),
            b'"' => is_in_string = !is_in_string,
            b'{' | b'[' if !is_in_string => depth += 1,
            b'}' | b']' if !is_in_string => depth = depth.saturating_sub(1),
            _ => {}
        }
        if depth > MOST_DEPTH {
            return Err(Fault::at(at, format!("the JSON here is nested deeper than the limit of {MOST_DEPTH}")));
        }
    }
    Ok(())
}

impl Json {
    /// `start` may end inside a record.
    pub fn new(start: &[u8], task: &Task) -> Result<Self, Fault> {
        let (is_document, is_array, mut start) =
            (begins_document(start), start.trim_ascii_start().starts_with(b"["), start.to_vec());
        mend::mend(&mut start);
        let columns = survey::columns(&start, is_document)?;
        let mut sample = columns.sample();
        let mut plan = Plan::new(&mut sample, None, task.settings, task.cleaner).map_err(Fault::of_file)?;
        plan.description = format!("JSON; {}", plan.description);
        let needed: Vec<_> =
            plan.needed().into_iter().map(|column| (sample.name(column).unwrap_or_default(), column)).collect();
        Ok(Self {
            paths: Level::of(&needed, sample.width(), plan.count_column()).map_err(Fault::of_file)?,
            plan,
            width: sample.width(),
            is_document,
            is_array,
        })
    }
}

impl Parser for Json {
    const UNFINISHED: &str = "the record that begins here never ends; the file may be truncated";

    const TOO_LONG: &str = "; if it is an array, `jq -c '.[]'` puts each record on a line";

    fn mend(text: &mut [u8]) {
        mend::mend(text);
    }

    fn description(&self) -> &str {
        &self.plan.description
    }

    fn expansion(&self) -> usize {
        // In an array `1,` gives a mention, an event and a miss; and otherwise `{"a":1,"b":1}` does.
        self.plan.expansion() + if self.paths.expands() { 24 } else { 4 }
    }

    fn parse(&self, block: Block, out: &mut Collector) -> Result<usize, Fault> {
        let (text, mut found, mut fields) =
            (out.text.read, vec![None; self.width + MOST_DEPTH], vec![Span::NONE; self.width]);
        // Checked here at once, it need not be for each value.
        let checked = str::from_utf8(text).ok();
        let mut take = |record, out: &mut Collector| {
            let at = out.text.span_of(record).start as usize;
            check_depth(record, at)?;
            let mut row = |fields: Result<&[Span], String>, out: &mut Collector| {
                fields.and_then(|fields| self.plan.take(fields, out)).or_else(|problem| out.malformed(at, problem))
            };
            let outcome = match checked.and_then(|text| text.get(at..at + record.len())) {
                Some(json) => {
                    self.paths.for_each_row(Deserializer::from_str(json), &mut found, &mut fields, out, &mut row)
                }
                None => {
                    self.paths.for_each_row(Deserializer::from_slice(record), &mut found, &mut fields, out, &mut row)
                }
            };
            match outcome {
                Ok(()) => {}
                Err(Unreadable::Row(fault)) => return Err(fault),
                Err(Unreadable::Json(error)) if !error.is_eof() && !is_text(record, false) => {
                    return Err(Fault::of_encoding(at, record, false));
                }
                Err(Unreadable::Json(error)) if error.to_string().starts_with("trailing comma") => {
                    out.malformed(at, "JSON allows no comma after the last field or element")?;
                }
                Err(Unreadable::Json(_)) => out.events.torn(at),
            }
            Ok(())
        };
        if !self.is_document {
            // A comma may be left from an array that the lines were cut from.
            return lines_of(text)
                .try_for_each(|line| take(line.strip_suffix(b",").unwrap_or(line), out))
                .map(|()| text.len());
        }
        let (mut at, mut end) = (0, 0);
        while let Some(record) = next_record(text, &mut at)? {
            take(record, out)?;
            (at, end) = (at + record.len(), at + record.len());
        }
        // What follows the last record is held back, so that the end of the file shows whether the array is closed.
        match block.is_last && at == text.len() {
            true if self.is_array && !text[end..].contains(&b']') => {
                Err(Fault::at(end, "the array never closes; the file may be truncated"))
            }
            true => Ok(at),
            false if at == text.len() => Ok(end),
            false => Ok(at),
        }
    }
}
