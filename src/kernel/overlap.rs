//! CLOPE's two inner loops: counting a user's items in each cluster, and finding the clusters that could win it.

use fearless_simd::dispatch;

use super::level;

/// The clusters of one row of bits.
pub(crate) const ROW_BITS: usize = 512;
/// Counts and bounds come in whole groups of this many clusters.
pub(crate) const GROUP: usize = 64;

/// Cluster c is bit c / 64 of byte c % 64, so that one shift of a row gives 64 neighbouring clusters.
#[repr(C, align(64))]
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
pub(crate) struct BitRow([u64; 8]);

impl BitRow {
    #[inline]
    fn place(cluster: usize) -> (usize, usize) {
        (cluster % GROUP / 8, cluster % 8 * 8 + cluster / GROUP)
    }

    #[inline]
    pub fn has(&self, cluster: usize) -> bool {
        let (word, bit) = Self::place(cluster);
        self.0[word] >> bit & 1 == 1
    }

    #[inline]
    pub fn flip(&mut self, cluster: usize) {
        let (word, bit) = Self::place(cluster);
        self.0[word] ^= 1 << bit;
    }
}

/// Replaces each of `counts`, of up to 512 clusters, with the number of the rows of `items` that have its bit.
pub(crate) fn count_bits(rows: &[BitRow], items: &[u32], counts: &mut [u32]) {
    dispatch!(level(), _simd => {
        for (shift, counts) in counts.as_chunks_mut::<GROUP>().0.iter_mut().enumerate() {
            *counts = [0; GROUP];
            // Eight counts of a byte each share a word.
            for items in items.chunks(u8::MAX.into()) {
                let mut sums = [0u64; 8];
                for &item in items {
                    let row = &rows[item as usize].0;
                    (0..8).for_each(|word| sums[word] += row[word] >> shift & 0x0101_0101_0101_0101);
                }
                let sums: [u8; GROUP] = bytemuck::cast(sums);
                (0..GROUP).for_each(|cluster| counts[cluster] += u32::from(sums[cluster]));
            }
        }
    });
}

/// For a group of clusters, the terms of an upper bound on the gain of a user with t items, of which d are new:
///
/// ```text
/// gain = (S + t)(N + 1) / (W + d)^r − S·N / W^r  ≤  (base + t · step) / (1 + d · spread) − profit
/// ```
///
/// since (1 + d/W)^r ≥ 1 + r·d/W for every r above 1.
#[repr(C, align(64))]
#[derive(Clone, Copy)]
pub(crate) struct Bounds {
    pub base: [f64; GROUP],
    pub step: [f64; GROUP],
    pub spread: [f64; GROUP],
    pub profit: [f64; GROUP],
}

impl Bounds {
    /// No user is ever offered one of these.
    pub const EMPTY: Self =
        Self { base: [f64::NEG_INFINITY; GROUP], step: [0.0; GROUP], spread: [0.0; GROUP], profit: [0.0; GROUP] };
}

/// Offers `consider` every cluster whose gain could be `best` or more. It answers with the best gain so far.
#[inline]
pub(crate) fn offer_clusters(
    bounds: &[Bounds],
    overlaps: &[u32],
    items: u32,
    mut best: f64,
    mut consider: impl FnMut(usize) -> f64,
) {
    const LANES: usize = 16;
    dispatch!(level(), _simd => {
        let size = f64::from(items);
        for (group, (own, overlaps)) in bounds.iter().zip(overlaps.as_chunks::<GROUP>().0).enumerate() {
            for first in (0..GROUP).step_by(LANES) {
                let could_win = |at: usize, best: f64| {
                    let new = f64::from(items.wrapping_sub(overlaps[at]) as i32);
                    size.mul_add(own.step[at], own.base[at]) >= (best + own.profit[at]) * new.mul_add(own.spread[at], 1.0)
                };
                if (first..first + LANES).fold(false, |any, at| any | could_win(at, best)) {
                    for at in first..first + LANES {
                        if could_win(at, best) {
                            best = consider(group * GROUP + at);
                        }
                    }
                }
            }
        }
    });
}
