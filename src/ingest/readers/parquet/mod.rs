//! Parquet.

mod column;
mod schema;
mod source;

use std::cell::Cell;
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Once};

use column::Column;
use parquet::errors::ParquetError;
use parquet::file::metadata::{ParquetMetaData, ParquetMetaDataReader};
use source::{Allowance, Source};

use super::Task;
use super::slabs::{LARGEST_SLAB, Slab, Table};
use crate::error::Result;
use crate::ingest::batch::Sink;
use crate::ingest::input::snapshot::FileSnapshot;
use crate::ingest::rows::SAMPLE_ROWS;

/// The parquet crate panics on some damaged files. That is an error like any other here, and is not printed.
fn guarded<T>(work: impl FnOnce() -> Result<T, ParquetError>) -> Result<T, ParquetError> {
    thread_local!(static IS_GUARDED: Cell<bool> = const { Cell::new(false) });
    static HUSH: Once = Once::new();
    HUSH.call_once(|| {
        let usual = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            if !IS_GUARDED.get() {
                usual(panic)
            }
        }));
    });
    IS_GUARDED.set(true);
    let outcome = catch_unwind(AssertUnwindSafe(work));
    IS_GUARDED.set(false);
    outcome.unwrap_or_else(|_| Err(ParquetError::General("it cannot be decoded".into())))
}

/// Goes through the row groups.
struct Slabs<'a> {
    source: &'a Source,
    footer: &'a ParquetMetaData,
    wanted: &'a [usize],
    open: Vec<Column>,
    has_list: bool,
    next_group: usize,
    left_in_group: u64,
    next_row: u64,
}

impl<'a> Slabs<'a> {
    fn new(source: &'a Source, footer: &'a ParquetMetaData, wanted: &'a [usize]) -> Self {
        let has_list =
            wanted.iter().any(|&column| footer.file_metadata().schema_descr().column(column).max_rep_level() > 0);
        Self { source, footer, wanted, open: Vec::new(), has_list, next_group: 0, left_in_group: 0, next_row: 0 }
    }

    /// Replaces `slab` with up to `most_rows`, of about `bytes`. Past the end it has no rows.
    fn next(&mut self, most_rows: u64, bytes: usize, slab: &mut Slab) -> Result<(), ParquetError> {
        slab.begin(self.next_row, self.wanted.len(), bytes);
        while let Some(step) = slab.step(most_rows, bytes, self.has_list) {
            if self.left_in_group == 0 {
                let Some(group) = self.footer.row_groups().get(self.next_group) else { break };
                self.open.clear();
                self.open = self
                    .wanted
                    .iter()
                    .map(|&column| Column::open(self.source, group, column))
                    .collect::<Result<_, _>>()?;
                (self.next_group, self.left_in_group) = (self.next_group + 1, group.num_rows().try_into()?);
                continue;
            }
            let rows = self.left_in_group.min(step as u64);
            self.open
                .iter_mut()
                .zip(&mut slab.columns)
                .try_for_each(|(column, out)| column.read(rows as usize, &mut slab.text, out))?;
            (slab.rows, self.left_in_group, self.next_row) =
                (slab.rows + rows as usize, self.left_in_group - rows, self.next_row + rows);
        }
        Ok(())
    }

    fn skip_to(&mut self, row: u64) -> Result<(), ParquetError> {
        for group in self.footer.row_groups().iter().map(|group| group.num_rows() as u64) {
            if self.next_row.saturating_add(group) > row {
                break;
            }
            (self.next_group, self.next_row) = (self.next_group + 1, self.next_row + group);
        }
        let mut slab = Slab { rows: 1, ..Slab::default() };
        while self.next_row < row && slab.rows > 0 {
            self.next(row - self.next_row, LARGEST_SLAB, &mut slab)?;
        }
        Ok(())
    }
}

pub(super) fn read(snapshot: &FileSnapshot, task: &Task, sink: &mut Sink) -> Result<()> {
    let len = snapshot.len;
    let allowance = Arc::new(Allowance { most: task.shares.window, needed: 0.into() });
    let refusal = || match allowance.needed.load(Relaxed) {
        // Later pages may be a little larger.
        needed if needed > allowance.most => {
            Some(task.shares.refusal(needed + needed / 2, format!("the size of the pages in {}", task.input), task.job))
        }
        _ => None,
    };
    let unreadable = |error: ParquetError| {
        let problem =
            format!("this is not a whole Parquet file; it may be truncated, damaged or packed again ({error})");
        refusal().unwrap_or_else(|| task.error(problem))
    };
    let source = Source::of_footer(
        snapshot.open_file().map_err(|error| task.input.unreadable(None, error))?,
        len,
        allowance.clone(),
    );
    let footer = guarded(|| ParquetMetaDataReader::new().parse_and_finish(&source)).map_err(unreadable)?;
    // A column that cannot be decoded may prove unneeded, but a failed system call must not decide the roles.
    let read_error = Cell::new(None);
    let first_rows = |column: usize, slab: &mut Slab| {
        let outcome = guarded(|| Slabs::new(&source, &footer, &[column]).next(SAMPLE_ROWS as u64, LARGEST_SLAB, slab));
        if let Err(ParquetError::External(cause)) = &outcome
            && let Some(code) = cause.downcast_ref().and_then(io::Error::raw_os_error)
        {
            read_error.set(Some(code));
        }
        outcome.is_ok()
    };
    let names = (schema::names(footer.file_metadata().schema()), schema::partitions(task.input));
    let table = Table::new(names, first_rows, task);
    if let Some(code) = read_error.get() {
        return Err(task.input.unreadable(None, io::Error::from_raw_os_error(code)));
    }
    let table = refusal().map_or_else(|| table.map_err(|problem| task.error(problem)), Err)?;
    let mut slabs = Slabs::new(&source, &footer, &table.stored);
    guarded(|| slabs.skip_to(task.from.offset)).map_err(unreadable)?;
    let share = |rows: u64| (rows as f64 / footer.file_metadata().num_rows() as f64).clamp(0.0, 1.0);
    table.read(
        ("Parquet; ", task),
        |rows, bytes, slab| guarded(|| slabs.next(rows, bytes, slab)).map_err(unreadable),
        |rows| (len as f64 * share(rows)) as u64,
        sink,
    )
}
