//! The item sweep: for each of a chunk's items, a sum over its cells of the users' rows. It is Aᵀ·X, or the φ half
//! of EM.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{dispatch, f32x16};

use super::gather::{add_scaled, load, store};
use super::{Lanes, STRIP, Tile, lanes, lanes_mut, level, row, with_width};
use crate::store::prefetch;

/// The work in a task, in cells. An item's row of sums costs as much as `ROW_COST` cells.
const TASK_COST: usize = 4096;
const ROW_COST: usize = 3;
/// How many items ahead sums are fetched, and how many cells ahead the users' rows are.
const ITEMS_AHEAD: usize = 12;
const CELLS_AHEAD: usize = 16;

/// A chunk's transposed index.
#[derive(Clone, Copy)]
pub(crate) struct Columns<'a> {
    /// The slots that have cells, ascending.
    pub slots: &'a [u32],
    /// Where each one's entries begin, and one more.
    pub starts: &'a [u32],
    /// By user within a slot: the cell's place in the chunk, above the user's in the low `user_bits`.
    pub entries: &'a [u32],
    pub user_bits: u32,
}

#[derive(Clone, Copy)]
pub(crate) struct ItemSweep<'a> {
    pub columns: Columns<'a>,
    /// For each cell, in the users' order.
    pub factors: &'a [f32],
    pub user_rows: &'a [f32],
    pub stride: usize,
    /// For [`Weighing::Trimmed`](super::Weighing::Trimmed): its part, and the rows of the items being swept.
    pub trimming: Option<(f32, Tile<'a>)>,
}

impl ItemSweep<'_> {
    /// Adds this chunk's part to the carried sums of a tile, whose first row is that of slot `first`.
    ///
    /// The part is summed from zero and then added whole, so it comes out the same if it is added later, elsewhere.
    /// It also keeps the rounding error of an item with millions of visitors small.
    pub fn add_to(&self, first: u32, sums: &mut [f32]) {
        let before = |limit: usize| self.columns.slots.partition_point(|&slot| (slot as usize) < limit);
        self.add_halves(before(first as usize)..before(first as usize + sums.len() / self.stride), first, sums);
    }

    fn add_halves(&self, Range { start, end }: Range<usize>, first: u32, sums: &mut [f32]) {
        let cost = |column: usize| self.columns.starts[column] as usize + ROW_COST * column;
        if end - start < 2 || cost(end) - cost(start) <= TASK_COST {
            return self.add_columns(start..end, first, sums);
        }
        let middle = first_where(start + 1..end - 1, |column| cost(column) >= cost(start).midpoint(cost(end)));
        let slot = self.columns.slots[middle];
        let (low, high) = sums.split_at_mut((slot - first) as usize * self.stride);
        rayon::join(|| self.add_halves(start..middle, first, low), || self.add_halves(middle..end, slot, high));
    }

    /// The same for a range of columns, on this thread.
    pub fn add_columns(&self, columns: Range<usize>, first: u32, sums: &mut [f32]) {
        if let Some((part, items)) = self.trimming {
            return self.add_trimmed(columns, (part, items), first, sums);
        }
        let (width, sums) = (self.stride / super::LANES, lanes_mut(sums));
        for skip in (0..width).step_by(STRIP) {
            let columns = columns.clone();
            dispatch!(level(), simd => {
                with_width!((width - skip).min(STRIP), N => self.add_strip::<_, N>(simd, columns, first, skip, sums))
            });
        }
    }

    fn add_trimmed(&self, columns: Range<usize>, (part, items): (f32, Tile), first: u32, sums: &mut [f32]) {
        let (Columns { slots, starts, entries, user_bits }, stride) = (self.columns, self.stride);
        let (users, mut own) = (Tile { first: 0, rows: self.user_rows }, vec![0.0; stride]);
        for column in columns {
            own.fill(0.0);
            for entry in &entries[starts[column] as usize..starts[column + 1] as usize] {
                let (weight, user) = (self.factors[(entry >> user_bits) as usize], entry & ((1 << user_bits) - 1));
                row::add_trimmed(&mut own, weight, users.row(user, stride), items.row(slots[column], stride), part);
            }
            row::add(&mut sums[(slots[column] - first) as usize * stride..][..stride], &own);
        }
    }

    #[inline(always)]
    fn add_strip<S: Simd, const N: usize>(
        &self,
        simd: S,
        columns: Range<usize>,
        first: u32,
        skip: usize,
        sums: &mut [Lanes],
    ) {
        let Columns { slots, starts, entries, user_bits } = self.columns;
        let (width, users, factors) = (self.stride / super::LANES, lanes(self.user_rows), self.factors);
        let user_row = |entry: u32| (entry & ((1 << user_bits) - 1)) as usize * width + skip;
        let sum_row = |slot: u32| (slot - first) as usize * width + skip;
        for column in columns {
            if let Some(&slot) = slots.get(column + ITEMS_AHEAD) {
                (0..N).for_each(|vector| prefetch(sums, sum_row(slot) + vector));
            }
            let mut part = [f32x16::splat(simd, 0.0); N];
            for at in starts[column] as usize..starts[column + 1] as usize {
                if let Some(&entry) = entries.get(at + CELLS_AHEAD) {
                    prefetch(factors, (entry >> user_bits) as usize);
                    (0..N).for_each(|vector| prefetch(users, user_row(entry) + vector));
                }
                let entry = entries[at];
                add_scaled(simd, &mut part, factors[(entry >> user_bits) as usize], &users[user_row(entry)..]);
            }
            let row = &mut sums[sum_row(slots[column])..];
            for (part, carried) in part.iter_mut().zip(load::<S, N>(simd, row)) {
                *part += carried;
            }
            store(part, row);
        }
    }
}

/// The first number of the range that passes a test which all later ones pass too, or else the range's end.
fn first_where(Range { mut start, mut end }: Range<usize>, test: impl Fn(usize) -> bool) -> usize {
    while start < end {
        let middle = start.midpoint(end);
        if test(middle) { end = middle } else { start = middle + 1 }
    }
    start
}
