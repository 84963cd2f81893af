//! A matrix with a row for each item.

use super::{ChunkWriter, Matrix, Weigh};
use crate::error::Result;
use crate::job::{Job, Unit};
use crate::store::{Draft, Folder, MIB, Sorter};

const LEAST_SORT: usize = 4 * MIB;
const MOST_SORT: usize = 64 * MIB;

/// The least that [`transpose`] takes.
pub(crate) fn transposing_memory(matrix: Matrix, most_visitors: usize) -> usize {
    LEAST_SORT + matrix.scan_memory().max(ChunkWriter::memory(most_visitors) + 16 * most_visitors)
}

/// The weighted cells by item, and each user's number of them. `more` is the memory to spare beyond the least.
pub(crate) fn transpose(
    (matrix, items): (Matrix, usize),
    weights: &dyn Weigh,
    more: usize,
    folder: &Folder,
    job: &Job,
) -> Result<(ChunkWriter, Draft)> {
    job.watch.stage("Sorting by item", Some(matrix.users().into()), Unit::Users);
    // This comes first in a fit, while the code that opened the data is still resident.
    let mut sorter = Sorter::new(folder, MOST_SORT.min(LEAST_SORT + more / 2))?;
    let (mut lengths, mut own) = (folder.draft()?, Vec::new());
    matrix.scan(0, |first_user, rows| {
        for (user, row) in (first_user..).zip(rows.iter()) {
            weights.of_row(row, &mut own);
            row.0.iter().zip(&own).try_for_each(|(&item, weight)| sorter.push([item, user, weight.to_bits()]))?;
            lengths.append(&[own.len() as u32])?;
        }
        job.watch.reached(first_user.into());
        job.stop_if_asked()
    })?;
    let (mut writer, mut row) = (ChunkWriter::new(folder, false)?, (Vec::new(), Vec::new()));
    let mut end_rows_before = |item: u32, (users, weights): &mut (Vec<u32>, Vec<f32>)| {
        while writer.users() < item {
            writer.append((users, weights))?;
            users.clear();
            weights.clear();
        }
        Result::Ok(())
    };
    sorter.drain(folder, job, |cells| {
        for cells in cells.chunk_by(|a, b| a[0] == b[0]) {
            end_rows_before(cells[0][0], &mut row)?;
            row.extend(cells.iter().map(|&[_, user, weight]| (user, f32::from_bits(weight))));
        }
        job.stop_if_asked()
    })?;
    end_rows_before(items as u32, &mut row)?;
    writer.finish().map(|()| (writer, lengths))
}
