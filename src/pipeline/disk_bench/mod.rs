//! Measuring a disk through the store's own paths, and judging what that means for a dataset.

mod chunks;
mod files;

use std::path::Path;
use std::time::Instant;

pub use chunks::{Advice, ChunkRead, ColdJob};
pub use files::{Access, Read};
use serde::Serialize;

use super::generate;
use crate::dataset::Dataset;
use crate::error::{Error, Result};
use crate::ingest;
use crate::job::{Job, Silent};
use crate::store::{Folder, Kind, disk};

/// One name, so that what a killed benchmark leaves is cleared by the next.
const FOLDER: &str = ".segmill-disk-bench";

#[derive(Clone, Copy, Debug)]
pub struct Settings {
    /// Of the test file, in bytes.
    pub size: u64,
    /// Of the pass that the advice is about.
    pub topics: usize,
}

/// Rates are in bytes a second.
#[derive(Debug, Serialize)]
pub struct Report {
    pub size: u64,
    /// Checksummed, written and synced.
    pub durable_write: f64,
    /// To write, sync and rename a small file, and sync its folder.
    pub commit_seconds: f64,
    pub reads: Vec<Read>,
    /// The best of the cold, sequential reads.
    pub sequential_rate: f64,
    /// As they are, and packed.
    pub chunks: [ChunkRead; 2],
    pub cold_verify: ColdJob,
    /// With one topic, which is as little arithmetic as a pass can have.
    pub cold_pass: ColdJob,
    pub advice: Advice,
}

fn timed(work: impl FnOnce() -> Result<()>) -> Result<f64> {
    let began = Instant::now();
    work().map(|()| began.elapsed().as_secs_f64())
}

/// Measures the disk of `dir`. With no dataset, the advice is for one that is generated.
pub fn disk_bench(dir: &Path, dataset: Option<&Dataset>, settings: &Settings, job: &Job) -> Result<Report> {
    if !dir.is_dir() {
        return Err(Error::Invalid(format!("{} is not a folder; name one on the disk to measure", dir.display())));
    }
    if settings.size < files::LARGEST_WINDOW as u64 {
        return Err(Error::Invalid("--size must be at least 8MiB".into()));
    }
    crate::model::plsa::Settings { topics: Some(settings.topics), ..Default::default() }.check(job)?;
    disk::require_room(dir, settings.size, 3 * settings.size)?;
    let folder = Folder::claim(&dir.join(FOLDER), Kind::Output)?;
    let report = measure(&folder, dataset, settings, job);
    let _ = std::fs::remove_dir_all(folder.path());
    report
}

fn measure(folder: &Folder, dataset: Option<&Dataset>, settings: &Settings, job: &Job) -> Result<Report> {
    let (file, durable_write) = files::write(folder, settings.size, job)?;
    let (commit_seconds, reads) = (files::commit(folder)?, files::read(&file, job)?);
    drop(file);
    let sequential = reads.iter().filter(|read| read.sequential);
    let sequential_rate = sequential.map(|read| read.cold).fold(0.0, f64::max);

    let sample = dataset.is_none().then(|| sample(folder, settings.size, job)).transpose()?;
    let dataset = dataset.or(sample.as_ref()).expect("there is a sample where there is no dataset");
    let chunks = [
        chunks::read(dataset, false, settings.size, folder, job)?,
        chunks::read(dataset, true, settings.size, folder, job)?,
    ];
    Ok(Report {
        size: settings.size,
        durable_write,
        commit_seconds,
        reads,
        sequential_rate,
        cold_verify: chunks::cold_verify(dataset, sequential_rate, job)?,
        cold_pass: chunks::cold_pass(dataset, sequential_rate, folder, job)?,
        advice: chunks::advice(dataset, settings.topics, &chunks, sequential_rate, folder, job)?,
        chunks,
    })
}

/// A dataset of about an eighth of `size`.
fn sample(folder: &Folder, size: u64, job: &Job) -> Result<Dataset> {
    job.watch.stage("Making a sample dataset", None, crate::Unit::Bytes);
    let (users, log, mut quiet) = (size / 8 / 600, folder.path().join("sample.csv"), Job::new(job.memory, &Silent));
    quiet.fresh = true;
    generate::to_file(&log, true, &generate::Settings { users, items: users, ..Default::default() }, &quiet)?;
    job.stop_if_asked()?;
    ingest::import(&[log.into()], &folder.path().join("sample"), &Default::default(), &quiet)
}
