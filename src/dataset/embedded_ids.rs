//! Finds user ids inside item names, such as the `u17` of `/account/u17/settings`.

use std::borrow::Cow;
use std::collections::HashSet;
use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::{Regex, RegexBuilder};
use xxhash_rust::xxh3::xxh3_64;

use super::{IdSet, Labels, Names};
use crate::error::Result;
use crate::job::Job;

/// The longest id that is looked for, in bytes: that of a SHA-512 digest in hexadecimal.
const MAX_ID_LEN: usize = 128;
/// A shorter number is as likely to be the id of a product, in a catalogue that is numbered like the users.
const MIN_DISTINCTIVE_DIGITS: usize = 10;
/// Shorter words are mostly language codes and domain suffixes.
const MIN_WORD_LEN: usize = 3;
/// The words that precede a person's id in a path or a query string, in the singular.
const PERSON_WORDS: [&str; 13] = [
    "account", "author", "client", "customer", "member", "people", "person", "profile", "u", "uid", "user", "userid",
    "visitor",
];

/// An e-mail address, whose `@` may be percent-encoded, and whose domain may have been cut short with an ellipsis.
/// The classes are of bytes: Unicode classes would take megabytes to compile.
static EMAIL_ADDRESS: LazyLock<Regex> = LazyLock::new(|| {
    let local_part = r"(?:[\w\x80-\xff.+'-]|%2B)+";
    let domain = r"(?:(?:[\w\x80-\xff-]+\.)+[a-z\x80-\xff]{2,}|[\w.-]*\xe2\x80\xa6)";
    let mut builder = RegexBuilder::new(&format!("{local_part}(?:@|%40){domain}"));
    builder.unicode(false).case_insensitive(true).dfa_size_limit(64 << 10).build().expect("the pattern is valid")
});

/// Returns the e-mail addresses in `text`.
pub(crate) fn find_email_addresses(text: &[u8]) -> impl Iterator<Item = Range<usize>> {
    const IMAGE_SCALES: [&[u8]; 3] = [b"@1x.", b"@2x.", b"@3x."];
    let may_have_address = memchr::memchr2(b'@', b'%', text).is_some();
    let matches = may_have_address.then(|| EMAIL_ADDRESS.find_iter(text)).into_iter().flatten();
    let is_image = |name: &[u8]| IMAGE_SCALES.iter().any(|scale| memchr::memmem::find(name, scale).is_some());
    matches.filter(move |found| !is_image(found.as_bytes())).map(|found| found.range())
}

/// Returns `text` with each of the ascending `ranges` replaced, or `None` if there is none.
pub(crate) fn replace_ranges<R: AsRef<[u8]>>(
    text: &[u8],
    ranges: impl Iterator<Item = Range<usize>>,
    compute_replacement: impl Fn(&[u8]) -> R,
) -> Option<Vec<u8>> {
    let mut replaced = Vec::new();
    let mut copied_len = 0;
    for range in ranges {
        if range.start >= copied_len {
            replaced.extend_from_slice(&text[copied_len..range.start]);
            replaced.extend_from_slice(compute_replacement(&text[range.clone()]).as_ref());
            copied_len = range.end;
        }
    }
    if copied_len == 0 {
        return None;
    }
    replaced.extend_from_slice(&text[copied_len..]);
    Some(replaced)
}

/// The set of the lengths that some ids have. It rules out most substrings before they are hashed.
#[derive(Clone, Copy, Debug, Default, serde::Serialize, serde::Deserialize)]
pub(crate) struct IdLengths(u64);

impl IdLengths {
    #[inline]
    pub fn insert(&mut self, len: usize) {
        self.0 |= 1 << (len % 64);
    }

    #[inline]
    fn may_contain(self, len: usize) -> bool {
        self.0 >> (len % 64) & 1 == 1
    }

    pub fn extend(&mut self, other: Self) {
        self.0 |= other.0;
    }
}

/// When an id that has only letters, such as `admin`, counts as found in an item.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum WordIds {
    /// Wherever it is a whole word.
    #[default]
    Anywhere,
    /// Only as the whole item, or after a word such as `user`.
    InContext,
}

/// Whether `byte` belongs to a word. Bytes of other scripts than Latin do.
#[inline]
fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || !byte.is_ascii()
}

/// Whether `range` of `text` begins and ends at the boundaries of words.
pub(crate) fn is_delimited(text: &[u8], range: &Range<usize>) -> bool {
    let before = &text[..range.start];
    let follows_escape = matches!(before, [.., b'%', high, low] if high.is_ascii_hexdigit() && low.is_ascii_hexdigit());
    (follows_escape || !before.last().is_some_and(|&byte| is_word_byte(byte)))
        && !text.get(range.end).is_some_and(|&byte| is_word_byte(byte))
}

/// Whether `before`, the text up to an id, ends in a word such as `/users/` or `user_id=`.
fn ends_with_person_word(before: &[u8]) -> bool {
    let mut words = before.rsplit(|&byte| !is_word_byte(byte)).filter(|word| !word.is_empty());
    words.find(|word| !word.eq_ignore_ascii_case(b"id")).is_some_and(|word| {
        let singular = word.strip_suffix(b"s").unwrap_or(word);
        PERSON_WORDS.iter().any(|person_word| singular.eq_ignore_ascii_case(person_word.as_bytes()))
    })
}

/// Whether `range` of `text` would refer to a user who had that id, rather than resemble the id by chance.
fn is_reference(text: &[u8], range: &Range<usize>, word_ids: WordIds) -> bool {
    let id = &text[range.clone()];
    let is_distinctive = if id.iter().all(u8::is_ascii_digit) {
        id.len() >= MIN_DISTINCTIVE_DIGITS
    } else if id.iter().all(|&byte| byte.is_ascii_alphabetic() || !byte.is_ascii()) {
        id.len() == text.len() || (word_ids == WordIds::Anywhere && id.len() >= MIN_WORD_LEN)
    } else {
        true
    };
    is_distinctive || ends_with_person_word(&text[..range.start])
}

/// Calls `callback` with each part of `text` that may be a user's id, and with that id, percent-decoded.
///
/// The parts are runs of whole words with one of the `lengths`, in order of their start.
pub(crate) fn for_each_candidate_id(
    text: &[u8],
    lengths: IdLengths,
    word_ids: WordIds,
    mut callback: impl FnMut(Range<usize>, &[u8]),
) {
    let has_escapes = text.contains(&b'%');
    for start in (0..text.len()).filter(|&start| is_delimited(text, &(start..text.len()))) {
        let ends = (start + 1..=text.len().min(start + MAX_ID_LEN))
            .filter(|&end| !text.get(end).is_some_and(|&byte| is_word_byte(byte)));
        for range in ends.map(|end| start..end) {
            let mut id = Cow::Borrowed(&text[range.clone()]);
            if has_escapes {
                id = percent_encoding::percent_decode(&text[range.clone()]).into();
            }
            if lengths.may_contain(id.len()) && is_reference(text, &range, word_ids) {
                callback(range, &id);
            }
        }
    }
}

/// A set of user ids to look for in item names, in any letter case.
#[derive(Default)]
pub(crate) struct EmbeddedIdMatcher {
    hashes: HashSet<u64, foldhash::fast::RandomState>,
    lengths: IdLengths,
    word_ids: WordIds,
}

impl EmbeddedIdMatcher {
    /// The bytes that an id takes, in a hash table that may have just doubled.
    pub const BYTES_PER_ID: usize = 32;

    pub fn new(word_ids: WordIds) -> Self {
        Self { word_ids, ..Self::default() }
    }

    fn hash_id(id: &[u8]) -> u64 {
        if id.iter().any(u8::is_ascii_uppercase) { xxh3_64(&id.to_ascii_lowercase()) } else { xxh3_64(id) }
    }

    pub fn insert(&mut self, id: &[u8]) {
        self.hashes.insert(Self::hash_id(id));
        self.lengths.insert(id.len());
    }

    /// Whether `text` contains one of the ids.
    pub fn matches(&self, text: &[u8]) -> bool {
        let mut is_found = false;
        if !self.hashes.is_empty() {
            for_each_candidate_id(text, self.lengths, self.word_ids, |_, id| {
                is_found = is_found || self.hashes.contains(&Self::hash_id(id));
            });
        }
        is_found
    }

    /// Returns the items whose name or label contains one of the ids.
    pub fn find_items(&self, items: &Names, labels: &Labels, job: &Job) -> Result<IdSet> {
        let mut found = IdSet::none_of(items.len());
        for table in [items].into_iter().chain(labels.table()).filter(|_| !self.hashes.is_empty()) {
            let mut cursor = table.cursor();
            for item in 0..table.len() as u32 {
                if self.matches(cursor.next_bytes()?) {
                    found.insert(item);
                }
            }
            job.stop_if_asked()?;
        }
        Ok(found)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_matches_only_as_whole_words_and_a_plain_one_only_in_context() {
        // Each case is an id, an item, and whether they match with `WordIds::Anywhere` and with `WordIds::InContext`.
        let cases = [
            ("u7", "/people/u7", true, true),
            ("u7", "/orders/U7?page=2", true, true),
            ("u7", "/people/u70", false, false),
            ("u7", "/menu7", false, false),
            ("ann@mail.example", "/to/ann%40mail.example/inbox", true, true),
            ("u7", "/go?next=%2Fpeople%2Fu7", true, true),
            ("192.0.2.7", "http://192.0.2.7/", true, true),
            ("123", "/product/123", false, false),
            ("123", "123", false, false),
            ("123", "/users/123/orders", true, true),
            ("123", "/cart?user_id=123", true, true),
            ("8812345678901", "/basket/8812345678901", true, true),
            ("admin", "/admin/login", true, false),
            ("admin", "/profile/admin", true, true),
            ("admin", "admin", true, true),
            ("de", "/de/news", false, false),
        ];
        for (id, item, expected_anywhere, expected_in_context) in cases {
            for (word_ids, expected) in
                [(WordIds::Anywhere, expected_anywhere), (WordIds::InContext, expected_in_context)]
            {
                let mut matcher = EmbeddedIdMatcher::new(word_ids);
                matcher.insert(id.as_bytes());
                assert_eq!(matcher.matches(item.as_bytes()), expected, "{id} in {item} with {word_ids:?}");
            }
        }
    }

    #[test]
    fn email_addresses_are_found_and_images_and_package_versions_are_not() {
        let find =
            |text: &'static str| find_email_addresses(text.as_bytes()).map(|range| &text[range]).collect::<Vec<_>>();
        assert_eq!(find("/a/ann.lee+x@mail.example/b?cc=bob%40163.com"), ["ann.lee+x@mail.example", "bob%40163.com"]);
        assert_eq!(find("/img/logo@2x.png /npm/vue@3.4.1/ /@ann"), [""; 0]);
    }
}
