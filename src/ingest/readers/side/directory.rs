//! A directory that gives items categories: a table, a folder of UT1 lists, or a DMOZ or Curlie dump.

use std::io::BufReader;
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;
use quick_xml::events::Event;

use super::{about_items, files_below, rows, start_of};
use crate::error::{Error, IoContext, Result};
use crate::ingest::rows::Missing;
use crate::ingest::{Input, Settings};
use crate::job::Job;

const COLUMNS: [&str; 12] = [
    "category",
    "categories",
    "category_name",
    "genre",
    "genres",
    "topic",
    "class",
    "type",
    "section",
    "tag",
    "tags",
    "department",
];

/// Is given an item, a site or a page, and one of its categories.
type Visit<'a> = &'a mut dyn FnMut(&str, &str) -> Result<()>;

pub(crate) fn directory(path: &Path, settings: &Settings, job: &Job, visit: Visit) -> Result<()> {
    if path.is_dir() {
        return lists(path, settings, job, visit);
    }
    let (input, start, missing) = (&Input::File(path.into()), start_of(path, job)?, Missing::new(&[]));
    let start = start.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&start);
    if start.starts_with(b"<?xml") || start.starts_with(b"<RDF") {
        return dump(input, job, visit);
    }
    about_items(input, &COLUMNS, settings, job, |item, fields| {
        let Some(field) = fields.first() else {
            return Ok(());
        };
        // Shops' feeds have it, and its end would part two categories.
        let field = field.replace("&amp;", "&");
        let mut categories = field.split(['|', ';']).map(str::trim).filter(|own| !missing.value(own.as_bytes()));
        categories.try_for_each(|category| visit(item, category))
    })
}

/// A folder for each category, which holds `domains` and perhaps `urls`.
fn lists(folder: &Path, settings: &Settings, job: &Job, visit: Visit) -> Result<()> {
    // The archive unpacks into such a folder.
    let inner = folder.join("blacklists");
    let (root, mut has_lists) = (if inner.is_dir() { &inner } else { folder }, false);
    let own_name =
        root.canonicalize().doing("resolve", root)?.file_name().map(|name| name.to_string_lossy().into_owned());
    files_below(root, job, |path, below| {
        let (category, name) = below.rsplit_once('/').unwrap_or((own_name.as_deref().unwrap_or_default(), below));
        if !matches!(name.strip_suffix(".gz").unwrap_or(name), "domains" | "urls") {
            return Ok(());
        }
        has_lists = true;
        rows(&Input::File(path), |_| false, settings, job, |_, row| visit(&row.whole, category))
    })?;
    let problem = "this folder has no lists such as sports/domains; a table or an RDF dump is named by its file";
    has_lists.then_some(()).ok_or_else(|| Error::input(folder.display(), None, problem))
}

/// `Top/World/Deutsch/Sport` is `Sport`: the language is no interest.
fn below_top(topic: &str) -> &str {
    let topic = topic.trim().strip_prefix("Top/").unwrap_or(topic);
    topic.strip_prefix("World/").and_then(|rest| Some(rest.split_once('/')?.1)).unwrap_or(topic)
}

/// Each `<ExternalPage about="…">` has a `<topic>`.
fn dump(input: &Input, job: &Job, visit: Visit) -> Result<()> {
    // Real dumps have stray bytes and ampersands.
    let stream = input.open(job.memory.spare() / 2)?.stream;
    let text = DecodeReaderBytesBuilder::new().encoding(Some(encoding_rs::UTF_8)).strip_bom(true).build(stream);
    let mut reader = quick_xml::Reader::from_reader(BufReader::with_capacity(64 << 10, text));
    reader.config_mut().allow_dangling_amp = true;
    let (mut buffer, mut page, mut topic, mut has_pages) = (Vec::new(), String::new(), None::<String>, false);
    let unescaped = |text: &str| quick_xml::escape::unescape(text).map_or_else(|_| text.into(), String::from);
    loop {
        buffer.clear();
        let broken = |error| Error::input(input, None, format!("the XML is broken or cut short: {error}"));
        match (reader.read_event_into(&mut buffer).map_err(broken)?, &mut topic) {
            (Event::Start(tag), _) if tag.name().0 == "ExternalPage" => {
                page = tag.try_get_attribute("about").ok().flatten().map_or(String::new(), |own| unescaped(&own.value));
                has_pages = true;
            }
            (Event::Start(tag), _) if tag.name().0 == "topic" => topic = Some(String::new()),
            (Event::Text(text), Some(topic)) => topic.push_str(&text),
            (Event::GeneralRef(name), Some(topic)) => topic.push_str(&unescaped(&format!("&{};", &*name))),
            (Event::End(_), Some(own)) => {
                visit(&page, below_top(own)).and_then(|()| job.stop_if_asked())?;
                topic = None;
            }
            (Event::Eof, _) if has_pages => return Ok(()),
            (Event::Eof, _) => {
                return Err(Error::input(input, None, "this dump lists no pages; they are in content.rdf.u8"));
            }
            _ => {}
        }
    }
}
