//! What each item shares with every other, through its visitors; or each user, through its items. No table of all pairs
//! is made: one point's pairs are summed, the best are kept, and the sums are cleared.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use rayon::prelude::*;

use crate::dataset::{Matrix, Weigh};
use crate::error::Result;
use crate::job::Job;
use crate::store::{Draft, Folder, Held, MIB};
use crate::text::counted;

/// A correlation that rests on so few shared users counts for half.
pub(crate) const SMOOTHING: f64 = 5.0;
/// The results that wait together to be written.
const WAVE_RESULTS: usize = 1 << 16;
/// With fewer products than one for so many points, a look at every point costs more than it saves.
const SPARSE: usize = 4;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Pair {
    /// Of the products of the two points' weights.
    pub sum: f64,
    pub shared: u32,
}

/// One point's pairs.
pub(crate) struct Pairs {
    all: Vec<Pair>,
    /// Those that share anything, in the first `len` places.
    others: Vec<u32>,
    len: usize,
}

impl Pairs {
    pub fn memory(points: usize) -> usize {
        20 * points
    }

    pub fn new(points: usize) -> Self {
        Self { all: vec![Pair::default(); points], others: vec![0; points + 1], len: 0 }
    }

    #[inline]
    pub fn add(&mut self, other: u32, product: f64) {
        let pair = &mut self.all[other as usize];
        self.others[self.len] = other;
        self.len += usize::from(pair.shared == 0);
        *pair = Pair { sum: pair.sum + product, shared: pair.shared + 1 };
    }

    /// Adds a row's cells, each times `weight`, without listing their points. [`list`](Self::list) must follow.
    #[inline]
    fn add_unlisted(&mut self, cells: &[[u32; 2]], weight: f64) {
        for &[other, bits] in cells {
            let pair = &mut self.all[other as usize];
            *pair = Pair { sum: pair.sum + weight * f64::from(f32::from_bits(bits)), shared: pair.shared + 1 };
        }
    }

    fn list(&mut self) {
        for (other, pair) in (0..).zip(&self.all) {
            self.others[self.len] = other;
            self.len += usize::from(pair.shared > 0);
        }
    }

    pub fn get(&self, other: u32) -> Pair {
        self.all[other as usize]
    }

    /// All but the `point` itself.
    pub fn besides(&self, point: u32) -> impl Iterator<Item = (u32, Pair)> {
        self.others[..self.len].iter().filter(move |&&other| other != point).map(|&other| (other, self.get(other)))
    }

    fn clear(&mut self) {
        self.others[..std::mem::take(&mut self.len)]
            .iter()
            .for_each(|&other| self.all[other as usize] = Pair::default());
    }
}

/// The rows that points are joined through, for reading in any order.
pub(crate) struct Together {
    starts: Vec<u64>,
    /// A point, and the bits of its weight.
    cells: Held<Box<Draft>, [u32; 2]>,
    rooms: Vec<Pairs>,
}

impl Together {
    /// The least memory, where `scanned` is what reading a chunk of either side takes.
    pub fn memory(rows: usize, points: usize, scanned: usize) -> usize {
        8 * rows + Pairs::memory(points) + 2 * scanned + 4 * MIB
    }

    /// `through` has a column for each of so many points. A cell that weighs nothing is left out. `held` is the memory
    /// that the caller takes meanwhile.
    pub fn new(
        through: Matrix,
        weigh: &dyn Weigh,
        [points, held]: [usize; 2],
        folder: &Folder,
        job: &Job,
    ) -> Result<Self> {
        let least = held + Self::memory(through.users() as usize, points, through.scan_memory());
        let room = job.memory.after(least, || format!("comparing {}", counted(points as u64, "point")))?;
        let (mut file, mut starts) = (folder.draft()?, Vec::with_capacity(through.users() as usize + 1));
        let (mut weights, mut cells) = (Vec::new(), Vec::new());
        starts.push(0);
        through.scan(0, |_, rows| {
            for row in rows.iter() {
                weigh.of_row(row, &mut weights);
                cells.clear();
                cells.extend(
                    row.0
                        .iter()
                        .zip(&weights)
                        .filter(|own| *own.1 != 0.0)
                        .map(|(&point, weight)| [point, weight.to_bits()]),
                );
                file.append(&cells)?;
                starts.push(file.len() / 8);
            }
            job.stop_if_asked()
        })?;
        let each = Pairs::memory(points) + 8 * through.most_cells() + 1;
        let more = (room / 2 / each).min(rayon::current_num_threads() - 1);
        let (len, rooms) = (file.len() / 8, (0..=more).map(|_| Pairs::new(points)).collect());
        Ok(Self { starts, cells: Held::new(Box::new(file), len, (room - more * each).saturating_sub(2 * MIB))?, rooms })
    }

    /// Takes each row of `points` from the one numbered `from`. `pick` makes up to `most` results of its pairs, and `take`
    /// is given those of some points at a time, in order.
    pub fn for_each<T: Send>(
        &mut self,
        (points, weigh, from): (Matrix, &dyn Weigh, u32),
        (most, pick): (usize, impl Fn(u32, &Pairs) -> T + Sync),
        job: &Job,
        mut take: impl FnMut(u32, Vec<T>) -> Result<()>,
    ) -> Result<()> {
        let Self { starts, cells, rooms } = self;
        let range =
            |row: u32| (starts[row as usize] as usize, (starts[row as usize + 1] - starts[row as usize]) as usize);
        points.scan(from, |first, rows| {
            let step = WAVE_RESULTS.div_ceil(most.max(1));
            for start in (from.saturating_sub(first) as usize..rows.users()).step_by(step) {
                let (next, end) = (AtomicUsize::new(start), rows.users().min(start + step));
                let work = |pairs: &mut Pairs| {
                    let (mut found, mut weights, mut spare) = (Vec::new(), Vec::new(), Vec::new());
                    for at in std::iter::repeat_with(|| next.fetch_add(1, Relaxed)).take_while(|&at| at < end) {
                        let through = rows.row(at).0;
                        weigh.of_row(rows.row(at), &mut weights);
                        // Listing the points as they are met makes each step wait for the last one's miss in the cache.
                        let is_dense =
                            through.iter().map(|&row| range(row).1).sum::<usize>() > pairs.all.len() / SPARSE;
                        for (cell, (&row, &weight)) in through.iter().zip(&weights).enumerate() {
                            through
                                .get(cell + 3)
                                .map(|&coming| range(coming))
                                .inspect(|&(first, len)| cells.will_need(first, len));
                            let (first, len) = range(row);
                            let (own, weight) = (cells.get(first, len, &mut spare)?, f64::from(weight));
                            match is_dense {
                                true => pairs.add_unlisted(own, weight),
                                false => own.iter().for_each(|&[other, bits]| {
                                    pairs.add(other, weight * f64::from(f32::from_bits(bits)))
                                }),
                            }
                        }
                        is_dense.then(|| pairs.list());
                        found.push((at, pick(first + at as u32, pairs)));
                        pairs.clear();
                        job.stop_if_overdue()?;
                    }
                    Ok(found)
                };
                let parts = rooms.par_iter_mut().with_max_len(1).map(work).collect::<Result<Vec<_>>>()?;
                let mut found: Vec<_> = parts.into_iter().flatten().collect();
                found.sort_unstable_by_key(|own| own.0);
                job.watch.reached(u64::from(first) + end as u64);
                take(first + start as u32, found.into_iter().map(|own| own.1).collect())?;
            }
            Ok(())
        })
    }
}
