//! Applies `--exclude-users` to datasets and models, whose users are already stored, perhaps as pseudonyms.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use xxhash_rust::xxh3::xxh3_64;

use super::exclusion::Exclusion;
use super::pseudonym::Key;
use crate::dataset::embedded_ids::{EmbeddedIdMatcher, WordIds};
use crate::dataset::{Dataset, IdSet, Labels, Names, without_users};
use crate::error::{Error, Result};
use crate::ingest::Settings;
use crate::ingest::readers::side::names_role;
use crate::ingest::rows::Role;
use crate::job::Job;
use crate::store::{Folder, Kind, MIB};
use crate::text::{count, counted};

/// The entries of `--exclude-users`, with the key of `--pseudonymise`.
pub(crate) struct ExcludedUsers {
    pub(super) list: Arc<Exclusion>,
    key: Option<Key>,
    is_given: bool,
}

/// The users of an artifact that a list excludes, and the items that contain the id of an excluded user.
pub(crate) struct ExcludedIds {
    pub users: IdSet,
    pub items: IdSet,
}

impl ExcludedUsers {
    pub fn load(settings: &Settings, job: &Job) -> Result<Self> {
        let list = Exclusion::new(Role::User, &settings.exclude_users, None, settings, job)?;
        Ok(Self {
            key: settings.pseudonymise.as_deref().map(Key::read).transpose()?,
            is_given: !list.is_empty() || Self::is_waived(settings),
            list: Arc::new(list),
        })
    }

    /// Whether `settings` has `--exclude-users ''`. An empty file does not count, as a failed export leaves one.
    pub fn is_waived(settings: &Settings) -> bool {
        settings.exclude_users.iter().any(String::is_empty)
    }

    pub fn entry_count(&self) -> u64 {
        self.list.len()
    }

    /// Whether [`find_in`](Self::find_in) finds every excluded user. A pattern cannot be matched to a pseudonym.
    pub fn is_exhaustive(&self) -> bool {
        self.is_given && (self.key.is_none() || !self.list.has_patterns())
    }

    /// Returns the excluded ones among `users`, and those of `items` that contain an excluded user's id.
    pub fn find_in(&self, users: &Names, items: &Names, labels: &Labels, job: &Job) -> Result<ExcludedIds> {
        let mut excluded_users = IdSet::none_of(users.len());
        if self.list.is_empty() {
            return Ok(ExcludedIds { users: excluded_users, items: IdSet::none_of(items.len()) });
        }
        let required_bytes = self.list.memory() + 3 * EmbeddedIdMatcher::BYTES_PER_ID * self.list.len() as usize;
        job.memory
            .after(required_bytes + 2 * MIB, || format!("a list of {} users to exclude", count(self.list.len())))?;
        let mut matcher = EmbeddedIdMatcher::new(WordIds::InContext);
        let mut pseudonym_hashes = HashSet::new();
        for entry in self.list.entries().filter(|entry| !names_role(Role::User, entry)) {
            matcher.insert(entry.as_bytes());
            if let Some(key) = &self.key {
                let pseudonym = key.pseudonym(entry.as_bytes());
                matcher.insert(&pseudonym);
                pseudonym_hashes.insert(xxh3_64(&pseudonym));
            }
        }
        let mut cursor = users.cursor();
        let mut scratch_buffer = String::new();
        for user in 0..users.len() as u32 {
            let name = cursor.next_bytes()?;
            if self.list.holds(name, &mut scratch_buffer) || pseudonym_hashes.contains(&xxh3_64(name)) {
                excluded_users.insert(user);
            }
        }
        Ok(ExcludedIds { users: excluded_users, items: matcher.find_items(items, labels, job)? })
    }

    /// Returns `dataset` if it names no excluded user, and otherwise a copy at `copy_path` that does not.
    pub fn remove_from(&self, dataset: Dataset, copy_path: &Path, job: &Job) -> Result<Dataset> {
        if self.is_given && !self.is_exhaustive() {
            return Err(Error::Invalid(format!(
                "{} has pseudonyms, which the patterns of --exclude-users cannot match; list the ids, or pass the \
                 patterns to `import`",
                dataset.stored().path().display()
            )));
        }
        let excluded = self.find_in(&dataset.users, &dataset.items, &dataset.labels, job)?;
        if excluded.users.is_empty() && excluded.items.is_empty() {
            return Ok(dataset);
        }
        job.watch.note(&format!(
            "--exclude-users leaves out {} and {} of {}.",
            counted(excluded.users.len(), "user"),
            counted(excluded.items.len(), "item"),
            dataset.stored().path().display()
        ));
        let annotation = dataset.load_privacy_policy()?.annotation;
        let directory = Folder::claim(copy_path, Kind::Dataset)?.with_privacy_annotation(annotation.encode());
        without_users(&dataset, &excluded.users.complement(dataset.users.len()), &excluded.items, &directory, job)
    }
}
