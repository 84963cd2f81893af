//! What `label` has found out about each segment. It is kept in the model's notes, and read a segment at a time.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Model, Segment};
use crate::error::{Error, Result};
use crate::store::{Draft, Folder, Source};

pub(crate) const CATEGORIES: &str = "categories";
pub(crate) const WORDS: &str = "words";
pub(crate) const ATTRIBUTES: &str = "attributes";

/// A category or a word.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Trait {
    pub name: String,
    /// P(category | topic), or a word's score.
    pub share: f32,
    /// The times that it is greater in this topic than overall.
    pub lift: f32,
    /// Of the most visited item that has it.
    pub visitors: u32,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Traits {
    /// The share of the topic that is on items with a category, or with a page.
    pub coverage: f32,
    /// The most telling first.
    pub best: Vec<Trait>,
}

/// The mean of a number over a segment's users, or the share of them that have a `value`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Figure {
    pub attribute: String,
    pub value: Option<String>,
    /// Those that have the number, or the value.
    pub users: u32,
    pub mean: f64,
    /// The same over all the users that have a segment; for a mean, over the segments that have one.
    pub overall: f64,
    /// Their ratio, unless `overall` is zero or less, or `mean` is negative.
    pub lift: Option<f64>,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Description {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub categories: Option<Traits>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub words: Option<Traits>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub attributes: Option<Vec<Figure>>,
}

impl Description {
    /// Without the categories and words that only items with under so many `visitors` have.
    pub(crate) fn without_rare(mut self, visitors: u32) -> Self {
        let all = self.categories.iter_mut().chain(&mut self.words);
        all.for_each(|traits| traits.best.retain(|own| own.visitors >= visitors));
        self
    }
}

/// A JSON text for each segment, and then where each begins and the last ends.
pub(crate) fn write<T>(entries: impl Iterator<Item = Result<T>>, folder: &Folder) -> Result<Draft>
where
    T: Serialize + DeserializeOwned,
{
    let (mut draft, mut starts) = (folder.draft()?, vec![0]);
    for entry in entries {
        draft.append(&folder.encode_json(&entry?)?)?;
        starts.push(draft.len());
    }
    draft.append(&starts).map(|()| draft)
}

impl Model {
    pub fn description(&self, segment: &Segment) -> Result<Description> {
        self.description_with(&[], segment)
    }

    /// As it will be once these `drafts` are among the notes.
    pub(crate) fn description_with(&self, drafts: &[(&str, Draft)], segment: &Segment) -> Result<Description> {
        Ok(Description {
            categories: self.entry(CATEGORIES, drafts, segment)?,
            words: self.entry(WORDS, drafts, segment)?,
            attributes: self.entry(ATTRIBUTES, drafts, segment)?,
        })
    }

    fn entry<T: DeserializeOwned>(&self, note: &str, drafts: &[(&str, Draft)], segment: &Segment) -> Result<Option<T>> {
        let stored = self.stored.note(note);
        let (file, len): (&dyn Source, _) = match (drafts.iter().find(|own| own.0 == note), &stored) {
            (Some((_, draft)), _) => (draft, draft.len()),
            (None, Some(file)) => (file, file.len()),
            (None, None) => return Ok(None),
        };
        let (later, mut ends) = ((self.segments().len() + 1 - self.place(segment.id)) as u64, [0u64; 2]);
        file.read_at(len - 8 * later, bytemuck::bytes_of_mut(&mut ends))?;
        let mut text = vec![0; (ends[1] - ends[0]) as usize];
        file.read_at(ends[0], &mut text)?;
        serde_json::from_slice(&text).map_err(|error| Error::damaged(file.path(), error))
    }
}
