//! A dataset's cells as the sweeps want them: weighted, with a transposed index, and with slots for items.
//! They are written once for each fit, to a working file that every pass then reads in order.

use std::ops::Range;

use rayon::prelude::*;

use super::Layout;
use super::mail::Routes;
use crate::dataset::{ChunkEntry, Matrix, Renumbering, Rows, RowsBuffer, Weigh};
use crate::error::Result;
use crate::job::{Job, Unit};
use crate::kernel::{Cells, Columns};
use crate::store::pack::Extent;
use crate::store::{Draft, Folder, Window, radix, write_behind};

/// A matrix as a model sees it.
#[derive(Clone, Copy)]
pub(crate) struct View<'a> {
    pub matrix: Matrix<'a>,
    /// From the matrix's items to the model's, where they differ.
    pub renumbering: Option<&'a Renumbering>,
    pub weigh: &'a dyn Weigh,
}

impl<'a> View<'a> {
    pub fn of(matrix: Matrix<'a>, weigh: &'a dyn Weigh) -> Self {
        Self { matrix, renumbering: None, weigh }
    }
}

pub(super) struct TileEntry {
    pub extent: Extent,
    pub first_user: u32,
    users: usize,
    cells: usize,
    columns: usize,
    /// Its place among the tiles.
    pub number: usize,
}

impl TileEntry {
    pub fn users(&self) -> Range<usize> {
        self.first_user as usize..self.first_user as usize + self.users
    }
}

pub(super) struct Tiles {
    pub file: Draft,
    pub entries: Vec<TileEntry>,
}

/// A tile's arrays, in the order that they are stored in.
#[derive(Default)]
struct Arrays {
    visited: Vec<u32>,
    /// Its items become slots.
    rows: RowsBuffer,
    column_slots: Vec<u32>,
    column_starts: Vec<u32>,
    entries: Vec<u32>,
    /// Not stored in the tile: the cold items behind the slots from `hot` up.
    cold_items: Vec<u32>,
}

pub(super) struct ChunkTile<'a> {
    pub entry: &'a TileEntry,
    window: Window,
}

impl ChunkTile<'_> {
    fn array(&self, number: usize) -> &[u32] {
        let TileEntry { users, cells, columns, .. } = *self.entry;
        let lengths = [users, users + 1, cells, cells, columns, columns + 1, if columns > 0 { cells } else { 0 }];
        &self.window.cast()[lengths[..number].iter().sum()..][..lengths[number]]
    }

    pub fn visited(&self) -> &[u32] {
        self.array(0)
    }

    pub fn cells(&self) -> Cells<'_> {
        Cells { starts: self.array(1), slots: self.array(2), weights: bytemuck::cast_slice(self.array(3)) }
    }

    pub fn columns(&self) -> Columns<'_> {
        Columns {
            slots: self.array(4),
            starts: self.array(5),
            entries: self.array(6),
            user_bits: user_bits(self.entry.users),
        }
    }
}

/// A chunk has at most 2^12 users and 2^18 cells, or else one user, so a cell and its user fit 32 bits together.
fn user_bits(users: usize) -> u32 {
    users.next_power_of_two().ilog2()
}

impl Tiles {
    pub fn build(view: &View, layout: &Layout, folder: &Folder, job: &Job) -> Result<(Self, Routes)> {
        let (mut tiles, mut routes) = (Self { file: folder.draft()?, entries: Vec::new() }, Routes::new(folder)?);
        let (matrix, pack) = (view.matrix, view.matrix.is_packed());
        job.watch.stage("Indexing", Some(layout.users as u64), Unit::Users);
        let (spent, reusable) = crossbeam_channel::unbounded();
        let store = |built: Vec<Vec<Arrays>>| {
            for arrays in built.into_iter().flatten() {
                tiles.append(&arrays, pack)?;
                routes.append(&arrays.cold_items, layout)?;
                let _ = spent.send(arrays);
            }
            Ok(())
        };
        let mut rooms: Vec<[Vec<[u32; 2]>; 2]> = vec![Default::default(); layout.builders];
        write_behind(store, |send| {
            for wave in matrix.chunks.chunks(layout.builders) {
                job.stop_if_asked()?;
                job.watch.reached(wave[0].first_user.into());
                let build = |(&entry, room): (&ChunkEntry, &mut _)| {
                    let (chunk, users) = (matrix.chunk(entry)?, entry.users as usize);
                    let len = users.div_ceil(users.div_ceil(layout.tile_users));
                    let tile = |start: usize| {
                        let mut arrays: Arrays = reusable.try_recv().unwrap_or_default();
                        arrays.copy(view, chunk.rows(), start..users.min(start + len));
                        arrays.transpose(layout, room);
                        arrays
                    };
                    Ok((0..users).step_by(len).map(tile).collect())
                };
                send(wave.par_iter().zip(&mut rooms).map(build).collect::<Result<_>>()?)?;
            }
            Ok(())
        })?;
        Ok((tiles, routes))
    }

    fn append(&mut self, arrays: &Arrays, pack: bool) -> Result<()> {
        let Arrays { visited, rows, column_slots, column_starts, entries, .. } = arrays;
        let stored = [
            visited,
            &rows.starts,
            &rows.items,
            bytemuck::cast_slice(&rows.counts),
            column_slots,
            column_starts,
            entries,
        ];
        self.entries.push(TileEntry {
            extent: Extent::append(&mut self.file, &stored, pack)?,
            first_user: self.entries.last().map_or(0, |last| last.users().end as u32),
            users: visited.len(),
            cells: rows.items.len(),
            columns: column_slots.len(),
            number: self.entries.len(),
        });
        Ok(())
    }

    pub fn read<'a>(&self, entry: &'a TileEntry) -> Result<ChunkTile<'a>> {
        if let Some(next) = self.entries.get(entry.number + 1) {
            self.file.will_need(next.extent.offset, next.extent.stored_len() as usize);
        }
        Ok(ChunkTile { entry, window: entry.extent.read(&self.file)? })
    }
}

impl Arrays {
    fn copy(&mut self, view: &View, source: Rows, users: Range<usize>) {
        self.visited.clear();
        self.rows.clear();
        let mut keys = Vec::new();
        for row in users.map(|user| source.row(user)) {
            self.visited.push(row.0.len() as u32);
            let start = self.rows.items.len();
            match view.renumbering {
                Some(renumbering) => renumbering.push_row(row, &mut keys, &mut self.rows),
                None => self.rows.push_row(row),
            }
            view.weigh.weigh_row(&self.rows.items[start..], &mut self.rows.counts[start..]);
        }
    }

    /// Builds the transposed index, and gives the cold items the slots from `hot` up.
    fn transpose(&mut self, layout: &Layout, [pairs, spare]: &mut [Vec<[u32; 2]>; 2]) {
        let Self { rows, column_slots, column_starts, entries, cold_items, .. } = self;
        [&mut *column_slots, column_starts, entries, cold_items].into_iter().for_each(Vec::clear);
        let bits = user_bits(self.visited.len());
        pairs.clear();
        if layout.sums || layout.hot < layout.items {
            for user in 0..self.visited.len() {
                pairs.extend(
                    rows.rows().cells_of(user).map(|cell| [rows.items[cell], (cell as u32) << bits | user as u32]),
                );
            }
        }
        spare.resize(pairs.len().max(spare.len()), [0; 2]);
        let sorted = &*radix::sort(pairs, spare);
        entries.extend(sorted.iter().map(|pair| pair[1]));
        let mut start = 0;
        for column in sorted.chunk_by(|a, b| a[0] == b[0]) {
            let mut slot = column[0][0];
            if slot as usize >= layout.hot {
                cold_items.push(std::mem::replace(&mut slot, (layout.hot + cold_items.len()) as u32));
                column.iter().for_each(|pair| rows.items[(pair[1] >> bits) as usize] = slot);
            }
            column_slots.push(slot);
            column_starts.push(start);
            start += column.len() as u32;
        }
        column_starts.push(start);
    }
}
