//! Segments, and who belongs to them.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::clope::Cluster;
use super::lineage::Heritage;
use super::naming::{Taken, name_after};
use super::partition::{ItemCluster, Placement};
use super::{Table, telling};
use crate::error::Result;
use crate::job::Job;
use crate::store::{Draft, Folder, Source};

pub(crate) const NO_SEGMENT: u32 = u32::MAX;

/// A cluster, or the users whose strongest topic is the same.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Segment {
    /// Also the id of its topic.
    pub id: u32,
    pub name: String,
    /// Whether the name is one that the user gave.
    pub is_anchored: bool,
    /// Whether `label` has changed the name.
    #[serde(skip)]
    pub is_relabelled: bool,
    pub users: u64,
    /// The mean, over its users, of the topic's share of their profile.
    pub mean_share: f64,
    /// The weight of all the cells that the topic explains.
    pub weight: f64,
    /// The topic's place in the stored tables.
    pub(crate) column: usize,
    /// By falling size. There are none unless they were asked for, and held-out cells bore them out.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub subtopics: Vec<Subtopic>,
    /// In a CLOPE model, of the users that were fitted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cluster: Option<Cluster>,
    /// Where the clusters are of items.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub items: Option<ItemCluster>,
    #[serde(default, skip_serializing_if = "Heritage::is_empty")]
    pub(super) heritage: Heritage,
}

impl Segment {
    /// Whether its name was made for an earlier model.
    pub fn has_earlier_name(&self) -> bool {
        self.heritage.name.is_some()
    }
}

/// A part of a topic, with those of the segment's users who lean to it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Subtopic {
    /// Within its topic, from 0.
    pub id: u32,
    pub name: String,
    pub users: u64,
    /// Its part of the topic's weight.
    pub share: f64,
    /// The place of its telling items among the stored lists.
    pub(super) list: usize,
}

/// Why a user has no segment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    NoVisits,
    NoKnownItems,
    SmallCluster,
}

impl Reason {
    pub fn description(self) -> &'static str {
        match self {
            Self::NoVisits => "no visits",
            Self::NoKnownItems => "no item that the model knows",
            Self::SmallCluster => "too few others like it",
        }
    }
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Unsegmented {
    pub no_visits: u64,
    pub no_known_items: u64,
    #[serde(default)]
    pub small_cluster: u64,
}

impl Unsegmented {
    pub fn by_reason(self) -> [(Reason, u64); 3] {
        [
            (Reason::NoVisits, self.no_visits),
            (Reason::NoKnownItems, self.no_known_items),
            (Reason::SmallCluster, self.small_cluster),
        ]
    }
}

/// What a model says of one user.
#[repr(C)]
#[derive(Clone, Copy, Debug, bytemuck::Pod, bytemuck::Zeroable)]
pub struct Membership {
    /// A column where stored, and a segment's id where read.
    segment: u32,
    subtopic: u32,
    /// From 0 to 1: how well the segment suits the user. docs/outputs.md defines it for each method.
    pub share: f32,
    /// From 0 to 1: how surely that topic leads the next, given how few items the profile rests on.
    pub confidence: f32,
    pub items: u32,
    pub known_items: u32,
    /// The weight of the known items.
    pub weight: f32,
}

/// With a and b items behind the two leading topics, the first one's part of the two is Beta(a + 1, b + 1). This is
/// 2 · P(that part > ½) − 1, in the normal approximation.
fn confidence(a: f32, b: f32) -> f32 {
    libm::erff((a - b) / (2.0 * (a + b + 1.0)).sqrt())
}

impl Membership {
    pub(super) fn new(profile: &[f32], items: u32, known_weights: &[f32]) -> Self {
        let known_items = known_weights.len() as u32;
        Self::of_profile(profile, [items, known_items], [known_weights.iter().sum(), known_items as f32])
    }

    /// Of a user whose known items have this `weight`, and count for so much `evidence`.
    pub(super) fn of_profile(profile: &[f32], [items, known_items]: [u32; 2], [weight, evidence]: [f32; 2]) -> Self {
        let (mut segment, mut share, mut second) = (NO_SEGMENT, 0.0, 0.0f32);
        for (column, &value) in profile.iter().enumerate().filter(|_| known_items > 0) {
            if value > second {
                second = value.min(share);
                (segment, share) = if value > share { (column as u32, value) } else { (segment, share) };
            }
        }
        let confidence = confidence(share * evidence, second * evidence);
        Self { segment, subtopic: NO_SEGMENT, share, confidence, items, known_items, weight }
    }

    /// Of a user with so many `items` and known ones, of which so many are behind its segment, and behind the next.
    fn hard(segment: u32, share: f32, [own, rival]: [f32; 2], [items, known_items]: [u32; 2]) -> Self {
        let (confidence, weight) = (confidence(own, rival).max(0.0), known_items as f32);
        Self { segment, subtopic: NO_SEGMENT, share, confidence, items, known_items, weight }
    }

    /// Of a user whose cluster has some `shared` items from others too.
    pub(super) fn of_cluster(column: Option<u32>, [items, known_items, shared]: [u32; 3]) -> Self {
        let share = shared as f32 / known_items.max(1) as f32;
        Self::hard(column.unwrap_or(NO_SEGMENT), share, [shared as f32, 0.0], [items, known_items])
    }

    /// The known items are taken to be behind the cluster and its rival in proportion to their likeness.
    pub(super) fn of_placement(
        Placement { cluster, likeness, rival }: Placement,
        items: u32,
        known_items: u32,
    ) -> Self {
        let behind = [likeness, rival].map(|own| known_items as f32 * own / (likeness + rival).max(f32::MIN_POSITIVE));
        Self::hard(cluster, likeness, behind, [items, known_items])
    }

    /// From pairs of a column and the user's number of items in it. An item in no cluster counts as unknown.
    pub(super) fn of_counts(pairs: &[[u32; 2]], items: u32) -> Self {
        let (mut column, mut most, mut next, mut all) = (NO_SEGMENT, 0, 0, 0);
        for &[own, count] in pairs {
            (next, all) = (next.max(count.min(most)), all + count);
            (column, most) = if count > most { (own, count) } else { (column, most) };
        }
        Self::hard(column, most as f32 / all.max(1) as f32, [most as f32, next as f32], [items, all])
    }

    pub fn segment(&self) -> Result<u32, Reason> {
        match (self.segment, self.items) {
            (NO_SEGMENT, 0) => Err(Reason::NoVisits),
            (NO_SEGMENT, _) if self.known_items == 0 => Err(Reason::NoKnownItems),
            (NO_SEGMENT, _) => Err(Reason::SmallCluster),
            (segment, _) => Ok(segment),
        }
    }

    /// The id of the user's subtopic, within its segment.
    pub fn subtopic(&self) -> Option<u32> {
        (self.subtopic != NO_SEGMENT).then_some(self.subtopic)
    }

    pub(super) fn with_subtopic(self, subtopic: u32) -> Self {
        Self { subtopic, ..self }
    }

    pub(super) fn renumbered(self, ids_by_column: &[u32]) -> Self {
        Self { segment: ids_by_column.get(self.segment as usize).copied().unwrap_or(NO_SEGMENT), ..self }
    }
}

/// Sets the users of the `segments`, in any order, from their stored `memberships`, and counts the other users.
pub(super) fn count(memberships: &Draft, segments: &mut [Segment]) -> Result<Unsegmented> {
    let (mut sums, mut unsegmented) = (vec![(0, 0.0); segments.len()], Unsegmented::default());
    let mut of_subtopics = HashMap::new();
    memberships.scan(memberships.len(), size_of::<Membership>() << 15, |window| {
        for membership in window.cast::<Membership>() {
            membership
                .subtopic()
                .into_iter()
                .for_each(|own| *of_subtopics.entry([membership.segment, own]).or_default() += 1);
            match membership.segment().map(|column| &mut sums[column as usize]) {
                Ok((users, shares)) => (*users, *shares) = (*users + 1, *shares + f64::from(membership.share)),
                Err(Reason::NoVisits) => unsegmented.no_visits += 1,
                Err(Reason::NoKnownItems) => unsegmented.no_known_items += 1,
                Err(Reason::SmallCluster) => unsegmented.small_cluster += 1,
            }
        }
        Ok(())
    })?;
    for segment in segments {
        let (users, shares) = sums[segment.column];
        (segment.users, segment.mean_share) = (users, shares / users.max(1) as f64);
        for own in &mut segment.subtopics {
            own.users = of_subtopics.get(&[segment.column as u32, own.id]).copied().unwrap_or(0);
        }
    }
    Ok(unsegmented)
}

/// Counts, orders and names the segments, and writes their telling items. `weights` and the names that the user has
/// `given` are by column.
pub(super) fn describe(
    (topics, weights): (&Table<impl Source>, &[f64]),
    memberships: &Draft,
    (given, shown): (&[String], impl Fn(u32) -> Result<String>),
    folder: &Folder,
    job: &Job,
) -> Result<(Vec<Segment>, Unsegmented, Draft)> {
    let (telling, mut file) = (telling::find(topics, weights, job)?, folder.draft()?);
    telling::append(&telling, &mut file)?;
    let segment = |(column, &weight): (usize, _)| Segment {
        id: 0,
        name: given.get(column).cloned().unwrap_or_default(),
        is_anchored: column < given.len(),
        is_relabelled: false,
        users: 0,
        mean_share: 0.0,
        weight,
        column,
        subtopics: Vec::new(),
        cluster: None,
        items: None,
        heritage: Heritage::default(),
    };
    let mut segments: Vec<_> = weights.iter().enumerate().map(segment).collect();
    let unsegmented = count(memberships, &mut segments)?;
    segments.sort_by(|a, b| b.users.cmp(&a.users).then(b.weight.total_cmp(&a.weight)));
    let mut taken = Taken::of(given);
    for (id, segment) in (0..).zip(&mut segments) {
        segment.id = id;
        if !segment.is_anchored {
            segment.name = taken.unique(name_after(&telling[segment.column], &shown)?, id);
        }
    }
    Ok((segments, unsegmented, file))
}
