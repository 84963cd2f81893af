//! One user's scores.

use std::sync::Arc;

use super::{Blend, Record, damping};
use crate::error::Result;
use crate::kernel::{Scored, Top, row};
use crate::model::Model;
use crate::store::{Held, Source, first_values};

/// At least this many candidates are scored in full.
const CANDIDATES: usize = 384;
/// The items of highest sum, whose own pulls sharpen the others'.
const LEADERS: usize = 64;
/// Keeps a bound on a product above the product as it is rounded.
const ROUNDING: f32 = 1.001;
const NO_ITEM: u32 = u32::MAX;
/// Marks a sum for a moment.
const VISITED: f32 = -1.0;

pub(crate) struct Scorer<S = Arc<dyn Source + Send>> {
    record: Record,
    neighbours: Held<S, Scored>,
    vectors: Held<S, f32>,
    visitors: Vec<u32>,
    favours: Favours,
}

/// d^popularity, which for most items is looked up.
pub(super) struct Favours {
    exponent: f32,
    small: Vec<f32>,
}

impl Favours {
    pub fn new(exponent: f32) -> Self {
        Self { exponent, small: (0..4096).map(|visitors: u16| libm::powf(visitors.max(1).into(), exponent)).collect() }
    }
}

/// An item's three sums.
#[derive(Clone, Copy)]
pub(super) struct Candidate {
    pub item: u32,
    pub together: f32,
    pub indirect: f32,
    pub along: f32,
}

impl Candidate {
    /// Before the factor for popularity.
    #[inline]
    pub fn sum(&self, blend: &Blend) -> f32 {
        self.together - blend.sharpening * self.indirect + blend.projection * self.along
    }
}

#[derive(Clone, Copy)]
struct Sum {
    all: f32,
    /// The strongest pull, and whose it is.
    most: f32,
    from: u32,
}

impl Sum {
    const NONE: Self = Self { all: 0.0, most: 0.0, from: NO_ITEM };
}

/// What is known of the current user.
pub(crate) struct Room {
    sums: Vec<Sum>,
    /// Right only for the items that have a sum, since only those are cleared.
    indirect: Vec<f32>,
    /// The items that have one, in the first `len` places.
    reached: Vec<u32>,
    len: usize,
    /// The keys of those that the user pulls and has not visited, the leaders first.
    pulled: Vec<u64>,
    vector: Vec<f32>,
    /// For each item that has been scored, a little over the most that `along` can be for a user of length 1.
    reaches: Vec<f32>,
    spare: (Vec<Scored>, Vec<f32>),
}

impl Room {
    fn candidate(&self, item: u32, along: f32) -> Candidate {
        let Sum { all, from, .. } = self.sums[item as usize];
        // Only an item that the user pulls has anything to lose.
        let indirect = if from == NO_ITEM { 0.0 } else { self.indirect[item as usize] };
        Candidate { item, together: all, indirect, along }
    }
}

impl Scorer {
    /// Keeps up to `memory` of the model's tables at hand.
    pub fn of(model: &Model, record: &Record, memory: usize) -> Result<Self> {
        let stored = model.stored();
        let visitors = first_values(&*stored.file("visitors")?, record.items)?;
        Self::new(record.clone(), [stored.file("neighbours")?, stored.file("item_vectors")?], visitors, memory)
    }

    /// What a scorer takes besides its tables, and what each [`Room`] does.
    pub fn memory(record: &Record) -> [usize; 2] {
        [4 * record.items, 40 * record.items + (1 << 17)]
    }
}

impl<S: Source> Scorer<S> {
    pub(super) fn new(
        record: Record,
        [neighbours, vectors]: [S; 2],
        visitors: Vec<u32>,
        memory: usize,
    ) -> Result<Self> {
        // A user reads more vectors than rows of neighbours.
        let values = record.items * record.dimensions;
        let vectors = Held::new(vectors, values as u64, memory)?;
        let neighbours =
            Held::new(neighbours, (record.items * record.neighbours) as u64, memory.saturating_sub(4 * values))?;
        Ok(Self { favours: Favours::new(record.blend.popularity), record, neighbours, vectors, visitors })
    }

    pub fn room(&self) -> Room {
        let Record { items, dimensions, .. } = self.record;
        Room {
            sums: vec![Sum::NONE; items],
            indirect: vec![0.0; items],
            reached: vec![0; items + 1],
            len: 0,
            pulled: Vec::new(),
            vector: vec![0.0; dimensions],
            reaches: vec![0.0; items],
            spare: Default::default(),
        }
    }

    /// Turns to a user who has these items, ascending.
    pub fn begin(&self, visited: &[u32], room: &mut Room) -> Result<()> {
        let Record { items, dimensions, neighbours, .. } = self.record;
        room.reached[..std::mem::take(&mut room.len)].iter().for_each(|&item| room.sums[item as usize] = Sum::NONE);
        room.vector.fill(0.0);
        for (at, &item) in visited.iter().enumerate().take_while(|own| (*own.1 as usize) < items) {
            if let Some(&next) = visited.get(at + 1) {
                self.neighbours.will_need(next as usize * neighbours, neighbours);
                self.vectors.will_need(next as usize * dimensions, dimensions);
            }
            let near = self.neighbours.get(item as usize * neighbours, neighbours, &mut room.spare.0)?;
            for &Scored { id, score } in near.iter().take_while(|own| own.score > 0.0) {
                let sum = &mut room.sums[id as usize];
                room.reached[room.len] = id;
                room.len += usize::from(sum.from == NO_ITEM);
                let from = std::hint::select_unpredictable(score > sum.most, item, sum.from);
                *sum = Sum { all: sum.all + score, most: sum.most.max(score), from };
            }
            let own = self.vectors.get(item as usize * dimensions, dimensions, &mut room.spare.1)?;
            row::blend(&mut room.vector, 1.0, own, damping(self.visitors[item as usize] as usize));
        }
        visited
            .iter()
            .take_while(|&&item| (item as usize) < items)
            .for_each(|&item| room.sums[item as usize].most = VISITED);
        room.pulled.clear();
        let unvisited =
            room.reached[..room.len].iter().map(|&id| (id, room.sums[id as usize])).filter(|own| own.1.most != VISITED);
        room.pulled.extend(unvisited.map(|(id, sum)| Scored { id, score: sum.all }.key()));
        visited
            .iter()
            .take_while(|&&item| (item as usize) < items)
            .for_each(|&item| room.sums[item as usize].most = 0.0);
        // While the blend is being chosen, it has been tried on no user.
        if self.record.blend.sharpening == 0.0 && self.record.blend.users > 0 { Ok(()) } else { self.sharpen(room) }
    }

    fn sharpen(&self, room: &mut Room) -> Result<()> {
        let (neighbours, leaders) = (self.record.neighbours, LEADERS.min(room.pulled.len()));
        if leaders > 0 {
            room.pulled.select_nth_unstable(leaders - 1);
        }
        room.pulled[..leaders].sort_unstable();
        room.reached[..room.len].iter().for_each(|&item| room.indirect[item as usize] = 0.0);
        for (at, leader) in room.pulled[..leaders].iter().map(|&key| Scored::of_key(key)).enumerate() {
            room.pulled
                .get(at + 2)
                .inspect(|&&next| self.neighbours.will_need(next as u32 as usize * neighbours, neighbours));
            for &Scored { id, score } in
                self.neighbours.get(leader.id as usize * neighbours, neighbours, &mut room.spare.0)?
            {
                room.indirect[id as usize] += leader.score * score;
            }
        }
        Ok(())
    }

    fn candidate(&self, item: u32, room: &mut Room) -> Result<Candidate> {
        let dimensions = self.record.dimensions;
        let own = self.vectors.get(item as usize * dimensions, dimensions, &mut room.spare.1)?;
        let (root, reach) = ((self.visitors[item as usize] as f32).sqrt(), &mut room.reaches[item as usize]);
        if *reach == 0.0 {
            *reach = ROUNDING * row::dot(own, own).sqrt() * root;
        }
        let along = row::dot(own, &room.vector) * root;
        Ok(room.candidate(item, along))
    }

    /// The items most often seen with the user's that `permits` accepts, and then the most visited such.
    fn shortlist(&self, top: usize, permits: &dyn Fn(u32) -> bool, room: &mut Room) -> Vec<u32> {
        let wanted = CANDIDATES.max(2 * top);
        let (mut items, mut rest) = (Vec::with_capacity(wanted), &mut room.pulled[..]);
        while items.len() < wanted && !rest.is_empty() {
            let len = (wanted - items.len()).max(64).min(rest.len());
            rest.select_nth_unstable(len - 1);
            let best = rest.split_off_mut(..len).unwrap_or_default();
            items.extend(best.iter().map(|&key| key as u32).filter(|&item| permits(item)));
        }
        let is_new = |&item: &u32| room.sums[item as usize].from == NO_ITEM && permits(item);
        let lacking = wanted.saturating_sub(items.len());
        items.extend((0..self.record.items as u32).filter(is_new).take(lacking));
        items
    }

    pub(super) fn candidates(
        &self,
        top: usize,
        permits: &dyn Fn(u32) -> bool,
        room: &mut Room,
    ) -> Result<Vec<Candidate>> {
        let items = self.shortlist(top, permits, room);
        self.complete(&items, room)
    }

    fn complete(&self, items: &[u32], room: &mut Room) -> Result<Vec<Candidate>> {
        let dimensions = self.record.dimensions;
        let candidate = |(at, &item): (usize, &u32)| {
            items.get(at + 2).inspect(|&&next| self.vectors.will_need(next as usize * dimensions, dimensions));
            self.candidate(item, room)
        };
        items.iter().enumerate().map(candidate).collect()
    }

    pub(super) fn favour(&self, item: u32, favours: &Favours) -> f32 {
        let visitors = self.visitors[item as usize];
        favours.small.get(visitors as usize).copied().unwrap_or_else(|| libm::powf(visitors as f32, favours.exponent))
    }

    fn blended(&self, own: &Candidate) -> f32 {
        own.sum(&self.record.blend) * self.favour(own.item, &self.favours)
    }

    pub fn score(&self, item: u32, room: &mut Room) -> Result<f32> {
        if item as usize >= self.record.items {
            return Ok(0.0);
        }
        self.candidate(item, room).map(|own| self.blended(&own))
    }

    /// The best `top` of the items with a score over 0, each with the user's item that does most for it.
    pub fn best(
        &self,
        top: usize,
        permits: &dyn Fn(u32) -> bool,
        room: &mut Room,
    ) -> Result<Vec<(Scored, Option<u32>)>> {
        let mut best = Top::new(top, f32::MIN_POSITIVE);
        // The likeliest are scored first, and then only those whose vector, at its most, could bring them in.
        let (items, length) = (self.shortlist(top, permits, room), row::dot(&room.vector, &room.vector).sqrt());
        let bound = |&id: &u32| match room.reaches[id as usize] {
            0.0 => Scored { id, score: f32::INFINITY }.key(),
            reach => Scored { id, score: self.blended(&room.candidate(id, reach * length)) }.key(),
        };
        let mut bounds: Vec<_> = items.iter().map(bound).collect();
        let likeliest = (2 * top).min(bounds.len());
        (likeliest < bounds.len()).then(|| bounds.select_nth_unstable(likeliest));
        for part in <[_; 2]>::from(bounds.split_at(likeliest)) {
            let open = part.iter().map(|&key| Scored::of_key(key)).filter(|own| own.score >= best.bar());
            let items: Vec<_> = open.map(|own| own.id).collect();
            self.complete(&items, room)?.iter().for_each(|own| best.offer(own.item, self.blended(own)));
        }
        let because = |own: Scored| (own, Some(room.sums[own.id as usize].from).filter(|&from| from != NO_ITEM));
        Ok(best.into_sorted().map(because).collect())
    }
}
