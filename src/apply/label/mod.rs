//! Describing and naming a model's segments, from a directory, from pages, from users' attributes, and as the user says.

mod attributes;
mod categories;
mod given;
mod scores;
mod vocabulary;
mod words;

use std::path::{Path, PathBuf};

pub use categories::excluded;
use serde::Serialize;

use crate::error::{Error, Result};
use crate::ingest::{self, Decimal, ItemIndex, StopWords};
use crate::job::Job;
use crate::model::Model;
use crate::model::description::{ATTRIBUTES, CATEGORIES, WORDS};
use crate::model::naming::{NAMES, Naming};
use crate::store::{Folder, Kind, MIB, shed_memory};
use crate::text::quoted;

/// What reading takes besides an index of names: a decompressor, a sort's buffers, a first vocabulary, and the segments.
const READING_MEMORY: usize = 12 * MIB;

#[derive(Clone, Debug, PartialEq, Serialize, clap::Args)]
#[command(about = None, long_about = None)]
#[group(id = "labelling")]
pub struct Settings {
    /// The items' categories: a table of item and category, a folder of UT1 lists, or a DMOZ or Curlie dump
    #[arg(long, value_name = "FILE")]
    #[serde(serialize_with = "crate::text::lossy::serialize_optional_path")]
    pub categories: Option<PathBuf>,
    /// Roll categories up to this many levels
    #[arg(long, value_name = "N", default_value_t = 3, requires = "categories")]
    pub category_depth: u8,
    /// The items' pages: tables of item and text, folders of HTML files, or WARC archives
    #[arg(long, value_name = "FILE", num_args = 1..)]
    #[serde(serialize_with = "crate::text::lossy::serialize_paths")]
    pub pages: Vec<PathBuf>,
    /// Drop the words that are spread over the topics more evenly than this, from 0 to 1
    #[arg(long, value_name = "X", default_value_t = 0.9, requires = "pages")]
    pub max_entropy: f32,
    /// Your own names: a table of segment and name
    #[arg(long, value_name = "FILE")]
    #[serde(serialize_with = "crate::text::lossy::serialize_optional_path")]
    pub names: Option<PathBuf>,
    /// What you know of the users: a table with a user column, and such others as revenue or country
    #[arg(long, value_name = "FILE")]
    #[serde(serialize_with = "crate::text::lossy::serialize_optional_path")]
    pub attributes: Option<PathBuf>,
}

impl Default for Settings {
    fn default() -> Self {
        Self { categories: None, category_depth: 3, pages: Vec::new(), max_entropy: 0.9, names: None, attributes: None }
    }
}

impl Settings {
    fn files(&self) -> impl Iterator<Item = &PathBuf> {
        [&self.categories, &self.names, &self.attributes].into_iter().flatten().chain(&self.pages)
    }

    /// Whether there is nothing to label with.
    pub fn is_empty(&self) -> bool {
        self.files().next().is_none()
    }

    pub(crate) fn check(&self) -> Result<()> {
        if let Some(path) = self.files().find(|path| !path.exists()) {
            return Err(Error::input(path.display(), None, "there is no such file"));
        }
        let problem = match self {
            Self { category_depth: 0, .. } => "--category-depth must be at least 1",
            _ if !(0.0..=1.0).contains(&self.max_entropy) => "--max-entropy must be from 0 to 1",
            _ => return Ok(()),
        };
        Err(Error::Invalid(problem.into()))
    }
}

/// How those files are read. A run reads them as it does its log.
#[derive(Clone, Debug, Default, clap::Args)]
#[command(about = None, long_about = None)]
pub struct Reading {
    /// The language of the pages, for stop words and stems, or `none` [default: the model's, or en]
    #[arg(long, value_name = "CODE")]
    pub language: Option<String>,
    /// The text encoding of the tables, such as windows-1252 [default: UTF-8, or what a byte-order mark says]
    #[arg(long, value_name = "NAME")]
    pub encoding: Option<String>,
    /// The decimal mark of the attributes
    #[arg(long, value_name = "MARK", ignore_case = true)]
    pub decimal: Option<Decimal>,
    /// The key that the model's users were pseudonymised with, so that the attributes can have their real ids
    #[arg(long, alias = "pseudonymize", value_name = "KEYFILE")]
    pub pseudonymise: Option<PathBuf>,
}

impl From<Reading> for ingest::Settings {
    fn from(Reading { language, encoding, decimal, pseudonymise }: Reading) -> Self {
        Self { language, encoding, decimal, pseudonymise, ..Self::default() }
    }
}

/// How much of the model a directory, or the pages, speak of.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Coverage {
    /// The entries, or the pages, that were read.
    pub read: u64,
    pub items: u64,
    /// The share of all the topics' weight that is on those items.
    pub share: f64,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Findings {
    pub categories: Option<Coverage>,
    pub pages: Option<Coverage>,
    /// The users with a segment that the attributes have a row for.
    pub users_with_attributes: Option<u64>,
}

/// What the steps work with.
struct Task<'a> {
    model: &'a Model,
    settings: &'a Settings,
    reading: &'a ingest::Settings,
    folder: &'a Folder,
    job: &'a Job<'a>,
}

impl Task<'_> {
    /// With the memory that it leaves for a sort, and for a vocabulary.
    fn item_index(&self) -> Result<(ItemIndex, [usize; 2])> {
        let Self { model, job, .. } = self;
        shed_memory();
        let index = ItemIndex::new((&model.items, &model.labels, &model.summary().cleaning), READING_MEMORY, job)?;
        let room = job.memory.spare() - index.memory() - READING_MEMORY / 2;
        Ok((index, [room / 3, room - room / 3]))
    }

    /// Refuses a file that speaks of no item.
    fn unmatched(&self, path: &Path, example: Option<String>) -> Error {
        let ours = self.model.items.get(0).map(|name| quoted(name.as_bytes())).unwrap_or_default();
        let problem = match example {
            Some(theirs) => format!(
                "it has none of the model's items: it has {}, and they are like {ours}",
                quoted(theirs.as_bytes())
            ),
            None => "it has no rows of an item and something about it".into(),
        };
        Error::input(path.display(), None, problem)
    }
}

/// Labels the model at `path` in place. What the settings do not mention stays as it was.
pub fn label(path: &Path, settings: &Settings, reading: &ingest::Settings, job: &Job) -> Result<(Model, Findings)> {
    settings.check()?;
    reading.language.iter().try_for_each(|language| StopWords::of(&language.to_lowercase()).map(drop))?;
    let folder = &Folder::claim(Model::open(path)?.stored().path(), Kind::Model)?;
    // Opened again, now that no other writer can replace it.
    let model = &Model::open(folder.path())?;
    model.expect_segments()?;
    let task = &Task { model, settings, reading, folder, job };
    let (mut given, mut notes, mut findings) = (Naming::read(model.stored())?.given, Vec::new(), Findings::default());
    if let Some(path) = &settings.names {
        given::read(path, &mut given, task)?;
    }
    if let Some(path) = &settings.attributes {
        let (note, users) = attributes::describe(path, task)?;
        notes.push((ATTRIBUTES, note));
        findings.users_with_attributes = Some(users);
    }
    if let Some(path) = &settings.categories {
        let (note, coverage) = categories::describe(path, task)?;
        notes.push((CATEGORIES, note));
        findings.categories = Some(coverage);
    }
    if !settings.pages.is_empty() {
        let (note, coverage) = words::describe(task)?;
        notes.push((WORDS, note));
        findings.pages = Some(coverage);
    }
    let names = model.compose_names(&given, |segment| model.description_with(&notes, segment), 0)?;
    let names = names.into_iter().map(|name| name.text).collect();
    notes.push((NAMES, folder.draft_of_json(&Naming { given, names })?));
    let labelled = Model::from_stored(folder.annotate(model.stored(), &notes)?)?;
    job.watch.rest();
    Ok((labelled, findings))
}
