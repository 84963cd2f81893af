//! Choosing a direction for each topic: items farthest first, and then the means of the items nearest to them.

use rayon::prelude::*;

use super::span::Span;
use crate::error::Result;
use crate::job::Job;
use crate::kernel::row;
use crate::model::dense;
use crate::model::sweeps::BLOCK;

const MEAN_STEPS: usize = 5;

/// One that is no more than rounding has no direction.
pub(super) fn make_unit(vector: &mut [f32]) {
    if row::square(vector) > 1e-30 { row::make_unit(vector) } else { vector.fill(0.0) }
}

pub(super) fn largest(values: impl Iterator<Item = f32>) -> usize {
    values.enumerate().fold((0, f32::MIN), |best, (at, value)| if value > best.1 { (at, value) } else { best }).0
}

/// The items that may represent a topic.
pub(super) struct Candidates {
    /// Unit vectors, one after another.
    pub places: Vec<f32>,
    /// From 0 to 1.
    pub merits: Vec<f32>,
    pub dimensions: usize,
}

impl Candidates {
    pub fn place(&self, candidate: usize) -> &[f32] {
        &self.places[candidate * self.dimensions..][..self.dimensions]
    }

    /// Fills in the centres after the first `fixed`. Those in `revived` are then dropped, which merges each with its
    /// neighbours, and chosen again where the others serve worst.
    pub fn choose(&self, centres: &mut [f32], fixed: usize, revived: &[usize], job: &Job) -> Result<()> {
        centres.chunks_exact_mut(self.dimensions).for_each(make_unit);
        let free: Vec<_> = (fixed..centres.len() / self.dimensions).collect();
        for open in [&free[..], revived].into_iter().filter(|open| !open.is_empty()) {
            open.iter().for_each(|&topic| centres[topic * self.dimensions..][..self.dimensions].fill(0.0));
            if open.len() < free.len() {
                self.move_to_means(centres, fixed);
            }
            self.pick_farthest(centres, open, job)?;
            for _ in 0..MEAN_STEPS {
                self.move_to_means(centres, fixed);
                job.stop_if_overdue()?;
            }
        }
        Ok(())
    }

    /// Gives each `open` centre the candidate that lies farthest from the span of the centres so far. Once they span
    /// everything, the span begins again.
    fn pick_farthest(&self, centres: &mut [f32], open: &[usize], job: &Job) -> Result<()> {
        let (width, mut merits, mut span) = (self.dimensions, self.merits.clone(), Span::new(self));
        centres.chunks_exact(width).for_each(|centre| span.add(centre));
        for &topic in open {
            if span.is_full() {
                span = Span::new(self);
            }
            let pick = span.farthest(|id, left| if merits[id] < 0.0 { -1.0 } else { left * merits[id] * merits[id] });
            let place = self.place(pick);
            centres[topic * width..][..width].copy_from_slice(place);
            span.add(place);
            merits[pick] = -1.0;
            job.stop_if_overdue()?;
        }
        Ok(())
    }

    /// A step of cosine k-means. A centre that no candidate is nearest to stays where it is.
    fn move_to_means(&self, centres: &mut [f32], fixed: usize) {
        let (width, topics) = (self.dimensions, centres.len() / self.dimensions);
        let nearest_in = |places: &[f32]| {
            let mut cosines = vec![0.0; places.len() / width * topics];
            let centres = dense::matrix(centres, width, width).transpose();
            dense::multiply(&mut cosines, dense::matrix(places, width, width), centres);
            cosines.chunks_exact(topics).map(|cosines| largest(cosines.iter().copied())).collect::<Vec<_>>()
        };
        let nearest: Vec<_> = self.places.par_chunks(BLOCK * width).flat_map_iter(nearest_in).collect();
        let mut sums = vec![0.0; centres.len()];
        for ((place, topic), merit) in self.places.chunks_exact(width).zip(nearest).zip(&self.merits) {
            sums[topic * width..].iter_mut().zip(place).for_each(|(sum, at)| *sum += merit * at);
        }
        for (centre, sum) in centres.chunks_exact_mut(width).zip(sums.chunks_exact_mut(width)).skip(fixed) {
            make_unit(sum);
            if row::square(sum) > 0.0 {
                centre.copy_from_slice(sum);
            }
        }
    }
}
