//! The thresholds of the three reductions, and the presets that supply them.

use std::ops::{Range, RangeInclusive};

use serde::{Deserialize, Serialize};

use super::Settings;
use crate::dataset::Dataset;
use crate::error::Result;
use crate::flags::check_ranges;
use crate::text::{count, counted};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, clap::ValueEnum)]
pub enum Preset {
    /// Drop only the items and users that are too rare to link anything
    #[default]
    Auto,
    /// Jenčík's thresholds, made for a month of browsing: 10, 10%, 10, 150 and 10%
    Published,
    /// Keep everything
    None,
}

/// Thresholds that replace a preset's.
#[derive(Clone, Copy, Debug, Default, Serialize, clap::Args)]
#[command(about = None, long_about = None)]
pub struct Overrides {
    /// Step 1: keep the items with at least this many visitors
    #[arg(long, value_name = "N")]
    pub min_item_visitors: Option<u32>,
    /// Step 1: keep the items that at most this percentage of users visit
    #[arg(long, value_name = "PERCENT", value_parser = parse_percent)]
    pub max_item_percent: Option<f64>,
    /// Step 2: keep the users with at least this many distinct items left
    #[arg(long, value_name = "N")]
    pub min_user_items: Option<u32>,
    /// Step 2: keep the users with at most this many distinct items left
    #[arg(long, value_name = "N")]
    pub max_user_items: Option<u32>,
    /// Step 3: keep the items that are at least this percentage of some user's visits
    #[arg(long, value_name = "PERCENT", value_parser = parse_percent)]
    pub min_visit_percent: Option<f64>,
}

fn parse_percent(text: &str) -> Result<f64, std::num::ParseFloatError> {
    text.trim_end_matches('%').parse()
}

/// Every bound is inclusive.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Thresholds {
    pub min_item_visitors: u32,
    pub max_item_percent: f64,
    pub min_user_items: u32,
    pub max_user_items: Option<u32>,
    pub min_visit_percent: f64,
}

impl Settings {
    pub(crate) fn thresholds(&self, dataset: &Dataset) -> Result<Thresholds> {
        self.overrides.check()?;
        Ok(self.overrides.on(match self.preset {
            Preset::Auto => Thresholds::auto(dataset.shape().users),
            Preset::Published => Thresholds::PUBLISHED,
            Preset::None => Thresholds::NONE,
        }))
    }
}

impl From<Thresholds> for Settings {
    fn from(own: Thresholds) -> Self {
        let overrides = Overrides {
            min_item_visitors: Some(own.min_item_visitors),
            max_item_percent: Some(own.max_item_percent),
            min_user_items: Some(own.min_user_items),
            max_user_items: own.max_user_items,
            min_visit_percent: Some(own.min_visit_percent),
        };
        Self { preset: Preset::None, overrides }
    }
}

impl Overrides {
    pub(crate) fn check(&self) -> Result<()> {
        let percents = [("max-item-percent", self.max_item_percent), ("min-visit-percent", self.min_visit_percent)];
        check_ranges(percents.map(|(flag, percent)| (flag, percent, 0.0..=100.0)))
    }

    pub(super) fn on(&self, preset: Thresholds) -> Thresholds {
        Thresholds {
            min_item_visitors: self.min_item_visitors.unwrap_or(preset.min_item_visitors),
            max_item_percent: self.max_item_percent.unwrap_or(preset.max_item_percent),
            min_user_items: self.min_user_items.unwrap_or(preset.min_user_items),
            max_user_items: self.max_user_items.or(preset.max_user_items),
            min_visit_percent: self.min_visit_percent.unwrap_or(preset.min_visit_percent),
        }
    }
}

impl Thresholds {
    pub const NONE: Self = Self {
        min_item_visitors: 0,
        max_item_percent: 100.0,
        min_user_items: 0,
        max_user_items: None,
        min_visit_percent: 0.0,
    };

    pub const PUBLISHED: Self = Self {
        min_item_visitors: 10,
        max_item_percent: 10.0,
        min_user_items: 10,
        max_user_items: Some(150),
        min_visit_percent: 10.0,
    };

    /// A model learns from which items go together. An item with one visitor links no two users, and a user with one
    /// item links no two items. In a large log, neither does an item that under one user in 100,000 visits.
    fn auto(users: u64) -> Self {
        let min_item_visitors = users.div_ceil(100_000).clamp(2, Self::PUBLISHED.min_item_visitors.into()) as u32;
        Self { min_item_visitors, min_user_items: 2, ..Self::NONE }
    }

    /// The items that step 1 keeps. They are a range, since items are numbered by falling visitors.
    pub(super) fn kept_items(&self, visitors: &[u32], users: u64) -> Range<u32> {
        let too_common = |&visitors: &u32| f64::from(visitors) * 100.0 > self.max_item_percent * users as f64;
        let start = visitors.partition_point(too_common);
        start as u32..visitors.partition_point(|&visitors| visitors >= self.min_item_visitors).max(start) as u32
    }

    pub(super) fn user_items(&self) -> RangeInclusive<u32> {
        self.min_user_items..=self.max_user_items.unwrap_or(u32::MAX)
    }

    /// What each step keeps, in words.
    pub fn rules(&self) -> [String; 3] {
        let least = counted(self.min_item_visitors.into(), "visitor");
        let items = match (self.min_item_visitors, self.max_item_percent) {
            (0, 100.0) => "all items".into(),
            (_, 100.0) => format!("items with at least {least}"),
            (0, most) => format!("items that at most {most}% of users visit"),
            (_, most) => format!("items with {least} up to {most}% of users"),
        };
        let users = match (self.min_user_items, self.max_user_items) {
            (0, None) => "all users".into(),
            (least, None) => format!("users with at least {}", counted(least.into(), "item")),
            (least, Some(most)) => format!("users with {} to {}", count(least.into()), counted(most.into(), "item")),
        };
        let significant = match self.min_visit_percent {
            0.0 if self.min_item_visitors == 0 => "all items".into(),
            0.0 => "items that still have a visitor".into(),
            least => format!("items that are {least}% of some user's visits"),
        };
        [items, users, significant]
    }

    /// The flags behind each step.
    pub(super) fn flags(&self) -> [String; 3] {
        let most = self.max_user_items.map(|most| format!(", --max-user-items {most}")).unwrap_or_default();
        [
            format!("--min-item-visitors {}, --max-item-percent {}", self.min_item_visitors, self.max_item_percent),
            format!("--min-user-items {}{most}", self.min_user_items),
            format!("--min-visit-percent {}", self.min_visit_percent),
        ]
    }
}
