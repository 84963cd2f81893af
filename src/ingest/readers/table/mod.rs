//! Event tables: CSV, TSV and their kin.

mod categorical;
mod layout;
mod records;
mod split;

pub(super) use categorical::Categorical;
use layout::Layout;
pub(super) use records::{Dialect, Record};
use split::Split;
pub(super) use split::dialect_of_list;

use super::lines::{Block, Parser};
use super::{Fault, Task};
use crate::ingest::Settings;
use crate::ingest::cleaning::Collector;
use crate::ingest::rows::Plan;

pub(super) struct Table {
    layout: Layout,
    plan: Plan,
    least_fields: usize,
}

/// A title such as `Pages by user` is no header, so one that is split at spaces must be as wide as the rows.
pub(super) fn has_known_header(head: &[u8], settings: &Settings) -> bool {
    Split::best(head, settings).is_ok_and(|split| {
        split
            .named_header
            .is_some_and(|row| !split.dialect.runs || split.rows[row].fields.len() == split.usual_width().1)
    })
}

impl Table {
    pub fn new(head: &[u8], task: &Task) -> Result<Self, Fault> {
        let split = Split::best(head, task.settings)?;
        let (mut layout, mut sample) = Layout::of(&split, task.settings)?;
        let mut plan =
            Plan::new(&mut sample, None, task.settings, task.cleaner).map_err(|problem| layout.fault(problem))?;
        plan.delimiter = layout.dialect.delimiter;
        // People type quotes into a search box, and its log keeps them as they are.
        layout.dialect.quotes &= !(plan.is_of_searches() && plan.delimiter == b'\t' && !split.is_quoted_well);
        let own = (sample.width(), plan.essential().collect::<Vec<_>>());
        if let Ok(mut before) = task.before.lock() {
            if sample.header.is_some() {
                before.header = Some(own.clone());
            } else if before.header.as_ref().is_some_and(|theirs| theirs.0 == own.0 && *theirs != own) {
                let problem = "this file has no header, and the one before it has its columns in another order; if they \
                               are parts of one table, join them with cat, or give the columns by position";
                return Err(layout.fault(problem.into()));
            }
        }
        // A search log leaves out its last fields where there was no query or no click.
        let (user, last) = (own.1[0], own.1.iter().copied().max().unwrap_or(0));
        let is_of_searches = plan.is_of_searches() || sample.find("", "query").is_ok();
        Ok(Self { layout, least_fields: 1 + if is_of_searches && own.1.len() == 2 { user.max(1) } else { last }, plan })
    }
}

impl Parser for Table {
    fn description(&self) -> &str {
        &self.plan.description
    }

    fn expansion(&self) -> usize {
        // `a,b` with its line end is four bytes, and gives two places, a mention, an event and a miss.
        14 + self.plan.expansion()
    }

    fn parse(&self, block: Block, out: &mut Collector) -> Result<usize, Fault> {
        let user = self.plan.essential().next().unwrap_or(0);
        self.layout
            .for_each_row(block, [user, self.least_fields], out, |record, out| self.plan.take(record.fields, out))
    }
}
