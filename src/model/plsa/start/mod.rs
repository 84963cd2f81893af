//! Starts from representative items: each topic begins as the items that are like one of them.

mod centres;
pub(super) mod correlation;
pub(super) mod latent;
mod span;

use rayon::prelude::*;

use crate::error::Result;
use crate::job::Job;
use crate::model::sample::Sample;
use crate::model::sweeps::BLOCK;
use crate::store::{Draft, Folder, MIB};

/// Writes a start. `likeness` gives, for a block of the sample's items, how like each topic each one is.
fn write(
    sample: &Sample,
    topics: usize,
    folder: &Folder,
    job: &Job,
    likeness: impl Fn(std::ops::Range<usize>) -> Result<Vec<f32>> + Sync,
) -> Result<Draft> {
    let (mut table, items) = (folder.draft()?, sample.visitors.len());
    let block = |first: usize| {
        let mut rows = likeness(first..items.min(first + BLOCK))?;
        for (row, &visitors) in rows.chunks_exact_mut(topics).zip(&sample.all_visitors[first..]) {
            let factor = visitors as f32 / crate::dataset::sum(row) as f32;
            row.iter_mut().for_each(|weight| *weight *= factor);
        }
        Ok(rows)
    };
    let wave = (2 * MIB / (4 * topics)).next_multiple_of(BLOCK);
    for first in (0..items).step_by(wave) {
        let blocks = (first..items.min(first + wave)).into_par_iter().step_by(BLOCK).map(block);
        blocks.collect::<Result<Vec<_>>>()?.iter().try_for_each(|rows| table.append(rows))?;
        job.stop_if_overdue()?;
    }
    Ok(table)
}

/// The memory that [`write`] takes.
fn writing_memory(topics: usize) -> usize {
    3 * (2 * MIB).max(4 * topics * BLOCK)
}
