//! Passes over a matrix. Each reads the last one's assignments from a file, and writes its own to another.
//!
//! The histograms follow from the assignments, so a checkpoint holds only those, and the order of the clusters' births.

use serde::{Deserialize, Serialize};

use super::clusters::NONE;
use super::engine::Engine;
use super::index::Plan;
use super::{Pass, Repulsion};
use crate::dataset::Matrix;
use crate::error::Result;
use crate::job::Job;
use crate::store::{Checkpoints, Draft, Folder, MIB, Mark, Source, first_values};

#[derive(Clone, Copy)]
pub(super) struct Problem<'a> {
    pub matrix: Matrix<'a>,
    /// For each item, in this matrix.
    pub visitors: &'a dyn Source,
    pub items: usize,
    pub most_clusters: usize,
    /// For the rows and the lists of the index.
    pub memory: usize,
    pub folder: &'a Folder,
    pub job: &'a Job<'a>,
}

impl Problem<'_> {
    pub fn plan(&self) -> Result<Plan> {
        Ok(Plan::new(&first_values(self.visitors, self.items)?, self.most_clusters, self.memory))
    }

    fn engine(&self, repulsion: Repulsion, births: Vec<u64>) -> Result<Engine> {
        Engine::new(repulsion, self.plan()?, [self.items, self.most_clusters], births, self.folder)
    }
}

pub(super) struct Clustering {
    pub engine: Engine,
    pub passes: Vec<Pass>,
    /// Each user's cluster after the last whole pass. It is empty before the first.
    pub assigned: Draft,
    /// The same for the users that this pass has taken, and how many of them it has moved.
    taken: Draft,
    moves: u64,
}

#[derive(Serialize, Deserialize)]
pub(super) struct SavedClustering {
    passes: Vec<Pass>,
    assigned: Mark,
    taken: Mark,
    moves: u64,
    births: Mark,
}

/// The clusters of a chunk's users.
pub(super) fn assignments(file: &Draft, first_user: u32, users: usize) -> Result<Vec<u32>> {
    match file.len() {
        0 => Ok(vec![NONE; users]),
        _ => Ok(file.window(4 * u64::from(first_user), 4 * users)?.cast().to_vec()),
    }
}

impl Clustering {
    pub fn new(problem: &Problem, repulsion: Repulsion) -> Result<Self> {
        let (assigned, taken) = (problem.folder.draft()?, problem.folder.draft()?);
        Ok(Self { engine: problem.engine(repulsion, Vec::new())?, passes: Vec::new(), assigned, taken, moves: 0 })
    }

    /// With each user in one of so many clusters at the `start`, or in none.
    pub fn starting_with(start: &Draft, clusters: usize, problem: &Problem, repulsion: Repulsion) -> Result<Self> {
        let (engine, taken) = (problem.engine(repulsion, (1..=clusters as u64).collect())?, problem.folder.draft()?);
        let mut assigned = problem.folder.draft()?;
        start.scan(start.len(), MIB, |window| assigned.append(&window))?;
        Self { engine, passes: Vec::new(), assigned, taken, moves: 0 }.restored(problem)
    }

    /// Puts the users in their clusters.
    fn restored(mut self, problem: &Problem) -> Result<Self> {
        problem.matrix.scan(0, |first_user, rows| {
            let latest = if 4 * u64::from(first_user) < self.taken.len() { &self.taken } else { &self.assigned };
            self.engine.restore(rows, &assignments(latest, first_user, rows.users())?)?;
            problem.job.stop_if_overdue()
        })?;
        Ok(self)
    }

    pub fn save(&self, checkpoints: &mut Checkpoints) -> Result<SavedClustering> {
        let (assigned, taken) = (checkpoints.mark(&self.assigned)?, checkpoints.mark(&self.taken)?);
        let births = checkpoints.mark_copy(&self.engine.clusters.births)?;
        Ok(SavedClustering { passes: self.passes.clone(), assigned, taken, moves: self.moves, births })
    }

    pub fn resume(
        saved: SavedClustering,
        problem: &Problem,
        repulsion: Repulsion,
        checkpoints: &mut Checkpoints,
    ) -> Result<Self> {
        let (assigned, taken, births) =
            (checkpoints.take(saved.assigned)?, checkpoints.take(saved.taken)?, checkpoints.take(saved.births)?);
        let engine = problem.engine(repulsion, first_values(&births, births.len() as usize / 8)?)?;
        Self { engine, passes: saved.passes, assigned, taken, moves: saved.moves }.restored(problem)
    }

    pub fn users_taken(&self) -> u32 {
        (self.taken.len() / 4) as u32
    }

    pub fn has_converged(&self) -> bool {
        self.passes.last().is_some_and(|pass| pass.moves == 0)
    }

    /// Makes a pass, or the rest of one. `between_chunks` may save what is done.
    pub fn pass(&mut self, problem: &Problem, mut between_chunks: impl FnMut(&Self) -> Result<()>) -> Result<()> {
        let (from, users) = (self.users_taken(), problem.matrix.users());
        problem.matrix.scan(from, |first_user, rows| {
            let mut own = assignments(&self.assigned, first_user, rows.users())?;
            self.moves += self.engine.sweep(rows, &mut own, problem.job)?;
            self.taken.append(&own)?;
            if self.users_taken() < users { between_chunks(self) } else { Ok(()) }
        })?;
        self.assigned = std::mem::replace(&mut self.taken, problem.folder.draft()?);
        let clusters = &self.engine.clusters;
        self.passes.push(Pass {
            clusters: clusters.len() as u64,
            moves: std::mem::take(&mut self.moves),
            profit: clusters.profit(),
        });
        Ok(())
    }
}
