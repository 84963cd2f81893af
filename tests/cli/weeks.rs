//! Logs of one audience, week after week.

use std::collections::BTreeMap;

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::support::{Desk, list, theme};

/// Interest 0 is born in one week, and interest 1 dies in another.
pub const BIRTH: u64 = 4;
pub const DEATH: u64 = 7;
const THEMES: [&str; 6] = ["sailing", "comics", "cooking", "travel", "chess", "music"];

/// Writes `weekN.csv`. Each week some users are absent, and there are a few more. A `tidy` user has one interest, and
/// visits nothing else.
fn write_week(desk: &Desk, week: u64, is_tidy: bool) {
    let (mut log, mut random) = (String::from("user,item\n"), ChaCha8Rng::seed_from_u64(week));
    for user in 0..900 + 10 * week as usize {
        let is_alive = |own: &usize| !matches!((own, week), (0, ..BIRTH) | (1, DEATH..));
        let own: Vec<_> = [user % 6, user / 6 % 6]
            .into_iter()
            .take(1 + usize::from(user % 5 == 0 && !is_tidy))
            .filter(is_alive)
            .collect();
        for _ in 0..if own.is_empty() || random.random_bool(0.2) { 0 } else { random.random_range(4..20) } {
            let theme = match random.random::<f64>().max(f64::from(is_tidy)) {
                ..0.15 => "portal",
                ..0.2 => THEMES[random.random_range(0..6)],
                _ => THEMES[own[random.random_range(0..own.len())]],
            };
            log += &format!("person{user}x,{theme}-{}\n", 40f64.powf(random.random()) as u32);
        }
    }
    desk.write(&format!("week{week}.csv"), log);
}

pub fn with_weeks(weeks: impl IntoIterator<Item = u64>) -> Desk {
    with_weeks_for("", weeks)
}

/// Logs in which a fit with these flags finds the interests. CLOPE needs tidy ones.
pub fn with_weeks_for(flags: &str, weeks: impl IntoIterator<Item = u64>) -> Desk {
    let desk = Desk::new();
    weeks.into_iter().for_each(|week| write_week(&desk, week, flags.contains("clope")));
    desk
}

/// Each segment's id and name, by the theme of its most telling item.
pub fn segments_of(desk: &Desk, model: &str) -> BTreeMap<String, (u64, String)> {
    let shown = desk.json(&format!("show {model}"));
    let entry = |own: &serde_json::Value| {
        let (id, name) = (own["segment"].as_u64().unwrap(), own["name"].as_str().unwrap().into());
        (theme(own["items"][0]["item"].as_str().unwrap()).into(), (id, name))
    };
    let all: BTreeMap<_, _> = list(&shown["segments"]).iter().map(entry).collect();
    assert_eq!(all.len(), list(&shown["segments"]).len(), "two segments have one theme: {shown}");
    all
}

/// Such as `sailing born`.
pub fn events(desk: &Desk, old: &str, new: &str) -> Vec<String> {
    let changes = desk.json(&format!("diff {old} {new}"));
    let event = |own: &serde_json::Value| {
        let name = own["new"]["name"].as_str().or(own["old"]["name"].as_str()).unwrap();
        format!("{} {}", theme(name), own["event"].as_str().unwrap())
    };
    list(&changes["segments"]).iter().filter(|own| own["event"] != "kept").map(event).collect()
}

/// Each user's segment, or nothing, in an exported table.
pub fn memberships(desk: &Desk, folder: &str) -> BTreeMap<String, String> {
    desk.rows(&format!("{folder}/segments.csv"))
        .into_iter()
        .map(|row| (row["user"].clone(), row["segment"].clone()))
        .collect()
}
