//! What changed from one model to another.

use super::{NAME_WIDTH, table};
use crate::model::lineage::{Change, Changes, Event, Flow, Movement, Stage};
use crate::text::{count, counted, percent, printable};

pub(in crate::output) const CHANGE_TITLES: [&str; 7] =
    ["segment", "name", "event", ">old users", ">new users", ">growth", ">drift"];

/// Of the segments, and of the users.
pub(in crate::output) fn sentences(Changes { segments, users, .. }: &Changes) -> [String; 2] {
    let number = |event: Event| segments.iter().filter(|own| own.event == event).count() as u64;
    let kinds = [
        (Event::Born, "born"),
        (Event::Died, "died"),
        (Event::Split, "split off"),
        (Event::Merged, "merged into another"),
    ];
    let events = kinds
        .into_iter()
        .filter(|own| number(own.0) > 0)
        .map(|(event, words)| format!("{} {words}", count(number(event))));
    let events = Some(events.collect::<Vec<_>>().join(", ")).filter(|own| !own.is_empty());
    let kept = counted(number(Event::Kept), "segment");
    let Movement { stayed, moved, joined, left } = *users;
    let both = (stayed + moved > 0).then(|| {
        let (both, share) = (counted(stayed + moved, "user"), percent(stayed as f64 / (stayed + moved) as f64));
        format!("Of the {both} with a segment in both, {share} stayed in theirs and {} moved. ", count(moved))
    });
    [
        format!("{kept} lived on; {}.", events.unwrap_or("none was born, and none died".into())),
        match stayed + moved + joined + left {
            0 => "The users cannot be matched: they are the lines of other files, or have another key.".into(),
            _ => format!("{}{} joined, and {} left.", both.unwrap_or_default(), counted(joined, "user"), count(left)),
        },
    ]
}

/// The fields under [`CHANGE_TITLES`].
pub(in crate::output) fn change_row(change: &Change, name: &str) -> [String; 7] {
    let Change { event, old, new, growth, drift, relative, .. } = change;
    let mut ids: Vec<_> = old.iter().chain(new).map(|own| own.segment.to_string()).collect();
    ids.dedup();
    let event = match (event, relative) {
        (Event::Split, Some(other)) => format!("split from {other}"),
        (Event::Merged, Some(other)) => format!("merged into {other}"),
        _ => format!("{event:?}").to_lowercase(),
    };
    let users = |stage: &Option<Stage>| stage.as_ref().map_or(String::new(), |own| count(own.users));
    let growth = growth.map_or(String::new(), |own| format!("{:+.1}%", 100.0 * own));
    let drift = drift.map_or(String::new(), |own| format!("{own:.2}"));
    [ids.join(" → "), printable(name, 2 * NAME_WIDTH), event, users(old), users(new), growth, drift]
}

/// The flows between segments, without the users who joined or left.
pub(in crate::output) fn moves(changes: &Changes) -> impl Iterator<Item = ([u32; 2], u64)> {
    changes.flows.iter().filter_map(|&Flow { from, to, users }| Some(([from?, to?], users)))
}

/// Two sentences, and a row for each segment that was born, is gone, or may have outgrown its name.
pub fn events(changes: &Changes) -> String {
    const MOST: usize = 20;
    // A topic that keeps half of itself has drifted this far.
    const FAR: f32 = 0.3;
    let is_news = |own: &&Change| own.event != Event::Kept || own.drift.is_some_and(|drift| drift >= FAR);
    listing(changes, changes.segments.iter().filter(is_news).take(MOST))
}

fn listing<'a>(changes: &Changes, shown: impl Iterator<Item = &'a Change>) -> String {
    let name = |own: &'a Change| own.new.as_ref().or(own.old.as_ref()).map_or("", |stage| &stage.name);
    let rows: Vec<_> = shown.map(|own| change_row(own, name(own))).collect();
    sentences(changes).join("\n") + "\n" + &if rows.is_empty() { String::new() } else { table(CHANGE_TITLES, rows) }
}

/// The same for up to `most` segments of any kind, and then the largest flows.
pub fn changes(changes: &Changes, most: usize) -> String {
    const FLOWS: usize = 10;
    let mut text = listing(changes, changes.segments.iter().take(most));
    if let Some(more @ 1..) = changes.segments.len().checked_sub(most) {
        text += &format!("  and {more} more, which --json lists\n");
    }
    let row = |([from, to], users): ([u32; 2], u64)| [from.to_string(), to.to_string(), count(users)];
    if moves(changes).next().is_some() {
        text +=
            &format!("\nThe largest flows\n{}", table([">old", ">new", ">users"], moves(changes).take(FLOWS).map(row)));
    }
    text
}
