//! zstd for arrays of numbers, and records that are stored either packed or as they are.

use std::io;
use std::path::Path;

use fearless_simd::{Level, dispatch};
use serde::{Deserialize, Serialize};
use zstd::bulk::{Compressor, Decompressor};

use super::{Draft, Pages, Source, Window};
use crate::error::{Error, IoContext, Result};

/// A record is packed in frames of this size, which stay in the second-level cache and bound zstd's memory.
const FRAME: usize = 128 << 10;

/// Packs arrays of 4- or 16-byte values.
///
/// Bytes are first sorted into planes, by their place in a value. The high bytes of ids and the low bytes of counts
/// then form long runs, which zstd packs both tighter and several times faster.
#[derive(Default)]
pub(crate) struct Packer {
    compressor: Option<Compressor<'static>>,
    decompressor: Option<Decompressor<'static>>,
    planes: Vec<u8>,
    other: Vec<u8>,
}

/// How hard to pack.
#[derive(Clone, Copy)]
pub(crate) enum Effort {
    /// For a file that is read once.
    Quick = -1,
    /// For a file that is kept.
    Tight = 1,
}

impl Packer {
    /// Appends a frame to `out`: its packed length in 4 bytes, then its bytes.
    pub fn pack(&mut self, raw: &[u8], value_size: usize, effort: Effort, out: &mut Vec<u8>) -> Result<()> {
        split_planes(raw, &mut self.planes);
        if value_size == 16 {
            split_planes(&self.planes, &mut self.other);
            std::mem::swap(&mut self.planes, &mut self.other);
        }
        let mut compress = || {
            let compressor = self.compressor.get_or_insert_with(Compressor::default);
            compressor.set_compression_level(effort as i32)?;
            self.other.clear();
            self.other.reserve(zstd::zstd_safe::compress_bound(raw.len()));
            compressor.compress_to_buffer(&self.planes, &mut self.other)
        };
        let len = compress().doing("pack", Path::new("a block"))?;
        out.extend((len as u32).to_le_bytes());
        out.extend_from_slice(&self.other);
        Ok(())
    }

    /// Fills `raw` from a frame's bytes, which follow its length.
    pub fn unpack(&mut self, frame: &[u8], value_size: usize, raw: &mut [u8]) -> io::Result<()> {
        self.planes.resize(raw.len(), 0);
        let decompressor = self.decompressor.get_or_insert_with(Decompressor::default);
        if decompressor.decompress_to_buffer(frame, &mut self.planes[..])? != raw.len() {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        if value_size == 16 {
            self.other.resize(raw.len(), 0);
            join_planes(&self.planes, &mut self.other);
            std::mem::swap(&mut self.planes, &mut self.other);
        }
        join_planes(&self.planes, raw);
        Ok(())
    }
}

fn split_planes(raw: &[u8], planes: &mut Vec<u8>) {
    planes.resize(raw.len(), 0);
    let words = raw.as_chunks::<4>().0;
    dispatch!(Level::new(), _ => {
        for (place, plane) in planes.chunks_mut(words.len().max(1)).enumerate() {
            for (byte, word) in plane.iter_mut().zip(words) {
                *byte = (u32::from_le_bytes(*word) >> (8 * place)) as u8;
            }
        }
    });
}

fn join_planes(planes: &[u8], raw: &mut [u8]) {
    let words = raw.as_chunks_mut::<4>().0;
    let [a, b, c, d] = [0, 1, 2, 3].map(|place| &planes[place * words.len()..][..words.len()]);
    dispatch!(Level::new(), _ => {
        for (word, (((&a, &b), &c), &d)) in words.iter_mut().zip(a.iter().zip(b).zip(c).zip(d)) {
            *word = (u32::from(a) | u32::from(b) << 8 | u32::from(c) << 16 | u32::from(d) << 24).to_le_bytes();
        }
    });
}

/// Where a record of 4-byte values lies in a file.
#[repr(C)]
#[derive(Clone, Copy, Debug, Serialize, Deserialize, bytemuck::Pod, bytemuck::Zeroable)]
pub(crate) struct Extent {
    pub offset: u64,
    /// The length of its frames, or 0 if it is not packed.
    pub packed: u64,
    pub len: u64,
}

impl Extent {
    /// Writes arrays, one after another, as one record.
    pub fn append(draft: &mut Draft, arrays: &[&[u32]], pack: bool) -> Result<Self> {
        let offset = draft.len();
        let len = arrays.iter().map(|array| size_of_val(*array) as u64).sum();
        if !pack {
            arrays.iter().try_for_each(|array| draft.append(array))?;
            return Ok(Self { offset, packed: 0, len });
        }
        let (mut packer, mut frame) = (Packer::default(), Vec::new());
        for raw in arrays.iter().flat_map(|array| bytemuck::cast_slice::<_, u8>(array).chunks(FRAME)) {
            frame.clear();
            frame.extend((raw.len() as u32).to_le_bytes());
            packer.pack(raw, 4, Effort::Tight, &mut frame)?;
            draft.append(&frame)?;
        }
        Ok(Self { offset, packed: draft.len() - offset, len })
    }

    pub fn stored_len(self) -> u64 {
        if self.packed == 0 { self.len } else { self.packed }
    }

    /// The most memory that reading the record takes.
    pub fn memory(self) -> usize {
        (self.len + self.packed) as usize + 2 * FRAME
    }

    pub fn read(self, file: &dyn Source) -> Result<Window> {
        let stored = file.window(self.offset, self.stored_len() as usize)?;
        if self.packed == 0 {
            return Ok(stored);
        }
        let mut raw = Pages::zeroed(self.len as usize)?;
        unpack_frames(&stored, &mut raw).ok_or_else(|| Error::damaged(file.path(), "a chunk does not unpack"))?;
        Ok(Window::unpacked(raw))
    }
}

fn unpack_frames(mut frames: &[u8], mut raw: &mut [u8]) -> Option<()> {
    let mut packer = Packer::default();
    while !raw.is_empty() {
        let [raw_len, packed_len]: [u32; 2] = bytemuck::pod_read_unaligned(frames.split_off(..8)?);
        packer.unpack(frames.split_off(..packed_len as usize)?, 4, raw.split_off_mut(..raw_len as usize)?).ok()?;
    }
    Some(())
}
