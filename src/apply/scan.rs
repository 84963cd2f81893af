//! The rows of a table whose products with some vectors are highest. The search is exact.

use std::ops::Range;

use rayon::prelude::*;

use crate::error::Result;
use crate::job::Job;
use crate::kernel::{self, Top, row};
use crate::model::{Counts, Table, dense};
use crate::store::{MIB, Source};

/// The values of a piece that many vectors are multiplied by.
const PIECE_VALUES: usize = 1 << 16;
const MOST_PIECE_ROWS: usize = 512;
/// A bound is raised by this part of itself, for the rounding of the products that it bounds.
const ROUNDING: f32 = 1e-4;

/// A search for the best `top` rows over 0 for one vector, on all threads.
pub(super) struct Search<'a> {
    pub vector: &'a [f32],
    /// A score is the product with the vector, or the cosine, for which it has length 1.
    pub is_cosine: bool,
    pub top: usize,
    /// The memory that the caller takes meanwhile.
    pub held: usize,
}

impl Search<'_> {
    /// `permits` is asked only of good rows.
    pub fn in_table(
        &self,
        table: &Table,
        permits: impl Fn(u32, &[f32]) -> Result<bool> + Sync,
        job: &Job,
    ) -> Result<Top> {
        let bytes = 4 * table.width;
        self.in_parts(table.rows as usize, (2 * MIB).div_ceil(bytes), job, |mut ids, best| {
            let window = table.file.window((ids.start * bytes) as u64, ids.len() * bytes)?;
            row::for_each_dot(self.vector, window.cast(), self.is_cosine, |own, product, square| {
                let id = ids.next().expect("there is an id for each row") as u32;
                let score = square.map_or(product, |square| cosine_from(self.vector, own, product, square));
                if score >= best.bar() && permits(id, own)? {
                    best.offer(id, score);
                }
                Ok(())
            })
        })
    }

    /// The same for a table of counts, whose zeros are never made.
    pub fn in_counts(
        &self,
        (counts, rows): (&Counts<impl Source>, u64),
        permits: impl Fn(u32) -> bool + Sync,
        job: &Job,
    ) -> Result<Top> {
        self.in_parts(rows as usize, 1 << 15, job, |ids, best| {
            let mut id = ids.start as u32;
            counts.for_each_row(id.into(), ids.len(), |pairs| {
                let terms = pairs.iter().map(|&[column, count]| (self.vector[column as usize], count as f32));
                let (product, square) =
                    terms.fold((0.0, 0.0f32), |sums, (own, count)| (sums.0 + own * count, sums.1 + count * count));
                let score = if self.is_cosine && product > 0.0 { (product / square.sqrt()).min(1.0) } else { product };
                if score >= best.bar() && permits(id) {
                    best.offer(id, score);
                }
                id += 1;
            })
        })
    }

    /// `search` is given `step` rows at a time, and may take 3 MiB.
    fn in_parts(
        &self,
        rows: usize,
        step: usize,
        job: &Job,
        search: impl Fn(Range<usize>, &mut Top) -> Result<()> + Sync,
    ) -> Result<Top> {
        let room = job.memory.after(self.held + 3 * MIB, || "this search".into())?;
        let threads = (room / (3 * MIB) + 1).min(rayon::current_num_threads());
        let none = || Top::new(self.top, f32::MIN_POSITIVE);
        let share = |thread: usize| {
            let mut best = none();
            for first in (thread * step..rows).step_by(threads * step) {
                search(first..rows.min(first + step), &mut best)?;
                job.stop_if_asked()?;
            }
            Ok(best)
        };
        (0..threads).into_par_iter().map(share).try_reduce(none, |a, b| Ok(a.merged(b)))
    }
}

/// The cosine of a row to a vector of length 1.
pub(super) fn cosine(unit: &[f32], own: &[f32]) -> f32 {
    cosine_from(unit, own, row::dot(unit, own), row::dot(own, own))
}

#[inline]
fn cosine_from(unit: &[f32], own: &[f32], product: f32, square: f32) -> f32 {
    match square {
        1e-30..1e30 => (product / square.sqrt()).min(1.0),
        0.0 if own.iter().all(|&value| value == 0.0) => 0.0,
        _ => {
            let mut own = own.to_vec();
            row::make_unit(&mut own);
            row::dot(unit, &own).min(1.0)
        }
    }
}

/// For many vectors. Rarely visited items have small rows, so most pieces of the table can be ruled out by a bound.
pub(super) struct Scan {
    table: Table,
    /// The rows of a piece.
    step: usize,
    /// For each piece, each column's highest value or 0, and then minus its lowest or 0.
    extremes: Vec<f32>,
}

impl Scan {
    fn step(table: &Table) -> usize {
        (PIECE_VALUES / table.width).clamp(128, MOST_PIECE_ROWS)
    }

    /// What it keeps, and what a search for so many vectors takes.
    pub fn memory(table: &Table, vectors: usize) -> [usize; 2] {
        let (step, width) = (Self::step(table), table.width);
        let pieces = (table.rows as usize).div_ceil(step);
        [8 * pieces * width, 4 * vectors * (pieces + step + 3 * width) + 8 * step * width + MIB / 2]
    }

    pub fn new(table: Table, job: &Job) -> Result<Self> {
        let (step, width, mut extremes) =
            (Self::step(&table), table.width, Vec::with_capacity(Self::memory(&table, 0)[0] / 4));
        table.file.scan(4 * table.rows * width as u64, 4 * step * width, |window| {
            let start = extremes.len();
            extremes.resize(start + 2 * width, 0.0f32);
            let (high, low) = extremes[start..].split_at_mut(width);
            for row in window.cast::<f32>().chunks_exact(width) {
                high.iter_mut()
                    .zip(&mut *low)
                    .zip(row)
                    .for_each(|((high, low), &own)| (*high, *low) = (high.max(own), low.max(-own)));
            }
            job.stop_if_asked()
        })?;
        Ok(Self { table, step, extremes })
    }

    /// The best `top` rows over 0 for each of some vectors, on this thread. `permits` is given a vector's place and a row's.
    pub fn best(
        &self,
        vectors: &[f32],
        top: usize,
        permits: impl Fn(usize, u32) -> bool,
        job: &Job,
    ) -> Result<Vec<Top>> {
        let (Self { table, step, extremes }, width) = (self, self.table.width);
        let (len, pieces) = (vectors.len() / width, extremes.len() / (2 * width));
        let signed = vectors
            .chunks_exact(width)
            .flat_map(|own| own.iter().map(|value| value.max(0.0)).chain(own.iter().map(|value| (-value).max(0.0))));
        let (mut chosen, mut bounds): (Vec<_>, _) = (signed.collect(), vec![0.0; len * pieces]);
        dense::multiply(
            &mut bounds,
            dense::matrix(&chosen, 2 * width, 2 * width),
            dense::matrix(extremes, 2 * width, 2 * width).transpose(),
        );

        let mut best: Vec<_> = (0..len).map(|_| Top::new(top, f32::MIN_POSITIVE)).collect();
        let (mut products, mut offsets, mut places) = (Vec::new(), Vec::new(), Vec::new());
        for (piece, first) in (0..table.rows as usize).step_by(*step).enumerate() {
            let open: Vec<_> =
                (0..len).filter(|&at| (1.0 + ROUNDING) * bounds[at * pieces + piece] >= best[at].bar()).collect();
            if open.is_empty() {
                continue;
            }
            let rows = (table.rows as usize - first).min(*step);
            let window = table.file.window(4 * (first * width) as u64, 4 * rows * width)?;
            chosen.clear();
            open.iter().for_each(|at| chosen.extend_from_slice(&vectors[at * width..][..width]));
            offsets.clear();
            offsets.extend((0..kernel::stride(rows)).map(|at| if at < rows { 0.0 } else { f32::NEG_INFINITY }));
            products.resize(open.len() * offsets.len(), 0.0);
            dense::multiply(
                &mut products,
                dense::matrix(&chosen, width, width),
                dense::matrix(window.cast(), width, width).transpose(),
            );
            for (at, products) in open.into_iter().zip(products.chunks_exact(offsets.len())) {
                // An equal score comes later, and so loses.
                row::places_over(products, &offsets, best[at].bar(), &mut places);
                for &place in &places {
                    if products[place] > best[at].bar() && permits(at, (first + place) as u32) {
                        best[at].offer((first + place) as u32, products[place]);
                    }
                }
            }
            job.stop_if_asked()?;
        }
        Ok(best)
    }
}
