//! The model for ranking: graph filtering after Shen et al. (2021), which has no training loop.
//!
//! With d for a user's items or an item's visitors, an item i pulls an item j by
//!
//! ```text
//! w_ij = d_i^-¾ · d_j^-½ · c / (c + 2) · Σ d_u^-½, over the c users of both
//! ```
//!
//! which is kept only for each item's strongest few. A user who has the items i gives the item j the score
//!
//! ```text
//! (t_j − sharpening · Σ t_k · w_kj + projection · Σ d_i^-½ · v_i·v_j · d_j^½) · d_j^popularity,    t_j = Σ w_ij
//! ```
//!
//! where k are the unvisited items of highest t, and v the right singular vectors of the cells (d_u · d_i)^-½. The second
//! term takes away what an item owes to being like other candidates, and the third adds what no one visit shows.

mod fitting;
mod scoring;
mod tuning;

use std::sync::LazyLock;

pub(super) use fitting::fit;
pub(crate) use scoring::{Room, Scorer};
use serde::{Deserialize, Serialize};

use super::lsa::MOST_DIMENSIONS;
use crate::error::Result;
use crate::flags::check_ranges;

/// Only the most visited items have neighbours and vectors, which keeps a model to 400 MB besides its users.
const MOST_ITEMS: usize = 1 << 17;
const NEIGHBOURS: usize = 256;

#[derive(Clone, Copy, Debug, Serialize, clap::Args)]
#[command(about = None, long_about = None)]
#[group(id = "recommender")]
pub struct Settings {
    /// The length of each item's vector [default: 256, or an eighth of the users or items if that is less]
    #[arg(long, value_name = "K")]
    pub dimensions: Option<usize>,
    /// Chooses the start, and the cells that are held out
    #[arg(long, value_name = "N", default_value_t = 1)]
    pub seed: u64,
}

impl Default for Settings {
    fn default() -> Self {
        Self { dimensions: None, seed: 1 }
    }
}

impl Settings {
    pub(super) fn check(&self) -> Result<()> {
        check_ranges([("dimensions", self.dimensions, 1..=MOST_DIMENSIONS)])
    }
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Blend {
    pub sharpening: f32,
    pub projection: f32,
    pub popularity: f32,
    /// The users whose held-out cells chose it, and their recall and NDCG at 20.
    pub users: usize,
    pub recall: f64,
    pub ndcg: f64,
}

/// How a stored model was fitted.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    /// The items that can be recommended, and the length of each one's two rows.
    pub items: usize,
    pub dimensions: usize,
    pub neighbours: usize,
    pub seed: u64,
    pub blend: Blend,
}

/// The recall and the NDCG of a list of up to `top`, given for each rank whether it is one of so many `targets`.
pub(crate) fn judge(hits: impl Iterator<Item = bool>, targets: usize, top: usize) -> [f64; 2] {
    static FIRST_GAINS: LazyLock<[f64; 32]> = LazyLock::new(|| std::array::from_fn(gain_at));
    fn gain_at(rank: usize) -> f64 {
        libm::log2(rank as f64 + 2.0).recip()
    }
    let gain = |rank: usize| FIRST_GAINS.get(rank).copied().unwrap_or_else(|| gain_at(rank));
    let (found, gained) =
        hits.enumerate().filter(|own| own.1).fold((0.0, 0.0), |sums, (rank, _)| (sums.0 + 1.0, sums.1 + gain(rank)));
    [found / targets as f64, gained / (0..targets.min(top)).map(gain).sum::<f64>()]
}

/// d^-½
pub(super) fn damping(degree: usize) -> f32 {
    (degree.max(1) as f32).sqrt().recip()
}
