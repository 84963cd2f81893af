//! CLOPE's pass: each user in turn goes to the cluster where it adds most to the profit.
//!
//! The workers score a batch of users ahead, against the clusters as they stand. The users are then taken in order,
//! and each one's overlaps are corrected for the moves made since, so the outcome is that of one user at a time.

use rayon::prelude::*;

use super::Repulsion;
use super::clusters::{Choice, Clusters, NEW, NONE, Standing};
use super::index::{Entry, Index, Plan};
use crate::dataset::Rows;
use crate::error::Result;
use crate::job::Job;
use crate::kernel::overlap::GROUP;
use crate::store::{Folder, MIB};

/// The overlaps of a batch take no more than this, unless those of one user do.
const BATCH_MEMORY: usize = MIB;
const LARGEST_BATCH: usize = 512;
/// Scoring a user costs about as much for its items as for this many clusters.
const ITEMS_AS_CLUSTERS: usize = 1000;
/// Waking the workers costs about as much as scoring this many clusters, so a batch must have more.
const LEAST_WORK: usize = 50_000;
/// Correcting a user for one move costs about as much as scoring this many.
const MOVE_COST: usize = 250;
/// Users between two looks at the request to stop, and at the rate of moves.
const STRETCH: usize = 256;

/// A cluster that has changed since the batch was scored.
struct Change {
    cluster: u32,
    is_gain: bool,
    /// The place in `flipped` of the items that it has gained or lost.
    items: std::ops::Range<usize>,
}

pub(super) struct Engine {
    pub clusters: Clusters,
    pub index: Index,
    /// The share of recent users that moved.
    move_rate: f64,
    changes: Vec<Change>,
    flipped: Vec<u32>,
    overlaps: Vec<u32>,
    read: Vec<Entry>,
}

/// The number of values that two ascending lists share.
fn shared(mut a: &[u32], mut b: &[u32]) -> u32 {
    let mut count = 0;
    while let (Some(x), Some(y)) = (a.first(), b.first()) {
        count += u32::from(x == y);
        (a, b) = (&a[usize::from(x <= y)..], &b[usize::from(y <= x)..]);
    }
    count
}

impl Engine {
    /// Besides the rows and the lists of the index. A batch may move a chunk's cells twice.
    pub fn memory(items: usize, most_clusters: usize, most_cells: usize) -> usize {
        let overlaps = 2 * BATCH_MEMORY.max(4 * most_clusters);
        Clusters::memory(most_clusters, items) + Plan::least_memory(items, most_clusters) + overlaps + 8 * most_cells
    }

    pub fn new(
        repulsion: Repulsion,
        plan: Plan,
        [items, most_clusters]: [usize; 2],
        births: Vec<u64>,
        folder: &Folder,
    ) -> Result<Self> {
        let mut index = Index::new(plan, folder)?;
        index.cover(births.len())?;
        let (changes, flipped, overlaps, read) = Default::default();
        Ok(Self {
            clusters: Clusters::new(repulsion, items, most_clusters, births),
            index,
            move_rate: 1.0,
            changes,
            flipped,
            overlaps,
            read,
        })
    }

    /// Puts a user in a cluster, or takes it out.
    fn change(&mut self, items: &[u32], cluster: u32, is_gain: bool) -> Result<()> {
        let start = self.flipped.len();
        self.index.change(items, cluster, is_gain, &mut self.flipped)?;
        let (size, flips) = (items.len() as u32, (self.flipped.len() - start) as u32);
        if is_gain {
            self.clusters.add(cluster, size, flips)
        } else {
            self.clusters.remove(cluster, size, flips)
        }
        self.changes.push(Change { cluster, is_gain, items: start..self.flipped.len() });
        Ok(())
    }

    fn forget_changes(&mut self) {
        self.changes.clear();
        self.flipped.clear();
    }

    /// Puts users back where a checkpoint had them.
    pub fn restore(&mut self, rows: Rows, assigned: &[u32]) -> Result<()> {
        for ((items, _), &cluster) in rows.iter().zip(assigned).filter(|(_, cluster)| **cluster != NONE) {
            self.change(items, cluster, true)?;
            self.forget_changes();
        }
        Ok(())
    }

    /// Says whether the user has moved.
    fn follow(&mut self, choice: Choice, items: &[u32], own: &mut u32) -> Result<bool> {
        if choice.cluster == *own {
            return Ok(false);
        }
        if *own != NONE {
            self.change(items, *own, false)?;
        }
        *own = if choice.cluster == NEW { self.clusters.open() } else { choice.cluster };
        self.index.cover(self.clusters.padded_slots())?;
        self.change(items, *own, true).map(|()| true)
    }

    /// Finds a user's standing, with `overlaps` and `read` as working room.
    #[inline]
    pub fn standing<'a>(
        &self,
        items: &[u32],
        own: u32,
        overlaps: &'a mut [u32],
        read: &mut Vec<Entry>,
    ) -> Result<Standing<'a>> {
        let alone = self.index.overlaps(items, own, &mut overlaps[..self.clusters.padded_slots()], read)?;
        Ok(Standing { items: items.len() as u32, own, alone, overlaps })
    }

    /// Takes a chunk's users in order, and returns how many moved. A user with no item stays in no cluster.
    pub fn sweep(&mut self, rows: Rows, assigned: &mut [u32], job: &Job) -> Result<u64> {
        let (mut first, mut moves) = (0, 0);
        let (mut overlaps, mut read) = (std::mem::take(&mut self.overlaps), std::mem::take(&mut self.read));
        while first < rows.users() {
            job.stop_if_overdue()?;
            let batch = self.batch_len();
            let assigned = &mut assigned[first..rows.users().min(first + batch.unwrap_or(STRETCH))];
            let moved = match batch {
                Some(_) => self.sweep_ahead(rows, first, assigned, &mut overlaps, &mut read)?,
                None => self.sweep_in_turn(rows, first, assigned, &mut overlaps, &mut read)?,
            };
            let weight = (assigned.len() as f64 / (2 * STRETCH) as f64).min(1.0);
            self.move_rate += weight * (moved as f64 / assigned.len() as f64 - self.move_rate);
            (first, moves) = (first + assigned.len(), moves + moved);
        }
        (self.overlaps, self.read) = (overlaps, read);
        Ok(moves)
    }

    /// As many users as can be scored ahead before correcting them costs half of what that saves, if that is enough
    /// to be worth the workers' while.
    fn batch_len(&self) -> Option<usize> {
        let slots = self.clusters.padded_slots();
        let cost = ITEMS_AS_CLUSTERS + slots;
        let len = ((cost / MOVE_COST) as f64 / self.move_rate.max(1e-6)) as usize;
        let len = len.min(LARGEST_BATCH).min(BATCH_MEMORY / 4 / (slots + LARGEST_BATCH));
        let threads = rayon::current_num_threads();
        (threads > 1 && len > 1 && (len * cost >= LEAST_WORK || cfg!(test))).then_some(len)
    }

    fn sweep_in_turn(
        &mut self,
        rows: Rows,
        first: usize,
        assigned: &mut [u32],
        overlaps: &mut Vec<u32>,
        read: &mut Vec<Entry>,
    ) -> Result<u64> {
        let mut moves = 0;
        for (user, own) in (first..).zip(assigned).filter(|&(user, _)| !rows.cells_of(user).is_empty()) {
            if user + 1 < rows.users() {
                self.index.will_need(rows.row(user + 1).0);
            }
            overlaps.resize(self.clusters.padded_slots(), 0);
            let choice = self.clusters.choose(&self.standing(rows.row(user).0, *own, overlaps, read)?);
            moves += u64::from(self.follow(choice, rows.row(user).0, own)?);
            self.forget_changes();
        }
        Ok(moves)
    }

    fn sweep_ahead(
        &mut self,
        rows: Rows,
        first: usize,
        assigned: &mut [u32],
        overlaps: &mut Vec<u32>,
        read: &mut Vec<Entry>,
    ) -> Result<u64> {
        // Each user of the batch may found a cluster.
        let (slots, had_room) = (self.clusters.padded_slots(), self.clusters.has_room());
        let stride = slots + assigned.len().next_multiple_of(GROUP);
        overlaps.resize(stride * assigned.len(), 0);
        let score = |read: &mut Vec<Entry>, (at, (overlaps, &own)): (usize, (&mut [u32], &u32))| {
            if first + at + 1 < rows.users() {
                self.index.will_need(rows.row(first + at + 1).0);
            }
            let standing = self.standing(rows.row(first + at).0, own, overlaps, read)?;
            Ok((standing.items > 0).then(|| (self.clusters.choose(&standing), standing.alone)))
        };
        let scored = overlaps
            .par_chunks_mut(stride)
            .zip(&*assigned)
            .enumerate()
            .with_min_len(8.min(1 + 8 * ITEMS_AS_CLUSTERS / slots.max(1)));
        let scored: Vec<_> = scored.map_init(Vec::new, score).collect::<Result<_>>()?;

        let mut moves = 0;
        for (((user, own), overlaps), scored) in (first..).zip(assigned).zip(overlaps.chunks_mut(stride)).zip(scored) {
            let (Some((mut choice, alone)), (items, _)) = (scored, rows.row(user)) else { continue };
            let has_changed = |cluster: u32| self.changes.iter().any(|change| change.cluster == cluster);
            if has_changed(*own) {
                choice = self.clusters.choose(&self.standing(items, *own, overlaps, read)?);
            } else if !self.changes.is_empty() {
                overlaps[slots..self.clusters.padded_slots()].fill(0);
                for Change { cluster, is_gain, items: flipped } in &self.changes {
                    let (overlap, by) =
                        (&mut overlaps[*cluster as usize], shared(items, &self.flipped[flipped.clone()]));
                    *overlap = if *is_gain { *overlap + by } else { *overlap - by };
                }
                let standing = Standing { items: items.len() as u32, own: *own, alone, overlaps };
                choice = match has_changed(choice.cluster) || had_room != self.clusters.has_room() {
                    true => self.clusters.choose(&standing),
                    false => self
                        .changes
                        .iter()
                        .fold(choice, |choice, change| self.clusters.or_else(choice, change.cluster, &standing)),
                };
            }
            moves += u64::from(self.follow(choice, items, own)?);
        }
        self.forget_changes();
        Ok(moves)
    }
}
