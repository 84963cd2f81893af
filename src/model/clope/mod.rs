//! CLOPE (Yang, Guan and You, 2002): hard clusters of users, taken as sets of items, whose histograms are high and
//! narrow. docs/clope.md has the formulas.

mod clustering;
mod clusters;
mod engine;
mod fitting;
mod index;
mod publishing;
mod search;
mod sequel;
mod settings;
mod stored;

pub use clusters::Cluster;
pub(super) use fitting::fit;
pub use search::Trial;
use serde::{Deserialize, Serialize};
pub use settings::{MOST_SEGMENTS, Repulsion, Settings, Tuning};
pub use stored::{Bar, Histograms};

/// How things stood at the end of a pass.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pass {
    pub clusters: u64,
    /// The first pass moves every user that has an item, unless they start where a previous model puts them.
    pub moves: u64,
    pub profit: f64,
}

/// How a stored model was fitted.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    pub repulsion: Repulsion,
    /// The search for it, by rising repulsion. There was none if it was given.
    pub trials: Vec<Trial>,
    pub max_clusters: u64,
    pub min_size: u32,
    /// There is at least one.
    pub passes: Vec<Pass>,
}

impl Record {
    pub fn last_pass(&self) -> Pass {
        self.passes[self.passes.len() - 1]
    }
}

#[cfg(test)]
mod tests;
