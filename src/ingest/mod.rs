//! From files to a dataset: readers yield events, and one pipeline numbers, groups and writes them.

mod batch;
mod cleaning;
mod collect;
mod gather;
mod grouping;
mod id_masking;
mod input;
mod labels;
mod merge;
mod numbering;
mod overflow;
mod readers;
mod reading;
mod repeats;
mod request;
mod rows;
mod second_look;
mod settings;
mod warnings;
mod writing;

use std::path::Path;

use serde::{Deserialize, Serialize};

use cleaning::Cleaner;
pub(crate) use cleaning::{Closeness, ExcludedUsers, ItemIndex, Roster, StopWords, UserIndex};
pub(crate) use collect::{collect, file_names, fingerprint};
use gather::{Gathered, gather, vocabulary_of};
use grouping::{Grouping, SavedGrouping};
pub use input::Input;
pub use merge::merge;
pub(crate) use readers::side;
use reading::{Reading, SavedReading};
pub(crate) use request::ImportRequest;
pub(crate) use settings::PAIR_MARK;
pub use settings::{DateOrder, Decimal, Format, Settings};
use writing::{SavedWriting, Writing};

use crate::dataset::names::NameLog;
use crate::dataset::{self, Accounting, Cleaning, Dataset, PolicyAnnotation, PrivacyPolicy, Scope};
use crate::error::{Error, Result};
use crate::job::Job;
use crate::store::{Checkpoints, Folder, HUGE_PAGE, Kind, Recipe};

/// A checkpoint of an import, in one of its three stages, or of a merge.
#[derive(Serialize, Deserialize)]
enum Saved {
    Reading(SavedReading),
    Grouping(SavedGrouping),
    Merging(merge::SavedMerging),
    Writing(SavedWriting),
}

/// A model or a dataset that new data must be cleaned like, and what to do if it is not.
pub(crate) struct Precedent {
    pub reading: dataset::Reading,
    pub advice: String,
}

impl Precedent {
    fn expect(&self, later: &dataset::Reading) -> Result<()> {
        self.reading.expect_alike(later, &self.advice)
    }

    /// Leaves out what only the rows can show.
    fn expect_of_flags(&self, cleaner: &Cleaner) -> Result<()> {
        let Cleaning { rule, numbers_users, .. } = self.reading.cleaning.clone();
        let rule = cleaner.settled_rule().unwrap_or(rule);
        self.expect(&cleaner.reading(Cleaning { rule, numbers_users, ..cleaner.cleaning() }))
    }
}

/// What the stages work with.
struct Site<'a> {
    folder: &'a Folder,
    job: &'a Job<'a>,
    checkpoints: Checkpoints<'a>,
    shares: Shares,
}

/// How an import divides its memory.
#[derive(Clone, Copy, Debug)]
struct Shares {
    /// While reading: the two name tables,
    names: usize,
    /// the run being filled,
    run: usize,
    /// the text being parsed, with its events,
    text: usize,
    /// and a decompressor's window, Parquet's pages or a vocabulary.
    window: usize,
    /// In every stage: the lists of the files, and of what is excluded.
    held: usize,
}

impl Shares {
    fn of(spare: usize, held: usize, needs_room: bool) -> Self {
        let spare = spare - held;
        // The proportions let 64 MiB hold 800,000 short names, and make runs few enough to merge at once.
        let (run, text, window) =
            if needs_room { (spare / 8, spare / 8, spare / 2) } else { (spare / 5, spare / 7, spare / 11) };
        // Each name table may end in a huge page that it only partly uses.
        Self { names: (spare - run - text - window).saturating_sub(HUGE_PAGE), run, text, window, held }
    }

    /// For `work` that needs a window of `bytes`.
    fn refusal(self, bytes: usize, work: String, job: &Job) -> Error {
        job.memory.refusal(self.held + 2 * bytes, work)
    }
}

/// Reads `inputs`, in order, into a dataset at `out`. A folder stands for the files in it.
pub fn import(inputs: &[Input], out: &Path, settings: &Settings, job: &Job) -> Result<Dataset> {
    import_requested(inputs, out, ImportRequest::new(settings), job)
}

/// Reads the logs `inputs` into a dataset at `out`, within the constraints of `request`.
pub(crate) fn import_requested(inputs: &[Input], out: &Path, request: ImportRequest, job: &Job) -> Result<Dataset> {
    import_within(inputs, out, request, None, job)
}

/// Checks the flags against the policies of `request` and of `--like`, and returns what the dataset inherits of them.
fn inherit_policies(request: ImportRequest, cleaner: &Cleaner) -> Result<PolicyAnnotation> {
    let input_policy = request.apply_flags(cleaner.build_privacy_policy());
    request.enforce_policy(&input_policy)?;
    let like_policy = cleaner.like.as_ref().map(PrivacyPolicy::load).transpose()?;
    if let Some(like_policy) = &like_policy {
        like_policy.enforce(&input_policy, Scope::Rows, "")?;
    }
    let mut annotation = PolicyAnnotation::default();
    for policy in request.policy.into_iter().chain(&like_policy) {
        annotation.inherit(policy);
    }
    Ok(annotation)
}

fn prepare(inputs: &[Input], request: ImportRequest, job: &Job) -> Result<(Gathered, Cleaner, Shares)> {
    let settings = request.settings;
    settings.check()?;
    let gathered = gather(inputs, settings, job)?;
    let cleaner = Cleaner::new(request, gathered.can_be_read_again(job), job)?;
    if let Some(precedent) = request.precedent {
        precedent.expect_of_flags(&cleaner)?;
    }
    let needs_room = gathered.logs.iter().any(|log| log.may_need_room() || vocabulary_of(log, settings).is_some());
    let held = cleaner.memory() + gathered.memory();
    job.memory.after(held + held / 2, || "this list of files, with what is excluded,".into())?;
    let shares = Shares::of(job.memory.spare(), held, needs_room);
    Ok((gathered, cleaner, shares))
}

fn import_within(
    inputs: &[Input],
    out: &Path,
    request: ImportRequest,
    shares: Option<Shares>,
    job: &Job,
) -> Result<Dataset> {
    let ImportRequest { settings, precedent, .. } = request;
    let (gathered, mut cleaner, own_shares) = prepare(inputs, request, job)?;
    let annotation = inherit_policies(request, &cleaner)?;
    let (can_read_again, Gathered { logs, fingerprint }) = (gathered.can_be_read_again(job), gathered);
    let shares = shares.unwrap_or(own_shares);
    let expect = |cleaner: &Cleaner, cleaning| precedent.map_or(Ok(()), |own| own.expect(&cleaner.reading(cleaning)));
    let recipe = fingerprint.map(|files| {
        let key_inputs = ("import", files, settings, cleaner.ingredients());
        cleaner
            .embedded_id_key_inputs()
            .map_or_else(|| Recipe::of(&key_inputs), |more| Recipe::of(&(&key_inputs, more)))
    });
    let folder = Folder::claim(out, Kind::Dataset)?.with_privacy_annotation(annotation.encode());
    if let Some(stored) = recipe.map(|recipe| folder.finished(recipe, job)).transpose()?.flatten() {
        let dataset = Dataset::from_stored(stored)?;
        return expect(&cleaner, dataset.summary().cleaning.clone()).map(|()| dataset);
    }
    let site = &mut Site { folder: &folder, job, checkpoints: Checkpoints::new(&folder, recipe, job), shares };
    let fits = |saved: &Saved| !matches!(saved, Saved::Reading(reading) if !reading.fits(shares));
    let mut saved = site.checkpoints.resume(fits)?;
    let is_resumed = saved.is_some();
    if is_resumed {
        job.watch.note("Resuming the import from its last checkpoint.");
    }

    let writing = loop {
        let grouping = match saved.take() {
            None | Some(Saved::Merging(_)) => Reading::new(site)?.run(&logs, settings, &cleaner, site)?,
            Some(Saved::Reading(saved)) => {
                Reading::resume(saved, &mut cleaner, site)?.run(&logs, settings, &cleaner, site)?
            }
            Some(Saved::Grouping(saved)) => Grouping::resume(saved, site)?,
            Some(Saved::Writing(saved)) => break Writing::resume(saved, site)?,
        };
        let grouped = grouping.run(site)?;
        match cleaner
            .is_guessing
            .then(|| second_look::better_rule(&grouped, can_read_again, job))
            .transpose()?
            .flatten()
        {
            Some(rule) => cleaner.adopt(rule),
            None => break Writing::new(grouped, settings.compress, site)?,
        }
    };
    let (signs, mut excluded) = (writing.found().signs, NameLog::new(&folder)?);
    expect(&cleaner, writing.found().cleaning.clone())?;
    cleaner.excluded_items.entries().try_for_each(|entry| excluded.push(entry.as_bytes()))?;
    let dataset = writing.run(recipe, excluded, site)?;
    job.watch.rest();
    let warnings = warnings::of(&dataset, signs, (!is_resumed).then_some(&cleaner), settings);
    warnings.iter().for_each(|warning| job.watch.note(&format!("Warning: {warning}")));
    Ok(dataset)
}

/// Reads and cleans `inputs` as an import would, and stores nothing. Gives the account of their rows.
pub fn check(inputs: &[Input], settings: &Settings, job: &Job) -> Result<Accounting> {
    let ((Gathered { logs, .. }, cleaner, shares), mut rows) =
        (prepare(inputs, ImportRequest::new(settings), job)?, Accounting::default());
    for input in &logs {
        let task = readers::Task {
            input,
            from: Default::default(),
            settings,
            cleaner: &cleaner,
            shares,
            job,
            before: &Default::default(),
        };
        task.read(&mut |batches, _| {
            batches.iter().for_each(|batch| rows.add(&batch.events.rows));
            job.stop_if_asked()
        })?;
    }
    Ok(rows)
}

#[cfg(test)]
mod tests;
