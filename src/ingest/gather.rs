//! From the paths that were named to the files that are read.

use std::collections::{BTreeSet, HashSet};
use std::fs::Metadata;
use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::input::snapshot::{FileSnapshot, GrowthPolicy};
use super::{Input, Settings};
use crate::error::{Error, Result};
use crate::job::Job;
use crate::store::{Kind, system};

/// A snapshot, with its reference counts and the allocation of its magic bytes.
const SNAPSHOT_BYTES: usize = size_of::<FileSnapshot>() + 64;

pub(super) struct Gathered {
    /// Each regular file is an [`Input::Listed`].
    pub logs: Vec<Input>,
    /// It changes whenever a log, its vocabulary or its labels do. With a pipe among them there is none, and the import
    /// cannot be resumed or reused.
    pub fingerprint: Option<u64>,
}

impl Gathered {
    pub fn can_be_read_again(&self, job: &Job) -> bool {
        self.fingerprint.is_some() || self.logs == [Input::Frame] && job.frame.is_some_and(|own| own.is_repeatable())
    }

    pub fn memory(&self) -> usize {
        self.logs.iter().map(|log| 3 * size_of::<Input>() + SNAPSHOT_BYTES + log.to_string().len()).sum()
    }
}

/// Puts its files in the place of each folder, and checks that all exist.
pub(super) fn gather(named: &[Input], settings: &Settings, job: &Job) -> Result<Gathered> {
    // A file that a flag names may lie in a folder of logs, and is none of them.
    let lists = settings.exclude_items.iter().chain(&settings.exclude_users).map(PathBuf::from);
    let flagged = places(lists.chain(settings.pseudonymise.clone()).chain(settings.label_file()));
    let mut logs = Vec::new();
    for input in named {
        match input {
            Input::File(path) if path.is_dir() => {
                logs.extend(files_in(path, job)?.into_iter().filter(|log| !is_among(log, &flagged)))
            }
            _ => logs.push(input.clone()),
        }
    }
    let vocabularies: BTreeSet<_> = logs.iter().filter_map(|log| vocabulary_of(log, settings)).collect();
    let their_places = places(vocabularies.iter().cloned());
    logs.retain(|log| !is_among(log, &their_places));
    if logs.is_empty() {
        return Err(Error::Invalid("there is no file to import".into()));
    }

    let mut companions: Vec<_> = vocabularies.into_iter().chain(settings.label_file()).map(Input::File).collect();
    let (mut seen, mut fingerprint) = (HashSet::new(), Some(0));
    let log_count = logs.len();
    for (number, input) in logs.iter_mut().chain(&mut companions).enumerate() {
        let about = about(input)?;
        if number < log_count && !seen.insert(place(input)) {
            return Err(Error::input(input, None, "this input is named twice, which would count its rows twice"));
        }
        if let (Some(path), Some(metadata)) = (input.path(), &about)
            && number < log_count
            && metadata.is_file()
        {
            let snapshot = FileSnapshot::new(path, metadata, GrowthPolicy::Allow);
            *input = Input::Listed(snapshot.map_err(|error| input.unreadable(None, error))?);
        }
        let own =
            about.filter(Metadata::is_file).map(|own| format!("{:?}", (system::stamp(&own), input.telling_parts())));
        fingerprint = fingerprint.zip(own).map(|(before, own)| xxh3_64_with_seed(own.as_bytes(), before));
    }
    Ok(Gathered { logs, fingerprint })
}

fn places(paths: impl Iterator<Item = PathBuf>) -> HashSet<(u64, u64)> {
    paths.filter_map(|path| place(&Input::File(path))).collect()
}

fn is_among(input: &Input, places: &HashSet<(u64, u64)>) -> bool {
    !places.is_empty() && place(input).is_some_and(|own| places.contains(&own))
}

fn about(input: &Input) -> Result<Option<Metadata>> {
    let Some(path) = input.path() else { return Ok(None) };
    path.metadata().map(Some).map_err(|error| input.unreadable(None, error))
}

fn place(input: &Input) -> Option<(u64, u64)> {
    let path = input.path()?;
    Some(system::identity(path, &path.metadata().ok()?))
}

/// In the order of their paths, without what describes the data, and without segmill's own folders.
fn files_in(folder: &Path, job: &Job) -> Result<Vec<Input>> {
    let refuse = |problem: &str| Err(Error::input(folder.display(), None, problem));
    if Kind::of_folder(folder).is_some() {
        return refuse("this is a folder that segmill wrote, and no log");
    }
    let is_wanted = |entry: &DirEntry| {
        let name = entry.file_name().to_string_lossy().to_lowercase();
        let is_litter =
            name.starts_with('.') || name.starts_with("~$") || matches!(&name[..], "thumbs.db" | "_success");
        let is_about = name.starts_with('_')
            || name.ends_with(".md")
            || matches!(name.trim_end_matches(".txt"), "readme" | "license" | "licence");
        if entry.depth() > 0 && is_about && !is_litter {
            job.watch.note(&format!("{} is passed over, as no log; name it to have it read.", entry.path().display()));
        }
        entry.depth() == 0 || !(is_litter || is_about || Kind::of_folder(entry.path()).is_some())
    };
    let mut files = Vec::new();
    for entry in WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter().filter_entry(is_wanted) {
        let entry = entry.map_err(|error| Error::input(folder.display(), None, error))?;
        if entry.file_type().is_file() {
            files.push(Input::File(entry.into_path()));
        } else if entry.path().join("_delta_log").is_dir() {
            return refuse("this holds a Delta table, whose files include deleted rows; export it as Parquet first");
        }
    }
    if files.is_empty() { refuse("the folder has no files") } else { Ok(files) }
}

/// The file that names a matrix's columns: the given one, `vocab.kos.txt` for `docword.kos.txt.gz`, or `ap.vocab`
/// for `ap.ldac`.
pub(super) fn vocabulary_of(log: &Input, settings: &Settings) -> Option<PathBuf> {
    let beside = || {
        let path = log.path()?;
        let name = path.file_name()?.to_str()?;
        let plain = [".gz", ".zst", ".bz2", ".xz"].iter().find_map(|ending| name.strip_suffix(ending)).unwrap_or(name);
        let names = match (name.strip_prefix("docword"), plain.strip_suffix(".ldac").or(plain.strip_suffix(".lda-c"))) {
            (Some(rest), _) => vec![format!("vocab{rest}"), plain.replacen("docword", "vocab", 1)],
            (None, Some(stem)) => vec![format!("{plain}.vocab"), format!("{stem}.vocab"), format!("{stem}.tokens")],
            (None, None) => return None,
        };
        names.into_iter().map(|name| path.with_file_name(name)).find(|path| path.is_file())
    };
    settings.vocabulary.clone().or_else(beside)
}
