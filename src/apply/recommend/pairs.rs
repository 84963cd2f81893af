//! The scores of given pairs of a user and an item.

use std::path::Path;

use super::ranker::scales;
use crate::dataset::StoredMatrix;
use crate::error::{Error, Result};
use crate::ingest::side::{self, Named};
use crate::job::Job;
use crate::kernel::row;
use crate::model::recommender::Scorer;
use crate::model::{Model, Reason};
use crate::store::MIB;

/// Tables are kept at hand up to so many times the bytes of the pairs, so that a few pairs take little time and memory.
const WORTH_MAPPING: u64 = 64;

pub struct PairScore<'a> {
    pub user: &'a str,
    pub item: &'a str,
    /// As `recommend` has it; or why there is none.
    pub score: Result<f32, &'static str>,
}

/// Visits each row of a table of users and items. An unknown name is refused, unless the caller `skips` those.
pub fn score(
    model: &Model,
    pairs: &Path,
    skips: bool,
    job: &Job,
    mut visit: impl FnMut(PairScore) -> Result<()>,
) -> Result<()> {
    let bytes = pairs.metadata().ok().filter(|about| about.is_file()).map_or(u64::MAX, |about| about.len());
    let mut room = (job.memory.spare() as u64 / 4).min(bytes.saturating_mul(WORTH_MAPPING)) as usize;
    let (mut score_of, items, users) =
        (scoring(model, room, job)?, model.items.at_hand(&mut room)?, model.users.at_hand(&mut room)?);
    let mut last = (String::new(), None);
    side::pairs(pairs, job, |Named { line, names: [user, item], .. }| {
        if last.0 != user {
            last = (user.into(), users.find(user)?);
        }
        let score = match (last.1, model.labels.find(&items, item)?) {
            (Some(user), Some(item)) => {
                score_of(user, item)?.map_or_else(|| reason(model, user).map(Err), |score| Ok(Ok(score)))?
            }
            (None, _) if skips => Err("unknown user"),
            (_, None) if skips => Err("unknown item"),
            _ => {
                return model.require_user(user).and_then(|_| model.require_item(item)).map(drop).map_err(|error| {
                    match error {
                        Error::Invalid(problem) => Error::input(
                            pairs.display(),
                            Some(line),
                            format!("{problem} (--skip-unknown leaves such a score empty)"),
                        ),
                        other => other,
                    }
                });
            }
        };
        visit(PairScore { user, item, score })
    })
}

/// Why a user has no scores.
fn reason(model: &Model, user: u32) -> Result<&'static str> {
    let membership = model.has_segments().then(|| model.membership(user)).transpose()?;
    Ok(membership.and_then(|own| own.segment().err()).unwrap_or(Reason::NoKnownItems).description())
}

/// Gives none for a user of whom the model knows nothing. It is quickest where a user's pairs come together.
type Scoring<'a> = Box<dyn FnMut(u32, u32) -> Result<Option<f32>> + 'a>;

/// It keeps up to `room` of the model's tables at hand, and the caller as much.
fn scoring<'a>(model: &'a Model, mut room: usize, job: &Job) -> Result<Scoring<'a>> {
    let (mut current, mut is_placed) = (None, false);
    if let Some(record) = model.recommender() {
        let visits = StoredMatrix::open(model.stored())?;
        let needed = Scorer::memory(record).iter().sum::<usize>() + visits.matrix().scan_memory() + 4 * MIB;
        let left = job.memory.after(needed + room, || "scoring".into())?;
        let scorer = Scorer::of(model, record, room.min(left))?;
        let mut room = scorer.room();
        return Ok(Box::new(move |user, item| {
            if current.replace(user) != Some(user) {
                let mut reader = visits.matrix().reader();
                let items = reader.row(user)?.0;
                is_placed = scorer.begin(items, &mut room).map(|()| !items.is_empty())?;
            }
            is_placed.then(|| scorer.score(item, &mut room)).transpose()
        }));
    }
    let (items, users, scales) =
        (model.item_vectors()?.mapped(&mut room)?, model.user_vectors()?.mapped(&mut room)?, scales(model));
    let (mut vector, mut own) = (vec![0.0; scales.len()], vec![0.0; scales.len()]);
    Ok(Box::new(move |user, item| {
        if current.replace(user) != Some(user) {
            users.read_row(user, &mut vector)?;
            is_placed = model.has_placed(user, &vector)?;
            vector.iter_mut().zip(&scales).for_each(|(value, scale)| *value *= scale);
        }
        items.read_row(item, &mut own).map(|()| is_placed.then(|| row::dot(&vector, &own)))
    }))
}
