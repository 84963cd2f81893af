//! Saving work in progress, and finding it again.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::draft::WorkFile;
use super::folder::CHECKPOINT;
use super::{Draft, Folder, Mark, Recipe, disk, manifest};
use crate::error::{Error, Result};
use crate::job::Job;

/// Work goes on for at least this many times as long as the last save took, which keeps saving under 5% of a run.
const WORK_PER_SAVE: u32 = 25;

#[derive(Serialize, Deserialize)]
struct Checkpoint<S> {
    recipe: Recipe,
    drafts: Vec<Mark>,
    state: S,
}

/// The checkpoints of one piece of work. A state is any JSON; its bulk is in drafts, which it holds by their marks.
pub(crate) struct Checkpoints<'a> {
    folder: &'a Folder,
    job: &'a Job<'a>,
    /// Work with no recipe cannot be resumed.
    recipe: Option<Recipe>,
    /// The files of the checkpoint on disk.
    held: Vec<Arc<WorkFile>>,
    /// The files of the checkpoint being made.
    marked: Vec<(Mark, Arc<WorkFile>)>,
    /// The drafts of a resumed checkpoint, until they are taken.
    reopened: Vec<Draft>,
    last_save: Instant,
    last_cost: Duration,
}

impl<'a> Checkpoints<'a> {
    pub fn new(folder: &'a Folder, recipe: Option<Recipe>, job: &'a Job<'a>) -> Self {
        let (held, marked, reopened) = Default::default();
        Self { folder, job, recipe, held, marked, reopened, last_save: Instant::now(), last_cost: Duration::ZERO }
    }

    /// The last state saved under this recipe, if it is whole and `usable`. Anything else is cleared away, so this
    /// comes before the first draft is made.
    pub fn resume<S: DeserializeOwned>(&mut self, usable: impl FnOnce(&S) -> bool) -> Result<Option<S>> {
        let state = match self.load(usable) {
            Err(Error::Damaged { path, problem }) => {
                self.job.watch.note(&format!("{} is damaged ({problem}), so this step starts again.", path.display()));
                None
            }
            outcome => outcome?,
        };
        let needed = |name: &str| name == CHECKPOINT || self.held.iter().any(|file| file.number.to_string() == name);
        self.folder.clear_work(|name| state.is_some() && needed(name))?;
        self.last_save = Instant::now();
        Ok(state)
    }

    fn load<S: DeserializeOwned>(&mut self, usable: impl FnOnce(&S) -> bool) -> Result<Option<S>> {
        let path = self.folder.work_path(CHECKPOINT);
        if self.job.fresh || !path.exists() {
            return Ok(None);
        }
        let saved: Checkpoint<serde_json::Value> = manifest::read(&path)?;
        let state = S::deserialize(saved.state).ok().filter(|_| Some(saved.recipe) == self.recipe).filter(usable);
        if state.is_some() {
            let reopen = |&mark: &Mark| Draft::reopen(&self.folder.work_path(mark.draft), mark);
            self.reopened = saved.drafts.iter().map(reopen).collect::<Result<_>>()?;
            self.held = self.reopened.iter().map(|draft| draft.work.clone()).collect();
        }
        Ok(state)
    }

    /// The draft behind a mark of the resumed state.
    pub fn take(&mut self, mark: Mark) -> Result<Draft> {
        let found = self.reopened.iter().position(|draft| draft.work.number == mark.draft);
        let lacking = || Error::damaged(&self.folder.work_path(CHECKPOINT), "it lacks one of its files");
        Ok(self.reopened.swap_remove(found.ok_or_else(lacking)?))
    }

    /// Syncs a draft, and makes it part of the state being saved.
    pub fn mark(&mut self, draft: &Draft) -> Result<Mark> {
        let mark = draft.mark()?;
        self.marked.push((mark, draft.work.clone()));
        Ok(mark)
    }

    /// Makes a copy of an array part of the state being saved.
    pub fn mark_copy<T: bytemuck::Pod>(&mut self, values: &[T]) -> Result<Mark> {
        self.mark(&self.folder.draft_of(values)?)
    }

    /// Called wherever work could go on from: saves `state` if it is time to, and stops if asked to.
    pub fn offer<S: Serialize>(&mut self, state: impl FnOnce(&mut Self) -> Result<S>) -> Result<()> {
        let every = self.job.checkpoint_every;
        let due = every.is_zero() || self.last_save.elapsed() >= every.max(self.last_cost * WORK_PER_SAVE);
        let stopping = self.job.watch.wants_stop();
        if let Some(recipe) = self.recipe.filter(|_| due || stopping) {
            let start = Instant::now();
            let state = state(self)?;
            self.save(recipe, state)?;
            (self.last_save, self.last_cost) = (Instant::now(), start.elapsed());
        }
        if stopping { Err(Error::Interrupted) } else { Ok(()) }
    }

    fn save(&mut self, recipe: Recipe, state: impl Serialize) -> Result<()> {
        let (drafts, files): (Vec<_>, Vec<_>) = self.marked.drain(..).unzip();
        let (next, current) = (self.folder.work_path("checkpoint.next"), self.folder.work_path(CHECKPOINT));
        disk::write_synced(&next, &manifest::encode(&Checkpoint { recipe, drafts, state }))?;
        disk::sync_folder(disk::parent(&current))?;
        disk::rename(&next, &current)?;
        // Until the rename is durable, either checkpoint may be the one that is found.
        let old = self.held.len();
        self.held.extend(files);
        disk::sync_folder(disk::parent(&current))?;
        self.held.drain(..old);
        Ok(())
    }
}

impl Drop for Checkpoints<'_> {
    fn drop(&mut self) {
        self.held.iter().for_each(|file| file.outlives_us.store(true, Relaxed));
    }
}
