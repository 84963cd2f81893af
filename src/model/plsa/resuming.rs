//! Finding how far an earlier call took a fit.

use serde::{Deserialize, Serialize};

use super::fold_in::Folded;
use super::problem::Problem;
use super::search::SavedSearch;
use super::subtopics::{SavedSplit, Split};
use super::training::{History, SavedSnapshot, Snapshot};
use crate::error::Result;
use crate::model::{Method, Summary};
use crate::store::{Checkpoints, Folder, Mark, Recipe};

/// What follows training.
pub(super) struct Progress {
    pub folded: Folded,
    pub split: Option<Split>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct SavedProgress {
    /// Fits on one course differ from here on.
    recipe: Recipe,
    snapshot: SavedSnapshot,
    profiles: Mark,
    memberships: Mark,
    split: Option<SavedSplit>,
}

/// Each stage saves a state of its own.
#[derive(Deserialize)]
#[serde(untagged)]
enum Saved {
    Finishing(Box<SavedProgress>),
    Training(Box<SavedSnapshot>),
    Searching(SavedSearch),
}

#[expect(clippy::large_enum_variant, reason = "a fit has one")]
pub(super) enum Found {
    Search(SavedSearch),
    Training(Snapshot, Option<Progress>),
}

impl Progress {
    pub fn new(folder: &Folder) -> Result<Self> {
        Ok(Self { folded: Folded::new(folder)?, split: None })
    }

    pub fn save(
        recipe: Recipe,
        snapshot: &Snapshot,
        folded: &Folded,
        split: Option<&Split>,
        checkpoints: &mut Checkpoints,
    ) -> Result<SavedProgress> {
        Ok(SavedProgress {
            recipe,
            snapshot: snapshot.save(checkpoints)?,
            profiles: checkpoints.mark(&folded.profiles)?,
            memberships: checkpoints.mark(&folded.memberships)?,
            split: split.map(|split| split.save(checkpoints)).transpose()?,
        })
    }
}

/// The furthest state on this fit's course that is not past its end: a checkpoint, or else the finished model.
/// The weights have been multiplied by `scale`.
pub(super) fn find(
    problem: &Problem,
    [course, recipe]: [Recipe; 2],
    scale: f32,
    checkpoints: &mut Checkpoints,
) -> Result<Found> {
    let Problem { settings, folder, job, .. } = *problem;
    let is_on_course =
        |history: &History| history.last_pass(settings).is_none_or(|last| last == history.log_likelihoods.len());
    let note = |what: &str, snapshot: Snapshot| {
        job.watch.note(&format!("{what} after pass {}.", snapshot.history.log_likelihoods.len()));
        snapshot
    };
    let saved = checkpoints.resume(|saved: &Saved| match saved {
        Saved::Finishing(saved) => is_on_course(&saved.snapshot.history),
        Saved::Training(saved) => is_on_course(&saved.history),
        Saved::Searching(_) => true,
    })?;
    let (snapshot, progress) = match saved {
        Some(Saved::Searching(saved)) => {
            job.watch.note("Resuming the trials of the fit.");
            return Ok(Found::Search(saved));
        }
        Some(Saved::Training(saved)) => (*saved, None),
        Some(Saved::Finishing(saved)) if saved.recipe != recipe => (saved.snapshot, None),
        Some(Saved::Finishing(saved)) => {
            let (profiles, memberships) = (checkpoints.take(saved.profiles)?, checkpoints.take(saved.memberships)?);
            let split = saved.split.map(|split| Split::resume(split, checkpoints)).transpose()?;
            (saved.snapshot, Some(Progress { folded: Folded { profiles, memberships }, split }))
        }
        None => {
            let history_of = |summary| history_of(summary, course, scale).filter(is_on_course);
            let mut history = None;
            let finished = folder.finished_if(job, |stored| {
                history = history_of(stored.summary()?);
                Ok(history.is_some() && stored.optional_file("training").is_some())
            })?;
            let Some((stored, history)) = finished.zip(history) else { return Ok(Found::Search(Default::default())) };
            let (topics, profiles) = (folder.copy(&*stored.file("topics")?)?, folder.copy(&*stored.file("training")?)?);
            let snapshot = Snapshot { history, topics, profiles };
            return Ok(Found::Training(note("Extending the finished fit", snapshot), None));
        }
    };
    Ok(Found::Training(note("Resuming the fit", Snapshot::resume(snapshot, checkpoints)?), progress))
}

fn history_of(summary: Summary, course: Recipe, scale: f32) -> Option<History> {
    let (totals, Method::Plsa(record)) = (summary.totals(), summary.method) else { return None };
    let log_likelihoods = record.log_likelihoods.iter().map(|value| value * f64::from(scale)).collect();
    (record.course == course).then_some(History { plan: record.plan, log_likelihoods, totals })
}
