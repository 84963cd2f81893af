//! The entries of an exclusion that stand for many names: those with a `*`, regular expressions, and networks.

use std::collections::HashMap;
use std::net::IpAddr;

use aho_corasick::AhoCorasick;
use ipnet::IpNet;
use regex::bytes::{Regex, RegexBuilder};

use super::keys::parse_ip_address;
use super::query::fold;
use crate::text::quoted;

/// A bit for each argument that an entry came from.
pub(super) type Sources = u32;

/// Expressions and networks are tried one by one, and wildcards all at once.
const MOST_EXPRESSIONS: usize = 20;
const MOST_NETWORKS: usize = 1000;
const MOST_WILDCARDS: usize = 10_000;
/// For one expression, and again for each thread's cache of it.
const EXPRESSION_MEMORY: usize = 64 << 10;

#[derive(Default)]
pub(super) struct Patterns {
    /// The pieces between the stars, case-folded.
    wildcards: Vec<(Vec<String>, Sources)>,
    /// Finds the longest piece of each.
    pieces: Option<AhoCorasick>,
    expressions: Vec<(Regex, Sources)>,
    networks: Vec<(IpNet, Sources)>,
    /// Single IP addresses, each of which has many spellings.
    addresses: HashMap<IpAddr, Sources, foldhash::fast::RandomState>,
}

pub(super) fn expression(entry: &str) -> Option<&str> {
    entry
        .strip_prefix("re:")
        .or((entry.starts_with('^') || entry.starts_with(".*") || entry.contains("\\.")).then_some(entry))
}

fn fits(pieces: &[String], name: &[u8]) -> bool {
    let [first, middle @ .., last] = pieces else { return false };
    let between = name.strip_prefix(first.as_bytes()).and_then(|rest| rest.strip_suffix(last.as_bytes()));
    let skip = |rest: &[u8], piece: &String| Some(memchr::memmem::find(rest, piece.as_bytes())? + piece.len());
    between.and_then(|text| middle.iter().try_fold(0, |at, piece| Some(at + skip(&text[at..], piece)?))).is_some()
}

impl Patterns {
    /// Takes an entry, if it is a pattern.
    pub fn add(&mut self, entry: &str, sources: Sources) -> Result<(), String> {
        let shown = || quoted(entry.as_bytes());
        if let Some(expression) = expression(entry) {
            let built = RegexBuilder::new(expression).case_insensitive(true).dfa_size_limit(EXPRESSION_MEMORY).build();
            self.expressions
                .push((built.map_err(|error| format!("{} is no valid pattern: {error}", shown()))?, sources));
        } else if entry.contains('*') {
            let mut folded = String::new();
            fold(entry, &mut folded);
            self.wildcards.push((folded.split('*').map(String::from).collect(), sources));
        } else if let Ok(network) = entry.parse() {
            self.networks.push((network, sources));
        } else if let Some(address) = parse_ip_address(entry.as_bytes()) {
            *self.addresses.entry(address).or_default() |= sources;
        }
        if self.expressions.len() > MOST_EXPRESSIONS
            || self.networks.len() > MOST_NETWORKS
            || self.wildcards.len() > MOST_WILDCARDS
        {
            return Err(format!(
                "{} is past the limits of 20 expressions, 1,000 networks and 10,000 patterns with *",
                shown()
            ));
        }
        Ok(())
    }

    /// Makes them ready, and returns the memory that they take.
    pub fn finish(&mut self) -> Result<usize, String> {
        let longest = self.wildcards.iter().filter_map(|(pieces, _)| pieces.iter().max_by_key(|piece| piece.len()));
        self.pieces = (!self.wildcards.is_empty())
            .then(|| AhoCorasick::new(longest))
            .transpose()
            .map_err(|error| error.to_string())?;
        Ok(self.pieces.as_ref().map_or(0, |own| 3 * own.memory_usage())
            + 4 * EXPRESSION_MEMORY * self.expressions.len()
            + self.addresses.capacity() * 2 * size_of::<(IpAddr, Sources)>())
    }

    /// Whether any could fit a path.
    #[inline]
    pub fn has_text(&self) -> bool {
        self.pieces.is_some() || !self.expressions.is_empty()
    }

    pub fn has_networks(&self) -> bool {
        !self.networks.is_empty()
    }

    /// The sources of those that fit a case-folded name.
    #[inline]
    pub fn fitting(&self, name: &[u8]) -> Sources {
        let mut found = 0;
        for piece in self.pieces.iter().filter(|all| all.is_match(name)).flat_map(|all| all.find_overlapping_iter(name))
        {
            let (pieces, sources) = &self.wildcards[piece.pattern()];
            found |= if found & sources == 0 && fits(pieces, name) { *sources } else { 0 };
        }
        if (self.has_networks() || !self.addresses.is_empty())
            && let Some(address) = parse_ip_address(name)
        {
            let mapped_address = match address {
                IpAddr::V4(address) => address.to_ipv6_mapped().into(),
                IpAddr::V6(_) => address,
            };
            found |= self.addresses.get(&address).unwrap_or(&0);
            for (network, sources) in &self.networks {
                if network.contains(&address) || network.contains(&mapped_address) {
                    found |= sources;
                }
            }
        }
        let expressions = self.expressions.iter().filter(|own| own.0.is_match(name)).map(|own| own.1);
        expressions.fold(found, |all, sources| all | sources)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    proptest! {
        #![proptest_config(seeded(300))]

        #[test]
        fn wildcards_fit_what_their_expressions_would(entries in prop::collection::vec("[ab]{0,2}\\*[ab*]{0,4}", 1..4), name in "[ab]{0,7}") {
            let (mut patterns, mut expected) = (Patterns::default(), 0);
            for (bit, entry) in entries.iter().enumerate() {
                patterns.add(entry, 1 << bit).unwrap();
                expected |= u32::from(Regex::new(&format!("^{}$", entry.replace('*', ".*"))).unwrap().is_match(name.as_bytes())) << bit;
            }
            patterns.finish().unwrap();
            prop_assert_eq!(patterns.fitting(name.as_bytes()), expected);
        }
    }
}
