//! Files that are read at random, and are in memory as far as there is room.

use std::path::Path;

use bytemuck::Pod;

use super::{MIB, Pages, Source, Window, prefetch};
use crate::error::Result;

/// Has a copy of the start of its file.
pub(crate) struct Held<S, T> {
    file: S,
    start: Pages<T>,
}

impl<S: Source, T: Pod> Held<S, T> {
    /// Of a file of `len` values.
    pub fn new(file: S, len: u64, memory: usize) -> Result<Self> {
        let mut start = Pages::zeroed((memory / size_of::<T>()).min(len as usize))?;
        let mut parts = (0..).step_by(MIB).zip(bytemuck::cast_slice_mut(&mut start).chunks_mut(MIB));
        parts.try_for_each(|(offset, part)| file.read_at(offset, part))?;
        Ok(Self { file, start })
    }

    /// `len` values from the `first`. Those that are not in memory are read into `spare`.
    #[inline]
    pub fn get<'a>(&'a self, first: usize, len: usize, spare: &'a mut Vec<T>) -> Result<&'a [T]> {
        if let Some(values) = self.start.get(first..first + len) {
            return Ok(values);
        }
        spare.resize(len, T::zeroed());
        self.file.read_at((first * size_of::<T>()) as u64, bytemuck::cast_slice_mut(spare)).map(|()| &spare[..])
    }

    /// Starts loading values that are wanted soon.
    #[inline]
    pub fn will_need(&self, first: usize, len: usize) {
        (first..first + len).step_by(64 / size_of::<T>()).take(16).for_each(|at| prefetch(&self.start, at));
    }
}

/// Has all of its file mapped, or none of it. A small read is then a copy, in place of a system call.
pub(crate) struct Mapped<S> {
    pub file: S,
    whole: Option<Window>,
}

impl<S: Source> Mapped<S> {
    /// Of a file of so many `bytes`, which it takes from `room` if they fit.
    pub fn new(file: S, bytes: u64, room: &mut usize) -> Result<Self> {
        let left = room.checked_sub(bytes as usize + MIB).inspect(|&left| *room = left);
        Ok(Self { whole: left.map(|_| file.window(0, bytes as usize)).transpose()?, file })
    }
}

impl<S: Source> Source for Mapped<S> {
    fn window(&self, offset: u64, len: usize) -> Result<Window> {
        self.file.window(offset, len)
    }

    #[inline]
    fn read_at(&self, offset: u64, bytes: &mut [u8]) -> Result<()> {
        match self.whole.as_ref().and_then(|whole| whole.get(offset as usize..offset as usize + bytes.len())) {
            Some(own) => bytes.copy_from_slice(own),
            None => self.file.read_at(offset, bytes)?,
        }
        Ok(())
    }

    fn path(&self) -> &Path {
        self.file.path()
    }
}
