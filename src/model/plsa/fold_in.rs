//! Folding users in: their profiles under topics that are held fixed.
//!
//! Every published profile comes from here, not from training, so that it depends on the user's own visits alone.

use rayon::prelude::*;

use super::em::Rule;
use super::profile::{ProfileUpdate, row_of, shares_of};
use crate::error::Result;
use crate::job::{Job, Unit};
use crate::kernel::{Cells, UserStep, Weighing, row};
use crate::model::Membership;
use crate::model::sweeps::{Chunk, Layout, Sweeps, UserTable, append_rows};
use crate::store::{Draft, Folder, write_behind};

/// A profile has settled when a round moves it by less than this, summed over the topics.
pub(super) const SETTLED: f32 = 0.005;
pub(super) const MOST_ROUNDS: u32 = 50;

struct FoldIn<'a> {
    update: &'a ProfileUpdate,
    cells: Cells<'a>,
    even: &'a [f32],
    /// P(topic), which is all that can be said of a user with no known item.
    overall: &'a [f32],
    /// For each user or else for none, two padded rows: the weight of its earlier visits in each topic, and that with the
    /// prior.
    pasts: &'a [f32],
    most_rounds: u32,
}

impl FoldIn<'_> {
    fn past(&self, user: usize) -> Option<(&[f32], &[f32])> {
        let stride = self.even.len();
        Some(self.pasts.get(2 * user * stride..2 * (user + 1) * stride)?.split_at(stride))
    }
}

impl UserStep for FoldIn<'_> {
    fn weighing(&self) -> Weighing {
        Weighing::Ratio
    }

    fn begin(&self, user: usize, profile: &mut [f32], probe: &mut [f32]) {
        profile.copy_from_slice(if self.cells.of(user).is_empty() { self.overall } else { self.even });
        if let Some((past, weight)) = self.past(user).map(|own| (own.0, row::total(own.0))).filter(|own| own.1 > 0.0) {
            let new = self.cells.weights[self.cells.of(user)].iter().sum::<f32>();
            row::blend(profile, new / (new + weight), past, (new + weight).recip());
        }
        self.update.set_probe(profile, probe);
    }

    fn end(&self, user: usize, round: u32, profile: &mut [f32], probe: &mut [f32], sums: &[f32]) -> bool {
        if self.cells.of(user).is_empty() {
            return false;
        }
        let (alone, with_prior) = self.past(user).unwrap_or(self.update.priors());
        let goes_on =
            self.update.apply_with(with_prior, profile, probe, sums) >= SETTLED && round + 1 < self.most_rounds;
        // The prior steadies the rounds, and is left out at the end, so that shares are those of the user's visits.
        if goes_on {
            self.update.set_probe(profile, probe);
        } else {
            self.update.apply_with(alone, profile, probe, sums);
        }
        goes_on
    }
}

/// What folding in needs of a model.
pub(in crate::model) struct FoldingIn {
    update: ProfileUpdate,
    even: Vec<f32>,
    overall: Vec<f32>,
}

impl FoldingIn {
    pub fn new(totals: &[f64], prior: f32, layout: &Layout) -> Self {
        let update = ProfileUpdate::new(totals, &Rule { prior, ..Rule::default() }, layout);
        Self { update, even: row_of(1.0 / layout.columns as f32, layout), overall: shares_of(totals, layout) }
    }

    /// Leaves each user's profile in its state.
    pub fn sweep(&self, chunk: &mut Chunk) -> Result<()> {
        self.sweep_after(&[], MOST_ROUNDS, chunk)
    }

    /// The same for users with `pasts`, as [`FoldIn`] has them.
    pub(super) fn sweep_after(&self, pasts: &[f32], most_rounds: u32, chunk: &mut Chunk) -> Result<()> {
        let Self { update, even, overall } = self;
        chunk.user_sweep(&FoldIn { update, cells: chunk.cells(), even, overall, pasts, most_rounds })
    }

    pub(super) fn prior(&self) -> &[f32] {
        self.update.priors().1
    }
}

/// Of a chunk whose users have been folded in.
pub(super) fn memberships(chunk: &Chunk, stride: usize) -> Vec<Membership> {
    let (cells, visited) = (chunk.cells(), chunk.visited());
    let membership = |(user, profile)| Membership::new(profile, visited[user], &cells.weights[cells.of(user)]);
    chunk.states.par_chunks(stride).enumerate().map(membership).collect()
}

/// The profiles and memberships of the users so far.
pub(super) struct Folded {
    pub profiles: Draft,
    pub memberships: Draft,
}

impl Folded {
    pub fn new(folder: &Folder) -> Result<Self> {
        Ok(Self { profiles: folder.draft()?, memberships: folder.draft()? })
    }

    /// Folds in the users that are still to do. `at_chunk_end` may save what is done.
    pub fn extend(
        &mut self,
        sweeps: &mut Sweeps,
        (totals, prior): (&[f64], f32),
        job: &Job,
        mut at_chunk_end: impl FnMut(&Self) -> Result<()> + Send,
    ) -> Result<()> {
        let layout = sweeps.layout();
        let folding = FoldingIn::new(totals, prior, &layout);

        job.watch.stage("Assigning users", Some(layout.users as u64), Unit::Users);
        let from = (self.memberships.len() / size_of::<Membership>() as u64) as u32;
        let (spent, reusable) = crossbeam_channel::unbounded();
        let store = |(profiles, memberships): (Vec<f32>, Vec<Membership>)| {
            append_rows(&mut self.profiles, &profiles, &layout)?;
            self.memberships.append(&memberships)?;
            let _ = spent.send(profiles);
            at_chunk_end(self)
        };
        write_behind(store, |send| {
            sweeps.pass(&mut UserTable::transient(layout), from, job, |mut chunk| {
                job.watch.reached(chunk.first_user().into());
                folding.sweep(&mut chunk)?;
                let mut profiles: Vec<f32> = reusable.try_recv().unwrap_or_default();
                chunk.states.clone_into(&mut profiles);
                send((profiles, memberships(&chunk, layout.stride)))
            })
        })
    }
}
