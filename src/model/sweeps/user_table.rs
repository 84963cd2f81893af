//! A row for each user: in memory, or in a working file that each pass reads and rewrites in order.

use std::ops::Range;

use crossbeam_channel::unbounded;
use rayon::prelude::*;

use super::Layout;
use super::rows_file::{load_rows, save_rows};
use crate::error::Result;
use crate::job::Job;
use crate::store::disk::DiskFile;
use crate::store::{Draft, Folder, Pages, Source, pull_ahead, write_behind};

pub(crate) struct UserTable {
    layout: Layout,
    place: Place,
}

enum Place {
    Memory(Pages<f32>),
    Disk(DiskFile),
    /// Rows last only as long as their chunk, and start as anything.
    Nowhere,
}

/// Runs its argument on the next range's rows.
type WithRows<'a> = &'a mut dyn FnMut(&mut dyn FnMut(&mut [f32]) -> Result<()>) -> Result<()>;

impl UserTable {
    /// A table whose rows `fill` sets, given the first user of each part.
    pub fn new(layout: Layout, folder: &Folder, fill: impl Fn(usize, &mut [f32]) -> Result<()> + Sync) -> Result<Self> {
        let part = layout.tile_users.min(layout.users);
        if layout.users_in_memory {
            let mut rows = Pages::zeroed(layout.users * layout.stride)?;
            let part = part.min(256);
            rows.par_chunks_mut(part * layout.stride)
                .enumerate()
                .try_for_each(|(number, rows)| fill(number * part, rows))?;
            return Ok(Self { layout, place: Place::Memory(rows) });
        }
        let (file, mut rows) = (folder.scratch()?, vec![0.0; part * layout.stride]);
        for first in (0..layout.users).step_by(part) {
            let rows = &mut rows[..part.min(layout.users - first) * layout.stride];
            fill(first, rows)?;
            file.write_at((first * layout.row_bytes()) as u64, bytemuck::cast_slice(rows))?;
        }
        Ok(Self { layout, place: Place::Disk(file) })
    }

    /// A table that has the same row for every user.
    pub fn filled(layout: Layout, row: Vec<f32>, folder: &Folder) -> Result<Self> {
        Self::new(layout, folder, |_, rows| {
            rows.chunks_exact_mut(layout.stride).for_each(|own| own.copy_from_slice(&row));
            Ok(())
        })
    }

    /// For a pass that keeps nothing for its users.
    pub fn transient(layout: Layout) -> Self {
        Self { layout, place: Place::Nowhere }
    }

    /// Reads what [`save`](Self::save) wrote.
    pub fn load(layout: Layout, saved: &dyn Source, folder: &Folder) -> Result<Self> {
        Self::new(layout, folder, |first, rows| load_rows(&layout, saved, first, rows))
    }

    /// Writes the rows without their padding.
    pub fn save(&self, folder: &Folder, job: &Job) -> Result<Draft> {
        let step = self.layout.tile_users / 2 * self.layout.row_bytes();
        save_rows(&self.layout, folder, job, |visit| match &self.place {
            Place::Memory(rows) => rows.chunks(step / 4).try_for_each(visit),
            Place::Disk(file) => file.scan(file.len()?, step, |window| visit(window.cast())),
            Place::Nowhere => Ok(()),
        })
    }

    /// Drops the working file from the system's cache.
    pub fn evict(&self) {
        if let Place::Disk(file) = &self.place {
            file.evict();
        }
    }

    /// Hands `work` the rows of one range after another.
    pub(super) fn stream(
        &mut self,
        mut ranges: impl Iterator<Item = Range<usize>> + Send,
        work: impl FnOnce(WithRows) -> Result<()>,
    ) -> Result<()> {
        let Layout { stride, tile_users, users, .. } = self.layout;
        let buffer = || Pages::<f32>::zeroed(tile_users.min(users) * stride);
        let mut next = || ranges.next().map(|users| users.start * stride..users.end * stride);
        match &mut self.place {
            Place::Memory(rows) => work(&mut |edit| edit(&mut rows[next().unwrap_or_default()])),
            Place::Nowhere => {
                let mut rows = buffer()?;
                work(&mut |edit| edit(&mut rows[..next().unwrap_or_default().len()]))
            }
            Place::Disk(file) => {
                let (file, (spent, reusable)) = (&*file, unbounded());
                let load = std::iter::from_fn(next).map(|range| {
                    let mut rows = reusable.try_recv().or_else(|_| buffer())?;
                    file.read_at(4 * range.start as u64, bytemuck::cast_slice_mut(&mut rows[..range.len()]))?;
                    Ok((range, rows))
                });
                let store = |(range, rows): (Range<usize>, Pages<f32>)| {
                    file.write_at(4 * range.start as u64, bytemuck::cast_slice(&rows[..range.len()]))?;
                    let _ = spent.send(rows);
                    Ok(())
                };
                write_behind(store, |send| {
                    pull_ahead(load, |loaded| {
                        work(&mut |edit| {
                            let (range, mut rows) = loaded.next().expect("there is a range for each call")?;
                            edit(&mut rows[..range.len()])?;
                            send((range, rows))
                        })
                    })
                })
            }
        }
    }
}
