//! Under `--pseudonymise`, replaces each user id inside an item's name or label by that user's pseudonym.
//!
//! The collector has already replaced e-mail addresses and each row's own user id. Other users' ids are known only
//! when every row has been read, so they are found here, by an external sort of the pseudonyms' hashes.

use std::ops::Range;

use xxhash_rust::xxh3::xxh3_64;

use super::batch::Event;
use super::cleaning::Key;
use super::grouping::{Names, room_beside_items};
use super::{Site, overflow};
use crate::dataset::embedded_ids::{WordIds, for_each_candidate_id};
use crate::dataset::names::{LONGEST_NAME, NameLog, Text};
use crate::error::Result;
use crate::job::Unit;
use crate::store::{Draft, MIB, Sorter};

/// Marks the hash of a user's pseudonym, among the encoded occurrences.
const USER_MARKER: u64 = u64::MAX;

/// A part of a name that may be a user's id.
struct Occurrence {
    name_index: u32,
    range: Range<usize>,
    /// Whether the id is the part in lower case.
    is_lowercased: bool,
}

impl Occurrence {
    /// Encoded occurrences sort by name, then by start, and then with the longest first.
    fn encode(&self) -> u64 {
        let inverted_len = u8::MAX - self.range.len() as u8;
        u64::from(self.name_index) << 32
            | (self.range.start as u64) << 16
            | u64::from(inverted_len) << 8
            | u64::from(self.is_lowercased)
    }

    fn decode(encoded: u64) -> Self {
        let start = usize::from((encoded >> 16) as u16);
        let len = usize::from(u8::MAX - (encoded >> 8) as u8);
        Self { name_index: (encoded >> 32) as u32, range: start..start + len, is_lowercased: encoded & 1 == 1 }
    }
}

/// Masks the ids of a set of users in lists of names.
struct IdMasker<'a> {
    key: &'a Key,
    /// Tables of pseudonyms.
    user_tables: Vec<Text<'a>>,
    names: &'a Names,
    site: &'a Site<'a>,
}

impl IdMasker<'_> {
    /// Returns the encoded occurrences of users' ids in `table`, in ascending order.
    fn find_occurrences(&self, table: &NameLog) -> Result<Draft> {
        let Site { folder, job, shares, .. } = self.site;
        let sort_bytes = (shares.names / 2).max(MIB);
        // The sort is stable, so a user's hash precedes the candidates that share it.
        let mut by_hash = Sorter::new(folder, sort_bytes)?;
        for users in &self.user_tables {
            let mut cursor = users.cursor();
            for _ in 0..users.count {
                by_hash.push([xxh3_64(cursor.next_bytes()?), USER_MARKER])?;
            }
        }
        let id_lengths = self.names.found.signs.user_id_lengths;
        let mut cursor = table.text().cursor();
        for name_index in 0..table.len() as u32 {
            let mut result = job.stop_if_overdue();
            for_each_candidate_id(cursor.next_bytes()?, id_lengths, WordIds::Anywhere, |range, id| {
                let lowercase_id = id.iter().any(u8::is_ascii_uppercase).then(|| id.to_ascii_lowercase());
                for (spelling, is_lowercased) in [(Some(id), false), (lowercase_id.as_deref(), true)] {
                    if let (Some(spelling), Ok(())) = (spelling, &result) {
                        let occurrence = Occurrence { name_index, range: range.clone(), is_lowercased };
                        result = by_hash.push([xxh3_64(&self.key.pseudonym(spelling)), occurrence.encode()]);
                    }
                }
            });
            result?;
        }

        let mut by_position = Sorter::new(folder, sort_bytes)?;
        let mut last_user_hash = None;
        by_hash.drain(folder, job, |entries| {
            for &[hash, value] in entries {
                if value == USER_MARKER {
                    last_user_hash = Some(hash);
                } else if last_user_hash == Some(hash) {
                    by_position.push([value, 0])?;
                }
            }
            Ok(())
        })?;
        let mut occurrences = folder.draft()?;
        by_position
            .drain(folder, job, |entries| entries.iter().try_for_each(|entry| occurrences.append(&entry[..1])))?;
        Ok(occurrences)
    }

    /// Returns `table` with the ids replaced, or `None` if it has none.
    fn mask(&self, table: &NameLog) -> Result<Option<NameLog>> {
        if table.len() == 0 {
            return Ok(None);
        }
        let encoded_occurrences = self.find_occurrences(table)?;
        if encoded_occurrences.len() == 0 {
            return Ok(None);
        }
        let mut occurrences = encoded_occurrences.values::<u64>().map(|encoded| encoded.map(Occurrence::decode));
        let mut next_occurrence = occurrences.next().transpose()?;
        let mut masked_table = NameLog::new(self.site.folder)?;
        let mut cursor = table.text().cursor();
        for name_index in 0..table.len() as u32 {
            let name = cursor.next_bytes()?;
            let mut masked = Vec::new();
            let mut copied_len = 0;
            while let Some(occurrence) = next_occurrence.take_if(|occurrence| occurrence.name_index == name_index) {
                if occurrence.range.start >= copied_len {
                    let mut id: Vec<u8> = percent_encoding::percent_decode(&name[occurrence.range.clone()]).collect();
                    if occurrence.is_lowercased {
                        id.make_ascii_lowercase();
                    }
                    masked.extend_from_slice(&name[copied_len..occurrence.range.start]);
                    masked.extend_from_slice(&self.key.pseudonym(&id));
                    copied_len = occurrence.range.end;
                }
                next_occurrence = occurrences.next().transpose()?;
            }
            masked.extend_from_slice(&name[copied_len..]);
            if masked.len() > LONGEST_NAME {
                masked = self.key.pseudonym(name).to_vec();
            }
            masked_table.push(&masked)?;
        }
        Ok(Some(masked_table))
    }
}

/// Masks the ids of the imported users, and of `reference_users`, in the items and labels of `names`.
///
/// Items whose masked names are equal become one item, so `events` is returned with the new item ids.
pub(super) fn mask_user_ids(
    names: &mut Names,
    events: Sorter<Event>,
    key: &Key,
    reference_users: Option<Text>,
    site: &Site,
) -> Result<Sorter<Event>> {
    site.job.watch.stage("Masking user ids in items", None, Unit::Items);
    let user_tables = [names.users.text()].into_iter().chain(reference_users).collect();
    let masker = IdMasker { key, user_tables, names, site };
    let masked_items = masker.mask(&names.items)?;
    if let Some(masked_labels) = masker.mask(&names.labels)? {
        names.labels = masked_labels;
    }
    let Some(masked_items) = masked_items else { return Ok(events) };
    names.items = NameLog::new(site.folder)?;
    let new_ids = overflow::number(&masked_items, &mut names.items, site)?;
    if names.items.len() == masked_items.len() {
        return Ok(events);
    }
    room_beside_items(masked_items.len(), site)?;
    let new_ids: Vec<u32> = new_ids.to_vec()?;
    let mut renumbered_events = Sorter::new(site.folder, site.shares.text)?;
    events.drain(site.folder, site.job, |batch| {
        batch
            .iter()
            .try_for_each(|&event| renumbered_events.push(Event { item: new_ids[event.item as usize], ..event }))
    })?;
    Ok(renumbered_events)
}
