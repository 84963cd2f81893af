//! What to fit, and when to stop.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::dataset::Weighting;
use crate::error::{Error, Result};
use crate::flags::check_ranges;
use crate::job::Job;
use crate::text::counted;

pub const MOST_TOPICS: usize = 4096;
/// Left to choose, a fit takes no more topics than this.
pub const MOST_CHOSEN: usize = 128;
const MOST_SUBTOPICS: usize = 32;
const MOST_RESTARTS: usize = 100;
/// A fit that is left to converge stops here at the latest.
pub(super) const MOST_PASSES: usize = 300;
/// A random start is near a saddle point, and the first few passes gain little.
pub(super) const LEAST_PASSES: usize = 10;
/// A fit has converged when a pass lowers the perplexity by less than this part.
const TOLERANCE: f64 = 5e-4;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Algorithm {
    /// Smoothed EM, tuned and stopped on held-out cells
    #[default]
    Auto,
    /// Plain EM; the likelihood never falls
    Em,
    /// Leksin's symmetrized EM: the users' profiles and the items' in turn
    Symmetric,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Init {
    /// Representative items, chosen in the latent space of the matrix
    Auto,
    /// Random topics
    Random,
    /// Leksin's representative items, chosen by smoothed correlation
    Representatives,
}

#[derive(Clone, Debug, PartialEq, Serialize, clap::Args)]
#[command(about = None, long_about = None)]
#[group(id = "plsa")]
pub struct Settings {
    /// The number of topics, and so of segments [default: chosen from the data, up to 128]
    #[arg(long, value_name = "K")]
    pub topics: Option<usize>,
    /// A file of topics that you name: on each line a name, then its items
    #[arg(long, value_name = "FILE")]
    #[serde(skip)]
    pub anchors: Option<PathBuf>,
    /// Split each topic into up to N subtopics, where held-out cells bear that out [default N: 6]
    #[arg(long, value_name = "N", num_args = 0..=1, default_missing_value = "6")]
    pub subtopics: Option<usize>,
    /// How to fit
    #[arg(long, default_value = "auto", ignore_case = true)]
    pub algorithm: Algorithm,
    /// How to start [default: auto, but random for em and symmetric without anchors]
    #[arg(long, ignore_case = true)]
    pub init: Option<Init>,
    /// Try this many starts, and go on from the one that predicts held-out cells best
    #[arg(long, value_name = "N", default_value_t = 1)]
    pub restarts: usize,
    /// In each pass, zero the components under this part of the largest [default PART: 0.001]
    #[arg(long, value_name = "PART", num_args = 0..=1, default_missing_value = "0.001")]
    pub zeroing: Option<f32>,
    /// Make exactly this many passes [default: until the fit converges]
    #[arg(long, value_name = "N")]
    pub passes: Option<usize>,
    /// What a cell counts for
    #[arg(long, default_value = "log", ignore_case = true)]
    pub weight: Weighting,
    /// Chooses the start
    #[arg(long, value_name = "N", default_value_t = 1)]
    pub seed: u64,
}

/// The numbers of topics to choose among.
#[derive(Clone, Copy)]
pub(super) struct TopicRange {
    pub least: usize,
    pub most: usize,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            topics: None,
            anchors: None,
            subtopics: None,
            algorithm: Algorithm::default(),
            init: None,
            restarts: 1,
            zeroing: None,
            passes: None,
            weight: Weighting::default(),
            seed: 1,
        }
    }
}

impl Settings {
    /// Refuses what no data could make right.
    pub(crate) fn check(&self, job: &Job) -> Result<()> {
        check_ranges([
            ("topics", self.topics, 1..=MOST_TOPICS),
            ("subtopics", self.subtopics, 2..=MOST_SUBTOPICS),
            ("restarts", Some(self.restarts), 1..=MOST_RESTARTS),
        ])?;
        if self.weight == Weighting::Tfidf {
            return Err(Error::Invalid("pLSA models counts, so its --weight is log, count or binary".into()));
        }
        if self.passes == Some(0) {
            return Err(Error::Invalid("--passes is 0, and must be at least 1".into()));
        }
        if let Some(part) = self.zeroing.filter(|&part| !(part > 0.0 && part < 1.0)) {
            return Err(Error::Invalid(format!("--zeroing is {part}, and must be between 0 and 1")));
        }
        // A pipe can be read only once, and is left to the fit.
        self.anchors
            .as_deref()
            .filter(|path| path.is_file() || !path.exists())
            .map(|path| super::anchors::read(path, job))
            .transpose()
            .map(drop)
    }

    pub(super) fn init(&self) -> Init {
        let is_plain = self.algorithm != Algorithm::Auto && self.anchors.is_none();
        self.init.unwrap_or(if is_plain { Init::Random } else { Init::Auto })
    }

    /// For data of which `visited` items have a visitor.
    pub(super) fn topics_for(&self, users: u64, visited: usize, named: usize) -> Result<TopicRange> {
        let most = visited.min(users as usize).min(MOST_TOPICS);
        let too_many = |subject: String| {
            let [users, items, topics] = [(users, "user"), (visited as u64, "item"), (most as u64, "topic")]
                .map(|(number, noun)| counted(number, noun));
            Err(Error::Invalid(format!("{subject}, but {users} and {items} can hold at most {topics}")))
        };
        match self.topics {
            Some(topics) if topics > most => too_many(format!("--topics is {topics}")),
            Some(topics) if topics < named => {
                Err(Error::Invalid(format!("--topics is {topics}, but the anchors name {named} topics")))
            }
            Some(topics) => Ok(TopicRange { least: topics, most: topics }),
            None if named > most => too_many(format!("the anchors name {named} topics")),
            None => Ok(TopicRange { least: named.max(2).min(most), most: MOST_CHOSEN.max(named).min(most) }),
        }
    }
}

/// Gains that are small but growing are those of a fit that is leaving a saddle point. `weight` is that of all cells.
pub(super) fn has_converged(log_likelihoods: &[f64], weight: f64) -> bool {
    let [.., a, b, c] = *log_likelihoods else { return false };
    log_likelihoods.len() >= LEAST_PASSES && c - b < TOLERANCE * weight && c - b <= (b - a).max(1e-7 * weight)
}
