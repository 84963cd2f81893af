//! What a reader yields: events whose names are still text.

use serde::{Deserialize, Serialize};

use crate::dataset::embedded_ids::IdLengths;
use crate::dataset::{Accounting, LeftOut};
use crate::error::Result;
use crate::store::Keyed;

/// Counts above this are refused, so that no sum of them overflows an `f32`.
pub(super) const LARGEST_COUNT: f64 = 1e18;

/// Where `part`, a piece of `text`, begins in it.
#[inline]
pub(super) fn offset(text: &[u8], part: &[u8]) -> usize {
    part.as_ptr().addr() - text.as_ptr().addr()
}

/// A name's place in its batch's text.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Span {
    pub start: u32,
    pub len: u32,
}

impl Span {
    pub const NONE: Self = Self { start: 0, len: 0 };

    #[inline]
    pub fn new(start: usize, end: usize) -> Self {
        Self { start: start as u32, len: (end - start) as u32 }
    }

    #[inline]
    pub fn of(self, text: &[u8]) -> &[u8] {
        &text[self.start as usize..][..self.len as usize]
    }

    /// The place of `part`, a piece of this span's `bytes`.
    #[inline]
    pub fn part(self, bytes: &[u8], part: &[u8]) -> Self {
        Self { start: self.start + offset(bytes, part) as u32, len: part.len() as u32 }
    }
}

/// The text that spans point into.
pub(super) struct Text<'a> {
    pub read: &'a [u8],
    /// Names that the input does not spell out. Their spans count on from the end of what was read.
    pub extra: &'a mut Vec<u8>,
    /// Whether it came from another encoding, and so has U+FFFD where the bytes made no sense.
    pub is_converted: bool,
}

impl<'a> AsMut<Text<'a>> for Text<'a> {
    fn as_mut(&mut self) -> &mut Self {
        self
    }
}

impl Text<'_> {
    #[inline(always)]
    pub fn get(&self, span: Span) -> &[u8] {
        match (span.start as usize).checked_sub(self.read.len()) {
            None => span.of(self.read),
            Some(start) => &self.extra[start..][..span.len as usize],
        }
    }

    /// The span of a piece of what was read.
    #[inline]
    pub fn span_of(&self, part: &[u8]) -> Span {
        Span::NONE.part(self.read, part)
    }

    /// The span's text, unless it is damaged.
    pub fn sound(&self, span: Span) -> Option<&str> {
        str::from_utf8(self.get(span))
            .ok()
            .filter(|text| !(text.contains('\0') || self.is_converted && text.contains('\u{fffd}')))
    }

    #[inline]
    pub fn push(&mut self, name: &[u8]) -> Span {
        self.extra.extend_from_slice(name);
        self.last(name.len())
    }

    pub fn push_number(&mut self, number: u64) -> Span {
        self.push(itoa::Buffer::new().format(number).as_bytes())
    }

    /// Appends a copy of a span to what was pushed last, and returns the two as one.
    #[inline]
    pub fn extend(&mut self, last: Span, more: Span) -> Span {
        match (more.start as usize).checked_sub(self.read.len()) {
            None => self.extra.extend_from_slice(more.of(self.read)),
            Some(start) => self.extra.extend_from_within(start..start + more.len as usize),
        }
        self.last((last.len + more.len) as usize)
    }

    /// The last `len` bytes that were pushed.
    #[inline]
    pub fn last(&self, len: usize) -> Span {
        let end = self.read.len() + self.extra.len();
        Span::new(end - len, end)
    }

    /// The span without the white space around it.
    #[inline(always)]
    pub fn trimmed(&self, span: Span) -> Span {
        let bytes = self.get(span);
        if let (Some(first), Some(last)) = (bytes.first(), bytes.last())
            && !(first.is_ascii_graphic() && last.is_ascii_graphic())
        {
            return span.part(bytes, trim_slowly(bytes));
        }
        span
    }
}

/// Spreadsheets also pad with no-break spaces, and files that were joined keep their byte-order marks.
#[cold]
fn trim_slowly(bytes: &[u8]) -> &[u8] {
    if bytes.is_ascii() {
        return bytes.trim_ascii();
    }
    let is_padding = |letter: char| letter.is_whitespace() || letter == '\u{feff}';
    str::from_utf8(bytes).map_or_else(|_| bytes.trim_ascii(), |text| text.trim_matches(is_padding).as_bytes())
}

/// A visit. With only a user or only an item, it says that the one exists.
#[derive(Clone, Copy)]
pub(super) struct Mention {
    pub user: Span,
    pub item: Span,
    pub count: f64,
}

/// A visit, numbered. Items are in order of first appearance until the dataset is written.
#[repr(C)]
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
pub(super) struct Event {
    pub user: u32,
    pub item: u32,
    pub count: f64,
}

impl Keyed for Event {
    #[inline]
    fn key(&self) -> u64 {
        self.user.into()
    }
}

/// What the rows show of the guesses and flags that they were read by.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Signs {
    /// Visits to other sites than the one that the log was taken to be of.
    pub other_sites: u64,
    /// A bit for each `--event-weight` that some row has had.
    pub weights_met: u64,
    /// The lengths of the user ids that were replaced by pseudonyms.
    pub user_id_lengths: IdLengths,
}

impl Signs {
    pub fn add(&mut self, other: Self) {
        self.other_sites += other.other_sites;
        self.weights_met |= other.weights_met;
        self.user_id_lengths.extend(other.user_id_lengths);
    }
}

/// The events of a stretch of the input.
#[derive(Default)]
pub(super) struct Events {
    pub mentions: Vec<Mention>,
    /// Items, each with a display name.
    pub labels: Vec<[Span; 2]>,
    pub rows: Accounting,
    pub signs: Signs,
    /// Where in the text the first torn line is.
    pub first_torn: Option<usize>,
    /// If not 0, the format has no user names: this many users begin here, and `user.start` counts them from 0.
    pub unnamed_users: u32,
}

impl Events {
    pub fn clear(&mut self) {
        self.mentions.clear();
        self.labels.clear();
        (self.rows, self.signs, self.first_torn, self.unnamed_users) = Default::default();
    }

    #[inline]
    pub fn declare(&mut self, user: Span, item: Span) {
        self.mentions.push(Mention { user, item, count: 0.0 });
    }

    pub fn next_unnamed_user(&mut self) -> Span {
        self.unnamed_users += 1;
        Span { start: self.unnamed_users - 1, len: 0 }
    }

    /// Counts a line of a machine-written log that its writer did not finish.
    #[cold]
    pub fn torn(&mut self, at: usize) {
        self.first_torn.get_or_insert(at);
        self.rows.leave_out(LeftOut::TornLine, 1);
    }
}

/// A thread's share of the input, with the buffers that go with it from wave to wave.
#[derive(Default)]
pub(super) struct Batch {
    pub text: Vec<u8>,
    pub events: Events,
    /// The parser's working room.
    pub places: Vec<u32>,
    pub extra: Vec<u8>,
    pub numbered: Vec<Event>,
    /// The mentions with a name that the tables did not hold when the wave began, and their places in `numbered`.
    pub misses: Vec<[u32; 2]>,
}

/// How far a reader has got: all before this has been yielded.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct Position {
    /// The rows and columns of a matrix that have been named.
    pub declared: u64,
    /// Bytes of decoded text, entries of a matrix, or rows of a Parquet file.
    pub offset: u64,
    pub lines: u64,
    pub rows: u64,
    pub torn: u64,
    pub first_torn_line: Option<u64>,
    /// Bytes of the file itself, for showing progress.
    pub raw_bytes: u64,
}

/// Takes a wave of batches, in the order of the input.
pub(super) type Sink<'a> = dyn FnMut(&mut [Batch], Position) -> Result<()> + 'a;
