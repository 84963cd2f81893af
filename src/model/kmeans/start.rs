//! Starts: k-means++ among dense vectors, and for sparse rows a whole small fit among a sample's LSA vectors.
//!
//! Sparse rows are nearly all equally far apart, so k-means++ on the rows themselves is little better than chance.

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::Centres;
use super::lloyd::{Lloyd, Seeds};
use super::space::{Dense, Space};
use crate::dataset::{ChunkWriter, Renumbering, RowWeights, RowsBuffer, Weigh};
use crate::error::Result;
use crate::job::Job;
use crate::kernel::{self, row};
use crate::model::dense;
use crate::model::points::{Metric, Points, SparseRows, Vectors};
use crate::model::sample::{for_each_drawn, is_drawn};
use crate::model::svd;
use crate::model::sweeps::{Demand, Layout, Relayout, Sweeps, View};
use crate::store::{Draft, Folder};

/// A sample of sparse rows has about this many cells, in at most so many columns; or else so many rows a cluster.
const SAMPLE_CELLS: f64 = 2e6;
const SAMPLE_COLUMNS: usize = 1 << 16;
const ROWS_A_CLUSTER: f64 = 30.0;
const MOST_ROWS: f64 = 200_000.0;
/// K clusters differ in fewer than K dimensions, but the SVD of many more would cost more than the fit.
const MOST_DIMENSIONS: usize = 192;
const SAMPLE_PASSES: usize = 12;
/// One start in a few halves a plain cluster and joins two others. So the small fit is repeated while the passes side by
/// side take no more than so many multiplications.
const FREE_PRODUCTS: usize = 50_000_000;
const MOST_TRIES: usize = 10;

fn candidates(stride: usize, clusters: usize) -> usize {
    ((1 << 20) / stride).min(8192).max(3 * clusters)
}

fn trials(clusters: usize) -> usize {
    2 + libm::log(clusters as f64) as usize
}

/// What [`plus_plus`] takes, and then a fit on dense vectors.
pub(in crate::model) fn rough_memory(stride: usize, clusters: usize) -> usize {
    Dense::memory(stride, clusters) + candidates(stride, clusters) * (4 * stride + 128)
}

/// Greedy k-means++ on a sample: each centre is the best of a few points, drawn in proportion to their squared
/// distances from the centres so far. Returns the sample's points with their nearest centres.
pub(super) fn plus_plus(vectors: &Vectors, clusters: usize, seed: u64, job: &Job) -> Result<Seeds> {
    const MOST_TRIALS: usize = 12;
    let (stride, mut random) = (vectors.stride, ChaCha8Rng::seed_from_u64(seed));
    let points = vectors.sample(candidates(stride, clusters), &mut random);
    let rows = vectors.gather(&points)?;
    let squares: Vec<_> = rows.chunks_exact(stride).map(|row| row::square(row) as f32).collect();
    let (mut nearest, mut distances) = (vec![0; points.len()], vec![f32::MAX; points.len()]);
    let mut running = Vec::new();
    for cluster in 0..clusters as u32 {
        running.clear();
        running.extend(distances.iter().scan(0.0, |sum, &own| {
            *sum += f64::from(own);
            Some(*sum)
        }));
        let Some(&total) = running.last().filter(|&&total| total > 0.0) else { break };
        let draw = |_| {
            let drawn = random.random::<f64>() * total;
            running.partition_point(|&sum| sum <= drawn).min(points.len() - 1)
        };
        let tried: Vec<_> = (0..trials(clusters)).map(draw).collect();
        let own: Vec<_> = tried.iter().flat_map(|&at| &rows[at * stride..][..stride]).copied().collect();
        let after = vectors.products(&rows, vectors.matrix(&own).transpose(), |at, _, products| {
            let mut after = [0.0; MOST_TRIALS];
            for ((after, &other), product) in after.iter_mut().zip(&tried).zip(products) {
                *after = (squares[at] + squares[other] - 2.0 * product).clamp(0.0, distances[at]);
            }
            after
        });
        let mut totals = [0.0; MOST_TRIALS];
        row::add_rows_to_totals(&mut totals, after.as_flattened());
        let best = (0..tried.len()).min_by(|&a, &b| totals[a].total_cmp(&totals[b])).unwrap_or(0);
        for ((nearest, distance), after) in nearest.iter_mut().zip(&mut distances).zip(after) {
            if after[best] < *distance {
                (*nearest, *distance) = (cluster, after[best]);
            }
        }
        job.stop_if_asked()?;
    }
    Ok(points.into_iter().zip(nearest).map(Into::into).collect())
}

/// A few passes' worth of clusters.
pub(in crate::model) struct Rough {
    pub centres: Centres,
    /// A row for each dimension.
    pub sums: Vec<f32>,
    /// For each point, the nearest centre.
    pub labels: Vec<u32>,
    loss: f64,
}

pub(in crate::model) fn rough(
    vectors: &Vectors,
    (clusters, passes): (usize, usize),
    metric: Metric,
    seed: u64,
    job: &Job,
) -> Result<Rough> {
    let seeds = plus_plus(vectors, clusters, seed, job)?;
    let mut space = Dense::new(vectors, clusters, usize::MAX);
    let mut lloyd = Lloyd::new(&mut space, clusters, metric, &seeds, job)?;
    while lloyd.losses.len() < passes && !lloyd.has_converged(&space as &dyn Space) {
        lloyd.pass(&mut space, 1, job)?;
        job.stop_if_asked()?;
    }
    let (scoring, mut labels) = (lloyd.centres.scoring(metric), Vec::with_capacity(vectors.len()));
    vectors.scan(job, |_, rows| {
        let table = dense::matrix(&space.sums, clusters, clusters);
        labels.extend(vectors.products(rows, table, |_, _, products| scoring.nearest(products, 0.0).0));
        Ok(())
    })?;
    Ok(Rough { loss: lloyd.losses.last().copied().unwrap_or(0.0), centres: lloyd.centres, sums: space.sums, labels })
}

/// A sample of sparse rows, as vectors.
pub(super) struct Sketch {
    vectors: Vectors,
    points: Vec<u32>,
}

impl Sketch {
    pub fn new(
        rows: &SparseRows,
        clusters: usize,
        (metric, seed): (Metric, u64),
        relayout: Relayout,
        folder: &Folder,
        job: &Job,
    ) -> Result<Self> {
        let (matrix, dimensions) = (rows.matrix(), clusters.clamp(6, MOST_DIMENSIONS));
        let (all, held) = (f64::from(matrix.users()), rows.weights.memory() + 16 * MOST_ROWS as usize);
        let rate = (SAMPLE_CELLS / matrix.cell_count() as f64)
            .min(MOST_ROWS / all)
            .max(ROWS_A_CLUSTER * clusters as f64 / all);
        let drawing = 12 * rows.columns
            + matrix.scan_memory()
            + ChunkWriter::memory(matrix.most_cells())
            + 20 * matrix.most_cells();
        let needed = held + drawing.max(rough_memory(kernel::stride(dimensions), clusters));
        job.memory.after(needed, || "the start of k-means".into())?;

        let mut filled = vec![0u32; rows.columns];
        for_each_drawn(matrix, rate, job, |_, columns, _| {
            columns.iter().for_each(|&column| filled[column as usize] += 1);
            Ok(())
        })?;
        let (mut kept, mut filled) = Renumbering::by_visitors(filled, |_| true);
        filled.truncate(filled.partition_point(|&cells| cells > 0).min(SAMPLE_COLUMNS));
        filled.shrink_to_fit();
        kept.keep_first(filled.len());

        let (mut sample, mut points) = (ChunkWriter::new(folder, false)?, Vec::new());
        let (mut weights, mut keys, mut own) = (Vec::new(), Vec::new(), RowsBuffer::default());
        for_each_drawn(matrix, rate, job, |point, columns, counts| {
            rows.weights.of_row((columns, counts), &mut weights);
            own.clear();
            kept.push_row((columns, &weights), &mut keys, &mut own);
            if own.items.is_empty() {
                return Ok(());
            }
            points.push(point);
            sample.append(own.rows().row(0))
        })?;
        sample.finish()?;
        drop((kept, weights, keys, own));
        if points.is_empty() {
            return Ok(Self { vectors: Vectors::new(1, folder)?, points });
        }

        let demand = svd::precise_demand(kernel::stride(dimensions + 8).min(filled.len()).min(points.len()));
        let layout = Layout::plan(sample.matrix(), &filled, Demand { held: demand.held + held, ..demand }, job.memory)?;
        let sweeps = Sweeps::new(&View::of(sample.matrix(), &RowWeights::AS_THEY_ARE), relayout(layout), folder, job)?;
        let Points { vectors, .. } =
            Points::of_sweeps(sweeps, (layout.columns, 1.0), metric == Metric::Spherical, seed, folder, job)?;
        Ok(Self { vectors, points })
    }

    /// A cluster for each point of the sample.
    pub fn seeds(&self, clusters: usize, metric: Metric, seed: u64, job: &Job) -> Result<Seeds> {
        let fit =
            |number: usize| rough(&self.vectors, (clusters, SAMPLE_PASSES), metric, seed ^ (number as u64) << 32, job);
        let (mut best, products) = (fit(0)?, self.vectors.len() * self.vectors.stride * clusters);
        for number in 1..MOST_TRIES.min(FREE_PRODUCTS / products.max(1)) {
            best = std::cmp::min_by(best, fit(number)?, |a, b| a.loss.total_cmp(&b.loss));
        }
        Ok(self.points.iter().copied().zip(best.labels).map(Into::into).collect())
    }
}

/// A sample of the points whose `places` are among the clusters, with each cluster's first.
pub(super) fn seeds_among(places: &Draft, clusters: usize) -> Result<Seeds> {
    let (rate, mut has_none, mut seeds) = (MOST_ROWS / (places.len() / 4) as f64, vec![true; clusters], Vec::new());
    for (point, place) in (0..).zip(places.values::<u32>()) {
        let place = place?;
        let is_taken = |has_none: &mut bool| std::mem::take(has_none) || is_drawn(point, rate);
        seeds.extend(has_none.get_mut(place as usize).is_some_and(is_taken).then_some([point, place]));
    }
    Ok(seeds)
}
