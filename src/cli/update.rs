use std::path::PathBuf;

use crate::output::tables;
use crate::{Job, Model, Result, pipeline};
use serde_json::json;

use super::{Outcome, fit, import};

/// Add new visits to a pLSA model, without the old logs
#[derive(clap::Args)]
#[command(after_help = "Example:\n  segmill update monday tuesday.csv --decay 0.98 -o tuesday")]
pub struct Update {
    /// A folder from `fit plsa`, `run` or `update`. It is left as it is
    model: PathBuf,
    /// The new logs, folders of them, or datasets; - is standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The folder for the new model
    #[arg(short, long, value_name = "MODEL")]
    out: PathBuf,
    #[command(flatten)]
    settings: pipeline::UpdateSettings,
}

impl Update {
    pub fn execute(&self, job: &Job) -> Result<Outcome> {
        let pipeline::Updated { visits, fitted } =
            pipeline::update(&Model::open(&self.model)?, &import::inputs(&self.files), &self.out, &self.settings, job)?;
        let (model, changes) = (&fitted.model, fitted.model.changes()?);
        let text = format!(
            "{}{}{}{}See them with: segmill show {}\n",
            tables::imported(&visits),
            tables::title(model),
            tables::unsegmented(model),
            changes.as_ref().map(tables::events).unwrap_or_default(),
            self.out.display()
        );
        let (users, items) = (model.users.len(), model.items.len());
        Ok(Outcome::new(
            text,
            json!({"users": users, "items": items, "visits": visits, "fit": fit::json(&fitted), "changes": changes}),
        ))
    }
}
