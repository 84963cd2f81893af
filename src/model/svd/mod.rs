//! The truncated SVD, by subspace iteration: V ← orthonormal(AᵀA·V), with V as the item table of the sweeps.

mod shifted;

use faer::{Mat, Side};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
pub(crate) use shifted::{offsets, precise_demand, refine};

use super::dense::{self, Products};
use super::sweeps::{Block, Demand, Sweeps, UserTable};
use crate::error::{Error, Result};
use crate::job::Job;
use crate::kernel::{UserStep, Weighing, row};

/// A direction whose squared length is under this part of the largest is the rounding of an `f32`, and becomes zero.
const NEGLIGIBLE: f64 = 1e-12;

/// What the sweeps of an SVD of so many columns need.
pub(crate) fn demand(columns: usize) -> Demand {
    // The eigenvectors, the solver's working room, and the turn in `f32`.
    let held = Products::memory(columns) + 54 * columns * columns;
    Demand { sums: true, held, ..Demand::reading(columns) }
}

/// Makes a user's probe, and perhaps its state, its row of A·V, less the `offsets`.
pub(crate) struct Project<'a> {
    /// A padded row, or empty.
    pub offsets: &'a [f32],
    pub keeps_state: bool,
}

impl UserStep for Project<'_> {
    fn weighing(&self) -> Weighing {
        Weighing::Plain
    }

    fn begin(&self, _: usize, _: &mut [f32], _: &mut [f32]) {}

    fn end(&self, _: usize, _: u32, state: &mut [f32], probe: &mut [f32], sums: &[f32]) -> bool {
        probe.copy_from_slice(sums);
        if !self.offsets.is_empty() {
            row::blend(probe, 1.0, self.offsets, -1.0);
        }
        if self.keeps_state {
            state.copy_from_slice(probe);
        }
        false
    }
}

/// V ← AᵀA·V
pub(crate) fn multiply_by_gram(sweeps: &mut Sweeps, job: &Job) -> Result<()> {
    sweeps.pass(&mut UserTable::transient(sweeps.layout()), 0, job, |mut chunk| {
        chunk.user_sweep(&Project { offsets: &[], keeps_state: false })?;
        chunk.item_sweep(Weighing::Plain)
    })?;
    let take_sums = |block: Block| {
        block.rows.copy_from_slice(block.sums);
        Ok(())
    };
    sweeps.items.update(job, take_sums, drop)
}

pub(crate) fn start(sweeps: &mut Sweeps, seed: u64, job: &Job) -> Result<()> {
    let layout = sweeps.layout();
    let draw = |block: Block| {
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        random.set_stream(block.first_item as u64);
        for row in block.rows.chunks_exact_mut(layout.stride) {
            row[..layout.columns].fill_with(|| random.random::<f32>() - 0.5);
        }
        Ok(())
    };
    sweeps.items.edit(job, draw, drop)
}

/// YᵀY, for the table Y.
fn gram(sweeps: &Sweeps, job: &Job) -> Result<Products> {
    let (columns, stride) = (sweeps.layout().columns, sweeps.layout().stride);
    let mut gram = Products::new(columns, columns);
    sweeps.items.scan(|rows| {
        gram.add_own(rows, stride);
        job.stop_if_overdue()
    })?;
    Ok(gram)
}

/// On a thread of its own, since faer keeps its working room for as long as the thread lives.
fn decompose<T: Send>(work: impl FnOnce() -> Option<T> + Send) -> Result<T> {
    let outcome = std::thread::scope(|scope| scope.spawn(work).join());
    let outcome = outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic));
    outcome.ok_or_else(|| Error::Invalid("the weights are too large for a decomposition".into()))
}

/// One iteration, of so many `products` by AᵀA. The table then holds right singular vectors, largest first. Returns
/// their singular values, which mean something from the second iteration on.
pub(crate) fn iterate(sweeps: &mut Sweeps, products: u32, job: &Job) -> Result<Vec<f64>> {
    (0..products).try_for_each(|_| multiply_by_gram(sweeps, job))?;
    let (columns, stride) = (sweeps.layout().columns, sweeps.layout().stride);
    let gram = gram(sweeps, job)?;
    // With Y the table and YᵀY = Q·Λ·Qᵀ, Y·Q·Λ^-½ is orthonormal, and Λ tends to σ⁴ to the power of `products`.
    let eigen = decompose(|| gram.sums().self_adjoint_eigen(Side::Lower).ok())?;
    let largest = eigen.S()[columns - 1];
    let values = (0..columns).rev().map(|at| eigen.S()[at]);
    let values: Vec<_> = values.map(|value| if value > NEGLIGIBLE * largest { value.sqrt() } else { 0.0 }).collect();
    let turn = Mat::from_fn(columns, columns, |row, column| match values[column] {
        0.0 => 0.0,
        value => (eigen.U()[(row, columns - 1 - column)] / value) as f32,
    });
    let apply = |block: Block| {
        dense::turn(block.rows, stride, turn.as_ref());
        Ok(())
    };
    sweeps.items.edit(job, apply, drop)?;
    Ok(values.into_iter().map(|length| libm::pow(length, 0.5 / f64::from(products))).collect())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::dataset::{Weighting, Weights};
    use crate::model::sweeps::{Layout, View};
    use crate::testing::{Bench, cells_of, table, uneven_dataset};

    #[test]
    fn values_and_vectors_are_those_of_a_dense_svd_also_past_the_rank() {
        let bench = Bench::new();
        let (folder, job) = (bench.folder(), &bench.job);
        for (users, columns, compared, products) in [(300, 40, 8, 1), (300, 40, 8, 2), (12, 20, 20, 1)] {
            let dataset = uneven_dataset(&bench, users, 200, 1.0);
            let visitors = dataset.visitors().unwrap();
            let mut dense = Mat::<f64>::zeros((users as usize).max(columns), visitors.len());
            cells_of(&dataset, Weighting::Count).into_iter().for_each(|(user, item, n)| dense[(user, item)] = n);
            let exact = dense.thin_svd().unwrap();

            let layout = Layout::plan(dataset.matrix(), &visitors, demand(columns), job.memory).unwrap();
            let view = View::of(dataset.matrix(), &Weights::AS_THEY_ARE);
            let mut sweeps = Sweeps::new(&view, layout, &folder, job).unwrap();
            start(&mut sweeps, 1, job).unwrap();
            let values = (0..25).map(|_| iterate(&mut sweeps, products, job).unwrap()).last().unwrap();
            let vectors = table(&sweeps.items.save(&folder, job).unwrap(), columns);
            for (column, value) in values.into_iter().enumerate().take(compared) {
                let expected = exact.S()[column];
                assert!((value - expected).abs() < 1e-4 * expected + 1e-9, "σ{column}: {value} is not {expected}");
                let cosine: f64 = vectors.iter().zip(exact.V().col(column).iter()).map(|(a, b)| a[column] * b).sum();
                assert!(value == 0.0 || (cosine.abs() - 1.0).abs() < 1e-3, "v{column}: {cosine}");
            }
        }
    }
}
