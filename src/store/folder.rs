//! Writing a folder: one writer at a time, and from one finished state to the next.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use xxhash_rust::xxh3::xxh3_64;

use super::disk::{self, DiskFile};
use super::lock::{DirectoryLock, LOCK_FILE};
use super::manifest::{self, MANIFEST, Manifest, PRIVACY_ANNOTATION};
use super::sealed::Seal;
use super::{Draft, Kind, RunLayout, Sealed, Source, Stored, run_layout};
use crate::error::{Error, IoContext, Result};
use crate::job::Job;

/// Holds drafts and the checkpoint, inside the folder so that a rename can publish them.
const WORK: &str = ".work";
pub(super) const CHECKPOINT: &str = "checkpoint.json";
/// What systems put in a folder that a person would call empty.
const LITTER: [&str; 3] = [".DS_Store", "Thumbs.db", "lost+found"];

/// A hash of everything that decides a result: the inputs, the settings and the program's version.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, serde::Deserialize)]
pub(crate) struct Recipe(#[serde(with = "manifest::hex")] u64);

impl Recipe {
    pub fn of(ingredients: &impl Serialize) -> Self {
        let text = serde_json::to_vec(&(env!("CARGO_PKG_VERSION"), ingredients));
        Self(xxh3_64(&text.expect("settings are valid JSON")))
    }

    /// The marker's first line, which ties a recipe to the result that it gave.
    fn stamp(self, identity: u64) -> String {
        format!("{:016x} {identity:016x}\n", self.0)
    }
}

/// A folder that this process alone may write.
pub(crate) struct Folder {
    path: PathBuf,
    work: PathBuf,
    kind: Kind,
    /// For a directory that a transaction stages, the one that it will replace.
    committed_path: Option<PathBuf>,
    /// The privacy annotation that the result must have, whether it is written or reused.
    privacy_annotation: Option<Vec<u8>>,
    lock: Option<DirectoryLock>,
    made_folder: bool,
    next_draft: AtomicU64,
}

impl Folder {
    /// Makes or takes over a folder, unless it holds something else or has another writer.
    pub fn claim(path: &Path, kind: Kind) -> Result<Self> {
        let directory = Self::claim_for_transaction(path, kind)?;
        run_layout::ensure_no_pending_commit(path)?;
        Ok(directory)
    }

    /// Locks a directory like [`claim`](Self::claim), for the caller that completes any pending commit of its run.
    pub fn claim_for_transaction(path: &Path, kind: Kind) -> Result<Self> {
        // Every step that takes much memory begins here.
        super::shed_memory();
        let made_folder = !path.exists();
        if !made_folder {
            refuse_if_foreign(path, kind)?;
        }
        disk::create_folder(path)?;
        DiskFile::edit(&path.join(kind.marker()))?;
        let folder = Self {
            lock: Some(DirectoryLock::acquire(path)?),
            path: path.to_owned(),
            work: path.join(WORK),
            kind,
            committed_path: run_layout::find_committed_path(path),
            privacy_annotation: None,
            made_folder,
            next_draft: 0.into(),
        };
        disk::create_folder(&folder.work)?;
        folder.complete_publication()?;
        if !folder.work.join(CHECKPOINT).exists() {
            folder.clear_work(|_| false)?;
        }
        let numbers = disk::names_in(&folder.work)?.into_iter().filter_map(|name| name.parse::<u64>().ok());
        folder.next_draft.store(numbers.max().map_or(0, |last| last + 1), Relaxed);
        Ok(folder)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The path at which readers will find the result.
    pub fn committed_path(&self) -> &Path {
        self.committed_path.as_deref().unwrap_or(&self.path)
    }

    /// Sets the privacy annotation of the result that is published or reused. `None` means that it has none.
    pub fn set_privacy_annotation(&mut self, content: Option<Vec<u8>>) {
        self.privacy_annotation = content;
    }

    /// Returns the writer after [`set_privacy_annotation`](Self::set_privacy_annotation).
    pub fn with_privacy_annotation(mut self, content: Option<Vec<u8>>) -> Self {
        self.set_privacy_annotation(content);
        self
    }

    fn marker_path(&self) -> PathBuf {
        self.path.join(self.kind.marker())
    }

    pub fn work_path(&self, name: impl ToString) -> PathBuf {
        self.work.join(name.to_string())
    }

    pub fn draft(&self) -> Result<Draft> {
        let number = self.next_draft.fetch_add(1, Relaxed);
        Draft::create(&self.work_path(number), number)
    }

    pub fn draft_of<T: bytemuck::Pod>(&self, values: &[T]) -> Result<Draft> {
        let mut draft = self.draft()?;
        draft.append(values).map(|()| draft)
    }

    pub fn draft_of_json<T: Serialize + DeserializeOwned>(&self, content: &T) -> Result<Draft> {
        self.draft_of(&self.encode_json(content)?)
    }

    /// Serialises `content`, and checks that it can be loaded again.
    pub fn encode_json<T: Serialize + DeserializeOwned>(&self, content: &T) -> Result<Vec<u8>> {
        let text = serde_json::to_vec(content).expect("a struct with text keys is valid JSON");
        self.ensure_loadable::<T>(&text)?;
        Ok(text)
    }

    /// JSON has no NaN and no infinity. They are written as `null`, which does not load as a number.
    fn ensure_loadable<T: DeserializeOwned>(&self, text: &[u8]) -> Result<()> {
        serde_json::from_slice::<T>(text).map(drop).map_err(|error| {
            Error::Invalid(format!(
                "{} was not written, because the result has a number that is not finite ({error}); check the input \
                 for extreme counts",
                self.committed_path().display()
            ))
        })
    }

    /// A draft that holds the same as a finished file.
    pub fn copy(&self, file: &Sealed) -> Result<Draft> {
        let mut draft = self.draft()?;
        file.scan(file.len(), super::MIB, |window| draft.append(&window))?;
        Ok(draft)
    }

    /// The same for each of `roles` that a stored folder has.
    pub fn copies<'a>(
        &self,
        stored: &Stored,
        roles: impl IntoIterator<Item = &'a str>,
    ) -> Result<Vec<(&'a str, Draft)>> {
        let files = roles.into_iter().filter_map(|role| Some((role, stored.optional_file(role)?)));
        files.map(|(role, file)| Ok((role, self.copy(&file)?))).collect()
    }

    pub fn scratch(&self) -> Result<DiskFile> {
        DiskFile::scratch(&self.work)
    }

    /// Returns the committed result that this writer replaces. One that is corrupt counts as none.
    pub fn open_replaced(&self) -> Result<Option<Stored>> {
        match Stored::open_if_exists(self.committed_path()) {
            // `finished_if` has reported it.
            Err(Error::Damaged { .. }) => Ok(None),
            result => result,
        }
    }

    /// Returns the committed result, or else the staged one, if it is valid and satisfies `predicate`.
    pub fn finished_if(&self, job: &Job, mut predicate: impl FnMut(&Stored) -> Result<bool>) -> Result<Option<Stored>> {
        for path in self.committed_path.iter().chain([&self.path]) {
            if job.fresh || !path.join(MANIFEST).exists() {
                continue;
            }
            let mut open_and_verify = || {
                let stored = Stored::open(path)?;
                if !predicate(&stored)? {
                    return Ok(None);
                }
                stored.verify(job)?;
                Ok(Some(stored))
            };
            match open_and_verify() {
                Err(Error::Damaged { path, problem }) => {
                    job.watch.note(&format!("{} is damaged ({problem}), so it is made again.", path.display()));
                }
                Ok(None) => {}
                result => return result,
            }
        }
        Ok(None)
    }

    /// Returns the result that `cache_key` produced, if there is a valid one, with the required privacy annotation.
    pub fn finished(&self, cache_key: Recipe, job: &Job) -> Result<Option<Stored>> {
        let has_cache_key = |stored: &Stored| {
            let marker = disk::read_if_exists(&stored.path().join(self.kind.marker()))?;
            Ok(marker.is_some_and(|marker| marker.starts_with(cache_key.stamp(stored.identity()).as_bytes())))
        };
        let Some(mut stored) = self.finished_if(job, has_cache_key)? else { return Ok(None) };
        job.watch.note(&format!("{} is up to date.", self.committed_path().display()));
        self.clear_work(|_| false)?;
        if stored.path() != self.path {
            // A staged result of other settings must not be committed in its place.
            self.remove_result()?;
            disk::write_synced(&self.marker_path(), b"")?;
            stored = stored.detach_from_run();
        }
        self.set_annotation(stored, PRIVACY_ANNOTATION, self.privacy_annotation.as_deref()).map(Some)
    }

    /// Replaces the folder's content. With no recipe, the result is never taken as up to date.
    pub fn publish<T: Serialize + DeserializeOwned>(
        &self,
        recipe: Option<Recipe>,
        summary: &T,
        files: &[(&str, &Draft)],
    ) -> Result<Stored> {
        let text = serde_json::to_string_pretty(summary).expect("a summary is valid JSON").replace('\n', "\n  ");
        self.ensure_loadable::<T>(text.as_bytes())?;
        self.publish_text(recipe, RawValue::from_string(text).expect("a summary is valid JSON"), files)
    }

    /// Replaces the folder's content with that of `stored`, but for the privacy annotation, which is this writer's.
    pub fn replicate(&self, stored: &Stored) -> Result<Stored> {
        let privacy_file_key = manifest::note_role(PRIVACY_ANNOTATION);
        let copies = self.copies(stored, stored.roles().filter(|&file_key| file_key != privacy_file_key))?;
        let files: Vec<_> = copies.iter().map(|(role, copy)| (*role, copy)).collect();
        self.publish_text(None, stored.manifest.summary.clone(), &files)
    }

    /// Removes the result, and so the folder.
    pub fn discard(mut self) -> Result<()> {
        self.made_folder = true;
        self.remove_result()
    }

    fn remove_result(&self) -> Result<()> {
        self.remove_durably(|name| name == MANIFEST)?;
        self.remove_durably(manifest::is_file_name)
    }

    /// Removes the files that `is_selected`, so that a power failure cannot restore data that a new result excludes.
    fn remove_durably(&self, is_selected: impl Fn(&str) -> bool) -> Result<()> {
        remove_from(&self.path, is_selected)?;
        disk::sync_folder(&self.path)
    }

    /// Whether the directory at `path` has a manifest of its own.
    pub fn has_result(path: &Path) -> bool {
        path.join(MANIFEST).exists()
    }

    fn publish_text(&self, recipe: Option<Recipe>, summary: Box<RawValue>, files: &[(&str, &Draft)]) -> Result<Stored> {
        let privacy_file_key = manifest::note_role(PRIVACY_ANNOTATION);
        let privacy_file = self.privacy_annotation.as_deref().map(|content| self.draft_of(content)).transpose()?;
        let mut files = files.to_vec();
        files.extend(privacy_file.as_ref().map(|file| (privacy_file_key.as_str(), file)));
        let mut seals = BTreeMap::new();
        for &(role, draft) in &files {
            seals.insert(role.to_owned(), draft.seal()?);
        }
        let manifest = Manifest { kind: self.kind, summary, files: seals };
        disk::write_synced(&self.marker_path(), recipe.unwrap_or(Recipe(0)).stamp(manifest.identity()).as_bytes())?;
        self.commit(&manifest, &files)
    }

    /// Adds or replaces notes of the folder's result, which is `stored`, all at once.
    pub fn annotate(&self, stored: &Stored, notes: &[(&str, Draft)]) -> Result<Stored> {
        let (mut manifest, roles): (_, Vec<_>) =
            (stored.manifest.clone(), notes.iter().map(|(name, _)| manifest::note_role(name)).collect());
        let files: Vec<_> = roles.iter().zip(notes).map(|(role, (_, draft))| (role.as_str(), draft)).collect();
        for &(role, draft) in &files {
            manifest.files.insert(role.to_owned(), draft.seal()?);
        }
        self.commit(&manifest, &files)
    }

    /// Gives the annotation `name` of this directory's result, `stored`, this `content`. `None` removes it.
    pub fn set_annotation(&self, stored: Stored, name: &str, content: Option<&[u8]>) -> Result<Stored> {
        let current = stored.note(name).map(|file| file.to_vec::<u8>()).transpose()?;
        if current.as_deref() == content {
            return Ok(stored);
        }
        if let Some(content) = content {
            return self.annotate(&stored, &[(name, self.draft_of(content)?)]);
        }
        let mut manifest = stored.manifest;
        manifest.files.remove(&manifest::note_role(name));
        self.commit(&manifest, &[])
    }

    /// Moves the result in `staged_path` here. If an earlier call was interrupted, this one completes it.
    pub fn install_staged(&self, staged_path: &Path) -> Result<()> {
        let staged_manifest_path = staged_path.join(MANIFEST);
        if let Some(manifest) = manifest::read_if_exists::<Manifest>(&staged_manifest_path)? {
            for (file_key, &seal) in &manifest.files {
                let name = manifest::file_name(file_key, seal);
                if staged_path.join(&name).exists() {
                    disk::move_file(&staged_path.join(&name), &self.path.join(&name))?;
                }
            }
            // The staged marker is empty if only annotations have changed.
            let marker = disk::read_if_exists(&staged_path.join(self.kind.marker()))?;
            if let Some(marker) = marker.filter(|marker| !marker.is_empty()) {
                disk::write_synced(&self.marker_path(), &marker)?;
            }
            disk::sync_folder(&self.path)?;
            disk::move_file(&staged_manifest_path, &self.path.join(MANIFEST))?;
        }
        disk::sync_folder(&self.path)?;
        self.remove_files_outside(&manifest::read(&self.path.join(MANIFEST))?)?;
        self.clear_work(|_| false)
    }

    /// Puts a manifest in place, with the sealed drafts of its new files.
    fn commit(&self, manifest: &Manifest, files: &[(&str, &Draft)]) -> Result<Stored> {
        disk::write_synced(&self.work.join(MANIFEST), &manifest::encode(manifest))?;
        // If a rename fails, the next writer needs every draft to complete the publication.
        files.iter().for_each(|(_, draft)| draft.work.outlives_us.store(true, Relaxed));
        for &(role, draft) in files {
            disk::rename(draft.path(), &self.path.join(manifest::file_name(role, manifest.files[role])))?;
        }
        self.switch_to(manifest)?;
        Stored::open(&self.path)
    }

    /// Puts the waiting manifest in place, once its files are.
    fn switch_to(&self, manifest: &Manifest) -> Result<()> {
        disk::sync_folder(&self.path)?;
        disk::rename(&self.work.join(MANIFEST), &self.path.join(MANIFEST))?;
        disk::sync_folder(&self.path)?;
        self.remove_files_outside(manifest)?;
        self.clear_work(|_| false)
    }

    /// A writer that died among its renames has spoilt its checkpoint, but has left all that the result needs.
    fn complete_publication(&self) -> Result<()> {
        let waiting = self.work.join(MANIFEST);
        if let Some(manifest) = read_valid_manifest(&waiting)? {
            let drafts = disk::names_in(&self.work)?;
            let holds = |path: &Path, seal: Seal| Sealed::open(path, seal).is_ok();
            let (mut whole, mut moves) = (true, Vec::new());
            for (role, &seal) in &manifest.files {
                let target = self.path.join(manifest::file_name(role, seal));
                let is_free = |draft: &PathBuf| moves.iter().all(|(taken, _)| taken != draft);
                match drafts.iter().map(|name| self.work.join(name)).filter(is_free).find(|draft| holds(draft, seal)) {
                    Some(draft) => moves.push((draft, target)),
                    None => whole &= holds(&target, seal),
                }
            }
            // Unless all are there, none is moved, as the checkpoint may still need it.
            if whole {
                moves.iter().try_for_each(|(draft, target)| disk::rename(draft, target))?;
                return self.switch_to(&manifest);
            }
        }
        let _ = fs::remove_file(waiting);
        disk::sync_folder(&self.path)?;
        // Files that a committed transaction has moved here belong to a manifest that is still staged.
        let is_installing = self.committed_path.is_none() && run_layout::resolve_search_path(&self.path)?.len() > 1;
        match read_valid_manifest(&self.path.join(MANIFEST))? {
            Some(current) if !is_installing => self.remove_files_outside(&current),
            _ => Ok(()),
        }
    }

    fn remove_files_outside(&self, manifest: &Manifest) -> Result<()> {
        let needed: Vec<_> = manifest.files.iter().map(|(role, &seal)| manifest::file_name(role, seal)).collect();
        self.remove_durably(|name| manifest::is_file_name(name) && !needed.iter().any(|kept| kept == name))
    }

    pub(super) fn clear_work(&self, keep: impl Fn(&str) -> bool) -> Result<()> {
        // The checkpoint goes first, so that it never names a file that is gone.
        remove_from(&self.work, |name| name == CHECKPOINT && !keep(name))?;
        remove_from(&self.work, |name| !keep(name))
    }
}

impl Drop for Folder {
    /// Leaves nothing behind where there is no result and nothing to resume.
    fn drop(&mut self) {
        if !self.work.join(CHECKPOINT).exists() {
            let _ = fs::remove_dir_all(&self.work);
        }
        let marker = self.kind.marker();
        let is_bookkeeping = |name: &String| *name == marker || DirectoryLock::is_lock_file(name);
        if disk::names_in(&self.path).is_ok_and(|names| names.iter().all(is_bookkeeping)) {
            let _ = fs::remove_file(self.marker_path());
            // NFS cannot remove a directory while a file in it is open.
            self.lock = None;
            let _ = fs::remove_file(self.path.join(LOCK_FILE));
            if self.made_folder {
                let _ = fs::remove_dir(&self.path);
            }
        }
    }
}

/// Returns `None` for a manifest that is absent or corrupt, which a writer replaces.
fn read_valid_manifest(path: &Path) -> Result<Option<Manifest>> {
    match manifest::read_if_exists(path) {
        Err(Error::Damaged { .. }) => Ok(None),
        result => result,
    }
}

fn remove_from(folder: &Path, doomed: impl Fn(&str) -> bool) -> Result<()> {
    for name in disk::names_in(folder)?.into_iter().filter(|name| doomed(name)) {
        let path = folder.join(name);
        fs::remove_file(&path).doing("remove", &path)?;
    }
    Ok(())
}

fn refuse_if_foreign(path: &Path, kind: Kind) -> Result<()> {
    let refuse = |problem: &str| Err(Error::Invalid(format!("{} {problem}; choose another folder", path.display())));
    if !path.is_dir() {
        return refuse("is a file");
    }
    let names = disk::names_in(path)?;
    let stated = read_valid_manifest(&path.join(MANIFEST))?.map(|manifest| manifest.kind);
    let copied_run = RunLayout::find(path).map(|_| Kind::Output);
    match stated.or(Kind::of_folder(path)).or(copied_run) {
        Some(found) if found == kind => Ok(()),
        Some(found) => refuse(&format!("is a segmill {found} folder, and this command writes another kind: {kind}")),
        None if names.iter().all(|name| LITTER.contains(&name.as_str()) || DirectoryLock::is_lock_file(name)) => Ok(()),
        None if RunLayout::new(path).has_run_results() => {
            refuse(&format!("is a copy of a run directory without its hidden files, such as {}", Kind::Output.marker()))
        }
        None => refuse("holds files that segmill did not write"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_summary_that_cannot_be_loaded_does_not_replace_the_result() {
        let root = tempfile::tempdir().unwrap();
        let directory = Folder::claim(&root.path().join("model"), Kind::Model).unwrap();
        directory.publish(None, &[0.5], &[]).unwrap();
        let error = directory.publish(None, &[f64::NAN], &[]).err().unwrap();
        assert!(error.to_string().contains("not finite"), "{error}");
        assert_eq!(Stored::open(directory.path()).unwrap().summary::<[f64; 1]>().unwrap(), [0.5]);
    }
}
