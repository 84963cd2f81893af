//! One pass that finds out what a reduction would keep.

use super::{Excluded, Preset, Reduction, Settings, Thresholds};
use crate::dataset::writer::sum;
use crate::dataset::{Dataset, IdSet, Shape};
use crate::error::Result;
use crate::job::{Job, Unit};

pub(crate) struct Survey {
    pub reduction: Reduction,
    /// Of each item, among the users that are kept.
    pub visitors: Vec<u32>,
    pub kept_items: Vec<bool>,
    pub kept_users: IdSet,
    /// How many items, of those that step 3 looks at, are at most 0, 1, ... 100 whole percent of any user's visits.
    pub items_by_largest_percent: [u64; 101],
}

/// What the kept users do with an item. The fields share a cache line, as every cell updates them all.
#[derive(Clone, Copy, Default)]
struct Use {
    total: f64,
    visitors: u32,
    largest_percent: u8,
    is_significant: bool,
}

impl Survey {
    pub fn memory(dataset: &Dataset) -> usize {
        dataset.matrix().scan_memory() + (size_of::<Use>() + 5) * dataset.shape().items as usize
    }

    /// As [`new`](Self::new), but the automatic preset stands back where it would leave nothing.
    pub fn with_fallback(
        dataset: &Dataset,
        excluded: &Excluded,
        settings: &Settings,
        thresholds: Thresholds,
        job: &Job,
    ) -> Result<Self> {
        let survey = Self::new(dataset, excluded, thresholds, job)?;
        if settings.preset != Preset::Auto || survey.reduction.after[2].cells > 0 {
            return Ok(survey);
        }
        drop(survey);
        let survey = Self::new(dataset, excluded, settings.overrides.on(Thresholds::NONE), job)?;
        if survey.reduction.after[2].cells > 0 {
            job.watch.note("No user has two items that others visit too, so segments will say little. All are kept.");
        }
        Ok(survey)
    }

    fn new(dataset: &Dataset, excluded: &Excluded, thresholds: Thresholds, job: &Job) -> Result<Self> {
        let before = dataset.shape();
        let range = thresholds.kept_items(&dataset.visitors()?, before.users);
        let mut uses = vec![Use::default(); range.len()];
        let mut kept_users = IdSet::none_of(before.users);
        let is_allowed = |item: u32| excluded.items.get(item as usize) != Some(&true);
        let items = range.clone().filter(|&item| is_allowed(item)).count() as u64;
        let (mut first, mut allowed) =
            (Shape { users: before.users, items, ..Shape::default() }, (Vec::new(), Vec::new()));
        let mut second = Shape { users: 0, ..first };
        job.watch.stage("Counting", Some(before.users), Unit::Users);
        dataset.for_each_chunk(|first_user, rows| {
            for (user, (items, counts)) in (first_user..).zip(rows.iter()) {
                let cells =
                    items.partition_point(|&item| item < range.start)..items.partition_point(|&item| item < range.end);
                let (mut items, mut counts) = (&items[cells.clone()], &counts[cells]);
                if !excluded.items.is_empty() {
                    allowed.0.clear();
                    allowed.1.clear();
                    allowed.extend(items.iter().copied().zip(counts.iter().copied()).filter(|cell| is_allowed(cell.0)));
                    (items, counts) = (&allowed.0, &allowed.1);
                }
                let visits = sum(counts);
                first.cells += items.len() as u64;
                first.total += visits;
                if !thresholds.user_items().contains(&(items.len() as u32)) {
                    continue;
                }
                kept_users.insert(user);
                second = Shape {
                    users: second.users + 1,
                    cells: second.cells + items.len() as u64,
                    total: second.total + visits,
                    ..second
                };
                for (&item, &count) in items.iter().zip(counts) {
                    let (used, count) = (&mut uses[(item - range.start) as usize], f64::from(count));
                    used.total += count;
                    used.visitors += 1;
                    used.largest_percent = used.largest_percent.max((count * 100.0 / visits) as u8);
                    // Multiplied out, so that exactly the threshold is kept.
                    used.is_significant |= count * 100.0 >= thresholds.min_visit_percent * visits;
                }
            }
            job.watch.reached(first_user.into());
            job.stop_if_asked()
        })?;

        let keeps_unvisited = thresholds.min_item_visitors == 0 && thresholds.min_visit_percent == 0.0;
        let (mut visitors, mut kept_items) = (vec![0; before.items as usize], vec![false; before.items as usize]);
        let mut third = Shape { users: second.users, ..Shape::default() };
        let mut items_by_largest_percent = [0; 101];
        for (item, used) in (range.start as usize..).zip(uses).filter(|own| is_allowed(own.0 as u32)) {
            items_by_largest_percent[usize::from(used.largest_percent.min(100))] += 1;
            if used.is_significant || keeps_unvisited {
                (visitors[item], kept_items[item]) = (used.visitors, true);
                third.items += 1;
                third.cells += u64::from(used.visitors);
                third.total += used.total;
            }
        }
        let excluded_categories = excluded.categories.clone();
        let reduction = Reduction { thresholds, before, after: [first, second, third], excluded_categories };
        Ok(Self { reduction, visitors, kept_items, kept_users, items_by_largest_percent })
    }
}
