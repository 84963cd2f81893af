//! Checking against the whole log what its first rows suggested the items to be.

use super::grouping::Grouped;
use crate::dataset::{ItemRule, ItemsAs};
use crate::error::{Error, Result};
use crate::job::Job;
use crate::text::percent;

/// The rule to read the log again by, if the one that was guessed has proved wrong.
pub(super) fn better_rule(grouped: &Grouped, can_read_again: bool, job: &Job) -> Result<Option<ItemRule>> {
    let (found, rule) = (&grouped.names.found, &grouped.names.found.cleaning.rule);
    let others = found.signs.other_sites as f64 / found.rows.used as f64;
    let (cause, items_as, flags) = match (rule.items_as, rule.site.as_deref()) {
        (ItemsAs::Path, Some(site)) if !site.is_empty() && others > 0.1 => (
            format!("The first rows are of {site}, but {} of all are of other sites", percent(others)),
            ItemsAs::Domain,
            "domain or path",
        ),
        (ItemsAs::Query, _) if can_read_again => match share_of_lone_users(grouped, job)? {
            lone if lone > 0.5 => {
                (format!("{} of the users share no whole query", percent(lone)), ItemsAs::Words, "words or query")
            }
            _ => return Ok(None),
        },
        _ => return Ok(None),
    };
    if !can_read_again {
        return Err(Error::Invalid(format!("{cause}, and a pipe cannot be read again; pass --items-as {flags}")));
    }
    job.watch.note(&format!("{cause}, so the log is read again; --items-as {flags} settles that beforehand."));
    Ok(Some(items_as.into()))
}

/// Of the users with any item, those who have none in common with another.
fn share_of_lone_users(grouped: &Grouped, job: &Job) -> Result<f64> {
    let (mut users, mut lone) = (0u64, 0u64);
    grouped.chunks.matrix().scan(0, |_, rows| {
        for (items, _) in rows.iter().filter(|(items, _)| !items.is_empty()) {
            users += 1;
            lone += u64::from(items.iter().all(|&item| grouped.visitors[item as usize] == 1));
        }
        job.stop_if_overdue()
    })?;
    Ok(lone as f64 / users as f64)
}
