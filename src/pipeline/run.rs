//! The main job, as one transaction. Each step knows by itself whether its result is up to date.

use std::path::{Path, PathBuf};

use super::previous_model::{PreviousModel, PreviousModelResolver, RunDatasets, explain_corruption, recover_metadata};
use super::run_directory::write_results;
use super::run_transaction::RunTransaction;
use crate::apply::label::{self, Findings};
use crate::dataset::{Dataset, IdSet, reduce};
use crate::error::{Error, Result};
use crate::flags::{flag, flags_of};
use crate::ingest::{self, ExcludedUsers, ImportRequest, Input};
use crate::job::Job;
use crate::model::lineage::Previous;
use crate::model::{self, Fitted, Model};
use crate::output;
use crate::store::run_layout::StagingArea;
use crate::store::{RunArtifact, RunMetadata};

/// Ends the message of a run that lacks a flag of the policy that it inherits.
const OVERRIDE_HINT: &str = "--despite-cleaning or --fresh goes without it";

#[derive(Clone, Debug, Default)]
pub struct Settings {
    pub import: ingest::Settings,
    pub reduce: reduce::Settings,
    pub fit: model::Settings,
    /// Write names unchanged, even those that a spreadsheet would run as formulas.
    pub exact: bool,
    pub label: label::Settings,
    /// Those of `label.categories` whose items are kept out of the fit.
    pub exclude_categories: Vec<String>,
    /// The report names no item with fewer. Unless it is given, it is that of the earlier run, or 5.
    pub min_visitors: Option<u32>,
    /// The model whose ids and names are to carry on. By default it is the folder's own, where the input is new.
    pub previous: Option<PathBuf>,
    /// Carry on from it even if its logs were cleaned in another way.
    pub despite_cleaning: bool,
    /// Where there is a previous model, use its method in place of `fit`.
    pub follows_method: bool,
}

impl Settings {
    /// With no path, and nothing that changes only the speed.
    fn command(&self, fit: &model::Settings, has_previous: bool) -> String {
        let (method, fit) = fit.command();
        let method = (method != "plsa").then(|| flag("method", method));
        let excluded = self.exclude_categories.iter().map(|own| flag("exclude-category", own));
        let flags = [
            self.import.flags(),
            flags_of(&self.reduce),
            method.into_iter().collect(),
            fit,
            flags_of(&self.label),
            excluded.chain(has_previous.then(|| "--previous MODEL".into())).collect(),
        ];
        ["segmill run LOG -o DIR".into()].into_iter().chain(flags.concat()).collect::<Vec<_>>().join(" ")
    }
}

pub struct Run {
    pub dataset: Dataset,
    pub reduced: Dataset,
    pub fitted: Fitted,
    pub findings: Findings,
    pub files: Vec<PathBuf>,
}

/// Imports logs and merges datasets, reduces, fits, gives every user of the input a segment, labels, exports and reports.
///
/// The directory `out` changes at one commit point: readers see its old content or its new content. A run that is
/// interrupted resumes from its staged work.
pub fn run(inputs: &[Input], out: &Path, settings: &Settings, job: &Job) -> Result<Run> {
    // A mistyped flag of a late step should not cost the earlier ones.
    settings.reduce.overrides.check()?;
    settings.fit.check(job)?;
    settings.label.check()?;
    if settings.label.categories.is_none() && !settings.exclude_categories.is_empty() {
        return Err(Error::Invalid("--exclude-category needs --categories, to know its items".into()));
    }
    if !settings.fit.gives_segments() {
        return Err(Error::Invalid("a run ends in segments, which LSA, PCA and a recommender do not give".into()));
    }
    let mut transaction = RunTransaction::begin(out, StagingArea::Run, job)?;
    let (StagedRun { pass_seconds, findings }, files) =
        transaction.execute(|transaction| stage_run(inputs, settings, transaction, job))?;
    let layout = &transaction.layout;
    Ok(Run {
        dataset: Dataset::open_whole(&layout.artifact_path(RunArtifact::Dataset))?,
        reduced: Dataset::open_whole(&layout.artifact_path(RunArtifact::Reduced))?,
        fitted: Fitted { model: Model::open(&layout.artifact_path(RunArtifact::Model))?, seconds: pass_seconds },
        findings,
        files,
    })
}

/// What a run has found, besides its files.
struct StagedRun {
    pass_seconds: Vec<f64>,
    findings: Findings,
}

fn stage_run(inputs: &[Input], settings: &Settings, transaction: &mut RunTransaction, job: &Job) -> Result<StagedRun> {
    let last_run = match transaction.layout.read_metadata() {
        Err(Error::Damaged { .. }) if job.fresh || settings.previous.is_some() => {
            Some(recover_metadata(&transaction.layout)?)
        }
        result => result.map_err(explain_corruption)?,
    };
    let mut metadata = RunMetadata {
        labelled_model_hash: last_run.as_ref().map_or(0, |last_run| last_run.labelled_model_hash),
        exact: settings.exact,
        period: [settings.import.since.clone(), settings.import.until.clone()],
        input_stamp: ingest::fingerprint(inputs, &settings.import, job)?,
        ..RunMetadata::default()
    };
    let excluded_users = ExcludedUsers::load(&settings.import, job)?;
    let resolver =
        PreviousModelResolver::new(&transaction.layout, last_run.as_ref(), &metadata, settings, &excluded_users, job)?;
    // The list is moved, so that its memory is free for the later steps.
    let dataset = stage_dataset(inputs, settings, &resolver, excluded_users, transaction, job)?;
    let reduced = stage_reduced_dataset(&dataset, settings, transaction, job)?;
    let datasets = RunDatasets { dataset: &dataset, reduced: &reduced };

    let previous_model = resolver.resolve(datasets, transaction, job)?;
    // The import has been checked against the previous model already, and with this command's flags.
    let previous =
        previous_model.as_ref().map(|previous| Previous { model: &previous.redacted, despite_cleaning: true });
    let fit_settings = match previous {
        Some(previous) if settings.follows_method => model::Settings::like(previous.model),
        _ => settings.fit.clone(),
    };
    let model_path = transaction.staged_path(RunArtifact::Model);
    let Fitted { model, seconds } =
        model::refit((&reduced, Some(&dataset)), previous, &model_path, &fit_settings, job)?;
    // The fit has taken the previous model's threshold if that is higher, but an explicit one overrides it.
    let annotation = reduced.load_privacy_policy()?.annotation;
    let mut model =
        Model::from_stored(transaction.set_policy(RunArtifact::Model, model.stored().clone(), &annotation)?)?;
    if let Some(PreviousModel { redacted, original, .. }) = &previous_model {
        let directory = transaction.lock_staged(RunArtifact::Model)?;
        model = match original {
            Some((original, withheld_users)) => model.record_withheld_users(original, withheld_users, &directory)?,
            None => model.record_withheld_users(redacted, &IdSet::none_of(redacted.users.len()), &directory)?,
        };
    }
    let mut findings = Findings::default();
    if !settings.label.is_empty() {
        (model, findings) = label::label(&model_path, &settings.label, &settings.import, job)?;
    }

    metadata.command = Some(settings.command(&fit_settings, previous.is_some()));
    metadata.model_hash = model.stored().identity();
    if let Some(previous) = previous_model.as_ref().filter(|previous| previous.is_retained) {
        metadata.previous_model_hash = previous.redacted.stored().identity();
    }
    transaction.files.settings.exact = settings.exact;
    output::write_changes(previous, &model, &mut transaction.files)?;
    write_results(&model, Some(datasets), metadata, &mut transaction.files)?;
    Ok(StagedRun { pass_seconds: seconds, findings })
}

/// Imports and merges `inputs` under the policy that the run inherits, and annotates the dataset with the run's own.
fn stage_dataset(
    inputs: &[Input],
    settings: &Settings,
    resolver: &PreviousModelResolver,
    excluded_users: ExcludedUsers,
    transaction: &RunTransaction,
    job: &Job,
) -> Result<Dataset> {
    let required_policy = resolver.policy.as_ref().filter(|_| !settings.despite_cleaning);
    if let Some(policy) = required_policy {
        policy.enforce_categories(&settings.exclude_categories, OVERRIDE_HINT)?;
    }
    let precedent = resolver.build_precedent(settings.despite_cleaning)?;
    let request = ImportRequest {
        precedent: precedent.as_ref(),
        policy: required_policy,
        override_hint: OVERRIDE_HINT,
        ..ImportRequest::new(&settings.import)
    };
    let dataset_path = transaction.staged_path(RunArtifact::Dataset);
    let work_path = transaction.layout.staged_inputs_path();
    let dataset = ingest::collect(inputs, &dataset_path, &work_path, request, &excluded_users, job)?;

    // The input datasets and the artifact of --like may exclude categories too.
    let mut policy = dataset.load_privacy_policy()?;
    policy.source = "the input".into();
    if !settings.despite_cleaning {
        let categories =
            [&settings.exclude_categories[..], &reduce::excluded_categories(&dataset.summary().reductions)];
        policy.enforce_categories(&categories.concat(), "--despite-cleaning goes without it")?;
    }
    let mut annotation = policy.annotation;
    if let Some(inherited_policy) = &resolver.policy {
        annotation.inherit_min_visitors(inherited_policy);
    }
    annotation.min_visitors = settings.min_visitors.or(annotation.min_visitors);
    annotation.pending_categories.clone_from(&settings.exclude_categories);
    Dataset::from_stored(transaction.set_policy(RunArtifact::Dataset, dataset.stored().clone(), &annotation)?)
}

fn stage_reduced_dataset(
    dataset: &Dataset,
    settings: &Settings,
    transaction: &RunTransaction,
    job: &Job,
) -> Result<Dataset> {
    let mut excluded_items = reduce::Excluded::default();
    if let Some(path) = settings.label.categories.as_deref().filter(|_| !settings.exclude_categories.is_empty()) {
        excluded_items = label::excluded(dataset, path, &settings.exclude_categories, &settings.import, job)?;
    }
    let reduced_path = transaction.staged_path(RunArtifact::Reduced);
    let reduced = reduce::reduce_without(dataset, &excluded_items, &reduced_path, &settings.reduce, job)?;
    let annotation = reduced.load_privacy_policy()?.annotation;
    Dataset::from_stored(transaction.set_policy(RunArtifact::Reduced, reduced.stored().clone(), &annotation)?)
}
