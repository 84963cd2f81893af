//! A stable sort of more records than fit in memory, through packed spill runs.

mod merge;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

pub(crate) use merge::Merge;

use super::pack::{Effort, Packer};
use super::{Checkpoints, Draft, Folder, Keyed, Mark, Pages, radix};
use crate::error::Result;
use crate::job::Job;

/// Records in a packed frame. A merge holds a few frames of every run.
const FRAME: usize = 4096;
/// Runs begin this short, because they sort in cache, and grow only when there are many.
const FIRST_RUN: usize = 1 << 20;
const RUNS_PER_DOUBLING: usize = 64;

/// A sorted stretch of the spill file.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Run {
    offset: u64,
    records: u64,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct SavedRuns {
    spill: Mark,
    runs: Vec<Run>,
}

/// The runs, in the order of their records' arrival.
pub(crate) struct Runs {
    spill: Draft,
    runs: Vec<Run>,
}

impl Runs {
    fn new(folder: &Folder) -> Result<Self> {
        Ok(Self { spill: folder.draft()?, runs: Vec::new() })
    }

    fn start_run(&mut self) {
        self.runs.push(Run { offset: self.spill.len(), records: 0 });
    }

    /// Adds sorted records to the last run.
    fn extend_run<T: Keyed>(&mut self, records: &[T]) -> Result<()> {
        const FRAMES_PER_TASK: usize = 4;
        let threads = rayon::current_num_threads();
        let mut packers: Vec<(Packer, Vec<u8>)> = (0..threads).map(|_| Default::default()).collect();
        for wave in records.chunks(threads * FRAMES_PER_TASK * FRAME) {
            packers.par_iter_mut().zip(wave.par_chunks(FRAMES_PER_TASK * FRAME)).try_for_each(
                |((packer, out), part)| {
                    part.chunks(FRAME).try_for_each(|frame| {
                        out.extend((frame.len() as u32).to_le_bytes());
                        packer.pack(bytemuck::cast_slice(frame), size_of::<T>(), Effort::Quick, out)
                    })
                },
            )?;
            for (_, out) in &mut packers {
                self.spill.append(out)?;
                out.clear();
            }
        }
        self.runs.last_mut().expect("a run was started").records += records.len() as u64;
        Ok(())
    }

    pub fn save(&self, checkpoints: &mut Checkpoints) -> Result<SavedRuns> {
        Ok(SavedRuns { spill: checkpoints.mark(&self.spill)?, runs: self.runs.clone() })
    }

    pub fn resume(saved: SavedRuns, checkpoints: &mut Checkpoints) -> Result<Self> {
        Ok(Self { spill: checkpoints.take(saved.spill)?, runs: saved.runs })
    }

    /// Merges neighbouring runs until one merge within `memory` can read them all.
    pub fn narrowed<T: Keyed>(mut self, memory: usize, folder: &Folder, job: &Job) -> Result<Self> {
        let most = Merge::<T>::most_runs(memory);
        while self.runs.len() > most {
            let mut fewer = Self::new(folder)?;
            for group in self.runs.chunks(self.runs.len().div_ceil(most).min(most)) {
                fewer.start_run();
                let mut merge = Merge::<T>::new(&self.spill, group, memory)?;
                while let Some(batch) = merge.next()? {
                    fewer.extend_run(batch)?;
                    job.stop_if_overdue()?;
                }
            }
            self = fewer;
        }
        Ok(self)
    }

    /// Reads runs that have been [`narrowed`](Self::narrowed) for the same `memory`.
    pub fn merge<T: Keyed>(&self, memory: usize) -> Result<Merge<'_, T>> {
        Merge::new(&self.spill, &self.runs, memory)
    }
}

/// Takes records in any order, and gives them back by key. Equal keys keep their order.
pub(crate) struct Sorter<T> {
    runs: Runs,
    memory: usize,
    buffer: Pages<T>,
    spare: Pages<T>,
    filled: usize,
}

impl<T: Keyed> Sorter<T> {
    pub fn new(folder: &Folder, memory: usize) -> Result<Self> {
        Self::after(Runs::new(folder)?, memory)
    }

    /// Goes on from runs that were spilled earlier.
    pub fn after(runs: Runs, memory: usize) -> Result<Self> {
        let len = Self::run_len(&runs, memory);
        Ok(Self { runs, memory, buffer: Pages::zeroed(len)?, spare: Pages::zeroed(len)?, filled: 0 })
    }

    fn run_len(runs: &Runs, memory: usize) -> usize {
        let wanted = FIRST_RUN << (runs.runs.len() / RUNS_PER_DOUBLING).min(8);
        wanted.min(memory / (2 * size_of::<T>())).max(1)
    }

    #[inline]
    pub fn push(&mut self, record: T) -> Result<()> {
        self.extend(&[record])
    }

    #[inline]
    pub fn extend(&mut self, mut records: &[T]) -> Result<()> {
        while !records.is_empty() {
            if self.filled == self.buffer.len() {
                self.spill()?;
            }
            let (now, later) = records.split_at(records.len().min(self.buffer.len() - self.filled));
            self.buffer[self.filled..][..now.len()].copy_from_slice(now);
            self.filled += now.len();
            records = later;
        }
        Ok(())
    }

    /// Moves what is in memory to a run.
    pub fn spill(&mut self) -> Result<&Runs> {
        if self.filled > 0 {
            self.runs.start_run();
            self.runs.extend_run(radix::sort(&mut self.buffer[..self.filled], &mut self.spare))?;
            self.filled = 0;
        }
        let len = Self::run_len(&self.runs, self.memory);
        if len != self.buffer.len() {
            (self.buffer, self.spare) = (Pages::zeroed(len)?, Pages::zeroed(len)?);
        }
        Ok(&self.runs)
    }

    pub fn into_runs(mut self) -> Result<Runs> {
        self.spill()?;
        Ok(self.runs)
    }

    /// Gives all the records, in sorted batches.
    pub fn drain(mut self, folder: &Folder, job: &Job, mut visit: impl FnMut(&[T]) -> Result<()>) -> Result<()> {
        if self.runs.runs.is_empty() {
            return visit(radix::sort(&mut self.buffer[..self.filled], &mut self.spare));
        }
        let memory = self.memory;
        let runs = self.into_runs()?.narrowed::<T>(memory, folder, job)?;
        let mut merge = runs.merge(memory)?;
        while let Some(batch) = merge.next()? {
            visit(batch)?;
            job.stop_if_overdue()?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::{Bench, seeded};

    proptest! {
        #![proptest_config(seeded(40))]

        #[test]
        fn sorts_like_the_standard_stable_sort(
            len in 0..90_000u64,
            key_bits in 0..=64u32,
            memory in prop_oneof![Just(40_000), Just(600_000), Just(50_000_000)],
        ) {
            let key = |at: u64| xxhash_rust::xxh3::xxh3_64(&at.to_le_bytes()).checked_shr(64 - key_bits).unwrap_or(0);
            let mut records: Vec<[u64; 2]> = (0..len).map(|at| [key(at), at]).collect();
            let bench = Bench::new();
            let folder = bench.folder();
            let mut sorter = Sorter::new(&folder, memory).unwrap();
            sorter.extend(&records).unwrap();
            let mut sorted = Vec::new();
            let collect = |batch: &[[u64; 2]]| {
                sorted.extend_from_slice(batch);
                Ok(())
            };
            sorter.drain(&folder, &bench.job, collect).unwrap();
            records.sort_by_key(|record| record[0]);
            prop_assert!(sorted == records);
        }
    }
}
