//! The files of a model that has vectors in place of segments.

use super::Format;
use crate::error::{MemoryContext, Result};
use crate::model::Model;
use crate::output::Files;
use crate::store::disk;

pub(super) fn write(model: &Model, files: &mut Files) -> Result<()> {
    let mut tables = vec![("item", &model.items, model.item_vectors()?)];
    if model.lsa().is_some() {
        tables.insert(0, ("user", &model.users, model.user_vectors()?));
    }
    let width = tables[0].2.width as u64;
    let numbers = width * tables.iter().map(|own| own.2.rows).sum::<u64>();
    disk::require_room(files.path(), 2 * numbers, 12 * numbers)?;
    if files.settings.format == Format::Npy {
        super::write_names(&model.users, &model.items, &model.labels, files)?;
        if let Some(record) = model.lsa() {
            let values: Vec<_> = record.singular_values.iter().map(|&value| value as f32).collect();
            files.npy("singular_values.npy", &[width], |write| write(&values))?;
        }
        return tables.iter().try_for_each(|(noun, _, table)| {
            files.npy(&format!("{noun}_vectors.npy"), &[table.rows, width], |write| table.scan(write))
        });
    }
    // Parquet's footer has an entry for each column of each group of rows.
    files
        .job
        .memory
        .after(files.settings.memory(numbers * width.div_ceil(40)), || "this export".into())
        .mark_last_check("export")?;
    if let Some(record) = model.lsa() {
        files.table("dimensions", &["dimension", "singular_value", "explained"], |table| {
            let mut rows = (0u32..).zip(&record.singular_values).zip(record.explained());
            rows.try_for_each(|((dimension, &value), share)| {
                table.whole(dimension).real(value as f32).real(share as f32).end_row()
            })
        })?;
    }
    let columns: Vec<_> = (0..width).map(|dimension| format!("d{dimension}")).collect();
    for (noun, names, vectors) in tables {
        let (header, mut names): (Vec<_>, _) =
            ([noun].into_iter().chain(columns.iter().map(String::as_str)).collect(), names.cursor());
        files.table(&format!("{noun}_vectors"), &header, |table| {
            vectors.scan(|rows| {
                rows.chunks_exact(vectors.width).try_for_each(|row| {
                    row.iter().fold(table.name(names.next_name()?), |table, &value| table.real(value)).end_row()
                })
            })
        })?;
    }
    Ok(())
}
