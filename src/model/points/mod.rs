//! What k-means, DBSCAN and affinity propagation cluster: users or items, as sparse rows or as dense vectors.

mod sparse;
mod vectors;

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
pub(super) use sparse::SparseRows;
pub(super) use vectors::Points;
pub(crate) use vectors::Vectors;

use super::{Method, Model};
use crate::dataset::Weighting;
use crate::dataset::{PrivacyPolicy, Scope};
use crate::error::{Error, Result};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Side {
    /// Each cluster is a segment
    #[default]
    Users,
    /// A user's segment is the cluster with most of its items
    Items,
}

impl Side {
    pub fn noun(self) -> &'static str {
        if self == Self::Users { "user" } else { "item" }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Metric {
    /// The distance between points that are brought to length 1
    #[default]
    Cosine,
    /// The same, with k-means' centres at length 1 too: more even clusters, and more inertia
    Spherical,
    /// The distance between the points as they are
    Euclidean,
}

impl Metric {
    pub(super) fn is_unit(self) -> bool {
        self != Self::Euclidean
    }
}

/// The points to cluster.
#[derive(Clone, Debug, Serialize, clap::Args)]
#[command(about = None, long_about = None)]
#[group(id = "points")]
pub struct Settings {
    /// What to cluster
    #[arg(long, value_name = "WHAT", default_value = "users", ignore_case = true)]
    pub of: Side,
    /// Cluster the vectors of this LSA, PCA or pLSA model, in place of the dataset's cells
    #[arg(long, value_name = "MODEL")]
    #[serde(skip)]
    pub vectors: Option<PathBuf>,
    /// How far apart two points are
    #[arg(long, default_value = "cosine", ignore_case = true)]
    pub metric: Metric,
    /// What a cell counts for
    #[arg(long, default_value = "tfidf", ignore_case = true, conflicts_with = "vectors")]
    pub weight: Weighting,
}

impl Default for Settings {
    fn default() -> Self {
        Self { of: Side::Users, vectors: None, metric: Metric::Cosine, weight: Weighting::Tfidf }
    }
}

/// What a stored model clustered.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    pub of: Side,
    pub metric: Metric,
    /// Unless the points were a model's vectors.
    pub weighting: Option<Weighting>,
    /// That model's method, and a hash of its content.
    pub vectors: Option<(String, String)>,
}

impl Settings {
    /// The model of `--vectors`, and the record of these settings.
    pub(super) fn resolve(&self, task: &super::Task) -> Result<(Option<Model>, Record)> {
        let source = self.vectors.as_deref().map(Model::open).transpose()?;
        if let Some(model) = &source {
            let (path, method) = (model.stored().path().display(), &model.summary().method);
            if !matches!(method, Method::Lsa(_) | Method::Pca(_) | Method::Plsa(_)) {
                let method = method.name();
                return Err(Error::Invalid(format!(
                    "{path} is from `fit {method}`; --vectors takes a model of lsa, pca or plsa"
                )));
            }
            if model.stored().is_at(task.folder.committed_path()) {
                return Err(Error::Invalid(format!(
                    "{path} holds the vectors, and would be replaced; choose another folder"
                )));
            }
            task.policy.enforce(&PrivacyPolicy::load(model.stored())?, Scope::Items, "")?;
        }
        let named = |own: &Model| (own.summary().method.name().into(), format!("{:016x}", own.stored().identity()));
        let (vectors, weighting) = (source.as_ref().map(named), source.is_none().then_some(self.weight));
        Ok((source, Record { of: self.of, metric: self.metric, weighting, vectors }))
    }
}
