//! Likeness from the cells themselves, among the points that share any.

use super::measure::{Measure, Measuring, Moments};
use super::{Found, Question, Take};
use crate::apply::history::History;
use crate::dataset::{Matrix, RowWeights, Weigh, Weighting, transpose, transposing_memory};
use crate::error::Result;
use crate::job::{Job, Unit};
use crate::kernel::Top;
use crate::model::points::Side;
use crate::model::together::{Pairs, Together};
use crate::store::{Temporary, shed_memory};
use crate::text::counted;

pub(super) fn find(
    history: &History,
    (measure, weighting): (Measure, Weighting),
    question: Question,
    job: &Job,
    take: Take,
) -> Result<()> {
    let (Question { side, point, top, held }, matrix) = (question, history.matrix());
    let (users, items) = (matrix.users() as usize, history.items().len() as usize);
    let (points, len) = if side == Side::Users { (users, items) } else { (items, users) };
    let held = held + size_of::<Moments>() * points + if measure == Measure::Fisher { 8 * len } else { 0 } + 4 * items;
    let least = held + 4 * items + Pairs::memory(points) + matrix.scan_memory() + 16 * matrix.most_cells();
    job.memory.after(least, || format!("comparing {}", counted(points as u64, side.noun())))?;
    let weighting = if measure == Measure::Fisher { Weighting::Binary } else { weighting };
    let visitors =
        if weighting == Weighting::Tfidf { history.stored().file("visitors")?.to_vec()? } else { Vec::new() };
    let weights = &RowWeights::of(weighting, users as u64, visitors);
    let (moments, pairs) = survey(matrix, weights, (side, points), point, job)?;

    let measuring = Measuring::new(measure, len as u32);
    let best = |point: u32, pairs: &Pairs| {
        let score = |other: u32, pair, bar: f32| {
            measuring.score(&moments[point as usize], &moments[other as usize], pair, 0.999 * f64::from(bar))
        };
        let mut best = Top::new(top, f32::MIN_POSITIVE);
        pairs.besides(point).for_each(|(other, pair)| best.offer(other, score(other, pair, best.bar()) as f32));
        let found = |id: u32| Found { id, score: score(id, pairs.get(id), 0.0), shared: Some(pairs.get(id).shared) };
        let mut found: Vec<_> = best.into_sorted().map(|own| found(own.id)).collect();
        found.sort_by(|a, b| b.score.total_cmp(&a.score));
        found
    };
    if let Some(point) = point {
        return take(point, &best(point, &pairs));
    }

    let (work, most_visitors) = (
        Temporary::new()?,
        if side == Side::Items { moments.iter().map(|own| own.cells as usize).max().unwrap_or(0) } else { users },
    );
    let more = job.memory.after(held + transposing_memory(matrix, most_visitors), || "sorting by item".into())?;
    let (by_item, _) = transpose((matrix, items), weights, more, &work.folder, job)?;
    let sides: [(Matrix, &dyn Weigh); 2] = [(matrix, weights), (by_item.matrix(), &RowWeights::AS_THEY_ARE)];
    let (own, through) = (sides[usize::from(side == Side::Items)], sides[usize::from(side == Side::Users)]);
    shed_memory();
    let mut together = Together::new(through.0, through.1, [points, held + own.0.scan_memory()], &work.folder, job)?;
    job.watch.stage("Finding neighbours", Some(points as u64), Unit::Users);
    together.for_each((own.0, own.1, 0), (3 * top + 8, best), job, |first, lists| {
        (first..).zip(lists).try_for_each(|(point, found)| take(point, &found))
    })
}

/// Each point's moments, and the pairs of one `point`, in one reading.
fn survey(
    matrix: Matrix,
    weights: &RowWeights,
    (side, points): (Side, usize),
    point: Option<u32>,
    job: &Job,
) -> Result<(Vec<Moments>, Pairs)> {
    let (mut moments, mut pairs) = (vec![Moments::default(); points], Pairs::new(point.map_or(0, |_| points)));
    let (mut reader, mut asked, mut own) = (matrix.reader(), Vec::new(), Vec::new());
    let row = point.filter(|_| side == Side::Users).map(|user| reader.row(user)).transpose()?.unwrap_or_default();
    weights.of_row(row, &mut own);
    // The user's weight for each item, or NaN.
    asked.resize(row.0.last().map_or(0, |&last| last as usize + 1), f32::NAN);
    row.0.iter().zip(&own).for_each(|(&item, &weight)| asked[item as usize] = weight);
    drop(reader);
    matrix.scan(0, |first, rows| {
        for (user, row) in (first..).zip(rows.iter()) {
            weights.of_row(row, &mut own);
            let cells = row.0.iter().zip(&own);
            if side == Side::Users {
                for (&item, &weight) in cells {
                    moments[user as usize].add(weight);
                    if let Some(&other) = asked.get(item as usize).filter(|other| !other.is_nan()) {
                        pairs.add(user, f64::from(other) * f64::from(weight));
                    }
                }
                continue;
            }
            cells.clone().for_each(|(&item, &weight)| moments[item as usize].add(weight));
            if let Some(at) = point.and_then(|point| row.0.binary_search(&point).ok()) {
                cells.for_each(|(&item, &weight)| pairs.add(item, f64::from(own[at]) * f64::from(weight)));
            }
        }
        job.stop_if_asked()
    })?;
    Ok((moments, pairs))
}
