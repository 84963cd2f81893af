//! A table as JSON.

use std::io::{self, Write};

/// A list of objects, one on a line.
pub(super) struct JsonList<'a> {
    out: &'a mut dyn Write,
    keys: &'a [&'a str],
    fields: usize,
    line: Vec<u8>,
    is_empty: bool,
}

impl<'a> JsonList<'a> {
    pub fn new(out: &'a mut dyn Write, keys: &'a [&'a str]) -> Self {
        Self { out, keys, fields: 0, line: Vec::new(), is_empty: true }
    }

    pub fn finish(self) -> io::Result<()> {
        writeln!(self.out, "{}]", if self.is_empty { "[" } else { "\n" })
    }

    pub fn value(&mut self, value: impl serde::Serialize) {
        let lead = if self.fields > 0 {
            ","
        } else if self.is_empty {
            "[\n  {"
        } else {
            ",\n  {"
        };
        let written = write!(self.line, "{lead}\"{}\":", self.keys[self.fields]);
        written.and_then(|()| Ok(serde_json::to_writer(&mut self.line, &value)?)).expect("a vector takes any bytes");
        self.fields += 1;
    }

    pub fn end_row(&mut self) -> io::Result<()> {
        (self.fields, self.is_empty) = (0, false);
        self.line.push(b'}');
        self.out.write_all(&self.line).map(|()| self.line.clear())
    }
}
