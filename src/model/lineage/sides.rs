//! One side of a comparison: a stored model, or one whose files are still drafts.

use crate::dataset::names::{ABSENT, Text};
use crate::dataset::{Cleaning, Seen, Shape, Trail};
use crate::error::{Error, Result};
use crate::model::task::LEARNT;
use crate::model::{Counts, Membership, Model, Segment, Summary, Table, TellingItem, telling};
use crate::store::{Draft, Source, first_values, value_at, values};

/// An interest is gone, or new, where its items have under this part of the share that they have on the other side.
pub(super) const FADED: f64 = 0.25;
/// Where even the better part of the segments keep less than this, the two sides have nothing in common.
const UNRELATED: f64 = 0.02;

/// How many users visit each item.
#[derive(Clone, Copy)]
pub(super) struct Popularity<'a> {
    pub items: Text<'a>,
    pub visitors: &'a dyn Source,
    pub shape: Shape,
}

impl Popularity<'_> {
    /// An item's share of the cells.
    fn share(&self, item: u32) -> Result<f64> {
        let visitors = if item == ABSENT { 0 } else { value_at::<u32>(self.visitors, item)? };
        Ok(f64::from(visitors) / self.shape.cells as f64)
    }
}

pub(super) struct Side<'a> {
    pub segments: &'a [Segment],
    pub popularity: Popularity<'a>,
    pub users: Text<'a>,
    cleaning: &'a Cleaning,
    /// Of the first file that it has learnt.
    opening: Option<Trail>,
    pub topics: Table<Box<dyn Source + 'a>>,
    telling: &'a dyn Source,
    memberships: &'a dyn Source,
    /// Of all the topics.
    pub weight: f64,
    /// For each segment, the share of that which is clearly its own: on its telling items, times P(topic | item).
    pub presences: Vec<f64>,
}

impl<'a> Side<'a> {
    /// `file` gives the model's files by role, each with its length.
    fn new(summary: &'a Summary, file: impl Fn(&str) -> Option<(&'a dyn Source, u64)>) -> Result<Self> {
        let required = |role: &str| file(role).expect("a model with segments has this file");
        let (segments, items) = (&summary.segments[..], Text::of_table(required("items"))?);
        let width = segments.len();
        let topics: Box<dyn Source> = match file("topics") {
            Some((topics, _)) => Box::new(topics),
            None => Box::new(Counts { starts: required("starts").0, counts: required("counts").0, width }),
        };
        let (telling, weight) = (required("telling").0, segments.iter().map(|own| own.weight).sum());
        let presence = |segment: &Segment| {
            let items = telling::read(telling, segment.column)?.into_iter();
            let share: f64 = segment.weight / weight;
            Ok(share * share * items.map(|own| f64::from(own.probability * own.lift)).sum::<f64>())
        };
        let mut trails: Vec<Trail> = Vec::new();
        if let Some((file, len)) = file(LEARNT) {
            let text = first_values::<u8>(file, len as usize)?;
            trails = serde_json::from_slice(&text).map_err(|error| Error::damaged(file.path(), error))?;
        }
        Ok(Self {
            cleaning: &summary.cleaning,
            opening: trails.into_iter().next(),
            presences: segments.iter().map(presence).collect::<Result<_>>()?,
            segments,
            popularity: Popularity { items, visitors: required("visitors").0, shape: summary.fitted_on },
            users: Text::of_table(required("users"))?,
            topics: Table { file: topics, rows: items.count, width },
            telling,
            memberships: required("memberships").0,
            weight,
        })
    }

    pub fn of_model(model: &'a Model) -> Result<Self> {
        model.expect_segments().and_then(|()| Self::new(model.summary(), |role| model.stored().source(role)))
    }

    pub fn of_drafts(summary: &'a Summary, files: &[(&str, &'a Draft)]) -> Result<Self> {
        Self::new(summary, |role| files.iter().find(|own| own.0 == role).map(|own| (own.1 as _, own.1.len())))
    }

    /// Whether a name is the same user's on both sides. The number of a line is so only in the same file.
    pub fn shares_users_with(&self, other: &Self) -> bool {
        let is_same_file = |(ours, theirs): (&Trail, &Trail)| {
            let mut seen = Seen::default();
            seen.add(ours);
            seen.has(theirs)
        };
        self.cleaning.key_fingerprint == other.cleaning.key_fingerprint
            && (!self.cleaning.numbers_users
                || self.opening.as_ref().zip(other.opening.as_ref()).is_none_or(is_same_file))
    }

    pub fn telling(&self, segment: &Segment) -> Result<Vec<TellingItem>> {
        telling::read(self.telling, segment.column)
    }

    /// For each column, its place among the segments.
    pub fn places(&self) -> Vec<u32> {
        let mut places = vec![0; self.segments.len()];
        (0..).zip(self.segments).for_each(|(place, own)| places[own.column] = place);
        places
    }

    /// For each user, the place of its segment, or [`ABSENT`].
    pub fn user_places(&self) -> impl Iterator<Item = Result<u32>> {
        let (places, all) = (self.places(), values::<Membership>(self.memberships, self.users.count));
        all.map(move |own| Ok(own?.segment().map_or(ABSENT, |column| places[column as usize])))
    }

    /// For each segment, how much of their popularity its telling items have on the `other` side, against what is usual
    /// among the segments: a news site's articles all fade together. `ids` are those of the items there.
    /// There are none where the two sides have nothing in common.
    pub fn levels(&self, other: &Popularity, ids: &dyn Source) -> Result<Option<Vec<f64>>> {
        let level = |segment: &Segment| {
            let (mut kept, mut all) = (0.0, f64::MIN_POSITIVE);
            for own in self.telling(segment)? {
                let ratio = other.share(value_at(ids, own.item)?)? / self.popularity.share(own.item)?.max(1e-15);
                (kept, all) = (kept + f64::from(own.score()) * ratio.min(2.0), all + f64::from(own.score()));
            }
            Ok(kept / all)
        };
        let levels = self.segments.iter().map(level).collect::<Result<Vec<_>>>()?;
        let usual = *levels.clone().select_nth_unstable_by(levels.len() * 3 / 4, f64::total_cmp).1;
        Ok((usual >= UNRELATED).then(|| levels.into_iter().map(|own| own / usual).collect()))
    }

    /// The part of its best days that a segment has at this level. In a rolling window an interest fades by small steps.
    /// One that is back from a passing peak to a usual size has not faded.
    pub fn standing(&self, place: usize, level: f64) -> f64 {
        let (own, usual) = (self.presences[place], self.presences.iter().sum::<f64>() / self.segments.len() as f64);
        level * own / self.segments[place].heritage.peak.min(usual).max(own).max(f64::MIN_POSITIVE)
    }
}
