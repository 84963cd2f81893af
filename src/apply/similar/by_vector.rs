//! Likeness as the cosine of two profiles or vectors.

use super::{Found, Question, Take};
use crate::apply::scan::Search;
use crate::dataset::StoredMatrix;
use crate::error::{Error, Result};
use crate::job::Job;
use crate::kernel::row;
use crate::model::folding::Folding;
use crate::model::neighbours::{EXACT, Edge, Index};
use crate::model::points::{Side, Vectors};
use crate::model::{Model, Table};
use crate::store::{Folder, Source, Temporary};

/// A recommender stores none, so its users' are worked out.
pub(in crate::apply) fn user_vectors(model: &Model, folder: &Folder, job: &Job) -> Result<Table> {
    if model.recommender().is_none() {
        return model.user_vectors();
    }
    let (visits, ids) = (StoredMatrix::open(model.stored())?, (0..model.items.len() as u32).collect());
    Folding::new(model, visits.matrix(), (ids, model.users.len() as usize / 8 + (4 << 20)), folder, job)?
        .vectors(folder, job)
}

pub(super) fn find(model: &Model, question: Question, job: &Job, take: Take) -> Result<()> {
    let Question { side, point, top, held } = question;
    let is_of_users = side == Side::Users;
    is_of_users.then(|| model.expect_telling_profiles(", or pass --by cosine")).transpose()?;
    let work = (point.is_none() || (is_of_users && model.recommender().is_some())).then(Temporary::new).transpose()?;
    let table = match &work {
        _ if !is_of_users => model.item_vectors()?,
        Some(work) => user_vectors(model, &work.folder, job)?,
        None => model.user_vectors()?,
    };
    let has_vector = |id: u32, own: &[f32]| {
        Ok(own.iter().any(|&value| value != 0.0) && (!is_of_users || model.has_placed(id, own)?))
    };
    let Some(point) = point else {
        return of_all(&table, has_vector, question, &work.expect("it was made for this").folder, job, take);
    };
    let mut unit = vec![0.0; table.width];
    (u64::from(point) < table.rows).then(|| table.read_row(point, &mut unit)).transpose()?;
    if !has_vector(point, &unit)? {
        return Err(Error::Invalid(format!(
            "the model knows too little of this {} to place it; try --by cosine",
            side.noun()
        )));
    }
    row::make_unit(&mut unit);
    let search = Search { vector: &unit, is_cosine: true, top, held };
    let best = match model.item_counts()?.filter(|_| !is_of_users) {
        Some(counts) => search.in_counts((&counts, table.rows), |id| id != point, job)?,
        None => search.in_table(&table, |id, own| Ok(id != point && has_vector(id, own)?), job)?,
    };
    take(
        point,
        &best.into_sorted().map(|own| Found { id: own.id, score: own.score.into(), shared: None }).collect::<Vec<_>>(),
    )
}

fn of_all(
    table: &Table,
    has_vector: impl Fn(u32, &[f32]) -> Result<bool>,
    question: Question,
    folder: &Folder,
    job: &Job,
    take: Take,
) -> Result<()> {
    let held = question.held + 8 * table.rows as usize;
    job.memory.after(held + Vectors::SCAN_MEMORY, || "the neighbours of all".into())?;
    let (mut vectors, mut ids, mut all) =
        (Vectors::new(table.width, folder)?, Vec::with_capacity(table.rows as usize), 0..);
    let mut unit = vec![0.0; vectors.stride];
    table.scan(|rows| {
        for (own, id) in rows.chunks_exact(table.width).zip(&mut all) {
            if has_vector(id, own)? {
                unit[..own.len()].copy_from_slice(own);
                row::make_unit(&mut unit);
                // Products of the floors of a profile would be too small for an `f32`, and slow.
                unit.iter_mut().for_each(|value| *value = if value.abs() < 1e-9 { 0.0 } else { *value });
                vectors.push(&unit).map(|()| ids.push(id))?;
            }
        }
        job.stop_if_asked()
    })?;
    let degree = question.top.min(ids.len().saturating_sub(1));
    let graph =
        Index::new(&vectors, [degree, EXACT, held], 1, folder, job)?
            .into_graph(folder.draft()?, job, |_| job.stop_if_asked())?;
    let (mut edges, mut found) = (vec![Edge { point: 0, square: 0.0 }; degree], Vec::new());
    for (&id, row) in ids.iter().zip(graph.rows()) {
        graph.edges.read_at(u64::from(row) * size_of_val(&edges[..]) as u64, bytemuck::cast_slice_mut(&mut edges))?;
        let each = edges.iter().map(|edge| Found {
            id: ids[edge.point as usize],
            score: (1.0 - edge.square / 2.0).into(),
            shared: None,
        });
        found.clear();
        found.extend(each.filter(|own| own.score > 1e-6));
        take(id, &found)?;
    }
    Ok(())
}
