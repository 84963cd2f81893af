//! Logs that servers write: a line for each request, with fixed columns. A line that is not whole is torn.

mod access;
mod described;
mod squid;

pub(super) use access::Access;
pub(super) use described::Described;
pub(super) use squid::Squid;

use super::lines::{Block, Parser, lines_of};
use super::{Fault, Task};
use crate::ingest::batch::Span;
use crate::ingest::cleaning::Collector;
use crate::ingest::rows::{Known, Plan, SAMPLE_ROWS, Sample};

const MOST_COLUMNS: usize = 13;
const ALIASES: [(&str, &str); 7] = [
    ("address client clientip remoteaddr remotehost host", "ip"),
    ("user username remoteuser", "authuser"),
    ("path uri request page", "url"),
    ("referer", "referrer"),
    ("useragent ua", "agent"),
    ("size", "bytes"),
    ("xff xforwardedfor", "forwarded"),
];

type Fields<'a> = [&'a [u8]; MOST_COLUMNS];

pub(super) trait Line: Sync {
    const NAME: &str;
    const COLUMNS: &[&str];

    fn split(line: &[u8]) -> Option<Fields<'_>>;

    fn known(_: &Sample) -> Known {
        Known { user: "ip", item: "url" }
    }
}

pub(super) struct Log<L> {
    plan: Plan,
    line: std::marker::PhantomData<L>,
}

impl<L: Line> Log<L> {
    pub fn fits(line: &[u8]) -> bool {
        L::split(line).is_some()
    }

    pub fn new(head: &[u8], task: &Task) -> Result<Self, Fault> {
        let rows: Vec<_> = lines_of(head).filter_map(L::split).take(SAMPLE_ROWS).collect();
        if rows.is_empty() {
            return Err(Fault::at(0, format!("none of the first lines is of {}; leave out --format", L::NAME)));
        }
        let column = |column: usize| rows.iter().map(|row| String::from_utf8_lossy(row[column]).into_owned()).collect();
        let mut sample =
            Sample::new(Some(L::COLUMNS.iter().map(|&name| name.into()).collect()), L::COLUMNS.len(), column);
        sample.aliases = &ALIASES;
        let known = Some(L::known(&sample));
        let mut plan = Plan::new(&mut sample, known, task.settings, task.cleaner).map_err(Fault::of_file)?;
        plan.description = format!("{}; {}", L::NAME, plan.description);
        Ok(Self { plan, line: Default::default() })
    }
}

impl<L: Line> Parser for Log<L> {
    fn description(&self) -> &str {
        &self.plan.description
    }

    fn expansion(&self) -> usize {
        2
    }

    fn parse(&self, _: Block, out: &mut Collector) -> Result<usize, Fault> {
        let (text, needed, mut spans) = (out.text.read, self.plan.needed(), [Span::NONE; MOST_COLUMNS]);
        // A crash leaves a stretch of zeros.
        let has_zeros = memchr::memchr(0, text).is_some();
        for line in lines_of(text) {
            let at = out.text.span_of(line).start as usize;
            let Some(fields) = L::split(line).filter(|_| !(has_zeros && line.contains(&0))) else {
                out.events.torn(at);
                continue;
            };
            for &column in &needed {
                spans[column] = if fields[column].is_empty() { Span::NONE } else { out.text.span_of(fields[column]) };
            }
            self.plan.take(&spans, out).or_else(|problem| out.malformed(at, problem))?;
        }
        Ok(text.len())
    }
}
