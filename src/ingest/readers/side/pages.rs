//! The items' pages: a table of item and text, HTML files, or WARC archives.

use std::io::Read;
use std::path::Path;
use std::sync::LazyLock;

use encoding_rs::Encoding;

use super::{about_items, files_below, html, start_of, warc};
use crate::error::{Error, Result};
use crate::ingest::{Input, Settings};
use crate::job::Job;

/// What follows so many bytes of a page is not read.
pub(crate) const LONGEST_PAGE: usize = 512 << 10;
const COLUMNS: [&str; 9] = ["title", "text", "description", "content", "body", "keywords", "summary", "label", "html"];
const HTML_ENDINGS: [&str; 3] = [".html", ".htm", ".xhtml"];

static CHARSET: LazyLock<regex::bytes::Regex> =
    LazyLock::new(|| regex::bytes::Regex::new(r#"(?i-u)charset\s*=\s*["']?([\w-]+)"#).expect("it is valid"));

pub(crate) enum Page {
    Text(String),
    /// With the `Content-Type` that it was sent under, if any.
    Html(Vec<u8>, Vec<u8>),
}

impl Page {
    pub fn len(&self) -> usize {
        match self {
            Self::Text(text) => text.len(),
            Self::Html(bytes, _) => bytes.len(),
        }
    }

    pub fn into_text(self) -> String {
        match self {
            Self::Text(text) if text.contains("</") => html::visible_text(&text),
            Self::Text(text) => text,
            Self::Html(bytes, content_type) => {
                let declared = [&content_type, &bytes[..bytes.len().min(1024)]]
                    .into_iter()
                    .find_map(|text| Encoding::for_label(&CHARSET.captures(text)?[1]));
                html::visible_text(&declared.map_or(encoding_rs::UTF_8, Encoding::output_encoding).decode(&bytes).0)
            }
        }
    }
}

/// Is given the names that a page's item may have, likeliest first, and a way to read the page if it is wanted.
pub(super) type Visit<'a> = &'a mut dyn FnMut(&[&str], &mut dyn FnMut() -> Result<Page>) -> Result<()>;

pub(crate) fn pages(path: &Path, settings: &Settings, job: &Job, visit: Visit) -> Result<()> {
    let input = &Input::File(path.into());
    if path.is_dir() {
        let mut has_pages = false;
        files_below(path, job, |file, below| {
            has_pages |= page_or_archive(&file, below, job, visit)?;
            Ok(())
        })?;
        return has_pages
            .then_some(())
            .ok_or_else(|| Error::input(input, None, "this folder has no HTML or WARC file"));
    }
    if page_or_archive(path, &path.file_name().unwrap_or_default().to_string_lossy(), job, visit)? {
        return Ok(());
    }
    about_items(input, &COLUMNS, settings, job, |item, fields| visit(&[item], &mut || Ok(Page::Text(fields.join(" ")))))
}

/// Returns whether the file is either.
fn page_or_archive(path: &Path, name: &str, job: &Job, visit: Visit) -> Result<bool> {
    let (input, start) = (&Input::File(path.into()), start_of(path, job)?.to_ascii_lowercase());
    if start.starts_with(b"warc/") {
        return warc::pages(input, job, visit).map(|()| true);
    }
    let name = name.strip_suffix(".gz").unwrap_or(name);
    let stem = HTML_ENDINGS
        .iter()
        .find(|own| name.to_ascii_lowercase().ends_with(*own))
        .map(|own| &name[..name.len() - own.len()]);
    if stem.is_none() && !start.starts_with(b"<!doctyp") && !start.starts_with(b"<html") {
        return Ok(false);
    }
    // A mirror has `site/a/index.html`, and a script may have saved `site.html` or an escaped URL.
    let stem = stem.unwrap_or(name);
    let place = stem.strip_suffix("/index").unwrap_or(if stem == "index" { "" } else { stem });
    let plain = [name, place, &percent_encoding::percent_decode_str(stem).decode_utf8_lossy()].map(String::from);
    let names: Vec<_> =
        plain.iter().flat_map(|own| [own.clone(), format!("/{own}"), format!("http://{own}")]).collect();
    let mut read = || {
        let mut bytes = Vec::new();
        let outcome = input.open(job.memory.spare() / 2)?.stream.take(LONGEST_PAGE as u64).read_to_end(&mut bytes);
        outcome.map(|_| Page::Html(bytes, Vec::new())).map_err(|error| input.unreadable(None, error))
    };
    visit(&names.iter().map(String::as_str).collect::<Vec<_>>(), &mut read).map(|()| true)
}
