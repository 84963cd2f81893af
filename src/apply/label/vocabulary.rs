//! Numbers for categories and words, within a part of the budget.

use std::collections::HashMap;

use xxhash_rust::xxh3::xxh3_64;

use crate::error::Result;
use crate::job::Job;

/// A hash in a table that is at least 7/16 full, while that table moves; and a few numbers that the caller keeps.
const ENTRY_COST: usize = 72;

pub(super) struct Vocabulary<'a> {
    ids: HashMap<u64, u32, foldhash::fast::RandomState>,
    text: String,
    ends: Vec<usize>,
    room: usize,
    /// What it is of, for a refusal.
    subject: &'static str,
    job: &'a Job<'a>,
}

impl<'a> Vocabulary<'a> {
    pub fn new(room: usize, subject: &'static str, job: &'a Job<'a>) -> Self {
        Self { ids: Default::default(), text: String::new(), ends: vec![0], room, subject, job }
    }

    /// The id of a `key`, and whether it is new. The first spelling that comes with it is kept.
    pub fn add(&mut self, key: &str, spelling: &str) -> Result<(u32, bool)> {
        let next = self.len() as u32;
        let id = *self.ids.entry(xxh3_64(key.as_bytes())).or_insert(next);
        if id == next {
            self.text.push_str(spelling);
            self.ends.push(self.text.len());
        }
        if self.memory() > self.room {
            return Err(self.job.memory.refusal(2 * self.job.memory.spare(), format!("holding {}", self.subject)));
        }
        Ok((id, id == next))
    }

    pub fn len(&self) -> usize {
        self.ends.len() - 1
    }

    pub fn get(&self, id: u32) -> &str {
        &self.text[self.ends[id as usize]..self.ends[id as usize + 1]]
    }

    pub fn memory(&self) -> usize {
        self.text.len() + ENTRY_COST * self.len()
    }
}
