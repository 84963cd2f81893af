//! The process behind a generated log.
//!
//! The first few items are portals, which everybody visits. The rest are dealt out to the interests in turn, and are
//! named after theirs. Popularity falls as 1/rank, and as 1/rank² in the tail, as it does for web sites.

use std::collections::BTreeMap;

use rand::{Rng, RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rand_distr::{Distribution, Gamma};

use super::Settings;

const THEMES: [&str; 30] = [
    "cooking",
    "football",
    "travel",
    "finance",
    "gaming",
    "fashion",
    "cars",
    "gardening",
    "music",
    "films",
    "science",
    "parenting",
    "fitness",
    "politics",
    "coding",
    "pets",
    "books",
    "property",
    "jobs",
    "cycling",
    "crafts",
    "history",
    "fishing",
    "weather",
    "wine",
    "chess",
    "camping",
    "theatre",
    "sailing",
    "comics",
];
/// Of a user's visits: those to portals, and those to anything at all. The rest follow the user's interests.
const PORTAL_SHARE: f64 = 0.2;
const STRAY_SHARE: f64 = 0.08;
const MOST_INTERESTS: usize = 4;

pub(super) struct World {
    settings: Settings,
    portals: u64,
    /// Running sums of how common the interests are.
    commonness: Vec<f64>,
}

pub(super) struct Habits {
    pub rows: u64,
    /// Interests, with running sums of their shares.
    interests: [(u64, f64); MOST_INTERESTS],
}

impl Habits {
    /// Each interest's part of the visits that follow one.
    pub fn shares(&self) -> BTreeMap<u64, f64> {
        let (mut shares, mut before, total) = (BTreeMap::new(), 0.0, self.interests[MOST_INTERESTS - 1].1);
        for (topic, sum) in self.interests {
            *shares.entry(topic).or_default() += (sum - std::mem::replace(&mut before, sum)) / total;
        }
        shares
    }
}

fn gamma(shape: f64, random: &mut impl Rng) -> f64 {
    Gamma::new(shape, 1.0).expect("the shape is positive").sample(random)
}

/// A rank below `len`, with density 1 / ((rank + 2) · (rank + 2 + knee)), by inverting its distribution.
fn popular_rank(len: u64, random: &mut impl Rng) -> u64 {
    let knee = len as f64 / 15.0 + 10.0;
    let ratio = |rank: f64| (rank + 2.0) / (rank + 2.0 + knee);
    let drawn = ratio(0.0) * libm::pow(ratio(len as f64) / ratio(0.0), random.random());
    ((knee * drawn / (1.0 - drawn) - 2.0) as u64).min(len - 1)
}

impl World {
    pub fn new(settings: &Settings) -> Self {
        let (mut random, mut sum) = (ChaCha8Rng::seed_from_u64(settings.seed), 0.0);
        let running_sum = |_| {
            sum += 1.0 + gamma(3.0, &mut random);
            sum
        };
        let portals = (settings.items / 50).min(150).min(settings.items - settings.topics);
        Self { settings: *settings, portals, commonness: (0..settings.topics).map(running_sum).collect() }
    }

    /// The same each time that it is asked for, so that nothing need be kept for a user.
    pub fn habits(&self, user: u64) -> Habits {
        let mut random = ChaCha8Rng::seed_from_u64(self.settings.seed);
        random.set_stream(user + 1);
        let activity = 0.15 + 0.85 * gamma(1.5, &mut random) / 1.5;
        let (total, mut sum) = (self.commonness[self.commonness.len() - 1], 0.0);
        let interests = [(); MOST_INTERESTS].map(|()| {
            let drawn = total * random.random::<f64>();
            sum += gamma(0.4, &mut random) + f64::MIN_POSITIVE;
            (self.commonness.partition_point(|&below| below < drawn) as u64, sum)
        });
        Habits { rows: ((activity * self.settings.visits as f64).round() as u64).max(1), interests }
    }

    pub fn visit(&self, habits: &Habits, random: &mut impl Rng) -> u64 {
        let (Settings { items, topics, .. }, kind) = (self.settings, random.random::<f64>());
        if kind < PORTAL_SHARE && self.portals > 0 {
            return popular_rank(self.portals, random);
        }
        if kind > 1.0 - STRAY_SHARE {
            return popular_rank(items, random);
        }
        let drawn = habits.interests[MOST_INTERESTS - 1].1 * random.random::<f64>();
        let topic = habits.interests[habits.interests.partition_point(|&(_, below)| below < drawn)].0;
        self.portals + topic + topics * popular_rank((items - self.portals - topic).div_ceil(topics), random)
    }

    /// Mostly 1, with a heavy tail.
    pub fn repeats(random: &mut impl Rng) -> u64 {
        (libm::pow(1.0 - random.random::<f64>(), -1.0 / 1.5) as u64).min(2000)
    }

    /// An item's interest, and its rank there. A portal has none.
    pub fn home(&self, item: u64) -> Option<(u64, u64)> {
        item.checked_sub(self.portals).map(|place| (place % self.settings.topics, place / self.settings.topics))
    }

    pub fn write_user(user: u64, text: &mut Vec<u8>) {
        text.push(b'u');
        write_number(user, text);
    }

    pub fn write_interest(topic: u64, text: &mut Vec<u8>) {
        text.extend(THEMES[topic as usize % THEMES.len()].as_bytes());
        if topic >= THEMES.len() as u64 {
            write_number(topic / THEMES.len() as u64 + 1, text);
        }
    }

    pub fn write_item(&self, item: u64, text: &mut Vec<u8>) {
        let home = self.home(item);
        match home {
            None => text.extend(b"portal"),
            Some((topic, _)) => Self::write_interest(topic, text),
        }
        text.push(b'-');
        write_number(home.map_or(item, |(_, rank)| rank) + 1, text);
        text.extend(b".example");
    }

    pub fn write_row(&self, (user, item, repeats): (u64, u64, u64), text: &mut Vec<u8>) {
        Self::write_user(user, text);
        text.push(b',');
        self.write_item(item, text);
        text.push(b',');
        write_number(repeats, text);
        text.push(b'\n');
    }
}

fn write_number(number: u64, text: &mut Vec<u8>) {
    text.extend(itoa::Buffer::new().format(number).as_bytes());
}
