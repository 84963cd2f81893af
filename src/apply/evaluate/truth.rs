//! The distance of a model's profiles from the planted ones, which come as datasets of names by interests.

use faer::Mat;
use serde::Serialize;

use super::{ids_in, overlap};
use crate::dataset::{DROPPED, Dataset, Names};
use crate::error::{Error, Result};
use crate::job::Job;
use crate::model::{Model, Table};

/// Root mean squares, over the names and the planted interests.
#[derive(Debug, Serialize)]
pub struct Errors {
    /// Of P(topic | user).
    pub users: f64,
    /// Of P(topic | item), with each item counted once for each visitor.
    pub items: f64,
}

pub(super) fn errors(model: &Model, [users, items]: &[Dataset; 2], job: &Job) -> Result<Errors> {
    let users = error(users, (&model.users, model.profiles()?), None, job)?;
    let items = error(items, (&model.items, model.topics()?), Some(&model.visitors()?), job)?;
    let unknown = || Error::Invalid(format!("{} knows none of the names in --truth", model.stored().path().display()));
    users.zip(items).map(|(users, items)| Errors { users, items }).ok_or_else(unknown)
}

/// Σ ‖planted − fitted‖² is Σ planted² + Σ fitted² − 2 · Σ planted · fitted, and only the last depends on the matching.
fn error(
    planted: &Dataset,
    (names, table): (&Names, Table),
    weights: Option<&[u32]>,
    job: &Job,
) -> Result<Option<f64>> {
    let interests = planted.items.len() as usize;
    let held = overlap::memory(interests.max(table.width), job)? + planted.matrix().scan_memory();
    let ids = ids_in(&planted.users, names, held + weights.map_or(0, size_of_val), job)?;
    let (mut products, mut fitted) = (Mat::<f64>::zeros(table.width, interests), vec![0.0; table.width]);
    let (mut squares, mut total) = (0.0, 0.0);
    planted.for_each_chunk(|first, rows| {
        for ((own, shares), &id) in rows.iter().zip(&ids[first as usize..]).filter(|(_, id)| **id != DROPPED) {
            let weight = weights.map_or(1.0, |weights| weights[id as usize].into());
            table.read_shares(id, &mut fitted)?;
            total += weight;
            squares += weight * shares.iter().chain(&fitted).map(|&share| f64::from(share * share)).sum::<f64>();
            for (&interest, &share) in own.iter().zip(shares) {
                let column = products.col_as_slice_mut(interest as usize).iter_mut();
                column.zip(&fitted).for_each(|(sum, fitted)| *sum += weight * f64::from(share * fitted));
            }
        }
        job.stop_if_asked()
    })?;
    let distance = (squares - 2.0 * overlap::best_matching(products.as_ref())).max(0.0);
    Ok((total > 0.0).then(|| (distance / total / interests as f64).sqrt()))
}
