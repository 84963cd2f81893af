//! A Parquet file as the parquet crate reads it, with each page checked against the budget before it is unpacked.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use bytes::Bytes;
use parquet::errors::{ParquetError, Result};
use parquet::file::reader::{ChunkReader, Length};

use crate::store::system::FileExt;

/// Memory for a byte of each kind. The footer and a dictionary are decoded into far larger tables, and a data page
/// is unpacked while the last is still in use.
const FOOTER_COST: usize = 6;
const DICTIONARY_COST: usize = 5;
const PAGE_COST: usize = 3;

/// What all the readers of one file may hold together.
pub(super) struct Allowance {
    pub most: usize,
    pub needed: AtomicUsize,
}

/// The reader of the footer, or of one column.
pub(super) struct Source {
    file: Arc<File>,
    len: u64,
    allowance: Arc<Allowance>,
    is_of_footer: bool,
    /// What its largest dictionary and its largest other page take.
    held: [AtomicUsize; 2],
}

impl Source {
    pub fn of_footer(file: File, len: u64, allowance: Arc<Allowance>) -> Self {
        Self { file: Arc::new(file), len, allowance, is_of_footer: true, held: Default::default() }
    }

    pub fn for_column(&self) -> Self {
        Self {
            file: self.file.clone(),
            allowance: self.allowance.clone(),
            is_of_footer: false,
            held: Default::default(),
            ..*self
        }
    }

    fn hold(&self, is_dictionary: bool, bytes: usize) -> Result<()> {
        let more = bytes.saturating_sub(self.held[usize::from(is_dictionary)].fetch_max(bytes, Relaxed));
        match self.allowance.needed.fetch_add(more, Relaxed) + more <= self.allowance.most {
            true => Ok(()),
            false => Err(ParquetError::General("a page is too large".into())),
        }
    }
}

impl Drop for Source {
    /// What was refused stays counted, for the refusal to name.
    fn drop(&mut self) {
        let (Allowance { most, needed }, held) =
            (&*self.allowance, self.held.iter().map(|held| held.load(Relaxed)).sum::<usize>());
        let _ = needed.fetch_update(Relaxed, Relaxed, |needed| (needed <= *most).then(|| needed - held));
    }
}

/// Whether a page is a dictionary, and its unpacked size. They are the first two fields of its header, each a byte
/// of 0x15 and a zigzag varint.
fn page_size(header: &[u8]) -> Option<(bool, usize)> {
    let [0x15, kind, 0x15, size @ ..] = header else { return None };
    let size = &size[..=size.iter().position(|byte| byte & 0x80 == 0)?];
    Some((*kind == 4, size.iter().rev().fold(0, |number, byte| number << 7 | usize::from(byte & 0x7f)) >> 1))
}

impl Length for Source {
    fn len(&self) -> u64 {
        self.len
    }
}

/// The file from some byte on.
pub(super) struct Tail(Arc<File>, u64);

impl Read for Tail {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read_at(buffer, self.1).inspect(|&len| self.1 += len as u64)
    }
}

impl ChunkReader for Source {
    type T = BufReader<Tail>;

    fn get_read(&self, start: u64) -> Result<Self::T> {
        let mut reader = BufReader::with_capacity(1024, Tail(self.file.clone(), start));
        let header = io::BufRead::fill_buf(&mut reader)?;
        if let Some((is_dictionary, size)) = page_size(&header[..header.len().min(8)]).filter(|_| !self.is_of_footer) {
            self.hold(is_dictionary, size * if is_dictionary { DICTIONARY_COST } else { PAGE_COST })?;
        }
        Ok(reader)
    }

    fn get_bytes(&self, start: u64, len: usize) -> Result<Bytes> {
        if start.saturating_add(len as u64) > self.len {
            return Err(ParquetError::EOF("a part of it lies past its end".into()));
        }
        self.hold(false, if self.is_of_footer { FOOTER_COST * len } else { len })?;
        let mut bytes = vec![0; len];
        self.file.read_exact_at(&mut bytes, start)?;
        Ok(bytes.into())
    }
}
