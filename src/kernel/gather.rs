//! The inner loops of the user sweep: sums of the rows that a user's cells point to.

use fearless_simd::prelude::*;
use fearless_simd::{dispatch, f32x16};

use super::{LANES, Lanes, STRIP, Tile, lanes, lanes_mut, level, with_width};
use crate::store::prefetch;

/// How many vectors ahead rows are fetched. At 100 topics that is 24 cells: 8 are too few, and 40 gain nothing.
const AHEAD: usize = 168;

/// One user's cells within one tile.
#[derive(Clone, Copy)]
pub(super) struct Run<'a> {
    pub tile: Tile<'a>,
    pub slots: &'a [u32],
    /// Those of `slots`, and any that follow, so that a whole vector of them can be loaded.
    pub weights: &'a [f32],
    /// `slots` and those that follow, whose rows will be wanted next. Empty when the rows are in cache already.
    pub coming: &'a [u32],
}

impl Run<'_> {
    #[inline(always)]
    fn row_start(&self, slot: u32, width: usize) -> usize {
        slot.wrapping_sub(self.tile.first) as usize * width
    }

    #[inline(always)]
    fn fetch_ahead(&self, cell: usize, width: usize, strip: std::ops::Range<usize>) {
        if let Some(&slot) = self.coming.get(cell + (AHEAD / width).clamp(8, 64)) {
            let start = self.row_start(slot, width);
            strip.for_each(|vector| prefetch(lanes(self.tile.rows), start + vector));
        }
    }
}

/// sums += Σ weight · row
pub(super) fn add_weighted(run: Run, sums: &mut [f32]) {
    dispatch!(level(), simd => add_strips(simd, run, lanes_mut(sums)));
}

#[inline(always)]
fn add_strips<S: Simd>(simd: S, run: Run, sums: &mut [Lanes]) {
    let width = sums.len();
    for (number, strip) in sums.chunks_mut(STRIP).enumerate() {
        with_width!(strip.len(), N => add_strip::<S, N>(simd, run, width, number * STRIP, strip));
    }
}

#[inline(always)]
fn add_strip<S: Simd, const N: usize>(simd: S, run: Run, width: usize, skip: usize, sums: &mut [Lanes]) {
    let rows = lanes(run.tile.rows);
    let mut totals = load::<S, N>(simd, sums);
    for (cell, (&slot, &weight)) in run.slots.iter().zip(run.weights).enumerate() {
        run.fetch_ahead(cell, width, skip..skip + N);
        add_scaled(simd, &mut totals, weight, &rows[run.row_start(slot, width) + skip..]);
    }
    store(totals, sums);
}

/// ratio = weight / (probe · row) for each cell, and sums += Σ ratio · row
pub(super) fn add_explained(run: Run, probe: &[f32], ratios: &mut [f32], sums: &mut [f32]) {
    let (probe, sums) = (lanes(probe), lanes_mut(sums));
    if probe.len() <= STRIP {
        dispatch!(level(), simd => with_width!(probe.len(), N => explain_narrow::<_, N>(simd, run, probe, ratios, sums)));
    } else {
        dispatch!(level(), simd => explain_wide(simd, run, probe, ratios, sums));
    }
}

/// The same ratios, but each cell's small terms are left out of the sums.
pub(super) fn add_trimmed(run: Run, probe: &[f32], part: f32, ratios: &mut [f32], sums: &mut [f32]) {
    for ((&slot, &weight), ratio) in run.slots.iter().zip(run.weights).zip(ratios) {
        *ratio = weight / super::row::add_trimmed(sums, weight, run.tile.row(slot, probe.len()), probe, part);
    }
}

/// The profile and the sums stay in registers.
#[inline(always)]
fn explain_narrow<S: Simd, const N: usize>(simd: S, run: Run, probe: &[Lanes], ratios: &mut [f32], sums: &mut [Lanes]) {
    let rows = lanes(run.tile.rows);
    let probe = load::<S, N>(simd, probe);
    let mut totals = load::<S, N>(simd, sums);
    let mut products = [f32x16::splat(simd, 0.0); LANES];
    for (batch, (slots, ratios)) in run.slots.chunks(LANES).zip(ratios.chunks_mut(LANES)).enumerate() {
        // Half of each row is fetched in each loop, so that memory is never idle. It saves 8% of this sweep on a Xeon.
        for (cell, (&slot, product)) in slots.iter().zip(&mut products).enumerate() {
            run.fetch_ahead(batch * LANES + cell, N, 0..N.div_ceil(2));
            let row = load::<S, N>(simd, &rows[run.row_start(slot, N)..]);
            *product = probe[0] * row[0];
            for vector in 1..N {
                *product = probe[vector].mul_add_precise(row[vector], *product);
            }
        }
        // The lanes past a short batch hold leftovers, and are not used.
        let quotients = (first_lanes(simd, &run.weights[batch * LANES..]) / sum_each(&products)).to_array();
        for (cell, ((&slot, ratio), quotient)) in slots.iter().zip(ratios).zip(quotients).enumerate() {
            run.fetch_ahead(batch * LANES + cell, N, N.div_ceil(2)..N);
            *ratio = quotient;
            add_scaled(simd, &mut totals, quotient, &rows[run.row_start(slot, N)..]);
        }
    }
    store(totals, sums);
}

/// A few cells at a time, so that their rows are still in the first-level cache when they are added.
#[inline(always)]
fn explain_wide<S: Simd>(simd: S, run: Run, probe: &[Lanes], ratios: &mut [f32], sums: &mut [Lanes]) {
    const CELLS: usize = 8;
    let (rows, width) = (lanes(run.tile.rows), probe.len());
    let batches = run.slots.chunks(CELLS).zip(run.weights.chunks(CELLS)).zip(ratios.chunks_mut(CELLS));
    for (number, ((slots, weights), ratios)) in batches.enumerate() {
        // A short batch repeats its last cell, so that the loop below has a fixed shape.
        let mut batch = [&rows[..0]; CELLS];
        for (cell, row) in batch.iter_mut().enumerate() {
            *row = &rows[run.row_start(slots[cell.min(slots.len() - 1)], width)..][..width];
        }
        let mut products = [f32x16::splat(simd, 0.0); CELLS];
        for (vector, probe) in probe.iter().enumerate() {
            let probe = f32x16::load_array_ref(simd, probe);
            for (product, row) in products.iter_mut().zip(batch) {
                *product = probe.mul_add_precise(f32x16::load_array_ref(simd, &row[vector]), *product);
            }
        }
        for ((ratio, weight), product) in ratios.iter_mut().zip(weights).zip(products) {
            *ratio = weight / product.reduce_sum();
        }
        add_strips(
            simd,
            Run { slots, weights: ratios, coming: run.coming.get(number * CELLS..).unwrap_or_default(), ..run },
            sums,
        );
    }
}

#[inline(always)]
fn first_lanes<S: Simd>(simd: S, values: &[f32]) -> f32x16<S> {
    match values.first_chunk() {
        Some(lanes) => f32x16::load_array_ref(simd, lanes),
        None => f32x16::load_array(simd, std::array::from_fn(|lane| values.get(lane).copied().unwrap_or(0.0))),
    }
}

/// Lane i of the result is the sum of vector i. Every lane is summed by the same tree, wherever its cell falls.
#[inline(always)]
fn sum_each<S: Simd>(vectors: &[f32x16<S>; LANES]) -> f32x16<S> {
    let mut level = *vectors;
    for len in [8, 4, 2, 1] {
        for pair in 0..len {
            let (even, odd) = level[2 * pair].deinterleave(level[2 * pair + 1]);
            level[pair] = even + odd;
        }
    }
    level[0]
}

#[inline(always)]
pub(super) fn load<S: Simd, const N: usize>(simd: S, row: &[Lanes]) -> [f32x16<S>; N] {
    let mut vectors = [f32x16::splat(simd, 0.0); N];
    for (vector, lanes) in vectors.iter_mut().zip(&row[..N]) {
        *vector = f32x16::load_array_ref(simd, lanes);
    }
    vectors
}

#[inline(always)]
pub(super) fn store<S: Simd, const N: usize>(vectors: [f32x16<S>; N], row: &mut [Lanes]) {
    for (vector, lanes) in vectors.into_iter().zip(&mut row[..N]) {
        vector.store_array(lanes);
    }
}

#[inline(always)]
pub(super) fn add_scaled<S: Simd, const N: usize>(simd: S, totals: &mut [f32x16<S>; N], factor: f32, row: &[Lanes]) {
    let factor = f32x16::splat(simd, factor);
    for (total, lanes) in totals.iter_mut().zip(&row[..N]) {
        *total = factor.mul_add_precise(f32x16::load_array_ref(simd, lanes), *total);
    }
}
