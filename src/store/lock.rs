//! The lock that admits one writer to a directory.

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use sysinfo::{Pid, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System};

use super::disk::{self, DiskFile};
use crate::error::{Error, IoContext, Result};

/// Never read or written: on SMB and on Windows a lock makes I/O through any other descriptor of the file fail.
pub(super) const LOCK_FILE: &str = ".segmill-lock";
/// Exists while a process holds the lock, on a file system without `flock`.
const OWNER_FILE: &str = ".segmill-owner";

/// An exclusive lock on a directory, which is released on drop and does not outlast a killed process.
pub(super) enum DirectoryLock {
    Flock(DiskFile),
    OwnerFile(PathBuf),
}

/// The process that created an [`OWNER_FILE`].
#[derive(PartialEq, Serialize, Deserialize)]
struct Owner {
    host: String,
    process_id: u32,
    /// In seconds since 1970. It distinguishes processes that reuse an id.
    start_time: u64,
}

impl Owner {
    /// Returns the running process of this host that has `process_id`.
    fn find(process_id: u32) -> io::Result<Option<Self>> {
        let pid = Pid::from_u32(process_id);
        let mut system = System::new().map_err(io::Error::other)?;
        system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, ProcessRefreshKind::nothing());
        let host = System::host_name().map_err(io::Error::other)?;
        let process = system.process(pid).filter(|process| process.status() != ProcessStatus::Zombie);
        Ok(process.map(|process| Self { host, process_id, start_time: process.start_time() }))
    }
}

impl DirectoryLock {
    /// # Errors
    /// Returns [`Error::Busy`] if another writer holds the lock.
    pub fn acquire(directory: &Path) -> Result<Self> {
        let file = DiskFile::edit(&directory.join(LOCK_FILE))?;
        match file.file().try_lock() {
            Ok(()) => Ok(Self::Flock(file)),
            Err(TryLockError::WouldBlock) => Err(Error::Busy(directory.to_owned())),
            // File systems report the lack of locks as ENOSYS, EOPNOTSUPP, ENOLCK or EINVAL.
            Err(TryLockError::Error(_)) => Self::create_owner_file(directory),
        }
    }

    fn create_owner_file(directory: &Path) -> Result<Self> {
        let path = directory.join(OWNER_FILE);
        let current = Owner::find(std::process::id()).doing("lock", directory)?;
        let current = current.ok_or(ErrorKind::Unsupported).doing("lock", directory)?;
        if let Some(bytes) = disk::read_if_exists(&path)? {
            match serde_json::from_slice::<Owner>(&bytes) {
                Ok(owner) if owner.host == current.host => {
                    if Owner::find(owner.process_id).doing("lock", directory)? == Some(owner) {
                        return Err(Error::Busy(directory.to_owned()));
                    }
                    fs::remove_file(&path).doing("remove", &path)?;
                }
                _ => {
                    return Err(Error::Invalid(format!(
                        "{} may have a writer on another host, and its file system has no locks; if no segmill is \
                         writing to it, remove {}",
                        directory.display(),
                        path.display()
                    )));
                }
            }
        }
        let mut file = match File::create_new(&path) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => return Err(Error::Busy(directory.to_owned())),
            result => result.doing("lock", directory)?,
        };
        let lock = Self::OwnerFile(path);
        let content = serde_json::to_vec(&current).expect("an owner is valid JSON");
        file.write_all(&content).doing("lock", directory)?;
        Ok(lock)
    }

    /// Whether `file_name` is one that a lock creates.
    pub fn is_lock_file(file_name: &str) -> bool {
        file_name == LOCK_FILE || file_name == OWNER_FILE
    }
}

impl Drop for DirectoryLock {
    fn drop(&mut self) {
        let _ = match self {
            // Closing would not release it while a child that another thread is spawning has a copy of the descriptor.
            Self::Flock(file) => file.file().unlock(),
            // If the file remains, the next writer finds that its process has ended.
            Self::OwnerFile(path) => fs::remove_file(path),
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_dropped_lock_is_released_while_a_copy_of_its_descriptor_is_open() {
        let directory = tempfile::tempdir().unwrap();
        let lock = DirectoryLock::acquire(directory.path()).unwrap();
        let DirectoryLock::Flock(file) = &lock else { panic!("the temporary directory does not support flock") };
        let _inherited_descriptor = file.file().try_clone().unwrap();
        assert!(matches!(DirectoryLock::acquire(directory.path()), Err(Error::Busy(_))));
        drop(lock);
        DirectoryLock::acquire(directory.path()).unwrap();
    }
}
