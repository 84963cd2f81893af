use std::path::PathBuf;

use crate::apply::label::{self, Findings};
use crate::dataset::{Summary, reduce};
use crate::model::lineage::Changes;
use crate::model::{self, clope, kmeans, plsa, points};
use crate::output::tables;
use crate::{Error, Job, Result, ingest, pipeline};

use super::shown::Shown;
use super::{Console, Outcome, fit, import, show};

/// As many as fit on a screen.
pub const SEGMENTS_SHOWN: usize = 30;

/// From a log to named segments and a report
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  segmill run visits.csv.gz -o out\n  segmill run access.log.gz --since 2026-05-01 --topics 30 -o out"
)]
#[command(mut_arg("weight", |flag| flag.hide_default_value(true).help("What a cell counts for [default: log, or tfidf for k-means]")))]
pub struct Run {
    /// The logs or folders of them, plain or packed, and any datasets; - is standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The folder for the results
    #[arg(short, long, value_name = "DIR")]
    out: PathBuf,
    /// Write names unchanged, even those that a spreadsheet would run as formulas
    #[arg(long)]
    exact: bool,
    /// In the report, name no item with fewer visitors [default: that of the earlier run, or 5]
    #[arg(long, value_name = "N")]
    min_visitors: Option<u32>,
    /// Keep this model's ids and names wherever a segment lives on [default: the folder's own, if the input is new]
    #[arg(long, value_name = "MODEL")]
    previous: Option<PathBuf>,
    /// Keep them even if that model's logs were cleaned differently
    #[arg(long)]
    despite_cleaning: bool,
    /// How to find the segments [default: plsa, or with no flag for a fit, the previous model's]
    #[arg(long, ignore_case = true)]
    method: Option<Method>,
    #[command(
        flatten,
        next_help_heading = "Fitting pLSA (k-means too takes --passes, --weight, --restarts and --seed; CLOPE takes --passes)"
    )]
    plsa: plsa::Settings,
    #[command(flatten, next_help_heading = "Fitting CLOPE (k-means too takes --clusters)")]
    clope: clope::Tuning,
    #[command(flatten, next_help_heading = "Fitting k-means")]
    kmeans: Kmeans,
    #[command(flatten, next_help_heading = "Naming the segments")]
    label: label::Settings,
    /// Keep the items of this category out of the fit
    #[arg(long, value_name = "NAME", help_heading = "Naming the segments")]
    exclude_category: Vec<String>,
    #[command(flatten, next_help_heading = "Reading")]
    import: ingest::Settings,
    #[command(flatten, next_help_heading = "Reducing")]
    reduce: reduce::Settings,
    /// Whether `--weight` was given. Its default depends on the method.
    #[arg(skip)]
    pub has_weight: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Method {
    /// Topics, and each user's mixture of them
    Plsa,
    /// Clusters of users who have many items in common
    Clope,
    /// So many clusters, each around its mean
    Kmeans,
}

/// Its flags that no other method has.
#[derive(Clone, Copy, Default, PartialEq, clap::Args)]
#[command(about = None, long_about = None)]
struct Kmeans {
    /// What to cluster
    #[arg(long, value_name = "WHAT", default_value = "users", ignore_case = true)]
    of: points::Side,
    /// How far apart two points are
    #[arg(long, default_value = "cosine", ignore_case = true)]
    metric: points::Metric,
    /// Mini-batch: move the centres after about this many points [default: once a pass]
    #[arg(long, value_name = "N")]
    batch_size: Option<usize>,
}

#[derive(serde::Serialize)]
struct Json<'a> {
    dataset: &'a Summary,
    reduced: &'a Summary,
    fit: serde_json::Value,
    coverage: &'a Findings,
    model: Shown<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    changes: Option<Changes>,
    files: Vec<String>,
}

impl Run {
    fn fit(&self) -> Result<model::Settings> {
        let (&plsa::Settings { passes, weight, restarts, seed, .. }, clusters) = (&self.plsa, self.clope.clusters);
        let (Kmeans { of, metric, batch_size }, refuse) =
            (self.kmeans, |problem: &str| Err(Error::Invalid(problem.into())));
        match self.method.unwrap_or(Method::Plsa) {
            Method::Plsa | Method::Clope if self.kmeans != Default::default() => {
                refuse("--of, --metric and --batch-size need --method kmeans")
            }
            Method::Plsa if self.clope != Default::default() => refuse(
                "--repulsion, --clusters, --max-clusters and --min-size need --method clope; k-means too takes --clusters",
            ),
            Method::Plsa => Ok(model::Settings::Plsa(self.plsa.clone())),
            Method::Clope if self.plsa != (plsa::Settings { passes, ..Default::default() }) => {
                refuse("of pLSA's flags, CLOPE takes only --passes; --clusters sets its number of segments")
            }
            Method::Clope => Ok(model::Settings::Clope(clope::Settings { tuning: self.clope, passes })),
            Method::Kmeans
                if self.plsa != (plsa::Settings { passes, weight, restarts, seed, ..Default::default() })
                    || self.clope != (clope::Tuning { clusters, ..Default::default() }) =>
            {
                refuse(
                    "of the other methods' flags, k-means takes only --clusters, --passes, --weight, --restarts and --seed",
                )
            }
            Method::Kmeans => {
                let weight = if self.has_weight { weight } else { points::Settings::default().weight };
                let points = points::Settings { of, metric, weight, vectors: None };
                Ok(model::Settings::Kmeans(kmeans::Settings { clusters, points, batch_size, restarts, passes, seed }))
            }
        }
    }

    pub fn execute(&self, console: &Console, job: &Job) -> Result<Outcome> {
        let settings = pipeline::Settings {
            import: self.import.clone(),
            reduce: self.reduce,
            fit: self.fit()?,
            exact: self.exact,
            label: self.label.clone(),
            exclude_categories: self.exclude_category.clone(),
            min_visitors: self.min_visitors,
            previous: self.previous.clone(),
            despite_cleaning: self.despite_cleaning,
            follows_method: self.method.is_none() && !self.has_weight && self.plsa == Default::default(),
        };
        let run = pipeline::run(&import::inputs(&self.files), &self.out, &settings, job)?;
        let files: Vec<_> = run.files.iter().map(|path| path.display().to_string()).collect();
        let changes = run.fitted.model.changes()?;
        if console.as_json {
            let (dataset, reduced, model) = (run.dataset.summary(), run.reduced.summary(), &run.fitted.model);
            let model = Shown { model, segments: model.segments(), items: show::ITEMS };
            return console.json(&Json {
                dataset,
                reduced,
                fit: fit::json(&run.fitted),
                coverage: &run.findings,
                model,
                changes,
                files,
            });
        }
        let text = format!(
            "{}{}Fitted on {}.\n{}{}\n{}{}\nWrote {}.\n",
            tables::warning(&run.fitted.model),
            tables::import(&run.dataset),
            run.reduced.shape(),
            tables::evidence(&run.fitted.model),
            tables::findings(&run.fitted.model, &run.findings),
            tables::segments(&run.fitted.model, SEGMENTS_SHOWN, show::ITEMS)?,
            changes.map(|own| format!("\n{}", tables::events(&own))).unwrap_or_default(),
            files.join(", "),
        );
        Ok(Outcome::new(text, ()))
    }
}
