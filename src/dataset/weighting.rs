//! How much a cell counts for.

use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

use super::{Dataset, Shape};
use crate::error::Result;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Weighting {
    /// 1 + ln n, so that repeat visits count for less and less (n itself below 1)
    #[default]
    Log,
    /// The count n as it is
    Count,
    /// 1 for any visit
    Binary,
    /// The item's share of the user's visits, times ln(users / the item's visitors); not for pLSA
    Tfidf,
}

/// Nearly all counts are small whole numbers, and looking them up is several times faster than a logarithm.
static SMALL_LOGS: LazyLock<[f32; 256]> = LazyLock::new(|| std::array::from_fn(|count| log_weight(count as f32)));

/// libm's logarithm is the same on every system, which the standard library's is not.
fn log_weight(count: f32) -> f32 {
    if count < 1.0 { count } else { 1.0 + libm::logf(count) }
}

impl Weighting {
    /// Of a cell by itself. TF-IDF needs the whole row and the visitors, and leaves the count as it is.
    pub fn weigh(self, count: f32) -> f32 {
        let mut weight = [count];
        self.weigh_all(&mut weight);
        weight[0]
    }

    pub(crate) fn weigh_all(self, counts: &mut [f32]) {
        match self {
            Self::Count | Self::Tfidf => {}
            Self::Binary => counts.fill(1.0),
            Self::Log => {
                let small = &*SMALL_LOGS;
                for count in counts {
                    let whole = *count as u8;
                    *count = if f32::from(whole) == *count { small[usize::from(whole)] } else { log_weight(*count) };
                }
            }
        }
    }
}

/// Turns one user's counts into the weights that a method works on.
pub(crate) trait Weigh: Sync {
    fn weigh_row(&self, items: &[u32], counts: &mut [f32]);

    /// Sets `weights` to those of a row.
    fn of_row(&self, (items, counts): (&[u32], &[f32]), weights: &mut Vec<f32>) {
        counts.clone_into(weights);
        self.weigh_row(items, weights);
    }
}

impl<F: Fn(&[u32], &mut [f32]) + Sync> Weigh for F {
    fn weigh_row(&self, items: &[u32], counts: &mut [f32]) {
        self(items, counts);
    }
}

/// With the floors of a model, this keeps every product of the sweeps a normal `f32`.
pub(crate) const LEAST_WEIGHT: f32 = 1e-9;

/// A weighting, and a factor on every weight.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Weights {
    pub weighting: Weighting,
    pub scale: f32,
}

impl Weights {
    /// For cells that hold weights already.
    pub const AS_THEY_ARE: Self = Self { weighting: Weighting::Count, scale: 1.0 };

    /// Scales by a power of two that brings the weights near 1, where they are far from it.
    pub fn for_shape(weighting: Weighting, shape: Shape) -> Self {
        let typical = weighting.weigh((shape.total / shape.cells as f64) as f32);
        let exponent = if (1e-3..1e3).contains(&typical) { 0 } else { -libm::ilogbf(typical).clamp(-120, 120) };
        Self { weighting, scale: libm::ldexpf(1.0, exponent) }
    }
}

impl Weigh for Weights {
    fn weigh_row(&self, _: &[u32], counts: &mut [f32]) {
        self.weighting.weigh_all(counts);
        counts.iter_mut().for_each(|weight| *weight = (*weight * self.scale).max(LEAST_WEIGHT));
    }
}

/// ln(users / visitors), and 0 for an item that nobody visited.
pub fn idf(users: u64, visitors: u32) -> f32 {
    if visitors == 0 { 0.0 } else { libm::log(users as f64 / f64::from(visitors)) as f32 }
}

/// Any weighting, with no floor under it: for the methods that take a row as a vector.
pub(crate) struct RowWeights {
    weighting: Weighting,
    /// For each item, under TF-IDF.
    idf: Vec<f32>,
    /// A factor on every weight.
    pub scale: f32,
    /// Whether each row is then brought to length 1.
    pub is_unit: bool,
}

impl RowWeights {
    pub const AS_THEY_ARE: Self = Self { weighting: Weighting::Count, idf: Vec::new(), scale: 1.0, is_unit: false };

    pub fn new(weighting: Weighting, dataset: &Dataset) -> Result<Self> {
        let visitors = if weighting == Weighting::Tfidf { dataset.visitors()? } else { Vec::new() };
        Ok(Self::of(weighting, dataset.shape().users, visitors))
    }

    /// For items that have these `visitors` among so many `users`.
    pub fn of(weighting: Weighting, users: u64, visitors: Vec<u32>) -> Self {
        let idf = visitors
            .into_iter()
            .filter(|_| weighting == Weighting::Tfidf)
            .map(|visitors| idf(users, visitors))
            .collect();
        Self { weighting, idf, ..Self::AS_THEY_ARE }
    }

    /// Scaled so that sums of squares stay within an `f32`.
    pub fn near_one(weighting: Weighting, dataset: &Dataset) -> Result<Self> {
        let scale =
            if weighting == Weighting::Tfidf { 1.0 } else { Weights::for_shape(weighting, dataset.shape()).scale };
        Ok(Self { scale, ..Self::new(weighting, dataset)? })
    }

    pub fn memory(&self) -> usize {
        size_of_val(&self.idf[..])
    }
}

impl Weigh for RowWeights {
    fn weigh_row(&self, items: &[u32], counts: &mut [f32]) {
        self.weighting.weigh_all(counts);
        if self.weighting == Weighting::Tfidf {
            let part = super::sum(counts).recip();
            for (count, &item) in counts.iter_mut().zip(items) {
                *count = (f64::from(*count) * part * f64::from(self.idf[item as usize])) as f32;
            }
        }
        if self.is_unit {
            crate::kernel::row::make_unit(counts);
        } else if self.scale != 1.0 {
            counts.iter_mut().for_each(|weight| *weight *= self.scale);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn weights_follow_their_formulas() {
        for count in [0.25, 1.0, 2.0, 2.5, 255.0, 256.0, 1e9f32] {
            let log = if count < 1.0 { count } else { 1.0 + count.ln() };
            assert!((Weighting::Log.weigh(count) - log).abs() <= 1e-6 * log);
            assert_eq!((Weighting::Count.weigh(count), Weighting::Binary.weigh(count)), (count, 1.0));
        }
    }
}
