//! Products of tall tables with small matrices. Each call to faer takes a fixed block of rows, on one thread, so the
//! bytes do not depend on how a table is kept or on the threads.

use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, MatMut, MatRef, Par};
use rayon::prelude::*;

use super::sweeps::BLOCK;

/// The columns of [`Products`] in a task.
const STRIP: usize = 32;

/// The first `columns` of rows that are `stride` apart.
pub(crate) fn matrix<T>(rows: &[T], stride: usize, columns: usize) -> MatRef<'_, T> {
    MatRef::from_row_major_slice(rows, rows.len() / stride, stride).subcols(0, columns)
}

/// Sets the first columns of `out`, which has a row for each of `left`'s, to left · right.
pub(crate) fn multiply(out: &mut [f32], left: MatRef<f32>, right: MatRef<f32>) {
    let stride = out.len() / left.nrows();
    let out = MatMut::from_row_major_slice_mut(out, left.nrows(), stride).subcols_mut(0, right.ncols());
    matmul(out, Accum::Replace, left, right, 1.0, Par::Seq);
}

/// rows = rows · turn
pub(crate) fn turn(rows: &mut [f32], stride: usize, turn: MatRef<f32>) {
    let old = rows.to_vec();
    multiply(rows, matrix(&old, stride, turn.nrows()), turn);
}

/// The same, worked out in `f64`.
pub(crate) fn turn_precisely(rows: &mut [f32], stride: usize, turn: MatRef<f64>) {
    let (old, mut new): (Vec<f64>, _) = (rows.iter().map(|&value| value.into()).collect(), vec![0.0; rows.len()]);
    let out = MatMut::from_row_major_slice_mut(&mut new, rows.len() / stride, stride).subcols_mut(0, turn.ncols());
    matmul(out, Accum::Replace, matrix(&old, stride, turn.nrows()), turn, 1.0, Par::Seq);
    rows.iter_mut().zip(new).for_each(|(value, new)| *value = new as f32);
}

/// Aᵀ·B for two tall tables, summed in `f64` as their rows go by.
pub(crate) struct Products {
    sums: Mat<f64>,
    /// The latest rows of each.
    wide: [Vec<f64>; 2],
}

impl Products {
    pub fn new(left_columns: usize, right_columns: usize) -> Self {
        Self { sums: Mat::zeros(left_columns, right_columns), wide: Default::default() }
    }

    /// The memory that it takes, where rows are added a MiB at a time.
    pub fn memory(columns: usize) -> usize {
        8 * columns * columns + (2 << 20).max(8 * BLOCK * columns)
    }

    /// Adds rows of A and of B, each with its stride.
    pub fn add(&mut self, left: (&[f32], usize), right: (&[f32], usize)) {
        widen(left.0, &mut self.wide[0]);
        widen(right.0, &mut self.wide[1]);
        self.add_wide([left.1, right.1], false);
    }

    /// Adds rows of A, where B is A. Only the lower triangle is then right.
    pub fn add_own(&mut self, rows: &[f32], stride: usize) {
        widen(rows, &mut self.wide[0]);
        self.add_wide([stride; 2], true);
    }

    fn add_wide(&mut self, strides: [usize; 2], is_lower: bool) {
        let left = matrix(&self.wide[0], strides[0], self.sums.nrows());
        let right = matrix(&self.wide[usize::from(!is_lower)], strides[1], self.sums.ncols());
        let (mut strips, mut rest) = (Vec::new(), self.sums.as_mut());
        while rest.ncols() > 0 {
            let width = STRIP.min(rest.ncols());
            let strip;
            (strip, rest) = rest.split_at_col_mut(width);
            strips.push(strip);
        }
        strips.into_par_iter().enumerate().with_max_len(1).for_each(|(number, mut strip)| {
            let (first, skipped) = (number * STRIP, if is_lower { number * STRIP } else { 0 });
            for start in (0..left.nrows()).step_by(BLOCK) {
                let rows = start..left.nrows().min(start + BLOCK);
                let (a, b) = (left.get(rows.clone(), skipped..), right.get(rows, first..first + strip.ncols()));
                matmul(strip.as_mut().get_mut(skipped.., ..), Accum::Add, a.transpose(), b, 1.0, Par::Seq);
            }
        });
    }

    /// The product of two columns, in either order, after [`add_own`](Self::add_own).
    pub fn between(&self, a: usize, b: usize) -> f64 {
        self.sums[(a.max(b), a.min(b))]
    }

    pub fn sums(&self) -> MatRef<'_, f64> {
        self.sums.as_ref()
    }
}

fn widen(rows: &[f32], wide: &mut Vec<f64>) {
    wide.reserve_exact(rows.len().saturating_sub(wide.len()));
    wide.resize(rows.len(), 0.0);
    let parts = wide.par_chunks_mut(1 << 15).zip(rows.par_chunks(1 << 15));
    parts.for_each(|(wide, rows)| wide.iter_mut().zip(rows).for_each(|(wide, &value)| *wide = value.into()));
}
