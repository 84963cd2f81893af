//! The pages that each segment opened for each query.
//!
//! The log is imported as a dataset whose items are pairs of a query and a page.

use std::collections::HashMap;

use xxhash_rust::xxh3::xxh3_64;

use super::Settings;
use crate::apply::import_logs;
use crate::dataset::{DROPPED, Dataset};
use crate::error::{Error, MemoryContext, Result};
use crate::ingest::{self, PAIR_MARK};
use crate::job::Job;
use crate::model::Model;
use crate::store::{Draft, MIB, Sorter, Source, Temporary};
use crate::text::counted;

const SORT_MEMORY: usize = 4 * MIB;
/// For a pair: its query and its page, and entries in tables of both. And for a cell: an [`Opened`], and its copy among
/// one user's candidates.
const PAIR_COST: usize = 100;
const CELL_COST: usize = 32;
/// In place of a page's place among one user's candidates.
const UNMET: u32 = u32::MAX;
const SEEN: u32 = u32::MAX - 1;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Opened {
    segment: u32,
    /// An item of the model.
    pub query: u32,
    /// The first pair that has the page.
    pub page: u32,
    /// The users who did so.
    pub opened: u32,
}

pub(super) struct Pages {
    log: Dataset,
    /// In order.
    opened: Vec<Opened>,
    /// Pairs of a user of the model and a page that it opened, in order; and how many of them have been passed.
    seen: Draft,
    passed: u64,
    ahead: std::vec::IntoIter<[u32; 2]>,
    /// By page.
    places: Vec<u32>,
    _work: Temporary,
}

/// The model's item, and the page, of each pair.
fn split_pairs(log: &Dataset, model: &Model) -> Result<Vec<[u32; 2]>> {
    let (mut queries, mut pages, mut names) = (HashMap::new(), HashMap::new(), model.items.cursor());
    let mut pairs = log.items.cursor();
    let mut split = |pair: u32| {
        let (query, page) = pairs.next_name()?.split_once(PAIR_MARK).unwrap_or_default();
        let query = xxh3_64(query.as_bytes());
        queries.insert(query, DROPPED);
        Ok((query, *pages.entry(xxh3_64(page.as_bytes())).or_insert(pair)))
    };
    let hashed = (0..log.items.len() as u32).map(&mut split).collect::<Result<Vec<_>>>()?;
    for item in 0..model.items.len() as u32 {
        queries.entry(xxh3_64(names.next_name()?.as_bytes())).and_modify(|own| *own = item);
    }
    Ok(hashed.into_iter().map(|(query, page)| [queries[&query], page]).collect())
}

impl Pages {
    /// `held` is the memory that the caller will have in use.
    pub fn read(model: &Model, settings: &Settings, held: usize, job: &Job) -> Result<Self> {
        let work = Temporary::new()?;
        let folder = &work.folder;
        let flags = ingest::Settings { paired_with: Some(settings.page.clone()), ..settings.import.clone() };
        let log = import_logs(&settings.pages, model, &flags, &folder.path().join("pages"), job)?;
        let shape = log.shape();
        let needed = held
            + SORT_MEMORY
            + PAIR_COST * shape.items as usize
            + CELL_COST * shape.cells as usize
            + 4 * (shape.users + model.users.len()) as usize;
        let room = job
            .memory
            .after(needed, || format!("a log of pages with {}", counted(shape.cells, "cell")))
            .mark_last_check("expand")?;

        let (ids, pairs) = (log.users.ids_in(&model.users, room + SORT_MEMORY, job)?, split_pairs(&log, model)?);
        let segments = model
            .memberships()?
            .map(|own| Ok(own?.segment().ok()))
            .map(|own: Result<_>| own.map(|own| own.unwrap_or(DROPPED)));
        let (segments, mut by_user) = (segments.collect::<Result<Vec<_>>>()?, Sorter::new(folder, SORT_MEMORY)?);
        let mut opened = Vec::with_capacity(shape.cells as usize);
        log.for_each_chunk(|first_user, rows| {
            for ((own, _), &user) in rows.iter().zip(&ids[first_user as usize..]).filter(|(_, id)| **id != DROPPED) {
                for [query, page] in own.iter().map(|&pair| pairs[pair as usize]) {
                    by_user.push([user, page])?;
                    let segment = segments[user as usize];
                    opened.extend((segment != DROPPED && query != DROPPED).then_some(Opened {
                        segment,
                        query,
                        page,
                        opened: 1,
                    }));
                }
            }
            job.stop_if_asked()
        })?;
        if opened.is_empty() {
            return Err(Error::Invalid(
                "in the log of pages, no user with a segment has a query that the model knows".into(),
            ));
        }
        opened.sort_unstable();
        opened.dedup_by(|next, kept| {
            let is_same = Opened { opened: kept.opened, ..*next } == *kept;
            kept.opened += u32::from(is_same);
            is_same
        });
        let mut seen = folder.draft()?;
        by_user.drain(folder, job, |pairs| seen.append(pairs))?;
        if !log.summary().cleaning.keep.query {
            job.watch.note("Pages that differ only in their query strings are one, unless --keep-query is given.");
        }
        Ok(Self {
            places: vec![UNMET; shape.items as usize],
            log,
            opened,
            seen,
            passed: 0,
            ahead: Default::default(),
            _work: work,
        })
    }

    /// The pages that a user opened. Users must be asked for in order.
    fn seen_by(&mut self, user: u32) -> Result<Vec<u32>> {
        let mut pages = Vec::new();
        loop {
            if self.ahead.len() == 0 {
                let mut next = vec![[0u32; 2]; (self.seen.len() / 8 - self.passed).min(1 << 13) as usize];
                self.seen.read_at(8 * self.passed, bytemuck::cast_slice_mut(&mut next))?;
                (self.passed, self.ahead) = (self.passed + next.len() as u64, next.into_iter());
            }
            match self.ahead.as_slice().first() {
                Some(&[own, page]) if own <= user => pages.extend((own == user).then_some(page)),
                _ => break,
            }
            self.ahead.next();
        }
        Ok(pages)
    }

    /// The pages that a user's segment opened most for the queries of a `profile`, and that the user has not.
    pub fn best(
        &mut self,
        user: u32,
        segment: u32,
        profile: impl Iterator<Item = u32>,
        top: usize,
    ) -> Result<Vec<Opened>> {
        let (seen, mut found) = (self.seen_by(user)?, Vec::<(Opened, u32)>::new());
        seen.iter().for_each(|&page| self.places[page as usize] = SEEN);
        for query in profile {
            let first = self.opened.partition_point(|own| (own.segment, own.query) < (segment, query));
            for &own in self.opened[first..].iter().take_while(|own| (own.segment, own.query) == (segment, query)) {
                match &mut self.places[own.page as usize] {
                    &mut SEEN => {}
                    place @ &mut UNMET => {
                        *place = found.len() as u32;
                        found.push((own, own.opened));
                    }
                    place => {
                        let (most, all) = &mut found[*place as usize];
                        (*most, *all) = (if own.opened > most.opened { own } else { *most }, *all + own.opened);
                    }
                }
            }
        }
        seen.into_iter()
            .chain(found.iter().map(|(own, _)| own.page))
            .for_each(|page| self.places[page as usize] = UNMET);
        let rank = |&(own, all): &(Opened, u32)| (std::cmp::Reverse(all), own.page);
        if top < found.len() {
            found.select_nth_unstable_by_key(top, rank);
            found.truncate(top);
        }
        found.sort_unstable_by_key(rank);
        Ok(found.into_iter().map(|(most, opened)| Opened { opened, ..most }).collect())
    }

    pub fn name(&self, page: u32) -> Result<String> {
        Ok(self.log.items.get(page)?.split_once(PAIR_MARK).unwrap_or_default().1.into())
    }
}
