//! Copying some of a dataset's users and items.

use serde::{Deserialize, Serialize};

use super::names::{CURSOR_MEMORY, NameLog};
use super::reduce::Reduction;
use super::{ChunkWriter, DROPPED, Dataset, Names, Parts, Renumbering, SavedChunks};
use crate::error::Result;
use crate::job::{Job, Unit};
use crate::store::{Checkpoints, Draft, Folder, Recipe};
use crate::text::count;

/// A bit for each user, or for each item.
pub(crate) struct IdSet(Vec<u64>);

impl IdSet {
    pub fn none_of(ids: u64) -> Self {
        Self(vec![0; ids.div_ceil(64) as usize])
    }

    /// Returns the ids below `id_count` that are not in the set.
    pub fn complement(&self, id_count: u64) -> Self {
        let mut complement = Self::none_of(id_count);
        (0..id_count as u32).filter(|&id| !self.contains(id)).for_each(|id| complement.insert(id));
        complement
    }

    /// Returns the ids that are in either set. Both must be over the same ids.
    pub fn union(&self, other: &Self) -> Self {
        Self(self.0.iter().zip(&other.0).map(|(first, second)| first | second).collect())
    }

    /// The set as a bitmap: id `i` is bit `i % 64` of word `i / 64`.
    pub fn words(&self) -> &[u64] {
        &self.0
    }

    pub fn from_words(words: Vec<u64>) -> Self {
        Self(words)
    }

    pub fn is_empty(&self) -> bool {
        self.0.iter().all(|&word| word == 0)
    }

    pub fn insert(&mut self, id: u32) {
        self.0[id as usize / 64] |= 1 << (id % 64);
    }

    pub fn contains(&self, id: u32) -> bool {
        self.0[id as usize / 64] >> (id % 64) & 1 == 1
    }

    pub fn memory(&self) -> usize {
        size_of_val(&self.0[..])
    }

    pub fn len(&self) -> u64 {
        self.0.iter().map(|bits| u64::from(bits.count_ones())).sum()
    }

    pub fn digest(&self) -> u64 {
        xxhash_rust::xxh3::xxh3_64(bytemuck::cast_slice(&self.0))
    }

    /// A name table of these users alone.
    pub fn names(&self, all: &Names, memory: usize, folder: &Folder, job: &Job) -> Result<Draft> {
        let mut kept = NameLog::new(folder)?;
        kept.extend(all.text(), |user| Ok(self.contains(user)))?;
        kept.finish(memory, folder, job)
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct SavedSubset {
    chunks: SavedChunks,
    next_user: u32,
}

pub(crate) struct Subset<'a> {
    pub users: &'a IdSet,
    /// The kept items' new ids, and their visitors.
    pub items: (Renumbering, Vec<u32>),
    /// With none, the other users are forgotten.
    pub reduction: Option<Reduction>,
    /// The memory beside the [`tables`](Self::tables).
    pub room: usize,
}

impl Subset<'_> {
    pub fn tables(dataset: &Dataset) -> usize {
        13 * dataset.shape().items as usize
    }

    pub fn write(
        self,
        dataset: &Dataset,
        (saved, checkpoints): (Option<SavedSubset>, &mut Checkpoints),
        recipe: Recipe,
        folder: &Folder,
        job: &Job,
    ) -> Result<Dataset> {
        let (Self { users, items: (ids, visitors), reduction, room }, summary) = (self, dataset.summary());
        let [stage, noun] = reduction.as_ref().map_or(["Copying", "copy"], |_| ["Reducing", "reduction"]);
        let (mut writer, from) = match saved {
            Some(SavedSubset { chunks, next_user }) => {
                job.watch.note(&format!("Resuming the {noun} at user {}.", count(next_user.into())));
                (ChunkWriter::resume(chunks, checkpoints)?, next_user)
            }
            None => (ChunkWriter::new(folder, summary.compressed)?, 0),
        };
        job.watch.stage(stage, Some(summary.shape.users), Unit::Users);
        let offer = |writer: &ChunkWriter, next_user| {
            checkpoints.offer(|checkpoints| Ok(SavedSubset { chunks: writer.save(checkpoints)?, next_user }))
        };
        ids.rewrite((dataset.matrix(), from), |user| users.contains(user), &mut writer, job, offer)?;
        writer.finish()?;

        let arrivals = || {
            let mut arrivals = dataset.arrivals()?;
            arrivals.iter_mut().for_each(|item| *item = ids.new_ids[*item as usize]);
            arrivals.retain(|&item| item != DROPPED);
            folder.draft_of(&arrivals)
        };
        let room = room - CURSOR_MEMORY;
        let renumbered =
            |names: &Names| NameLog::renumbered(names.text(), &ids, room, folder, job)?.finish(room, folder, job);
        let parts = Parts {
            users: users.names(&dataset.users, room, folder, job)?,
            items: renumbered(&dataset.items)?,
            labels: dataset.labels.table().map(renumbered).transpose()?,
            excluded: dataset.stored().optional_file("excluded").map(|file| folder.copy(&file)).transpose()?,
            visitors: &visitors,
            arrivals: reduction.is_none().then(arrivals).transpose()?,
            trails: dataset.trails()?,
            forgotten_users: summary.forgotten_users
                + reduction.as_ref().map_or(summary.shape.users - users.len(), |_| 0),
            rows: summary.rows.clone(),
            cleaning: summary.cleaning.clone(),
            reductions: summary.reductions.iter().cloned().chain(reduction).collect(),
        };
        writer.publish(parts, folder, Some(recipe)).inspect(|_| job.watch.rest())
    }
}

/// Writes a copy with only the `kept` users, without the `removed_items` and those that only other users visited.
pub(crate) fn without_users(
    dataset: &Dataset,
    kept: &IdSet,
    removed_items: &IdSet,
    folder: &Folder,
    job: &Job,
) -> Result<Dataset> {
    let recipe = Recipe::of(&("forget", dataset.stored().identity(), kept.digest(), removed_items.digest()));
    if let Some(stored) = folder.finished(recipe, job)? {
        return Dataset::from_stored(stored);
    }
    let checkpoints = &mut Checkpoints::new(folder, Some(recipe), job);
    let (saved, streams) = (checkpoints.resume(|_| true)?, Renumbering::rewrite_memory(dataset.matrix().most_cells()));
    let needed = Subset::tables(dataset) + streams + dataset.shape().users as usize / 8;
    let room = streams + job.memory.after(needed, || format!("copying {} items", count(dataset.shape().items)))?;
    let mut visitors = dataset.visitors()?;
    let visited = visitors.partition_point(|&own| own > 0);
    dataset.for_each_chunk(|first_user, rows| {
        let gone = (first_user..).zip(rows.iter()).filter(|row| !kept.contains(row.0));
        gone.flat_map(|(_, row)| row.0).for_each(|&item| visitors[item as usize] -= 1);
        job.stop_if_asked()
    })?;
    let is_item_kept = |(item, &visitor_count): (usize, &u32)| {
        (visitor_count > 0 || item >= visited) && !removed_items.contains(item as u32)
    };
    let is_kept: Vec<_> = visitors.iter().enumerate().map(is_item_kept).collect();
    if !is_kept[..visited].contains(&true) {
        return Err(crate::Error::Invalid(format!("no visit would be left in {}", dataset.stored().path().display())));
    }
    let items = Renumbering::by_visitors(visitors, |item| is_kept[item]);
    Subset { users: kept, items, reduction: None, room }.write(dataset, (saved, checkpoints), recipe, folder, job)
}
