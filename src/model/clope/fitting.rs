//! The course of a fit: finding what is already done, searching for a repulsion, the passes, and publishing.

use std::time::Instant;

use serde::{Deserialize, Serialize};

use super::clustering::{Clustering, Problem, SavedClustering};
use super::engine::Engine;
use super::publishing::{Audience, publish};
use super::sequel::{self, Sequel};
use super::{Record, Settings, Trial, search};
use crate::dataset::{ChunkWriter, Dataset};
use crate::error::{MemoryContext, Result};
use crate::job::Unit;
use crate::model::{Fitted, Task};
use crate::store::{Checkpoints, Recipe, disk};
use crate::text::{count, counted, size};

/// Every move raises the profit, so the passes end by themselves. This guards against moves that only rounding favours.
const MOST_PASSES: usize = 1000;

#[derive(Default, Serialize, Deserialize)]
struct Saved {
    trials: Vec<Trial>,
    /// Of a fit that goes on from a previous model.
    retries: u32,
    clustering: Option<SavedClustering>,
}

/// The index takes no more than `index_memory`.
pub(in crate::model) fn fit(task: &Task, settings: &Settings, index_memory: usize) -> Result<Fitted> {
    let (&Task { dataset, everyone, ref folder, job, .. }, tuning) = (task, &settings.tuning);
    let (shape, recipe) = (dataset.shape(), Recipe::of(&("clope", task.identities, settings)));
    tuning.repulsion.map_or(Ok(()), |repulsion| repulsion.check_for(shape.items))?;
    if let Some(fitted) = task.finished(recipe)? {
        return Ok(fitted);
    }
    let checkpoints = &mut Checkpoints::new(folder, Some(recipe), job);
    let saved: Option<Saved> = checkpoints.resume(|_| true)?;

    let sequel = Sequel::of(task, tuning)?;
    let (matrix, items) = (dataset.matrix(), shape.items as usize);
    let most_clusters = sequel.limit(search::limits(tuning, shape.users as u32).into_iter().max().unwrap_or(1));
    let besides =
        Audience::memory(dataset, everyone).max(matrix.scan_memory() + ChunkWriter::memory(matrix.most_cells()));
    let least = Engine::memory(items, most_clusters, matrix.most_cells()) + besides;
    let work = || {
        format!(
            "up to {} (--max-clusters) of {}",
            counted(most_clusters as u64, "cluster"),
            counted(shape.items, "item")
        )
    };
    let memory = job.memory.after(least, work).mark_last_check("fit")?.min(index_memory);
    let visitors = &*dataset.stored().file("visitors")?;
    let problem = &Problem { matrix, visitors, items, most_clusters, memory, folder, job };
    announce(problem, least, task.all(), saved.is_none())?;
    let audience = Audience::new(task)?;

    let Saved { mut trials, mut retries, clustering } = saved.unwrap_or_default();
    if !trials.is_empty() && clustering.is_none() {
        job.watch.note("Resuming the trials of the fit.");
    }
    let offer = |trials: &[Trial]| checkpoints.offer(|_| Ok(Saved { trials: trials.into(), ..Saved::default() }));
    let (repulsion, most_clusters) = match tuning.repulsion.or(sequel.repulsion) {
        Some(repulsion) => (repulsion, most_clusters),
        None => search::search(problem, tuning, &mut trials, offer)
            .map(|best| (best.repulsion, sequel.limit(best.max_clusters)))?,
    };
    let problem = &Problem { most_clusters, ..*problem };
    let min_size = sequel.min_size.unwrap_or(search::min_size(tuning, matrix.users()));
    let (mut clustering, mut seconds) = (clustering, Vec::new());
    let (clustering, repulsion) = 'attempt: loop {
        let (repulsion, outset) = (sequel::raised(repulsion, retries)?, sequel.outset(retries)?);
        repulsion.check_for(shape.items)?;
        let mut clustering = match (clustering.take(), &sequel.start) {
            (None, None) => Clustering::new(problem, repulsion)?,
            (None, Some(start)) => Clustering::starting_with(start, sequel.seeded, problem, repulsion)?,
            (Some(saved), _) => Clustering::resume(saved, problem, repulsion, checkpoints).inspect(|own| {
                let (pass, user) = (own.passes.len() + 1, count(own.users_taken().into()));
                job.watch.note(&format!("Resuming the fit in pass {pass}, at user {user}."));
            })?,
        };
        let mut offer = |clustering: &Clustering| {
            checkpoints
                .offer(|own| Ok(Saved { trials: trials.clone(), retries, clustering: Some(clustering.save(own)?) }))
        };
        job.watch.stage("Fitting", settings.passes.map(|passes| passes as u64), Unit::Passes);
        seconds.clear();
        while clustering.passes.len()
            < settings.passes.unwrap_or(if clustering.has_converged() { 0 } else { MOST_PASSES })
        {
            let began = Instant::now();
            clustering.pass(problem, &mut offer)?;
            if outset.as_ref().is_some_and(|own| own.is_swallowed(&clustering.engine.clusters)) {
                retries += 1;
                continue 'attempt;
            }
            seconds.push(began.elapsed().as_secs_f64());
            let pass = clustering.passes[clustering.passes.len() - 1];
            job.watch.status(&format!("{}, {}", counted(pass.clusters, "cluster"), counted(pass.moves, "move")));
            job.watch.reached(clustering.passes.len() as u64);
            offer(&clustering)?;
        }
        break (clustering, repulsion);
    };

    let passes = clustering.passes.clone();
    let record = Record { repulsion, trials, max_clusters: most_clusters as u64, min_size, passes };
    Ok(Fitted::new(publish(clustering, audience, (record, sequel.favoured), recipe, problem)?, seconds))
}

fn announce(problem: &Problem, least: usize, everyone: &Dataset, is_new: bool) -> Result<()> {
    let (Problem { folder, job, .. }, [in_memory, on_disk]) = (*problem, problem.plan()?.bytes());
    // The users' items, and each histogram in two orders.
    let (kept, most) =
        (everyone.stored().bytes(), everyone.stored().bytes() + 24 * problem.matrix.cell_count() + on_disk as u64);
    disk::require_room(folder.path(), if is_new { kept / 2 } else { 0 }, most)?;
    let streamed = if on_disk > 0 { "; the histograms of the rarer items are on disk" } else { "" };
    let memory = size(job.memory.expected(least + in_memory));
    job.watch.note(&format!("Fitting needs up to {memory} of memory and {} of disk{streamed}.", size(most)));
    Ok(())
}
