//! Changes a run directory atomically: its datasets, its models and its tables together, or none of them.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use crate::dataset::{Dataset, INPUTS_ANNOTATION, PolicyAnnotation};
use crate::error::{Error, Result};
use crate::job::Job;
use crate::output::{self, Files};
use crate::store::run_layout::{CommitRecord, StagingArea};
use crate::store::{Folder, Kind, PRIVACY_ANNOTATION, RunArtifact, RunLayout, Stored, disk};

/// The locks of the committed artifacts that a transaction replaces.
#[derive(Default)]
struct ArtifactLocks(Vec<(RunArtifact, Folder)>);

impl ArtifactLocks {
    /// Locks the directory of `artifact`, which is created if it does not exist, and returns its index.
    fn acquire(&mut self, layout: &RunLayout, artifact: RunArtifact) -> Result<usize> {
        if let Some(index) = self.0.iter().position(|(locked, _)| *locked == artifact) {
            return Ok(index);
        }
        self.0.push((artifact, Folder::claim_for_transaction(&layout.artifact_path(artifact), artifact.kind())?));
        Ok(self.0.len() - 1)
    }
}

/// The only writer of a run directory. Readers see none of its work before it commits.
pub(super) struct RunTransaction<'a> {
    pub layout: RunLayout,
    /// The tables, the report and the metadata.
    pub files: Files<'a>,
    area: StagingArea,
    removed: Vec<RunArtifact>,
    locks: ArtifactLocks,
    /// Declared after `locks`, so that it is released last.
    root: Arc<Folder>,
    had_staged_work: bool,
    start_time: Instant,
    job: &'a Job<'a>,
}

impl<'a> RunTransaction<'a> {
    /// Locks the run directory at `path`, and completes a commit that was interrupted.
    ///
    /// # Errors
    /// Returns [`Error::Busy`] if the directory has another writer, and [`Error::Invalid`] if it has foreign content.
    pub fn begin(path: &Path, area: StagingArea, job: &'a Job<'a>) -> Result<Self> {
        let layout = RunLayout::new(path);
        let root = Arc::new(Folder::claim_for_transaction(path, Kind::Output)?);
        let mut locks = ArtifactLocks::default();
        if let Some(record) = layout.read_commit_record()? {
            job.watch.note(&format!("Resuming the commit of the last command in {}.", path.display()));
            install(&layout, &record, &root, &mut locks, job)?;
        }
        if area == StagingArea::Annotation {
            disk::remove_directory(&layout.staging_path(area))?;
        }
        let locked_artifacts = match area {
            StagingArea::Run => &[RunArtifact::Dataset, RunArtifact::Reduced, RunArtifact::Model][..],
            StagingArea::Annotation => &[RunArtifact::Model],
        };
        for &artifact in locked_artifacts.iter().filter(|&&artifact| layout.artifact_path(artifact).exists()) {
            locks.acquire(&layout, artifact)?;
        }
        Ok(Self {
            files: Files::in_directory(root.clone(), &output::Settings::default(), job)?,
            had_staged_work: layout.staging_path(area).exists(),
            start_time: Instant::now(),
            removed: Vec::new(),
            layout,
            area,
            locks,
            root,
            job,
        })
    }

    /// The directory in which to write the new `artifact`. A writer there reuses the committed one if it is up to date.
    pub fn staged_path(&self, artifact: RunArtifact) -> PathBuf {
        self.layout.staged_artifact_path(self.area, artifact)
    }

    /// Opens the staged directory of `artifact` for writing.
    pub fn lock_staged(&self, artifact: RunArtifact) -> Result<Folder> {
        Folder::claim(&self.staged_path(artifact), artifact.kind())
    }

    /// Discards what an earlier call has staged of `artifact`.
    pub fn discard_staged(&self, artifact: RunArtifact) -> Result<()> {
        disk::remove_directory(&self.staged_path(artifact))
    }

    /// Removes the committed `artifact` when the transaction commits.
    pub fn remove(&mut self, artifact: RunArtifact) {
        self.removed.push(artifact);
    }

    /// Gives `artifact`, whose current content is `stored`, a privacy `annotation`, and returns its new content.
    pub fn set_policy(&self, artifact: RunArtifact, stored: Stored, annotation: &PolicyAnnotation) -> Result<Stored> {
        let directory = self.lock_staged(artifact)?;
        let mut stored = directory.set_annotation(stored, PRIVACY_ANNOTATION, annotation.encode().as_deref())?;
        // Release 0.1.0 kept a dataset's input fingerprints in a hidden file, which a copy of the run could lose.
        if stored.kind() == Kind::Dataset && stored.note(INPUTS_ANNOTATION).is_none() {
            let fingerprints = directory.encode_json(&Dataset::from_stored(stored.clone())?.trails()?)?;
            stored = directory.set_annotation(stored, INPUTS_ANNOTATION, Some(&fingerprints))?;
        }
        Ok(stored.detach_from_run())
    }

    /// Runs `stage`, and commits what it has staged. Returns its result, and the paths of the files for the user.
    ///
    /// After an error the directory is as it was, unless the error is a failed write after the commit point.
    pub fn execute<T>(&mut self, stage: impl FnOnce(&mut Self) -> Result<T>) -> Result<(T, Vec<PathBuf>)> {
        let (result, record) = match stage(self).and_then(|result| Ok((result, self.prepare_commit()?))) {
            Ok(prepared) => prepared,
            Err(error) => {
                self.abort(&error)?;
                return Err(error);
            }
        };
        self.layout.write_commit_record(&record)?;
        install(&self.layout, &record, &self.root, &mut self.locks, self.job)?;
        Ok((result, self.files.finish()))
    }

    /// Takes every lock and makes every staged file durable, so that nothing but a write can fail after the commit.
    fn prepare_commit(&mut self) -> Result<CommitRecord> {
        let is_staged = |artifact: &RunArtifact| Folder::has_result(&self.staged_path(*artifact));
        let replaced: Vec<_> = RunArtifact::ALL.into_iter().filter(is_staged).collect();
        for &artifact in replaced.iter().chain(&self.removed) {
            self.locks.acquire(&self.layout, artifact)?;
        }
        self.files.stage_in(&self.layout.staged_files_path(self.area))?;
        Ok(CommitRecord { area: self.area, replaced, removed: self.removed.clone() })
    }

    /// Removes the staged work, unless it is worth resuming from after `error`.
    fn abort(&self, error: &Error) -> Result<()> {
        let lacks_resources = !error.is_bad_request() || matches!(error, Error::Memory { .. } | Error::Disk { .. });
        // A run that is rejected sooner than it would have saved a checkpoint leaves no trace.
        let is_costly = self.had_staged_work || self.start_time.elapsed() >= self.job.checkpoint_every;
        if self.area != StagingArea::Run || !(lacks_resources || is_costly) {
            let removal = disk::remove_directory(&self.layout.staging_path(self.area));
            // After a failed write, that first error is the one to report.
            if error.is_bad_request() {
                removal?;
            }
        }
        // Each of these fails, as it should, if the directory has content.
        let _ = std::fs::remove_dir(self.layout.staging_path(self.area));
        let _ = std::fs::remove_dir(self.layout.staging_root());
        Ok(())
    }
}

/// Moves the files of a committed transaction to their documented paths. It can be repeated after any interruption.
fn install(
    layout: &RunLayout,
    record: &CommitRecord,
    root: &Folder,
    locks: &mut ArtifactLocks,
    job: &Job,
) -> Result<()> {
    for &artifact in &record.replaced {
        let index = locks.acquire(layout, artifact)?;
        locks.0[index].1.install_staged(&layout.staged_artifact_path(record.area, artifact))?;
    }
    for &artifact in &record.removed {
        let index = locks.acquire(layout, artifact)?;
        locks.0.remove(index).1.discard()?;
    }
    output::install_files(root, &layout.staged_files_path(record.area), job)?;
    disk::remove_directory(&layout.staging_root())
}
