//! Summing datasets by name, to the bytes that an import of all their logs would give.
//!
//! The names are numbered, the rows are dealt into piles by user, and each pile is combined. The import's last stage
//! does the rest.

mod names;
mod parts;
mod piles;

use std::path::{Path, PathBuf};

pub(super) use parts::Parts;
use piles::{Dealer, Piles, SavedPiles};
use serde::{Deserialize, Serialize};

use super::grouping::{Grouped, SavedGrouped, room_beside_items};
use super::writing::Writing;
use super::{ImportRequest, Saved, Settings, Shares, Site};
use crate::dataset::Dataset;
use crate::error::Result;
use crate::job::{Job, Unit};
use crate::store::{Checkpoints, Draft, Folder, Kind, Mark, Recipe, Source, disk, read_ahead, write_behind};

/// Sums `datasets` into `out`. It is packed if they all are, or if `compress` says so.
pub fn merge(datasets: &[PathBuf], out: &Path, compress: bool, job: &Job) -> Result<Dataset> {
    merge_like(datasets, &[], out, ImportRequest::new(&Settings { compress, ..Settings::default() }), job)
}

/// Sums `datasets` within the constraints of `request`. Messages call them by their `descriptions`, if any are given.
pub(super) fn merge_like(
    datasets: &[PathBuf],
    descriptions: &[String],
    out: &Path,
    request: ImportRequest,
    job: &Job,
) -> Result<Dataset> {
    let parts = Parts::survey(datasets, descriptions, out, request, job)?;
    merge_within(&parts, out, request.settings.compress, None, job)
}

pub(super) fn merge_within(
    parts: &Parts,
    out: &Path,
    compress: bool,
    shares: Option<Shares>,
    job: &Job,
) -> Result<Dataset> {
    let folder = &Folder::claim(out, Kind::Dataset)?.with_privacy_annotation(parts.annotation.encode());
    let compress = compress || parts.are_packed;
    let recipe = Recipe::of(&("merge", parts.identities(), &parts.found.trails, &parts.found.cleaning, compress));
    if let Some(stored) = folder.finished(recipe, job)? {
        return Dataset::from_stored(stored);
    }
    let shares = shares.unwrap_or(Shares::of(job.memory.spare(), 0, false));
    let site = &mut Site { folder, job, checkpoints: Checkpoints::new(folder, Some(recipe), job), shares };
    let fits = |saved: &Saved| !matches!(saved, Saved::Merging(own) if own.memory > job.memory.spare());
    let saved = site.checkpoints.resume(fits)?;
    saved.iter().for_each(|_| job.watch.note("Resuming the merge from its last checkpoint."));
    let writing = match saved {
        Some(Saved::Writing(saved)) => Writing::resume(saved, site)?,
        Some(Saved::Merging(saved)) => Writing::new(Merging::resume(saved, site)?.run(parts, site)?, compress, site)?,
        _ => Writing::new(Merging::new(parts, site)?.run(parts, site)?, compress, site)?,
    };
    writing.run(Some(recipe), parts.excluded(folder)?, site).inspect(|_| job.watch.rest())
}

struct Merging {
    grouped: Grouped,
    dealing: Dealing,
}

struct Dealing {
    /// The merged id of each part's users, and of each part's items.
    ids: [Draft; 2],
    piles: Piles,
    next_part: usize,
    /// The least that this plan takes.
    memory: usize,
}

#[derive(Serialize, Deserialize)]
pub(super) struct SavedMerging {
    grouped: SavedGrouped,
    ids: [Mark; 2],
    piles: SavedPiles,
    next_part: usize,
    memory: usize,
}

impl Dealing {
    fn save(&self, grouped: &Grouped, checkpoints: &mut Checkpoints) -> Result<Saved> {
        let (ids, piles) = ([checkpoints.mark(&self.ids[0])?, checkpoints.mark(&self.ids[1])?], &self.piles);
        let (grouped, piles) = (grouped.save(checkpoints)?, piles.save(checkpoints)?);
        Ok(Saved::Merging(SavedMerging { grouped, ids, piles, next_part: self.next_part, memory: self.memory }))
    }
}

/// Visits a part's rows that have cells, each with its user's merged id. `before` are the users of the earlier parts.
fn for_each_row(
    (part, before): (&Dataset, u64),
    ids: &Draft,
    job: &Job,
    mut visit: impl FnMut(u32, (&[u32], &[f32])) -> Result<()>,
) -> Result<()> {
    part.for_each_chunk(|first_user, rows| {
        let mut users = vec![0; rows.users()];
        ids.read_at(4 * (before + u64::from(first_user)), bytemuck::cast_slice_mut(&mut users))?;
        let mut filled = users.into_iter().zip(rows.iter()).filter(|(_, row)| !row.0.is_empty());
        filled.try_for_each(|(user, row)| visit(user, row)).and_then(|()| job.stop_if_overdue())
    })
}

impl Merging {
    fn new(parts: &Parts, site: &Site) -> Result<Self> {
        let (Site { folder, job, .. }, bytes) = (site, 8 * parts.cells());
        disk::require_room(folder.path(), 2 * bytes, 4 * bytes)?;
        let (names, ids) = names::unite(parts, site)?;
        let (room, mut sizes) = (room_beside_items(names.items.len(), site)?, piles::Sizes::of(names.users.len()));
        for part in parts.each() {
            let (part, [before, _]) = part?;
            for_each_row((&part, before), &ids[0], job, |user, row| {
                sizes.add(user, row.0.len());
                Ok(())
            })?;
        }
        let piles = Piles::plan(&sizes, room.saturating_sub(parts.memory), folder)?;
        let memory = job.memory.spare() - room + piles.memory(parts.memory);
        job.memory.after(memory, || "merging these datasets".into())?;
        Ok(Self { grouped: Grouped::new(names, site)?, dealing: Dealing { ids, piles, next_part: 0, memory } })
    }

    fn resume(saved: SavedMerging, site: &mut Site) -> Result<Self> {
        let (grouped, checkpoints) = (Grouped::resume(saved.grouped, site)?, &mut site.checkpoints);
        let (next_part, memory) = (saved.next_part, saved.memory);
        let ids = [checkpoints.take(saved.ids[0])?, checkpoints.take(saved.ids[1])?];
        Ok(Self {
            grouped,
            dealing: Dealing { ids, piles: Piles::resume(saved.piles, checkpoints)?, next_part, memory },
        })
    }

    fn run(self, parts: &Parts, site: &mut Site) -> Result<Grouped> {
        let (Self { mut grouped, mut dealing }, job) = (self, site.job);
        let room = room_beside_items(grouped.names.items.len(), site)?.saturating_sub(parts.memory);
        job.watch.stage("Sorting by user", Some(parts.users()), Unit::Users);
        let mut dealer = Dealer::new(&dealing.piles, room)?;
        for part in parts.each().skip(dealing.next_part) {
            let (part, [users_before, items_before]) = part?;
            let mut items = vec![0u32; part.items.len() as usize];
            dealing.ids[1].read_at(4 * items_before, bytemuck::cast_slice_mut(&mut items))?;
            for_each_row((&part, users_before), &dealing.ids[0], job, |user, row| {
                dealer.deal(user, row, &items, &mut dealing.piles)
            })?;
            dealing.next_part += 1;
            job.watch.reached(users_before + part.users.len());
            site.checkpoints
                .offer(|own| dealer.flush(&mut dealing.piles).and_then(|()| dealing.save(&grouped, own)))?;
        }
        dealer.flush(&mut dealing.piles)?;
        drop(dealer);

        job.watch.stage("Grouping", Some(grouped.names.users.len()), Unit::Users);
        let (from, aggregate) = (grouped.chunks.users(), grouped.names.found.cleaning.aggregate);
        let mut offer = |grouped: &Grouped| {
            job.watch.reached(grouped.chunks.users().into());
            site.checkpoints.offer(|checkpoints| dealing.save(grouped, checkpoints))
        };
        write_behind(
            |rows: Vec<_>| grouped.extend(&rows, &mut offer),
            |send| {
                read_ahead(dealing.piles.read(from), |pile| {
                    job.stop_if_overdue().and_then(|()| send(piles::combine(&pile, from, aggregate)))
                })
            },
        )?;
        grouped.finish(&mut offer).map(|()| grouped)
    }
}
