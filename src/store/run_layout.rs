//! The layout of a run directory. No other module knows its file names.
//!
//! A command writes its results below `.staging`, and then creates a commit record there. That rename is the commit
//! point: from then on, readers look for each file in the staging directory first, and then at its documented path,
//! to which the writer moves it. docs/format.md has the argument for crash safety.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::manifest::{self, MANIFEST};
use super::{Kind, disk};
use crate::error::{Error, Result};

const STAGING_DIRECTORY: &str = ".staging";
const COMMIT_RECORD: &str = "commit.json";
/// The prefix keeps it distinct from a user's `run.json`, such as the saved output of `run --json`.
pub(crate) const RUN_METADATA_FILE: &str = "segmill-run.json";
/// Identifies the input files of the last run. In a run directory without [`RUN_METADATA_FILE`] it holds the metadata.
pub(crate) const RUN_INPUTS_FILE: &str = ".segmill-run";
pub(crate) const REPORT_FILE: &str = "report.html";

/// A dataset or a model in a run directory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum RunArtifact {
    /// The imported input.
    Dataset,
    /// The dataset that the model was fitted on.
    Reduced,
    Model,
    /// A copy of the model whose segment ids `Model` continues.
    Previous,
}

impl RunArtifact {
    pub const ALL: [Self; 4] = [Self::Dataset, Self::Reduced, Self::Model, Self::Previous];

    fn directory_name(self) -> &'static str {
        match self {
            Self::Dataset => "dataset",
            Self::Reduced => "reduced",
            Self::Model => "model",
            Self::Previous => "previous",
        }
    }

    pub fn kind(self) -> Kind {
        match self {
            Self::Dataset | Self::Reduced => Kind::Dataset,
            Self::Model | Self::Previous => Kind::Model,
        }
    }

    fn from_path(path: &Path) -> Option<Self> {
        Self::ALL.into_iter().find(|artifact| path.ends_with(artifact.directory_name()))
    }
}

/// A staging directory. Each kind of transaction has its own, so that one cannot commit the other's results.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum StagingArea {
    /// That of `run`, which the same command resumes from.
    Run,
    /// That of `label` and `report`, which always start again.
    Annotation,
}

/// The changes of a committed transaction that may not have reached their documented paths yet.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct CommitRecord {
    pub area: StagingArea,
    pub replaced: Vec<RunArtifact>,
    pub removed: Vec<RunArtifact>,
}

/// The paths of one run directory.
#[derive(Clone, Debug)]
pub(crate) struct RunLayout {
    root: PathBuf,
}

impl RunLayout {
    pub fn new(root: &Path) -> Self {
        Self { root: root.to_owned() }
    }

    /// Returns the layout of `path` if it is a run directory, or a copy of one without its hidden files.
    pub fn find(path: &Path) -> Option<Self> {
        let layout = Self::new(path);
        let has_marker = Kind::of_folder(path) == Some(Kind::Output);
        let has_content = || RunArtifact::ALL.into_iter().any(|artifact| layout.artifact_path(artifact).is_dir());
        (layout.has_metadata_file() || (has_marker && has_content())).then_some(layout)
    }

    /// Returns the layout of the run directory that directly contains `path`, by its spelling or else by its target.
    pub fn find_parent(path: &Path) -> Option<Self> {
        let by_spelling = path.file_name().and_then(|_| Self::find(disk::parent(path)));
        // A path that does not resolve is in no directory; opening it reports the cause.
        by_spelling.or_else(|| Self::find(path.canonicalize().ok()?.parent()?))
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn has_metadata_file(&self) -> bool {
        self.root.join(RUN_METADATA_FILE).is_file()
    }

    /// Whether the directory has the artifacts and the report of a finished run, whatever its hidden files.
    pub fn has_run_results(&self) -> bool {
        let has_artifact = |artifact| self.artifact_path(artifact).join(MANIFEST).is_file();
        has_artifact(RunArtifact::Reduced) && has_artifact(RunArtifact::Model) && self.root.join(REPORT_FILE).is_file()
    }

    /// The documented path of `artifact`.
    pub fn artifact_path(&self, artifact: RunArtifact) -> PathBuf {
        self.root.join(artifact.directory_name())
    }

    /// Returns which of this run's artifacts the directory at `path` is. During a commit that directory may not exist.
    pub fn identify_artifact(&self, path: &Path) -> Option<RunArtifact> {
        let is_target = |artifact: &RunArtifact| disk::is_same_path(path, &self.artifact_path(*artifact));
        let by_spelling = RunArtifact::from_path(path).filter(|_| disk::is_same_path(disk::parent(path), &self.root));
        by_spelling.or_else(|| RunArtifact::ALL.into_iter().find(is_target))
    }

    /// The parent of every staging directory and of the commit record.
    pub fn staging_root(&self) -> PathBuf {
        self.root.join(STAGING_DIRECTORY)
    }

    pub fn staging_path(&self, area: StagingArea) -> PathBuf {
        self.staging_root().join(match area {
            StagingArea::Run => "run",
            StagingArea::Annotation => "annotation",
        })
    }

    pub fn staged_artifact_path(&self, area: StagingArea, artifact: RunArtifact) -> PathBuf {
        self.staging_path(area).join(artifact.directory_name())
    }

    /// The directory of the staged tables, report and metadata.
    pub fn staged_files_path(&self, area: StagingArea) -> PathBuf {
        self.staging_path(area).join("files")
    }

    /// The directory of the intermediate datasets of a run whose inputs are both logs and datasets.
    pub fn staged_inputs_path(&self) -> PathBuf {
        self.staging_path(StagingArea::Run).join("inputs")
    }

    /// The directory of a redacted copy of a `--previous` model from elsewhere, which is never committed.
    pub fn staged_external_model_path(&self) -> PathBuf {
        self.staging_path(StagingArea::Run).join("external")
    }

    /// Returns the record of a transaction that is committed, and whose files are still being moved.
    pub fn read_commit_record(&self) -> Result<Option<CommitRecord>> {
        manifest::read_if_exists(&self.staging_root().join(COMMIT_RECORD))
    }

    /// Commits a transaction whose staged files are all durable.
    pub fn write_commit_record(&self, record: &CommitRecord) -> Result<()> {
        let staging_root = self.staging_root();
        let temporary_path = staging_root.join("commit.next");
        disk::write_synced(&temporary_path, &manifest::encode(record))?;
        disk::rename(&temporary_path, &staging_root.join(COMMIT_RECORD))?;
        disk::sync_folder(&staging_root)
    }

    /// Returns the directories in which to look for the committed metadata files, in order.
    pub fn resolve_file_directories(&self) -> Result<Vec<PathBuf>> {
        let staged = self.read_commit_record()?.map(|record| self.staged_files_path(record.area));
        Ok(staged.into_iter().chain([self.root.clone()]).collect())
    }
}

/// If `path` is a staged artifact, returns the documented path that it will replace.
pub(crate) fn find_committed_path(path: &Path) -> Option<PathBuf> {
    let artifact = RunArtifact::from_path(path)?;
    let staging_root = path.parent()?.parent().filter(|parent| parent.ends_with(STAGING_DIRECTORY))?;
    Some(RunLayout::new(staging_root.parent()?).artifact_path(artifact))
}

/// Returns the directories in which to look for each file of the artifact at `path`, in order.
///
/// A staged artifact overlays the committed one, as it holds only the files that changed. The list is empty for an
/// artifact that a committed transaction removes.
pub(super) fn resolve_search_path(path: &Path) -> Result<Vec<PathBuf>> {
    if let Some(committed_path) = find_committed_path(path) {
        return Ok(vec![path.to_owned(), committed_path]);
    }
    if let Some(layout) = RunLayout::find_parent(path)
        && let Some(record) = layout.read_commit_record()?
        && let Some(artifact) = layout.identify_artifact(path)
    {
        if record.removed.contains(&artifact) {
            return Ok(Vec::new());
        }
        if record.replaced.contains(&artifact) {
            return Ok(vec![layout.staged_artifact_path(record.area, artifact), path.to_owned()]);
        }
    }
    Ok(vec![path.to_owned()])
}

/// Rejects a write to a run directory, or to one of its artifacts, that a committed transaction would overwrite.
pub(super) fn ensure_no_pending_commit(path: &Path) -> Result<()> {
    let parent_layout = RunLayout::find_parent(path).filter(|layout| layout.identify_artifact(path).is_some());
    let layout = parent_layout.unwrap_or_else(|| RunLayout::new(path));
    if path.is_dir() && layout.read_commit_record()?.is_some() {
        return Err(Error::Invalid(format!(
            "{} has an unfinished commit; wait for the command that is writing it or, if that was interrupted, run it again",
            layout.root.display()
        )));
    }
    Ok(())
}
