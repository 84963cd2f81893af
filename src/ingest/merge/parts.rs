//! The datasets of a merge. A year of days would be more open files than a process may have, so each is opened in turn.

use std::path::{Path, PathBuf};

use crate::dataset::names::NameLog;
use crate::dataset::{Aggregate, Dataset, Names, PolicyAnnotation, PrivacyPolicy, Reading, Scope, Seen, Shape};
use crate::error::{Error, Result};
use crate::ingest::ImportRequest;
use crate::ingest::grouping::Found;
use crate::job::Job;
use crate::store::Folder;

struct Part {
    path: PathBuf,
    identity: u64,
    shape: Shape,
    has_fingerprints: bool,
}

#[derive(Default)]
pub(in crate::ingest) struct Parts {
    all: Vec<Part>,
    /// What their manifests add up to.
    pub(super) found: Found,
    /// What the sum inherits of their privacy policies.
    pub(super) annotation: PolicyAnnotation,
    pub(super) are_packed: bool,
    /// The most that reading one takes, with an id for each of its items.
    pub(super) memory: usize,
}

/// Refuses a dataset whose cells cannot be added to another's.
fn expect_summable(dataset: &Dataset) -> Result<()> {
    let summary = dataset.summary();
    let problem = match summary.cleaning.aggregate {
        _ if summary.reductions.iter().any(|own| own.after[2] != own.before) => {
            "has been reduced, and lacks what the others might make common; merge first, and reduce the result"
        }
        Aggregate::Mean => {
            "is from --aggregate mean, and lacks the number of rows behind each mean; import the logs together"
        }
        Aggregate::Net => {
            "is from --aggregate net, and lacks the returns of earlier purchases; import the logs together"
        }
        _ => return Ok(()),
    };
    Err(Error::Invalid(format!("{} {problem}", dataset.stored().path().display())))
}

impl Parts {
    /// Refuses datasets that do not go together. Messages call them by their `descriptions`, if any are given.
    pub fn survey(
        paths: &[PathBuf],
        descriptions: &[String],
        out: &Path,
        request: ImportRequest,
        job: &Job,
    ) -> Result<Self> {
        let describe =
            |index: usize| descriptions.get(index).cloned().unwrap_or_else(|| paths[index].display().to_string());
        let load_policy = |dataset: &Dataset, index: usize| {
            let mut policy = request.apply_flags(dataset.load_privacy_policy()?);
            policy.source = describe(index);
            Result::Ok(policy)
        };
        let last_path = paths.last().ok_or_else(|| Error::Invalid("there is no dataset to merge".into()))?;
        let last_policy = load_policy(&Dataset::open_whole(last_path)?, paths.len() - 1)?;
        let mut parts = Self { are_packed: true, ..Self::default() };
        let mut seen = Seen::default();
        let mut before = None;
        let mut earlier_policy: Option<PrivacyPolicy> = None;
        for (index, path) in paths.iter().enumerate() {
            let dataset = Dataset::open_whole(path)?;
            let (stored, summary, trails) = (dataset.stored(), dataset.summary(), dataset.trails()?);
            stored.expect_other_than(out)?;
            let (reading, identity) = (Reading::of(stored)?, stored.identity());
            if let Some(earlier) = before.replace(reading.clone()) {
                earlier.expect_alike(&reading, &format!("import it again with --like {}", earlier.holder))?;
            }
            if paths.len() > 1 {
                expect_summable(&dataset)?;
            }
            let policy = load_policy(&dataset, index)?;
            request.enforce_policy(&policy)?;
            if let Some(earlier_policy) = &earlier_policy {
                earlier_policy.enforce(&policy, Scope::Rows, "")?;
            }
            last_policy.enforce(&policy, Scope::Older, "")?;
            parts.annotation.inherit(&policy);
            parts.annotation.has_erasures |= policy.annotation.has_erasures;
            if paths.len() == 1 {
                parts.annotation = policy.annotation.clone();
            }
            earlier_policy = Some(policy);

            // Two short logs may have the same visits by chance, so equal content alone shows a copy only if one of the
            // datasets has no fingerprints to tell.
            let is_copy = |part: &Part| {
                part.identity == identity && (stored.is_at(&part.path) || trails.is_empty() || !part.has_fingerprints)
            };
            if parts.all.iter().any(is_copy) || trails.iter().any(|trail| trail.is_long() && seen.has(trail)) {
                let problem = "has the visits of an earlier input, which would count twice; leave one of them out";
                return Err(Error::Invalid(format!("{} {problem}", describe(index))));
            }
            let has_fingerprints = !trails.is_empty();
            if !has_fingerprints && paths.len() > 1 {
                job.watch.note(&format!(
                    "Warning: {} is missing, so visits that this dataset shares with another cannot be detected.",
                    stored.find_marker_path().display()
                ));
            }
            trails.iter().for_each(|own| seen.add(own));

            let found = &mut parts.found;
            found.rows.add(&summary.rows);
            found.rows.cells_cancelled = summary.rows.cells_cancelled;
            found.trails.extend(trails);
            found.forgotten_users += summary.forgotten_users;
            found.cleaning = summary.cleaning.clone();
            found.reductions = if paths.len() == 1 { summary.reductions.clone() } else { Vec::new() };
            let matrix = dataset.matrix();
            parts.memory =
                parts.memory.max(matrix.scan_memory() + 8 * matrix.most_cells() + 4 * dataset.items.len() as usize);
            parts.are_packed &= summary.compressed;
            parts.all.push(Part { path: stored.path().into(), identity, shape: summary.shape, has_fingerprints });
        }
        if let Some((precedent, last)) = request.precedent.zip(before) {
            precedent.expect(&last)?;
        }
        // The caller has removed the users of this list from every part.
        if let Some(excluded_users) = request.excluded_users.filter(|list| list.entry_count() > 0) {
            parts.found.cleaning.excluded_users = excluded_users.entry_count();
        }
        Ok(parts)
    }

    pub(super) fn identities(&self) -> Vec<u64> {
        self.all.iter().map(|own| own.identity).collect()
    }

    pub(super) fn users(&self) -> u64 {
        self.all.iter().map(|own| own.shape.users).sum()
    }

    pub(super) fn cells(&self) -> u64 {
        self.all.iter().map(|own| own.shape.cells).sum()
    }

    /// Each, with the users and the items of those before it.
    pub(super) fn each(&self) -> impl Iterator<Item = Result<(Dataset, [u64; 2])>> {
        self.all.iter().scan([0, 0], |before, part| {
            let own = std::mem::replace(before, [before[0] + part.shape.users, before[1] + part.shape.items]);
            Some(part.open().map(|dataset| (dataset, own)))
        })
    }

    /// The entries of `--exclude-items`, which they all have.
    pub(super) fn excluded(&self, folder: &Folder) -> Result<NameLog> {
        let mut entries = NameLog::new(folder)?;
        if let Some(names) = self.all[0].open()?.stored().optional_file("excluded").map(Names::open).transpose()? {
            entries.extend(names.text(), |_| Ok(true))?;
        }
        Ok(entries)
    }
}

impl Part {
    fn open(&self) -> Result<Dataset> {
        let changed = || Error::Invalid(format!("{} changed during the merge; run it again", self.path.display()));
        Some(Dataset::open_whole(&self.path)?)
            .filter(|own| own.stored().identity() == self.identity)
            .ok_or_else(changed)
    }
}
