//! Learning from new visits without the old ones.
//!
//! A model holds the weight of each item that each topic explains, and of each user. Those sums stand for the old
//! visits, so EM runs over the new ones alone, and adds to them.

mod carry;
mod items;
mod learning;
mod users;

use std::sync::Arc;

use carry::Carry;
use items::Items;
use learning::Learning;
use serde::Serialize;
use users::{Pasts, Users};

use super::{Plan, Record};
use crate::dataset::reduce::Excluded;
use crate::dataset::{Cleaning, Dataset, Shape, Weights};
use crate::error::{Error, Result};
use crate::flags::check_range;
use crate::flags::check_ranges;
use crate::job::{Job, Unit};
use crate::model::lineage::{self, Data, Previous, Turnover};
use crate::model::task::LEARNT;
use crate::model::{Fitted, Method, Model, Summary, Table, segments};
use crate::store::{Checkpoints, Folder, Mapped, Recipe, Source, disk};
use crate::text::count;

/// Less would leave too little of the old topics to tell that they are the same.
const LEAST_DECAY: f32 = 0.001;

#[derive(Clone, Debug, Serialize, clap::Args)]
#[command(about = None, long_about = None)]
#[group(id = "update")]
pub struct Settings {
    /// Multiply the weight of all that the model has learnt so far by this, such as 0.9
    #[arg(long, value_name = "FACTOR", default_value_t = 1.0, allow_negative_numbers = true)]
    pub decay: f32,
    /// Make exactly this many passes over the new visits [default: 1 to 4, by how much is new]
    #[arg(long, value_name = "N")]
    pub passes: Option<usize>,
}

impl Default for Settings {
    fn default() -> Self {
        Self { decay: 1.0, passes: None }
    }
}

impl Settings {
    pub(crate) fn check(&self) -> Result<()> {
        check_range("decay", self.decay, LEAST_DECAY..=1.0)?;
        check_ranges([("passes", self.passes, 1..=super::settings::MOST_PASSES)])
    }
}

type MappedTable = Table<Mapped<Arc<dyn Source + Send>>>;

/// What the steps work with.
struct Update<'a> {
    previous: &'a Model,
    record: &'a Record,
    visits: &'a Dataset,
    weights: Weights,
    decay: f32,
    folder: &'a Folder,
    job: &'a Job<'a>,
}

impl Model {
    /// Refuses a model that has no sums to add to.
    pub(crate) fn expect_updatable(&self) -> Result<&Record> {
        let (path, method) = (self.stored().path().display(), self.summary().method.name());
        let advice = match self.has_segments() {
            true => format!("`segmill run DATASET FILE --previous {path}` fits it again, and keeps its ids"),
            false => "`segmill merge` the datasets, and fit it again".into(),
        };
        self.plsa().ok_or_else(|| {
            Error::Invalid(format!(
                "{path} is from `fit {method}`, and only pLSA learns without the old data; {advice}"
            ))
        })
    }
}

/// Writes the model that `previous` becomes with these `visits`. The `excluded` ones of their items are not learnt.
pub(crate) fn update(
    previous: &Model,
    (visits, excluded): (&Dataset, &Excluded),
    settings: &Settings,
    folder: &Folder,
    job: &Job,
) -> Result<Fitted> {
    let (record, trails) = (previous.expect_updatable()?, [previous.trails()?, visits.trails()?].concat());
    let inputs = [previous.stored().digest(), visits.stored().identity()];
    let recipe = Recipe::of(&("update", inputs, &trails, excluded.digest(), settings));
    if let Some(stored) = folder.finished(recipe, job)? {
        return Ok(Fitted::new(Model::from_stored(stored)?, Vec::new()));
    }
    let checkpoints = &mut Checkpoints::new(folder, Some(recipe), job);
    let (saved, bytes) = (checkpoints.resume(|_| true)?, previous.stored().bytes());
    disk::require_room(folder.path(), bytes / 3, 2 * bytes)?;
    let weights = Weights { weighting: record.weighting, scale: record.weight_scale };
    let update = &Update { previous, record, visits, weights, decay: settings.decay, folder, job };
    job.memory.after(Items::memory(update), || format!("a model of {} items", count(previous.items.len())))?;

    let eligible = items::eligible(update, excluded)?;
    let old_weight = f64::from(settings.decay) * previous.totals().iter().sum::<f64>();
    let new_weight = update.weight_of(&eligible)?;
    carry::ensure_comparable_weights(update, old_weight, new_weight)?;
    let part = (new_weight / (old_weight + new_weight)).min(1.0 - f64::EPSILON);
    let turnover = Turnover::find(previous, &Data { dataset: visits, eligible: Some(&eligible), part }, folder, job)?;
    turnover.ensure_has_segments()?;
    let lineup = turnover.line_up(None, super::MOST_TOPICS, &[], job);
    let carry = Carry::new(update, &lineup, [old_weight, new_weight]);
    let (items, users) = (Items::new(update, eligible, &lineup)?, Users::new(update)?);

    let passes =
        settings.passes.unwrap_or(learning::usual_passes(part, lineup.seeds.iter().any(|own| own.earlier.is_none())));
    let mut learning = Learning::new(update, &carry, (&items, &users), saved, checkpoints)?;
    let seconds = learning.learn(passes, checkpoints)?;
    let (folded, learnt, log_likelihoods) = learning.finish()?;

    job.watch.stage("Saving", None, Unit::Bytes);
    let (items, users) = (items.combine(update, &carry, &learnt, &users)?, users.combine(update, &carry, &folded)?);
    let (topics, shown) = (Table::of_draft(&items.topics, carry.width()), |item| items.shown(update, item));
    let (segments, unsegmented, listed) =
        segments::describe((&topics, &items.totals), &users.memberships, (&[], shown), folder, job)?;
    if previous.has_subtopics() {
        job.watch.note("Subtopics need all the visits, so the updated model has none.");
    }

    let (old, decay) = (previous.summary(), f64::from(settings.decay));
    let fitted_on = Shape {
        users: (decay * old.fitted_on.users as f64).ceil().max(visits.shape().users as f64) as u64 + users.newcomers,
        total: decay * old.fitted_on.total + visits.shape().total,
        ..items.shape
    };
    let plan = Plan { topics: carry.width(), choice: None, revived: 0, weak: 0, ..record.plan.clone() };
    let summary = Summary {
        fitted_on: Shape { users: fitted_on.users.min(users.all), ..fitted_on },
        cleaning: Cleaning {
            excluded_users: visits.summary().cleaning.excluded_users,
            has_conditions: old.cleaning.has_conditions || visits.summary().cleaning.has_conditions,
            ..old.cleaning.clone()
        },
        users: users.all,
        segments,
        unsegmented,
        method: Method::Plsa(Record { plan, log_likelihoods, course: recipe, ..record.clone() }),
        flags: None,
        reductions: old.reductions.clone(),
        lineage: None,
    };
    let (trails, excluded) = (folder.draft_of_json(&trails)?, folder.copies(previous.stored(), ["excluded"])?);
    let mut files = vec![
        ("users", &users.names),
        ("profiles", &users.profiles),
        ("memberships", &users.memberships),
        ("items", &items.names),
        ("visitors", &items.visitors),
        ("topics", &items.topics),
        ("telling", &listed),
        (LEARNT, &trails),
    ];
    files.extend(items.labels.iter().map(|own| ("labels", own)).chain(excluded.iter().map(|(role, own)| (*role, own))));
    let previous = Some(Previous { model: previous, despite_cleaning: false });
    Ok(Fitted::new(lineage::publish((summary, &files), previous, recipe, folder, job)?, seconds))
}

impl Update<'_> {
    /// Of the new visits to some items.
    fn weight_of(&self, items: &[bool]) -> Result<f64> {
        let (mut all, mut weights) = (0.0, Vec::new());
        self.visits.for_each_chunk(|_, rows| {
            crate::dataset::Weigh::of_row(&self.weights, (rows.items, rows.counts), &mut weights);
            all += rows
                .items
                .iter()
                .zip(&weights)
                .filter(|own| items[*own.0 as usize])
                .map(|own| f64::from(*own.1))
                .sum::<f64>();
            self.job.stop_if_asked()
        })?;
        let lack = || {
            format!("the new visits have no item that {} knows or could learn", self.previous.stored().path().display())
        };
        if all > 0.0 { Ok(all) } else { Err(Error::Invalid(lack())) }
    }
}
