//! A part of a file, in memory for as long as it is held.

use std::ops::{Deref, Range};
use std::path::Path;

use bytemuck::Pod;
use memmap2::{Mmap, MmapOptions};

use super::disk::DiskFile;
use super::{Pages, read_ahead};
use crate::error::{IoContext, Result};

/// A file that can be read anywhere, by many threads.
pub(crate) trait Source: Sync {
    fn window(&self, offset: u64, len: usize) -> Result<Window>;

    fn read_at(&self, offset: u64, bytes: &mut [u8]) -> Result<()>;

    fn path(&self) -> &Path;

    /// Visits the first `len` bytes in order, `step` at a time, reading ahead.
    fn scan(&self, len: u64, step: usize, visit: impl FnMut(Window) -> Result<()>) -> Result<()>
    where
        Self: Sized,
    {
        read_ahead(
            (0..len).step_by(step).map(|start| self.window(start, (len - start).min(step as u64) as usize)),
            visit,
        )
    }
}

impl<P: Deref<Target: Source> + Sync> Source for P {
    fn window(&self, offset: u64, len: usize) -> Result<Window> {
        (**self).window(offset, len)
    }

    fn read_at(&self, offset: u64, bytes: &mut [u8]) -> Result<()> {
        (**self).read_at(offset, bytes)
    }

    fn path(&self) -> &Path {
        (**self).path()
    }
}

/// The first `count` values of a file, one by one.
pub(crate) fn values<T: Pod>(file: impl Deref<Target: Source>, count: u64) -> impl Iterator<Item = Result<T>> {
    let (size, mut window) = (size_of::<T>() as u64, None);
    let step = (512 << 10) / size;
    (0..count).map(move |at| {
        if at % step == 0 {
            window = None;
        }
        let first = at - at % step;
        let held = match window.take() {
            Some(held) => held,
            None => file.window(first * size, (step.min(count - first) * size) as usize)?,
        };
        Ok(window.insert(held).cast()[(at - first) as usize])
    })
}

/// One value of a file of them.
pub(crate) fn value_at<T: Pod>(file: &dyn Source, at: u32) -> Result<T> {
    let mut value = T::zeroed();
    file.read_at(u64::from(at) * size_of::<T>() as u64, bytemuck::bytes_of_mut(&mut value)).map(|()| value)
}

/// The first `count` values, all at once.
pub(crate) fn first_values<T: Pod>(file: &dyn Source, count: usize) -> Result<Vec<T>> {
    let mut values = vec![T::zeroed(); count];
    let mut parts = (0..).step_by(super::MIB).zip(bytemuck::cast_slice_mut(&mut values).chunks_mut(super::MIB));
    parts.try_for_each(|(offset, part)| file.read_at(offset, part))?;
    Ok(values)
}

/// Each window is a mapping of its own, so it adds its length to the resident size and no more: within one large
/// mapping, touching a byte can make 2 MiB resident.
pub(crate) struct Window {
    backing: Backing,
    range: Range<usize>,
}

enum Backing {
    Empty,
    Mapped { map: Mmap, file: DiskFile, offset: u64 },
    Unpacked(Pages<u8>),
    Copied(Vec<u8>),
}

impl Window {
    pub(super) fn map(file: &DiskFile, offset: u64, len: usize) -> Result<Self> {
        if len == 0 {
            return Ok(Self { backing: Backing::Empty, range: 0..0 });
        }
        // SAFETY: published files are never changed, and their length was checked when they were opened. Working
        // files belong to the process that holds the folder's lock, which writes no range while it is mapped.
        let map = unsafe { MmapOptions::new().offset(offset).len(len).map(file.file()) }.doing("map", file.path())?;
        // One call in place of a fault for every few pages, and a failed read is an error in place of SIGBUS.
        #[cfg(target_os = "linux")]
        match map.advise(memmap2::Advice::PopulateRead) {
            Err(error) if error.kind() == std::io::ErrorKind::InvalidInput => {} // Linux before 5.14
            outcome => outcome.doing("read", file.path())?,
        }
        Ok(Self { backing: Backing::Mapped { map, file: file.clone(), offset }, range: 0..len })
    }

    /// For a source that has nothing to map.
    pub fn read(source: &impl Source, offset: u64, len: usize) -> Result<Self> {
        let mut bytes = Pages::zeroed(len)?;
        source.read_at(offset, &mut bytes).map(|()| Self::unpacked(bytes))
    }

    /// For a little text, which is quicker to read than to map. It has no alignment.
    pub fn copy(source: &impl Source, offset: u64, len: usize) -> Result<Self> {
        let mut bytes = vec![0; len];
        source.read_at(offset, &mut bytes).map(|()| Self { range: 0..len, backing: Backing::Copied(bytes) })
    }

    pub(super) fn unpacked(bytes: Pages<u8>) -> Self {
        Self { range: 0..bytes.len(), backing: Backing::Unpacked(bytes) }
    }

    pub(super) fn narrowed(mut self, skip: usize, len: usize) -> Self {
        self.range = self.range.start + skip..self.range.start + skip + len;
        self
    }

    pub fn cast<T: Pod>(&self) -> &[T] {
        if self.is_empty() { &[] } else { bytemuck::cast_slice(self) }
    }
}

impl Deref for Window {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        match &self.backing {
            Backing::Empty => &[],
            Backing::Mapped { map, .. } => &map[self.range.clone()],
            Backing::Unpacked(bytes) => &bytes[self.range.clone()],
            Backing::Copied(bytes) => &bytes[self.range.clone()],
        }
    }
}

impl Drop for Window {
    fn drop(&mut self) {
        if let Backing::Mapped { map, file, offset } = std::mem::replace(&mut self.backing, Backing::Empty) {
            let len = map.len();
            drop(map);
            file.used(offset, len);
        }
    }
}
