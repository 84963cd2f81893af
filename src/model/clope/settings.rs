//! What to fit, and when to stop.

use serde::{Deserialize, Serialize};

use super::index::MOST_CLUSTERS;
use crate::error::{Error, Result};
use crate::flags::check_ranges;
pub use crate::model::MOST_SEGMENTS;

/// r of the paper: a finite number above 1. The higher, the more alike the users of a cluster must be.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Repulsion(f64);

impl Repulsion {
    pub fn new(repulsion: f64) -> Result<Self> {
        match repulsion.is_finite() && repulsion > 1.0 {
            true => Ok(Self(repulsion)),
            false => {
                Err(Error::Invalid(format!("a repulsion must be a finite number above 1, and {repulsion} is not")))
            }
        }
    }

    pub fn get(self) -> f64 {
        self.0
    }

    /// Refuses one under which the gains of so many items would all round to zero.
    pub(super) fn check_for(self, items: u64) -> Result<()> {
        let most = 250.0 / libm::log10(items.max(2) as f64);
        match self.0 <= most {
            true => Ok(()),
            false => Err(Error::Invalid(format!("with this many items, --repulsion can be at most {}", most.floor()))),
        }
    }
}

fn parse_repulsion(text: &str) -> Result<Repulsion, String> {
    let number = text.parse().map_err(|_| "a repulsion must be a finite number above 1, such as 2.6")?;
    Repulsion::new(number).map_err(|error| error.to_string())
}

/// What decides the clusters and the segments.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, clap::Args)]
#[command(about = None, long_about = None)]
pub struct Tuning {
    /// Above 1; a higher one gives more and purer clusters [default: found on a sample]
    #[arg(long, value_name = "R", value_parser = parse_repulsion, allow_negative_numbers = true)]
    pub repulsion: Option<Repulsion>,
    /// The number of segments to aim at [default: 20]
    #[arg(long, value_name = "N", conflicts_with = "repulsion")]
    pub clusters: Option<usize>,
    /// Found no cluster while there are this many [default: no limit with --repulsion, and otherwise found with it]
    #[arg(long, value_name = "N")]
    pub max_clusters: Option<usize>,
    /// The users of a smaller cluster have no segment [default: 1 with --repulsion, and otherwise by the data]
    #[arg(long, alias = "min-segment-size", value_name = "N")]
    pub min_size: Option<u32>,
}

#[derive(Clone, Copy, Debug, Default, Serialize, clap::Args)]
#[command(about = None, long_about = None)]
#[group(id = "clope")]
pub struct Settings {
    #[command(flatten)]
    pub tuning: Tuning,
    /// Make exactly this many passes [default: until one moves nobody]
    #[arg(long, value_name = "N")]
    pub passes: Option<usize>,
}

impl Settings {
    /// Refuses what no data could make right.
    pub(crate) fn check(&self) -> Result<()> {
        let Tuning { clusters, max_clusters, min_size, .. } = self.tuning;
        check_ranges([
            ("clusters", clusters, 1..=MOST_SEGMENTS),
            ("max-clusters", max_clusters, 1..=MOST_CLUSTERS),
            ("min-size", min_size.map(|size| size as usize), 1..=u32::MAX as usize),
            ("passes", self.passes, 1..=u32::MAX as usize),
        ])?;
        match clusters.zip(max_clusters) {
            Some((aim, most)) if aim > most => Err(Error::Invalid("--clusters must not be over --max-clusters".into())),
            _ => Ok(()),
        }
    }
}
