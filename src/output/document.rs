//! A report or a map, as a file that the user names.

use std::io::{BufWriter, Read, Write};
use std::path::Path;

use crate::error::{Error, IoContext, Result};
use crate::store::disk;

/// Stands near the start of each, so that one is replaced and nothing else is.
const SIGNATURE: &str = "<!-- made by segmill -->";

pub(super) fn refuse_if_foreign(path: &Path) -> Result<()> {
    let mut start = Vec::new();
    let is_read =
        path.is_file() && std::fs::File::open(path).and_then(|file| file.take(512).read_to_end(&mut start)).is_ok();
    if !path.exists() || (is_read && (start.is_empty() || String::from_utf8_lossy(&start).contains(SIGNATURE))) {
        return Ok(());
    }
    let what = if path.is_dir() {
        "is a folder; name a file in it"
    } else {
        "is no report or map of segmill's; move it, or choose another name"
    };
    Err(Error::Invalid(format!("{} {what}", path.display())))
}

pub(super) fn save(path: &Path, document: &impl askama::Template) -> Result<()> {
    refuse_if_foreign(path)?;
    disk::replace_file(path, |file| {
        let mut out = BufWriter::with_capacity(64 << 10, file);
        askama::Template::write_into(document, &mut out).and_then(|()| out.flush()).doing("write", path)
    })
}
