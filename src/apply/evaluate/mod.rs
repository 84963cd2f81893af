//! Measures of a model's quality. docs/evaluate.md defines them.

mod classes;
mod coherence;
mod inputs;
mod neighbours;
pub(crate) mod overlap;
mod prediction;
mod ranking;
mod truth;

use std::path::PathBuf;

pub use classes::Classes;
use inputs::Inputs;
pub use neighbours::Neighbours;
pub use prediction::Prediction;
pub use ranking::{Ranking, Scores};
use serde::Serialize;
pub use truth::Errors;

use super::{check_top, ids_in, load_events, open_run_dataset};
use crate::dataset::Dataset;
use crate::error::Result;
use crate::ingest;
use crate::job::{Job, Unit};
use crate::model::plsa::Score;
use crate::model::{Method, Model};
use crate::store::Temporary;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum TestUsers {
    /// A user that the model knows keeps its profile
    Same,
    /// They are all other users, whatever their names
    New,
}

#[derive(Clone, Debug, Default, clap::Args)]
#[command(about = None, long_about = None)]
#[group(id = "evaluate")]
pub struct Settings {
    /// Visits that the models were not fitted on, as a log or a dataset
    #[arg(long, value_name = "FILE")]
    pub test: Option<PathBuf>,
    /// Whether a test user is the model's user of the same name [default: same, but baskets must say]
    #[arg(long, value_name = "WHO", ignore_case = true)]
    pub test_users: Option<TestUsers>,
    /// The length of the lists for recall, NDCG and coverage [default: 20]
    #[arg(long, value_name = "N")]
    pub top: Option<u32>,
    /// The visits that those lists start from [default: the model's own, or those of its run]
    #[arg(long, value_name = "DATASET")]
    pub history: Option<PathBuf>,
    /// The dataset in which coherence is counted [default: that of the first model's run, or else the test]
    #[arg(long, value_name = "DATASET")]
    pub data: Option<PathBuf>,
    /// A folder from `generate --truth`
    #[arg(long, value_name = "DIR")]
    pub truth: Option<PathBuf>,
    /// A table of two columns: items, and their categories
    #[arg(long, value_name = "FILE")]
    pub categories: Option<PathBuf>,
    /// A table of users and their known classes, for purity and NMI
    #[arg(long, value_name = "FILE")]
    pub classes: Option<PathBuf>,
    /// Its column of classes; with no column of users, its rows are the users in order [default: the second]
    #[arg(long, value_name = "COL", requires = "classes")]
    pub class: Option<String>,
    #[command(
        flatten,
        next_help_heading = "Reading the test log (--encoding and --skip-bad-rows also apply to the tables)"
    )]
    pub import: ingest::Settings,
}

/// A measure is absent where what it needs was not given.
#[derive(Debug, Default, Serialize)]
pub struct Evaluation {
    #[serde(serialize_with = "crate::text::lossy::serialize_path")]
    pub model: PathBuf,
    pub method: &'static str,
    /// LSA and PCA have none, but dimensions, which explain a share of the matrix.
    pub topics: usize,
    pub dimensions: Option<usize>,
    pub explained: Option<f64>,
    /// Of k-means, among its own points.
    pub inertia: Option<f64>,
    /// Of a CLOPE model, at its own repulsion.
    pub profit: Option<f64>,
    pub classes: Option<Classes>,
    pub test: Option<Prediction>,
    pub ranking: Option<Ranking>,
    /// From the fit's own trial, and so not comparable between datasets.
    pub held_out: Option<Score>,
    pub coherence: Option<f64>,
    pub distinctness: Option<f64>,
    pub sizes: Option<Sizes>,
    pub stability: Option<f64>,
    pub rms_error: Option<Errors>,
    pub neighbours: Option<Neighbours>,
}

/// Of the segments, in users.
#[derive(Debug, Serialize)]
pub struct Sizes {
    pub largest: u64,
    pub median: u64,
    pub smallest: u64,
    pub unsegmented: u64,
}

impl Sizes {
    fn of(model: &Model) -> Self {
        let mut sizes: Vec<_> = model.segments().iter().map(|segment| segment.users).collect();
        sizes.sort_unstable_by(|a, b| b.cmp(a));
        let unsegmented = model.users.len() - sizes.iter().sum::<u64>();
        Self { largest: sizes[0], median: sizes[sizes.len() / 2], smallest: sizes[sizes.len() - 1], unsegmented }
    }
}

pub fn evaluate(models: &[Model], settings: &Settings, job: &Job) -> Result<Vec<Evaluation>> {
    let (work, are_new) = (Temporary::new()?, settings.test_users == Some(TestUsers::New));
    let (folder, top) = (&work.folder, check_top(settings.top.unwrap_or(20))?);
    let inputs = Inputs { models, settings, folder, job };
    job.watch.stage("Reading", None, Unit::Bytes);
    let tests = settings.test.as_deref().map_or(Ok(Vec::new()), |path| inputs.tests(path))?;
    let data = match (&settings.data, models.first()) {
        (Some(path), _) => Some(Dataset::open_whole(path)?.into_filtered()?),
        (None, Some(model)) => open_run_dataset(model)?,
        (None, None) => None,
    };
    let categories = settings.categories.as_deref().map(|path| inputs.categories(path)).transpose()?;
    let classes = settings.classes.as_deref().map(|path| inputs.classes(path)).transpose()?;
    let truth = settings.truth.as_deref().map(|folder| inputs.truth(folder)).transpose()?;

    job.watch.stage("Comparing the models", None, Unit::Bytes);
    let stabilities = overlap::stabilities(models, job)?;
    let evaluate = |(number, model): (usize, &Model)| {
        let test = tests.get(number).map(|test| &**test);
        job.watch.stage(&format!("Evaluating {}", model.stored().path().display()), None, Unit::Bytes);
        job.hushed(|job| {
            let common = Evaluation {
                model: model.stored().path().to_owned(),
                method: model.summary().method.name(),
                dimensions: model.dimensions(),
                explained: model.lsa().map(|record| record.explained().iter().sum()),
                ranking: test
                    .filter(|_| !are_new)
                    .map_or(Ok(None), |test| ranking::judge(model, test, settings.history.as_deref(), top, job))?,
                neighbours: categories.as_ref().map(|known| neighbours::classify(model, known, job)).transpose()?,
                ..Default::default()
            };
            if !model.has_segments() {
                return Ok(common);
            }
            Ok(Evaluation {
                inertia: if let Method::Kmeans(record) = &model.summary().method { Some(record.inertia) } else { None },
                topics: model.segments().len(),
                test: test.map(|test| prediction::predict(model, test, are_new, folder, job)).transpose()?,
                held_out: model.held_out(),
                profit: model.clope().map(|record| record.last_pass().profit),
                classes: classes.as_ref().map(|known| classes::compare(model, known, job)).transpose()?,
                coherence: data.as_ref().or(test).map_or(Ok(None), |data| coherence::npmi(model, data, job))?,
                distinctness: overlap::distinctness(model, job)?,
                sizes: Some(Sizes::of(model)),
                stability: stabilities[number],
                rms_error: truth.as_ref().map(|truth| truth::errors(model, truth, job)).transpose()?,
                ..common
            })
        })
    };
    models.iter().enumerate().map(evaluate).collect()
}
