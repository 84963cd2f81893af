//! Whether an argument of `--exclude-users` or `--exclude-items` is a file. A mistyped one, taken for a name, would
//! exclude nothing.

use std::path::Path;

use super::patterns::expression;
use crate::error::{Error, Result};
use crate::ingest::rows::Role;

/// What makes an argument a missing file, and not a name.
const LIST_ENDINGS: [&str; 9] = [".txt", ".csv", ".tsv", ".lst", ".list", ".gz", ".zst", "/domains", ".xlsx"];
/// Shorter names are often a letter apart by chance.
const SHORTEST_SLIP: usize = 5;

/// A file beside `path` whose name is nearly the same, with or without its ending. This decides a refusal, so it is
/// stricter than the hints for an unknown name.
fn lookalike_of(path: &Path) -> Option<String> {
    let wanted = path.file_name()?.to_str()?.to_lowercase();
    let slips = usize::from(wanted.len() >= SHORTEST_SLIP);
    let is_near = |name: &str| strsim::osa_distance(&name.to_lowercase(), &wanted) <= slips;
    let folder = crate::store::disk::parent(path);
    let names = std::fs::read_dir(folder).ok()?.flatten().filter_map(|own| own.file_name().into_string().ok());
    let near = names.filter(|name| is_near(name) || name.split_once('.').is_some_and(|(stem, _)| is_near(stem)));
    near.filter(|name| folder.join(name).is_file()).min()
}

pub(super) fn is_file(argument: &str, role: Role) -> Result<bool> {
    let (path, flag) = (Path::new(argument), format!("--exclude-{}s {argument}", role.word()));
    let is_pattern = argument.contains('*') || expression(argument).is_some();
    let has_ending = LIST_ENDINGS.iter().any(|ending| argument.to_lowercase().ends_with(ending));
    if path.metadata().is_ok_and(|about| !about.is_dir()) || (has_ending && !is_pattern) {
        return Ok(true);
    }
    // A site's page, such as /home, may well be the name of a folder here too.
    if is_pattern || argument.contains(',') || (role == Role::Item && argument.starts_with('/')) {
        return Ok(false);
    }
    if path.is_dir() {
        return Err(Error::Invalid(format!("{flag} is a folder; name the files in it")));
    }
    let hint = match lookalike_of(path) {
        Some(name) => format!(", but there is {name}"),
        None if path.parent().is_some_and(Path::is_dir) => String::new(),
        None => return Ok(false),
    };
    Err(Error::Invalid(format!("{flag}: there is no such file{hint}; if it is a name, put a comma after it")))
}
