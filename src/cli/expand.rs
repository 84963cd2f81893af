use std::path::PathBuf;

use crate::apply::expand::{self, Suggestion, expand};
use crate::{Job, Model, Result};

use super::listing::Listing;
use super::{Console, Outcome};

/// Add to each user what its CLOPE cluster has most, or recommend pages by that
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  segmill expand searchers --top 5 > added.csv\n  segmill expand searchers --pages searches.csv --for ann"
)]
pub struct Expand {
    /// A folder from `fit clope` or `run --method clope`
    model: PathBuf,
    #[command(flatten)]
    listing: Listing,
    #[command(flatten)]
    settings: expand::Settings,
}

impl Expand {
    pub fn execute(&self, console: &Console, job: &Job) -> Result<Outcome> {
        let model = Model::open(&self.model)?;
        let header = match (self.settings.pages.is_empty(), model.labels.table()) {
            (false, _) => &["user", "rank", "item", "score", "segment", "query"][..],
            (true, Some(_)) => &["user", "rank", "item", "score", "segment", "label"],
            (true, None) => &["user", "rank", "item", "score", "segment"],
        };
        self.listing.print(header, console, job, |table| {
            expand(&model, &self.settings, job, |Suggestion { user, segment, rank, item, score, remark }| {
                table.name(user).whole(rank).name(item);
                if self.settings.pages.is_empty() { table.share(score) } else { table.real(score) }.whole(segment);
                if header.len() > 5 {
                    table.name(remark);
                }
                table.end_row()
            })
        })
    }
}
