//! The course of a fit: finding what is already done, searching, training, folding in, splitting and publishing.

use super::anchors::Anchors;
use super::em::Rule;
use super::fold_in::Folded;
use super::problem::Problem;
use super::resuming::{Found, Progress, find};
use super::shards::{self, Site};
use super::subtopics::{self, Split};
use super::training::{History, Outset, Snapshot, train, train_by};
use super::{Init, MOST_TOPICS, Record, Settings, search};
use crate::dataset::Weights;
use crate::error::{MemoryContext, Result, all, both};
use crate::job::Unit;
use crate::model::sweeps::{Demand, Layout, Relayout, Sweeps, View};
use crate::model::{Fitted, Method, Model, Table, Task, segments};
use crate::store::{Checkpoints, Recipe, disk};
use crate::text::{count, counted, size};

struct Fitting<'a> {
    problem: Problem<'a>,
    task: &'a Task<'a>,
    weights: Weights,
    /// Where a crew makes the passes.
    shards: Option<usize>,
}

#[derive(Clone, Copy)]
struct Layouts {
    training: Layout,
    /// Of the fold-in of `everyone`.
    folding: Option<Layout>,
}

pub(in crate::model) fn fit(task: &Task, settings: &Settings, relayout: Relayout) -> Result<Fitted> {
    let (&Task { dataset, everyone, identities, ref folder, job, .. }, shape) = (task, task.dataset.shape());
    job.memory.after(4 * shape.items as usize + (8 << 20), || format!("a model of {} items", count(shape.items)))?;
    let visited = dataset.visitors()?.partition_point(|&visitors| visitors > 0);
    let anchors = settings.anchors.as_deref().map(|path| Anchors::read(path, dataset, everyone, job));
    let mut anchors = anchors.transpose()?.unwrap_or_default();
    let shards = job.crew.map(|crew| shards::count(crew, dataset, settings)).transpose()?;
    // Shards group the sums in another way, which shows in the last digits.
    let method = shards.map_or("plsa".into(), |count| format!("plsa in {count} shards"));
    let recipe = Recipe::of(&(&method, identities, settings, &anchors));
    if let Some(fitted) = task.finished(recipe)? {
        return Ok(fitted);
    }

    let mut settings = settings.clone();
    let most = visited.min(shape.users as usize).min(MOST_TOPICS);
    if let Some(lineup) = task.lineup(settings.topics, most, &anchors.names)? {
        (settings.topics, settings.init) = (lineup.segments, settings.init.or(Some(Init::Auto)));
        anchors.seeds =
            lineup.seeds.into_iter().filter(|_| settings.init() == Init::Auto).map(|own| own.items).collect();
    }
    let (settings, anchors) = (&settings, &anchors);
    let (weights, visitors) = (Weights::for_shape(settings.weight, shape), &*dataset.stored().file("visitors")?);
    let (view, items) = (View::of(dataset.matrix(), &weights), shape.items as usize);
    let topics = settings.topics_for(shape.users, visited, anchors.names.len())?;
    let problem = Problem { view, visitors, items, visited, topics, settings, anchors, relayout, folder, job };
    let fitting = Fitting { problem, task, weights, shards };
    let course =
        Recipe::of(&(&method, identities[0], Settings { passes: None, subtopics: None, ..settings.clone() }, anchors));
    fitting.work([course, recipe], &mut Checkpoints::new(folder, Some(course), job))
}

impl Fitting<'_> {
    fn work(&self, [course, recipe]: [Recipe; 2], checkpoints: &mut Checkpoints) -> Result<Fitted> {
        let (problem, Problem { settings, folder, job, .. }) = (&self.problem, self.problem);
        let besides = all([search::memory(problem), subtopics::memory(problem)]);
        // The matrix of each topic's share of the entries is known only after the fit.
        let (layouts, besides) = both(self.layouts(problem.topics.most), besides)
            .mark_last_check("fit")
            .unmark_last_check_if(settings.subtopics.is_some())?;
        let found = find(problem, [course, recipe], self.weights.scale, checkpoints)?;
        self.announce(layouts, besides[0].max(besides[1]), matches!(found, Found::Search(_)))?;
        let (outset, mut progress) = match found {
            Found::Search(saved) => {
                let (plan, start) = search::search(problem, saved, checkpoints)?;
                (Outset::New(plan, start), None)
            }
            Found::Training(snapshot, progress) => (Outset::After(snapshot), progress),
        };
        let layouts = self.layouts(outset.plan().topics)?;
        let site =
            self.shards.map(|count| Site::new(self.task, (self.weights, count), layouts.training)).transpose()?;
        let (snapshot, mut sweeps, seconds) = match outset {
            Outset::After(snapshot) if snapshot.history.last_pass(settings).is_some() => (snapshot, None, Vec::new()),
            outset => {
                progress = None;
                if let Some(site) = &site {
                    let begin = |outset, rule: &Rule| site.begin(outset, rule);
                    let trained = train_by(begin, problem, (outset, self.weights.scale), checkpoints)?;
                    (trained.snapshot, None, trained.seconds)
                } else {
                    let trained = train(problem, outset, (layouts.training, self.weights.scale), checkpoints)?;
                    (trained.snapshot, self.task.everyone.is_none().then_some(trained.trainer.sweeps), trained.seconds)
                }
            }
        };
        let Progress { mut folded, mut split } = progress.map_or_else(|| Progress::new(folder), Ok)?;
        if let Some(site) = site {
            folded = site.fold_in(&snapshot)?;
        } else if split.is_none() {
            let mut sweeps = sweeps.take().map_or_else(|| self.sweeps_for_everyone(&snapshot, layouts), Ok)?;
            folded.extend(&mut sweeps, (&snapshot.history.totals, snapshot.history.plan.prior), job, |folded| {
                checkpoints.offer(|checkpoints| Progress::save(recipe, &snapshot, folded, None, checkpoints))
            })?;
            if settings.subtopics.is_some() {
                split = Some(Split::new(sweeps, &folded, &snapshot.history.totals, folder, job)?);
            }
        }
        if let Some(split) = &mut split {
            split.extend(problem, self.task.dataset, |split| {
                checkpoints.offer(|checkpoints| Progress::save(recipe, &snapshot, &folded, Some(split), checkpoints))
            })?;
        }
        let model = self.publish(snapshot, folded, split, [course, recipe])?;
        Ok(Fitted::new(model, seconds))
    }

    fn layouts(&self, topics: usize) -> Result<Layouts> {
        let held = self.problem.settings.subtopics.map_or(0, |_| subtopics::GATHERING_MEMORY);
        let training = self.problem.layout(Demand { held, ..Demand::training(topics) });
        let folding = self.task.everyone.map(|everyone| {
            let demand = Demand { held, for_building: self.task.known_items_memory(), ..Demand::reading(topics) };
            Layout::plan(everyone.matrix(), &self.task.dataset.visitors()?, demand, self.problem.job.memory)
        });
        let (training, folding) = both(training, folding.transpose())?;
        Ok(Layouts { training, folding: folding.map(self.problem.relayout) })
    }

    fn announce(&self, Layouts { training, folding }: Layouts, besides: usize, is_new: bool) -> Result<()> {
        let (Problem { folder, job, topics, .. }, everyone) = (self.problem, self.task.all());
        let a_topic = 4 * (training.items as u64 + training.users as u64 + everyone.shape().users);
        let shares = self.problem.settings.subtopics.map_or(0, |_| subtopics::DISK_A_CELL * everyone.shape().cells);
        let tiles = training.disk.max(folding.map_or(0, |folding| folding.disk));
        let needed = a_topic * training.columns as u64 + shares + self.shards.map_or(tiles, |_| 0);
        let least = needed * topics.least as u64 / topics.most as u64;
        disk::require_room(folder.path(), if is_new { least / 2 } else { 0 }, needed)?;
        let streamed = match training.items - training.hot {
            _ if self.shards.is_some() => format!(", in {}", counted(self.shards.unwrap_or(0) as u64, "shard")),
            0 => String::new(),
            cold => format!("; the {} rarest items stream from disk", count(cold as u64)),
        };
        job.watch.note(&format!(
            "Fitting {}{} needs about {} of memory and {} of disk{streamed}.",
            if topics.least < topics.most { "up to " } else { "" },
            counted(training.columns as u64, "topic"),
            size(job.memory.expected(training.memory.max(besides))),
            size(needed)
        ));
        Ok(())
    }

    fn sweeps_for_everyone(&self, snapshot: &Snapshot, layouts: Layouts) -> Result<Sweeps> {
        let (Problem { view, folder, job, .. }, known) = (self.problem, self.task.known_items()?);
        let view = View { matrix: self.task.all().matrix(), renumbering: known.as_ref(), ..view };
        let mut sweeps = Sweeps::new(&view, layouts.folding.unwrap_or(layouts.training), folder, job)?;
        drop(known);
        sweeps.items.load(&snapshot.topics, job)?;
        Ok(sweeps)
    }

    fn publish(&self, snapshot: Snapshot, folded: Folded, split: Option<Split>, recipes: [Recipe; 2]) -> Result<Model> {
        let (Problem { settings, anchors, folder, job, .. }, [course, recipe]) = (self.problem, recipes);
        let dataset = self.task.dataset;
        let (converged, History { plan, log_likelihoods, totals }) =
            (snapshot.history.has_converged(), snapshot.history);
        job.watch.stage("Saving", None, Unit::Bytes);
        let (topics, mut memberships) = (Table::of_draft(&snapshot.topics, totals.len()), folded.memberships);
        let names = (&anchors.names[..], |item| dataset.shown(item));
        let (mut segments, unsegmented, mut telling) =
            segments::describe((&topics, &totals), &memberships, names, folder, job)?;
        if let Some(split) = split {
            memberships = split.finish(&mut segments, &mut telling, &memberships, folder, job)?;
        }
        let record = Record {
            algorithm: settings.algorithm,
            init: settings.init(),
            zeroing: settings.zeroing,
            weighting: settings.weight,
            weight_scale: self.weights.scale,
            seed: settings.seed,
            plan,
            converged,
            log_likelihoods: log_likelihoods.iter().map(|value| value / f64::from(self.weights.scale)).collect(),
            course,
        };
        let files = [
            ("topics", &snapshot.topics),
            ("training", &snapshot.profiles),
            ("profiles", &folded.profiles),
            ("memberships", &memberships),
            ("telling", &telling),
        ];
        self.task.publish((segments, unsegmented, Method::Plsa(record)), &files, recipe)
    }
}
