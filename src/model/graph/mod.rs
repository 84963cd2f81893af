//! DBSCAN and affinity propagation, which find the number of clusters themselves, on a graph of nearest neighbours.
//!
//! Points that are the same become one, with a weight. They would otherwise be each other's only neighbours.

pub mod affinity;
pub mod dbscan;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::neighbours::{EXACT, Graph, Index};
use super::partition::{self, NO_CLUSTER, Partition, Placement};
use super::points::{self, Points, Side, SparseRows, Vectors};
use super::sweeps::{Demand, Sweeps, View};
use super::{Fitted, Method, Model, Task, svd};
use crate::error::{Result, both};
use crate::flags::check_ranges;
use crate::job::Unit;
use crate::store::{Checkpoints, Draft, Mark, Recipe};
use crate::text::counted;

/// Of the LSA that gives the vectors, where no model does.
const DIMENSIONS: usize = 32;
/// Few points keep all their dimensions, and so their exact distances, if they have up to this many.
const ALL_DIMENSIONS: usize = 512;
/// Up to this many different points, the graph is complete.
const COMPLETE: usize = 1024;
const USUAL_NEIGHBOURS: usize = 32;
/// The nearest neighbours whose clusters give a point its likeness.
const WITNESSES: usize = 10;
/// What either method keeps for each point.
const POINT_MEMORY: usize = 36;

/// The points, and their graph.
#[derive(Clone, Debug, Serialize, clap::Args)]
#[command(about = None, long_about = None)]
#[group(id = "graph")]
pub struct Settings {
    #[command(flatten)]
    pub points: points::Settings,
    /// The neighbours of each point [default: all the others if there are up to 1,024 points, and otherwise 32]
    #[arg(long, alias = "neighbors", value_name = "N")]
    pub neighbours: Option<usize>,
    /// Chooses the samples
    #[arg(long, value_name = "N", default_value_t = 1)]
    pub seed: u64,
}

impl Default for Settings {
    fn default() -> Self {
        Self { points: Default::default(), neighbours: None, seed: 1 }
    }
}

impl Settings {
    fn check(&self) -> Result<()> {
        check_ranges([("neighbours", self.neighbours, 1..=4095)])
    }
}

/// The graph of a stored model.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    #[serde(flatten)]
    pub points: points::Record,
    pub neighbours: usize,
    pub seed: u64,
}

#[derive(Serialize, Deserialize)]
struct Saved {
    edges: Mark,
    messages: Option<affinity::Saved>,
}

/// A fit, as far as its graph.
struct Fitting<'a> {
    task: &'a Task<'a>,
    recipe: Recipe,
    record: Record,
    checkpoints: Checkpoints<'a>,
    messages: Option<affinity::Saved>,
    points: Points,
    distinct: Distinct,
    graph: Graph,
}

struct Distinct {
    /// In order of first appearance.
    vectors: Vectors,
    /// For each, the points that it stands for.
    weights: Vec<u32>,
    /// For each point, the one that stands for it.
    of_point: Vec<u32>,
}

impl Distinct {
    fn of(all: &Vectors, Task { folder, job, .. }: &Task) -> Result<Self> {
        let mut hashes = Vec::with_capacity(all.len());
        all.scan(job, |first, rows| {
            hashes.extend(rows.chunks_exact(all.stride).map(|row| xxh3_64(bytemuck::cast_slice(row))).zip(first..));
            Ok(())
        })?;
        hashes.sort_unstable();
        let mut own =
            Self { vectors: Vectors::new(all.dimensions, folder)?, weights: Vec::new(), of_point: vec![0; all.len()] };
        for same in hashes.chunk_by(|a, b| a.0 == b.0) {
            same.iter().for_each(|&(_, point)| own.of_point[point as usize] = same[0].1);
        }
        drop(hashes);
        all.scan(job, |first, rows| {
            for (point, row) in (first as usize..).zip(rows.chunks_exact(all.stride)) {
                let earliest = own.of_point[point] as usize;
                if earliest == point {
                    own.of_point[point] = own.weights.len() as u32;
                    own.weights.push(0);
                    own.vectors.push(row)?;
                }
                own.of_point[point] = own.of_point[earliest];
                own.weights[own.of_point[point] as usize] += 1;
            }
            Ok(())
        })?;
        Ok(own)
    }
}

/// Vectors from an LSA of the points' own rows.
fn embed(task: &Task, Settings { points: settings, seed, .. }: &Settings) -> Result<Points> {
    let (Task { folder, job, .. }, rows) = (task, SparseRows::new(task, settings)?);
    let matrix = if settings.of == Side::Users { task.all().matrix() } else { rows.matrix() };
    let (points, rank) = (matrix.users() as usize, rows.columns.min(matrix.users() as usize));
    let dimensions = if points <= EXACT && rank <= ALL_DIMENSIONS { rank } else { DIMENSIONS };
    if dimensions < rank {
        job.watch.note(&format!("Distances are those of an LSA in {DIMENSIONS} dimensions; --vectors takes another."));
    }
    let demand = svd::precise_demand((dimensions + 16).min(rank));
    let layout = rows.layout(matrix, Demand { for_building: task.known_items_memory(), ..demand }, job)?;
    let known = if settings.of == Side::Users { task.known_items()? } else { None };
    let sweeps = Sweeps::new(&View { matrix, renumbering: known.as_ref(), ..rows.view() }, layout, folder, job)?;
    drop(known);
    job.watch.stage("Placing the points", None, Unit::Passes);
    Points::of_sweeps(sweeps, (dimensions, rows.scale), settings.metric.is_unit(), *seed, folder, job)
}

/// Builds the graph, with at least `least_neighbours`, and lets `cluster` finish the fit. `own` are the method's settings.
fn fit(
    task: &Task,
    (settings, least_neighbours): (&Settings, usize),
    own: &impl Serialize,
    cluster: impl FnOnce(Fitting) -> Result<Fitted>,
) -> Result<Fitted> {
    let (Task { folder, job, .. }, (source, points_record)) = (task, settings.points.resolve(task)?);
    let recipe = Recipe::of(&(task.identities, own, &points_record));
    if let Some(fitted) = task.finished(recipe)? {
        return Ok(fitted);
    }
    let mut checkpoints = Checkpoints::new(folder, Some(recipe), job);
    let saved: Option<Saved> = checkpoints.resume(|_| true)?;
    let most = if settings.points.of == Side::Users { task.all().shape().users } else { task.dataset.shape().items };
    let (held, work) = (POINT_MEMORY * most as usize, counted(most, settings.points.of.noun()));
    both(job.memory.after(held + 2 * Vectors::SCAN_MEMORY, || work.clone()), partition::memory(task))?;
    let disk = most * (4 * 3 * DIMENSIONS + 32 * settings.neighbours.unwrap_or(USUAL_NEIGHBOURS)) as u64
        + partition::disk(task);
    task.announce(&work, held + (32 << 20), disk, saved.is_none())?;

    let points = source
        .map_or_else(|| embed(task, settings), |model: Model| Points::of_model(&model, task, &settings.points))?;
    let distinct = Distinct::of(&points.vectors, task)?;
    let others = distinct.weights.len().saturating_sub(1);
    let degree = settings
        .neighbours
        .unwrap_or(if others < COMPLETE { others } else { USUAL_NEIGHBOURS })
        .max(least_neighbours)
        .min(others);
    let (edges, messages) = match saved {
        None => (folder.draft()?, None),
        Some(Saved { edges, messages }) => {
            job.watch.note("Resuming the fit.");
            (checkpoints.take(edges)?, messages)
        }
    };
    let index = Index::new(&distinct.vectors, [degree, EXACT, 12 * points.vectors.len()], settings.seed, folder, job)?;
    let offer = |edges: &Draft| checkpoints.offer(|own| Ok(Saved { edges: own.mark(edges)?, messages: None }));
    let graph = index.into_graph(edges, job, offer)?;
    let record = Record { points: points_record, neighbours: degree, seed: settings.seed };
    cluster(Fitting { task, recipe, record, checkpoints, messages, points, distinct, graph })
}

impl Fitting<'_> {
    /// `labels` are of the distinct points, and there are fewer than `limit` clusters.
    fn publish(self, labels: Vec<u32>, limit: usize, method: Method, seconds: Vec<f64>) -> Result<Fitted> {
        let Self { task, recipe, record, points, distinct: Distinct { weights, of_point, .. }, graph, .. } = self;
        let mut likeness = vec![0.0; labels.len()];
        graph.for_each(task.job, |point, edges| {
            let (mut alike, mut all) = (u64::from(weights[point]), u64::from(weights[point]));
            for other in edges.iter().take(WITNESSES).map(|edge| edge.point as usize) {
                all += u64::from(weights[other]);
                alike += if labels[other] == labels[point] { weights[other].into() } else { 0 };
            }
            likeness[point] = alike as f32 / all as f32;
        })?;
        let mut placements = task.folder.draft()?;
        for point in of_point.into_iter().map(|point| point as usize) {
            let own = Placement { cluster: labels[point], likeness: likeness[point], rival: 1.0 - likeness[point] };
            placements.append(&[if own.cluster == NO_CLUSTER { Placement::NONE } else { own }])?;
        }
        drop((labels, likeness, weights, graph));
        let partition = Partition::new(points.spread(&placements, &task.folder)?, limit, record.points.of)?;
        Ok(Fitted::new(partition.publish(task, method, &[], recipe)?, seconds))
    }
}
