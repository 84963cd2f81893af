//! Search queries, and their words.

use std::collections::HashSet;

use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

use crate::error::{Error, Result};

/// What people type into a search box as part of an address.
const ADDRESS_WORDS: [&str; 5] = ["www", "http", "https", "com", "html"];

/// Replaces `folded` with the text in one case and one form, and with single spaces.
pub(super) fn fold(text: &str, folded: &mut String) {
    folded.clear();
    for word in text.split_whitespace() {
        folded.extend((!folded.is_empty()).then_some(' '));
        match word.is_ascii() {
            true => folded.push_str(word),
            false => folded.extend(caseless::default_case_fold_str(word).nfc()),
        }
    }
    folded.make_ascii_lowercase();
}

pub(crate) struct StopWords(HashSet<&'static str, foldhash::fast::RandomState>);

impl StopWords {
    /// `language` is a code such as `en`, or `none`.
    pub fn of(language: &str) -> Result<Self> {
        if language == "none" {
            return Ok(Self(Default::default()));
        }
        let unknown = || {
            Error::Invalid(format!("there are no stop words for --language \"{language}\"; try en, de, fr, ru or none"))
        };
        Ok(Self(stop_words::lookup(language).ok_or_else(unknown)?.iter().copied().chain(ADDRESS_WORDS).collect()))
    }

    /// The runs of letters and digits in a folded query. An apostrophe may be inside one.
    pub fn words<'a>(&self, query: &'a str) -> impl Iterator<Item = &'a str> {
        let is_in_word = |letter: char| {
            letter.is_alphanumeric() || letter == '\'' || (!letter.is_ascii() && is_combining_mark(letter))
        };
        let words = query.split(move |letter| !is_in_word(letter)).map(|word| word.trim_matches('\''));
        words.filter(|word| !word.is_empty() && !self.0.contains(word))
    }
}
