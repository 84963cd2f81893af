//! How alike topics are, by the Bhattacharyya coefficient Σ_w √(P(w | a) · P(w | b)): 1 for the same topic, and 0 for
//! two with no item in common.

use faer::MatRef;
use pathfinding::prelude::{Matrix, kuhn_munkres};

use super::coherence::mean;
use super::ids_in;
use crate::dataset::DROPPED;
use crate::error::Result;
use crate::job::Job;
use crate::model::Model;
use crate::model::dense::Products;
use crate::store::MIB;
use crate::text::counted;

/// Rows that are multiplied at once, as a number of values.
const VALUES: usize = 1 << 17;

/// A method that finds their number can give thousands of clusters unasked, and comparing them all should not hold up the other measures.
const MOST_CLUSTERS: usize = 512;

pub(crate) fn has_too_many(model: &Model) -> bool {
    model.plsa().is_none() && model.segments().len() > MOST_CLUSTERS
}

/// What comparing so many topics takes, matching them included.
pub(super) fn memory(topics: usize, job: &Job) -> Result<usize> {
    let bytes = 2 * Products::memory(topics) + 4 * MIB;
    job.memory.after(bytes, || format!("comparing {}", counted(topics as u64, "topic"))).map(|_| bytes)
}

/// The greatest sum of scores that pairs rows with columns one to one. No score is negative.
pub(super) fn best_matching(scores: MatRef<f64>) -> f64 {
    let scores = if scores.nrows() > scores.ncols() { scores.transpose() } else { scores };
    let scale = (1u64 << 40) as f64 / scores.norm_max().max(1e-200);
    let whole = Matrix::from_fn(scores.nrows(), scores.ncols(), |at| (scores[at] * scale) as i64);
    kuhn_munkres(&whole).1.into_iter().enumerate().map(|at| scores[at]).sum()
}

/// Turns rows of a model's weights into √P(item | topic).
fn take_roots(rows: &mut [f32], totals: &[f64]) {
    let scales: Vec<_> = totals.iter().map(|total| total.recip() as f32).collect();
    for row in rows.chunks_exact_mut(scales.len()) {
        row.iter_mut().zip(&scales).for_each(|(weight, scale)| *weight = (*weight * scale).sqrt());
    }
}

/// 1 less a topic's overlap with the one most like it, on average.
pub(super) fn distinctness(model: &Model, job: &Job) -> Result<Option<f64>> {
    let (totals, topics) = (model.totals(), model.segments().len());
    if has_too_many(model) {
        return Ok(None);
    }
    memory(topics, job)?;
    let mut products = Products::new(topics, topics);
    model.topics()?.scan(|rows| {
        let mut roots = rows.to_vec();
        take_roots(&mut roots, &totals);
        products.add_own(&roots, topics);
        job.stop_if_asked()
    })?;
    let nearest = |topic: usize| {
        let others = (0..topics).filter(|&other| other != topic);
        others.map(|other| products.between(topic, other)).reduce(f64::max)
    };
    Ok(mean((0..topics).filter_map(nearest)).map(|overlap| (1.0 - overlap).max(0.0)))
}

/// The mean overlap of matched topics. One that is left with no match counts as 0.
pub(crate) fn agreement(a: &Model, b: &Model, job: &Job) -> Result<f64> {
    let (totals, tables) = ([a.totals(), b.totals()], [a.topics()?, b.topics()?]);
    let (widths, most) = (tables.each_ref().map(|table| table.width), tables[0].width.max(tables[1].width));
    let in_b = ids_in(&a.items, &b.items, memory(most, job)?, job)?;
    let (mut products, step) = (Products::new(widths[0], widths[1]), VALUES.div_ceil(most));
    for (first, ids) in (0..).step_by(step).zip(in_b.chunks(step)) {
        let mut rows = widths.map(|width| vec![0.0; ids.len() * width]);
        for (at, &id) in ids.iter().enumerate().filter(|(_, id)| **id != DROPPED) {
            tables[0].read_row(first + at as u32, &mut rows[0][at * widths[0]..])?;
            tables[1].read_row(id, &mut rows[1][at * widths[1]..])?;
        }
        rows.iter_mut().zip(&totals).for_each(|(rows, totals)| take_roots(rows, totals));
        products.add((&rows[0], widths[0]), (&rows[1], widths[1]));
        job.stop_if_asked()?;
    }
    Ok(best_matching(products.sums()) / most as f64)
}

/// Each model's mean agreement with the others.
pub(super) fn stabilities(models: &[Model], job: &Job) -> Result<Vec<Option<f64>>> {
    let mut agreements = vec![Vec::new(); models.len()];
    let compared = (0..models.len()).filter(|&at| models[at].has_segments() && !has_too_many(&models[at]));
    for (a, b) in compared.clone().flat_map(|a| compared.clone().take_while(move |&b| b < a).map(move |b| (a, b))) {
        let agreement = agreement(&models[a], &models[b], job)?;
        [a, b].into_iter().for_each(|model| agreements[model].push(agreement));
    }
    Ok(agreements.into_iter().map(|own| mean(own.into_iter())).collect())
}
