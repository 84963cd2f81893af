//! The items of an update: which of the new ones join, and the tables of them all.

use rayon::prelude::*;

use super::{Carry, Update, Users};
use crate::dataset::names::{ABSENT, NameLog};
use crate::dataset::reduce::Excluded;
use crate::dataset::{DROPPED, Labels, Renumbering, Shape};
use crate::error::Result;
use crate::kernel::row;
use crate::model::lineage::Lineup;
use crate::model::sample::lot;
use crate::model::{Table, sweeps::BLOCK};
use crate::store::{Draft, MIB, value_at, write_behind};

/// The model's items that the new visits have, and those that join it. They are the rows of the sweeps.
pub(super) struct Items {
    /// For each item of the new visits, its row.
    pub rows: Draft,
    /// For each row: its id in the old model or [`ABSENT`], its id in the new visits, and its visitors there.
    pub old_ids: Draft,
    ids: Draft,
    pub visitors: Draft,
    /// The rows of the new interests' items, ascending, each with its topic.
    pub born: Vec<[u32; 2]>,
}

/// For each item of the new visits, whether the model knows it or may learn it. The bar is that of the model's own
/// reduction, lowered for data that is smaller.
pub(super) fn eligible(Update { previous, visits, job, .. }: &Update, excluded: &Excluded) -> Result<Vec<bool>> {
    let (summary, shape, visitors) = (previous.summary(), visits.shape(), visits.visitors()?);
    let ids = visits.items.ids_in(&previous.items, job.memory.spare().saturating_sub(10 * visitors.len()), job)?;
    let thresholds = || summary.reductions.iter().map(|own| own.thresholds);
    let least = thresholds().map(|own| own.min_item_visitors).max().unwrap_or(0).max(1);
    let least = ((f64::from(least) * shape.cells as f64 / summary.fitted_on.cells as f64).ceil() as u32)
        .clamp(least.min(2), least);
    let most_percent = thresholds().map(|own| own.max_item_percent).fold(100.0, f64::min);
    // Fewer users visit a portal in a day than in a month, but still more than visit any item that was kept.
    let first = if most_percent < 100.0 { ids.iter().position(|&id| id != ABSENT).unwrap_or(0) } else { 0 };
    let is_eligible = |(item, (id, visitors)): (usize, (u32, u32))| match id {
        _ if excluded.items.get(item) == Some(&true) => false,
        ABSENT => {
            item >= first && visitors >= least && 100.0 * f64::from(visitors) <= most_percent * shape.users as f64
        }
        _ => visitors > 0,
    };
    Ok(ids.into_iter().zip(visitors).enumerate().map(is_eligible).collect())
}

/// The items of the new model.
pub(super) struct Combined {
    pub names: Draft,
    pub labels: Option<Draft>,
    pub visitors: Draft,
    pub topics: Draft,
    pub totals: Vec<f64>,
    /// Only its items and cells are set.
    pub shape: Shape,
    /// For each: its id in the old model, or else past those, its id in the new visits.
    sources: Draft,
}

impl Combined {
    pub fn shown(&self, Update { previous, visits, .. }: &Update, item: u32) -> Result<String> {
        let source: u32 = value_at(&self.sources, item)?;
        source.checked_sub(previous.items.len() as u32).map_or_else(|| previous.shown(source), |id| visits.shown(id))
    }
}

impl Items {
    /// The least that any step takes for the items' lists.
    pub fn memory(Update { previous, visits, .. }: &Update) -> usize {
        16 * (previous.items.len() + visits.items.len()) as usize + visits.matrix().scan_memory().max(6 * MIB) + 2 * MIB
    }

    pub fn new(Update { visits, folder, .. }: &Update, eligible: Vec<bool>, lineup: &Lineup) -> Result<Self> {
        let ids: Vec<_> = (0..).zip(&eligible).filter(|own| *own.1).map(|own| own.0).collect();
        let mut rows = vec![DROPPED; eligible.len()];
        (0..).zip(&ids).for_each(|(row, &id): (_, &u32)| rows[id as usize] = row);
        let picked = |all: Vec<u32>| folder.draft_of(&ids.iter().map(|&id| all[id as usize]).collect::<Vec<_>>());
        Ok(Self {
            born: lineup.new_items().into_iter().map(|[id, topic]| [rows[id as usize], topic]).collect(),
            rows: folder.draft_of(&rows)?,
            old_ids: picked(lineup.earlier_ids.to_vec()?)?,
            visitors: picked(visits.visitors()?)?,
            ids: folder.draft_of(&ids)?,
        })
    }

    /// By source. A returning user may have visited the item before, and is not counted again: a report must be able to
    /// rely on an item's having so many. Decayed numbers are rounded by lot, so that they fall as fast as the weights.
    fn all_visitors(
        &self,
        update @ Update { previous, visits, decay, .. }: &Update,
        users: &Users,
    ) -> Result<Vec<u32>> {
        let (mut all, salt) = (previous.visitors()?, previous.stored().identity() as u32);
        (0..)
            .zip(&mut all)
            .for_each(|(item, own)| *own = (f64::from(*own) * f64::from(*decay) + lot(item, salt)) as u32);
        let (old_len, newcomers) = (all.len(), users.newcomers_by_item(update)?);
        all.resize(old_len + visits.items.len() as usize, 0);
        for row in self.old_ids.values::<u32>().zip(self.ids.values::<u32>()).zip(self.visitors.values::<u32>()) {
            let (old_id, id, visitors) = (row.0.0?, row.0.1? as usize, row.1?);
            let own = &mut all[if old_id == ABSENT { old_len + id } else { old_id as usize }];
            *own = visitors.max(*own + newcomers[id]);
        }
        Ok(all)
    }

    /// `learnt` has the new rows. An item whose visitors have decayed to none is left out.
    pub fn combine(&self, update: &Update, carry: &Carry, learnt: &Draft, users: &Users) -> Result<Combined> {
        let (Update { previous, visits, folder, job, .. }, width) = (update, carry.width());
        let (all, old_len) = (self.all_visitors(update, users)?, previous.items.len() as u32);
        let is_kept: Vec<_> = all.iter().map(|&own| own > 0).collect();
        let (ids, visitors) = Renumbering::by_visitors(all, |source| is_kept[source]);
        let shape = Shape {
            items: visitors.len() as u64,
            cells: visitors.iter().map(|&own| u64::from(own)).sum(),
            ..Shape::default()
        };
        let (mut sources, visitors) = (vec![[0; 2]; visitors.len()], folder.draft_of(&visitors)?);
        let kept = (0..).zip(&ids.new_ids).filter(|own| *own.1 != DROPPED);
        kept.for_each(|(source, &id)| sources[id as usize] = [source, DROPPED]);
        for (row, own) in (0..).zip(self.old_ids.values::<u32>().zip(self.ids.values::<u32>())) {
            let source = Some(own.0?).filter(|&id| id != ABSENT).unwrap_or(old_len + own.1?);
            sources[ids.new_ids[source as usize] as usize][1] = row;
        }

        let room = &mut job.memory.spare().saturating_sub(Self::memory(update));
        let (learnt, old) = (Table::of_draft(learnt, width).mapped(room)?, previous.topics()?.mapped(room)?);
        let block = |sources: &[[u32; 2]]| {
            let (mut rows, mut own) = (vec![0.0; sources.len() * width], vec![0.0; old.width]);
            for (&[source, row], new) in sources.iter().zip(rows.chunks_exact_mut(width)) {
                match row {
                    DROPPED => old.read_row(source, &mut own).map(|()| carry.item(&own, new))?,
                    row => learnt.read_row(row, new)?,
                }
            }
            Ok(rows)
        };
        let (mut topics, mut totals) = (folder.draft()?, vec![0.0; width]);
        let store = |blocks: Vec<Vec<f32>>| {
            blocks.iter().for_each(|rows| row::add_rows_to_totals(&mut totals, rows));
            blocks.iter().try_for_each(|rows| topics.append(rows))
        };
        write_behind(store, |send| {
            sources.chunks((MIB / 4 / width).next_multiple_of(BLOCK)).try_for_each(|wave| {
                job.stop_if_asked().and_then(|()| send(wave.par_chunks(BLOCK).map(block).collect::<Result<_>>()?))
            })
        })?;
        drop((learnt, old));
        let sources = folder.draft_of(&sources.into_iter().map(|own| own[0]).collect::<Vec<_>>())?;

        let room = job.memory.spare() - 10 * ids.new_ids.len() - 2 * MIB;
        let table = |old: Option<&crate::dataset::Names>, new| {
            let mut all = NameLog::new(folder)?;
            for (names, len) in [(old, previous.items.len()), (new, visits.items.len())] {
                match names {
                    Some(names) => all.extend(names.text(), |_| Ok(true))?,
                    None => (0..len).try_for_each(|_| all.push(b""))?,
                }
            }
            NameLog::renumbered(all.text(), &ids, room, folder, job)?.finish(room, folder, job)
        };
        let [old_labels, new_labels] = [&previous.labels, &visits.labels].map(Labels::table);
        let labels = old_labels.or(new_labels).map(|_| table(old_labels, new_labels)).transpose()?;
        Ok(Combined {
            names: table(Some(&previous.items), Some(&visits.items))?,
            labels,
            visitors,
            topics,
            totals,
            shape,
            sources,
        })
    }
}
