//! `update`: importing new logs as a model's own were, and adding them to it.

use std::path::{Path, PathBuf};

use crate::apply::label;
use crate::dataset::{self, Dataset, PrivacyPolicy, Reading, Scope, Seen};
use crate::error::{Error, Result};
use crate::ingest::{self, ExcludedUsers, ImportRequest, Input, Precedent};
use crate::job::Job;
use crate::model::redaction::Redaction;
use crate::model::{Fitted, Model, plsa};
use crate::store::{Folder, Kind, disk};

/// In the new model's folder, until the model is finished.
const VISITS: &str = ".visits";

#[derive(Clone, Debug, Default, clap::Args)]
#[command(about = None, long_about = None)]
pub struct UpdateSettings {
    #[command(flatten)]
    pub learning: plsa::update::Settings,
    /// Learn a file even if its visits are those of one that the model has learnt
    #[arg(long)]
    pub allow_repeats: bool,
    /// The items' categories, where the model's run had --exclude-category
    #[arg(long, value_name = "FILE")]
    pub categories: Option<PathBuf>,
    #[command(flatten, next_help_heading = "Reading (the model's own cleaning is the default)")]
    pub import: ingest::Settings,
}

pub struct Updated {
    /// Of the new visits.
    pub visits: dataset::Summary,
    pub fitted: Fitted,
}

/// Rejects a dataset that cannot be checked for repeats: a copy of one from release 0.1.0, without its hidden marker.
fn ensure_fingerprints(inputs: &[Input]) -> Result<()> {
    for path in inputs.iter().filter_map(Input::dataset) {
        let dataset = Dataset::open_whole(path)?;
        if dataset.trails()?.is_empty() {
            return Err(Error::Invalid(format!(
                "{} is missing, so it cannot be told whether the model has learnt these visits; copy that file too, or \
                 pass --allow-repeats",
                dataset.stored().find_marker_path().display()
            )));
        }
    }
    Ok(())
}

/// Refuses a file that the model has learnt, or that repeats an earlier one of the `inputs`.
fn expect_unlearnt(
    model: &Model,
    visits: &Dataset,
    (inputs, reading): (&[Input], &ingest::Settings),
    job: &Job,
) -> Result<()> {
    let (mut learnt, mut earlier) = (Seen::default(), Seen::default());
    model.trails()?.iter().for_each(|trail| learnt.add(trail));
    let fingerprints = visits.trails()?;
    ensure_fingerprints(inputs)?;
    for (number, trail) in fingerprints.iter().enumerate() {
        let problem = match () {
            () if learnt.has(trail) => format!("{} has already learnt", model.stored().path().display()),
            () if trail.is_long() && earlier.has(trail) => "an earlier file has".into(),
            () => {
                earlier.add(trail);
                continue;
            }
        };
        let file = ingest::file_names(inputs, reading, job)?.swap_remove(number);
        let advice = "--since leaves out the old rows of a log that has grown, and --allow-repeats counts them again";
        return Err(Error::input(file, None, format!("{problem} these visits; {advice}")));
    }
    Ok(())
}

/// Writes to `out` what `model` becomes with the visits of some logs or datasets, and without the excluded users.
pub fn update(model: &Model, inputs: &[Input], out: &Path, settings: &UpdateSettings, job: &Job) -> Result<Updated> {
    let (path, categories) = (model.stored().path(), model.summary().excluded_categories());
    settings.learning.check().and_then(|()| model.expect_updatable())?;
    model.stored().expect_other_than(out)?;
    if categories.is_empty() != settings.categories.is_none() {
        let problem = match categories.is_empty() {
            true => "was made without --exclude-category, so it needs no --categories; `segmill label` takes them",
            false => "was made with --exclude-category; pass --categories, so that such new items stay out too",
        };
        return Err(Error::Invalid(format!("{} {problem}", path.display())));
    }
    let advice = "leave those flags out, or fit a new model".into();
    let precedent = Precedent { reading: Reading::of(model.stored())?, advice };
    let reading = &settings.import.or_like(model.stored());

    let policy = PrivacyPolicy::load(model.stored())?;
    let request = ImportRequest { precedent: Some(&precedent), policy: Some(&policy), ..ImportRequest::new(reading) };

    let mut directory = Folder::claim(out, Kind::Model)?;
    let work_path = out.join(VISITS);
    let learn = |directory: &mut Folder| {
        let excluded_users = ExcludedUsers::load(reading, job)?;
        let visits =
            ingest::collect(inputs, &work_path.join("all"), &work_path.join("logs"), request, &excluded_users, job)?;
        let mut visits_policy = visits.load_privacy_policy()?;
        visits_policy.source = "the new input".into();
        visits_policy.enforce_categories(&categories, "")?;
        // Only an exhaustive list can remove from the model the users that the new visits exclude.
        let model_policy = policy.clone().with_explicit_flags(excluded_users.is_exhaustive(), &reading.conditions);
        visits_policy.enforce(&model_policy, Scope::Older, "or pass their ids to --exclude-users")?;
        if !settings.allow_repeats {
            expect_unlearnt(model, &visits, (inputs, reading), job)?;
        }

        let excluded = excluded_users.find_in(&model.users, &model.items, &model.labels, job)?;
        drop(excluded_users);
        let redaction = Redaction::new(model, excluded.users, excluded.items);
        let withheld_users = redaction.collect_withheld_users();
        let mut redacted = None;
        if !redaction.is_empty() {
            model.ensure_user_remains(&redaction.removed_users)?;
            let copy_directory = Folder::claim(&work_path.join("model"), Kind::Model)?;
            let copy = model.write_redacted_copy(redaction, |_| Ok(()), &copy_directory, job)?;
            redacted = Some(copy.with_redaction_source(model, true));
        }

        let mut annotation = policy.annotation.clone();
        annotation.inherit_min_visitors(&visits_policy);
        directory.set_privacy_annotation(annotation.encode());
        let mut excluded_items = Default::default();
        if let Some(path) = &settings.categories {
            excluded_items = label::excluded(&visits, path, &categories, reading, job)?;
        }
        let previous = redacted.as_ref().unwrap_or(model);
        let mut fitted =
            plsa::update::update(previous, (&visits, &excluded_items), &settings.learning, directory, job)?;
        fitted.model = fitted.model.record_withheld_users(model, &withheld_users, directory)?;
        job.watch.rest();
        Ok(Updated { visits: visits.summary().clone(), fitted })
    };
    let result = learn(&mut directory);
    disk::clear_unless_resumable(&work_path, result)
}
