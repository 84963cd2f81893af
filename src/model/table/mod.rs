//! A model's stored tables, with their columns in the order of the fit.

mod of_model;
mod sparse;

use std::sync::Arc;

pub(crate) use sparse::Counts;

use crate::error::Result;
use crate::store::{Draft, MIB, Mapped, Source};

pub(crate) struct Table<S = Arc<dyn Source + Send>> {
    pub file: S,
    pub rows: u64,
    pub width: usize,
}

impl<'a> Table<&'a Draft> {
    pub fn of_draft(file: &'a Draft, width: usize) -> Self {
        Self { file, rows: file.len() / (4 * width as u64), width }
    }
}

impl<S: Source> Table<S> {
    /// Visits some whole rows at a time.
    pub fn scan(&self, mut visit: impl FnMut(&[f32]) -> Result<()>) -> Result<()> {
        let row_bytes = 4 * self.width;
        self.file.scan(self.rows * row_bytes as u64, MIB.next_multiple_of(row_bytes), |window| visit(window.cast()))
    }

    /// The same, with some of the columns in another order, each times a factor.
    pub fn scan_columns(&self, columns: &[(usize, f64)], mut visit: impl FnMut(&[f32]) -> Result<()>) -> Result<()> {
        let mut ordered = Vec::new();
        self.scan(|rows| {
            ordered.clear();
            for row in rows.chunks_exact(self.width) {
                ordered.extend(columns.iter().map(|&(column, scale)| (f64::from(row[column]) * scale) as f32));
            }
            visit(&ordered)
        })
    }

    /// For reading many rows at random.
    pub fn mapped(self, room: &mut usize) -> Result<Table<Mapped<S>>> {
        let Self { file, rows, width } = self;
        Ok(Table { file: Mapped::new(file, 4 * rows * width as u64, room)?, rows, width })
    }

    /// Fills the start of `out`.
    pub fn read_row(&self, row: u32, out: &mut [f32]) -> Result<()> {
        self.file.read_at(4 * u64::from(row) * self.width as u64, bytemuck::cast_slice_mut(&mut out[..self.width]))
    }

    /// The same, scaled to sum to 1. A row of zeros stays so.
    pub fn read_shares(&self, row: u32, out: &mut [f32]) -> Result<()> {
        self.read_row(row, out)?;
        let scale = crate::dataset::sum(&out[..self.width]).max(f64::MIN_POSITIVE).recip();
        out[..self.width].iter_mut().for_each(|value| *value = (f64::from(*value) * scale) as f32);
        Ok(())
    }
}
