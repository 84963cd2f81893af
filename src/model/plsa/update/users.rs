//! The users of an update: those that return, those that are absent, and the newcomers.

use std::sync::Arc;

use rayon::prelude::*;

use super::{Carry, MappedTable, Update};
use crate::dataset::names::{ABSENT, NameLog};
use crate::error::Result;
use crate::kernel::row;
use crate::model::plsa::fold_in::Folded;
use crate::model::plsa::profile::FLOOR;
use crate::model::{Membership, Table};
use crate::store::{Draft, MIB, Mapped, Sealed, Source, value_at, write_behind};

/// A user with less than this share in the topics that live on has no profile left.
const LEAST_LEFT: f32 = 0.01;

pub(super) struct Users {
    /// For each user of the new visits, its id in the old model or [`ABSENT`]; and the other way round.
    old_ids: Draft,
    new_ids: Draft,
    /// Where users are named by their line: the first line of the new visits.
    first_line: Option<u64>,
}

/// What the old model knows of the users of the new visits.
pub(super) struct Pasts<'a> {
    ids: &'a Draft,
    memberships: Mapped<Arc<Sealed>>,
    profiles: MappedTable,
    decay: f32,
}

impl Pasts<'_> {
    /// Sets two padded rows for each user from the `first`: its decayed weight in each topic, and that with the `prior`.
    pub fn load(&self, first: u32, carry: &Carry, prior: &[f32], rows: &mut [f32]) -> Result<()> {
        let ids = self.ids.window(4 * u64::from(first), 4 * (rows.len() / prior.len() / 2))?;
        let load = |own: &mut Vec<f32>, (rows, &id): (&mut [f32], &u32)| {
            let (past, with_prior) = rows.split_at_mut(prior.len());
            past.fill(0.0);
            if id != ABSENT {
                self.profiles.read_row(id, own)?;
                carry.columns(own, self.decay * value_at::<Membership>(&self.memberships, id)?.weight, past);
            }
            with_prior.copy_from_slice(prior);
            row::blend(with_prior, 1.0, past, 1.0);
            Ok(())
        };
        let users = rows.par_chunks_mut(2 * prior.len()).zip(ids.cast()).with_min_len(64);
        users.try_for_each_init(|| vec![0.0; self.profiles.width], load)
    }
}

/// The users of the new model: the old one's, and then the newcomers.
pub(super) struct Combined {
    pub names: Draft,
    pub profiles: Draft,
    pub memberships: Draft,
    pub all: u64,
    pub newcomers: u64,
}

impl Users {
    pub fn new(Update { previous, visits, folder, job, .. }: &Update) -> Result<Self> {
        let (old, new) = (&previous.users, &visits.users);
        if !previous.summary().cleaning.numbers_users {
            let [old_ids, new_ids] = new.text().ids_with(old.text(), job.memory.spare() / 2, folder, job)?;
            return Ok(Self { old_ids, new_ids, first_line: None });
        }
        let nobody = |len: u64| {
            let mut ids = folder.draft()?;
            (0..len).try_for_each(|_| ids.append(&[ABSENT])).map(|()| ids)
        };
        let last = old.get(old.len() as u32 - 1)?.parse::<u64>().unwrap_or(0);
        Ok(Self { old_ids: nobody(new.len())?, new_ids: nobody(old.len())?, first_line: Some(old.len().max(last + 1)) })
    }

    pub fn pasts(&self, &Update { previous, decay, .. }: &Update, room: &mut usize) -> Result<Pasts<'_>> {
        let file = previous.stored().file("memberships")?;
        let memberships = Mapped::new(file.clone(), file.len(), room)?;
        Ok(Pasts { ids: &self.old_ids, memberships, profiles: previous.profiles()?.mapped(room)?, decay })
    }

    /// For each item of the new visits, its visitors that the old model lacks.
    pub fn newcomers_by_item(&self, Update { visits, job, .. }: &Update) -> Result<Vec<u32>> {
        let (mut visitors, mut ids) = (vec![0; visits.items.len() as usize], self.old_ids.values::<u32>());
        visits.for_each_chunk(|_, rows| {
            for ((items, _), id) in rows.iter().zip(&mut ids) {
                if id? == ABSENT {
                    items.iter().for_each(|&item| visitors[item as usize] += 1);
                }
            }
            job.stop_if_asked()
        })?;
        Ok(visitors)
    }

    fn names(&self, Update { previous, visits, folder, job, .. }: &Update) -> Result<Draft> {
        let (mut all, mut ids) = (NameLog::new(folder)?, self.old_ids.values::<u32>());
        all.extend(previous.users.text(), |_| Ok(true))?;
        match self.first_line {
            Some(first) => {
                (first..first + visits.users.len()).try_for_each(|line| all.push(line.to_string().as_bytes()))?
            }
            None => all.extend(visits.users.text(), |_| Ok(ids.next().transpose()? == Some(ABSENT)))?,
        }
        all.finish(job.memory.spare() / 2, folder, job)
    }

    /// `folded` has the users of the new visits, with profiles that include their pasts.
    pub fn combine(&self, update: &Update, carry: &Carry, folded: &Folded) -> Result<Combined> {
        let (Update { previous, folder, job, .. }, width) = (update, carry.width());
        let room = &mut job.memory.spare().saturating_sub(12 * MIB);
        let new_memberships = Mapped::new(&folded.memberships, folded.memberships.len(), room)?;
        let (old, new) = (previous.profiles()?, Table::of_draft(&folded.profiles, width).mapped(room)?);
        let old_memberships = previous.stored().file("memberships")?;
        let user = |(profile, old_profile): (&mut [f32], &[f32]), before: Membership, id: u32| {
            let now = (id != ABSENT).then(|| value_at::<Membership>(&new_memberships, id)).transpose()?;
            let now = now.unwrap_or(bytemuck::Zeroable::zeroed());
            let left = carried(carry, old_profile, profile);
            let known_before = if left < LEAST_LEFT { 0 } else { before.known_items };
            if now.known_items > 0 {
                new.read_row(id, profile)?;
            } else if known_before == 0 {
                profile.copy_from_slice(&carry.shares);
            }
            let counts = [before.items.saturating_add(now.items), known_before.saturating_add(now.known_items)];
            let weight = update.decay * before.weight * left + now.weight;
            // Faded visits are less evidence.
            let faded = (weight / update.weights.scale).clamp(now.known_items as f32, counts[1] as f32);
            let evidence = if update.decay < 1.0 || now.known_items > 0 { faded } else { counts[1] as f32 };
            Ok(Membership::of_profile(profile, counts, [weight, evidence]))
        };

        let (mut profiles, mut memberships, step) = (folder.draft()?, folder.draft()?, (MIB / 4 / width).min(1 << 13));
        let store =
            |(rows, own): (Vec<f32>, Vec<Membership>)| profiles.append(&rows).and_then(|()| memberships.append(&own));
        write_behind(store, |send| {
            for first in (0..old.rows).step_by(step) {
                let len = step.min((old.rows - first) as usize);
                let window = |file: &dyn Source, size: usize| file.window(first * size as u64, len * size);
                let (old_rows, ids) = (window(&old.file, 4 * old.width)?, window(&self.new_ids, 4)?);
                let (before, mut rows) = (window(&old_memberships, size_of::<Membership>())?, vec![0.0; len * width]);
                let each = rows
                    .par_chunks_mut(width)
                    .zip(old_rows.cast::<f32>().par_chunks(old.width))
                    .zip(before.cast())
                    .zip(ids.cast());
                let own = each
                    .with_min_len(64)
                    .map(|((rows, &before), &id)| user(rows, before, id))
                    .collect::<Result<_>>()?;
                job.stop_if_asked().and_then(|()| send((rows, own)))?;
            }
            Ok(())
        })?;
        let (mut ids, mut later) = (self.old_ids.values::<u32>(), folded.memberships.values::<Membership>());
        new.scan(|rows| {
            for ((profile, id), membership) in rows.chunks_exact(width).zip(&mut ids).zip(&mut later) {
                if id? == ABSENT {
                    profiles.append(profile).and(memberships.append(&[membership?]))?;
                }
            }
            job.stop_if_asked()
        })?;
        drop((new, new_memberships));
        let all = memberships.len() / size_of::<Membership>() as u64;
        Ok(Combined { names: self.names(update)?, profiles, memberships, all, newcomers: all - old.rows })
    }
}

/// Sets `profile` to an `old` one in the new columns, and returns the share of it that they hold.
fn carried(carry: &Carry, old: &[f32], profile: &mut [f32]) -> f32 {
    carry.columns(old, 1.0, profile);
    if carry.keeps_all(old.len()) {
        return 1.0;
    }
    let left = (crate::dataset::sum(profile) as f32).max(FLOOR);
    profile.iter_mut().for_each(|share| *share = (*share / left).max(FLOOR));
    left
}
