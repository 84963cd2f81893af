//! What Unix and Windows do differently with files.

pub(crate) use own::*;

#[cfg(unix)]
mod own {
    use std::fs::{File, Metadata, Permissions};
    use std::io;
    pub use std::os::unix::fs::FileExt;
    use std::os::unix::fs::{MetadataExt, PermissionsExt};
    use std::path::{Path, PathBuf};

    /// The same for every name of one file.
    pub fn identity(_: &Path, about: &Metadata) -> (u64, u64) {
        (about.dev(), about.ino())
    }

    /// The time of change catches a copy that kept the old time of modification.
    pub fn stamp(about: &Metadata) -> impl std::fmt::Debug + use<> {
        (about.ino(), about.len(), [about.mtime(), about.mtime_nsec(), about.ctime(), about.ctime_nsec()])
    }

    /// A file system that cannot sync a directory reports EINVAL or ENOTSUP, and offers no other way to do so.
    pub fn sync_folder(path: &Path) -> io::Result<()> {
        match File::open(path)?.sync_all() {
            Err(error) if matches!(error.kind(), io::ErrorKind::InvalidInput | io::ErrorKind::Unsupported) => Ok(()),
            result => result,
        }
    }

    pub fn temporary_with<'a>(mode: u32) -> tempfile::Builder<'a, 'a> {
        let mut builder = tempfile::Builder::new();
        builder.permissions(Permissions::from_mode(mode));
        builder
    }

    /// /tmp may be memory.
    pub fn working_place() -> PathBuf {
        std::env::var_os("TMPDIR").map_or("/var/tmp".into(), PathBuf::from)
    }
}

#[cfg(windows)]
mod own {
    use std::fs::{File, Metadata};
    use std::io::{self, ErrorKind};
    use std::os::windows::fs::{FileExt as _, MetadataExt};
    use std::path::{Path, PathBuf};

    pub trait FileExt {
        fn read_at(&self, bytes: &mut [u8], offset: u64) -> io::Result<usize>;
        fn write_all_at(&self, bytes: &[u8], offset: u64) -> io::Result<()>;

        fn read_exact_at(&self, bytes: &mut [u8], offset: u64) -> io::Result<()> {
            until_done(bytes.len(), ErrorKind::UnexpectedEof, |at| self.read_at(&mut bytes[at..], offset + at as u64))
        }
    }

    impl FileExt for File {
        fn read_at(&self, bytes: &mut [u8], offset: u64) -> io::Result<usize> {
            self.seek_read(bytes, offset)
        }

        fn write_all_at(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
            until_done(bytes.len(), ErrorKind::WriteZero, |at| self.seek_write(&bytes[at..], offset + at as u64))
        }
    }

    fn until_done(len: usize, stuck: ErrorKind, mut step: impl FnMut(usize) -> io::Result<usize>) -> io::Result<()> {
        let mut done = 0;
        while done < len {
            done += Some(step(done)?).filter(|&more| more > 0).ok_or(stuck)?;
        }
        Ok(())
    }

    pub fn identity(path: &Path, _: &Metadata) -> (u64, u64) {
        let whole = path.canonicalize().unwrap_or_else(|_| path.into());
        (0, xxhash_rust::xxh3::xxh3_64(whole.as_os_str().as_encoded_bytes()))
    }

    pub fn stamp(about: &Metadata) -> impl std::fmt::Debug + use<> {
        (about.len(), about.last_write_time(), about.creation_time())
    }

    /// NTFS keeps a journal of names, and the standard library cannot open a folder to sync it.
    pub fn sync_folder(_: &Path) -> io::Result<()> {
        Ok(())
    }

    pub fn temporary_with<'a>(_mode: u32) -> tempfile::Builder<'a, 'a> {
        tempfile::Builder::new()
    }

    pub fn working_place() -> PathBuf {
        std::env::temp_dir()
    }
}
