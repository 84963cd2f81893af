//! Reading a dataset from the disk, and what limits a pass over it.

use serde::Serialize;

use super::files::touch;
use super::timed;
use crate::dataset::{ChunkWriter, Dataset};
use crate::error::Result;
use crate::job::{Job, Silent, Unit};
use crate::model::plsa::Rehearsal;
use crate::store::{Folder, Stored};

/// Packing is advised where it would save this part of a pass.
const WORTH_PACKING: f64 = 0.1;
/// Short jobs are timed this many times, and the best is kept, as it is for the sequential rate.
const TRIES: usize = 3;

#[derive(Debug, Serialize)]
pub struct ChunkRead {
    pub packed: bool,
    /// Bytes on disk for each byte of cells.
    pub ratio: f64,
    /// In bytes of cells a second.
    pub cold: f64,
    pub warm: f64,
}

#[derive(Debug, Serialize)]
pub struct ColdJob {
    pub bytes: u64,
    pub cold_seconds: f64,
    pub warm_seconds: f64,
    /// Its cold rate, as a share of the disk's sequential rate.
    pub share_of_disk: f64,
    /// Whether reading its bytes takes the disk longer than the job takes with none to read.
    pub bound_by_disk: bool,
}

#[derive(Debug, Serialize)]
pub struct Advice {
    pub topics: usize,
    /// Read from working files in a pass, under this memory budget.
    pub bytes: u64,
    pub processor_seconds: f64,
    pub disk_seconds: f64,
    pub bound_by_disk: bool,
    pub compress: bool,
}

fn best_of(mut seconds: impl FnMut() -> Result<f64>) -> Result<f64> {
    let (mut best, mut spent) = (f64::MAX, 0.0);
    for _ in 0..TRIES {
        if spent < 2.0 {
            let taken = seconds()?;
            (best, spent) = (best.min(taken), spent + taken);
        }
    }
    Ok(best)
}

/// Copies up to `size` of the dataset's cells, and reads the copy.
pub(super) fn read(dataset: &Dataset, packed: bool, size: u64, folder: &Folder, job: &Job) -> Result<ChunkRead> {
    job.watch.stage(if packed { "Reading packed chunks" } else { "Reading chunks" }, None, Unit::Bytes);
    let (mut copy, mut source, mut bytes) = (ChunkWriter::new(folder, packed)?, dataset.matrix(), 0);
    let within_size = source.chunks.iter().take_while(|entry| {
        bytes += entry.extent.len;
        bytes - entry.extent.len < size
    });
    source.chunks = &source.chunks[..within_size.count()];
    source.scan(0, |_, rows| {
        rows.iter().try_for_each(|row| copy.append(row))?;
        job.stop_if_asked()
    })?;
    copy.finish()?;
    let scan = || {
        timed(|| {
            copy.matrix().scan(0, |_, rows| {
                [rows.items, bytemuck::cast_slice(rows.counts)]
                    .into_iter()
                    .for_each(|array| touch(bytemuck::cast_slice(array)));
                job.stop_if_asked()
            })
        })
    };
    let extents = || copy.matrix().chunks.iter().map(|entry| entry.extent);
    let (raw, stored) = (
        extents().map(|extent| extent.len).sum::<u64>() as f64,
        extents().map(|extent| extent.stored_len()).sum::<u64>() as f64,
    );
    let cold = best_of(|| copy.evict().and_then(|()| scan()))?;
    Ok(ChunkRead { packed, ratio: stored / raw, cold: raw / cold, warm: raw / best_of(scan)? })
}

impl ColdJob {
    /// `run` is told whether to start cold, and returns its seconds.
    fn measure(bytes: u64, rate: f64, mut run: impl FnMut(bool) -> Result<f64>) -> Result<Self> {
        let (cold_seconds, warm_seconds) = (best_of(|| run(true))?, best_of(|| run(false))?);
        let disk_seconds = bytes as f64 / rate;
        Ok(Self {
            bytes,
            cold_seconds,
            warm_seconds,
            share_of_disk: disk_seconds / cold_seconds,
            bound_by_disk: disk_seconds > warm_seconds,
        })
    }
}

pub(super) fn cold_verify(dataset: &Dataset, rate: f64, job: &Job) -> Result<ColdJob> {
    job.watch.stage("Verifying", None, Unit::Bytes);
    ColdJob::measure(dataset.stored().bytes(), rate, |cold| {
        // Opened anew, since an open file checks each block only once.
        let stored = Stored::open(dataset.stored().path())?;
        if cold {
            stored.evict();
        }
        job.stop_if_asked()?;
        timed(|| stored.verify(&Job::new(job.memory, &Silent)))
    })
}

pub(super) fn cold_pass(dataset: &Dataset, rate: f64, folder: &Folder, job: &Job) -> Result<ColdJob> {
    let mut rehearsal = Rehearsal::new(dataset, 1, folder, job)?;
    job.watch.stage("Timing a pass with one topic", None, Unit::Bytes);
    ColdJob::measure(rehearsal.bytes_read(), rate, |cold| {
        if cold {
            rehearsal.evict()?;
        }
        timed(|| rehearsal.pass(job))
    })
}

pub(super) fn advice(
    dataset: &Dataset,
    topics: usize,
    [raw, packed]: &[ChunkRead; 2],
    rate: f64,
    folder: &Folder,
    job: &Job,
) -> Result<Advice> {
    let mut rehearsal = Rehearsal::new(dataset, topics, folder, job)?;
    job.watch.stage("Timing a pass", None, Unit::Bytes);
    let (bytes, processor_seconds) = (rehearsal.bytes_read(), best_of(|| timed(|| rehearsal.pass(job)))?);
    let disk_seconds = bytes as f64 / rate;
    // One thread unpacks while the others sweep, so a packed pass takes at least as long as that thread does.
    let (cells, tables) = (rehearsal.cell_bytes() as f64, rehearsal.table_bytes() as f64);
    let pass =
        |chunks: &ChunkRead| ((cells * chunks.ratio + tables) / rate).max(cells / chunks.warm).max(processor_seconds);
    let compress = pass(packed) < (1.0 - WORTH_PACKING) * pass(raw);
    Ok(Advice {
        topics,
        bytes,
        processor_seconds,
        disk_seconds,
        bound_by_disk: disk_seconds > processor_seconds,
        compress,
    })
}
