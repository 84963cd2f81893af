//! Reading sorted runs as one.
//!
//! A heap would take one record at a time, on one thread. This takes from every run all that precedes the earliest
//! end of a buffer, and radix-sorts that: its keys span a short range, so one pass mostly does.

use rayon::prelude::*;

use super::{FRAME, Run};
use crate::error::{Error, Result};
use crate::store::pack::Packer;
use crate::store::{Draft, Keyed, Pages, Source, radix};

/// Batches of about this many records sort in cache, and are worth sharing among threads.
const BATCH: usize = 1 << 18;

struct Cursor<T> {
    /// What is still on disk.
    rest: Run,
    loaded: Vec<T>,
}

pub(crate) struct Merge<'a, T> {
    spill: &'a Draft,
    cursors: Vec<Cursor<T>>,
    /// Each run is topped up to at least this many records.
    depth: usize,
    packers: Vec<(Packer, Vec<u8>)>,
    batch: Pages<T>,
    spare: Pages<T>,
}

impl<'a, T: Keyed> Merge<'a, T> {
    /// A run's records stand in its cursor, the batch and the spare, and a top-up overshoots by under a frame.
    const BYTES_PER_RECORD: usize = 3 * size_of::<T>();

    pub(super) fn most_runs(memory: usize) -> usize {
        (memory / Self::BYTES_PER_RECORD / (2 * FRAME)).max(2)
    }

    pub(super) fn new(spill: &'a Draft, runs: &[Run], memory: usize) -> Result<Self> {
        let affordable = (memory / Self::BYTES_PER_RECORD / runs.len().max(1)).saturating_sub(FRAME);
        let depth = (BATCH / runs.len().max(1)).min(affordable).max(FRAME);
        let cursors = runs.iter().map(|&rest| Cursor { rest, loaded: Vec::with_capacity(depth + FRAME) }).collect();
        let packers = (0..rayon::current_num_threads()).map(|_| Default::default()).collect();
        let most = runs.iter().map(|run| (run.records as usize).min(depth + FRAME)).sum();
        Ok(Self { spill, cursors, depth, packers, batch: Pages::zeroed(most)?, spare: Pages::zeroed(most)? })
    }

    /// The next records in order. Records with one key may be spread over several batches.
    pub fn next(&mut self) -> Result<Option<&mut [T]>> {
        self.top_up()?;
        let unfinished = self.cursors.iter().enumerate().filter(|(_, cursor)| cursor.rest.records > 0);
        // Among equal keys the earlier run comes first, which keeps the sort stable.
        let limit = unfinished.filter_map(|(run, cursor)| Some((cursor.loaded.last()?.key(), run))).min();
        let mut len = 0;
        for (run, Cursor { loaded, .. }) in self.cursors.iter_mut().enumerate() {
            let taken = loaded.partition_point(|record| limit.is_none_or(|limit| (record.key(), run) <= limit));
            self.batch[len..][..taken].copy_from_slice(&loaded[..taken]);
            loaded.drain(..taken);
            len += taken;
        }
        Ok((len > 0).then(|| radix::sort(&mut self.batch[..len], &mut self.spare)))
    }

    fn top_up(&mut self) -> Result<()> {
        let (spill, depth) = (self.spill, self.depth);
        let is_low = |cursor: &Cursor<T>| cursor.rest.records > 0 && cursor.loaded.len() < depth;
        let mut low: Vec<_> = self.cursors.iter_mut().filter(|cursor| is_low(cursor)).collect();
        let share = low.len().div_ceil(self.packers.len()).max(1);
        low.par_chunks_mut(share).zip(&mut self.packers).try_for_each(|(cursors, (packer, frame))| {
            for cursor in cursors {
                while is_low(cursor) {
                    cursor.load_frame(spill, packer, frame)?;
                }
            }
            Ok(())
        })
    }
}

impl<T: Keyed> Cursor<T> {
    fn load_frame(&mut self, spill: &Draft, packer: &mut Packer, frame: &mut Vec<u8>) -> Result<()> {
        let mut lengths = [0u32; 2];
        spill.read_at(self.rest.offset, bytemuck::bytes_of_mut(&mut lengths))?;
        let [records, bytes] = lengths.map(|length| length as usize);
        frame.resize(bytes, 0);
        spill.read_at(self.rest.offset + 8, frame)?;
        let start = self.loaded.len();
        self.loaded.resize(start + records, T::zeroed());
        let raw = bytemuck::cast_slice_mut(&mut self.loaded[start..]);
        packer.unpack(frame, size_of::<T>(), raw).map_err(|error| Error::damaged(spill.path(), error))?;
        self.rest = Run { offset: self.rest.offset + 8 + bytes as u64, records: self.rest.records - records as u64 };
        Ok(())
    }
}
