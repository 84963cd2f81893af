//! Passes over a dataset within a memory budget: the kernel's two sweeps, and the tables that they read and write.
//!
//! A method sees each chunk with the rows of all its items, wherever those are kept. The most visited items, the
//! *hot* ones, stay in memory. Each chunk gets the rows of its other, *cold* items in a mailbox on disk, and leaves
//! its sums for them in the same place. Disk traffic for rare items therefore grows with their cells alone.

mod item_table;
mod layout;
mod mail;
mod rows_file;
mod tiles;
mod user_table;

use rayon::prelude::*;

pub(crate) use item_table::{BLOCK, Block, ItemTable};
pub(crate) use layout::{Demand, Layout, Relayout};
use mail::{Mail, Mailbox};
pub(crate) use rows_file::{append_rows, load_rows};
pub(crate) use tiles::View;
use tiles::{ChunkTile, Tiles};
pub(crate) use user_table::UserTable;

use crate::error::Result;
use crate::job::Job;
use crate::kernel::{Cells, ItemRows, ItemSweep, Tile, UserRoom, UserStep, Weighing, row};
use crate::store::pack::Extent;
use crate::store::{Folder, read_ahead, shed_memory};

pub(crate) struct Sweeps {
    tiles: Tiles,
    pub items: ItemTable,
    room: UserRoom,
    layout: Layout,
}

/// One of so many batches. Tiles are dealt to them in turn, so each has users from all over the dataset.
#[derive(Clone, Copy)]
pub(crate) struct Batch {
    pub number: usize,
    pub of: usize,
}

impl Batch {
    pub const ALL: Self = Self { number: 0, of: 1 };

    pub fn among<I: Iterator>(self, tiles: I) -> std::iter::StepBy<std::iter::Skip<I>> {
        tiles.skip(self.number).step_by(self.of)
    }
}

impl Sweeps {
    /// Lays the view's cells out for `layout`. The items' rows start as zeros.
    pub fn new(view: &View, layout: Layout, folder: &Folder, job: &Job) -> Result<Self> {
        let (tiles, routes) = Tiles::build(view, &layout, folder, job)?;
        shed_memory();
        let room = UserRoom::new(layout.tile_users, view.matrix.most_cells(), layout.stride)?;
        Ok(Self { tiles, items: ItemTable::new(layout, routes, folder)?, room, layout })
    }

    pub fn layout(&self) -> Layout {
        self.layout
    }

    pub fn tile_extents(&self) -> impl Iterator<Item = Extent> {
        self.tiles.entries.iter().map(|entry| entry.extent)
    }

    /// What a pass with an update reads of the tables that are not in memory.
    pub fn table_bytes(&self) -> u64 {
        let Layout { users, items, hot, users_in_memory, .. } = self.layout;
        let mail = self.items.mail().map_or(0, Mail::rows);
        (2 * mail + (items - hot + if users_in_memory { 0 } else { users }) as u64) * self.layout.row_bytes() as u64
    }

    /// Drops the working files from the system's cache.
    pub fn evict(&self) -> Result<()> {
        self.items.evict();
        self.tiles.file.evict()
    }

    /// Visits the chunks in order, from user `from`, each with its users' rows of `users`.
    pub fn pass(
        &mut self,
        users: &mut UserTable,
        from: u32,
        job: &Job,
        visit: impl FnMut(Chunk) -> Result<()>,
    ) -> Result<()> {
        self.pass_over(users, (Batch::ALL, from), job, visit)
    }

    /// The same for the chunks of one batch.
    pub fn pass_over(
        &mut self,
        users: &mut UserTable,
        (batch, from): (Batch, u32),
        job: &Job,
        mut visit: impl FnMut(Chunk) -> Result<()>,
    ) -> Result<()> {
        let Self { tiles, items, room, .. } = self;
        let entries = batch.among(tiles.entries.iter()).filter(|entry| entry.first_user >= from);
        let (hot, mail) = items.open_for_pass(batch);
        let (rows, sums) = hot;
        // Unmapping is left to the loading thread too, as the workers would all wait for it.
        let (spent, to_unmap) = crossbeam_channel::unbounded();
        let load = entries.clone().map(|entry| {
            to_unmap.try_iter().for_each(drop);
            mail.inspect(|mail| mail.will_need(entry));
            tiles.read(entry)
        });
        users.stream(entries.clone().map(|entry| entry.users()), |with_rows| {
            read_ahead(load, |tile| {
                job.stop_if_overdue()?;
                let mailbox = mail.map(|mail| mail.mailbox(tile.entry));
                with_rows(&mut |states| {
                    visit(Chunk { tile: &tile, states, room, rows: Rows { hot: rows, mailbox }, sums })
                })?;
                let _ = spent.send(tile);
                Ok(())
            })
        })
    }
}

/// The rows of a chunk's items.
struct Rows<'a> {
    hot: &'a [f32],
    mailbox: Option<Mailbox<'a>>,
}

impl ItemRows for Rows<'_> {
    fn turns(&self) -> usize {
        self.mailbox.map_or(0, |mailbox| mailbox.windows()).max(1)
    }

    fn with_turn(&self, turn: usize, sweep: &mut dyn FnMut(&[Tile])) -> Result<()> {
        let hot = Tile { first: 0, rows: self.hot };
        match self.mailbox.filter(|mailbox| mailbox.windows() > 0) {
            None => sweep(&[hot]),
            Some(mailbox) => {
                let (first, window) = mailbox.window(turn)?;
                sweep(&[hot, Tile { first, rows: window.cast() }][usize::from(turn > 0)..]);
            }
        }
        Ok(())
    }
}

pub(crate) struct Cell<'a> {
    pub user: u32,
    pub item: u32,
    pub weight: f32,
    /// Among the chunk's cells.
    pub place: usize,
    pub user_row: &'a [f32],
    pub item_row: &'a [f32],
}

/// One chunk of a pass.
pub(crate) struct Chunk<'a> {
    tile: &'a ChunkTile<'a>,
    /// The users' rows of the pass's table.
    pub states: &'a mut [f32],
    room: &'a mut UserRoom,
    rows: Rows<'a>,
    sums: &'a mut [f32],
}

impl<'a> Chunk<'a> {
    pub fn first_user(&self) -> u32 {
        self.tile.entry.first_user
    }

    pub fn cells(&self) -> Cells<'a> {
        self.tile.cells()
    }

    /// Each user's number of distinct items, counting those that the view leaves out.
    pub fn visited(&self) -> &'a [u32] {
        self.tile.visited()
    }

    pub fn user_sweep(&mut self, step: &impl UserStep) -> Result<()> {
        self.room.sweep(self.tile.cells(), &self.rows, self.states, step)
    }

    /// Adds the probes of the last user sweep to the items' sums. It comes once a chunk, after the user sweeps, and
    /// the pass must then be followed by [`ItemTable::update`].
    pub fn item_sweep(&mut self, weighing: Weighing) -> Result<()> {
        let (weights, stride) = (self.tile.cells().weights, self.stride());
        let (factors, trimming) = match weighing {
            Weighing::Plain => (weights, None),
            Weighing::Ratio => (&self.room.ratios[..], None),
            Weighing::Trimmed(part) => (weights, Some((part, Tile { first: 0, rows: self.rows.hot }))),
        };
        let sweep = ItemSweep { columns: self.tile.columns(), factors, user_rows: &self.room.probes, stride, trimming };
        let send = || self.rows.mailbox.map_or(Ok(()), |mailbox| mailbox.send_sums(&sweep));
        rayon::join(send, || sweep.add_to(0, self.sums)).0
    }

    fn stride(&self) -> usize {
        self.states.len() / self.cells().users()
    }

    /// For each cell, weight / probability, from the last round of the last user sweep.
    pub fn ratios(&self) -> &[f32] {
        &self.room.ratios[..self.cells().weights.len()]
    }

    /// Visits every cell, on this thread. A user's cells come in order, though other users' may come between them.
    pub fn for_each_cell(&self, mut visit: impl FnMut(Cell) -> Result<()>) -> Result<()> {
        let (cells, stride) = (self.cells(), self.stride());
        let (hot, cold) = (self.rows.hot.len() / stride, self.rows.mailbox.map(|mailbox| mailbox.items()).transpose()?);
        let mut visit_tile = |tile: &Tile| {
            for (user, state) in self.states.chunks_exact(stride).enumerate() {
                for cell in tile.within(stride, cells.slots, cells.of(user)) {
                    let slot = cells.slots[cell];
                    let item = cold.as_ref().zip((slot as usize).checked_sub(hot)).map_or(slot, |(cold, at)| cold[at]);
                    let (user, weight) = (self.first_user() + user as u32, cells.weights[cell]);
                    visit(Cell { user, item, weight, place: cell, user_row: state, item_row: tile.row(slot, stride) })?;
                }
            }
            Ok(())
        };
        (0..self.rows.turns()).try_for_each(|turn| {
            let mut outcome = Ok(());
            self.rows.with_turn(turn, &mut |tiles| outcome = tiles.iter().try_for_each(&mut visit_tile)).and(outcome)
        })
    }

    /// Of the chunk's cells, under the probes of the last round of the last user sweep.
    pub fn log_likelihood(&self) -> f64 {
        const CELLS: usize = 1 << 14;
        let parts = self.cells().weights.par_chunks(CELLS).zip(self.room.ratios.par_chunks(CELLS));
        let each = parts.map(|(weights, ratios)| row::log_likelihood(weights, &ratios[..weights.len()]));
        each.collect::<Vec<_>>().iter().sum()
    }
}
