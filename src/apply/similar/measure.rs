//! The likeness of two items, from their visitors; or of two users, from their items.

use crate::model::together::{Pair, SMOOTHING};

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Measure {
    /// The cosine of the model's profiles or vectors
    #[value(alias = "profile")]
    Vector,
    /// The cosine of the data's rows or columns
    Cosine,
    /// Their correlation
    Pearson,
    /// The correlation times c / (c + 5), where the two share c
    Smoothed,
    /// Fisher's exact test: −ln of the chance of sharing so many or more
    Fisher,
}

/// Of one point's weights.
#[derive(Clone, Copy, Default)]
pub(super) struct Moments {
    pub sum: f64,
    pub squares: f64,
    pub cells: u32,
}

impl Moments {
    pub fn add(&mut self, weight: f32) {
        let weight = f64::from(weight);
        *self = Self { sum: self.sum + weight, squares: self.squares + weight * weight, cells: self.cells + 1 };
    }
}

pub(super) struct Measuring {
    measure: Measure,
    /// The length of each point's row or column.
    len: u32,
    /// ln n!, for Fisher's test.
    factorials: Vec<f64>,
}

impl Measuring {
    pub fn new(measure: Measure, len: u32) -> Self {
        let factorials =
            (0..=len).take_while(|_| measure == Measure::Fisher).map(|own| libm::lgamma(f64::from(own) + 1.0));
        Self { measure, len, factorials: factorials.collect() }
    }

    /// The score or, where that is plainly under `bar`, anything under it. A constant point is like no other.
    #[inline]
    pub fn score(&self, a: &Moments, b: &Moments, Pair { sum, shared }: Pair, bar: f64) -> f64 {
        let (len, ratio) = (
            f64::from(self.len),
            |above: f64, below: f64| if below > 0.0 { (above / below.sqrt()).min(1.0) } else { 0.0 },
        );
        let spread = |own: &Moments| {
            Some(own.squares - own.sum * own.sum / len).filter(|&left| left > 1e-13 * own.squares).unwrap_or(0.0)
        };
        let pearson = || ratio(sum - a.sum * b.sum / len, spread(a) * spread(b));
        match self.measure {
            Measure::Vector | Measure::Cosine => ratio(sum, a.squares * b.squares),
            Measure::Pearson => pearson(),
            Measure::Smoothed => pearson() * f64::from(shared) / (f64::from(shared) + SMOOTHING),
            Measure::Fisher => self.fisher([a.cells, b.cells, shared], bar),
        }
    }

    /// −ln P(X ≥ shared), where X is how many of `a` marked ones are among `b` that are drawn. The terms are summed
    /// from the largest, as parts of it, so the least probabilities keep their precision.
    fn fisher(&self, [a, b, shared]: [u32; 3], bar: f64) -> f64 {
        let ([len, a, b, shared], ln) = ([self.len, a, b, shared].map(|own| own as usize), &self.factorials);
        let ln_term = |at: usize| {
            ln[a] + ln[len - a] + ln[b] + ln[len - b]
                - ln[len]
                - ln[at]
                - ln[a - at]
                - ln[b - at]
                - ln[len + at - a - b]
        };
        // P(X = at + 1) / P(X = at)
        let step = |at: usize| ((a - at) * (b - at)) as f64 / ((at + 1) * (len + at + 1 - a - b)) as f64;
        let series = |ratios: &mut dyn Iterator<Item = f64>| {
            let terms = ratios.scan(1.0, |term, ratio| {
                *term *= ratio;
                Some(*term)
            });
            1.0 + terms.take_while(|&term| term > 1e-17).sum::<f64>()
        };
        let (least, most) = ((a + b).saturating_sub(len), -ln_term(shared));
        match shared {
            _ if shared == least || most < bar => 0.0,
            _ if shared * len > a * b => most - libm::log(series(&mut (shared..a.min(b)).map(step))),
            _ => -libm::log1p(
                -libm::exp(ln_term(shared - 1)) * series(&mut (least..shared - 1).rev().map(|at| step(at).recip())),
            ),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fisher_is_the_tail_of_the_hypergeometric_distribution() {
        let choose = |of: u32, some: u32| (0..some).fold(1.0, |ways, at| ways * f64::from(of - at) / f64::from(at + 1));
        for len in [1, 7, 40] {
            let measuring = Measuring::new(Measure::Fisher, len);
            for (a, b) in (1..=len).flat_map(|a| (1..=len).map(move |b| (a, b))) {
                for shared in (a + b).saturating_sub(len).max(1)..=a.min(b) {
                    let tail: f64 =
                        (shared..=a.min(b)).map(|at| choose(a, at) * choose(len - a, b - at) / choose(len, b)).sum();
                    let found = measuring.fisher([a, b, shared], 0.0);
                    assert!((found + tail.ln()).abs() < 1e-11, "{shared} of {a} and {b} in {len}: {found}");
                }
            }
        }
    }
}
