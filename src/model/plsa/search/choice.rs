//! Choosing the number of topics.
//!
//! K distinct interests give the normalised matrix K singular values above those of its noise, so a gap in them
//! proposes K, and held-out cells check it. Most real data has no gap, and gains less and less from further topics.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::model::plsa::settings::{MOST_CHOSEN, TopicRange};
use crate::model::plsa::smoothing::Score;
use crate::model::plsa::start::latent::gap_after;

/// A number of topics is enough if it has this part of the best gain over popularity.
const ENOUGH: f64 = 0.9;

/// Why a fit has the number of topics that it has.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Choice {
    pub topics: usize,
    /// Of the normalised sample, largest first.
    pub singular_values: Vec<f64>,
    /// The number of them before the gap, if that decided.
    pub gap: Option<usize>,
    /// Each number of topics that was tried, ascending.
    pub tried: Vec<(usize, Score)>,
}

/// The last gap within `range` and the widest, if they are well before the end of the spectrum, where all are wide.
fn gaps(values: &[f64], range: TopicRange, rank: usize) -> Option<[usize; 2]> {
    let gaps = (range.least..=range.most.min(rank / 2)).filter_map(|topics| Some((topics, gap_after(values, topics)?)));
    Some([gaps.clone().next_back()?.0, gaps.max_by(|a, b| a.1.total_cmp(&b.1))?.0])
}

/// `rank` is the most topics that the data could hold, and `score` tries a number of them.
pub(super) fn choose(
    singular_values: Vec<f64>,
    range: TopicRange,
    rank: usize,
    mut score: impl FnMut(usize) -> Result<Score>,
) -> Result<Choice> {
    let (least, most, mut tried) = (range.least, range.most, BTreeMap::new());
    let mut gain = |topics: usize| {
        let topics = topics.clamp(least, most);
        let score = score(topics)?;
        tried.insert(topics, score);
        Result::Ok(score.gain())
    };
    let mut gap = None;
    if let Some([last, widest]) = gaps(&singular_values, range, rank) {
        // Noise too has an edge, where a large group of users runs out of items.
        let topics = if gain(last)? >= gain(widest)? { last } else { widest };
        let own = gain(topics)?;
        let is_borne_out = own >= ENOUGH * gain(2 * topics)? && own >= gain(topics / 2)? && own > 0.0;
        gap = is_borne_out.then_some(topics);
    }
    let topics = gap.map_or_else(|| climb(least, most, &mut gain), Ok)?;
    Ok(Choice { topics, singular_values, gap, tried: tried.into_iter().collect() })
}

/// Doubles the topics for as long as that pays, and takes the fewest that are enough, to within a factor of √2.
fn climb(least: usize, most: usize, gain: &mut dyn FnMut(usize) -> Result<f64>) -> Result<usize> {
    let mut rungs = vec![(least, gain(least)?)];
    while let Some(&(topics, before)) = rungs.last().filter(|(topics, _)| *topics < most) {
        let next = most.min(2 * topics);
        let after = gain(next)?;
        rungs.push((next, after));
        // The first few topics may all go to the largest interests, and gain little.
        if next >= 8 && before >= ENOUGH * after {
            break;
        }
        if next == MOST_CHOSEN {
            return Ok(next);
        }
    }
    let bar = ENOUGH * rungs.iter().map(|&(_, gain)| gain).fold(0.0, f64::max);
    let Some(at @ 1..) = rungs.iter().position(|&(_, gain)| gain >= bar).filter(|_| bar > 0.0) else {
        return Ok(least);
    };
    let between = ((rungs[at - 1].0 * rungs[at].0) as f64).sqrt().round() as usize;
    Ok(if gain(between)? >= bar { between } else { rungs[at].0 })
}
