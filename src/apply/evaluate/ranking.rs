//! How many of a user's new items its recommendations foresee.

use std::path::Path;

use serde::Serialize;

use super::ids_in;
use crate::apply::history::History;
use crate::apply::recommend::{Lists, Permits, Who, popular};
use crate::dataset::{DROPPED, Dataset};
use crate::error::Result;
use crate::job::Job;
use crate::model::Model;
use crate::model::recommender;
use crate::model::sample::lot;

/// More users than about this many would add time, and no precision that matters.
const MOST_USERS: f64 = 50_000.0;

/// Recall and NDCG are means over the users. Coverage is the share of the model's items that are in any list.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Scores {
    pub recall: f64,
    pub ndcg: f64,
    pub coverage: f64,
}

#[derive(Debug, Serialize)]
pub struct Ranking {
    pub top: usize,
    /// Those that the model and the history know, and that have a new item in the test.
    pub users: u64,
    #[serde(flatten)]
    pub scores: Scores,
    /// Of lists of the most visited items.
    pub popular: Scores,
}

/// There is none without a history, or a user to judge by.
pub(super) fn judge(
    model: &Model,
    test: &Dataset,
    history: Option<&Path>,
    top: usize,
    job: &Job,
) -> Result<Option<Ranking>> {
    let are_new = history.is_some() && model.expect_folding().is_ok();
    let Some(history) = History::find(model, history)? else { return Ok(None) };
    let (known, mut users) = (ids_in(&test.users, &model.users, 0, job)?, Vec::new());
    let ids = ids_in(&test.users, history.users(), 4 * known.len(), job)?;
    let shared = (0..).zip(known.into_iter().zip(ids)).filter(|(_, (known, id))| *known != DROPPED && *id != DROPPED);
    let rate = MOST_USERS / test.users.len() as f64;
    users.extend(shared.filter(|own| lot(own.0, 0) < rate).map(|(user, (_, id))| (id, user)));
    users.sort_unstable();
    let (ids, users): (Vec<_>, Vec<_>) = users.into_iter().unzip();
    let items = ids_in(&test.items, &model.items, 8 * ids.len(), job)?;

    let mut sides = [(); 2].map(|()| (Scores::default(), vec![false; model.items.len() as usize]));
    let held = 8 * ids.len() + 4 * items.len() + 2 * sides[0].1.len() + test.matrix().scan_memory();
    let (mut reader, mut users, mut judged, mut targets) = (test.matrix().reader(), users.into_iter(), 0, Vec::new());
    let lists = Lists {
        model,
        history: &history,
        who: Who { only: Some(&ids), are_new },
        top,
        permits: &Permits::default(),
        held,
        explains: false,
    };
    let visited_items = model.visited_items()?;
    lists.for_each(job, |_, visited, picks| {
        targets.clear();
        let own = reader.row(users.next().expect("there is a list for each user"))?.0;
        targets
            .extend(own.iter().map(|&item| items[item as usize]).filter(|item| visited.binary_search(item).is_err()));
        targets.sort_unstable();
        if !targets.is_empty() {
            judged += 1;
            let baseline = popular(visited_items, |item| visited.binary_search(&item).is_err()).take(top).collect();
            for (list, (scores, listed)) in
                [picks.iter().map(|pick| pick.item).collect::<Vec<_>>(), baseline].into_iter().zip(&mut sides)
            {
                let [recall, ndcg] =
                    recommender::judge(list.iter().map(|item| targets.binary_search(item).is_ok()), targets.len(), top);
                (scores.recall, scores.ndcg) = (scores.recall + recall, scores.ndcg + ndcg);
                list.into_iter().for_each(|item| listed[item as usize] = true);
            }
        }
        Ok(())
    })?;
    let [scores, popular] = sides.map(|(sums, listed)| Scores {
        recall: sums.recall / judged as f64,
        ndcg: sums.ndcg / judged as f64,
        coverage: listed.iter().filter(|&&own| own).count() as f64 / listed.len() as f64,
    });
    Ok((judged > 0).then_some(Ranking { top, users: judged, scores, popular }))
}
