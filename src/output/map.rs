//! A map as an SVG picture.

use std::collections::BTreeMap;
use std::path::Path;

use askama::Template;

use super::document;
use super::marks::MARKS;
use crate::apply::map::Map;
use crate::error::Result;
use crate::model::Model;
use crate::text::printable;

/// The square that the points fill, and its corner.
const SIDE: f32 = 600.0;
const CORNER: [f32; 2] = [130.0, 80.0];
const WIDTH: f32 = SIDE + 2.0 * CORNER[0];
/// Of a letter and a line of a label, roughly.
const LETTER: [f32; 2] = [7.0, 15.0];
/// Past this many points, only some are named.
const FEW_POINTS: usize = 250;
const MOST_IN_LEGEND: usize = 12;

struct Dot {
    at: [f32; 2],
    colour: &'static str,
    shape: &'static str,
    title: String,
    is_ringed: bool,
}

struct Label {
    /// The start of its baseline.
    at: [f32; 2],
    text: String,
}

#[derive(Template)]
#[template(path = "map.svg")]
pub struct Picture {
    title: String,
    size: [f32; 2],
    radius: f32,
    dots: Vec<Dot>,
    labels: Vec<Label>,
    legend: Vec<Dot>,
}

/// Puts each label beside its place, where it covers no earlier label and none of `taken`. One with no room is left out.
fn place_labels(wanted: impl Iterator<Item = ([f32; 2], String)>, mut taken: Vec<[f32; 4]>) -> Vec<Label> {
    let place = |([x, y], text): ([f32; 2], String)| {
        let (width, height) = (LETTER[0] * text.chars().count() as f32, LETTER[1]);
        let sides =
            [[10.0, 0.0], [-10.0 - width, 0.0], [-width / 2.0, -16.0], [-width / 2.0, 16.0], [8.0, -15.0], [8.0, 15.0]];
        let mut boxes =
            sides.into_iter().map(|[dx, dy]| [x + dx, y + dy - height / 2.0, x + dx + width, y + dy + height / 2.0]);
        let is_free = |a: &[f32; 4]| taken.iter().all(|b| a[2] <= b[0] || b[2] <= a[0] || a[3] <= b[1] || b[3] <= a[1]);
        let own = boxes.find(|own| own[0] >= 0.0 && own[2] <= WIDTH && is_free(own))?;
        taken.push(own);
        Some(Label { at: [own[0], own[3] - 3.5], text })
    };
    wanted.filter_map(place).collect()
}

impl Picture {
    pub fn of(map: &Map, model: &Model) -> Result<Self> {
        let dot = |at, segment, title: String, is_ringed| Dot {
            at,
            colour: MARKS.colour(segment),
            shape: MARKS.shape(segment),
            title,
            is_ringed,
        };
        let name_of = |id: u32| format!("{id}: {}", printable(&model.segment(id).name, 46));
        let (mut dots, mut members) = (Vec::new(), BTreeMap::<u32, Vec<[f32; 2]>>::new());
        let mut names = Vec::new();
        for point in &map.points {
            let at = [CORNER[0] + SIDE * point.x, CORNER[1] + SIDE * point.y];
            let display_name = point.item.map(|item| model.shown(item)).transpose()?;
            names.extend(display_name.as_deref().map(|name| (at, printable(name, 30))));
            let lines = display_name.map(|name| printable(&name, 200)).into_iter().chain(point.segment.map(name_of));
            dots.push(dot(at, point.segment, lines.collect::<Vec<_>>().join("\n"), point.is_given));
            point.segment.into_iter().for_each(|id| members.entry(id).or_default().push(at));
        }
        let is_few = dots.len() <= FEW_POINTS && !names.is_empty();
        let names = names.into_iter();
        let labels = if is_few {
            place_labels(
                names,
                dots.iter().map(|Dot { at: [x, y], .. }| [x - 5.0, y - 5.0, x + 5.0, y + 5.0]).collect(),
            )
        } else {
            let middle = |all: &[[f32; 2]]| {
                [0, 1].map(|axis| {
                    *all.to_vec().select_nth_unstable_by(all.len() / 2, |a, b| a[axis].total_cmp(&b[axis])).1
                })
            };
            let ids = members
                .iter()
                .map(|(id, all)| (middle(all), id.to_string()))
                .map(|([x, y], id)| ([x[0] - 14.0, y[1]], id));
            place_labels(ids.chain(names.take(if members.is_empty() { 60 } else { 0 })), Vec::new())
        };
        let top = CORNER[1] + SIDE + 50.0;
        let entry = |(at, &id): (usize, &u32)| {
            dot([30.0 + (at % 2) as f32 * WIDTH / 2.0, top + 22.0 * (at / 2) as f32], Some(id), name_of(id), false)
        };
        let legend: Vec<_> = members.keys().take(MOST_IN_LEGEND).enumerate().map(entry).collect();
        let (size, radius) = ([WIDTH, top + 22.0 * legend.len().div_ceil(2) as f32], if is_few { 5.5 } else { 3.2 });
        Ok(Self { title: map.title.clone(), size, radius, dots, labels, legend })
    }

    /// Replaces an earlier map, and no other file.
    pub fn save(&self, path: &Path) -> Result<()> {
        document::save(path, self)
    }
}
