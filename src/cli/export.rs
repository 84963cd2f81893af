use std::path::PathBuf;

use crate::output::{self, export_dataset, export_model};
use crate::store::{Kind, Stored};
use crate::{Dataset, Job, Model, Result};

use super::Outcome;

/// Write a model or a dataset as CSV or Parquet tables, or as NumPy arrays
#[derive(clap::Args)]
#[command(after_help = "Example:\n  segmill export out/model --format npy -o arrays")]
pub struct Export {
    /// A folder from `run`, `fit`, `import` or `reduce`
    #[arg(value_name = "MODEL|DATASET")]
    source: PathBuf,
    /// The folder for the files
    #[arg(short, long, value_name = "DIR")]
    out: PathBuf,
    #[command(flatten)]
    settings: output::Settings,
}

impl Export {
    pub fn execute(&self, job: &Job) -> Result<Outcome> {
        let stored = Stored::open_either(&self.source)?;
        let exported = match stored.kind() {
            Kind::Model => export_model(&Model::from_stored(stored)?, &self.out, &self.settings, job)?,
            _ => export_dataset(&Dataset::from_stored(stored)?, &self.out, &self.settings, job)?,
        };
        Ok(Outcome::new(exported.files.iter().map(|path| format!("{}\n", path.display())).collect(), exported))
    }
}
