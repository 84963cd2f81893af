//! Knowing a log again by its visits, whatever its name, format or packing, and even if it has grown since.

use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

/// Every visit is hashed up to this many, and then one in `STEP`, which costs an import no time.
const OPENING: u64 = 1 << 10;
const STEP: u64 = 64;
/// Of the opening's runs of four visits, those with so many least hashes are kept.
const SNIPPETS: usize = 4;

/// Of one file's visits, as they were after cleaning. It gives away no name.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Trail {
    visits: u64,
    hash: u64,
    /// The hash at each power of two from [`OPENING`] up. The last one covers at least half of the file.
    rungs: Vec<u64>,
    /// The rows read, and the snippets, stay the same when a few users are left out.
    pub rows: u64,
    snippets: Vec<u64>,
    /// 16 bits of each of the last four visits.
    recent: u64,
}

impl Trail {
    /// `visit` gives a user, an item and a count.
    #[inline]
    pub fn add<'a>(&mut self, visit: impl FnOnce() -> (&'a [u8], &'a [u8], f64)) {
        self.visits += 1;
        if self.visits <= OPENING || self.visits.is_multiple_of(STEP) {
            let (user, item, count) = visit();
            let own = xxh3_64_with_seed(item, xxh3_64(user) ^ count.to_bits());
            self.hash = xxh3_64_with_seed(&own.to_le_bytes(), self.hash);
            if self.visits <= OPENING {
                self.recent = self.recent << 16 | own >> 48;
                self.snippets.push(xxh3_64(&self.recent.to_le_bytes()));
                self.snippets.sort_unstable();
                self.snippets.truncate(SNIPPETS);
            }
            self.rungs.extend((self.visits >= OPENING && self.visits.is_power_of_two()).then_some(self.hash));
        }
    }

    /// Two days' logs that are shorter may be the same by chance.
    pub fn is_long(&self) -> bool {
        self.visits >= OPENING
    }

    /// Whether `other` is of the same file, with other rows left out.
    pub fn is_other_selection_of(&self, other: &Self) -> bool {
        self.rows == other.rows
            && self.visits != other.visits
            && self.snippets.iter().any(|snippet| other.snippets.contains(snippet))
    }

    /// Its hashes, of which the last two stand for most of it.
    fn marks(&self) -> impl DoubleEndedIterator<Item = u64> {
        self.rungs.iter().copied().chain((self.visits > 0).then_some(self.hash ^ self.visits))
    }
}

/// Some files that have been read.
#[derive(Default)]
pub(crate) struct Seen {
    marks: HashSet<u64>,
    last_marks: HashSet<u64>,
    /// From a file's rows and one of its snippets, to its visits.
    sizes: HashMap<[u64; 2], u64>,
}

impl Seen {
    pub fn add(&mut self, trail: &Trail) {
        self.marks.extend(trail.marks());
        self.last_marks.extend(trail.marks().rev().take(2));
        self.sizes.extend(trail.snippets.iter().map(|&snippet| ([trail.rows, snippet], trail.visits)));
    }

    /// Whether this file is one of them, begins with most of one, is mostly the beginning of one, or is one
    /// with other users left out.
    pub fn has(&self, trail: &Trail) -> bool {
        let is_thinned =
            |&snippet: &u64| self.sizes.get(&[trail.rows, snippet]).is_some_and(|&own| own != trail.visits);
        trail.snippets.iter().any(is_thinned)
            || trail.marks().any(|mark| self.last_marks.contains(&mark))
            || trail.marks().rev().take(2).any(|mark| self.marks.contains(&mark))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn trail(visits: impl Iterator<Item = u32>) -> Trail {
        let mut trail = Trail::default();
        for visit in visits {
            trail.rows += 1;
            let name = visit.to_string();
            trail.add(|| (name.as_bytes(), b"item", 1.0));
        }
        trail
    }

    #[test]
    fn a_log_is_known_again_if_it_has_grown_and_not_by_its_opening_alone() {
        let mut seen = Seen::default();
        [trail(0..50_000), trail(7..10), trail(0..0)].iter().for_each(|own| seen.add(own));
        assert!([0..50_000, 0..200_000, 0..20_000, 7..10].into_iter().all(|own| seen.has(&trail(own))));
        assert!(![1..50_001, 7..11, 0..0].into_iter().any(|own| seen.has(&trail(own))));
        assert!(!seen.has(&trail((0..5000).chain(60_000..100_000))));
        assert!(!seen.has(&trail((0..5000).chain(60_000..105_000))));
        assert!(seen.has(&Trail { rows: 50_000, ..trail((0..50_000).filter(|visit| visit % 30 > 0)) }));
    }
}
