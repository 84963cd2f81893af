//! What several events of one user and item add up to.

use super::batch::Event;
use crate::dataset::Aggregate;

/// A net sum this far below its last term is what rounding has left of zero, as in 0.1 + 0.2 − 0.3.
const ROUNDING: f64 = 1e-12;

/// Puts an event's time beside its count, in the same eight bytes, for [`Aggregate::Last`]. A cell is an `f32` anyway.
#[inline]
pub(super) fn dated(count: f64, second: u32) -> f64 {
    f64::from_bits(u64::from(second) << 32 | u64::from((count as f32).to_bits()))
}

/// Some counts of one cell, combined in the order of the input.
#[derive(Clone, Copy)]
pub(super) struct Combined {
    aggregate: Aggregate,
    value: f64,
    events: f64,
}

impl Combined {
    #[inline]
    fn and(self, count: f64) -> Self {
        let Self { aggregate, value, events } = self;
        let value = match aggregate {
            Aggregate::Sum => value + count,
            Aggregate::Net if (value + count).abs() < ROUNDING * count.abs() => 0.0,
            Aggregate::Net => value + count,
            Aggregate::Max => value.max(count),
            Aggregate::Mean if count < 0.0 => return Self { events: events - count, ..self },
            Aggregate::Mean => value + count,
            Aggregate::Last if count.to_bits() >> 32 >= value.to_bits() >> 32 => count,
            Aggregate::Last => value,
        };
        Self { aggregate, value, events: events + 1.0 }
    }

    /// Counts that can stand for all these, before any that follow. For a mean, one below zero is so many more events.
    pub fn abridged(self) -> impl Iterator<Item = f64> {
        [self.value]
            .into_iter()
            .chain((self.aggregate == Aggregate::Mean && self.events > 1.0).then_some(1.0 - self.events))
    }

    /// The count of the cell, unless returns have cancelled it.
    #[inline]
    pub fn cell(self) -> Option<f32> {
        let count = match self.aggregate {
            Aggregate::Net if self.value <= 0.0 => return None,
            Aggregate::Mean => (self.value / self.events) as f32,
            Aggregate::Last => f32::from_bits(self.value.to_bits() as u32),
            _ => self.value as f32,
        };
        Some(count.max(f32::MIN_POSITIVE))
    }
}

/// Gives each item of one user's events once. `keys` is working room.
#[inline]
pub(super) fn combine(
    events: &[Event],
    aggregate: Aggregate,
    keys: &mut Vec<u64>,
    mut cell: impl FnMut(u32, Combined),
) {
    keys.clear();
    keys.extend(events.iter().enumerate().map(|(place, event)| u64::from(event.item) << 32 | place as u64));
    keys.sort_unstable();
    for repeats in keys.chunk_by(|a, b| a >> 32 == b >> 32) {
        let counts = repeats.iter().map(|&key| events[key as u32 as usize].count);
        cell((repeats[0] >> 32) as u32, counts.fold(Combined { aggregate, value: 0.0, events: 0.0 }, Combined::and));
    }
}

#[cfg(test)]
mod tests {
    use clap::ValueEnum;
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    proptest! {
        #![proptest_config(seeded(300))]

        #[test]
        fn abridging_the_first_counts_changes_nothing(
            events in prop::collection::vec((prop::sample::select(&[0.1, 0.2, 0.3, 2.0, 1e17][..]), any::<bool>(), 0..3u32), 1..12),
            aggregate in prop::sample::select(Aggregate::value_variants()),
            cut in 1..12usize,
        ) {
            let count = |&(count, is_return, second): &(f64, bool, u32)| match aggregate {
                Aggregate::Net if is_return => -count,
                Aggregate::Last => dated(count, second << 30),
                _ => count,
            };
            let counts: Vec<_> = events.iter().map(count).collect();
            let all = |counts: Vec<f64>| counts.into_iter().fold(Combined { aggregate, value: 0.0, events: 0.0 }, Combined::and);
            let (first, rest) = counts.split_at(cut.min(counts.len()));
            prop_assert_eq!(all(all(first.into()).abridged().chain(rest.iter().copied()).collect()).cell(), all(counts).cell());
        }
    }
}
