//! The users or the items that are kept out of everything.
//!
//! Letter case is ignored, and a site stands for all its hosts: leaving in what should be out is the worse mistake.

use std::collections::{HashMap, HashSet};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use xxhash_rust::xxh3::xxh3_64;

use super::address::{Address, after_scheme, readable};
use super::argument::is_file;
use super::keys::{bare, caseless, decoded, hash, place};
use super::patterns::{Patterns, Sources, expression};
use crate::dataset::Names;
use crate::dataset::embedded_ids::{EmbeddedIdMatcher, WordIds};
use crate::dataset::names::LONGEST_NAME;
use crate::error::{Error, Result};
use crate::ingest::readers::side::{self, names_role};
use crate::ingest::rows::Role;
use crate::ingest::{Input, Settings};
use crate::job::Job;
use crate::text::count;

/// The lists may take this part of the budget, each.
const PART_OF_MEMORY: usize = 4;
/// Besides an entry's text: its hash, in a table that is at least 7/16 full.
const ENTRY_COST: usize = 40;

#[derive(Default)]
pub(in crate::ingest) struct Exclusion {
    /// As they were given, each before a NUL.
    entries: String,
    len: u64,
    memory: usize,
    /// Among 10^6 names and 10^7 entries, the chance that any name is taken for an entry is under 10^-6.
    names: HashMap<u64, Sources, foldhash::fast::RandomState>,
    /// Whether some name has a path, without which only hosts need be looked up.
    has_paths: bool,
    patterns: Patterns,
    /// For a list of users, finds its entries inside item names.
    embedded_ids: EmbeddedIdMatcher,
    met: AtomicU32,
}

/// The last bit stands for all the later arguments, and for inherited entries.
fn source(argument: usize) -> Sources {
    1 << argument.min(Sources::BITS as usize - 1)
}

impl Exclusion {
    /// Each of `given` is a file of entries, or else one entry or several.
    pub fn new(
        role: Role,
        given: &[String],
        inherited: Option<&Names>,
        settings: &Settings,
        job: &Job,
    ) -> Result<Self> {
        let (mut list, most, mut ends) = (Self::default(), job.memory.spare() / PART_OF_MEMORY, Vec::new());
        for argument in given {
            match is_file(argument, role)? {
                true => side::names(&Input::File(argument.into()), role, settings, job, |entry, _| {
                    list.add(entry, role, most)
                })?,
                false if expression(argument).is_some() => list.add(argument, role, most),
                false => argument
                    .split(',')
                    .chain(argument.contains(',').then_some(&argument[..]))
                    .for_each(|entry| list.add(entry, role, most)),
            }
            ends.push(list.len);
        }
        if let Some(names) = inherited {
            let given: HashSet<_> = list.entries().map(|entry| xxh3_64(entry.as_bytes())).collect();
            let mut cursor = names.cursor();
            for _ in 0..names.len() {
                let entry = Some(cursor.next_name()?).filter(|entry| !given.contains(&xxh3_64(entry.as_bytes())));
                entry.into_iter().for_each(|entry| list.add(entry, role, most));
            }
        }
        if list.memory > most {
            let work = format!("a list of {} {}s to exclude", count(list.len), role.word());
            return Err(job.memory.refusal(PART_OF_MEMORY * list.memory, work));
        }
        list.compile(role, &ends).map_err(|problem| Error::Invalid(format!("--exclude-{}s: {problem}", role.word())))
    }

    /// Past `most` of memory, it is only measured.
    fn add(&mut self, entry: &str, role: Role, most: usize) {
        let entry = bare(entry, role);
        if !entry.is_empty() && entry.len() <= LONGEST_NAME && !entry.contains('\0') {
            // Twice the text, as it grows by doubling. A URL has a second hash, of its host and path, and a user has one
            // in `embedded_ids`.
            let hashes = 1 + usize::from(role == Role::User || entry.contains('/') || entry.starts_with("www."));
            (self.len, self.memory) = (self.len + 1, self.memory + 2 * (entry.len() + 1) + hashes * ENTRY_COST);
            self.entries.extend((self.memory <= most).then_some([entry, "\0"]).into_iter().flatten());
        }
    }

    /// `ends` has the number of entries up to the end of each argument.
    fn compile(mut self, role: Role, ends: &[u64]) -> Result<Self, String> {
        let mut folded = String::new();
        self.names.reserve(self.len as usize);
        self.embedded_ids = EmbeddedIdMatcher::new(WordIds::InContext);
        for (number, entry) in (0..).zip(self.entries.split_terminator('\0')) {
            let own = source(
                Some(ends.partition_point(|&end| end <= number)).filter(|&at| at < ends.len()).unwrap_or(usize::MAX),
            );
            self.patterns.add(entry, own)?;
            // A list of one column keeps its header as an entry, and `user_id` is a word of many URLs.
            if role == Role::User && !names_role(role, entry) {
                self.embedded_ids.insert(entry.as_bytes());
            }
            self.has_paths |= entry.contains('/');
            let address = Address::of(entry.as_bytes()).filter(|_| role == Role::Item);
            for name in [Some(entry.into()), address.as_ref().map(place)].into_iter().flatten() {
                *self.names.entry(hash(caseless(&name, &mut folded))).or_default() |= own;
            }
        }
        self.memory += self.patterns.finish()?;
        Ok(self)
    }

    pub fn len(&self) -> u64 {
        self.len
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Whether some entry is a wildcard, a regular expression or a network.
    pub fn has_patterns(&self) -> bool {
        self.patterns.has_text() || self.patterns.has_networks()
    }

    /// Whether the name of an `item` contains the id of a user on this list.
    pub fn is_embedded_in(&self, item: &[u8]) -> bool {
        self.embedded_ids.matches(item)
    }

    pub fn memory(&self) -> usize {
        self.memory
    }

    pub fn entries(&self) -> impl Iterator<Item = &str> {
        self.entries.split_terminator('\0')
    }

    pub fn digest(&self) -> u64 {
        xxh3_64(self.entries.as_bytes())
    }

    /// Those of the arguments that it was made from which no name has met.
    pub fn idle<'a>(&self, given: &'a [String]) -> impl Iterator<Item = &'a String> {
        let met = self.met.load(Relaxed);
        given.iter().enumerate().filter(move |&(argument, _)| met & source(argument) == 0).map(|(_, text)| text)
    }

    #[inline]
    fn meet(&self, sources: Sources) -> bool {
        if self.met.load(Relaxed) & sources != sources {
            self.met.fetch_or(sources, Relaxed);
        }
        sources != 0
    }

    #[inline]
    fn sources_of(&self, name: &[u8], folded: &mut String) -> Sources {
        let name = caseless(name, folded);
        let is_listed = self.has_paths || !name.contains(&b'/');
        is_listed.then(|| self.names.get(&hash(name))).flatten().unwrap_or(&0) | self.patterns.fitting(name)
    }

    /// `folded` is working room.
    pub fn holds(&self, name: &[u8], folded: &mut String) -> bool {
        self.meet(self.sources_of(name, folded))
    }

    /// The same for an item as the log has it: by its text, its path, and its host with each domain above that.
    pub fn holds_address(&self, text: &[u8], folded: &mut String) -> bool {
        let own = Address::of(text).filter(|_| !text.starts_with(b"//"));
        let Some(address) = own
            .or_else(|| Address::of(after_scheme(text)?.rsplit(|&byte| byte == b'@').next()?))
            .or_else(|| Address::of(text))
        else {
            return self.holds(text, folded);
        };
        let host = readable(&address.host);
        let dots = memchr::memchr_iter(b'.', &host).filter(|_| !address.is_ip());
        let domains = dots.map(|dot| &host[dot + 1..]).filter(|domain| domain.contains(&b'.'));
        let mut found = [&host[..]].into_iter().chain(domains).fold(0, |all, name| all | self.sources_of(name, folded));
        if self.has_paths || self.patterns.has_text() || (address.scheme.is_empty() && text != &*host) {
            found = [text, &decoded(address.path(false)), &place(&address)]
                .into_iter()
                .fold(found, |all, name| all | self.sources_of(name, folded));
        }
        self.meet(found)
    }
}
