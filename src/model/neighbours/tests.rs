use rand::RngExt;

use super::*;
use crate::kernel::row;
use crate::testing::Bench;

const STRIDE: usize = 32;

/// Points around so many centres, far from the origin. Every tenth repeats the one before.
fn scattered(len: usize, centres: usize, dimensions: usize) -> Vec<f32> {
    let (mut random, mut rows) = (ChaCha8Rng::seed_from_u64(3), vec![0.0; len * STRIDE]);
    let middles: Vec<f32> = (0..centres * dimensions).map(|_| 50.0 + 2.0 * random.random::<f32>()).collect();
    for point in 0..len {
        let middle = &middles[random.random_range(0..centres) * dimensions..][..dimensions];
        for (at, own) in middle.iter().enumerate() {
            rows[point * STRIDE + at] =
                if point % 10 == 9 { rows[(point - 1) * STRIDE + at] } else { own + random.random::<f32>() };
        }
    }
    rows
}

fn exact(rows: &[f32], point: usize, degree: usize) -> Vec<Edge> {
    let edge = |(other, own)| Edge { point: other, square: row::square_apart(own, &rows[point * STRIDE..][..STRIDE]) };
    let mut edges: Vec<_> =
        (0..).zip(rows.chunks(STRIDE)).map(edge).filter(|edge| edge.point as usize != point).collect();
    edges.sort_by(|a, b| a.square.total_cmp(&b.square));
    edges.truncate(degree);
    edges
}

/// Each point's edges, and the share of the cells that were looked in.
fn found(rows: &[f32], [degree, exact, threads]: [usize; 3]) -> (Vec<Vec<Edge>>, f64) {
    let bench = Bench::new();
    let (folder, job) = (bench.folder(), &bench.job);
    let work = || {
        let mut vectors = Vectors::new(STRIDE, &folder)?;
        vectors.push(rows)?;
        let (index, mut all) =
            (Index::new(&vectors, [degree, exact, 0], 1, &folder, job)?, vec![Vec::new(); vectors.len()]);
        let share = index.probes as f64 / (index.starts.len() - 1) as f64;
        index.into_graph(folder.draft()?, job, |_| Ok(()))?.for_each(job, |point, edges| all[point] = edges.into())?;
        Ok((all, share))
    };
    job.on_threads(threads, work).unwrap()
}

#[test]
fn few_points_get_their_exact_neighbours() {
    for (len, degree) in [(1, 0), (2, 1), (70, 69), (1300, 7)] {
        let rows = scattered(len, 5, 20);
        let (edges, _) = found(&rows, [degree, EXACT, 2]);
        assert!(edges.iter().enumerate().all(|(point, own)| *own == exact(&rows, point, degree)), "{len}");
    }
}

#[test]
fn many_points_get_nearly_all_of_them_from_a_few_cells_on_any_threads() {
    for (centres, dimensions, most_share) in [(60, 20, 0.2), (1, 4, 0.2), (1, 30, 1.0)] {
        let rows = scattered(6000, centres, dimensions);
        let (edges, share) = found(&rows, [10, 1000, 1]);
        let hits = |point: usize| exact(&rows, point, 10).iter().filter(|edge| edges[point].contains(edge)).count();
        let recall = (0..6000).step_by(11).map(hits).sum::<usize>() as f64 / (10 * 6000usize.div_ceil(11)) as f64;
        assert!(recall >= 0.95 && share < most_share, "{centres} centres: {recall} of them, from {share} of the cells");
        assert!(edges == found(&rows, [10, 1000, 3]).0);
    }
}
