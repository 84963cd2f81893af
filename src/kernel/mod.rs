//! The two sweeps over a chunk, and the vector routines under them.
//!
//! Rows are `f32`, padded with zeros to a whole number of 16-lane vectors. Every sum has one writer and a fixed
//! order, and products are fused, so the bytes depend neither on threads nor on tiles nor on the instruction set.

mod gather;
mod item_sweep;
pub(crate) mod overlap;
mod relax;
pub(crate) mod row;
mod scan;
mod top;
mod user_sweep;

use std::sync::LazyLock;

use fearless_simd::Level;

pub(crate) use item_sweep::{Columns, ItemSweep};
pub(crate) use relax::relax;
pub(crate) use scan::find_all;
pub(crate) use top::{Scored, Top};
pub(crate) use user_sweep::{Cells, ItemRows, Tile, UserRoom, UserStep, Weighing};

pub(crate) const LANES: usize = 16;

/// The padded length of a row of `columns` numbers.
pub(crate) fn stride(columns: usize) -> usize {
    columns.next_multiple_of(LANES)
}

/// The best instruction set that the processor has, unless `SEGMILL_SIMD` names a lesser one.
static LEVEL: LazyLock<Level> = LazyLock::new(|| {
    let best = Level::new();
    match std::env::var("SEGMILL_SIMD").as_deref() {
        Ok("baseline") => Level::baseline(),
        #[cfg(target_arch = "x86_64")]
        Ok("avx2") => best.as_avx2().map_or(best, Level::Avx2),
        _ => best,
    }
});

#[inline]
fn level() -> Level {
    *LEVEL
}

/// The name of the instruction set in use.
pub fn instruction_set() -> &'static str {
    match level() {
        #[cfg(target_arch = "x86_64")]
        Level::Avx512(_) => "AVX-512",
        #[cfg(target_arch = "x86_64")]
        Level::Avx2(_) => "AVX2",
        #[cfg(target_arch = "aarch64")]
        Level::Neon(_) => "NEON",
        _ => "baseline",
    }
}

/// Evaluates `$body` with the constant `$n` set to `$vectors`, which is from 1 to [`STRIP`].
macro_rules! with_width {
    ($vectors:expr, $n:ident => $body:expr) => {
        with_width!($vectors, $n => $body, 1 2 3 4 5 6 7 8)
    };
    ($vectors:expr, $n:ident => $body:expr, $($width:literal)*) => {
        match $vectors {
            $($width => {
                const $n: usize = $width;
                $body
            })*
            _ => unreachable!("a strip has 1 to 8 vectors"),
        }
    };
}
use with_width;

/// The most vectors that are summed at once. Eight fill the registers of AVX2 and of NEON.
const STRIP: usize = 8;

type Lanes = [f32; LANES];

#[inline(always)]
fn lanes(row: &[f32]) -> &[Lanes] {
    row.as_chunks().0
}

#[inline(always)]
fn lanes_mut(row: &mut [f32]) -> &mut [Lanes] {
    row.as_chunks_mut().0
}
