//! From a cluster for each user, or for each item, to a model.

mod items;
mod users;

pub use items::{ItemCluster, Narrow};

use super::points::Side;
use super::table::Counts;
use super::{Method, Model, Table, Task, segments};
use crate::error::Result;
use crate::job::Unit;
use crate::store::{Draft, MIB, Recipe, shed_memory};
use crate::text::counted;

/// Past this many, the smaller clusters are no segments.
pub const MOST_SEGMENTS: usize = 4096;
pub(super) const NO_CLUSTER: u32 = u32::MAX;
const SORT_MEMORY: usize = 4 * MIB;

/// Where a method put a point.
#[repr(C)]
#[derive(Clone, Copy, Debug, bytemuck::Pod, bytemuck::Zeroable)]
pub(super) struct Placement {
    pub cluster: u32,
    /// From 0 to 1: how like its own cluster it is, and how like the likest other.
    pub likeness: f32,
    pub rival: f32,
}

impl Placement {
    pub const NONE: Self = Self { cluster: NO_CLUSTER, likeness: 0.0, rival: 0.0 };

    pub fn cluster(&self) -> Option<usize> {
        (self.cluster != NO_CLUSTER).then_some(self.cluster as usize)
    }
}

pub(super) struct Partition {
    /// For each user that the model is for, or each item.
    placements: Draft,
    of: Side,
    /// For each column of the model, its cluster: the largest ones, by falling size.
    pub clusters: Vec<u32>,
    /// For each cluster, its column.
    columns: Vec<u32>,
}

/// What either kind of cluster gives a model.
struct Tables {
    memberships: Draft,
    /// For each item, the users of each segment who have it.
    counts: Counts<Draft>,
    /// Of each column of those.
    totals: Vec<f64>,
    /// For clusters of items: each user's items in each, and what each is.
    of_items: Option<(Counts<Draft>, Vec<ItemCluster>)>,
}

/// What is left when publishing has the least that it needs, or a refusal.
pub(super) fn memory(task: &Task) -> Result<usize> {
    let (items, most_cells) = (task.dataset.shape().items, task.dataset.matrix().most_cells());
    let reading = task.scan_memory().max(task.dataset.matrix().scan_memory() + 4 * most_cells);
    task.job.memory.after(8 * items as usize + reading + SORT_MEMORY + 3 * MIB, || {
        format!("a model of {}", counted(items, "item"))
    })
}

/// About what publishing writes.
pub(super) fn disk(task: &Task) -> u64 {
    let shape = task.all().shape();
    100 * shape.users + 4 * shape.cells
}

impl Partition {
    /// The clusters are numbered from 0, and there are fewer than `limit`.
    pub fn new(placements: Draft, limit: usize, of: Side) -> Result<Self> {
        let mut sizes = vec![0u32; limit];
        for placement in placements.values::<Placement>() {
            placement?.cluster().into_iter().for_each(|cluster| sizes[cluster] += 1);
        }
        let mut clusters: Vec<_> = (0..limit as u32).filter(|&cluster| sizes[cluster as usize] > 0).collect();
        clusters.sort_by_key(|&cluster| std::cmp::Reverse(sizes[cluster as usize]));
        clusters.truncate(MOST_SEGMENTS);
        let mut columns = sizes;
        columns.fill(NO_CLUSTER);
        (0..).zip(&clusters).for_each(|(column, &cluster)| columns[cluster as usize] = column);
        Ok(Self { placements, of, clusters, columns })
    }

    /// With columns in the place of clusters.
    fn placements(&self) -> impl Iterator<Item = Result<Placement>> {
        let column = |own: Placement| own.cluster().map_or(NO_CLUSTER, |cluster| self.columns[cluster]);
        self.placements.values().map(move |own| own.map(|own| Placement { cluster: column(own), ..own }))
    }

    pub fn publish(&self, task: &Task, method: Method, own_files: &[(&str, &Draft)], recipe: Recipe) -> Result<Model> {
        let (Task { dataset, folder, job, .. }, width) = (task, self.clusters.len());
        shed_memory();
        job.watch.stage("Describing the segments", Some(task.all().shape().users), Unit::Users);
        let Tables { memberships, counts, totals, of_items } = match self.of {
            Side::Users => users::tables(self, task)?,
            Side::Items => items::tables(self, task)?,
        };
        job.watch.stage("Saving", None, Unit::Bytes);
        let (topics, shown) = (Table { file: &counts, rows: dataset.shape().items, width }, |item| dataset.shown(item));
        let (mut segments, unsegmented, telling) =
            segments::describe((&topics, &totals), &memberships, (&[], shown), folder, job)?;
        let mut files = vec![
            ("memberships", &memberships),
            ("telling", &telling),
            ("starts", &counts.starts),
            ("counts", &counts.counts),
        ];
        if let Some((profiles, clusters)) = &of_items {
            segments.iter_mut().for_each(|segment| segment.items = Some(clusters[segment.column]));
            files.extend([("profile_starts", &profiles.starts), ("profile_counts", &profiles.counts)]);
        }
        files.extend(own_files);
        task.publish((segments, unsegmented, method), &files, recipe)
    }
}

/// Counts columns, for one row after another.
struct Counter {
    counts: Vec<u32>,
    /// Pairs of a column and its count.
    pairs: Vec<[u32; 2]>,
}

impl Counter {
    fn new(width: usize) -> Self {
        Self { counts: vec![0; width], pairs: Vec::new() }
    }

    fn add(&mut self, column: u32) {
        let count = &mut self.counts[column as usize];
        if *count == 0 {
            self.pairs.push([column, 0]);
        }
        *count += 1;
    }

    /// Gives `take` the row's pairs, ascending, and begins the next row.
    fn end_row(&mut self, take: impl FnOnce(&[[u32; 2]]) -> Result<()>) -> Result<()> {
        self.pairs.iter_mut().for_each(|[column, count]| *count = std::mem::take(&mut self.counts[*column as usize]));
        self.pairs.sort_unstable();
        take(&self.pairs).map(|()| self.pairs.clear())
    }
}
