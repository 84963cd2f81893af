//! The calls that write to a folder of ours, so that errors name their file and tests can fail each one.

use std::fs::{self, File};
use std::io::{self, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::system::{self, FileExt};
use super::{Source, Window};
use crate::error::{Error, IoContext, Result};

static EVICT: AtomicBool = AtomicBool::new(false);

/// Drops file pages from the system's cache as soon as they are used, as a machine with no memory to spare would.
pub fn evict_after_use(evict: bool) {
    EVICT.store(evict, Ordering::Relaxed);
}

/// A kind of change to the disk.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    Create,
    Write,
    Sync,
    SyncFolder,
    Rename,
    Remove,
}

#[cfg(feature = "failpoints")]
pub mod failpoints {
    use std::sync::RwLock;

    pub use super::Change;

    /// Is told of each change before it is made, and may fail it.
    pub type Hook = Box<dyn Fn(Change, &std::path::Path) -> std::io::Result<()> + Send + Sync>;

    pub static HOOK: RwLock<Option<Hook>> = RwLock::new(None);
}

fn change<T>(kind: Change, path: &Path, make: impl FnOnce() -> io::Result<T>) -> Result<T> {
    let action = match kind {
        Change::Create => "create",
        Change::Write | Change::Sync | Change::SyncFolder => "write",
        Change::Rename => "replace",
        Change::Remove => "remove",
    };
    #[cfg(feature = "failpoints")]
    if let Ok(Some(hook)) = failpoints::HOOK.read().as_deref() {
        hook(kind, path).doing(action, path)?;
    }
    make().doing(action, path)
}

/// An open file that is read and written by position, so threads can share it.
#[derive(Clone)]
pub(crate) struct DiskFile(Arc<(File, PathBuf)>);

impl DiskFile {
    fn new(file: File, path: &Path) -> Self {
        Self(Arc::new((file, path.to_owned())))
    }

    pub fn open(path: &Path) -> Result<Self> {
        Ok(Self::new(File::open(path).doing("open", path)?, path))
    }

    /// Opens a file for writing, keeping what it holds, or makes it.
    pub fn edit(path: &Path) -> Result<Self> {
        let open = || File::options().read(true).write(true).create(true).truncate(false).open(path);
        Ok(Self::new(change(Change::Create, path, open)?, path))
    }

    /// A file with no name, which is never synced and which the system removes however the process ends.
    pub fn scratch(folder: &Path) -> Result<Self> {
        Ok(Self::new(change(Change::Create, folder, || tempfile::tempfile_in(folder))?, folder))
    }

    pub fn file(&self) -> &File {
        &self.0.0
    }

    pub fn path(&self) -> &Path {
        &self.0.1
    }

    pub fn len(&self) -> Result<u64> {
        Ok(self.file().metadata().doing("read", self.path())?.len())
    }

    pub fn write_at(&self, offset: u64, bytes: &[u8]) -> Result<()> {
        change(Change::Write, self.path(), || self.file().write_all_at(bytes, offset))?;
        self.used(offset, bytes.len());
        Ok(())
    }

    pub fn truncate(&self, len: u64) -> Result<()> {
        change(Change::Write, self.path(), || self.file().set_len(len))
    }

    pub fn sync(&self) -> Result<()> {
        change(Change::Sync, self.path(), || self.file().sync_data())
    }

    /// Asks the system to start reading a range that is needed soon.
    pub fn will_need(&self, offset: u64, len: usize) {
        self.advise(offset, len, false);
    }

    /// Drops the whole file from the system's cache. Only pages that are on the disk can go.
    pub fn evict(&self) {
        let _ = self.file().sync_data();
        self.advise(0, i64::MAX as usize, true);
    }

    pub(super) fn used(&self, offset: u64, len: usize) {
        // The cache holds files in pieces of up to 2 MiB, and drops only those that a range covers whole.
        const PIECE: u64 = 2 << 20;
        if EVICT.load(Ordering::Relaxed) {
            let start = offset - offset % PIECE;
            let _ = self.file().sync_data();
            self.advise(start, (offset - start) as usize + len, true);
        }
    }

    #[cfg(target_os = "linux")]
    fn advise(&self, offset: u64, len: usize, drop: bool) {
        use rustix::fs::{Advice, fadvise};
        if let Some(len) = std::num::NonZero::new(len as u64) {
            let _ = fadvise(self.file(), offset, Some(len), if drop { Advice::DontNeed } else { Advice::WillNeed });
        }
    }

    #[cfg(not(target_os = "linux"))]
    fn advise(&self, _offset: u64, _len: usize, _drop: bool) {}

    /// The file as a stream from its start, for libraries that write to one.
    pub fn stream(&self) -> Stream {
        Stream { file: self.clone(), offset: 0 }
    }
}

impl Source for DiskFile {
    fn window(&self, offset: u64, len: usize) -> Result<Window> {
        Window::map(self, offset, len)
    }

    fn read_at(&self, offset: u64, bytes: &mut [u8]) -> Result<()> {
        self.file().read_exact_at(bytes, offset).doing("read", self.path())?;
        self.used(offset, bytes.len());
        Ok(())
    }

    fn path(&self) -> &Path {
        self.path()
    }
}

pub(crate) struct Stream {
    file: DiskFile,
    offset: u64,
}

impl Write for Stream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write_at(self.offset, bytes).map_err(|error| match error {
            Error::Io { source, .. } => source,
            other => io::Error::other(other),
        })?;
        self.offset += bytes.len() as u64;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Seek for Stream {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.offset = match to {
            SeekFrom::Start(offset) => offset,
            SeekFrom::Current(step) => self.offset.saturating_add_signed(step),
            SeekFrom::End(step) => self.file.file().metadata()?.len().saturating_add_signed(step),
        };
        Ok(self.offset)
    }
}

pub(crate) fn rename(from: &Path, to: &Path) -> Result<()> {
    change(Change::Rename, to, || fs::rename(from, to))
}

/// Renames a durable file, or copies it if `to` is on another file system. The caller syncs the directory of `to`.
pub(crate) fn move_file(from: &Path, to: &Path) -> Result<()> {
    match rename(from, to) {
        Err(Error::Io { source, .. }) if source.kind() == io::ErrorKind::CrossesDevices => {
            let mut source = File::open(from).doing("open", from)?;
            replace_file(to, |target| io::copy(&mut source, target).doing("write", to)).map(drop)
        }
        result => result,
    }
}

/// Returns the content of a small file, or `None` if there is no such file.
pub(crate) fn read_if_exists(path: &Path) -> Result<Option<Vec<u8>>> {
    match fs::read(path) {
        Err(error) if is_absent(&error) => Ok(None),
        result => result.doing("read", path).map(Some),
    }
}

/// Returns the path and the content of the file `name` in the first of `directories` that has it.
pub(super) fn read_first(directories: &[PathBuf], name: &Path) -> Result<Option<(PathBuf, Vec<u8>)>> {
    for directory in directories {
        let path = directory.join(name);
        if let Some(content) = read_if_exists(&path)? {
            return Ok(Some((path, content)));
        }
    }
    Ok(None)
}

/// Whether `error` says that nothing exists at a path.
pub(super) fn is_absent(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory)
}

/// Whether both paths exist and resolve to the same file or directory.
pub(crate) fn is_same_path(first: &Path, second: &Path) -> bool {
    matches!((first.canonicalize(), second.canonicalize()), (Ok(first), Ok(second)) if first == second)
}

/// Makes the folder's list of names durable.
pub(crate) fn sync_folder(path: &Path) -> Result<()> {
    change(Change::SyncFolder, path, || system::sync_folder(path))
}

/// Makes a folder, and any above it, durably.
pub(crate) fn create_folder(path: &Path) -> Result<()> {
    if path.is_dir() {
        return Ok(());
    }
    create_folder(parent(path))?;
    change(Change::Create, path, || fs::create_dir_all(path))?;
    sync_folder(parent(path))
}

pub(crate) fn parent(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Writes a small file whole, and syncs it.
pub(crate) fn write_synced(path: &Path, bytes: &[u8]) -> Result<()> {
    let file = DiskFile::edit(path)?;
    file.truncate(0)?;
    file.write_at(0, bytes)?;
    file.sync()
}

pub(crate) fn names_in(folder: &Path) -> Result<Vec<String>> {
    let entries = fs::read_dir(folder).doing("list", folder)?;
    entries.map(|entry| Ok(entry.doing("list", folder)?.file_name().to_string_lossy().into_owned())).collect()
}

/// Refuses work that needs at `least` more room than the disk of `folder` has, and names what would be `enough`.
pub(crate) fn require_room(folder: &Path, least: u64, enough: u64) -> Result<()> {
    let volume = fs4::statvfs(folder).doing("measure", folder)?;
    let free = volume.available_space();
    // Some network file systems report no size at all.
    if volume.total_space() > 0 && free < least {
        return Err(Error::Disk { path: folder.to_owned(), free, needed: enough });
    }
    Ok(())
}

/// Writes one file outside any folder of ours. It takes its name only when it is whole.
pub(crate) fn replace_file<T>(path: &Path, write: impl FnOnce(&mut File) -> Result<T>) -> Result<T> {
    create_folder(parent(path))?;
    let mut file = system::temporary_with(0o666).tempfile_in(parent(path)).doing("create", path)?;
    let written = write(file.as_file_mut())?;
    file.as_file().sync_data().doing("write", path)?;
    file.persist(path).map_err(io::Error::from).doing("create", path).map(|_| written)
}

/// Removes a working directory, if it exists, so that a crash leaves either all of it or none under its name.
pub(crate) fn remove_directory(path: &Path) -> Result<()> {
    let spent_path = path.with_extension("spent");
    let remove_spent = || match change(Change::Remove, &spent_path, || fs::remove_dir_all(&spent_path)) {
        // NFS keeps a file that is still open under another name. The next call removes it.
        Err(Error::Io { source, .. })
            if matches!(source.kind(), io::ErrorKind::ResourceBusy | io::ErrorKind::DirectoryNotEmpty) =>
        {
            Ok(())
        }
        result => result,
    };
    if spent_path.exists() {
        remove_spent()?;
    }
    if path.exists() {
        rename(path, &spent_path)?;
        sync_folder(parent(path))?;
        remove_spent()?;
    }
    Ok(())
}

/// Removes the working directory that led to `result`, unless the same command could resume from it.
pub(crate) fn clear_unless_resumable<T>(path: &Path, result: Result<T>) -> Result<T> {
    if result.as_ref().err().is_none_or(Error::is_bad_request) {
        remove_directory(path)?;
    }
    result
}
