//! A row for each item, and a row of sums: in memory for the hot items, and on disk for the cold.

use rayon::prelude::*;

use super::mail::{Mail, Routes};
use super::rows_file::{load_rows, save_rows};
use super::{Batch, Layout};
use crate::error::Result;
use crate::job::Job;
use crate::store::disk::DiskFile;
use crate::store::{Draft, Folder, Pages, Source};

/// Rows are updated, and totals are taken, in blocks of this many items, however the table is kept.
pub(crate) const BLOCK: usize = 128;
/// Blocks whose results wait together to be folded.
const WAVE: usize = 128;

pub(crate) struct ItemTable {
    layout: Layout,
    rows: Pages<f32>,
    /// Zero between an update and the next item sweep.
    sums: Pages<f32>,
    cold: Option<Cold>,
}

struct Cold {
    /// Empty until the first update.
    rows: DiskFile,
    mail: Mail,
}

/// A block of the table, for an update to edit.
pub(crate) struct Block<'a> {
    pub first_item: usize,
    pub rows: &'a mut [f32],
    /// Empty unless the update follows an item sweep.
    pub sums: &'a [f32],
}

impl ItemTable {
    pub(super) fn new(layout: Layout, routes: Routes, folder: &Folder) -> Result<Self> {
        let cold = || Ok(Cold { rows: folder.scratch()?, mail: Mail::new(routes, layout, folder)? });
        Ok(Self {
            layout,
            rows: Pages::zeroed(layout.hot * layout.stride)?,
            sums: Pages::zeroed(if layout.sums { layout.hot * layout.stride } else { 0 })?,
            cold: (layout.hot < layout.items).then(cold).transpose()?,
        })
    }

    pub(super) fn mail(&self) -> Option<&Mail> {
        self.cold.as_ref().map(|cold| &cold.mail)
    }

    pub(super) fn evict(&self) {
        if let Some(Cold { rows, mail }) = &self.cold {
            rows.evict();
            mail.evict();
        }
    }

    pub(super) fn open_for_pass(&mut self, batch: Batch) -> ((&[f32], &mut [f32]), Option<&Mail>) {
        self.cold.iter_mut().for_each(|cold| cold.mail.swept = batch);
        ((&self.rows, &mut self.sums), self.cold.as_ref().map(|cold| &cold.mail))
    }

    /// Edits every block, in parallel, with the sums of the pass just made. `fold` takes the results in order.
    pub fn update<T: Send>(
        &mut self,
        job: &Job,
        edit: impl Fn(Block) -> Result<T> + Sync,
        fold: impl FnMut(T),
    ) -> Result<()> {
        self.rewrite(true, job, edit, fold)
    }

    /// Edits every block where there are no sums to take.
    pub fn edit<T: Send>(
        &mut self,
        job: &Job,
        edit: impl Fn(Block) -> Result<T> + Sync,
        fold: impl FnMut(T),
    ) -> Result<()> {
        self.rewrite(false, job, edit, fold)
    }

    fn rewrite<T: Send>(
        &mut self,
        has_sums: bool,
        job: &Job,
        edit: impl Fn(Block) -> Result<T> + Sync,
        mut fold: impl FnMut(T),
    ) -> Result<()> {
        let Layout { stride, hot, items, .. } = self.layout;
        let block_len = BLOCK * stride;
        for (number, rows) in self.rows.chunks_mut(WAVE * block_len).enumerate() {
            let sums = if has_sums { &mut self.sums[number * WAVE * block_len..][..rows.len()] } else { &mut [] };
            let sums = sums.chunks_mut(block_len).chain(std::iter::repeat_with(Default::default));
            let blocks: Vec<_> = rows.chunks_mut(block_len).zip(sums).collect();
            let results = blocks.into_par_iter().enumerate().map(|(block, (rows, sums))| {
                let result = edit(Block { first_item: (number * WAVE + block) * BLOCK, rows, sums });
                sums.fill(0.0);
                result
            });
            results.collect::<Result<Vec<_>>>()?.into_iter().for_each(&mut fold);
        }
        let Some(Cold { rows: file, mail }) = &self.cold else { return Ok(()) };

        // The hot sums are now zero and idle, so they serve for a stripe: first for its sums, then for its new rows.
        let mut own_room = Pages::zeroed(if self.layout.sums { 0 } else { self.layout.stripe() * stride })?;
        let room = if self.layout.sums { &mut self.sums } else { &mut own_room };
        let (is_written, offset) = (file.len()? > 0, |item: usize| ((item - hot) * 4 * stride) as u64);
        for (stripe, first) in (hot..items).step_by(self.layout.stripe()).enumerate() {
            let room = &mut room[..self.layout.stripe().min(items - first) * stride];
            if has_sums {
                mail.collect(stripe, first, room, job)?;
            }
            for (number, wave) in room.chunks_mut(WAVE * block_len).enumerate() {
                let wave_first = first + number * WAVE * BLOCK;
                let results = wave.par_chunks_mut(block_len).enumerate().map_init(Vec::new, |rows, (block, place)| {
                    let first_item = wave_first + block * BLOCK;
                    rows.resize(place.len(), 0.0);
                    match is_written {
                        true => file.read_at(offset(first_item), bytemuck::cast_slice_mut(rows))?,
                        false => rows.fill(0.0),
                    }
                    let result = edit(Block { first_item, rows, sums: if has_sums { place } else { &[] } });
                    place.copy_from_slice(rows);
                    result
                });
                results.collect::<Result<Vec<_>>>()?.into_iter().for_each(&mut fold);
            }
            let keep = || file.write_at(offset(first), bytemuck::cast_slice(room));
            let (kept, delivered) = rayon::join(keep, || mail.deliver(stripe, first, room, job));
            kept.and(delivered)?;
            room.par_chunks_mut(block_len).for_each(|block| block.fill(0.0));
        }
        Ok(())
    }

    /// Visits all the rows in order, a whole number of blocks at a time.
    pub fn scan(&self, mut visit: impl FnMut(&[f32]) -> Result<()>) -> Result<()> {
        let step = BLOCK * self.layout.row_bytes();
        let step = step * ((1 << 20) / step).max(1);
        self.rows.chunks(step / 4).try_for_each(&mut visit)?;
        let Some(cold) = &self.cold else { return Ok(()) };
        cold.rows.scan(cold.rows.len()?, step, |window| visit(window.cast()))
    }

    /// Writes the rows without their padding.
    pub fn save(&self, folder: &Folder, job: &Job) -> Result<Draft> {
        save_rows(&self.layout, folder, job, |visit| self.scan(visit))
    }

    /// Reads what [`save`](Self::save) wrote.
    pub fn load(&mut self, saved: &dyn Source, job: &Job) -> Result<()> {
        let layout = self.layout;
        self.edit(job, |block| load_rows(&layout, saved, block.first_item, block.rows), drop)
    }
}
