//! The centres, and which of them is nearest.
//!
//! A centre is kept as the sum S of its points, in the space's table. For a centre c = f·S,
//! ‖x − c‖² = ‖x‖² − (2f · x·S − f²·‖S‖²), so the nearest has the highest score in the brackets.

use serde::{Deserialize, Serialize};

use crate::kernel::{self, row};
use crate::model::partition::Placement;
use crate::model::points::Metric;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(in crate::model) struct Centres {
    /// The points in each sum. Under mini-batches, those of earlier batches count for less.
    pub(super) weights: Vec<f64>,
    /// ‖S‖²
    pub(super) squares: Vec<f64>,
}

/// score = x·S ⊙ scales + offsets, in padded rows.
pub(in crate::model) struct Scoring {
    pub scales: Vec<f32>,
    pub offsets: Vec<f32>,
    /// 1 / ‖S‖
    directions: Vec<f32>,
}

fn ratio(a: f64, b: f64) -> f64 {
    if b > 0.0 { a / b } else { 0.0 }
}

impl Centres {
    pub(super) fn empty(clusters: usize) -> Self {
        Self { weights: vec![0.0; clusters], squares: vec![0.0; clusters] }
    }

    pub fn len(&self) -> usize {
        self.weights.len()
    }

    /// f
    pub(super) fn factor(&self, cluster: usize, metric: Metric) -> f64 {
        ratio(1.0, if metric == Metric::Spherical { self.squares[cluster].sqrt() } else { self.weights[cluster] })
    }

    /// Σ ‖x − c‖², over the very points that the sums are of, whose Σ ‖x‖² in each cluster are the `totals`.
    pub(super) fn loss(&self, totals: &[f64], metric: Metric) -> f64 {
        let own = |cluster: usize| {
            let factor = self.factor(cluster, metric);
            (totals[cluster] - (2.0 - self.weights[cluster] * factor) * factor * self.squares[cluster]).max(0.0)
        };
        // A lone point is on its centre, and the rounding of a far one would drown the others.
        (0..self.len()).filter(|&cluster| self.weights[cluster] > 1.0).map(own).fold(0.0, |sum, own| sum + own)
    }

    /// An empty cluster is nearest to nothing.
    pub fn scoring(&self, metric: Metric) -> Scoring {
        let stride = kernel::stride(self.len());
        let mut own = Scoring {
            scales: vec![0.0; stride],
            offsets: vec![f32::NEG_INFINITY; stride],
            directions: vec![0.0; stride],
        };
        for cluster in (0..self.len()).filter(|&cluster| self.weights[cluster] > 0.0) {
            let (factor, square) = (self.factor(cluster, metric), self.squares[cluster]);
            own.scales[cluster] = ((2.0 * factor) as f32).min(f32::MAX);
            own.offsets[cluster] = (-factor * factor * square) as f32;
            own.directions[cluster] = (ratio(1.0, square.sqrt()) as f32).min(f32::MAX);
        }
        own
    }
}

impl Scoring {
    /// The nearest centre to a point with these products and this ‖x‖², and its squared distance.
    pub fn nearest(&self, products: &[f32], square: f32) -> (u32, f32) {
        let (cluster, score) = row::best(products, &self.scales, &self.offsets);
        (cluster as u32, (square - score).max(0.0))
    }

    /// With the point's cosine to its cluster's centre, and the highest to another.
    pub(super) fn placement(&self, cluster: u32, products: &[f32], square: f32) -> Placement {
        let cosine = |along: f32| (ratio(along.into(), f64::from(square).sqrt()) as f32).clamp(0.0, 1.0);
        let along = products.iter().zip(&self.directions).map(|(product, direction)| product * direction);
        let rival =
            (0..).zip(along).fold(0.0, |most, (other, own)| if other != cluster && own > most { own } else { most });
        let own = products[cluster as usize] * self.directions[cluster as usize];
        Placement { cluster, likeness: cosine(own), rival: cosine(rival) }
    }
}
