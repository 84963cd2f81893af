//! Latent semantic analysis, the truncated SVD A ≈ U·S·Vᵀ of the weighted matrix; and principal components, which are
//! the same with the columns' means removed. A user's vector is its row of A·V, and an item's is its row of V.

mod ends;
mod fitting;
mod progress;

pub use ends::{Ends, Loading};
pub(super) use fitting::fit;
use serde::{Deserialize, Serialize};

use crate::dataset::Weighting;
use crate::error::{Error, Result};
use crate::flags::check_ranges;
use crate::text::counted;

pub const MOST_DIMENSIONS: usize = 2048;
const USUAL_DIMENSIONS: usize = 100;

#[derive(Clone, Copy, Debug, Serialize, clap::Args)]
#[command(about = None, long_about = None)]
#[group(id = "lsa")]
pub struct Settings {
    /// The length of each vector [default: 100, or as many as the data can hold]
    #[arg(long, value_name = "K")]
    pub dimensions: Option<usize>,
    /// What a cell counts for
    #[arg(long, default_value = "binary", ignore_case = true)]
    pub weight: Weighting,
    /// Make exactly this many passes, at least 2 [default: until the singular values settle]
    #[arg(long, value_name = "N")]
    pub passes: Option<usize>,
    /// Chooses the start
    #[arg(long, value_name = "N", default_value_t = 1)]
    pub seed: u64,
}

impl Default for Settings {
    fn default() -> Self {
        Self { dimensions: None, weight: Weighting::Binary, passes: None, seed: 1 }
    }
}

impl Settings {
    pub(super) fn check(&self) -> Result<()> {
        check_ranges([("dimensions", self.dimensions, 1..=MOST_DIMENSIONS), ("passes", self.passes, 2..=1_000_000)])
    }

    fn dimensions_for(&self, users: u64, items: u64) -> Result<usize> {
        let most = users.min(items) as usize;
        match self.dimensions {
            Some(asked) if asked > most => {
                let (users, items, most) =
                    (counted(users, "user"), counted(items, "item"), counted(most as u64, "dimension"));
                Err(Error::Invalid(format!("--dimensions is {asked}, but {users} and {items} can hold at most {most}")))
            }
            asked => Ok(asked.unwrap_or(USUAL_DIMENSIONS.min(most))),
        }
    }
}

/// How a stored model was fitted.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    pub weighting: Weighting,
    pub seed: u64,
    /// Largest first. Those past the matrix's rank are 0, and so are their vectors.
    pub singular_values: Vec<f64>,
    /// Of every cell of the matrix, centred for PCA.
    pub total_squares: f64,
    /// What centring takes from each row of A·V. It is empty for LSA.
    pub offsets: Vec<f32>,
    /// For each pass, Σ σ². The first gives no values, and has 0.
    pub captured: Vec<f64>,
    pub converged: bool,
}

impl Record {
    /// Each dimension's share of [`total_squares`](Self::total_squares).
    pub fn explained(&self) -> Vec<f64> {
        let share = |value: &f64| if *value > 0.0 { (value * value / self.total_squares).min(1.0) } else { 0.0 };
        self.singular_values.iter().map(share).collect()
    }

    /// Whether this is the vector of a user with no known item.
    pub(super) fn is_origin(&self, vector: &[f32]) -> bool {
        vector.iter().zip(self.offsets.iter().chain(std::iter::repeat(&0.0))).all(|(own, offset)| *own == -offset)
    }
}

#[cfg(test)]
mod tests;
