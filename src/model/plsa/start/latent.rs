//! The default start: representatives in the latent space of the normalised matrix.

use std::ops::Range;

use super::centres::Candidates;
use crate::error::Result;
use crate::job::Job;
use crate::model::dense;
use crate::model::plsa::anchors::Anchors;
use crate::model::sample::{HELD_OUT, Sample};
use crate::model::svd;
use crate::model::sweeps::Sweeps;
use crate::store::{Draft, Folder, Source};

/// An item with this many visitors is half as fit to represent a topic as one with many.
const FEW_VISITORS: f32 = 5.0;
/// More than this, added to the items' visitors, would hide an interest of a hundred users beside one of thousands.
const MOST_DAMPING: f32 = 20.0;
/// The ratio of two neighbouring σ² that counts as a gap. Those of noise are within a few percent.
const GAP: f64 = 1.2;
/// Every item starts with this much likeness to every topic, so that EM can still move it there.
const LEAST_LIKENESS: f32 = 1e-3;

/// Sweeps for the SVD of the binary matrix, with each cell divided by √(its user's items · its item's visitors).
/// Small interests then have singular values as large as those of big ones. So would any handful of users who keep
/// to themselves, and to prevent that both numbers are raised, by about their means.
pub(in crate::model::plsa) fn sweeps(sample: &Sample, columns: usize, folder: &Folder, job: &Job) -> Result<Sweeps> {
    let cells = sample.visitors.iter().map(|&visitors| f64::from(visitors)).sum::<f64>().max(1.0) as f32;
    let more_items = cells / sample.matrix().users() as f32;
    let more_visitors = FEW_VISITORS + (0.5 * cells / sample.visitors.len() as f32).min(MOST_DAMPING);
    let scales = sample.visitors.iter().map(|&visitors| (visitors as f32 + more_visitors).sqrt().recip());
    let scales: Vec<_> = scales.collect();
    let normalise = |items: &[u32], weights: &mut [f32]| {
        let scale = (weights.iter().filter(|&&weight| weight != HELD_OUT).count() as f32 + more_items).sqrt().recip();
        for (&item, weight) in items.iter().zip(weights) {
            *weight = if *weight == HELD_OUT { 0.0 } else { scale * scales[item as usize] };
        }
    };
    sample.sweeps(svd::demand(columns), &normalise, folder, job)
}

/// The right singular vectors of that matrix, a row for each item, and their values.
pub(in crate::model::plsa) struct Space {
    pub vectors: Draft,
    pub values: Vec<f64>,
}

/// How many times smaller σ² is after the first `count` of `values`, if that is a gap.
pub(in crate::model::plsa) fn gap_after(values: &[f64], count: usize) -> Option<f64> {
    let &[above, below] = values.get(count - 1..=count)? else { return None };
    Some((above / below).powi(2)).filter(|&ratio| ratio > GAP)
}

impl Space {
    /// Some items' places in the first `dimensions`, at unit length. Weighing each by its singular value keeps the
    /// noisiest from deciding.
    fn places(&self, items: Range<usize>, dimensions: usize) -> Result<Vec<f32>> {
        let (columns, mut places) = (self.values.len(), Vec::with_capacity(items.len() * dimensions));
        for first in items.clone().step_by(256) {
            let window =
                self.vectors.window(4 * (first * columns) as u64, 4 * columns * (items.end - first).min(256))?;
            for row in window.cast::<f32>().chunks_exact(columns) {
                let start = places.len();
                places.extend(row.iter().zip(&self.values[..dimensions]).map(|(at, &value)| at * value as f32));
                super::centres::make_unit(&mut places[start..]);
            }
        }
        Ok(places)
    }
}

/// What sets one start apart from another in the same space.
#[derive(Clone, Copy)]
pub(in crate::model::plsa) struct Shape<'a> {
    pub topics: usize,
    /// The leading singular vectors that it uses.
    pub dimensions: usize,
    /// Likeness is the cosine to the fourth power, or else to the second.
    pub is_sharp: bool,
    /// Topics whose representatives are to be chosen again.
    pub revived: &'a [usize],
    pub anchors: &'a Anchors,
}

/// The most visited items may all belong to one large interest, so even a few topics need many candidates.
fn candidate_count(topics: usize, items: usize) -> usize {
    (60 * topics).clamp(4096, 8192).max(4 * topics).min(items)
}

pub(in crate::model::plsa) fn memory(topics: usize, columns: usize, items: usize) -> usize {
    let choosing = (candidate_count(topics, items) + 3 * topics + 512) * (4 * columns + 16);
    choosing.max(4 * topics * columns + super::writing_memory(columns))
}

pub(in crate::model::plsa) fn start(
    space: &Space,
    sample: &Sample,
    Shape { topics, dimensions, is_sharp, revived, anchors }: Shape,
    folder: &Folder,
    job: &Job,
) -> Result<Draft> {
    let (items, users) = (sample.visitors.len(), sample.matrix().users() as f32);
    // An interest that the user names may be a lesser one, which the first few dimensions do not show.
    let dimensions = space.values.len().min(if anchors.names.is_empty() { dimensions } else { usize::MAX });
    // Past a gap there is only noise, which would scatter the items of a large, diffuse interest.
    let dimensions =
        (topics..dimensions).rfind(|&count| gap_after(&space.values, count).is_some()).unwrap_or(dimensions);
    let mut centres = vec![0.0; topics * dimensions];
    let seeds = (anchors.names.len()..).zip(&anchors.seeds);
    let seeded = seeds.flat_map(|(topic, own)| own.iter().map(move |&(item, weight)| (item as usize, topic, weight)));
    for (item, topic, weight) in
        anchors.items.iter().map(|own| (own.0, own.1, 1.0)).chain(seeded).filter(|own| own.0 < items)
    {
        let place = space.places(item..item + 1, dimensions)?;
        centres[topic * dimensions..].iter_mut().zip(place).for_each(|(sum, at)| *sum += weight * at);
    }
    let count = candidate_count(topics, items);
    // An item is a poor representative if few visit it, and also if most do.
    let merit =
        |&visitors: &u32| (1.0 - visitors as f32 / (users + 1.0)) * visitors as f32 / (visitors as f32 + FEW_VISITORS);
    let merits = sample.visitors[..count].iter().map(merit).collect();
    let candidates = Candidates { places: space.places(0..count, dimensions)?, merits, dimensions };
    candidates.choose(&mut centres, anchors.given(), revived, job)?;
    drop(candidates);

    super::write(sample, topics, folder, job, |block| {
        let (mut likeness, places) = (vec![0.0; block.len() * topics], space.places(block, dimensions)?);
        let centres = dense::matrix(&centres, dimensions, dimensions).transpose();
        dense::multiply(&mut likeness, dense::matrix(&places, dimensions, dimensions), centres);
        for cosine in &mut likeness {
            let square = cosine.max(1e-6) * cosine.max(1e-6);
            *cosine = LEAST_LIKENESS + if is_sharp { square * square } else { square };
        }
        Ok(likeness)
    })
}
