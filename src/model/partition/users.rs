//! Clusters of users. A cluster's topic is how many of its users have each item.

use super::{Counter, Partition, SORT_MEMORY, Tables, memory};
use crate::error::Result;
use crate::model::table::Counts;
use crate::model::{Membership, Task};
use crate::store::{MIB, Pages, Sorter};

/// The most visited items are counted in a table of up to this size, and the cells of the others are sorted.
const MOST_TABLE: usize = 32 * MIB;

pub(super) fn tables(partition: &Partition, task: &Task) -> Result<Tables> {
    let (Task { folder, job, .. }, width, items) =
        (task, partition.clusters.len(), task.dataset.shape().items as usize);
    let (room, known) = (memory(task)?, task.known_items()?);
    let hot = (MOST_TABLE.min(room / 2) / (4 * width)).min(items);
    let mut table = Pages::<u32>::zeroed(hot * width)?;
    let mut sorter = Sorter::new(folder, SORT_MEMORY + MOST_TABLE.min(room / 2))?;
    let (mut memberships, mut totals, mut placements) = (folder.draft()?, vec![0.0; width], partition.placements());
    task.for_each_user(known.as_ref(), |all, own| {
        let placement = placements.next().expect("there is a placement for each user")?;
        if let Some(column) = placement.cluster() {
            totals[column] += own.len() as f64;
            for &item in own {
                match table.get_mut(item as usize * width + column) {
                    Some(count) => *count += 1,
                    None => sorter.push([item, placement.cluster])?,
                }
            }
        }
        memberships.append(&[Membership::of_placement(placement, all, own.len() as u32)])
    })?;

    let (mut counts, mut pairs) = (Counts::new(width, folder)?, Vec::new());
    for row in table.chunks_exact(width) {
        pairs.clear();
        pairs.extend((0..).zip(row).filter(|(_, count)| **count > 0).map(|(column, &count)| [column, count]));
        counts.push(&pairs)?;
    }
    drop(table);
    let (mut counter, mut next) = (Counter::new(width), hot);
    let mut end_rows_before = |item: usize, counter: &mut Counter| {
        (std::mem::replace(&mut next, item)..item).try_for_each(|_| counter.end_row(|pairs| counts.push(pairs)))
    };
    sorter.drain(folder, job, |cells| {
        for cells in cells.chunk_by(|a, b| a[0] == b[0]) {
            end_rows_before(cells[0][0] as usize, &mut counter)?;
            cells.iter().for_each(|&[_, column]| counter.add(column));
        }
        job.stop_if_overdue()
    })?;
    end_rows_before(items, &mut counter)?;
    Ok(Tables { memberships, counts, totals, of_items: None })
}
