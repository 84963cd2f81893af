//! A user's list of names, among those of a model.

use std::path::Path;

use crate::dataset::{IdSet, Names};
use crate::error::{Error, Result};
use crate::ingest::side::Named;
use crate::job::Job;
use crate::text::{count, counted, quoted};

/// The names of a list that a model knows. A catalogue or a customer list is seldom all known, so the rest get a note.
pub(super) struct Listed {
    pub ids: IdSet,
    known: u64,
    unknown: u64,
    /// The first few of those.
    examples: Vec<String>,
}

impl Listed {
    pub fn among(names: &Names) -> Self {
        Self { ids: IdSet::none_of(names.len()), known: 0, unknown: 0, examples: Vec::new() }
    }

    pub fn add(&mut self, row: Named<1>, id: Option<u32>) {
        match id {
            Some(id) => {
                self.ids.insert(id);
                self.known += 1;
            }
            None if row.may_be_header => {}
            None => {
                self.examples.extend((self.unknown < 3).then(|| row.names[0].to_owned()));
                self.unknown += 1;
            }
        }
    }

    pub fn has(&self, id: u32) -> bool {
        self.ids.contains(id)
    }

    /// Refuses a list of which none is known.
    pub fn expect_some(&self, path: &Path, names: &Names, [holder, noun]: [&str; 2]) -> Result<()> {
        match self.examples.first() {
            _ if self.known > 0 => Ok(()),
            None => Err(Error::Invalid(format!("{} names no {noun}", path.display()))),
            Some(name) => {
                names.require(name, &format!("{holder} has no {noun} of {}, such as", path.display())).map(drop)
            }
        }
    }

    pub fn note_unknown(&self, path: &Path, noun: &str, job: &Job) {
        if self.unknown > 0 {
            let examples: Vec<_> = self.examples.iter().map(|name| quoted(name.as_bytes())).collect();
            let (all, more) = (counted(self.known + self.unknown, noun), if self.unknown > 3 { ", ..." } else { "" });
            job.watch.note(&format!(
                "Warning: {} names {all}, and the model lacks {}: {}{more}",
                path.display(),
                count(self.unknown),
                examples.join(", ")
            ));
        }
    }
}
