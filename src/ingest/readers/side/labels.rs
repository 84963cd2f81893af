//! A table of item and label.

use super::{BLOCK, Row, names_role, rows};
use crate::error::Result;
use crate::ingest::batch::{Batch, Sink};
use crate::ingest::readers::Task;
use crate::ingest::readers::fill::fill;
use crate::ingest::readers::lines::whole_number;
use crate::ingest::rows::Role;

/// The columns of the item and of the label.
fn columns(header: Option<&Row>) -> [usize; 2] {
    let best = |role: Role, but| {
        let others = header.into_iter().flat_map(Row::filled).filter(|own| Some(own.0) != but);
        others.filter_map(|(column, name)| Some((role.rank(name)?, column))).min().map(|(_, column)| column)
    };
    let label = best(Role::Label, None);
    let item = best(Role::Item, label).unwrap_or(usize::from(label == Some(0)));
    [item, label.unwrap_or(usize::from(item == 0))]
}

/// After a number, `::` and `|` are separators, though titles hold too many commas for that to show otherwise.
fn numbered(line: &str) -> Option<[&str; 2]> {
    let mut splits = ["::", "|"].into_iter().map(|mark| line.split(mark));
    splits.find_map(|mut fields| {
        Some([fields.next().filter(|id| whole_number(id.as_bytes()).is_some())?, fields.next()?.trim()])
    })
}

/// Yields the labels, with their items cleaned as the log's are.
pub(in crate::ingest) fn labels(task: &Task, sink: &mut Sink) -> Result<()> {
    let (mut waiting, mut bytes) = (Vec::new(), 0);
    let mut flush = |waiting: &mut Vec<[String; 2]>| {
        let mut batch = [Batch::default()];
        let filled = fill(&mut batch[0], task.cleaner, false, |_, out| {
            for pair in waiting.drain(..) {
                let [item, label] = pair.map(|name| out.text.push(name.as_bytes()));
                let item = out.item(item).ok().filter(|_| label.len > 0);
                out.events.labels.extend(item.map(|item| [item, label]));
            }
            Ok(())
        });
        filled.map_err(|fault| task.error(fault.problem))?;
        sink(&mut batch, task.from)
    };
    let is_header = |field: &str| names_role(Role::Item, field) || names_role(Role::Label, field);
    let mut found = None;
    rows(task.input, is_header, task.settings, task.job, |header, row| {
        let [item, label] = found.get_or_insert_with(|| columns(header)).map(|column| row.fields.get(column));
        let pair = numbered(&row.whole).or(item.zip(label).map(|(item, label)| [&item[..], &label[..]]));
        waiting.extend(pair.map(|pair| pair.map(String::from)));
        bytes += pair.map_or(0, |[item, label]| item.len() + label.len() + 1);
        if bytes >= BLOCK {
            bytes = 0;
            flush(&mut waiting)?;
        }
        Ok(())
    })?;
    flush(&mut waiting)
}
