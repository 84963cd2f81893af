//! The passes over all the data.

use std::time::Instant;

use serde::{Deserialize, Serialize};

use super::em::{Em, Rule, Start};
use super::problem::Problem;
use super::search::Plan;
use super::settings::{MOST_PASSES, has_converged};
use super::{Algorithm, Settings};
use crate::error::Result;
use crate::job::{Job, Unit};
use crate::model::sweeps::{Layout, Sweeps, UserTable};
use crate::store::{Checkpoints, Draft, Folder, Mark};

/// How far training has got.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct History {
    pub plan: Plan,
    /// In the units of the scaled weights.
    pub log_likelihoods: Vec<f64>,
    pub totals: Vec<f64>,
}

impl History {
    fn has_converged_by(&self, pass: usize) -> bool {
        match self.plan.passes {
            Some(passes) => pass >= passes,
            None => has_converged(&self.log_likelihoods[..pass], self.totals.iter().sum()),
        }
    }

    pub fn has_converged(&self) -> bool {
        self.has_converged_by(self.log_likelihoods.len())
    }

    /// The pass after which the fit ends, if it has got that far.
    pub fn last_pass(&self, settings: &Settings) -> Option<usize> {
        let is_last = |&pass: &usize| match settings.passes {
            Some(passes) => pass == passes,
            None => pass == MOST_PASSES || self.has_converged_by(pass),
        };
        (1..=self.log_likelihoods.len()).find(is_last)
    }
}

/// Training as it stood after some pass, on disk.
pub(super) struct Snapshot {
    pub history: History,
    pub topics: Draft,
    pub profiles: Draft,
}

#[derive(Serialize, Deserialize)]
pub(super) struct SavedSnapshot {
    pub history: History,
    topics: Mark,
    profiles: Mark,
}

impl Snapshot {
    pub fn save(&self, checkpoints: &mut Checkpoints) -> Result<SavedSnapshot> {
        let (topics, profiles) = (checkpoints.mark(&self.topics)?, checkpoints.mark(&self.profiles)?);
        Ok(SavedSnapshot { history: self.history.clone(), topics, profiles })
    }

    pub fn resume(saved: SavedSnapshot, checkpoints: &mut Checkpoints) -> Result<Self> {
        let (topics, profiles) = (checkpoints.take(saved.topics)?, checkpoints.take(saved.profiles)?);
        Ok(Self { history: saved.history, topics, profiles })
    }
}

/// Where training begins.
pub(super) enum Outset {
    New(Plan, Start),
    After(Snapshot),
}

impl Outset {
    pub fn plan(&self) -> &Plan {
        match self {
            Self::New(plan, _) => plan,
            Self::After(snapshot) => &snapshot.history.plan,
        }
    }
}

/// What makes the passes: this process, or a crew.
pub(super) trait Trainer {
    /// Returns the log-likelihood of the topics as they were, and their new totals.
    fn pass(&mut self, rule: &Rule, job: &Job) -> Result<(f64, Vec<f64>)>;
    /// The topics and the profiles.
    fn save(&self, folder: &Folder, job: &Job) -> Result<[Draft; 2]>;
}

impl Trainer for Em {
    fn pass(&mut self, rule: &Rule, job: &Job) -> Result<(f64, Vec<f64>)> {
        Ok((Em::pass(self, rule, job)?, self.totals.clone()))
    }

    fn save(&self, folder: &Folder, job: &Job) -> Result<[Draft; 2]> {
        let (topics, profiles) =
            rayon::join(|| self.sweeps.items.save(folder, job), || self.profiles.save(folder, job));
        Ok([topics?, profiles?])
    }
}

pub(super) struct Trained<T> {
    pub snapshot: Snapshot,
    pub trainer: T,
    /// For each pass made.
    pub seconds: Vec<f64>,
}

/// Makes passes in this process until the fit ends. A log-likelihood is shown divided by `scale`.
pub(super) fn train(
    problem: &Problem,
    outset: Outset,
    (layout, scale): (Layout, f32),
    checkpoints: &mut Checkpoints,
) -> Result<Trained<Em>> {
    let Problem { folder, job, .. } = *problem;
    let begin = |outset: Outset, rule: &Rule| {
        let mut sweeps = Sweeps::new(&problem.view, layout, folder, job)?;
        match outset {
            Outset::New(_, start) => Em::new(sweeps, &start, rule, folder, job),
            Outset::After(Snapshot { history, topics, profiles }) => {
                sweeps.items.load(&topics, job)?;
                Ok(Em { sweeps, profiles: UserTable::load(layout, &profiles, folder)?, totals: history.totals })
            }
        }
    };
    train_by(begin, problem, (outset, scale), checkpoints)
}

/// The same with the trainer that `begin` makes.
pub(super) fn train_by<T: Trainer>(
    begin: impl FnOnce(Outset, &Rule) -> Result<T>,
    problem: &Problem,
    (outset, scale): (Outset, f32),
    checkpoints: &mut Checkpoints,
) -> Result<Trained<T>> {
    let (Problem { settings, folder, job, .. }, plan) = (*problem, outset.plan().clone());
    let rule = match settings.algorithm {
        Algorithm::Auto => Rule::smoothed(plan.prior, plan.smoothing),
        Algorithm::Em => Rule::default(),
        Algorithm::Symmetric => Rule::symmetric(),
    };
    let rule = Rule { zeroing: settings.zeroing, anchors: Some(problem.anchors), ..rule };
    let passes = settings.passes.or(plan.passes);
    let mut history = match &outset {
        Outset::New(..) => History { plan, log_likelihoods: Vec::new(), totals: Vec::new() },
        Outset::After(snapshot) => snapshot.history.clone(),
    };
    let mut trainer = begin(outset, &rule)?;
    let snapshot = |trainer: &T, history: &History| {
        trainer.save(folder, job).map(|[topics, profiles]| Snapshot { history: history.clone(), topics, profiles })
    };
    job.watch.stage("Fitting", passes.map(|passes| passes as u64), Unit::Passes);
    let mut seconds = Vec::new();
    loop {
        let began = Instant::now();
        let (log_likelihood, totals) = trainer.pass(&rule, job)?;
        seconds.push(began.elapsed().as_secs_f64());
        history.log_likelihoods.push(log_likelihood);
        history.totals = totals;
        job.watch.status(&format!("log-likelihood {:.1}", log_likelihood / f64::from(scale)));
        job.watch.reached(history.log_likelihoods.len() as u64);
        if history.last_pass(settings).is_some() {
            let snapshot = snapshot(&trainer, &history)?;
            checkpoints.offer(|checkpoints| snapshot.save(checkpoints))?;
            return Ok(Trained { snapshot, trainer, seconds });
        }
        checkpoints.offer(|checkpoints| snapshot(&trainer, &history)?.save(checkpoints))?;
    }
}
