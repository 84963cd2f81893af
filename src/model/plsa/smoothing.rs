//! Smoothing the topics, and choosing how much on held-out cells.
//!
//! An item's profile is pulled toward P(topic), and keeps the part s of its own. A cell's probability is then
//! popularity · (1 + s · (lift − 1)), where the lift is that of the unsmoothed model. So one pass gives each held-out
//! cell's lift, and every other smoothing can be scored from those numbers alone.

use serde::{Deserialize, Serialize};

use crate::kernel::row;
use crate::model::sample::Sample;

/// With fewer held-out cells than this, tuning would follow their noise.
const LEAST_CELLS: usize = 200;
/// Settings are tried in steps of this factor.
const STEP: f32 = 1.5;
/// A model is reliable if it beats popularity by this much in the log of perplexity, and by so many standard errors.
const LEAST_GAIN: f64 = 0.01;
const LEAST_ERRORS: f64 = 3.0;

/// In units of weight.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Smoothing {
    /// An item of weight n is pulled toward P(topic) as if by visits of weight `fixed + part · n`.
    pub fixed: f32,
    pub part: f32,
    /// Added to the weight of each of the first `items` items, since rare items come again more than their counts say.
    pub bonus: f32,
    pub items: usize,
}

impl Smoothing {
    /// For weights that are `factor` times as large.
    pub(super) fn scaled(self, factor: f32) -> Self {
        Self { fixed: self.fixed * factor, bonus: self.bonus * factor, ..self }
    }

    fn kept(&self, total: f32) -> f32 {
        total / (total + self.fixed + self.part * total)
    }

    pub(super) fn apply(&self, item: usize, row: &mut [f32], shares: &[f32]) {
        let total = row::total(row);
        let (pull, weight) = (self.fixed + self.part * total, total + if item < self.items { self.bonus } else { 0.0 });
        row::blend(row, weight / (total + pull), shares, pull * weight / (total + pull));
    }
}

/// How well a model predicts the held-out cells.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Score {
    pub cells: usize,
    pub perplexity: f64,
    /// The perplexity of the items' popularity alone.
    pub popularity: f64,
    /// Whether the model does better than that, beyond chance.
    pub reliable: bool,
}

impl Score {
    pub fn is_from_few_cells(&self) -> bool {
        self.cells < LEAST_CELLS
    }

    /// What the model gains over popularity, in nats a cell.
    pub fn gain(&self) -> f64 {
        libm::log(self.popularity / self.perplexity)
    }
}

pub(super) struct HeldOut {
    /// For each cell, the training weight of its item,
    totals: Vec<f32>,
    /// and the item's share of all the weight, with the bonus.
    popularity: Vec<f32>,
    unit: f32,
    /// The smoothing that a trial begins with.
    pub light: Smoothing,
}

fn mean_log(values: impl Iterator<Item = f32>) -> f64 {
    let inverses: Vec<_> = values.map(f32::recip).collect();
    row::log_likelihood(&vec![1.0; inverses.len()], &inverses) / inverses.len().max(1) as f64
}

/// Steps from `value` for as long as `score` rises, within `bounds`.
fn climb(mut value: f32, bounds: std::ops::RangeInclusive<f32>, score: impl Fn(f32) -> f64) -> f32 {
    let mut best = score(value);
    for step in [STEP, STEP.recip()] {
        while let Some(next) = Some(value * step).filter(|next| bounds.contains(next)).map(&score) {
            if next <= best {
                break;
            }
            (value, best) = (value * step, next);
        }
    }
    value
}

impl HeldOut {
    pub fn new(sample: &Sample) -> Self {
        let (unit, items, all) = (sample.unit(), sample.totals.len(), sample.totals.iter().sum::<f64>() as f32);
        let totals: Vec<_> = sample.held_out.iter().map(|&item| sample.totals[item as usize] as f32).collect();
        let shares = |bonus: f32| totals.iter().map(move |total| (total + bonus) / (all + bonus * items as f32));
        let bonus = match totals.len() {
            ..LEAST_CELLS => 0.5 * unit,
            _ => climb(0.5 * unit, 0.01 * unit..=10.0 * unit, |bonus| mean_log(shares(bonus))),
        };
        let light = Smoothing { fixed: 0.1 * unit, part: 0.005, bonus, items };
        Self { popularity: shares(bonus).collect(), totals, unit, light }
    }

    pub fn can_tune(&self) -> bool {
        self.totals.len() >= LEAST_CELLS
    }

    /// From the cells' probabilities under topics that were smoothed by `used`: the smoothing that would have served
    /// best, and its score.
    pub fn judge(&self, probabilities: &[f32], used: Smoothing) -> (Smoothing, Score) {
        let cells = probabilities.iter().zip(&self.popularity).zip(&self.totals);
        let excess = |((p, popularity), &total): ((&f32, &f32), &f32)| match used.kept(total) {
            0.0 => 0.0,
            kept => ((p / popularity - 1.0) / kept).max(-1.0),
        };
        let excesses: Vec<_> = cells.map(excess).collect();
        let lifts = |smoothing: Smoothing| {
            excesses.iter().zip(&self.totals).map(move |(excess, &total)| 1.0 + smoothing.kept(total) * excess)
        };
        let mut best = used;
        for _ in 0..if self.can_tune() { 2 } else { 0 } {
            let bounds = 0.01 * self.unit..=100.0 * self.unit;
            best.fixed = climb(best.fixed, bounds, |fixed| mean_log(lifts(Smoothing { fixed, ..best })));
            best.part = climb(best.part, 0.001..=1.0, |part| mean_log(lifts(Smoothing { part, ..best })));
        }
        let (cells, gain) = (excesses.len(), mean_log(lifts(best)));
        let deviation = |lift: f32| f64::from(libm::logf(lift)) - gain;
        let error = lifts(best).map(|lift| deviation(lift) * deviation(lift)).sum::<f64>().sqrt() / cells as f64;
        let popularity = libm::exp(-mean_log(self.popularity.iter().copied()));
        let reliable = cells > 1 && gain > LEAST_GAIN.max(LEAST_ERRORS * error);
        (best, Score { cells, perplexity: popularity * libm::exp(-gain), popularity, reliable })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_smoothing_is_scored_as_if_the_topics_had_been_smoothed_by_it() {
        let table: Vec<[f32; 2]> = (0..300).map(|item| [(1 + item % 7) as f32, (1 + item % 3 * 9) as f32]).collect();
        let all: f32 = table.as_flattened().iter().sum();
        let shares = [0, 1].map(|topic| table.iter().map(|row| row[topic]).sum::<f32>() / all);
        // A cell for each item, whose user has the one topic or the other.
        let probabilities = |smoothing: Smoothing| -> Vec<f32> {
            let smoothed = |(item, weights): (usize, &[f32; 2])| {
                let (mut row, mut padded, topic) = ([0.0; 16], [0.0; 16], usize::from(item % 3 + item % 5 > 1));
                row[..2].copy_from_slice(weights);
                padded[..2].copy_from_slice(&shares);
                smoothing.apply(item, &mut row, &padded);
                row[topic] / (shares[topic] * all)
            };
            table.iter().enumerate().map(smoothed).collect()
        };
        let perplexity = |smoothing| libm::exp(-mean_log(probabilities(smoothing).into_iter()));
        let totals: Vec<f32> = table.iter().map(|row| row[0] + row[1]).collect();
        let light = Smoothing { fixed: 0.1, part: 0.005, bonus: 0.0, items: 300 };
        let held_out =
            HeldOut { popularity: totals.iter().map(|total| total / all).collect(), totals, unit: 1.0, light };
        let (best, score) = held_out.judge(&probabilities(light), light);
        assert!(
            (score.perplexity / perplexity(best) - 1.0).abs() < 1e-5 && perplexity(best) < 0.99 * perplexity(light)
        );
    }
}
