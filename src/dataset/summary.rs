//! What a dataset's manifest says of it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Cleaning;
use super::reduce::Reduction;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Shape {
    pub users: u64,
    pub items: u64,
    pub cells: u64,
    /// The sum of all counts.
    pub total: f64,
}

impl std::fmt::Display for Shape {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        use crate::text::counted;
        write!(out, "{}, {}, {}", counted(self.users, "user"), counted(self.items, "item"), counted(self.cells, "cell"))
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Summary {
    #[serde(flatten)]
    pub shape: Shape,
    /// Whether the chunks are packed with zstd.
    pub compressed: bool,
    /// What became of the input's rows at import.
    pub rows: Accounting,
    #[serde(default)]
    pub cleaning: Cleaning,
    /// What has been removed since, earliest first.
    pub reductions: Vec<Reduction>,
    /// Those that `forget` has removed. Their rows are still among the used ones.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub forgotten_users: u64,
}

fn is_zero(number: &u64) -> bool {
    *number == 0
}

/// Why a row of the input is not in the dataset.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LeftOut {
    NoUser,
    NoItem,
    CountNotPositive,
    AboveHeader,
    RepeatedHeader,
    Malformed,
    TornLine,
    Totals,
    NotChosen,
    OutsidePeriod,
    NoTime,
    ExcludedUser,
    ExcludedItem,
    Robot,
    FeedReader,
    FailedRequest,
    Asset,
    NotOnTheWeb,
    NoWords,
}

impl LeftOut {
    pub fn description(self) -> &'static str {
        match self {
            Self::NoUser => "no user",
            Self::NoItem => "no item",
            Self::CountNotPositive => "a count of zero or less",
            Self::AboveHeader => "above the table",
            Self::RepeatedHeader => "the header again",
            Self::Malformed => "malformed",
            Self::TornLine => "a torn line",
            Self::Totals => "a row of totals",
            Self::NotChosen => "not chosen by --where",
            Self::OutsidePeriod => "outside the period",
            Self::NoTime => "no time",
            Self::ExcludedUser => "an excluded user",
            Self::ExcludedItem => "an excluded item",
            Self::Robot => "a robot",
            Self::FeedReader => "a feed reader",
            Self::FailedRequest => "a failed request",
            Self::Asset => "a static asset",
            Self::NotOnTheWeb => "no address on the web",
            Self::NoWords => "only stop words",
        }
    }
}

/// Rows read = rows used + rows left out. Headers and blank lines are not rows.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Accounting {
    pub read: u64,
    pub used: u64,
    pub left_out: BTreeMap<LeftOut, u64>,
    /// Where a row has several items, those that were left out of rows that were used.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub items_left_out: BTreeMap<LeftOut, u64>,
    /// The cells whose rows were used, and came to zero or less under `--aggregate net`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cells_cancelled: Option<u64>,
}

impl Accounting {
    #[inline]
    pub(crate) fn use_row(&mut self) {
        self.read += 1;
        self.used += 1;
    }

    pub(crate) fn leave_out(&mut self, reason: LeftOut, rows: u64) {
        if rows > 0 {
            self.read += rows;
            *self.left_out.entry(reason).or_default() += rows;
        }
    }

    pub(crate) fn leave_out_item(&mut self, reason: LeftOut, items: u64) {
        *self.items_left_out.entry(reason).or_default() += items;
    }

    pub(crate) fn add(&mut self, other: &Self) {
        self.read += other.used;
        self.used += other.used;
        other.left_out.iter().for_each(|(&reason, &rows)| self.leave_out(reason, rows));
        other.items_left_out.iter().for_each(|(&reason, &items)| self.leave_out_item(reason, items));
    }

    pub fn of(&self, reason: LeftOut) -> u64 {
        self.left_out.get(&reason).copied().unwrap_or(0)
    }

    /// The share of the rows that was left out, if that is over a fifth.
    pub fn large_loss(&self) -> Option<f64> {
        (5 * (self.read - self.used) > self.read).then(|| (self.read - self.used) as f64 / self.read as f64)
    }

    /// Such as `no user: 12; malformed: 1`.
    pub fn reasons(&self) -> String {
        list(&self.left_out)
    }

    pub fn reasons_of_items(&self) -> String {
        list(&self.items_left_out)
    }
}

fn list(counts: &BTreeMap<LeftOut, u64>) -> String {
    let reason = |(reason, &rows): (&LeftOut, &u64)| format!("{}: {}", reason.description(), crate::text::count(rows));
    counts.iter().map(reason).collect::<Vec<_>>().join("; ")
}
