//! The points with a table of their clusters' sums, which has a row for each dimension and a column for each cluster.

use faer::MatRef;

use crate::error::Result;
use crate::job::Job;
use crate::kernel::{Cells, UserStep, Weighing, row};
use crate::model::dense;
use crate::model::partition::Placement;
use crate::model::points::Vectors;
use crate::model::sweeps::{Batch, Block, Sweeps, UserTable};
use crate::store::{Draft, Folder, Source};

/// What became of a point in a sweep.
#[repr(C)]
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
pub(super) struct Choice {
    pub placement: Placement,
    /// ‖x‖², and the squared distance from its centre.
    pub square: f32,
    pub distance: f32,
}

impl Choice {
    pub const NONE: Self = Self { placement: Placement::NONE, square: 0.0, distance: 0.0 };
}

/// Is given a point, its padded products with the sums, and its ‖x‖².
pub(super) type Choose<'a> = &'a (dyn Fn(u32, &[f32], f32) -> Choice + Sync);
/// Is given runs of choices, in order, each with its first point.
pub(super) type Take<'a> = &'a mut dyn FnMut(u32, &[Choice]) -> Result<()>;

pub(super) trait Space {
    /// The numbers that a pass multiplies by each centre.
    fn cells(&self) -> u64;

    /// Chooses a cluster for each point of a batch, and adds the point to that cluster's next sum.
    fn sweep(&mut self, batch: Batch, choose: Choose, take: Take, job: &Job) -> Result<()>;

    /// Makes each sum the next one, plus the part of the old that is `kept`. Returns each ‖S‖².
    fn update(&mut self, kept: &[f32], job: &Job) -> Result<Vec<f64>>;

    fn save(&self, folder: &Folder, job: &Job) -> Result<Draft>;

    fn load(&mut self, saved: &Draft, job: &Job) -> Result<()>;
}

/// The user sweep gives a point's products, and the item sweep then adds it up, with a probe that is 1 in its cluster.
pub(super) struct Sparse {
    pub sweeps: Sweeps,
    pub cells: u64,
}

/// Leaves the choice at the start of the point's state.
struct Step<'a> {
    first: u32,
    cells: Cells<'a>,
    choose: Choose<'a>,
}

const CHOICE_LEN: usize = size_of::<Choice>() / 4;

impl UserStep for Step<'_> {
    fn weighing(&self) -> Weighing {
        Weighing::Plain
    }

    fn begin(&self, _: usize, _: &mut [f32], _: &mut [f32]) {}

    fn end(&self, point: usize, _: u32, state: &mut [f32], probe: &mut [f32], products: &[f32]) -> bool {
        let choice = match &self.cells.weights[self.cells.of(point)] {
            [] => Choice::NONE,
            weights => (self.choose)(self.first + point as u32, products, row::square(weights) as f32),
        };
        probe.fill(0.0);
        if let Some(own) = probe.get_mut(choice.placement.cluster as usize) {
            *own = 1.0;
        }
        state[..CHOICE_LEN].copy_from_slice(bytemuck::cast_slice(&[choice]));
        false
    }
}

impl Space for Sparse {
    fn cells(&self) -> u64 {
        self.cells
    }

    /// Sweeps that have no sums only choose.
    fn sweep(&mut self, batch: Batch, choose: Choose, take: Take, job: &Job) -> Result<()> {
        let (layout, mut choices) = (self.sweeps.layout(), Vec::new());
        self.sweeps.pass_over(&mut UserTable::transient(layout), (batch, 0), job, |mut chunk| {
            chunk.user_sweep(&Step { first: chunk.first_user(), cells: chunk.cells(), choose })?;
            choices.clear();
            choices.extend(
                chunk
                    .states
                    .chunks_exact(layout.stride)
                    .map(|state| bytemuck::cast_slice::<_, Choice>(&state[..CHOICE_LEN])[0]),
            );
            take(chunk.first_user(), &choices)?;
            if layout.sums { chunk.item_sweep(Weighing::Plain) } else { Ok(()) }
        })
    }

    fn update(&mut self, kept: &[f32], job: &Job) -> Result<Vec<f64>> {
        let (stride, mut squares) = (self.sweeps.layout().stride, vec![0.0; kept.len()]);
        let edit = |block: Block| {
            for (row, sums) in block.rows.chunks_exact_mut(stride).zip(block.sums.chunks_exact(stride)) {
                row.iter_mut().zip(sums).zip(kept).for_each(|((old, new), kept)| *old = *old * kept + new);
            }
            let mut own = vec![0.0; kept.len()];
            add_squares(&mut own, block.rows, stride);
            Ok(own)
        };
        self.sweeps.items.update(job, edit, |own| squares.iter_mut().zip(own).for_each(|(all, own)| *all += own))?;
        Ok(squares)
    }

    fn save(&self, folder: &Folder, job: &Job) -> Result<Draft> {
        self.sweeps.items.save(folder, job)
    }

    fn load(&mut self, saved: &Draft, job: &Job) -> Result<()> {
        self.sweeps.items.load(saved, job)
    }
}

pub(super) struct Dense<'a> {
    vectors: &'a Vectors,
    /// The most points in a run, which a batch takes or leaves whole.
    run: usize,
    clusters: usize,
    pub sums: Vec<f32>,
    /// A padded row for each cluster.
    next: Vec<f64>,
}

impl<'a> Dense<'a> {
    pub fn memory(stride: usize, clusters: usize) -> usize {
        // The sums, faer's copy of them, and the next.
        16 * stride * clusters + Vectors::SCAN_MEMORY
    }

    pub fn new(vectors: &'a Vectors, clusters: usize, run: usize) -> Self {
        Self {
            vectors,
            run,
            clusters,
            sums: vec![0.0; vectors.dimensions * clusters],
            next: vec![0.0; vectors.stride * clusters],
        }
    }

    fn table(&self) -> MatRef<'_, f32> {
        dense::matrix(&self.sums, self.clusters, self.clusters)
    }
}

impl Space for Dense<'_> {
    fn cells(&self) -> u64 {
        // A product of dense rows costs about a quarter of a gathered one.
        (self.vectors.len() * self.vectors.stride / 4) as u64
    }

    fn sweep(&mut self, batch: Batch, choose: Choose, take: Take, job: &Job) -> Result<()> {
        let (vectors, stride) = (self.vectors, self.vectors.stride);
        vectors.scan_over((batch, self.run), job, |first, rows| {
            let each =
                |at: usize, row: &[f32], products: &[f32]| choose(first + at as u32, products, row::square(row) as f32);
            let choices = vectors.products(rows, self.table(), each);
            for (choice, row) in choices.iter().zip(rows.chunks_exact(stride)) {
                if let Some(cluster) = choice.placement.cluster() {
                    row::add_rows_to_totals(&mut self.next[cluster * stride..][..stride], row);
                }
            }
            take(first, &choices)
        })
    }

    fn update(&mut self, kept: &[f32], _: &Job) -> Result<Vec<f64>> {
        for (cluster, next) in self.next.chunks_exact_mut(self.vectors.stride).enumerate() {
            let column = self.sums.iter_mut().skip(cluster).step_by(self.clusters);
            column.zip(next).for_each(|(sum, next)| *sum = *sum * kept[cluster] + std::mem::take(next) as f32);
        }
        let mut squares = vec![0.0; self.clusters];
        add_squares(&mut squares, &self.sums, self.clusters);
        Ok(squares)
    }

    fn save(&self, folder: &Folder, _: &Job) -> Result<Draft> {
        folder.draft_of(&self.sums)
    }

    fn load(&mut self, saved: &Draft, _: &Job) -> Result<()> {
        saved.read_at(0, bytemuck::cast_slice_mut(&mut self.sums))
    }
}

fn add_squares(squares: &mut [f64], rows: &[f32], stride: usize) {
    for row in rows.chunks_exact(stride) {
        squares.iter_mut().zip(row).for_each(|(square, &value)| *square += f64::from(value) * f64::from(value));
    }
}
