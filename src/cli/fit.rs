use std::path::PathBuf;

use crate::model::lineage::Previous;
use crate::model::{self, Fitted, Method, affinity, clope, dbscan, kmeans, lsa, plsa, recommender};
use crate::output::tables;
use crate::text::counted;
use crate::{Dataset, Job, Model, Result};
use serde_json::{Value, json};

use super::Outcome;

/// Fit a model to a dataset
#[derive(clap::Args)]
#[command(disable_help_subcommand = true, subcommand_value_name = "METHOD", subcommand_help_heading = "Methods")]
#[command(after_help = "Example:\n  segmill fit plsa reduced --topics 40 -o model")]
pub struct Fit {
    #[command(subcommand)]
    method: Chosen,
}

#[derive(clap::Subcommand)]
enum Chosen {
    /// Find topics, and each user's mixture of them
    #[command(after_help = "Example:\n  segmill fit plsa reduced --topics 40 --everyone data -o model")]
    Plsa(Arguments<plsa::Settings>),
    /// Find clusters of users who have many items in common
    #[command(
        after_help = "Examples:\n  segmill fit clope data -o model\n  segmill fit clope data --repulsion 2.6 -o model"
    )]
    Clope(Arguments<clope::Settings>),
    /// Learn to rank items for users; the model for `recommend`
    #[command(after_help = "Example:\n  segmill fit recommender data -o model")]
    Recommender(Arguments<recommender::Settings>),
    /// Find so many clusters of users or items, each around its mean
    #[command(
        after_help = "Examples:\n  segmill fit kmeans data --clusters 50 -o model\n  segmill fit kmeans data --of items --vectors lsa --clusters 200 -o model"
    )]
    Kmeans(Arguments<kmeans::Settings>),
    /// Give each user and item a short vector, by a truncated SVD
    #[command(after_help = "Example:\n  segmill fit lsa data --dimensions 50 -o lsa")]
    Lsa(Arguments<lsa::Settings>),
    /// The same, with each item's mean removed: principal components
    #[command(after_help = "Example:\n  segmill fit pca data --dimensions 10 --weight log -o pca")]
    Pca(Arguments<lsa::Settings>),
    /// Find the dense regions of users or items, and leave the rest out
    #[command(after_help = "Example:\n  segmill fit dbscan data --of items --vectors lsa -o model")]
    Dbscan(Arguments<dbscan::Settings>),
    /// Find the users or items that best stand for the others, by affinity propagation
    #[command(after_help = "Example:\n  segmill fit affinity data --of items --vectors lsa -o model")]
    Affinity(Arguments<affinity::Settings>),
}

#[derive(clap::Args)]
struct Arguments<Settings: clap::Args> {
    #[command(flatten)]
    folders: Folders,
    #[command(flatten)]
    settings: Settings,
}

#[derive(clap::Args)]
struct Folders {
    /// A folder from `import` or `reduce`
    dataset: PathBuf,
    /// The folder for the model
    #[arg(short, long, value_name = "MODEL")]
    out: PathBuf,
    /// Give segments or vectors to the users of this dataset, such as the one before a reduction
    #[arg(long, value_name = "DATASET")]
    everyone: Option<PathBuf>,
    /// Keep this model's ids and names wherever a segment lives on
    #[arg(long, value_name = "MODEL")]
    previous: Option<PathBuf>,
    /// Keep them even if that model's logs were cleaned differently
    #[arg(long, requires = "previous")]
    despite_cleaning: bool,
}

fn passes(seconds: &[f64], key: &str, figures: &[impl serde::Serialize]) -> Value {
    seconds.iter().zip(figures).map(|(seconds, figure)| json!({"seconds": seconds, key: figure})).collect()
}

pub fn json(Fitted { model, seconds }: &Fitted) -> Value {
    match &model.summary().method {
        Method::Plsa(record) => {
            json!({
                "topics": model.segments().len(),
                "converged": record.converged,
                "held_out": record.plan.held_out,
                "choice": record.plan.choice,
                "revived": record.plan.revived,
                "weak": record.plan.weak,
                "instruction_set": crate::kernel::instruction_set(),
                "passes": passes(seconds, "log_likelihood", &record.log_likelihoods),
            })
        }
        Method::Clope(record) => {
            let pass = |(seconds, own): (_, &clope::Pass)| json!({"seconds": seconds, "clusters": own.clusters, "moves": own.moves, "profit": own.profit});
            json!({
                "clusters": record.last_pass().clusters,
                "profit": record.last_pass().profit,
                "segments": model.segments().len(),
                "repulsion": record.repulsion,
                "max_clusters": record.max_clusters,
                "min_size": record.min_size,
                "converged": record.last_pass().moves == 0,
                "trials": record.trials,
                "passes": seconds.iter().zip(&record.passes).map(pass).collect::<Vec<_>>(),
            })
        }
        Method::Lsa(record) | Method::Pca(record) => {
            let rows = (model.summary().fitted_on.users.max(2) - 1) as f64;
            json!({
                "dimensions": record.singular_values.len(),
                "singular_values": record.singular_values,
                "sum_of_squares": record.captured.last(),
                "explained_variance": record.singular_values.iter().map(|value| value * value / rows).collect::<Vec<_>>(),
                "explained": record.explained(),
                "converged": record.converged,
                "passes": passes(seconds, "sum_of_squares", &record.captured),
            })
        }
        Method::Kmeans(record) => json!({
            "clusters": model.segments().len(),
            "inertia": record.inertia,
            "converged": record.converged,
            "batches": record.batches,
            "restarts": record.restarts,
            "reseeded": record.reseeded,
            "passes": passes(seconds, "loss", &record.losses),
        }),
        Method::Recommender(record) => json!(record),
        Method::Dbscan(record) => json!({
            "clusters": record.clusters,
            "segments": model.segments().len(),
            "noise": record.noise,
            "radius": record.radius,
            "min_points": record.min_points,
            "neighbours": record.graph.neighbours,
        }),
        Method::Affinity(record) => json!({
            "clusters": model.segments().len(),
            "preference": record.preference,
            "damping": record.damping,
            "neighbours": record.graph.neighbours,
            "converged": record.converged,
            "passes": passes(seconds, "exemplars", &record.exemplars),
        }),
    }
}

impl Fit {
    pub fn execute(&self, job: &Job) -> Result<Outcome> {
        let (Folders { dataset, out, everyone, previous, despite_cleaning }, settings) = match &self.method {
            Chosen::Plsa(own) => (&own.folders, model::Settings::Plsa(own.settings.clone())),
            Chosen::Clope(own) => (&own.folders, model::Settings::Clope(own.settings)),
            Chosen::Kmeans(own) => (&own.folders, model::Settings::Kmeans(own.settings.clone())),
            Chosen::Recommender(own) => (&own.folders, model::Settings::Recommender(own.settings)),
            Chosen::Lsa(own) => (&own.folders, model::Settings::Lsa(own.settings)),
            Chosen::Pca(own) => (&own.folders, model::Settings::Pca(own.settings)),
            Chosen::Dbscan(own) => (&own.folders, model::Settings::Dbscan(own.settings.clone())),
            Chosen::Affinity(own) => (&own.folders, model::Settings::Affinity(own.settings.clone())),
        };
        let everyone = everyone.as_deref().map(Dataset::open_whole).transpose()?;
        let earlier = previous.as_deref().map(Model::open).transpose()?;
        let previous = earlier.as_ref().map(|model| Previous { model, despite_cleaning: *despite_cleaning });
        let fitted = model::refit((&Dataset::open(dataset)?, everyone.as_ref()), previous, out, &settings, job)?;
        let course = fitted.model.plsa().map(|record| {
            format!(
                "{} {}, with log-likelihood {:.1}.\n",
                counted(fitted.model.segments().len() as u64, "topic"),
                tables::ending(fitted.seconds.len(), record.converged),
                record.log_likelihoods.last().copied().unwrap_or_default(),
            )
        });
        let (warning, evidence) = (tables::warning(&fitted.model), tables::evidence(&fitted.model));
        let next = match fitted.model.recommender() {
            Some(_) => format!("Use it with: segmill recommend {} --all", out.display()),
            None => format!("See them with: segmill show {}", out.display()),
        };
        let events = fitted.model.changes()?.as_ref().map(tables::events).unwrap_or_default();
        let text = format!("{warning}{}{evidence}{events}{next}\n", course.unwrap_or_default());
        Ok(Outcome::new(text, json(&fitted)))
    }
}
