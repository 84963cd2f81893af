//! Giving names their ids, in order of first appearance.
//!
//! The threads look a wave's names up together, in tables that nobody is changing. Only the misses, which are few,
//! are then added in order. Names that find no room wait for [`overflow`](super::overflow).

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::Site;
use super::batch::{Batch, Event, Mention, Text};
use crate::dataset::names::{ABSENT, Interner, NameLog};
use crate::error::Result;
use crate::store::{Checkpoints, Draft, Mark, Sorter};

/// In place of an id: the mention has no such name.
pub(super) const NO_NAME: u32 = ABSENT - 1;

/// The users, or the items.
pub(super) struct Side {
    table: Interner,
    /// By id.
    pub names: NameLog,
    /// A name for each waiting event that lacks this side's id.
    pub unnumbered: NameLog,
}

#[derive(Serialize, Deserialize)]
struct SavedSide {
    names: (Mark, u64),
    unnumbered: (Mark, u64),
    memory: usize,
}

impl Side {
    pub fn new(site: &Site) -> Result<Self> {
        Ok(Self {
            table: Interner::new(site.shares.names)?,
            names: NameLog::new(site.folder)?,
            unnumbered: NameLog::new(site.folder)?,
        })
    }

    fn save(&self, checkpoints: &mut Checkpoints) -> Result<SavedSide> {
        let (names, unnumbered) = (self.names.save(checkpoints)?, self.unnumbered.save(checkpoints)?);
        Ok(SavedSide { names, unnumbered, memory: self.table.memory_used() })
    }

    fn resume(saved: SavedSide, site: &mut Site) -> Result<Self> {
        let checkpoints = &mut site.checkpoints;
        let names = NameLog::resume(saved.names, checkpoints)?;
        let unnumbered = NameLog::resume(saved.unnumbered, checkpoints)?;
        let mut table = Interner::new(site.shares.names)?;
        table.shape_like(saved.memory, names.len(), names.text().len())?;
        let mut cursor = names.text().cursor();
        for _ in 0..names.len() {
            table.insert_new(cursor.next_bytes()?);
        }
        drop(cursor);
        if unnumbered.len() > 0 {
            table.close();
        }
        Ok(Self { table, names, unnumbered })
    }

    /// `memory` is what the table may grow to.
    fn id_of(&mut self, name: &[u8], memory: usize) -> Result<u32> {
        if name.is_empty() {
            return Ok(NO_NAME);
        }
        self.table.allow(memory);
        let id = self.table.intern(name)?;
        match id {
            ABSENT => self.unnumbered.push(name)?,
            _ if u64::from(id) == self.names.len() => self.names.push(name)?,
            _ => {}
        }
        Ok(id)
    }

    /// Sets `ids` to those of some `names`, or to [`ABSENT`] for those that must wait.
    pub fn ids_of<'a>(
        &mut self,
        names: impl Fn(usize) -> &'a [u8] + Sync,
        memory: usize,
        ids: &mut [u32],
    ) -> Result<()> {
        const TASK: usize = 1 << 11;
        ids.par_chunks_mut(TASK).enumerate().for_each(|(task, ids)| {
            self.table.get_many(ids.len(), |at| names(task * TASK + at), |at, id| ids[at] = id);
        });
        let mut misses = ids.iter_mut().enumerate().filter(|own| *own.1 == ABSENT);
        misses.try_for_each(|(at, id)| self.id_of(names(at), memory).map(|found| *id = found))
    }

    /// Frees the table.
    pub fn into_logs(self) -> (NameLog, NameLog) {
        (self.names, self.unnumbered)
    }
}

pub(super) struct Numbering {
    pub users: Side,
    pub items: Side,
    /// The events that lack an id, in order.
    pub waiting: Draft,
    /// The name of the next user of a format that has no names.
    pub next_unnamed: u64,
}

#[derive(Serialize, Deserialize)]
pub(super) struct SavedNumbering {
    users: SavedSide,
    items: SavedSide,
    waiting: Mark,
    next_unnamed: u64,
}

impl SavedNumbering {
    pub fn memory(&self) -> usize {
        self.users.memory + self.items.memory
    }
}

impl Numbering {
    pub fn new(site: &Site) -> Result<Self> {
        Ok(Self { users: Side::new(site)?, items: Side::new(site)?, waiting: site.folder.draft()?, next_unnamed: 0 })
    }

    pub fn save(&self, checkpoints: &mut Checkpoints) -> Result<SavedNumbering> {
        let (users, items) = (self.users.save(checkpoints)?, self.items.save(checkpoints)?);
        Ok(SavedNumbering { users, items, waiting: checkpoints.mark(&self.waiting)?, next_unnamed: self.next_unnamed })
    }

    pub fn resume(saved: SavedNumbering, site: &mut Site) -> Result<Self> {
        let (users, items) = (Side::resume(saved.users, site)?, Side::resume(saved.items, site)?);
        Ok(Self { users, items, waiting: site.checkpoints.take(saved.waiting)?, next_unnamed: saved.next_unnamed })
    }

    /// Numbers a wave's events, and passes them on. The two tables share `memory`.
    pub fn number(&mut self, batches: &mut [Batch], memory: usize, sorter: &mut Sorter<Event>) -> Result<()> {
        let mut first_unnamed = Vec::new();
        for batch in &*batches {
            first_unnamed.push(self.next_unnamed);
            self.next_unnamed += u64::from(batch.events.unnamed_users);
        }
        batches.par_iter_mut().zip(first_unnamed).with_max_len(1).for_each(|(batch, first_unnamed)| {
            name_users(batch, first_unnamed);
            self.look_up(batch);
        });
        for Batch { text, events, numbered, misses, .. } in batches {
            let mut passed = 0;
            for [mention, index] in misses.iter().map(|miss| miss.map(|place| place as usize)) {
                let (mention, event) = (events.mentions[mention], &mut numbered[index]);
                if event.user == ABSENT {
                    event.user = self
                        .users
                        .id_of(mention.user.of(text), memory.saturating_sub(self.items.table.memory_used()))?;
                }
                if event.item == ABSENT {
                    event.item = self
                        .items
                        .id_of(mention.item.of(text), memory.saturating_sub(self.users.table.memory_used()))?;
                }
                if event.user.max(event.item) == ABSENT {
                    self.waiting.append(&[*event])?;
                }
                if event.user.max(event.item) >= NO_NAME {
                    sorter.extend(&numbered[passed..index])?;
                    passed = index + 1;
                }
            }
            sorter.extend(&numbered[passed..])?;
        }
        Ok(())
    }

    fn look_up(&self, batch: &mut Batch) {
        let Batch { text, events, numbered, misses, .. } = batch;
        let (mentions, text) = (&events.mentions[..], &text[..]);
        numbered.resize(mentions.len(), Event { user: 0, item: 0, count: 0.0 });
        misses.clear();
        self.users.table.get_many(
            mentions.len(),
            |index| mentions[index].user.of(text),
            |index, id| numbered[index].user = id,
        );
        let mut kept = 0;
        self.items.table.get_many(
            mentions.len(),
            |index| mentions[index].item.of(text),
            |index, item| {
                let (user, Mention { count, .. }) = (numbered[index].user, mentions[index]);
                if user == ABSENT || item == ABSENT {
                    // A row that was left out says only that its user exists, which here is known.
                    if user != ABSENT && mentions[index].item.len == 0 {
                        return;
                    }
                    misses.push([index as u32, kept as u32]);
                }
                numbered[kept] = Event { user, item, count };
                kept += 1;
            },
        );
        numbered.truncate(kept);
    }
}

fn name_users(Batch { text, events, .. }: &mut Batch, first: u64) {
    if events.unnamed_users > 0 {
        let mut text = Text { read: b"", extra: text, is_converted: false };
        for line in events.mentions.chunk_by_mut(|a, b| a.user.start == b.user.start) {
            let name = text.push_number(first + u64::from(line[0].user.start));
            line.iter_mut().for_each(|mention| mention.user = name);
        }
    }
}
