//! A finished file: a header, the payload, a checksum for each block of those, and a footer.

use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use bytemuck::Pod;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::disk::{self, DiskFile};
use super::{FORMAT_VERSION, MIB, Source, Window};
use crate::error::{Error, Result};

const MAGIC: &[u8; 8] = b"SEGMILL\0";
/// A cache line, so that the payload's arrays are aligned in a mapping.
pub(super) const HEADER: usize = 64;
pub(super) const BLOCK: usize = 64 << 10;
/// A read of checksums interrupts the system's reading ahead, so `verify` makes few.
const CHECKSUMS_AT_ONCE: usize = 1 << 16;
pub(super) const FOOTER: usize = size_of::<Seal>();

/// What identifies a file's content. It is the footer, and the manifest repeats it.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, bytemuck::Pod, bytemuck::Zeroable)]
pub(crate) struct Seal {
    /// The length of the payload.
    pub bytes: u64,
    #[serde(with = "super::manifest::hex")]
    pub digest: u64,
}

impl Seal {
    pub(super) fn of(bytes: u64, checksums: &[u64]) -> Self {
        Self { bytes, digest: xxh3_64_with_seed(bytemuck::cast_slice(checksums), bytes) }
    }

    /// The length of the part that the checksums cover.
    pub(super) fn covered(self) -> u64 {
        HEADER as u64 + self.bytes
    }

    fn blocks(self) -> u64 {
        self.covered().div_ceil(BLOCK as u64)
    }

    pub(super) fn file_len(self) -> u64 {
        self.covered() + 8 * self.blocks() + FOOTER as u64
    }
}

pub(super) fn header() -> [u8; HEADER] {
    let mut header = [0; HEADER];
    header[..8].copy_from_slice(MAGIC);
    header[8..12].copy_from_slice(&FORMAT_VERSION.to_le_bytes());
    header
}

/// Seeded with the block's number, so that a block in the wrong place fails too.
pub(super) fn checksum(number: usize, block: &[u8]) -> u64 {
    xxh3_64_with_seed(block, number as u64)
}

/// Reads a finished file, checking each block the first time that it is used.
pub(crate) struct Sealed {
    file: DiskFile,
    seal: Seal,
    /// A bit for each block.
    checked: Vec<AtomicU64>,
}

impl Sealed {
    pub(super) fn open(path: &Path, seal: Seal) -> Result<Self> {
        Self::open_if_exists(path, seal)?.ok_or_else(|| Error::damaged(path, "the file is missing"))
    }

    pub(super) fn open_if_exists(path: &Path, seal: Seal) -> Result<Option<Self>> {
        let file = match DiskFile::open(path) {
            Err(Error::Io { source, .. }) if disk::is_absent(&source) => return Ok(None),
            result => result?,
        };
        let (found, expected) = (file.len()?, seal.file_len());
        if found != expected {
            return Err(Error::damaged(path, format!("it has {found} bytes, and should have {expected}")));
        }
        let (mut start, mut footer) = ([0; HEADER], [0; FOOTER]);
        file.read_at(0, &mut start)?;
        file.read_at(found - FOOTER as u64, &mut footer)?;
        let version = bytemuck::pod_read_unaligned(&start[8..12]);
        if start.starts_with(MAGIC) && version > FORMAT_VERSION {
            return Err(Error::NewerFormat { path: path.to_owned(), found: version, known: FORMAT_VERSION });
        }
        if !start.starts_with(MAGIC) || footer != bytemuck::bytes_of(&seal) {
            return Err(Error::damaged(path, "it is not the file that the manifest names"));
        }
        let checked = (0..seal.blocks().div_ceil(64)).map(|_| AtomicU64::new(0)).collect();
        Ok(Some(Self { file, seal, checked }))
    }

    pub fn len(&self) -> u64 {
        self.seal.bytes
    }

    pub fn seal(&self) -> Seal {
        self.seal
    }

    pub fn evict(&self) {
        self.file.evict();
    }

    /// The whole payload, for an array that the caller has counted in its budget.
    pub fn to_vec<T: Pod>(&self) -> Result<Vec<T>> {
        let mut all = Vec::with_capacity(self.len() as usize / size_of::<T>());
        self.scan(self.len(), MIB - MIB % size_of::<T>(), |window| {
            all.extend_from_slice(window.cast());
            Ok(())
        })?;
        Ok(all)
    }

    fn checksums(&self, first: usize, count: usize) -> Result<Vec<u64>> {
        let mut checksums = vec![0; count];
        self.file.read_at(self.seal.covered() + 8 * first as u64, bytemuck::cast_slice_mut(&mut checksums))?;
        Ok(checksums)
    }

    fn compare(&self, first: usize, blocks: &[u8], checksums: &[u64]) -> Result<()> {
        for ((number, block), &expected) in (first..).zip(blocks.chunks(BLOCK)).zip(checksums) {
            if checksum(number, block) != expected {
                let problem = format!("the block at byte {} fails its checksum", number * BLOCK);
                return Err(Error::damaged(self.path(), problem));
            }
            self.checked[number / 64].fetch_or(1 << (number % 64), Relaxed);
        }
        Ok(())
    }

    fn is_checked(&self, mut blocks: std::ops::Range<usize>) -> bool {
        blocks.all(|number| self.checked[number / 64].load(Relaxed) >> (number % 64) & 1 == 1)
    }

    fn check(&self, first: usize, blocks: &[u8]) -> Result<()> {
        let count = blocks.len().div_ceil(BLOCK);
        if self.is_checked(first..first + count) {
            return Ok(());
        }
        self.compare(first, blocks, &self.checksums(first, count)?)
    }

    /// Checks every block. `checked` is told each further number of bytes.
    pub(super) fn verify(&self, mut checked: impl FnMut(usize) -> Result<()>) -> Result<()> {
        // Each byte is wanted once, and copying it to a buffer that stays in cache costs less than mapping its page.
        let (end, mut buffer) = (self.seal.covered(), vec![0; 4 * BLOCK]);
        let (mut expected, step) = (Vec::new(), buffer.len());
        for start in (0..end).step_by(step) {
            let (first, blocks) = (start as usize / BLOCK, &mut buffer[..(end - start).min(step as u64) as usize]);
            if first % CHECKSUMS_AT_ONCE == 0 {
                expected = self.checksums(first, CHECKSUMS_AT_ONCE.min(self.seal.blocks() as usize - first))?;
            }
            self.file.read_at(start, blocks)?;
            self.compare(first, blocks, &expected[first % CHECKSUMS_AT_ONCE..])?;
            checked(blocks.len())?;
        }
        Ok(())
    }
}

impl Source for Sealed {
    fn window(&self, offset: u64, len: usize) -> Result<Window> {
        if offset.saturating_add(len as u64) > self.len() {
            return Err(Error::damaged(self.path(), "it is shorter than its index says"));
        }
        let start = HEADER as u64 + offset;
        let first = start - start % BLOCK as u64;
        let end = (start + len as u64).next_multiple_of(BLOCK as u64).min(self.seal.covered());
        let blocks = self.file.window(first, (end - first) as usize)?;
        self.check(first as usize / BLOCK, &blocks)?;
        Ok(blocks.narrowed((start - first) as usize, len))
    }

    /// Once its blocks are checked, a small read need not map them.
    fn read_at(&self, offset: u64, bytes: &mut [u8]) -> Result<()> {
        let (start, is_within) = (HEADER + offset as usize, offset.saturating_add(bytes.len() as u64) <= self.len());
        if is_within && self.is_checked(start / BLOCK..(start + bytes.len()).div_ceil(BLOCK)) {
            return self.file.read_at(start as u64, bytes);
        }
        self.window(offset, bytes.len()).map(|window| bytes.copy_from_slice(&window))
    }

    fn path(&self) -> &Path {
        self.file.path()
    }
}
