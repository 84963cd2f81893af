//! What this machine can do at best, on all its threads, in the kernel's own terms. Prints JSON.
//!
//! `limits DATASET [avx2]` measures fused multiply-adds, rows gathered from tables of several sizes, and the
//! gathers of a pass over the dataset with none of its other work.

use std::hint::black_box;
use std::time::Instant;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f32x16};
use memmap2::MmapMut;
use rayon::prelude::*;
use segmill::{Dataset, Result};

/// The vectors of a row of 100 topics.
const WIDTH: usize = 7;
const AHEAD: usize = 32;
const TRIES: usize = 7;

type Row = [[f32; 16]; WIDTH];

fn table(rows: usize) -> MmapMut {
    let mut pages = MmapMut::map_anon(rows * size_of::<Row>()).expect("memory for a table");
    #[cfg(target_os = "linux")]
    let _ = pages.advise(memmap2::Advice::HugePage);
    bytemuck::cast_slice_mut(&mut pages).fill(0.5f32);
    pages
}

fn prefetch(_row: &Row) {
    #[cfg(target_arch = "x86_64")]
    for line in _row {
        // SAFETY: a prefetch changes nothing.
        unsafe { std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(line.as_ptr().cast()) };
    }
}

#[inline(always)]
fn add_rows<S: Simd>(simd: S, rows: &[Row], picks: &[u32]) {
    let mut sums = [f32x16::splat(simd, 0.0); WIDTH];
    for (at, &pick) in picks.iter().enumerate() {
        picks.get(at + AHEAD).inspect(|&&later| prefetch(&rows[later as usize]));
        for (sum, lanes) in sums.iter_mut().zip(&rows[pick as usize]) {
            *sum += f32x16::load_array_ref(simd, lanes);
        }
    }
    black_box(sums);
}

fn gather(level: Level, table: &[u8], picks: &[u32]) {
    let rows = bytemuck::cast_slice(table);
    picks.par_chunks(1 << 11).for_each(|picks| dispatch!(level, simd => add_rows(simd, rows, picks)));
}

/// `N` independent chains, enough to hide the instruction's latency and few enough to stay in registers.
#[inline(always)]
fn multiply_add<S: Simd, const N: usize>(simd: S, turns: usize) {
    let (factor, mut sums) = (f32x16::splat(simd, black_box(0.5)), black_box([f32x16::splat(simd, 1.0); N]));
    for _ in 0..turns / N {
        for sum in &mut sums {
            *sum = sum.mul_add_precise(factor, factor);
        }
    }
    black_box(sums);
}

fn best_seconds(work: impl Fn()) -> f64 {
    let once = |_| {
        let began = Instant::now();
        work();
        began.elapsed().as_secs_f64()
    };
    (0..TRIES).map(once).fold(f64::MAX, f64::min)
}

fn products_a_second(level: Level, is_narrow: bool) -> f64 {
    const TURNS: usize = 120_000_000;
    let one = || match is_narrow {
        true => dispatch!(level, simd => multiply_add::<_, 6>(simd, TURNS)),
        false => dispatch!(level, simd => multiply_add::<_, 12>(simd, TURNS)),
    };
    (16 * TURNS * rayon::current_num_threads()) as f64 / best_seconds(|| _ = rayon::broadcast(|_| one()))
}

fn bytes_a_second(level: Level, bytes: usize) -> f64 {
    let rows = bytes / size_of::<Row>();
    let scattered = |at: u64| (at.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 20) as u32 % rows as u32;
    let (table, picks) = (table(rows), (0..8_000_000).map(scattered).collect::<Vec<_>>());
    (picks.len() * size_of::<Row>()) as f64 / best_seconds(|| gather(level, &table, &picks))
}

/// For each chunk: each cell's item row in the users' order, its user row in the items' order, and each item's sums.
fn bare_pass_seconds(level: Level, dataset: &Dataset) -> Result<f64> {
    let (mut chunks, mut most_users) = (Vec::new(), 0);
    dataset.for_each_chunk(|_, rows| {
        let cells = (0..).zip(rows.iter()).flat_map(|(user, row)| row.0.iter().map(move |&item| (item, user)));
        let mut cells: Vec<(u32, u32)> = cells.collect();
        cells.sort_unstable();
        let visited: Vec<_> = cells.chunk_by(|a, b| a.0 == b.0).map(|run| run[0].0).collect();
        chunks.push([rows.items.to_vec(), cells.into_iter().map(|cell| cell.1).collect(), visited]);
        most_users = most_users.max(rows.users());
        Ok(())
    })?;
    let tables = [dataset.items.len() as usize, most_users, dataset.items.len() as usize].map(table);
    let steps = || chunks.iter().flat_map(|chunk| tables.iter().zip(chunk));
    Ok(best_seconds(|| steps().for_each(|(table, picks)| gather(level, table, picks))))
}

fn main() -> Result<()> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let (level, is_narrow) = (Level::new(), arguments.len() > 1);
    #[cfg(target_arch = "x86_64")]
    let (level, is_narrow) = match level.as_avx2() {
        Some(narrow) if is_narrow || level.as_avx512().is_none() => (Level::Avx2(narrow), true),
        _ => (level, is_narrow),
    };
    let rates = [24, 384, 16 << 10, 1 << 20].map(|kib| format!(r#""{kib}": {}"#, bytes_a_second(level, kib << 10)));
    println!(
        r#"{{"products": {}, "gathered_by_kib": {{{}}}, "bare_pass": {}}}"#,
        products_a_second(level, is_narrow),
        rates.join(", "),
        bare_pass_seconds(level, &Dataset::open(arguments[0].as_ref())?)?
    );
    Ok(())
}
