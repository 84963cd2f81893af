//! Probabilistic latent semantic analysis: each user is a mixture of topics, and each topic a distribution of items.

mod anchors;
mod em;
mod fitting;
mod fold_in;
mod problem;
pub(crate) mod profile;
mod rehearsal;
mod resuming;
mod search;
mod settings;
mod shards;
mod smoothing;
mod start;
mod subtopics;
mod training;
pub mod update;

pub(super) use fitting::fit;
pub(super) use fold_in::FoldingIn;
pub(crate) use rehearsal::Rehearsal;
pub use search::{Choice, Plan};
use serde::{Deserialize, Serialize};
pub use settings::{Algorithm, Init, MOST_CHOSEN, MOST_TOPICS, Settings};
pub use shards::perform;
pub use smoothing::{Score, Smoothing};

use crate::dataset::Weighting;
use crate::store::Recipe;

/// How a stored model was fitted.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    pub algorithm: Algorithm,
    pub init: Init,
    pub zeroing: Option<f32>,
    pub weighting: Weighting,
    /// Every weight was multiplied by this, which is 1 unless the counts are very large or very small.
    pub weight_scale: f32,
    pub seed: u64,
    pub plan: Plan,
    /// Of the model as each pass found it.
    pub log_likelihoods: Vec<f64>,
    pub converged: bool,
    /// All that decides the course of the fit, however far it is taken.
    course: Recipe,
}

#[cfg(test)]
mod tests;
