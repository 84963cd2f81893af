//! `verify`: checks every checksum of a dataset, a model or a run directory, and that all of its content loads.

use std::path::Path;

use crate::dataset::{Dataset, PrivacyPolicy};
use crate::error::Result;
use crate::job::Job;
use crate::model::Model;
use crate::store::{Kind, RunArtifact, RunLayout, Stored};

/// What [`verify`] has checked.
pub struct Verified {
    /// `None` for a run directory.
    pub kind: Option<Kind>,
    pub file_count: usize,
    pub bytes: u64,
}

/// Checks the dataset, the model or the run directory at `path`.
///
/// # Errors
/// Returns [`Error::Damaged`](crate::Error::Damaged), which names the first file that is corrupt or missing.
pub fn verify(path: &Path, job: &Job) -> Result<Verified> {
    let mut artifacts = vec![Stored::open_either(path)?];
    let mut verified = Verified { kind: Some(artifacts[0].kind()), file_count: 0, bytes: 0 };
    if let Some(layout) = RunLayout::find(path) {
        verified.kind = None;
        layout.read_metadata()?;
        for artifact in [RunArtifact::Dataset, RunArtifact::Reduced, RunArtifact::Previous] {
            artifacts.extend(Stored::open_if_exists(&layout.artifact_path(artifact))?);
        }
    }
    for stored in artifacts {
        stored.verify(job)?;
        verified.file_count += stored.file_count();
        verified.bytes += stored.bytes();
        ensure_loadable(stored)?;
    }
    Ok(verified)
}

/// Parses the summary and every file of JSON.
fn ensure_loadable(stored: Stored) -> Result<()> {
    PrivacyPolicy::load(&stored)?;
    if stored.kind() == Kind::Dataset {
        return Dataset::from_stored(stored)?.trails().map(drop);
    }
    let model = Model::from_stored(stored)?;
    model.trails()?;
    model.changes()?;
    model.segments().iter().try_for_each(|segment| model.description(segment).map(drop))
}
