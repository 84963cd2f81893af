//! The user's own names for segments.

use std::path::Path;

use super::Task;
use crate::error::{Error, Result};
use crate::ingest::{Input, side};
use crate::model::Model;
use crate::model::naming::ById;
use crate::text::{printable, quoted};

const ID_COLUMNS: [&str; 7] = ["segment", "segment_id", "segment id", "topic", "cluster", "id", "old"];
const NAME_COLUMNS: [&str; 7] = ["new_name", "new name", "new", "name", "segment_name", "segment name", "label"];
const LONGEST: usize = 200;

/// The id and the present name of a segment or a subtopic, from either.
fn id_of<'a>(model: &'a Model, key: &str) -> Result<(String, &'a str)> {
    let numbers = key.split_once('.').and_then(|(id, own)| Some((id.parse::<u32>().ok()?, own.parse::<usize>().ok()?)));
    match numbers {
        Some((id, own)) if model.place_of(id).is_some_and(|_| own < model.segment(id).subtopics.len()) => {
            Ok((format!("{id}.{own}"), &model.segment(id).subtopics[own].name))
        }
        // A data frame may have made the ids real numbers.
        Some((id, 0)) if !model.has_subtopics() => id_of(model, &id.to_string()),
        _ => model.require_segment(key).map(|own| (own.id.to_string(), &own.name[..])),
    }
}

/// Adds a file's names to those `given` before. An empty name takes one away.
pub(super) fn read(path: &Path, given: &mut ById, task: &Task) -> Result<()> {
    let refusal = |line, problem: String| Error::input(path.display(), line, problem);
    let is_header = |field: &str| ID_COLUMNS.iter().chain(&NAME_COLUMNS).any(|own| field.eq_ignore_ascii_case(own));
    let (mut new, mut has_names) = (ById::new(), false);
    side::rows(&Input::File(path.into()), is_header, task.reading, task.job, |header, row| {
        let header_of_ids = side::column_named(header, &ID_COLUMNS);
        let name = side::column_named(header, &NAME_COLUMNS).unwrap_or(header_of_ids.unwrap_or(0) + 1);
        let key = row.fields.get(header_of_ids.unwrap_or(usize::from(name == 0))).map_or("", String::as_str);
        // A name in the last column may have commas, and no quotes.
        let is_last = header.is_none_or(|header| name + 1 == header.fields.len());
        let parts = row.filled().filter(|own| own.0 == name || (is_last && own.0 > name)).map(|own| own.1);
        has_names |= row.fields.len() > 1;
        let name = printable(&parts.collect::<Vec<_>>().join(", "), LONGEST);
        let (id, present) = match id_of(task.model, key) {
            // The same file has replaced this old name already.
            Err(_) if key.parse::<f64>().is_err() && given.values().any(|own| *own == name) => return Ok(()),
            // The same file serves every week.
            Err(_)
                if key.split('.').next().and_then(|id| id.parse().ok()).is_some_and(|id| task.model.is_retired(id)) =>
            {
                task.job.watch.note(&format!("{}:{}: the id {key} has been retired.", path.display(), row.line));
                return Ok(());
            }
            found => found.map_err(|error| refusal(Some(row.line), error.to_string()))?,
        };
        // An untouched row of an exported table. A name made from the data may hold what a report must leave out.
        if [&name[..], name.strip_prefix('\'').unwrap_or(&name)].contains(&present) {
            return Ok(());
        }
        match new.insert(id.clone(), name.clone()) {
            Some(earlier) if earlier != name => {
                Err(refusal(Some(row.line), format!("segment {id} has another name above")))
            }
            _ => Ok(()),
        }
    })?;
    if !has_names {
        return Err(refusal(None, "it has no rows of a segment and a name, such as 0,Keen cooks".into()));
    }
    given.append(&mut new);
    given.retain(|_, name| !name.is_empty());
    let anchored = task.model.segments().iter().filter(|own| own.is_anchored && !own.is_relabelled);
    let mut all: ById = anchored.map(|own| (own.id.to_string(), own.name.clone())).collect();
    all.extend(given.clone().into_iter().filter(|own| !own.0.contains('.')));
    let mut ids = ById::new();
    for (id, name) in all {
        if let Some(other) = ids.insert(name.to_lowercase(), id.clone()) {
            return Err(refusal(
                None,
                format!("segments {other} and {id} would both be named {}", quoted(name.as_bytes())),
            ));
        }
    }
    Ok(())
}
