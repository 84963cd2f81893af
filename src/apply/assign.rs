//! Segments for the users of a new log.

use std::path::PathBuf;

use super::{ids_in, visits};
use crate::dataset::{DROPPED, Dataset, Renumbering, sum};
use crate::error::Result;
use crate::flags::check_range;
use crate::ingest;
use crate::job::{Job, Unit};
use crate::model::folding::{Folding, Verdict};
use crate::model::{Model, Segment};
use crate::store::{Draft, Folder, MIB, Temporary};
use crate::text::{count, counted, percent};

/// The names of so many bytes' worth of items are kept at hand.
const NAMES: usize = 2 * MIB;

#[derive(Clone, Debug, Default, clap::Args)]
#[command(about = None, long_about = None)]
#[group(id = "assign")]
pub struct Settings {
    /// Give no segment to a user whose confidence, from 0 to 1, is under this
    #[arg(long, value_name = "X", default_value_t = 0.0, allow_negative_numbers = true)]
    pub min_confidence: f32,
    #[command(flatten, next_help_heading = "Reading (the model's own cleaning is the default)")]
    pub import: ingest::Settings,
}

pub struct Assignment<'a> {
    pub user: &'a str,
    /// With its share; or why there is none.
    pub segment: Result<(&'a Segment, f32), &'static str>,
    pub runner_up: Option<(&'a Segment, f32)>,
    /// There is none where the model had nothing to go by.
    pub confidence: Option<f32>,
    pub items: u32,
    pub unknown_items: u32,
    /// The share of the user's counts that are on items the model knows.
    pub known_share: f32,
    /// The items that did most for the segment, by their labels or names, with "; " between.
    pub because: &'a str,
}

/// For each user, its number of unknown items and the bits of its known share. Also says how much is unknown.
fn coverage(dataset: &Dataset, new_ids: &[u32], folder: &Folder, job: &Job) -> Result<Draft> {
    let (mut file, mut unknown_total) = (folder.draft()?, 0.0);
    dataset.for_each_chunk(|_, rows| {
        for (items, counts) in rows.iter() {
            let unknown = items.iter().zip(counts).filter(|own| new_ids[*own.0 as usize] == DROPPED);
            let (len, total) = unknown.fold((0, 0.0), |(len, total), (_, &count)| (len + 1, total + f64::from(count)));
            unknown_total += total;
            file.append(&[
                len,
                (if len as usize == items.len() { 0.0 } else { 1.0 - total / sum(counts) } as f32).to_bits(),
            ])?;
        }
        job.stop_if_asked()
    })?;
    let (unknown, shape) = (new_ids.iter().filter(|&&id| id == DROPPED).count() as u64, dataset.shape());
    if unknown > 0 {
        let (items, share) = (counted(shape.items, "item"), percent(unknown_total / shape.total));
        job.watch
            .note(&format!("Of the {items} here, the model lacks {}, with {share} of the visits.", count(unknown)));
    }
    Ok(file)
}

/// The new visits, and their items' ids in the model.
fn newcomers(
    model: &Model,
    files: &[PathBuf],
    reading: &ingest::Settings,
    folder: &Folder,
    job: &Job,
) -> Result<(Dataset, Renumbering)> {
    model.expect_segments().and_then(|()| model.expect_folding())?;
    let (dataset, basis) = (visits(files, model, reading, folder, job)?, model.basis());
    let mut known = Renumbering { new_ids: ids_in(&dataset.items, &basis.items, dataset.matrix().scan_memory(), job)? };
    known.keep_first(basis.visited_items()? as usize);
    Ok((dataset, known))
}

/// Visits each user as [`assign`] does, with its share of every segment, in order of id.
pub fn profiles(
    model: &Model,
    files: &[PathBuf],
    reading: &ingest::Settings,
    job: &Job,
    mut visit: impl FnMut(&str, &[f32]) -> Result<()>,
) -> Result<()> {
    let work = Temporary::new()?;
    let (dataset, known) = newcomers(model, files, reading, &work.folder, job)?;
    let folding = Folding::new(model, dataset.matrix(), (known.new_ids, 0), &work.folder, job)?;
    job.watch.stage("Assigning users", Some(dataset.shape().users), Unit::Users);
    let (table, mut users) = (folding.vectors(&work.folder, job)?, dataset.users.cursor());
    model.scan_table(
        table,
        |_| 1.0,
        |rows| rows.chunks_exact(model.segments().len()).try_for_each(|row| visit(users.next_name()?, row)),
    )
}

/// Visits each user of some logs, or of a dataset, in order of first appearance.
pub fn assign(
    model: &Model,
    files: &[PathBuf],
    settings: &Settings,
    job: &Job,
    mut visit: impl FnMut(Assignment) -> Result<()>,
) -> Result<()> {
    let least = settings.min_confidence;
    check_range("min-confidence", least, 0.0..=1.0)?;
    let (work, basis) = (Temporary::new()?, model.basis());
    let (dataset, known) = newcomers(model, files, &settings.import, &work.folder, job)?;
    let coverage = coverage(&dataset, &known.new_ids, &work.folder, job)?;
    let mut folding = Folding::new(model, dataset.matrix(), (known.new_ids, 3 * NAMES), &work.folder, job)?;

    job.watch.stage("Assigning users", Some(dataset.shape().users), Unit::Users);
    let items = basis.labels.most_visited(&basis.items, NAMES)?;
    let (mut users, mut coverage, mut because, mut assigned) =
        (dataset.users.cursor(), coverage.values::<[u32; 2]>(), String::new(), 0);
    folding.verdicts(job, |verdicts| {
        for (&Verdict { membership, runner_up, deciding }, coverage) in verdicts.iter().zip(&mut coverage) {
            let ([unknown_items, known_share], found) = (coverage?, membership.segment());
            let segment = match found {
                Ok(_) if membership.confidence < least => Err("too little confidence"),
                Ok(column) => Ok((model.segment_in(column), membership.share)),
                Err(reason) => Err(reason.description()),
            };
            because.clear();
            for item in deciding.into_iter().filter(|&item| item != DROPPED && segment.is_ok()) {
                because.push_str(if because.is_empty() { "" } else { "; " });
                because.push_str(&items.shown(item)?);
            }
            assigned += u64::from(segment.is_ok());
            visit(Assignment {
                user: users.next_name()?,
                segment,
                runner_up: runner_up
                    .filter(|_| segment.is_ok())
                    .map(|(column, share)| (model.segment_in(column), share)),
                confidence: found.ok().map(|_| membership.confidence),
                items: membership.items,
                unknown_items,
                known_share: f32::from_bits(known_share),
                because: &because,
            })?;
        }
        Ok(())
    })?;
    job.watch.note(&format!("{} of {} got a segment.", count(assigned), counted(dataset.shape().users, "user")));
    Ok(())
}
