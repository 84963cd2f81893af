//! The last stage of an import: items get their final ids, and the dataset is written.

use serde::{Deserialize, Serialize};

use super::grouping::{Found, Grouped, Names, SavedGrouped};
use super::{Saved, Site, labels};
use crate::dataset::names::NameLog;
use crate::dataset::{ChunkWriter, Dataset, Parts, Renumbering, SavedChunks};
use crate::error::{MemoryContext, Result};
use crate::job::Unit;
use crate::store::{Recipe, disk};
use crate::text::count;

pub(super) struct Writing {
    grouped: Grouped,
    chunks: ChunkWriter,
}

#[derive(Serialize, Deserialize)]
pub(super) struct SavedWriting {
    grouped: SavedGrouped,
    chunks: SavedChunks,
}

/// The memory left beside the arrays that have an entry for each item, or a refusal.
pub(super) fn room(items: u64, most_cells: usize, site: &Site) -> Result<usize> {
    let streams = Renumbering::rewrite_memory(most_cells);
    let needed = site.shares.held + (16 * items as usize).max(12 * items as usize + streams);
    site.job.memory.after(needed, || format!("a dataset of {} items", count(items)))?;
    Ok(site.job.memory.spare() - site.shares.held - 12 * items as usize)
}

impl Writing {
    pub fn new(grouped: Grouped, compress: bool, site: &Site) -> Result<Self> {
        let raw: u64 = grouped.chunks.matrix().chunks.iter().map(|entry| entry.extent.len).sum();
        disk::require_room(site.folder.path(), if compress { 0 } else { raw }, raw + raw / 4)?;
        Ok(Self { grouped, chunks: ChunkWriter::new(site.folder, compress)? })
    }

    pub fn resume(saved: SavedWriting, site: &mut Site) -> Result<Self> {
        Ok(Self {
            grouped: Grouped::resume(saved.grouped, site)?,
            chunks: ChunkWriter::resume(saved.chunks, &mut site.checkpoints)?,
        })
    }

    pub fn found(&self) -> &Found {
        &self.grouped.names.found
    }

    /// `excluded` are the entries of `--exclude-items`.
    pub fn run(self, recipe: Option<Recipe>, excluded: NameLog, site: &mut Site) -> Result<Dataset> {
        let Self { grouped, mut chunks } = self;
        let (folder, job, source) = (site.folder, site.job, grouped.chunks.matrix());
        let room = room(grouped.names.items.len(), source.most_cells(), site)
            .mark_last_check("import")?
            .min(site.shares.names + site.shares.window);
        job.watch.stage("Writing", Some(source.users().into()), Unit::Users);
        let (ids, visitors) = Renumbering::by_visitors(grouped.visitors.clone(), |_| true);
        ids.rewrite(
            (source, chunks.users()),
            |_| true,
            &mut chunks,
            job,
            |chunks, _| {
                site.checkpoints.offer(|checkpoints| {
                    Ok(Saved::Writing(SavedWriting {
                        grouped: grouped.save(checkpoints)?,
                        chunks: chunks.save(checkpoints)?,
                    }))
                })
            },
        )?;
        chunks.finish()?;

        let Grouped { names: Names { users, items, labels, found }, chunks: rows_by_old_ids, visitors: by_old_id } =
            grouped;
        drop((rows_by_old_ids, by_old_id));
        let items = NameLog::renumbered(items.text(), &ids, room, folder, job)?;
        let labels = (labels.len() > 0).then(|| labels::of_items(&labels, &items, room, site)).transpose()?.flatten();
        let finish = |names: Option<NameLog>| names.map(|names| names.finish(room, folder, job)).transpose();
        let (labels, excluded) = (finish(labels)?, finish(Some(excluded).filter(|own| own.len() > 0))?);
        let (users, items) =
            rayon::join(|| users.finish(room / 2, folder, job), || items.finish(room / 2, folder, job));
        let Found { rows, cleaning, trails, forgotten_users, reductions, .. } = found;
        let parts = Parts {
            users: users?,
            items: items?,
            labels,
            excluded,
            visitors: &visitors,
            arrivals: Some(folder.draft_of(&ids.new_ids)?),
            trails,
            forgotten_users,
            rows,
            cleaning,
            reductions,
        };
        chunks.publish(parts, folder, recipe)
    }
}
