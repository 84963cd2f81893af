//! The update of one user's profile, with the topics held fixed.

use super::em::Rule;
use crate::kernel::{UserStep, Weighing, row};
use crate::model::sweeps::Layout;

/// No P(topic | user) or P(topic | item) falls below this. No product then underflows, and a cell's probability is
/// never zero. It moves a probability by at most 4,096 · 1e-10, which is about the rounding of an `f32`.
pub(crate) const FLOOR: f32 = 1e-10;

/// A padded row with `value` for every topic.
pub(crate) fn row_of(value: f32, layout: &Layout) -> Vec<f32> {
    padded(std::iter::repeat_n(value.into(), layout.columns), layout)
}

/// P(topic), as a padded row.
pub(crate) fn shares_of(totals: &[f64], layout: &Layout) -> Vec<f32> {
    let total: f64 = totals.iter().sum();
    padded(totals.iter().map(|weight| weight / total), layout)
}

fn padded(values: impl Iterator<Item = f64>, layout: &Layout) -> Vec<f32> {
    values.map(|value| value as f32).chain(std::iter::repeat(0.0)).take(layout.stride).collect()
}

pub(crate) struct ProfileUpdate {
    /// 1 / n_t
    scales: Vec<f32>,
    prior: Vec<f32>,
    no_prior: Vec<f32>,
    floor: Vec<f32>,
    zeroing: Option<f32>,
    more_rounds: u32,
}

impl ProfileUpdate {
    pub(super) fn new(totals: &[f64], rule: &Rule, layout: &Layout) -> Self {
        Self {
            scales: padded(totals.iter().map(|total| total.recip()), layout),
            prior: shares_of(totals, layout).iter().map(|share| share * rule.prior).collect(),
            no_prior: row_of(0.0, layout),
            floor: row_of(FLOOR, layout),
            zeroing: rule.zeroing,
            more_rounds: rule.more_rounds,
        }
    }

    /// With a prior that need not follow P(topic): a padded row of weights.
    pub fn with_prior(totals: &[f64], prior: Vec<f32>, layout: &Layout) -> Self {
        Self { prior, ..Self::new(totals, &Rule::default(), layout) }
    }

    pub fn set_probe(&self, profile: &[f32], probe: &mut [f32]) {
        row::product(profile, &self.scales, probe);
    }

    /// θ'_u ∝ θ_u ⊙ Σ_w r φ_w + prior. Returns how far the profile moved.
    pub fn apply(&self, profile: &mut [f32], probe: &[f32], sums: &[f32]) -> f32 {
        self.apply_with(&self.prior, profile, probe, sums)
    }

    /// The same with other weights in place of the prior.
    pub fn apply_with(&self, prior: &[f32], profile: &mut [f32], probe: &[f32], sums: &[f32]) -> f32 {
        row::set_shares(profile, probe, sums, prior, &self.floor)
    }

    /// Zeros, which give the part of the user's own weight that each topic explains; and the prior.
    pub fn priors(&self) -> (&[f32], &[f32]) {
        (&self.no_prior, &self.prior)
    }
}

impl UserStep for ProfileUpdate {
    fn weighing(&self) -> Weighing {
        self.zeroing.map_or(Weighing::Ratio, Weighing::Trimmed)
    }

    fn begin(&self, _: usize, profile: &mut [f32], probe: &mut [f32]) {
        self.set_probe(profile, probe);
    }

    fn end(&self, _: usize, round: u32, profile: &mut [f32], probe: &mut [f32], sums: &[f32]) -> bool {
        self.apply(profile, probe, sums);
        self.zeroing.inspect(|&part| row::zero_small(profile, part, &self.floor));
        // The item sweep needs the probe that the last ratios were taken against.
        if round < self.more_rounds {
            self.set_probe(profile, probe);
        }
        round < self.more_rounds
    }
}

/// Takes the ratios, and leaves the profiles as they are.
pub(crate) struct Fixed(pub ProfileUpdate);

impl UserStep for Fixed {
    fn weighing(&self) -> Weighing {
        self.0.weighing()
    }

    fn begin(&self, _: usize, profile: &mut [f32], probe: &mut [f32]) {
        self.0.set_probe(profile, probe);
    }

    fn end(&self, _: usize, _: u32, _: &mut [f32], _: &mut [f32], _: &[f32]) -> bool {
        false
    }
}
