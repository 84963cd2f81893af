//! The DST format of Microsoft's anonymous web data. `A` lines name the items, a `C` line begins a user, and each `V`
//! line after it is a visit.

use std::collections::HashMap;

use crate::dataset::LeftOut;
use crate::ingest::batch::{Span, Text};
use crate::ingest::cleaning::{Collector, Hint};
use crate::ingest::readers::lines::{Block, Parser, lines_of};
use crate::ingest::readers::table::Dialect;
use crate::ingest::readers::{Fault, Task};
use crate::ingest::rows::count;
use crate::text::quoted;

pub(in crate::ingest::readers) struct Dst {
    /// The path and the title of each item's number.
    items: HashMap<Vec<u8>, [String; 2]>,
}

impl Dst {
    pub fn fits(head: &[u8]) -> bool {
        let has = |start: &[u8]| lines_of(head).any(|line| line.starts_with(start));
        lines_of(head).all(|line| matches!(line, [b'I' | b'T' | b'N' | b'A' | b'C' | b'V', b',', ..]))
            && has(b"A,")
            && has(b"C,\"")
            && has(b"V,")
    }

    pub fn new(head: &[u8], task: &Task) -> Result<Self, Fault> {
        let (mut items, mut text) = (HashMap::new(), Text { read: head, extra: &mut Vec::new(), is_converted: false });
        Dialect::of(b',', true).for_each_record(&mut Vec::new(), &mut text, |record, text| {
            if let [kind, number, _, title, path] = &record.strings(text)[..]
                && kind == "A"
                && !path.is_empty()
            {
                items.insert(number.clone().into_bytes(), [path.clone(), title.clone()]);
            }
            Ok(())
        })?;
        task.cleaner.settle(Hint::None, &items.values().map(|[path, _]| ("", &path[..])).collect::<Vec<_>>());
        Ok(Self { items })
    }

    fn visit(
        &self,
        user: Result<Span, LeftOut>,
        [number, count]: [Span; 2],
        out: &mut Collector,
    ) -> Result<(), String> {
        let unknown = || format!("no A line in the first 256 KiB has the number {}", quoted(out.text.get(number)));
        let names = self.items.get(out.text.get(number)).ok_or_else(unknown)?;
        let count = count::parse(out.text.get(count), None, b',')?;
        match user {
            Err(reason) => out.leave_out(reason),
            Ok(user) => {
                let [item, label] = names.each_ref().map(|name| out.text.push(name.as_bytes()));
                let outcome = out.counts(count).and_then(|()| out.visit(user, item, count)).map(|()| out.label(label));
                out.end_row(user, outcome);
            }
        }
        Ok(())
    }
}

impl Parser for Dst {
    fn description(&self) -> &str {
        "a C line for each user, and a V line for each visit"
    }

    fn expansion(&self) -> usize {
        14 + self.items.values().map(|[path, title]| path.len() + title.len()).max().unwrap_or(0) / 3
    }

    fn parse(&self, block: Block, out: &mut Collector) -> Result<usize, Fault> {
        // The last user may go on in the next block.
        let last_user = lines_of(out.text.read).filter(|line| line.starts_with(b"C,")).last();
        let end = last_user.filter(|_| !block.is_last).map_or(usize::MAX, |line| out.text.span_of(line).start as usize);
        let mut user = Err(LeftOut::NoUser);
        let whole = Dialect::of(b',', true).for_each_record(block.places, out, |record, out| {
            let fields: Vec<_> = record.fields.iter().map(|&field| out.text.trimmed(field)).collect();
            match (out.text.get(fields[0]), &fields[1..]) {
                _ if record.at >= end => {}
                (b"C", &[name, ..]) if name.len > 0 => {
                    user = out.user(name).inspect(|&user| out.events.declare(user, Span::NONE));
                }
                (b"V", &[number, count, ..]) => {
                    self.visit(user, [number, count], out).or_else(|problem| out.malformed(record.at, problem))?;
                }
                (b"I" | b"T" | b"N" | b"A" | b"", _) => {}
                _ => out.malformed(record.at, "this is no line of the DST format")?,
            }
            Ok(())
        })?;
        Ok(whole.min(end))
    }
}
