//! Lists of users, best first: by their affinity to a topic, or by their likeness to some seed users.

use std::path::Path;

use super::{Listed, scan, similar};
use crate::error::{Error, Result};
use crate::flags::check_range;
use crate::ingest::side;
use crate::job::Job;
use crate::kernel::{Scored, row};
use crate::model::{Membership, Model, NO_SEGMENT};
use crate::store::{Folder, MIB, Sorter, Temporary};

/// Where a user has several interests, one with this share counts unless another is asked for.
const USUAL_SHARE: f32 = 0.2;

#[derive(Clone, Debug, Default, clap::Args)]
#[command(about = None, long_about = None)]
#[group(id = "audience")]
pub struct Settings {
    /// The segment, by its id or its name
    #[arg(long, value_name = "ID|NAME")]
    pub segment: String,
    /// The least share, from 0 to 1 [default: any for the segment's own users, and 0.2 for others]
    #[arg(long, value_name = "X", allow_negative_numbers = true)]
    pub min_share: Option<f32>,
    /// List at most this many users
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    pub top: Option<u64>,
}

pub struct Member<'a> {
    pub user: &'a str,
    /// From 1.
    pub rank: u64,
    /// There is none for a user of whom the model knows nothing.
    pub score: Option<f32>,
    /// Its number of items, and its own segment.
    pub standing: Option<(u32, Option<u32>)>,
}

/// Sorts users by falling score, and then in their own order.
struct Ranking<'a> {
    sorter: Sorter<[u32; 4]>,
    memory: usize,
    folder: &'a Folder,
    job: &'a Job<'a>,
}

impl<'a> Ranking<'a> {
    fn new(held: usize, folder: &'a Folder, job: &'a Job<'a>) -> Result<Self> {
        let memory = (4 * MIB + job.memory.after(held + 10 * MIB, || "ranking the users".into())? / 2).min(64 * MIB);
        Ok(Self { sorter: Sorter::new(folder, memory)?, memory, folder, job })
    }

    fn add(&mut self, id: u32, score: f32, membership: Option<Membership>) -> Result<()> {
        let (items, segment) = membership.map_or((0, None), |own| (own.items, own.segment().ok()));
        self.sorter.push([(Scored { id, score }.key() >> 32) as u32, id, items, segment.unwrap_or(NO_SEGMENT)])
    }

    fn list(self, model: &Model, top: Option<u64>, mut visit: impl FnMut(Member) -> Result<()>) -> Result<()> {
        let (top, mut rank) = (top.unwrap_or(u64::MAX), 0);
        let names = model.users.most_visited(if top > 1000 { self.memory / 2 } else { 0 })?;
        self.sorter.drain(self.folder, self.job, |sorted| {
            for &[key, id, items, segment] in sorted.iter().take((top - rank).min(sorted.len() as u64) as usize) {
                let score = Some(Scored::of_key(u64::from(key) << 32).score).filter(|score| score.is_finite());
                rank += 1;
                visit(Member {
                    user: &names.get(id)?,
                    rank,
                    score,
                    standing: model.has_segments().then(|| (items, Some(segment).filter(|&own| own != NO_SEGMENT))),
                })?;
            }
            Ok(())
        })
    }
}

/// Visits the users by their share of a topic. A user may be in several audiences, unless the clusters are of users.
pub fn audience(model: &Model, settings: &Settings, job: &Job, visit: impl FnMut(Member) -> Result<()>) -> Result<()> {
    let (segment, is_soft) = (model.require_segment(&settings.segment)?, model.plsa().is_some() || model.is_of_items());
    let least = settings.min_share.unwrap_or(if is_soft { USUAL_SHARE } else { 0.0 });
    check_range("min-share", least, 0.0..=1.0)?;
    let work = Temporary::new()?;
    let (mut ranking, mut users) = (Ranking::new(0, &work.folder, job)?, (0..).zip(model.memberships()?));
    if is_soft {
        let profiles = model.profiles()?;
        profiles.scan(|rows| {
            for (profile, (user, membership)) in rows.chunks_exact(profiles.width).zip(&mut users) {
                let (share, membership) = (profile[segment.column], membership?);
                let is_in = |own: u32| share >= least || (own == segment.id && settings.min_share.is_none());
                if membership.segment().is_ok_and(is_in) && share > 0.0 {
                    ranking.add(user, share, Some(membership))?;
                }
            }
            job.stop_if_asked()
        })?;
    }
    for (user, membership) in users {
        let own = membership?;
        if own.segment() == Ok(segment.id) && own.share >= least {
            ranking.add(user, own.share, Some(own))?;
        }
    }
    ranking.list(model, settings.top, visit)
}

/// Visits all the users but the `seeds`, by their cosine to the mean of the seeds' vectors at length 1.
pub fn lookalike(
    model: &Model,
    seeds: &Path,
    top: Option<u64>,
    job: &Job,
    visit: impl FnMut(Member) -> Result<()>,
) -> Result<()> {
    model.expect_telling_profiles("")?;
    let mut listed = Listed::among(&model.users);
    side::users(seeds, job, |row| model.users.find(row.names[0]).map(|id| listed.add(row, id)))?;
    listed.expect_some(seeds, &model.users, [&model.holder("the model"), "user"])?;
    listed.note_unknown(seeds, "user", job);
    let (work, held) = (Temporary::new()?, listed.ids.memory());
    let table = similar::user_vectors(model, &work.folder, job)?;
    let (mut sums, mut vector) = (vec![0.0; table.width], vec![0.0; table.width]);
    for seed in (0..table.rows as u32).filter(|&user| listed.has(user)) {
        table.read_row(seed, &mut vector)?;
        if model.has_placed(seed, &vector)? {
            row::make_unit(&mut vector);
            row::add_rows_to_totals(&mut sums, &vector);
        }
    }
    let mut mean: Vec<_> = sums.into_iter().map(|sum| sum as f32).collect();
    if row::square(&mean) == 0.0 {
        return Err(Error::Invalid(format!("no user of {} has an item that the model knows", seeds.display())));
    }
    row::make_unit(&mut mean);
    let (mut ranking, mut users) = (Ranking::new(held, &work.folder, job)?, 0..);
    let mut memberships = model.has_segments().then(|| model.memberships()).transpose()?;
    table.scan(|rows| {
        for (own, user) in rows.chunks_exact(table.width).zip(&mut users) {
            let membership = memberships.as_mut().and_then(Iterator::next).transpose()?;
            let is_placed = membership.map_or_else(|| model.has_placed(user, own), |own| Ok(own.segment().is_ok()))?;
            if !listed.has(user) {
                ranking.add(user, if is_placed { scan::cosine(&mean, own) } else { f32::NEG_INFINITY }, membership)?;
            }
        }
        job.stop_if_asked()
    })?;
    ranking.list(model, top, visit)
}
