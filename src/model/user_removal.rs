//! The files of a model that have a row for each user, without some users.

use super::{Counts, Model, Summary};
use crate::dataset::{ChunkWriter, IdSet, StoredMatrix};
use crate::error::{Error, Result};
use crate::job::Job;
use crate::store::{Draft, Folder, MIB, Sealed, Source, values};
use crate::text::counted;

/// The files that have a row of one length for each user.
const ROWS: [&str; 3] = ["memberships", "profiles", "user_vectors"];
/// The profiles that a fit could be extended from. Their users are not named, so none of them is kept.
pub(super) const TRAINING: &str = "training";

fn kept_rows(file: &Sealed, (users, kept): (u64, &IdSet), folder: &Folder, job: &Job) -> Result<Draft> {
    let (len, mut rows, mut ids) = ((file.len() / users) as usize, folder.draft()?, 0..);
    file.scan(file.len(), MIB.next_multiple_of(len), |window| {
        let mut own = window.chunks_exact(len).zip(&mut ids).filter(|own| kept.contains(own.1));
        own.try_for_each(|(row, _)| rows.append(row)).and_then(|()| job.stop_if_asked())
    })?;
    Ok(rows)
}

impl Model {
    /// Returns the files that have a row for each user, but for the name table, with only the `kept` users.
    pub(super) fn filter_user_files(
        &self,
        kept: &IdSet,
        folder: &Folder,
        job: &Job,
    ) -> Result<Vec<(&'static str, Draft)>> {
        let (stored, users) = (&self.stored, self.users.len());
        let mut files = Vec::new();
        for (role, file) in ROWS.into_iter().filter_map(|role| Some((role, stored.optional_file(role)?))) {
            files.push((role, kept_rows(&file, (users, kept), folder, job)?));
        }
        if stored.optional_file("cells").is_some() {
            let sets = StoredMatrix::open(stored)?;
            let matrix = sets.matrix();
            job.memory.after(matrix.scan_memory() + ChunkWriter::memory(matrix.most_cells()), || {
                "this model's largest chunk".into()
            })?;
            let mut writer = ChunkWriter::new(folder, matrix.is_packed())?;
            matrix.scan(0, |first_user, rows| {
                let mut own = (first_user..).zip(rows.iter()).filter(|own| kept.contains(own.0));
                own.try_for_each(|(_, row)| writer.append(row)).and_then(|()| job.stop_if_asked())
            })?;
            let (cells, chunks) = writer.finish().and_then(|()| writer.into_drafts(folder))?;
            files.extend([("cells", cells), ("chunks", chunks)]);
        }
        if self.is_of_items() {
            let old = self.counts(["profile_starts", "profile_counts"])?;
            let (mut new, mut ids) = (Counts::new(old.width, folder)?, 0..);
            old.for_all_rows(users, |pairs| {
                if ids.next().is_some_and(|id| kept.contains(id)) { new.push(pairs) } else { Ok(()) }
            })?;
            files.extend([("profile_starts", new.starts), ("profile_counts", new.counts)]);
        }
        Ok(files)
    }

    /// Rejects the removal of every user.
    pub(crate) fn ensure_user_remains(&self, removed_users: &IdSet) -> Result<()> {
        if removed_users.len() == self.users.len() {
            return Err(Error::Invalid(format!("no user would be left in {}", self.stored.path().display())));
        }
        Ok(())
    }

    /// A cluster's topic is a count of its users' items, so with none of them left it would be the forgotten ones' rows.
    pub(crate) fn expect_no_bare_topic(&self, copy: &Summary) -> Result<()> {
        let mut pairs =
            self.segments().iter().zip(&copy.segments).filter(|_| self.plsa().is_none() && !self.is_of_items());
        let Some((bare, _)) = pairs.find(|(old, new)| old.users > 0 && new.users == 0) else { return Ok(()) };
        let advice = "forget them in the dataset, and fit that with --previous";
        Err(Error::Invalid(format!(
            "segment {} has only listed users, and its topic is their visits; {advice}",
            bare.id
        )))
    }

    /// Refuses a model that may name an item which only a forgotten user visited. It does not know who visited what.
    pub(crate) fn expect_no_lone_items(&self) -> Result<()> {
        if self.summary.reductions.iter().any(|own| own.thresholds.min_item_visitors > 1) {
            return Ok(());
        }
        let mut visitors = values::<u32>(self.stored.file("visitors")?, self.items.len());
        match visitors.try_fold(0, |lone, own| own.map(|own| lone + u64::from(own == 1)))? {
            0 => Ok(()),
            lone => Err(Error::Invalid(format!(
                "{} names {} with one visitor, who may be on the list; forget the users in the dataset and fit that, or pass --keep-items",
                self.stored.path().display(),
                counted(lone, "item")
            ))),
        }
    }
}
