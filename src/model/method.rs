//! The methods, behind one interface: each takes a dataset and its settings, and gives a [`Model`].

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::lineage::Previous;
use super::{Model, Task, affinity, clope, dbscan, kmeans, lsa, plsa, points, recommender};
use crate::dataset::Dataset;
use crate::error::{Error, MemoryContext, Result};
use crate::flags::flags_of;
use crate::job::Job;

/// A method, and how to fit it.
#[derive(Clone, Debug)]
pub enum Settings {
    Plsa(plsa::Settings),
    Clope(clope::Settings),
    Lsa(lsa::Settings),
    Pca(lsa::Settings),
    Kmeans(kmeans::Settings),
    Dbscan(dbscan::Settings),
    Affinity(affinity::Settings),
    Recommender(recommender::Settings),
}

impl Default for Settings {
    fn default() -> Self {
        Self::Plsa(Default::default())
    }
}

impl Settings {
    /// The method of a model, with how it saw its data. It is pLSA for a model of any other than the three of a run.
    pub fn like(model: &Model) -> Self {
        match &model.summary().method {
            Method::Plsa(record) => Self::Plsa(plsa::Settings { weight: record.weighting, ..Default::default() }),
            Method::Clope(_) => Self::Clope(Default::default()),
            Method::Kmeans(kmeans::Record { points: points::Record { of, metric, weighting, .. }, .. }) => {
                let usual = points::Settings::default();
                let points =
                    points::Settings { of: *of, metric: *metric, weight: weighting.unwrap_or(usual.weight), ..usual };
                Self::Kmeans(kmeans::Settings { points, ..Default::default() })
            }
            _ => Self::default(),
        }
    }

    pub(crate) fn gives_segments(&self) -> bool {
        !matches!(self, Self::Lsa(_) | Self::Pca(_) | Self::Recommender(_))
    }

    /// The method and the flags that `fit` would need.
    pub(crate) fn command(&self) -> (&'static str, Vec<String>) {
        let vectors = |points: &points::Settings| points.vectors.as_ref().map(|_| "--vectors MODEL");
        let (method, flags, file) = match self {
            Self::Plsa(own) => ("plsa", flags_of(own), own.anchors.as_ref().map(|_| "--anchors FILE")),
            Self::Clope(own) => ("clope", flags_of(own), None),
            Self::Lsa(own) => ("lsa", flags_of(own), None),
            Self::Pca(own) => ("pca", flags_of(own), None),
            Self::Kmeans(own) => ("kmeans", flags_of(own), vectors(&own.points)),
            Self::Dbscan(own) => ("dbscan", flags_of(own), vectors(&own.graph.points)),
            Self::Affinity(own) => ("affinity", flags_of(own), vectors(&own.graph.points)),
            Self::Recommender(own) => ("recommender", flags_of(own), None),
        };
        (method, flags.into_iter().chain(file.map(String::from)).collect())
    }

    /// Refuses what no data could make right.
    pub(crate) fn check(&self, job: &Job) -> Result<()> {
        match self {
            Self::Plsa(settings) => settings.check(job),
            Self::Clope(settings) => settings.check(),
            Self::Lsa(settings) | Self::Pca(settings) => settings.check(),
            Self::Kmeans(settings) => settings.check(),
            Self::Dbscan(settings) => settings.check(),
            Self::Affinity(settings) => settings.check(),
            Self::Recommender(settings) => settings.check(),
        }
    }
}

/// The passes over so many cells that take a few tenths of a second in all. A fit spends those on precision that
/// would not be worth a wait. It is a count of work, so that no result depends on a clock.
pub(super) fn free_passes(cells: u64, columns: usize) -> usize {
    const PRODUCTS: u64 = 4_000_000_000;
    (PRODUCTS / (cells.max(1) * columns.max(64) as u64)) as usize
}

/// How a stored model was fitted.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "method", content = "fit", rename_all = "lowercase")]
pub enum Method {
    Plsa(plsa::Record),
    Clope(clope::Record),
    Lsa(lsa::Record),
    Pca(lsa::Record),
    Kmeans(kmeans::Record),
    Dbscan(dbscan::Record),
    Affinity(affinity::Record),
    Recommender(recommender::Record),
}

impl Method {
    /// As `fit` has it.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Plsa(_) => "plsa",
            Self::Clope(_) => "clope",
            Self::Lsa(_) => "lsa",
            Self::Pca(_) => "pca",
            Self::Kmeans(_) => "kmeans",
            Self::Dbscan(_) => "dbscan",
            Self::Affinity(_) => "affinity",
            Self::Recommender(_) => "recommender",
        }
    }

    /// What was clustered, if points were.
    pub fn points(&self) -> Option<&points::Record> {
        match self {
            Self::Kmeans(record) => Some(&record.points),
            Self::Dbscan(dbscan::Record { graph, .. }) | Self::Affinity(affinity::Record { graph, .. }) => {
                Some(&graph.points)
            }
            Self::Plsa(_) | Self::Clope(_) | Self::Lsa(_) | Self::Pca(_) | Self::Recommender(_) => None,
        }
    }
}

/// A model, and how long this call spent on each of its passes: no time at all on those that it found done.
pub struct Fitted {
    pub model: Model,
    pub seconds: Vec<f64>,
}

impl Fitted {
    pub(super) fn new(model: Model, latest: Vec<f64>) -> Self {
        let passes = match &model.summary().method {
            Method::Plsa(record) => record.log_likelihoods.len(),
            Method::Clope(record) => record.passes.len(),
            Method::Lsa(record) | Method::Pca(record) => record.captured.len(),
            Method::Kmeans(record) => record.losses.len(),
            Method::Dbscan(_) | Method::Recommender(_) => 0,
            Method::Affinity(record) => record.exemplars.len(),
        };
        Self { seconds: [vec![0.0; passes - latest.len()], latest].concat(), model }
    }
}

/// Fits a model to `dataset`, with a segment or a vector for each of its users, or else each user of `everyone`.
pub fn fit(
    dataset: &Dataset,
    everyone: Option<&Dataset>,
    out: &Path,
    settings: &Settings,
    job: &Job,
) -> Result<Fitted> {
    refit((dataset, everyone), None, out, settings, job)
}

/// The same, starting from the segments of a `previous` model, whose ids and names those that live on keep.
pub fn refit(
    (dataset, everyone): (&Dataset, Option<&Dataset>),
    previous: Option<Previous>,
    out: &Path,
    settings: &Settings,
    job: &Job,
) -> Result<Fitted> {
    settings.check(job)?;
    if previous.is_some() && !settings.gives_segments() {
        return Err(Error::Invalid("--previous keeps the ids of segments, and this method has none".into()));
    }
    let has_previous = previous.is_some();
    let task = &previous.into_iter().try_fold(Task::new(dataset, everyone, out, settings, job)?, Task::after)?;
    let fitted = match settings {
        Settings::Plsa(settings) => plsa::fit(task, settings, &|layout| layout),
        Settings::Clope(settings) => clope::fit(task, settings, usize::MAX),
        Settings::Lsa(settings) => lsa::fit(task, settings, false, &|layout| layout),
        Settings::Pca(settings) => lsa::fit(task, settings, true, &|layout| layout),
        Settings::Kmeans(settings) => kmeans::fit(task, settings, &|layout| layout),
        Settings::Dbscan(settings) => dbscan::fit(task, settings),
        Settings::Affinity(settings) => affinity::fit(task, settings),
        Settings::Recommender(settings) => recommender::fit(task, settings),
    };
    // Matching the segments of the two models comes after the fit.
    fitted.unmark_last_check_if(has_previous)
}
