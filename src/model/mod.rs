//! Fitted models, and the methods that fit them.

pub mod clope;
pub(crate) mod dense;
pub(crate) mod description;
pub(crate) mod folding;
mod graph;
pub mod kmeans;
pub mod lineage;
pub mod lsa;
mod method;
pub(crate) mod naming;
pub(crate) mod neighbours;
mod partition;
pub mod plsa;
pub mod points;
pub mod recommender;
pub(crate) mod redaction;
pub(crate) mod sample;
mod segments;
mod svd;
pub(crate) mod sweeps;
mod table;
mod task;
mod telling;
pub(crate) mod together;
mod user_removal;
mod vectors;

use std::path::Path;

pub use description::{Description, Figure, Trait, Traits};
pub use graph::{Record as GraphRecord, Settings as GraphSettings, affinity, dbscan};
pub use method::{Fitted, Method, Settings, fit, refit};
pub use partition::{ItemCluster, MOST_SEGMENTS, Narrow};
pub(crate) use segments::NO_SEGMENT;
pub use segments::{Membership, Reason, Segment, Subtopic, Unsegmented};
use serde::{Deserialize, Serialize};
pub(crate) use table::{Counts, Table};
use task::Task;
pub use telling::{TELLING_ITEMS, TellingItem};

use crate::dataset::names::Closest;
use crate::dataset::reduce::{self, Reduction};
use crate::dataset::{Cleaning, Labels, Names, Shape, Trail, Weighting};
use crate::error::{Error, Result};
use crate::store::{Kind, Stored, value_at, values};
use crate::text::quoted;

/// What a model's manifest says of it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Summary {
    /// The dataset that the topics were fitted on.
    pub fitted_on: Shape,
    /// How its log was read.
    #[serde(default)]
    pub cleaning: Cleaning,
    /// The users that have a profile, who may be more than were fitted on.
    pub users: u64,
    /// By falling size. LSA, PCA and a recommender have none.
    pub segments: Vec<Segment>,
    pub unsegmented: Unsegmented,
    #[serde(flatten)]
    pub method: Method,
    /// Those that `fit` was given, with no path. A model may have been stored without them.
    #[serde(default)]
    pub flags: Option<Vec<String>>,
    /// What was removed from the data before the fit, which an update leaves out too.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub reductions: Vec<Reduction>,
    /// Where its ids carry on from another model's. Otherwise a segment's id is its place by size.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lineage: Option<lineage::Lineage>,
}

impl Summary {
    /// Those whose items were kept out of the fit.
    pub fn excluded_categories(&self) -> Vec<String> {
        reduce::excluded_categories(&self.reductions)
    }

    /// The weight of each segment's topic, by column.
    pub(crate) fn totals(&self) -> Vec<f64> {
        let mut totals = vec![0.0; self.segments.len()];
        self.segments.iter().for_each(|segment| totals[segment.column] = segment.weight);
        totals
    }
}

/// A stored model, of any method. It answers questions without the dataset that it came from. A cluster's topic is its
/// histogram, and its users' profiles are all in that topic.
///
/// Its tables keep the columns in the order of the fit, so that fitting can go on from them. Everything here puts them
/// in the order of the segments.
pub struct Model {
    stored: Stored,
    summary: Summary,
    ids_by_column: Vec<u32>,
    /// The places of the segments, in order of id.
    places: Vec<usize>,
    /// What k-means keeps of the model whose vectors it clustered.
    basis: Option<Box<Model>>,
    /// Set on a copy that this process has redacted.
    redaction_source: Option<redaction::RedactionSource>,
    pub users: Names,
    pub items: Names,
    pub labels: Labels,
}

impl Model {
    pub fn open(path: &Path) -> Result<Self> {
        Self::from_stored(Stored::open_as(path, Kind::Model)?)
    }

    pub fn from_stored(stored: Stored) -> Result<Self> {
        stored.expect(Kind::Model)?;
        let (users, items) = (Names::open(stored.file("users")?)?, Names::open(stored.file("items")?)?);
        let mut summary: Summary = stored.summary()?;
        naming::Naming::read(&stored)?.apply(&mut summary.segments);
        let mut ids_by_column = vec![0; summary.segments.len()];
        summary.segments.iter().for_each(|segment| ids_by_column[segment.column] = segment.id);
        let mut places = Vec::from_iter(0..summary.segments.len());
        places.sort_unstable_by_key(|&place| summary.segments[place].id);
        let basis = stored.part(vectors::BASIS)?.map(Self::from_stored).transpose()?.map(Box::new);
        let labels = Labels::open(&stored)?;
        Ok(Self { summary, ids_by_column, places, basis, redaction_source: None, users, items, labels, stored })
    }

    pub fn stored(&self) -> &Stored {
        &self.stored
    }

    pub fn summary(&self) -> &Summary {
        &self.summary
    }

    pub fn plsa(&self) -> Option<&plsa::Record> {
        if let Method::Plsa(record) = &self.summary.method { Some(record) } else { None }
    }

    pub fn clope(&self) -> Option<&clope::Record> {
        if let Method::Clope(record) = &self.summary.method { Some(record) } else { None }
    }

    /// Of an LSA or PCA model, which has vectors in place of segments.
    pub fn lsa(&self) -> Option<&lsa::Record> {
        if let Method::Lsa(record) | Method::Pca(record) = &self.summary.method { Some(record) } else { None }
    }

    /// Whether the segments are clusters of items.
    pub fn is_of_items(&self) -> bool {
        self.summary.method.points().is_some_and(|points| points.of == points::Side::Items)
    }

    pub fn recommender(&self) -> Option<&recommender::Record> {
        if let Method::Recommender(record) = &self.summary.method { Some(record) } else { None }
    }

    pub fn has_segments(&self) -> bool {
        !self.segments().is_empty()
    }

    /// Refuses a model that has none.
    pub fn expect_segments(&self) -> Result<()> {
        let (path, method) = (self.stored.path().display(), self.summary.method.name());
        let advice = self.lsa().map_or("plsa DATASET".into(), |_| format!("kmeans DATASET --vectors {path}"));
        let lack = || {
            Error::Invalid(format!(
                "{path} is from `fit {method}`, and has no segments; `segmill fit {advice}` finds some"
            ))
        };
        self.has_segments().then_some(()).ok_or_else(lack)
    }

    /// The segment in a column of the stored tables.
    pub(crate) fn segment_in(&self, column: u32) -> &Segment {
        self.segment(self.ids_by_column[column as usize])
    }

    /// Where among [`segments`](Self::segments) the one with this id is.
    pub fn place_of(&self, id: u32) -> Option<usize> {
        let found = self.places.binary_search_by_key(&id, |&place| self.segments()[place].id);
        found.ok().map(|at| self.places[at])
    }

    /// The same for an id that this model gave. It panics on any other.
    pub(crate) fn place(&self, id: u32) -> usize {
        self.place_of(id).expect("the id is one of this model's")
    }

    /// The segment of an id that this model gave. It panics on any other.
    pub fn segment(&self, id: u32) -> &Segment {
        &self.segments()[self.place(id)]
    }

    /// In order of id, which is that of the columns of every array that a model gives.
    pub fn segments_by_id(&self) -> impl Iterator<Item = &Segment> + Clone {
        self.places.iter().map(|&place| &self.segments()[place])
    }

    /// No segment of this model or of an earlier one has had this id, or a higher.
    pub fn next_id(&self) -> u32 {
        self.summary.lineage.as_ref().map_or(self.segments().len() as u32, |own| own.next_id)
    }

    pub(crate) fn is_retired(&self, id: u32) -> bool {
        id < self.next_id() && self.place_of(id).is_none()
    }

    /// Of the files that it has learnt from.
    pub(crate) fn trails(&self) -> Result<Vec<Trail>> {
        self.stored.json(task::LEARNT).map(Option::unwrap_or_default)
    }

    /// The segment with this id, or else this name in any letter case.
    pub fn require_segment(&self, wanted: &str) -> Result<&Segment> {
        self.expect_segments()?;
        let (all, lowered) = (self.segments(), wanted.trim().to_lowercase());
        let id = lowered.parse::<u32>().ok();
        let by_id = id.and_then(|id| self.place_of(id)).map(|place| &all[place]);
        by_id.or_else(|| all.iter().find(|own| own.name.to_lowercase() == lowered)).ok_or_else(|| {
            let mut closest = Closest::to(wanted);
            all.iter().for_each(|own| closest.offer(&own.name));
            let hint = match id {
                Some(id) if self.is_retired(id) => "that id has been retired".into(),
                _ => format!("the ids are 0 to {}", self.next_id() - 1),
            };
            closest.error(format!("there is no segment {} ({hint})", quoted(wanted.as_bytes())))
        })
    }

    /// The id of a user, or a refusal that offers close names.
    pub fn require_user(&self, name: &str) -> Result<u32> {
        self.users.require(name, &format!("{} has no user", self.holder("the model")))
    }

    /// What a refusal of an unknown user calls this model, or its data.
    pub(crate) fn holder(&self, name: &str) -> String {
        format!(
            "{name}{}",
            if self.summary.cleaning.key_fingerprint.is_some() { ", whose users are pseudonyms," } else { "" }
        )
    }

    /// The same for an item, by its name or its label.
    pub fn require_item(&self, name: &str) -> Result<u32> {
        self.labels.require(&self.items, name, "the model has no item")
    }

    /// How the cells were weighted, where that was chosen.
    pub fn weighting(&self) -> Option<Weighting> {
        let of_points = || self.summary.method.points()?.weighting;
        self.plsa().map(|record| record.weighting).or(self.lsa().map(|record| record.weighting)).or_else(of_points)
    }

    /// How the fit's own trial predicted held-out cells, if it made one.
    pub fn held_out(&self) -> Option<plsa::Score> {
        self.plsa()?.plan.held_out
    }

    pub fn segments(&self) -> &[Segment] {
        &self.summary.segments
    }

    /// An item's label, or else its name.
    pub fn shown(&self, item: u32) -> Result<String> {
        self.labels.or_name(&self.items, item)
    }

    /// The items that set a segment apart, most telling first.
    pub fn telling_items(&self, segment: &Segment) -> Result<Vec<TellingItem>> {
        telling::read(&*self.stored.file("telling")?, segment.column)
    }

    /// The items that set a subtopic apart from the rest of its topic.
    pub fn subtopic_items(&self, subtopic: &Subtopic) -> Result<Vec<TellingItem>> {
        telling::read(&*self.stored.file("telling")?, subtopic.list)
    }

    pub fn has_subtopics(&self) -> bool {
        self.segments().iter().any(|segment| !segment.subtopics.is_empty())
    }

    /// Every user's membership, in order.
    pub fn memberships(&self) -> Result<impl Iterator<Item = Result<Membership>>> {
        self.expect_segments()?;
        let (ids, file) = (&self.ids_by_column, self.stored.file("memberships")?);
        Ok(values::<Membership>(file, self.users.len()).map(move |membership| Ok(membership?.renumbered(ids))))
    }

    pub fn membership(&self, user: u32) -> Result<Membership> {
        self.expect_segments()?;
        Ok(value_at::<Membership>(&self.stored.file("memberships")?, user)?.renumbered(&self.ids_by_column))
    }

    /// The number of users that visited each item, in the data that the topics were fitted on.
    pub fn visitors(&self) -> Result<Vec<u32>> {
        self.stored.file("visitors")?.to_vec()
    }

    pub(crate) fn visitors_of(&self, item: u32) -> Result<u32> {
        value_at(&self.stored.file("visitors")?, item)
    }

    /// The number of items that have a visitor. They come first.
    pub(crate) fn visited_items(&self) -> Result<u32> {
        self.items_with(1)
    }

    /// The same for at least so many visitors.
    pub(crate) fn items_with(&self, visitors: u32) -> Result<u32> {
        let (mut low, mut high) = (0, self.items.len() as u32);
        while low < high {
            let middle = low.midpoint(high);
            if self.visitors_of(middle)? >= visitors { low = middle + 1 } else { high = middle }
        }
        Ok(low)
    }
}
