use std::path::PathBuf;

use crate::apply::recommend::{self, PairScore, recommend, score};
use crate::output::TableFile;
use crate::{Job, Model, Result};

use super::listing::Listing;
use super::{Console, Outcome};

/// Recommend items that users have not visited
#[derive(clap::Args)]
#[command(override_usage = "segmill recommend <MODEL> <--user <NAME>...|--all|--new <FILE>...> [OPTIONS]")]
#[command(
    after_help = "Examples:\n  segmill recommend model --user ann --top 5\n  segmill recommend model --all --deny sold-out.txt > lists.csv\n  segmill recommend model --new today.csv"
)]
pub struct Recommend {
    /// A folder from `fit` or `run`; `fit recommender` ranks best
    model: PathBuf,
    #[command(flatten)]
    listing: Listing,
    #[command(flatten)]
    settings: recommend::Settings,
}

/// Score given pairs of a user and an item
#[derive(clap::Args)]
#[command(after_help = "Example:\n  segmill score model pairs.csv")]
pub struct Score {
    /// A folder from `fit` or `run`
    model: PathBuf,
    /// A table of users and items, named as the model has them
    pairs: PathBuf,
    /// Leave the score of an unknown user or item empty, in place of stopping
    #[arg(long)]
    skip_unknown: bool,
    #[command(flatten)]
    listing: Listing,
}

impl Recommend {
    pub fn execute(&self, console: &Console, job: &Job) -> Result<Outcome> {
        let (model, header) = (Model::open(&self.model)?, ["user", "rank", "item", "score", "reason", "label"]);
        let (has_labels, mut reason) = (model.labels.table().is_some(), String::new());
        self.listing.print(&header[..5 + usize::from(has_labels)], console, job, |table| {
            recommend(&model, &self.settings, job, |own| {
                reason.clear();
                reason.extend(own.because.map_or(["popular", ""], |item| ["because of ", item]));
                table.name(own.user).whole(own.rank).name(own.item).real(own.score).name(&reason);
                if has_labels {
                    table.maybe(own.label, TableFile::name);
                }
                table.end_row()
            })
        })
    }
}

impl Score {
    pub fn execute(&self, console: &Console, job: &Job) -> Result<Outcome> {
        let model = Model::open(&self.model)?;
        self.listing.print(&["user", "item", "score", "reason"], console, job, |table| {
            score(&model, &self.pairs, self.skip_unknown, job, |PairScore { user, item, score }| {
                table
                    .name(user)
                    .name(item)
                    .maybe(score.ok(), TableFile::real)
                    .maybe(score.err(), TableFile::name)
                    .end_row()
            })
        })
    }
}
