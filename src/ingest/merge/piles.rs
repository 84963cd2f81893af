//! Sorting whole rows by user, in one pass: each is dealt to the pile of its range of users, and a pile fits in memory.
//!
//! A pile is a stream of words: a user, its number of cells, each item and its count, and so on. It is stored in pieces,
//! each of which ends with the place of the one before, so that no index grows with the data.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::dataset::Aggregate;
use crate::error::Result;
use crate::ingest::batch::Event;
use crate::ingest::grouping::{Part, TASK_EVENTS};
use crate::ingest::repeats::dated;
use crate::store::{Checkpoints, Draft, Folder, HUGE_PAGE, MIB, Mark, Pages, Source, radix};

/// A pile ends between two blocks of users. There are at most so many.
const BLOCKS: u64 = 1 << 16;
/// A pile of this many bytes is combined in cache.
const USUAL_PILE: usize = 2 * MIB;
/// Combining takes this many times a pile's size: two piles, an index, one user's events with their keys, and two results.
const PILE_COST: usize = 9;
/// In words.
const PIECES: std::ops::RangeInclusive<usize> = 1 << 10..=1 << 15;

/// The words of each block of users.
pub(super) struct Sizes {
    shift: u32,
    words: Vec<u64>,
}

impl Sizes {
    pub fn of(users: u64) -> Self {
        let shift = users.div_ceil(BLOCKS).next_power_of_two().ilog2();
        Self { shift, words: vec![0; users.div_ceil(1 << shift) as usize] }
    }

    pub fn add(&mut self, user: u32, cells: usize) {
        self.words[(user >> self.shift) as usize] += 2 + 2 * cells as u64;
    }
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Pile {
    /// The block after its last.
    end: usize,
    /// As planned, and so far. A row in several parts takes a few more.
    words: usize,
    stored: usize,
    /// The offset and the words of its last piece.
    last: [u64; 2],
}

pub(super) struct Piles {
    file: Draft,
    shift: u32,
    all: Vec<Pile>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct SavedPiles(Mark, u32, Vec<Pile>);

impl Piles {
    /// Piles are as small as they are useful, but few enough for each to have a piece in `room`.
    pub fn plan(sizes: &Sizes, room: usize, folder: &Folder) -> Result<Self> {
        let (words, most_piles) = (sizes.words.iter().sum::<u64>() as usize, (room / 16 / PIECES.start()).max(1));
        // Where `room` is too small for both, this asks for the least memory that would do.
        let balanced = (2 * words * PIECES.start() / PILE_COST).isqrt();
        let target = (USUAL_PILE.min(room / PILE_COST) / 4).max((words / most_piles).min(balanced));
        let mut all = vec![Pile::default()];
        for (block, &own) in sizes.words.iter().enumerate() {
            all.extend(
                all.last().filter(|last| last.words > 0 && last.words + own as usize > target).map(|_| Pile::default()),
            );
            all.last_mut().into_iter().for_each(|last| (last.end, last.words) = (block + 1, last.words + own as usize));
        }
        Ok(Self { file: folder.draft()?, shift: sizes.shift, all })
    }

    /// The least that dealing and combining take, where `reading` a part takes so much.
    pub fn memory(&self, reading: usize) -> usize {
        let dealing = reading + 4 * PIECES.start() * self.all.len() + HUGE_PAGE;
        dealing.max(PILE_COST * 4 * self.all.iter().map(|own| own.words).max().unwrap_or(0))
    }

    pub fn save(&self, checkpoints: &mut Checkpoints) -> Result<SavedPiles> {
        Ok(SavedPiles(checkpoints.mark(&self.file)?, self.shift, self.all.clone()))
    }

    pub fn resume(SavedPiles(file, shift, all): SavedPiles, checkpoints: &mut Checkpoints) -> Result<Self> {
        Ok(Self { file: checkpoints.take(file)?, shift, all })
    }

    /// The piles, from the one that has the user `from`.
    pub fn read(&self, from: u32) -> impl Iterator<Item = Result<Vec<u32>>> + Send {
        self.all.iter().filter(move |pile| pile.end > (from >> self.shift) as usize).map(|pile| {
            let (mut words, mut left, mut place) = (vec![0; pile.stored], pile.stored, pile.last);
            while left > 0 {
                let [offset, len] = place;
                left -= len as usize;
                self.file.read_at(offset, bytemuck::cast_slice_mut(&mut words[left..][..len as usize]))?;
                self.file.read_at(offset + 4 * len, bytemuck::cast_slice_mut(&mut place))?;
            }
            Ok(words)
        })
    }
}

/// For each pile, the piece that is being filled.
pub(super) struct Dealer {
    by_block: Vec<u32>,
    piece: usize,
    pieces: Pages<u32>,
    filled: Vec<usize>,
}

impl Dealer {
    pub fn new(piles: &Piles, room: usize) -> Result<Self> {
        let (len, mut by_block) = (piles.all.len(), Vec::new());
        let piece = (room.saturating_sub(HUGE_PAGE).min(8 * MIB) / 4 / len).clamp(*PIECES.start(), *PIECES.end());
        (0..).zip(&piles.all).for_each(|(number, pile)| by_block.resize(pile.end, number));
        Ok(Self { by_block, piece, pieces: Pages::zeroed(piece * len)?, filled: vec![0; len] })
    }

    /// The row's items get their `new_ids`.
    #[inline]
    pub fn deal(
        &mut self,
        user: u32,
        (items, counts): (&[u32], &[f32]),
        new_ids: &[u32],
        piles: &mut Piles,
    ) -> Result<()> {
        let pile = self.by_block[(user >> piles.shift) as usize] as usize;
        // A row may be longer than a piece, and so come in several parts.
        for (items, counts) in items.chunks(self.piece / 2 - 1).zip(counts.chunks(self.piece / 2 - 1)) {
            if self.filled[pile] + 2 + 2 * items.len() > self.piece {
                self.store(pile, piles)?;
            }
            let words = &mut self.pieces[pile * self.piece + self.filled[pile]..][..2 + 2 * items.len()];
            let cells = items.iter().zip(counts).map(|(&item, count)| [new_ids[item as usize], count.to_bits()]);
            let (pairs, _) = words.as_chunks_mut();
            pairs[0] = [user, items.len() as u32];
            pairs[1..].iter_mut().zip(cells).for_each(|(pair, cell)| *pair = cell);
            self.filled[pile] += 2 + 2 * items.len();
        }
        Ok(())
    }

    fn store(&mut self, pile: usize, Piles { file, all, .. }: &mut Piles) -> Result<()> {
        let len = std::mem::take(&mut self.filled[pile]);
        let before = std::mem::replace(&mut all[pile].last, [file.len(), len as u64]);
        all[pile].stored += len;
        file.append(&self.pieces[pile * self.piece..][..len]).and_then(|()| file.append(&before))
    }

    /// Stores the pieces as they are.
    pub fn flush(&mut self, piles: &mut Piles) -> Result<()> {
        (0..self.filled.len()).try_for_each(|pile| if self.filled[pile] > 0 { self.store(pile, piles) } else { Ok(()) })
    }
}

/// A row for each user of a pile, from the user `from` on. Of two counts, that of the later part is the later.
pub(super) fn combine(pile: &[u32], from: u32, aggregate: Aggregate) -> Vec<Part> {
    let (mut index, mut at) = (Vec::new(), 0);
    while let Some(&[user, cells]) = pile.get(at..at + 2) {
        index.extend((user >= from).then_some([user, at as u32]));
        at += 2 + 2 * cells as usize;
    }
    let (mut spare, cells_of) = (vec![[0; 2]; index.len()], |row: &[u32; 2]| pile[row[1] as usize + 1] as usize);
    let mut cells = 0;
    let goes_on = |before: &[u32; 2], next: &[u32; 2]| {
        cells += cells_of(before);
        let goes_on = before[0] == next[0] || cells < TASK_EVENTS / 2;
        cells *= usize::from(goes_on);
        goes_on
    };
    let tasks: Vec<_> = radix::sort(&mut index, &mut spare).chunk_by(goes_on).collect();
    let part = |rows: &[[u32; 2]]| {
        let mut events = Vec::with_capacity(rows.iter().map(cells_of).sum());
        for row @ &[user, at] in rows {
            let (cells, _) = pile[at as usize + 2..][..2 * cells_of(row)].as_chunks();
            events.extend(cells.iter().map(|&[item, bits]| {
                let count = f32::from_bits(bits).into();
                Event { user, item, count: if aggregate == Aggregate::Last { dated(count, 0) } else { count } }
            }));
        }
        Part::of(&events, aggregate)
    };
    tasks.into_par_iter().map(part).collect()
}
