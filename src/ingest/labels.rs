//! Collecting the items' display names, and putting them in the order of the items. An item's first label stands.

use xxhash_rust::xxh3::xxh3_64;

use super::Site;
use super::batch::Batch;
use crate::dataset::names::NameLog;
use crate::error::Result;
use crate::store::Sorter;

/// Labelled items that are remembered, so that a column does not add a label with every row.
const REMEMBERED: usize = 1 << 17;
/// Marks an item's id, where the place of a label might stand.
const IS_ITEM: u64 = 1 << 63;

pub(super) struct LabelLog {
    /// An item, then its label, and so on.
    pub pairs: NameLog,
    recent: Vec<u64>,
}

impl LabelLog {
    pub fn new(pairs: NameLog) -> Self {
        Self { pairs, recent: Vec::new() }
    }

    pub fn add(&mut self, Batch { text, events, .. }: &Batch) -> Result<()> {
        for [item, label] in &events.labels {
            self.recent.resize(REMEMBERED, 0);
            let hash = xxh3_64(item.of(text));
            if std::mem::replace(&mut self.recent[hash as usize % REMEMBERED], hash) != hash {
                self.pairs.push(item.of(text))?;
                self.pairs.push(label.of(text))?;
            }
        }
        Ok(())
    }
}

/// A label for each of `items`, unless none has one. They are joined on disk, by a hash of the name.
pub(super) fn of_items(pairs: &NameLog, items: &NameLog, memory: usize, site: &Site) -> Result<Option<NameLog>> {
    let (folder, job) = (site.folder, site.job);
    let (mut by_name, mut cursor, mut place) =
        (Sorter::new(folder, (memory / 3).max(1 << 20))?, pairs.text().cursor(), 0);
    for _ in 0..pairs.len() / 2 {
        let item = cursor.next_bytes()?;
        place += 2 + item.len() as u64;
        by_name.push([xxh3_64(item), place])?;
        place += 2 + cursor.next_bytes()?.len() as u64;
    }
    cursor = items.text().cursor();
    for id in 0..items.len() {
        by_name.push([xxh3_64(cursor.next_bytes()?), id | IS_ITEM])?;
    }
    drop(cursor);

    let (mut by_id, mut first) = (Sorter::new(folder, (memory / 3).max(1 << 20))?, None);
    by_name.drain(folder, job, |entries| {
        for &[hash, value] in entries {
            match first.filter(|&[own, _]: &[u64; 2]| own == hash) {
                Some([_, place]) if value >= IS_ITEM => by_id.push([value - IS_ITEM, place])?,
                None if value < IS_ITEM => first = Some([hash, value]),
                _ => {}
            }
        }
        Ok(())
    })?;

    let (mut labels, mut label) = (NameLog::new(folder)?, Vec::new());
    let pad = |labels: &mut NameLog, to: u64| (labels.len()..to).try_for_each(|_| labels.push(b""));
    by_id.drain(folder, job, |entries| {
        entries.iter().try_for_each(|&[id, place]| {
            pairs.read_at(place, &mut label)?;
            pad(&mut labels, id).and_then(|()| labels.push(&label))
        })
    })?;
    if labels.len() == 0 {
        return Ok(None);
    }
    pad(&mut labels, items.len()).map(|()| Some(labels))
}
