//! Writing a table a row at a time: in any of the formats.

use std::io::{self, BufWriter, Write};
use std::path::Path;

use arrow_array::RecordBatch;
use parquet::errors::ParquetError;

use super::Format;
use super::arrow_table::ArrowTable;
use super::csv_file::{CsvFile, Unflushed};
use super::files::{Files, note_escapes};
use super::json_list::JsonList;
use super::parquet_file::ParquetFile;
use crate::error::{IoContext, Result};
use crate::job::Job;
use crate::store::disk::Stream;

pub struct TableFile<'a> {
    writer: Writer<'a>,
    path: &'a Path,
    job: &'a Job<'a>,
}

enum Writer<'a> {
    Csv(Box<CsvFile<'a>>),
    Parquet(Box<ParquetFile<&'a mut BufWriter<Stream>>>),
    Json(JsonList<'a>),
    Arrow(ArrowTable<'a>),
}

#[derive(Clone, Copy)]
pub(super) enum Content {
    Text,
    Whole,
    Real,
}

impl Content {
    /// A column's name has one type in every table.
    pub fn of(name: &str) -> Self {
        match name {
            "user" | "item" | "name" | "label" | "reason" | "category" | "word" | "attribute" | "value" | "because"
            | "similar" | "query" => Self::Text,
            "segment" | "topic" | "subtopic" | "rank" | "items" | "users" | "width" | "dimension" | "visitors"
            | "top_visitors" | "narrow" | "runner_up" | "unknown_items" | "shared" | "old" | "new" => Self::Whole,
            _ => Self::Real,
        }
    }
}

/// A full disk is then reported as such.
fn io_error(error: ParquetError) -> io::Error {
    match error {
        ParquetError::External(cause) => cause.downcast().map_or_else(io::Error::other, |cause| *cause),
        other => io::Error::other(other),
    }
}

impl Files<'_> {
    /// The name of a table's file.
    pub(super) fn table_name(&self, stem: &str) -> String {
        format!("{stem}.{}", if self.settings.format == Format::Parquet { "parquet" } else { "csv" })
    }

    pub(crate) fn table(
        &mut self,
        stem: &str,
        header: &[&str],
        fill: impl FnOnce(&mut TableFile) -> Result<()>,
    ) -> Result<()> {
        if !self.wants(stem) {
            return Ok(());
        }
        let mut out = self.create(&self.table_name(stem))?;
        let writer = match self.settings.format {
            Format::Parquet => Writer::Parquet(
                ParquetFile::new(&mut out.stream, header).map_err(io_error).doing("write", &out.path)?.into(),
            ),
            _ => Writer::Csv(
                CsvFile::new(&mut out.stream, header, (!self.settings.exact).then_some(&mut self.escaped))
                    .doing("write", &out.path)?,
            ),
        };
        TableFile { writer, path: &out.path, job: self.job }.fill(fill)?;
        out.finish()
    }
}

/// Writes CSV to a stream, which an error calls by `path`, and leaves it to the caller to flush.
pub fn print_table(
    (out, path): (&mut dyn Write, &Path),
    header: &[&str],
    exact: bool,
    job: &Job,
    fill: impl FnOnce(&mut TableFile) -> Result<()>,
) -> Result<()> {
    let (mut escaped, out) = (0, &mut Unflushed(out));
    let file = CsvFile::new(out, header, (!exact).then_some(&mut escaped)).doing("write", path)?;
    TableFile { writer: Writer::Csv(file), path, job }.fill(fill)?;
    note_escapes(escaped, job);
    Ok(())
}

/// The same as a JSON list of objects.
pub fn print_json(
    out: &mut dyn Write,
    header: &[&str],
    job: &Job,
    fill: impl FnOnce(&mut TableFile) -> Result<()>,
) -> Result<()> {
    let writer = Writer::Json(JsonList::new(out, header));
    TableFile { writer, path: Path::new("standard output"), job }.fill(fill)
}

/// The same in memory.
pub fn arrow_table(
    header: &[&str],
    job: &Job,
    fill: impl FnOnce(&mut TableFile) -> Result<()>,
) -> Result<Vec<RecordBatch>> {
    let mut table = TableFile { writer: Writer::Arrow(ArrowTable::new(header)), path: Path::new(""), job };
    fill(&mut table)?;
    let Writer::Arrow(filled) = table.writer else { unreachable!("it was made so") };
    Ok(filled.finish())
}

impl TableFile<'_> {
    fn fill(mut self, fill: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        fill(&mut self)?;
        let finished = match self.writer {
            Writer::Csv(mut file) => file.finish(),
            Writer::Arrow(_) => Ok(()),
            Writer::Parquet(file) => file.finish().map_err(io_error),
            Writer::Json(list) => list.finish(),
        };
        finished.doing("write", self.path)
    }

    /// No value, in a column of any kind.
    pub fn blank(&mut self) -> &mut Self {
        match &mut self.writer {
            Writer::Json(list) => list.value(()),
            _ => _ = self.name(""),
        }
        self
    }

    /// What `write` makes of a value, or else a blank.
    pub fn maybe<T>(&mut self, value: Option<T>, write: impl FnOnce(&mut Self, T) -> &mut Self) -> &mut Self {
        match value {
            Some(value) => write(self, value),
            None => self.blank(),
        }
    }

    pub fn name(&mut self, name: &str) -> &mut Self {
        match &mut self.writer {
            Writer::Parquet(file) => file.text(name),
            Writer::Arrow(table) => table.text(name),
            Writer::Json(list) => list.value(name),
            Writer::Csv(file) => file.name(name),
        }
        self
    }

    pub fn whole(&mut self, number: impl Into<u64>) -> &mut Self {
        match &mut self.writer {
            Writer::Parquet(file) => file.whole(number.into()),
            Writer::Arrow(table) => table.whole(number.into()),
            Writer::Json(list) => list.value(number.into()),
            Writer::Csv(file) => file.field(itoa::Buffer::new().format(number.into())),
        }
        self
    }

    /// Parquet has the number as it is, and CSV as `write` has it.
    #[inline]
    fn real_as(&mut self, number: f32, write: impl FnOnce(&mut CsvFile)) -> &mut Self {
        match &mut self.writer {
            Writer::Parquet(file) => file.real(number),
            Writer::Arrow(table) => table.real(number),
            Writer::Json(list) => list.value(number),
            Writer::Csv(file) => write(file),
        }
        self
    }

    pub fn real(&mut self, number: f32) -> &mut Self {
        self.real_as(number, |file| match number as u32 {
            whole if whole as f32 == number && number < 1e9 => file.field(itoa::Buffer::new().format(whole)),
            _ => file.value(number),
        })
    }

    /// With all the places of an `f64`, but in Parquet.
    pub fn precise(&mut self, number: f64) -> &mut Self {
        match &mut self.writer {
            Writer::Json(list) => list.value(number),
            Writer::Arrow(table) => table.precise(number),
            _ => _ = self.real_as(number as f32, |file| file.value(number)),
        }
        self
    }

    /// To two places.
    pub fn ratio(&mut self, ratio: f32) -> &mut Self {
        self.real_as(ratio, |file| file.value(format_args!("{ratio:.2}")))
    }

    /// A number from 0 to 1, to four places. The standard formatter would take most of an export's time.
    pub fn share(&mut self, share: f32) -> &mut Self {
        let parts = (share * 1e4 + 0.5) as u32;
        let digit = |place: u32| b'0' + (parts / place % 10) as u8;
        self.real_as(share, |file| file.field([digit(10_000), b'.', digit(1000), digit(100), digit(10), digit(1)]))
    }

    pub fn end_row(&mut self) -> Result<()> {
        let written = match &mut self.writer {
            Writer::Csv(file) => file.end_row(),
            Writer::Json(list) => list.end_row(),
            Writer::Arrow(table) => {
                table.end_row();
                Ok(())
            }
            Writer::Parquet(file) => file.end_row().map_err(io_error),
        };
        written.doing("write", self.path)?;
        self.job.stop_if_asked()
    }
}
