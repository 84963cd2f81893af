//! Classifying each item of a known category by the item whose profile or vector is nearest.

use rayon::prelude::*;
use serde::Serialize;

use super::ids_in;
use crate::dataset::Dataset;
use crate::error::{Error, Result};
use crate::job::Job;
use crate::kernel::row;
use crate::model::{Model, dense};
use crate::store::MIB;

/// Every pair is compared, so only the most visited items take part: this many, or as many as have so many values.
const MOST_ITEMS: usize = 10_000;
const MOST_VALUES: usize = 2_000_000;
/// Items in a task.
const BLOCK: usize = 8;

#[derive(Debug, Serialize)]
pub struct Neighbours {
    pub items: usize,
    /// The share of them that have no category in common with their nearest neighbour.
    pub error: f64,
}

/// `known` has items in the place of users, and categories in the place of items.
pub(super) fn classify(model: &Model, known: &Dataset, job: &Job) -> Result<Neighbours> {
    let table = model.item_vectors()?;
    let (width, held) = (table.width, 4 * MOST_VALUES + known.matrix().scan_memory() + 2 * MIB);
    let ids = ids_in(&known.users, &model.items, held + 4 * known.users.len() as usize, job)?;
    let mut items = Vec::new();
    known.for_each_chunk(|first, rows| {
        let listed = rows
            .iter()
            .zip(&ids[first as usize..])
            .filter(|((own, _), id)| !own.is_empty() && u64::from(**id) < table.rows);
        items.extend(listed.map(|(_, &id)| id));
        job.stop_if_asked()
    })?;
    items.sort_unstable();
    items.truncate(MOST_ITEMS.min(MOST_VALUES / width));
    if items.len() < 2 {
        let path = model.stored().path().display();
        return Err(Error::Invalid(format!("--categories must give a category to at least 2 items of {path}")));
    }
    let mut categories = vec![Vec::new(); items.len()];
    known.for_each_chunk(|first, rows| {
        for ((own, _), id) in rows.iter().zip(&ids[first as usize..]) {
            items.binary_search(id).into_iter().for_each(|at| categories[at] = own.to_vec());
        }
        job.stop_if_asked()
    })?;

    // The nearest profile by Hellinger's distance is the nearest by the cosine of the square roots.
    let mut roots = vec![0.0; items.len() * width];
    for (&item, vector) in items.iter().zip(roots.chunks_exact_mut(width)) {
        table.read_row(item, vector)?;
        if model.has_segments() {
            vector.iter_mut().for_each(|weight| *weight = weight.sqrt());
        }
        row::make_unit(vector);
    }
    let errors_in = |products: &mut Vec<f32>, (block, rows): (usize, &[f32])| {
        products.resize(rows.len() / width * items.len(), 0.0);
        dense::multiply(products, dense::matrix(rows, width, width), dense::matrix(&roots, width, width).transpose());
        let is_wrong = |&(item, products): &(usize, &[f32])| {
            let others = (0..items.len()).rev().filter(|&other| other != item);
            let nearest = others.max_by(|&a, &b| products[a].total_cmp(&products[b])).unwrap_or(item);
            !categories[item].iter().any(|category| categories[nearest].contains(category))
        };
        job.stop_if_asked().map(|()| (block * BLOCK..).zip(products.chunks(items.len())).filter(is_wrong).count())
    };
    let errors: usize = roots.par_chunks(BLOCK * width).enumerate().map_init(Vec::new, errors_in).sum::<Result<_>>()?;
    Ok(Neighbours { items: items.len(), error: errors as f64 / items.len() as f64 })
}
