//! Finding a repulsion that gives a useful number of segments, by trials on a sample of the users.
//!
//! On sparse data, one cluster of nearly everybody turns into one for nearly each user within a few hundredths of
//! repulsion, and where that happens depends on the number of users. With a limit on the clusters, the outcome changes
//! gradually, and carries over from a sample. So the search chooses a limit too.

use serde::{Deserialize, Serialize};

use super::clustering::{Clustering, Problem};
use super::index::MOST_CLUSTERS;
use super::{Repulsion, Tuning};
use crate::dataset::ChunkWriter;
use crate::error::Result;
use crate::job::Unit;
use crate::model::sample::lot;
use crate::store::Draft;

const USUAL_AIM: usize = 20;
const SAMPLE_USERS: f64 = 40_000.0;
const SAMPLE_CELLS: f64 = 1e6;
const TRIAL_PASSES: usize = 3;
/// Sparse clicks need the lowest of these, and a table of attributes the highest.
const REPULSIONS: [f64; 13] = [1.02, 1.05, 1.1, 1.2, 1.3, 1.45, 1.65, 1.9, 2.25, 2.7, 3.3, 4.0, 5.0];
/// Limits on the clusters, for each segment that is aimed at. The second is tried only if the first is not good enough.
const CLUSTERS_A_SEGMENT: [usize; 2] = [5, 50];
/// The second is no higher than this, past which a trial takes seconds.
const MOST_TRIED: usize = 2500;
const GOOD_ENOUGH: f64 = 1.0;
/// Trials halfway between the best and its neighbours.
const REFINEMENTS: usize = 2;
/// Segments are useful where they hold this share of the users between them, and none holds more than that.
const WANTED_COVERAGE: f64 = 0.8;
const WANTED_LARGEST: f64 = 1.0 / 3.0;

/// The outcome of a repulsion on the sample.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Trial {
    pub repulsion: Repulsion,
    pub max_clusters: usize,
    pub clusters: u64,
    /// The clusters of the least size.
    pub segments: u64,
    /// Of the sample's users: the share in a segment, and in the largest.
    pub coverage: f64,
    pub largest: f64,
}

impl Trial {
    /// Twice or half the aim is as bad as a tenth of the users too few in segments, or too many in the largest.
    fn shortfall(&self, aim: usize) -> f64 {
        let excess =
            (WANTED_COVERAGE - self.coverage).max(0.0) + (self.largest - WANTED_LARGEST.max(1.5 / aim as f64)).max(0.0);
        libm::log2((self.segments as f64).max(0.01) / aim as f64).abs() + 10.0 * excess
    }
}

fn aim(tuning: &Tuning) -> usize {
    tuning.clusters.unwrap_or(USUAL_AIM.min(tuning.max_clusters.unwrap_or(usize::MAX)))
}

/// A twentieth of an even share of the users. In small data that could be a chance pair, so it is then up to 5.
pub(super) fn min_size(tuning: &Tuning, users: u32) -> u32 {
    let even = users / aim(tuning) as u32;
    let usual = if tuning.repulsion.is_some() { 1 } else { (even / 20).max((even / 5).clamp(2, 5)).min(users) };
    tuning.min_size.unwrap_or(usual)
}

/// The limits on the clusters that a fit may have, the last being the highest.
pub(super) fn limits(tuning: &Tuning, users: u32) -> Vec<usize> {
    let mut limits: Vec<_> = match (tuning.max_clusters, tuning.repulsion) {
        (Some(given), _) => vec![given],
        (None, Some(_)) => vec![MOST_CLUSTERS],
        (None, None) => CLUSTERS_A_SEGMENT
            .map(|factor| (factor * aim(tuning)).min(MOST_TRIED.max(CLUSTERS_A_SEGMENT[0] * aim(tuning))))
            .into(),
    };
    limits.iter_mut().for_each(|limit| *limit = (*limit).min(users as usize));
    limits.dedup();
    limits
}

fn best(trials: &[Trial], aim: usize) -> Option<&Trial> {
    trials.iter().min_by(|a, b| a.shortfall(aim).total_cmp(&b.shortfall(aim)))
}

/// The repulsion and the limit to try after `trials`.
fn next(trials: &[Trial], aim: usize, limits: &[usize]) -> Option<(f64, usize)> {
    let of_limit =
        |limit: usize| trials.iter().filter(move |own| own.max_clusters == limit).map(|own| own.repulsion.get());
    let is_new = |&(repulsion, limit): &(f64, usize)| of_limit(limit).all(|own| own != repulsion);
    let is_short =
        |limit: usize| trials.iter().filter(|own| own.max_clusters < limit).all(|own| own.shortfall(aim) > GOOD_ENOUGH);
    let mut first =
        limits.iter().filter(|&&limit| is_short(limit)).flat_map(|&limit| REPULSIONS.map(|own| (own, limit)));
    first.find(is_new).or_else(|| {
        let refined = trials.iter().filter(|own| !REPULSIONS.contains(&own.repulsion.get())).count();
        let best = best(trials, aim).filter(|own| own.shortfall(aim) > 0.0 && refined < 2 * REFINEMENTS)?;
        let (own, others) = (best.repulsion.get(), || of_limit(best.max_clusters));
        let neighbours = [
            others().filter(|&other| other < own).reduce(f64::max),
            others().filter(|&other| other > own).reduce(f64::min),
        ];
        let farthest = neighbours.into_iter().flatten().max_by(|a, b| (a - own).abs().total_cmp(&(b - own).abs()))?;
        Some(((500.0 * (farthest + own)).round() / 1000.0, best.max_clusters)).filter(is_new)
    })
}

/// The sample, and its visitors of each item.
fn sample(problem: &Problem) -> Result<(ChunkWriter, Draft)> {
    let mut visitors = vec![0u32; problem.items];
    let (matrix, mut chunks) = (problem.matrix, ChunkWriter::new(problem.folder, false)?);
    let share = (SAMPLE_USERS / f64::from(matrix.users())).min(SAMPLE_CELLS / matrix.cell_count() as f64);
    matrix.scan(0, |first_user, rows| {
        for (user, row) in (first_user..).zip(rows.iter()).filter(|(_, row)| !row.0.is_empty()) {
            if lot(user, 0) < share || chunks.users() == 0 {
                chunks.append(row)?;
                row.0.iter().for_each(|&item| visitors[item as usize] += 1);
            }
        }
        problem.job.stop_if_asked()
    })?;
    chunks.finish()?;
    Ok((chunks, problem.folder.draft_of(&visitors)?))
}

fn try_out(sample: &Problem, repulsion: Repulsion, min_size: u32) -> Result<Trial> {
    let mut clustering = Clustering::new(sample, repulsion)?;
    while clustering.passes.len() < TRIAL_PASSES && !clustering.has_converged() {
        clustering.pass(sample, |_| Ok(()))?;
    }
    let (clusters, users) = (&clustering.engine.clusters, f64::from(sample.matrix.users()));
    let sizes: Vec<_> = clusters.by_size().into_iter().map(|slot| clusters.shape(slot).users).collect();
    let segments = &sizes[..sizes.partition_point(|&size| size >= min_size)];
    let (coverage, largest) = (f64::from(segments.iter().sum::<u32>()) / users, f64::from(sizes[0]) / users);
    Ok(Trial {
        repulsion,
        max_clusters: sample.most_clusters,
        clusters: sizes.len() as u64,
        segments: segments.len() as u64,
        coverage,
        largest,
    })
}

/// Goes on from the `trials` that have been made, and returns the best. `after_trial` may save them.
pub(super) fn search(
    problem: &Problem,
    tuning: &Tuning,
    trials: &mut Vec<Trial>,
    mut after_trial: impl FnMut(&[Trial]) -> Result<()>,
) -> Result<Trial> {
    problem.job.watch.stage("Trying repulsions", None, Unit::Users);
    let (chunks, visitors) = &sample(problem)?;
    let (matrix, users) = (chunks.matrix(), problem.matrix.users());
    let (aim, limits) = (aim(tuning), limits(tuning, users));
    let whole = min_size(tuning, users);
    let min_size = ((u64::from(whole) * u64::from(matrix.users()) / u64::from(users)) as u32).max(whole.min(2));
    while let Some((repulsion, most_clusters)) = next(trials, aim, &limits) {
        let trial =
            try_out(&Problem { matrix, visitors, most_clusters, ..*problem }, Repulsion::new(repulsion)?, min_size)?;
        let place = trials.partition_point(|own| (own.max_clusters, own.repulsion.get()) < (most_clusters, repulsion));
        trials.insert(place, trial);
        problem.job.watch.status(&format!("{repulsion} gives {} segments", trial.segments));
        after_trial(trials)?;
    }
    Ok(*best(trials, aim).expect("the first repulsion is always tried"))
}
