//! The clusters' histograms, as an index from each item to the clusters that have it.
//!
//! A much visited item is in most clusters, so for each block of 512 it has a row of bits and one of counts. Any other
//! has a list, which can never be longer than its visitors, and so has a fixed place: in memory as far as the budget
//! goes, and then in a scratch file.

use crate::error::Result;
use crate::kernel::overlap::{BitRow, GROUP, ROW_BITS, count_bits};
use crate::store::disk::DiskFile;
use crate::store::{Folder, Pages, Source, prefetch};

/// A list's length is stored in this many bits, beside its place.
const LENGTH_BITS: u32 = 24;
pub(super) const MOST_CLUSTERS: usize = (1 << LENGTH_BITS) - 1;
/// With fewer visitors than this, an item's list is read about as quickly as a row.
const VISITORS_FOR_A_ROW: u32 = 64;

/// A cluster, and how many of its users have the item.
pub(super) type Entry = [u32; 2];

/// The rows of one block of clusters, for the first so many items.
struct Block {
    present: Pages<BitRow>,
    /// Where the count is 1, which is asked for every user and would otherwise miss the cache.
    single: Pages<BitRow>,
    counts: Pages<u32>,
}

/// Which items have rows, and which lists are in memory.
pub(super) struct Plan {
    /// For each block, the items with a row. It never rises.
    with_rows: Vec<u32>,
    /// The counts in a row.
    stride: usize,
    /// For each item and one more, the place of its list above that list's length.
    lists: Vec<u64>,
    /// The lists of the items before this are in memory.
    first_on_disk: u32,
}

impl Plan {
    /// What it takes however little `memory` is.
    pub fn least_memory(items: usize, most_clusters: usize) -> usize {
        8 * items + size_of::<Entry>() * most_clusters
    }

    pub fn new(visitors: &[u32], most_clusters: usize, memory: usize) -> Self {
        let (blocks, stride) = (most_clusters.div_ceil(ROW_BITS), most_clusters.min(ROW_BITS).next_multiple_of(16));
        let row_bytes = 2 * size_of::<BitRow>() + 4 * stride;
        // Rows get half of the memory, and most of that goes to the first blocks, since the later may never exist.
        let affordable = |block: usize| memory / 2 / row_bytes / (block + 1) / (block + 2) * (blocks + 1) / blocks;
        let worthwhile =
            |block: usize| visitors.partition_point(|&own| own >= VISITORS_FOR_A_ROW * (1 + block.min(3) as u32));
        let mut most = usize::MAX;
        let rows = |block| {
            most = most.min(affordable(block)).min(worthwhile(block));
            most as u32
        };
        let with_rows: Vec<_> = (0..blocks).map(rows).collect();
        let left = memory - row_bytes * with_rows.iter().map(|&rows| rows as usize).sum::<usize>();

        let (mut lists, mut end) = (Vec::with_capacity(visitors.len() + 1), 0);
        for (item, &visitors) in (0..).zip(visitors) {
            lists.push(end << LENGTH_BITS);
            let in_rows = ROW_BITS * with_rows.partition_point(|&rows| rows > item);
            end += most_clusters.saturating_sub(in_rows).min(visitors as usize) as u64;
        }
        lists.push(end << LENGTH_BITS);
        let first_on_disk =
            lists[1..].partition_point(|&end| (end >> LENGTH_BITS) as usize * size_of::<Entry>() <= left) as u32;
        Self { with_rows, stride, lists, first_on_disk }
    }

    #[inline]
    fn list(&self, item: u32) -> (usize, usize) {
        let list = self.lists[item as usize];
        ((list >> LENGTH_BITS) as usize, list as usize & MOST_CLUSTERS)
    }

    /// The most that the lists take in memory, and on disk.
    pub fn bytes(&self) -> [usize; 2] {
        let [in_memory, all] =
            [self.first_on_disk, self.lists.len() as u32 - 1].map(|item| size_of::<Entry>() * self.list(item).0);
        let rows = self.with_rows.iter().map(|&rows| rows as usize).sum::<usize>();
        [in_memory + rows * (2 * size_of::<BitRow>() + 4 * self.stride), all - in_memory]
    }
}

pub(super) struct Index {
    plan: Plan,
    blocks: Vec<Block>,
    in_memory: Pages<Entry>,
    on_disk: DiskFile,
    read: Vec<Entry>,
}

impl Index {
    pub fn new(plan: Plan, folder: &Folder) -> Result<Self> {
        let in_memory = Pages::zeroed(plan.list(plan.first_on_disk).0)?;
        Ok(Self { plan, blocks: Vec::new(), in_memory, on_disk: folder.scratch()?, read: Vec::new() })
    }

    fn place_on_disk(&self, start: usize) -> u64 {
        (size_of::<Entry>() * (start - self.in_memory.len())) as u64
    }

    /// `read` is working room.
    #[inline]
    fn list<'a>(&'a self, item: u32, read: &'a mut Vec<Entry>) -> Result<&'a [Entry]> {
        let (start, len) = self.plan.list(item);
        if item < self.plan.first_on_disk {
            return Ok(&self.in_memory[start..start + len]);
        }
        read.resize(len, [0; 2]);
        if len > 0 {
            self.on_disk.read_at(self.place_on_disk(start), bytemuck::cast_slice_mut(read))?;
        }
        Ok(read)
    }

    /// Splits ascending items into those with a row in a block, and the others.
    #[inline]
    fn split<'a>(&self, items: &'a [u32], block: usize) -> (&'a [u32], &'a [u32]) {
        items.split_at(items.partition_point(|&item| item < self.plan.with_rows[block]))
    }

    /// Starts to fetch the lists of a user who comes soon.
    #[inline]
    pub fn will_need(&self, items: &[u32]) {
        for &item in self.split(items, self.blocks.len().saturating_sub(1)).1 {
            let (start, len) = self.plan.list(item);
            (0..len.min(64)).step_by(8).for_each(|at| prefetch(&self.in_memory, start + at));
        }
    }

    /// Fills `overlaps` with the number of `items` that each cluster has. Returns how many of them cluster `own` has
    /// only once.
    #[inline]
    pub fn overlaps(&self, items: &[u32], own: u32, overlaps: &mut [u32], read: &mut Vec<Entry>) -> Result<u32> {
        let (mut alone, mut listed) = (0, items);
        for (number, counts) in overlaps.chunks_mut(ROW_BITS).enumerate() {
            let (block, in_rows);
            (block, (in_rows, listed)) = (&self.blocks[number], self.split(items, number));
            count_bits(&block.present, in_rows, counts);
            if own as usize / ROW_BITS == number {
                alone +=
                    in_rows.iter().filter(|&&item| block.single[item as usize].has(own as usize % ROW_BITS)).count()
                        as u32;
            }
        }
        for &item in listed {
            for &[cluster, count] in self.list(item, read)? {
                overlaps[cluster as usize] += 1;
                alone += u32::from((cluster == own) & (count == 1));
            }
        }
        Ok(alone)
    }

    /// Makes the rows for so many slots.
    pub fn cover(&mut self, slots: usize) -> Result<()> {
        while self.blocks.len() < slots.next_multiple_of(GROUP).div_ceil(ROW_BITS) {
            let rows = self.plan.with_rows[self.blocks.len()] as usize;
            self.blocks.push(Block {
                present: Pages::zeroed(rows)?,
                single: Pages::zeroed(rows)?,
                counts: Pages::zeroed(rows * self.plan.stride)?,
            });
        }
        Ok(())
    }

    /// Adds a user's items to a cluster, or takes them out. Appends to `flipped` those that the cluster gains or loses.
    #[inline]
    pub fn change(&mut self, items: &[u32], cluster: u32, is_adding: bool, flipped: &mut Vec<u32>) -> Result<()> {
        let (number, at, stride) = (cluster as usize / ROW_BITS, cluster as usize % ROW_BITS, self.plan.stride);
        let ((in_rows, listed), block) = (self.split(items, number), &mut self.blocks[number]);
        let (present, single, counts) = (&mut *block.present, &mut *block.single, &mut *block.counts);
        in_rows.iter().for_each(|&item| prefetch(counts, item as usize * stride + at));
        for &item in in_rows {
            let count = &mut counts[item as usize * stride + at];
            let lesser = *count - u32::from(!is_adding);
            *count = lesser + u32::from(is_adding);
            if lesser < 2 {
                single[item as usize].flip(at);
            }
            if lesser == 0 {
                present[item as usize].flip(at);
                flipped.push(item);
            }
        }
        for &item in listed {
            if self.change_list(item, cluster, is_adding)? {
                flipped.push(item);
            }
        }
        Ok(())
    }

    /// Says whether the list has grown or shrunk.
    #[inline]
    fn change_list(&mut self, item: u32, cluster: u32, is_adding: bool) -> Result<bool> {
        let mut read = std::mem::take(&mut self.read);
        let ((start, len), list) = (self.plan.list(item), self.list(item, &mut read)?);
        let found = list.iter().position(|entry| entry[0] == cluster);
        let (at, entry, new_len) = match found.map(|at| (at, list[at][1])) {
            None => (len, [cluster, 1], len + 1),
            Some((at, count)) if is_adding => (at, [cluster, count + 1], len),
            Some((at, 1)) => (at, list[len - 1], len - 1),
            Some((at, count)) => (at, [cluster, count - 1], len),
        };
        match item < self.plan.first_on_disk {
            true => self.in_memory[start + at] = entry,
            false => self.on_disk.write_at(self.place_on_disk(start + at), bytemuck::bytes_of(&entry))?,
        }
        (self.plan.lists[item as usize], self.read) = ((start as u64) << LENGTH_BITS | new_len as u64, read);
        Ok(new_len != len)
    }

    /// Replaces `entries` with those of one item, in no particular order.
    pub fn entries_of(&mut self, item: u32, entries: &mut Vec<Entry>) -> Result<()> {
        let (mut read, stride) = (std::mem::take(&mut self.read), self.plan.stride);
        self.list(item, &mut read)?.clone_into(entries);
        self.read = read;
        for (block, first) in self
            .blocks
            .iter()
            .zip((0..).step_by(ROW_BITS))
            .take_while(|(block, _)| (item as usize) < block.present.len())
        {
            let counts = (first..).zip(&block.counts[item as usize * stride..][..stride]);
            entries.extend(counts.filter(|(_, count)| **count > 0).map(|(cluster, &count)| [cluster, count]));
        }
        Ok(())
    }
}
