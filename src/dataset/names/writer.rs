//! Writing name tables.

use super::{CURSOR_MEMORY, LANDMARK, Text, index_hash};
use crate::dataset::{DROPPED, Renumbering};
use crate::error::Result;
use crate::job::Job;
use crate::store::{Checkpoints, Draft, Folder, Mark, Sorter, Source};

/// Names in the order that they are given, which is the first part of a name table.
pub(crate) struct NameLog {
    draft: Draft,
    count: u64,
}

impl NameLog {
    pub fn new(folder: &Folder) -> Result<Self> {
        Ok(Self { draft: folder.draft()?, count: 0 })
    }

    pub fn len(&self) -> u64 {
        self.count
    }

    pub fn text(&self) -> Text<'_> {
        Text { file: &self.draft, len: self.draft.len(), count: self.count }
    }

    pub fn push(&mut self, name: &[u8]) -> Result<()> {
        self.count += 1;
        self.draft.append(&[u16::try_from(name.len()).expect("readers refuse longer names")])?;
        self.draft.append(name)
    }

    /// Adds those of some `names` that are `wanted`, by their ids.
    pub fn extend(&mut self, names: Text, mut wanted: impl FnMut(u32) -> Result<bool>) -> Result<()> {
        let mut cursor = names.cursor();
        for id in 0..names.count as u32 {
            let name = cursor.next_bytes()?;
            if wanted(id)? {
                self.push(name)?;
            }
        }
        Ok(())
    }

    /// Replaces `name` with the one that begins at a place in the text.
    pub fn read_at(&self, place: u64, name: &mut Vec<u8>) -> Result<()> {
        let mut len = [0; 2];
        self.draft.read_at(place, &mut len)?;
        name.resize(u16::from_le_bytes(len).into(), 0);
        self.draft.read_at(place + 2, name)
    }

    pub fn save(&self, checkpoints: &mut Checkpoints) -> Result<(Mark, u64)> {
        Ok((checkpoints.mark(&self.draft)?, self.count))
    }

    pub fn resume((mark, count): (Mark, u64), checkpoints: &mut Checkpoints) -> Result<Self> {
        Ok(Self { draft: checkpoints.take(mark)?, count })
    }

    /// The kept names of `old`, in their new order. Reads `old` once for each `memory` of text that it writes,
    /// and takes 4 bytes an item besides.
    pub fn renumbered(old: Text, ids: &Renumbering, memory: usize, folder: &Folder, job: &Job) -> Result<Self> {
        let for_each_kept = |visit: &mut dyn FnMut(usize, &[u8])| {
            let mut cursor = old.cursor();
            for &new in &ids.new_ids {
                let name = cursor.next_bytes()?;
                if new != DROPPED {
                    visit(new as usize, name);
                }
            }
            job.stop_if_overdue()
        };
        // First each record's length, and then, a part at a time, its place in the part.
        let mut places = vec![0u32; ids.new_ids.iter().filter(|&&new| new != DROPPED).count()];
        for_each_kept(&mut |new, name| places[new] = 2 + name.len() as u32)?;
        let room = memory.saturating_sub(CURSOR_MEMORY).min(1 << 31) as u32;
        let (mut log, mut part) = (Self::new(folder)?, 0..0);
        while part.end < places.len() {
            part.start = part.end;
            let mut len = 0;
            while part.end < places.len() && (part.is_empty() || len + places[part.end] <= room) {
                len += std::mem::replace(&mut places[part.end], len);
                part.end += 1;
            }
            let mut text = vec![0; len as usize];
            for_each_kept(&mut |new, name| {
                if part.contains(&new) {
                    let (length, rest) = text[places[new] as usize..].split_at_mut(2);
                    length.copy_from_slice(&(name.len() as u16).to_le_bytes());
                    rest[..name.len()].copy_from_slice(name);
                }
            })?;
            log.draft.append(&text)?;
        }
        log.count = places.len() as u64;
        Ok(log)
    }

    /// Adds the landmarks and the index, which makes a whole name table.
    pub fn finish(mut self, memory: usize, folder: &Folder, job: &Job) -> Result<Draft> {
        let text_len = self.draft.len();
        let mut landmarks = Vec::with_capacity(self.count.div_ceil(LANDMARK) as usize);
        let memory = memory.saturating_sub(CURSOR_MEMORY + 8 * landmarks.capacity()).max(1 << 20);
        let mut index = Sorter::new(folder, memory)?;
        let (mut cursor, mut place) = (self.text().cursor(), 0u64);
        for id in 0..self.count {
            if id % LANDMARK == 0 {
                landmarks.push(place);
                job.stop_if_overdue()?;
            }
            let name = cursor.next_bytes()?;
            place += 2 + name.len() as u64;
            index.push([index_hash(name), id as u32])?;
        }
        drop(cursor);
        self.draft.align(8)?;
        self.draft.append(&landmarks)?;
        index.drain(folder, job, |entries| self.draft.append(entries))?;
        self.draft.append(&[self.count, text_len])?;
        Ok(self.draft)
    }
}
