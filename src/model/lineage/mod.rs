//! Segments from one model to the next: which live on, with their ids and names. docs/weekly.md has the rules.
//!
//! Before a fit, `turnover` finds the interests that have died or been born, and the fit starts from the rest. After it,
//! `likeness` matches the topics, whatever the method, and `changes` tells what became of each segment and user.

mod births;
mod changes;
mod likeness;
mod sides;
mod turnover;
mod withheld_users;

pub(crate) use changes::for_each_redacted_mover;
pub use changes::{Change, Changes, Event, Flow, Movement, Stage, diff, for_each_mover};
use serde::{Deserialize, Serialize};
pub(crate) use turnover::survivors;
pub(super) use turnover::{Data, Lineup, Turnover};

use super::naming::{Grounds, NAMES, Name, Naming, Taken};
use super::{Model, Segment, Summary};
use crate::dataset::Reading;
use crate::error::Result;
use crate::job::{Job, Unit};
use crate::store::{Draft, Folder, Recipe, note_role};
use likeness::Matching;
use sides::Side;

/// The role of the file that holds a model's [`Changes`].
pub(super) const CHANGES: &str = "changes";

pub(crate) const CLEANING_ADVICE: &str =
    "pass the same flags, or --like that model; --despite-cleaning keeps its ids all the same";

/// A model whose ids and names are to carry on.
#[derive(Clone, Copy)]
pub struct Previous<'a> {
    pub model: &'a Model,
    /// Whether the new data may have been cleaned in another way.
    pub despite_cleaning: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Lineage {
    /// The identity of the model before.
    pub previous: String,
    pub next_id: u32,
}

/// What a segment has from earlier models.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Heritage {
    /// The identity of the model that gave it its id, unless that is this one.
    pub birthplace: Option<String>,
    /// The most of the weight that has been clearly its own.
    pub peak: f64,
    /// Whether it began as a part of another segment, and not as a new interest.
    pub is_split: bool,
    /// Where its name was made for an earlier model.
    pub name: Option<Grounds>,
}

impl Heritage {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

impl Model {
    pub(super) fn identity_text(&self) -> String {
        format!("{:016x}", self.stored.identity())
    }

    /// Whether its ids carry on directly from those of `other`, or of the model that `other` is a redacted copy of.
    pub fn follows(&self, other: &Model) -> bool {
        let source_hash = other.redaction_source.map(|source| format!("{:016x}", source.content_hash));
        let is_other = |hash: &String| *hash == other.identity_text() || Some(hash) == source_hash.as_ref();
        self.summary.lineage.as_ref().is_some_and(|lineage| is_other(&lineage.previous))
    }

    /// The content hash by which a successor refers to it.
    fn format_lineage_hash(&self) -> String {
        let source = self.redaction_source.filter(|source| source.is_copy_temporary);
        source.map_or_else(|| self.identity_text(), |source| format!("{:016x}", source.content_hash))
    }

    pub(crate) fn has_inherited_ids(&self) -> bool {
        self.segments().iter().any(|own| own.heritage.birthplace.is_some())
    }

    /// What changed since the previous model, if it had one.
    pub fn changes(&self) -> Result<Option<Changes>> {
        self.stored.json(CHANGES)
    }
}

impl Previous<'_> {
    /// How the new data must have been read, unless that may differ.
    pub(crate) fn reading(&self) -> Result<Option<Reading>> {
        self.model.expect_segments()?;
        (!self.despite_cleaning).then(|| Reading::of(self.model.stored())).transpose()
    }

    /// Whether a name that was made from its items could be one that the new model must not have.
    fn may_leak_into(&self, summary: &Summary, excluded: Option<&Draft>) -> Result<bool> {
        let before = self.model.stored().optional_file("excluded").map(|file| file.to_vec::<u8>()).transpose()?;
        Ok(summary.excluded_categories() != self.model.summary().excluded_categories()
            || summary.cleaning.key_fingerprint != self.model.summary().cleaning.key_fingerprint
            || self.despite_cleaning && excluded.map(Draft::to_vec).transpose()? != before)
    }
}

/// Where a week is fitted again, the names that the user gave its first model stand for the `previous` one's.
fn adopt_later_names(previous: &Model, folder: &Folder, names: &mut [Name]) -> Result<()> {
    let replaced = folder.open_replaced()?.map(Model::from_stored).transpose()?;
    let Some(replaced) = replaced.filter(|replaced| replaced.follows(previous)) else { return Ok(()) };
    for (id, text) in Naming::read(replaced.stored())?.given {
        if let Some(place) = id.parse().ok().and_then(|id| previous.place_of(id)) {
            names[place] = Name { text, grounds: None };
        }
    }
    Ok(())
}

/// Gives each of the `segments` the id and the name of the one that it continues, or else a new id.
fn inherit(
    (previous, side): (&Model, &Side),
    names: &[Name],
    matching: &Matching,
    segments: &mut [Segment],
) -> (Naming, u32) {
    let (mut next_id, mut naming, birthplace) = (previous.next_id(), Naming::default(), previous.identity_text());
    for (place, segment) in segments.iter_mut().enumerate() {
        let Some(earlier) = matching.partners[1][place] else {
            (segment.id, segment.heritage.is_split) = (next_id, matching.relatives[1][place].is_some());
            next_id += 1;
            continue;
        };
        let (old, Name { text, grounds }) = (&previous.segments()[earlier], &names[earlier]);
        segment.id = old.id;
        segment.heritage = Heritage {
            birthplace: old.heritage.birthplace.clone().or(Some(birthplace.clone())),
            peak: old.heritage.peak.max(side.presences[earlier]),
            is_split: old.heritage.is_split,
            name: grounds.filter(|own| !segment.is_anchored && own.visitors > 0),
        };
        match (grounds, segment.heritage.name) {
            (None, _) if !(segment.is_anchored && old.is_anchored && !old.is_relabelled) => {
                naming.given.insert(old.id.to_string(), text.clone());
            }
            (_, Some(_)) => segment.name = text.clone(),
            _ => {}
        }
    }
    // The user's own names come first, and then the kept ones.
    let anchored = segments.iter().filter(|own| own.is_anchored).map(|own| &own.name);
    let mut taken = Taken::of(naming.given.values().chain(anchored));
    for is_kept in [true, false] {
        let made = segments.iter_mut().filter(|own| !own.is_anchored && own.has_earlier_name() == is_kept);
        made.for_each(|own| own.name = taken.unique(std::mem::take(&mut own.name), own.id));
    }
    naming.names =
        segments.iter().map(|own| naming.given.get(&own.id.to_string()).unwrap_or(&own.name).clone()).collect();
    (naming, next_id)
}

/// Stores a model. Where there is a `previous` one, the segments that live on first take its ids and names.
pub(super) fn publish(
    (mut summary, files): (Summary, &[(&str, &Draft)]),
    previous: Option<Previous>,
    recipe: Recipe,
    folder: &Folder,
    job: &Job,
) -> Result<Model> {
    let Some(previous) = previous else { return Model::from_stored(folder.publish(Some(recipe), &summary, files)?) };
    job.watch.stage("Matching the segments", None, Unit::Users);
    let mut names = previous.model.names()?;
    (!job.fresh).then(|| adopt_later_names(previous.model, folder, &mut names)).transpose()?;
    if previous.may_leak_into(&summary, files.iter().find(|own| own.0 == "excluded").map(|own| own.1))? {
        names.iter_mut().filter_map(|own| own.grounds.as_mut()).for_each(|own| own.visitors = 0);
    }
    let old = Side::of_model(previous.model)?;
    let matching = Matching::of([&old, &Side::of_drafts(&summary, files)?], &[], folder, job)?;
    let (naming, next_id) = inherit((previous.model, &old), &names, &matching, &mut summary.segments);
    summary.lineage = Some(Lineage { previous: previous.model.format_lineage_hash(), next_id });

    let mut changes = Changes::of([&old, &Side::of_drafts(&summary, files)?], &matching, folder, job)?;
    changes.name(previous.model, &names, |id| naming.given.get(&id.to_string()).cloned());
    let (changes, given, role) = (folder.draft_of_json(&changes)?, folder.draft_of_json(&naming)?, note_role(NAMES));
    let own = [(CHANGES, &changes)].into_iter().chain((!naming.given.is_empty()).then_some((&role[..], &given)));
    Model::from_stored(folder.publish(Some(recipe), &summary, &files.iter().copied().chain(own).collect::<Vec<_>>())?)
}
