use std::path::PathBuf;

use crate::apply::label::{self, Findings};
use crate::output::tables;
use crate::pipeline::{self, Labelled};
use crate::{Job, Result};

use super::run::SEGMENTS_SHOWN;
use super::shown::Shown;
use super::{Console, Outcome, show};

/// Name and describe segments from a directory, from pages, or from what you know of the users
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  segmill label out --categories blacklists --pages titles.csv\n  segmill label out --names names.csv --attributes customers.csv"
)]
pub struct Label {
    /// A folder from `fit` or `run`. A run's tables and report are written again
    model: PathBuf,
    #[command(flatten)]
    settings: label::Settings,
    #[command(flatten, next_help_heading = "Reading those files")]
    reading: label::Reading,
}

#[derive(serde::Serialize)]
struct Json<'a> {
    coverage: Findings,
    #[serde(flatten)]
    model: Shown<'a>,
    files: Vec<String>,
}

impl Label {
    pub fn execute(&self, console: &Console, job: &Job) -> Result<Outcome> {
        let Labelled { model, findings, files } =
            pipeline::label(&self.model, &self.settings, &self.reading.clone().into(), job)?;
        let files: Vec<_> = files.iter().map(|path| path.display().to_string()).collect();
        if console.as_json {
            let model = Shown { model: &model, segments: model.segments(), items: show::ITEMS };
            return console.json(&Json { coverage: findings, model, files });
        }
        let wrote = if files.is_empty() { String::new() } else { format!("\nWrote {}.\n", files.join(", ")) };
        Ok(Outcome::new(
            tables::findings(&model, &findings) + &tables::segments(&model, SEGMENTS_SHOWN, 3)? + &wrote,
            (),
        ))
    }
}
