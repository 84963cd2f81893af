//! A model's best items for some users. A recommender has its own scores; any other model's are the products of a
//! user's vector with the items' rows, which for topics are P(item | user).

use std::path::Path;
use std::sync::Arc;

use crate::apply::Listed;
use crate::apply::scan::{Scan, Search};
use crate::dataset::ItemsAs;
use crate::error::Result;
use crate::ingest::{Closeness, ItemIndex, side};
use crate::job::Job;
use crate::kernel::{self, Scored, Top, row};
use crate::model::recommender::{Room, Scorer};
use crate::model::{Counts, Model, Table, dense};
use crate::store::{Held, MIB, Sealed, Source};

/// The most users that a thread takes at once.
pub(super) const BATCH: usize = 256;
/// A reason is looked for among this many of a user's items, the least visited.
const REASONS: usize = 128;
/// More of a table than this at hand gains little, as its later rows are seldom read.
const MOST_HELD: usize = 400 * MIB;

#[derive(Default)]
pub(in crate::apply) struct Permits {
    allowed: Option<Listed>,
    denied: Option<Listed>,
}

impl Permits {
    pub fn read(model: &Model, allow: Option<&Path>, deny: Option<&Path>, job: &Job) -> Result<Self> {
        let allowed = |path: &Path| {
            let mut listed = Listed::among(&model.items);
            side::items(path, job, |row| model.labels.find(&model.items, row.names[0]).map(|id| listed.add(row, id)))?;
            listed.expect_some(path, &model.items, ["the model", "item"])?;
            listed.note_unknown(path, "item", job);
            Ok(listed)
        };
        // To let through what was meant is the worse mistake, so any spelling will do, and a site stands for its pages.
        let denied = |path: &Path| {
            let (mut listed, mut index, mut found) = (Listed::among(&model.items), None, Vec::new());
            let may_have_parts = model.summary().cleaning.rule.items_as != ItemsAs::Domain;
            side::items(path, job, |row| {
                let mut id = model.labels.find(&model.items, row.names[0])?;
                // A page that is an item means only itself, but a host may be an item beside its pages.
                let is_host = may_have_parts && ItemIndex::is_host(row.names[0]);
                if (id.is_none() || is_host) && !row.may_be_header {
                    let source = (&model.items, &model.labels, &model.summary().cleaning);
                    let own = index.take().map_or_else(|| ItemIndex::new(source, 4 * MIB, job), Ok)?;
                    index.insert(own).find(row.names[0], &mut found);
                    found.retain(|own| own.1 < Closeness::WITHIN);
                    found.iter().for_each(|own| listed.ids.insert(own.0));
                    id = id.or(found.first().map(|own| own.0));
                }
                listed.add(row, id);
                Ok(())
            })?;
            listed.note_unknown(path, "item", job);
            Ok(listed)
        };
        Ok(Self { allowed: allow.map(allowed).transpose()?, denied: deny.map(denied).transpose()? })
    }

    fn has(&self, item: u32, asker: &Asker) -> bool {
        self.allowed.as_ref().is_none_or(|own| own.has(item))
            && !self.denied.as_ref().is_some_and(|own| own.has(item))
            && asker.items.binary_search(&item).is_err()
    }
}

/// The most visited of the first so many items.
pub(in crate::apply) fn popular(items: u32, permits: impl Fn(u32) -> bool) -> impl Iterator<Item = u32> {
    (0..items).filter(move |&item| permits(item))
}

pub(super) struct Asker {
    pub user: u32,
    /// The model's ids, ascending.
    pub items: Vec<u32>,
    /// Its row of the model's table of users, or zeros if the model knows nothing of it. A recommender needs none.
    pub vector: Vec<f32>,
}

pub(in crate::apply) struct Pick {
    pub item: u32,
    pub score: f32,
    pub because: Option<u32>,
}

/// The factors that turn a user's row into what the items' rows are multiplied by.
pub(super) fn scales(model: &Model) -> Vec<f32> {
    model
        .dimensions()
        .map_or_else(|| model.totals().into_iter().map(|total| total.recip() as f32).collect(), |len| vec![1.0; len])
}

struct Linear {
    table: Table,
    /// The same as it is stored, for hard clusters.
    counts: Option<Counts<Arc<Sealed>>>,
    scales: Vec<f32>,
    /// For many users.
    scan: Option<Scan>,
    /// For the reasons.
    rows: Option<Held<Arc<dyn Source + Send>, f32>>,
}

enum Scores {
    Blended(Scorer),
    Linear(Linear),
}

pub(super) struct Ranker<'a> {
    model: &'a Model,
    scores: Scores,
    top: usize,
    visited_items: u32,
    /// The batches that are ranked at once.
    threads: usize,
    held: usize,
}

impl<'a> Ranker<'a> {
    /// A batch's users take `batch` bytes, and the caller holds so much besides.
    pub fn new(
        model: &'a Model,
        is_for_many: bool,
        [top, batch, held]: [usize; 3],
        explains: bool,
        job: &Job,
    ) -> Result<Self> {
        let table = model.item_vectors()?;
        let [own, each] = match model.recommender() {
            Some(record) => Scorer::memory(record),
            None if is_for_many => Scan::memory(&table, BATCH),
            None => [0, 3 * MIB],
        };
        let each =
            each + batch + BATCH * (32 * top + 8 * table.width + 128) + 4 * (REASONS + top) * (table.width + REASONS);
        let room = job.memory.after(held + own + each + 2 * MIB, || "recommending".into())?;
        let more = if is_for_many { (room / 2 / each).min(2 * rayon::current_num_threads() - 1) } else { 0 };
        let at_hand = if is_for_many { (room - more * each).saturating_sub(2 * MIB).min(MOST_HELD) } else { 0 };
        let scores = match model.recommender() {
            Some(record) => Scores::Blended(Scorer::of(model, record, at_hand)?),
            None => Scores::Linear(Linear {
                counts: model.item_counts()?,
                scales: scales(model),
                scan: is_for_many.then(|| Scan::new(model.item_vectors()?, job)).transpose()?,
                rows: explains
                    .then(|| Held::new(table.file.clone(), table.rows * table.width as u64, at_hand))
                    .transpose()?,
                table,
            }),
        };
        Ok(Self { model, scores, top, visited_items: model.visited_items()?, threads: 1 + more, held })
    }

    /// One for each batch of a wave. A recommender fills each when it is first used.
    pub fn rooms(&self) -> Vec<Option<Room>> {
        (0..self.threads).map(|_| None).collect()
    }

    pub fn rank(
        &self,
        batch: &[Asker],
        permits: &Permits,
        room: &mut Option<Room>,
        job: &Job,
    ) -> Result<Vec<Vec<Pick>>> {
        let mut lists = match (&self.scores, room) {
            (Scores::Linear(linear), _) => linear.rank(batch, permits, [self.top, self.held], job)?,
            (Scores::Blended(scorer), room) => {
                let room = room.get_or_insert_with(|| scorer.room());
                let list = |asker: &Asker| {
                    scorer.begin(&asker.items, room)?;
                    let best = scorer.best(self.top, &|item| permits.has(item, asker), room)?;
                    Ok(best
                        .into_iter()
                        .map(|(Scored { id, score }, because)| Pick { item: id, score, because })
                        .collect())
                };
                batch.iter().map(list).collect::<Result<_>>()?
            }
        };
        batch.iter().zip(&mut lists).try_for_each(|(asker, list)| self.fill(list, asker, permits))?;
        Ok(lists)
    }

    /// Ends a short list with popular items. Their score is their share of the users, or 0 after any other score.
    fn fill(&self, list: &mut Vec<Pick>, asker: &Asker, permits: &Permits) -> Result<()> {
        let (own, users): (Vec<_>, _) =
            (list.iter().map(|pick| pick.item).collect(), self.model.summary().fitted_on.users as f32);
        for item in popular(self.visited_items, |item| permits.has(item, asker) && !own.contains(&item))
            .take(self.top - own.len())
        {
            let score = if own.is_empty() { self.model.visitors_of(item)? as f32 / users } else { 0.0 };
            list.push(Pick { item, score, because: None });
        }
        Ok(())
    }
}

impl Linear {
    fn rank(&self, batch: &[Asker], permits: &Permits, [top, held]: [usize; 2], job: &Job) -> Result<Vec<Vec<Pick>>> {
        let vectors: Vec<_> = batch
            .iter()
            .flat_map(|own| own.vector.iter().zip(&self.scales).map(|(value, scale)| value * scale))
            .collect();
        let one = |(asker, vector): (&Asker, &[f32])| {
            let search = Search { vector, is_cosine: false, top, held: held + MIB };
            match &self.counts {
                Some(counts) => search.in_counts((counts, self.table.rows), |item| permits.has(item, asker), job),
                None => search.in_table(&self.table, |item, _| Ok(permits.has(item, asker)), job),
            }
        };
        let best = match &self.scan {
            Some(scan) => scan.best(&vectors, top, |at, item| permits.has(item, &batch[at]), job)?,
            None => batch.iter().zip(vectors.chunks_exact(self.table.width)).map(one).collect::<Result<_>>()?,
        };
        let (mut visited, mut spare) = (Vec::new(), Vec::new());
        let list = |(asker, best): (&Asker, Top)| {
            let mut list: Vec<_> =
                best.into_sorted().map(|own| Pick { item: own.id, score: own.score, because: None }).collect();
            self.explain(&mut list, &asker.items[asker.items.len().saturating_sub(REASONS)..], &mut visited, &mut spare)
                .map(|()| list)
        };
        batch.iter().zip(best).map(list).collect()
    }

    /// An item's reason is the one of the user's `items` whose row is most like its own.
    fn explain(&self, list: &mut [Pick], items: &[u32], visited: &mut Vec<f32>, spare: &mut Vec<f32>) -> Result<()> {
        let (Some(rows), width, false) = (&self.rows, self.table.width, list.is_empty() || items.is_empty()) else {
            return Ok(());
        };
        let stride = kernel::stride(width);
        visited.clear();
        for (at, &item) in items.iter().chain(list.iter().map(|pick| &pick.item)).enumerate() {
            visited.extend_from_slice(rows.get(item as usize * width, width, spare)?);
            visited.resize((at + 1) * stride, 0.0);
            if at < items.len() {
                row::make_unit(&mut visited[at * stride..]);
            }
        }
        let (own, picked) = visited.split_at(items.len() * stride);
        spare.resize(list.len() * items.len(), 0.0);
        dense::multiply(spare, dense::matrix(picked, stride, width), dense::matrix(own, stride, width).transpose());
        for (pick, cosines) in list.iter_mut().zip(spare.chunks_exact(items.len())) {
            let likest = items
                .iter()
                .zip(cosines)
                .fold((None, f32::MIN), |best, (&item, &own)| if own > best.1 { (Some(item), own) } else { best });
            pick.because = likest.0;
        }
        Ok(())
    }
}
