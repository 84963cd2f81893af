//! Deciding what stays in memory. No choice made here changes a result.

use super::BLOCK;
use crate::Budget;
use crate::dataset::Matrix;
use crate::error::Result;
use crate::kernel;
use crate::store::{HUGE_PAGE, MIB};
use crate::text::counted;

/// A tile's profiles are read at random by the item sweep, so they should stay near the processor.
const TILE_PROFILES: usize = 2 * MIB;
const LEAST_TILE_USERS: usize = 256;
const MOST_TILE_USERS: usize = 4096;

/// What a method needs of its passes.
#[derive(Clone, Copy)]
pub(crate) struct Demand {
    pub columns: usize,
    /// Whether there are item sweeps.
    pub sums: bool,
    /// Whether the users' rows are kept from pass to pass.
    pub user_table: bool,
    /// Memory that the method holds while the tiles are built.
    pub for_building: usize,
    /// Memory that it holds throughout.
    pub held: usize,
    pub most_tile_users: usize,
}

impl Demand {
    /// For user sweeps that keep nothing.
    pub fn reading(columns: usize) -> Self {
        Self { columns, sums: false, user_table: false, for_building: 0, held: 0, most_tile_users: MOST_TILE_USERS }
    }

    /// For both sweeps, with a row kept for each user.
    pub fn training(columns: usize) -> Self {
        Self { sums: true, user_table: true, ..Self::reading(columns) }
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Layout {
    pub columns: usize,
    pub stride: usize,
    pub users: usize,
    pub items: usize,
    pub sums: bool,
    /// The most users in a tile. It depends on the demand alone, since it decides how sums are grouped.
    pub tile_users: usize,
    /// The items whose rows stay in memory: all of them, or a whole number of blocks.
    pub hot: usize,
    /// The most rows of a mailbox that are mapped at once.
    pub window: usize,
    pub users_in_memory: bool,
    /// Chunks that are turned into tiles at once.
    pub builders: usize,
    /// What the layout is expected to take.
    pub memory: usize,
    pub disk: u64,
}

/// Changes a layout. Tests use it to force any tiling.
pub(crate) type Relayout<'a> = &'a (dyn Fn(Layout) -> Layout + Sync);

impl Layout {
    /// The layout that keeps the most in `budget`. `visitors` are those of the model's items.
    pub fn plan(matrix: Matrix, visitors: &[u32], demand: Demand, budget: Budget) -> Result<Self> {
        let (users, items, cells) = (matrix.users() as usize, visitors.len(), matrix.most_cells());
        let stride = kernel::stride(demand.columns);
        let row = 4 * stride;
        let item_cost = if demand.sums { 2 * row } else { row };
        let tile_users = (TILE_PROFILES / row).clamp(LEAST_TILE_USERS, MOST_TILE_USERS).min(demand.most_tile_users);
        let tiles = users / tile_users + matrix.chunks.len();
        let profiles = tile_users.min(users) * row;

        let tile = 12 * cells + 8 * cells.min(items) + 8 * tile_users;
        let reading = if matrix.is_packed() { 3 * tile } else { 2 * tile };
        // Two tiles, the ratios, the probes, and three tiles' rows of a user table that streams.
        let pass = reading + 4 * cells + 4 * profiles + 128 * tiles + HUGE_PAGE + demand.held;
        let builder = matrix.chunk_memory() + 24 * cells + 2 * tile;
        let building = demand.for_building + demand.held + 4 * items;
        let least_tables = (items * item_cost).min(4 * BLOCK * item_cost + profiles + cuts_memory(tiles, items, BLOCK));
        let work =
            || format!("a table of {} by {}", counted(items as u64, "row"), counted(demand.columns as u64, "column"));
        budget.after((pass + least_tables).max(building + builder), work)?;

        let room = budget.spare() - pass;
        let (mut hot, mut window) = (items, 0);
        if items * item_cost > room {
            let split = |room: usize| split(room - profiles, visitors, (row, item_cost), cells);
            let index = cuts_memory(tiles, items, split(room).0.min(split(room).1));
            (hot, window) = split(room.saturating_sub(index).max(least_tables));
        }
        let users_in_memory =
            demand.user_table && hot == items && items * item_cost + users * row <= room + 3 * profiles;
        let builders = ((budget.spare() - building) / builder).min(rayon::current_num_threads());

        let tables = items * item_cost + if demand.user_table { users * row } else { 0 };
        let cold_cells: u64 = visitors[hot..].iter().map(|&visitors| u64::from(visitors).min(tiles as u64)).sum();
        let streamed_rows = cold_cells + (items - hot) as u64 + if users_in_memory { 0 } else { users as u64 };
        let disk = 14 * matrix.cell_count() + streamed_rows * row as u64;
        let (columns, sums, memory) = (demand.columns, demand.sums, (pass + tables).max(building + builders * builder));
        Ok(Self {
            columns,
            stride,
            users,
            items,
            sums,
            tile_users,
            hot,
            window,
            users_in_memory,
            builders,
            memory,
            disk,
        })
    }

    /// The cold items whose mail is sorted at once.
    pub(super) fn stripe(&self) -> usize {
        if self.sums { self.hot } else { self.window.next_multiple_of(BLOCK) }
    }

    pub(super) fn row_bytes(&self) -> usize {
        4 * self.stride
    }
}

fn cuts_memory(tiles: usize, items: usize, stripe: usize) -> usize {
    4 * tiles * (items / stripe + 2)
}

/// Divides `room` between the hot items and the window. A mailbox that fits its window is swept in one turn, so the
/// window gets what the largest is expected to need, up to half.
fn split(room: usize, visitors: &[u32], (row, item_cost): (usize, usize), cells: usize) -> (usize, usize) {
    let whole_blocks = |rows: usize| (rows / BLOCK).max(1) * BLOCK;
    let total = |visitors: &[u32]| visitors.iter().map(|&visitors| f64::from(visitors)).sum::<f64>();
    let fewest_hot = whole_blocks(room / 2 / item_cost).min(visitors.len());
    let expected = 1.2 * cells as f64 * total(&visitors[fewest_hot..]) / total(visitors);
    let window = whole_blocks((expected as usize + BLOCK).min(room / 2 / row));
    (whole_blocks((room - window * row) / item_cost).min(visitors.len()), window)
}
