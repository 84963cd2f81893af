//! The part on the data: its statistics, and what each step left out.

use super::masking::mask_addresses;
use super::plot::{Plot, Scale};
use crate::dataset::reduce::Reduction;
use crate::dataset::stats::{self, Bin, Stats};
use crate::dataset::{Dataset, Shape};
use crate::error::Result;
use crate::model::Model;
use crate::text::{count, counted};

pub(super) struct DataPart {
    pub lead: String,
    pub funnels: Vec<Funnel>,
    pub plots: Vec<Plot>,
}

/// What is left of the rows, the users or the items after each step.
pub(super) struct Funnel {
    pub title: &'static str,
    pub steps: Vec<Step>,
}

pub(super) struct Step {
    pub text: String,
    pub left: String,
    /// Empty where nothing was.
    pub removed: String,
    /// Of the first step's, in percent.
    pub width: String,
}

impl Funnel {
    /// From what there was at first, and what is left after each step. One that removed nothing is not listed.
    fn new(title: &'static str, first: (&str, u64), steps: impl IntoIterator<Item = (String, u64)>) -> Self {
        let step = |text, before: u64, left: u64| Step {
            text,
            left: count(left),
            removed: if before > left { format!("−{}", count(before - left)) } else { String::new() },
            width: format!("{:.1}", 100.0 * left as f64 / first.1.max(1) as f64),
        };
        let (mut all, mut before) = (vec![step(first.0.into(), first.1, first.1)], first.1);
        for (text, left) in steps {
            all.extend((left < before).then(|| step(text, before, left)));
            before = left;
        }
        Self { title, steps: all }
    }

    /// From what each step removed.
    fn less(title: &'static str, first: (&str, u64), removed: impl Iterator<Item = (&'static str, u64)>) -> Self {
        let steps = removed.scan(first.1, |left, (reason, number)| {
            *left -= number;
            Some((format!("Left out: {reason}"), *left))
        });
        Self::new(title, first, steps)
    }

    fn of_reductions(title: &'static str, reductions: &[Reduction], shape: Shape, of: fn(Shape) -> u64) -> Self {
        let steps = reductions.iter().flat_map(|own| own.rules().into_iter().zip(own.after));
        let first = reductions.first().map_or(shape, |own| own.before);
        Self::new(title, ("In the log", of(first)), steps.map(|(rule, shape)| (format!("Keep {rule}"), of(shape))))
    }

    fn of_segments(model: &Model) -> Option<Self> {
        let reasons = model.summary().unsegmented.by_reason().map(|(reason, users)| (reason.description(), users));
        model
            .has_segments()
            .then(|| Self::less("Users given a segment", ("All users", model.users.len()), reasons.into_iter()))
    }
}

fn by_rank(points: impl Iterator<Item = (u64, u32)>) -> Result<Option<Plot>> {
    let line = points.map(|(rank, visitors)| (rank as f64, visitors.into())).collect();
    let caption = "Items from the most visited to the least. Both scales are logarithmic.";
    Plot::lines("Visitors of each item", caption, [("rank", Scale::Log), ("visitors", Scale::Log)], &[line], None)
}

fn most_visited(rows: &[(String, f64)]) -> Result<Option<Plot>> {
    let rows: Vec<_> = rows.iter().map(|(name, fraction)| (mask_addresses(name), *fraction)).collect();
    Plot::bars("The most visited items", "The share of users that visit each.", &rows)
}

fn per_user(title: &'static str, caption: &str, bins: &[Bin]) -> Result<Option<Plot>> {
    let bins: Vec<_> =
        bins.iter().map(|bin| ([f64::from(bin.from) - 0.5, f64::from(bin.to) + 0.5], bin.users as f64)).collect();
    Plot::histogram(title, caption, ["distinct items", "users"], &bins)
}

impl DataPart {
    /// `done` are the reductions so far. With no model, the one that the `stats` suppose follows them.
    pub fn of_dataset(
        (dataset, model): (&Dataset, Option<&Model>),
        done: &[Reduction],
        stats: &Stats,
        min_visitors: u32,
    ) -> Result<Self> {
        let rows = &dataset.summary().rows;
        let supposed = model.is_none().then_some(&stats.reduction);
        let reductions: Vec<_> = done.iter().chain(supposed).cloned().collect();
        let reasons = rows.left_out.iter().map(|(reason, &rows)| (reason.description(), rows));
        let funnels = [
            Some(Funnel::less("Rows of the log", ("Read", rows.read), reasons)),
            Some(Funnel::of_reductions("Items to fit on", &reductions, stats.shape, |shape| shape.items)),
            Some(Funnel::of_reductions("Users to fit on", &reductions, stats.shape, |shape| shape.users)),
            model.and_then(Funnel::of_segments),
        ];

        // What was kept out of the fit for its category is not named either.
        let allowed = model.filter(|own| !own.summary().excluded_categories().is_empty());
        let mut top = Vec::new();
        for own in stats.top_items.iter().filter(|own| own.visitors >= min_visitors) {
            if allowed.map(|model| model.items.find(&own.item)).transpose()? != Some(None) {
                top.push((own.label.as_ref().unwrap_or(&own.item).clone(), own.share_of_users));
            }
        }
        let removals =
            stats.removed_by_visit_percent.iter().map(|own| (f64::from(own.percent) / 100.0, own.share_of_items));
        let plots = [
            most_visited(&top)?,
            by_rank(stats.visitors_by_rank.iter().map(|own| (own.rank, own.visitors)))?,
            per_user("Items of each user", "Before the reduction.", &stats.items_per_user)?,
            per_user(
                "Items of each user, reduced",
                "After the thresholds above.",
                &stats.items_per_user_after_reduction,
            )?,
            Plot::lines(
                "Items that matter to nobody",
                "What --min-visit-percent would remove: the items that are under that share of every user's visits.",
                [("threshold", Scale::Share), ("items removed", Scale::Share)],
                &[removals.collect()],
                None,
            )?,
        ];
        let Shape { users, items, cells, .. } = stats.shape;
        let lead = format!(
            "The data has {} and {}. A user visits {:.1} different items on average. {}",
            counted(users, "user"),
            counted(items, "item"),
            cells as f64 / users as f64,
            match model {
                Some(_) => "The model learns from those that the steps below keep.",
                None => "The steps below are what a reduction would do; --preset and the threshold flags choose them.",
            }
        );
        Ok(Self {
            lead,
            funnels: funnels.into_iter().flatten().collect(),
            plots: plots.into_iter().flatten().collect(),
        })
    }

    /// What a model alone can tell of its data.
    pub fn of_model(model: &Model, min_visitors: u32) -> Result<Self> {
        let shape = model.summary().fitted_on;
        let ranks = stats::ranks(shape.items).map(|rank| Ok((rank, model.visitors_of(rank as u32 - 1)?)));
        let share = |item| Ok((model.shown(item)?, f64::from(model.visitors_of(item)?) / shape.users as f64));
        let top = (0..model.items_with(min_visitors)?).take(stats::TOP_ITEMS).map(share).collect::<Result<Vec<_>>>()?;
        let plots = [most_visited(&top)?, by_rank(ranks.collect::<Result<Vec<_>>>()?.into_iter())?];
        let (users, items) = (counted(shape.users, "user"), counted(shape.items, "item"));
        Ok(Self {
            lead: format!(
                "The model learnt from {users} and {items}. With --data DATASET, the report tells more of them."
            ),
            funnels: Funnel::of_segments(model).into_iter().collect(),
            plots: plots.into_iter().flatten().collect(),
        })
    }
}
