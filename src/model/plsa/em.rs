//! One pass of EM, in each of its variants.
//!
//! The item table holds n_wt, the weight of item w that topic t explains, and P(item | topic) is n_wt / n_t. The
//! division is applied to the users' rows, which are at hand anyway, and that saves a second pass over the items.

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde::{Deserialize, Serialize};

use super::anchors::Anchors;
use super::profile::{FLOOR, Fixed, ProfileUpdate, row_of, shares_of};
use super::smoothing::Smoothing;
use crate::error::Result;
use crate::job::Job;
use crate::kernel::{UserStep, row};
use crate::model::sweeps::{Block, Chunk, Layout, Sweeps, UserTable, load_rows};
use crate::store::{Draft, Folder};

/// Updates of a profile in a pass, where there are several. They are cheap, as the user's rows are in cache.
const ROUNDS: u32 = 3;

/// How a pass is made. The default is plain EM.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Rule<'a> {
    /// Updates of a profile in a pass, beyond the first.
    pub more_rounds: u32,
    /// Whether the items' profiles then get as many updates, with the users' held fixed.
    pub symmetric: bool,
    /// The weight that each user is taken to have spread over the topics, as P(topic) is.
    pub prior: f32,
    pub smoothing: Option<Smoothing>,
    /// Components under this part of the largest become zero.
    pub zeroing: Option<f32>,
    /// Only the topics' update has a use for them.
    #[serde(skip)]
    pub anchors: Option<&'a Anchors>,
}

impl<'a> Rule<'a> {
    pub fn smoothed(prior: f32, smoothing: Option<Smoothing>) -> Self {
        Self { more_rounds: ROUNDS - 1, prior, smoothing, ..Self::default() }
    }

    pub fn symmetric() -> Self {
        Self { more_rounds: ROUNDS - 1, symmetric: true, ..Self::default() }
    }

    /// Gives a block its first topics.
    pub fn starting(self, start: &'a Start, layout: Layout) -> impl Fn(Block) -> Result<Totals> + Sync {
        move |mut block| {
            start.fill(&mut block, &layout)?;
            self.anchors.inspect(|anchors| anchors.pin(&mut block, &layout));
            Ok(Totals::of(block.rows, &layout))
        }
    }

    /// Gives a block its next topics: n'_w = n_w ⊙ Σ_u r θ_u / n_t
    pub fn updating(self, totals: &[f64], layout: Layout) -> impl Fn(Block) -> Result<Totals> + Sync + use<'a> {
        let (floor, shares) = (row_of(FLOOR, &layout), shares_of(totals, &layout));
        move |mut block| {
            row::reweigh(block.rows, block.sums, &floor);
            for (item, row) in (block.first_item..).zip(block.rows.chunks_exact_mut(layout.stride)) {
                self.zeroing.inspect(|&part| row::zero_small(row, part, &floor));
                self.smoothing.inspect(|smoothing| smoothing.apply(item, row, &shares));
            }
            self.anchors.inspect(|anchors| anchors.pin(&mut block, &layout));
            Ok(Totals::of(block.rows, &layout))
        }
    }
}

/// The topics that a fit begins with.
pub(super) enum Start {
    Random(u64),
    /// Weights for the most visited items. The others favour no topic.
    Table(Draft),
}

impl Start {
    fn fill(&self, block: &mut Block, layout: &Layout) -> Result<()> {
        match self {
            Self::Random(seed) => {
                let mut random = ChaCha8Rng::seed_from_u64(*seed);
                random.set_stream(block.first_item as u64);
                // Cubed, because topics that differ more at the start part ways in fewer passes.
                let cubed = |weight: f32| weight * weight * weight;
                for row in block.rows.chunks_exact_mut(layout.stride) {
                    row[..layout.columns].fill_with(|| cubed(random.random_range(0.01..1.0)));
                }
            }
            Self::Table(table) => {
                let known = (table.len() as usize / (4 * layout.columns)).saturating_sub(block.first_item);
                let (known, others) = block.rows.split_at_mut((known * layout.stride).min(block.rows.len()));
                load_rows(layout, table, block.first_item, known)?;
                let even = 1.0 / layout.columns as f32;
                others.chunks_exact_mut(layout.stride).for_each(|row| row[..layout.columns].fill(even));
            }
        }
        Ok(())
    }
}

pub(super) fn even_profiles(layout: Layout, folder: &Folder) -> Result<UserTable> {
    UserTable::filled(layout, row_of(1.0 / layout.columns as f32, &layout), folder)
}

/// A model in training.
pub(super) struct Em {
    pub sweeps: Sweeps,
    pub profiles: UserTable,
    /// n_t
    pub totals: Vec<f64>,
}

impl Em {
    /// The topics of `start`, and profiles that favour none of them.
    pub fn new(mut sweeps: Sweeps, start: &Start, rule: &Rule, folder: &Folder, job: &Job) -> Result<Self> {
        let layout = sweeps.layout();
        let mut totals = Totals::new(&layout);
        sweeps.items.edit(job, rule.starting(start, layout), |part| totals.add(part))?;
        Ok(Self { sweeps, profiles: even_profiles(layout, folder)?, totals: totals.finish(&layout) })
    }

    /// New profiles for every user, then new topics. Returns the log-likelihood of the old topics.
    pub fn pass(&mut self, rule: &Rule, job: &Job) -> Result<f64> {
        if rule.symmetric {
            return self.symmetric_pass(rule, job);
        }
        let mut log_likelihood = 0.0;
        self.sweep(rule, job, |chunk| log_likelihood += chunk.log_likelihood())?;
        self.update_topics(rule, job)?;
        Ok(log_likelihood)
    }

    /// The first half of a pass: new profiles, and the items' sums. `look` sees each chunk's ratios.
    pub fn sweep(&mut self, rule: &Rule, job: &Job, mut look: impl FnMut(&Chunk)) -> Result<()> {
        let update = ProfileUpdate::new(&self.totals, rule, &self.sweeps.layout());
        self.sweeps.pass(&mut self.profiles, 0, job, |mut chunk| {
            chunk.user_sweep(&update)?;
            look(&chunk);
            chunk.item_sweep(update.weighing())
        })
    }

    /// The second half.
    pub fn update_topics(&mut self, rule: &Rule, job: &Job) -> Result<()> {
        let layout = self.sweeps.layout();
        let mut totals = Totals::new(&layout);
        self.sweeps.items.update(job, rule.updating(&self.totals, layout), |part| totals.add(part))?;
        self.totals = totals.finish(&layout);
        Ok(())
    }

    /// Leksin's two stages. In the second, P(user | topic) = n_u · θ_ut / Σ_u n_u · θ_ut is held fixed.
    fn symmetric_pass(&mut self, rule: &Rule, job: &Job) -> Result<f64> {
        let layout = self.sweeps.layout();
        let update = ProfileUpdate::new(&self.totals, rule, &layout);
        let (mut log_likelihood, mut audiences) = (0.0, vec![f64::from(FLOOR); layout.columns]);
        self.sweeps.pass(&mut self.profiles, 0, job, |mut chunk| {
            chunk.user_sweep(&update)?;
            log_likelihood += chunk.log_likelihood();
            for (user, profile) in chunk.states.chunks_exact(layout.stride).enumerate() {
                let weight = crate::dataset::sum(&chunk.cells().weights[chunk.cells().of(user)]);
                audiences.iter_mut().zip(profile).for_each(|(sum, &share)| *sum += weight * f64::from(share));
            }
            Ok(())
        })?;
        let fixed = Fixed(ProfileUpdate::new(&audiences, rule, &layout));
        for _ in 0..=rule.more_rounds {
            self.sweeps.pass(&mut self.profiles, 0, job, |mut chunk| {
                chunk.user_sweep(&fixed)?;
                chunk.item_sweep(fixed.weighing())
            })?;
            self.update_topics(rule, job)?;
        }
        Ok(log_likelihood)
    }
}

/// The sum of each column of the item table.
pub(super) struct Totals(Vec<f64>);

impl Totals {
    pub fn new(layout: &Layout) -> Self {
        Self(vec![0.0; layout.stride])
    }

    fn of(rows: &[f32], layout: &Layout) -> Self {
        let mut totals = Self::new(layout);
        row::add_rows_to_totals(&mut totals.0, rows);
        totals
    }

    pub fn add(&mut self, part: Self) {
        self.0.iter_mut().zip(part.0).for_each(|(total, part)| *total += part);
    }

    pub fn finish(mut self, layout: &Layout) -> Vec<f64> {
        self.0.truncate(layout.columns);
        self.0
    }
}
