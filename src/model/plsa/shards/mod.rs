//! A fit whose passes are made by other processes, each over a shard of the users.
//!
//! The shards follow from the data, and their sums are added in a fixed tree, so the result does not depend on who does
//! what, or how often. This side keeps the topics; `work.rs` is the other.

mod work;

use std::ops::Range;

pub use work::perform;
use work::{Done, Shard, Work, add_rows};

use super::em::{Rule, Totals};
use super::fold_in::Folded;
use super::training::{Outset, Snapshot, Trainer};
use super::{Algorithm, Settings};
use crate::dataset::{Dataset, Weights};
use crate::error::{Error, IoContext, Result};
use crate::job::{Crew, Job, Order, Unit};
use crate::model::Task;
use crate::model::sweeps::{BLOCK, Block, Layout, append_rows, load_rows};
use crate::store::{Draft, Exchange, Folder, MIB, Parcel, Source};

/// A shard reads and writes a whole table of items, which its cells must outweigh.
const CELLS_AN_ITEM: u64 = 32;
const LEAST_CELLS: u64 = 1 << 20;
const FEWEST: u64 = 4;
const MOST: u64 = 1024;
/// The sums that one task adds.
const FAN: usize = 4;

/// The number of shards: a power of two, which most numbers of workers divide.
pub(super) fn count(crew: &dyn Crew, dataset: &Dataset, settings: &Settings) -> Result<usize> {
    if settings.subtopics.is_some() || settings.algorithm == Algorithm::Symmetric {
        return Err(Error::Invalid("--subtopics and the symmetric algorithm run on one machine only".into()));
    }
    let shape = dataset.shape();
    let suited = 1 << (shape.cells / LEAST_CELLS.max(CELLS_AN_ITEM * shape.items)).clamp(FEWEST, MOST).ilog2();
    Ok(crew.shards().unwrap_or(suited).clamp(1, dataset.matrix().chunks.len()))
}

/// What the steps of such a fit work with.
pub(super) struct Site<'a> {
    task: &'a Task<'a>,
    crew: &'a dyn Crew,
    exchange: Exchange,
    weights: Weights,
    count: usize,
    layout: Layout,
}

/// A model in training, in the shared folder.
pub(super) struct Sharded<'a> {
    site: &'a Site<'a>,
    /// Each with its profiles, once they differ.
    shards: Vec<(Shard, Option<Parcel>)>,
    topics: Parcel,
    totals: Vec<f64>,
}

fn append(file: &dyn Source, bytes: Range<u64>, out: &mut Draft, job: &Job) -> Result<()> {
    bytes.clone().step_by(MIB).try_for_each(|start| {
        out.append(&file.window(start, MIB.min((bytes.end - start) as usize))?)?;
        job.stop_if_overdue()
    })
}

fn joined<'a>(parcels: impl IntoIterator<Item = &'a Parcel>, folder: &Folder, job: &Job) -> Result<Draft> {
    let mut all = folder.draft()?;
    for parcel in parcels {
        parcel.open().and_then(|file| append(&file, 0..file.len(), &mut all, job))?;
    }
    Ok(all)
}

impl<'a> Site<'a> {
    pub fn new(task: &'a Task<'a>, (weights, count): (Weights, usize), layout: Layout) -> Result<Self> {
        let crew = task.job.crew.expect("only a job with a crew has shards");
        let exchange = Exchange::new(crew.scratch().unwrap_or(task.dataset.stored().path()), &task.folder)?;
        Ok(Self { task, crew, exchange, weights, count, layout })
    }

    /// Runs of chunks with about as many cells each.
    fn shards_of(&self, dataset: &Dataset) -> Result<Vec<Shard>> {
        let (matrix, stored) = (dataset.matrix(), dataset.stored());
        let (path, all, mut before) =
            (stored.path().canonicalize().doing("find", stored.path())?, matrix.cell_count(), 0);
        let shard_of = |cells: u64| {
            before += cells;
            (before - cells.div_ceil(2)) * self.count as u64 / (all + 1)
        };
        let numbers: Vec<_> = matrix.chunks.iter().map(|own| own.cells() as u64).map(shard_of).collect();
        let shard = |run: &[u64]| {
            let first = numbers.partition_point(|&own| own < run[0]);
            Shard {
                dataset: path.clone(),
                identity: stored.identity(),
                chunks: first..first + run.len(),
                weights: self.weights,
            }
        };
        Ok(numbers.chunk_by(u64::eq).map(shard).collect())
    }

    fn send(&self, file: &dyn Source, bytes: Range<u64>) -> Result<Parcel> {
        let mut draft = self.exchange.outbox.folder.draft()?;
        append(file, bytes, &mut draft, self.task.job).and_then(|()| self.exchange.outbox.send(draft))
    }

    fn carry_out(&self, all: Vec<(Work, Vec<usize>)>) -> Result<Vec<Done>> {
        let order = |(work, inputs): (Work, _)| Ok(Order { text: work.addressed(&self.exchange.path)?, inputs });
        let orders = all.into_iter().map(order).collect::<Result<_>>()?;
        self.crew.carry_out(orders)?.iter().map(|text| work::decode(text)).collect()
    }

    /// The topics that `edit` makes of any `old` ones and the total of some `sums`.
    fn topics(
        &self,
        old: Option<&Parcel>,
        sums: &[Parcel],
        edit: impl Fn(Block) -> Result<Totals>,
    ) -> Result<(Parcel, Vec<f64>)> {
        let (layout, mut new) = (&self.layout, self.exchange.outbox.folder.draft()?);
        let (old, files) =
            (old.map(Parcel::open).transpose()?, sums.iter().map(Parcel::open).collect::<Result<Vec<_>>>()?);
        let (mut totals, mut packed) = (Totals::new(layout), Vec::new());
        let [mut rows, mut sums] = [(); 2].map(|()| vec![0.0; BLOCK * layout.stride]);
        for first_item in (0..layout.items).step_by(BLOCK) {
            let len = BLOCK.min(layout.items - first_item);
            let (rows, sums) = (&mut rows[..len * layout.stride], &mut sums[..len * layout.stride]);
            rows.fill(0.0);
            old.iter().try_for_each(|old| load_rows(layout, old, first_item, rows))?;
            add_rows(&files, first_item * layout.columns..(first_item + len) * layout.columns, &mut packed)?;
            for (padded, own) in sums.chunks_exact_mut(layout.stride).zip(packed.chunks_exact(layout.columns)) {
                padded[..layout.columns].copy_from_slice(own);
            }
            totals.add(edit(Block { first_item, rows, sums })?);
            append_rows(&mut new, rows, layout).and_then(|()| self.task.job.stop_if_overdue())?;
        }
        Ok((self.exchange.outbox.send(new)?, totals.finish(layout)))
    }

    pub fn begin(&'a self, outset: Outset, rule: &Rule) -> Result<Sharded<'a>> {
        let mut shards: Vec<_> = self.shards_of(self.task.dataset)?.into_iter().map(|own| (own, None)).collect();
        let (topics, totals) = match outset {
            Outset::New(_, start) => self.topics(None, &[], rule.starting(&start, self.layout))?,
            Outset::After(Snapshot { history, topics, profiles }) => {
                let (chunks, row) = (self.task.dataset.matrix().chunks, 4 * self.layout.columns as u64);
                for (shard, own) in &mut shards {
                    let users = [chunks[shard.chunks.start].first_user, chunks[shard.chunks.end - 1].end_user()];
                    *own = Some(self.send(&profiles, row * u64::from(users[0])..row * u64::from(users[1]))?);
                }
                (self.send(&topics, 0..topics.len())?, history.totals)
            }
        };
        Ok(Sharded { site: self, shards, topics, totals })
    }

    pub fn fold_in(&self, Snapshot { history, topics, .. }: &Snapshot) -> Result<Folded> {
        let (Task { dataset, folder, job, .. }, outbox) = (self.task, &self.exchange.outbox);
        job.watch.stage("Assigning users", None, Unit::Users);
        self.exchange.keep_only([].into_iter());
        let known =
            self.task.known_items()?.map(|own| outbox.send(outbox.folder.draft_of(&own.new_ids)?)).transpose()?;
        let visitors = dataset.stored().file("visitors")?;
        let (topics, visitors) = (self.send(topics, 0..topics.len())?, self.send(&*visitors, 0..visitors.len())?);
        let work = |shard| {
            let (topics, visitors, known, totals) =
                (topics.clone(), visitors.clone(), known.clone(), history.totals.clone());
            (Work::FoldIn { shard, topics, visitors, known, totals, prior: history.plan.prior }, Vec::new())
        };
        let done = self.carry_out(self.shards_of(self.task.all())?.into_iter().map(work).collect())?;
        let all = |file: usize| joined(done.iter().map(|own| &own.files[file]), folder, job);
        Ok(Folded { profiles: all(0)?, memberships: all(1)? })
    }
}

impl Trainer for Sharded<'_> {
    fn pass(&mut self, rule: &Rule, _: &Job) -> Result<(f64, Vec<f64>)> {
        let sweep = |(shard, profiles): (Shard, _)| {
            let (topics, totals, rule) = (self.topics.clone(), self.totals.clone(), Rule { anchors: None, ..*rule });
            (Work::Sweep { shard, topics, totals, profiles, rule }, Vec::new())
        };
        let mut all: Vec<_> = self.shards.iter().cloned().map(sweep).collect();
        let mut level = 0..all.len();
        while level.len() > FAN {
            all.extend(
                level.clone().step_by(FAN).map(|first| (Work::Add, (first..level.end.min(first + FAN)).collect())),
            );
            level = level.end..all.len();
        }
        let (done, site) = (self.site.carry_out(all)?, self.site);
        let sums: Vec<_> = done[level].iter().map(|own| own.files[0].clone()).collect();
        (self.topics, self.totals) =
            site.topics(Some(&self.topics), &sums, rule.updating(&self.totals, site.layout))?;
        self.shards.iter_mut().zip(&done).for_each(|(shard, done)| shard.1 = Some(done.files[1].clone()));
        site.exchange.keep_only(self.shards.iter().flat_map(|own| &own.1).chain([&self.topics]));
        Ok((done.iter().map(|own| own.log_likelihood).sum(), self.totals.clone()))
    }

    fn save(&self, folder: &Folder, job: &Job) -> Result<[Draft; 2]> {
        Ok([joined([&self.topics], folder, job)?, joined(self.shards.iter().flat_map(|own| &own.1), folder, job)?])
    }
}
