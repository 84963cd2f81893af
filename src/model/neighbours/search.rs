//! The search for a block of queries. It goes cell by cell, so that each cell is read once, and is multiplied by all
//! the queries that look in it.

use super::{Edge, Index};
use crate::error::Result;
use crate::job::Job;
use crate::kernel::{self, Top, row};
use crate::model::dense;

/// The values of the queries; and the values and the most rows of a piece of a cell.
const QUERY_VALUES: usize = 1 << 18;
const PIECE_VALUES: usize = 1 << 16;
const PIECE_ROWS: usize = 512;
/// The queries that are multiplied by a piece at once.
const GROUP: usize = 96;
/// A product only picks the candidates, since it may be off by this part of the two squared lengths.
const ROUNDING: f32 = 1e-5;

pub(super) struct Search<'a> {
    index: &'a Index,
    points: Vec<u32>,
    rows: Vec<f32>,
}

/// A query's best candidates so far, scored by minus their squared distance.
struct Best {
    top: Top,
    square: f32,
}

impl Best {
    /// What 2 · product − the candidate's squared length must be over.
    fn bar(&self) -> f32 {
        (1.0 - ROUNDING) * self.square + self.top.bar() - f32::MIN_POSITIVE
    }
}

impl<'a> Search<'a> {
    /// The queries in a block. It does not depend on the memory.
    pub fn queries(stride: usize, degree: usize) -> usize {
        (QUERY_VALUES / stride).min((1 << 16) / degree.max(1)).clamp(16, 2048)
    }

    pub fn memory(stride: usize, degree: usize, cells: usize) -> usize {
        let queries = Self::queries(stride, degree);
        queries * (4 * stride + 16 * degree + 64 + cells.div_ceil(8))
            + 4 * (2 * PIECE_VALUES + GROUP * (PIECE_ROWS + stride))
            + (1 << 19)
    }

    /// `places` are among the index's vectors.
    pub fn new(index: &'a Index, places: &[u32]) -> Result<Self> {
        let points = places.iter().map(|&place| index.order[place as usize]).collect();
        Ok(Self { index, points, rows: index.vectors.gather(places)? })
    }

    /// Visits each query with a key for each cell, which is less for a nearer one, and has the cell in its low half.
    fn for_each_ranking(&self, mut visit: impl FnMut(usize, &mut [u64])) {
        let Some(cells) = &self.index.cells else {
            return (0..self.points.len()).for_each(|query| visit(query, &mut [0]));
        };
        let (vectors, count, scoring) =
            (&self.index.vectors, cells.centres.len(), cells.centres.scoring(super::Metric::Euclidean));
        let (mut products, mut keys) = (Vec::new(), Vec::new());
        for (number, rows) in self.rows.chunks(16 * vectors.stride).enumerate() {
            products.resize(rows.len() / vectors.stride * count, 0.0);
            dense::multiply(&mut products, vectors.matrix(rows), dense::matrix(&cells.sums, count, count));
            for ((query, row), products) in
                (16 * number..).zip(rows.chunks_exact(vectors.stride)).zip(products.chunks_exact(count))
            {
                let square = row::square(row) as f32;
                let key = |cell: usize| {
                    let distance = square - (products[cell] * scoring.scales[cell] + scoring.offsets[cell]);
                    let is_empty = self.index.starts[cell] == self.index.starts[cell + 1];
                    u64::from(if is_empty { u32::MAX } else { distance.abs().to_bits() }) << 32 | cell as u64
                };
                keys.clear();
                keys.extend((0..count).map(key));
                visit(query, &mut keys);
            }
        }
    }

    /// Counts each of the queries' `edges` under the rank of its cell.
    pub fn count_ranks(&self, edges: &[Edge], counts: &mut [usize]) {
        let Index { cells: Some(cells), degree, .. } = self.index else { return };
        self.for_each_ranking(|query, keys| {
            for edge in &edges[query * degree..][..*degree] {
                let own = keys[cells.labels[edge.point as usize] as usize];
                counts[keys.iter().filter(|&&key| key < own).count()] += 1;
            }
        });
    }

    /// For each cell, a bit for each query that looks in it.
    fn askers(&self) -> Vec<Vec<u64>> {
        let (probes, mut askers) =
            (self.index.probes, vec![vec![0; self.points.len().div_ceil(64)]; self.index.starts.len() - 1]);
        self.for_each_ranking(|query, keys| {
            keys.select_nth_unstable(probes - 1);
            keys[..probes].iter().for_each(|&key| askers[key as u32 as usize][query / 64] |= 1 << (query % 64));
        });
        askers
    }

    /// A row of edges for each query.
    pub fn run(&self, job: &Job) -> Result<Vec<Edge>> {
        let (Index { vectors, order, starts, degree, .. }, stride) = (self.index, self.index.vectors.stride);
        let best = |row: &[f32]| Best { top: Top::new(*degree, f32::MIN), square: row::square(row) as f32 };
        let mut best: Vec<_> = self.rows.chunks_exact(stride).map(best).collect();
        // The cells that most look in hold the nearest neighbours, after which few others are worth a second look.
        let mut cells: Vec<_> = self.askers().into_iter().enumerate().collect();
        cells.sort_by_cached_key(|(_, askers)| askers.iter().map(|bits| bits.count_zeros()).sum::<u32>());

        let (mut piece, mut offsets, mut group, mut products, mut places) =
            (Vec::new(), Vec::new(), Vec::new(), Vec::new(), Vec::new());
        let piece_rows = (PIECE_VALUES / stride).min(PIECE_ROWS);
        for (cell, askers) in cells {
            let askers: Vec<_> =
                (0..self.points.len()).filter(|query| askers[query / 64] >> (query % 64) & 1 == 1).collect();
            for first in (starts[cell]..starts[cell + 1]).step_by(piece_rows).filter(|_| !askers.is_empty()) {
                let len = piece_rows.min(starts[cell + 1] - first);
                piece.resize(len * stride, 0.0);
                vectors.read(first, &mut piece)?;
                offsets.clear();
                offsets.extend(piece.chunks_exact(stride).map(|row| (ROUNDING - 1.0) * row::square(row) as f32));
                offsets.resize(kernel::stride(len), f32::NEG_INFINITY);
                for queries in askers.chunks(GROUP) {
                    group.clear();
                    queries.iter().for_each(|query| {
                        group.extend(self.rows[query * stride..][..stride].iter().map(|value| 2.0 * value))
                    });
                    products.resize(queries.len() * offsets.len(), 0.0);
                    dense::multiply(&mut products, vectors.matrix(&group), vectors.matrix(&piece).transpose());
                    for (&query, products) in queries.iter().zip(products.chunks_exact(offsets.len())) {
                        let (best, own) = (&mut best[query], &self.rows[query * stride..][..stride]);
                        row::places_over(products, &offsets, best.bar(), &mut places);
                        for &at in &places {
                            let point = order[first + at];
                            if point != self.points[query] && products[at] + offsets[at] > best.bar() {
                                best.top.offer(point, -row::square_apart(own, &piece[at * stride..][..stride]));
                            }
                        }
                    }
                }
                job.stop_if_overdue()?;
            }
        }
        let found = best.into_iter().flat_map(|best| best.top.into_sorted());
        Ok(found.map(|own| Edge { point: own.id, square: 0.0 - own.score }).collect())
    }
}
