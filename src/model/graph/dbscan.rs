//! DBSCAN (Ester, Kriegel, Sander and Xu, 1996). A point is a core point if enough others are within a radius of it.
//! Core points within that radius of each other share a cluster, with any other point that one of them reaches.

use serde::{Deserialize, Serialize};

use super::{Fitting, Graph, NO_CLUSTER};
use crate::error::{Error, Result};
use crate::flags::check_ranges;
use crate::job::{Job, Unit};
use crate::model::neighbours::Edge;
use crate::model::{Fitted, Method, Task};
use crate::text::counted;

/// Left to choose a radius, a fit tries those that make these shares of the different points core points.
const CORE_SHARES: [f64; 12] = [0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 1.0];

#[derive(Clone, Debug, Serialize, clap::Args)]
#[command(about = None, long_about = None)]
#[group(id = "dbscan")]
pub struct Settings {
    /// A distance or, unless the metric is euclidean, 1 − cosine [default: chosen from the data]
    #[arg(long, alias = "eps", value_name = "R", allow_negative_numbers = true)]
    pub radius: Option<f64>,
    /// The points within the radius that make a core point, itself included
    #[arg(long, alias = "min-samples", value_name = "N", default_value_t = 5)]
    pub min_points: usize,
    #[command(flatten)]
    pub graph: super::Settings,
}

impl Default for Settings {
    fn default() -> Self {
        Self { radius: None, min_points: 5, graph: Default::default() }
    }
}

impl Settings {
    pub(in crate::model) fn check(&self) -> Result<()> {
        if let Some(radius) = self.radius.filter(|radius| !(0.0..f64::INFINITY).contains(radius)) {
            return Err(Error::Invalid(format!("--radius is {radius}, and must be a number from 0 up")));
        }
        if self.min_points == 1 && self.radius.is_none() {
            return Err(Error::Invalid(
                "with --min-points 1 every point is a core point at any radius, so --radius must be given".into(),
            ));
        }
        check_ranges([("min-points", Some(self.min_points), 1..=4096)]).and_then(|()| self.graph.check())
    }
}

/// How a stored model was fitted.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    #[serde(flatten)]
    pub graph: super::Record,
    pub radius: f64,
    pub min_points: usize,
    pub clusters: usize,
    /// The points in no cluster.
    pub noise: u64,
}

/// For each point, the squared radius from which it is a core point.
fn core_squares(graph: &Graph, weights: &[u32], min_points: usize, job: &Job) -> Result<Vec<f32>> {
    let mut squares = vec![f32::INFINITY; weights.len()];
    graph.for_each(job, |point, edges| {
        let mut within = 0;
        let mut reached = [(point, 0.0)].into_iter().chain(edges.iter().map(|edge| (edge.point as usize, edge.square)));
        let last = reached.find(|&(other, _)| {
            within += weights[other] as usize;
            within >= min_points
        });
        squares[point] = last.map_or(f32::INFINITY, |(_, square)| square);
    })?;
    Ok(squares)
}

fn root(parents: &mut [u32], mut point: u32) -> u32 {
    while parents[point as usize] != point {
        parents[point as usize] = parents[parents[point as usize] as usize];
        point = parents[point as usize];
    }
    point
}

/// For each point, the first core point of its cluster. One that several clusters reach is in the first.
fn labels(graph: &Graph, cores: &[f32], square: f32, job: &Job) -> Result<Vec<u32>> {
    let mut labels: Vec<_> = (0..cores.len() as u32).collect();
    let reaches = |edge: &&Edge| cores[edge.point as usize] <= square;
    graph.for_each(job, |point, edges| {
        for edge in edges.iter().take_while(|edge| cores[point].max(edge.square) <= square).filter(reaches) {
            let (a, b) = (root(&mut labels, point as u32), root(&mut labels, edge.point));
            labels[a.max(b) as usize] = a.min(b);
        }
    })?;
    (0..labels.len()).for_each(|point| labels[point] = labels[labels[point] as usize]);
    graph.for_each(job, |point, edges| {
        if cores[point] > square {
            let near = edges.iter().take_while(|edge| edge.square <= square).filter(reaches);
            labels[point] = near.map(|edge| labels[edge.point as usize]).min().unwrap_or(NO_CLUSTER);
        }
    })?;
    Ok(labels)
}

/// The points of each label.
fn sizes(labels: &[u32], weights: &[u32]) -> Vec<u32> {
    let mut sizes = vec![0; labels.len()];
    labels
        .iter()
        .zip(weights)
        .filter(|(label, _)| **label != NO_CLUSTER)
        .for_each(|(&label, weight)| sizes[label as usize] += weight);
    sizes
}

/// The squared radius that puts the most points in clusters other than the largest. Too small a one leaves them all
/// out, and too large a one joins them all.
fn choose(graph: &Graph, cores: &[f32], weights: &[u32], job: &Job) -> Result<f32> {
    let mut sorted: Vec<_> = cores.iter().copied().filter(|square| square.is_finite()).collect();
    sorted.sort_unstable_by(f32::total_cmp);
    let mut tried: Vec<_> = CORE_SHARES
        .iter()
        .filter_map(|share| sorted.get((share * (sorted.len() as f64 - 1.0)) as usize).copied())
        .collect();
    drop(sorted);
    tried.dedup();
    let mut best = (0, 0.0);
    for square in tried {
        let sizes = sizes(&labels(graph, cores, square, job)?, weights);
        let apart = sizes.iter().sum::<u32>() - sizes.iter().max().unwrap_or(&0);
        best = if apart >= best.0 { (apart, square) } else { best };
    }
    Ok(best.1)
}

pub(in crate::model) fn fit(task: &Task, settings: &Settings) -> Result<Fitted> {
    let (job, min_points, is_unit) = (task.job, settings.min_points, settings.graph.points.metric.is_unit());
    super::fit(task, (&settings.graph, min_points - 1), &("dbscan", settings), |fitting: Fitting| {
        job.watch.stage("Fitting", None, Unit::Passes);
        let (graph, weights) = (&fitting.graph, &fitting.distinct.weights[..]);
        let cores = core_squares(graph, weights, min_points, job)?;
        // Between points of length 1, the squared distance is 2 · (1 − cosine).
        let radius_of = |square: f32| if is_unit { f64::from(square) / 2.0 } else { f64::from(square).sqrt() };
        let square = match settings.radius {
            Some(radius) => ((if is_unit { 2.0 * radius } else { radius * radius }) as f32).min(f32::MAX),
            None => choose(graph, &cores, weights, job)?,
        };
        let least = cores.iter().copied().fold(f32::INFINITY, f32::min);
        if least > square {
            let points = counted(fitting.points.vectors.len() as u64, settings.graph.points.of.noun());
            return Err(Error::Invalid(match least.is_finite() {
                true => format!(
                    "no point has {min_points} within the radius; raise --radius to {:.3e}, or lower --min-points",
                    1.001 * radius_of(least)
                ),
                false => format!("--min-points is {min_points}, and can be no more than the {points}"),
            }));
        }
        let mut labels = labels(graph, &cores, square, job)?;
        let (mut numbers, mut clusters, mut noise) = (sizes(&labels, weights), 0, fitting.points.vectors.len() as u64);
        for size in numbers.iter_mut().filter(|size| **size > 0) {
            noise -= u64::from(std::mem::replace(size, clusters as u32));
            clusters += 1;
        }
        labels.iter_mut().filter(|label| **label != NO_CLUSTER).for_each(|label| *label = numbers[*label as usize]);
        drop((cores, numbers));
        let record = Record {
            graph: fitting.record.clone(),
            radius: settings.radius.unwrap_or(radius_of(square)),
            min_points,
            clusters,
            noise,
        };
        fitting.publish(labels, clusters, Method::Dbscan(record), Vec::new())
    })
}
