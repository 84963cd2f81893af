use std::path::PathBuf;

use crate::{Job, Model, Result, pipeline};
use serde_json::json;

use super::Outcome;

/// Write one HTML file on a model, or on several side by side
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  segmill report out -o report.html --min-visitors 20\n  segmill report topics clusters --data reduced -o both.html"
)]
pub struct Report {
    /// Folders from `fit` or `run`. The first has the cards and the maps
    #[arg(required = true, value_name = "MODEL")]
    models: Vec<PathBuf>,
    /// The file to write
    #[arg(short, long, value_name = "FILE.html")]
    out: PathBuf,
    /// The dataset that the first was fitted on [default: that of its run]
    #[arg(long, value_name = "DATASET")]
    data: Option<PathBuf>,
    /// Name no item with fewer visitors [default: that of its run, or 5]
    #[arg(long, value_name = "N")]
    min_visitors: Option<u32>,
}

impl Report {
    pub fn execute(&self, job: &Job) -> Result<Outcome> {
        let models = self.models.iter().map(|path| Model::open(path)).collect::<Result<Vec<_>>>()?;
        pipeline::report(&models, self.data.as_deref(), self.min_visitors, &self.out, job)?;
        let path = self.out.display().to_string();
        Ok(Outcome::new(format!("{path}\n"), json!({"files": [path]})))
    }
}
