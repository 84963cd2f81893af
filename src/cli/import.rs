use std::path::PathBuf;

use crate::ingest::{self, Input};
use crate::output::tables;
use crate::{Job, Result};

use super::Outcome;

/// Read logs into a dataset
#[derive(clap::Args)]
#[command(after_help = "Example:\n  segmill import monday.csv more.csv.gz --user user --item 2 -o data")]
pub struct Import {
    /// The logs or folders of them, plain or packed; - is standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The folder for the dataset
    #[arg(short, long, value_name = "DATASET")]
    out: PathBuf,
    #[command(flatten)]
    settings: ingest::Settings,
}

pub fn inputs(files: &[PathBuf]) -> Vec<Input> {
    files.iter().map(Input::from).collect()
}

impl Import {
    pub fn execute(&self, job: &Job) -> Result<Outcome> {
        let dataset = ingest::import(&inputs(&self.files), &self.out, &self.settings, job)?;
        Ok(Outcome::new(tables::import(&dataset), dataset.summary()))
    }
}
