use std::path::PathBuf;

use crate::apply::similar::{self, Source, similar};
use crate::model::points::Side;
use crate::store::{Kind, Stored};
use crate::{Dataset, Job, Model, Result};

use super::listing::Listing;
use super::{Console, Outcome};

/// List the items most like an item, or the users most like a user
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  segmill similar out --item recipes.example\n  segmill similar out/dataset --all --by fisher > neighbours.csv"
)]
pub struct Similar {
    /// A folder from `fit`, `run`, `import` or `reduce`
    #[arg(value_name = "MODEL|DATASET")]
    source: PathBuf,
    #[command(flatten)]
    settings: similar::Settings,
    #[command(flatten)]
    listing: Listing,
}

impl Similar {
    pub fn execute(&self, console: &Console, job: &Job) -> Result<Outcome> {
        let (stored, side) = (Stored::open_either(&self.source)?, self.settings.side());
        let source = match stored.kind() {
            Kind::Model => Source::Model(Model::from_stored(stored)?.into()),
            _ => Source::Dataset(Dataset::from_stored(stored)?.into()),
        };
        let (mut header, has_labels) =
            (vec![side.noun(), "rank", "similar", "score"], side == Side::Items && source.has_labels());
        header.extend(
            source.is_measured(&self.settings).then_some("shared").into_iter().chain(has_labels.then_some("label")),
        );
        self.listing.print(&header, console, job, |table| {
            similar(source, &self.settings, job, |own| {
                table.name(own.of).whole(own.rank).name(own.name);
                match own.shared {
                    Some(shared) => table.precise(own.score).whole(shared),
                    None => table.real(own.score as f32),
                };
                if has_labels {
                    table.name(own.label);
                }
                table.end_row()
            })
        })
    }
}
