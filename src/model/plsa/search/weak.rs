//! Finding the topics that add nothing: dead ones, and copies of others.

use crate::error::Result;
use crate::kernel::row;
use crate::model::dense::Products;
use crate::model::plsa::em::Em;

/// A topic with less than this part of an even share of the weight is dead.
const DEAD: f64 = 0.01;
/// Two topics are copies if their departures from the items' popularity have this cosine, in the χ² metric.
const ALIKE: f64 = 0.9;
/// They are compared on this many of the most visited items, which are the least noisy.
fn compared_items(topics: usize) -> usize {
    (40 * topics).clamp(2048, 8192).max(4 * topics)
}

pub(super) fn memory(topics: usize) -> usize {
    Products::memory(topics) + (1 << 20)
}

/// Of two copies, the lighter one. None of the first `named` topics is listed.
pub(super) fn find(em: &Em, named: usize) -> Result<Vec<usize>> {
    let (totals, stride, all) = (&em.totals, em.sweeps.layout().stride, em.totals.iter().sum::<f64>());
    let scales: Vec<_> = totals.iter().map(|total| total.recip() as f32).collect();
    let (mut products, mut left) = (Products::new(totals.len(), totals.len()), compared_items(totals.len()) * stride);
    em.sweeps.items.scan(|rows| {
        let mut departures = rows[..left.min(rows.len())].to_vec();
        left -= departures.len();
        for row in departures.chunks_exact_mut(stride) {
            let popularity = (row::total(row) / all as f32).max(f32::MIN_POSITIVE);
            let factor = popularity.sqrt().recip();
            row.iter_mut().zip(&scales).for_each(|(weight, scale)| *weight = (*weight * scale - popularity) * factor);
        }
        if !departures.is_empty() {
            products.add_own(&departures, stride);
        }
        Ok(())
    })?;
    let product = |a: usize, b: usize| products.between(a, b);
    let is_copy = |topic: usize, other: usize| {
        let yields = other < named || (totals[topic], other) < (totals[other], topic);
        yields && product(topic, other) > ALIKE * (product(topic, topic) * product(other, other)).sqrt()
    };
    let is_dead = |topic: usize| totals[topic] < DEAD * all / totals.len() as f64;
    let is_weak = |&topic: &usize| is_dead(topic) || (0..totals.len()).any(|other| is_copy(topic, other));
    Ok((named..totals.len()).filter(is_weak).collect())
}
