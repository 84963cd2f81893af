//! The paths that the first records have, and their values.

use std::collections::HashMap;

use serde_json::Value;

use super::mend::find_non_finite;
use super::{check_depth, next_record};
use crate::ingest::batch::offset;
use crate::ingest::readers::Fault;
use crate::ingest::readers::lines::lines_of;
use crate::ingest::rows::{MOST_COLUMNS, SAMPLE_ROWS, Sample};

#[derive(Default)]
pub(super) struct Columns {
    names: Vec<String>,
    by_name: HashMap<String, usize>,
    /// For each column, the records that have a value, with the first of them.
    values: Vec<Vec<(usize, String)>>,
    records: usize,
}

pub(super) fn columns(text: &[u8], is_document: bool) -> Result<Columns, Fault> {
    let (mut columns, mut lines, mut at) = (Columns::default(), lines_of(text), 0);
    while let Some(record) = if is_document { next_record(text, &mut at)? } else { lines.next() } {
        at += record.len();
        check_depth(record, offset(text, record))?;
        // What is not UTF-8 is refused when it is read, and only if it is a name.
        let record = String::from_utf8_lossy(record);
        if let Some(Ok(record @ Value::Object(_))) = serde_json::Deserializer::from_str(&record).into_iter().next() {
            columns.add(String::new(), record);
            columns.records += 1;
        }
        if columns.records == SAMPLE_ROWS {
            break;
        }
    }
    match columns.names.len() {
        0 => Err(Fault::at(
            0,
            "no whole JSON object with a field ends within the first 256 KiB; each line must be one record",
        )),
        MOST_COLUMNS => Err(Fault::of_file("the records have more than the limit of 10,000 fields")),
        _ => Ok(columns),
    }
}

impl Columns {
    fn add(&mut self, path: String, value: Value) {
        let text = match value {
            Value::Object(fields) => {
                let dot = if path.is_empty() { "" } else { "." };
                return fields.into_iter().for_each(|(key, value)| self.add(format!("{path}{dot}{key}"), value));
            }
            Value::Array(values) => return values.into_iter().for_each(|value| self.add(format!("{path}[]"), value)),
            Value::Null => String::new(),
            Value::String(text) if let Some(number) = find_non_finite(text.as_bytes()) => number.field_value.into(),
            Value::String(text) => text.trim().into(),
            // A whole number too long for 64 bits comes as a real, but the file has all its digits.
            Value::Number(own) if let Some(long) = own.as_f64().filter(|own| own.abs() >= i64::MAX as f64) => {
                format!("{long:.0}")
            }
            other => other.to_string(),
        };
        if self.names.len() < MOST_COLUMNS && path.len() <= 256 && !path.is_empty() {
            let column = *self.by_name.entry(path).or_insert_with_key(|path| {
                self.names.push(path.clone());
                self.values.push(Vec::new());
                self.names.len() - 1
            });
            let values = &mut self.values[column];
            values.extend(
                (!text.is_empty() && values.last().is_none_or(|last| last.0 < self.records))
                    .then_some((self.records, text)),
            );
        }
    }

    pub fn sample(&self) -> Sample<'_> {
        // A field that is null in one record and an object or an array in another is no column by itself.
        let has_parts = |name: &str| {
            self.names.iter().any(|own| own.strip_prefix(name).is_some_and(|rest| rest.starts_with(['.', '['])))
        };
        let kept: Vec<_> =
            (0..self.names.len()).filter(|&own| !self.values[own].is_empty() || !has_parts(&self.names[own])).collect();
        let (header, width) = (kept.iter().map(|&own| self.names[own].clone()).collect(), kept.len());
        let mut sample = Sample::new(Some(header), width, move |column| {
            let mut all = vec![String::new(); self.records];
            self.values[kept[column]].iter().for_each(|(record, value)| all[*record].clone_from(value));
            all
        });
        (sample.is_open, sample.is_nested) = (true, true);
        sample
    }
}
