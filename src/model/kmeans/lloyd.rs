//! Lloyd's passes: each point goes to the nearest centre, and each centre to the mean of its points.

use serde::{Deserialize, Serialize};

use super::centres::{Centres, Scoring};
use super::space::{Choice, Choose, Space, Take};
use crate::error::Result;
use crate::job::Job;
use crate::kernel::Top;
use crate::model::method::free_passes;
use crate::model::partition::Placement;
use crate::model::points::Metric;
use crate::model::sample::lot;
use crate::model::sweeps::Batch;
use crate::store::Draft;

/// A large fit has converged when a pass lowers the loss by less than this part.
const TOLERANCE: f64 = 3e-5;
/// Points that only rounding tells apart would otherwise be tried for ever.
const RESEEDING_PASSES: usize = 60;
/// A point nearer than this part of its ‖x‖² to its centre is on it, but for rounding.
const ON_CENTRE: f32 = 1e-6;

/// Points, ascending, each with the cluster that it is put in.
pub(super) type Seeds = Vec<[u32; 2]>;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Lloyd {
    metric: Metric,
    pub centres: Centres,
    /// For the clusters that the last pass left empty.
    seeds: Seeds,
    pub losses: Vec<f64>,
    pub reseeded: usize,
    /// How much of the last loss may be rounding.
    pub rounding: f64,
}

/// What the points of a batch add up to.
struct Tally {
    sizes: Vec<u64>,
    squares: Vec<f64>,
    distances: f64,
}

fn seeded(seeds: &Seeds, point: u32) -> Option<u32> {
    seeds.binary_search_by_key(&point, |seed| seed[0]).ok().map(|at| seeds[at][1])
}

fn chosen(cluster: u32, square: f32, distance: f32) -> Choice {
    Choice { placement: Placement { cluster, ..Placement::NONE }, square, distance }
}

/// Chooses as a finished model does.
pub(super) fn place(scoring: &Scoring, products: &[f32], square: f32) -> Choice {
    let (cluster, distance) = scoring.nearest(products, square);
    Choice { placement: scoring.placement(cluster, products, square), square, distance }
}

/// Appends the placements of some choices.
pub(super) fn keep(placements: &mut Draft, choices: &[Choice]) -> Result<()> {
    placements.append(&choices.iter().map(|choice| choice.placement).collect::<Vec<_>>())
}

impl Lloyd {
    /// Begins at the means of the `seeds`.
    pub fn new(space: &mut dyn Space, clusters: usize, metric: Metric, seeds: &Seeds, job: &Job) -> Result<Self> {
        let mut own = Self {
            metric,
            centres: Centres::empty(clusters),
            seeds: Vec::new(),
            losses: Vec::new(),
            reseeded: 0,
            rounding: 0.0,
        };
        let choose = |point, _: &[f32], square| {
            seeded(seeds, point).map_or(Choice::NONE, |cluster| chosen(cluster, square, 0.0))
        };
        own.step(space, Batch::ALL, &choose, &mut |_, _| Ok(()), job).map(|_| own)
    }

    /// Leaves the clusters empty that the last pass did.
    pub fn drop_seeds(&mut self) {
        self.reseeded -= std::mem::take(&mut self.seeds).len();
    }

    /// Sweeps a batch, and moves the centres. A sum fades so that it holds about one pass's points.
    fn step(&mut self, space: &mut dyn Space, batch: Batch, choose: Choose, take: Take, job: &Job) -> Result<Tally> {
        let mut tally =
            Tally { sizes: vec![0; self.centres.len()], squares: vec![0.0; self.centres.len()], distances: 0.0 };
        let mut count = |first, choices: &[Choice]| {
            for (cluster, choice) in choices.iter().filter_map(|own| Some((own.placement.cluster()?, own))) {
                tally.sizes[cluster] += 1;
                tally.squares[cluster] += f64::from(choice.square);
                tally.distances += f64::from(choice.distance);
            }
            take(first, choices)
        };
        space.sweep(batch, choose, &mut count, job)?;
        let part = 1.0 - (batch.of as f32).recip();
        let kept: Vec<_> = self.centres.weights.iter().map(|&weight| if weight > 0.0 { part } else { 0.0 }).collect();
        self.centres.squares = space.update(&kept, job)?;
        self.centres
            .weights
            .iter_mut()
            .zip(&tally.sizes)
            .for_each(|(weight, &size)| *weight = *weight * f64::from(part) + size as f64);
        Ok(tally)
    }

    pub fn pass(&mut self, space: &mut dyn Space, batches: usize, job: &Job) -> Result<()> {
        let (seeds, mut far) = (std::mem::take(&mut self.seeds), Far::new(self.centres.len(), self.losses.len()));
        let (mut is_empty, mut loss) = (vec![true; self.centres.len()], 0.0);
        for number in 0..batches {
            let scoring = self.centres.scoring(self.metric);
            let choose = |point, products: &[f32], square| {
                let (cluster, distance) =
                    seeded(&seeds, point).map_or_else(|| scoring.nearest(products, square), |own| (own, 0.0));
                chosen(cluster, square, distance)
            };
            let mut offer = |first, choices: &[Choice]| {
                (first..).zip(choices).for_each(|(point, choice)| far.offer(point, choice));
                Ok(())
            };
            let tally = self.step(space, Batch { number, of: batches }, &choose, &mut offer, job)?;
            is_empty.iter_mut().zip(&tally.sizes).for_each(|(is_empty, &size)| *is_empty &= size == 0);
            loss += if batches == 1 { self.centres.loss(&tally.squares, self.metric) } else { tally.distances };
        }
        self.losses.push(loss);
        if self.losses.len() <= RESEEDING_PASSES {
            let empty = (0..).zip(is_empty).filter(|own| own.1).map(|own| own.0);
            self.seeds = far.points().zip(empty).map(|(point, cluster)| [point, cluster]).collect();
            self.seeds.sort_unstable();
            self.seeds.iter().for_each(|seed| self.centres.weights[seed[1] as usize] = 0.0);
            self.reseeded += self.seeds.len();
        }
        Ok(())
    }

    /// Where passes are cheap, the fit goes on until nothing moves.
    pub fn has_converged(&self, space: &dyn Space) -> bool {
        let [.., before, after] = self.losses[..] else { return false };
        let is_cheap = self.losses.len() < free_passes(space.cells(), self.centres.len());
        self.seeds.is_empty() && before - after <= if is_cheap { 0.0 } else { TOLERANCE * after }
    }

    /// A last pass, which puts every point at the nearest of the centres as they are. Returns the inertia.
    pub fn close(&mut self, space: &mut dyn Space, placements: &mut Draft, job: &Job) -> Result<f64> {
        let scoring = self.centres.scoring(self.metric);
        let choose = |_, products: &[f32], square| place(&scoring, products, square);
        let tally = self.step(space, Batch::ALL, &choose, &mut |_, choices| keep(placements, choices), job)?;
        let shared = tally.sizes.iter().zip(&tally.squares).filter(|own| *own.0 > 1);
        self.rounding = f64::from(f32::EPSILON) * shared.map(|own| own.1).sum::<f64>();
        self.losses.push(self.centres.loss(&tally.squares, self.metric));
        Ok(self.centres.loss(&tally.squares, Metric::Euclidean))
    }
}

/// Points for empty clusters, drawn in proportion to their squared distances as k-means++ draws them. The very
/// farthest might all be the same point.
struct Far {
    /// The earliest in a race, where a point's time is exponential with that rate. Its score is minus its time.
    earliest: Top,
    pass: u32,
}

impl Far {
    fn new(most: usize, pass: usize) -> Self {
        Self { earliest: Top::new(most, f32::MIN), pass: pass as u32 }
    }

    fn offer(&mut self, point: u32, &Choice { square, distance, .. }: &Choice) {
        let lot = lot(point, self.pass) as f32;
        // −ln(1 − lot) is at least the lot, so most points need no logarithm.
        if distance > ON_CENTRE * square && lot < -self.earliest.bar() * distance {
            self.earliest.offer(point, libm::log1pf(-lot) / distance);
        }
    }

    fn points(self) -> impl Iterator<Item = u32> {
        self.earliest.into_sorted().map(|own| own.id)
    }
}
