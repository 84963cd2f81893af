//! A chunk: the compressed sparse rows of a run of users.

use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::store::pack::Extent;
use crate::store::{Sealed, Source, Stored, Window, read_ahead};

/// Large enough that a chunk's items mostly repeat within it, small enough that its profiles stay in cache.
pub(crate) const MOST_USERS: usize = 4096;
/// A user with more cells than this has a chunk to itself.
pub(crate) const MOST_CELLS: usize = 1 << 18;

/// Some users' cells.
#[derive(Clone, Copy)]
pub struct Rows<'a> {
    /// Where each user's cells begin, from 0, and one more.
    pub starts: &'a [u32],
    /// Ascending within a user.
    pub items: &'a [u32],
    pub counts: &'a [f32],
}

impl<'a> Rows<'a> {
    pub fn users(&self) -> usize {
        self.starts.len() - 1
    }

    #[inline]
    pub fn cells_of(&self, user: usize) -> Range<usize> {
        self.starts[user] as usize..self.starts[user + 1] as usize
    }

    /// A user's items and counts.
    #[inline]
    pub fn row(&self, user: usize) -> (&'a [u32], &'a [f32]) {
        (&self.items[self.cells_of(user)], &self.counts[self.cells_of(user)])
    }

    pub fn iter(self) -> impl Iterator<Item = (&'a [u32], &'a [f32])> {
        (0..self.users()).map(move |user| self.row(user))
    }
}

/// Rows in the making.
#[derive(Clone)]
pub(crate) struct RowsBuffer {
    pub starts: Vec<u32>,
    pub items: Vec<u32>,
    pub counts: Vec<f32>,
}

impl Default for RowsBuffer {
    fn default() -> Self {
        Self::with_capacity(0)
    }
}

impl RowsBuffer {
    pub fn with_capacity(cells: usize) -> Self {
        Self { starts: vec![0], items: Vec::with_capacity(cells), counts: Vec::with_capacity(cells) }
    }

    pub fn rows(&self) -> Rows<'_> {
        Rows { starts: &self.starts, items: &self.items, counts: &self.counts }
    }

    #[inline]
    pub fn push_cell(&mut self, item: u32, count: f32) {
        self.items.push(item);
        self.counts.push(count);
    }

    pub fn end_row(&mut self) {
        self.starts.push(self.items.len() as u32);
    }

    pub fn push_row(&mut self, (items, counts): (&[u32], &[f32])) {
        self.items.extend_from_slice(items);
        self.counts.extend_from_slice(counts);
        self.end_row();
    }

    pub fn clear(&mut self) {
        self.starts.truncate(1);
        self.items.clear();
        self.counts.clear();
    }
}

/// A line of the chunk index.
#[repr(C)]
#[derive(Clone, Copy, Debug, Serialize, Deserialize, bytemuck::Pod, bytemuck::Zeroable)]
pub(crate) struct ChunkEntry {
    pub extent: Extent,
    pub first_user: u32,
    pub users: u32,
}

impl ChunkEntry {
    pub fn cells(&self) -> usize {
        (self.extent.len as usize / 4 - self.users as usize - 1) / 2
    }

    pub fn end_user(&self) -> u32 {
        self.first_user + self.users
    }
}

pub(crate) struct Chunk {
    pub entry: ChunkEntry,
    window: Window,
}

impl Chunk {
    pub fn rows(&self) -> Rows<'_> {
        let (starts, cells) = self.window.cast::<u32>().split_at(self.entry.users as usize + 1);
        let (items, counts) = cells.split_at(self.entry.cells());
        Rows { starts, items, counts: bytemuck::cast_slice(counts) }
    }
}

/// The chunks of a dataset, or of a draft of one.
#[derive(Clone, Copy)]
pub(crate) struct Matrix<'a> {
    pub cells: &'a dyn Source,
    pub chunks: &'a [ChunkEntry],
}

/// Reads the rows of users in any order.
pub(crate) struct RowReader<'a> {
    matrix: Matrix<'a>,
    /// The last chunk that had to be unpacked.
    chunk: Option<Chunk>,
    cells: [Vec<u32>; 2],
}

impl RowReader<'_> {
    pub fn row(&mut self, user: u32) -> Result<(&[u32], &[f32])> {
        let Matrix { cells: file, chunks } = self.matrix;
        let entry = chunks[chunks.partition_point(|entry| entry.end_user() <= user)];
        let own = (user - entry.first_user) as usize;
        if entry.extent.packed > 0 {
            let held = self.chunk.take().filter(|chunk| chunk.entry.first_user == entry.first_user);
            return Ok(self.chunk.insert(held.map_or_else(|| self.matrix.chunk(entry), Ok)?).rows().row(own));
        }
        let read = |at: usize, words: &mut [u32]| {
            file.read_at(entry.extent.offset + 4 * at as u64, bytemuck::cast_slice_mut(words))
        };
        let mut ends = [0; 2];
        read(own, &mut ends)?;
        for (number, array) in self.cells.iter_mut().enumerate() {
            array.resize((ends[1] - ends[0]) as usize, 0);
            read(entry.users as usize + 1 + number * entry.cells() + ends[0] as usize, array)?;
        }
        Ok((&self.cells[0], bytemuck::cast_slice(&self.cells[1])))
    }
}

impl<'a> Matrix<'a> {
    pub fn reader(self) -> RowReader<'a> {
        RowReader { matrix: self, chunk: None, cells: Default::default() }
    }

    pub fn users(&self) -> u32 {
        self.chunks.last().map_or(0, ChunkEntry::end_user)
    }

    pub fn cell_count(&self) -> u64 {
        self.chunks.iter().map(|entry| entry.cells() as u64).sum()
    }

    pub fn is_packed(&self) -> bool {
        self.chunks.iter().any(|entry| entry.extent.packed > 0)
    }

    pub fn chunk(&self, entry: ChunkEntry) -> Result<Chunk> {
        Ok(Chunk { entry, window: entry.extent.read(self.cells)? })
    }

    /// Visits the chunks in order, from the one that holds user `from`.
    pub fn scan(&self, from: u32, mut visit: impl FnMut(u32, Rows) -> Result<()>) -> Result<()> {
        let wanted = &self.chunks[self.chunks.partition_point(|entry| entry.end_user() <= from)..];
        read_ahead(wanted.iter().map(|&entry| self.chunk(entry)), |chunk| visit(chunk.entry.first_user, chunk.rows()))
    }

    pub fn most_cells(&self) -> usize {
        self.chunks.iter().map(ChunkEntry::cells).max().unwrap_or(0)
    }

    /// The most memory that reading one chunk takes.
    pub fn chunk_memory(&self) -> usize {
        self.chunks.iter().map(|entry| entry.extent.memory()).max().unwrap_or(0)
    }

    /// The memory that a scan takes.
    pub fn scan_memory(&self) -> usize {
        2 * self.chunk_memory() + size_of_val(self.chunks)
    }
}

/// The matrix in the files `cells` and `chunks` of a dataset or a model.
pub(crate) struct StoredMatrix {
    cells: Arc<Sealed>,
    chunks: Vec<ChunkEntry>,
}

impl StoredMatrix {
    pub fn open(stored: &Stored) -> Result<Self> {
        Ok(Self { cells: stored.file("cells")?, chunks: stored.file("chunks")?.to_vec()? })
    }

    pub fn matrix(&self) -> Matrix<'_> {
        Matrix { cells: &*self.cells, chunks: &self.chunks }
    }
}
