//! Leksin's start: representatives, and likeness to them, by smoothed correlation.

use crate::error::Result;
use crate::job::Job;
use crate::model::plsa::anchors::Anchors;
use crate::model::sample::{HELD_OUT, Sample};
use crate::model::svd;
use crate::model::sweeps::{Block, Demand};
use crate::model::together::SMOOTHING;
use crate::store::{Draft, Folder, Source};

const LEAST_LIKENESS: f32 = 1e-4;

/// How often the users visit an item, or any of a few items: the mean and the variance.
#[derive(Clone, Copy, Default)]
struct Spread(f64, f64);

impl Spread {
    fn of(item: usize, sample: &Sample) -> Self {
        let share = f64::from(sample.visitors[item]) / f64::from(sample.matrix().users());
        Self(share, share * (1.0 - share))
    }
}

fn similarity(a: Spread, b: Spread, shared: f64, sample: &Sample) -> f64 {
    let covariance = shared / f64::from(sample.matrix().users()) - a.0 * b.0;
    covariance / (a.1 * b.1).sqrt().max(1e-12) * shared / (shared + SMOOTHING)
}

fn candidate_count(topics: usize, items: usize) -> usize {
    (20 * topics).clamp(1024, 2048).max(topics).min(items)
}

pub(in crate::model::plsa) fn memory(topics: usize, items: usize) -> usize {
    (2 * candidate_count(topics, items).pow(2) + (5 << 20)).max(super::writing_memory(topics))
}

fn demand(topics: usize) -> Demand {
    Demand { sums: true, ..Demand::reading(topics) }
}

/// The anchors, and for each other topic the candidate that is least like all those before it.
fn representatives(
    sample: &Sample,
    (topics, seed): (usize, u64),
    anchors: &Anchors,
    job: &Job,
) -> Result<Vec<(usize, usize)>> {
    let count = candidate_count(topics, sample.visitors.len());
    let place = |a: usize, b: usize| a.max(b) * (a.max(b) + 1) / 2 + a.min(b);
    let (mut shared, mut own) = (vec![0u32; place(count, 0)], Vec::new());
    sample.matrix().scan(0, |_, rows| {
        for (items, weights) in rows.iter() {
            let cells = items.iter().zip(weights).take_while(|(item, _)| (**item as usize) < count);
            own.clear();
            own.extend(cells.filter(|(_, weight)| **weight != HELD_OUT).map(|(&item, _)| item as usize));
            for (at, &item) in own.iter().enumerate() {
                own[..at].iter().for_each(|&other| shared[place(item, 0) + other] += 1);
            }
        }
        job.stop_if_overdue()
    })?;

    let (mut chosen, mut closest) = (anchors.items.clone(), vec![f64::MIN; count]);
    let take = |item: usize, closest: &mut [f64]| {
        for (other, closest) in closest.iter_mut().enumerate() {
            let shared = shared[place(item, other)].into();
            *closest = closest.max(similarity(Spread::of(item, sample), Spread::of(other, sample), shared, sample));
        }
        closest[item] = f64::MAX;
    };
    anchors.among(0..count).iter().for_each(|&(item, _)| take(item, &mut closest));
    for topic in anchors.names.len()..topics {
        // The first is any candidate, and the seed says which.
        let item = (0..count)
            .cycle()
            .skip((seed.wrapping_sub(1) % count as u64) as usize)
            .take(count)
            .min_by(|&a, &b| closest[a].total_cmp(&closest[b]))
            .unwrap_or(0);
        take(item, &mut closest);
        chosen.push((item, topic));
    }
    Ok(chosen)
}

pub(in crate::model::plsa) fn start(
    sample: &Sample,
    (topics, seed): (usize, u64),
    anchors: &Anchors,
    folder: &Folder,
    job: &Job,
) -> Result<Draft> {
    let chosen = representatives(sample, (topics, seed), anchors, job)?;
    let binary = |_: &[u32], weights: &mut [f32]| weights.iter_mut().for_each(|n| *n = f32::from(*n != HELD_OUT));
    let mut sweeps = sample.sweeps(demand(topics), &binary, folder, job)?;
    let stride = sweeps.layout().stride;
    let mark = |block: Block| {
        let own = block.first_item..block.first_item + block.rows.len() / stride;
        for &(item, topic) in chosen.iter().filter(|(item, _)| own.contains(item)) {
            block.rows[(item - own.start) * stride + topic] = 1.0;
        }
        Ok(())
    };
    sweeps.items.edit(job, mark, drop)?;
    svd::multiply_by_gram(&mut sweeps, job)?;
    let shared = sweeps.items.save(folder, job)?;
    drop(sweeps);

    let mut spreads = vec![Spread::default(); topics];
    for (item, topic) in chosen {
        let (own, all) = (Spread::of(item, sample), spreads[topic]);
        spreads[topic] = Spread(all.0 + own.0, all.1 + own.1);
    }
    super::write(sample, topics, folder, job, |block| {
        let mut rows =
            shared.window(4 * (block.start * topics) as u64, 4 * block.len() * topics)?.cast::<f32>().to_vec();
        for (item, row) in block.zip(rows.chunks_exact_mut(topics)) {
            for (shared, &spread) in row.iter_mut().zip(&spreads) {
                let likeness = similarity(Spread::of(item, sample), spread, (*shared).into(), sample);
                *shared = likeness.max(0.0) as f32 + LEAST_LIKENESS;
            }
        }
        Ok(rows)
    })
}
