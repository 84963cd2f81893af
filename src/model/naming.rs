//! The names of segments: the user's own, or else from a category, from words, or from the telling items.

use std::collections::{BTreeMap, HashMap, HashSet};

use serde::{Deserialize, Serialize};

use super::{Description, Model, Segment, Subtopic, Summary, TellingItem, Trait, Traits};
use crate::error::Result;
use crate::store::{Stored, note_role};
use crate::text::printable;

/// The note that holds a [`Naming`].
pub(crate) const NAMES: &str = "names";
pub(super) const PARTS_IN_NAME: usize = 3;
const LONGEST_PART: usize = 40;
/// A category names a segment if it has this share of the topic, this part of what the directory covers, and this lift.
const LEAST_SHARE: f32 = 0.05;
const LEAST_PART: f32 = 0.25;
const LEAST_LIFT: f32 = 1.2;
/// Words name a segment if their pages cover this much of its topic.
const LEAST_COVERAGE: f32 = 0.1;

/// Names by id: `3` for a segment, and `3.1` for a subtopic.
pub(crate) type ById = BTreeMap<String, String>;

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Naming {
    /// By the user.
    pub given: ById,
    /// The name of each segment. There are none before the first labelling.
    pub names: Vec<String>,
}

impl Naming {
    pub fn read(stored: &Stored) -> Result<Self> {
        stored.json(&note_role(NAMES)).map(Option::unwrap_or_default)
    }

    pub(super) fn apply(mut self, segments: &mut [Segment]) {
        for (segment, name) in segments.iter_mut().zip(std::mem::take(&mut self.names)) {
            (segment.is_relabelled, segment.name) = (segment.name != name, name);
            for subtopic in &mut segment.subtopics {
                if let Some(name) = self.given_to(segment.id, subtopic) {
                    subtopic.name = name;
                }
            }
        }
    }

    fn given_to(&self, segment: u32, subtopic: &Subtopic) -> Option<String> {
        self.given.get(&format!("{segment}.{}", subtopic.id)).cloned()
    }
}

/// The names in use. Letter case does not tell two apart.
pub(super) struct Taken(HashSet<String>);

impl Taken {
    pub fn of<'a>(names: impl IntoIterator<Item = &'a String>) -> Self {
        Self(names.into_iter().map(|name| name.to_lowercase()).collect())
    }

    pub fn unique(&mut self, mut name: String, id: u32) -> String {
        while name.is_empty() || !self.0.insert(name.to_lowercase()) {
            name = format!("{name} ({id})").trim_start().to_owned();
        }
        name
    }
}

/// What a name tells of.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Grounds {
    /// Of its rarest item, when it was made. A report with a higher threshold must not show it.
    pub visitors: u32,
    /// Whether it is from a category or from words.
    pub is_from_label: bool,
}

pub(crate) struct Name {
    pub text: String,
    /// There are none for the user's own.
    pub grounds: Option<Grounds>,
}

/// Begins the name that a redacted copy of a model has in place of a user's or an item's.
const PLACEHOLDER_PREFIX: &str = "[removed ";

pub(super) fn format_placeholder(model_hash: u32, id: u32) -> String {
    format!("{PLACEHOLDER_PREFIX}{model_hash:08x}-{id}]")
}

pub(super) fn is_placeholder(name: &str) -> bool {
    name.starts_with(PLACEHOLDER_PREFIX)
}

/// Returns an item's name or a word as a segment's name spells it.
pub(super) fn format_name_part(part: &str) -> String {
    printable(part, LONGEST_PART)
}

fn join<'a>(parts: impl IntoIterator<Item = &'a String>) -> String {
    parts.into_iter().map(|part| format_name_part(part)).collect::<Vec<_>>().join(", ")
}

pub(super) fn name_after(telling: &[TellingItem], shown: impl Fn(u32) -> Result<String>) -> Result<String> {
    Ok(join(&telling.iter().take(PARTS_IN_NAME).map(|own| shown(own.item)).collect::<Result<Vec<_>>>()?))
}

fn leading_category(Traits { coverage, best }: Traits) -> Option<(String, u32)> {
    let first =
        best.first().filter(|own| own.share >= LEAST_SHARE.max(LEAST_PART * coverage) && own.lift >= LEAST_LIFT);
    first.map(|own| (printable(&own.name, 2 * LONGEST_PART), own.visitors))
}

fn naming_words(words: Option<Traits>) -> Option<Vec<Trait>> {
    words.filter(|words| words.coverage >= LEAST_COVERAGE && !words.best.is_empty()).map(|words| words.best)
}

impl Model {
    /// Those of a list that have so many visitors.
    pub(crate) fn common_among(&self, telling: Vec<TellingItem>, visitors: u32) -> Result<Vec<TellingItem>> {
        let common = self.items_with(visitors)?;
        Ok(telling.into_iter().filter(|own| own.item < common).collect())
    }

    /// With the visitors of its rarest item.
    pub(super) fn name_after(&self, items: Vec<TellingItem>, max_parts: usize, visitors: u32) -> Result<(String, u32)> {
        let mut parts = Vec::new();
        let mut rarest_item = None;
        for TellingItem { item, .. } in self.common_among(items, visitors)? {
            if parts.len() == max_parts {
                break;
            }
            let display_name = self.shown(item)?;
            if !is_placeholder(&display_name) {
                parts.push(display_name);
                rarest_item = rarest_item.max(Some(item));
            }
        }
        Ok((join(&parts), rarest_item.map_or(Ok(u32::MAX), |item| self.visitors_of(item))?))
    }

    /// A different name for each segment, which tells of no item with under so many `visitors`.
    pub(crate) fn compose_names(
        &self,
        given: &ById,
        describe: impl Fn(&Segment) -> Result<Description>,
        visitors: u32,
    ) -> Result<Vec<Name>> {
        let describe = |segment: &Segment| describe(segment).map(|own| own.without_rare(visitors));
        let (mut settled, mut categories, mut shared) = (Vec::new(), Vec::new(), HashMap::<_, u32>::new());
        for (segment, as_fitted) in self.segments().iter().zip(self.stored.summary::<Summary>()?.segments) {
            let Description { categories: found, words, .. } = describe(segment)?;
            let category = found.and_then(leading_category);
            // An earlier model's name stays, unless it only lists items and there is now more to go by.
            let is_bare = category.is_none() && naming_words(words).is_none();
            let kept = as_fitted.heritage.name.filter(|own| own.visitors >= visitors && (own.is_from_label || is_bare));
            let own = match given.get(&segment.id.to_string()) {
                Some(name) => Some(Name { text: name.clone(), grounds: None }),
                None => {
                    (as_fitted.is_anchored || kept.is_some()).then_some(Name { text: as_fitted.name, grounds: kept })
                }
            };
            let claimed = own.as_ref().map(|own| &own.text).or(category.as_ref().map(|own| &own.0));
            *shared.entry(claimed.cloned().unwrap_or_default()).or_default() += 1;
            settled.push(own);
            categories.push(category);
        }
        let users_own = settled.iter().flatten().filter(|own| own.grounds.is_none());
        let (mut taken, mut used) = (Taken::of(users_own.map(|own| &own.text)), HashSet::new());
        for (segment, own) in self.segments().iter().zip(&mut settled) {
            if let Some(Name { text, grounds: Some(_) }) = own {
                *text = taken.unique(std::mem::take(text), segment.id);
            }
        }
        let mut detail = |segment: &Segment, most: usize| match naming_words(describe(segment)?.words) {
            Some(mut best) => {
                // A word in the name of a larger segment would not tell this one from it.
                best.sort_by_key(|word| used.contains(&word.name));
                best.truncate(most);
                used.extend(best.iter().map(|word| word.name.clone()));
                let visitors = best.iter().map(|word| word.visitors).min().unwrap_or(u32::MAX);
                Ok((join(best.iter().map(|word| &word.name)), Grounds { visitors, is_from_label: true }))
            }
            None => (self.name_after(self.telling_items(segment)?, most, visitors))
                .map(|(text, visitors)| (text, Grounds { visitors, is_from_label: false })),
        };
        let name = |((segment, own), category): ((&Segment, _), Option<(String, u32)>)| {
            let (text, grounds) = match (own, category) {
                (Some(name), _) => return Ok(name),
                (None, Some((name, visitors))) if shared[&name] == 1 => {
                    (name, Grounds { visitors, is_from_label: true })
                }
                (None, Some((name, visitors))) => {
                    let (detail, own) = detail(segment, 2)?;
                    let text = format!("{name}: {detail}").trim_end_matches([':', ' ']).into();
                    (text, Grounds { visitors: visitors.min(own.visitors), is_from_label: true })
                }
                (None, None) => detail(segment, PARTS_IN_NAME)?,
            };
            let text = if text.is_empty() { format!("Segment {}", segment.id) } else { text };
            Ok(Name { text: taken.unique(text, segment.id), grounds: Some(grounds) })
        };
        self.segments().iter().zip(settled).zip(categories).map(name).collect()
    }

    pub(crate) fn has_given_names(&self) -> Result<bool> {
        Ok(!Naming::read(&self.stored)?.given.is_empty())
    }

    /// The names as they stand.
    pub(super) fn names(&self) -> Result<Vec<Name>> {
        self.compose_names(&Naming::read(&self.stored)?.given, |own| self.description(own), 0)
    }

    /// The name of a subtopic, which tells of no item with under so many `visitors`.
    pub(crate) fn subtopic_name(&self, naming: &Naming, id: u32, subtopic: &Subtopic, visitors: u32) -> Result<String> {
        let from_items = || Ok(self.name_after(self.subtopic_items(subtopic)?, PARTS_IN_NAME, visitors)?.0);
        naming.given_to(id, subtopic).map_or_else(from_items, Ok)
    }
}
