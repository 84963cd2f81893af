//! A file under construction. It only grows, so a length and a digest describe any earlier state of it.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use bytemuck::Pod;
use serde::{Deserialize, Serialize};

use super::disk::DiskFile;
use super::sealed::{BLOCK, HEADER, Seal, checksum, header};
use super::{MIB, Source, Window};
use crate::error::{Error, Result};

/// A durable state of a draft, for a checkpoint to hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Mark {
    pub(super) draft: u64,
    pub(super) seal: Seal,
}

/// A working file, which is removed when neither a draft nor the last checkpoint holds it.
pub(super) struct WorkFile {
    pub number: u64,
    pub file: DiskFile,
    /// Set when the process ends with a checkpoint that needs the file.
    pub outlives_us: AtomicBool,
}

impl Drop for WorkFile {
    fn drop(&mut self) {
        if !self.outlives_us.load(Relaxed) {
            // What stays behind is cleared by the next writer.
            let _ = std::fs::remove_file(self.file.path());
        }
    }
}

pub(crate) struct Draft {
    pub(super) work: Arc<WorkFile>,
    /// Of the whole blocks, which are in the file.
    checksums: Vec<u64>,
    /// The block that is not yet full.
    tail: Vec<u8>,
    tail_written: AtomicBool,
}

impl Draft {
    pub(super) fn create(path: &Path, number: u64) -> Result<Self> {
        let work = Arc::new(WorkFile { number, file: DiskFile::edit(path)?, outlives_us: false.into() });
        Ok(Self { work, checksums: Vec::new(), tail: header().to_vec(), tail_written: false.into() })
    }

    /// Takes a draft back to a mark, reading it through to be sure that it is what was marked.
    pub(super) fn reopen(path: &Path, mark: Mark) -> Result<Self> {
        let mut draft = Self::create(path, mark.draft)?;
        let (file, end) = (draft.work.file.clone(), mark.seal.covered());
        if file.len()? < end {
            return Err(Error::damaged(path, "it is cut short"));
        }
        draft.tail.clear();
        for start in (0..end).step_by(4 * MIB) {
            for block in file.window(start, (end - start).min(4 * MIB as u64) as usize)?.chunks(BLOCK) {
                match block.len() {
                    BLOCK => draft.checksums.push(checksum(draft.checksums.len(), block)),
                    _ => draft.tail.extend(block),
                }
            }
        }
        if Seal::of(draft.len(), &draft.all_checksums()) != mark.seal {
            return Err(Error::damaged(path, "it fails its checksum"));
        }
        file.truncate(end)?;
        Ok(draft)
    }

    pub fn len(&self) -> u64 {
        self.tail_start() + self.tail.len() as u64 - HEADER as u64
    }

    fn tail_start(&self) -> u64 {
        (self.checksums.len() * BLOCK) as u64
    }

    pub fn append<T: Pod>(&mut self, values: &[T]) -> Result<()> {
        let bytes: &[u8] = bytemuck::cast_slice(values);
        let (head, rest) = bytes.split_at(bytes.len().min(BLOCK - self.tail.len()));
        self.tail.extend_from_slice(head);
        *self.tail_written.get_mut() = false;
        if self.tail.len() == BLOCK {
            let (blocks, left) = rest.split_at(rest.len() - rest.len() % BLOCK);
            for whole in [&self.tail[..], blocks].into_iter().filter(|whole| !whole.is_empty()) {
                self.work.file.write_at((self.checksums.len() * BLOCK) as u64, whole)?;
                for block in whole.chunks(BLOCK) {
                    self.checksums.push(checksum(self.checksums.len(), block));
                }
            }
            self.tail.clear();
            self.tail.extend_from_slice(left);
        }
        Ok(())
    }

    /// The whole payload, for an array that the caller has counted in its budget.
    pub fn to_vec<T: Pod>(&self) -> Result<Vec<T>> {
        super::first_values(self, self.len() as usize / size_of::<T>())
    }

    /// Its values, one by one.
    pub fn values<T: Pod>(&self) -> impl Iterator<Item = Result<T>> {
        super::values(self, self.len() / size_of::<T>() as u64)
    }

    /// Asks the system to start reading a range that is needed soon.
    pub fn will_need(&self, offset: u64, len: usize) {
        self.work.file.will_need(HEADER as u64 + offset, len);
    }

    /// Appends zeros until the length is a multiple of `alignment`.
    pub fn align(&mut self, alignment: u64) -> Result<()> {
        self.append(&vec![0u8; (self.len().next_multiple_of(alignment) - self.len()) as usize])
    }

    /// Puts the last, short block in the file, as it must be before a read or a sync.
    fn write_tail(&self) -> Result<()> {
        if !self.tail_written.load(Relaxed) {
            self.work.file.write_at(self.tail_start(), &self.tail)?;
            self.tail_written.store(true, Relaxed);
        }
        Ok(())
    }

    fn all_checksums(&self) -> Vec<u64> {
        let last = (!self.tail.is_empty()).then(|| checksum(self.checksums.len(), &self.tail));
        self.checksums.iter().copied().chain(last).collect()
    }

    /// Makes what has been written durable.
    pub fn sync(&self) -> Result<()> {
        self.write_tail()?;
        self.work.file.sync()
    }

    /// Drops the file from the system's cache.
    pub fn evict(&self) -> Result<()> {
        self.write_tail().map(|()| self.work.file.evict())
    }

    pub(super) fn mark(&self) -> Result<Mark> {
        self.sync()?;
        Ok(Mark { draft: self.work.number, seal: Seal::of(self.len(), &self.all_checksums()) })
    }

    /// Finishes the file, durably. Every mark of it stays valid.
    pub(super) fn seal(&self) -> Result<Seal> {
        self.finish().and_then(|seal| self.work.file.sync().map(|()| seal))
    }

    /// The same, for a file that need not outlast a power cut.
    pub(super) fn finish(&self) -> Result<Seal> {
        let checksums = self.all_checksums();
        let seal = Seal::of(self.len(), &checksums);
        let ending = [&self.tail, bytemuck::cast_slice(&checksums), bytemuck::bytes_of(&seal)].concat();
        self.work.file.write_at(self.tail_start(), &ending).map(|()| seal)
    }
}

impl Source for Draft {
    fn window(&self, offset: u64, len: usize) -> Result<Window> {
        self.write_tail()?;
        self.work.file.window(HEADER as u64 + offset, len)
    }

    fn read_at(&self, offset: u64, bytes: &mut [u8]) -> Result<()> {
        self.write_tail()?;
        self.work.file.read_at(HEADER as u64 + offset, bytes)
    }

    fn path(&self) -> &Path {
        self.work.file.path()
    }
}
