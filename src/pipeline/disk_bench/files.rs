//! Writing and reading one large file.

use std::hint::black_box;
use std::time::{Duration, Instant};

use rand::seq::SliceRandom;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde::Serialize;

use super::timed;
use crate::error::Result;
use crate::job::{Job, Unit};
use crate::store::disk::{self, DiskFile};
use crate::store::{Draft, Folder, MIB, Pages, Source};

pub(super) const LARGEST_WINDOW: usize = 8 * MIB;
const WINDOWS: [usize; 4] = [64 << 10, 512 << 10, 2 * MIB, LARGEST_WINDOW];
/// On a slow disk, a reading ends after this long and not at the end of the file.
const PATIENCE: Duration = Duration::from_secs(2);
const COMMITS: u32 = 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Access {
    Mapped,
    Pread,
}

#[derive(Debug, Serialize)]
pub struct Read {
    pub access: Access,
    pub sequential: bool,
    pub window: usize,
    /// From the disk.
    pub cold: f64,
    /// From the system's cache.
    pub warm: f64,
}

/// Returns the file, and the rate of writing it.
pub(super) fn write(folder: &Folder, size: u64, job: &Job) -> Result<(Draft, f64)> {
    job.watch.stage("Writing", Some(size), Unit::Bytes);
    let (mut draft, mut noise) = (folder.draft()?, vec![0; MIB]);
    ChaCha8Rng::seed_from_u64(1).fill_bytes(&mut noise);
    let seconds = timed(|| {
        while draft.len() < size {
            // No two pages are alike, or a file system that packs or shares them would seem faster than it is.
            noise.chunks_mut(4096).for_each(|page| page[..8].copy_from_slice(&draft.len().to_le_bytes()));
            draft.append(&noise)?;
            job.watch.reached(draft.len());
            job.stop_if_asked()?;
        }
        draft.sync()
    })?;
    let rate = draft.len() as f64 / seconds;
    Ok((draft, rate))
}

pub(super) fn commit(folder: &Folder) -> Result<f64> {
    let (next, current) = (folder.work_path("next"), folder.work_path("current"));
    let commit = |_| {
        disk::write_synced(&next, &[0; 1000])?;
        disk::rename(&next, &current)?;
        disk::sync_folder(disk::parent(&current))
    };
    Ok(timed(|| (0..COMMITS).try_for_each(commit))? / f64::from(COMMITS))
}

pub(super) fn read(draft: &Draft, job: &Job) -> Result<Vec<Read>> {
    let (file, mut reads) = (DiskFile::open(draft.path())?, Vec::new());
    job.watch.stage("Reading", None, Unit::Bytes);
    for (sequential, access) in
        [true, false].into_iter().flat_map(|order| [(order, Access::Mapped), (order, Access::Pread)])
    {
        for window in WINDOWS {
            let mut offsets: Vec<_> = (0..draft.len() / window as u64).map(|number| number * window as u64).collect();
            if !sequential {
                offsets.shuffle(&mut ChaCha8Rng::seed_from_u64(1));
            }
            file.evict();
            let (cold, reached) = read_windows(&file, access, window, &offsets, job)?;
            let (warm, _) = read_windows(&file, access, window, &offsets[..reached], job)?;
            reads.push(Read { access, sequential, window, cold, warm });
        }
    }
    Ok(reads)
}

/// Returns the rate, and how many of the windows there was time for.
fn read_windows(file: &DiskFile, access: Access, window: usize, offsets: &[u64], job: &Job) -> Result<(f64, usize)> {
    let mut buffer = Pages::<u8>::zeroed(window)?;
    let (began, mut done) = (Instant::now(), 0);
    while done < offsets.len() && (done == 0 || began.elapsed() < PATIENCE) {
        match access {
            Access::Mapped => touch(&file.window(offsets[done], window)?),
            Access::Pread => file.read_at(offsets[done], &mut buffer).map(|()| touch(&buffer))?,
        }
        done += 1;
        job.stop_if_asked()?;
    }
    Ok(((done * window) as f64 / began.elapsed().as_secs_f64(), done))
}

/// Brings every cache line to the processor.
pub(super) fn touch(bytes: &[u8]) {
    black_box(bytes.iter().step_by(64).fold(0, |sum, byte| sum ^ byte));
}
