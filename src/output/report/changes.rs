//! The part on what changed since the previous model.

use super::explorer::Explorer;
use super::masking::format_display_name;
use crate::model::lineage::{Change, Changes, Event};
use crate::output::tables::changes::{change_row, moves, sentences};
use crate::text::count;

const MOST_EVENTS: usize = 40;
const MOST_KEPT: usize = 15;
const MOST_FLOWS: usize = 10;
pub(super) const TITLES: [&str; 7] = ["Segment", "Name", "Event", "Users before", "Users now", "Growth", "Drift"];

pub(super) struct ChangesPart {
    pub lead: String,
    pub rows: Vec<[String; 7]>,
    /// The segments that have no row.
    pub more: usize,
    /// From, to, and the users.
    pub flows: Vec<[String; 3]>,
}

impl ChangesPart {
    /// A segment has the name of its card. One that is gone keeps its own only if that tells of no rare item.
    pub fn of(changes: &Changes, explorer: &Explorer, min_visitors: u32) -> Self {
        let name = |id: u32| {
            let is_safe = |own: &&Change| own.name_visitors.is_none_or(|visitors| visitors >= min_visitors.max(1));
            let gone = || {
                changes.segments.iter().filter(is_safe).filter_map(|own| own.old.as_ref()).find(|own| own.segment == id)
            };
            let card = explorer.segments.iter().find(|card| card.id == id).map(|card| &card.name);
            card.or_else(|| Some(&gone()?.name)).map_or(format!("Segment {id}"), |own| format_display_name(own, 80))
        };
        let (events, kept) =
            changes.segments.split_at(changes.segments.partition_point(|own| own.event != Event::Kept));
        let mut kept: Vec<_> = kept.iter().collect();
        let users = |own: &Change| [&own.old, &own.new].map(|stage| stage.as_ref().map_or(0, |own| own.users));
        kept.sort_by_key(|own| std::cmp::Reverse(users(own)[0].abs_diff(users(own)[1])));
        let shown = events.iter().take(MOST_EVENTS).chain(kept.into_iter().take(MOST_KEPT));
        let row = |own: &Change| {
            change_row(own, &name(own.new.as_ref().or(own.old.as_ref()).map_or(0, |stage| stage.segment)))
        };
        let rows: Vec<_> = shown.map(row).collect();
        let flow = |([from, to], users): ([u32; 2], u64)| {
            [format!("{from}: {}", name(from)), format!("{to}: {}", name(to)), count(users)]
        };
        let flows = moves(changes).take(MOST_FLOWS).map(flow).collect();
        Self { lead: sentences(changes).join(" "), more: changes.segments.len() - rows.len(), rows, flows }
    }
}
