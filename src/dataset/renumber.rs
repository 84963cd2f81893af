//! Giving items new ids: the last step of an import and of a reduction.

use rayon::prelude::*;

use super::chunk::MOST_CELLS;
use super::{ChunkWriter, Matrix, Rows, RowsBuffer};
use crate::error::Result;
use crate::job::Job;
use crate::store::write_behind;

/// The new id of an item that is not kept.
pub(crate) const DROPPED: u32 = u32::MAX;

/// Users in a task. Its rows then stay under the size at which each allocation is a system call.
const TASK_USERS: usize = 64;

pub(crate) struct Renumbering {
    /// By old id.
    pub new_ids: Vec<u32>,
}

impl Renumbering {
    /// Numbers the items that `keep` accepts by falling visitors, then by old id. Also returns their visitors.
    /// It takes 12 bytes an item at its peak, `visitors` included.
    pub fn by_visitors(mut visitors: Vec<u32>, keep: impl Fn(usize) -> bool) -> (Self, Vec<u32>) {
        let mut order = Vec::with_capacity(visitors.len());
        let kept = visitors.iter().enumerate().filter(|&(item, _)| keep(item));
        order.extend(kept.map(|(item, &visitors)| u64::from(!visitors) << 32 | item as u64));
        order.par_sort_unstable();
        visitors.fill(DROPPED);
        let mut new_ids = visitors;
        for (new, &key) in order.iter().enumerate() {
            new_ids[key as u32 as usize] = new as u32;
        }
        // Packed into the front of the same allocation, to stay within the 12 bytes.
        let halves: &mut [u32] = bytemuck::cast_slice_mut(&mut order);
        let len = halves.len() / 2;
        (0..len).for_each(|new| halves[new] = !halves[2 * new + 1]);
        order.truncate(len.div_ceil(2));
        order.shrink_to_fit();
        (Self { new_ids }, bytemuck::cast_slice(&order)[..len].to_vec())
    }

    /// Drops the items whose new id is `len` or more.
    pub fn keep_first(&mut self, len: usize) {
        self.new_ids.iter_mut().filter(|id| **id as usize >= len).for_each(|id| *id = DROPPED);
    }

    /// Adds a row to `out` under the new ids, in their order. `keys` is working room.
    pub fn push_row(&self, (items, counts): (&[u32], &[f32]), keys: &mut Vec<u64>, out: &mut RowsBuffer) {
        let key =
            |(&item, count): (&u32, &f32)| u64::from(self.new_ids[item as usize]) << 32 | u64::from(count.to_bits());
        keys.clear();
        keys.extend(items.iter().zip(counts).map(key));
        keys.retain(|key| (key >> 32) as u32 != DROPPED);
        keys.sort_unstable();
        out.items.extend(keys.iter().map(|key| (key >> 32) as u32));
        out.counts.extend(keys.iter().map(|&key| f32::from_bits(key as u32)));
        out.end_row();
    }

    /// The memory that [`rewrite`](Self::rewrite) takes, besides the ids.
    pub fn rewrite_memory(most_cells: usize) -> usize {
        // Two chunks being read, of which one may be unpacking; two being renumbered and written; and a row's keys.
        6 * 8 * most_cells.max(MOST_CELLS) + ChunkWriter::memory(most_cells)
    }

    /// Writes the rows that `keep` accepts, from user `from` on. `at_chunk_end` is told which user comes next.
    pub fn rewrite(
        &self,
        (source, from): (Matrix, u32),
        keep: impl Fn(u32) -> bool + Sync,
        writer: &mut ChunkWriter,
        job: &Job,
        mut at_chunk_end: impl FnMut(&ChunkWriter, u32) -> Result<()> + Send,
    ) -> Result<()> {
        let renumber = |first_user: u32, rows: Rows, start: usize| {
            let end = (start + TASK_USERS).min(rows.users());
            let cells = (rows.starts[end] - rows.starts[start]) as usize;
            let (mut users, mut keys, mut out) = (Vec::new(), Vec::new(), RowsBuffer::with_capacity(cells));
            for (user, id) in (start..end).zip(first_user + start as u32..) {
                if id >= from && keep(id) {
                    users.push(id);
                    self.push_row(rows.row(user), &mut keys, &mut out);
                }
            }
            (users, out)
        };
        let store = |parts: Vec<(Vec<u32>, RowsBuffer)>| {
            for (&user, row) in parts.iter().flat_map(|(users, part)| users.iter().zip(part.rows().iter())) {
                if writer.make_room(row.0.len())? {
                    at_chunk_end(writer, user)?;
                }
                writer.push(row);
            }
            Ok(())
        };
        write_behind(store, |send| {
            source.scan(from, |first_user, rows| {
                job.watch.reached(first_user.into());
                job.stop_if_overdue()?;
                let starts = (0..rows.users()).into_par_iter().step_by(TASK_USERS);
                send(starts.map(|start| renumber(first_user, rows, start)).collect())
            })
        })
    }
}
