//! Reading a stored CLOPE model: its histograms, and its users' items.

use std::sync::Arc;

use crate::dataset::{Matrix, StoredMatrix};
use crate::error::{Error, Result};
use crate::model::{Model, Segment};
use crate::store::{Sealed, Source};

/// An item of a cluster's histogram.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, bytemuck::Pod, bytemuck::Zeroable)]
pub struct Bar {
    pub item: u32,
    /// The users of the cluster who have it.
    pub users: u32,
}

pub struct Histograms {
    bars: Arc<Sealed>,
    /// By column, and one more.
    starts: Vec<u64>,
    sets: StoredMatrix,
}

impl Histograms {
    pub fn of(model: &Model) -> Result<Self> {
        let stored = model.stored();
        if model.clope().is_none() {
            let path = stored.path().display();
            return Err(Error::Invalid(format!(
                "{path} has no clusters with histograms; `segmill fit clope` makes a model that has"
            )));
        }
        let mut starts = vec![0; model.segments().len() + 1];
        model
            .segments()
            .iter()
            .for_each(|own| starts[own.column + 1] = own.cluster.map_or(0, |cluster| cluster.width.into()));
        (1..starts.len()).for_each(|column| starts[column] += starts[column - 1]);
        Ok(Self { bars: stored.file("histograms")?, starts, sets: StoredMatrix::open(stored)? })
    }

    /// Up to `len` bars of a segment, from the `first` highest on. Of two as high, the more visited item comes first.
    pub fn bars(&self, segment: &Segment, first: usize, len: usize) -> Result<Vec<Bar>> {
        let (start, end) = (self.starts[segment.column] + first as u64, self.starts[segment.column + 1]);
        let mut bars = vec![Bar { item: 0, users: 0 }; len.min(end.saturating_sub(start) as usize)];
        self.bars.read_at(8 * start.min(end), bytemuck::cast_slice_mut(&mut bars)).map(|()| bars)
    }

    /// The items of each user that the model knows.
    pub(crate) fn sets(&self) -> Matrix<'_> {
        self.sets.matrix()
    }
}
