use std::path::PathBuf;

use crate::apply::evaluate::{self, evaluate};
use crate::output::tables;
use crate::{Job, Model, Result};
use serde_json::json;

use super::Outcome;

/// Measure the quality of models, side by side
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  segmill evaluate out --test next-week.csv\n  segmill evaluate seed-1 seed-2 seed-3 --data reduced"
)]
pub struct Evaluate {
    /// Folders from `fit` or `run`; several also give their stability
    #[arg(required = true, value_name = "MODEL")]
    models: Vec<PathBuf>,
    #[command(flatten)]
    settings: evaluate::Settings,
}

impl Evaluate {
    pub fn execute(&self, job: &Job) -> Result<Outcome> {
        let models = self.models.iter().map(|path| Model::open(path)).collect::<Result<Vec<_>>>()?;
        let evaluations = evaluate(&models, &self.settings, job)?;
        Ok(Outcome::new(tables::evaluations(&evaluations), json!({"models": evaluations})))
    }
}
