//! The statistics that a user chooses a reduction's thresholds by.

use std::collections::BTreeMap;

use serde::Serialize;

use super::reduce::{Reduction, Settings, Survey};
use super::{Dataset, Shape};
use crate::error::{MemoryContext, Result};
use crate::job::Job;
use crate::text::count;

pub(crate) const TOP_ITEMS: usize = 30;
const BINS: u32 = 10;

#[derive(Debug, Serialize)]
pub struct Stats {
    #[serde(flatten)]
    pub shape: Shape,
    /// The visitors of the items at ranks 1, 2, 5, 10, ... and of the last: points of a log-log curve.
    pub visitors_by_rank: Vec<Rank>,
    pub top_items: Vec<TopItem>,
    pub items_per_user: Vec<Bin>,
    /// The reduction that the next two figures suppose. The dataset is not changed.
    pub reduction: Reduction,
    pub items_per_user_after_reduction: Vec<Bin>,
    /// What step 3 would remove, of the items that step 1 keeps, at each threshold from 0 to 100.
    pub removed_by_visit_percent: Vec<Removal>,
}

#[derive(Debug, Serialize)]
pub struct Rank {
    pub rank: u64,
    pub visitors: u32,
}

#[derive(Debug, Serialize)]
pub struct TopItem {
    pub item: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
    pub visitors: u32,
    pub share_of_users: f64,
}

/// The users with `from` to `to` distinct items, both inclusive.
#[derive(Debug, PartialEq, Serialize)]
pub struct Bin {
    pub from: u32,
    pub to: u32,
    pub users: u64,
}

#[derive(Debug, Serialize)]
pub struct Removal {
    pub percent: u8,
    pub share_of_items: f64,
}

pub fn stats(dataset: &Dataset, reduction: &Settings, job: &Job) -> Result<Stats> {
    dataset.load_privacy_policy()?.enforce_item_visibility()?;
    compute_unfiltered_stats(dataset, reduction, job)
}

/// Computes the statistics whatever the privacy policy. The caller must not show the top items that it excludes.
pub(crate) fn compute_unfiltered_stats(dataset: &Dataset, reduction: &Settings, job: &Job) -> Result<Stats> {
    let shape = dataset.shape();
    let needed = Survey::memory(dataset) + shape.users as usize / 8;
    job.memory.after(needed, || format!("counting {} items", count(shape.items))).mark_last_check("stats")?;
    let (visitors_by_rank, top_items) = popularity(dataset)?;
    let survey = Survey::with_fallback(dataset, &Default::default(), reduction, reduction.thresholds(dataset)?, job)?;

    let (mut before, mut after) = (BTreeMap::new(), BTreeMap::new());
    dataset.for_each_chunk(|first_user, rows| {
        for (user, (items, _)) in (first_user..).zip(rows.iter()) {
            *before.entry(items.len() as u32).or_default() += 1;
            if survey.kept_users.contains(user) {
                let kept = items.iter().filter(|&&item| survey.kept_items[item as usize]).count();
                *after.entry(kept as u32).or_default() += 1;
            }
        }
        job.stop_if_asked()
    })?;

    let candidates = survey.reduction.after[1].items.max(1) as f64;
    let removal = |percent: u8| {
        let below: u64 = survey.items_by_largest_percent[..percent.into()].iter().sum();
        Removal { percent, share_of_items: below as f64 / candidates }
    };
    Ok(Stats {
        shape,
        visitors_by_rank,
        top_items,
        items_per_user: equal_bins(&before),
        items_per_user_after_reduction: equal_bins(&after),
        removed_by_visit_percent: (0..=100).map(removal).collect(),
        reduction: survey.reduction,
    })
}

/// 1, 2, 5, 10, ... and the last.
pub(crate) fn ranks(items: u64) -> impl Iterator<Item = u64> {
    let ranks = (0..10).flat_map(|power| [1, 2, 5].map(|step| step * 10u64.pow(power)));
    ranks.take_while(move |&rank| rank < items).chain([items])
}

fn popularity(dataset: &Dataset) -> Result<(Vec<Rank>, Vec<TopItem>)> {
    let (visitors, shape) = (dataset.visitors()?, dataset.shape());
    let mut names = dataset.items.cursor();
    let top = |(item, &visitors): (u32, &u32)| {
        let share_of_users = f64::from(visitors) / shape.users as f64;
        Ok(TopItem { item: names.next_name()?.to_owned(), label: dataset.labels.get(item)?, visitors, share_of_users })
    };
    let top_items = (0..).zip(&visitors).take(TOP_ITEMS).map(top).collect::<Result<_>>()?;
    Ok((ranks(shape.items).map(|rank| Rank { rank, visitors: visitors[rank as usize - 1] }).collect(), top_items))
}

/// Bins of one whole width, from the least value up. A range of under ten values has a bin for each.
fn equal_bins(users_by_items: &BTreeMap<u32, u64>) -> Vec<Bin> {
    let (Some(&least), Some(&most)) = (users_by_items.keys().next(), users_by_items.keys().last()) else {
        return Vec::new();
    };
    let width = (most - least + 1).div_ceil(BINS);
    let bin = |from: u32| {
        let to = from + width - 1;
        Bin { from, to, users: users_by_items.range(from..=to).map(|(_, users)| users).sum() }
    };
    (0..BINS.min(most - least + 1)).map(|number| bin(least + number * width)).collect()
}
