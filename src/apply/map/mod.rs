//! Maps of items, of users and of segments.

mod layout;
mod segments;

use std::collections::BTreeSet;
use std::path::PathBuf;

pub(crate) use layout::Distances;
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
pub(crate) use segments::Overlaps;

use super::recommend::{self, recommend};
use super::similar::{self, user_vectors};
use crate::error::Result;
use crate::flags::check_range;
use crate::job::Job;
use crate::kernel::row;
use crate::model::{Model, TELLING_ITEMS, Table};
use crate::store::{MIB, Temporary};
use crate::text::{count, quoted};

/// More would hide each other, and all pairs are compared.
const MOST_POINTS: usize = 1200;
/// In all their vectors.
const MOST_VALUES: usize = 1_200_000;
const MOST_NEIGHBOURS: u32 = 200;
pub(crate) const MEMORY: usize = Distances::memory(MOST_POINTS) + 2 * MIB;

#[derive(Clone, Debug, clap::Args)]
#[command(about = None, long_about = None)]
#[command(group(clap::ArgGroup::new("what").args(["item", "user", "items", "users"]).required(true)))]
#[group(id = "mapping")]
pub struct Settings {
    /// This item and its neighbours
    #[arg(long, value_name = "NAME", allow_negative_numbers = true)]
    pub item: Option<String>,
    /// This user's recommendations, and the visited items behind them
    #[arg(long, value_name = "NAME", allow_negative_numbers = true)]
    pub user: Option<String>,
    /// The telling and the most visited items
    #[arg(long)]
    pub items: bool,
    /// A sample of users, with no names
    #[arg(long)]
    pub users: bool,
    /// The neighbours, or the recommendations, up to 200
    #[arg(long, value_name = "N", default_value_t = 20, conflicts_with_all = ["items", "users"])]
    pub top: u32,
    /// What the user has visited [default: that of the model's run, or a recommender's own]
    #[arg(long, value_name = "DATASET", conflicts_with_all = ["item", "items", "users"])]
    pub history: Option<PathBuf>,
}

impl Default for Settings {
    /// For the map of items.
    fn default() -> Self {
        Self { item: None, user: None, items: true, users: false, top: 20, history: None }
    }
}

#[derive(Debug)]
pub struct Map {
    pub title: String,
    pub points: Vec<Point>,
}

#[derive(Debug)]
pub struct Point {
    /// The item's id in the model; a user has none. The names of all points could take 150 MiB, so they are not held.
    pub item: Option<u32>,
    /// Both are from 0 to 1.
    pub x: f32,
    pub y: f32,
    pub segment: Option<u32>,
    /// The item that was asked about, or one that the user has visited.
    pub is_given: bool,
}

/// Some rows of a model's table.
pub(crate) struct Sample {
    pub ids: Vec<u32>,
    /// The strongest in each row.
    pub segments: Vec<Option<u32>>,
    pub distances: Distances,
}

impl Sample {
    /// A row past the table's end has no vector, and is far from all.
    fn of(model: &Model, table: &Table, ids: Vec<u32>) -> Result<Self> {
        let (mut rows, mut segments) = (vec![0.0; ids.len() * table.width], Vec::new());
        for (&id, own) in ids.iter().zip(rows.chunks_exact_mut(table.width)) {
            (u64::from(id) < table.rows).then(|| table.read_row(id, own)).transpose()?;
            let strongest = model.segments().iter().rev().max_by(|a, b| own[a.column].total_cmp(&own[b.column]));
            segments.push(strongest.filter(|segment| own[segment.column] > 0.0).map(|segment| segment.id));
            if model.has_segments() {
                own.iter_mut().for_each(|weight| *weight = weight.sqrt());
            }
            row::make_unit(own);
        }
        Ok(Self { ids, segments, distances: Distances::of_rows(&rows, table.width) })
    }

    /// Each segment's most telling items, and then the most visited, of those with so many `visitors`.
    pub fn of_items(model: &Model, visitors: u32) -> Result<Self> {
        let table = model.item_vectors()?;
        let (common, most) =
            (model.items_with(visitors.max(1))?.min(table.rows as u32), MOST_POINTS.min(MOST_VALUES / table.width));
        let lists =
            model.segments().iter().take(most).map(|own| model.common_among(model.telling_items(own)?, visitors));
        let (lists, mut ids) = (lists.collect::<Result<Vec<_>>>()?, BTreeSet::new());
        let telling =
            (0..TELLING_ITEMS).flat_map(|rank| lists.iter().filter_map(move |list| Some(list.get(rank)?.item)));
        for item in telling.take(lists.len().max(2 * most / 3)).chain(0..common) {
            ids.insert(item);
            if ids.len() == most {
                break;
            }
        }
        drop(lists);
        Self::of(model, &table, ids.into_iter().collect())
    }

    fn of_users(model: &Model, job: &Job) -> Result<Self> {
        model.expect_telling_profiles(" for a map of users")?;
        let work = model.recommender().map(|_| Temporary::new()).transpose()?;
        let table =
            work.as_ref().map_or_else(|| model.user_vectors(), |work| user_vectors(model, &work.folder, job))?;
        let (users, most) = (model.users.len() as usize, MOST_POINTS.min(MOST_VALUES / table.width));
        let (mut ids, mut own) = (Vec::new(), vec![0.0; table.width]);
        for user in rand::seq::index::sample(&mut ChaCha8Rng::seed_from_u64(1), users, users.min(8 * most)) {
            if ids.len() < most
                && table.read_row(user as u32, &mut own).and_then(|()| model.has_placed(user as u32, &own))?
            {
                ids.push(user as u32);
            }
        }
        Self::of(model, &table, ids)
    }
}

/// The user's recommendations, after the items behind them; and the number of those.
fn of_user(model: &Model, user: &str, settings: &Settings, job: &Job) -> Result<(Vec<u32>, usize)> {
    let (users, history, mut visited, mut ids) =
        (vec![user.into()], settings.history.clone(), BTreeSet::new(), Vec::new());
    let asked = recommend::Settings { users, all: false, top: settings.top, history, ..Default::default() };
    recommend(model, &asked, job, |own| {
        visited.extend(own.ids.1);
        ids.push(own.ids.0);
        Ok(())
    })?;
    Ok((visited.iter().copied().chain(ids).collect(), visited.len()))
}

pub fn map(model: &Model, settings: &Settings, job: &Job) -> Result<Map> {
    check_range("top", settings.top, 1..=MOST_NEIGHBOURS)?;
    let of_these = |ids| Sample::of(model, &model.item_vectors()?, ids);
    let (sample, given, title) = match (&settings.item, &settings.user) {
        (Some(name), _) => {
            let item = model.require_item(name)?;
            let ids = [item].into_iter().chain(similar::nearest_items(model, item, settings.top as usize, job)?);
            (of_these(ids.collect())?, 1, format!("Items like {}", quoted(model.shown(item)?.as_bytes())))
        }
        (_, Some(user)) => {
            let (ids, visited) = of_user(model, user, settings, job)?;
            (of_these(ids)?, visited, "One user's recommendations, and the visits behind them (ringed)".into())
        }
        _ => {
            let (sample, all, noun) = match settings.users {
                true => (Sample::of_users(model, job)?, model.users.len(), "users"),
                false => (Sample::of_items(model, 1)?, model.items.len(), "items"),
            };
            let title =
                format!("{} of {} {noun}, near those that are like them", count(sample.ids.len() as u64), count(all));
            (sample, 0, title)
        }
    };
    let point = |(at, [x, y]): (usize, [f32; 2])| {
        let item = Some(sample.ids[at]).filter(|_| !settings.users);
        Point { item, x, y, segment: sample.segments[at], is_given: at < given }
    };
    Ok(Map { title, points: sample.distances.lay_out().into_iter().enumerate().map(point).collect() })
}
