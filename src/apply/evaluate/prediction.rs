//! Perplexity on a test set. Every model is scored by the same rule, under which no cell has probability zero and
//! none is passed over.

use serde::Serialize;

use super::ids_in;
use crate::dataset::{ChunkWriter, DROPPED, Dataset, Renumbering, RowsBuffer};
use crate::error::{Error, Result};
use crate::job::Job;
use crate::kernel::{UserStep, Weighing, row};
use crate::model::Model;
use crate::model::plsa::profile::{ProfileUpdate, row_of};
use crate::model::sample::{HELD_OUT, lot};
use crate::model::sweeps::{Demand, Layout, Sweeps, UserTable, View};
use crate::store::Folder;
use crate::text::counted;

/// The part of every probability that is spread evenly over the test's items, and so is the same for every model.
const BACKGROUND: f64 = 0.01;
/// Each user is taken to have visited this many items of every topic.
const PRIOR: f32 = 0.05;
const ROUNDS: u32 = 30;

#[derive(Debug, Default, Serialize)]
pub struct Prediction {
    pub perplexity: f64,
    /// The perplexity of the items' popularity alone.
    pub popularity: f64,
    /// The cells that were scored,
    pub cells: u64,
    /// and those of them whose item the model does not know.
    pub unknown_cells: u64,
    /// Users that the model does not know. Half their cells give a profile, and the other half are scored.
    pub new_users: u64,
}

/// Folds in the new users, and leaves the others as they are. Each state ends as its probe.
struct Profile<'a> {
    update: &'a ProfileUpdate,
    ids: &'a [u32],
}

impl UserStep for Profile<'_> {
    fn weighing(&self) -> Weighing {
        Weighing::Ratio
    }

    fn begin(&self, _: usize, profile: &mut [f32], probe: &mut [f32]) {
        self.update.set_probe(profile, probe);
    }

    fn end(&self, user: usize, round: u32, profile: &mut [f32], probe: &mut [f32], sums: &[f32]) -> bool {
        let goes_on = self.ids[user] == DROPPED && round < ROUNDS;
        if goes_on {
            self.update.apply(profile, probe, sums);
            self.update.set_probe(profile, probe);
        } else {
            profile.copy_from_slice(probe);
        }
        goes_on
    }
}

/// The test's cells under the model's items. Those to be scored have the weight [`HELD_OUT`], and the others 1.
fn mark_cells(
    test: &Dataset,
    (users, items): (&[u32], Renumbering),
    prediction: &mut Prediction,
    folder: &Folder,
    job: &Job,
) -> Result<ChunkWriter> {
    let mut writer = ChunkWriter::new(folder, false)?;
    let (mut weights, mut keys, mut row) = (Vec::new(), Vec::new(), RowsBuffer::default());
    test.for_each_chunk(|first_user, rows| {
        for (user, (ids, _)) in (first_user..).zip(rows.iter()) {
            let is_new = users[user as usize] == DROPPED;
            prediction.new_users += u64::from(is_new);
            weights.clear();
            weights.extend(ids.iter().map(|&item| if is_new && lot(user, item) < 0.5 { 1.0 } else { HELD_OUT }));
            for (&item, _) in ids.iter().zip(&weights).filter(|(_, weight)| **weight == HELD_OUT) {
                prediction.cells += 1;
                prediction.unknown_cells += u64::from(items.new_ids[item as usize] == DROPPED);
            }
            row.clear();
            items.push_row((ids, &weights), &mut keys, &mut row);
            writer.append(row.rows().row(0))?;
        }
        job.stop_if_asked()
    })?;
    writer.finish().map(|()| writer)
}

pub(super) fn predict(model: &Model, test: &Dataset, are_new: bool, folder: &Folder, job: &Job) -> Result<Prediction> {
    let held = 4 * (model.items.len() + test.users.len()) as usize;
    let writing = Renumbering::rewrite_memory(test.matrix().most_cells()) / 2;
    let mut new_ids = ids_in(&test.items, &model.items, held + writing, job)?;
    let mut users = ids_in(&test.users, &model.users, 4 * new_ids.len(), job)?;
    if are_new {
        users.fill(DROPPED);
    }
    let visitors = model.visitors()?;
    new_ids.iter_mut().filter(|id| visitors.get(**id as usize) == Some(&0)).for_each(|id| *id = DROPPED);
    let all_visits: f64 = visitors.iter().map(|&visitors| f64::from(visitors)).sum();
    let log_of = |own: f64| libm::log((1.0 - BACKGROUND) * own + BACKGROUND / test.items.len() as f64);

    let mut prediction = Prediction::default();
    let cells = mark_cells(test, (&users, Renumbering { new_ids }), &mut prediction, folder, job)?;
    if prediction.unknown_cells == prediction.cells {
        let (cells, path) = (counted(prediction.cells, "cell"), model.stored().path().display());
        return Err(Error::Invalid(format!("the test has {cells} to score, and none with an item that {path} knows")));
    }
    let (totals, profiles) = (model.totals(), model.profiles()?);
    let layout = Layout::plan(cells.matrix(), &visitors, Demand { held, ..Demand::reading(totals.len()) }, job.memory)?;
    let mut sweeps = Sweeps::new(&View::of(cells.matrix(), &|_: &[u32], _: &mut [f32]| {}), layout, folder, job)?;
    sweeps.items.load(&model.topics()?.file, job)?;
    let (all_prior, mut terms) = (PRIOR * layout.columns as f32, vec![0.0; layout.stride]);
    let (update, even) =
        (ProfileUpdate::with_prior(&totals, row_of(PRIOR, &layout), &layout), row_of(PRIOR / all_prior, &layout));

    // Σ ln p under the model, and under popularity.
    let mut sums = [prediction.unknown_cells as f64 * log_of(0.0); 2];
    sweeps.pass(&mut UserTable::transient(layout), 0, job, |mut chunk| {
        let (first, count) = (chunk.first_user() as usize, chunk.cells().users());
        for (state, &id) in chunk.states.chunks_exact_mut(layout.stride).zip(&users[first..]) {
            state.copy_from_slice(&even);
            if id != DROPPED {
                let items = model.membership(id)?.known_items as f32;
                profiles.read_row(id, state)?;
                row::blend(state, items / (items + all_prior), &even, all_prior / (items + all_prior));
            }
        }
        chunk.user_sweep(&Profile { update: &update, ids: &users[first..] })?;
        let mut by_user = vec![[0.0; 2]; count];
        chunk.for_each_cell(|cell| {
            if cell.weight == HELD_OUT {
                row::product(cell.user_row, cell.item_row, &mut terms);
                let own = &mut by_user[cell.user as usize - first];
                own[0] += log_of(row::total(&terms).into());
                own[1] += log_of(f64::from(visitors[cell.item as usize]) / all_visits);
            }
            Ok(())
        })?;
        sums = by_user.into_iter().fold(sums, |sums, own| [sums[0] + own[0], sums[1] + own[1]]);
        job.stop_if_asked()
    })?;
    let [perplexity, popularity] = sums.map(|sum| libm::exp(-sum / prediction.cells as f64));
    Ok(Prediction { perplexity, popularity, ..prediction })
}
