//! Words from the items' pages: s(word, topic) = Σ P(item | topic) · tfidf(word, the item's pages).

use std::collections::BTreeMap;

use rayon::prelude::*;
use rust_stemmers::{Algorithm, Stemmer};
use unicode_normalization::UnicodeNormalization;

use super::scores::{self, Features};
use super::vocabulary::Vocabulary;
use super::{Coverage, Task};
use crate::error::{Error, Result};
use crate::ingest::side::{self, LONGEST_PAGE, Page};
use crate::ingest::{Closeness, StopWords};
use crate::job::Unit;
use crate::store::{Draft, Sorter};

/// In bytes. A longer one is a token or a slug.
const LONGEST_WORD: usize = 48;

fn stemmer_of(language: &str) -> Option<Stemmer> {
    use Algorithm::*;
    #[rustfmt::skip]
    const ALL: [(&str, Algorithm); 18] = [
        ("ar", Arabic), ("da", Danish), ("de", German), ("el", Greek), ("en", English), ("es", Spanish), ("fi", Finnish),
        ("fr", French), ("hu", Hungarian), ("it", Italian), ("nl", Dutch), ("no", Norwegian), ("pt", Portuguese),
        ("ro", Romanian), ("ru", Russian), ("sv", Swedish), ("ta", Tamil), ("tr", Turkish),
    ];
    ALL.into_iter().find(|own| own.0 == language).map(|own| Stemmer::create(own.1))
}

/// A page's words, without stop words and numbers, each before a space.
fn words_of(page: Page, stop_words: &StopWords) -> String {
    let text = page.into_text().to_lowercase();
    let text = if text.is_ascii() { text } else { text.replace('’', "'").replace('\u{ad}', "").nfc().collect() };
    let is_word =
        |word: &&str| word.len() <= LONGEST_WORD && word.chars().filter(|own| own.is_alphabetic()).nth(1).is_some();
    stop_words.words(&text).filter(is_word).flat_map(|word| [word, " "]).collect()
}

struct Words<'a> {
    /// The words and, behind a space, their stems.
    vocabulary: Vocabulary<'a>,
    /// For each of those: a word's stem and its count.
    entries: Vec<[u32; 2]>,
    /// For each stem: its most used word, and the items that have it.
    stems: Vec<[u32; 2]>,
    stemmer: Option<Stemmer>,
    items: u64,
    max_entropy: f32,
}

impl Words<'_> {
    /// Counts a word, and returns its stem.
    fn count(&mut self, word: &str) -> Result<u32> {
        let (id, is_new) = self.vocabulary.add(word, word)?;
        if is_new {
            self.entries.push([0, 0]);
            let stem = self.stemmer.as_ref().map_or(word.into(), |own| own.stem(word));
            let (key, is_new) = self.vocabulary.add(&format!(" {stem}"), "")?;
            if is_new {
                self.entries.push([self.stems.len() as u32, 0]);
                self.stems.push([id, 0]);
            }
            self.entries[id as usize][0] = self.entries[key as usize][0];
        }
        let [stem, count] = self.entries[id as usize];
        self.entries[id as usize][1] = count.saturating_add(1);
        let shown = &mut self.stems[stem as usize][0];
        *shown = if count >= self.entries[*shown as usize][1] { id } else { *shown };
        Ok(stem)
    }
}

impl Features for Words<'_> {
    fn len(&self) -> usize {
        self.stems.len()
    }

    fn memory(&self) -> usize {
        self.vocabulary.memory()
    }

    fn name(&self, stem: u32) -> &str {
        self.vocabulary.get(self.stems[stem as usize][0])
    }

    /// The idf. One page alone has no others to be told from.
    fn factor(&self, stem: u32) -> f32 {
        if self.items == 1 { 1.0 } else { crate::dataset::idf(self.items, self.stems[stem as usize][1]) }
    }

    fn admits(&self, scores: &[f32]) -> bool {
        let total: f32 = scores.iter().sum();
        let entropy: f32 =
            scores.iter().map(|own| own / total).filter(|&own| own > 1e-7).map(|own| -own * libm::logf(own)).sum();
        entropy <= self.max_entropy * libm::logf(scores.len() as f32) + 1e-5
    }
}

pub(super) fn describe(task: &Task) -> Result<(Draft, Coverage)> {
    let (Task { model, job, settings, reading, .. }, (index, [for_sort, for_words])) = (task, task.item_index()?);
    let language = reading
        .language
        .as_ref()
        .or(model.summary().cleaning.language.as_ref())
        .map_or("en".into(), |own| own.to_lowercase());
    let (stop_words, mut triples) = (StopWords::of(&language)?, Sorter::new(task.folder, for_sort)?);
    let mut words = Words {
        vocabulary: Vocabulary::new(for_words, "the words of these pages", job),
        entries: Vec::new(),
        stems: Vec::new(),
        stemmer: stemmer_of(&language),
        items: 0,
        max_entropy: settings.max_entropy,
    };
    let mut flush = |batch: &mut Vec<(Page, Vec<u32>)>| {
        let parsed: Vec<_> = batch.par_drain(..).map(|(page, items)| (words_of(page, &stop_words), items)).collect();
        for (text, items) in parsed {
            let mut counts = BTreeMap::<u32, u32>::new();
            for word in text.split_terminator(' ') {
                *counts.entry(words.count(word)?).or_default() += 1;
            }
            let mut own = items.iter().flat_map(|&item| counts.iter().map(move |(&stem, &count)| [item, stem, count]));
            own.try_for_each(|triple| triples.push(triple))?;
        }
        job.stop_if_asked()
    };
    let (mut batch, mut bytes, mut found, mut read, mut example) = (Vec::new(), 0, Vec::new(), 0, None);
    let mut is_matched = false;
    job.watch.stage("Reading the pages", None, Unit::Bytes);
    for path in &settings.pages {
        side::pages(path, reading, job, &mut |names, load| {
            read += 1;
            example.get_or_insert_with(|| names[0].to_owned());
            // A site's pages are its text, and its front page is not the text of each of them.
            let mut items = Vec::new();
            for name in names {
                index.find(name, &mut found);
                items.extend(
                    found.iter().filter(|own| matches!(own.1, Closeness::SAME | Closeness::WITHIN)).map(|own| own.0),
                );
            }
            items.sort_unstable();
            items.dedup();
            if !items.is_empty() {
                let page = load()?;
                is_matched = true;
                bytes += page.len() + 200;
                batch.push((page, items));
            }
            if bytes >= LONGEST_PAGE {
                bytes = 0;
                flush(&mut batch)?;
            }
            Ok(())
        })?;
    }
    flush(&mut batch)?;
    drop(index);
    let merge = |pairs: &mut Vec<[u32; 2]>| {
        pairs.sort_unstable();
        pairs.dedup_by(|next, kept| {
            kept[1] = kept[1].saturating_add(if next[0] == kept[0] { next[1] } else { 0 });
            next[0] == kept[0]
        });
    };
    let weights = scores::weights_by_item(triples, task, merge, |counts, weights| {
        let total: f64 = counts.iter().map(|own| f64::from(own[1])).sum();
        for &[stem, count] in counts {
            words.stems[stem as usize][1] += 1;
            weights.push((stem, (f64::from(count) / total) as f32));
        }
    })?;
    words.items = weights.1;
    match words.items {
        0 if is_matched => Err(Error::Invalid("the pages of the model's items have no words but stop words".into())),
        0 => Err(task.unmatched(&settings.pages[0], example)),
        _ => scores::describe(weights, &words, read, task),
    }
}
