//! Parsing text in parallel.
//!
//! The text is cut into blocks at line ends, on the guess that each is the end of a record. A parser says how much
//! of its block was whole records. Where a cut fell inside one, the next block is parsed again behind the rest.

use std::io::{self, Read};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use encoding_rs::Encoding;
use rayon::prelude::*;

use super::cutter::{Cutter, LONGEST_RECORD, Stop, Wave, Waves, terminate_text};
use super::fill::fill;
use super::{Fault, Task};
use crate::dataset::LeftOut;
use crate::error::{Error, MemoryBound, Result};
use crate::ingest::Input;
use crate::ingest::batch::{Batch, Position, Sink};
use crate::ingest::cleaning::{Cleaner, Collector};
use crate::ingest::input::snapshot::{FileSnapshot, has_grown};
use crate::ingest::input::{Opened, Stream};
use crate::text::{count, size};

/// How much of a file its layout is judged by.
const HEAD: usize = 256 << 10;
/// A block and its events then stay in the second-level cache.
const BLOCK: usize = 192 << 10;
const BLOCKS_PER_THREAD: usize = 4;
/// Torn lines are ordinary up to this many, or up to a twentieth of a file. More show that it is of another format.
const FEW_TORN: u64 = 20;

/// Files that are no text, by what they have at which byte.
const OTHER_KINDS: [(usize, &[u8], &str); 4] = [
    (257, b"ustar", "this is a tar archive; unpack it, and name the folder"),
    (0, b"ARROW1", "this is an Arrow or Feather file; save it as Parquet"),
    (0, b"SQLite format", "this is an SQLite database; export its table as CSV"),
    (0, b"\xd0\xcf\x11\xe0", "this is a spreadsheet; save it as CSV"),
];

/// Some whole lines, for a parser. Their text is that of its collector.
pub(super) struct Block<'a> {
    /// Where the text begins in the file.
    pub offset: u64,
    /// Whether the file is known to end here.
    pub is_last: bool,
    /// Working room.
    pub places: &'a mut Vec<u32>,
}

pub(super) trait Parser: Sync {
    /// What it means that the file ends inside a record.
    const UNFINISHED: &str = "a quote opens here and never closes; fix the row, or pass --no-quotes";

    /// What to do about a line that is too long.
    const TOO_LONG: &str = "";

    /// Corrects in place what writers of the format are known to get wrong.
    fn mend(_: &mut [u8]) {}

    /// How the file is being read.
    fn description(&self) -> &str;

    /// The most bytes of places, events and new names that a byte of text can give rise to.
    fn expansion(&self) -> usize;

    /// Parses the block's whole records, and returns their length.
    fn parse(&self, block: Block, out: &mut Collector) -> Result<usize, Fault>;
}

/// The lines of a text that are not blank, without the space around them.
#[inline]
pub(super) fn lines_of(text: &[u8]) -> impl Iterator<Item = &[u8]> + Clone {
    let mut start = 0;
    let ends = memchr::memchr2_iter(b'\n', b'\r', text).chain([text.len()]);
    ends.map(move |end| text[std::mem::replace(&mut start, end + 1)..end].trim_ascii()).filter(|line| !line.is_empty())
}

/// What stands between spaces and tabs.
#[inline]
pub(super) fn words_of(line: &[u8]) -> impl DoubleEndedIterator<Item = &[u8]> + Clone {
    line.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty())
}

#[inline]
pub(super) fn whole_number(word: &[u8]) -> Option<u64> {
    let is_number = (1..19).contains(&word.len()) && word.iter().all(u8::is_ascii_digit);
    is_number.then(|| word.iter().fold(0, |number, digit| 10 * number + u64::from(digit - b'0')))
}

/// An open text file.
pub(super) struct Lines<'a> {
    head: Vec<u8>,
    /// The length of the head's whole lines.
    whole: usize,
    /// The bytes of `head` that are from the file, without a line end that was added.
    head_len: usize,
    rest: Stream,
    snapshot: Option<Arc<FileSnapshot>>,
    raw_bytes: Arc<AtomicU64>,
    pub form: Form<'a>,
}

/// What is the same for every block of a file.
#[derive(Clone, Copy)]
pub(super) struct Form<'a> {
    input: &'a Input,
    pub is_converted: bool,
    line_end: u8,
}

struct Parsed {
    offset: u64,
    len: usize,
    lines: u64,
    whole: Result<usize, Fault>,
}

impl<'a> Lines<'a> {
    /// Gives nothing for a file of only white space.
    pub fn open(input: &'a Input, opened: Opened, encoding: Option<&'static Encoding>) -> Result<Option<Self>> {
        let raw_bytes = opened.raw_bytes.clone();
        let snapshot = opened.snapshot.clone();
        let (mut rest, is_converted) = opened.decoded(encoding);
        let mut head = Vec::new();
        if let Err(error) = rest.by_ref().take(HEAD as u64).read_to_end(&mut head) {
            return Err(input.unreadable(Some(1 + count_of(b'\n', &head)), error));
        }
        let line_end = if head.contains(&b'\n') || !head.contains(&b'\r') { b'\n' } else { b'\r' };
        let form = Form { input, is_converted, line_end };
        let head_len = head.len();
        if head_len < HEAD {
            terminate_text(&mut head, line_end, snapshot.as_deref()).map_err(|error| input.unreadable(None, error))?;
            if head.trim_ascii().is_empty() {
                return Ok(None);
            }
        }
        if let Some(at) = memchr::memchr(0, &head[..head.len().min(1024)]) {
            let kind =
                OTHER_KINDS.iter().find(|(at, magic, _)| head.get(*at..).is_some_and(|own| own.starts_with(magic)));
            let problem = kind
                .map_or("there is a NUL byte, so this is not text; if it is UTF-16, pass --encoding utf-16le", |own| {
                    own.2
                });
            return Err(form.error(0, &head, Fault::at(at, problem)));
        }
        let whole = memchr::memrchr(line_end, &head).map_or(0, |end| end + 1);
        Ok(Some(Self { head, whole, head_len, rest, snapshot, raw_bytes, form }))
    }

    /// The first lines of the file.
    pub fn head(&self) -> &[u8] {
        &self.head[..self.whole]
    }

    /// The same, and the start of the next.
    pub fn start(&self) -> &[u8] {
        &self.head
    }

    pub fn error_in_head(&self, fault: Fault) -> Error {
        self.form.error(0, &self.head, fault)
    }

    /// The text from byte `skip` on, in waves of blocks, with no line over `longest`.
    pub fn cut(mut self, skip: u64, [wave, block_len, longest]: [usize; 3]) -> Waves {
        self.head.truncate(self.head_len);
        let stream = Box::new(io::Cursor::new(self.head).chain(self.rest));
        Cutter {
            stream,
            raw_bytes: self.raw_bytes,
            snapshot: self.snapshot,
            line_end: self.form.line_end,
            block_len,
            wave,
            longest,
        }
        .start(skip)
    }

    /// Parses the file from where the task begins, and returns the position of its end.
    pub fn read<P: Parser>(self, parser: &P, task: &Task, sink: &mut Sink) -> Result<Position> {
        let Task { input, from: mut position, cleaner, job, .. } = *task;
        // A byte stands in the queue, in a batch and in the parser's extra text, besides what it gives rise to.
        let expansion = parser.expansion() + cleaner.expansion() + 3;
        let room = task.shares.text / expansion;
        let wave = (rayon::current_num_threads() * BLOCKS_PER_THREAD).min(room / (BLOCK / 4)).max(1);
        let (block_len, longest, form) = ((room / wave).clamp(1, BLOCK), room.clamp(HEAD, LONGEST_RECORD), self.form);
        let waves = self.cut(position.offset, [wave, block_len, longest]);
        let mut batches: Vec<Batch> = (0..wave).map(|_| Batch::default()).collect();
        // The start of a record that the last block did not finish.
        let mut unfinished = Vec::new();
        loop {
            let Wave { mut blocks, raw_bytes, stop } = waves.next();
            let is_last = blocks.is_empty() && stop.is_none();
            // Some records are known to be whole only when nothing follows them.
            blocks.extend((is_last && !unfinished.is_empty()).then(Vec::new));
            let mut end = position.offset + unfinished.len() as u64;
            let mut offsets = Vec::new();
            for (batch, text) in batches.iter_mut().zip(&mut blocks) {
                offsets.push(end);
                end += text.len() as u64;
                std::mem::swap(&mut batch.text, text);
            }
            waves.reuse(blocks);
            position.raw_bytes = raw_bytes;
            let batches = &mut batches[..offsets.len()];
            let parse = |(batch, offset)| form.parse(parser, cleaner, batch, (offset, is_last));
            let guesses: Vec<_> = batches.par_iter_mut().zip(offsets).with_max_len(1).map(parse).collect();
            for (batch, mut parsed) in batches.iter_mut().zip(guesses) {
                if !unfinished.is_empty() {
                    batch.text.truncate(parsed.len);
                    batch.text.splice(..0, unfinished.drain(..));
                    parsed = form.parse(parser, cleaner, batch, (position.offset, is_last));
                }
                let whole = parsed.whole.map_err(|fault| form.error(position.lines, &batch.text, fault))?;
                unfinished.extend_from_slice(&batch.text[whole..parsed.len]);
                let first_torn = || Some(form.line(position.lines, &batch.text, batch.events.first_torn?));
                position.first_torn_line = position.first_torn_line.or_else(first_torn);
                position.torn += batch.events.rows.of(LeftOut::TornLine);
                position.rows += batch.events.rows.read;
                position.offset = parsed.offset + whole as u64;
                position.lines += parsed.lines;
                if unfinished.len() > longest {
                    let problem = too_long("the record here, if it ever ends,", 2 * longest, longest, expansion, task);
                    return Err(Error::input(input, Some(position.lines + 1), problem));
                }
            }
            let stopped = |problem| Err(Error::input(input, Some(position.lines + 1), problem));
            let is_cut = is_last && has_grown(input.snapshot()).map_err(|error| input.unreadable(None, error))?;
            if is_cut {
                unfinished.clear();
                let line_count = count(position.lines);
                job.watch.note(&format!("{input} grew during the import, so it is cut after line {line_count}."));
            }
            match stop {
                Some(Stop::Unreadable(error)) => return Err(input.unreadable(Some(position.lines + 1), error)),
                Some(Stop::LongLine(len)) => {
                    return stopped(too_long("this line", len, longest, expansion, task) + P::TOO_LONG);
                }
                None if is_last && !unfinished.is_empty() => return stopped(P::UNFINISHED.into()),
                None if is_last => refuse_if_often_torn(position, task)?,
                None => {}
            }
            if !batches.is_empty() {
                sink(batches, position)?;
            }
            if is_last {
                return Ok(position);
            }
            // What one long line has made large must not stay so, or several would add up.
            let is_large = |batch: &&mut Batch| batch.text.len() - batch.extra.len() > 3 * block_len;
            batches.iter_mut().filter(is_large).for_each(|batch| *batch = Batch::default());
        }
    }
}

/// Describes a record of `len` bytes, each of which takes `expansion` bytes of the memory for text.
fn too_long(what: &str, len: usize, longest: usize, expansion: usize, Task { shares, job, .. }: &Task) -> String {
    if len >= LONGEST_RECORD {
        return format!("{what} is longer than the limit of {}", size(LONGEST_RECORD as u64));
    }
    // Text gets a fixed fraction of what the lists leave.
    let text_divisor = (job.memory.spare() - shares.held) / shares.text.max(1);
    let enough = job.memory.with_spare(shares.held + text_divisor * expansion * len).bytes();
    let longest = size(longest as u64);
    format!(
        "{what} is longer than {longest}, the most that this --memory allows; {}",
        MemoryBound::Lower.format_hint(enough)
    )
}

fn refuse_if_often_torn(Position { torn, rows, first_torn_line, .. }: Position, task: &Task) -> Result<()> {
    if task.settings.skip_bad_rows || torn <= FEW_TORN.max(rows / 20) {
        if let Some(line) = first_torn_line {
            task.job.watch.note(&format!(
                "{}:{line}: this is the first line that is not whole, and such lines are skipped.",
                task.input
            ));
        }
        return Ok(());
    }
    let (torn, rows) = (count(torn), count(rows));
    let problem = format!(
        "this line is not of the file's format, and nor are {torn} of its {rows} rows in all; check --format, or pass \
         --skip-bad-rows"
    );
    Err(Error::input(task.input, first_torn_line, problem))
}

impl Form<'_> {
    fn parse<P: Parser>(
        self,
        parser: &P,
        cleaner: &Cleaner,
        batch: &mut Batch,
        (offset, is_last): (u64, bool),
    ) -> Parsed {
        let len = batch.text.len();
        P::mend(&mut batch.text);
        let whole =
            fill(batch, cleaner, self.is_converted, |places, out| parser.parse(Block { offset, is_last, places }, out));
        let lines = whole.as_ref().map_or(0, |&whole| self.lines_in(&batch.text[..whole]));
        Parsed { offset, len, lines, whole }
    }

    pub fn lines_in(self, text: &[u8]) -> u64 {
        count_of(self.line_end, text)
    }

    fn line(self, lines_before: u64, text: &[u8], at: usize) -> u64 {
        lines_before + self.lines_in(&text[..at]) + 1
    }

    pub fn error(self, lines_before: u64, text: &[u8], fault: Fault) -> Error {
        Error::input(self.input, fault.at.map(|at| self.line(lines_before, text, at)), fault.problem)
    }
}

fn count_of(byte: u8, text: &[u8]) -> u64 {
    memchr::memchr_iter(byte, text).count() as u64
}
