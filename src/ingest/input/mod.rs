//! Opening an input: a file or standard input, perhaps compressed, in some encoding.

pub(super) mod snapshot;

use std::fmt;
use std::fs::File;
use std::io::{self, BufReader, Cursor, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytesBuilder;
use liblzma::stream as xz;
use snapshot::{FileChanged, FileSnapshot, GrowingArchive, GrowthPolicy, SnapshotReader};

use crate::error::{Error, Result};
use crate::store::Stored;

pub(super) type Stream = Box<dyn Read + Send>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Input {
    File(PathBuf),
    Stdin,
    /// The job's [`Frame`](crate::Frame).
    Frame,
    /// A regular file as it was when an import listed its logs.
    #[doc(hidden)]
    Listed(Arc<FileSnapshot>),
}

/// `-` is standard input.
impl<P: Into<PathBuf>> From<P> for Input {
    fn from(path: P) -> Self {
        let path = path.into();
        match path.to_str() {
            Some("-") => Self::Stdin,
            Some(crate::job::FRAME) => Self::Frame,
            _ => Self::File(path),
        }
    }
}

impl fmt::Display for Input {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::File(path) => path.display().fmt(out),
            Self::Listed(snapshot) => snapshot.path.display().fmt(out),
            Self::Stdin => out.write_str("standard input"),
            Self::Frame => out.write_str("the table"),
        }
    }
}

/// The first bytes of a file that identify its container format.
const MAGIC_BYTES: usize = 8;
const ZSTD: &[u8] = b"\x28\xb5\x2f\xfd";
const XZ: &[u8] = b"\xfd7zXZ\0";
pub(super) const PARQUET: &[u8] = b"PAR1";

/// A frame, or the skippable frame that pzstd begins with.
fn is_zstd(start: &[u8]) -> bool {
    start.starts_with(ZSTD) || matches!(start, [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..])
}

/// A block or the end of the stream follows the level, which no text would have.
fn is_bzip2(start: &[u8]) -> bool {
    matches!(start, [b'B', b'Z', b'h', b'1'..=b'9', b'1', b'A', b'Y', ..] | [b'B', b'Z', b'h', _, 0x17, b'r', ..])
}

/// An open input, unpacked if it was compressed.
pub(super) struct Opened {
    /// The first few bytes of `stream`.
    pub start: Vec<u8>,
    pub stream: Stream,
    /// How much has been read from the file itself.
    pub raw_bytes: Arc<AtomicU64>,
    /// A pipe has none.
    pub snapshot: Option<Arc<FileSnapshot>>,
}

impl Input {
    /// Its path, if it is a stored folder and no log.
    pub(crate) fn dataset(&self) -> Option<&Path> {
        if let Self::File(path) = self { Some(path.as_path()).filter(|own| Stored::is_meant_by(own)) } else { None }
    }

    pub(super) fn path(&self) -> Option<&Path> {
        match self {
            Self::File(path) => Some(path),
            Self::Listed(snapshot) => Some(&snapshot.path),
            Self::Stdin | Self::Frame => None,
        }
    }

    /// The snapshot of a listed log that is a regular file.
    pub(super) fn snapshot(&self) -> Option<&FileSnapshot> {
        if let Self::Listed(snapshot) = self { Some(snapshot) } else { None }
    }

    /// The bytes that will be read from a listed log.
    pub(super) fn len(&self) -> Option<u64> {
        self.snapshot().map(|snapshot| snapshot.len)
    }

    /// Returns the snapshot of a listed log, or takes one of any other regular file.
    fn take_snapshot(&self) -> io::Result<Option<Arc<FileSnapshot>>> {
        match self {
            Self::Listed(snapshot) => Ok(Some(snapshot.clone())),
            Self::File(path) => {
                let metadata = path.metadata()?;
                metadata.is_file().then(|| FileSnapshot::new(path, &metadata, GrowthPolicy::Reject)).transpose()
            }
            Self::Stdin | Self::Frame => Ok(None),
        }
    }

    /// What its path says of its content: the endings of its name, and folders such as `country=cz`.
    pub(super) fn telling_parts(&self) -> Vec<String> {
        let Some(path) = self.path() else { return Vec::new() };
        let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        let folders = path.parent().into_iter().flatten().map(|folder| folder.to_string_lossy().into_owned());
        name.split('.').skip(1).map(String::from).chain(folders.filter(|folder| folder.contains('='))).collect()
    }

    /// Whether reading it may hold megabytes at once: a decompressor's window, or Parquet's pages.
    pub(super) fn may_need_room(&self) -> bool {
        let Some(FileSnapshot { magic: start, .. }) = self.snapshot() else { return *self != Self::Frame };
        is_zstd(start) || is_bzip2(start) || start.starts_with(XZ) || start.starts_with(PARQUET)
    }

    /// `window` is the most memory that a decompressor may keep.
    pub(super) fn open(&self, window: usize) -> Result<Opened> {
        let raw_bytes = Arc::new(AtomicU64::new(0));
        let snapshot = self.take_snapshot().map_err(|error| self.unreadable(None, error))?;
        let open = || {
            let raw: Stream = match (&snapshot, self) {
                (Some(snapshot), _) => Box::new(SnapshotReader::open(snapshot.clone())?),
                (None, Self::File(pipe)) => Box::new(File::open(pipe)?),
                (None, Self::Stdin) => Box::new(io::stdin()),
                (None, _) => return Err(io::ErrorKind::NotFound.into()),
            };
            let (magic, raw) = peek(Box::new(Counting(raw, raw_bytes.clone())))?;
            let buffered = |raw| BufReader::with_capacity(32 << 10, raw);
            let decoder: Stream = match magic[..] {
                [0x1f, 0x8b, ..] => Box::new(flate2::bufread::MultiGzDecoder::new(buffered(raw))),
                _ if is_bzip2(&magic) => Box::new(bzip2::bufread::MultiBzDecoder::new(buffered(raw))),
                _ if magic.starts_with(XZ) => {
                    let stream = xz::Stream::new_stream_decoder(window as u64, xz::CONCATENATED)?;
                    Box::new(liblzma::bufread::XzDecoder::new_stream(buffered(raw), stream))
                }
                _ if is_zstd(&magic) => {
                    let mut decoder = zstd::Decoder::with_buffer(buffered(raw))?;
                    decoder.window_log_max(window.ilog2().clamp(21, 31))?;
                    Box::new(decoder)
                }
                _ => return peek(raw),
            };
            peek(Box::new(GrowingArchive { decoder, snapshot: snapshot.clone() }))
        };
        let (start, stream) = open().map_err(|error| self.unreadable(None, error))?;
        Ok(Opened { start, stream, raw_bytes, snapshot })
    }

    pub(super) fn unreadable(&self, line: Option<u64>, error: io::Error) -> Error {
        if let Some(change) = error.get_ref().and_then(|source| source.downcast_ref::<FileChanged>()) {
            return Error::input(self, None, change);
        }
        let problem = match error.kind() {
            io::ErrorKind::NotFound => "there is no such file".into(),
            io::ErrorKind::UnexpectedEof => "the archive is truncated; copy or download it again".into(),
            _ if error.raw_os_error().is_some() => format!("it cannot be read: {error}"),
            _ if error.to_string().contains("memory") => {
                "it was packed with a window too large for this --memory; allow 2.2 times the window and 24 MiB, or unpack it"
                    .into()
            }
            _ => format!("the archive is damaged: {error}"),
        };
        Error::input(self, line, problem)
    }
}

impl Opened {
    /// The text as UTF-8, and whether it was converted. Conversion puts U+FFFD where the bytes made no sense.
    pub fn decoded(self, encoding: Option<&'static Encoding>) -> (Stream, bool) {
        let source = Encoding::for_bom(&self.start).map(|(marked, _)| marked).or(encoding);
        let converts = source.is_some_and(|source| source != encoding_rs::UTF_8);
        let mut decoder = DecodeReaderBytesBuilder::new();
        decoder.encoding(source.filter(|_| converts)).utf8_passthru(true).strip_bom(true);
        (Box::new(decoder.build(self.stream)), converts)
    }
}

/// The first bytes of a stream, and the stream with them still in it.
fn peek(mut stream: Stream) -> io::Result<(Vec<u8>, Stream)> {
    let mut start = Vec::new();
    stream.by_ref().take(MAGIC_BYTES as u64).read_to_end(&mut start)?;
    Ok((start.clone(), Box::new(Cursor::new(start).chain(stream))))
}

struct Counting(Stream, Arc<AtomicU64>);

impl Read for Counting {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.0.read(buffer)?;
        self.1.fetch_add(len as u64, Relaxed);
        Ok(len)
    }
}
