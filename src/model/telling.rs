//! The items that set a topic apart.
//!
//! An item's lift is how many times likelier it is in the topic than overall. Ranking by probability would list the
//! items that everybody visits, and ranking by lift the ones that almost nobody does. So items are ranked by
//! probability · (lift − 1), their part of the χ² distance of the topic from the whole.

use super::Table;
use crate::error::Result;
use crate::job::Job;
use crate::store::{Draft, Source};

/// Items kept for each topic.
pub const TELLING_ITEMS: usize = 50;
/// Added to every lift, so that a topic which is like the whole still lists its likeliest items.
const ALLOWANCE: f32 = 1e-3;

#[repr(C)]
#[derive(Clone, Copy, Debug, bytemuck::Pod, bytemuck::Zeroable)]
pub struct TellingItem {
    pub item: u32,
    /// P(item | topic). It is 0 where a stored list is padded.
    pub probability: f32,
    pub lift: f32,
}

fn score(probability: f32, lift: f32) -> f32 {
    probability * (lift - (1.0 - ALLOWANCE))
}

impl TellingItem {
    /// How much it sets its topic apart.
    pub(super) fn score(self) -> f32 {
        score(self.probability, self.lift)
    }
}

/// Finds them, by column, in a stored table of the topics' weights for each item.
pub(super) fn find(topics: &Table<impl Source>, totals: &[f64], job: &Job) -> Result<Vec<Vec<TellingItem>>> {
    let (scales, total): (Vec<_>, f64) =
        (totals.iter().map(|total| total.recip() as f32).collect(), totals.iter().sum());
    let mut lists = vec![Vec::new(); totals.len()];
    // The score that an item must beat.
    let mut bars = vec![0.0; totals.len()];
    let prune = |list: &mut Vec<TellingItem>| {
        list.sort_by(|a, b| score(b.probability, b.lift).total_cmp(&score(a.probability, a.lift)));
        list.truncate(TELLING_ITEMS);
    };
    let mut items = 0..;
    topics.scan(|rows| {
        for (row, item) in rows.chunks_exact(totals.len()).zip(&mut items) {
            let rarity = (total / crate::dataset::sum(row)) as f32;
            let scored = |(weight, scale): (&f32, &f32)| score(weight * scale, weight * scale * rarity);
            // Few items beat any bar, and this test of a whole row has no branch.
            if !row.iter().zip(&scales).map(scored).zip(&bars).fold(false, |any, (score, &bar)| any | (score > bar)) {
                continue;
            }
            for (((weight, scale), list), bar) in row.iter().zip(&scales).zip(&mut lists).zip(&mut bars) {
                if scored((weight, scale)) > *bar {
                    list.push(TellingItem { item, probability: weight * scale, lift: weight * scale * rarity });
                }
                if list.len() == 2 * TELLING_ITEMS {
                    prune(list);
                    *bar = score(list[TELLING_ITEMS - 1].probability, list[TELLING_ITEMS - 1].lift);
                }
            }
        }
        job.stop_if_overdue()
    })?;
    lists.iter_mut().for_each(prune);
    Ok(lists)
}

pub(super) fn append(lists: &[Vec<TellingItem>], draft: &mut Draft) -> Result<()> {
    for list in lists {
        draft.append(list)?;
        draft.append(&vec![0u8; (TELLING_ITEMS - list.len()) * size_of::<TellingItem>()])?;
    }
    Ok(())
}

pub(super) fn read(file: &dyn Source, column: usize) -> Result<Vec<TellingItem>> {
    let len = TELLING_ITEMS * size_of::<TellingItem>();
    let window = file.window((column * len) as u64, len)?;
    Ok(window.cast::<TellingItem>().iter().copied().take_while(|telling| telling.probability > 0.0).collect())
}
