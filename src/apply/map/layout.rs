//! Leksin's similarity map: places in the plane that minimise Σ ρ^γ · (distance − ρ)², for dissimilarities ρ.
//!
//! With many topics nearly all pairs are equally far apart, which no plane can show. So ρ is a pair's distance times the
//! root of its rank among the neighbours of the two: in a plane, the k-th neighbour is about √k away.

use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;

use crate::kernel::{relax, row};

/// Added to every distance, so that points that are alike still have places of their own.
const LEAST_DISTANCE: f32 = 0.1;
/// So is this over the number of points: a few must each have room for a name.
const ROOM_FOR_NAMES: f32 = 6.0;
const ROUNDS: usize = 40;

/// Between all pairs of some points: √(1 − cosine), which for profiles is Hellinger's distance.
pub(crate) struct Distances {
    len: usize,
    values: Vec<f32>,
}

impl Distances {
    /// For the distances and a layout of so many points.
    pub const fn memory(len: usize) -> usize {
        8 * len * len
    }

    pub fn of_cosines(len: usize, cosine: impl Fn(usize, usize) -> f32 + Sync) -> Self {
        let mut values = vec![0.0; len * len];
        values.par_chunks_mut(len.max(1)).enumerate().for_each(|(a, row)| {
            (0..a).for_each(|b| row[b] = (1.0 - cosine(a, b)).max(0.0).sqrt());
        });
        (0..len).for_each(|a| (0..a).for_each(|b| values[b * len + a] = values[a * len + b]));
        Self { len, values }
    }

    /// Of vectors of length 1.
    pub fn of_rows(rows: &[f32], width: usize) -> Self {
        Self::of_cosines(rows.len() / width, |a, b| row::dot(&rows[a * width..][..width], &rows[b * width..][..width]))
    }

    pub fn among(&self, points: &[usize]) -> Self {
        let values = points.iter().flat_map(|&a| points.iter().map(move |&b| self.between(a, b))).collect();
        Self { len: points.len(), values }
    }

    fn between(&self, a: usize, b: usize) -> f32 {
        self.values[a * self.len + b]
    }

    /// The other points, each as its distance above its number. No distance is negative, so their bits are in order.
    fn keys(&self, point: usize) -> Vec<u64> {
        let others = (0..self.len).filter(|&other| other != point);
        others.map(|other| u64::from(self.between(point, other).to_bits()) << 32 | other as u64).collect()
    }

    /// Nearest first.
    pub fn nearest(&self, point: usize, most: usize) -> Vec<usize> {
        let mut keys = self.keys(point);
        if most < keys.len() {
            keys.select_nth_unstable(most);
            keys.truncate(most);
        }
        keys.sort_unstable();
        keys.into_iter().map(|key| key as u32 as usize).collect()
    }

    /// For each step s up to half the points, the ρ of each of `order` and the one s after it, going round.
    fn dissimilarities(&self, order: &[usize]) -> Vec<f32> {
        let (len, mut ranks) = (self.len, vec![0u16; self.len * self.len]);
        ranks.par_chunks_mut(len).with_min_len(32).enumerate().for_each(|(point, ranks)| {
            self.nearest(point, len).into_iter().zip(1..).for_each(|(other, rank)| ranks[other] = rank);
        });
        let (mut all, least) = (vec![0.0; len / 2 * len], LEAST_DISTANCE + ROOM_FOR_NAMES / len as f32);
        all.par_chunks_mut(len).with_min_len(32).enumerate().for_each(|(step, own)| {
            for ((own, &a), &b) in own.iter_mut().zip(order).zip(order.iter().cycle().skip(step + 1)) {
                let rank = (f32::from(ranks[a * len + b]) + f32::from(ranks[b * len + a])) / (2 * len) as f32;
                *own = (self.between(a, b) + least) * rank.sqrt();
            }
        });
        all
    }

    /// By stochastic descent with γ = −2 (Zheng, Pawar and Goodman, 2018). The places fill a square from 0 to 1.
    pub fn lay_out(&self) -> Vec<[f32; 2]> {
        let (len, mut random) = (self.len, ChaCha8Rng::seed_from_u64(1));
        if len < 2 {
            return vec![[0.5; 2]; len];
        }
        let (mut order, mut steps): (Vec<_>, Vec<_>) = ((0..len).collect(), (1..=len / 2).collect());
        order.shuffle(&mut random);
        let wanted = self.dissimilarities(&order);
        let (least, most) =
            wanted.iter().fold((f32::MAX, 0.0f32), |(least, most), &own| (least.min(own), most.max(own)));
        let mut places = [(); 2].map(|()| (0..len).map(|_| most * random.random::<f32>()).collect::<Vec<_>>());
        let mut moves = [(); 2].map(|()| vec![0.0; len]);
        for round in 0..ROUNDS {
            let rate = most * most * libm::powf(0.1 * (least / most).powi(2), round as f32 / (ROUNDS - 1) as f32);
            steps.shuffle(&mut random);
            for &step in &steps {
                relax(&mut places, step, &wanted[(step - 1) * len..][..len], rate, &mut moves);
            }
        }
        let spans =
            places.each_ref().map(|own| own.iter().fold((f32::MAX, f32::MIN), |(a, b), &own| (a.min(own), b.max(own))));
        let side = spans.iter().fold(f32::MIN_POSITIVE, |side, (low, high)| side.max(high - low));
        let mut all = vec![[0.0; 2]; len];
        for (at, &point) in order.iter().enumerate() {
            all[point] = [0, 1].map(|axis| 0.5 + (places[axis][at] - spans[axis].0.midpoint(spans[axis].1)) / side);
        }
        all
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_ring_of_points_is_laid_out_as_a_ring() {
        for len in [3, 8, 61, 200] {
            let angle = |a: usize, b: usize| (a as f32 - b as f32) * std::f32::consts::TAU / len as f32;
            let places = Distances::of_cosines(len, |a, b| angle(a, b).cos()).lay_out();
            for (point, own) in places.iter().enumerate() {
                let apart = |other: &usize| (places[*other][0] - own[0]).hypot(places[*other][1] - own[1]);
                let nearest =
                    (0..len).filter(|&other| other != point).min_by(|a, b| apart(a).total_cmp(&apart(b))).unwrap();
                assert!([1, len - 1].contains(&((nearest + len - point) % len)), "{point} of {len} is by {nearest}");
                assert!(own.iter().all(|place| (-1e-6..=1.000_001).contains(place)));
            }
        }
    }

    #[test]
    fn points_that_are_all_alike_have_different_places() {
        for len in [0, 1, 2, 30] {
            let mut places: Vec<_> = Distances::of_cosines(len, |_, _| 1.0)
                .lay_out()
                .iter()
                .map(|own| own.map(|at| (100.0 * at) as i32))
                .collect();
            places.sort_unstable();
            places.dedup();
            assert_eq!(places.len(), len);
        }
    }
}
