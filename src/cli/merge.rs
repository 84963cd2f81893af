use std::path::PathBuf;

use crate::output::tables;
use crate::{Job, Result, ingest};

use super::Outcome;

/// Sum datasets by the names of their users and items
#[derive(clap::Args)]
#[command(after_help = "Example:\n  segmill merge days/2026-05-* -o may")]
pub struct Merge {
    /// Folders from `import` or `merge`, earliest first
    #[arg(required = true, value_name = "DATASET")]
    datasets: Vec<PathBuf>,
    /// The folder for their sum
    #[arg(short, long, value_name = "DATASET")]
    out: PathBuf,
    /// Pack the chunks with zstd [default: if all the datasets are packed]
    #[arg(long)]
    compress: bool,
}

impl Merge {
    pub fn execute(&self, job: &Job) -> Result<Outcome> {
        let dataset = ingest::merge(&self.datasets, &self.out, self.compress, job)?;
        Ok(Outcome::new(tables::import(&dataset), dataset.summary()))
    }
}
