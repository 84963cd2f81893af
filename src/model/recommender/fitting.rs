//! The course of a fit: the tables of most of the cells, the blend by the rest, and the tables again with all of them.

use serde::{Deserialize, Serialize};

use super::tuning::{self, Trial};
use super::{Blend, MOST_ITEMS, NEIGHBOURS, Record, Scorer, Settings, damping};
use crate::dataset::{ChunkWriter, Matrix, Renumbering, RowWeights, transpose, transposing_memory};
use crate::error::{Error, Result};
use crate::job::Unit;
use crate::kernel::{Scored, Top};
use crate::model::sweeps::{Demand, Layout, Sweeps, View};
use crate::model::together::{Pair, Pairs, Together};
use crate::model::{Fitted, Method, Task, svd};
use crate::store::{Checkpoints, Draft, MIB, Mark, Recipe, first_values, shed_memory};
use crate::text::counted;

const USUAL_DIMENSIONS: usize = 256;
/// The passes of the SVD by the end of each round. On Gowalla, five ranked as well as ten.
const PASSES: [usize; 2] = [3, 5];
/// A user with more items says little of any pair of them, at a cost of their square, and is left out of the neighbours.
const MOST_USER_ITEMS: usize = 4096;

/// A pull that rests on so few users counts for half.
const FEW_SHARED: f32 = 2.0;

/// `D` holds the two tables.
#[derive(Serialize, Deserialize)]
struct State<D> {
    passes: usize,
    vectors: D,
    neighbours: D,
    /// It is known once the first round is over.
    blend: Option<Blend>,
}

impl State<Draft> {
    fn offer(&self, checkpoints: &mut Checkpoints) -> Result<()> {
        checkpoints.offer(|own| self.save(&self.vectors, own))
    }

    fn save(&self, vectors: &Draft, own: &mut Checkpoints) -> Result<State<Mark>> {
        Ok(State {
            passes: self.passes,
            vectors: own.mark(vectors)?,
            neighbours: own.mark(&self.neighbours)?,
            blend: self.blend,
        })
    }
}

struct Fitting<'a> {
    task: &'a Task<'a>,
    record: Record,
    state: State<Draft>,
    checkpoints: Checkpoints<'a>,
    /// What stays in memory through every step.
    held: usize,
}

pub(in crate::model) fn fit(task: &Task, settings: &Settings) -> Result<Fitted> {
    let (Task { dataset, folder, job, .. }, shape) = (task, task.dataset.shape());
    let visitors = first_values::<u32>(&*dataset.stored().file("visitors")?, MOST_ITEMS.min(shape.items as usize))?;
    let items = visitors.partition_point(|&visitors| visitors > 0);
    let most = items.min(shape.users as usize);
    let dimensions = settings.dimensions.unwrap_or((most / 8).clamp(1, USUAL_DIMENSIONS));
    if dimensions > most {
        return Err(Error::Invalid(format!(
            "--dimensions is {dimensions}, but this data can hold at most {}",
            counted(most as u64, "dimension")
        )));
    }
    let recipe = Recipe::of(&("recommender", task.identities, settings));
    if let Some(fitted) = task.finished(recipe)? {
        return Ok(fitted);
    }
    let mut checkpoints = Checkpoints::new(folder, Some(recipe), job);
    let saved: Option<State<Mark>> = checkpoints.resume(|_| true)?;
    let (held, demand) = (tuning::MEMORY + 12 * items, svd::precise_demand(dimensions));
    let layout =
        Layout::plan(dataset.matrix(), &visitors[..items], Demand { held: demand.held + held, ..demand }, job.memory)?;
    let disk =
        layout.disk + 32 * shape.cells + 8 * task.all().shape().cells + 8 * (items * (dimensions + NEIGHBOURS)) as u64;
    task.announce("a recommender", layout.memory.max(8 * shape.cells as usize), disk, saved.is_none())?;
    let state = match saved {
        None => State { passes: 0, vectors: folder.draft()?, neighbours: folder.draft()?, blend: None },
        Some(State { passes, vectors, neighbours, blend }) => {
            job.watch.note("Resuming the fit.");
            State { passes, vectors: checkpoints.take(vectors)?, neighbours: checkpoints.take(neighbours)?, blend }
        }
    };
    let record =
        Record { items, dimensions, neighbours: NEIGHBOURS.min(items), seed: settings.seed, blend: Blend::default() };
    let mut fitting = Fitting { task, record, state, checkpoints, held };
    fitting.record.blend = fitting.state.blend.map_or_else(|| fitting.tune(&visitors[..items]), Ok)?;
    let cells = fitting.cells(|_, _| None)?;
    fitting.round(cells.matrix(), &visitors[..items], PASSES[1])?;
    drop((cells, visitors));

    job.watch.stage("Saving", None, Unit::Bytes);
    let [cells, chunks] = histories(task)?;
    let State { vectors, neighbours, .. } = &fitting.state;
    let files = [("item_vectors", vectors), ("neighbours", neighbours), ("cells", &cells), ("chunks", &chunks)];
    let model =
        task.publish((Vec::new(), Default::default(), Method::Recommender(fitting.record.clone())), &files, recipe)?;
    Ok(Fitted::new(model, Vec::new()))
}

/// Each user's known items, as the files of a matrix.
fn histories(task: &Task) -> Result<[Draft; 2]> {
    let (Task { folder, job, .. }, all) = (task, task.all());
    shed_memory();
    let needed = task.known_items_memory() + Renumbering::rewrite_memory(all.matrix().most_cells());
    task.everyone
        .map(|_| job.memory.after(needed, || format!("the histories of {}", counted(all.shape().users, "user"))))
        .transpose()?;
    let Some(known) = task.known_items()? else {
        return Ok([folder.copy(&*all.stored().file("cells")?)?, folder.copy(&*all.stored().file("chunks")?)?]);
    };
    let mut writer = ChunkWriter::new(folder, all.summary().compressed)?;
    known.rewrite((all.matrix(), 0), |_| true, &mut writer, job, |_, _| Ok(()))?;
    writer.finish()?;
    writer.into_drafts(folder).map(Into::into)
}

impl Fitting<'_> {
    /// The cells of the model's items, each weighing 1. `replace` may give a user other items.
    fn cells(&self, mut replace: impl FnMut(u32, &[u32]) -> Option<Vec<u32>>) -> Result<ChunkWriter> {
        let (Task { dataset, folder, job, .. }, most) = (self.task, self.task.dataset.matrix().most_cells());
        shed_memory();
        job.memory.after(self.held + dataset.matrix().scan_memory() + ChunkWriter::memory(most) + 4 * most, || {
            "this dataset's largest chunk".into()
        })?;
        let (mut writer, ones) = (ChunkWriter::new(folder, false)?, vec![1.0; most]);
        dataset.for_each_chunk(|first, rows| {
            for (user, (items, _)) in (first..).zip(rows.iter()) {
                let items = &items[..items.partition_point(|&item| (item as usize) < self.record.items)];
                let replaced = replace(user, items);
                let items = replaced.as_deref().unwrap_or(items);
                writer.append((items, &ones[..items.len()]))?;
            }
            job.stop_if_asked()
        })?;
        writer.finish().map(|()| writer)
    }

    fn tune(&mut self, visitors: &[u32]) -> Result<Blend> {
        let (Task { dataset, folder, job, .. }, mut trials, mut visitors) = (self.task, Vec::new(), visitors.to_vec());
        let cells = self.cells(|user, items| {
            let trial = Trial::of(user, items, dataset.shape().users as u32, self.record.seed)?;
            trial.held_out.iter().for_each(|&item| visitors[item as usize] -= 1);
            Some(trials.push_mut(trial).kept.clone())
        })?;
        self.round(cells.matrix(), &visitors, PASSES[0])?;
        job.watch.stage("Choosing the blend", None, Unit::Users);
        shed_memory();
        let [own, each] = Scorer::memory(&self.record);
        let room = job.memory.after(self.held + own + each + 4 * MIB, || "choosing the blend".into())?;
        let more = (room / 2 / each).min(rayon::current_num_threads() - 1);
        let scorer = Scorer::new(
            self.record.clone(),
            [&self.state.neighbours, &self.state.vectors],
            visitors,
            room - more * each,
        )?;
        let blend = tuning::choose(&scorer, &trials, 1 + more, job)?;
        drop(scorer);
        (self.state.blend, self.state.neighbours) = (Some(blend), folder.draft()?);
        self.state.offer(&mut self.checkpoints).map(|()| blend)
    }

    /// Takes the SVD on to so many `passes`, and finds the neighbours that are still to find.
    fn round(&mut self, matrix: Matrix, visitors: &[u32], passes: usize) -> Result<()> {
        let (Task { folder, job, .. }, Record { items, dimensions, neighbours, seed, .. }) =
            (self.task, self.record.clone());
        let dampings: Vec<_> = visitors.iter().map(|&visitors| damping(visitors as usize)).collect();
        if self.state.passes < passes {
            let normalise = |own: &[u32], weights: &mut [f32]| {
                let user = damping(own.len());
                weights.iter_mut().zip(own).for_each(|(weight, &item)| *weight = user * dampings[item as usize]);
            };
            let demand = svd::precise_demand(dimensions);
            let layout =
                Layout::plan(matrix, visitors, Demand { held: demand.held + self.held, ..demand }, job.memory)?;
            let mut sweeps = Sweeps::new(&View::of(matrix, &normalise), layout, folder, job)?;
            if self.state.passes == 0 {
                svd::start(&mut sweeps, seed, job)
            } else {
                sweeps.items.load(&self.state.vectors, job)
            }?;
            job.watch.stage("Fitting", Some(PASSES[1] as u64), Unit::Passes);
            while self.state.passes < passes {
                svd::refine(&mut sweeps, &[], &[], job)?;
                self.state.passes += 1;
                job.watch.reached(self.state.passes as u64);
                self.checkpoints.offer(|own| self.state.save(&sweeps.items.save(folder, job)?, own))?;
            }
            self.state.vectors = sweeps.items.save(folder, job)?;
        }

        shed_memory();
        let most_visitors = visitors.iter().max().map_or(0, |&most| most as usize);
        let more =
            job.memory.after(self.held + transposing_memory(matrix, most_visitors), || "sorting by item".into())?;
        let (by_item, _) = transpose((matrix, items), &RowWeights::AS_THEY_ARE, more, folder, job)?;
        shed_memory();
        let through = |own: &[u32], weights: &mut [f32]| {
            weights.fill(if own.len() > MOST_USER_ITEMS { 0.0 } else { damping(own.len()) })
        };
        let mut together = Together::new(
            matrix,
            &through,
            [items, self.held + by_item.matrix().scan_memory() + 8 * most_visitors],
            folder,
            job,
        )?;
        let nearest = |item: u32, pairs: &Pairs| {
            let (mut top, own) =
                (Top::new(neighbours, f32::MIN_POSITIVE), dampings[item as usize] * dampings[item as usize].sqrt());
            for (other, Pair { sum, shared }) in pairs.besides(item) {
                let most = own * sum as f32 * dampings[other as usize];
                if most >= top.bar() {
                    top.offer(other, most * shared as f32 / (shared as f32 + FEW_SHARED));
                }
            }
            top.into_sorted().chain(std::iter::repeat(Scored::default())).take(neighbours).collect::<Vec<_>>()
        };
        job.watch.stage("Finding neighbours", Some(items as u64), Unit::Items);
        let done = self.state.neighbours.len() / (neighbours * size_of::<Scored>()) as u64;
        together.for_each(
            (by_item.matrix(), &RowWeights::AS_THEY_ARE, done as u32),
            (neighbours, nearest),
            job,
            |_, rows| {
                rows.iter().try_for_each(|row| self.state.neighbours.append(row))?;
                self.state.offer(&mut self.checkpoints)
            },
        )
    }
}
