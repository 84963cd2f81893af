//! A working folder for a command that has no output folder.

use std::time::Duration;

use super::{Folder, Kind, system};
use crate::error::{IoContext, Result};

const PREFIX: &str = "segmill-work-";
/// By this age a folder has been locked, if its maker is alive.
const SETTLED: Duration = Duration::from_secs(10);

pub(crate) struct Temporary {
    pub folder: Folder,
    _removed_on_drop: tempfile::TempDir,
}

impl Temporary {
    /// Also clears the folders of runs that were killed.
    pub fn new() -> Result<Self> {
        let place = system::working_place();
        for entry in std::fs::read_dir(&place).doing("read", &place)?.flatten() {
            let is_old = |about: std::fs::Metadata| {
                about.is_dir() && about.modified().is_ok_and(|time| time.elapsed().is_ok_and(|age| age > SETTLED))
            };
            let is_candidate =
                entry.file_name().to_string_lossy().starts_with(PREFIX) && entry.metadata().is_ok_and(is_old);
            if is_candidate && let Ok(dead) = Folder::claim(&entry.path(), Kind::Output) {
                let _ = std::fs::remove_dir_all(dead.path());
            }
        }
        let made =
            system::temporary_with(0o700).prefix(PREFIX).tempdir_in(&place).doing("create a folder in", &place)?;
        Ok(Self { folder: Folder::claim(made.path(), Kind::Output)?, _removed_on_drop: made })
    }
}
