//! The passes over the new visits. After each, an item's row is its carried row plus what the new visits give it.

use std::time::Instant;

use serde::{Deserialize, Serialize};

use super::{Carry, Items, MappedTable, Pasts, Update, Users};
use crate::dataset::Renumbering;
use crate::dataset::names::ABSENT;
use crate::error::Result;
use crate::job::Unit;
use crate::kernel::{self, Weighing, row};
use crate::model::plsa::fold_in::{Folded, MOST_ROUNDS, memberships};
use crate::model::plsa::profile::{FLOOR, row_of, shares_of};
use crate::model::plsa::{FoldingIn, Smoothing};
use crate::model::sweeps::{Block, Chunk, Demand, Layout, Sweeps, UserTable, View, append_rows};
use crate::store::{Checkpoints, Draft, MIB, Mark, Source, value_at};

/// Of a profile in a pass. Each begins from the user's past, so few are needed.
const ROUNDS: u32 = 4;
/// What stands for the old visits of a new item, in cells. It keeps every weight above zero.
const NO_VISITS: f32 = 1e-3;
/// A new topic starts with the other items this part as likely as they are overall, so that its users' portals are its own.
const BACKGROUND: f32 = 0.2;

/// A second pass learns from what the first one learnt, which overfits unless much of the model is new.
pub(super) fn usual_passes(part: f64, has_births: bool) -> usize {
    match part {
        _ if has_births => 4,
        0.3.. => 2,
        _ => 1,
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct Saved {
    rows: Mark,
    totals: Vec<f64>,
    log_likelihoods: Vec<f64>,
}

/// What a pass reads.
struct Inputs<'a> {
    update: &'a Update<'a>,
    carry: &'a Carry,
    items: &'a Items,
    pasts: Pasts<'a>,
    old_topics: MappedTable,
    layout: Layout,
}

pub(super) struct Learning<'a> {
    inputs: Inputs<'a>,
    sweeps: Sweeps,
    /// Of the whole model, with the items that are not in the sweeps.
    totals: Vec<f64>,
    log_likelihoods: Vec<f64>,
}

impl Inputs<'_> {
    /// Has `edit` make each row of a block the new visits' part, given its carried row and whether the item is new, and
    /// then adds the carried row. Returns the sums of the new parts.
    fn edit(&self, block: Block, edit: impl Fn(usize, &mut [f32], &[f32], bool) -> Result<()>) -> Result<Vec<f64>> {
        let (stride, topics) = (self.layout.stride, &self.old_topics);
        let (mut added, mut carried) = (vec![0.0; stride], vec![0.0; block.rows.len()]);
        let (mut ids, mut old) = (vec![0u32; block.rows.len() / stride], vec![0.0; topics.width]);
        self.items.old_ids.read_at(4 * block.first_item as u64, bytemuck::cast_slice_mut(&mut ids))?;
        let each = block.rows.chunks_exact_mut(stride).zip(carried.chunks_exact_mut(stride)).zip(ids);
        for (item, ((own, carried), id)) in (block.first_item..).zip(each) {
            if id != ABSENT {
                topics.read_row(id, &mut old).map(|()| self.carry.item(&old, carried))?;
            }
            let is_new = row::total(carried) < NO_VISITS * self.carry.unit;
            edit(item, own, carried, is_new)?;
            row::blend(own, 1.0, &self.carry.shares, if is_new { NO_VISITS * self.carry.unit } else { 0.0 });
        }
        row::add_rows_to_totals(&mut added, block.rows);
        block.rows.iter_mut().zip(carried).for_each(|(own, carried)| *own += carried);
        Ok(added)
    }

    /// Visits each chunk once its users have been folded in, for up to so many rounds.
    fn pass(
        &self,
        sweeps: &mut Sweeps,
        totals: &[f64],
        rounds: u32,
        mut visit: impl FnMut(Chunk) -> Result<()>,
    ) -> Result<()> {
        let (Self { update, carry, layout, .. }, mut pasts) = (self, Vec::new());
        let folding = FoldingIn::new(totals, update.record.plan.prior, layout);
        pasts.reserve_exact(2 * layout.tile_users.min(layout.users) * layout.stride);
        sweeps.pass(&mut UserTable::transient(*layout), 0, update.job, |mut chunk| {
            pasts.resize(2 * chunk.states.len(), 0.0);
            self.pasts.load(chunk.first_user(), carry, folding.prior(), &mut pasts)?;
            folding.sweep_after(&pasts, rounds, &mut chunk).and_then(|()| visit(chunk))
        })
    }
}

fn add(totals: &mut [f64], more: Vec<f64>) {
    totals.iter_mut().zip(more).for_each(|(total, more)| *total += more);
}

impl<'a> Learning<'a> {
    pub fn new(
        update: &'a Update,
        carry: &'a Carry,
        (items, users): (&'a Items, &'a Users),
        saved: Option<Saved>,
        checkpoints: &mut Checkpoints,
    ) -> Result<Self> {
        let (Update { visits, weights, folder, job, .. }, row) = (update, 4 * kernel::stride(carry.width()));
        let most_tile_users = (MIB / row).clamp(64, 4096);
        let demand = Demand {
            sums: true,
            most_tile_users,
            // The pasts, and for each thread a block's carried rows.
            held: 2 * most_tile_users * row + 2 * MIB.max(256 * row),
            for_building: items.rows.len() as usize,
            ..Demand::reading(carry.width())
        };
        let layout = Layout::plan(visits.matrix(), &items.visitors.to_vec()?, demand, job.memory)?;
        let rows = Renumbering { new_ids: items.rows.to_vec()? };
        let mut sweeps = Sweeps::new(
            &View { matrix: visits.matrix(), renumbering: Some(&rows), weigh: weights },
            layout,
            folder,
            job,
        )?;
        drop(rows);
        let room = &mut job.memory.spare().saturating_sub(layout.memory + 2 * MIB);
        let (pasts, old_topics) = (users.pasts(update, room)?, update.previous.topics()?.mapped(room)?);
        let inputs = Inputs { update, carry, items, pasts, old_topics, layout };
        if let Some(Saved { rows, totals, log_likelihoods }) = saved {
            job.watch.note(&format!("Resuming the update after pass {}.", log_likelihoods.len()));
            sweeps.items.load(&checkpoints.take(rows)?, job)?;
            return Ok(Self { inputs, sweeps, totals, log_likelihoods });
        }

        let first_born = items.born.iter().map(|own| own[1] as usize).min().unwrap_or(carry.width());
        let start = |item: usize, own: &mut [f32], carried: &[f32], is_new: bool| {
            let weight = || Result::Ok(carry.unit * value_at::<u32>(&items.visitors, item as u32)? as f32);
            match items.born.binary_search_by_key(&(item as u32), |own| own[0]) {
                Ok(at) => own[items.born[at][1] as usize] = weight()?,
                Err(_) if is_new => row::blend(own, 0.0, &carry.shares, weight()?),
                Err(_) => row::blend(
                    &mut own[first_born..],
                    0.0,
                    &carry.shares[first_born..],
                    BACKGROUND * row::total(carried),
                ),
            }
            Ok(())
        };
        let mut totals = carry.totals.clone();
        sweeps.items.edit(job, |block| inputs.edit(block, start), |more| add(&mut totals, more))?;
        Ok(Self { inputs, sweeps, totals, log_likelihoods: Vec::new() })
    }

    /// Returns the seconds of each pass that it made.
    pub fn learn(&mut self, passes: usize, checkpoints: &mut Checkpoints) -> Result<Vec<f64>> {
        let (Update { folder, job, .. }, mut seconds) = (self.inputs.update, Vec::new());
        job.watch.stage("Fitting", Some(passes as u64), Unit::Passes);
        while self.log_likelihoods.len() < passes {
            let began = Instant::now();
            let log_likelihood = self.pass()?;
            self.log_likelihoods.push(log_likelihood);
            seconds.push(began.elapsed().as_secs_f64());
            job.watch.status(&format!("log-likelihood {log_likelihood:.1}"));
            job.watch.reached(self.log_likelihoods.len() as u64);
            checkpoints.offer(|checkpoints| {
                let rows = checkpoints.mark(&self.sweeps.items.save(folder, job)?)?;
                Ok(Saved { rows, totals: self.totals.clone(), log_likelihoods: self.log_likelihoods.clone() })
            })?;
        }
        Ok(seconds)
    }

    fn pass(&mut self) -> Result<f64> {
        let (inputs @ &Inputs { update, carry, layout, .. }, mut log_likelihood) = (&self.inputs, 0.0);
        inputs.pass(&mut self.sweeps, &self.totals, ROUNDS, |mut chunk| {
            log_likelihood += chunk.log_likelihood();
            chunk.item_sweep(Weighing::Ratio)
        })?;
        let (floor, shares) = (row_of(FLOOR, &layout), shares_of(&self.totals, &layout));
        // An old item has had its share of smoothing, and needs again only what has decayed.
        let smooth = |item: usize, own: &mut [f32], _: &[f32], is_new: bool| {
            let scaled = |own: Smoothing| own.scaled(if is_new { 1.0 } else { 1.0 - update.decay });
            update.record.plan.smoothing.map(scaled).inspect(|smoothing| smoothing.apply(item, own, &shares));
            Ok(())
        };
        let edit = |block: Block| {
            row::reweigh(block.rows, block.sums, &floor);
            inputs.edit(block, smooth)
        };
        self.totals.clone_from(&carry.totals);
        self.sweeps.items.update(update.job, edit, |more| add(&mut self.totals, more))?;
        Ok(log_likelihood / f64::from(update.weights.scale))
    }

    /// The users of the new visits, the rows of their items, and the log-likelihood before each pass.
    pub fn finish(mut self) -> Result<(Folded, Draft, Vec<f64>)> {
        let (inputs @ &Inputs { update: Update { folder, job, .. }, layout, .. }, sweeps) =
            (&self.inputs, &mut self.sweeps);
        let mut folded = Folded::new(folder)?;
        job.watch.stage("Assigning users", Some(layout.users as u64), Unit::Users);
        inputs.pass(sweeps, &self.totals, MOST_ROUNDS, |chunk| {
            job.watch.reached(chunk.first_user().into());
            append_rows(&mut folded.profiles, chunk.states, &layout)?;
            folded.memberships.append(&memberships(&chunk, layout.stride))
        })?;
        Ok((folded, sweeps.items.save(folder, job)?, self.log_likelihoods))
    }
}
