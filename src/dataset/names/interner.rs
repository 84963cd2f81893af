//! A hash table from name to id that stays within a fixed amount of memory.
//!
//! It is our own because an import spends most of its time waiting for this table, and a general one cannot be
//! asked to fetch the entries of many names at once.

use std::hash::{BuildHasher, Hasher};

use crate::dataset::MOST_IDS;
use crate::error::Result;
use crate::store::{Pages, prefetch};

/// The id of a name that is not in the table.
pub(crate) const ABSENT: u32 = u32::MAX;

/// An entry is the id in 4 bytes, the name's length in 2, and the name.
const ENTRY_HEAD: usize = 6;
/// Names whose slots, and then whose entries, are fetched together.
const GROUP: usize = 64;
/// Address space for the entries, which costs nothing until it is used. Past this they move, to twice the room.
const FIRST_ENTRIES: usize = 256 << 20;

pub(crate) struct Interner {
    hasher: foldhash::fast::RandomState,
    /// Open addressing. A slot is 0, or the top of a name's hash above its entry's place.
    slots: Pages<u64>,
    entries: Pages<u8>,
    /// Where the next entry goes.
    end: usize,
    len: u64,
    memory: usize,
    is_closed: bool,
}

impl Interner {
    /// `memory` is the most that the table will ever be allowed.
    pub fn new(memory: usize) -> Result<Self> {
        let (hasher, slots, entries) =
            (Default::default(), Pages::zeroed(64)?, Pages::zeroed(memory.min(FIRST_ENTRIES))?);
        // No entry is at place 0, so that no used slot is 0.
        Ok(Self { hasher, slots, entries, end: 1, len: 0, memory, is_closed: false })
    }

    /// Gives an empty table the shape of an earlier one, which took `used` for `names` of `text` bytes in a name log.
    pub fn shape_like(&mut self, used: usize, names: u64, text: u64) -> Result<()> {
        let entries = 1 + text as usize + (ENTRY_HEAD - 2) * names as usize;
        (self.slots, self.entries) =
            (Pages::zeroed((used - entries) / 8)?, Pages::zeroed(entries.max(self.entries.len()))?);
        Ok(())
    }

    pub fn len(&self) -> u64 {
        self.len
    }

    pub fn memory_used(&self) -> usize {
        size_of_val(&*self.slots) + self.end
    }

    pub fn allow(&mut self, memory: usize) {
        self.memory = memory;
    }

    /// Refuses all new names from now on.
    pub fn close(&mut self) {
        self.is_closed = true;
    }

    #[inline]
    fn hash(&self, name: &[u8]) -> u64 {
        let mut hasher = self.hasher.build_hasher();
        hasher.write(name);
        hasher.finish()
    }

    #[inline]
    fn entry(entries: &[u8], place: usize) -> (u32, &[u8]) {
        let (head, rest) = entries[place..].split_at(ENTRY_HEAD);
        let len: u16 = bytemuck::pod_read_unaligned(&head[4..]);
        (bytemuck::pod_read_unaligned(&head[..4]), &rest[..len.into()])
    }

    /// From slot `at` on, the first that is empty or has this hash.
    #[inline]
    fn candidate(slots: &[u64], hash: u64, mut at: usize) -> usize {
        loop {
            at &= slots.len() - 1;
            if slots[at] == 0 || (slots[at] ^ hash) >> 32 == 0 {
                return at;
            }
            at += 1;
        }
    }

    /// `at` is a candidate.
    #[inline]
    fn search(slots: &[u64], entries: &[u8], name: &[u8], hash: u64, mut at: usize) -> u32 {
        while slots[at] != 0 {
            let (id, found) = Self::entry(entries, slots[at] as u32 as usize);
            if found == name {
                return id;
            }
            at = Self::candidate(slots, hash, at + 1);
        }
        ABSENT
    }

    pub fn get(&self, name: &[u8]) -> u32 {
        let hash = self.hash(name);
        Self::search(&self.slots, &self.entries, name, hash, Self::candidate(&self.slots, hash, hash as usize))
    }

    /// Calls `found(i, id)` for the names `name(0)` to `name(count - 1)`.
    #[inline]
    pub fn get_many<'a>(&self, count: usize, name: impl Fn(usize) -> &'a [u8], mut found: impl FnMut(usize, u32)) {
        let (slots, entries) = (&*self.slots, &*self.entries);
        let mut group = [(&[][..], 0, 0); GROUP];
        for first in (0..count).step_by(GROUP) {
            let group = &mut group[..GROUP.min(count - first)];
            for (index, (text, hash, _)) in (first..).zip(&mut *group) {
                *text = name(index);
                *hash = self.hash(text);
                prefetch(slots, *hash as usize & (slots.len() - 1));
            }
            for (text, hash, at) in &mut *group {
                *at = Self::candidate(slots, *hash, *hash as usize);
                prefetch(entries, slots[*at] as u32 as usize);
                prefetch(entries, slots[*at] as u32 as usize + ENTRY_HEAD - 1 + text.len());
            }
            for (index, &mut (text, hash, at)) in (first..).zip(group) {
                found(index, Self::search(slots, entries, text, hash, at));
            }
        }
    }

    /// The name's id, which for a new name is the next one, or [`ABSENT`] if there is no room. Once one name has been
    /// refused all new ones are, so the names in the table are those that came first.
    pub fn intern(&mut self, name: &[u8]) -> Result<u32> {
        let id = self.get(name);
        if id != ABSENT || self.is_closed {
            return Ok(id);
        }
        let end = self.end + ENTRY_HEAD + name.len();
        let fits = |slots: usize, entries: usize| 8 * slots + entries <= self.memory;
        let slots = self.slots.len();
        let fuller_than = |eighths: usize| 8 * self.len as usize >= eighths * slots;
        // Probes are shortest in a table under half full, but a crowded one is still far quicker than the disk.
        let grow = fuller_than(4) && fits(2 * slots, 2 * end) || fuller_than(6) && fits(2 * slots, end);
        self.is_closed =
            !fits(slots, end) || (!grow && fuller_than(7)) || end > u32::MAX as usize || self.len == MOST_IDS;
        let must_move = end > self.entries.len();
        self.is_closed |= must_move && !fits(slots, 2 * end);
        if self.is_closed {
            return Ok(ABSENT);
        }
        if must_move {
            let mut larger = Pages::zeroed(2 * end)?;
            larger[..self.end].copy_from_slice(&self.entries[..self.end]);
            self.entries = larger;
        }
        if grow {
            self.grow()?;
        }
        Ok(self.insert_new(name))
    }

    /// Adds a name that is not in the table, and that there is room for.
    pub fn insert_new(&mut self, name: &[u8]) -> u32 {
        let id = self.len as u32;
        let entry = &mut self.entries[self.end..][..ENTRY_HEAD + name.len()];
        entry[..4].copy_from_slice(&id.to_le_bytes());
        entry[4..ENTRY_HEAD].copy_from_slice(&(name.len() as u16).to_le_bytes());
        entry[ENTRY_HEAD..].copy_from_slice(name);
        (self.len, self.end) = (self.len + 1, self.link(self.end));
        id
    }

    /// Gives the entry at `place` a slot, and returns the place of the next.
    fn link(&mut self, place: usize) -> usize {
        let name = Self::entry(&self.entries, place).1;
        let (hash, len, slots) = (self.hash(name), name.len(), &mut *self.slots);
        let mut at = hash as usize & (slots.len() - 1);
        while slots[at] != 0 {
            at = (at + 1) & (slots.len() - 1);
        }
        slots[at] = hash >> 32 << 32 | place as u64;
        place + ENTRY_HEAD + len
    }

    /// Rebuilds from the entries, so that the old slots are freed before the new ones are touched.
    fn grow(&mut self) -> Result<()> {
        self.slots = Pages::zeroed(2 * self.slots.len())?;
        let mut place = 1;
        while place < self.end {
            place = self.link(place);
        }
        Ok(())
    }
}
