//! Points as dense vectors, in a working file.

use std::collections::HashSet;

use faer::MatRef;
use rayon::prelude::*;
use xxhash_rust::xxh3::xxh3_64;

use super::{Settings, Side};
use crate::dataset::{DROPPED, Names};
use crate::error::{Error, Result};
use crate::job::{Job, Unit};
use crate::kernel::{self, row};
use crate::model::partition::Placement;
use crate::model::svd::{self, Project};
use crate::model::sweeps::{Batch, Sweeps, UserTable};
use crate::model::{Model, Table, Task, dense};
use crate::store::{Draft, Folder, MIB, Source, read_ahead};
use crate::text::{count, counted};

/// The products that a task works out at once, as a number of values.
const TASK_PRODUCTS: usize = 1 << 14;
/// Of an SVD that is only to place points near each other.
const ROUGH_PASSES: usize = 4;

pub(crate) struct Vectors {
    rows: Draft,
    pub dimensions: usize,
    /// A row's length with its padding.
    pub stride: usize,
}

impl Vectors {
    /// What a scan takes, with a few numbers for each of its points.
    pub const SCAN_MEMORY: usize = 4 * MIB;

    pub fn new(dimensions: usize, folder: &Folder) -> Result<Self> {
        Ok(Self { rows: folder.draft()?, dimensions, stride: kernel::stride(dimensions) })
    }

    pub fn len(&self) -> usize {
        (self.rows.len() / (4 * self.stride as u64)) as usize
    }

    /// Adds padded rows.
    pub fn push(&mut self, rows: &[f32]) -> Result<()> {
        self.rows.append(rows)
    }

    /// Fills `rows`, from that of `point` on.
    pub fn read(&self, point: usize, rows: &mut [f32]) -> Result<()> {
        self.rows.read_at(4 * (point * self.stride) as u64, bytemuck::cast_slice_mut(rows))
    }

    /// Up to `len` points, ascending: one drawn from each of so many equal runs.
    pub fn sample(&self, len: usize, random: &mut impl rand::RngExt) -> Vec<u32> {
        let (all, len) = (self.len(), len.min(self.len()));
        (0..len).map(|run| random.random_range(run * all / len..(run + 1) * all / len) as u32).collect()
    }

    pub fn gather(&self, points: &[u32]) -> Result<Vec<f32>> {
        let mut rows = vec![0.0; points.len() * self.stride];
        points
            .iter()
            .zip(rows.chunks_exact_mut(self.stride))
            .try_for_each(|(&point, row)| self.read(point as usize, row))?;
        Ok(rows)
    }

    /// Rows that are padded as these are, as a matrix.
    pub fn matrix<'a>(&self, rows: &'a [f32]) -> MatRef<'a, f32> {
        dense::matrix(rows, self.stride, self.dimensions)
    }

    /// Visits the rows of a batch, in runs of up to `most`, each with its first point.
    pub fn scan_over(
        &self,
        (batch, most): (Batch, usize),
        job: &Job,
        mut visit: impl FnMut(u32, &[f32]) -> Result<()>,
    ) -> Result<()> {
        let (bytes, len) = (4 * self.stride, self.len());
        let run = (MIB / bytes).min(most);
        let load = |first: usize| Ok((first, self.rows.window((first * bytes) as u64, run.min(len - first) * bytes)?));
        read_ahead(batch.among((0..len).step_by(run)).map(load), |(first, window)| {
            job.stop_if_overdue().and_then(|()| visit(first as u32, window.cast()))
        })
    }

    pub fn scan(&self, job: &Job, visit: impl FnMut(u32, &[f32]) -> Result<()>) -> Result<()> {
        self.scan_over((Batch::ALL, usize::MAX), job, visit)
    }

    /// What `each` makes of a row's place in `rows`, the row, and its padded products with the columns of `others`.
    pub fn products<T: Send>(
        &self,
        rows: &[f32],
        others: MatRef<f32>,
        each: impl Fn(usize, &[f32], &[f32]) -> T + Sync,
    ) -> Vec<T> {
        let width = kernel::stride(others.ncols());
        let step = (TASK_PRODUCTS / width).clamp(16, 256);
        let task = |products: &mut Vec<f32>, (number, rows): (usize, &[f32])| {
            products.resize(rows.len() / self.stride * width, 0.0);
            dense::multiply(products, self.matrix(rows), others);
            let pairs = rows.chunks_exact(self.stride).zip(products.chunks_exact(width));
            (number * step..).zip(pairs).map(|(at, (row, products))| each(at, row, products)).collect::<Vec<_>>()
        };
        rows.par_chunks(step * self.stride).enumerate().map_init(Vec::new, task).flatten_iter().collect()
    }

    /// The number of different points, counted up to `enough`.
    pub fn distinct(&self, enough: usize, job: &Job) -> Result<usize> {
        let mut seen = HashSet::new();
        self.scan(job, |_, rows| {
            if seen.len() < enough {
                seen.extend(rows.chunks_exact(self.stride).map(|row| xxh3_64(bytemuck::cast_slice(row))));
            }
            Ok(())
        })?;
        Ok(seen.len().min(enough))
    }
}

/// The vectors of the users or items that have one.
pub(in crate::model) struct Points {
    pub vectors: Vectors,
    /// A byte for each user or item: whether it has.
    present: Draft,
    is_unit: bool,
    /// The greatest ‖x‖².
    longest: f64,
    row: Vec<f32>,
}

impl Points {
    fn new(dimensions: usize, is_unit: bool, folder: &Folder) -> Result<Self> {
        Ok(Self {
            vectors: Vectors::new(dimensions, folder)?,
            present: folder.draft()?,
            is_unit,
            longest: 0.0,
            row: Vec::new(),
        })
    }

    fn push(&mut self, vector: Option<&[f32]>) -> Result<()> {
        if let Some(vector) = vector {
            vector[..self.vectors.dimensions].clone_into(&mut self.row);
            self.row.resize(self.vectors.stride, 0.0);
            if self.is_unit {
                row::make_unit(&mut self.row);
            }
            self.longest = self.longest.max(row::square(&self.row));
            self.vectors.push(&self.row)?;
        }
        self.present.append(&[u8::from(vector.is_some())])
    }

    /// Refuses vectors whose squared distances an `f32` cannot hold.
    fn checked(self) -> Result<Self> {
        match self.longest {
            0.0 | 1e-24..1e24 => Ok(self),
            _ => Err(Error::Invalid(
                "the vectors are too long or too short for --metric euclidean; use another metric or weight".into(),
            )),
        }
    }

    /// From a placement for each vector to one for each user or item.
    pub fn spread(&self, placements: &Draft, folder: &Folder) -> Result<Draft> {
        let (mut all, mut placements) = (folder.draft()?, placements.values());
        for present in self.present.values::<u8>() {
            let own = if present? != 0 { placements.next().transpose()? } else { None };
            all.append(&[own.unwrap_or(Placement::NONE)])?;
        }
        Ok(all)
    }

    /// The rows of sweeps that are laid out for an SVD, in about its first `dimensions`, without their `scale`.
    pub fn of_sweeps(
        mut sweeps: Sweeps,
        (dimensions, scale): (usize, f32),
        is_unit: bool,
        seed: u64,
        folder: &Folder,
        job: &Job,
    ) -> Result<Self> {
        let (layout, mut squares) = (sweeps.layout(), Vec::new());
        svd::start(&mut sweeps, seed, job)?;
        for pass in 0..ROUGH_PASSES {
            job.stop_if_asked()?;
            squares = svd::refine(&mut sweeps, &[], if pass < 2 { &[] } else { &squares }, job)?;
        }
        // A row of zeros has no direction, so it gets an axis of its own, at right angles to every other row.
        let (dimensions, mut own) = (dimensions.min(layout.columns), Vec::new());
        let mut points = Self::new(dimensions + usize::from(is_unit), is_unit, folder)?;
        sweeps.pass(&mut UserTable::transient(layout), 0, job, |mut chunk| {
            chunk.user_sweep(&Project { offsets: &[], keeps_state: true })?;
            chunk.states.iter_mut().for_each(|value| *value /= scale);
            let (cells, mut rows) = (chunk.cells(), chunk.states.chunks_exact(layout.stride).enumerate());
            rows.try_for_each(|(at, row)| {
                row[..dimensions].clone_into(&mut own);
                own.push(if row::square(&own) == 0.0 { 1.0 } else { 0.0 });
                points.push((!cells.of(at).is_empty()).then_some(&own))
            })
        })?;
        points.checked()
    }

    /// A model's vectors, for the users or items of a task.
    pub fn of_model(model: &Model, task: &Task, settings: &Settings) -> Result<Self> {
        let (job, path, noun) = (task.job, model.stored().path().display(), settings.of.noun());
        job.watch.stage("Reading the vectors", None, Unit::Bytes);
        let (names, theirs, table): (&Names, _, Table) = match settings.of {
            Side::Users => (&task.all().users, &model.users, model.user_vectors()?),
            Side::Items => (&task.dataset.items, &model.items, model.item_vectors()?),
        };
        let shape = task.all().shape();
        let held = 4 * (names.len() + model.items.len()) as usize + 12 * shape.items as usize + task.scan_memory();
        let room = job.memory.after(held + 2 * MIB, || format!("matching {}", counted(names.len(), noun)))?;
        let known = task.known_items()?;
        let ids = names.ids_in(theirs, room + 2 * MIB, job)?;
        let absent = ids.iter().filter(|&&id| id == DROPPED).count() as u64;
        if absent > 0 && settings.of == Side::Users {
            let (absent, data) = (count(absent), task.all().stored().path().display());
            return Err(Error::Invalid(format!(
                "{path} lacks {absent} of the users of {data}; fit it with --everyone {data}"
            )));
        }

        let (mut points, mut vector) =
            (Self::new(table.width, settings.metric.is_unit(), &task.folder)?, vec![0.0; table.width]);
        let (mut ids, columns) = (ids.into_iter(), model.vector_columns());
        let in_order = |vector: &[f32]| columns.iter().map(|&column| vector[column]).collect::<Vec<_>>();
        match settings.of {
            Side::Users => task.for_each_user(known.as_ref(), |_, items| {
                let id = ids.next().expect("there is an id for each user");
                table.read_row(id, &mut vector)?;
                let is_known = model.has_placed(id, &vector)? && !items.is_empty();
                points.push(is_known.then(|| in_order(&vector)).as_deref())
            })?,
            Side::Items => {
                let theirs = model.visitors()?;
                for (id, visitors) in ids.zip(task.dataset.visitors()?) {
                    let is_known = visitors > 0 && theirs.get(id as usize).is_some_and(|&visitors| visitors > 0);
                    match model.lsa() {
                        _ if !is_known => {}
                        Some(_) => table.read_row(id, &mut vector)?,
                        None => table.read_shares(id, &mut vector)?,
                    }
                    points.push((is_known && row::square(&vector) > 0.0).then(|| in_order(&vector)).as_deref())?;
                    job.stop_if_asked()?;
                }
            }
        }
        if points.vectors.len() == 0 {
            return Err(Error::Invalid(format!("{path} gives none of these {noun}s a vector other than zero")));
        }
        if absent > 0 {
            job.watch.note(&format!("{path} lacks {} of the items, so those are in no cluster.", count(absent)));
        }
        points.checked()
    }
}
