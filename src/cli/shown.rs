//! A model's segments as JSON. Thousands of them would take tens of megabytes as a tree, so each is made as it is written.

use crate::model::clope::{Bar, Histograms};
use crate::model::{Segment, Subtopic, TellingItem};
use crate::{Model, Result};
use serde::ser::{Error, Serialize, SerializeMap, SerializeSeq, Serializer};
use serde_json::{Value, json};

/// Some segments of a model, each with so many items.
pub struct Shown<'a> {
    pub model: &'a Model,
    pub segments: &'a [Segment],
    pub items: usize,
}

/// A list of so many values, each made as it is written.
pub struct Listed<'a, T = Value>(pub usize, pub &'a dyn Fn(usize) -> Result<T>);

/// An item's name, its `figures`, and any label. A name may take 64 KiB, so it is read only while it is written.
pub struct ItemJson<'a> {
    model: &'a Model,
    item: u32,
    figures: Value,
    includes_label: bool,
}

impl<'a> ItemJson<'a> {
    /// `figures` is an object.
    pub fn new(model: &'a Model, item: u32, figures: Value) -> Self {
        Self { model, item, figures, includes_label: true }
    }
}

impl Serialize for ItemJson<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("item", &self.model.items.get(self.item).map_err(S::Error::custom)?)?;
        self.figures.as_object().into_iter().flatten().try_for_each(|(key, value)| map.serialize_entry(key, value))?;
        if self.includes_label
            && let Some(label) = self.model.labels.get(self.item).map_err(S::Error::custom)?
        {
            map.serialize_entry("label", &label)?;
        }
        map.end()
    }
}

#[derive(serde::Serialize)]
struct TopicJson<'a> {
    #[serde(flatten)]
    summary: Value,
    items: Vec<ItemJson<'a>>,
}

#[derive(serde::Serialize)]
struct SegmentJson<'a> {
    #[serde(flatten)]
    topic: TopicJson<'a>,
    subtopics: Vec<TopicJson<'a>>,
    #[serde(flatten)]
    details: Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    histogram: Option<Vec<ItemJson<'a>>>,
}

impl Shown<'_> {
    fn list(&self, telling: Vec<TellingItem>) -> Vec<ItemJson<'_>> {
        let item = |TellingItem { item, probability, lift }| {
            ItemJson::new(self.model, item, json!({"probability": probability, "lift": lift}))
        };
        telling.into_iter().take(self.items).map(item).collect()
    }

    fn segment(&self, segment: &Segment, histograms: Option<&Histograms>) -> Result<SegmentJson<'_>> {
        let describe_subtopic = |subtopic: &Subtopic| {
            let Subtopic { id, name, users, share, .. } = subtopic;
            let summary = json!({"subtopic": id, "name": name, "users": users, "share": share});
            Ok(TopicJson { summary, items: self.list(self.model.subtopic_items(subtopic)?) })
        };
        let Segment { id, name, users, mean_share, .. } = segment;
        let summary = json!({"segment": id, "name": name, "users": users, "mean_share": mean_share});
        let topic = TopicJson { summary, items: self.list(self.model.telling_items(segment)?) };
        let subtopics = segment.subtopics.iter().map(describe_subtopic).collect::<Result<_>>()?;
        let mut details = json!(self.model.description(segment)?);
        if let Some(cluster) = segment.items {
            details["cluster"] = json!(cluster);
        }
        let mut histogram = None;
        if let Some((cluster, histograms)) = segment.cluster.zip(histograms) {
            let describe_bar = |bar: Bar| ItemJson {
                includes_label: false,
                ..ItemJson::new(self.model, bar.item, json!({"users": bar.users}))
            };
            details["width"] = cluster.width.into();
            details["height"] = cluster.height().into();
            histogram = Some(histograms.bars(segment, 0, self.items)?.into_iter().map(describe_bar).collect());
        }
        Ok(SegmentJson { topic, subtopics, details, histogram })
    }
}

impl Serialize for Shown<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let (mut map, summary) = (out.serialize_map(None)?, self.model.summary());
        map.serialize_entry("reliable", &self.model.held_out().map(|score| score.reliable))?;
        map.serialize_entry("users", &summary.users)?;
        map.serialize_entry("unsegmented", &summary.unsegmented)?;
        let histograms =
            self.model.clope().map(|_| Histograms::of(self.model)).transpose().map_err(S::Error::custom)?;
        let segment = |at: usize| self.segment(&self.segments[at], histograms.as_ref());
        map.serialize_entry("segments", &Listed(self.segments.len(), &segment))?;
        map.end()
    }
}

impl<T: Serialize> Serialize for Listed<'_, T> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let mut list = out.serialize_seq(None)?;
        (0..self.0).try_for_each(|at| list.serialize_element(&self.1(at).map_err(S::Error::custom)?))?;
        list.end()
    }
}
