//! k-means: so many clusters, with the least sum of squared distances from the points to their cluster's mean.

mod assigner;
mod centres;
mod fitting;
mod lloyd;
mod space;
mod start;

pub(super) use assigner::Assigner;
pub(super) use centres::Centres;
pub(super) use fitting::fit;
use serde::{Deserialize, Serialize};
pub(super) use start::{Rough, rough, rough_memory};

use super::{Model, Table, points};
use crate::error::Result;
use crate::flags::check_ranges;

const USUAL_CLUSTERS: usize = 20;

#[derive(Clone, Debug, Serialize, clap::Args)]
#[command(about = None, long_about = None)]
#[group(id = "kmeans")]
pub struct Settings {
    /// The number of clusters [default: 20, or as many as the data can hold]
    #[arg(long, value_name = "K")]
    pub clusters: Option<usize>,
    #[command(flatten)]
    pub points: points::Settings,
    /// Mini-batch: move the centres after about this many points, up to 100 times a pass [default: once a pass]
    #[arg(long, value_name = "N")]
    pub batch_size: Option<usize>,
    /// Fit this many times, and keep the best
    #[arg(long, value_name = "N", default_value_t = 1)]
    pub restarts: usize,
    /// Make exactly this many passes [default: until the fit converges]
    #[arg(long, value_name = "N")]
    pub passes: Option<usize>,
    /// Chooses the start
    #[arg(long, value_name = "N", default_value_t = 1)]
    pub seed: u64,
}

impl Default for Settings {
    fn default() -> Self {
        Self { clusters: None, points: Default::default(), batch_size: None, restarts: 1, passes: None, seed: 1 }
    }
}

impl Settings {
    pub(super) fn check(&self) -> Result<()> {
        check_ranges([
            // The fit names the most that the data can hold.
            ("clusters", self.clusters, 1..=u32::MAX as usize),
            ("batch-size", self.batch_size, 1..=u32::MAX as usize),
            ("restarts", Some(self.restarts), 1..=100),
            ("passes", self.passes, 1..=1_000_000),
        ])
    }
}

/// How a stored model was fitted.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    #[serde(flatten)]
    pub points: points::Record,
    pub seed: u64,
    /// The moves of the centres in a pass.
    pub batches: usize,
    /// Σ ‖point − its cluster's mean‖²
    pub inertia: f64,
    /// For each pass of the best fit, what it minimises: the inertia or, if spherical, the same for centres of length 1.
    pub losses: Vec<f64>,
    /// The last loss of every fit.
    pub restarts: Vec<f64>,
    /// The times that an empty cluster was given a new point.
    pub reseeded: usize,
    pub converged: bool,
    /// Those that the users were assigned by. Their sums are this many times as long as the weights make them.
    pub(super) centres: Centres,
    pub(super) scale: f32,
    /// For each column of the model, its place among the centres.
    places: Vec<u32>,
}

/// The centres of a model's segments of users.
pub struct CentreTable {
    sums: Table,
    /// For each segment: its place among the sums, and what makes it a centre.
    columns: Vec<(usize, f64)>,
}

impl CentreTable {
    pub fn of(model: &Model) -> Option<Self> {
        let (super::Method::Kmeans(record), sums) = (&model.summary().method, model.centres()?) else { return None };
        let metric = record.points.metric;
        let column = |place: usize| (place, record.centres.factor(place, metric) / f64::from(record.scale));
        let columns = model.segments_by_id().map(|segment| column(record.places[segment.column] as usize)).collect();
        Some(Self { sums, columns })
    }

    /// The items, or the dimensions of the vectors; and the segments.
    pub fn shape(&self) -> [u64; 2] {
        [self.sums.rows, self.columns.len() as u64]
    }

    /// Visits some whole rows at a time.
    pub fn for_each_row(&self, visit: impl FnMut(&[f32]) -> Result<()>) -> Result<()> {
        self.sums.scan_columns(&self.columns, visit)
    }
}

#[cfg(test)]
mod tests;
