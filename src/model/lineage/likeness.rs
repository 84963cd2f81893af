//! Matching the topics of two models, by what sets each apart.
//!
//! An item's excess in a topic is e = P(item | topic) − P(item). What b keeps of a is Σ √(e_a · e_b) / Σ e_a, over a's
//! telling items, and their likeness is the geometric mean of that in both directions. It is 1 for the same topic, about
//! 0.7 for one half of it, and near 0 for two that share only what everybody visits. Its cost does not grow with the items.

use rayon::prelude::*;

use super::sides::{FADED, Side};
use crate::dataset::names::{ABSENT, JOINING_MEMORY};
use crate::error::Result;
use crate::job::Job;
use crate::kernel::{Scored, Top};
use crate::model::{Segment, TellingItem};
use crate::store::{Draft, Folder, MIB, value_at};

/// A segment lives on in one that is this like it.
const LEAST_LIKENESS: f32 = 1.0 / 3.0;
/// A segment with no match is still akin to one that keeps this much of it.
const LEAST_KINSHIP: f32 = 0.2;
/// Items come and go, so those that the other side lacks are passed over, until only this part of the excess is left.
const LEAST_KNOWN: f32 = 1.0 / 3.0;
/// A little less than all of P(item) is taken off, so that a topic which is like the whole has an excess too.
const USUAL: f32 = 0.99;
const CANDIDATES: usize = 8;

impl TellingItem {
    pub(super) fn excess(self) -> f32 {
        (self.probability * (1.0 - USUAL / self.lift)).max(0.0)
    }
}

/// Segments go by their places here. Each array has the old side, and then the new.
pub(super) struct Matching {
    /// For each segment, the same one on the other side.
    pub partners: [Vec<Option<usize>>; 2],
    /// For one with no partner whose interest is on the other side too: the segment that has most of it.
    pub relatives: [Vec<Option<usize>>; 2],
    /// For each segment, those that keep most of it, with how much.
    keepers: [Vec<Vec<Scored>>; 2],
    /// For each segment, the part of its excess that was not passed over.
    counted: [Vec<f32>; 2],
}

/// The memory for the joins of a comparison, or a refusal.
pub(super) fn room(segments: usize, job: &Job) -> Result<usize> {
    let held = 2048 * segments + 2 * MIB;
    Ok(JOINING_MEMORY + job.memory.after(JOINING_MEMORY + held, || "comparing these segments".into())?)
}

/// `ids` are those of `own`'s items on the `other` side.
fn keepers(own: &Side, other: &Side, ids: &Draft, job: &Job) -> Result<(Vec<Vec<Scored>>, Vec<f32>)> {
    let (places, mut scales) = (other.places(), vec![0.0; other.segments.len()]);
    other.segments.iter().for_each(|segment| scales[segment.column] = segment.weight.recip() as f32);
    let of_segment = |segment: &Segment| {
        let (mut sums, mut weights) = (vec![0.0; scales.len()], vec![0.0; scales.len()]);
        let (mut all, mut known) = (f32::MIN_POSITIVE, 0.0f32);
        for telling in own.telling(segment)? {
            let (excess, id) = (telling.excess(), value_at(ids, telling.item)?);
            all += excess;
            if id != ABSENT {
                known += excess;
                other.topics.read_row(id, &mut weights)?;
                let usual = USUAL * (crate::dataset::sum(&weights) / other.weight) as f32;
                for ((sum, weight), scale) in sums.iter_mut().zip(&weights).zip(&scales) {
                    *sum += (excess * (weight * scale - usual).max(0.0)).sqrt();
                }
            }
        }
        let (mut best, counted) = (Top::new(CANDIDATES, f32::MIN_POSITIVE), known.max(LEAST_KNOWN * all));
        places.iter().zip(sums).for_each(|(&place, sum)| best.offer(place, sum / counted));
        job.stop_if_overdue().map(|()| (best.into_sorted().collect::<Vec<_>>(), counted / all))
    };
    own.segments.par_iter().map(of_segment).collect()
}

impl Matching {
    /// The pairs that are `certain` come first, and then the others by falling likeness.
    pub fn of(sides: [&Side; 2], certain: &[[usize; 2]], folder: &Folder, job: &Job) -> Result<Self> {
        let ([old, new], lens) = (sides, sides.map(|side| side.segments.len()));
        let ids = old.popularity.items.ids_with(new.popularity.items, room(lens[0] + lens[1], job)?, folder, job)?;
        let (a, b) = (keepers(old, new, &ids[0], job)?, keepers(new, old, &ids[1], job)?);
        let (partners, relatives) = (lens.map(|len| vec![None; len]), Default::default());
        let mut own = Self { partners, relatives, keepers: [a.0, b.0], counted: [a.1, b.1] };

        let candidates =
            own.keepers[0].iter().enumerate().flat_map(|(a, all)| all.iter().map(move |b| [a, b.id as usize]));
        let mut pairs: Vec<_> = candidates.filter(|&pair| own.likeness(pair) >= LEAST_LIKENESS).collect();
        // What is kept can pass 1, so of two near copies the other may seem the better. A topic is most like itself.
        let closeness = |pair: [usize; 2]| own.kept(pair).map(|kept| kept.min(kept.recip())).iter().product::<f32>();
        pairs.sort_by(|&a, &b| closeness(b).total_cmp(&closeness(a)));
        for &[a, b] in certain.iter().chain(&pairs) {
            if own.partners[0][a].is_none() && own.partners[1][b].is_none() {
                (own.partners[0][a], own.partners[1][b]) = (Some(b), Some(a));
            }
        }

        for (at, side) in sides.into_iter().enumerate() {
            let levels = side.levels(&sides[1 - at].popularity, &ids[at])?;
            let relative = |place: usize| {
                // The bar is higher than that of a fit, so that what a fit took for dead is reported so.
                let persists = side.standing(place, levels.as_ref()?[place]) >= 1.5 * FADED;
                let best = own.keepers[at][place].first().filter(|best| persists && best.score >= LEAST_KINSHIP);
                best.filter(|_| own.partners[at][place].is_none()).map(|best| best.id as usize)
            };
            own.relatives[at] = (0..lens[at]).map(relative).collect();
        }
        Ok(own)
    }

    /// What each of an old and a new segment keeps of the other.
    fn kept(&self, pair: [usize; 2]) -> [f32; 2] {
        let kept = |at: usize| self.keepers[at][pair[at]].iter().find(|own| own.id as usize == pair[1 - at]);
        [0, 1].map(|at| kept(at).map_or(0.0, |own| own.score))
    }

    fn likeness(&self, pair: [usize; 2]) -> f32 {
        self.kept(pair).iter().product::<f32>().sqrt().min(1.0)
    }

    /// Here the items that have come or gone count too.
    pub fn drift(&self, pair: [usize; 2]) -> f32 {
        1.0 - self.likeness(pair) * (self.counted[0][pair[0]] * self.counted[1][pair[1]]).sqrt()
    }
}
