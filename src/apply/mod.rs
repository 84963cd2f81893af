//! Putting a fitted model to use.

pub mod assign;
pub mod audience;
pub mod evaluate;
pub mod expand;
mod history;
pub mod label;
mod listed;
pub mod map;
pub mod recommend;
mod scan;
pub mod similar;

use std::path::{Path, PathBuf};

use listed::Listed;

use crate::dataset::{Dataset, Names, PrivacyPolicy, Scope};
use crate::error::{Error, Result};
use crate::flags::check_range;
use crate::ingest::{self, ExcludedUsers, ImportRequest, Input};
use crate::job::Job;
use crate::model::Model;
use crate::store::{Folder, MIB, RunArtifact, Stored};
use crate::text::{count, counted};

/// The longest list for one user or item.
pub const MOST_LISTED: u32 = 1000;

/// Parts of a file's name that show it to be no list of baskets.
const TABLES: [&str; 6] = [".csv", ".tsv", ".json", ".parquet", ".npz", crate::FRAME];

fn check_top(top: u32) -> Result<usize> {
    check_range("top", top, 1..=MOST_LISTED).map(|()| top as usize)
}

/// Opens a dataset to use with `model`, whose policy it must follow within `scope`. `request` has the command's flags.
fn open_compatible_dataset(model: &Model, path: &Path, scope: Scope, request: ImportRequest) -> Result<Dataset> {
    let dataset = if scope == Scope::Users { Dataset::open_whole(path)? } else { Dataset::open(path)? };
    if dataset.summary().cleaning.key_fingerprint != model.summary().cleaning.key_fingerprint {
        let (path, model) = (path.display(), model.stored().path().display());
        return Err(Error::Invalid(format!(
            "{path} and {model} differ in --pseudonymise; import the log again, with --like {model}"
        )));
    }
    let dataset_policy = request.apply_flags(dataset.load_privacy_policy()?);
    PrivacyPolicy::load(model.stored())?.enforce(&dataset_policy, scope, "")?;
    Ok(dataset)
}

/// Returns the events at `paths` under the policy of `model`, without the users that `flags` exclude.
///
/// They are one dataset, or else logs, which are cleaned like the model's and imported at `work_path`.
fn load_events(
    paths: &[PathBuf],
    model: &Model,
    flags: &ingest::Settings,
    work_path: &Path,
    job: &Job,
) -> Result<Dataset> {
    if let [path] = paths
        && Stored::is_meant_by(path)
    {
        flags.ensure_applicable_to_dataset(model.stored())?;
        let excluded_users = ExcludedUsers::load(flags, job)?;
        let request = ImportRequest { excluded_users: Some(&excluded_users), ..ImportRequest::new(flags) };
        let dataset = open_compatible_dataset(model, path, Scope::Users, request)?;
        return excluded_users.remove_from(dataset, work_path, job);
    }
    import_logs(paths, model, flags, work_path, job)
}

/// Imports the logs at `paths` under the policy of `model`, cleaned like its own unless `flags` has `--like`.
fn import_logs(
    paths: &[PathBuf],
    model: &Model,
    flags: &ingest::Settings,
    work_path: &Path,
    job: &Job,
) -> Result<Dataset> {
    let inputs: Vec<_> = paths.iter().map(Input::from).collect();
    let policy = PrivacyPolicy::load(model.stored())?;
    let settings = flags.or_like(model.stored());
    ingest::import_requested(
        &inputs,
        work_path,
        ImportRequest { policy: Some(&policy), ..ImportRequest::new(&settings) },
        job,
    )
}

/// Returns the visits of the new users at `paths`, as [`load_events`] does, and reports the rows that were left out.
fn visits(paths: &[PathBuf], model: &Model, given: &ingest::Settings, folder: &Folder, job: &Job) -> Result<Dataset> {
    let dataset = load_events(paths, model, given, &folder.path().join("visits"), job)?;
    if matches!(paths, [path] if Stored::is_meant_by(path)) {
        return Ok(dataset);
    }
    // Short baskets look like pairs of a user and an item.
    let is_table = |path: &PathBuf| TABLES.iter().any(|ending| path.to_string_lossy().to_lowercase().contains(ending));
    let is_told = given.format.is_some() || given.user.is_some() || given.item.is_some() || paths.iter().all(is_table);
    if model.summary().cleaning.numbers_users && !dataset.summary().cleaning.numbers_users && !is_told {
        let problem = "the model's users are lines of items, and this input may be such lines or a table";
        let advice = "pass --format baskets if a line has only items, or --format csv if it begins with a user";
        return Err(Error::Invalid(format!("{problem}; {advice}")));
    }
    let rows = &dataset.summary().rows;
    if rows.used < rows.read {
        job.watch.note(&format!(
            "Left out {} of {}: {}.",
            count(rows.read - rows.used),
            counted(rows.read, "row"),
            rows.reasons()
        ));
    }
    Ok(dataset)
}

/// For each of `names`, its id in `other`. `held` is the memory that the caller has in use.
fn ids_in(names: &Names, other: &Names, held: usize, job: &Job) -> Result<Vec<u32>> {
    let needed = held + 4 * names.len() as usize + 4 * MIB;
    let room = job.memory.after(needed, || format!("matching {} names", count(names.len())))?;
    names.ids_in(other, room + 2 * MIB, job)
}

/// Returns the dataset of the run directory that contains `model`, as of the commit at which the model was opened.
fn open_run_dataset(model: &Model) -> Result<Option<Dataset>> {
    let Some(run) = model.stored().run() else { return Ok(None) };
    run.open_artifact(RunArtifact::Dataset)?.map(Dataset::from_stored).transpose()
}
