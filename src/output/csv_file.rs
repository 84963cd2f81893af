//! A table as CSV, in which a name from the data stays text.

use std::fmt::{Display, Write as _};
use std::io::{self, Write};

pub(super) struct CsvFile<'a> {
    writer: csv::Writer<&'a mut dyn Write>,
    row: csv::ByteRecord,
    field: String,
    /// Counts the names that were escaped, unless none is to be.
    escaped: Option<&'a mut u64>,
}

/// Spreadsheets run a field that begins with one of these, unless it is a signed number.
fn is_formula(name: &str) -> bool {
    let is_number =
        || name[1..].starts_with(|first: char| first.is_ascii_digit() || first == '.') && name.parse::<f64>().is_ok();
    name.starts_with(['=', '@', '\t', '\r']) || (name.starts_with(['+', '-']) && !is_number())
}

impl<'a> CsvFile<'a> {
    pub fn new(out: &'a mut dyn Write, header: &[&str], escaped: Option<&'a mut u64>) -> io::Result<Box<Self>> {
        let (writer, row) = (csv::Writer::from_writer(out), header.iter().collect());
        let mut file = Box::new(Self { writer, row, field: String::new(), escaped });
        file.end_row().map(|()| file)
    }

    pub fn finish(&mut self) -> io::Result<()> {
        self.writer.flush()
    }

    #[inline]
    pub fn field(&mut self, text: impl AsRef<[u8]>) {
        self.row.push_field(text.as_ref());
    }

    #[inline]
    pub fn name(&mut self, name: &str) {
        match self.escaped.as_deref_mut().filter(|_| is_formula(name)) {
            Some(escaped) => {
                *escaped += 1;
                self.value(format_args!("'{name}"));
            }
            None => self.field(name),
        }
    }

    pub fn value(&mut self, value: impl Display) {
        self.field.clear();
        write!(self.field, "{value}").expect("a string takes any text");
        self.row.push_field(self.field.as_bytes());
    }

    pub fn end_row(&mut self) -> io::Result<()> {
        let written = self.writer.write_byte_record(&self.row).map_err(|error| match error.into_kind() {
            csv::ErrorKind::Io(error) => error,
            other => io::Error::other(format!("{other:?}")),
        });
        self.row.clear();
        written
    }
}

/// The csv crate flushes when it is dropped, which would print a header before a refusal.
pub(super) struct Unflushed<'a>(pub &'a mut dyn Write);

impl Write for Unflushed<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::is_formula;

    #[test]
    fn signed_numbers_are_not_formulas() {
        assert!(["=1+1", "@SUM(A1)", "+cmd", "-2+3", "-", "-inf", "\tx"].into_iter().all(is_formula));
        assert!(!["-5", "+3.25", "-1e5", "a=b", "007", ""].into_iter().any(is_formula));
    }
}
