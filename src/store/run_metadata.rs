//! The metadata of a run directory: what `label`, `report` and the next run need to know of the last one.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::run_layout::{RUN_INPUTS_FILE, RUN_METADATA_FILE, RunArtifact, RunLayout};
use super::{Stored, disk, manifest};
use crate::error::{Error, Result};

/// In a run directory of release 0.1.0, the marker of `previous` has this text if the run wrote that model.
const LEGACY_PREVIOUS_PROVENANCE: &str = "the model before this run's";

/// The values of `--since` and `--until`.
pub(crate) type Period = [Option<String>; 2];

/// The content of [`RUN_METADATA_FILE`]. It depends on the results alone, and not on the form of the input.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct RunMetadata {
    /// The command line that the report shows, without paths.
    pub command: Option<String>,
    /// The content hash of the model that `command` produced.
    #[serde(with = "manifest::hex")]
    pub model_hash: u64,
    /// The hash of the model, with its labels, that the tables describe.
    #[serde(with = "manifest::hex")]
    pub labelled_model_hash: u64,
    /// The content hash of `previous` if the run wrote that model, and otherwise 0.
    #[serde(with = "manifest::hex")]
    pub previous_model_hash: u64,
    /// The value of `--exact`.
    pub exact: bool,
    pub period: Period,
    /// The files that segmill wrote, each CSV file with its digest, for a copy that lacks the hidden registry.
    pub files: BTreeMap<String, Vec<String>>,
    /// Identifies the input files by inode and time. It means nothing in a copy, so it is in [`RUN_INPUTS_FILE`].
    #[serde(skip)]
    pub input_stamp: Option<u64>,
}

#[derive(Serialize, Deserialize)]
struct InputsFile {
    input_stamp: Option<u64>,
}

/// [`RUN_INPUTS_FILE`] as release 0.1.0 wrote it, with no checksum.
#[derive(Deserialize)]
pub(crate) struct LegacyRunMetadata {
    command: Option<String>,
    model: u64,
    #[serde(default)]
    labelled: u64,
    exact: bool,
    pub min_visitors: u32,
    inputs: Option<LegacyInputs>,
}

#[derive(Deserialize)]
struct LegacyInputs {
    fingerprint: u64,
    period: Period,
}

/// The metadata file that a directory has.
enum MetadataFile {
    Current(RunMetadata),
    Legacy(LegacyRunMetadata),
}

impl RunMetadata {
    /// Returns the name and the content of each of its two files.
    pub fn encode(&self) -> [(&'static str, Vec<u8>); 2] {
        let inputs = InputsFile { input_stamp: self.input_stamp };
        [(RUN_METADATA_FILE, manifest::encode(self)), (RUN_INPUTS_FILE, manifest::encode(&inputs))]
    }
}

impl RunLayout {
    /// Returns the metadata of the last committed run, or `None` if no run has finished in this directory.
    ///
    /// # Errors
    /// Returns [`Error::Damaged`] if a metadata file is corrupt, or is missing beside a run's results.
    pub fn read_metadata(&self) -> Result<Option<RunMetadata>> {
        let legacy = match self.read_metadata_file()? {
            None => return Ok(None),
            Some(MetadataFile::Legacy(legacy)) => legacy,
            Some(MetadataFile::Current(mut metadata)) => {
                if let Some((path, bytes)) = self.read_committed_file(RUN_INPUTS_FILE)? {
                    metadata.input_stamp = manifest::decode::<InputsFile>(&bytes, &path)?.input_stamp;
                }
                return Ok(Some(metadata));
            }
        };
        let mut previous_model_hash = 0;
        if let Some(previous) = Stored::open_if_exists(&self.artifact_path(RunArtifact::Previous))?
            && previous.origin()?.is_some_and(|provenance| provenance == LEGACY_PREVIOUS_PROVENANCE)
        {
            previous_model_hash = previous.identity();
        }
        Ok(Some(RunMetadata {
            command: legacy.command,
            model_hash: legacy.model,
            labelled_model_hash: legacy.labelled,
            previous_model_hash,
            exact: legacy.exact,
            input_stamp: legacy.inputs.as_ref().map(|inputs| inputs.fingerprint),
            period: legacy.inputs.map(|inputs| inputs.period).unwrap_or_default(),
            files: BTreeMap::new(),
        }))
    }

    /// Returns the metadata of a directory from release 0.1.0, whose artifacts do not hold their whole privacy policy.
    pub fn read_legacy_metadata(&self) -> Result<Option<LegacyRunMetadata>> {
        Ok(match self.read_metadata_file()? {
            Some(MetadataFile::Legacy(legacy)) => Some(legacy),
            Some(MetadataFile::Current(_)) | None => None,
        })
    }

    fn read_metadata_file(&self) -> Result<Option<MetadataFile>> {
        // Read first: once a commit has replaced this file, the other one exists.
        let inputs_file = self.read_committed_file(RUN_INPUTS_FILE)?;
        if let Some((path, bytes)) = self.read_committed_file(RUN_METADATA_FILE)? {
            return manifest::decode(&bytes, &path).map(MetadataFile::Current).map(Some);
        }
        let missing_file_error = || Error::damaged(&self.root().join(RUN_METADATA_FILE), "the file is missing");
        match inputs_file {
            None if self.has_run_results() => Err(missing_file_error()),
            None => Ok(None),
            Some((path, bytes)) => match serde_json::from_slice(&bytes) {
                Ok(legacy) => Ok(Some(MetadataFile::Legacy(legacy))),
                Err(_) if manifest::decode::<InputsFile>(&bytes, &path).is_ok() => Err(missing_file_error()),
                Err(error) => Err(Error::damaged(&path, error)),
            },
        }
    }

    fn read_committed_file(&self, name: &str) -> Result<Option<(PathBuf, Vec<u8>)>> {
        disk::read_first(&self.resolve_file_directories()?, Path::new(name))
    }
}
