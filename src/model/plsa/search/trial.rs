//! A trial: a short fit of the sample, scored on its held-out cells after every pass.

use serde::{Deserialize, Serialize};

use super::weak;
use crate::error::Result;
use crate::job::Job;
use crate::model::plsa::anchors::Anchors;
use crate::model::plsa::em::{Em, Rule, Start};
use crate::model::plsa::settings::LEAST_PASSES;
use crate::model::plsa::smoothing::{HeldOut, Score, Smoothing};
use crate::model::sample::{Sample, held_out_probabilities};
use crate::model::sweeps::Demand;
use crate::store::{Draft, Folder};

/// A trial ends with a pass that lowers the perplexity by less than this part.
const LEAST_GAIN: f64 = 0.003;
/// Of the passes that come this near to the best, the first is taken.
pub(super) const NEAR_ENOUGH: f64 = 1.005;
const MOST_PASSES: usize = 60;
/// Where too few cells are held out to tell.
const USUAL_PASSES: usize = 3;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Outcome {
    /// The pass that did best,
    pub passes: usize,
    /// with this smoothing.
    pub smoothing: Smoothing,
    pub score: Score,
    /// Topics that ended dead, or as copies of others.
    pub weak: Vec<usize>,
}

pub(super) fn demand(topics: usize) -> Demand {
    Demand { held: weak::memory(topics), ..Demand::training(topics) }
}

/// The weight of a profile's prior. More topics leave fewer visits for each, and need more.
pub(super) fn prior(topics: usize, sample: &Sample) -> f32 {
    0.5 * (topics as f32).sqrt() * sample.unit()
}

pub(super) struct Trial<'a> {
    pub sample: &'a Sample<'a>,
    pub held_out: &'a HeldOut,
    pub anchors: &'a Anchors,
    pub topics: usize,
    pub zeroing: Option<f32>,
    /// Whether to return the topics that the trial ends with.
    pub keeps_topics: bool,
}

impl Trial<'_> {
    pub fn run(&self, start: &Start, folder: &Folder, job: &Job) -> Result<(Outcome, Option<Draft>)> {
        let Self { sample, held_out, anchors, topics, zeroing, .. } = *self;
        let (prior, is_random) = (prior(topics, sample), matches!(start, Start::Random(_)));
        let rule = |smoothing| Rule { anchors: Some(anchors), zeroing, ..Rule::smoothed(prior, Some(smoothing)) };
        let sweeps = sample.sweeps(demand(topics), &|_: &[u32], _: &mut [f32]| {}, folder, job)?;
        let mut used = held_out.light;
        let mut em = Em::new(sweeps, start, &rule(used), folder, job)?;
        em.sweep(&rule(used), job, |_| {})?;
        let (mut judged, mut probabilities) = (Vec::new(), Vec::with_capacity(sample.held_out.len()));
        while !self.is_over(&judged, is_random) {
            em.update_topics(&rule(used), job)?;
            probabilities.clear();
            em.sweep(&rule(used), job, |chunk| probabilities.extend(held_out_probabilities(chunk)))?;
            let (tuned, score) = held_out.judge(&probabilities, used);
            judged.push((tuned, score));
            // Random topics predict nothing at first, and the smoothing that suits them would keep them so.
            used = if is_random { used } else { tuned };
        }
        em.update_topics(&rule(used), job)?;
        let best = judged.iter().map(|(_, score)| score.perplexity).fold(f64::MAX, f64::min);
        let near = judged.iter().position(|(_, score)| score.perplexity <= best * NEAR_ENOUGH);
        let pass = near.filter(|_| held_out.can_tune()).unwrap_or(judged.len() - 1);
        let ((smoothing, score), weak) = (judged[pass], weak::find(&em, anchors.given())?);
        let table = self.keeps_topics.then(|| em.sweeps.items.save(folder, job)).transpose()?;
        Ok((Outcome { passes: pass + 1, smoothing, score, weak }, table))
    }

    fn is_over(&self, judged: &[(Smoothing, Score)], is_random: bool) -> bool {
        let [.., (_, before), (_, last)] = judged else { return false };
        let least = match (is_random, self.held_out.can_tune()) {
            (true, true) => LEAST_PASSES,
            (true, false) => return judged.len() == 3 * LEAST_PASSES,
            (false, true) => 2,
            (false, false) => return judged.len() == USUAL_PASSES,
        };
        // The passes of a small sample's trial do not decide those of the fit, so it need not find their very best.
        let least_gain = if self.sample.is_small() && !is_random { 3.0 * LEAST_GAIN } else { LEAST_GAIN };
        let has_stalled = last.perplexity > before.perplexity * (1.0 - least_gain);
        judged.len() == MOST_PASSES || (judged.len() >= least && has_stalled)
    }
}
