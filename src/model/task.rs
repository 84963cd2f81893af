//! What every fit begins and ends with.

use std::path::Path;

use super::lineage::{self, Data, Lineup, Previous, Turnover};
use super::{Fitted, Method, Model, Segment, Settings, Summary, Unsegmented};
use crate::dataset::{DROPPED, Dataset, PrivacyPolicy, Reading, Renumbering, Scope};
use crate::error::{Error, Result};
use crate::job::Job;
use crate::store::{Draft, Folder, Kind, Recipe, disk};
use crate::text::size;

/// The role of the file that holds the trails of the logs that a model has learnt.
pub(super) const LEARNT: &str = "learnt";

pub(super) struct Task<'a> {
    pub dataset: &'a Dataset,
    /// The users that the model is for, where they are those of another dataset.
    pub everyone: Option<&'a Dataset>,
    pub previous: Option<Previous<'a>>,
    /// Of the dataset with any previous model, and of everyone.
    pub identities: [u64; 2],
    /// The dataset's, which the model inherits.
    pub policy: PrivacyPolicy,
    pub folder: Folder,
    pub job: &'a Job<'a>,
    flags: Vec<String>,
}

impl<'a> Task<'a> {
    pub fn new(
        dataset: &'a Dataset,
        everyone: Option<&'a Dataset>,
        out: &Path,
        settings: &Settings,
        job: &'a Job<'a>,
    ) -> Result<Self> {
        let identities = [dataset, everyone.unwrap_or(dataset)].map(|dataset| dataset.stored().identity());
        let everyone = everyone.filter(|_| identities[0] != identities[1]);
        let mut policy = dataset.load_privacy_policy()?;
        policy.enforce_item_visibility()?;
        if let Some(everyone) = everyone {
            let everyone_policy = everyone.load_privacy_policy()?;
            policy.enforce(&everyone_policy, Scope::Users, "")?;
            policy.annotation.inherit_min_visitors(&everyone_policy);
        }
        Ok(Self {
            dataset,
            everyone,
            previous: None,
            identities,
            folder: Folder::claim(out, Kind::Model)?.with_privacy_annotation(policy.annotation.encode()),
            policy,
            job,
            flags: settings.command().1,
        })
    }

    /// Makes the fit carry on from another model.
    pub fn after(mut self, previous: Previous<'a>) -> Result<Self> {
        previous.model.stored().expect_other_than(self.folder.path())?;
        let previous_policy = PrivacyPolicy::load(previous.model.stored())?;
        if let Some(reading) = previous.reading()? {
            reading.expect_alike(&Reading::of(self.dataset.stored())?, lineage::CLEANING_ADVICE)?;
            previous_policy.enforce(&self.policy, Scope::All, "--despite-cleaning goes without it")?;
        }
        self.policy.annotation.inherit_min_visitors(&previous_policy);
        self.folder.set_privacy_annotation(self.policy.annotation.encode());
        (self.previous, self.identities[0]) = (Some(previous), self.identities[0] ^ previous.model.stored().digest());
        self.flags.push("--previous MODEL".into());
        Ok(self)
    }

    /// What the fit starts with, if it has a previous model. The arguments are those of [`Turnover::line_up`].
    pub fn lineup(&self, wanted: Option<usize>, most: usize, anchored: &[String]) -> Result<Option<Lineup<'a>>> {
        let (data, job) = (&Data { dataset: self.dataset, eligible: None, part: 1.0 }, self.job);
        let find = |own: Previous<'a>| Turnover::find(own.model, data, &self.folder, job);
        self.previous.map(|own| Ok(find(own)?.line_up(wanted, most, anchored, job))).transpose()
    }

    /// The dataset whose users the model is for.
    pub fn all(&self) -> &'a Dataset {
        self.everyone.unwrap_or(self.dataset)
    }

    /// The model of an earlier call, if it is up to date. Otherwise it must be one that can be replaced.
    pub fn finished(&self, recipe: Recipe) -> Result<Option<Fitted>> {
        let stored = self.folder.finished(recipe, self.job)?;
        if stored.is_none()
            && self.previous.is_none()
            && !self.job.fresh
            && let Some(replaced) = self.folder.open_replaced()?
            && !super::naming::Naming::read(&replaced)?.given.is_empty()
        {
            let path = self.folder.committed_path().display();
            return Err(Error::Invalid(format!(
                "{path} has names that you gave, and a new fit would lose them; `run --previous {path}` keeps \
                 those whose segments live on, and --fresh drops them"
            )));
        }
        stored.map(|stored| Ok(Fitted::new(Model::from_stored(stored)?, Vec::new()))).transpose()
    }

    /// The memory that [`known_items`](Self::known_items) keeps.
    pub fn known_items_memory(&self) -> usize {
        self.everyone.map_or(0, |everyone| 4 * everyone.shape().items as usize)
    }

    /// From the items of `everyone` to those of the dataset that have a visitor.
    pub fn known_items(&self) -> Result<Option<Renumbering>> {
        let Some(everyone) = self.everyone else { return Ok(None) };
        let visited = self.dataset.visitors()?.partition_point(|&visitors| visitors > 0);
        let memory = self.job.memory.spare().saturating_sub(self.known_items_memory());
        let mut known = Renumbering { new_ids: everyone.items.ids_in(&self.dataset.items, memory, self.job)? };
        known.keep_first(visited);
        Ok(Some(known))
    }

    /// The memory that [`for_each_user`](Self::for_each_user) takes.
    pub fn scan_memory(&self) -> usize {
        let matrix = self.all().matrix();
        self.known_items_memory() + matrix.scan_memory() + 8 * matrix.most_cells()
    }

    /// Visits each user that the model is for, with its number of items, and the `known` ones in any order.
    pub fn for_each_user(
        &self,
        known: Option<&Renumbering>,
        mut visit: impl FnMut(u32, &[u32]) -> Result<()>,
    ) -> Result<()> {
        let mut own = Vec::new();
        self.all().for_each_chunk(|first_user, rows| {
            self.job.watch.reached(first_user.into());
            for (items, _) in rows.iter() {
                if let Some(Renumbering { new_ids }) = known {
                    own.clear();
                    own.extend(items.iter().map(|&item| new_ids[item as usize]).filter(|&id| id != DROPPED));
                }
                visit(items.len() as u32, if known.is_some() { &own } else { items })?;
            }
            self.job.stop_if_overdue()
        })
    }

    /// Says what a fit needs, and refuses a new one for which the disk is plainly too small.
    pub fn announce(&self, work: &str, memory: usize, disk: u64, is_new: bool) -> Result<()> {
        disk::require_room(self.folder.path(), if is_new { disk / 2 } else { 0 }, disk)?;
        let (memory, disk) = (size(self.job.memory.expected(memory)), size(disk));
        self.job.watch.note(&format!("Fitting {work} needs about {memory} of memory and {disk} of disk."));
        Ok(())
    }

    /// Stores a method's own `files`, with what a model inherits from the two datasets.
    pub fn publish(
        &self,
        (segments, unsegmented, method): (Vec<Segment>, Unsegmented, Method),
        files: &[(&str, &Draft)],
        recipe: Recipe,
    ) -> Result<Model> {
        let Self { dataset, folder, .. } = self;
        let (fitted_on, cleaning) = (dataset.shape(), dataset.summary().cleaning.clone());
        let (users, flags) = (self.all().shape().users, Some(self.flags.clone()));
        let (reductions, lineage) = (dataset.summary().reductions.clone(), None);
        let summary = Summary { fitted_on, cleaning, users, segments, unsegmented, method, flags, reductions, lineage };
        if self.previous.is_none()
            && folder.open_replaced()?.is_some_and(|earlier| earlier.note(super::naming::NAMES).is_some())
        {
            self.job.watch.note("These are new segments, so the earlier model's labels and names do not carry over.");
        }
        let mut inherited = vec![("users", folder.copy(self.all().users.file())?)];
        inherited.extend(folder.copies(dataset.stored(), ["items", "visitors", "labels", "excluded"])?);
        inherited.push((LEARNT, folder.draft_of_json(&self.all().trails()?)?));
        let files: Vec<_> = files.iter().copied().chain(inherited.iter().map(|(role, copy)| (*role, copy))).collect();
        lineage::publish((summary, &files), self.previous, recipe, folder, self.job)
    }
}
