//! Numbering the names that found no room in memory, by sorting on disk.
//!
//! They all appeared after the last name in the table, so numbering them by first appearance, from where the table
//! stopped, gives the ids that a table of any size would have.

use xxhash_rust::xxh3::xxh3_128;

use super::Site;
use super::batch::Event;
use super::numbering::{NO_NAME, Numbering};
use crate::dataset::MOST_IDS;
use crate::dataset::names::{ABSENT, NameLog};
use crate::error::{Error, Result};
use crate::job::Unit;
use crate::store::{Draft, Keyed, Sorter, values};

/// The `place`th unnumbered name. A name is known here by a 128-bit hash: among 2^32 names, the chance that two
/// share one is 2^-65.
#[repr(C)]
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
struct Sighting {
    hash: [u64; 2],
    place: u64,
}

impl Keyed for Sighting {
    /// Three radix passes' worth of the hash. The few names that share it are told apart by the rest.
    fn key(&self) -> u64 {
        self.hash[0] >> 31
    }
}

/// Numbers what is still unnumbered, passes on the events that were waiting, and returns the users' and items' names.
pub(super) fn settle(numbering: Numbering, sorter: &mut Sorter<Event>, site: &Site) -> Result<[NameLog; 2]> {
    let Numbering { users, items, waiting, .. } = numbering;
    let ((mut users, unnumbered_users), (mut items, unnumbered_items)) = (users.into_logs(), items.into_logs());
    if waiting.len() == 0 {
        return Ok([users, items]);
    }
    site.job.watch.stage("Numbering names on disk", None, Unit::Bytes);
    let user_ids = number(&unnumbered_users, &mut users, site)?;
    let item_ids = number(&unnumbered_items, &mut items, site)?;
    let (mut user_ids, mut item_ids) =
        (values::<u32>(&user_ids, unnumbered_users.len()), values::<u32>(&item_ids, unnumbered_items.len()));
    for event in values::<Event>(&waiting, waiting.len() / size_of::<Event>() as u64) {
        let mut event = event?;
        for (id, ids) in [(&mut event.user, &mut user_ids), (&mut event.item, &mut item_ids)] {
            if *id == ABSENT {
                *id = ids.next().expect("each absent id left a name")?;
            }
        }
        if event.user.max(event.item) < NO_NAME {
            sorter.push(event)?;
        }
    }
    Ok([users, items])
}

/// Returns the id of each of `unnumbered`, and adds the distinct ones to `names`.
pub(super) fn number(unnumbered: &NameLog, names: &mut NameLog, site: &Site) -> Result<Draft> {
    let (folder, job) = (site.folder, site.job);
    // One sorter drains into the next.
    let memory = site.shares.names / 2;
    let mut by_name = Sorter::new(folder, memory)?;
    let mut cursor = unnumbered.text().cursor();
    for place in 0..unnumbered.len() {
        by_name.push(Sighting { hash: bytemuck::cast(xxh3_128(cursor.next_bytes()?)), place })?;
    }

    let mut by_first_place = Sorter::new(folder, memory)?;
    let mut firsts: Vec<Sighting> = Vec::new();
    by_name.drain(folder, job, |sightings| {
        sightings.iter().try_for_each(|&sighting| {
            firsts.retain(|first| first.key() == sighting.key());
            let first = firsts.iter().find(|first| first.hash == sighting.hash).copied();
            firsts.extend(first.is_none().then_some(sighting));
            by_first_place.push([first.unwrap_or(sighting).place, sighting.place])
        })
    })?;

    let mut by_place = Sorter::new(folder, memory)?;
    let mut next_id = names.len();
    by_first_place.drain(folder, job, |pairs| {
        pairs.iter().try_for_each(|&[first_place, place]| {
            next_id += u64::from(place == first_place);
            by_place.push([place, next_id - 1])
        })
    })?;
    if next_id > MOST_IDS {
        return Err(Error::Invalid(format!("the input has more than the limit of {MOST_IDS} users or items")));
    }

    let (mut ids, mut cursor) = (folder.draft()?, unnumbered.text().cursor());
    by_place.drain(folder, job, |pairs| {
        pairs.iter().try_for_each(|&[_, id]| {
            let name = cursor.next_bytes()?;
            if id == names.len() {
                names.push(name)?;
            }
            ids.append(&[id as u32])
        })
    })?;
    Ok(ids)
}
