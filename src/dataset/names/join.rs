//! Matching two tables of names on disk, in memory that does not grow with them.

use xxhash_rust::xxh3::xxh3_128;

use super::{ABSENT, CURSOR_MEMORY, Text};
use crate::error::Result;
use crate::job::Job;
use crate::store::{Draft, Folder, MIB, Sorter, shed_memory};

/// The least that a join takes.
pub(crate) const JOINING_MEMORY: usize = 8 * MIB;
const MOST_MEMORY: usize = 64 * MIB;

/// Each name has one of its table's `values`. Gives each, in order, the value of the same name in the other table, or
/// [`ABSENT`]. A name is known by 95 bits of a hash: among 2^32 names, the chance that two share them is 2^-32.
pub(crate) fn join(
    tables: [Text; 2],
    values: [impl Iterator<Item = Result<u32>>; 2],
    memory: usize,
    folder: &Folder,
    job: &Job,
) -> Result<[Draft; 2]> {
    shed_memory();
    let memory = memory.clamp(JOINING_MEMORY, MOST_MEMORY) - 3 * CURSOR_MEMORY;
    let mut by_name = Sorter::<[u32; 5]>::new(folder, memory / 2)?;
    for (side, (table, values)) in (0..).zip(tables.into_iter().zip(values)) {
        let mut names = table.cursor();
        for (id, value) in (0..table.count as u32).zip(values) {
            let [a, b, c, _]: [u32; 4] = bytemuck::cast(xxh3_128(names.next_bytes()?));
            by_name.push([a, b, c << 1 | side, id, value?])?;
        }
        job.stop_if_overdue()?;
    }

    // The sort is stable, so the first table's names with a key come before the second's.
    let (mut found, mut firsts) = ([Sorter::new(folder, memory / 4)?, Sorter::new(folder, memory / 4)?], Vec::new());
    by_name.drain(folder, job, |records| {
        for &record @ [a, b, c, id, value] in records {
            firsts.retain(|first: &[u32; 5]| first[0] == a);
            match firsts.iter().find(|first| [first[1], first[2] + 1] == [b, c]) {
                _ if c & 1 == 0 => firsts.push(record),
                Some(first) => found[0].push([first[3], value]).and_then(|()| found[1].push([id, first[4]]))?,
                None => {}
            }
        }
        Ok(())
    })?;

    let spread = |found: Sorter<[u32; 2]>, count: u64| {
        let mut all = folder.draft()?;
        let pad = |all: &mut Draft, to: u64| (all.len() / 4..to).try_for_each(|_| all.append(&[ABSENT]));
        found.drain(folder, job, |pairs| {
            pairs.iter().try_for_each(|&[id, value]| pad(&mut all, id.into()).and_then(|()| all.append(&[value])))
        })?;
        pad(&mut all, count).map(|()| all)
    };
    let [first, second] = found;
    let (first, second) = rayon::join(|| spread(first, tables[0].count), || spread(second, tables[1].count));
    Ok([first?, second?])
}

impl Text<'_> {
    /// For each of these names its id among the `others`, and the same for each of those.
    pub fn ids_with(self, others: Text, memory: usize, folder: &Folder, job: &Job) -> Result<[Draft; 2]> {
        join([self, others], [(0..).map(Ok), (0..).map(Ok)], memory, folder, job)
    }
}
