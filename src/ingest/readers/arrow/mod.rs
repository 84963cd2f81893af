//! A table in the caller's memory, as Arrow's batches. It is read as the same table in Parquet would be.

mod leaves;

use arrow_array::RecordBatch;
use leaves::Leaf;

use super::Task;
use super::slabs::{LARGEST_SLAB, Slab, Table};
use crate::error::Result;
use crate::ingest::batch::Sink;
use crate::ingest::rows::SAMPLE_ROWS;
use crate::job::Frame;

/// Goes through the batches.
struct Slabs<'a, Batches> {
    batches: Batches,
    wanted: &'a [&'a String],
    open: Vec<Leaf>,
    /// Of the open batch.
    rows: std::ops::Range<usize>,
    next_row: u64,
    task: &'a Task<'a>,
}

impl<'a, Batches: Iterator<Item = Result<RecordBatch>>> Slabs<'a, Batches> {
    fn new(batches: Batches, wanted: &'a [&'a String], task: &'a Task<'a>) -> Self {
        Self { batches, wanted, open: Vec::new(), rows: 0..0, next_row: 0, task }
    }

    fn next(&mut self, most_rows: u64, bytes: usize, slab: &mut Slab) -> Result<()> {
        slab.begin(self.next_row, self.wanted.len(), bytes);
        let has_list = self.wanted.iter().any(|name| name.contains("[]"));
        while let Some(step) = slab.step(most_rows, bytes, has_list) {
            if self.rows.is_empty() {
                self.open.clear();
                let Some(batch) = self.batches.next().transpose()? else { break };
                let open = self.wanted.iter().map(|name| Leaf::find(&batch, name).map_err(|own| self.task.error(own)));
                (self.open, self.rows) = (open.collect::<Result<_>>()?, 0..batch.num_rows());
                continue;
            }
            let rows = self.rows.start..self.rows.end.min(self.rows.start + step);
            for (leaf, out) in self.open.iter().zip(&mut slab.columns) {
                leaf.read(rows.clone(), &mut slab.text, out);
            }
            (slab.rows, self.next_row) = (slab.rows + rows.len(), self.next_row + rows.len() as u64);
            self.rows.start = rows.end;
        }
        Ok(())
    }
}

/// Says whether it had any rows.
pub(super) fn read(frame: &dyn Frame, task: &Task, sink: &mut Sink) -> Result<bool> {
    let (mut batches, mut head) = (frame.batches().fuse(), Vec::new());
    while head.iter().map(RecordBatch::num_rows).sum::<usize>() < SAMPLE_ROWS
        && let Some(batch) = batches.next().transpose()?
    {
        head.extend(Some(batch).filter(|batch| batch.num_rows() > 0));
    }
    let Some(names) = head.first().map(leaves::names) else { return Ok(false) };
    let first_rows = |column: usize, slab: &mut Slab| {
        let (batches, wanted) = (head.iter().cloned().map(Ok), [&names[column]]);
        Slabs::new(batches, &wanted, task).next(SAMPLE_ROWS as u64, LARGEST_SLAB, slab).is_ok()
    };
    let table = Table::new((names.clone(), Vec::new()), first_rows, task).map_err(|problem| task.error(problem))?;
    let wanted: Vec<_> = table.stored.iter().map(|&column| &names[column]).collect();
    let mut slabs = Slabs::new(head.into_iter().map(Ok).chain(batches), &wanted, task);
    // With no size on disk, its progress is told as if each row were a short line.
    table.read(("", task), |rows, bytes, slab| slabs.next(rows, bytes, slab), |rows| 20 * rows, sink).map(|()| true)
}
