//! Finding, again and again, the candidate that lies farthest from a growing span.
//!
//! Distances only fall, so an old one is a bound. A shortlist is kept exact at each step, and the others are brought up
//! to date by one product of matrices, when the shortlist's best is no longer sure to beat them.

use rayon::prelude::*;

use super::centres::{Candidates, largest};
use crate::kernel::row;
use crate::model::dense;
use crate::model::sweeps::BLOCK;

const SHORTLIST: usize = 256;

pub(super) struct Span<'a> {
    candidates: &'a Candidates,
    /// Orthonormal vectors, one after another.
    basis: Vec<f32>,
    /// Of each candidate's squared length, what the first `counted` values of the basis leave.
    left: Vec<f32>,
    counted: usize,
    /// Some candidates, with what the whole basis leaves of each; and the most that any other can score.
    shortlist: Vec<(usize, f32)>,
    bound: f32,
}

impl<'a> Span<'a> {
    pub fn new(candidates: &'a Candidates) -> Self {
        let left = candidates.places.chunks_exact(candidates.dimensions).map(|own| row::dot(own, own)).collect();
        Self { candidates, basis: Vec::new(), left, counted: 0, shortlist: Vec::new(), bound: 0.0 }
    }

    pub fn is_full(&self) -> bool {
        self.basis.len() >= self.candidates.dimensions.pow(2)
    }

    pub fn add(&mut self, vector: &[f32]) {
        let mut new = vector.to_vec();
        for old in self.basis.chunks_exact(vector.len()) {
            let along = row::dot(&new, old);
            new.iter_mut().zip(old).for_each(|(new, old)| *new -= along * old);
        }
        if row::dot(&new, &new) > 1e-6 {
            row::make_unit(&mut new);
            for (candidate, left) in &mut self.shortlist {
                *left -= row::dot(self.candidates.place(*candidate), &new).powi(2);
            }
            self.basis.extend(new);
        }
    }

    /// The one with the highest `score` of what is left of it. A score must not rise as that falls, or from call to call.
    pub fn farthest(&mut self, score: impl Fn(usize, f32) -> f32) -> usize {
        let best = |list: &[(usize, f32)]| list.get(largest(list.iter().map(|&(id, left)| score(id, left)))).copied();
        if let Some((id, _)) = best(&self.shortlist).filter(|&(id, left)| score(id, left) > self.bound) {
            return id;
        }
        self.count_the_rest();
        let mut all: Vec<_> = self.left.iter().copied().enumerate().collect();
        all.sort_by(|a, b| score(b.0, b.1).total_cmp(&score(a.0, a.1)));
        self.bound = all.get(SHORTLIST).map_or(f32::MIN, |&(id, left)| score(id, left));
        all.truncate(SHORTLIST);
        self.shortlist = all;
        self.shortlist[0].0
    }

    fn count_the_rest(&mut self) {
        let width = self.candidates.dimensions;
        for new in self.basis[self.counted..].chunks(SHORTLIST * width) {
            let blocks = self.candidates.places.par_chunks(BLOCK * width).zip(self.left.par_chunks_mut(BLOCK));
            blocks.for_each(|(places, left)| {
                let mut along = vec![0.0; left.len() * new.len() / width];
                let [places, vectors] = [places, new].map(|own| dense::matrix(own, width, width));
                dense::multiply(&mut along, places, vectors.transpose());
                left.iter_mut()
                    .zip(along.chunks(new.len() / width))
                    .for_each(|(left, own)| *left -= row::dot(own, own));
            });
        }
        self.counted = self.basis.len();
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn each_pick_is_the_farthest_from_the_picks_before_it() {
        let (mut random, dimensions) = (rand_chacha::ChaCha8Rng::seed_from_u64(1), 40);
        let places: Vec<f32> = (0..900 * dimensions).map(|_| random.random_range(-1.0..1.0)).collect();
        let mut rests: Vec<_> = places.chunks(dimensions).map(<[_]>::to_vec).collect();
        let candidates = Candidates { places, merits: Vec::new(), dimensions };
        let mut span = Span::new(&candidates);
        for _ in 1..dimensions {
            let pick = span.farthest(|_, left| left);
            let most = rests.iter().map(|own| row::square(own)).fold(0.0, f64::max);
            assert!(row::square(&rests[pick]) > most - 1e-3);
            span.add(candidates.place(pick));
            let mut unit = rests[pick].clone();
            row::make_unit(&mut unit);
            for rest in &mut rests {
                let along = row::dot(rest, &unit);
                rest.iter_mut().zip(&unit).for_each(|(own, unit)| *own -= along * unit);
            }
        }
    }
}
