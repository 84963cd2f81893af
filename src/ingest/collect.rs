//! One dataset from logs and datasets together.

use std::path::Path;

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::merge::merge_like;
use super::{Cleaner, ExcludedUsers, ImportRequest, Input, Precedent, Settings, gather, import_requested};
use crate::dataset::{Dataset, Reading};
use crate::error::{Error, Result};
use crate::job::Job;
use crate::store::{Kind, Stored, disk};

/// Each dataset alone, and the logs between two together.
fn groups(inputs: &[Input]) -> impl Iterator<Item = &[Input]> {
    inputs.chunk_by(|a, b| a.dataset().or(b.dataset()).is_none())
}

/// Refuses the flags that would seem to choose among a dataset's rows.
fn expect_no_choice(settings: &Settings, has_logs: bool, job: &Job) -> Result<()> {
    let is_choosing = settings.since.is_some() || settings.until.is_some() || settings.has_conditions();
    let choosing = "--since, --until and --where choose among the rows of logs, and a dataset counts whole";
    match (is_choosing, has_logs) {
        (true, false) => return Err(Error::Invalid(format!("{choosing}; name only the datasets that you want"))),
        (true, true) => job.watch.note(&format!("{choosing}.")),
        (false, _) => {}
    }
    Ok(())
}

/// Writes the sum of `inputs` to `out`, without the excluded users.
///
/// Logs that come with datasets are cleaned like the first dataset. They, and the datasets that have excluded users,
/// are written below `work_directory`, which remains only if the work is interrupted.
pub(crate) fn collect(
    inputs: &[Input],
    out: &Path,
    work_directory: &Path,
    request: ImportRequest,
    excluded_users: &ExcludedUsers,
    job: &Job,
) -> Result<Dataset> {
    let request = ImportRequest { excluded_users: Some(excluded_users), ..request };
    let Some(first_path) = inputs.iter().find_map(Input::dataset) else {
        return import_requested(inputs, out, request, job);
    };
    for path in inputs.iter().filter_map(Input::dataset) {
        Stored::open_as(path, Kind::Dataset)?.expect_other_than(out)?;
    }
    let first = Stored::open_as(first_path, Kind::Dataset)?;
    let like_first = Precedent { reading: Reading::of(&first)?, advice: "import them with the same flags".into() };
    let settings = &request.settings.or_like(&first);
    let log_request = ImportRequest { settings, precedent: Some(&like_first), ..request };
    expect_no_choice(settings, inputs.iter().any(|input| input.dataset().is_none()), job)?;
    Precedent { reading: like_first.reading.clone(), advice: "a dataset cannot be cleaned again".into() }
        .expect_of_flags(&job.hushed(|job| Cleaner::new(log_request, true, job))?)?;
    let merge_parts = || {
        let mut paths = Vec::new();
        let mut descriptions = Vec::new();
        for (index, group) in groups(inputs).enumerate() {
            let part_path = work_directory.join(index.to_string());
            let part = match group[0].dataset() {
                Some(path) => excluded_users.remove_from(Dataset::open_whole(path)?, &part_path, job)?,
                None => import_requested(group, &part_path, log_request, job)?,
            };
            paths.push(part.stored().path().to_owned());
            descriptions.push(format!("{}{}", group[0], if group.len() > 1 { ", or a log after it," } else { "" }));
        }
        merge_like(&paths, &descriptions, out, request, job)
    };
    disk::clear_unless_resumable(work_directory, merge_parts())
}

/// What a message calls the file behind each of the collected dataset's trails.
pub(crate) fn file_names(inputs: &[Input], settings: &Settings, job: &Job) -> Result<Vec<String>> {
    let mut names = Vec::new();
    for group in groups(inputs) {
        match group[0].dataset() {
            Some(path) => names.extend(Dataset::open_whole(path)?.trails()?.iter().map(|_| group[0].to_string())),
            None => names.extend(job.hushed(|job| gather(group, settings, job))?.logs.iter().map(Input::to_string)),
        }
    }
    Ok(names)
}

/// It changes whenever one of the files does. A pipe has none.
pub(crate) fn fingerprint(inputs: &[Input], settings: &Settings, job: &Job) -> Result<Option<u64>> {
    groups(inputs).try_fold(Some(0), |before, group| {
        let own = match group[0].dataset() {
            Some(path) => Some(Stored::open_as(path, Kind::Dataset)?.identity()),
            None => job.hushed(|job| gather(group, settings, job))?.fingerprint,
        };
        Ok(before.zip(own).map(|(before, own)| xxh3_64_with_seed(&own.to_le_bytes(), before)))
    })
}
