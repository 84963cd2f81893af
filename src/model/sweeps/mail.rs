//! The mailboxes: for each tile, a row for each of its cold items, in one working file.
//!
//! Before a pass a mailbox holds the items' rows, and after it the tile's sums for them. Between passes the cold
//! items are taken a stripe at a time, and each stripe's part of every mailbox is read or written, in file order.

use std::ops::Range;

use rayon::prelude::*;

use super::tiles::TileEntry;
use super::{Batch, Layout};
use crate::error::Result;
use crate::job::Job;
use crate::kernel::{ItemSweep, Tile, row};
use crate::store::disk::DiskFile;
use crate::store::{Draft, Folder, Source, Window, prefetch, read_ahead};

/// Rows are written in pieces of this many bytes, which are still in cache when the system copies them.
const PIECE: usize = 120 << 10;
/// Sums are read back in pieces of up to this many bytes.
const READ_PIECE: usize = 1 << 20;

/// Which item each row of the mailboxes is for.
pub(super) struct Routes {
    items: Draft,
    /// For each tile: where its mailbox begins, in rows; and where in it each stripe begins, and the last ends.
    tiles: Vec<(u64, Box<[u32]>)>,
}

impl Routes {
    pub fn new(folder: &Folder) -> Result<Self> {
        Ok(Self { items: folder.draft()?, tiles: Vec::new() })
    }

    pub fn append(&mut self, cold_items: &[u32], layout: &Layout) -> Result<()> {
        if layout.hot < layout.items {
            let firsts = (layout.hot..layout.items).step_by(layout.stripe()).chain([layout.items]);
            let cuts = firsts.map(|first| cold_items.partition_point(|&item| (item as usize) < first) as u32);
            self.tiles.push((self.items.len() / 4, cuts.collect()));
        }
        self.items.append(cold_items)
    }

    /// The rows of the mailboxes that are for one stripe, in pieces.
    fn pieces(&self, batch: Batch, stripe: usize, most_rows: usize) -> impl Iterator<Item = Range<u64>> + Send {
        batch.among(self.tiles.iter()).flat_map(move |(first, cuts)| {
            let end = first + u64::from(cuts[stripe + 1]);
            (first + u64::from(cuts[stripe])..end)
                .step_by(most_rows)
                .map(move |start| start..end.min(start + most_rows as u64))
        })
    }

    fn items_of(&self, rows: &Range<u64>) -> Result<Vec<u32>> {
        let mut items = vec![0; (rows.end - rows.start) as usize];
        self.items.read_at(4 * rows.start, bytemuck::cast_slice_mut(&mut items))?;
        Ok(items)
    }
}

pub(super) struct Mail {
    file: DiskFile,
    routes: Routes,
    layout: Layout,
    /// The tiles of the last pass, whose mailboxes alone hold sums.
    pub swept: Batch,
}

impl Mail {
    pub fn new(routes: Routes, layout: Layout, folder: &Folder) -> Result<Self> {
        let mail = Self { file: folder.scratch()?, routes, layout, swept: Batch::ALL };
        // The rows read as zeros until the first delivery.
        mail.file.truncate(mail.offset(mail.rows())).map(|()| mail)
    }

    /// Of all the mailboxes.
    pub fn rows(&self) -> u64 {
        self.routes.items.len() / 4
    }

    pub fn evict(&self) {
        self.file.evict();
    }

    fn offset(&self, row: u64) -> u64 {
        row * self.layout.row_bytes() as u64
    }

    fn rows_in(&self, bytes: usize) -> usize {
        (bytes / self.layout.row_bytes()).max(1)
    }

    pub fn mailbox(&self, tile: &TileEntry) -> Mailbox<'_> {
        let (first, cuts) = &self.routes.tiles[tile.number];
        Mailbox { mail: self, first: *first, len: cuts[cuts.len() - 1] as usize }
    }

    pub fn will_need(&self, tile: &TileEntry) {
        let mailbox = self.mailbox(tile);
        self.file.will_need(self.offset(mailbox.first), mailbox.len * self.layout.row_bytes());
    }

    /// Adds the tiles' sums for a stripe to `sums`, in the order of the tiles.
    pub fn collect(&self, stripe: usize, first_item: usize, sums: &mut [f32], job: &Job) -> Result<()> {
        let stride = self.layout.stride;
        let load = self.routes.pieces(self.swept, stripe, self.rows_in(READ_PIECE)).map(|rows| {
            let items = self.routes.items_of(&rows)?;
            Ok((self.file.window(self.offset(rows.start), items.len() * self.layout.row_bytes())?, items))
        });
        read_ahead(load, |(window, items): (Window, Vec<u32>)| {
            let place = |item: u32| (item as usize - first_item) * stride;
            for (index, part) in window.cast::<f32>().chunks_exact(stride).enumerate() {
                fetch_row(sums, items.get(index + 4).map(|&item| place(item)), stride);
                row::add(&mut sums[place(items[index])..][..stride], part);
            }
            job.stop_if_overdue()
        })
    }

    /// Puts a stripe's rows in every mailbox that wants them.
    pub fn deliver(&self, stripe: usize, first_item: usize, rows: &[f32], job: &Job) -> Result<()> {
        let stride = self.layout.stride;
        self.routes.pieces(Batch::ALL, stripe, self.rows_in(PIECE)).par_bridge().try_for_each_init(
            Vec::new,
            |piece, places| {
                let (items, place) =
                    (self.routes.items_of(&places)?, |item: u32| (item as usize - first_item) * stride);
                piece.clear();
                piece.reserve_exact(self.rows_in(PIECE) * stride);
                for (index, &item) in items.iter().enumerate() {
                    fetch_row(rows, items.get(index + 4).map(|&item| place(item)), stride);
                    piece.extend_from_slice(&rows[place(item)..][..stride]);
                }
                self.file.write_at(self.offset(places.start), bytemuck::cast_slice(piece))?;
                job.stop_if_overdue()
            },
        )
    }
}

fn fetch_row(table: &[f32], start: Option<usize>, stride: usize) {
    if let Some(start) = start {
        (start..start + stride.min(128)).step_by(16).for_each(|at| prefetch(table, at));
    }
}

/// One tile's mailbox. Its rows are those of the slots from `hot` up.
#[derive(Clone, Copy)]
pub(super) struct Mailbox<'a> {
    mail: &'a Mail,
    first: u64,
    len: usize,
}

impl Mailbox<'_> {
    pub fn windows(&self) -> usize {
        self.len.div_ceil(self.mail.layout.window)
    }

    /// Some of the rows, and the slot of the first.
    pub fn window(&self, number: usize) -> Result<(u32, Window)> {
        let Mail { file, layout, .. } = self.mail;
        let start = number * layout.window;
        let len = layout.window.min(self.len - start) * layout.row_bytes();
        Ok(((layout.hot + start) as u32, file.window(self.mail.offset(self.first + start as u64), len)?))
    }

    /// The items that the rows are for.
    pub fn items(&self) -> Result<Vec<u32>> {
        self.mail.routes.items_of(&(self.first..self.first + self.len as u64))
    }

    /// Replaces the rows by the tile's sums.
    pub fn send_sums(&self, sweep: &ItemSweep) -> Result<()> {
        let (Mail { file, layout, .. }, step) = (self.mail, self.mail.rows_in(PIECE));
        let first_column = sweep.columns.slots.len() - self.len;
        (0..self.len).into_par_iter().step_by(step).try_for_each_init(Vec::new, |sums, start| {
            let (end, first_slot) = (self.len.min(start + step), (layout.hot + start) as u32);
            let offset = self.mail.offset(self.first + start as u64);
            sums.clear();
            sums.resize((end - start) * layout.stride, 0.0);
            let mut rows = vec![0.0; sweep.trimming.map_or(0, |_| sums.len())];
            file.read_at(offset, bytemuck::cast_slice_mut(&mut rows))?;
            let trimming = sweep.trimming.map(|(part, _)| (part, Tile { first: first_slot, rows: &rows }));
            ItemSweep { trimming, ..*sweep }.add_columns(first_column + start..first_column + end, first_slot, sums);
            file.write_at(offset, bytemuck::cast_slice(sums))
        })
    }
}
