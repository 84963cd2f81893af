//! Tables as they are stored: row after row, without the padding that the kernel wants.

use super::Layout;
use crate::error::Result;
use crate::job::Job;
use crate::store::{Draft, Folder, Source};

pub(super) type Visit<'a> = &'a mut dyn FnMut(&[f32]) -> Result<()>;

/// Appends padded rows.
pub(crate) fn append_rows(draft: &mut Draft, rows: &[f32], layout: &Layout) -> Result<()> {
    let mut packed = Vec::with_capacity((1 << 16) + layout.columns);
    for row in rows.chunks_exact(layout.stride) {
        packed.extend_from_slice(&row[..layout.columns]);
        if packed.len() >= 1 << 16 {
            draft.append(&packed)?;
            packed.clear();
        }
    }
    draft.append(&packed)
}

/// Writes the rows that `scan` visits.
pub(super) fn save_rows(
    layout: &Layout,
    folder: &Folder,
    job: &Job,
    scan: impl FnOnce(Visit) -> Result<()>,
) -> Result<Draft> {
    let mut draft = folder.draft()?;
    scan(&mut |rows| job.stop_if_overdue().and_then(|()| append_rows(&mut draft, rows, layout)))?;
    Ok(draft)
}

/// Fills padded rows, from row `first` of the file.
pub(crate) fn load_rows(layout: &Layout, saved: &dyn Source, first: usize, rows: &mut [f32]) -> Result<()> {
    let Layout { columns, stride, .. } = *layout;
    let window = saved.window(4 * (first * columns) as u64, 4 * columns * (rows.len() / stride))?;
    for (row, stored) in rows.chunks_exact_mut(stride).zip(window.cast::<f32>().chunks_exact(columns)) {
        row[..columns].copy_from_slice(stored);
    }
    Ok(())
}
