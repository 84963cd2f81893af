//! Making starts and trying them.
//!
//! Everything here is a function of its arguments, and is remembered. So a resumed search runs from its beginning,
//! finds its earlier answers at once, and comes to the same end.

use serde::{Deserialize, Serialize};

use super::trial::{Outcome, Trial};
use crate::error::Result;
use crate::job::Job;
use crate::model::plsa::Init;
use crate::model::plsa::em::Start;
use crate::model::plsa::problem::Problem;
use crate::model::plsa::smoothing::HeldOut;
use crate::model::plsa::start::correlation;
use crate::model::plsa::start::latent::{self, Shape, Space};
use crate::model::sample::Sample;
use crate::model::svd;
use crate::store::{Checkpoints, Mark};
use crate::text::counted;

/// The singular values of the normalised matrix are near enough to each other for two products an iteration.
const SVD_ITERATIONS: usize = 2;
const SVD_PRODUCTS: u32 = 2;
/// With just a dimension for each topic, the smallest interests may have none.
const SPARE_DIMENSIONS: usize = 8;

/// Everything that decides a start.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Attempt {
    pub init: Init,
    pub seed: u64,
    pub topics: usize,
    pub dimensions: usize,
    pub is_sharp: bool,
    pub revived: Vec<usize>,
}

impl Attempt {
    pub fn new(init: Init, seed: u64, topics: usize) -> Self {
        Self { init, seed, topics, dimensions: topics + SPARE_DIMENSIONS, is_sharp: true, revived: Vec::new() }
    }

    /// Whether a fit of all the data goes on from where the trial ended. A random start would otherwise take another
    /// course there; any other does best to repeat the trial's passes.
    pub fn goes_on(&self) -> bool {
        self.init == Init::Random
    }
}

/// An SVD, as far as it has got.
struct Decomposition {
    seed: u64,
    iterations: usize,
    space: Space,
}

#[derive(Default, Serialize, Deserialize)]
pub(in crate::model::plsa) struct SavedSearch {
    outcomes: Vec<(Attempt, Outcome)>,
    /// The seed, iterations, values and vectors.
    decomposition: Option<(u64, usize, Vec<f64>, Mark)>,
}

fn save(
    outcomes: &[(Attempt, Outcome)],
    decomposition: Option<&Decomposition>,
    checkpoints: &mut Checkpoints,
) -> Result<SavedSearch> {
    let mark = |Decomposition { seed, iterations, space }: &Decomposition| {
        Result::Ok((*seed, *iterations, space.values.clone(), checkpoints.mark(&space.vectors)?))
    };
    Ok(SavedSearch { outcomes: outcomes.to_vec(), decomposition: decomposition.map(mark).transpose()? })
}

pub(super) struct Trials<'a, 'b> {
    problem: &'a Problem<'a>,
    /// The problem's, without its reports.
    job: &'a Job<'a>,
    checkpoints: &'a mut Checkpoints<'b>,
    sample: &'a Sample<'a>,
    held_out: HeldOut,
    outcomes: Vec<(Attempt, Outcome)>,
    decomposition: Option<Decomposition>,
    /// For each of the latest trials, where a fit of all the data would go on from. The last few include the best.
    sequels: Vec<(Attempt, Start)>,
}

impl<'a, 'b> Trials<'a, 'b> {
    pub fn new(
        (problem, job): (&'a Problem, &'a Job),
        sample: &'a Sample<'a>,
        saved: SavedSearch,
        checkpoints: &'a mut Checkpoints<'b>,
    ) -> Result<Self> {
        let resume = |(seed, iterations, values, vectors)| {
            Result::Ok(Decomposition { seed, iterations, space: Space { vectors: checkpoints.take(vectors)?, values } })
        };
        let (decomposition, outcomes) = (saved.decomposition.map(resume).transpose()?, saved.outcomes);
        let (held_out, sequels) = (HeldOut::new(sample), Vec::new());
        Ok(Self { problem, job, checkpoints, sample, held_out, outcomes, decomposition, sequels })
    }

    pub fn space(&mut self, seed: u64) -> Result<&Space> {
        let finished = match self.decomposition.take().filter(|earlier| earlier.seed == seed) {
            Some(earlier) if earlier.iterations == SVD_ITERATIONS => earlier,
            earlier => self.decompose(seed, earlier)?,
        };
        Ok(&self.decomposition.insert(finished).space)
    }

    fn decompose(&mut self, seed: u64, earlier: Option<Decomposition>) -> Result<Decomposition> {
        let (folder, job) = (self.problem.folder, self.job);
        self.problem.job.watch.status("the latent space");
        let mut sweeps = latent::sweeps(self.sample, super::svd_columns(self.problem), folder, job)?;
        let mut iterations = match earlier {
            Some(earlier) => sweeps.items.load(&earlier.space.vectors, job).map(|()| earlier.iterations)?,
            None => svd::start(&mut sweeps, seed, job).map(|()| 0)?,
        };
        loop {
            let values = svd::iterate(&mut sweeps, SVD_PRODUCTS, job)?;
            iterations += 1;
            let so_far = || {
                let space = Space { vectors: sweeps.items.save(folder, job)?, values };
                Result::Ok(Decomposition { seed, iterations, space })
            };
            if iterations == SVD_ITERATIONS {
                let finished = so_far()?;
                self.checkpoints.offer(|checkpoints| save(&self.outcomes, Some(&finished), checkpoints))?;
                return Ok(finished);
            }
            self.checkpoints.offer(|checkpoints| save(&self.outcomes, Some(&so_far()?), checkpoints))?;
        }
    }

    pub fn start(&mut self, attempt: &Attempt) -> Result<Start> {
        let (Problem { anchors, folder, .. }, sample, job) = (*self.problem, self.sample, self.job);
        let Attempt { seed, topics, dimensions, is_sharp, ref revived, .. } = *attempt;
        match attempt.init {
            Init::Random => Ok(Start::Random(seed)),
            Init::Representatives => correlation::start(sample, (topics, seed), anchors, folder, job).map(Start::Table),
            Init::Auto => {
                let shape = Shape { topics, dimensions, is_sharp, revived, anchors };
                latent::start(self.space(seed)?, sample, shape, folder, job).map(Start::Table)
            }
        }
    }

    fn run(&mut self, attempt: &Attempt) -> Result<(Outcome, Start)> {
        let (start, topics, anchors) = (self.start(attempt)?, attempt.topics, self.problem.anchors);
        self.problem.job.watch.status(&counted(topics as u64, "topic"));
        let (keeps_topics, zeroing) = (attempt.goes_on(), self.problem.settings.zeroing);
        let trial = Trial { sample: self.sample, held_out: &self.held_out, anchors, topics, zeroing, keeps_topics };
        let (outcome, table) = trial.run(&start, self.problem.folder, self.job)?;
        Ok((outcome, table.map_or(start, Start::Table)))
    }

    pub fn outcome(&mut self, attempt: &Attempt) -> Result<Outcome> {
        if let Some((_, outcome)) = self.outcomes.iter().find(|(tried, _)| tried == attempt) {
            return Ok(outcome.clone());
        }
        let (outcome, sequel) = self.run(attempt)?;
        self.outcomes.push((attempt.clone(), outcome.clone()));
        self.sequels.insert(0, (attempt.clone(), sequel));
        self.sequels.truncate(4);
        self.checkpoints.offer(|checkpoints| save(&self.outcomes, self.decomposition.as_ref(), checkpoints))?;
        Ok(outcome)
    }

    /// The start for a fit of all the data.
    pub fn sequel(mut self, attempt: &Attempt) -> Result<Start> {
        match self.sequels.iter().position(|(tried, _)| tried == attempt) {
            Some(at) => Ok(self.sequels.swap_remove(at).1),
            None if attempt.goes_on() => self.run(attempt).map(|(_, sequel)| sequel),
            None => self.start(attempt),
        }
    }
}
