//! Taking a row of the old model into the new one's columns.

use super::Update;
use crate::dataset::sum;
use crate::error::{Error, Result};
use crate::model::lineage::Lineup;
use crate::model::plsa::profile::FLOOR;

/// Where the fit had no smoothing, a new topic takes an old item to be this part as likely as it is overall.
const LEAST_PART: f32 = 0.001;

/// The weight of the old model's most visited item, as a fraction of the mean weight of a new entry, under which the old
/// topics are lost in the rounding of the first pass. Planted topics survive at 1e-4, and merge at 1e-7.
const MIN_TOP_ITEM_FRACTION: f64 = 1e-5;
/// The sweeps multiply two weights in `f32`, whose range ends at 3e38.
const MAX_TOTAL_WEIGHT: f64 = 1e18;

/// Rejects new visits whose counts are on a scale that the model cannot absorb. `old_weight` is the model's total after
/// decay, and `new_weight` that of the new visits.
pub(super) fn ensure_comparable_weights(update: &Update, old_weight: f64, new_weight: f64) -> Result<()> {
    let Update { previous, visits, weights, .. } = update;
    let old_mean = old_weight / previous.summary().fitted_on.cells as f64;
    let new_mean = new_weight / visits.shape().cells as f64;
    let top_item_weight = old_mean * f64::from(previous.visitors_of(0)?);
    if top_item_weight >= MIN_TOP_ITEM_FRACTION * new_mean && old_weight + new_weight <= MAX_TOTAL_WEIGHT {
        return Ok(());
    }
    let path = previous.stored().path().display();
    let old_mean = old_mean / f64::from(weights.scale);
    Err(Error::Invalid(format!(
        "the counts of the new visits are too large to add to {path}, whose mean weight after --decay is \
         {old_mean:.1e}; give both logs' counts the same unit, or fit again with `segmill run FILE --previous {path}`"
    )))
}

pub(super) struct Carry {
    /// The old column of each topic that lives on. The new topics follow.
    kept: Vec<usize>,
    decay: f32,
    /// For each new topic, the part of an old item's weight that it is given, so that no item is impossible in it.
    background: Vec<f32>,
    /// P(topic), as it is expected to be.
    pub shares: Vec<f32>,
    /// The sum of each column of the carried items.
    pub totals: Vec<f64>,
    /// The mean weight of a new cell.
    pub unit: f32,
}

impl Carry {
    /// `weights` are those of the old visits, once decayed, and of the new.
    pub fn new(update: &Update, lineup: &Lineup, [old, new]: [f64; 2]) -> Self {
        let (decay, unit) = (f64::from(update.decay), new / update.visits.shape().cells as f64);
        let part = f64::from(update.record.plan.smoothing.map_or(0.0, |own| own.part).max(LEAST_PART));
        let (mut kept, mut background, mut shares, mut totals) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for seed in &lineup.seeds {
            let share = match seed.earlier {
                Some(segment) => decay * segment.weight / old,
                None => unit * seed.items.iter().map(|own| f64::from(own.1)).sum::<f64>() / (old + new),
            };
            match seed.earlier {
                Some(segment) => kept.push(segment.column),
                None => background.push((part * share) as f32),
            }
            totals.push(old * share * seed.earlier.map_or(part, |_| 1.0));
            shares.push(share as f32);
        }
        Self { kept, decay: update.decay, background, shares, totals, unit: unit as f32 }
    }

    pub fn width(&self) -> usize {
        self.shares.len()
    }

    /// Whether the columns are the same.
    pub fn keeps_all(&self, old_width: usize) -> bool {
        self.kept.len() == old_width && self.background.is_empty()
    }

    /// Sets the start of `new` to the old columns that are kept, times `factor`, and zeros.
    pub fn columns(&self, old: &[f32], factor: f32, new: &mut [f32]) {
        match self.kept.len() == old.len() {
            true => new.iter_mut().zip(old).for_each(|(new, old)| *new = factor * old),
            false => new.iter_mut().zip(&self.kept).for_each(|(new, &column)| *new = factor * old[column]),
        }
        new[self.kept.len()..self.width()].fill(0.0);
    }

    pub fn item(&self, old: &[f32], new: &mut [f32]) {
        self.columns(old, self.decay, new);
        if !self.background.is_empty() {
            let total = self.decay * sum(old) as f32;
            new[self.kept.len()..]
                .iter_mut()
                .zip(&self.background)
                .for_each(|(new, part)| *new = part.max(FLOOR) * total);
        }
    }
}
