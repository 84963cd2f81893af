//! The passes so far, and when to stop.

use serde::{Deserialize, Serialize};

/// A large fit ends when a pass raises the singular values by less than this part, on average.
const TOLERANCE: f64 = 2e-3;
/// The values have settled when none moves by more than this part, besides the rounding of the largest.
const SETTLED: f64 = 1e-6;
/// A singular value under this part of the largest is rounding.
const NEGLIGIBLE: f64 = 1e-5;
const MOST_PASSES: usize = 300;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Progress {
    /// σ² of each column of the table, from the second pass on.
    pub squares: Vec<f64>,
    pub captured: Vec<f64>,
    /// Whether the last pass was within the tolerance.
    pub has_converged: bool,
    settled_at: Option<usize>,
}

impl Progress {
    /// The first `dimensions` singular values, with those under `floor` as 0.
    pub fn values(&self, dimensions: usize, floor: f64) -> Vec<f64> {
        let floor = self.squares.first().map_or(floor, |largest| floor.max(NEGLIGIBLE * largest.sqrt()));
        self.squares
            .iter()
            .take(dimensions)
            .map(|square| square.sqrt())
            .map(|value| if value > floor { value } else { 0.0 })
            .collect()
    }

    pub fn add(&mut self, squares: Vec<f64>, dimensions: usize, floor: f64) {
        let before = self.values(dimensions, floor);
        self.squares = if self.captured.is_empty() { Vec::new() } else { squares };
        let values = self.values(dimensions, floor);
        self.captured.push(values.iter().fold(0.0, |sum, value| sum + value * value));
        if !before.is_empty() {
            let moves = values.iter().zip(&before).map(|(new, old)| ((new - old).abs(), new.max(*old)));
            let parts = moves.clone().map(|(moved, value)| moved / value.max(f64::MIN_POSITIVE));
            self.has_converged = parts.sum::<f64>() < TOLERANCE * dimensions as f64;
            let is_settled = moves.into_iter().all(|(moved, value)| moved <= SETTLED * (value + 0.1 * values[0]));
            self.settled_at = self.settled_at.or(is_settled.then_some(self.captured.len()));
        }
    }

    /// A vector's error is the root of its value's, so where passes are `free`, the fit goes on for as long again
    /// after the values have settled.
    pub fn is_over(&self, asked: Option<usize>, free: usize) -> bool {
        let passes = self.captured.len();
        let is_enough = passes >= free || self.settled_at.is_some_and(|settled| passes >= 2 * settled);
        asked.map_or(passes >= MOST_PASSES || (self.has_converged && is_enough), |asked| passes >= asked)
    }
}
