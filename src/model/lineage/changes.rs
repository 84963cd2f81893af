//! What became of each segment and each user, from one model to another.

use std::cmp::Reverse;

use serde::{Deserialize, Serialize};

use super::likeness::{Matching, room};
use super::sides::Side;
use super::withheld_users::MoverFilter;
use super::{Name, Previous};
use crate::dataset::Reading;
use crate::dataset::names::{ABSENT, join};
use crate::error::Result;
use crate::job::{Job, Unit};
use crate::model::naming::is_placeholder;
use crate::model::{Model, Segment};
use crate::store::{Draft, Folder, Sorter, Temporary};

/// Thousands of segments could have millions.
const MOST_FLOWS: usize = 1000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Event {
    /// A new interest.
    Born,
    /// One whose items are no longer visited.
    Died,
    /// A new segment of an interest that another had.
    Split,
    /// An old segment whose interest another now has.
    Merged,
    Kept,
}

/// A segment in one of the two models.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Stage {
    pub segment: u32,
    pub name: String,
    pub users: u64,
    /// Of all the model's users.
    pub share: f64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Change {
    pub event: Event,
    pub old: Option<Stage>,
    pub new: Option<Stage>,
    /// Its new users over its old ones, less 1.
    pub growth: Option<f64>,
    /// 1 less the likeness of its old and new topics.
    pub drift: Option<f32>,
    /// The users that it has in both models.
    pub stayed: u64,
    /// The old segment that it split from, or the new one that it merged into.
    pub relative: Option<u32>,
    /// Of the rarest item that its old name tells of, unless the user gave that.
    pub name_visitors: Option<u32>,
}

/// Every user of either model that has a segment in one is counted once. All are 0 where users cannot be matched.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Movement {
    pub stayed: u64,
    pub moved: u64,
    /// Those that were absent, or had no segment.
    pub joined: u64,
    /// Those that are so now.
    pub left: u64,
}

/// Users that went from an old segment, or from none, to a new one that is not the same, or to none.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Flow {
    pub from: Option<u32>,
    pub to: Option<u32>,
    pub users: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Changes {
    /// By event, and then by falling size.
    pub segments: Vec<Change>,
    pub users: Movement,
    /// The largest thousand, largest first.
    pub flows: Vec<Flow>,
}

/// For each user of either side, the place of its segment on the other.
fn counterparts(sides: [&Side; 2], folder: &Folder, job: &Job) -> Result<[Draft; 2]> {
    let room = room(sides[0].segments.len() + sides[1].segments.len(), job)?;
    join(sides.map(|side| side.users), sides.map(Side::user_places), room, folder, job)
}

/// Visits each user that has a segment in either model, with the place of its old and its new one: first the users of
/// the new model, and then those whom only the old one gives a segment. It omits those that `filter` does not allow.
fn for_each_user(
    sides: [&Side; 2],
    counterparts: &[Draft; 2],
    filter: &MoverFilter,
    mut visit: impl FnMut(&str, [Option<usize>; 2]) -> Result<()>,
) -> Result<()> {
    if !sides[0].shares_users_with(sides[1]) {
        return Ok(());
    }
    let place = |place: u32| (place != ABSENT).then_some(place as usize);
    for at in [1, 0] {
        let mut names = sides[at].users.cursor();
        for (user, (own, other)) in (0..).zip(sides[at].user_places().zip(counterparts[at].values())) {
            match (at, names.next_name()?, place(own?), place(other?)) {
                (1, name, new @ Some(_), old) if old.is_some() || filter.allows_joiners() => visit(name, [old, new])?,
                (0, name, old @ Some(_), None) if filter.allows_leaver(user) => visit(name, [old, None])?,
                _ => {}
            }
        }
    }
    Ok(())
}

impl Changes {
    pub(super) fn of(sides: [&Side; 2], matching: &Matching, folder: &Folder, job: &Job) -> Result<Self> {
        let id = |at: usize, place: Option<usize>| place.map(|place| sides[at].segments[place].id);
        let (counterparts, width) = (counterparts(sides, folder, job)?, sides[1].segments.len() + 1);
        let (mut users, mut stayed) = (Movement::default(), vec![0; sides[0].segments.len()]);
        let mut movers = Sorter::new(folder, room(sides[0].segments.len() + width, job)? / 2)?;
        for_each_user(sides, &counterparts, &MoverFilter::NONE, |_, [old, new]| {
            match (old, new) {
                (Some(old), Some(_)) if matching.partners[0][old] == new => {
                    (users.stayed, stayed[old]) = (users.stayed + 1, stayed[old] + 1);
                    return Ok(());
                }
                (Some(_), Some(_)) => users.moved += 1,
                (None, _) => users.joined += 1,
                (_, None) => users.left += 1,
            }
            let [old, new] = [old, new].map(|place| place.map_or(0, |place| place + 1));
            movers.push([(old * width + new) as u32])
        })?;
        let (mut flows, mut last) = (Vec::<Flow>::new(), None);
        let prune = |flows: &mut Vec<Flow>| {
            flows.sort_by_key(|own| Reverse(own.users));
            flows.truncate(MOST_FLOWS);
        };
        movers.drain(folder, job, |keys| {
            for run in keys.chunk_by(|a, b| a == b) {
                let key = run[0][0] as usize;
                if last.replace(key) != Some(key) {
                    (flows.len() == 2 * MOST_FLOWS).then(|| prune(&mut flows));
                    let (from, to) = (id(0, (key / width).checked_sub(1)), id(1, (key % width).checked_sub(1)));
                    flows.push(Flow { from, to, users: 0 });
                }
                flows.last_mut().into_iter().for_each(|flow| flow.users += run.len() as u64);
            }
            Ok(())
        })?;
        prune(&mut flows);

        let stage = |at: usize, place: usize| {
            let Segment { id, ref name, users, .. } = sides[at].segments[place];
            Stage { segment: id, name: name.clone(), users, share: users as f64 / sides[at].users.count as f64 }
        };
        let change = |old: Option<usize>, new: Option<usize>| {
            let (event, relative) = match (old, new) {
                (Some(old), None) => {
                    (matching.relatives[0][old]).map_or((Event::Died, None), |own| (Event::Merged, id(1, Some(own))))
                }
                (None, Some(new)) => {
                    (matching.relatives[1][new]).map_or((Event::Born, None), |own| (Event::Split, id(0, Some(own))))
                }
                _ => (Event::Kept, None),
            };
            let (drift, stayed) =
                (old.zip(new).map(|pair| matching.drift(pair.into())), old.map_or(0, |old| stayed[old]));
            let (old, new) = (old.map(|place| stage(0, place)), new.map(|place| stage(1, place)));
            let both = old.as_ref().filter(|old| old.users > 0).zip(new.as_ref());
            let growth = both.map(|(old, new)| new.users as f64 / old.users as f64 - 1.0);
            Change { event, old, new, growth, drift, stayed, relative, name_visitors: None }
        };
        let present = matching.partners[1].iter().enumerate().map(|(new, &old)| change(old, Some(new)));
        let gone =
            (0..stayed.len()).filter(|&old| matching.partners[0][old].is_none()).map(|old| change(Some(old), None));
        let mut segments: Vec<_> = present.chain(gone).collect();
        segments.sort_by_key(|own| own.event);
        Ok(Self { segments, users, flows })
    }

    /// Completes the names, from those of each side's segments.
    pub(super) fn name(&mut self, previous: &Model, old: &[Name], new: impl Fn(u32) -> Option<String>) {
        for change in &mut self.segments {
            let grounds = change.old.as_ref().and_then(|own| old[previous.place(own.segment)].grounds);
            change.name_visitors = grounds.map(|own| own.visitors);
            // A name with no visitors may be of an item that the new model excludes.
            if let Some(snapshot) = change.old.as_mut().filter(|_| change.name_visitors == Some(0)) {
                snapshot.name = format!("Segment {}", snapshot.segment);
            }
            if let Some((stage, name)) = change.new.as_mut().and_then(|own| new(own.segment).map(|name| (own, name))) {
                stage.name = name;
            }
        }
    }
}

/// Segments with the same id and birthplace are the same, however far they have drifted.
fn match_stored(old: Previous, new: &Model, sides: [&Side; 2], folder: &Folder, job: &Job) -> Result<Matching> {
    if let Some(reading) = old.reading()? {
        reading.expect_alike(&Reading::of(new.stored())?, "--despite-cleaning compares them all the same")?;
    }
    job.watch.stage("Comparing", None, Unit::Users);
    let identities = [old.model, new].map(Model::identity_text);
    let birthplace =
        |at: usize, place: usize| sides[at].segments[place].heritage.birthplace.as_ref().unwrap_or(&identities[at]);
    let pairs = (0..).zip(new.segments()).filter_map(|(place, own)| Some([old.model.place_of(own.id)?, place]));
    let certain: Vec<_> = pairs.filter(|&[a, b]| birthplace(0, a) == birthplace(1, b)).collect();
    Matching::of(sides, &certain, folder, job)
}

/// Matches the segments of any two models.
pub fn diff(old: Previous, new: &Model, job: &Job) -> Result<Changes> {
    let (sides, work) = ([&Side::of_model(old.model)?, &Side::of_model(new)?], Temporary::new()?);
    let mut changes = Changes::of(sides, &match_stored(old, new, sides, &work.folder, job)?, &work.folder, job)?;
    changes.name(old.model, &old.model.names()?, |_| None);
    Ok(changes)
}

/// Visits each user whose segment is not the same in both, with its old and its new one. It omits any user whom one of
/// the models may have excluded.
pub fn for_each_mover(
    old: Previous,
    new: &Model,
    job: &Job,
    visit: impl FnMut(&str, [Option<u32>; 2]) -> Result<()>,
) -> Result<()> {
    let filter = MoverFilter::new(old.model, new, job)?;
    for_each_allowed_mover(&Temporary::new()?.folder, &filter, old, new, job, visit)
}

/// Visits the users like [`for_each_mover`], for an `old` model that names nobody whom `new` excludes.
pub(crate) fn for_each_redacted_mover(
    work_directory: &Folder,
    old: Previous,
    new: &Model,
    job: &Job,
    visit: impl FnMut(&str, [Option<u32>; 2]) -> Result<()>,
) -> Result<()> {
    for_each_allowed_mover(work_directory, &MoverFilter::NONE, old, new, job, visit)
}

fn for_each_allowed_mover(
    folder: &Folder,
    filter: &MoverFilter,
    old: Previous,
    new: &Model,
    job: &Job,
    mut visit: impl FnMut(&str, [Option<u32>; 2]) -> Result<()>,
) -> Result<()> {
    let sides = [&Side::of_model(old.model)?, &Side::of_model(new)?];
    let partners = match new.follows(old.model) {
        true => old.model.segments().iter().map(|own| new.place_of(own.id)).collect(),
        false => std::mem::take(&mut match_stored(old, new, sides, folder, job)?.partners[0]),
    };
    for_each_user(sides, &counterparts(sides, folder, job)?, filter, |user, places| match places {
        _ if is_placeholder(user) => Ok(()),
        [Some(old), new @ Some(_)] if partners[old] == new => Ok(()),
        _ => visit(user, [0, 1].map(|at| places[at].map(|place| sides[at].segments[place].id))),
    })
}
