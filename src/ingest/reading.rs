//! The first stage of an import: from the inputs to numbered events, in runs sorted by user.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::batch::{Batch, Event, Position, Signs};
use super::cleaning::Cleaner;
use super::grouping::{Found, Grouping, Names};
use super::labels::LabelLog;
use super::numbering::{Numbering, SavedNumbering};
use super::readers::{Task, side};
use super::{Input, Saved, Settings, Shares, Site, id_masking, overflow};
use crate::dataset::names::NameLog;
use crate::dataset::{self, Accounting, Cleaning, ItemRule, ItemsAs, LeftOut, Trail};
use crate::error::{Error, Result};
use crate::job::Unit;
use crate::store::{MIB, Mark, Runs, SavedRuns, Sorter, disk, shed_memory};
use crate::text::size;

/// Disk for an event, in bytes: at the least a packed spill run, and at the most that and a cell written twice.
const LEAST_DISK: f64 = 3.0;
const MOST_DISK: f64 = 22.0;

pub(super) struct Reading {
    numbering: Numbering,
    sorter: Sorter<Event>,
    labels: LabelLog,
    progress: Progress,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Progress {
    input: usize,
    position: Position,
    rows: Accounting,
    signs: Signs,
    /// Of each file so far.
    trails: Vec<Trail>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct SavedReading {
    numbering: SavedNumbering,
    runs: SavedRuns,
    labels: (Mark, u64),
    rule: Option<ItemRule>,
    progress: Progress,
}

impl SavedReading {
    /// Name tables that were built under a larger budget cannot be loaded under this one.
    pub fn fits(&self, shares: Shares) -> bool {
        self.numbering.memory() <= shares.names.max(4096)
    }
}

impl Reading {
    pub fn new(site: &Site) -> Result<Self> {
        let (sorter, labels) = (Sorter::new(site.folder, site.shares.run)?, LabelLog::new(NameLog::new(site.folder)?));
        Ok(Self { numbering: Numbering::new(site)?, sorter, labels, progress: Progress::default() })
    }

    pub fn resume(saved: SavedReading, cleaner: &mut Cleaner, site: &mut Site) -> Result<Self> {
        let numbering = Numbering::resume(saved.numbering, site)?;
        let sorter = Sorter::after(Runs::resume(saved.runs, &mut site.checkpoints)?, site.shares.run)?;
        let labels = LabelLog::new(NameLog::resume(saved.labels, &mut site.checkpoints)?);
        saved.rule.into_iter().for_each(|rule| cleaner.adopt(rule));
        Ok(Self { numbering, sorter, labels, progress: saved.progress })
    }

    pub fn run(self, inputs: &[Input], settings: &Settings, cleaner: &Cleaner, site: &mut Site) -> Result<Grouping> {
        let Self { mut numbering, mut sorter, mut labels, mut progress } = self;
        let (job, shares, before) = (site.job, site.shares, &Default::default());
        let task = |input, from| Task { input, from, settings, cleaner, shares, job, before };
        let bytes_of = |inputs: &[Input]| inputs.iter().map(Input::len).sum::<Option<u64>>();
        let (total, mut is_planned) = (bytes_of(inputs), false);
        job.watch.stage("Reading", total, Unit::Bytes);
        let mut bytes_before = bytes_of(&inputs[..progress.input]).unwrap_or(0);
        // A file of labels is read last, and its labels take the place of any that the logs have.
        let label_file = settings.label_file().map(Input::File);
        while let Some(input) = inputs.get(progress.input) {
            let raw_before = progress.position.raw_bytes;
            progress.trails.resize(progress.input + 1, Trail::default());
            let has_content = task(input, progress.position).read(&mut |batches, position| {
                let (done, raw) = (bytes_before + position.raw_bytes, position.raw_bytes.saturating_sub(raw_before));
                if raw > 0 && !std::mem::replace(&mut is_planned, true) {
                    shed_memory();
                    let events = batches.iter().map(|batch| batch.events.mentions.len()).sum::<usize>() as f64;
                    plan(total.map(|total| events + events / raw as f64 * total.saturating_sub(done) as f64), site)?;
                }
                numbering.number(batches, shares.names, &mut sorter)?;
                for batch in &*batches {
                    progress.rows.add(&batch.events.rows);
                    progress.signs.add(batch.events.signs);
                    follow(&mut progress.trails[progress.input], batch);
                    label_file.as_ref().map_or_else(|| labels.add(batch), |_| Ok(()))?;
                }
                progress.position = position;
                job.watch.reached(done);
                site.checkpoints.offer(|checkpoints| {
                    let (numbering, runs) = (numbering.save(checkpoints)?, sorter.spill()?.save(checkpoints)?);
                    let (labels, rule) = (labels.pairs.save(checkpoints)?, cleaner.settled_rule());
                    Ok(Saved::Reading(SavedReading { numbering, runs, labels, rule, progress: progress.clone() }))
                })
            })?;
            match (has_content, inputs.len()) {
                (false, 1) => {
                    return Err(Error::input(
                        input,
                        None,
                        if *input == Input::Frame { "it has no rows" } else { "the file is empty" },
                    ));
                }
                (false, _) => job.watch.note(&format!("{input} is empty.")),
                (true, _) => {}
            }
            bytes_before += input.len().unwrap_or(progress.position.raw_bytes);
            (progress.input, progress.position) = (progress.input + 1, Position::default());
        }
        let Progress { rows, signs, trails, .. } = progress;
        if rows.used == 0 {
            let problem = match rows.read {
                0 => "there are no rows of data".into(),
                _ if rows.of(LeftOut::CountNotPositive) == rows.read => {
                    format!("every row was left out ({}); --count none counts each row once", rows.reasons())
                }
                _ => format!("every row was left out ({})", rows.reasons()),
            };
            return Err(Error::input(&inputs[0], None, problem));
        }
        let mut seen = HashSet::new();
        if let Some(at) = trails.iter().position(|own| own.is_long() && !seen.insert(own)) {
            let problem = "an earlier file has the same visits, which would count twice; leave one of them out";
            return Err(Error::input(&inputs[at], None, problem));
        }
        if let Some(input) = &label_file {
            side::labels(&task(input, Position::default()), &mut |batches, _| {
                batches.iter().try_for_each(|batch| labels.add(batch))
            })?;
        }
        let cleaning = Cleaning { numbers_users: numbering.next_unnamed > 0, ..cleaner.cleaning() };
        let (found, LabelLog { pairs: labels, .. }) =
            (Found { rows, signs, cleaning, trails, ..Default::default() }, labels);
        shed_memory();
        let [users, items] = overflow::settle(numbering, &mut sorter, site)?;
        let may_be_words = cleaner.is_guessing && found.cleaning.rule.items_as == ItemsAs::Query;
        let mut names = Names { users, items, labels, found };
        if let Some(key) = &cleaner.key {
            // The ids of the `--like` artifact's users are masked too, so that an item gets the name that it has there.
            let like_users = cleaner.like.as_ref().map(|like| dataset::Names::open(like.file("users")?)).transpose()?;
            sorter = id_masking::mask_user_ids(
                &mut names,
                sorter,
                key,
                like_users.as_ref().map(|users| users.text()),
                site,
            )?;
        }
        Grouping::new(sorter.into_runs()?, names, site).map_err(|error| match error {
            Error::Memory { work, budget, needed, bound } if may_be_words => Error::Memory {
                work: work + " (whole queries; with --items-as words there are fewer)",
                budget,
                needed,
                bound,
            },
            other => other,
        })
    }
}

fn follow(trail: &mut Trail, Batch { text, events, .. }: &Batch) {
    trail.rows += events.rows.read;
    for visit in events.mentions.iter().filter(|own| own.count.to_bits() != 0) {
        // The number of a line depends on the files before it.
        let user = || if events.unnamed_users > 0 { &[] } else { visit.user.of(text) };
        trail.add(|| (user(), visit.item.of(text), visit.count));
    }
}

/// Says what the import needs, judged by its first wave, and refuses if the disk is surely too small.
fn plan(events: Option<f64>, site: &Site) -> Result<()> {
    let (budget, shares) = (site.job.memory, site.shares);
    let buffers = size(budget.expected(shares.run.min(32 * MIB) + shares.text.min(16 * MIB)));
    let memory = format!("Importing needs about {buffers} of memory plus the names, within {}", size(budget.bytes()));
    let Some(events) = events else {
        site.job.watch.note(&format!("{memory}. This input cannot be resumed."));
        return Ok(());
    };
    let most = (MOST_DISK * events) as u64;
    disk::require_room(site.folder.path(), (LEAST_DISK * events) as u64, most)?;
    site.job.watch.note(&format!("{memory}, and {} of disk.", size(most)));
    Ok(())
}
