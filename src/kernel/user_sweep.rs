//! The user sweep: for each user, a sum over its cells of the items' rows. It is A·X, or the θ half of EM.

use rayon::prelude::*;

use super::LANES;
use super::gather::{self, Run};
use crate::error::Result;
use crate::store::{Pages, prefetch_to_write};

/// Users in a task: enough to dwarf the cost of scheduling, few enough that threads finish together.
const TASK_USERS: usize = 32;

/// A chunk's cells, user by user. A slot is the place of an item's row among the tiles, and ascends within a user.
#[derive(Clone, Copy)]
pub(crate) struct Cells<'a> {
    /// One more than there are users.
    pub starts: &'a [u32],
    pub slots: &'a [u32],
    pub weights: &'a [f32],
}

impl Cells<'_> {
    pub fn users(&self) -> usize {
        self.starts.len() - 1
    }

    pub fn of(&self, user: usize) -> std::ops::Range<usize> {
        self.starts[user] as usize..self.starts[user + 1] as usize
    }
}

/// The rows of a range of slots.
#[derive(Clone, Copy)]
pub(crate) struct Tile<'a> {
    pub first: u32,
    pub rows: &'a [f32],
}

impl<'a> Tile<'a> {
    pub fn row(&self, slot: u32, stride: usize) -> &'a [f32] {
        &self.rows[(slot - self.first) as usize * stride..][..stride]
    }

    /// The part of a user's cells whose slots are in the tile.
    pub fn within(&self, stride: usize, slots: &[u32], cells: std::ops::Range<usize>) -> std::ops::Range<usize> {
        let own = &slots[cells.clone()];
        let before = |limit: usize| match limit {
            0 => cells.start,
            _ => cells.start + own.partition_point(|&slot| (slot as usize) < limit),
        };
        before(self.first as usize)..before(self.first as usize + self.rows.len() / stride)
    }
}

/// The rows of all a chunk's slots, in ascending tiles, of which only some may be in memory at a time.
pub(crate) trait ItemRows {
    fn turns(&self) -> usize;
    fn with_turn(&self, turn: usize, sweep: &mut dyn FnMut(&[Tile])) -> Result<()>;
}

/// What each cell's row is multiplied by.
#[derive(Clone, Copy)]
pub(crate) enum Weighing {
    /// The cell's weight.
    Plain,
    /// The cell's ratio: weight / (probe · row).
    Ratio,
    /// The same, without the terms of probe · row that are under this part of the largest.
    Trimmed(f32),
}

/// What a method does for one user, around the sum. `state` is the user's row of a table that the method keeps;
/// `probe` is the row that ratios are taken against, and that the item sweep then adds up.
pub(crate) trait UserStep: Sync {
    fn weighing(&self) -> Weighing;

    fn begin(&self, user: usize, state: &mut [f32], probe: &mut [f32]);

    /// Takes the sums of round 0, 1, ..., and says whether the user wants another round.
    fn end(&self, user: usize, round: u32, state: &mut [f32], probe: &mut [f32], sums: &[f32]) -> bool;
}

/// The arrays of one chunk's sweep, kept from chunk to chunk.
pub(crate) struct UserRoom {
    stride: usize,
    pub probes: Pages<f32>,
    pub ratios: Pages<f32>,
    /// Sums on their way from one turn to the next. A sweep of one turn uses a row for each task.
    carried: Pages<f32>,
    active: Vec<bool>,
}

struct Task<'a> {
    first_user: usize,
    states: &'a mut [f32],
    probes: &'a mut [f32],
    ratios: &'a mut [f32],
    carried: &'a mut [f32],
    active: &'a mut [bool],
}

/// Where a sweep has got to.
#[derive(Clone, Copy)]
struct Turn {
    round: u32,
    is_first: bool,
    is_last: bool,
}

impl UserRoom {
    pub fn new(users: usize, cells: usize, stride: usize) -> Result<Self> {
        let rows = || Pages::zeroed(users * stride);
        Ok(Self { stride, probes: rows()?, ratios: Pages::zeroed(cells)?, carried: rows()?, active: Vec::new() })
    }

    pub fn sweep(&mut self, cells: Cells, rows: &dyn ItemRows, states: &mut [f32], step: &impl UserStep) -> Result<()> {
        let (turns, stride) = (rows.turns(), self.stride);
        self.active.clear();
        self.active.resize(cells.users(), true);
        for round in 0.. {
            for number in 0..turns {
                let turn = Turn { round, is_first: number == 0, is_last: number + 1 == turns };
                rows.with_turn(number, &mut |tiles| {
                    let tasks = self.tasks(cells, states, if turns == 1 { 1 } else { TASK_USERS });
                    tasks.into_par_iter().with_max_len(1).for_each(|task| task.run(cells, tiles, stride, turn, step));
                })?;
            }
            if !self.active.contains(&true) {
                break;
            }
        }
        Ok(())
    }

    fn tasks<'a>(&'a mut self, cells: Cells, states: &'a mut [f32], carried_rows: usize) -> Vec<Task<'a>> {
        let rows = TASK_USERS * self.stride;
        let tables = states.chunks_mut(rows).zip(self.probes.chunks_mut(rows));
        let parts =
            tables.zip(self.carried.chunks_mut(carried_rows * self.stride)).zip(self.active.chunks_mut(TASK_USERS));
        let mut rest = &mut self.ratios[..];
        let task = |(number, (((states, probes), carried), active)): (usize, (_, &'a mut [bool]))| {
            let first_user = number * TASK_USERS;
            let len = cells.starts[first_user + active.len()] - cells.starts[first_user];
            let ratios = rest.split_off_mut(..len as usize).expect("the room was made for the largest chunk");
            Task { first_user, states, probes, ratios, carried, active }
        };
        parts.enumerate().map(task).collect()
    }
}

impl Task<'_> {
    fn run(self, cells: Cells, tiles: &[Tile], stride: usize, turn: Turn, step: &impl UserStep) {
        let is_whole = turn.is_first && turn.is_last;
        let first_cell = cells.starts[self.first_user] as usize;
        let mut parts = Vec::new();
        let rows = self.states.chunks_mut(stride).zip(self.probes.chunks_mut(stride));
        for (index, ((state, probe), active)) in rows.zip(self.active).enumerate() {
            let user = self.first_user + index;
            let sums = &mut self.carried[if is_whole { 0 } else { index * stride }..][..stride];
            if turn.is_first && turn.round == 0 {
                // The last item sweep left these in other threads' caches, and taking them back is slow.
                for at in (2 * stride..3 * stride).step_by(LANES) {
                    prefetch_to_write(state, at);
                    prefetch_to_write(probe, at);
                }
                cells
                    .of(user)
                    .step_by(LANES)
                    .for_each(|cell| prefetch_to_write(self.ratios, cell - first_cell + 4 * LANES));
                step.begin(user, state, probe);
            }
            // With every row at hand, a user takes all its rounds at once, while its rows are in cache.
            let mut round = turn.round;
            parts.clear();
            parts.extend(tiles.iter().map(|&tile| match is_whole && tiles.len() == 1 {
                true => cells.of(user),
                false => tile.within(stride, cells.slots, cells.of(user)),
            }));
            while *active {
                if turn.is_first {
                    sums.fill(0.0);
                }
                for (&tile, own) in tiles.iter().zip(&parts) {
                    let coming = if round == turn.round { &cells.slots[own.start..] } else { &[] };
                    let run =
                        Run { tile, slots: &cells.slots[own.clone()], weights: &cells.weights[own.start..], coming };
                    let ratios = &mut self.ratios[own.start - first_cell..own.end - first_cell];
                    match step.weighing() {
                        _ if own.is_empty() => {}
                        Weighing::Plain => gather::add_weighted(run, sums),
                        Weighing::Ratio => gather::add_explained(run, probe, ratios, sums),
                        Weighing::Trimmed(part) => gather::add_trimmed(run, probe, part, ratios, sums),
                    }
                }
                if turn.is_last {
                    *active = step.end(user, round, state, probe, sums);
                }
                if !is_whole {
                    break;
                }
                round += 1;
            }
        }
    }
}
