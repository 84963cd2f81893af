//! Which users a comparison of two models must not name: those who are absent from one because they were excluded.

use crate::dataset::{IdSet, PrivacyPolicy};
use crate::error::Result;
use crate::job::Job;
use crate::model::Model;
use crate::store::{Folder, WITHHELD_USERS_ANNOTATION};

/// Decides which of the users that have a segment in only one of two models may be listed.
pub(super) struct MoverFilter {
    /// The users of the old model that the new one excludes, where they are known.
    withheld_old_users: Option<IdSet>,
    hides_leavers: bool,
    hides_joiners: bool,
}

impl MoverFilter {
    /// The filter for an old model that is already redacted.
    pub const NONE: Self = Self { withheld_old_users: None, hides_leavers: false, hides_joiners: false };

    /// Where it is not recorded which users a model excludes, none that it lacks is listed, and a warning says so.
    pub fn new(old: &Model, new: &Model, job: &Job) -> Result<Self> {
        if old.stored().identity() == new.stored().identity() {
            return Ok(Self::NONE);
        }
        let withholds_users = |model: &Model| Result::Ok(PrivacyPolicy::load(model.stored())?.withholds_users());
        let withheld_old_users = new.read_withheld_users(old)?;
        let filter = Self {
            hides_leavers: withheld_old_users.is_none() && withholds_users(new)?,
            hides_joiners: !new.follows(old) && withholds_users(old)?,
            withheld_old_users,
        };
        for model in [(new, filter.hides_leavers), (old, filter.hides_joiners)].into_iter().filter(|pair| pair.1) {
            job.watch.note(&format!(
                "Warning: {} excludes users whose ids it does not store, so no user without a segment in it is listed.",
                model.0.stored().path().display()
            ));
        }
        Ok(filter)
    }

    /// Whether to list the user `old_user` of the old model, who has no segment in the new one.
    pub fn allows_leaver(&self, old_user: u32) -> bool {
        !self.hides_leavers && !self.withheld_old_users.as_ref().is_some_and(|users| users.contains(old_user))
    }

    /// Whether to list the users of the new model who have no segment in the old one.
    pub fn allows_joiners(&self) -> bool {
        !self.hides_joiners
    }
}

impl Model {
    /// Records which users of its `previous` model this one, the result in `directory`, excludes. It stores no id.
    pub(crate) fn record_withheld_users(self, previous: &Model, users: &IdSet, directory: &Folder) -> Result<Self> {
        let mut content = None;
        if PrivacyPolicy::load(self.stored())?.withholds_users() {
            content = Some([&[previous.stored().identity()], users.words()].concat());
        }
        let content = content.as_deref().map(bytemuck::cast_slice);
        Self::from_stored(directory.set_annotation(self.stored, WITHHELD_USERS_ANNOTATION, content)?)
    }

    fn read_withheld_users(&self, previous: &Model) -> Result<Option<IdSet>> {
        let Some(file) = self.stored().note(WITHHELD_USERS_ANNOTATION) else { return Ok(None) };
        let mut words: Vec<u64> = file.to_vec()?;
        if words.first() != Some(&previous.stored().identity()) {
            return Ok(None);
        }
        words.remove(0);
        Ok(Some(IdSet::from_words(words)))
    }
}
