//! Each topic's share of the cells, as a matrix of its own.

use std::ops::Range;

use crate::dataset::{ChunkWriter, Renumbering, RowsBuffer};
use crate::error::Result;
use crate::job::{Job, Unit};
use crate::kernel::row;
use crate::model::Membership;
use crate::model::plsa::fold_in::Folded;
use crate::model::plsa::profile::ProfileUpdate;
use crate::model::sweeps::{Sweeps, UserTable, load_rows};
use crate::store::{Draft, Folder, Keyed, MIB, Sorter, Source};
use crate::text::count;

/// A topic gets the cells of which it explains over this part. So a cell goes to at most three.
const LEAST_SHARE: f32 = 0.25;
/// What [`gather`] takes besides the sweeps.
pub(in crate::model::plsa) const GATHERING_MEMORY: usize = 6 * MIB;

#[repr(C)]
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
struct Share {
    user: u32,
    item: u32,
    weight: f32,
    topic: u16,
    /// 1 if the topic is the user's segment.
    is_member: u16,
}

impl Keyed for Share {
    fn key(&self) -> u64 {
        u64::from(self.topic) << 32 | u64::from(self.user)
    }
}

/// The shares by topic and user, and how many each topic has.
pub(super) fn gather(
    mut sweeps: Sweeps,
    folded: &Folded,
    totals: &[f64],
    folder: &Folder,
    job: &Job,
) -> Result<(Draft, Vec<u64>)> {
    let (layout, mut counts) = (sweeps.layout(), vec![0; totals.len()]);
    let (update, mut sorter) =
        (ProfileUpdate::new(totals, &Default::default(), &layout), Sorter::new(folder, 3 * MIB)?);
    let mut terms = vec![0.0; layout.stride];
    job.watch.stage("Sharing out the cells", Some(layout.users as u64), Unit::Users);
    sweeps.pass(&mut UserTable::transient(layout), 0, job, |chunk| {
        let (first, size) = (chunk.first_user(), size_of::<Membership>());
        job.watch.reached(first.into());
        load_rows(&layout, &folded.profiles, first as usize, chunk.states)?;
        for state in chunk.states.chunks_exact_mut(layout.stride) {
            update.set_probe(state, &mut terms);
            state.copy_from_slice(&terms);
        }
        let memberships = folded.memberships.window(u64::from(first) * size as u64, chunk.cells().users() * size)?;
        chunk.for_each_cell(|cell| {
            row::product(cell.user_row, cell.item_row, &mut terms);
            let (total, segment) =
                (row::total(&terms), memberships.cast::<Membership>()[(cell.user - first) as usize].segment());
            for (topic, term) in (0u16..).zip(&terms).filter(|&(_, &term)| term > LEAST_SHARE * total) {
                let (weight, is_member) = (cell.weight * term / total, (segment == Ok(topic.into())).into());
                counts[usize::from(topic)] += 1;
                sorter.push(Share { user: cell.user, item: cell.item, weight, topic, is_member })?;
            }
            Ok(())
        })
    })?;
    drop(sweeps);
    let mut sorted = folder.draft()?;
    Sorter::<Share>::after(sorter.into_runs()?, job.memory.spare().min(128 * MIB) / 2)?.drain(
        folder,
        job,
        |shares| sorted.append(shares),
    )?;
    Ok((sorted, counts))
}

/// One topic's cells, with its users and items numbered anew.
pub(super) struct Part {
    pub chunks: ChunkWriter,
    pub items: usize,
    /// A `u32` for each item: its visitors here, and its id in the model.
    pub visitors: Draft,
    pub item_ids: Draft,
    /// For each user: its id in the model, and whether the topic is its segment.
    pub users: Draft,
}

impl Part {
    /// What making one takes, or a refusal.
    pub fn memory(items: usize, job: &Job) -> Result<usize> {
        let bytes = 16 * items + 8 * MIB;
        job.memory.after(bytes, || format!("splitting topics of {} items", count(items as u64))).map(|_| bytes)
    }

    /// From a range of what [`gather`] wrote, for a model of `items` items.
    pub fn new(shares: &Draft, range: Range<u64>, items: usize, folder: &Folder, job: &Job) -> Result<Self> {
        let each_share = |visit: &mut dyn FnMut(&Share) -> Result<()>| {
            range.clone().step_by(1 << 16).try_for_each(|first| {
                let (size, len) = (size_of::<Share>(), (range.end - first).min(1 << 16) as usize);
                shares.window(first * size as u64, len * size)?.cast().iter().try_for_each(&mut *visit)?;
                job.stop_if_overdue()
            })
        };
        let mut visitors = vec![0u32; items];
        each_share(&mut |share| {
            visitors[share.item as usize] += 1;
            Ok(())
        })?;
        let is_visited: Vec<_> = visitors.iter().map(|&visitors| visitors > 0).collect();
        let (renumbering, visitors) = Renumbering::by_visitors(visitors, |item| is_visited[item]);
        let mut item_ids = vec![0u32; visitors.len()];
        (0..)
            .zip(&renumbering.new_ids)
            .filter(|(old, _)| is_visited[*old as usize])
            .for_each(|(old, &new)| item_ids[new as usize] = old);
        let mut part = Self {
            chunks: ChunkWriter::new(folder, false)?,
            items: visitors.len(),
            visitors: folder.draft_of(&visitors)?,
            item_ids: folder.draft_of(&item_ids)?,
            users: folder.draft()?,
        };

        let (mut row, mut keys, mut renumbered) = (Vec::<Share>::new(), Vec::new(), RowsBuffer::default());
        let mut end_row = |row: &mut Vec<Share>| {
            let Some(first) = row.first() else { return Ok(()) };
            part.users.append(&[first.user, first.is_member.into()])?;
            let (items, weights): (Vec<_>, Vec<_>) = row.drain(..).map(|share| (share.item, share.weight)).unzip();
            renumbered.clear();
            renumbering.push_row((&items, &weights), &mut keys, &mut renumbered);
            part.chunks.append(renumbered.rows().row(0))
        };
        each_share(&mut |share| {
            if row.last().is_some_and(|last| last.user != share.user) {
                end_row(&mut row)?;
            }
            row.push(*share);
            Ok(())
        })?;
        end_row(&mut row)?;
        part.chunks.finish()?;
        Ok(part)
    }
}
