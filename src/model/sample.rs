//! A sample of the users, with some cells held out, on which a method can try settings at a bounded cost.
//!
//! Users and cells are drawn by a hash, so the order of the log cannot bias them, and the budget has no say.

use xxhash_rust::xxh3::xxh3_64;

use super::sweeps::{Chunk, Demand, Layout, Relayout, Sweeps, View};
use crate::dataset::{ChunkWriter, LEAST_WEIGHT, Matrix, Weigh};
use crate::error::Result;
use crate::job::Job;
use crate::store::Folder;

/// For up to `USUAL_COLUMNS` columns a sample has about this many cells, of these most visited items.
const CELLS: f64 = 2e6;
const ITEMS: usize = 1 << 16;
const USUAL_COLUMNS: usize = 128;
const LEAST_USERS_A_COLUMN: f64 = 20.0;
/// A tenth of the cells are held out, up to this many, which tell two perplexities apart to about 0.2%.
const HELD_OUT_CELLS: f64 = 50_000.0;
/// The weight of a held-out cell in the sweeps: too small to teach anything, while its ratio gives its probability.
pub(crate) const HELD_OUT: f32 = LEAST_WEIGHT / 1024.0;

/// A number from 0 to 1 that depends on its arguments alone.
pub(crate) fn lot(a: u32, b: u32) -> f64 {
    (xxh3_64(bytemuck::bytes_of(&[a, b])) >> 11) as f64 / (1u64 << 53) as f64
}

/// Whether a row is in the sample of about `rate` of them.
pub(crate) fn is_drawn(row: u32, rate: f64) -> bool {
    lot(row, u32::MAX) < rate
}

/// Visits about `rate` of the rows, each with its number.
pub(crate) fn for_each_drawn(
    matrix: Matrix,
    rate: f64,
    job: &Job,
    mut visit: impl FnMut(u32, &[u32], &[f32]) -> Result<()>,
) -> Result<()> {
    matrix.scan(0, |first, rows| {
        let mut drawn = (first..).zip(rows.iter()).filter(|(point, _)| is_drawn(*point, rate));
        drawn
            .try_for_each(|(point, (columns, counts))| visit(point, columns, counts))
            .and_then(|()| job.stop_if_asked())
    })
}

/// Of each held-out cell of a chunk, under the last user sweep.
pub(crate) fn held_out_probabilities<'a>(chunk: &'a Chunk) -> impl Iterator<Item = f32> + 'a {
    let cells = chunk.cells().weights.iter().zip(chunk.ratios());
    cells.filter(|(weight, _)| **weight == HELD_OUT).map(|(_, ratio)| HELD_OUT / ratio)
}

pub(crate) struct Drawing<'a> {
    /// Of the widest table that the sample is for.
    pub columns: usize,
    /// Whether every cell is to weigh 1.
    pub flattens: bool,
    pub relayout: Relayout<'a>,
}

pub(crate) struct Sample<'a> {
    /// The cells hold weights.
    chunks: ChunkWriter,
    /// For each item: its visitors in the whole matrix,
    pub all_visitors: Vec<u32>,
    /// its visitors here, and their weight. Held-out cells count in neither.
    pub visitors: Vec<u32>,
    pub totals: Vec<f64>,
    /// The item of each held-out cell, in order.
    pub held_out: Vec<u32>,
    /// The part of the users that it has.
    rate: f64,
    /// A typical cell weighs this many times as much in the whole matrix as it does here.
    pub scale: f32,
    relayout: Relayout<'a>,
}

impl<'a> Sample<'a> {
    /// How many of the visited items a sample for so many columns has.
    pub fn items(visited: usize, columns: usize) -> usize {
        visited.min(ITEMS.max(32 * columns))
    }

    /// The memory that a sample takes, with a few numbers for each held-out cell.
    pub fn memory(items: usize) -> usize {
        20 * items + 32 * HELD_OUT_CELLS as usize
    }

    /// `visitors` are those of the first [`items`](Self::items).
    pub fn draw(view: &View, visitors: Vec<u32>, drawing: Drawing<'a>, folder: &Folder, job: &Job) -> Result<Self> {
        let Drawing { columns, flattens, relayout } = drawing;
        let (items, cells) = (visitors.len(), visitors.iter().map(|&visitors| f64::from(visitors)).sum::<f64>());
        let by_cells = CELLS * (columns as f64 / USUAL_COLUMNS as f64).max(1.0) / cells;
        let by_users = LEAST_USERS_A_COLUMN * columns.max(USUAL_COLUMNS) as f64 / f64::from(view.matrix.users());
        let rate = by_cells.max(by_users).min(1.0);
        let held_rate = (HELD_OUT_CELLS / (rate * cells)).min(0.1);
        let mut sample = Self {
            chunks: ChunkWriter::new(folder, false)?,
            all_visitors: visitors,
            visitors: vec![0; items],
            totals: vec![0.0; items],
            held_out: Vec::new(),
            rate,
            scale: 1.0,
            relayout,
        };
        let (mut weights, mut held_weights) = (Vec::new(), Vec::new());
        view.matrix.scan(0, |first_user, rows| {
            for (user, (ids, counts)) in (first_user..).zip(rows.iter()).filter(|row| is_drawn(row.0, rate)) {
                let ids = &ids[..ids.partition_point(|&item| (item as usize) < items)];
                counts[..ids.len()].clone_into(&mut weights);
                view.weigh.weigh_row(ids, &mut weights);
                for (&item, weight) in ids.iter().zip(&mut weights) {
                    if lot(user, item) < held_rate {
                        held_weights.push(std::mem::replace(weight, HELD_OUT));
                        sample.held_out.push(item);
                    } else {
                        *weight = if flattens { 1.0 } else { *weight };
                        sample.visitors[item as usize] += 1;
                        sample.totals[item as usize] += f64::from(*weight);
                    }
                }
                sample.chunks.append((ids, &weights))?;
            }
            job.stop_if_asked()
        })?;
        if flattens && !held_weights.is_empty() {
            let middle = held_weights.len() / 2;
            sample.scale = *held_weights.select_nth_unstable_by(middle, f32::total_cmp).1;
        }
        sample.chunks.finish()?;
        Ok(sample)
    }

    pub fn matrix(&self) -> Matrix<'_> {
        self.chunks.matrix()
    }

    /// Whether most users are left out.
    pub fn is_small(&self) -> bool {
        self.rate < 0.5
    }

    /// The mean weight of a cell.
    pub fn unit(&self) -> f32 {
        let cells: f64 = self.visitors.iter().map(|&visitors| f64::from(visitors)).sum();
        if cells > 0.0 { (self.totals.iter().sum::<f64>() / cells) as f32 } else { 1.0 }
    }

    /// `weigh` is given the cells' weights, where a held-out cell has [`HELD_OUT`].
    pub fn sweeps(&self, demand: Demand, weigh: &dyn Weigh, folder: &Folder, job: &Job) -> Result<Sweeps> {
        let demand = Demand { held: demand.held + Self::memory(self.visitors.len()), ..demand };
        let layout = Layout::plan(self.matrix(), &self.visitors, demand, job.memory)?;
        Sweeps::new(&View::of(self.matrix(), weigh), (self.relayout)(layout), folder, job)
    }
}
