use std::path::PathBuf;

use crate::apply::audience::{self, Member, audience, lookalike};
use crate::output::TableFile;
use crate::{Job, Model, Result};

use super::listing::Listing;
use super::{Console, Outcome};

/// List the users who lean to a topic, keenest first
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  segmill audience out --segment 3 --min-share 0.3\n  segmill audience out --segment cooking --top 1000"
)]
pub struct Audience {
    /// A folder from `fit` or `run`
    model: PathBuf,
    #[command(flatten)]
    settings: audience::Settings,
    #[command(flatten)]
    listing: Listing,
}

/// Rank all users by their likeness to some seed users
#[derive(clap::Args)]
#[command(after_help = "Example:\n  segmill lookalike out buyers.csv --top 5000")]
pub struct Lookalike {
    /// A folder from `fit` or `run`
    model: PathBuf,
    /// A list of users, or a table with a column of them
    seeds: PathBuf,
    /// List only this many users
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    top: Option<u64>,
    #[command(flatten)]
    listing: Listing,
}

fn write(member: Member, score: impl FnOnce(&mut TableFile, f32), table: &mut TableFile) -> Result<()> {
    table.name(member.user).whole(member.rank);
    match member.score {
        Some(own) => score(table, own),
        None => _ = table.blank(),
    }
    if let Some((items, segment)) = member.standing {
        table.whole(items).maybe(segment, TableFile::whole);
    }
    table.end_row()
}

impl Audience {
    pub fn execute(&self, console: &Console, job: &Job) -> Result<Outcome> {
        let model = Model::open(&self.model)?;
        self.listing.print(&["user", "rank", "share", "items", "segment"], console, job, |table| {
            audience(&model, &self.settings, job, |member| write(member, |table, share| _ = table.share(share), table))
        })
    }
}

impl Lookalike {
    pub fn execute(&self, console: &Console, job: &Job) -> Result<Outcome> {
        let (model, header) = (Model::open(&self.model)?, ["user", "rank", "score", "items", "segment"]);
        self.listing.print(&header[..if model.has_segments() { 5 } else { 3 }], console, job, |table| {
            lookalike(&model, &self.seeds, self.top, job, |member| {
                write(member, |table, score| _ = table.real(score), table)
            })
        })
    }
}
