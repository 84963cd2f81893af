//! How alike segments are, by the overlap of their topics: Σ √(P(item | a) · P(item | b)), over the most visited items.

use super::Distances;
use crate::error::Result;
use crate::job::Job;
use crate::kernel::{Scored, Top};
use crate::model::{Model, Table};

/// Every segment is compared with as many of the largest as make this many pairs: all, up to 1,024.
const MOST_PAIRS: usize = 1 << 20;
const MOST_ITEMS: u64 = 20_000;
const MOST_VALUES: u64 = 8_000_000;
/// An item counts for the topics that it is likeliest in, so that its cost does not grow as the square of their number.
const TOPICS_OF_ITEM: usize = 16;

pub(crate) struct Overlaps {
    /// The segments that the others are compared with.
    largest: usize,
    /// For each segment, with each of those.
    cosines: Vec<f32>,
}

impl Overlaps {
    pub fn of(model: &Model, job: &Job) -> Result<Self> {
        let (table, len) = (model.topics()?, model.segments().len());
        let (largest, rows) = (len.min(MOST_PAIRS / len), table.rows.min(MOST_ITEMS).min(MOST_VALUES / len as u64));
        let columns: Vec<_> = model.segments().iter().map(|own| (own.column, own.weight.recip())).collect();
        let (mut cosines, mut squares) = (vec![0.0; len * largest], vec![f32::MIN_POSITIVE; len]);
        Table { rows, ..table }.scan_columns(&columns, |rows| {
            for row in rows.chunks_exact(len) {
                let mut top = Top::new(TOPICS_OF_ITEM, 1e-12);
                (0..).zip(row).for_each(|(id, &probability)| top.offer(id, probability));
                let roots: Vec<_> = top.into_sorted().map(|own| (own.id as usize, own.score.sqrt())).collect();
                for &(a, root) in &roots {
                    squares[a] += root * root;
                    roots
                        .iter()
                        .filter(|b| b.0 < largest)
                        .for_each(|(b, other)| cosines[a * largest + b] += root * other);
                }
            }
            job.stop_if_asked()
        })?;
        for (row, own) in cosines.chunks_exact_mut(largest).zip(&squares) {
            row.iter_mut().zip(&squares).for_each(|(sum, other)| *sum = (*sum / own.sqrt() / other.sqrt()).min(1.0));
        }
        Ok(Self { largest, cosines })
    }

    /// Those that overlap a segment by a hundredth or more, most first. Each goes by its place in the model.
    pub fn nearest(&self, id: u32, most: usize) -> impl Iterator<Item = Scored> + use<> {
        let mut top = Top::new(most, 0.01);
        let others = (0..).zip(&self.cosines[id as usize * self.largest..][..self.largest]).filter(|own| own.0 != id);
        others.for_each(|(other, &cosine)| top.offer(other, cosine));
        top.into_sorted()
    }

    /// The places of the largest segments.
    pub fn lay_out(self) -> Vec<[f32; 2]> {
        let distances = Distances::of_cosines(self.largest, |a, b| self.cosines[a * self.largest + b]);
        drop(self);
        distances.lay_out()
    }
}
