//! The size and the shape of each cluster, and what a user would add to its profit.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::Repulsion;
use crate::kernel::overlap::{Bounds, GROUP, offer_clusters};

/// In place of a cluster: the user is in none.
pub(super) const NONE: u32 = u32::MAX;
/// And as a choice: one of its own.
pub(super) const NEW: u32 = u32::MAX - 1;
/// The bounds are raised by this part, which is far more than rounding can take from them.
const MARGIN: f64 = 1e-11;

/// N, S and W of the paper.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Cluster {
    pub users: u32,
    /// The items of all its users, counted once for each.
    pub occurrences: u64,
    /// Its distinct items.
    pub width: u32,
}

impl Cluster {
    /// What a user with so many `items` adds by joining, where the cluster has `shared` of them already.
    pub(in crate::model) fn gain(&self, items: u32, shared: u32, repulsion: Repulsion) -> f64 {
        let (users, occurrences) = (f64::from(self.users), self.occurrences as f64);
        let over = |width: u32| libm::pow(width.into(), -repulsion.get());
        (occurrences + f64::from(items)) * (users + 1.0) * over(self.width + items - shared)
            - occurrences * users * over(self.width)
    }

    /// The mean height of its histogram.
    pub fn height(&self) -> f64 {
        self.occurrences as f64 / f64::from(self.width)
    }
}

/// Where a user would go.
#[derive(Clone, Copy, Debug)]
pub(super) struct Choice {
    pub cluster: u32,
    gain: f64,
    /// The lower wins a tie: the user's own cluster, then the oldest, and last a new one.
    precedence: u64,
}

/// A user, as a choice needs it.
#[derive(Clone, Copy)]
pub(super) struct Standing<'a> {
    pub items: u32,
    pub own: u32,
    /// Its items that no other user of its cluster has.
    pub alone: u32,
    /// Its items that each cluster has.
    pub overlaps: &'a [u32],
}

/// A cluster is known by its slot, which a later one takes over once it is empty.
pub(super) struct Clusters {
    repulsion: f64,
    /// W^r for every width.
    powers: Vec<f64>,
    most: usize,
    shapes: Vec<Cluster>,
    /// Their order of creation, from 1.
    pub births: Vec<u64>,
    last_birth: u64,
    bounds: Vec<Bounds>,
    empty: BTreeSet<u32>,
}

impl Clusters {
    /// Each list may have grown to twice its length.
    pub fn memory(most: usize, items: usize) -> usize {
        8 * items + 2 * most * (size_of::<Cluster>() + 8 + size_of::<Bounds>() / GROUP)
    }

    /// The slots of `births` begin empty.
    pub fn new(repulsion: Repulsion, items: usize, most: usize, births: Vec<u64>) -> Self {
        let (repulsion, slots) = (repulsion.get(), births.len());
        Self {
            repulsion,
            powers: (0..=items).map(|width| libm::pow(width as f64, repulsion)).collect(),
            most,
            shapes: vec![Cluster::default(); slots],
            last_birth: births.iter().copied().max().unwrap_or(0),
            births,
            bounds: vec![Bounds::EMPTY; slots.div_ceil(GROUP)],
            empty: (0..slots as u32).collect(),
        }
    }

    pub fn len(&self) -> usize {
        self.shapes.len() - self.empty.len()
    }

    pub fn has_room(&self) -> bool {
        self.len() < self.most
    }

    /// The length that a list of overlaps must have.
    pub fn padded_slots(&self) -> usize {
        GROUP * self.bounds.len()
    }

    /// The slots in use, largest first and then oldest.
    pub fn by_size(&self) -> Vec<u32> {
        let mut slots: Vec<_> = (0..self.shapes.len() as u32).filter(|&slot| self.shape(slot).users > 0).collect();
        slots.sort_unstable_by_key(|&slot| (std::cmp::Reverse(self.shape(slot).users), self.births[slot as usize]));
        slots
    }

    pub fn shape(&self, slot: u32) -> Cluster {
        self.shapes[slot as usize]
    }

    /// S·N / W^r.
    #[inline]
    fn term(&self, Cluster { users, occurrences, width }: Cluster) -> f64 {
        if users == 0 { 0.0 } else { occurrences as f64 * f64::from(users) / self.powers[width as usize] }
    }

    pub fn profit(&self) -> f64 {
        let users: f64 = self.shapes.iter().map(|shape| f64::from(shape.users)).sum();
        self.shapes.iter().map(|&shape| self.term(shape)).sum::<f64>() / users
    }

    /// Of adding a user of `items`, of which `new` are not yet in a cluster of this shape.
    #[inline]
    fn gain(&self, shape: Cluster, items: u32, new: u32) -> f64 {
        self.term(shape.with(items, new)) - self.term(shape)
    }

    /// The better of a choice and a cluster other than the user's own.
    #[inline]
    pub fn or_else(&self, choice: Choice, slot: u32, user: &Standing) -> Choice {
        let shape = self.shape(slot);
        if slot == user.own || shape.users == 0 {
            return choice;
        }
        let (gain, precedence) =
            (self.gain(shape, user.items, user.items - user.overlaps[slot as usize]), self.births[slot as usize]);
        let is_better = gain > choice.gain || (gain == choice.gain && precedence < choice.precedence);
        if is_better { Choice { cluster: slot, gain, precedence } } else { choice }
    }

    /// The user is taken out of its cluster before any is scored.
    #[inline]
    pub fn choose(&self, user: &Standing) -> Choice {
        let mut choice = Choice { cluster: NONE, gain: f64::MIN, precedence: u64::MAX };
        if user.own != NONE {
            let gain = self.gain(self.shape(user.own).without(user.items, user.alone), user.items, user.alone);
            choice = Choice { cluster: user.own, gain, precedence: 0 };
        }
        let by_itself = self.gain(Cluster::default(), user.items, user.items);
        if self.has_room() && by_itself > choice.gain {
            choice = Choice { cluster: NEW, gain: by_itself, precedence: u64::MAX };
        }
        offer_clusters(&self.bounds, user.overlaps, user.items, choice.gain.max(-1e200), |slot| {
            choice = if slot < self.shapes.len() { self.or_else(choice, slot as u32, user) } else { choice };
            choice.gain.max(-1e200)
        });
        choice
    }

    /// For a user who is in no cluster and founds none: the best of those `slots` that have an item of its.
    pub fn choose_among(&self, slots: &[u32], user: &Standing) -> u32 {
        let sharing = slots.iter().filter(|&&slot| user.overlaps[slot as usize] > 0);
        sharing
            .fold(Choice { cluster: NONE, gain: f64::MIN, precedence: u64::MAX }, |choice, &slot| {
                self.or_else(choice, slot, user)
            })
            .cluster
    }

    /// The slot for a new cluster.
    pub fn open(&mut self) -> u32 {
        let slot = self.empty.first().copied().unwrap_or_else(|| {
            self.shapes.push(Cluster::default());
            self.births.push(0);
            self.bounds.resize(self.shapes.len().div_ceil(GROUP), Bounds::EMPTY);
            self.shapes.len() as u32 - 1
        });
        self.last_birth += 1;
        self.births[slot as usize] = self.last_birth;
        slot
    }

    pub fn add(&mut self, slot: u32, items: u32, new: u32) {
        if self.shape(slot).users == 0 {
            self.empty.remove(&slot);
        }
        self.set(slot, self.shape(slot).with(items, new));
    }

    pub fn remove(&mut self, slot: u32, items: u32, alone: u32) {
        self.set(slot, self.shape(slot).without(items, alone));
        if self.shape(slot).users == 0 {
            self.empty.insert(slot);
        }
    }

    fn set(&mut self, slot: u32, shape: Cluster) {
        let (profit, power) = (self.term(shape), self.powers[shape.width as usize]);
        let (own, at) = (&mut self.bounds[slot as usize / GROUP], slot as usize % GROUP);
        let step = (1.0 + MARGIN) * f64::from(shape.users + 1) / power;
        (own.base[at], own.step[at], own.spread[at], own.profit[at]) = match shape.users {
            0 => (f64::NEG_INFINITY, 0.0, 0.0, 0.0),
            _ => (
                step * shape.occurrences as f64,
                step,
                self.repulsion / f64::from(shape.width),
                (1.0 - MARGIN) * profit,
            ),
        };
        self.shapes[slot as usize] = shape;
    }
}

impl Cluster {
    #[inline]
    fn with(self, items: u32, new: u32) -> Self {
        Self { users: self.users + 1, occurrences: self.occurrences + u64::from(items), width: self.width + new }
    }

    #[inline]
    fn without(self, items: u32, alone: u32) -> Self {
        Self { users: self.users - 1, occurrences: self.occurrences - u64::from(items), width: self.width - alone }
    }
}
