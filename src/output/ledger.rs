//! Which files of a folder are ours, so that a user's own, or a table that they have edited, is never lost.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::Path;

use xxhash_rust::xxh3::Xxh3;

use crate::error::{Error, IoContext, Result};
use crate::store::{Folder, disk};

const LEDGER: &str = ".segmill-files";

/// From a name to the digests that its content may have: two while it is being replaced, and none if it is no CSV file.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Ledger(pub BTreeMap<String, Vec<String>>);

fn digest(path: &Path) -> Result<String> {
    let mut hasher = Xxh3::new();
    File::open(path).and_then(|mut file| std::io::copy(&mut file, &mut hasher)).doing("read", path)?;
    Ok(format!("{:016x}", hasher.digest()))
}

impl Ledger {
    /// Returns the registry in `directory`, or `None` if it has none.
    pub fn read(directory: &Path) -> Result<Option<Self>> {
        let path = directory.join(LEDGER);
        let Some(bytes) = disk::read_if_exists(&path)? else { return Ok(None) };
        let text = String::from_utf8(bytes).map_err(|error| Error::damaged(&path, error))?;
        let parse_line = |line: &str| {
            let mut fields = line.split('\t').map(String::from);
            Some((fields.next()?, fields.collect()))
        };
        Ok(Some(Self(text.lines().filter_map(parse_line).collect())))
    }

    /// Durably replaces the registry in `directory`, through a temporary file in the work directory of `writer`.
    pub fn write(&self, directory: &Path, writer: &Folder) -> Result<()> {
        let format_line = |(name, digests): (&String, &Vec<String>)| {
            digests.iter().fold(name.clone(), |line, digest| line + "\t" + digest) + "\n"
        };
        let temporary_path = writer.work_path(LEDGER);
        disk::write_synced(&temporary_path, self.0.iter().map(format_line).collect::<String>().as_bytes())?;
        disk::rename(&temporary_path, &directory.join(LEDGER))?;
        disk::sync_folder(directory)
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    pub fn names(&self) -> impl Iterator<Item = &String> {
        self.0.keys()
    }

    /// Lists a file, whose content is now at `draft`.
    pub fn set(&mut self, name: &str, draft: &Path) -> Result<()> {
        self.0.insert(name.into(), Vec::from_iter(name.ends_with(".csv").then(|| digest(draft)).transpose()?));
        Ok(())
    }

    pub fn remove(&mut self, name: &str) {
        self.0.remove(name);
    }

    /// One that allows each file to be as it was `before`, too.
    pub fn or(&self, before: &Self) -> Self {
        let mut both = self.clone();
        for (name, digests) in &mut both.0 {
            let earlier = before.0.get(name).into_iter().flatten().filter(|own| !digests.contains(own));
            digests.extend(earlier.cloned().collect::<Vec<_>>());
        }
        both
    }

    pub fn is_edited(&self, folder: &Path, name: &str) -> Result<bool> {
        let (path, known) = (folder.join(name), self.0.get(name).filter(|digests| !digests.is_empty()));
        known.filter(|_| path.is_file()).map_or(Ok(false), |known| Ok(!known.contains(&digest(&path)?)))
    }
}
