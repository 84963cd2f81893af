//! A list of users, to be found among stored names.

use std::collections::HashMap;
use std::path::Path;

use xxhash_rust::xxh3::xxh3_64;

use super::keys::{bare, caseless, parse_ip_address};
use super::matching::{matching_key, user_hashes};
use crate::dataset::embedded_ids::EmbeddedIdMatcher;
use crate::dataset::{Cleaning, IdSet, Names};
use crate::error::{Error, Result};
use crate::ingest::readers::side;
use crate::ingest::rows::Role;
use crate::ingest::{Input, Settings};
use crate::job::Job;
use crate::store::{MIB, Stored};
use crate::text::count;

/// Of a hash with its number, in a table that may have just doubled.
const HASH_COST: usize = 60;

/// From a hash to the number of its entry.
type Hashes = HashMap<u64, u32, foldhash::fast::RandomState>;

#[derive(Default)]
pub(crate) struct Roster {
    exact: Hashes,
    /// An entry that no user has exactly stands for those that have it in another letter case.
    loose: Hashes,
    /// For each entry: its line, unless it may be no name, and whether it has been found.
    entries: Vec<(Option<u64>, bool)>,
    /// Finds the entries, and their pseudonyms, inside item names.
    pub embedded_ids: EmbeddedIdMatcher,
}

impl Roster {
    /// With `settings.pseudonymise`, the list may have real ids where pseudonyms are stored.
    pub fn read(path: &Path, (stored, cleaning): (&Stored, &Cleaning), settings: &Settings, job: &Job) -> Result<Self> {
        let (key, mut own) = (matching_key(settings.pseudonymise.as_deref(), stored, cleaning)?, Self::default());
        let (most, mut needed, mut folded) = (job.memory.spare() / 2, 0, String::new());
        side::names(&Input::from(path), Role::User, settings, job, |entry, line| {
            let (entry, number) = (bare(entry, Role::User), own.entries.len() as u32);
            needed += (4 + 2 * usize::from(key.is_some())) * HASH_COST;
            if needed <= most && !entry.is_empty() && !own.has(entry.as_bytes()) {
                // A spreadsheet's guard, which our own tables have too, is no part of the name.
                let unguarded = entry.strip_prefix('\'').filter(|rest| rest.starts_with(['=', '+', '-', '@']));
                let hashes = [entry].into_iter().chain(unguarded).flat_map(|id| user_hashes(id, key.as_ref()));
                hashes.for_each(|hash| _ = own.exact.entry(hash).or_insert(number));
                own.loose.insert(xxh3_64(caseless(entry.as_bytes(), &mut folded)), number);
                own.entries.push((line, false));
                // An entry with no line may be a title or another column, and counts only if a user has that name.
                if line.is_some() {
                    own.embedded_ids.insert(entry.as_bytes());
                }
            }
        })?;
        if needed > most {
            return Err(job.memory.refusal(2 * needed + MIB, format!("the list in {}", path.display())));
        }
        if own.entries.is_empty() {
            return Err(Error::Invalid(format!("{} names no user", path.display())));
        }
        Ok(own)
    }

    /// All the users that are not on the list.
    pub fn others_among(&mut self, users: &Names, job: &Job) -> Result<IdSet> {
        job.memory
            .after(2 * (users.len() as usize / 8 + MIB), || format!("choosing among {} users", count(users.len())))?;
        let mut names = users.cursor();
        for _ in 0..users.len() {
            self.exact
                .get(&xxh3_64(names.next_bytes()?))
                .into_iter()
                .for_each(|&own| self.entries[own as usize].1 = true);
        }
        self.loose.retain(|_, own| !self.entries[*own as usize].1);
        let (mut others, mut names, mut folded) = (IdSet::none_of(users.len()), users.cursor(), String::new());
        for user in 0..users.len() as u32 {
            let name = names.next_bytes()?;
            let by_spelling =
                self.exact.get(&xxh3_64(name)).or_else(|| self.loose.get(&xxh3_64(caseless(name, &mut folded))));
            match by_spelling.or_else(|| self.exact.get(&xxh3_64(parse_ip_address(name)?.to_string().as_bytes()))) {
                Some(&entry_index) => {
                    self.entries[entry_index as usize].1 = true;
                    self.embedded_ids.insert(name);
                }
                None => others.insert(user),
            }
        }
        job.stop_if_asked().map(|()| others)
    }

    pub fn has(&self, name: &[u8]) -> bool {
        self.exact.contains_key(&xxh3_64(name))
    }

    /// The lines whose user has not been found.
    pub fn unfound(&self) -> Vec<u64> {
        // An entry with no line is another reading of the one before.
        let lines = self.entries.chunk_by(|before, own| own.0.is_none() || own.0 == before.0);
        lines.filter(|line| line.iter().all(|own| !own.1)).filter_map(|line| line[0].0).collect()
    }
}
