//! How well the segments agree with classes that the users are known to have.

use std::collections::BTreeMap;

use serde::Serialize;

use super::ids_in;
use crate::dataset::{DROPPED, Dataset};
use crate::error::{Error, Result};
use crate::job::Job;
use crate::model::Model;
use crate::text::{count, quoted};

/// The memory of a pair of a segment and a class that some user has.
const PAIR_COST: usize = 64;

#[derive(Debug, Serialize)]
pub struct Classes {
    /// The users with both a class and a segment, whom the measures are of.
    pub users: u64,
    /// Those with a class and no segment.
    pub unsegmented: u64,
    /// The users who are of their segment's commonest class, and their share.
    pub pure_users: u64,
    pub purity: f64,
    /// The mutual information of segments and classes, over the mean of their entropies.
    pub nmi: f64,
}

fn entropy(counts: impl Iterator<Item = u64>, total: u64) -> f64 {
    counts.map(|own| own as f64 / total as f64).map(|share| -share * libm::log(share)).sum()
}

/// `known` has classes in the place of items.
pub(super) fn compare(model: &Model, known: &Dataset, job: &Job) -> Result<Classes> {
    let pairs = known.users.len().min(known.items.len() * model.segments().len() as u64) as usize;
    let held = known.matrix().scan_memory() + PAIR_COST * pairs + 8 * known.users.len() as usize;
    let (ids, mut classes) = (ids_in(&model.users, &known.users, held, job)?, Vec::new());
    known.for_each_chunk(|first_user, rows| {
        for (user, (own, _)) in (first_user..).zip(rows.iter()) {
            if own.len() > 1 {
                let name = quoted(known.users.get(user)?.as_bytes());
                return Err(Error::Invalid(format!(
                    "--classes gives the user {name} {} classes, and must give one",
                    count(own.len() as u64)
                )));
            }
            classes.push(own.first().copied().unwrap_or(DROPPED));
        }
        job.stop_if_asked()
    })?;
    let (mut together, mut unsegmented) = (BTreeMap::new(), 0);
    for (membership, id) in model.memberships()?.zip(ids) {
        match (membership?.segment(), classes.get(id as usize).filter(|&&class| class != DROPPED)) {
            (Ok(segment), Some(&class)) => *together.entry([segment, class]).or_insert(0u64) += 1,
            (Err(_), Some(_)) => unsegmented += 1,
            (_, None) => {}
        }
    }
    let users: u64 = together.values().sum();
    if users == 0 {
        return Err(Error::Invalid(format!(
            "--classes names no user who has a segment in {}",
            model.stored().path().display()
        )));
    }
    let combined = |side: usize, combine: fn(u64, u64) -> u64| {
        let mut all = BTreeMap::new();
        together.iter().for_each(|(pair, &own)| {
            _ = all.entry(pair[side]).and_modify(|sum| *sum = combine(*sum, own)).or_insert(own)
        });
        all.into_values()
    };
    let (pure_users, apart) =
        (combined(0, u64::max).sum(), (0..2).map(|side| entropy(combined(side, |a, b| a + b), users)).sum::<f64>());
    let nmi = if apart > 0.0 {
        (2.0 * (apart - entropy(together.values().copied(), users)) / apart).clamp(0.0, 1.0)
    } else {
        1.0
    };
    Ok(Classes { users, unsegmented, pure_users, purity: pure_users as f64 / users as f64, nmi })
}
