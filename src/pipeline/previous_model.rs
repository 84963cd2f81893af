//! Chooses the model whose segment ids a run continues.
//!
//! A run on new input keeps a copy of the directory's model as `previous`. A run on the same input continues from that
//! copy again, so the same command gives the same result however often it is repeated.

use super::Settings;
use super::run_transaction::RunTransaction;
use crate::dataset::names::ABSENT;
use crate::dataset::{Dataset, IdSet, Names, PrivacyPolicy};
use crate::error::{Error, Result};
use crate::ingest::{ExcludedUsers, Precedent};
use crate::job::Job;
use crate::model::Model;
use crate::model::lineage::{self, CLEANING_ADVICE, Previous};
use crate::model::redaction::{ItemMode, Redaction};
use crate::store::{Folder, Kind, RunArtifact, RunLayout, RunMetadata, Stored};
use crate::text::{count, counted};

/// Input is taken to be truncated if it has fewer users than this for each segment of the previous model,
const MIN_USERS_PER_SEGMENT: u64 = 20;
/// and the previous model was fitted on over this many times as many nonzeros.
const MAX_SHRINK_FACTOR: u64 = 20;

/// The two datasets of the run in progress.
#[derive(Clone, Copy)]
pub(super) struct RunDatasets<'a> {
    pub dataset: &'a Dataset,
    pub reduced: &'a Dataset,
}

/// A model that a run may continue, with the users and items that `--exclude-users` removes from it.
struct Candidate {
    model: Model,
    redaction: Redaction,
}

/// Where a candidate is stored.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Location {
    /// At the path of `--previous`, which is not one of the two below.
    External,
    /// The run directory's model.
    Current,
    /// The run directory's copy of the model that `Current` continues.
    Retained,
}

/// The model that a run continues.
pub(super) struct PreviousModel {
    /// It names nothing that the run keeps out.
    pub redacted: Model,
    /// The model that a later `diff` will be given, if that is not `redacted`, and its users that must not be listed.
    pub original: Option<(Model, IdSet)>,
    /// Whether `redacted` is the directory's `previous`.
    pub is_retained: bool,
}

pub(super) struct PreviousModelResolver {
    candidates: Vec<(Location, Candidate)>,
    /// The candidate that `--previous` names.
    requested: Option<Location>,
    /// The policy that the run inherits. There is none for a first run, or with `--fresh`.
    pub policy: Option<PrivacyPolicy>,
    /// Whether the input files and the period are those of the last run, whatever the other flags.
    is_same_input: bool,
    /// Whether only the content of the input can tell that, as the last run read a pipe or was copied.
    may_be_same_input: bool,
    /// Whether the directory has a `previous` that a run wrote, and that this one may therefore replace.
    owns_retained: bool,
    is_user_list_exhaustive: bool,
}

/// Adds the remedy to an error about a file that a run needs from the last one.
pub(super) fn explain_corruption(error: Error) -> Error {
    let Error::Damaged { path, problem } = error else { return error };
    Error::Invalid(format!(
        "{} is damaged: {problem}; the segment ids and the privacy policy of this run depend on it, so restore it, or \
         pass --previous with an intact model, or --fresh to start anew",
        path.display()
    ))
}

/// Returns what the models of a directory tell of its corrupt metadata: whether `previous` belongs to the run.
pub(super) fn recover_metadata(layout: &RunLayout) -> Result<RunMetadata> {
    let open_intact = |artifact| {
        let stored = Stored::open_if_exists(&layout.artifact_path(artifact));
        match stored.and_then(|stored| stored.map(Model::from_stored).transpose()) {
            Err(Error::Damaged { .. }) => Ok(None),
            result => result,
        }
    };
    let previous_model_hash = match (open_intact(RunArtifact::Model)?, open_intact(RunArtifact::Previous)?) {
        (Some(current), Some(retained)) if current.follows(&retained) => retained.stored().identity(),
        _ => 0,
    };
    Ok(RunMetadata { previous_model_hash, ..RunMetadata::default() })
}

impl PreviousModelResolver {
    /// `last_run` is the metadata of the directory's last run, and `this_run` has the period and the input stamp of this one.
    pub fn new(
        layout: &RunLayout,
        last_run: Option<&RunMetadata>,
        this_run: &RunMetadata,
        settings: &Settings,
        excluded_users: &ExcludedUsers,
        job: &Job,
    ) -> Result<Self> {
        let retained_hash = last_run.map_or(0, |metadata| metadata.previous_model_hash);
        let retained_result = Stored::open_if_exists(&layout.artifact_path(RunArtifact::Previous));
        let owns_retained = match &retained_result {
            Ok(retained) => retained.as_ref().is_some_and(|retained| retained.identity() == retained_hash),
            Err(_) => retained_hash != 0,
        };
        let explicit = settings.previous.as_deref().map(Model::open).transpose()?;
        explicit.iter().try_for_each(Model::expect_segments)?;
        let requested = explicit.as_ref().map(|model| match layout.identify_artifact(model.stored().path()) {
            Some(RunArtifact::Model) => Location::Current,
            Some(RunArtifact::Previous) if owns_retained => Location::Retained,
            _ => Location::External,
        });

        let mut models = Vec::new();
        let mut policy = None;
        if let Some((location @ (Location::External | Location::Retained), model)) = requested.zip(explicit) {
            policy = Some(PrivacyPolicy::load(model.stored())?);
            models.push((location, model));
        } else if requested.is_some() || !job.fresh {
            let open_committed = || {
                let current = Stored::open_if_exists(&layout.artifact_path(RunArtifact::Model))?;
                let policy_source = match &current {
                    Some(current) => Some(current.clone()),
                    None => Stored::open_if_exists(&layout.artifact_path(RunArtifact::Dataset))?,
                };
                policy = policy_source.as_ref().map(PrivacyPolicy::load).transpose()?;
                let Some(current) = current.map(Model::from_stored).transpose()?.filter(Model::has_segments) else {
                    return Ok(());
                };
                if owns_retained && let Some(retained) = retained_result?.map(Model::from_stored).transpose()? {
                    models.extend(current.follows(&retained).then_some((Location::Retained, retained)));
                }
                models.push((Location::Current, current));
                Ok(())
            };
            open_committed().map_err(explain_corruption)?;
        }

        let mut candidates = Vec::new();
        for (location, model) in models {
            let excluded = excluded_users.find_in(&model.users, &model.items, &model.labels, job)?;
            let redaction = Redaction::new(&model, excluded.users, excluded.items);
            candidates.push((location, Candidate { model, redaction }));
        }
        let last_stamp =
            last_run.filter(|last_run| last_run.period == this_run.period).map(|last_run| last_run.input_stamp);
        Ok(Self {
            candidates,
            requested,
            policy,
            is_same_input: this_run.input_stamp.is_some() && last_stamp == Some(this_run.input_stamp),
            may_be_same_input: last_stamp == Some(None),
            owns_retained,
            is_user_list_exhaustive: excluded_users.is_exhaustive(),
        })
    }

    fn find_model(&self, location: Location) -> Option<&Model> {
        self.candidates.iter().find(|(found, _)| *found == location).map(|(_, candidate)| &candidate.model)
    }

    /// Returns the candidate to continue, given whether the input is new to the directory's model.
    fn choose(&self, is_new_input: bool) -> Option<Location> {
        if let Some(location @ (Location::External | Location::Retained)) = self.requested {
            return Some(location);
        }
        let current = self.find_model(Location::Current)?;
        if !is_new_input && self.find_model(Location::Retained).is_some() {
            return Some(Location::Retained);
        }
        // A first model that is fitted again on its own input has no ids worth keeping, unless they are asked for.
        (is_new_input || self.requested.is_some() || current.summary().lineage.is_some()).then_some(Location::Current)
    }

    /// Returns the preprocessing that the input must have, to be comparable with the model that it will continue.
    pub fn build_precedent(&self, despite_cleaning: bool) -> Result<Option<Precedent>> {
        let Some(model) = self.choose(!self.is_same_input).and_then(|location| self.find_model(location)) else {
            return Ok(None);
        };
        let fresh_hint = if self.requested.is_none() { ", and --fresh starts anew" } else { "" };
        let advice = format!("{CLEANING_ADVICE}{fresh_hint}");
        Ok(Previous { model, despite_cleaning }.reading()?.map(|reading| Precedent { reading, advice }))
    }

    /// Chooses the previous model now that the data is known, and stages the directory's `previous`.
    pub fn resolve(
        mut self,
        datasets: RunDatasets,
        transaction: &mut RunTransaction,
        job: &Job,
    ) -> Result<Option<PreviousModel>> {
        let mut is_new_input = false;
        if let Some(current) = self.find_model(Location::Current).filter(|_| !self.is_same_input) {
            is_new_input = !was_fitted_on(current, datasets, self.may_be_same_input)?;
            if is_new_input && self.requested.is_none() {
                ensure_sufficient_input(current, datasets, job)?;
            }
        }
        transaction.discard_staged(RunArtifact::Previous)?;
        let location = self.choose(is_new_input);
        if self.owns_retained && location.is_none_or(|location| location == Location::External) {
            transaction.remove(RunArtifact::Previous);
        }
        let Some(location) = location else { return Ok(None) };
        let index = self.candidates.iter().position(|(found, _)| *found == location).expect("it was chosen from these");
        let Candidate { model, mut redaction } = self.candidates.swap_remove(index).1;

        let retained_path = transaction.layout.artifact_path(RunArtifact::Previous);
        if location == Location::Current && !self.owns_retained && Folder::has_result(&retained_path) {
            let problem = "is a model that this run did not write, and it needs that name; move or rename it";
            return Err(Error::Invalid(format!("{} {problem}", retained_path.display())));
        }
        if self.requested.is_none() {
            job.watch.note(&format!(
                "The ids and names carry on from this folder's earlier model, now in {}; --fresh starts anew.",
                retained_path.display()
            ));
        }

        let is_external = location == Location::External;
        let copy_path = match location {
            Location::External => transaction.layout.staged_external_model_path(),
            Location::Current | Location::Retained => transaction.staged_path(RunArtifact::Previous),
        };
        let model_policy = PrivacyPolicy::load(model.stored())?;
        let directory =
            Folder::claim(&copy_path, Kind::Model)?.with_privacy_annotation(model_policy.annotation.encode());
        self.extend_redaction(&mut redaction, &model, &model_policy, datasets, &directory, job)?;
        if redaction.is_empty() {
            let redacted = match location {
                Location::Current => Model::from_stored(directory.replicate(model.stored())?)?,
                Location::External | Location::Retained => model,
            };
            return Ok(Some(PreviousModel { redacted, original: None, is_retained: !is_external }));
        }
        let withheld_users = redaction.collect_withheld_users();
        let redacted = model.write_redacted_copy(redaction, |_| Ok(()), &directory, job)?;
        Ok(Some(PreviousModel {
            redacted: redacted.with_redaction_source(&model, is_external),
            original: is_external.then_some((model, withheld_users)),
            is_retained: !is_external,
        }))
    }

    /// Adds to `redaction` whatever else of `model` the new datasets may be keeping out.
    fn extend_redaction(
        &self,
        redaction: &mut Redaction,
        model: &Model,
        model_policy: &PrivacyPolicy,
        RunDatasets { dataset, reduced }: RunDatasets,
        directory: &Folder,
        job: &Job,
    ) -> Result<()> {
        let find_absent = |old: &Names, new: &Names| {
            let [new_ids, _] = old.text().ids_with(new.text(), job.memory.spare() / 2, directory, job)?;
            let mut absent = IdSet::none_of(old.len());
            for (old_id, new_id) in (0..).zip(new_ids.values::<u32>()) {
                if new_id? == ABSENT {
                    absent.insert(old_id);
                }
            }
            Result::Ok(absent)
        };
        let policy = reduced.load_privacy_policy()?;
        if policy.withholds_items_of(model_policy) {
            redaction.removed_items = find_absent(&model.items, &reduced.items)?;
            redaction.item_mode = ItemMode::ReplaceAll;
        }
        if policy.is_pseudonymised() && !model_policy.is_pseudonymised() {
            redaction.anonymised_users = IdSet::none_of(model.users.len()).complement(model.users.len());
        } else if policy.adds_row_filters_to(model_policy) {
            job.watch.note("--where is new, so changes.csv and `previous` name no user who has left.");
            redaction.anonymised_users = find_absent(&model.users, &dataset.users)?;
        } else if policy.withholds_users() && !self.is_user_list_exhaustive {
            job.watch.note(
                "The input was made without some users, and no list of ids tells which, so changes.csv and `previous` \
                 name no user who has left; pass the ids to --exclude-users to have the others named.",
            );
            redaction.anonymised_users = find_absent(&model.users, &dataset.users)?;
        }
        if redaction.removed_users.len() == model.users.len() {
            // A model needs a user, so their rows remain, without their names.
            redaction.anonymised_users =
                std::mem::replace(&mut redaction.removed_users, IdSet::none_of(model.users.len()));
        }
        Ok(())
    }
}

/// Whether `model` was fitted on these visits or, if `ignores_exclusions`, on the same files with other rows left out.
fn was_fitted_on(
    model: &Model,
    RunDatasets { dataset, reduced }: RunDatasets,
    ignores_exclusions: bool,
) -> Result<bool> {
    let fingerprints = dataset.trails()?;
    let model_fingerprints = model.trails()?;
    let has_same_users = model.users.is_same_as(&dataset.users);
    if !fingerprints.is_empty() && fingerprints.len() == model_fingerprints.len() {
        if fingerprints == model_fingerprints {
            return Ok(has_same_users);
        }
        let mut pairs = fingerprints.iter().zip(&model_fingerprints);
        return Ok(ignores_exclusions && pairs.all(|(new, old)| new == old || new.is_other_selection_of(old)));
    }
    let read_visitors_footer = |stored: &Stored| stored.file("visitors").map(|file| file.seal());
    Ok(has_same_users
        && model.items.is_same_as(&reduced.items)
        && model.summary().fitted_on == reduced.shape()
        && read_visitors_footer(model.stored())? == read_visitors_footer(reduced.stored())?)
}

/// Rejects data that would retire the ids of `model` only for being so small, or retire most of those that are in use.
fn ensure_sufficient_input(model: &Model, RunDatasets { dataset, reduced }: RunDatasets, job: &Job) -> Result<()> {
    let path = model.stored().path().display();
    let reject = |problem: String| {
        Err(Error::Invalid(format!(
            "the input {problem}; if the log is whole, pass --previous {path}, or --fresh to start anew"
        )))
    };
    let shape = dataset.shape();
    let segment_count = model.segments().len() as u64;
    if shape.users < MIN_USERS_PER_SEGMENT * segment_count
        && MAX_SHRINK_FACTOR * shape.cells < model.summary().fitted_on.cells
    {
        return reject(format!(
            "has only {}, too few to find the segments of {path} again, which has {}",
            counted(shape.users, "user"),
            count(model.users.len())
        ));
    }
    if model.has_inherited_ids() || model.has_given_names()? {
        let retained_count = lineage::survivors(model, reduced, job)?;
        if 2 * retained_count < segment_count {
            let retired_count = segment_count - retained_count;
            return reject(format!("would retire {retired_count} of the {segment_count} segments of {path}"));
        }
    }
    Ok(())
}
