//! Finding the items or the user that a row of a directory, an archive or a table is about.
//!
//! Such files may be far larger than memory, so it is the stored names that are held, as hashes.

use std::path::Path;

use rayon::slice::ParallelSliceMut;
use unicode_normalization::UnicodeNormalization;
use xxhash_rust::xxh3::xxh3_64;

use super::address::{Address, readable};
use super::keys::{bare, caseless, decoded, hash, place};
use super::pseudonym::Key;
use crate::dataset::names::CURSOR_MEMORY;
use crate::dataset::{Cleaning, Labels, Names};
use crate::error::Result;
use crate::ingest::rows::Role;
use crate::job::Job;
use crate::store::Stored;
use crate::text::counted;

/// How directly an entry speaks of an item: the less, the more.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Closeness(pub u8);

impl Closeness {
    /// The same name, label or place.
    pub const SAME: Self = Self(0);
    /// The entry is a host or a page within the item. Between the two, the entry encloses the item, by so many steps.
    pub const WITHIN: Self = Self(15);
}

/// The sections that enclose a page count down to this depth.
const DEEPEST_SECTION: usize = 2;

/// 60 bits of a hash, a tag of 4 bits, and a number.
#[derive(Clone, Copy)]
#[repr(C, packed(4))]
struct Slot {
    tagged: u64,
    number: u32,
}

/// In order of the hashes.
struct Slots(Vec<Slot>);

impl Slots {
    /// `fill` gives a hash, a tag and a number for each. `held` is the memory that must be left.
    fn new(
        work: String,
        held: usize,
        job: &Job,
        fill: impl FnOnce(&mut dyn FnMut(u64, u8, u32)) -> Result<()>,
    ) -> Result<Self> {
        let (held, mut slots, mut len) = (held + 2 * CURSOR_MEMORY, Vec::new(), 0);
        let most = job.memory.spare().saturating_sub(held) / size_of::<Slot>();
        fill(&mut |hash, tag, number| {
            len += 1;
            slots.extend((len <= most).then_some(Slot { tagged: hash << 4 | u64::from(tag), number }));
        })?;
        job.memory.after(held + len * size_of::<Slot>(), || work)?;
        slots.par_sort_unstable_by_key(|slot| slot.tagged);
        Ok(Self(slots))
    }

    /// The place, tag and number of each that has this hash.
    fn with(&self, hash: u64) -> impl Iterator<Item = (usize, u8, u32)> {
        let first = self.0.partition_point(|slot| slot.tagged < hash << 4);
        let own = self.0[first..].iter().take_while(move |slot| slot.tagged & !15 == hash << 4);
        (first..).zip(own).map(|(at, slot)| (at, slot.tagged as u8 & 15, slot.number))
    }

    fn memory(&self) -> usize {
        size_of_val(&self.0[..])
    }
}

/// A place, and then those that enclose it: the sections of its site, its host, and each domain down to the registrable one.
fn enclosing<'a>(place: &'a [u8], address: &Address) -> impl Iterator<Item = &'a [u8]> + use<'a> {
    let host = &place[..memchr::memchr(b'/', place).unwrap_or(place.len())];
    let slashes =
        memchr::memchr_iter(b'/', place).take(1 + DEEPEST_SECTION).filter(|&at| at > 0 && at + 1 < place.len());
    let sections: Vec<_> = slashes.map(|at| &place[..at]).collect();
    let has_parent = memchr::memchr_iter(b'.', host).nth(1).is_some();
    let shortest = if has_parent { readable(address.site()).len() } else { host.len() };
    let domains = memchr::memchr_iter(b'.', host).map(|dot| &host[dot + 1..]).filter(move |own| own.len() >= shortest);
    [place].into_iter().chain(sections.into_iter().rev()).chain(domains).take(Closeness::WITHIN.0.into())
}

fn address_of(name: &str) -> Option<Address<'_>> {
    Address::of(name.as_bytes()).filter(|own| own.host.is_empty() || !own.scheme.is_empty() || own.host.contains(&b'.'))
}

/// Letter case, a scheme, `www.` and a last slash make no difference.
pub(crate) struct ItemIndex {
    slots: Slots,
    /// Whether some items are paths with no host.
    has_paths: bool,
    /// The one that they are of, if that is known.
    site: Option<String>,
}

impl ItemIndex {
    pub fn new((items, labels, cleaning): (&Names, &Labels, &Cleaning), held: usize, job: &Job) -> Result<Self> {
        let (mut folded, mut has_paths) = (String::new(), false);
        let mut key = |name: &[u8]| hash(caseless(name, &mut folded));
        let slots = Slots::new(format!("matching {}", counted(items.len(), "item")), held, job, |add| {
            let (mut names, mut labels) = (items.cursor(), labels.table().map(Names::cursor));
            for item in 0..items.len() as u32 {
                let name = names.next_name()?;
                add(key(name.as_bytes()), 0, item);
                has_paths |= name.starts_with('/');
                if let Some(address) = address_of(name) {
                    let own = place(&address);
                    let others = (0..).zip(enclosing(&own, &address)).filter(|(_, place)| *place != name.as_bytes());
                    others.for_each(|(steps, place)| add(key(place), steps, item));
                }
                let label = labels.as_mut().map(|labels| labels.next_name()).transpose()?;
                label.filter(|label| !label.is_empty()).into_iter().for_each(|own| add(key(own.as_bytes()), 0, item));
            }
            job.stop_if_asked()
        })?;
        Ok(Self { slots, has_paths, site: cleaning.rule.site.clone() })
    }

    pub fn memory(&self) -> usize {
        self.slots.memory()
    }

    /// Whether an entry is a whole site, and not one of its pages.
    pub fn is_host(entry: &str) -> bool {
        address_of(entry).is_some_and(|own| own.scheme.is_empty() && own.path(true).is_empty())
    }

    /// Sets `found` to the items that an entry speaks of, each once.
    pub fn find(&self, entry: &str, found: &mut Vec<(u32, Closeness)>) {
        let (mut folded, entry) = (String::new(), entry.trim());
        found.clear();
        let mut look_up = |name: &[u8], is_enclosing: bool| {
            let slots =
                self.slots.with(hash(caseless(name, &mut folded))).take_while(|own| !is_enclosing || own.1 == 0);
            found.extend(
                slots.map(|(_, steps, item)| (item, if is_enclosing { Closeness::WITHIN } else { Closeness(steps) })),
            );
        };
        look_up(entry.as_bytes(), false);
        if let Some(address) = address_of(bare(entry, Role::Item)) {
            let own = place(&address);
            let others = enclosing(&own, &address).enumerate().filter(|(_, place)| *place != entry.as_bytes());
            others.for_each(|(steps, place)| look_up(place, steps > 0));
            let is_of_site = || self.site.as_ref().is_none_or(|site| *readable(address.site()) == *site.as_bytes());
            if self.has_paths && !address.scheme.is_empty() && is_of_site() {
                look_up(&decoded(Some(address.path(false)).filter(|path| !path.is_empty()).unwrap_or(b"/")), false);
            }
        }
        found.sort_unstable();
        found.dedup_by_key(|own| own.0);
    }
}

/// Of each name that a table's id may be stored under, the likeliest first.
pub(super) fn user_hashes(id: &str, key: Option<&Key>) -> impl Iterator<Item = u64> + use<> {
    let composed = (!id.is_ascii()).then(|| id.nfc().collect::<String>());
    // A data frame may have made the ids real numbers.
    let spellings = [Some(id), composed.as_deref(), id.strip_suffix(".0")];
    let pseudonyms = spellings.map(|id| Some(xxh3_64(&key?.pseudonym(id?.as_bytes()))));
    pseudonyms.into_iter().chain(spellings.map(|id| Some(xxh3_64(id?.as_bytes())))).flatten()
}

/// The key in a file of `--pseudonymise`, if it is the one that the `stored` users were given.
pub(super) fn matching_key(path: Option<&Path>, stored: &Stored, cleaning: &Cleaning) -> Result<Option<Key>> {
    let key = path.map(Key::read).transpose()?;
    key.iter().try_for_each(|key| super::check_key(stored, cleaning, &Some(key.fingerprint()))).map(|()| key)
}

/// A number for each user, to be found by the id that a table has for it.
pub(crate) struct UserIndex {
    slots: Slots,
    key: Option<Key>,
}

impl UserIndex {
    /// `key` is the file of `--pseudonymise`. Without it, the table must have the pseudonyms.
    pub fn new(
        (stored, users, cleaning): (&Stored, &Names, &Cleaning),
        key: Option<&Path>,
        numbers: impl Iterator<Item = Result<u32>>,
        held: usize,
        job: &Job,
    ) -> Result<Self> {
        let (key, mut names) = (matching_key(key, stored, cleaning)?, users.cursor());
        let slots = Slots::new(format!("matching {}", counted(users.len(), "user")), held, job, |add| {
            for number in numbers {
                add(xxh3_64(names.next_bytes()?), 0, number?);
            }
            job.stop_if_asked()
        })?;
        Ok(Self { slots, key })
    }

    pub fn memory(&self) -> usize {
        self.slots.memory()
    }

    /// A user's number, and whether it has been taken before.
    pub fn take(&mut self, id: &str) -> Option<(u32, bool)> {
        let (at, tag, number) = user_hashes(id, self.key.as_ref()).find_map(|hash| self.slots.with(hash).next())?;
        self.slots.0[at].tagged |= 1;
        Some((number, tag == 1))
    }
}
