//! Text for a terminal.

pub(super) mod changes;
mod clusters;
mod dataset;
mod descriptions;
mod dimensions;
mod evaluation;
mod model;
mod points;

pub use changes::{changes, events};
use comfy_table::{CellAlignment, Table, presets};
pub use dataset::{import, imported, marking_items, reduction, stats};
pub use descriptions::findings;
pub use dimensions::dimensions;
pub use evaluation::evaluations;
pub use model::{evidence, segment, segments, title, tree, unsegmented, warning};

use crate::text::counted;

const NAME_WIDTH: usize = 40;
const BAR_WIDTH: f64 = 30.0;

pub(crate) fn ending(passes: usize, converged: bool) -> String {
    format!("after {} ({})", counted(passes as u64, "pass"), if converged { "converged" } else { "not yet converged" })
}

/// A bar for a share from 0 to 1, in eighths of a character. Anything above zero shows.
fn bar(share: f64) -> String {
    let eighths = (share * BAR_WIDTH * 8.0).ceil() as usize;
    "█".repeat(eighths / 8) + ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"][eighths % 8]
}

/// A table with no rules. A column whose title begins with `>` holds numbers, and is aligned to the right.
pub fn table<const N: usize>(titles: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    table_of(&titles.map(String::from), rows.into_iter().map(Vec::from))
}

fn table_of(titles: &[String], rows: impl Iterator<Item = Vec<String>>) -> String {
    let (mut table, header) = (Table::new(), titles.iter().map(|title| title.strip_prefix('>').unwrap_or(title)));
    table.load_style(presets::NOTHING).set_header(header).add_rows(rows);
    for (column, title) in table.column_iter_mut().zip(titles) {
        column.set_padding((2, 0));
        column.set_cell_alignment(if title.starts_with('>') { CellAlignment::Right } else { CellAlignment::Left });
    }
    table.trim_fmt() + "\n"
}
