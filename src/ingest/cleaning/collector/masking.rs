//! Under `--pseudonymise`, masks the ids that one row reveals by itself, before its item reaches a working file.

use std::ops::Range;

use super::Collector;
use crate::dataset::embedded_ids::{find_email_addresses, is_delimited, replace_ranges};
use crate::ingest::batch::Span;

/// Returns the ranges at which `text` has `id` as whole words, in any letter case.
fn find_id<'a>(text: &'a [u8], id: &'a [u8]) -> impl Iterator<Item = Range<usize>> + 'a {
    let first = id.first().copied().unwrap_or_default();
    let starts = memchr::memchr2_iter(first.to_ascii_lowercase(), first.to_ascii_uppercase(), text);
    starts.map(|start| start..start + id.len()).filter(move |range| {
        text.get(range.clone()).is_some_and(|part| part.eq_ignore_ascii_case(id)) && is_delimited(text, range)
    })
}

impl Collector<'_> {
    /// Returns `name` with pseudonyms in place of e-mail addresses and of the id of the row's user.
    #[inline(always)]
    pub(super) fn mask_ids(&mut self, name: Span) -> Span {
        if self.cleaner.key.is_some() { self.mask_ids_with_key(name) } else { name }
    }

    fn mask_ids_with_key(&mut self, mut name: Span) -> Span {
        let Some(key) = &self.cleaner.key else { return name };
        let text = self.text.get(name);
        let compute_pseudonym =
            |address: &[u8]| key.pseudonym(&Vec::from_iter(percent_encoding::percent_decode(address)));
        if let Some(masked) = replace_ranges(text, find_email_addresses(text), compute_pseudonym) {
            name = self.text.push(&masked);
        }
        let Some((user, Ok(pseudonym))) = self.last_user else { return name };
        let text = self.text.get(name);
        // Where both users and items are numbered, an item often has the number of its user by chance.
        if text.iter().all(u8::is_ascii_digit) {
            return name;
        }
        match replace_ranges(text, find_id(text, self.text.get(user)), |_| self.text.get(pseudonym)) {
            Some(masked) => self.text.push(&masked),
            None => name,
        }
    }
}
