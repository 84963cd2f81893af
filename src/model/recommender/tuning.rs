//! Choosing the blend, on cells that are held out of the data being fitted.

use rayon::prelude::*;

use super::scoring::{Favours, Scorer};
use super::{Blend, judge};
use crate::error::Result;
use crate::job::Job;
use crate::model::sample::lot;
use crate::store::Source;

const USERS: f64 = 6000.0;
const HELD_OUT: f64 = 0.2;
/// Only a user with so many items is tried.
const ITEMS: std::ops::RangeInclusive<usize> = 2..=250;
const TOP: usize = 20;
/// The parts of the two further sums, where 1 makes a user's highest as high as that of the first; and the exponent of
/// popularity. The first of each make the usual blend.
const SHARPENINGS: [f32; 5] = [0.3, 0.0, 0.15, 0.45, 0.6];
const PROJECTIONS: [f32; 7] = [0.25, 0.0, 0.125, 0.5, 1.0, 2.0, 8.0];
const POPULARITIES: [f32; 8] = [0.1, -0.3, -0.2, -0.1, 0.0, 0.2, 0.3, 0.5];
/// The best of so many noisy figures is mostly the luckiest. So a blend's gain over the usual one counts only beyond
/// this many of its standard errors.
const STANDARD_ERRORS: f64 = 2.0;
/// Those of the users, whose number has a bound, and of their candidates.
pub(super) const MEMORY: usize = 8 << 20;

/// A user's items, in two parts.
pub(super) struct Trial {
    pub kept: Vec<u32>,
    pub held_out: Vec<u32>,
}

impl Trial {
    /// If this is among the users that are drawn from so many.
    pub fn of(user: u32, items: &[u32], users: u32, seed: u64) -> Option<Self> {
        let drawn = ITEMS.contains(&items.len()) && lot(user, !(seed as u32)) < USERS / f64::from(users);
        let (held_out, kept): (Vec<_>, Vec<_>) =
            drawn.then(|| items.iter().partition(|&&item| lot(user ^ (seed as u32) << 16, item) < HELD_OUT))?;
        (!held_out.is_empty() && !kept.is_empty()).then_some(Self { kept, held_out })
    }
}

/// `rooms` users are scored at once.
pub(super) fn choose(scorer: &Scorer<impl Source>, trials: &[Trial], rooms: usize, job: &Job) -> Result<Blend> {
    let mut rooms: Vec<_> = (0..rooms).map(|_| scorer.room()).collect();
    let candidates = |trial: &Trial, room: &mut _| {
        job.stop_if_overdue()?;
        scorer.begin(&trial.kept, room)?;
        scorer.candidates(TOP, &|item| trial.kept.binary_search(&item).is_err(), room)
    };
    let mut highest = [0.0f32; 3];
    for trial in trials.iter().step_by(trials.len() / 200 + 1) {
        let sums = candidates(trial, &mut rooms[0])?.into_iter().map(|own| [own.together, own.indirect, own.along]);
        let own = sums.fold([0.0f32; 3], |most, own| std::array::from_fn(|at| most[at].max(own[at])));
        highest = std::array::from_fn(|at| highest[at] + own[at]);
    }
    let scale = |at: usize| if highest[at] > 1e-3 * highest[0] { highest[0] / highest[at] } else { 0.0 };
    let mut blends = Vec::new();
    for (popularity, sharpening) in
        POPULARITIES.into_iter().flat_map(|own| SHARPENINGS.map(|part| (own, part * scale(1))))
    {
        blends.extend(PROJECTIONS.map(|part| Blend {
            sharpening,
            projection: part * scale(2),
            popularity,
            users: trials.len(),
            ..Blend::default()
        }));
    }

    let favours = POPULARITIES.map(Favours::new);
    let judged = |trial: &Trial, room: &mut _| {
        let (own, mut all, mut scores) = (candidates(trial, room)?, Vec::new(), Vec::new());
        let hits: Vec<_> = (0..own.len()).filter(|&at| trial.held_out.binary_search(&own[at].item).is_ok()).collect();
        for (alike, favours) in
            blends.chunks(SHARPENINGS.len() * PROJECTIONS.len()).zip(&favours).filter(|_| !hits.is_empty())
        {
            let favours: Vec<_> = own.iter().map(|own| scorer.favour(own.item, favours)).collect();
            for blend in alike {
                scores.clear();
                scores.extend(own.iter().zip(&favours).map(|(own, favour)| own.sum(blend) * favour));
                let mut ranks = [false; TOP];
                for rank in hits
                    .iter()
                    .map(|&hit| scores.iter().filter(|&&other| other >= scores[hit]).count().saturating_sub(1))
                {
                    ranks.get_mut(rank).into_iter().for_each(|is_hit| *is_hit = true);
                }
                all.push(judge(ranks.into_iter(), trial.held_out.len(), TOP));
            }
        }
        Ok(all)
    };
    // For each blend: the recalls, the NDCGs, and the squares of what the two gain over the usual blend.
    let mut totals = vec![[0.0; 3]; blends.len()];
    for wave in trials.chunks(256) {
        let parts = wave.par_chunks(wave.len().div_ceil(rooms.len())).zip(&mut rooms);
        let parts = parts.map(|(part, room)| part.iter().map(|trial| judged(trial, room)).collect());
        for user in parts.collect::<Result<Vec<Vec<_>>>>()?.into_iter().flatten() {
            for (all, [recall, ndcg]) in totals.iter_mut().zip(&user) {
                let gain = recall + ndcg - user[0][0] - user[0][1];
                *all = [all[0] + recall, all[1] + ndcg, all[2] + gain * gain];
            }
        }
    }
    let merit = |at: usize| totals[at][0] + totals[at][1] - STANDARD_ERRORS * totals[at][2].sqrt();
    let best = (1..blends.len()).fold(0, |best, at| if merit(at) > merit(best) { at } else { best });
    let [recall, ndcg, _] = totals[best].map(|sum| sum / trials.len().max(1) as f64);
    Ok(Blend { recall, ndcg, ..blends[best] })
}
