//! The course of a fit: the means, the passes, the signs, and every user's vector.

use std::time::Instant;

use serde::{Deserialize, Serialize};

use super::progress::Progress;
use super::{Record, Settings};
use crate::dataset::{Dataset, RowWeights, Weigh};
use crate::error::{MemoryContext, Result, both};
use crate::job::{Job, Unit};
use crate::kernel::{self, row};
use crate::model::method::free_passes;
use crate::model::svd::{self, Project};
use crate::model::sweeps::{Block, Demand, Layout, Relayout, Sweeps, UserTable, View, append_rows};
use crate::model::{Fitted, Method, Task};
use crate::store::{Checkpoints, Draft, Mark, Recipe, write_behind};
use crate::text::{counted, percent};

/// Centring leaves about this part of the matrix's norm behind, as rounding.
const CENTRING_ERROR: f64 = 2e-7;

#[derive(Serialize, Deserialize)]
struct Saved {
    progress: Progress,
    table: Mark,
}

/// What one reading of the weighted matrix tells.
struct Survey {
    /// Of each item's column, if it is to be centred.
    means: Vec<f32>,
    total_squares: f64,
    /// A singular value under this is rounding.
    floor: f64,
}

impl Survey {
    fn of(dataset: &Dataset, weights: &RowWeights, is_centred: bool, job: &Job) -> Result<Self> {
        let (users, items) = (dataset.shape().users as f64, dataset.shape().items as usize);
        let (mut sums, mut squares, mut own) = (vec![0.0; if is_centred { items } else { 0 }], 0.0, Vec::new());
        dataset.for_each_chunk(|_, rows| {
            for cells in rows.iter() {
                weights.of_row(cells, &mut own);
                squares += row::square(&own);
                if is_centred {
                    cells.0.iter().zip(&own).for_each(|(&item, &weight)| sums[item as usize] += f64::from(weight));
                }
            }
            job.stop_if_asked()
        })?;
        Ok(Self {
            total_squares: (squares - sums.iter().map(|sum| sum * sum / users).sum::<f64>()).max(0.0),
            floor: if is_centred { CENTRING_ERROR * squares.sqrt() } else { 0.0 },
            means: sums.into_iter().map(|sum| (sum / users) as f32).collect(),
        })
    }
}

pub(in crate::model) fn fit(task: &Task, settings: &Settings, is_centred: bool, relayout: Relayout) -> Result<Fitted> {
    let (&Task { dataset, ref folder, job, .. }, shape) = (task, task.dataset.shape());
    let dimensions = settings.dimensions_for(shape.users, shape.items)?;
    let recipe = Recipe::of(&("lsa", is_centred, task.identities, settings));
    if let Some(fitted) = task.finished(recipe)? {
        return Ok(fitted);
    }
    let checkpoints = &mut Checkpoints::new(folder, Some(recipe), job);
    let saved: Option<Saved> = checkpoints.resume(|_| true)?;
    let (fitting, projecting) = layouts(task, dimensions, is_centred, saved.is_none())?;

    let weights = RowWeights::near_one(settings.weight, dataset)?;
    let Survey { means, total_squares, floor } = Survey::of(dataset, &weights, is_centred, job)?;
    let mut sweeps = Sweeps::new(&View::of(dataset.matrix(), &weights), relayout(fitting), folder, job)?;
    let mut progress = match saved {
        None => svd::start(&mut sweeps, settings.seed, job).map(|()| Progress::default())?,
        Some(Saved { progress, table }) => {
            job.watch.note(&format!("Resuming the fit after pass {}.", progress.captured.len()));
            sweeps.items.load(&checkpoints.take(table)?, job).map(|()| progress)?
        }
    };
    job.watch.stage("Fitting", settings.passes.map(|passes| passes as u64), Unit::Passes);
    // Turning the table costs about a cell for every four of its values, and so does each row of the decomposition.
    let turned = fitting.columns * (fitting.items + 100 * fitting.columns) / 4;
    let (free, mut seconds) = (free_passes(shape.cells + turned as u64, fitting.columns), Vec::new());
    while !progress.is_over(settings.passes, free) {
        let began = Instant::now();
        progress.add(svd::refine(&mut sweeps, &means, &progress.squares, job)?, dimensions, floor);
        seconds.push(began.elapsed().as_secs_f64());
        let share = progress.captured[progress.captured.len() - 1] / total_squares.max(f64::MIN_POSITIVE);
        job.watch.status(&format!("{} explained", percent(share)));
        job.watch.reached(progress.captured.len() as u64);
        checkpoints.offer(|own| {
            Ok(Saved { progress: progress.clone(), table: own.mark(&sweeps.items.save(folder, job)?)? })
        })?;
    }

    let values = progress.values(dimensions, floor);
    fix_signs(&mut sweeps, &values, job)?;
    let (mut offsets, mut item_vectors) = (svd::offsets(&sweeps, &means)?, folder.draft()?);
    sweeps.items.scan(|rows| append_rows(&mut item_vectors, rows, &Layout { columns: dimensions, ..fitting }))?;
    if let Some(layout) = projecting {
        drop((sweeps, means));
        let known = task.known_items()?;
        let view = View { matrix: task.all().matrix(), renumbering: known.as_ref(), weigh: &weights };
        sweeps = Sweeps::new(&view, relayout(layout), folder, job)?;
        drop(known);
        sweeps.items.load(&item_vectors, job)?;
    }
    let user_vectors = project(&mut sweeps, dimensions, &offsets, weights.scale, task)?;
    drop(sweeps);

    let scale = f64::from(weights.scale);
    offsets.truncate(dimensions);
    let record = Record {
        weighting: settings.weight,
        seed: settings.seed,
        singular_values: values.iter().map(|value| value / scale).collect(),
        total_squares: total_squares / scale / scale,
        offsets: offsets.iter().map(|offset| offset / weights.scale).collect(),
        captured: progress.captured.iter().map(|captured| captured / scale / scale).collect(),
        converged: progress.has_converged,
    };
    job.watch.stage("Saving", None, Unit::Bytes);
    let method = if is_centred { Method::Pca(record) } else { Method::Lsa(record) };
    let files = [("item_vectors", &item_vectors), ("user_vectors", &user_vectors)];
    Ok(Fitted::new(task.publish((Vec::new(), Default::default(), method), &files, recipe)?, seconds))
}

/// Of the passes, and of the projection of `everyone`.
fn layouts(task: &Task, dimensions: usize, is_centred: bool, is_new: bool) -> Result<(Layout, Option<Layout>)> {
    let (Task { dataset, job, .. }, shape) = (task, task.dataset.shape());
    let (items, held) = (shape.items as usize, 4 * shape.items as usize * (1 + usize::from(is_centred)));
    job.memory.after(held + 8 * items + dataset.matrix().scan_memory(), || counted(shape.items, "item"))?;
    // The further columns make the last wanted ones converge sooner.
    let columns = kernel::stride(dimensions + (dimensions / 10).max(10)).min(shape.users.min(shape.items) as usize);
    let (visitors, demand) = (dataset.visitors()?, svd::precise_demand(columns));
    let fitting = Layout::plan(dataset.matrix(), &visitors, Demand { held: demand.held + held, ..demand }, job.memory);
    let projecting = task.everyone.map(|everyone| {
        let demand = Demand { held, for_building: task.known_items_memory(), ..Demand::reading(dimensions) };
        Layout::plan(everyone.matrix(), &visitors, demand, job.memory)
    });
    let (fitting, projecting) = both(fitting, projecting.transpose()).mark_last_check("fit")?;
    let vectors = 4 * columns as u64 * (2 * shape.items + task.all().shape().users);
    let disk = vectors + fitting.disk.max(projecting.map_or(0, |own| own.disk));
    task.announce(&counted(dimensions as u64, "dimension"), fitting.memory, disk, is_new)?;
    Ok((fitting, projecting))
}

/// Makes each vector's largest component positive, and clears those that have no singular value.
fn fix_signs(sweeps: &mut Sweeps, values: &[f64], job: &Job) -> Result<()> {
    // Of two that differ only by rounding, the more visited item's decides.
    const CLEARLY: f32 = 1.0001;
    // A lesser component is what is left of the start, which a cosine would take for a direction.
    const LEAST: f32 = 1e-10;
    let stride = sweeps.layout().stride;
    let mut largest = vec![0.0f32; values.len()];
    sweeps.items.scan(|rows| {
        for row in rows.chunks_exact(stride) {
            let pairs = largest.iter_mut().zip(row);
            pairs.for_each(|(largest, &own)| {
                *largest = if own.abs() > CLEARLY * largest.abs() { own } else { *largest }
            });
        }
        Ok(())
    })?;
    let mut signs: Vec<_> =
        largest.iter().zip(values).map(|(own, &value)| if value > 0.0 { own.signum() } else { 0.0 }).collect();
    signs.resize(stride, 0.0);
    let apply = |block: Block| {
        for row in block.rows.chunks_exact_mut(stride) {
            row.iter_mut()
                .zip(&signs)
                .for_each(|(value, sign)| *value = if (*value * sign).abs() < LEAST { 0.0 } else { *value * sign });
        }
        Ok(())
    };
    sweeps.items.edit(job, apply, drop)
}

/// Each user's row of A·V, less the `offsets`, in the units of the weights before their `scale`.
fn project(sweeps: &mut Sweeps, dimensions: usize, offsets: &[f32], scale: f32, task: &Task) -> Result<Draft> {
    let (layout, job, mut vectors) = (sweeps.layout(), task.job, task.folder.draft()?);
    job.watch.stage("Placing users", Some(layout.users as u64), Unit::Users);
    let (spent, reusable) = crossbeam_channel::unbounded();
    let store = |rows: Vec<f32>| {
        vectors.append(&rows)?;
        let _ = spent.send(rows);
        Ok(())
    };
    write_behind(store, |send| {
        sweeps.pass(&mut UserTable::transient(layout), 0, job, |mut chunk| {
            job.watch.reached(chunk.first_user().into());
            chunk.user_sweep(&Project { offsets, keeps_state: true })?;
            let (mut rows, unit): (Vec<f32>, _) = (reusable.try_recv().unwrap_or_default(), scale.recip());
            rows.clear();
            for state in chunk.states.chunks_exact(layout.stride) {
                rows.extend(state[..dimensions].iter().map(|value| value * unit));
            }
            send(rows)
        })
    })?;
    Ok(vectors)
}
