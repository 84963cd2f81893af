//! Reading a finished folder.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use rayon::prelude::*;
use serde::de::DeserializeOwned;

use super::manifest::{self, MANIFEST, Manifest};
use super::run_layout::{self, RUN_METADATA_FILE};
use super::{Kind, RunArtifact, RunLayout, Sealed, Source, disk};
use crate::error::{Error, Result};
use crate::job::{Job, Unit};

/// A dataset or model with all its files open, so that it stays whole even if a writer replaces it.
#[derive(Clone)]
pub struct Stored {
    path: PathBuf,
    pub(super) manifest: Manifest,
    files: BTreeMap<String, Arc<Sealed>>,
    run: Option<Arc<RunContext>>,
}

/// The run directory that contains an artifact.
pub(crate) struct RunContext {
    pub layout: RunLayout,
    /// `None` for a directory that the user has added to the run's.
    pub artifact: Option<RunArtifact>,
    /// For a model, the run's datasets as of the same commit.
    datasets: Vec<(RunArtifact, Stored)>,
}

impl RunContext {
    /// Returns the run's `artifact`, or `None` if the user has removed its directory.
    pub fn open_artifact(&self, artifact: RunArtifact) -> Result<Option<Stored>> {
        match self.datasets.iter().find(|(opened, _)| *opened == artifact) {
            Some((_, stored)) => Ok(Some(stored.clone())),
            None => Stored::open_if_exists(&self.layout.artifact_path(artifact)),
        }
    }
}

impl Stored {
    pub fn open(path: &Path) -> Result<Self> {
        let mut manifest = read_manifest(path)?;
        loop {
            let result = Self::open_files(path, manifest.clone());
            if result.as_ref().is_ok_and(|stored| stored.run().is_none_or(|run| run.datasets.is_empty())) {
                return result;
            }
            // A writer may have committed since the manifest was read, and removed its files or replaced the datasets.
            let latest = read_manifest(path)?;
            if latest.files == manifest.files && latest.summary.get() == manifest.summary.get() {
                return result;
            }
            manifest = latest;
        }
    }

    fn open_files(path: &Path, manifest: Manifest) -> Result<Self> {
        let search_path = run_layout::resolve_search_path(path)?;
        let mut files = BTreeMap::new();
        for (file_key, &seal) in &manifest.files {
            let name = manifest::file_name(file_key, seal);
            let open_in = |directory: &PathBuf| Sealed::open_if_exists(&directory.join(&name), seal).transpose();
            let missing_file_error = || Err(Error::damaged(&path.join(&name), "the file is missing"));
            let file = search_path.iter().find_map(open_in).unwrap_or_else(missing_file_error)?;
            files.insert(file_key.clone(), Arc::new(file));
        }
        let run = RunLayout::find_parent(path).map(|layout| {
            let artifact = layout.identify_artifact(path);
            let mut datasets = Vec::new();
            if manifest.kind == Kind::Model && artifact.is_none_or(|artifact| artifact.kind() == Kind::Model) {
                for dataset_artifact in [RunArtifact::Dataset, RunArtifact::Reduced] {
                    // Most uses of a model need no dataset. For the others, `open_artifact` reports the error.
                    if let Ok(dataset) = Self::open(&layout.artifact_path(dataset_artifact)) {
                        datasets.push((dataset_artifact, dataset));
                    }
                }
            }
            Arc::new(RunContext { layout, artifact, datasets })
        });
        Ok(Self { path: path.to_owned(), manifest, files, run })
    }

    /// Returns `None` if `path` has neither a manifest nor a data file, and otherwise opens it.
    pub(crate) fn open_if_exists(path: &Path) -> Result<Option<Self>> {
        let search_path = run_layout::resolve_search_path(path)?;
        if search_path.iter().any(|directory| directory.join(MANIFEST).exists()) {
            return Self::open(path).map(Some);
        }
        if !search_path.is_empty()
            && path.is_dir()
            && disk::names_in(path)?.iter().any(|name| manifest::is_file_name(name))
        {
            return Err(Error::damaged(&path.join(MANIFEST), "the file is missing"));
        }
        Ok(None)
    }

    /// Opens an artifact of one `kind`. A run directory stands for its dataset or its model.
    pub fn open_as(path: &Path, kind: Kind) -> Result<Self> {
        let artifact = if kind == Kind::Dataset { RunArtifact::Dataset } else { RunArtifact::Model };
        let stored = Self::open_in_run(path, artifact)?;
        stored.expect(kind)?;
        Ok(stored)
    }

    /// Opens a dataset or a model. A run directory stands for its model.
    pub fn open_either(path: &Path) -> Result<Self> {
        Self::open_in_run(path, RunArtifact::Model)
    }

    fn open_in_run(path: &Path, artifact: RunArtifact) -> Result<Self> {
        match RunLayout::find(path) {
            Some(layout) => Self::open(&layout.artifact_path(artifact)),
            None => Self::open(path),
        }
    }

    /// Whether `path` is for [`open`](Self::open), and no log. A copy of a folder may lack its hidden marker.
    pub(crate) fn is_meant_by(path: &Path) -> bool {
        Kind::of_folder(path).is_some() || path.join(MANIFEST).exists() || RunLayout::find(path).is_some()
    }

    /// The run directory that contains it.
    pub(crate) fn run(&self) -> Option<&RunContext> {
        self.run.as_deref()
    }

    /// Returns it without its run directory, for a transaction that reuses it in a new result.
    pub(crate) fn detach_from_run(self) -> Self {
        Self { run: None, ..self }
    }

    /// The files whose roles begin with `prefix`, as a folder of their own. Its summary is in the file `summary`.
    pub(crate) fn part(&self, prefix: &str) -> Result<Option<Self>> {
        let Some(summary) = self.json(&format!("{prefix}summary"))? else { return Ok(None) };
        let own = |(role, file): (&String, &Arc<Sealed>)| Some((role.strip_prefix(prefix)?.to_owned(), file.clone()));
        let files: BTreeMap<_, _> = self.files.iter().filter_map(own).collect();
        let seals = files.iter().map(|(role, file)| (role.clone(), file.seal())).collect();
        Ok(Some(Self {
            path: self.path.clone(),
            manifest: Manifest { kind: self.kind(), summary, files: seals },
            files,
            run: None,
        }))
    }

    pub(crate) fn summary_text(&self) -> &str {
        self.manifest.summary.get()
    }

    pub(crate) fn expect(&self, kind: Kind) -> Result<()> {
        if self.kind() == kind {
            return Ok(());
        }
        Err(Error::Invalid(format!("{} is a {}, and a {kind} is needed here", self.path.display(), self.kind())))
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Whether `path` is this same folder, under any name.
    pub(crate) fn is_at(&self, path: &Path) -> bool {
        disk::is_same_path(&self.path, path)
    }

    pub fn kind(&self) -> Kind {
        self.manifest.kind
    }

    /// A hash of the whole content, but for the notes.
    pub fn identity(&self) -> u64 {
        self.manifest.identity()
    }

    /// Returns the provenance that release 0.1.0 wrote in the marker, if that marker is of this content.
    pub(crate) fn origin(&self) -> Result<Option<String>> {
        let path = self.find_marker_path();
        let Some(bytes) = disk::read_if_exists(&path)? else { return Ok(None) };
        let text = String::from_utf8(bytes).map_err(|error| Error::damaged(&path, error))?;
        let suffix = format!(" {:016x}", self.identity());
        let lines =
            text.split_once('\n').filter(|(stamp, provenance)| stamp.ends_with(&suffix) && !provenance.is_empty());
        Ok(lines.map(|(_, provenance)| provenance.to_owned()))
    }

    /// The path of the hidden marker in the committed directory.
    pub(crate) fn find_marker_path(&self) -> PathBuf {
        run_layout::find_committed_path(&self.path).as_ref().unwrap_or(&self.path).join(self.kind().marker())
    }

    /// A hash of the whole content with its labels, and without the privacy annotations.
    pub(crate) fn digest(&self) -> u64 {
        let mut manifest = self.manifest.clone();
        manifest.files.retain(|file_key, _| !manifest::is_privacy_file_key(file_key));
        xxhash_rust::xxh3::xxh3_64(&manifest::encode(&manifest))
    }

    /// A file, with its length.
    pub(crate) fn source(&self, role: &str) -> Option<(&dyn Source, u64)> {
        self.files.get(role).map(|file| (&**file as _, file.len()))
    }

    pub(crate) fn roles(&self) -> impl Iterator<Item = &str> {
        self.files.keys().map(String::as_str)
    }

    /// Refuses to write a result over this folder, which is being read.
    pub(crate) fn expect_other_than(&self, out: &Path) -> Result<()> {
        let committed_path = run_layout::find_committed_path(out);
        let out = committed_path.as_deref().unwrap_or(out);
        let problem = || format!("{} is being read, and would be replaced; choose another folder", out.display());
        if self.is_at(out) { Err(Error::Invalid(problem())) } else { Ok(()) }
    }

    pub fn file_count(&self) -> usize {
        self.files.len()
    }

    pub fn bytes(&self) -> u64 {
        self.files.values().map(|file| file.seal().file_len()).sum()
    }

    pub(crate) fn summary<T: DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_str(self.manifest.summary.get())
            .map_err(|error| Error::damaged(&self.path.join(MANIFEST), error))
    }

    pub(crate) fn file(&self, role: &str) -> Result<Arc<Sealed>> {
        let missing = || Error::damaged(&self.path.join(MANIFEST), format!("it names no {role} file"));
        self.optional_file(role).ok_or_else(missing)
    }

    pub(crate) fn optional_file(&self, role: &str) -> Option<Arc<Sealed>> {
        self.files.get(role).cloned()
    }

    /// The content of a file of JSON, if there is one.
    pub(crate) fn json<T: DeserializeOwned>(&self, role: &str) -> Result<Option<T>> {
        let read = |file: Arc<Sealed>| {
            serde_json::from_slice(&file.to_vec()?).map_err(|error| Error::damaged(file.path(), error))
        };
        self.optional_file(role).map(read).transpose()
    }

    /// A file that [`Folder::annotate`](super::Folder::annotate) added.
    pub(crate) fn note(&self, name: &str) -> Option<Arc<Sealed>> {
        self.optional_file(&manifest::note_role(name))
    }

    /// Checks every checksum.
    pub fn verify(&self, job: &Job) -> Result<()> {
        job.watch.stage(&format!("Checking {}", self.path.display()), Some(self.bytes()), Unit::Bytes);
        let done = AtomicU64::new(0);
        // Side by side, so that the disk does not wait while each small file is started.
        self.files.par_iter().try_for_each(|(_, file)| {
            file.verify(|bytes| {
                job.watch.reached(done.fetch_add(bytes as u64, Relaxed));
                job.stop_if_asked()
            })
        })
    }

    /// The path of a file that has been checked, and where its payload begins.
    pub(crate) fn locate(&self, role: &str, job: &Job) -> Result<(PathBuf, usize)> {
        let file = self.file(role)?;
        file.verify(|_| job.stop_if_asked()).map(|()| (file.path().into(), super::sealed::HEADER))
    }

    /// Drops the files from the system's cache, so that the next read is cold.
    pub fn evict(&self) {
        self.files.values().for_each(|file| file.evict());
    }
}

fn read_manifest(folder: &Path) -> Result<Manifest> {
    loop {
        let search_path = run_layout::resolve_search_path(folder)?;
        let file = disk::read_first(&search_path, Path::new(MANIFEST))?;
        // Once its commit is complete, a staging directory may receive the next transaction's uncommitted manifest.
        if search_path.len() > 1 && run_layout::resolve_search_path(folder)? != search_path {
            continue;
        }
        return match file {
            Some((path, text)) => manifest::decode(&text, &path),
            None => Err(describe_missing_manifest(folder)),
        };
    }
}

fn describe_missing_manifest(folder: &Path) -> Error {
    let marked = Kind::of_folder(folder);
    let problem = if matches!(marked, Some(Kind::Dataset | Kind::Model)) {
        "is not finished (it has no manifest.json); run the command that makes it again, and it will go on"
    } else if RunLayout::new(folder).has_run_results() && RunLayout::find(folder).is_none() {
        &format!(
            "is a copy of a run directory that has neither {RUN_METADATA_FILE} nor {}; copy its hidden files too",
            Kind::Output.marker()
        )
    } else if marked.is_some() && RunLayout::new(folder).staging_root().exists() {
        "has no finished run; run the same command again, and it will resume"
    } else if marked.is_some() {
        "is an output folder; name the dataset or the model inside it"
    } else if folder.is_dir() {
        "is not a dataset or a model: it has no manifest.json"
    } else if folder.exists() {
        "is a file, not a dataset or a model; `segmill import` makes a dataset from a log"
    } else {
        "does not exist"
    };
    Error::Invalid(format!("{} {problem}", folder.display()))
}
