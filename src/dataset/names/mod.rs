//! Name tables: the names in order of id, the place of every 64th, and an index from name to id.

mod close;
mod interner;
mod join;
mod labels;
mod writer;

use std::borrow::Cow;
use std::sync::Arc;

pub(crate) use close::Closest;
pub(crate) use interner::{ABSENT, Interner};
pub(crate) use join::{JOINING_MEMORY, join};
pub use labels::Labels;
pub(crate) use writer::NameLog;
use xxhash_rust::xxh3::xxh3_64;

use crate::error::{Error, Result};
use crate::job::Job;
use crate::store::{HUGE_PAGE, Mapped, Sealed, Source, Window, shed_memory};

/// A name's length is stored in two bytes.
pub const LONGEST_NAME: usize = u16::MAX as usize;
/// The table holds the place of one name in this many.
const LANDMARK: u64 = 64;
/// [`Names::get`] reads up to this many bytes in one call. It seeks through a longer run of names, which may take 4 MiB.
const MAX_RUN_READ_BYTES: u64 = 64 << 10;
/// How much of the text a cursor maps at a time.
const WINDOW: usize = 512 << 10;
/// The memory that a cursor takes, with the checksum blocks at either end of its window.
pub(crate) const CURSOR_MEMORY: usize = WINDOW + (128 << 10);

fn index_hash(name: &[u8]) -> u32 {
    xxh3_64(name) as u32
}

/// The names of a dataset's or a model's users, or of its items.
pub struct Names {
    file: Mapped<Arc<Sealed>>,
    count: u64,
    text_len: u64,
}

impl Names {
    pub(crate) fn open(file: Arc<Sealed>) -> Result<Self> {
        let Text { count, len: text_len, .. } = Text::of_table((&*file, file.len()))?;
        Ok(Self { file: Mapped::new(file, 0, &mut 0)?, count, text_len })
    }

    /// The same names, for many lookups. They are mapped whole, and taken from `room`, if they fit.
    pub(crate) fn at_hand(&self, room: &mut usize) -> Result<Self> {
        Ok(Self { file: Mapped::new(self.file.file.clone(), self.file().len(), room)?, ..*self })
    }

    pub fn len(&self) -> u64 {
        self.count
    }

    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    pub(crate) fn file(&self) -> &Sealed {
        &self.file.file
    }

    pub(crate) fn text(&self) -> Text<'_> {
        Text { file: self.file(), len: self.text_len, count: self.count }
    }

    /// Reads the names in order of id.
    pub fn cursor(&self) -> Cursor<'_> {
        self.text().cursor()
    }

    /// Entry `at` of the numbers that follow the text: first the landmarks, then the index.
    fn number(&self, at: u64) -> Result<u64> {
        let mut number = 0;
        self.file.read_at(self.text_len.next_multiple_of(8) + 8 * at, bytemuck::bytes_of_mut(&mut number))?;
        Ok(number)
    }

    pub fn get(&self, id: u32) -> Result<String> {
        if u64::from(id) >= self.count {
            return Err(Error::Invalid(format!("there is no name number {id}")));
        }
        let (run, runs) = (u64::from(id) / LANDMARK, self.count.div_ceil(LANDMARK));
        let (start, end) = (self.number(run)?, if run + 1 < runs { self.number(run + 1)? } else { self.text_len });
        let mut range = start..end;
        let mut skip_count = u64::from(id) % LANDMARK;
        if end - start > MAX_RUN_READ_BYTES {
            range.start = (0..skip_count).try_fold(start, |offset, _| self.find_name_end(offset))?;
            range.end = self.find_name_end(range.start)?;
            skip_count = 0;
        }
        let window = Window::copy(&self.file, range.start, (range.end - range.start) as usize)?;
        let mut cursor = Cursor { start: range.start, window: Some(window), ..self.cursor() };
        for _ in 0..skip_count {
            cursor.next_bytes()?;
        }
        cursor.next_name().map(str::to_owned)
    }

    /// Returns the offset just past the name whose length prefix is at `offset`.
    fn find_name_end(&self, offset: u64) -> Result<u64> {
        let mut prefix = [0; 2];
        self.file.read_at(offset, &mut prefix)?;
        Ok(offset + 2 + u64::from(u16::from_le_bytes(prefix)))
    }

    /// Whether the two tables have the same names in the same order.
    pub(crate) fn is_same_as(&self, other: &Names) -> bool {
        self.file().seal() == other.file().seal()
    }

    pub fn find(&self, name: &str) -> Result<Option<u32>> {
        let (hash, index) = (index_hash(name.as_bytes()), self.count.div_ceil(LANDMARK));
        let (mut low, mut high) = (0, self.count);
        while low < high {
            let middle = low.midpoint(high);
            if (self.number(index + middle)? as u32) < hash { low = middle + 1 } else { high = middle }
        }
        for at in low..self.count {
            let [found, id]: [u32; 2] = bytemuck::cast(self.number(index + at)?);
            if found != hash {
                break;
            }
            if self.get(id)? == name {
                return Ok(Some(id));
            }
        }
        Ok(None)
    }

    /// For looking up items by the million: holds as many of the first names as fit in `memory`.
    pub(crate) fn most_visited(&self, memory: usize) -> Result<Cached<'_>> {
        let (mut cached, mut cursor) = (Cached { names: self, text: String::new(), starts: vec![0] }, self.cursor());
        let memory = memory.min(u32::MAX as usize - LONGEST_NAME);
        while cached.starts.len() as u64 <= self.count && cached.text.len() + 4 * cached.starts.len() < memory {
            cached.text.push_str(cursor.next_name()?);
            cached.starts.push(cached.text.len() as u32);
        }
        Ok(cached)
    }

    /// For each of these names, its id in `other`, or `u32::MAX`. Takes as many of `other`'s names at a time as
    /// `memory` holds, besides the result.
    pub(crate) fn ids_in(&self, other: &Names, memory: usize, job: &Job) -> Result<Vec<u32>> {
        if self.is_same_as(other) {
            return Ok((0..self.count as u32).collect());
        }
        // The table may fill the budget, and is often made at the end of a stage, when the most code is resident.
        shed_memory();
        let room = memory.saturating_sub(2 * CURSOR_MEMORY + HUGE_PAGE).max(1 << 20);
        let mut ids = vec![ABSENT; self.count as usize];
        let (mut theirs, mut first) = (other.cursor(), 0);
        let mut waiting: Option<Vec<u8>> = None;
        while first < other.count {
            let mut table = Interner::new(room)?;
            if let Some(name) = waiting.take() {
                table.intern(&name)?;
            }
            while waiting.is_none() && first + table.len() < other.count {
                let name = theirs.next_bytes()?;
                if table.intern(name)? == ABSENT {
                    waiting = Some(name.to_owned());
                }
            }
            let mut ours = self.cursor();
            for id in &mut ids {
                match table.get(ours.next_bytes()?) {
                    ABSENT => {}
                    found => *id = first as u32 + found,
                }
            }
            first += table.len();
            job.stop_if_overdue()?;
        }
        Ok(ids)
    }
}

pub(crate) struct Cached<'a> {
    names: &'a Names,
    text: String,
    starts: Vec<u32>,
}

impl Cached<'_> {
    pub fn get(&self, id: u32) -> Result<Cow<'_, str>> {
        match self.starts.get(id as usize..id as usize + 2) {
            Some(&[start, end]) => Ok(self.text[start as usize..end as usize].into()),
            _ => self.names.get(id).map(Cow::Owned),
        }
    }
}

/// Names one after another, each behind its length, at the start of a file.
#[derive(Clone, Copy)]
pub(crate) struct Text<'a> {
    file: &'a dyn Source,
    len: u64,
    pub count: u64,
}

impl<'a> Text<'a> {
    /// Of a whole name table of so many bytes.
    pub fn of_table((file, bytes): (&'a dyn Source, u64)) -> Result<Self> {
        let mut trailer = [0u64; 2];
        file.read_at(bytes.saturating_sub(16), bytemuck::bytes_of_mut(&mut trailer))?;
        Ok(Self { file, count: trailer[0], len: trailer[1] })
    }

    pub fn len(self) -> u64 {
        self.len
    }

    pub fn cursor(self) -> Cursor<'a> {
        Cursor { text: self, window: None, start: 0, at: 0, step: WINDOW }
    }
}

pub struct Cursor<'a> {
    text: Text<'a>,
    window: Option<Window>,
    /// Where the window begins in the text.
    start: u64,
    at: usize,
    step: usize,
}

impl Cursor<'_> {
    #[inline]
    fn take(&mut self, len: usize) -> Result<&[u8]> {
        if self.window.as_ref().is_none_or(|window| window.len() < self.at + len) {
            self.slide(len)?;
        }
        self.at += len;
        Ok(&self.window.as_deref().unwrap_or_default()[self.at - len..self.at])
    }

    #[cold]
    fn slide(&mut self, needed: usize) -> Result<()> {
        (self.start, self.at, self.window) = (self.start + self.at as u64, 0, None);
        let left = self.text.len - self.start;
        if left < needed as u64 {
            return Err(Error::damaged(self.text.file.path(), "it has too few names"));
        }
        self.window = Some(self.text.file.window(self.start, left.min(self.step.max(needed) as u64) as usize)?);
        Ok(())
    }

    #[inline]
    pub(crate) fn next_bytes(&mut self) -> Result<&[u8]> {
        let len: u16 = bytemuck::pod_read_unaligned(self.take(2)?);
        self.take(len.into())
    }

    /// The next names, of which there must be some. Sets `spans` to the start and end of up to `most` in the text returned.
    pub(crate) fn next_wave(&mut self, most: usize, spans: &mut Vec<[u32; 2]>) -> Result<&[u8]> {
        let first = self.next_bytes()?.len();
        let (text, mut at) = (self.window.as_deref().unwrap_or_default(), self.at);
        spans.clear();
        spans.push([(at - first) as u32, at as u32]);
        while let Some(&[low, high]) = text.get(at..at + 2).filter(|_| spans.len() < most) {
            let end = at + 2 + usize::from(u16::from_le_bytes([low, high]));
            if end > text.len() {
                break;
            }
            spans.push([at as u32 + 2, end as u32]);
            at = end;
        }
        self.at = at;
        Ok(text)
    }

    /// The next name. Reading past the last is an error.
    pub fn next_name(&mut self) -> Result<&str> {
        let file = self.text.file;
        str::from_utf8(self.next_bytes()?).map_err(|error| Error::damaged(file.path(), error))
    }
}
