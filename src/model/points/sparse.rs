//! Points as the weighted rows of the matrix, or of its transpose.

use std::collections::HashSet;
use std::sync::Arc;

use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::{Settings, Side};
use crate::dataset::{ChunkWriter, Dataset, Matrix, RowWeights, Weigh, transpose, transposing_memory};
use crate::error::Result;
use crate::job::Job;
use crate::model::Task;
use crate::model::sweeps::{Demand, Layout, View};
use crate::store::{Source, first_values};
use crate::text::counted;

pub(in crate::model) struct SparseRows<'a> {
    dataset: &'a Dataset,
    transposed: Option<ChunkWriter>,
    /// For each column, its number of cells.
    filled: Arc<dyn Source + Send>,
    pub columns: usize,
    pub weights: RowWeights,
    /// The points are this many times as long as their weights make them.
    pub scale: f32,
}

impl<'a> SparseRows<'a> {
    pub fn new(&Task { dataset, ref folder, job, .. }: &Task<'a>, settings: &Settings) -> Result<Self> {
        let (shape, is_unit, visitors) =
            (dataset.shape(), settings.metric.is_unit(), dataset.stored().file("visitors")?);
        let most_visitors = first_values::<u32>(&*visitors, 1)?[0] as usize;
        let (columns, besides) = match settings.of {
            Side::Users => (shape.items as usize, 2 * dataset.matrix().scan_memory()),
            Side::Items => (shape.users as usize, transposing_memory(dataset.matrix(), most_visitors)),
        };
        let more =
            job.memory.after(4 * (shape.items as usize + columns) + besides, || format!("clustering {shape}"))?;
        let mut weights = RowWeights::near_one(settings.weight, dataset)?;
        let (scale, mut transposed, mut filled) = (if is_unit { 1.0 } else { weights.scale }, None, visitors as Arc<_>);
        if settings.of == Side::Items {
            let (rows, lengths) = transpose((dataset.matrix(), shape.items as usize), &weights, more, folder, job)?;
            (weights, transposed, filled) =
                (RowWeights::AS_THEY_ARE, Some(rows), Arc::new(lengths) as Arc<dyn Source + Send>);
        }
        weights.is_unit = is_unit;
        Ok(Self { dataset, transposed, filled, columns, weights, scale })
    }

    pub fn matrix(&self) -> Matrix<'_> {
        self.transposed.as_ref().map_or(self.dataset.matrix(), ChunkWriter::matrix)
    }

    pub fn view(&self) -> View<'_> {
        View::of(self.matrix(), &self.weights)
    }

    /// For sweeps over `matrix`, which has these columns.
    pub fn layout(&self, matrix: Matrix, demand: Demand, job: &Job) -> Result<Layout> {
        let demand = Demand { held: demand.held + self.weights.memory(), ..demand };
        job.memory.after(demand.held + 4 * self.columns, || counted(self.columns as u64, "column"))?;
        Layout::plan(matrix, &first_values(&*self.filled, self.columns)?, demand, job.memory)
    }

    /// The number of different points, counted up to `enough`.
    pub fn distinct(&self, enough: usize, job: &Job) -> Result<usize> {
        let (matrix, mut seen, mut own) = (self.matrix(), HashSet::new(), Vec::new());
        for &entry in matrix.chunks {
            for row in matrix.chunk(entry)?.rows().iter().filter(|row| !row.0.is_empty()) {
                self.weights.of_row(row, &mut own);
                let cells = row.0.iter().zip(&own).filter(|(_, weight)| **weight != 0.0);
                let add = |hash, (&item, weight): (_, &f32)| {
                    xxh3_64_with_seed(bytemuck::bytes_of(&[item, weight.to_bits()]), hash)
                };
                if seen.insert(cells.fold(xxh3_64(&[]), add)) && seen.len() == enough {
                    return Ok(enough);
                }
            }
            job.stop_if_asked()?;
        }
        Ok(seen.len())
    }
}
