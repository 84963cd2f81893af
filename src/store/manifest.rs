//! The JSON files that say what a folder holds. Each ends with a checksum of the rest.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use xxhash_rust::xxh3::xxh3_64;

use super::sealed::Seal;
use super::{FORMAT_VERSION, disk};
use crate::error::{Error, IoContext, Result};

pub(super) const MANIFEST: &str = "manifest.json";
/// Begins the roles of files that are added to a finished result, and leave it up to date.
const NOTE: &str = "note_";
/// The annotation that holds the part of the privacy policy that the summary does not.
pub(crate) const PRIVACY_ANNOTATION: &str = "privacy";
/// The annotation that marks which users of the previous model a comparison must not name.
pub(crate) const WITHHELD_USERS_ANNOTATION: &str = "privacy_withheld_users";

/// What a folder is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Dataset,
    Model,
    /// Files for other programs, from `export` or `run`.
    Output,
}

impl Kind {
    const ALL: [Self; 3] = [Self::Dataset, Self::Model, Self::Output];

    /// The hidden file that shows a folder to be ours, even before it has a manifest.
    pub(super) fn marker(self) -> String {
        format!(".segmill-{self}")
    }

    /// The kind of a folder that segmill wrote, or is writing.
    pub(crate) fn of_folder(path: &Path) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| path.join(kind.marker()).exists())
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(["dataset", "model", "output"][*self as usize])
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Manifest {
    pub kind: Kind,
    /// As text: the summary of thousands of segments would take ten times as much as a tree.
    pub summary: Box<RawValue>,
    pub files: BTreeMap<String, Seal>,
}

impl Manifest {
    /// Changes whenever any byte of the folder does, but for its notes.
    pub fn identity(&self) -> u64 {
        let mut result = self.clone();
        result.files.retain(|role, _| !role.starts_with(NOTE));
        xxh3_64(&encode(&result))
    }
}

pub(crate) fn note_role(name: &str) -> String {
    format!("{NOTE}{name}")
}

/// Whether `file_key` is an annotation that restricts what may be shown, and so changes no computed result.
pub(crate) fn is_privacy_file_key(file_key: &str) -> bool {
    file_key.strip_prefix(NOTE).is_some_and(|name| name.starts_with(PRIVACY_ANNOTATION))
}

/// Named by content, so that a new result never overwrites a file that the old manifest needs.
pub(super) fn file_name(role: &str, seal: Seal) -> String {
    format!("{role}-{:016x}.bin", seal.digest)
}

pub(super) fn is_file_name(name: &str) -> bool {
    let digest = name.strip_suffix(".bin").and_then(|stem| stem.rsplit_once('-')).map(|(_, digest)| digest);
    digest.is_some_and(|digest| digest.len() == 16 && digest.bytes().all(|digit| digit.is_ascii_hexdigit()))
}

fn ending(body: &[u8]) -> String {
    format!(",\n  \"checksum\": \"{:016x}\"\n}}\n", xxh3_64(body))
}

pub(super) fn encode(content: &impl Serialize) -> Vec<u8> {
    #[derive(Serialize)]
    struct Versioned<T> {
        segmill_format: u32,
        #[serde(flatten)]
        content: T,
    }
    let versioned = Versioned { segmill_format: FORMAT_VERSION, content };
    let mut text = serde_json::to_vec_pretty(&versioned).expect("a struct with text keys is valid JSON");
    text.truncate(text.len() - "\n}".len());
    text.extend(ending(&text).bytes());
    text
}

pub(super) fn read<T: DeserializeOwned>(path: &Path) -> Result<T> {
    decode(&std::fs::read(path).doing("read", path)?, path)
}

pub(super) fn read_if_exists<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    disk::read_if_exists(path)?.map(|text| decode(&text, path)).transpose()
}

/// Checks the version and the checksum of `text`, the content of the file at `path`, and parses it.
pub(super) fn decode<T: DeserializeOwned>(text: &[u8], path: &Path) -> Result<T> {
    #[derive(Deserialize)]
    struct Version {
        segmill_format: Option<u64>,
    }
    let version: Version = serde_json::from_slice(text).map_err(|error| Error::damaged(path, error))?;
    if let Some(found) = version.segmill_format.filter(|&found| found > FORMAT_VERSION.into()) {
        return Err(Error::NewerFormat { path: path.to_owned(), found: found as u32, known: FORMAT_VERSION });
    }
    let (body, end) = text.split_at(text.len().saturating_sub(ending(b"").len()));
    if end != ending(body).as_bytes() {
        return Err(Error::damaged(path, "it fails its checksum"));
    }
    serde_json::from_slice(text).map_err(|error| Error::damaged(path, error))
}

/// Digests are text, since many JSON readers round numbers above 2^53.
pub(super) mod hex {
    use serde::{Deserialize, Deserializer, Serializer, de::Error};

    pub fn serialize<S: Serializer>(number: &u64, out: S) -> Result<S::Ok, S::Error> {
        out.collect_str(&format_args!("{number:016x}"))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(input: D) -> Result<u64, D::Error> {
        u64::from_str_radix(&String::deserialize(input)?, 16).map_err(D::Error::custom)
    }
}
