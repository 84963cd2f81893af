//! Arithmetic on padded rows. The padding is zero, and stays zero.

use fearless_simd::prelude::*;
use fearless_simd::{dispatch, f32x16, u32x16};

use super::{LANES, lanes, lanes_mut, level};

/// out = a ⊙ b
pub(crate) fn product(a: &[f32], b: &[f32], out: &mut [f32]) {
    dispatch!(level(), simd => {
        for ((a, b), out) in lanes(a).iter().zip(lanes(b)).zip(lanes_mut(out)) {
            (f32x16::load_array_ref(simd, a) * f32x16::load_array_ref(simd, b)).store_array(out);
        }
    });
}

/// sums += row
pub(crate) fn add(sums: &mut [f32], row: &[f32]) {
    dispatch!(level(), _ => sums.iter_mut().zip(row).for_each(|(sum, value)| *sum += value));
}

/// Σ row
pub(crate) fn total(row: &[f32]) -> f32 {
    dispatch!(level(), simd => {
        let mut total = f32x16::splat(simd, 0.0);
        for lanes in lanes(row) {
            total += f32x16::load_array_ref(simd, lanes);
        }
        total.reduce_sum()
    })
}

/// Σ row², of a row of any length.
pub(crate) fn square(row: &[f32]) -> f64 {
    dispatch!(level(), _ => {
        let ((blocks, rest), mut totals) = (row.as_chunks::<8>(), [0.0; 8]);
        for block in blocks {
            totals.iter_mut().zip(block).for_each(|(total, &value)| *total += f64::from(value) * f64::from(value));
        }
        totals.into_iter().chain(rest.iter().map(|&value| f64::from(value) * f64::from(value))).sum()
    })
}

/// Brings a row of any length to length 1. A row of zeros stays so.
pub(crate) fn make_unit(row: &mut [f32]) {
    let scale = square(row).sqrt().max(f64::MIN_POSITIVE).recip();
    row.iter_mut().for_each(|value| *value = (f64::from(*value) * scale) as f32);
}

/// a · b, of rows of any length.
pub(crate) fn dot(a: &[f32], b: &[f32]) -> f32 {
    dispatch!(level(), simd => dot_by(simd, a, b))
}

/// Visits each of `rows` with its [`dot`] with `vector` and, if wanted, with itself. In one loop, their sums overlap.
pub(crate) fn for_each_dot<E>(
    vector: &[f32],
    rows: &[f32],
    wants_square: bool,
    mut visit: impl FnMut(&[f32], f32, Option<f32>) -> Result<(), E>,
) -> Result<(), E> {
    dispatch!(level(), simd => {
        for row in rows.chunks_exact(vector.len()) {
            let square = if wants_square { Some(dot_by(simd, row, row)) } else { None };
            visit(row, dot_by(simd, vector, row), square)?;
        }
        Ok(())
    })
}

#[inline(always)]
fn dot_by<S: Simd>(simd: S, a: &[f32], b: &[f32]) -> f32 {
    let ((a, a_rest), (b, b_rest), mut total) = (a.as_chunks(), b[..a.len()].as_chunks(), f32x16::splat(simd, 0.0));
    for (a, b) in a.iter().zip(b) {
        total = f32x16::load_array_ref(simd, a).mul_add_precise(f32x16::load_array_ref(simd, b), total);
    }
    a_rest.iter().zip(b_rest).fold(total.reduce_sum(), |total, (a, b)| total + a * b)
}

/// Σ (a − b)²
pub(crate) fn square_apart(a: &[f32], b: &[f32]) -> f32 {
    dispatch!(level(), simd => {
        let mut total = f32x16::splat(simd, 0.0);
        for (a, b) in lanes(a).iter().zip(lanes(b)) {
            let apart = f32x16::load_array_ref(simd, a) - f32x16::load_array_ref(simd, b);
            total = apart.mul_add_precise(apart, total);
        }
        total.reduce_sum()
    })
}

/// The first place where row ⊙ scales + offsets is largest, and that value.
pub(crate) fn best(row: &[f32], scales: &[f32], offsets: &[f32]) -> (usize, f32) {
    dispatch!(level(), simd => {
        let terms = lanes(row).iter().zip(lanes(scales)).zip(lanes(offsets));
        let mut largest = f32x16::splat(simd, f32::NEG_INFINITY);
        for ((row, scales), offsets) in terms.clone() {
            largest = largest.max(f32x16::load_array_ref(simd, row).mul_add_precise(*scales, *offsets));
        }
        let (largest, mut place) = (largest.reduce_max(), 0);
        for (vector, ((row, scales), offsets)) in terms.enumerate().rev() {
            let found = f32x16::load_array_ref(simd, row).mul_add_precise(*scales, *offsets).simd_eq(largest).to_bitmask();
            place = if found == 0 { place } else { vector * LANES + found.trailing_zeros() as usize };
        }
        (place, largest)
    })
}

/// Replaces `places` with those where row + offsets is over `bar`.
pub(crate) fn places_over(row: &[f32], offsets: &[f32], bar: f32, places: &mut Vec<usize>) {
    places.clear();
    dispatch!(level(), simd => {
        for (vector, (row, offsets)) in lanes(row).iter().zip(lanes(offsets)).enumerate() {
            let mut found = (f32x16::load_array_ref(simd, row) + f32x16::load_array_ref(simd, offsets)).simd_gt(bar).to_bitmask();
            while found != 0 {
                places.push(vector * LANES + found.trailing_zeros() as usize);
                found &= found - 1;
            }
        }
    });
}

/// row = own · row + other_factor · other
pub(crate) fn blend(row: &mut [f32], own: f32, other: &[f32], other_factor: f32) {
    dispatch!(level(), _ => row.iter_mut().zip(other).for_each(|(a, b)| *a = own * *a + other_factor * b));
}

/// Sets the components under `part` of the largest to `floor` times the total, and keeps the total.
pub(crate) fn zero_small(row: &mut [f32], part: f32, floor: &[f32]) {
    let (before, bar) = (total(row), part * row.iter().copied().fold(0.0, f32::max));
    row.iter_mut().for_each(|value| *value = if *value < bar { 0.0 } else { *value });
    blend(row, before / total(row).max(f32::MIN_POSITIVE), floor, before);
}

/// With the terms of row ⊙ other that reach `part` of the largest: sums += weight · row / their sum, in those places.
/// Returns the sum of all the terms.
pub(super) fn add_trimmed(sums: &mut [f32], weight: f32, row: &[f32], other: &[f32], part: f32) -> f32 {
    dispatch!(level(), simd => {
        let zero = f32x16::splat(simd, 0.0);
        let (mut all, mut largest, mut kept) = (zero, zero, zero);
        for (row, other) in lanes(row).iter().zip(lanes(other)) {
            let terms = f32x16::load_array_ref(simd, row) * f32x16::load_array_ref(simd, other);
            (all, largest) = (all + terms, largest.max(terms));
        }
        let bar = part * largest.reduce_max();
        for (row, other) in lanes(row).iter().zip(lanes(other)) {
            let terms = f32x16::load_array_ref(simd, row) * f32x16::load_array_ref(simd, other);
            kept += terms.simd_ge(bar).select(terms, zero);
        }
        let ratio = weight / kept.reduce_sum();
        for ((row, other), sums) in lanes(row).iter().zip(lanes(other)).zip(lanes_mut(sums)) {
            let row = f32x16::load_array_ref(simd, row);
            let counted = (row * f32x16::load_array_ref(simd, other)).simd_ge(bar).select(row, zero);
            counted.mul_add_precise(ratio, *sums).store_array(sums);
        }
        all.reduce_sum()
    })
}

/// totals += each of the rows, in turn.
pub(crate) fn add_rows_to_totals(totals: &mut [f64], rows: &[f32]) {
    dispatch!(level(), _ => {
        for row in rows.chunks_exact(totals.len()) {
            totals.iter_mut().zip(row).for_each(|(total, &value)| *total += f64::from(value));
        }
    });
}

/// Sets `shares` to a ⊙ b + prior, scaled to sum to 1 and then raised to `floor`. Returns Σ |change|.
/// Where that sum is zero, `shares` stays as it is.
pub(crate) fn set_shares(shares: &mut [f32], a: &[f32], b: &[f32], prior: &[f32], floor: &[f32]) -> f32 {
    dispatch!(level(), simd => set_shares_with(simd, shares, a, b, prior, floor))
}

#[inline(always)]
fn set_shares_with<S: Simd>(simd: S, shares: &mut [f32], a: &[f32], b: &[f32], prior: &[f32], floor: &[f32]) -> f32 {
    let terms = lanes(a).iter().zip(lanes(b)).zip(lanes(prior));
    let mut total = f32x16::splat(simd, 0.0);
    for ((a, b), prior) in terms.clone() {
        total += f32x16::load_array_ref(simd, a).mul_add_precise(*b, *prior);
    }
    let total = total.reduce_sum();
    if total < f32::MIN_POSITIVE {
        return 0.0;
    }
    let mut change = f32x16::splat(simd, 0.0);
    for ((((a, b), prior), floor), shares) in terms.zip(lanes(floor)).zip(lanes_mut(shares)) {
        let new = (f32x16::load_array_ref(simd, a).mul_add_precise(*b, *prior) * total.recip()).max(*floor);
        change += (new - f32x16::load_array_ref(simd, shares)).abs();
        new.store_array(shares);
    }
    change.reduce_sum()
}

/// For each row: row = row ⊙ its sums, raised to `floor` times that row's total.
pub(crate) fn reweigh(rows: &mut [f32], sums: &[f32], floor: &[f32]) {
    dispatch!(level(), simd => {
        for (row, sums) in rows.chunks_exact_mut(floor.len()).zip(sums.chunks_exact(floor.len())) {
            let mut total = f32x16::splat(simd, 0.0);
            for (row, sums) in lanes_mut(row).iter_mut().zip(lanes(sums)) {
                let new = f32x16::load_array_ref(simd, row) * f32x16::load_array_ref(simd, sums);
                total += new;
                new.store_array(row);
            }
            let total = total.reduce_sum();
            for (row, floor) in lanes_mut(row).iter_mut().zip(lanes(floor)) {
                (f32x16::load_array_ref(simd, floor) * total).max(*row).store_array(row);
            }
        }
    });
}

/// Σ weight · ln(weight / ratio): the log-likelihood of the cells, since weight / ratio is a cell's probability.
pub(crate) fn log_likelihood(weights: &[f32], ratios: &[f32]) -> f64 {
    dispatch!(level(), simd => {
        let ((weights, last_weights), (ratios, last_ratios)) = (weights.as_chunks(), ratios.as_chunks());
        // Padding with ones adds 1 · ln 1.
        let mut last = [[1.0; LANES]; 2];
        last[0][..last_weights.len()].copy_from_slice(last_weights);
        last[1][..last_ratios.len()].copy_from_slice(last_ratios);
        let mut totals = [0.0; LANES];
        for (weights, ratios) in weights.iter().zip(ratios).chain([(&last[0], &last[1])]) {
            let weights = f32x16::load_array_ref(simd, weights);
            let terms = weights * ln(simd, weights / f32x16::load_array_ref(simd, ratios));
            totals.iter_mut().zip(terms.to_array()).for_each(|(total, term)| *total += f64::from(term));
        }
        totals.iter().sum()
    })
}

/// The natural logarithm of positive, normal numbers, to within a few units in the last place.
///
/// With x = 2^e · m and m between √½ and √2, ln x = e · ln 2 + 2 · atanh s, where s = (m − 1) / (m + 1).
#[inline(always)]
fn ln<S: Simd>(simd: S, x: f32x16<S>) -> f32x16<S> {
    const ROOT_HALF: u32 = std::f32::consts::FRAC_1_SQRT_2.to_bits();
    const MANTISSA: u32 = (1 << 23) - 1;
    let shifted: u32x16<S> = x.to_bits() + (1f32.to_bits() - ROOT_HALF);
    let exponent = (shifted >> 23).cast_signed().to_float::<f32x16<S>>() - 127.0;
    let m = f32x16::from_bits((shifted & MANTISSA) + ROOT_HALF);
    let s = (m - 1.0) / (m + 1.0);
    let mut series = f32x16::splat(simd, 2.0 / 9.0);
    for coefficient in [2.0 / 7.0, 2.0 / 5.0, 2.0 / 3.0, 2.0] {
        series = series.mul_add_precise(s * s, coefficient);
    }
    exponent.mul_add_precise(std::f32::consts::LN_2, s * series)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn log_likelihood_matches_f64_over_thirty_decades() {
        for step in 0..3000 {
            let (weight, ratio) = (1.5f32, 10f32.powf(step as f32 / 100.0 - 0.5));
            let expected = f64::from(weight) * f64::from(weight / ratio).ln();
            let found = log_likelihood(&[weight; 19], &[ratio; 19]) / 19.0;
            assert!((found - expected).abs() <= 3e-7 * expected.abs(), "{ratio}: {found} is not {expected}");
        }
    }
}
