//! The tables of hard clusters. They are nearly all zeros, so their rows are made as they are read.

use std::path::Path;
use std::sync::Arc;

use crate::error::Result;
use crate::model::Membership;
use crate::store::{Draft, Folder, Sealed, Source, Window};

/// The most that are read at a time, so that a large read of rows holds little besides them.
const COUNTS_AT_ONCE: usize = 1 << 15;

/// The first row and the rows of a read, which must be of whole rows.
fn rows_in(offset: u64, bytes: &mut [u8], width: usize) -> (u64, std::slice::ChunksExactMut<'_, f32>) {
    (offset / (4 * width as u64), bytemuck::cast_slice_mut(bytes).chunks_exact_mut(width))
}

/// A table of whole numbers, as the pairs of each row.
pub(crate) struct Counts<S> {
    /// Where each row's pairs begin, and the last ends.
    pub starts: S,
    /// Pairs of a column and a count.
    pub counts: S,
    pub width: usize,
}

impl Counts<Draft> {
    pub fn new(width: usize, folder: &Folder) -> Result<Self> {
        Ok(Self { starts: folder.draft_of(&[0u64])?, counts: folder.draft()?, width })
    }

    /// Adds a row.
    pub fn push(&mut self, pairs: &[[u32; 2]]) -> Result<()> {
        self.counts.append(pairs)?;
        self.starts.append(&[self.counts.len() / 8])
    }
}

impl<S: Source> Counts<S> {
    /// Visits the pairs of `len` rows, from the `first`.
    pub fn for_each_row(&self, first: u64, len: usize, mut visit: impl FnMut(&[[u32; 2]])) -> Result<()> {
        let (mut starts, mut counts) = (vec![0u64; len + 1], Vec::<[u32; 2]>::new());
        self.starts.read_at(8 * first, bytemuck::cast_slice_mut(&mut starts))?;
        let mut rest = &starts[..];
        while rest.len() > 1 {
            let group = &rest[..rest.partition_point(|&end| end - rest[0] <= COUNTS_AT_ONCE as u64).max(2)];
            counts.resize((group[group.len() - 1] - group[0]) as usize, [0; 2]);
            self.counts.read_at(8 * group[0], bytemuck::cast_slice_mut(&mut counts))?;
            group.windows(2).for_each(|own| visit(&counts[(own[0] - group[0]) as usize..(own[1] - group[0]) as usize]));
            rest = &rest[group.len() - 1..];
        }
        Ok(())
    }
}

impl<S: Source> Counts<S> {
    /// Visits the pairs of each of its `rows`.
    pub fn for_all_rows(&self, rows: u64, mut visit: impl FnMut(&[[u32; 2]]) -> Result<()>) -> Result<()> {
        (0..rows).step_by(COUNTS_AT_ONCE).try_for_each(|first| {
            let mut outcome = Ok(());
            let each =
                |pairs: &[[u32; 2]]| outcome = std::mem::replace(&mut outcome, Ok(())).and_then(|()| visit(pairs));
            self.for_each_row(first, COUNTS_AT_ONCE.min((rows - first) as usize), each).and(outcome)
        })
    }
}

impl<S: Source> Source for Counts<S> {
    fn window(&self, offset: u64, len: usize) -> Result<Window> {
        Window::read(self, offset, len)
    }

    fn read_at(&self, offset: u64, bytes: &mut [u8]) -> Result<()> {
        let (first, mut rows) = rows_in(offset, bytes, self.width);
        self.for_each_row(first, rows.len(), |pairs| {
            let row = rows.next().expect("there is a row for each call");
            row.fill(0.0);
            pairs.iter().for_each(|&[column, count]| row[column as usize] = count as f32);
        })
    }

    fn path(&self) -> &Path {
        self.counts.path()
    }
}

/// For each user, 1 in the column of its segment or, if it has none, the segments' shares.
pub(crate) struct HardProfiles {
    pub memberships: Arc<Sealed>,
    pub overall: Vec<f32>,
}

impl Source for HardProfiles {
    fn window(&self, offset: u64, len: usize) -> Result<Window> {
        Window::read(self, offset, len)
    }

    fn read_at(&self, offset: u64, bytes: &mut [u8]) -> Result<()> {
        let (first, rows) = rows_in(offset, bytes, self.overall.len());
        let mut memberships: Vec<Membership> = vec![bytemuck::Zeroable::zeroed(); rows.len()];
        self.memberships.read_at(first * size_of::<Membership>() as u64, bytemuck::cast_slice_mut(&mut memberships))?;
        for (row, membership) in rows.zip(memberships) {
            match membership.segment() {
                Ok(column) => {
                    row.fill(0.0);
                    row[column as usize] = 1.0;
                }
                Err(_) => row.copy_from_slice(&self.overall),
            }
        }
        Ok(())
    }

    fn path(&self) -> &Path {
        self.memberships.path()
    }
}

/// Rows of counts, each scaled to sum to 1. An empty one has the `overall` shares.
pub(crate) struct Shares {
    pub counts: Counts<Arc<Sealed>>,
    pub overall: Vec<f32>,
}

impl Source for Shares {
    fn window(&self, offset: u64, len: usize) -> Result<Window> {
        Window::read(self, offset, len)
    }

    fn read_at(&self, offset: u64, bytes: &mut [u8]) -> Result<()> {
        self.counts.read_at(offset, bytes)?;
        for row in rows_in(offset, bytes, self.overall.len()).1 {
            match crate::dataset::sum(row) as f32 {
                0.0 => row.copy_from_slice(&self.overall),
                total => row.iter_mut().for_each(|count| *count /= total),
            }
        }
        Ok(())
    }

    fn path(&self) -> &Path {
        self.counts.path()
    }
}
