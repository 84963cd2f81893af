use std::path::PathBuf;

use crate::dataset::{reduce, stats};
use crate::output::{report, tables};
use crate::{Dataset, Job, Result};

use super::Outcome;

/// Describe a dataset, and what a reduction would do to it
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  segmill stats data --preset published\n  segmill stats data --html data.html")]
pub struct Stats {
    /// A folder from `import` or `reduce`
    dataset: PathBuf,
    /// Write them as a page with plots [default FILE: stats.html]
    #[arg(long, value_name = "FILE", num_args = 0..=1, default_missing_value = "stats.html")]
    html: Option<PathBuf>,
    /// In that page, name no item with fewer visitors [default: that of its run, or 5]
    #[arg(long, value_name = "N", requires = "html")]
    min_visitors: Option<u32>,
    #[command(flatten, next_help_heading = "The reduction to try")]
    reduction: reduce::Settings,
}

impl Stats {
    pub fn execute(&self, job: &Job) -> Result<Outcome> {
        let dataset = Dataset::open_whole(&self.dataset)?;
        let content_hash = dataset.stored().identity();
        let dataset = dataset.into_filtered()?;
        if dataset.stored().identity() != content_hash {
            let path = dataset.stored().path().display();
            job.watch.note(&format!("These are the statistics of {path}, which lacks the excluded categories."));
        }
        let stats = stats::stats(&dataset, &self.reduction, job)?;
        let text = match &self.html {
            Some(path) => {
                let min_visitors = self.min_visitors.unwrap_or(dataset.load_privacy_policy()?.min_visitors());
                report::write_stats(&dataset, &stats, min_visitors, path)?;
                format!("{}\n", path.display())
            }
            None => tables::stats(&stats),
        };
        Ok(Outcome::new(text, stats))
    }
}
