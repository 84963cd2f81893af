//! The tables and the report of a run directory, and the commands that write them again: `label` and `report`.

use std::path::{Path, PathBuf};

use super::previous_model::RunDatasets;
use super::run_transaction::RunTransaction;
use crate::apply::label::{self, Findings};
use crate::dataset::{Dataset, PrivacyPolicy, Scope};
use crate::error::{Error, Result};
use crate::ingest;
use crate::job::{Job, Unit};
use crate::model::Model;
use crate::output::report::{self, Subject};
use crate::output::{Files, write_descriptions, write_item_clusters, write_segments, write_topics};
use crate::store::run_layout::{REPORT_FILE, StagingArea};
use crate::store::{RunArtifact, RunLayout, RunMetadata, Stored, disk};

/// What a run directory holds in addition to its model.
struct RunResults {
    metadata: RunMetadata,
    /// The imported and the reduced dataset, unless the user has removed one or replaced the model.
    datasets: Option<[Dataset; 2]>,
}

impl RunResults {
    /// Returns `None` if `model` is not the model of a run directory.
    fn load(model: &Model, job: &Job) -> Result<Option<Self>> {
        let Some(run) = model.stored().run().filter(|run| run.artifact == Some(RunArtifact::Model)) else {
            return Ok(None);
        };
        let mut metadata = run.layout.read_metadata()?.unwrap_or_default();
        if metadata.model_hash != model.stored().identity() {
            metadata.command = None;
        }
        let open_dataset = |artifact| {
            let stored = run.open_artifact(artifact)?;
            if stored.is_none() {
                let path = run.layout.artifact_path(artifact);
                job.watch
                    .note(&format!("Warning: {} is missing, so the report says less of the data.", path.display()));
            }
            stored.map(Dataset::from_stored).transpose()
        };
        let datasets = open_dataset(RunArtifact::Dataset)?.zip(open_dataset(RunArtifact::Reduced)?);
        let datasets = datasets.filter(|(dataset, reduced)| {
            dataset.users.is_same_as(&model.users) && reduced.shape() == model.summary().fitted_on
        });
        Ok(Some(Self { metadata, datasets: datasets.map(<[_; 2]>::from) }))
    }

    fn borrow_datasets(&self) -> Option<RunDatasets<'_>> {
        self.datasets.as_ref().map(|[dataset, reduced]| RunDatasets { dataset, reduced })
    }
}

/// Returns the layout of the run directory whose model is `model`.
fn find_run_layout(model: &Model) -> Option<RunLayout> {
    model.stored().run().filter(|run| run.artifact == Some(RunArtifact::Model)).map(|run| run.layout.clone())
}

/// Writes the tables, the report and the metadata of a run, and withdraws the exports of an earlier model.
pub(super) fn write_results(
    model: &Model,
    datasets: Option<RunDatasets>,
    mut metadata: RunMetadata,
    files: &mut Files,
) -> Result<()> {
    files.job.watch.stage("Exporting", None, Unit::Users);
    for write_table in [write_segments, write_topics, write_item_clusters, write_descriptions] {
        write_table(model, files)?;
    }
    let subject = Subject {
        models: vec![(model, metadata.command.clone())],
        data: datasets.map(|RunDatasets { dataset, reduced }| (dataset, &reduced.summary().reductions[..])),
        min_visitors: PrivacyPolicy::load(model.stored())?.min_visitors(),
    };
    report::write_among(&subject, files)?;
    let labelled_model_hash = model.stored().digest();
    if std::mem::replace(&mut metadata.labelled_model_hash, labelled_model_hash) != labelled_model_hash {
        files.withdraw_others(&["changes.csv"]);
    }
    files.write_run_metadata(metadata)
}

/// Stages each artifact of a run with its whole policy as an annotation, and with `min_visitors` if that is given.
///
/// This also migrates a directory of release 0.1.0, whose policy is partly in the metadata that will be replaced.
fn stage_policies(transaction: &RunTransaction, metadata: &RunMetadata, min_visitors: Option<u32>) -> Result<()> {
    for artifact in RunArtifact::ALL {
        let Some(stored) = Stored::open_if_exists(&transaction.layout.artifact_path(artifact))? else { continue };
        if artifact != RunArtifact::Previous || stored.identity() == metadata.previous_model_hash {
            let mut annotation = PrivacyPolicy::load(&stored)?.annotation;
            annotation.min_visitors = min_visitors.or(annotation.min_visitors);
            transaction.set_policy(artifact, stored, &annotation)?;
        }
    }
    Ok(())
}

pub struct Labelled {
    pub model: Model,
    pub findings: Findings,
    /// The files of the model's run directory, which have been written again.
    pub files: Vec<PathBuf>,
}

/// Labels a model. If it is a run's, the run's tables and report are replaced in the same transaction.
pub fn label(path: &Path, settings: &label::Settings, reading: &ingest::Settings, job: &Job) -> Result<Labelled> {
    let Some(layout) = find_run_layout(&Model::open(path)?) else {
        let (model, findings) = label::label(path, settings, reading, job)?;
        return Ok(Labelled { model, findings, files: Vec::new() });
    };
    let model_path = layout.artifact_path(RunArtifact::Model);
    let mut transaction = RunTransaction::begin(layout.root(), StagingArea::Annotation, job)?;
    let (findings, files) = transaction.execute(|transaction| {
        let results = RunResults::load(&Model::open(&model_path)?, job)?.expect("the directory is locked");
        stage_policies(transaction, &results.metadata, None)?;
        let (model, findings) = label::label(&transaction.staged_path(RunArtifact::Model), settings, reading, job)?;
        transaction.files.settings.exact = results.metadata.exact;
        write_results(&model, results.borrow_datasets(), results.metadata.clone(), &mut transaction.files)?;
        Ok(findings)
    })?;
    Ok(Labelled { model: Model::open(&model_path)?, findings, files })
}

/// Writes a report on some models.
///
/// `data` is by default that of the first model's run, and `min_visitors` the highest threshold of the models. A report
/// that replaces the one in a run directory makes `min_visitors` that run's threshold.
pub fn report(models: &[Model], data: Option<&Path>, min_visitors: Option<u32>, out: &Path, job: &Job) -> Result<()> {
    let first_model = models.first().ok_or_else(|| Error::Invalid("a report needs a model".into()))?;
    let runs = models.iter().map(|model| RunResults::load(model, job)).collect::<Result<Vec<_>>>()?;
    let policies = models.iter().map(|model| PrivacyPolicy::load(model.stored())).collect::<Result<Vec<_>>>()?;
    let explicit_dataset = data.map(Dataset::open_whole).transpose()?;
    if let Some(dataset) = &explicit_dataset {
        if !dataset.users.is_same_as(&first_model.users) && dataset.shape() != first_model.summary().fitted_on {
            return Err(Error::Invalid(format!(
                "{} is not the data of {}; name the dataset that it was fitted on",
                dataset.stored().path().display(),
                first_model.stored().path().display()
            )));
        }
        // The report itself omits the items of the model's excluded categories.
        let categories = policies[0].excluded_categories();
        let dataset_policy = dataset.load_privacy_policy()?.with_applied_categories(&categories);
        dataset_policy.enforce_item_visibility()?;
        policies[0].enforce(&dataset_policy, Scope::Items, "")?;
    }
    // The run's two datasets also tell what the reduction removed.
    let run_datasets = runs[0].as_ref().and_then(RunResults::borrow_datasets).filter(|datasets| {
        let content_hashes = [datasets.dataset, datasets.reduced].map(|dataset| dataset.stored().identity());
        explicit_dataset.iter().all(|dataset| content_hashes.contains(&dataset.stored().identity()))
    });
    let datasets = run_datasets.or(explicit_dataset.as_ref().map(|dataset| RunDatasets { dataset, reduced: dataset }));
    let commands = runs.iter().map(|run| run.as_ref().and_then(|run| run.metadata.command.clone()));
    let inherited_threshold = policies.iter().map(PrivacyPolicy::min_visitors).max();
    let subject = Subject {
        models: models.iter().zip(commands).collect(),
        data: datasets.map(|RunDatasets { dataset, reduced }| (dataset, &reduced.summary().reductions[..])),
        min_visitors: min_visitors.or(inherited_threshold).expect("there is a model"),
    };

    let is_run_report =
        |layout: &RunLayout| out.ends_with(REPORT_FILE) && disk::is_same_path(disk::parent(out), layout.root());
    let Some(layout) = find_run_layout(first_model).filter(is_run_report) else {
        return report::write(&subject, out, job);
    };
    RunTransaction::begin(layout.root(), StagingArea::Annotation, job)?.execute(|transaction| {
        if Stored::open(&layout.artifact_path(RunArtifact::Model))?.digest() != first_model.stored().digest() {
            return Err(Error::Invalid(format!(
                "{} changed while it was read; run this again",
                layout.root().display()
            )));
        }
        let metadata = layout.read_metadata()?.unwrap_or_default();
        stage_policies(transaction, &metadata, min_visitors)?;
        report::write_among(&subject, &mut transaction.files)?;
        transaction.files.write_run_metadata(metadata)
    })?;
    Ok(())
}
