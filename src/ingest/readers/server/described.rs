//! Logs that name their own columns, in lines that begin with `#`: Zeek's, and the W3C extended logs of IIS and others.

use crate::ingest::cleaning::Collector;
use crate::ingest::readers::lines::{Block, Parser, lines_of, words_of};
use crate::ingest::readers::table::Dialect;
use crate::ingest::readers::{Fault, Task};
use crate::ingest::rows::{MOST_COLUMNS, Plan, SAMPLE_ROWS, Sample};

pub(in crate::ingest::readers) struct Described {
    plan: Plan,
    delimiter: u8,
    /// The line that names the columns.
    fields: Vec<u8>,
    width: usize,
}

fn names_fields(line: &[u8]) -> bool {
    line.starts_with(b"#fields\t") || line.starts_with(b"#Fields:")
}

fn fields_line(head: &[u8]) -> Option<&[u8]> {
    lines_of(head).take_while(|line| line.starts_with(b"#")).find(|line| names_fields(line))
}

impl Described {
    pub fn fits(head: &[u8]) -> bool {
        fields_line(head).is_some()
    }

    pub fn new(head: &[u8], task: &Task) -> Result<Self, Fault> {
        let fields = fields_line(head).ok_or_else(|| Fault::at(0, "no #fields line names the columns"))?;
        let text = |field| String::from_utf8_lossy(field).into_owned();
        let names: Vec<_> = words_of(fields).skip(1).map(text).collect();
        let width = Some(names.len()).filter(|width| (1..=MOST_COLUMNS).contains(width));
        let width =
            width.ok_or_else(|| Fault::of_file("the log must have from 1 up to the limit of 10,000 columns"))?;
        let lines = lines_of(head).filter(|line| !line.starts_with(b"#"));
        let delimiter =
            if fields.contains(&b'\t') || lines.clone().any(|line| line.contains(&b'\t')) { b'\t' } else { b' ' };
        let rows = lines.map(|line| line.split(|&byte| byte == delimiter).map(text).collect::<Vec<_>>());
        let rows: Vec<_> =
            rows.filter(|row| row.len() == width).take(SAMPLE_ROWS.min(2 * MOST_COLUMNS / width)).collect();
        let mut sample = Sample::of_rows(Some(names), width, &rows);
        let mut plan = Plan::new(&mut sample, None, task.settings, task.cleaner).map_err(Fault::of_file)?;
        let kind = if fields.starts_with(b"#F") { "a W3C extended log" } else { "Zeek's log" };
        plan.description = format!("{kind}; {}", plan.description);
        Ok(Self { plan, delimiter, fields: fields.into(), width })
    }
}

impl Parser for Described {
    fn description(&self) -> &str {
        &self.plan.description
    }

    fn expansion(&self) -> usize {
        14
    }

    fn parse(&self, block: Block, out: &mut Collector) -> Result<usize, Fault> {
        Dialect::of(self.delimiter, false).for_each_record(block.places, out, |record, out| {
            let rest = &out.text.read[record.at..];
            match rest[0] {
                b'#' if names_fields(rest) && lines_of(rest).next() != Some(&self.fields) => {
                    return Err(Fault::at(
                        record.at,
                        "the columns change here; split the log at this line, and pass both parts",
                    ));
                }
                b'#' => {}
                _ if record.is_blank_from(0, &out.text) => {}
                _ if record.fields.len() < self.width || !record.is_blank_from(self.width, &out.text) => {
                    out.events.torn(record.at)
                }
                _ => self.plan.take(record.fields, out).or_else(|problem| out.malformed(record.at, problem))?,
            }
            Ok(())
        })
    }
}
