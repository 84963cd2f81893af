//! Writing a dataset, row by row.

use serde::{Deserialize, Serialize};

use super::chunk::{MOST_CELLS, MOST_USERS};
use super::{
    Accounting, ChunkEntry, Cleaning, Dataset, INPUTS_ANNOTATION, Matrix, RowsBuffer, Shape, Summary, Trail,
    reduce::Reduction,
};
use crate::error::Result;
use crate::store::pack::Extent;
use crate::store::{Checkpoints, Draft, Folder, Mark, Recipe, note_role};

/// Cuts rows into chunks, at places that depend on the rows alone.
pub(crate) struct ChunkWriter {
    cells: Draft,
    written: Written,
    pending: RowsBuffer,
}

#[derive(Clone, Serialize, Deserialize)]
struct Written {
    chunks: Vec<ChunkEntry>,
    total: f64,
    compress: bool,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct SavedChunks {
    cells: Mark,
    written: Written,
}

/// What a dataset has besides its cells.
pub(crate) struct Parts<'a> {
    pub users: Draft,
    pub items: Draft,
    pub labels: Option<Draft>,
    /// The names and patterns of the excluded items.
    pub excluded: Option<Draft>,
    pub visitors: &'a [u32],
    /// The ids of the items, in order of first appearance. A merge needs them, to number its items as an import would.
    pub arrivals: Option<Draft>,
    pub trails: Vec<Trail>,
    pub forgotten_users: u64,
    pub rows: Accounting,
    pub cleaning: Cleaning,
    pub reductions: Vec<Reduction>,
}

impl ChunkWriter {
    pub fn new(folder: &Folder, compress: bool) -> Result<Self> {
        let written = Written { chunks: Vec::new(), total: 0.0, compress };
        Ok(Self { cells: folder.draft()?, written, pending: RowsBuffer::default() })
    }

    /// The memory that a writer takes, where no row is longer than `most_cells`.
    pub fn memory(most_cells: usize) -> usize {
        8 * most_cells.max(MOST_CELLS) + (1 << 20)
    }

    /// Ends the chunk if a row of `cells` cells would not fit in it, and says whether it did. Only then is there
    /// a state to [`save`](Self::save).
    pub fn make_room(&mut self, cells: usize) -> Result<bool> {
        let users = self.pending.rows().users();
        let is_full = users == MOST_USERS || (users > 0 && self.pending.items.len() + cells > MOST_CELLS);
        if is_full {
            self.end_chunk()?;
        }
        Ok(is_full)
    }

    /// Adds a row that room has been made for.
    pub fn push(&mut self, row: (&[u32], &[f32])) {
        self.pending.push_row(row);
    }

    /// Adds a row, where the ends of chunks are of no interest.
    pub fn append(&mut self, row: (&[u32], &[f32])) -> Result<()> {
        self.make_room(row.0.len()).map(|_| self.push(row))
    }

    /// The number of rows that have been added.
    pub fn users(&self) -> u32 {
        self.matrix().users() + self.pending.rows().users() as u32
    }

    /// Writes the last chunk, and frees the buffer.
    pub fn finish(&mut self) -> Result<()> {
        self.end_chunk()?;
        self.pending = RowsBuffer::default();
        Ok(())
    }

    fn end_chunk(&mut self) -> Result<()> {
        let rows = self.pending.rows();
        if rows.users() > 0 {
            let arrays = [rows.starts, rows.items, bytemuck::cast_slice(rows.counts)];
            let extent = Extent::append(&mut self.cells, &arrays, self.written.compress)?;
            let entry = ChunkEntry { extent, first_user: self.matrix().users(), users: rows.users() as u32 };
            self.written.chunks.push(entry);
            self.written.total += sum(rows.counts);
            self.pending.clear();
        }
        Ok(())
    }

    pub fn evict(&self) -> Result<()> {
        self.cells.evict()
    }

    /// The chunks written so far.
    pub fn matrix(&self) -> Matrix<'_> {
        Matrix { cells: &self.cells, chunks: &self.written.chunks }
    }

    pub fn save(&self, checkpoints: &mut Checkpoints) -> Result<SavedChunks> {
        Ok(SavedChunks { cells: checkpoints.mark(&self.cells)?, written: self.written.clone() })
    }

    pub fn resume(saved: SavedChunks, checkpoints: &mut Checkpoints) -> Result<Self> {
        Ok(Self { cells: checkpoints.take(saved.cells)?, written: saved.written, pending: RowsBuffer::default() })
    }

    /// The cells and the chunk index of a [finished](Self::finish) writer.
    pub fn into_drafts(self, folder: &Folder) -> Result<(Draft, Draft)> {
        Ok((self.cells, folder.draft_of(&self.written.chunks)?))
    }

    /// Makes a dataset of a [finished](Self::finish) writer.
    pub fn publish(self, parts: Parts, folder: &Folder, recipe: Option<Recipe>) -> Result<Dataset> {
        let shape = Shape {
            users: self.matrix().users().into(),
            items: parts.visitors.len() as u64,
            cells: self.matrix().cell_count(),
            total: self.written.total,
        };
        let Parts { rows, cleaning, reductions, forgotten_users, .. } = parts;
        let summary = Summary { shape, compressed: self.written.compress, rows, cleaning, reductions, forgotten_users };
        let (chunks, visitors) = (folder.draft_of(&self.written.chunks)?, folder.draft_of(parts.visitors)?);
        let mut files = vec![
            ("cells", &self.cells),
            ("chunks", &chunks),
            ("visitors", &visitors),
            ("users", &parts.users),
            ("items", &parts.items),
        ];
        let optional = [("labels", &parts.labels), ("excluded", &parts.excluded), ("arrivals", &parts.arrivals)];
        files.extend(optional.into_iter().filter_map(|(role, file)| Some((role, file.as_ref()?))));
        let inputs_file_key = note_role(INPUTS_ANNOTATION);
        let input_fingerprints = folder.draft_of_json(&parts.trails)?;
        files.push((&inputs_file_key, &input_fingerprints));
        Dataset::from_stored(folder.publish(recipe, &summary, &files)?)
    }
}

/// In eight independent lanes, so that no addition waits for the one before it.
pub(crate) fn sum(counts: &[f32]) -> f64 {
    let (blocks, rest) = counts.as_chunks::<8>();
    let mut lanes = [0.0; 8];
    for block in blocks {
        lanes.iter_mut().zip(block).for_each(|(lane, &count)| *lane += f64::from(count));
    }
    lanes.into_iter().chain(rest.iter().copied().map(f64::from)).sum()
}
