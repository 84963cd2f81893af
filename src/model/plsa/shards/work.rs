//! What a worker does. It keeps nothing between orders: each names all that it reads, and writes new files.

use std::ops::Range;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::dataset::{ChunkEntry, Dataset, Matrix, Renumbering, Weights};
use crate::error::{Error, Result};
use crate::job::Job;
use crate::model::plsa::em::{Em, Rule, even_profiles};
use crate::model::plsa::fold_in::Folded;
use crate::model::sweeps::{Demand, Layout, Sweeps, UserTable, View};
use crate::store::{Folder, MIB, Outbox, Parcel, Sealed, Source, Temporary};

const VERSION: &str = env!("CARGO_PKG_VERSION");

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Shard {
    pub dataset: PathBuf,
    pub identity: u64,
    pub chunks: Range<usize>,
    pub weights: Weights,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Work {
    /// Gives the items' sums, and the users' new profiles.
    Sweep { shard: Shard, topics: Parcel, totals: Vec<f64>, profiles: Option<Parcel>, rule: Rule<'static> },
    /// Gives the total of its inputs' sums.
    Add,
    /// Gives the users' profiles and memberships. `known` has their items' ids in the model, where those differ.
    FoldIn { shard: Shard, topics: Parcel, visitors: Parcel, known: Option<Parcel>, totals: Vec<f64>, prior: f32 },
}

#[derive(Serialize, Deserialize)]
pub(super) struct Done {
    pub files: Vec<Parcel>,
    pub log_likelihood: f64,
}

fn encode(message: &impl Serialize) -> Result<String> {
    serde_json::to_string(&(VERSION, message))
        .map_err(|error| Error::Invalid(format!("cannot write an order: {error}")))
}

pub(super) fn decode<T: for<'a> Deserialize<'a>>(text: &str) -> Result<T> {
    let message = serde_json::from_str::<(String, T)>(text).ok().filter(|own| own.0 == VERSION).map(|own| own.1);
    message.ok_or_else(|| Error::Invalid("the workers and the client need the same version of segmill".into()))
}

impl Work {
    pub fn addressed(&self, exchange: &Path) -> Result<String> {
        encode(&(exchange, self))
    }
}

/// Sets `total` to the sum of some values of the `files`, in their order.
pub(super) fn add_rows(files: &[Sealed], values: Range<usize>, total: &mut Vec<f32>) -> Result<()> {
    total.clear();
    total.resize(values.len(), 0.0);
    for file in files {
        let window = file.window(4 * values.start as u64, 4 * values.len())?;
        total.iter_mut().zip(window.cast::<f32>()).for_each(|(total, own)| *total += own);
    }
    Ok(())
}

impl Shard {
    fn open(&self) -> Result<Dataset> {
        let changed = || Error::Invalid(format!("{} changed during the fit", self.dataset.display()));
        Some(Dataset::open_whole(&self.dataset)?)
            .filter(|own| own.stored().identity() == self.identity)
            .ok_or_else(changed)
    }

    /// Its users, numbered from 0, with the `topics` loaded.
    fn sweeps(
        &self,
        (dataset, renumbering): (&Dataset, Option<&Renumbering>),
        (topics, visitors): (&Parcel, Vec<u32>),
        demand: Demand,
        folder: &Folder,
        job: &Job,
    ) -> Result<Sweeps> {
        let (whole, first) = (dataset.matrix(), dataset.matrix().chunks[self.chunks.start].first_user);
        let rebased = |own: &ChunkEntry| ChunkEntry { first_user: own.first_user - first, ..*own };
        let chunks: Vec<_> = whole.chunks[self.chunks.clone()].iter().map(rebased).collect();
        let matrix = Matrix { chunks: &chunks, ..whole };
        let layout = Layout::plan(matrix, &visitors, demand, job.memory)?;
        drop(visitors);
        let mut sweeps = Sweeps::new(&View { matrix, renumbering, weigh: &self.weights }, layout, folder, job)?;
        sweeps.items.load(&topics.open()?, job).map(|()| sweeps)
    }
}

/// Carries out an [`Order`](crate::Order), given the outcomes of its inputs.
pub fn perform(order: &str, inputs: &[String], job: &Job) -> Result<String> {
    let (exchange, work): (PathBuf, Work) = decode(order)?;
    if !exchange.is_dir() {
        let problem = "it must be on a disk that the client and all the workers share, under one path";
        return Err(Error::Invalid(format!("a worker cannot see {}; {problem}", exchange.display())));
    }
    let (outbox, local, mut log_likelihood) = (Outbox::new(&exchange)?, Temporary::new()?, 0.0);
    let drafts = match work {
        Work::Sweep { shard, topics, totals, profiles, rule } => {
            let (dataset, demand) = (shard.open()?, Demand::training(totals.len()));
            let sweeps = shard.sweeps((&dataset, None), (&topics, dataset.visitors()?), demand, &local.folder, job)?;
            let profiles = match profiles {
                Some(own) => UserTable::load(sweeps.layout(), &own.open()?, &local.folder)?,
                None => even_profiles(sweeps.layout(), &local.folder)?,
            };
            let mut em = Em { sweeps, profiles, totals };
            em.sweep(&rule, job, |chunk| log_likelihood += chunk.log_likelihood())?;
            let keep_sums = |block: crate::model::sweeps::Block| {
                block.rows.copy_from_slice(block.sums);
                Ok(())
            };
            em.sweeps.items.update(job, keep_sums, drop)?;
            vec![em.sweeps.items.save(&outbox.folder, job)?, em.profiles.save(&outbox.folder, job)?]
        }
        Work::Add => {
            let files = inputs.iter().map(|text| decode::<Done>(text)?.files[0].open()).collect::<Result<Vec<_>>>()?;
            let (len, mut sums, mut total) = (files[0].len() as usize / 4, outbox.folder.draft()?, Vec::new());
            for start in (0..len).step_by(MIB / 16) {
                add_rows(&files, start..len.min(start + MIB / 16), &mut total).and_then(|()| sums.append(&total))?;
                job.stop_if_asked()?;
            }
            vec![sums]
        }
        Work::FoldIn { shard, topics, visitors, known, totals, prior } => {
            let known = known.map(|own| own.open()?.to_vec().map(|new_ids| Renumbering { new_ids })).transpose()?;
            let held = known.as_ref().map_or(0, |own| size_of_val(&own.new_ids[..]));
            let (demand, tables) =
                (Demand { held, ..Demand::reading(totals.len()) }, (&topics, visitors.open()?.to_vec()?));
            let mut sweeps = shard.sweeps((&shard.open()?, known.as_ref()), tables, demand, &local.folder, job)?;
            let mut folded = Folded::new(&outbox.folder)?;
            folded.extend(&mut sweeps, (&totals, prior), job, |_| Ok(()))?;
            vec![folded.profiles, folded.memberships]
        }
    };
    encode(&Done { files: drafts.into_iter().map(|own| outbox.send(own)).collect::<Result<_>>()?, log_likelihood })
}
