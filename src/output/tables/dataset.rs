//! A dataset's import, reduction and statistics.

use super::{NAME_WIDTH, bar, table};
use crate::dataset::reduce::Reduction;
use crate::dataset::stats::{Bin, Stats};
use crate::dataset::{Dataset, MarkingItem, Shape, Summary};
use crate::text::{count, counted, percent, printable};

/// The shape of a new dataset, and what became of the input's rows.
pub fn import(dataset: &Dataset) -> String {
    imported(dataset.summary())
}

/// The same from its summary.
pub fn imported(Summary { rows, shape, forgotten_users, .. }: &Summary) -> String {
    let (used, lost) = (count(rows.used), rows.read - rows.used);
    let mut text =
        rows.large_loss().map_or(String::new(), |share| format!("{} of the log was left out: ", percent(share)));
    text += &match lost {
        0 => format!("{} read, all used: {shape}.\n", counted(rows.read, "row")),
        _ => format!(
            "{} read = {used} used + {} left out ({}): {shape}.\n",
            counted(rows.read, "row"),
            count(lost),
            rows.reasons()
        ),
    };
    if !rows.items_left_out.is_empty() {
        text += &format!("Items left out of rows that were used: {}.\n", rows.reasons_of_items());
    }
    if let users @ 1.. = *forgotten_users {
        text += &format!("The rows of {} have been forgotten since.\n", counted(users, "user"));
    }
    if let Some(cells) = rows.cells_cancelled {
        text += &format!("Returns cancelled {}.\n", counted(cells, "cell"));
    }
    text
}

/// What each step of a reduction removed.
pub fn reduction(reduction: &Reduction) -> String {
    let row = |label: String, before: Shape, after: Shape| {
        let figure = |of: fn(Shape) -> u64| match of(before) - of(after) {
            0 => [count(of(after)), String::new()],
            removed => [count(of(after)), format!("-{}", count(removed))],
        };
        let ([users, a], [items, b], [cells, c]) =
            (figure(|shape| shape.users), figure(|shape| shape.items), figure(|shape| shape.cells));
        [label, users, a, items, b, cells, c]
    };
    let shapes = [reduction.before, reduction.after[0], reduction.after[1], reduction.after[2]];
    let steps = reduction.rules().into_iter().zip(shapes.windows(2)).enumerate();
    let steps = steps.map(|(step, (rule, shapes))| row(format!("{}. keep {rule}", step + 1), shapes[0], shapes[1]));
    table(
        ["step", ">users", ">", ">items", ">", ">cells", ">"],
        [row("before".into(), shapes[0], shapes[0])].into_iter().chain(steps),
    )
}

pub fn stats(stats: &Stats) -> String {
    let Shape { users, items, cells, total } = stats.shape;
    let most = f64::from(stats.visitors_by_rank[0].visitors);
    let ranks = stats.visitors_by_rank.iter().map(|point| {
        [count(point.rank), count(point.visitors.into()), bar(f64::from(point.visitors).ln_1p() / most.ln_1p())]
    });
    let top = stats.top_items.iter().map(|top| {
        [
            printable(top.label.as_ref().unwrap_or(&top.item), NAME_WIDTH),
            count(top.visitors.into()),
            percent(top.share_of_users),
            bar(f64::from(top.visitors) / most),
        ]
    });
    let bins = |bins: &[Bin]| {
        let most = bins.iter().map(|bin| bin.users).max().unwrap_or(1) as f64;
        let range = |bin: &Bin| {
            if bin.from == bin.to {
                count(bin.to.into())
            } else {
                format!("{}-{}", count(bin.from.into()), count(bin.to.into()))
            }
        };
        table(
            [">items", ">users", ""],
            bins.iter().map(|bin| [range(bin), count(bin.users), bar(bin.users as f64 / most)]),
        )
    };
    let removals = stats
        .removed_by_visit_percent
        .iter()
        .filter(|point| point.percent % 10 == 0 || [1, 2, 5].contains(&point.percent));
    let removals =
        removals.map(|point| [format!("{}%", point.percent), percent(point.share_of_items), bar(point.share_of_items)]);
    let (per_user, filled) = (cells as f64 / users as f64, 100.0 * cells as f64 / users as f64 / items as f64);
    let counts = if total.fract() == 0.0 && total < 1e18 { count(total as u64) } else { format!("{total:.2}") };
    [
        format!("{}; the counts add up to {counts}.\nA user has {per_user:.1} items on average, and {filled:.3}% of the matrix is filled.\n", stats.shape),
        format!("Visitors of each item, by rank (log-log)\n{}", table([">rank", ">visitors", ""], ranks)),
        format!("The most visited items\n{}", table(["item", ">visitors", ">of users", ""], top)),
        format!("Distinct items for each user\n{}", bins(&stats.items_per_user)),
        format!("What a reduction would remove (--preset and the threshold flags choose it)\n{}", reduction(&stats.reduction)),
        format!("Distinct items for each user, after that reduction\n{}", bins(&stats.items_per_user_after_reduction)),
        format!("Items that step 3 would remove, by its threshold\n{}", table([">--min-visit-percent", ">removed", ""], removals)),
    ]
    .join("\n")
}

pub fn marking_items(items: &[MarkingItem]) -> String {
    let row = |own: &MarkingItem| {
        let name = printable(own.label.as_ref().unwrap_or(&own.item), 2 * NAME_WIDTH);
        [name, own.count.to_string(), count(own.visitors.into()), format!("{:.4}", own.tfidf)]
    };
    table(["item", ">count", ">visitors", ">TF-IDF"], items.iter().map(row))
}
