//! The items that are most like an item, or the users most like a user.

mod by_data;
mod by_vector;
mod measure;

use std::path::PathBuf;

pub(super) use by_vector::user_vectors;
pub use measure::Measure;

use super::check_top;
use super::history::History;
use crate::dataset::{Dataset, Labels, Names, Scope, Weighting};
use crate::error::{Error, Result};
use crate::job::Job;
use crate::model::Model;
use crate::model::points::Side;
use crate::store::MIB;

#[derive(Clone, Debug, clap::Args)]
#[command(about = None, long_about = None)]
#[command(group(clap::ArgGroup::new("what").args(["item", "user", "all"]).required(true)))]
#[group(id = "similar")]
pub struct Settings {
    /// The items like this one
    #[arg(long, value_name = "NAME", allow_negative_numbers = true)]
    pub item: Option<String>,
    /// The users like this one
    #[arg(long, value_name = "NAME", allow_negative_numbers = true)]
    pub user: Option<String>,
    /// The neighbours of every item, or of every user
    #[arg(long, value_name = "WHAT", num_args = 0..=1, default_missing_value = "items", ignore_case = true)]
    pub all: Option<Side>,
    /// The neighbours of each, up to 1000
    #[arg(long, value_name = "N", default_value_t = 10)]
    pub top: u32,
    /// How likeness is measured [default: vector for a model, and cosine for a dataset]
    #[arg(long, value_name = "MEASURE", ignore_case = true)]
    pub by: Option<Measure>,
    /// What a cell counts for, in a measure of the data [default: binary]
    #[arg(long, ignore_case = true)]
    pub weight: Option<Weighting>,
    /// The data for those measures [default: that of the model's run, or a recommender's own]
    #[arg(long, value_name = "DATASET")]
    pub history: Option<PathBuf>,
}

impl Default for Settings {
    /// For every item.
    fn default() -> Self {
        Self { item: None, user: None, all: Some(Side::Items), top: 10, by: None, weight: None, history: None }
    }
}

impl Settings {
    pub fn side(&self) -> Side {
        self.all.unwrap_or(if self.user.is_some() { Side::Users } else { Side::Items })
    }
}

pub enum Source {
    Model(Box<Model>),
    Dataset(Box<Dataset>),
}

impl Source {
    /// Whether the measure is one of the data.
    pub fn is_measured(&self, settings: &Settings) -> bool {
        settings.by.map_or(matches!(self, Self::Dataset(_)), |by| by != Measure::Vector)
    }

    pub fn has_labels(&self) -> bool {
        match self {
            Self::Model(model) => model.labels.table().is_some(),
            Self::Dataset(dataset) => dataset.labels.table().is_some(),
        }
    }
}

pub struct Neighbour<'a> {
    pub of: &'a str,
    /// From 1.
    pub rank: u32,
    pub name: &'a str,
    /// Empty where there is none.
    pub label: &'a str,
    pub score: f64,
    /// By a measure of the data: the users, or the items, that the two share.
    pub shared: Option<u32>,
}

#[derive(Clone, Copy)]
struct Found {
    id: u32,
    score: f64,
    shared: Option<u32>,
}

/// Is given each point with its neighbours, best first.
type Take<'a> = &'a mut dyn FnMut(u32, &[Found]) -> Result<()>;

/// What is asked, by ids.
#[derive(Clone, Copy)]
struct Question {
    side: Side,
    /// Unless it is of all.
    point: Option<u32>,
    top: usize,
    /// The memory that the names take meanwhile.
    held: usize,
}

pub fn similar(
    source: Source,
    settings: &Settings,
    job: &Job,
    mut visit: impl FnMut(Neighbour) -> Result<()>,
) -> Result<()> {
    let (top, is_measured) = (check_top(settings.top)?, source.is_measured(settings));
    if !is_measured && (settings.weight.is_some() || settings.history.is_some()) {
        return Err(Error::Invalid("--weight and --history are for a measure of the data, such as --by cosine".into()));
    }
    let (by, weight) = (settings.by.unwrap_or(Measure::Cosine), settings.weight.unwrap_or(Weighting::Binary));
    let mut measure = |history: &History| {
        answer(
            (history.users(), history.items(), history.labels()),
            settings,
            top,
            job,
            &mut visit,
            |question, take| by_data::find(history, (by, weight), question, job, take),
        )
    };
    match source {
        Source::Dataset(_) if !is_measured => {
            Err(Error::Invalid("a dataset has no vectors; name a model, or another measure".into()))
        }
        Source::Dataset(_) if settings.history.is_some() => {
            Err(Error::Invalid("--history is for a model; a dataset is its own".into()))
        }
        Source::Dataset(dataset) => {
            dataset.load_privacy_policy()?.enforce_item_visibility()?;
            measure(&History::Dataset(dataset))
        }
        Source::Model(model) if is_measured => {
            measure(&History::require_in_scope(&model, settings.history.as_deref(), Scope::All, "to measure them")?)
        }
        Source::Model(model) => {
            answer((&model.users, &model.items, &model.labels), settings, top, job, &mut visit, |question, take| {
                by_vector::find(&model, question, job, take)
            })
        }
    }
}

/// By the model's vectors, nearest first.
pub(super) fn nearest_items(model: &Model, item: u32, top: usize, job: &Job) -> Result<Vec<u32>> {
    let mut ids = Vec::new();
    by_vector::find(model, Question { side: Side::Items, point: Some(item), top, held: 0 }, job, &mut |_, found| {
        ids.extend(found.iter().map(|own| own.id));
        Ok(())
    })?;
    Ok(ids)
}

/// Turns names into ids for `find`, and what it finds into names.
fn answer(
    (users, items, labels): (&Names, &Names, &Labels),
    settings: &Settings,
    top: usize,
    job: &Job,
    visit: &mut dyn FnMut(Neighbour) -> Result<()>,
    find: impl FnOnce(Question, Take) -> Result<()>,
) -> Result<()> {
    let side = settings.side();
    let point = match (&settings.user, &settings.item) {
        (Some(name), _) => Some(users.require(name, "there is no user")?),
        (_, Some(name)) => Some(labels.require(items, name, "there is no item")?),
        _ => None,
    };
    let room = if point.is_none() { (job.memory.spare() / 16).min(16 * MIB) } else { 0 };
    let names = if side == Side::Users { users } else { items }.most_visited(room)?;
    let labels = labels.table().filter(|_| side == Side::Items).map(|labels| labels.most_visited(room)).transpose()?;
    find(Question { side, point, top, held: 3 * room }, &mut |point, found| {
        let of = names.get(point)?;
        (1..).zip(found).try_for_each(|(rank, &Found { id, score, shared })| {
            let label = labels.as_ref().map(|labels| labels.get(id)).transpose()?.unwrap_or_default();
            visit(Neighbour { of: &of, rank, name: &names.get(id)?, label: &label, score, shared })
        })
    })
}
