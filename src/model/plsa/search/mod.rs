//! Deciding how to fit, by trials on a sample: the number of topics, the start, the smoothing and the passes.

mod choice;
mod trial;
mod trials;
mod weak;

pub use choice::Choice;
use serde::{Deserialize, Serialize};
use trial::Outcome;
pub(super) use trials::SavedSearch;
use trials::{Attempt, Trials};

use super::em::Start;
use super::problem::Problem;
use super::smoothing::{Score, Smoothing};
use super::start::{correlation, latent};
use super::{Algorithm, Init};
use crate::dataset::Weighting;
use crate::error::{Error, Result, all};
use crate::job::Unit;
use crate::model::sample::{Drawing, Sample};
use crate::model::svd;
use crate::model::sweeps::{Demand, Layout};
use crate::store::{Checkpoints, first_values};
use crate::text::counted;

/// The SVD has about this many columns more than there are topics, so that the last of those converge too.
const SPARE_COLUMNS: usize = 20;
/// Passes over all the data that follow a trial's, and the fewest that reach the items outside a sample.
const FINISHING_PASSES: usize = 2;
/// Data that is much larger than its sample overfits later, and gets at least this many.
const PASSES_BEYOND_SAMPLE: usize = 3;
/// A start that gains less than this over popularity may be made of noise.
const DOUBTFUL_GAIN: f64 = 0.1;

/// How a fit is to go, and the evidence for that.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Plan {
    pub topics: usize,
    /// The weight that each user is taken to have spread over the topics, as P(topic) is.
    pub prior: f32,
    pub smoothing: Option<Smoothing>,
    /// The passes that held-out cells call for. With none, the fit goes on until the likelihood converges.
    pub passes: Option<usize>,
    /// Of the trial that was followed.
    pub held_out: Option<Score>,
    pub choice: Option<Choice>,
    /// Topics that were dead or copies of others, and were started anew.
    pub revived: usize,
    /// Those that are so even then.
    pub weak: usize,
}

fn is_chosen(problem: &Problem) -> bool {
    problem.settings.topics.is_none()
}

fn needs_trials(problem: &Problem) -> bool {
    is_chosen(problem) || problem.settings.algorithm == Algorithm::Auto || problem.settings.restarts > 1
}

fn needs_sample(problem: &Problem) -> bool {
    needs_trials(problem) || problem.settings.init() != Init::Random
}

fn svd_columns(problem: &Problem) -> usize {
    crate::kernel::stride(problem.topics.most + SPARE_COLUMNS).min(problem.visited)
}

fn sample_visitors(problem: &Problem) -> Result<Vec<u32>> {
    let through_anchors = problem.anchors.items.last().map_or(0, |&(item, _)| item + 1);
    first_values(problem.visitors, Sample::items(problem.visited, svd_columns(problem)).max(through_anchors))
}

/// The memory that the search would like, or a refusal. The whole matrix stands in for the sample, which is smaller.
pub(super) fn memory(problem: &Problem) -> Result<usize> {
    if !needs_sample(problem) {
        return Ok(0);
    }
    let (visitors, topics, columns) = (sample_visitors(problem)?, problem.topics.most, svd_columns(problem));
    let (matrix, budget, sample) = (problem.view.matrix, problem.job.memory, Sample::memory(visitors.len()));
    let sweeps = |demand: Demand| {
        let demand = Demand { held: demand.held + sample, user_table: false, ..demand };
        Layout::plan(matrix, &visitors, demand, budget).map(|layout| layout.memory)
    };
    let work = |bytes: usize| {
        let bytes = bytes + sample + matrix.scan_memory();
        budget.after(bytes, String::new).map(|_| bytes)
    };
    let mut needs = vec![sweeps(trial::demand(topics))];
    if is_chosen(problem) || problem.settings.init() == Init::Auto {
        needs.extend([sweeps(svd::demand(columns)), work(latent::memory(topics, columns, visitors.len()))]);
    }
    if problem.settings.init() == Init::Representatives {
        needs.push(work(correlation::memory(topics, visitors.len())));
    }
    let mut needs = all(needs);
    if let Err(Error::Memory { work, needed, .. }) = &mut needs {
        // The sample's largest chunk may by chance be a few percent larger than the matrix's.
        *needed += crate::store::MIB as u64;
        *work = format!("trying {}{}", if is_chosen(problem) { "up to " } else { "" }, counted(topics as u64, "topic"));
    }
    Ok(needs?.into_iter().max().unwrap_or(0))
}

pub(super) fn search(problem: &Problem, saved: SavedSearch, checkpoints: &mut Checkpoints) -> Result<(Plan, Start)> {
    let (settings, topics) = (problem.settings, problem.topics.most);
    if !needs_sample(problem) {
        return Ok((Plan { topics, ..Plan::default() }, Start::Random(settings.seed)));
    }
    problem.job.watch.stage("Trying starts on a sample", None, Unit::Users);
    problem.job.hushed(|job| {
        // Held-out cells count once each, so a trial on raw counts would be judged by how well it undoes them.
        let drawing = Drawing {
            columns: svd_columns(problem),
            flattens: settings.weight == Weighting::Count,
            relayout: problem.relayout,
        };
        let sample = Sample::draw(&problem.view, sample_visitors(problem)?, drawing, problem.folder, job)?;
        let mut trials = Trials::new((problem, job), &sample, saved, checkpoints)?;
        let mut plan = Plan { topics, ..Plan::default() };
        let first = |init, topics| Attempt::new(init, settings.seed, topics);
        if is_chosen(problem) {
            let values = trials.space(settings.seed)?.values.clone();
            let rank = sample.visitors.len().min(sample.matrix().users() as usize);
            let score = |topics| trials.outcome(&first(Init::Auto, topics)).map(|outcome| outcome.score);
            let choice = choice::choose(values, problem.topics, rank, score)?;
            let held_out = choice.tried.iter().find(|(topics, _)| *topics == choice.topics).map(|&(_, score)| score);
            plan = Plan { topics: choice.topics, held_out, choice: Some(choice), ..plan };
        }
        let first = first(settings.init(), plan.topics);
        // A trial of another method does not vouch for this one, though it can show that there is nothing to find.
        let verdict = |score: &Score| settings.algorithm == Algorithm::Auto || !score.reliable;
        if settings.algorithm != Algorithm::Auto && settings.restarts == 1 {
            return Ok((Plan { held_out: plan.held_out.filter(verdict), ..plan }, trials.start(&first)?));
        }
        let (attempt, outcome) = best_attempt(problem, first, &mut trials)?;
        plan = Plan {
            topics: attempt.topics,
            held_out: Some(outcome.score).filter(verdict),
            revived: attempt.revived.len(),
            weak: outcome.weak.len(),
            ..plan
        };
        if settings.algorithm == Algorithm::Auto {
            let passes = match () {
                () if attempt.goes_on() => FINISHING_PASSES,
                () if sample.is_small() => outcome.passes.max(PASSES_BEYOND_SAMPLE),
                () if sample.visitors.len() < problem.visited => outcome.passes.max(FINISHING_PASSES),
                () => outcome.passes,
            };
            let (prior, smoothing) = (trial::prior(plan.topics, &sample), outcome.smoothing.scaled(sample.scale));
            plan = Plan { prior: prior * sample.scale, smoothing: Some(smoothing), passes: Some(passes), ..plan };
        }
        Ok((plan, trials.sequel(&attempt)?))
    })
}

type Tried = (Attempt, Outcome);

/// The best of the restarts, with its weak topics revived or, where the number is ours to choose, dropped.
fn best_attempt(problem: &Problem, first: Attempt, trials: &mut Trials) -> Result<Tried> {
    // Takes the other attempt if its perplexity is at most `allowed` times as high.
    let challenge = |best: Tried, other: Attempt, allowed: f64, trials: &mut Trials| {
        let outcome = trials.outcome(&other)?;
        Result::Ok(if outcome.score.perplexity < allowed * best.1.score.perplexity { (other, outcome) } else { best })
    };
    let mut best = (first.clone(), trials.outcome(&first)?);
    for restart in 1..problem.settings.restarts as u64 {
        best = challenge(best, Attempt { seed: first.seed.wrapping_add(restart), ..first.clone() }, 1.0, trials)?;
    }
    if first.init != Init::Auto {
        return Ok(best);
    }
    // Where the second pass already overfits, the data is too sparse for topics so sharp, or has fewer dimensions.
    if best.1.passes == 1 || best.1.score.gain() < DOUBTFUL_GAIN {
        let softer = Attempt { is_sharp: false, ..best.0.clone() };
        best = challenge(best, softer, 1.0, trials)?;
        let mut dimensions = best.0.dimensions;
        while best.0.dimensions == dimensions && dimensions >= 12 {
            dimensions /= 3;
            let lower = Attempt { dimensions, ..best.0.clone() };
            best = challenge(best, lower, 1.0, trials)?;
        }
    }
    if !best.1.score.reliable {
        return Ok(best);
    }
    if !best.1.weak.is_empty() {
        let revived = Attempt { revived: best.1.weak.clone(), ..best.0.clone() };
        best = challenge(best, revived, trial::NEAR_ENOUGH, trials)?;
    }
    let mut topics = best.0.topics;
    while best.0.topics == topics && !best.1.weak.is_empty() && topics > problem.topics.least {
        topics = (topics - best.1.weak.len()).max(problem.topics.least);
        let fewer = Attempt { is_sharp: best.0.is_sharp, ..Attempt::new(first.init, best.0.seed, topics) };
        best = challenge(best, fewer, trial::NEAR_ENOUGH, trials)?;
    }
    Ok(best)
}
