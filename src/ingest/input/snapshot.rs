//! Detection of input files that change between being listed and being read.

use std::fs::{File, Metadata};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use xxhash_rust::xxh3::xxh3_64;

use super::MAGIC_BYTES;
use crate::store::system::{self, FileExt};
use crate::text::count;

/// Bytes hashed at each end of a file: one page, which holds dozens of log lines.
const SAMPLE_BYTES: u64 = 4096;

/// The state of a regular file at one time. Readers see only its first `len` bytes, so that every read of one import
/// gives the same rows.
#[derive(Debug, PartialEq, Eq)]
pub struct FileSnapshot {
    pub(in crate::ingest) path: PathBuf,
    pub(in crate::ingest) len: u64,
    /// Up to [`MAGIC_BYTES`] from its start.
    pub(super) magic: Vec<u8>,
    identity: (u64, u64),
    modified: SystemTime,
    /// Distinguishes a file that was appended to from one that was truncated and has regrown.
    sample_hash: u64,
    growth: GrowthPolicy,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::ingest) enum GrowthPolicy {
    /// A log may be appended to while it is read.
    Allow,
    /// Any other file must be complete: a prefix of an exclusion list would let names through.
    Reject,
}

/// The payload of an [`io::Error`] for a file that no longer matches its snapshot.
#[derive(Debug, thiserror::Error)]
#[error("the file {0} while it was being read; read a copy of it, or run the command again when it is complete")]
pub(in crate::ingest) struct FileChanged(String);

fn new_change_error(change: impl Into<String>) -> io::Error {
    io::Error::other(FileChanged(change.into()))
}

/// Reads both ends of the first `len` bytes of the file at `path`.
fn read_sample(path: &Path, len: u64) -> io::Result<Vec<u8>> {
    let file = File::open(path)?;
    let sample_len = len.min(SAMPLE_BYTES);
    let mut sample = vec![0; 2 * sample_len as usize];
    let (head, tail) = sample.split_at_mut(sample_len as usize);
    let outcome = file.read_exact_at(head, 0).and_then(|()| file.read_exact_at(tail, len - sample_len));
    match outcome {
        Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Err(new_change_error("shrank")),
        _ => outcome.map(|()| sample),
    }
}

impl FileSnapshot {
    /// Records the regular file at `path`, which has this `metadata`.
    pub(in crate::ingest) fn new(path: &Path, metadata: &Metadata, growth: GrowthPolicy) -> io::Result<Arc<Self>> {
        let sample = read_sample(path, metadata.len())?;
        Ok(Arc::new(Self {
            path: path.to_owned(),
            len: metadata.len(),
            identity: system::identity(path, metadata),
            modified: metadata.modified()?,
            magic: sample[..MAGIC_BYTES.min(sample.len() / 2)].to_vec(),
            sample_hash: xxh3_64(&sample),
            growth,
        }))
    }

    fn has_same_sample(&self) -> io::Result<bool> {
        Ok(xxh3_64(&read_sample(&self.path, self.len)?) == self.sample_hash)
    }

    /// Returns whether bytes have been appended to the file since the snapshot.
    ///
    /// # Errors
    /// [`FileChanged`] for any other change, and for growth under [`GrowthPolicy::Reject`].
    pub(in crate::ingest) fn check_growth(&self) -> io::Result<bool> {
        let metadata = match self.path.metadata() {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                return Err(new_change_error("was removed or renamed"));
            }
            outcome => outcome?,
        };
        let len = metadata.len();
        let is_same_file = system::identity(&self.path, &metadata) == self.identity;
        let is_unmodified = len == self.len && metadata.modified()? == self.modified;
        // Some network file systems renumber inodes, so another identity alone does not prove a replacement.
        if is_unmodified && (is_same_file || self.has_same_sample()?) {
            return Ok(false);
        }
        if !is_same_file {
            return Err(new_change_error("was replaced"));
        }
        if len < self.len {
            return Err(new_change_error(format!("shrank from {} to {} bytes", count(self.len), count(len))));
        }
        if len == self.len || !self.has_same_sample()? {
            return Err(new_change_error("was overwritten"));
        }
        if self.growth == GrowthPolicy::Reject {
            return Err(new_change_error("grew"));
        }
        Ok(true)
    }

    /// Fails with [`FileChanged`] if the file has changed at all, for formats that cannot be cut at a line end.
    pub(in crate::ingest) fn ensure_unchanged(&self) -> io::Result<()> {
        if self.check_growth()? { Err(new_change_error("grew")) } else { Ok(()) }
    }

    /// Opens the file, and then checks that the path still names the recorded one.
    pub(in crate::ingest) fn open_file(&self) -> io::Result<File> {
        let file = File::open(&self.path);
        self.check_growth()?;
        file
    }
}

/// Reads the recorded bytes of a file, and at their end checks that it has not changed.
pub(in crate::ingest) struct SnapshotReader {
    file: io::Take<File>,
    snapshot: Arc<FileSnapshot>,
}

impl SnapshotReader {
    pub fn open(snapshot: Arc<FileSnapshot>) -> io::Result<Self> {
        Ok(Self { file: snapshot.open_file()?.take(snapshot.len), snapshot })
    }
}

impl Read for SnapshotReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.file.read(buffer)?;
        if len == 0 && !buffer.is_empty() {
            self.snapshot.check_growth()?;
            if self.file.limit() > 0 {
                return Err(new_change_error("shrank"));
            }
        }
        Ok(len)
    }
}

/// Returns whether an input has grown since its `snapshot`. A pipe has no snapshot, and is always read to its end.
pub(in crate::ingest) fn has_grown(snapshot: Option<&FileSnapshot>) -> io::Result<bool> {
    snapshot.map_or(Ok(false), FileSnapshot::check_growth)
}

/// A decompressed stream that may end inside a member if the file is still being appended to.
pub(in crate::ingest) struct GrowingArchive<R> {
    pub decoder: R,
    pub snapshot: Option<Arc<FileSnapshot>>,
}

impl<R: Read> Read for GrowingArchive<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self.decoder.read(buffer) {
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof && has_grown(self.snapshot.as_deref())? => Ok(0),
            outcome => outcome,
        }
    }
}
