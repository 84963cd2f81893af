//! The second stage of an import: from sorted runs to a row for each user, with repeats combined and visitors counted.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::batch::{Event, Signs};
use super::repeats::combine;
use super::{Saved, Site};
use crate::dataset::names::NameLog;
use crate::dataset::reduce::Reduction;
use crate::dataset::{Accounting, Aggregate, ChunkWriter, Cleaning, RowsBuffer, SavedChunks, Trail};
use crate::error::{Error, Result};
use crate::job::Unit;
use crate::store::{Checkpoints, Mark, Runs, SavedRuns, Source, write_behind};
use crate::text::count;

/// Events in a task. Its rows then stay under the size at which each allocation is a system call.
pub(super) const TASK_EVENTS: usize = 1 << 13;
/// The memory that a cell of the longest row takes, between the carried events, their sort and the writer.
const ROW_COST: usize = 96;

/// What reading found, besides the events.
pub(super) struct Names {
    pub users: NameLog,
    pub items: NameLog,
    /// Items, each followed by a label.
    pub labels: NameLog,
    pub found: Found,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Found {
    pub rows: Accounting,
    pub signs: Signs,
    pub cleaning: Cleaning,
    /// Of each file.
    pub trails: Vec<Trail>,
    /// Of the datasets that are merged.
    pub forgotten_users: u64,
    pub reductions: Vec<Reduction>,
}

/// Rows whose items are still numbered by first appearance.
pub(super) struct Grouped {
    pub names: Names,
    pub chunks: ChunkWriter,
    pub visitors: Vec<u32>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct SavedGrouped {
    users: (Mark, u64),
    items: (Mark, u64),
    labels: (Mark, u64),
    found: Found,
    chunks: SavedChunks,
    visitors: Mark,
}

impl Grouped {
    pub fn new(names: Names, site: &Site) -> Result<Self> {
        room_beside_items(names.items.len(), site)?;
        Ok(Self { visitors: vec![0; names.items.len() as usize], names, chunks: ChunkWriter::new(site.folder, false)? })
    }

    pub fn save(&self, checkpoints: &mut Checkpoints) -> Result<SavedGrouped> {
        let Names { users, items, labels, found } = &self.names;
        let (users, items, chunks) =
            (users.save(checkpoints)?, items.save(checkpoints)?, self.chunks.save(checkpoints)?);
        let (labels, visitors) = (labels.save(checkpoints)?, checkpoints.mark_copy(&self.visitors)?);
        Ok(SavedGrouped { users, items, labels, found: found.clone(), chunks, visitors })
    }

    pub fn resume(saved: SavedGrouped, site: &mut Site) -> Result<Self> {
        room_beside_items(saved.items.1, site)?;
        let checkpoints = &mut site.checkpoints;
        let (users, items) = (NameLog::resume(saved.users, checkpoints)?, NameLog::resume(saved.items, checkpoints)?);
        let mut visitors = vec![0; items.len() as usize];
        checkpoints.take(saved.visitors)?.read_at(0, bytemuck::cast_slice_mut(&mut visitors))?;
        Ok(Self {
            names: Names { users, items, labels: NameLog::resume(saved.labels, checkpoints)?, found: saved.found },
            chunks: ChunkWriter::resume(saved.chunks, checkpoints)?,
            visitors,
        })
    }

    /// Adds the rows of some parts. `at_chunk_end` may save what is done.
    pub fn extend(&mut self, parts: &[Part], mut at_chunk_end: impl FnMut(&Self) -> Result<()>) -> Result<()> {
        let mut rows = parts.iter().flat_map(|part| part.users.iter().zip(part.rows.rows().iter()));
        rows.try_for_each(|(&(user, cancelled), row)| self.push(user, row, cancelled, &mut at_chunk_end))
    }

    /// Adds the last users, who had no event.
    pub fn finish(&mut self, at_chunk_end: impl FnMut(&Self) -> Result<()>) -> Result<()> {
        let users = self.names.users.len() as u32;
        if self.chunks.users() < users {
            self.push(users - 1, Default::default(), 0, at_chunk_end)?;
        }
        self.chunks.finish()
    }

    /// Adds the row of `user`, after empty ones for the users before it that had no event.
    fn push(
        &mut self,
        user: u32,
        row: (&[u32], &[f32]),
        cancelled: u32,
        mut at_chunk_end: impl FnMut(&Self) -> Result<()>,
    ) -> Result<()> {
        for next in self.chunks.users()..=user {
            let row = if next == user { row } else { Default::default() };
            if self.chunks.make_room(row.0.len())? {
                at_chunk_end(self)?;
            }
            self.chunks.push(row);
        }
        row.0.iter().for_each(|&item| self.visitors[item as usize] += 1);
        if cancelled > 0 {
            *self.names.found.rows.cells_cancelled.get_or_insert(0) += u64::from(cancelled);
        }
        Ok(())
    }
}

/// The memory for grouping, beside the visitors. Refuses here if the last stage would, which holds more for each item.
pub(super) fn room_beside_items(items: u64, site: &Site) -> Result<usize> {
    super::writing::room(items, 0, site)?;
    Ok(site.job.memory.spare() - site.shares.held - 4 * items as usize - ChunkWriter::memory(0))
}

pub(super) struct Grouping {
    runs: Runs,
    grouped: Grouped,
}

#[derive(Serialize, Deserialize)]
pub(super) struct SavedGrouping {
    runs: SavedRuns,
    grouped: SavedGrouped,
}

impl Grouping {
    pub fn new(runs: Runs, names: Names, site: &Site) -> Result<Self> {
        Ok(Self { runs, grouped: Grouped::new(names, site)? })
    }

    pub fn resume(saved: SavedGrouping, site: &mut Site) -> Result<Self> {
        Ok(Self {
            runs: Runs::resume(saved.runs, &mut site.checkpoints)?,
            grouped: Grouped::resume(saved.grouped, site)?,
        })
    }

    pub fn run(self, site: &mut Site) -> Result<Grouped> {
        let (job, mut grouped) = (site.job, self.grouped);
        let (users, from) = (grouped.names.users.len(), grouped.chunks.users());
        let (items, aggregate) = (grouped.names.items.len(), grouped.names.found.cleaning.aggregate);
        // Three fifths for the merge, whose batches also stand twice as rows; the rest for one user's long row.
        let room = room_beside_items(items, site)?;
        let (merge_memory, longest_row) = (room * 3 / 5 * 3 / 4, room * 2 / 5 / ROW_COST);
        let merge_memory = merge_memory.min(4 * site.shares.run);
        job.watch.stage("Grouping", Some(users), Unit::Users);
        let runs = self.runs.narrowed::<Event>(merge_memory, site.folder, job)?;

        let mut offer = |grouped: &Grouped| {
            job.watch.reached(grouped.chunks.users().into());
            site.checkpoints.offer(|checkpoints| {
                let (runs, grouped) = (runs.save(checkpoints)?, grouped.save(checkpoints)?);
                Ok(Saved::Grouping(SavedGrouping { runs, grouped }))
            })
        };
        let store = |parts: Vec<Part>| grouped.extend(&parts, &mut offer);
        write_behind(store, |send| {
            let mut merge = runs.merge::<Event>(merge_memory)?;
            // The last user of a batch, who may go on in the next.
            let mut carried: Vec<Event> = Vec::new();
            let mut folded_len = 0;
            while let Some(batch) = merge.next()? {
                job.stop_if_overdue()?;
                let batch = &batch[batch.partition_point(|event| event.user < from)..];
                let Some(last) = batch.last() else { continue };
                let (whole, unfinished) = batch.split_at(batch.partition_point(|event| event.user < last.user));
                let carried_user = carried.first().map_or(u32::MAX, |event| event.user);
                if carried_user != last.user {
                    let (ending, whole) = whole.split_at(whole.partition_point(|event| event.user == carried_user));
                    carried.extend_from_slice(ending);
                    send(tasks(whole, &carried).into_par_iter().map(|events| Part::of(events, aggregate)).collect())?;
                    (carried, folded_len) = (Vec::new(), 0);
                }
                carried.extend_from_slice(unfinished);
                // A user with endless repeats then takes only the memory of its distinct items.
                if carried.len() > (2 * folded_len).max(TASK_EVENTS) {
                    let mut folded = Vec::new();
                    combine(&carried, aggregate, &mut Vec::new(), |item, all| {
                        folded.extend(all.abridged().map(|count| Event { item, count, ..*last }));
                    });
                    (folded_len, carried) = (folded.len(), folded);
                    if folded_len > longest_row {
                        drop((merge, carried));
                        let cells = most_cells(&runs, merge_memory, items)?;
                        let events = if aggregate == Aggregate::Mean { 2 * cells } else { cells };
                        let needed = job.memory.spare() - room + events * ROW_COST * 5 / 2 + ROW_COST;
                        return Err(job.memory.refusal(needed, format!("a user with {} items", count(cells as u64))));
                    }
                }
            }
            send(vec![Part::of(&carried, aggregate)])
        })?;
        grouped.finish(&mut offer)?;
        if grouped.chunks.matrix().cell_count() == 0 {
            return Err(Error::Invalid("under --aggregate net, every cell comes to zero or less".into()));
        }
        Ok(grouped)
    }
}

/// The length of the longest row, so that a refusal can name a budget that will do for them all.
fn most_cells(runs: &Runs, memory: usize, items: u64) -> Result<usize> {
    let (mut merge, mut last_visitor) = (runs.merge::<Event>(memory)?, vec![u32::MAX; items as usize]);
    let (mut user, mut cells, mut most) = (0, 0, 0);
    while let Some(batch) = merge.next()? {
        for event in batch {
            cells = if event.user == user { cells } else { 0 };
            user = event.user;
            cells += usize::from(std::mem::replace(&mut last_visitor[event.item as usize], user) != user);
            most = most.max(cells);
        }
    }
    Ok(most)
}

/// Cuts events between users, behind the events of the one user before them.
fn tasks<'a>(mut events: &'a [Event], before: &'a [Event]) -> Vec<&'a [Event]> {
    let mut tasks = vec![before];
    while let Some(last) = events.get(TASK_EVENTS).or(events.last()) {
        let (task, rest) = events.split_at(events.partition_point(|event| event.user <= last.user));
        tasks.push(task);
        events = rest;
    }
    tasks
}

/// The rows that one task makes.
pub(super) struct Part {
    /// Each with the number of its cells that returns have cancelled.
    users: Vec<(u32, u32)>,
    rows: RowsBuffer,
}

impl Part {
    /// `events` are sorted by user.
    pub fn of(events: &[Event], aggregate: Aggregate) -> Self {
        let (mut users, mut rows, mut keys) = (Vec::new(), RowsBuffer::with_capacity(events.len()), Vec::new());
        for events in events.chunk_by(|a, b| a.user == b.user) {
            let mut cancelled = 0;
            combine(events, aggregate, &mut keys, |item, all| match all.cell() {
                Some(count) => rows.push_cell(item, count),
                None => cancelled += 1,
            });
            users.push((events[0].user, cancelled));
            rows.end_row();
        }
        Self { users, rows }
    }
}
