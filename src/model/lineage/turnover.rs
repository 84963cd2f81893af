//! What a new fit starts from: the earlier segments that live on in the new data, and the interests that are new in it.

use super::births::{self, Weighted};
use super::sides::{FADED, Popularity, Side};
use crate::dataset::names::{ABSENT, JOINING_MEMORY};
use crate::dataset::{DROPPED, Dataset};
use crate::error::{Error, Result};
use crate::job::{Job, Unit};
use crate::model::folding::Folding;
use crate::model::{Model, Segment};
use crate::store::{Draft, Folder, Source, Temporary, first_values, value_at};
use crate::text::counted;

/// In place of a place in a [`Lineup`].
const NO_PLACE: u32 = u32::MAX;
/// An item is visited by everybody if its lift is under this, or under the root of its segment's highest.
const CLEAR_LIFT: f32 = 1.5;
/// A user with this part of its items in a new interest starts in that.
const NEWCOMER: f32 = 0.3;

pub(in crate::model) struct Data<'a> {
    pub dataset: &'a Dataset,
    /// For each item, whether it can be part of a new interest. All can, where there is no list.
    pub eligible: Option<&'a [bool]>,
    /// The part of the new model's weight that is from this data, and not from the earlier model.
    pub part: f64,
}

/// A segment that a fit starts with.
pub(in crate::model) struct Seed<'a> {
    /// There is none for a new interest.
    pub earlier: Option<&'a Segment>,
    /// What sets it apart, among the items of the new data.
    pub items: Vec<Weighted>,
}

pub(in crate::model) struct Turnover<'a> {
    previous: &'a Model,
    survivors: Vec<Seed<'a>>,
    born: Vec<Seed<'a>>,
    /// For each item of the data, its id in the earlier model.
    pub earlier_ids: Draft,
}

/// The first segments of a fit.
pub(in crate::model) struct Lineup<'a> {
    previous: &'a Model,
    pub seeds: Vec<Seed<'a>>,
    /// How many segments there are to be, unless that is to be found afresh.
    pub segments: Option<usize>,
    pub earlier_ids: Draft,
}

/// How many of a model's segments live on in a dataset.
pub(crate) fn survivors(previous: &Model, dataset: &Dataset, job: &Job) -> Result<u64> {
    let (old, work, visitors) = (Side::of_model(previous)?, Temporary::new()?, &*dataset.stored().file("visitors")?);
    let new = Popularity { items: dataset.items.text(), visitors, shape: dataset.shape() };
    let [new_ids, _] = old.popularity.items.ids_with(new.items, job.memory.spare() / 2, &work.folder, job)?;
    let levels = old.levels(&new, &new_ids)?.unwrap_or_default().into_iter();
    Ok(levels.enumerate().filter(|&(place, level)| old.standing(place, level) >= FADED).count() as u64)
}

impl<'a> Turnover<'a> {
    pub fn find(previous: &'a Model, data: &Data, folder: &Folder, job: &Job) -> Result<Self> {
        let (old, dataset, segments) = (Side::of_model(previous)?, data.dataset, previous.segments().len());
        let held = 5 * previous.items.len() as usize + data.eligible.map_or(0, <[_]>::len) + 1000 * segments;
        let needed = held + JOINING_MEMORY.max(births::memory(segments) + dataset.matrix().scan_memory());
        let room = JOINING_MEMORY + job.memory.after(needed, || "comparing the data with the earlier model".into())?;
        job.watch.stage("Looking for new interests", None, Unit::Users);
        let visitors = &*dataset.stored().file("visitors")?;
        let new = Popularity { items: dataset.items.text(), visitors, shape: dataset.shape() };
        let [new_ids, earlier_ids] = old.popularity.items.ids_with(new.items, room, folder, job)?;
        let mut own = Self { previous, survivors: Vec::new(), born: Vec::new(), earlier_ids };
        let levels = match old.levels(&new, &new_ids)? {
            None if data.part == 1.0 => return Ok(own),
            found => found.unwrap_or(vec![0.0; segments]),
        };

        let mut known = Vec::new();
        for (place, (segment, level)) in previous.segments().iter().zip(levels).enumerate() {
            if old.standing(place, 1.0 - data.part + data.part * level) >= FADED {
                let (mut items, mut own_items) = (Vec::new(), Vec::new());
                let all = old.telling(segment)?;
                let clear = all.iter().map(|own| own.lift.sqrt()).fold(CLEAR_LIFT, f32::max);
                for telling in all {
                    let id = Some(value_at(&new_ids, telling.item)?).filter(|&id| id != ABSENT);
                    items.extend(id.map(|id| (id, telling.excess())));
                    own_items.extend(id.filter(|_| telling.lift >= clear).map(|id| (id, telling.excess())));
                }
                own.survivors.push(Seed { earlier: Some(segment), items });
                known.push(own_items);
            }
        }

        // An item that the model lacks may have had a few visitors, and been reduced away.
        let (before, growth) = (previous.visitors()?, new.shape.cells as f64 / old.popularity.shape.cells as f64);
        let unknown = previous.summary().reductions.iter().map(|own| own.thresholds.min_item_visitors / 2).max();
        let ids = own.earlier_ids.values::<u32>().zip(crate::store::values::<u32>(visitors, new.items.count));
        let candidates = births::candidates(ids.enumerate().map(|(item, (id, visitors))| {
            let expected = growth * f64::from(before.get(id? as usize).copied().or(unknown).unwrap_or(0));
            Ok((if data.eligible.is_none_or(|own| own[item]) { visitors? } else { 0 }, expected))
        }))?;
        let born = births::find(&candidates, (&known, segments), data, job)?;
        own.born = born.into_iter().map(|items| Seed { earlier: None, items }).collect();
        Ok(own)
    }

    /// Rejects an update that would have no topic. Unlike a fit, it cannot start afresh.
    pub fn ensure_has_segments(&self) -> Result<()> {
        if !self.survivors.is_empty() || !self.born.is_empty() {
            return Ok(());
        }
        Err(Error::Invalid(format!(
            "no segment of {} persists in the new visits, which outweigh it and show no distinct new interest; fit \
             them with `segmill run`",
            self.previous.stored().path().display()
        )))
    }

    /// For a fit of the `wanted` number of segments or, with none, one for each seed up to the `most` that fit. The
    /// `anchored` ones are given in another way.
    pub fn line_up(self, wanted: Option<usize>, most: usize, anchored: &[String], job: &Job) -> Lineup<'a> {
        let Self { previous, mut survivors, mut born, earlier_ids } = self;
        let is_related = !survivors.is_empty() || !born.is_empty();
        let is_given =
            |own: &Segment| own.is_anchored && anchored.iter().any(|name| name.eq_ignore_ascii_case(&own.name));
        survivors.retain(|seed| !seed.earlier.is_some_and(is_given));
        // A lone topic would take every user, and hide the other interests from all later fits.
        let seeds = anchored.len() + survivors.len() + born.len();
        let segments = wanted.or((is_related && seeds > 1).then(|| most.min(seeds)));
        let room = segments.unwrap_or(0).saturating_sub(anchored.len());
        // A part of another segment gives way to a new interest.
        let is_split = |seed: &Seed| seed.earlier.is_some_and(|own| own.heritage.is_split);
        survivors.sort_by_key(is_split);
        let (found, whole) = (born.len(), survivors.partition_point(|seed| !is_split(seed)));
        born.truncate(room.saturating_sub(whole));
        survivors.truncate(room - born.len());
        if !is_related {
            job.watch.note("The data has next to nothing in common with the previous model, so the fit starts afresh.");
        } else if segments.is_some() && born.len() < found {
            let interests = counted((found - born.len()) as u64, "new interest");
            job.watch
                .note(&format!("Warning: {interests} found no room among the {} segments.", room + anchored.len()));
        }
        survivors.sort_by_key(|seed| seed.earlier.map(|own| own.column));
        survivors.append(&mut born);
        Lineup { previous, seeds: survivors, segments, earlier_ids }
    }
}

impl Lineup<'_> {
    /// For each column of the earlier model, its place here.
    pub fn places(&self) -> Vec<u32> {
        let mut places = vec![NO_PLACE; self.previous.segments().len()];
        let earlier = (0..).zip(&self.seeds).filter_map(|(place, seed)| Some((place, seed.earlier?)));
        earlier.for_each(|(place, own)| places[own.column] = place);
        places
    }

    /// The items of the new interests, ascending, each with its interest's place.
    pub fn new_items(&self) -> Vec<[u32; 2]> {
        let born = (0..).zip(&self.seeds).filter(|own| own.1.earlier.is_none());
        let mut items: Vec<_> =
            born.flat_map(|(place, seed)| seed.items.iter().map(move |own| [own.0, place])).collect();
        items.sort_unstable();
        items
    }

    /// The place that each user of the `dataset` starts in, if the earlier model can tell.
    pub fn of_users(&self, dataset: &Dataset, folder: &Folder, job: &Job) -> Result<Option<Draft>> {
        let (previous, places, new_items) = (self.previous, self.places(), self.new_items());
        if self.seeds.is_empty() || previous.expect_folding().is_err() || previous.basis.is_some() {
            return Ok(None);
        }
        let place = |column: u32| Some(places[column as usize]).filter(|&place| place != NO_PLACE);
        let (ids, mut earlier) = (first_values(&self.earlier_ids, dataset.items.len() as usize)?, folder.draft()?);
        Folding::new(previous, dataset.matrix(), (ids, 1000 * self.seeds.len()), folder, job)?.verdicts(
            job,
            |verdicts| {
                verdicts.iter().try_for_each(|own| {
                    let columns = own.membership.segment().ok().into_iter().chain(own.runner_up.map(|own| own.0));
                    earlier.append(&[columns.filter_map(place).next().unwrap_or(NO_PLACE)])
                })
            },
        )?;
        if new_items.is_empty() {
            return Ok(Some(earlier));
        }
        let (mut all, mut found) = (folder.draft()?, Vec::new());
        dataset.for_each_chunk(|first_user, rows| {
            let window = earlier.window(4 * u64::from(first_user), 4 * rows.users())?;
            for ((items, _), &earlier) in rows.iter().zip(window.cast::<u32>()) {
                found.clear();
                let new = items.iter().filter_map(|item| new_items.binary_search_by_key(item, |own| own[0]).ok());
                found.extend(new.map(|at| new_items[at][1]));
                found.sort_unstable();
                let most = found.chunk_by(|a, b| a == b).max_by_key(|run| run.len());
                let is_enough = |run: &&[u32]| earlier == NO_PLACE || run.len() as f32 >= NEWCOMER * items.len() as f32;
                all.append(&[most.filter(is_enough).map_or(earlier, |run| run[0])])?;
            }
            job.stop_if_asked()
        })?;
        Ok(Some(all))
    }

    /// The same for each item, where the earlier model's clusters are of items.
    pub fn of_items(&self, folder: &Folder) -> Result<Option<Draft>> {
        let (previous, places) = (self.previous, self.places());
        if self.seeds.is_empty() || !previous.is_of_items() {
            return Ok(None);
        }
        let place = |own: Option<[u32; 2]>| own.map_or(NO_PLACE, |[id, _]| places[previous.segment(id).column]);
        let earlier = previous.item_segments()?.map(|own| own.map(place)).collect::<Result<Vec<_>>>()?;
        let mut all = self.earlier_ids.to_vec::<u32>()?;
        all.iter_mut().filter(|id| **id != DROPPED).for_each(|id| *id = earlier[*id as usize]);
        self.new_items().into_iter().for_each(|[item, place]| all[item as usize] = place);
        folder.draft_of(&all).map(Some)
    }
}
