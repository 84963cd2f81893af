//! From the users of a history to their lists, a wave of them at a time.

use rayon::prelude::*;

use super::ranker::{Asker, BATCH, Permits, Pick, Ranker};
use crate::apply::history::{FEW_NAMES, History, renumbered};
use crate::apply::ids_in;
use crate::dataset::{ChunkWriter, DROPPED};
use crate::error::Result;
use crate::job::Job;
use crate::model::folding::Folding;
use crate::model::{Model, Table};
use crate::store::{Temporary, shed_memory};

/// Up to this many users are each served by all the threads, from the files as they are.
const FEW_USERS: usize = 4;
/// A batch ends once its users have this many items.
const BATCH_ITEMS: usize = 1 << 15;

#[derive(Clone, Copy)]
pub(in crate::apply) struct Who<'a> {
    /// Ids in the history, unless it is all its users.
    pub only: Option<&'a [u32]>,
    /// Whether to pass over what the model has for users of the same names.
    pub are_new: bool,
}

pub(in crate::apply) struct Lists<'a> {
    pub model: &'a Model,
    pub history: &'a History<'a>,
    pub who: Who<'a>,
    pub top: usize,
    pub permits: &'a Permits,
    /// The memory that the caller takes meanwhile.
    pub held: usize,
    /// Whether each pick needs its reason.
    pub explains: bool,
}

/// The users' vectors or profiles.
struct Vectors {
    table: Table,
    /// For each user in turn, its id in the model, if the table is the model's own.
    ids: Option<Vec<u32>>,
    _work: Option<Temporary>,
}

impl Lists<'_> {
    fn len(&self) -> usize {
        self.who.only.map_or(self.history.users().len() as usize, <[u32]>::len)
    }

    /// The model's own where it knows every one of the users, and otherwise all are folded in.
    fn vectors(&self, job: &Job) -> Result<Vectors> {
        let &Self { model, history, who, held, .. } = self;
        let ids = match who.only {
            _ if who.are_new => vec![DROPPED],
            Some(only) if only.len() <= FEW_NAMES => only
                .iter()
                .map(|&user| Ok(model.users.find(&history.users().get(user)?)?.unwrap_or(DROPPED)))
                .collect::<Result<_>>()?,
            only => {
                let all = ids_in(history.users(), &model.users, held, job)?;
                only.map(|only| only.iter().map(|&user| all[user as usize]).collect()).unwrap_or(all)
            }
        };
        if !ids.contains(&DROPPED) {
            return Ok(Vectors { table: model.user_vectors()?, ids: Some(ids), _work: None });
        }
        drop(ids);
        let work = Temporary::new()?;
        let (mut some, mut reader) = (ChunkWriter::new(&work.folder, false)?, history.matrix().reader());
        who.only.into_iter().flatten().try_for_each(|&user| some.append(reader.row(user)?))?;
        some.finish()?;
        let matrix = who.only.map_or(history.matrix(), |_| some.matrix());
        let new_ids = history.item_ids(&model.basis().items, who.only, held, job)?;
        let table = job.hushed(|job| {
            Folding::new(model, matrix, (new_ids, held), &work.folder, job)?.vectors(&work.folder, job)
        })?;
        shed_memory();
        Ok(Vectors { table, ids: None, _work: Some(work) })
    }

    /// Visits each user in turn, with its items that the model knows, and its list.
    pub fn for_each(&self, job: &Job, mut visit: impl FnMut(u32, &[u32], &[Pick]) -> Result<()>) -> Result<()> {
        let &Self { model, history, who, top, permits, explains, .. } = self;
        let vectors = model.recommender().is_none().then(|| self.vectors(job)).transpose()?;
        let held = self.held + vectors.as_ref().map_or(0, |_| 4 * self.len());
        let new_ids = history.item_ids(&model.items, who.only, held, job)?;
        let held = held + 4 * new_ids.len() + history.matrix().scan_memory();
        let ranker = Ranker::new(model, self.len() > FEW_USERS, [top, 4 * BATCH_ITEMS, held], explains, job)?;

        let (mut reader, mut places) = (history.matrix().reader(), (0..self.len()).peekable());
        let mut ask = |place: usize| {
            let user = who.only.map_or(place as u32, |only| only[place]);
            let (items, mut vector) = (renumbered(reader.row(user)?.0, &new_ids), Vec::new());
            if let Some(Vectors { table, ids, .. }) = &vectors {
                let row = ids.as_ref().map_or(place as u32, |ids| ids[place]);
                vector.resize(table.width, 0.0);
                table.read_row(row, &mut vector)?;
                let is_placed = ids.as_ref().map_or(Ok(!items.is_empty()), |_| model.has_placed(row, &vector))?;
                vector.iter_mut().filter(|_| !is_placed).for_each(|value| *value = 0.0);
            }
            Result::Ok(Asker { user, items, vector })
        };
        let mut rooms = ranker.rooms();
        while places.peek().is_some() {
            let mut wave: Vec<Vec<Asker>> = Vec::new();
            while wave.len() < rooms.len() && places.peek().is_some() {
                let (batch, mut items) = (wave.push_mut(Vec::new()), 0);
                while let Some(place) = places.next_if(|_| batch.len() < BATCH && items < BATCH_ITEMS) {
                    items += batch.push_mut(ask(place)?).items.len();
                }
            }
            let rank = |(batch, room): (&Vec<Asker>, _)| ranker.rank(batch, permits, room, job);
            let lists = wave.par_iter().zip(&mut rooms).with_max_len(1).map(rank).collect::<Result<Vec<_>>>()?;
            wave.iter()
                .flatten()
                .zip(lists.iter().flatten())
                .try_for_each(|(own, picks)| visit(own.user, &own.items, picks))?;
            job.watch.reached(places.peek().map_or(self.len(), |&next| next) as u64);
            job.stop_if_asked()?;
        }
        Ok(())
    }
}
