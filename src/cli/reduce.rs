use std::path::PathBuf;

use crate::dataset::reduce;
use crate::output::tables;
use crate::{Dataset, Job, Result};

use super::Outcome;

/// Copy a dataset without the items and users that cannot help a model
#[derive(clap::Args)]
#[command(after_help = "Example:\n  segmill reduce data --preset published --max-user-items 300 -o reduced")]
pub struct Reduce {
    /// A folder from `import` or `reduce`
    dataset: PathBuf,
    /// The folder for the copy
    #[arg(short, long, value_name = "DATASET")]
    out: PathBuf,
    #[command(flatten)]
    settings: reduce::Settings,
}

impl Reduce {
    pub fn execute(&self, job: &Job) -> Result<Outcome> {
        let reduced = reduce::reduce(&Dataset::open(&self.dataset)?, &self.out, &self.settings, job)?;
        Ok(Outcome::new(
            reduced.summary().reductions.last().map(tables::reduction).unwrap_or_default(),
            reduced.summary(),
        ))
    }
}
