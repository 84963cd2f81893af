//! One numbering for the names of all the parts, by first appearance.

use super::Parts;
use crate::dataset::names::{ABSENT, NameLog};
use crate::dataset::{DROPPED, Dataset, Names, Renumbering};
use crate::error::Result;
use crate::ingest::numbering::Side;
use crate::ingest::{Site, grouping, overflow};
use crate::job::Unit;
use crate::store::{Draft, MIB, Source};
use crate::text::count;

/// Names that are looked up together.
const WAVE: usize = 1 << 15;

/// The users, or the items.
struct Union {
    side: Side,
    /// For each name that has been added.
    ids: Draft,
    /// Where users are named by their line: the number that follows the highest so far.
    next_line: Option<u64>,
}

impl Union {
    fn new(are_lines: bool, site: &Site) -> Result<Self> {
        Ok(Self { side: Side::new(site)?, ids: site.folder.draft()?, next_line: are_lines.then_some(0) })
    }

    fn add(&mut self, names: &Names, site: &Site) -> Result<()> {
        let (mut cursor, first_line, mut left) = (names.cursor(), self.next_line, names.len());
        let (mut spans, mut ids, mut lines) = (Vec::new(), Vec::new(), Vec::new());
        while left > 0 {
            let mut text = cursor.next_wave(WAVE, &mut spans)?;
            if let Some(first) = first_line {
                text = self.number_on(first, text, &mut spans, &mut lines);
            }
            ids.resize(spans.len(), 0);
            self.side.ids_of(
                |at| &text[spans[at][0] as usize..spans[at][1] as usize],
                site.shares.names / 2,
                &mut ids,
            )?;
            left -= ids.len() as u64;
            self.ids.append(&ids).and_then(|()| site.job.stop_if_asked())?;
        }
        Ok(())
    }

    /// Lines are numbered on from one part to the next, as they are from one file to the next. Moves the `spans` to `new`.
    fn number_on<'a>(&mut self, first: u64, text: &[u8], spans: &mut [[u32; 2]], new: &'a mut Vec<u8>) -> &'a [u8] {
        let mut digits = itoa::Buffer::new();
        new.clear();
        for span in spans {
            let (name, start) = (&text[span[0] as usize..span[1] as usize], new.len() as u32);
            let line = str::from_utf8(name).ok().and_then(|own| first.checked_add(own.parse().ok()?));
            self.next_line = self.next_line.max(line.and_then(|line| line.checked_add(1)));
            new.extend_from_slice(line.map_or(name, |line| digits.format(line).as_bytes()));
            *span = [start, new.len() as u32];
        }
        new
    }
}

/// Numbers the names that found no room in memory.
fn settle((mut names, unnumbered): (NameLog, NameLog), ids: Draft, site: &Site) -> Result<(NameLog, Draft)> {
    if unnumbered.len() == 0 {
        return Ok((names, ids));
    }
    let (late, mut all) = (overflow::number(&unnumbered, &mut names, site)?, site.folder.draft()?);
    let mut late = late.values::<u32>();
    for id in ids.values::<u32>() {
        let id = Some(id?).filter(|&id| id != ABSENT).map(Ok).or_else(|| late.next());
        all.append(&[id.expect("each absent id left a name")?])?;
    }
    Ok((names, all))
}

/// A dataset's items are in order of their visitors, so they have to be put back in order of first appearance.
fn by_arrival((names, ids): (NameLog, Draft), parts: &Parts, site: &Site) -> Result<(NameLog, Draft)> {
    let Site { folder, job, .. } = site;
    let room =
        job.memory.after(12 * names.len() as usize + 2 * MIB, || format!("merging {} items", count(names.len())))?;
    let (mut new_ids, mut next, mut all) = (vec![DROPPED; names.len() as usize], 0, folder.draft()?);
    for part in parts.each() {
        let (part, [_, before]) = part?;
        let mut own = vec![0u32; part.items.len() as usize];
        ids.read_at(4 * before, bytemuck::cast_slice_mut(&mut own))?;
        for item in part.arrivals()? {
            let id = &mut new_ids[own[item as usize] as usize];
            if *id == DROPPED {
                (*id, next) = (next, next + 1);
            }
        }
        own.iter_mut().for_each(|id| *id = new_ids[*id as usize]);
        all.append(&own)?;
    }
    Ok((NameLog::renumbered(names.text(), &Renumbering { new_ids }, room + MIB, folder, job)?, all))
}

/// Adds each item that has a label, and then its label.
fn add_labels(part: &Dataset, pairs: &mut NameLog) -> Result<()> {
    let Some(labels) = part.labels.table() else { return Ok(()) };
    let (mut items, mut labels) = (part.items.cursor(), labels.cursor());
    for _ in 0..part.items.len() {
        if let (item, label @ [_, ..]) = (items.next_bytes()?, labels.next_bytes()?) {
            pairs.push(item).and_then(|()| pairs.push(label))?;
        }
    }
    Ok(())
}

/// Also gives the new ids of every part's users, and of every part's items.
pub(super) fn unite(parts: &Parts, site: &Site) -> Result<(grouping::Names, [Draft; 2])> {
    site.job.watch.stage("Matching the names", Some(parts.users()), Unit::Users);
    let (mut users, mut items) = (Union::new(parts.found.cleaning.numbers_users, site)?, Union::new(false, site)?);
    let mut labels = NameLog::new(site.folder)?;
    for part in parts.each() {
        let (part, [before, _]) = part?;
        site.job.watch.reached(before);
        let added = rayon::join(|| users.add(&part.users, site), || items.add(&part.items, site));
        added.0.and(added.1).and_then(|()| add_labels(&part, &mut labels))?;
    }
    let (user_logs, item_logs) = (users.side.into_logs(), items.side.into_logs());
    let (users, user_ids) = settle(user_logs, users.ids, site)?;
    let (items, item_ids) = by_arrival(settle(item_logs, items.ids, site)?, parts, site)?;
    Ok((grouping::Names { users, items, labels, found: parts.found.clone() }, [user_ids, item_ids]))
}
