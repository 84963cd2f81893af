//! The models that have vectors in place of segments.

use super::{NAME_WIDTH, table};
use crate::error::Result;
use crate::model::lsa::{Ends, Loading, Record};
use crate::model::{Method, Model, recommender};
use crate::text::{counted, percent, printable};

pub(super) fn evidence(model: &Model, record: &Record) -> String {
    let whole = if matches!(model.summary().method, Method::Pca(_)) { "variance" } else { "sum of squares" };
    let (all, share) = (record.singular_values.len(), percent(record.explained().iter().sum()));
    let mut text = format!(
        "{} {}, with {share} of the {whole}.\n",
        counted(all as u64, "dimension"),
        super::ending(record.captured.len(), record.converged),
    );
    let rank = record.singular_values.partition_point(|&value| value > 0.0);
    if rank < all {
        text += &format!(
            "The dimensions from {rank} on are zero: they are past the rank of the matrix, or lost in its rounding.\n"
        );
    }
    text
}

pub(super) fn of_recommender(record: &recommender::Record) -> String {
    let (items, dimensions, blend) =
        (counted(record.items as u64, "item"), counted(record.dimensions as u64, "dimension"), record.blend);
    let trial = match blend.users {
        0 => String::new(),
        users => format!(
            "On held-out cells of {}, Recall@20 was {:.3} and NDCG@20 {:.3}.\n",
            counted(users as u64, "user"),
            blend.recall,
            blend.ndcg
        ),
    };
    let recommender::Blend { sharpening, projection, popularity, .. } = blend;
    format!(
        "A recommender of {items} in {dimensions}: sharpening {sharpening:.3}, projection {projection:.3}, popularity {popularity}.\n{trial}"
    )
}

/// A row for each dimension, with so many `items` at each of its ends.
pub fn dimensions(model: &Model, record: &Record, items: usize) -> Result<String> {
    let names = |end: Vec<Loading>| {
        let names = end.into_iter().map(|own| Ok(printable(&model.shown(own.item)?, NAME_WIDTH)));
        names.collect::<Result<Vec<_>>>().map(|names| names.join(", "))
    };
    let row = |(dimension, (Ends { high, low }, share)): (usize, _)| {
        let value = format!("{:.3}", record.singular_values[dimension]);
        let against = if low.is_empty() { String::new() } else { format!("  against  {}", names(low)?) };
        Ok([dimension.to_string(), value, percent(share), names(high)? + &against])
    };
    let rows =
        Ends::of(model, items)?.into_iter().zip(record.explained()).enumerate().map(row).collect::<Result<Vec<_>>>()?;
    Ok(evidence(model, record) + &table([">dimension", ">singular value", ">explains", "items at its ends"], rows))
}
