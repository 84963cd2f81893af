//! Files that the processes of one fit hand to each other, through a folder that they all see. None is synced or
//! ever rewritten: each has a name of its own, so a task that is repeated disturbs nobody.

use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::sealed::Seal;
use super::{Draft, Folder, Kind, Sealed, disk};
use crate::error::{IoContext, Result};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Parcel {
    path: PathBuf,
    seal: Seal,
}

impl Parcel {
    pub fn open(&self) -> Result<Sealed> {
        Sealed::open(&self.path, self.seal)
    }
}

/// Where one task makes its parcels.
pub(crate) struct Outbox {
    pub folder: Folder,
    place: tempfile::TempDir,
}

impl Outbox {
    pub fn new(exchange: &Path) -> Result<Self> {
        let place = tempfile::Builder::new().prefix("").rand_bytes(12).tempdir_in(exchange);
        let place = place.doing("create a folder in", exchange)?;
        Ok(Self { folder: Folder::claim(place.path(), Kind::Output)?, place })
    }

    /// The draft must be from its `folder`.
    pub fn send(&self, draft: Draft) -> Result<Parcel> {
        let (seal, path) = (draft.finish()?, self.place.path().with_extension(draft.work.number.to_string()));
        disk::rename(draft.work.file.path(), &path).map(|()| Parcel { path, seal })
    }
}

/// The shared folder, as its maker holds it.
pub(crate) struct Exchange {
    pub path: PathBuf,
    pub outbox: Outbox,
}

impl Exchange {
    /// Its name follows from the folder that is being `written`, so the next writer clears what a killed one left.
    pub fn new(within: &Path, written: &Folder) -> Result<Self> {
        let [within, written] = [within, written.path()].map(|path| path.canonicalize().doing("find", path));
        let name = format!(".shards-{:016x}", xxhash_rust::xxh3::xxh3_64(written?.as_os_str().as_encoded_bytes()));
        let path = within?.join(name);
        let _ = fs::remove_dir_all(&path);
        disk::create_folder(&path).and_then(|()| Ok(Self { outbox: Outbox::new(&path)?, path }))
    }

    /// Removes all but some parcels. A task that was given up on may still be writing, so nothing here can fail.
    pub fn keep_only<'a>(&self, kept: impl Iterator<Item = &'a Parcel>) {
        let kept: std::collections::HashSet<_> = kept.map(|own| &*own.path).chain([self.outbox.place.path()]).collect();
        for path in fs::read_dir(&self.path).into_iter().flatten().flatten().map(|entry| entry.path()) {
            if !kept.contains(&*path) {
                let _ = fs::remove_file(&path).or_else(|_| fs::remove_dir_all(&path));
            }
        }
    }
}

impl Drop for Exchange {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.path);
    }
}
