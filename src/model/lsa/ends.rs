//! The items at the two ends of each dimension, by which a person can tell what it is.

use crate::error::Result;
use crate::kernel::Top;
use crate::model::Model;

#[derive(Clone, Copy, Debug)]
pub struct Loading {
    pub item: u32,
    /// The item's component in the dimension.
    pub value: f32,
}

/// The farthest from zero come first.
#[derive(Clone, Debug, Default)]
pub struct Ends {
    pub high: Vec<Loading>,
    pub low: Vec<Loading>,
}

/// A component under this is the rounding of a zero.
const LEAST: f32 = 1e-5;

impl Ends {
    /// Up to `items` at each end, for each dimension of an LSA or PCA model.
    pub fn of(model: &Model, items: usize) -> Result<Vec<Self>> {
        let (table, mut ids) = (model.item_vectors()?, 0..);
        let mut all: Vec<_> = (0..table.width).map(|_| [(); 2].map(|()| Top::new(items, LEAST.next_up()))).collect();
        table.scan(|rows| {
            for (row, item) in rows.chunks_exact(table.width).zip(&mut ids) {
                for (&value, [high, low]) in row.iter().zip(&mut all) {
                    high.offer(item, value);
                    low.offer(item, -value);
                }
            }
            Ok(())
        })?;
        let end = |top: Top, sign: f32| {
            top.into_sorted().map(|own| Loading { item: own.id, value: sign * own.score }).collect()
        };
        Ok(all.into_iter().map(|[high, low]| Self { high: end(high, 1.0), low: end(low, -1.0) }).collect())
    }
}
