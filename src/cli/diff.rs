use std::path::PathBuf;

use crate::model::lineage::{self, Previous};
use crate::output::{self, tables};
use crate::{Job, Model, Result};

use super::listing::Listing;
use super::{Console, Outcome};

/// A longer table would be laid out in too much memory.
const SEGMENTS_SHOWN: usize = 300;

/// Match the segments of two models, and tell what changed
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  segmill diff out/previous out\n  segmill diff monday tuesday --users > changes.csv"
)]
pub struct Diff {
    /// The earlier folder from `fit`, `run` or `update`
    old: PathBuf,
    /// The later one
    new: PathBuf,
    /// List each user whose segment changed, as CSV
    #[arg(long)]
    users: bool,
    /// Compare them even if their logs were cleaned differently
    #[arg(long)]
    despite_cleaning: bool,
    #[command(flatten)]
    listing: Listing,
}

impl Diff {
    pub fn execute(&self, console: &Console, job: &Job) -> Result<Outcome> {
        let (old, new) = (Model::open(&self.old)?, &Model::open(&self.new)?);
        let old = Previous { model: &old, despite_cleaning: self.despite_cleaning };
        if self.users {
            return self.listing.print(&output::CHANGES_HEADER, console, job, |table| {
                lineage::for_each_mover(old, new, job, |user, segments| output::write_mover(user, segments, table))
            });
        }
        match lineage::diff(old, new, job)? {
            changes if console.as_json => console.json(&changes),
            changes => Ok(Outcome::new(tables::changes(&changes, SEGMENTS_SHOWN), ())),
        }
    }
}
