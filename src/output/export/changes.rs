//! The users whose segment has changed.

use crate::error::Result;
use crate::model::Model;
use crate::model::lineage::{Previous, for_each_redacted_mover};
use crate::output::{Files, TableFile};

pub const CHANGES_HEADER: [&str; 3] = ["user", "old", "new"];

pub fn write_mover(user: &str, [old, new]: [Option<u32>; 2], table: &mut TableFile) -> Result<()> {
    table.name(user).maybe(old, TableFile::whole).maybe(new, TableFile::whole).end_row()
}

/// Writes the table of the users whose segment differs from that in `previous`, which must name no excluded user.
pub(crate) fn write_changes(previous: Option<Previous>, model: &Model, files: &mut Files) -> Result<()> {
    let Some(previous) = previous else {
        files.withdraw(files.table_name("changes"));
        return Ok(());
    };
    let job = files.job;
    let work_directory = files.folder();
    files.table("changes", &CHANGES_HEADER, |table| {
        for_each_redacted_mover(&work_directory, previous, model, job, |user, segments| {
            write_mover(user, segments, table)
        })
    })
}
