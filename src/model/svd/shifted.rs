//! The iteration for an SVD that is itself the result: V ← orthonormal((AᵀA − shift)·V).
//!
//! It resolves singular values down to a hundred-thousandth of the largest, where the plain one stops at a thousandth.

use faer::{Mat, MatRef, Side};

use super::{Project, decompose, gram};
use crate::error::Result;
use crate::job::Job;
use crate::kernel::{Weighing, row};
use crate::model::dense::{self, Products};
use crate::model::sweeps::{Block, Demand, Sweeps, UserTable};

/// The shift, as a part of the table's last σ². It makes the gaps below that σ count for more, which saves about a
/// third of the passes. At a half, the smallest singular values would no longer die out.
const SHIFT: f64 = 0.4;

/// What the sweeps need, for so many columns.
pub(crate) fn precise_demand(columns: usize) -> Demand {
    // The factor, its singular vectors, the turn, and the solver's working room.
    Demand { held: Products::memory(columns) + 120 * columns * columns, ..super::demand(columns) }
}

/// meansᵀ·V, as a padded row: what centring takes from each row of A·V. It is empty if there are no means.
pub(crate) fn offsets(sweeps: &Sweeps, means: &[f32]) -> Result<Vec<f32>> {
    if means.is_empty() {
        return Ok(Vec::new());
    }
    let (mut totals, mut means) = (vec![0.0; sweeps.layout().stride], means.iter());
    sweeps.items.scan(|rows| {
        for (row, &mean) in rows.chunks_exact(totals.len()).zip(&mut means) {
            totals.iter_mut().zip(row).for_each(|(total, &value)| *total += f64::from(mean) * f64::from(value));
        }
        Ok(())
    })?;
    Ok(totals.into_iter().map(|total| total as f32).collect())
}

/// One pass, over the matrix less its columns' `means`, if there are any. The table then holds right singular vectors,
/// largest first. Returns lower bounds on their σ², which hold from the second pass on; `squares` are the last such.
pub(crate) fn refine(sweeps: &mut Sweeps, means: &[f32], squares: &[f64], job: &Job) -> Result<Vec<f64>> {
    let (layout, offsets) = (sweeps.layout(), offsets(sweeps, means)?);
    let (shift, is_centred) = (squares.last().map_or(0.0, |last| SHIFT * last) as f32, !means.is_empty());
    // Centred rows sum to zero but for rounding, which the means would magnify.
    let mut totals = vec![0.0; layout.stride];
    sweeps.pass(&mut UserTable::transient(layout), 0, job, |mut chunk| {
        chunk.user_sweep(&Project { offsets: &offsets, keeps_state: is_centred })?;
        if is_centred {
            row::add_rows_to_totals(&mut totals, chunk.states);
        }
        chunk.item_sweep(Weighing::Plain)
    })?;
    let totals: Vec<_> = totals.into_iter().map(|total| total as f32).collect();
    let take_sums = |block: Block| {
        row::blend(block.rows, -shift, block.sums, 1.0);
        for (row, mean) in block.rows.chunks_exact_mut(layout.stride).zip(means.iter().skip(block.first_item)) {
            row::blend(row, 1.0, &totals, -mean);
        }
        Ok(())
    };
    sweeps.items.update(job, take_sums, drop)?;

    let gram = gram(sweeps, job)?;
    let (turn, values) = decompose(|| turn(gram.sums()))?;
    // Once the columns are nearly at right angles, no large terms cancel in the turn, and `f32` will do.
    let size = turn.nrows();
    let is_mild = (0..size).all(|row| turn.row(row).norm_max() * gram.between(row, row).sqrt() < 10.0);
    let narrow = Mat::from_fn(size, size, |row, column| turn[(row, column)] as f32);
    let is_mild = is_mild && narrow.is_all_finite();
    let apply = |block: Block| {
        match is_mild {
            true => dense::turn(block.rows, layout.stride, narrow.as_ref()),
            false => dense::turn_precisely(block.rows, layout.stride, turn.as_ref()),
        }
        Ok(())
    };
    sweeps.items.edit(job, apply, drop)?;
    Ok(values.into_iter().map(|value| value + f64::from(shift)).collect())
}

/// From YᵀY: the matrix that takes Y to its left singular vectors, and its singular values.
///
/// With D the lengths of Y's columns and D⁻¹·YᵀY·D⁻¹ = L·Lᵀ, Y = Q·R for R = Lᵀ·D. The eigenvalues of YᵀY itself would
/// lose the short columns in the rounding of the long ones.
fn turn(gram: MatRef<f64>) -> Option<(Mat<f64>, Vec<f64>)> {
    let size = gram.nrows();
    let lengths: Vec<_> = (0..size).map(|at| gram[(at, at)].sqrt()).collect();
    let scales: Vec<_> = lengths.iter().map(|&length| if length > 0.0 { length.recip() } else { 0.0 }).collect();
    // Past the matrix's rank the columns depend on each other, and the factor exists only with a little added.
    let factor = [1e-13, 1e-11, 1e-9].into_iter().find_map(|added| {
        let cosine = |a: usize, b: usize| if a == b { 1.0 + added } else { gram[(a, b)] * scales[a] * scales[b] };
        Mat::from_fn(size, size, cosine).llt(Side::Lower).ok()
    })?;
    let upper = factor.L().transpose();
    let svd = Mat::from_fn(size, size, |row, column| upper[(row, column)] * lengths[column]).svd().ok()?;
    let mut turn = svd.U().to_owned();
    upper.solve_upper_triangular_in_place(turn.as_mut());
    turn.row_iter_mut().zip(scales).for_each(|(row, scale)| row.iter_mut().for_each(|value| *value *= scale));
    Some((turn, svd.S().column_vector().iter().copied().collect()))
}
