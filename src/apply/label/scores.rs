//! What categories and words have in common: each is a weight on some items, and scores Σ P(item | topic) · weight.

use super::{Coverage, Task};
use crate::error::Result;
use crate::job::Unit;
use crate::kernel::row;
use crate::model::{Trait, Traits, description};
use crate::store::{Draft, MIB, Sorter, shed_memory};

/// The best that are kept for each topic.
const KEPT: usize = 12;
/// Added to every ln lift, so that a topic which is like the whole still lists its largest features.
const ALLOWANCE: f32 = 2e-3;

#[repr(C)]
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
pub(super) struct Weight {
    pub item: u32,
    /// A category, or a word's stem.
    pub feature: u32,
    pub weight: f32,
}

#[derive(Clone, Copy)]
struct Candidate {
    feature: u32,
    /// Its part of the topic's divergence from the whole. A deep category beats its parent where it is most of it.
    rank: f32,
    share: f32,
    lift: f32,
}

/// How one kind of feature is judged.
pub(super) trait Features {
    fn len(&self) -> usize;
    /// What it holds meanwhile.
    fn memory(&self) -> usize;
    fn name(&self, feature: u32) -> &str;
    /// Multiplies all the weights of a feature.
    fn factor(&self, _feature: u32) -> f32 {
        1.0
    }
    /// Whether a feature with these scores in the topics may describe any.
    fn admits(&self, _scores: &[f32]) -> bool {
        true
    }
    /// Whether a feature adds nothing to a `better` one.
    fn repeats(&self, _feature: u32, _better: u32) -> bool {
        false
    }
}

/// From triples of an item and two numbers to weights, in order of their items, and the number of those. `merge` shortens
/// an item's pairs, and `weigh` turns them into weights of features.
pub(super) fn weights_by_item(
    triples: Sorter<[u32; 3]>,
    task: &Task,
    mut merge: impl FnMut(&mut Vec<[u32; 2]>),
    mut weigh: impl FnMut(&[[u32; 2]], &mut Vec<(u32, f32)>),
) -> Result<(Draft, u64)> {
    let (mut draft, mut items, mut last) = (task.folder.draft()?, 0, None);
    let (mut pairs, mut weights) = (Vec::new(), Vec::new());
    let mut finish = |item: Option<u32>, pairs: &[[u32; 2]]| {
        let Some(item) = item else { return Ok(()) };
        weigh(pairs, &mut weights);
        items += 1;
        weights.drain(..).try_for_each(|(feature, weight)| draft.append(&[Weight { item, feature, weight }]))
    };
    // A site may have millions of entries, so they are merged as they come.
    let mut merged = 0;
    triples.drain(task.folder, task.job, |batch| {
        for &[item, first, second] in batch {
            if last != Some(item) {
                merge(&mut pairs);
                finish(last.replace(item), &pairs)?;
                pairs.clear();
                merged = 0;
            }
            pairs.push([first, second]);
            if pairs.len() > 2 * merged + 4096 {
                merge(&mut pairs);
                merged = pairs.len();
            }
        }
        Ok(())
    })?;
    merge(&mut pairs);
    finish(last, &pairs)?;
    Ok((draft, items))
}

/// The note of each segment's best features, from `weights` in order of their items.
pub(super) fn describe(
    (weights, items): (Draft, u64),
    features: &dyn Features,
    read: u64,
    task: &Task,
) -> Result<(Draft, Coverage)> {
    let Task { model, job, .. } = *task;
    shed_memory();
    let (table, totals) = (model.topics()?, model.totals());
    let (width, all): (_, f64) = (table.width, totals.iter().sum());
    let held = features.memory() + 2 * KEPT * width * size_of::<Candidate>() + 6 * MIB;
    // The features are taken as many at a time as there is room for. Each one's sum has the same order regardless.
    let step = (job.memory.spare().saturating_sub(held).max(MIB) / (4 * width)).min(features.len().max(1));
    let (mut lists, mut covered) = (vec![Vec::<Candidate>::new(); width], vec![0.0; width]);
    let (mut scores, mut own, mut first_items) = (Vec::new(), vec![0.0; width], vec![u32::MAX; features.len()]);
    job.watch.stage("Scoring", Some(features.len().div_ceil(step) as u64), Unit::Passes);
    for first in (0..features.len()).step_by(step) {
        let (block, mut loaded) = (first..features.len().min(first + step), None);
        scores.clear();
        scores.resize(block.len() * width, 0.0);
        for weight in weights.values() {
            let Weight { item, feature, weight } = weight?;
            let is_wanted = block.contains(&(feature as usize));
            if loaded != Some(item) && (is_wanted || first == 0) {
                table.read_row(item, &mut own).and_then(|()| job.stop_if_asked())?;
                loaded = Some(item);
                covered.iter_mut().zip(&own).filter(|_| first == 0).for_each(|(sum, &own)| *sum += f64::from(own));
            }
            if is_wanted {
                first_items[feature as usize] = first_items[feature as usize].min(item);
                row::blend(&mut scores[(feature as usize - first) * width..][..width], 1.0, &own, weight);
            }
        }
        for (feature, scores) in (first as u32..).zip(scores.chunks_exact_mut(width)) {
            let factor = f64::from(features.factor(feature));
            let overall = (crate::dataset::sum(scores) * factor / all) as f32;
            scores.iter_mut().zip(&totals).for_each(|(own, total)| *own = (f64::from(*own) * factor / total) as f32);
            if overall > 0.0 && features.admits(scores) {
                for (&share, list) in scores.iter().zip(&mut lists).filter(|own| *own.0 >= 0.999 * overall) {
                    let lift = share / overall;
                    offer(list, Candidate { feature, rank: share * (libm::logf(lift) + ALLOWANCE), share, lift });
                }
            }
        }
        job.watch.reached((first / step + 1) as u64);
    }
    drop(scores);
    let traits = |column: usize| {
        let list: &Vec<Candidate> = &lists[column];
        let is_new = |(at, own): &(usize, &Candidate)| {
            !list[..*at].iter().any(|better| features.repeats(own.feature, better.feature))
        };
        let best = list.iter().enumerate().filter(is_new).map(|(_, &Candidate { feature, share, lift, .. })| {
            let visitors = model.visitors_of(first_items[feature as usize])?;
            Ok(Trait { name: features.name(feature).into(), share, lift, visitors })
        });
        Ok(Traits { coverage: (covered[column] / totals[column]).min(1.0) as f32, best: best.collect::<Result<_>>()? })
    };
    let note = description::write(model.segments().iter().map(|segment| traits(segment.column)), task.folder)?;
    Ok((note, Coverage { read, items, share: (covered.iter().sum::<f64>() / all).min(1.0) }))
}

/// Of two that rank alike, the later comes first: a category is numbered after those above it.
fn offer(list: &mut Vec<Candidate>, new: Candidate) {
    let at = list.partition_point(|own| own.rank > new.rank);
    if at < KEPT && new.rank > 0.0 {
        list.truncate(KEPT - 1);
        list.insert(at, new);
    }
}
