//! A folder of files for other programs. No file takes its name until all of them are whole.

use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::Settings;
use super::ledger::Ledger;
use crate::error::{Error, IoContext, Result};
use crate::job::Job;
use crate::store::disk::{self, DiskFile, Stream};
use crate::store::run_layout::RUN_METADATA_FILE;
use crate::store::{Folder, Kind, RunLayout, RunMetadata};

pub(crate) struct Files<'a> {
    folder: Arc<Folder>,
    pub job: &'a Job<'a>,
    pub settings: Settings,
    /// The names that a spreadsheet would have run.
    pub escaped: u64,
    ours: Ledger,
    /// The registry as it will be, once [`compute_registry`](Self::compute_registry) has hashed the files.
    new_registry: Option<Ledger>,
    written: Vec<String>,
    withdrawn: Vec<String>,
    passed_over: Vec<String>,
}

/// A file being written.
pub(super) struct Out {
    pub stream: BufWriter<Stream>,
    file: DiskFile,
    /// Where it will be.
    pub path: PathBuf,
}

impl Out {
    pub fn finish(mut self) -> Result<()> {
        self.stream.flush().doing("write", &self.path)?;
        self.file.sync()
    }
}

impl<'a> Files<'a> {
    pub fn claim(path: &Path, settings: &Settings, job: &'a Job<'a>) -> Result<Self> {
        settings.narrow.check()?;
        Self::in_directory(Folder::claim(path, Kind::Output)?.into(), settings, job)
    }

    /// Writes files in a `directory` that the caller has locked.
    pub fn in_directory(directory: Arc<Folder>, settings: &Settings, job: &'a Job<'a>) -> Result<Self> {
        let mut registry = Ledger::read(directory.path())?;
        let layout = RunLayout::new(directory.path());
        // A copy of a run directory may lack the hidden registry. Its metadata lists the run's files too.
        if registry.is_none() && layout.has_metadata_file() {
            let restored = Ledger(layout.read_metadata()?.unwrap_or_default().files);
            restored.write(directory.path(), &directory)?;
            registry = Some(restored);
        }
        Ok(Self {
            folder: directory,
            job,
            settings: settings.clone(),
            escaped: 0,
            ours: registry.unwrap_or_default(),
            new_registry: None,
            written: Vec::new(),
            withdrawn: Vec::new(),
            passed_over: Vec::new(),
        })
    }

    /// Whether the file with this name before its ending is to be written.
    pub(super) fn wants(&mut self, stem: &str) -> bool {
        let is_wanted = self.settings.only.as_ref().is_none_or(|only| only == stem);
        self.passed_over.extend((!is_wanted).then(|| stem.into()));
        is_wanted
    }

    /// For drafts.
    pub(super) fn folder(&self) -> Arc<Folder> {
        self.folder.clone()
    }

    pub(super) fn path(&self) -> &Path {
        self.folder.path()
    }

    pub(super) fn create(&mut self, name: &str) -> Result<Out> {
        let path = self.folder.path().join(name);
        if !is_metadata(name) && !self.ours.has(name) && path.exists() {
            let problem = "is not a file that segmill wrote, and a result needs its name; move or rename it";
            return Err(Error::Invalid(format!("{} {problem}", path.display())));
        }
        let file = DiskFile::edit(&self.folder.work_path(name))?;
        self.written.push(name.into());
        Ok(Out { stream: BufWriter::with_capacity(256 << 10, file.stream()), file, path })
    }

    /// Writes the metadata of a run, with the digests of its files. No other file may be written after it.
    pub fn write_run_metadata(&mut self, mut metadata: RunMetadata) -> Result<()> {
        let mut registry = self.compute_registry()?;
        metadata.files = registry.0.clone();
        metadata.files.retain(|name, _| !is_metadata(name));
        for (name, content) in metadata.encode() {
            let mut file = self.create(name)?;
            file.stream.write_all(&content).doing("write", &file.path)?;
            file.finish()?;
            registry.set(name, &self.folder.work_path(name))?;
        }
        self.new_registry = Some(registry);
        Ok(())
    }

    /// Names a file that an earlier result may have had, and that would be stale beside this one.
    pub(super) fn withdraw(&mut self, name: String) {
        self.withdrawn.extend(Some(name).filter(|name| self.settings.only.is_none() && self.ours.has(name)));
    }

    /// The same for all that have not been written again, but for those that are `kept`.
    pub fn withdraw_others(&mut self, kept: &[&str]) {
        let is_stale = |name: &&String| {
            !self.written.contains(name)
                && !self.withdrawn.contains(name)
                && !kept.contains(&name.as_str())
                && !is_metadata(name)
        };
        let stale: Vec<_> = self.ours.names().filter(is_stale).cloned().collect();
        if !stale.is_empty() {
            let names = stale.join(", ");
            self.job.watch.note(&format!("Removed {names}, now out of date; `segmill export` writes them again."));
        }
        self.withdrawn.extend(stale);
    }

    /// Returns the registry with the written files, and without the withdrawn ones.
    fn compute_registry(&mut self) -> Result<Ledger> {
        if let Some(registry) = self.new_registry.take() {
            return Ok(registry);
        }
        let mut registry = self.ours.clone();
        self.withdrawn.iter().for_each(|name| registry.remove(name));
        self.written.iter().try_for_each(|name| registry.set(name, &self.folder.work_path(name)))?;
        Ok(registry)
    }

    /// Moves the written files and their registry to `staging_path`, durably, for [`install_files`].
    pub fn stage_in(&mut self, staging_path: &Path) -> Result<()> {
        let registry = self.compute_registry()?;
        disk::remove_directory(staging_path)?;
        disk::create_folder(staging_path)?;
        for name in &self.written {
            disk::rename(&self.folder.work_path(name), &staging_path.join(name))?;
        }
        registry.write(staging_path, &self.folder)
    }

    /// Reports the escaped names, and returns the paths of the files that are for the user.
    pub fn finish(&self) -> Vec<PathBuf> {
        note_escapes(self.escaped, self.job);
        self.written.iter().filter(|name| !is_metadata(name)).map(|name| self.folder.path().join(name)).collect()
    }

    /// Puts the files in place, and returns their paths.
    pub fn publish(mut self) -> Result<Vec<PathBuf>> {
        if let Some(only) = self.settings.only.as_ref().filter(|_| self.written.is_empty()) {
            return Err(Error::Invalid(format!("this export has no {only}, but {}", self.passed_over.join(", "))));
        }
        let registry = self.compute_registry()?;
        install_with_registry(&self.folder, &self.folder.work_path(""), &registry, self.job)?;
        Ok(self.finish())
    }
}

/// Whether the file `name` is for segmill itself, and not among the results.
fn is_metadata(name: &str) -> bool {
    name.starts_with('.') || name == RUN_METADATA_FILE
}

/// Moves the files that [`Files::stage_in`] put in `staging_path` to `directory`. It can be repeated after a crash.
pub(crate) fn install_files(directory: &Folder, staging_path: &Path, job: &Job) -> Result<()> {
    let registry =
        Ledger::read(staging_path)?.ok_or_else(|| Error::damaged(staging_path, "it has no list of its files"))?;
    install_with_registry(directory, staging_path, &registry, job)
}

/// Moves the files of `registry` that are in `source_path` to `directory`, and removes those that it no longer lists.
fn install_with_registry(directory: &Folder, source_path: &Path, registry: &Ledger, job: &Job) -> Result<()> {
    let path = directory.path();
    let old_registry = Ledger::read(path)?.unwrap_or_default();
    let pending: Vec<_> = registry.names().filter(|name| source_path.join(name).exists()).collect();
    let withdrawn: Vec<_> = old_registry.names().filter(|name| !registry.has(name)).collect();
    for name in pending.iter().chain(&withdrawn) {
        if old_registry.is_edited(path, name)? {
            set_aside(path, name, job)?;
        }
    }
    for file_path in withdrawn.iter().map(|name| path.join(name)).filter(|file_path| file_path.exists()) {
        std::fs::remove_file(&file_path).doing("remove", &file_path)?;
    }
    // It is written first, or a crash could leave a file of segmill's that it does not list.
    let interim_registry = registry.or(&old_registry);
    interim_registry.write(path, directory)?;
    for name in pending {
        disk::rename(&source_path.join(name), &path.join(name))?;
    }
    disk::sync_folder(path)?;
    if interim_registry != *registry {
        registry.write(path, directory)?;
    }
    Ok(())
}

/// Renames the table `name` in `directory`, which the user has edited.
fn set_aside(directory: &Path, name: &str, job: &Job) -> Result<()> {
    let stem = name.trim_end_matches(".csv");
    let mut candidates = (1..).map(|number| directory.join(format!("{stem}.edited-{number}.csv")));
    let new_path = candidates.find(|path| !path.exists()).expect("the numbers have no end");
    job.watch.note(&format!("{name} has been edited, so it is kept as {}.", new_path.display()));
    disk::rename(&directory.join(name), &new_path)
}

pub(super) fn note_escapes(escaped: u64, job: &Job) {
    if escaped > 0 {
        let fields = crate::text::counted(escaped, "field") + if escaped == 1 { " has" } else { " have" };
        job.watch.note(&format!(
            "A spreadsheet would run some names as formulas, so {fields} a ' in front. --exact leaves them as they are."
        ));
    }
}
