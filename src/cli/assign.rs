use std::path::PathBuf;

use crate::apply::assign::{self, assign};
use crate::output::TableFile;
use crate::{Job, Model, Result};

use super::listing::Listing;
use super::{Console, Outcome};

const HEADER: [&str; 12] = [
    "user",
    "segment",
    "share",
    "name",
    "items",
    "confidence",
    "reason",
    "runner_up",
    "runner_up_share",
    "unknown_items",
    "known_share",
    "because",
];

/// Give segments to the users of a new log
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  segmill assign out today.csv --min-confidence 0.5 > segments.csv\n  echo ann recipes.example sourdough.example | segmill assign out - --format adjacency"
)]
pub struct Assign {
    /// A folder from `fit` or `run`
    model: PathBuf,
    /// The logs or folders of them, or one dataset; - is standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// List each user's whole profile, with a column for each segment's id
    #[arg(long, conflicts_with = "min_confidence")]
    profiles: bool,
    #[command(flatten)]
    listing: Listing,
    #[command(flatten)]
    settings: assign::Settings,
}

impl Assign {
    pub fn execute(&self, console: &Console, job: &Job) -> Result<Outcome> {
        let model = Model::open(&self.model)?;
        if self.profiles {
            let ids: Vec<_> = model.segments_by_id().map(|own| own.id.to_string()).collect();
            let header: Vec<_> = ["user"].into_iter().chain(ids.iter().map(String::as_str)).collect();
            return self.listing.print(&header, console, job, |table| {
                assign::profiles(&model, &self.files, &self.settings.import, job, |user, shares| {
                    shares.iter().fold(table.name(user), |table, &share| table.share(share)).end_row()
                })
            });
        }
        self.listing.print(&HEADER, console, job, |table| {
            assign(&model, &self.files, &self.settings, job, |own| {
                match own.segment {
                    Ok((segment, share)) => table.name(own.user).whole(segment.id).share(share).name(&segment.name),
                    Err(_) => table.name(own.user).blank().blank().blank(),
                };
                table
                    .whole(own.items)
                    .maybe(own.confidence, TableFile::share)
                    .maybe(own.segment.err(), TableFile::name);
                match own.runner_up {
                    Some((segment, share)) => table.whole(segment.id).share(share),
                    None => table.blank().blank(),
                };
                table.whole(own.unknown_items).share(own.known_share).name(own.because).end_row()
            })
        })
    }
}
