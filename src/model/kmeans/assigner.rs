//! The nearest centre of a stored model, for a new user.

use super::Record;
use super::centres::Scoring;
use crate::error::Result;
use crate::kernel::{self, row};
use crate::model::partition::{NO_CLUSTER, Placement};
use crate::model::{Method, Model};

pub(in crate::model) struct Assigner<'a> {
    record: &'a Record,
    scoring: Scoring,
    /// For each centre, its column in the model.
    columns: Vec<u32>,
    /// Where the points were another model's vectors: that model, and each centre's sum, in the order of its tables.
    on_vectors: Option<(&'a Model, Vec<Vec<f32>>)>,
}

impl<'a> Assigner<'a> {
    /// For k-means of users.
    pub fn of(model: &'a Model) -> Result<Option<Self>> {
        let (Method::Kmeans(record), Some(table)) = (&model.summary().method, model.centres()) else { return Ok(None) };
        let (mut scoring, mut columns) = (record.centres.scoring(record.points.metric), vec![NO_CLUSTER; table.width]);
        (0..).zip(&record.places).for_each(|(column, &place)| columns[place as usize] = column);
        scoring
            .offsets
            .iter_mut()
            .zip(&columns)
            .filter(|own| *own.1 == NO_CLUSTER)
            .for_each(|(offset, _)| *offset = f32::NEG_INFINITY);
        let sums = |basis: &'a Model| {
            let (mut sums, mut own) = (vec![vec![0.0; table.rows as usize]; table.width], vec![0.0; table.width]);
            for (dimension, column) in (0..).zip(basis.vector_columns()) {
                table.read_row(dimension, &mut own)?;
                sums.iter_mut().zip(&own).for_each(|(sum, &value)| sum[column] = value);
            }
            Result::Ok((basis, sums))
        };
        Ok(Some(Self { record, scoring, columns, on_vectors: model.basis.as_deref().map(sums).transpose()? }))
    }

    /// `state` is the user's products with the sums, or else its vector. Also gives the next nearest, with its cosine.
    pub fn place(&self, state: &[f32], weights: &[f32]) -> (Placement, Option<(u32, f32)>) {
        let (mut products, mut square) = (state.to_vec(), row::square(weights) as f32);
        if let Some((basis, sums)) = &self.on_vectors {
            let mut vector = state[..sums[0].len()].to_vec();
            if basis.lsa().is_some_and(|record| record.is_origin(&vector)) {
                return (Placement::NONE, None);
            }
            if self.record.points.metric.is_unit() {
                row::make_unit(&mut vector);
            }
            (products, square) = (sums.iter().map(|sum| row::dot(sum, &vector)).collect(), row::square(&vector) as f32);
            products.resize(kernel::stride(sums.len()), 0.0);
        }
        if weights.is_empty() {
            return (Placement::NONE, None);
        }
        let in_columns = |place: u32, products: &[f32]| Placement {
            cluster: self.columns[place as usize],
            ..self.scoring.placement(place, products, square)
        };
        let nearest = self.scoring.nearest(&products, square).0;
        let own = in_columns(nearest, &products);
        let mut others = self.scoring.offsets.clone();
        others[nearest as usize] = f32::NEG_INFINITY;
        let (next, score) = row::best(&products, &self.scoring.scales, &others);
        (own, score.is_finite().then(|| in_columns(next as u32, &products)).map(|next| (next.cluster, next.likeness)))
    }

    /// How much an item with this row of the swept table draws a user to a segment.
    #[inline]
    pub fn pull(&self, item_row: &[f32], column: usize) -> f32 {
        let place = self.record.places[column] as usize;
        match &self.on_vectors {
            None => item_row[place],
            Some((basis, sums)) => {
                row::dot(&sums[place], item_row) / basis.plsa().map_or(1.0, |_| row::total(item_row))
            }
        }
    }
}
