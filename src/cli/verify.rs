use std::path::PathBuf;
use std::time::Instant;

use crate::pipeline::{self, Verified};
use crate::text::{counted, size};
use crate::{Job, Result};
use serde_json::json;

use super::Outcome;

/// Check that a dataset, a model or a run is intact
#[derive(clap::Args)]
#[command(after_help = "Example:\n  segmill verify out")]
pub struct Verify {
    /// A folder from `import`, `reduce`, `fit` or `run`
    #[arg(value_name = "DATASET|MODEL")]
    folder: PathBuf,
}

impl Verify {
    pub fn execute(&self, job: &Job) -> Result<Outcome> {
        let start_time = Instant::now();
        let Verified { kind, file_count, bytes } = pipeline::verify(&self.folder, job)?;
        let kind = kind.map_or("run".into(), |kind| kind.to_string());
        let seconds = start_time.elapsed().as_secs_f64();
        let (path, rate) = (self.folder.display(), size((bytes as f64 / seconds) as u64));
        let text = format!(
            "{path} is a whole {kind}: {}, {}, checked at {rate}/s.\n",
            counted(file_count as u64, "file"),
            size(bytes)
        );
        Ok(Outcome::new(text, json!({"kind": kind, "files": file_count, "bytes": bytes, "seconds": seconds})))
    }
}
