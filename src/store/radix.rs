//! A stable, parallel radix sort. Ids are dense, so two passes sort millions of them.

use bytemuck::Pod;
use rayon::prelude::*;

/// More buckets than this, and their write positions no longer stay in the first-level cache.
const MOST_BITS: u32 = 11;
/// A thread's least share of a sort.
const LEAST_PIECE: usize = 1 << 15;

/// A record that is sorted by a number.
pub(crate) trait Keyed: Pod + Send + Sync {
    fn key(&self) -> u64;
}

/// A key and its values.
impl<const N: usize> Keyed for [u32; N] {
    #[inline]
    fn key(&self) -> u64 {
        self[0].into()
    }
}

/// A key and a value.
impl Keyed for [u64; 2] {
    #[inline]
    fn key(&self) -> u64 {
        self[0]
    }
}

/// Sorts `records`, with `spare` as working room, and returns whichever of the two holds the result.
pub(crate) fn sort<'a, T: Keyed>(records: &'a mut [T], spare: &'a mut [T]) -> &'a mut [T] {
    let (mut from, mut to) = (&mut *records, &mut spare[..]);
    to = &mut to[..from.len()];
    let piece = from.len().div_ceil(rayon::current_num_threads()).max(LEAST_PIECE);
    if from.is_sorted_by_key(T::key) {
        return from;
    }
    let widen = |(least, most): (u64, u64), (low, high): (u64, u64)| (least.min(low), most.max(high));
    let span = |piece: &[T]| piece.iter().map(|record| (record.key(), record.key())).fold((u64::MAX, 0), widen);
    let (least, most) = from.par_chunks(piece).map(span).reduce(|| (u64::MAX, 0), widen);
    let bits = u64::BITS - (most - least).leading_zeros();
    let step = bits.div_ceil(bits.div_ceil(MOST_BITS));
    for shift in (0..bits).step_by(step as usize) {
        distribute(from, to, piece, move |record| ((record.key() - least) >> shift) as usize & ((1 << step) - 1));
        std::mem::swap(&mut from, &mut to);
    }
    from
}

struct Target<T>(*mut T);

// SAFETY: `distribute` gives each thread its own positions to write.
unsafe impl<T: Send> Sync for Target<T> {}

fn distribute<T: Keyed>(from: &[T], to: &mut [T], piece: usize, bucket: impl Fn(&T) -> usize + Sync + Copy) {
    const BUCKETS: usize = 1 << MOST_BITS;
    assert_eq!(from.len(), to.len());
    let count = |piece: &[T]| {
        let mut counts = Box::new([0; BUCKETS]);
        piece.iter().for_each(|record| counts[bucket(record) % BUCKETS] += 1);
        counts
    };
    let mut positions: Vec<Box<[usize; BUCKETS]>> = from.par_chunks(piece).map(count).collect();
    let mut next = 0;
    for number in 0..BUCKETS {
        for counts in &mut positions {
            next += std::mem::replace(&mut counts[number], next);
        }
    }
    let target = &Target(to.as_mut_ptr());
    from.par_chunks(piece).zip(positions).for_each(|(piece, mut positions)| {
        let (target, bucket) = (target.0, bucket);
        for record in piece {
            let position = &mut positions[bucket(record) % BUCKETS];
            // SAFETY: the positions are running sums of the counts of these same records, under the same pure
            // function, so each index of `to` is given out exactly once.
            unsafe { target.add(*position).write(*record) };
            *position += 1;
        }
    });
}
