//! Items for users: the best that they have not visited, or the scores of given pairs.

mod lists;
mod pairs;
mod ranker;

use std::path::PathBuf;

pub(super) use lists::{Lists, Who};
pub use pairs::{PairScore, score};
pub(super) use ranker::{Permits, popular};

use super::history::History;
use super::{check_top, visits};
use crate::error::{Error, Result};
use crate::ingest;
use crate::job::{Job, Unit};
use crate::model::Model;
use crate::store::{MIB, Temporary};
use crate::text::counted;

#[derive(Clone, Debug, clap::Args)]
#[command(about = None, long_about = None)]
#[command(group(clap::ArgGroup::new("who").args(["users", "all", "new"]).required(true).multiple(true)))]
#[command(mut_arg("user", |flag| flag.long("user-column")))]
#[group(id = "recommend")]
pub struct Settings {
    /// For these users
    #[arg(long = "user", value_name = "NAME", num_args = 1.., conflicts_with = "all", allow_negative_numbers = true)]
    pub users: Vec<String>,
    /// For every user of the history
    #[arg(long)]
    pub all: bool,
    /// For the users of these logs, by those visits alone
    #[arg(long, value_name = "FILE", num_args = 1.., conflicts_with = "history")]
    pub new: Vec<PathBuf>,
    /// The items for each user, up to 1000
    #[arg(long, value_name = "N", default_value_t = 20)]
    pub top: u32,
    /// What the users have visited [default: that of the model's run, or a recommender's own]
    #[arg(long, value_name = "DATASET")]
    pub history: Option<PathBuf>,
    /// A list of the only items to recommend
    #[arg(long, value_name = "FILE")]
    pub allow: Option<PathBuf>,
    /// A list of items never to recommend
    #[arg(long, value_name = "FILE")]
    pub deny: Option<PathBuf>,
    #[command(flatten, next_help_heading = "Reading --new (the model's own cleaning is the default)")]
    pub import: ingest::Settings,
}

impl Default for Settings {
    /// For every user.
    fn default() -> Self {
        Self {
            users: Vec::new(),
            all: true,
            new: Vec::new(),
            top: 20,
            history: None,
            allow: None,
            deny: None,
            import: Default::default(),
        }
    }
}

pub struct Recommendation<'a> {
    pub user: &'a str,
    /// From 1.
    pub rank: u32,
    pub item: &'a str,
    pub label: Option<&'a str>,
    pub score: f32,
    /// The user's own item that does most for it, by its label or name. There is none for a merely popular item.
    pub because: Option<&'a str>,
    /// Of those two items, in the model.
    pub(crate) ids: (u32, Option<u32>),
}

/// Visits each user's list in turn, best first.
pub fn recommend(
    model: &Model,
    settings: &Settings,
    job: &Job,
    mut visit: impl FnMut(Recommendation) -> Result<()>,
) -> Result<()> {
    let (top, permits) =
        (check_top(settings.top)?, &Permits::read(model, settings.allow.as_deref(), settings.deny.as_deref(), job)?);
    if settings.new.is_empty() && !settings.import.is_default() {
        return Err(Error::Invalid(
            "the flags for reading are for the logs of --new; --deny keeps items out of the lists".into(),
        ));
    }
    let work =
        (!settings.new.is_empty()).then(|| model.expect_folding().and_then(|()| Temporary::new())).transpose()?;
    let history = match &work {
        Some(work) => History::Dataset(visits(&settings.new, model, &settings.import, &work.folder, job)?.into()),
        None => History::require(model, settings.history.as_deref(), "so that none is recommended again")?,
    };
    let holder = if work.is_some() { "--new".into() } else { history.stored().path().display().to_string() };
    let find = |name: &String| history.users().require(name, &format!("{} has no user", model.holder(&holder)));
    let named = settings.users.iter().map(find).collect::<Result<Vec<_>>>()?;
    // Another history may be newer than the model, or be of other users with the same numbers.
    let is_told = settings.history.is_some() && model.expect_folding().is_ok();
    let who = Who { only: Some(&named[..]).filter(|named| !named.is_empty()), are_new: work.is_some() || is_told };
    let room = if named.is_empty() { (job.memory.spare() / 16).min(16 * MIB) } else { 0 };
    let items = model.labels.most_visited(&model.items, room)?;
    if named.is_empty() {
        job.watch.stage("Recommending", Some(history.users().len()), Unit::Users);
    }
    let (mut names, mut unserved, mut strangers) = (history.users().cursor(), 0, 0);
    let lists = Lists { model, history: &history, who, top, permits, held: 3 * room + MIB, explains: true };
    lists.for_each(job, |user, known, picks| {
        strangers += u64::from(known.is_empty());
        unserved += u64::from(picks.is_empty());
        let user = if named.is_empty() {
            names.next_name()?.into()
        } else {
            std::borrow::Cow::from(history.users().get(user)?)
        };
        for (rank, pick) in (1..).zip(picks) {
            let because = pick.because.map(|item| items.shown(item)).transpose()?;
            let (item, label) = (items.names.get(pick.item)?, items.label(pick.item)?);
            visit(Recommendation {
                user: &user,
                rank,
                item: &item,
                label: label.as_deref(),
                score: pick.score,
                because: because.as_deref(),
                ids: (pick.item, pick.because),
            })?;
        }
        Ok(())
    })?;
    if strangers > 0 {
        job.watch.note(&format!(
            "For {} with no item that the model knows, the list is of the most visited.",
            counted(strangers, "user")
        ));
    }
    if unserved > 0 {
        job.watch.note(&format!("No item was left to recommend to {}.", counted(unserved, "user")));
    }
    Ok(())
}
