//! Real passes whose result is thrown away, for timing.

use super::em::{Em, Rule, Start};
use crate::dataset::{Dataset, Weighting, Weights};
use crate::error::Result;
use crate::job::Job;
use crate::model::sweeps::{Demand, Layout, Sweeps, View};
use crate::store::Folder;

pub(crate) struct Rehearsal(Em);

impl Rehearsal {
    pub fn new(dataset: &Dataset, columns: usize, folder: &Folder, job: &Job) -> Result<Self> {
        let layout = Layout::plan(dataset.matrix(), &dataset.visitors()?, Demand::training(columns), job.memory)?;
        let weights = Weights { weighting: Weighting::Binary, scale: 1.0 };
        let sweeps = Sweeps::new(&View::of(dataset.matrix(), &weights), layout, folder, job)?;
        Em::new(sweeps, &Start::Random(1), &Rule::default(), folder, job).map(Self)
    }

    pub fn pass(&mut self, job: &Job) -> Result<()> {
        job.stop_if_asked()?;
        self.0.pass(&Rule::default(), job).map(drop)
    }

    /// Drops the working files from the system's cache.
    pub fn evict(&self) -> Result<()> {
        self.0.profiles.evict();
        self.0.sweeps.evict()
    }

    /// Of the tiles, unpacked.
    pub fn cell_bytes(&self) -> u64 {
        self.0.sweeps.tile_extents().map(|extent| extent.len).sum()
    }

    /// Read in a pass from the tables that are not in memory.
    pub fn table_bytes(&self) -> u64 {
        self.0.sweeps.table_bytes()
    }

    pub fn bytes_read(&self) -> u64 {
        self.0.sweeps.tile_extents().map(|extent| extent.stored_len()).sum::<u64>() + self.table_bytes()
    }
}
