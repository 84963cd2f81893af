//! What the page's script shows: the cards and the maps. No name in it tells of an item with too few visitors.

use rayon::prelude::*;
use serde::Serialize;

use super::masking::{format_display_name, mask_addresses};
use crate::apply::map::{Overlaps, Sample};
use crate::error::Result;
use crate::job::Job;
use crate::kernel::Scored;
use crate::model::clope::Histograms;
use crate::model::naming::Naming;
use crate::model::{Figure, Model, Segment, TellingItem, Traits};
use crate::output::marks::{MARKS, Marks};

const LONGEST_NAME: usize = 80;
/// The lists of all the cards together have about this many rows of each kind, so that the file stays small.
const ROWS: usize = 10_000;
const NEAREST_SEGMENTS: usize = 4;
const NEIGHBOURS: usize = 12;
/// From these confidences up, a user belongs clearly, and probably.
const CLARITY: [f32; 2] = [0.8, 0.5];
/// A place on a map is a whole number up to this.
const GRID: f32 = 9999.0;

/// A name, a share and a lift.
type Row = (String, f32, f32);
/// Segments, each with its overlap.
type Nearest = Vec<(u32, f32)>;
type Place = [u16; 2];

#[derive(Serialize)]
struct Rows {
    coverage: f32,
    rows: Vec<Row>,
}

#[derive(Serialize)]
struct Subtopic {
    name: String,
    users: u64,
}

#[derive(Serialize)]
pub(super) struct Card {
    pub id: u32,
    pub name: String,
    pub users: u64,
    /// Its users that belong clearly, probably, and weakly.
    pub clarity: [u64; 3],
    items: Vec<Row>,
    categories: Option<Rows>,
    words: Option<Rows>,
    pub attributes: Vec<Figure>,
    nearest: Nearest,
    subtopics: Vec<Subtopic>,
    /// Of a CLOPE cluster: items, with the share of its users that have each.
    histogram: Vec<(String, f32)>,
    place: Option<Place>,
}

#[derive(Serialize)]
struct Item {
    name: String,
    visitors: u32,
    segment: Option<u32>,
    place: Place,
    /// Its local map: itself and its neighbours, each by its number in this list and its place.
    near: Vec<[u16; 3]>,
}

#[derive(Serialize)]
pub(super) struct Explorer {
    pub users: u64,
    pub segments: Vec<Card>,
    items: Vec<Item>,
    marks: &'static Marks,
}

/// To three digits.
fn rounded(number: f32) -> f32 {
    format!("{number:.2e}").parse().unwrap_or(number)
}

/// For each segment, its users at each level of [`CLARITY`].
pub(super) fn clarity(model: &Model) -> Result<Vec<[u64; 3]>> {
    let mut all = vec![[0; 3]; model.segments().len()];
    for user in model.has_segments().then(|| model.memberships()).transpose()?.into_iter().flatten() {
        let user = user?;
        let level = CLARITY.iter().filter(|&&least| user.confidence < least).count();
        user.segment().into_iter().for_each(|id| all[model.place(id)][level] += 1);
    }
    Ok(all)
}

fn map_items(model: &Model, min_visitors: u32) -> Result<Vec<Item>> {
    let Sample { ids, segments, distances } = Sample::of_items(model, min_visitors)?;
    let local = |at: usize| {
        let points = [vec![at], distances.nearest(at, NEIGHBOURS)].concat();
        let places = distances.among(&points).lay_out();
        points.into_iter().zip(places).map(|(at, [x, y])| [at as u16, (99.0 * x) as u16, (99.0 * y) as u16]).collect()
    };
    let (places, near): (_, Vec<_>) =
        rayon::join(|| distances.lay_out(), || (0..ids.len()).into_par_iter().map(local).collect());
    let item = |(at, near): (usize, _)| {
        let (name, visitors) = (format_display_name(&model.shown(ids[at])?, LONGEST_NAME), model.visitors_of(ids[at])?);
        Ok(Item { name, visitors, segment: segments[at], place: places[at].map(|own| (GRID * own) as u16), near })
    };
    near.into_iter().enumerate().map(item).collect()
}

/// For each segment, its nearest and its place.
fn map_segments(model: &Model, job: &Job) -> Result<Vec<(Nearest, Option<Place>)>> {
    let Some(overlaps) = model.has_segments().then(|| Overlaps::of(model, job)).transpose()? else {
        return Ok(Vec::new());
    };
    let with_id = |own: Scored| (model.segments()[own.id as usize].id, rounded(own.score));
    let nearest = |place| overlaps.nearest(place, NEAREST_SEGMENTS).map(with_id).collect();
    let nearest: Vec<_> = (0..model.segments().len() as u32).map(nearest).collect();
    let mut places = overlaps.lay_out().into_iter();
    Ok(nearest.into_iter().map(|own| (own, places.next().map(|place| place.map(|own| (GRID * own) as u16)))).collect())
}

impl Explorer {
    pub fn of(model: &Model, min_visitors: u32, job: &Job) -> Result<Self> {
        let items = map_items(model, min_visitors)?;
        let (naming, mapped) = (Naming::read(model.stored())?, map_segments(model, job)?);
        let names = model.compose_names(&naming.given, |own| model.description(own), min_visitors)?;
        let (common, rows) = (model.items_with(min_visitors)?, (ROWS / names.len().max(1)).max(3));
        let histograms = model.clope().filter(|_| rows >= 20).map(|_| Histograms::of(model)).transpose()?;
        let shown = |item: u32| model.shown(item).map(|own| format_display_name(&own, LONGEST_NAME));
        let listed = |Traits { coverage, best }: Traits| {
            let each = best
                .into_iter()
                .map(|own| (format_display_name(&own.name, LONGEST_NAME), rounded(own.share), rounded(own.lift)));
            Rows { coverage: rounded(coverage), rows: each.take(rows / 2).collect() }
        };
        let mut segments = Vec::new();
        for (((segment, name), clarity), (nearest, place)) in
            model.segments().iter().zip(names).zip(clarity(model)?).zip(mapped)
        {
            let (&Segment { id, users, .. }, about) = (segment, model.description(segment)?.without_rare(min_visitors));
            let telling = model.telling_items(segment)?.into_iter().filter(|own| own.item < common).take(rows.min(20));
            let row = |own: TellingItem| Ok((shown(own.item)?, rounded(own.probability), rounded(own.lift)));
            let subtopic = |own: &crate::model::Subtopic| {
                Ok(Subtopic {
                    name: mask_addresses(&model.subtopic_name(&naming, id, own, min_visitors)?),
                    users: own.users,
                })
            };
            let mut histogram = Vec::new();
            if let Some((all, cluster)) = histograms.as_ref().zip(segment.cluster) {
                for bar in all.bars(segment, 0, 10)?.into_iter().filter(|bar| bar.item < common) {
                    histogram.push((shown(bar.item)?, rounded(bar.users as f32 / cluster.users as f32)));
                }
            }
            let mut attributes = most_telling(about.attributes.unwrap_or_default(), rows / 2);
            for figure in &mut attributes {
                figure.attribute = mask_addresses(&figure.attribute);
                figure.value = figure.value.as_deref().map(mask_addresses);
            }
            segments.push(Card {
                id,
                name: mask_addresses(&name.text),
                users,
                clarity,
                items: telling.map(row).collect::<Result<_>>()?,
                categories: about.categories.map(listed),
                words: about.words.map(listed),
                attributes,
                nearest,
                subtopics: segment.subtopics.iter().take(rows).map(subtopic).collect::<Result<_>>()?,
                histogram,
                place,
            });
            job.stop_if_asked()?;
        }
        Ok(Self { users: model.users.len(), segments, items, marks: &MARKS })
    }

    pub fn has_items(&self) -> bool {
        self.items.len() > 1
    }
}

/// Higher for a figure that is far from the overall one, and rests on many users.
pub(super) fn surprise(figure: &Figure) -> f64 {
    figure.lift.map_or(0.0, |lift| libm::log(lift.max(0.1)).abs() * f64::from(figure.users).sqrt())
}

/// Up to `most` figures, in their own order.
fn most_telling(figures: Vec<Figure>, most: usize) -> Vec<Figure> {
    let mut all: Vec<_> = figures.into_iter().enumerate().collect();
    all.sort_by(|a, b| surprise(&b.1).total_cmp(&surprise(&a.1)));
    all.truncate(most);
    all.sort_by_key(|own| own.0);
    all.into_iter().map(|own| own.1).collect()
}
