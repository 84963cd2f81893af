//! From clusters to a model: which of them are segments, who is in each, and their histograms.

use rayon::prelude::*;

use super::clustering::{Clustering, Problem, assignments};
use super::clusters::NONE;
use super::engine::Engine;
use super::stored::Bar;
use super::{MOST_SEGMENTS, Record};
use crate::dataset::{ChunkWriter, DROPPED, Dataset, Renumbering, RowsBuffer};
use crate::error::{Error, Result};
use crate::job::Unit;
use crate::model::table::Counts;
use crate::model::{Membership, Method, Model, Table, Task, segments};
use crate::store::{Draft, MIB, Recipe, Sorter, first_values, shed_memory};
use crate::text::counted;

const SORT_MEMORY: usize = 6 * MIB;

/// The users who get a segment, and how they and their items are known to the fit.
pub(super) struct Audience<'a> {
    task: &'a Task<'a>,
    /// If it is another dataset: with the fit's id of each of its users, and of its items.
    everyone: Option<(Draft, Renumbering)>,
}

impl<'a> Audience<'a> {
    /// What publishing takes beside the engine.
    pub fn memory(dataset: &Dataset, everyone: Option<&Dataset>) -> usize {
        let matrix = everyone.unwrap_or(dataset).matrix();
        let matching =
            everyone.map_or(0, |own| 4 * (own.shape().items + own.shape().users.max(dataset.shape().users)) as usize);
        matching + (matrix.scan_memory() + 2 * ChunkWriter::memory(matrix.most_cells())).max(SORT_MEMORY + MIB)
    }

    pub fn new(task: &'a Task<'a>) -> Result<Self> {
        let &Task { dataset, everyone, ref folder, job, .. } = task;
        let matched = |everyone: &'a Dataset| {
            let memory = job.memory.spare() - 4 * (everyone.shape().items + everyone.shape().users) as usize;
            let users = folder.draft_of(&everyone.users.ids_in(&dataset.users, memory, job)?)?;
            Ok((users, Renumbering { new_ids: everyone.items.ids_in(&dataset.items, memory, job)? }))
        };
        Ok(Self { task, everyone: everyone.map(matched).transpose()? })
    }

    /// Each user's membership, and its items under the fit's ids. A user who was not fitted changes no cluster, and
    /// takes the segment where it would gain most.
    fn place(&self, clustering: &Clustering, segments: &Segments, problem: &Problem) -> Result<(Draft, ChunkWriter)> {
        let (Problem { folder, job, .. }, engine) = (*problem, &clustering.engine);
        job.watch.stage("Assigning users", Some(self.task.all().shape().users), Unit::Users);
        let (mut memberships, mut sets) =
            (folder.draft()?, ChunkWriter::new(folder, self.task.all().summary().compressed)?);
        let assigned: Vec<u32> =
            first_values(&clustering.assigned, self.everyone.as_ref().map_or(0, |_| problem.matrix.users() as usize))?;
        let (mut known, mut keys) = (RowsBuffer::default(), Vec::new());
        self.task.all().for_each_chunk(|first_user, rows| {
            let of_chunk = |file: &Draft| assignments(file, first_user, rows.users());
            let (known, clusters) = match &self.everyone {
                None => (rows, of_chunk(&clustering.assigned)?),
                Some((users, items)) => {
                    known.clear();
                    rows.iter().for_each(|row| items.push_row(row, &mut keys, &mut known));
                    (
                        known.rows(),
                        of_chunk(users)?
                            .into_iter()
                            .map(|id| if id == DROPPED { NONE } else { assigned[id as usize] })
                            .collect(),
                    )
                }
            };
            let membership = |(overlaps, read): &mut (Vec<u32>, Vec<_>), (user, &own): (usize, &u32)| {
                let standing = engine.standing(known.row(user).0, own, overlaps, read)?;
                let slot = if own == NONE { engine.clusters.choose_among(&segments.slots, &standing) } else { own };
                let column = segments.columns.get(slot as usize).copied().filter(|&column| column != NONE);
                let shared = column.map_or(0, |_| standing.overlaps[slot as usize] - standing.alone);
                Ok(Membership::of_cluster(column, [rows.cells_of(user).len() as u32, standing.items, shared]))
            };
            let room = || (vec![0; engine.clusters.padded_slots()], Vec::new());
            memberships.append(
                &clusters
                    .par_iter()
                    .enumerate()
                    .with_min_len(64)
                    .map_init(room, membership)
                    .collect::<Result<Vec<_>>>()?,
            )?;
            known.iter().try_for_each(|row| sets.append(row))?;
            job.watch.reached(first_user.into());
            job.stop_if_overdue()
        })?;
        sets.finish().map(|()| (memberships, sets))
    }
}

/// The clusters that are large enough. A segment's column is its place among them.
struct Segments {
    slots: Vec<u32>,
    /// By slot.
    columns: Vec<u32>,
}

impl Segments {
    /// The first clusters may be `favoured`, as a previous model's segments. They need half the size, and the others
    /// must match the middling one of them, so that no cluster near the line comes and goes with each fit.
    fn new(Engine { clusters, .. }: &Engine, min_size: u32, favoured: usize) -> Result<Self> {
        let (mut slots, mut columns) = (clusters.by_size(), vec![NONE; clusters.padded_slots()]);
        let largest = clusters.shape(slots[0]).users;
        if largest == 1 && min_size > 1 {
            return Err(Error::Invalid(
                "no two users have enough in common for a segment; --min-size 1 gives each its own".into(),
            ));
        }
        if largest < min_size {
            let largest = counted(largest.into(), "user");
            return Err(Error::Invalid(format!(
                "the largest cluster has {largest}, and a segment needs {min_size}; lower --min-size or --repulsion"
            )));
        }
        let is_favoured = |slot: &u32| clusters.births[*slot as usize] <= favoured as u64;
        let sizes: Vec<_> =
            slots.iter().filter(|slot| is_favoured(slot)).map(|&slot| clusters.shape(slot).users).collect();
        let for_new = sizes.get(sizes.len() / 2).map_or(min_size, |&middling| middling.max(min_size));
        slots.retain(|slot| {
            clusters.shape(*slot).users >= if is_favoured(slot) { min_size.div_ceil(2) } else { for_new }
        });
        slots.truncate(MOST_SEGMENTS);
        (0..).zip(&slots).for_each(|(column, &slot)| columns[slot as usize] = column);
        Ok(Self { slots, columns })
    }

    /// The counts by item; and the same by segment, highest first.
    fn histograms(
        &self,
        mut engine: Engine,
        Problem { items, folder, job, .. }: &Problem,
    ) -> Result<(Counts<Draft>, Draft)> {
        let (mut by_item, mut by_segment) = (Counts::new(self.slots.len(), folder)?, folder.draft()?);
        let (mut sorter, mut entries) = (Sorter::new(folder, SORT_MEMORY)?, Vec::new());
        for item in 0..*items as u32 {
            engine.index.entries_of(item, &mut entries)?;
            entries.iter_mut().for_each(|[cluster, _]| *cluster = self.columns[*cluster as usize]);
            entries.retain(|&[column, _]| column != NONE);
            entries.sort_unstable();
            by_item.push(&entries)?;
            entries.iter().try_for_each(|&[column, users]| {
                sorter.push([u64::from(column) << 32 | u64::from(!users), item.into()])
            })?;
            job.stop_if_overdue()?;
        }
        drop(engine);
        let bar = |&[key, item]: &[u64; 2]| Bar { item: item as u32, users: !(key as u32) };
        sorter.drain(folder, job, |sorted| {
            sorted.chunks(1 << 12).try_for_each(|own| by_segment.append(&own.iter().map(bar).collect::<Vec<_>>()))
        })?;
        Ok((by_item, by_segment))
    }
}

pub(super) fn publish(
    clustering: Clustering,
    audience: Audience,
    (record, favoured): (Record, usize),
    recipe: Recipe,
    problem: &Problem,
) -> Result<Model> {
    let (Problem { folder, job, items, .. }, chosen) =
        (*problem, Segments::new(&clustering.engine, record.min_size, favoured)?);
    let shapes: Vec<_> = chosen.slots.iter().map(|&slot| clustering.engine.clusters.shape(slot)).collect();
    let (memberships, sets) = audience.place(&clustering, &chosen, problem)?;
    job.watch.stage("Saving", None, Unit::Bytes);
    let (by_item, by_segment) = chosen.histograms(clustering.engine, problem)?;

    shed_memory();
    let (totals, width): (Vec<_>, _) = (shapes.iter().map(|shape| shape.occurrences as f64).collect(), shapes.len());
    let counts = Table { file: &by_item, rows: items as u64, width };
    let shown = |item| audience.task.dataset.shown(item);
    let (mut segments, unsegmented, telling) =
        segments::describe((&counts, &totals), &memberships, (&[], shown), folder, job)?;
    segments.iter_mut().for_each(|segment| segment.cluster = Some(shapes[segment.column]));
    let (cells, chunks) = sets.into_drafts(folder)?;
    let files = [
        ("memberships", &memberships),
        ("telling", &telling),
        ("starts", &by_item.starts),
        ("counts", &by_item.counts),
        ("histograms", &by_segment),
        ("cells", &cells),
        ("chunks", &chunks),
    ];
    let described = (segments, unsegmented, Method::Clope(record));
    audience.task.publish(described, &files, recipe)
}
