//! Display names of items.

use std::borrow::Cow;

use super::{Cached, Names};
use crate::error::Result;
use crate::store::Stored;

/// A name table beside that of the items, in which an item with no label has an empty name.
pub struct Labels(Option<Names>);

impl Labels {
    pub(crate) fn open(stored: &Stored) -> Result<Self> {
        stored.optional_file("labels").map(Names::open).transpose().map(Self)
    }

    pub fn table(&self) -> Option<&Names> {
        self.0.as_ref()
    }

    /// The id of the item with this name, or else this label.
    pub fn find(&self, items: &Names, name: &str) -> Result<Option<u32>> {
        match (items.find(name)?, self.table()) {
            (None, Some(labels)) if !name.is_empty() => labels.find(name),
            (found, _) => Ok(found),
        }
    }

    /// The same, or else a refusal that begins with `lack`, and offers close names and labels.
    pub fn require(&self, items: &Names, name: &str, lack: &str) -> Result<u32> {
        self.find(items, name)?
            .map_or_else(|| Err(super::close::refusal([items].into_iter().chain(self.table()), name, lack)?), Ok)
    }

    /// For looking up items by the million: holds up to `memory` of the first names, and as much of their labels.
    pub(crate) fn most_visited<'a>(&'a self, items: &'a Names, memory: usize) -> Result<CachedItems<'a>> {
        let labels = self.table().map(|labels| labels.most_visited(memory)).transpose()?;
        Ok(CachedItems { names: items.most_visited(memory)?, labels })
    }

    pub fn get(&self, item: u32) -> Result<Option<String>> {
        Ok(self.table().map(|labels| labels.get(item)).transpose()?.filter(|label| !label.is_empty()))
    }

    /// What a person should read for one of `items`.
    pub fn or_name(&self, items: &Names, item: u32) -> Result<String> {
        self.get(item)?.map_or_else(|| items.get(item), Ok)
    }
}

pub(crate) struct CachedItems<'a> {
    pub names: Cached<'a>,
    labels: Option<Cached<'a>>,
}

impl CachedItems<'_> {
    pub fn label(&self, item: u32) -> Result<Option<Cow<'_, str>>> {
        Ok(self.labels.as_ref().map(|labels| labels.get(item)).transpose()?.filter(|label| !label.is_empty()))
    }

    /// An item's label, or else its name.
    pub fn shown(&self, item: u32) -> Result<Cow<'_, str>> {
        self.label(item)?.map_or_else(|| self.names.get(item), Ok)
    }
}
