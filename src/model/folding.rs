//! What a stored model makes of users that it was not fitted on: their profiles or vectors, and their segments.
//!
//! The arithmetic is that of each fit's own last pass, so a user with the same visits gets the same result. Only the
//! rows of the items that occur are read.

use std::path::Path;

use rayon::prelude::*;

use super::kmeans::Assigner;
use super::partition::NO_CLUSTER;
use super::plsa::FoldingIn;
use super::recommender::damping;
use super::svd::Project;
use super::sweeps::{Cell, Chunk, Demand, Layout, Sweeps, UserTable, View, append_rows};
use super::{Membership, Method, Model, Table};
use crate::dataset::{DROPPED, Matrix, Renumbering, RowWeights, Weigh, Weighting, Weights};
use crate::error::{Error, MemoryContext, Result};
use crate::job::Job;
use crate::kernel::row;
use crate::store::{Draft, Folder, Source, Window};

/// The items that are named as deciding a user's segment.
pub(crate) const DECIDING: usize = 3;

/// Segments are by their columns here.
#[derive(Clone, Copy)]
pub(crate) struct Verdict {
    pub membership: Membership,
    /// The next best segment, if any has a share.
    pub runner_up: Option<(u32, f32)>,
    /// The model's items that do most for the segment, and [`DROPPED`] for none.
    pub deciding: [u32; DECIDING],
}

pub(crate) struct Folding<'a> {
    model: &'a Model,
    sweeps: Sweeps,
    /// The basis's id of each row of the sweeps' table.
    items: Vec<u32>,
}

/// Some rows of a table.
struct Picked<'a> {
    table: Table,
    ids: &'a [u32],
    /// Whether only their zeros matter.
    is_binary: bool,
}

impl Source for Picked<'_> {
    fn window(&self, offset: u64, len: usize) -> Result<Window> {
        Window::read(self, offset, len)
    }

    fn read_at(&self, offset: u64, bytes: &mut [u8]) -> Result<()> {
        let (width, values) = (self.table.width, bytemuck::cast_slice_mut::<_, f32>(bytes));
        let ids = &self.ids[offset as usize / (4 * width)..][..values.len() / width];
        let mut rest = &mut *values;
        for run in ids.chunk_by(|a, b| a + 1 == *b) {
            let rows = rest.split_off_mut(..run.len() * width).unwrap_or_default();
            self.table.file.read_at(4 * u64::from(run[0]) * width as u64, bytemuck::cast_slice_mut(rows))?;
        }
        if self.is_binary {
            values.iter_mut().for_each(|value| *value = value.min(1.0));
        }
        Ok(())
    }

    fn path(&self) -> &Path {
        self.table.file.path()
    }
}

impl Model {
    /// Refuses a model that cannot place new users.
    pub(crate) fn expect_folding(&self) -> Result<()> {
        match (&self.summary.method, self.is_of_items()) {
            (method @ (Method::Dbscan(_) | Method::Affinity(_)), false) => Err(Error::Invalid(format!(
                "{} is from `fit {}`, which places only the users that it clustered; fit kmeans or plsa for new ones",
                self.stored.path().display(),
                method.name()
            ))),
            _ => Ok(()),
        }
    }
}

impl<'a> Folding<'a> {
    /// `new_ids` gives the matrix's items their ids in the model's [`basis`](Model::basis), or [`DROPPED`]. The caller
    /// holds so much memory besides.
    pub fn new(
        model: &'a Model,
        matrix: Matrix,
        (mut new_ids, held): (Vec<u32>, usize),
        folder: &Folder,
        job: &Job,
    ) -> Result<Self> {
        model.expect_folding()?;
        let basis = model.basis();
        let centres_of_vectors = model
            .basis
            .as_ref()
            .map_or(Ok(0), |own| own.item_vectors().map(|own| 4 * own.width * model.segments().len()))?;
        let held = held + 8 * new_ids.len() + 3 * centres_of_vectors + (1 << 20);
        job.memory.after(held + 8 * new_ids.len() + 4 * basis.items.len() as usize, || "matching the items".into())?;
        let (table, visitors) = (basis.item_vectors()?, basis.visitors()?);
        let is_known = |id: &u32| u64::from(*id) < table.rows && visitors[*id as usize] > 0;
        let mut items: Vec<_> = new_ids.iter().copied().filter(is_known).collect();
        items.sort_unstable();
        for id in new_ids.iter_mut().filter(|id| **id != DROPPED) {
            *id = items.binary_search(id).map_or(DROPPED, |at| at as u32);
        }
        if items.is_empty() {
            items.push(0);
        }
        let visitors: Vec<_> = items.iter().map(|&item| visitors[item as usize]).collect();

        let (users, centres) = (basis.summary().fitted_on.users, basis.centres());
        let is_binary = centres.is_none() && basis.has_segments() && basis.plsa().is_none();
        let weigh: Box<dyn Weigh> = match &basis.summary().method {
            Method::Plsa(record) => Box::new(Weights { weighting: record.weighting, scale: record.weight_scale }),
            Method::Recommender(_) => {
                let dampings: Vec<_> = visitors.iter().map(|&own| damping(own as usize)).collect();
                Box::new(move |items: &[u32], weights: &mut [f32]| {
                    weights.iter_mut().zip(items).for_each(|(weight, &item)| *weight = dampings[item as usize])
                })
            }
            method => {
                let mut own = RowWeights::of(
                    basis.weighting().filter(|_| !is_binary).unwrap_or(Weighting::Binary),
                    users,
                    visitors.clone(),
                );
                if let (Method::Kmeans(record), false) = (method, is_binary) {
                    (own.scale, own.is_unit) = (record.scale, record.points.metric.is_unit());
                }
                Box::new(own)
            }
        };
        let table = centres.unwrap_or(table);
        let layout = Layout::plan(matrix, &visitors, Demand { held, ..Demand::reading(table.width) }, job.memory)
            .mark_last_check("assign")?;
        let mut sweeps = Sweeps::new(
            &View { matrix, renumbering: Some(&Renumbering { new_ids }), weigh: &*weigh },
            layout,
            folder,
            job,
        )?;
        sweeps.items.load(&Picked { table, ids: &items, is_binary }, job)?;
        Ok(Self { model, sweeps, items })
    }

    /// Leaves in each user's state its row of the basis's table of users or, for hard clusters, its sums.
    fn pass(&mut self, job: &Job, mut visit: impl FnMut(&Chunk, &[u32]) -> Result<()>) -> Result<()> {
        let (layout, basis) = (self.sweeps.layout(), self.model.basis());
        let profiles = basis.plsa().map(|record| FoldingIn::new(&basis.totals(), record.plan.prior, &layout));
        let mut offsets = basis.lsa().map_or(Vec::new(), |record| record.offsets.clone());
        offsets.resize(layout.stride, 0.0);
        self.sweeps.pass(&mut UserTable::transient(layout), 0, job, |mut chunk| {
            job.watch.reached(chunk.first_user().into());
            match &profiles {
                Some(profiles) => profiles.sweep(&mut chunk)?,
                None => chunk.user_sweep(&Project { offsets: &offsets, keeps_state: true })?,
            }
            visit(&chunk, &self.items)
        })
    }

    /// Visits the users in order, some at a time.
    pub fn verdicts(&mut self, job: &Job, mut visit: impl FnMut(&[Verdict]) -> Result<()>) -> Result<()> {
        let (judge, stride) = (Judge::new(self.model)?, self.sweeps.layout().stride);
        self.pass(job, |chunk, items| {
            let mut verdicts = judge.verdicts(chunk, stride);
            let (mut parts, first, ratios) =
                (vec![[0.0; DECIDING]; verdicts.len()], chunk.first_user(), chunk.ratios());
            chunk.for_each_cell(|cell| {
                let (verdict, parts) =
                    (&mut verdicts[(cell.user - first) as usize], &mut parts[(cell.user - first) as usize]);
                let part =
                    verdict.membership.segment().map_or(0.0, |column| judge.part(&cell, ratios, column as usize));
                if part > parts[DECIDING - 1] {
                    let rank = parts.partition_point(|&own| own >= part);
                    parts[rank..].rotate_right(1);
                    verdict.deciding[rank..].rotate_right(1);
                    (parts[rank], verdict.deciding[rank]) = (part, items[cell.item as usize]);
                }
                Ok(())
            })?;
            visit(&verdicts)
        })
    }

    /// A row for each user, as [`Model::user_vectors`] has.
    pub fn vectors(mut self, folder: &Folder, job: &Job) -> Result<Table> {
        let (model, layout, mut file) = (self.model, self.sweeps.layout(), folder.draft()?);
        let judge = (model.has_segments() && model.plsa().is_none()).then(|| Judge::new(model)).transpose()?;
        let width = judge.as_ref().map_or(layout.columns, |_| model.segments().len());
        self.pass(job, |chunk, _| {
            let Some(judge) = &judge else { return append_rows(&mut file, chunk.states, &layout) };
            let mut profile = vec![0.0; width];
            for (verdict, state) in
                judge.verdicts(chunk, layout.stride).into_iter().zip(chunk.states.chunks_exact(layout.stride))
            {
                profile.fill(0.0);
                match verdict.membership.segment() {
                    Ok(_) if model.is_of_items() => row::blend(&mut profile, 0.0, state, row::total(state).recip()),
                    Ok(column) => profile[column as usize] = 1.0,
                    Err(_) => {}
                }
                file.append(&profile)?;
            }
            Ok(())
        })?;
        Ok(Table { file: std::sync::Arc::<Draft>::new(file), rows: layout.users as u64, width })
    }
}

/// From a user's state to its segment.
struct Judge<'a> {
    model: &'a Model,
    assigner: Option<Assigner<'a>>,
    /// By column, for CLOPE.
    clusters: Vec<super::clope::Cluster>,
    is_soft: bool,
}

/// The highest of the other columns' values, if it is over 0.
fn rival(values: &[f32], column: u32) -> Option<(u32, f32)> {
    let others = (0..).zip(values.iter().copied()).filter(|own| own.0 != column);
    Some(others.fold((NO_CLUSTER, 0.0), |best, own| if own.1 > best.1 { own } else { best }))
        .filter(|best| best.1 > 0.0)
}

impl<'a> Judge<'a> {
    fn new(model: &'a Model) -> Result<Self> {
        let mut clusters = vec![Default::default(); model.segments().len()];
        model.segments().iter().for_each(|own| clusters[own.column] = own.cluster.unwrap_or_default());
        Ok(Self { model, assigner: Assigner::of(model)?, clusters, is_soft: model.plsa().is_some() })
    }

    fn verdicts(&self, chunk: &Chunk, stride: usize) -> Vec<Verdict> {
        let (cells, visited) = (chunk.cells(), chunk.visited());
        let verdict = |(user, state): (usize, &[f32])| {
            let (membership, runner_up) = self.judge(state, visited[user], &cells.weights[cells.of(user)]);
            Verdict {
                membership,
                runner_up: runner_up.filter(|_| membership.segment().is_ok()),
                deciding: [DROPPED; DECIDING],
            }
        };
        chunk.states.par_chunks(stride).enumerate().with_min_len(64).map(verdict).collect()
    }

    fn judge(&self, state: &[f32], items: u32, weights: &[f32]) -> (Membership, Option<(u32, f32)>) {
        let (known, column_of) = (weights.len() as u32, |own: Membership| own.segment().unwrap_or(NO_CLUSTER));
        if let Some(assigner) = &self.assigner {
            let (placement, runner_up) = assigner.place(state, weights);
            return (Membership::of_placement(placement, items, known), runner_up);
        }
        if self.is_soft {
            let membership = Membership::new(state, items, weights);
            return (membership, rival(state, column_of(membership)));
        }
        let Some(record) = self.model.clope() else {
            let pairs: Vec<_> =
                (0..).zip(state).filter(|own| *own.1 > 0.0).map(|(column, &count)| [column, count as u32]).collect();
            let membership = Membership::of_counts(&pairs, items);
            return (
                membership,
                rival(state, column_of(membership)).map(|(column, count)| (column, count / row::total(state))),
            );
        };
        let sharing = (0..).zip(state).zip(&self.clusters).filter(|((_, shared), _)| **shared > 0.0);
        let mut gains: Vec<_> = sharing
            .map(|((column, &shared), own)| (own.gain(known, shared as u32, record.repulsion), column, shared))
            .collect();
        gains.sort_by(|a, b| b.0.total_cmp(&a.0));
        let membership = Membership::of_cluster(
            gains.first().map(|own| own.1),
            [items, known, gains.first().map_or(0, |own| own.2 as u32)],
        );
        (membership, gains.get(1).map(|&(_, column, shared)| (column, shared / known as f32)))
    }

    /// How much a cell does for a segment, in units that differ from user to user.
    #[inline]
    fn part(&self, cell: &Cell, ratios: &[f32], column: usize) -> f32 {
        match &self.assigner {
            Some(assigner) => cell.weight * assigner.pull(cell.item_row, column),
            None if self.is_soft => ratios[cell.place] * cell.item_row[column],
            None => cell.item_row[column],
        }
    }
}
