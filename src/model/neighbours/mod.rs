//! Each vector's nearest neighbours, with no table of all pairs.
//!
//! Few vectors are searched exactly. Many are dealt into cells by k-means, and each looks only in the cells whose
//! centres are nearest: in as many as a seeded sample needs, to find nearly all of its exact neighbours.

mod search;

use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;
use search::Search;

use super::kmeans::{self, Rough};
use super::points::{Metric, Vectors};
use crate::error::Result;
use crate::job::{Job, Unit};
use crate::store::{Draft, Folder, Source, read_ahead};
use crate::text::counted;

/// Up to this many vectors are searched exactly.
pub(crate) const EXACT: usize = 16_384;
/// The share of the sample's exact neighbours that must be found. It leaves room above 0.95 for the sample's error.
const RECALL: f64 = 0.975;
const SAMPLE: usize = 512;
const MOST_CELLS: usize = 2048;
const CELL_PASSES: usize = 5;

#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, bytemuck::Pod, bytemuck::Zeroable)]
pub(crate) struct Edge {
    pub point: u32,
    /// The squared distance.
    pub square: f32,
}

pub(crate) struct Graph {
    /// A row of edges for each point, nearest first, and of two as near the earlier. A point is not its own neighbour.
    pub edges: Draft,
    pub degree: usize,
    /// The point of each row.
    pub order: Vec<u32>,
}

impl Graph {
    /// Visits some whole rows at a time, with their points.
    pub fn scan(&self, job: &Job, mut visit: impl FnMut(&[u32], &[Edge]) -> Result<()>) -> Result<()> {
        let (bytes, rows) = (self.degree * size_of::<Edge>(), (1 << 16) / (self.degree + 1));
        let load = |(number, points): (usize, _)| {
            Ok((points, self.edges.window((number * rows * bytes) as u64, <[u32]>::len(points) * bytes)?))
        };
        read_ahead(self.order.chunks(rows).enumerate().map(load), |(points, window)| {
            job.stop_if_overdue().and_then(|()| visit(points, window.cast()))
        })
    }

    /// For each point, its row.
    pub fn rows(&self) -> Vec<u32> {
        let mut rows = vec![0; self.order.len()];
        (0..).zip(&self.order).for_each(|(row, &point)| rows[point as usize] = row);
        rows
    }

    /// Visits each point with its edges.
    pub fn for_each(&self, job: &Job, mut visit: impl FnMut(usize, &[Edge])) -> Result<()> {
        self.scan(job, |points, edges| {
            points
                .iter()
                .enumerate()
                .for_each(|(at, &point)| visit(point as usize, &edges[at * self.degree..][..self.degree]));
            Ok(())
        })
    }
}

/// The vectors, cell by cell.
pub(crate) struct Index {
    vectors: Vectors,
    /// The point of each.
    order: Vec<u32>,
    /// Where each cell begins, and the last ends.
    starts: Vec<usize>,
    /// There are none where the search is exact.
    cells: Option<Rough>,
    degree: usize,
    /// The cells that a vector looks in.
    probes: usize,
    /// The searches that the memory has room for at once.
    searches: usize,
}

impl Index {
    /// For finding `degree` neighbours of each vector, which is less than their number. Up to `exact` vectors are
    /// searched exactly. The caller holds so much memory besides.
    pub fn new(
        vectors: &Vectors,
        [degree, exact, held]: [usize; 3],
        seed: u64,
        folder: &Folder,
        job: &Job,
    ) -> Result<Self> {
        let (len, stride) = (vectors.len(), vectors.stride);
        let count = if len <= exact { 1 } else { len.isqrt().min(MOST_CELLS) };
        let (own, search) = (held + 12 * len + 4 * count * stride, Search::memory(stride, degree, count));
        let least = own + kmeans::rough_memory(stride, count).max(search);
        let room =
            job.memory.after(least, || format!("the neighbours of {}", counted(len as u64, "point")))? + least - own;
        job.watch.stage("Indexing the vectors", None, Unit::Passes);
        let cells = (count > 1)
            .then(|| kmeans::rough(vectors, (count, CELL_PASSES), Metric::Euclidean, seed, job))
            .transpose()?;
        let cell = |point: u32| cells.as_ref().map_or(0, |cells| cells.labels[point as usize] as usize);
        let mut order: Vec<_> = (0..len as u32).collect();
        order.sort_unstable_by_key(|&point| (cell(point), point));
        let starts = (0..=count).map(|first| order.partition_point(|&point| cell(point) < first)).collect();
        let mut sorted = Vectors::new(vectors.dimensions, folder)?;
        for points in order.chunks((1 << 16) / stride) {
            sorted.push(&vectors.gather(points)?)?;
            job.stop_if_asked()?;
        }
        let searches = (room / search).min(4 * rayon::current_num_threads());
        let mut index = Self { vectors: sorted, order, starts, cells, degree, probes: count, searches };
        if count > 1 {
            index.probes = index.probes_needed(seed, job)?;
        }
        Ok(index)
    }

    fn probes_needed(&self, seed: u64, job: &Job) -> Result<usize> {
        let (sample, mut found_at) =
            (self.vectors.sample(SAMPLE, &mut ChaCha8Rng::seed_from_u64(seed)), vec![0; self.probes]);
        for places in sample.chunks(Search::queries(self.vectors.stride, self.degree)) {
            let search = Search::new(self, places)?;
            let edges = search.run(job)?;
            search.count_ranks(&edges, &mut found_at);
        }
        let enough = |counts: &[usize], least: usize| {
            let sums = counts.iter().scan(0, |sum, own| {
                *sum += own;
                Some(*sum)
            });
            1 + sums.take_while(|&sum| sum < least).count()
        };
        // Even the smallest cells must hold enough neighbours.
        let mut sizes: Vec<_> = self.starts.windows(2).map(|cell| cell[1] - cell[0]).filter(|&size| size > 0).collect();
        sizes.sort_unstable();
        let wanted = (RECALL * (sample.len() * self.degree) as f64).ceil() as usize;
        Ok(enough(&found_at, wanted).max(enough(&sizes, self.degree + 1)).min(self.probes))
    }

    /// Finds the edges that `edges` does not have yet. `at_rest` may save them.
    pub fn into_graph(
        self,
        mut edges: Draft,
        job: &Job,
        mut at_rest: impl FnMut(&Draft) -> Result<()>,
    ) -> Result<Graph> {
        let (len, step) = (self.order.len(), Search::queries(self.vectors.stride, self.degree));
        let done = (edges.len() as usize).checked_div(self.degree * size_of::<Edge>()).unwrap_or(len);
        job.watch.stage("Finding neighbours", Some(len as u64), Unit::Users);
        for wave in (done..len).step_by(step * self.searches) {
            let search = |first: usize| {
                Search::new(&self, &(first as u32..len.min(first + step) as u32).collect::<Vec<_>>())?.run(job)
            };
            let firsts = (wave..len.min(wave + step * self.searches)).into_par_iter().step_by(step).with_max_len(1);
            firsts.map(search).collect::<Result<Vec<_>>>()?.iter().try_for_each(|found| edges.append(found))?;
            job.watch.reached(wave as u64);
            at_rest(&edges)?;
        }
        Ok(Graph { edges, degree: self.degree, order: self.order })
    }
}

#[cfg(test)]
mod tests;
