//! Topics that the user has named, each by some of its items.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use serde::Serialize;

use super::profile::FLOOR;
use crate::dataset::Dataset;
use crate::error::{Error, Result};
use crate::ingest::side;
use crate::job::Job;
use crate::kernel::row;
use crate::model::sweeps::{Block, Layout};
use crate::text::{count, counted, printable, quoted};

const LARGEST_FILE: usize = 1 << 20;
const ITEM_HEADERS: [&str; 10] = ["item", "anchor", "site", "domain", "url", "page", "product", "sku", "word", "query"];
/// An item with fewer visitors than this, or with more than half the users, cannot show what a topic is.
const LEAST_VISITORS: u32 = 10;

/// Topic t is `names[t]`. The other topics follow them.
#[derive(Default, Serialize)]
pub(super) struct Anchors {
    pub names: Vec<String>,
    /// Each item with its topic, by item.
    pub items: Vec<(usize, usize)>,
    /// For each of the next topics, the items that it starts from, with their weights. They are free to leave it.
    #[serde(skip)]
    pub seeds: Vec<Vec<(u32, f32)>>,
}

/// An item of the file, with its topic's name.
pub(super) struct Entry {
    line: u64,
    name: String,
    item: String,
    /// With both of these, it may be a title.
    is_alone_at_top: bool,
    is_above_names: bool,
}

fn fault(path: &Path, line: Option<u64>, problem: impl ToString) -> Error {
    Error::input(path.display(), line, problem)
}

/// A row is a name and then its items, or else one item, which names its own topic.
pub(super) fn read(path: &Path, job: &Job) -> Result<Vec<Entry>> {
    let (mut entries, mut bytes) = (Vec::<Entry>::new(), 0);
    side::rows(&path.into(), is_item_header, &Default::default(), job, |header, row| {
        let (fields, is_first) = (row.filled(), bytes == 0);
        bytes += row.whole.len() + 1;
        if bytes >= LARGEST_FILE {
            return Err(fault(path, None, "a file of anchors must be under 1 MiB"));
        }
        let is_alone = fields.clone().count() == 1;
        let is_item = |&(column, _): &(usize, &str)| match header {
            Some(header) => header.fields.get(column).is_none_or(|title| title.is_empty() || is_item_header(title)),
            None => is_alone || fields.clone().next().is_some_and(|(first, _)| column > first),
        };
        if let Some(first) = entries.first_mut().filter(|_| !is_alone) {
            first.is_above_names = true;
        }
        let name = fields.clone().find(|field| !is_item(field));
        entries.extend(fields.clone().filter(is_item).map(|(_, item)| {
            let name = printable(name.map_or(item, |(_, name)| name), 120);
            Entry {
                line: row.line,
                name,
                item: item.into(),
                is_alone_at_top: is_first && is_alone && header.is_none(),
                is_above_names: false,
            }
        }));
        Ok(())
    })?;
    if entries.is_empty() { Err(fault(path, None, "it names no item")) } else { Ok(entries) }
}

/// Such as `site`, `Item 2` or `anchors`. A topic may well be called `Books` or `Games`.
fn is_item_header(field: &str) -> bool {
    let stem = field.to_lowercase();
    ITEM_HEADERS.contains(&stem.trim_end_matches(|last: char| last == 's' || last == ' ' || last.is_ascii_digit()))
}

impl Anchors {
    /// Finds the items of a file in a dataset, which may be a reduction of `everyone`.
    pub fn read(path: &Path, dataset: &Dataset, everyone: Option<&Dataset>, job: &Job) -> Result<Self> {
        let (visitors, mut names) = (dataset.visitors()?, Vec::new());
        let (mut topics, mut by_name) = (BTreeMap::new(), HashMap::new());
        for Entry { line, name, item, is_alone_at_top, is_above_names } in read(path, job)? {
            let shown = quoted(item.as_bytes());
            let refuse = |problem: &str| Err(fault(path, Some(line), format!("the item {shown} {problem}")));
            let Some(id) = dataset.labels.find(&dataset.items, &item)?.filter(|&id| visitors[id as usize] > 0) else {
                match everyone.map(|everyone| everyone.items.find(&item)).transpose()? {
                    Some(Some(_)) => return refuse("was reduced away; choose another, or pass --preset none"),
                    _ if is_alone_at_top && is_above_names => continue,
                    _ => return refuse("is not in the data being fitted; a header must have a column called \"item\""),
                }
            };
            let own = visitors[id as usize];
            if own < LEAST_VISITORS || u64::from(own) > dataset.shape().users / 2 {
                let (own, all) = (count(own.into()), counted(dataset.shape().users, "user"));
                job.watch.note(&format!(
                    "Warning: {own} of {all} visit the anchor {shown}, so its topic may be about anything."
                ));
            }
            let topic = *by_name.entry(name.to_lowercase()).or_insert_with(|| {
                names.push(name);
                names.len() - 1
            });
            if topics.insert(id as usize, topic).is_some_and(|earlier| earlier != topic) {
                return refuse("is given to two topics");
            }
        }
        Ok(Self { names, items: topics.into_iter().collect(), seeds: Vec::new() })
    }

    /// The topics whose start is given. They come first.
    pub fn given(&self) -> usize {
        self.names.len() + self.seeds.len()
    }

    /// Those among a range of items.
    pub fn among(&self, items: std::ops::Range<usize>) -> &[(usize, usize)] {
        let before = |limit: usize| self.items.partition_point(|&(item, _)| item < limit);
        &self.items[before(items.start)..before(items.end)]
    }

    /// Gives all of each anchor's weight to its topic.
    pub fn pin(&self, block: &mut Block, layout: &Layout) {
        for &(item, topic) in self.among(block.first_item..block.first_item + block.rows.len() / layout.stride) {
            let row = &mut block.rows[(item - block.first_item) * layout.stride..][..layout.stride];
            let total = row::total(row);
            row[..layout.columns].fill(FLOOR * total);
            row[topic] = total;
        }
    }
}
