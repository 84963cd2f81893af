use std::path::PathBuf;

use crate::output::tables::table;
use crate::pipeline::disk_bench::{self, Access, ColdJob, Report, Settings};
use crate::text::{counted, percent, size};
use crate::{Dataset, Job, Result};
use bytesize::ByteSize;

use super::Outcome;

/// Measure a disk, and say whether it would hold a fit back
#[derive(clap::Args)]
#[command(after_help = "Example:\n  segmill disk-bench . --dataset out/dataset --topics 100 --memory 128MiB")]
pub struct DiskBench {
    /// A folder on the disk to measure; nothing is left in it
    dir: PathBuf,
    /// The dataset to give advice for, which should be on the same disk [default: a generated one]
    #[arg(long, value_name = "DATASET")]
    dataset: Option<PathBuf>,
    /// The number of topics to give advice for
    #[arg(long, value_name = "K", default_value_t = 100)]
    topics: usize,
    /// The size of the test file
    #[arg(long, value_name = "SIZE", default_value = "512MiB")]
    size: ByteSize,
}

fn rate(bytes_a_second: f64) -> String {
    format!("{}/s", size(bytes_a_second as u64))
}

fn limit(bound_by_disk: bool) -> &'static str {
    if bound_by_disk { "the disk" } else { "the processors" }
}

fn text(report: &Report, subject: &str) -> String {
    let reads = report.reads.iter().map(|read| {
        let (order, access) = (
            if read.sequential { "sequential" } else { "random" },
            if read.access == Access::Mapped { "mapped" } else { "pread" },
        );
        [order.into(), access.into(), size(read.window as u64), rate(read.cold), rate(read.warm)]
    });
    let chunks = report.chunks.iter().map(|read| {
        [if read.packed { "zstd" } else { "raw" }.into(), percent(read.ratio), rate(read.cold), rate(read.warm)]
    });
    let job = |name: &str, job: &ColdJob| {
        [
            name.into(),
            size(job.bytes),
            rate(job.bytes as f64 / job.cold_seconds),
            percent(job.share_of_disk),
            limit(job.bound_by_disk).into(),
        ]
    };
    let jobs = [job("verify", &report.cold_verify), job("a pass with 1 topic", &report.cold_pass)];
    let advice = &report.advice;
    [
        format!("Durable writes: {} for {}, and {:.2} ms to commit a small file.\n", rate(report.durable_write), size(report.size), 1e3 * report.commit_seconds),
        format!("Reads\n{}", table(["order", "access", ">window", ">cold", ">warm"], reads)),
        format!("Chunks of {subject}\n{}", table(["stored", ">size", ">cold", ">warm"], chunks)),
        format!("Cold jobs, beside the best sequential rate of {}\n{}", rate(report.sequential_rate), table(["job", ">read", ">rate", ">share", "bound by"], jobs)),
        format!(
            "A pass with {} over {subject} is bound by {}: it takes the processors {:.3} s, and reading its {} takes the disk {:.3} s.\n{}\n",
            counted(advice.topics as u64, "topic"),
            limit(advice.bound_by_disk),
            advice.processor_seconds,
            size(advice.bytes),
            advice.disk_seconds,
            match advice.compress {
                true => "Pack its chunks, with `import --compress`, unless they fit in the system's cache.",
                false => "Packing its chunks, with `import --compress`, would save space but no time.",
            }
        ),
    ]
    .join("\n")
}

impl DiskBench {
    pub fn execute(&self, job: &Job) -> Result<Outcome> {
        let dataset = self.dataset.as_deref().map(Dataset::open).transpose()?;
        let report = disk_bench::disk_bench(
            &self.dir,
            dataset.as_ref(),
            &Settings { size: self.size.as_u64(), topics: self.topics },
            job,
        )?;
        let subject = self.dataset.as_ref().map_or("a generated dataset".into(), |path| path.display().to_string());
        Ok(Outcome::new(text(&report, &subject), report))
    }
}
