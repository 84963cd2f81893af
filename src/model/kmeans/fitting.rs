//! The course of a fit: the points, the starts, the passes of each restart, and publishing the best.

use std::time::Instant;

use serde::{Deserialize, Serialize};

use super::lloyd::{self, Lloyd, Seeds};
use super::space::{Dense, Space, Sparse};
use super::start::{Sketch, plus_plus, rough_memory, seeds_among};
use super::{Centres, Record, Settings, USUAL_CLUSTERS};
use crate::error::{Error, MemoryContext, Result, both};
use crate::job::Unit;
use crate::model::partition::{self, MOST_SEGMENTS, Partition};
use crate::model::points::{Points, Side, SparseRows};
use crate::model::sweeps::{Batch, Demand, Layout, Relayout, Sweeps, View};
use crate::model::{Fitted, Method, Model, Task};
use crate::store::{Checkpoints, Draft, Mark, Recipe};
use crate::text::counted;

const MOST_PASSES: usize = 300;
/// Each move of the centres rewrites their whole table.
const MOST_BATCHES: usize = 100;
const LEAST_BATCH: usize = 64;
/// A batch is about this many runs of points, from different parts of the data.
const RUNS_A_BATCH: usize = 4;

/// The end of one restart. `D` holds its two files.
#[derive(Serialize, Deserialize)]
struct Outcome<D> {
    lloyd: Lloyd,
    converged: bool,
    inertia: f64,
    /// As the last pass found them.
    centres: Centres,
    /// Their sums, and the points' placements.
    files: [D; 2],
}

impl<D> Outcome<D> {
    fn loss(&self) -> f64 {
        self.lloyd.losses[self.lloyd.losses.len() - 1]
    }

    fn with<E>(&self, mut change: impl FnMut(&D) -> Result<E>) -> Result<Outcome<E>> {
        let (&Self { converged, inertia, .. }, files) = (self, [change(&self.files[0])?, change(&self.files[1])?]);
        Ok(Outcome { lloyd: self.lloyd.clone(), converged, inertia, centres: self.centres.clone(), files })
    }
}

#[derive(Default, Serialize, Deserialize)]
struct Saved {
    /// The loss of each finished restart.
    restarts: Vec<f64>,
    best: Option<Outcome<Mark>>,
    current: Option<(Lloyd, Mark)>,
}

struct Fitting<'a> {
    task: &'a Task<'a>,
    settings: &'a Settings,
    /// From a previous model: the cluster that each point starts in.
    start: Option<Draft>,
    /// Whether a cluster that has lost its points ends. A point drawn to refill it would be a segment of one.
    may_shrink: bool,
    checkpoints: Checkpoints<'a>,
    saved: Saved,
    clusters: usize,
    /// Whether there are more different points than that.
    has_spread: bool,
    batches: usize,
    /// The most points that a batch takes or leaves together.
    run: usize,
    /// Of the best restart's passes in this call.
    seconds: Vec<f64>,
}

pub(in crate::model) fn fit(task: &Task, settings: &Settings, relayout: Relayout) -> Result<Fitted> {
    let (source, points) = settings.points.resolve(task)?;
    let recipe = Recipe::of(&("kmeans", task.identities, settings, &points));
    if let Some(fitted) = task.finished(recipe)? {
        return Ok(fitted);
    }
    let mut checkpoints = Checkpoints::new(&task.folder, Some(recipe), task.job);
    let saved = checkpoints.resume(|_| true)?.unwrap_or_default();
    let lineup = task.lineup(settings.clusters, MOST_SEGMENTS, &[])?;
    let start = match (&lineup, settings.points.of) {
        (Some(lineup), Side::Users) if source.is_none() => lineup.of_users(task.dataset, &task.folder, task.job)?,
        (Some(lineup), Side::Items) if source.is_none() => lineup.of_items(&task.folder)?,
        _ => None,
    };
    // Another start might win, and would have other clusters.
    let settings = &Settings { restarts: start.as_ref().map_or(settings.restarts, |_| 1), ..settings.clone() };
    let mut fitting = Fitting {
        task,
        settings,
        may_shrink: start.is_some() && settings.clusters.is_none(),
        start,
        checkpoints,
        saved,
        clusters: lineup.and_then(|own| own.segments).unwrap_or(USUAL_CLUSTERS),
        has_spread: false,
        batches: 1,
        run: usize::MAX,
        seconds: Vec::new(),
    };
    let (best, scale) = match &source {
        Some(model) => (fitting.on_vectors(model)?, 1.0),
        None => fitting.on_rows(relayout)?,
    };

    let Outcome { lloyd, converged, inertia, centres, files: [sums, placements] } = best;
    let partition = Partition::new(placements, fitting.clusters, settings.points.of)?;
    fitting.expect_sound(&lloyd, converged, partition.clusters.len())?;
    let unscaled = |loss: &f64| loss / f64::from(scale) / f64::from(scale);
    let record = Record {
        points,
        seed: settings.seed,
        batches: fitting.batches,
        inertia: unscaled(&inertia),
        losses: lloyd.losses.iter().map(unscaled).collect(),
        restarts: fitting.saved.restarts.iter().map(unscaled).collect(),
        reseeded: lloyd.reseeded,
        converged,
        centres,
        scale,
        places: partition.clusters.clone(),
    };
    let is_of_users = settings.points.of == Side::Users;
    let basis = source.filter(|_| is_of_users).map_or(Ok(Vec::new()), |model| model.copy_as_basis(&task.folder))?;
    let files: Vec<_> =
        basis.iter().map(|(role, file)| (&role[..], file)).chain(is_of_users.then_some(("centres", &sums))).collect();
    Ok(Fitted::new(partition.publish(task, Method::Kmeans(record), &files, recipe)?, fitting.seconds))
}

impl Fitting<'_> {
    /// Decides the clusters and the batches for so many `points`, of which `distinct` counts the different ones.
    fn size_up(&mut self, points: usize, distinct: impl FnOnce(usize) -> Result<usize>) -> Result<()> {
        let asked = self.settings.clusters;
        let wanted = asked.unwrap_or(self.clusters).min(MOST_SEGMENTS);
        let distinct = distinct(wanted + 1)?;
        (self.clusters, self.has_spread) = (distinct.min(wanted), distinct > wanted);
        if let Some(asked) = asked.filter(|&asked| asked > self.clusters) {
            let holder = match self.clusters {
                MOST_SEGMENTS => "a model".into(),
                distinct => counted(distinct as u64, &format!("different {}", self.settings.points.of.noun())),
            };
            let most = counted(self.clusters as u64, "cluster");
            return Err(Error::Invalid(format!("--clusters is {asked}, but {holder} can hold at most {most}")));
        }
        if let Some(size) = self.settings.batch_size {
            self.batches = points.div_ceil(size.max(LEAST_BATCH)).min(MOST_BATCHES);
            self.run = points.div_ceil(self.batches * RUNS_A_BATCH);
        }
        Ok(())
    }

    /// Refuses a fit that rounding decided, which has so many clusters with a point.
    fn expect_sound(&self, lloyd: &Lloyd, converged: bool, found: usize) -> Result<()> {
        if self.has_spread
            && !self.settings.points.metric.is_unit()
            && lloyd.losses[lloyd.losses.len() - 1] < 30.0 * lloyd.rounding
        {
            let problem =
                "these points are too close together, for their length, to be told apart under --metric euclidean";
            return Err(Error::Invalid(format!("{problem}; use --weight log, or the --vectors of `fit pca`")));
        }
        match self.settings.clusters {
            Some(asked) if found < asked && converged => {
                let most = counted(found as u64, "cluster");
                Err(Error::Invalid(format!(
                    "--clusters is {asked}, but apart from rounding these points can hold at most {most}"
                )))
            }
            _ => Ok(()),
        }
    }

    fn announce(&self, memory: usize, disk: u64) -> Result<()> {
        let is_new = self.saved.restarts.is_empty() && self.saved.current.is_none();
        self.task.announce(&counted(self.clusters as u64, "cluster"), memory, disk + partition::disk(self.task), is_new)
    }

    fn on_vectors(&mut self, model: &Model) -> Result<Outcome<Draft>> {
        let (task @ Task { job, .. }, settings) = (self.task, self.settings);
        let points = Points::of_model(model, task, &settings.points)?;
        let vectors = &points.vectors;
        self.size_up(vectors.len(), |enough| vectors.distinct(enough, job))?;
        let (clusters, memory) = (self.clusters, rough_memory(vectors.stride, self.clusters));
        let work = || {
            format!("{} in {}", counted(clusters as u64, "cluster"), counted(vectors.dimensions as u64, "dimension"))
        };
        both(job.memory.after(memory, work), partition::memory(task)).mark_last_check("fit")?;
        self.announce(memory, 0)?;
        let mut space = Dense::new(vectors, clusters, self.run);
        let mut best = self.best(&mut space, |restart| {
            plus_plus(vectors, clusters, settings.seed.wrapping_add(restart as u64), job)
        })?;
        best.files[1] = points.spread(&best.files[1], &task.folder)?;
        Ok(best)
    }

    /// Also returns the scale of the points.
    fn on_rows(&mut self, relayout: Relayout) -> Result<(Outcome<Draft>, f32)> {
        let (task @ Task { folder, job, .. }, settings) = (self.task, self.settings);
        let (rows, metric) = (SparseRows::new(task, &settings.points)?, settings.points.metric);
        self.size_up(rows.matrix().users() as usize, |enough| rows.distinct(enough, job))?;
        // Some numbers for each cluster in each block of an update, and one restart's seeds.
        let (clusters, held) = (self.clusters, 1200 * self.clusters + (2 << 20));
        let demand = Demand { sums: true, held, most_tile_users: self.run, ..Demand::reading(clusters) };
        let placing = task.everyone.filter(|_| settings.points.of == Side::Users).map(|everyone| {
            rows.layout(
                everyone.matrix(),
                Demand { for_building: task.known_items_memory(), ..Demand::reading(clusters) },
                job,
            )
        });
        let ((layout, placing), _) =
            both(both(rows.layout(rows.matrix(), demand, job), placing.transpose()), partition::memory(task))?;
        self.announce(layout.memory, layout.disk + 12 * (rows.columns * clusters) as u64)?;

        // The starts come first, as the sweeps may take all the memory.
        let (mut starts, first) = (Vec::new(), self.saved.restarts.len() + usize::from(self.saved.current.is_some()));
        if let Some(places) = self.start.take() {
            starts.push(folder.draft_of(&seeds_among(&places, clusters)?)?);
        } else if first < settings.restarts {
            job.watch.stage("Finding a start", None, Unit::Passes);
            let sketch =
                job.hushed(|job| Sketch::new(&rows, clusters, (metric, settings.seed), relayout, folder, job))?;
            for restart in first..settings.restarts {
                starts.push(folder.draft_of(&sketch.seeds(
                    clusters,
                    metric,
                    settings.seed.wrapping_add(restart as u64),
                    job,
                )?)?);
            }
        }
        let cells = rows.matrix().cell_count() + rows.columns as u64;
        let mut space = Sparse { sweeps: Sweeps::new(&rows.view(), relayout(layout), folder, job)?, cells };
        let mut best = self.best(&mut space, |restart| starts[restart - first].to_vec())?;
        drop(space);
        if let Some(layout) = placing {
            best.files[1] = self.place_everyone(&rows, relayout(layout), &best)?;
        }
        Ok((best, rows.scale))
    }

    fn place_everyone(&self, rows: &SparseRows, layout: Layout, best: &Outcome<Draft>) -> Result<Draft> {
        let (task @ Task { folder, job, .. }, known) = (self.task, self.task.known_items()?);
        let view = View { matrix: task.all().matrix(), renumbering: known.as_ref(), ..rows.view() };
        let mut space = Sparse { sweeps: Sweeps::new(&view, layout, folder, job)?, cells: 0 };
        drop(known);
        space.load(&best.files[0], job)?;
        job.watch.stage("Assigning users", None, Unit::Users);
        let (scoring, mut placements) = (best.centres.scoring(self.settings.points.metric), folder.draft()?);
        let choose = |_, products: &[f32], square| lloyd::place(&scoring, products, square);
        space.sweep(Batch::ALL, &choose, &mut |_, choices| lloyd::keep(&mut placements, choices), job)?;
        Ok(placements)
    }

    /// Takes each restart that is still to do from its `start` to its end.
    fn best(&mut self, space: &mut dyn Space, start: impl Fn(usize) -> Result<Seeds>) -> Result<Outcome<Draft>> {
        let (Task { folder, job, .. }, Settings { restarts, passes, points, .. }) = (self.task, self.settings);
        let mut best = self.saved.best.take().map(|best| best.with(|&mark| self.checkpoints.take(mark))).transpose()?;
        if best.is_some() || self.saved.current.is_some() {
            let done = self.saved.current.as_ref().map_or(0, |(lloyd, _)| lloyd.losses.len());
            let done = format!(
                "{} and {}",
                counted(self.saved.restarts.len() as u64, "finished start"),
                counted(done as u64, "pass")
            );
            job.watch.note(&format!("Resuming the fit after {done}."));
        }
        for restart in self.saved.restarts.len()..*restarts {
            let name = if *restarts > 1 { format!("Fitting from start {}", restart + 1) } else { "Fitting".into() };
            job.watch.stage(&name, passes.map(|passes| passes as u64), Unit::Passes);
            let mut lloyd = match self.saved.current.take() {
                Some((lloyd, sums)) => space.load(&self.checkpoints.take(sums)?, job).map(|()| lloyd)?,
                None => Lloyd::new(space, self.clusters, points.metric, &start(restart)?, job)?,
            };
            let mut seconds = Vec::new();
            while lloyd.losses.len() + 1 < passes.unwrap_or(if lloyd.has_converged(space) { 0 } else { MOST_PASSES }) {
                let began = Instant::now();
                lloyd.pass(space, self.batches, job)?;
                if self.may_shrink {
                    lloyd.drop_seeds();
                }
                seconds.push(began.elapsed().as_secs_f64());
                job.watch.status(&format!("loss {:.1}", lloyd.losses[lloyd.losses.len() - 1]));
                job.watch.reached(lloyd.losses.len() as u64);
                self.offer(best.as_ref(), Some((&lloyd, space)))?;
            }
            let (began, converged, centres) = (Instant::now(), lloyd.has_converged(space), lloyd.centres.clone());
            let mut files = [space.save(folder, job)?, folder.draft()?];
            let inertia = lloyd.close(space, &mut files[1], job)?;
            seconds.push(began.elapsed().as_secs_f64());
            let outcome = Outcome { lloyd, converged, inertia, centres, files };
            self.saved.restarts.push(outcome.loss());
            if best.as_ref().is_none_or(|best| outcome.loss() < best.loss()) {
                (best, self.seconds) = (Some(outcome), seconds);
            }
            self.offer(best.as_ref(), None)?;
        }
        Ok(best.expect("there is at least one restart"))
    }

    fn offer(&mut self, best: Option<&Outcome<Draft>>, current: Option<(&Lloyd, &dyn Space)>) -> Result<()> {
        let Task { folder, job, .. } = self.task;
        self.checkpoints.offer(|own| {
            let current = current
                .map(|(lloyd, space)| Result::Ok((lloyd.clone(), own.mark(&space.save(folder, job)?)?)))
                .transpose()?;
            let best = best.map(|best| best.with(|file| own.mark(file))).transpose()?;
            Ok(Saved { restarts: self.saved.restarts.clone(), best, current })
        })
    }
}
