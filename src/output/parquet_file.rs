//! Writing a table as Parquet, a row group at a time.

use std::io::Write;
use std::sync::Arc;

use bytes::Bytes;
use parquet::basic::{Compression, LogicalType, Repetition, Type as Physical};
use parquet::column::writer::ColumnWriter;
use parquet::data_type::ByteArray;
use parquet::errors::Result;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::Type;

use super::table_file::Content;

/// A row group ends at this many bytes of values, which depends on the rows alone.
const GROUP_BYTES: usize = 3 << 20;
const PAGE_BYTES: usize = 256 << 10;
/// Texts that are handed to the encoder at a time.
const STEP: usize = 1024;

/// The memory for a table of `rows`: a group, its encoders, and the footer's entry for each group.
pub(super) fn memory(rows: u64) -> usize {
    3 * GROUP_BYTES + (rows / 16) as usize
}

/// Only one of its lists of values is in use.
#[derive(Default)]
struct Column {
    /// 0 for a null, and 1 for a value.
    levels: Vec<i16>,
    text: Vec<u8>,
    ends: Vec<u32>,
    wholes: Vec<i64>,
    reals: Vec<f32>,
}

pub(super) struct ParquetFile<W: Write + Send> {
    writer: SerializedFileWriter<W>,
    columns: Vec<Column>,
    /// The column of the next field.
    at: usize,
    bytes: usize,
}

impl<W: Write + Send> ParquetFile<W> {
    pub fn new(out: W, header: &[&str]) -> Result<Self> {
        let field = |name: &&str| {
            let (physical, logical) = match Content::of(name) {
                Content::Text => (Physical::BYTE_ARRAY, Some(LogicalType::String)),
                Content::Whole => (Physical::INT64, None),
                Content::Real => (Physical::FLOAT, None),
            };
            let field = Type::primitive_type_builder(name, physical).with_logical_type(logical);
            field.with_repetition(Repetition::OPTIONAL).build().map(Arc::new)
        };
        let schema =
            Type::group_type_builder("schema").with_fields(header.iter().map(field).collect::<Result<_>>()?).build()?;
        let properties = WriterProperties::builder()
            .set_compression(Compression::SNAPPY)
            .set_statistics_enabled(EnabledStatistics::Chunk)
            .set_offset_index_disabled(true)
            .set_data_page_size_limit(PAGE_BYTES)
            .set_dictionary_page_size_limit(PAGE_BYTES);
        let writer = SerializedFileWriter::new(out, schema.into(), properties.build().into())?;
        Ok(Self { writer, columns: header.iter().map(|_| Column::default()).collect(), at: 0, bytes: 0 })
    }

    fn next(&mut self, bytes: usize) -> &mut Column {
        (self.at, self.bytes) = (self.at + 1, self.bytes + bytes + 2);
        let column = &mut self.columns[self.at - 1];
        column.levels.push((bytes > 0).into());
        column
    }

    /// An empty text is a null, in a column of any type.
    pub fn text(&mut self, text: &str) {
        let column = self.next(if text.is_empty() { 0 } else { text.len() + 4 });
        column.text.extend_from_slice(text.as_bytes());
        column.ends.extend((!text.is_empty()).then_some(column.text.len() as u32));
    }

    pub fn whole(&mut self, number: u64) {
        self.next(8).wholes.push(number as i64);
    }

    pub fn real(&mut self, number: f32) {
        self.next(4).reals.push(number);
    }

    pub fn end_row(&mut self) -> Result<()> {
        self.at = 0;
        if self.bytes >= GROUP_BYTES { self.end_group() } else { Ok(()) }
    }

    fn end_group(&mut self) -> Result<()> {
        let (mut group, mut columns) = (self.writer.next_row_group()?, self.columns.iter_mut().map(std::mem::take));
        while let Some((mut writer, column)) = group.next_column()?.zip(columns.next()) {
            match writer.untyped() {
                ColumnWriter::Int64ColumnWriter(own) => {
                    own.write_batch(&column.wholes, Some(&column.levels), None)?;
                }
                ColumnWriter::FloatColumnWriter(own) => {
                    own.write_batch(&column.reals, Some(&column.levels), None)?;
                }
                ColumnWriter::ByteArrayColumnWriter(own) => {
                    let (text, mut start) = (Bytes::from(column.text), 0);
                    let mut values = column
                        .ends
                        .iter()
                        .map(|&end| text.slice(std::mem::replace(&mut start, end as usize)..end as usize));
                    for levels in column.levels.chunks(STEP) {
                        let values: Vec<ByteArray> =
                            values.by_ref().take(levels.iter().sum::<i16>() as usize).map(Into::into).collect();
                        own.write_batch(&values, Some(levels), None)?;
                    }
                }
                _ => unreachable!("the schema has no other type"),
            }
            writer.close()?;
        }
        self.bytes = 0;
        group.close().map(drop)
    }

    pub fn finish(mut self) -> Result<()> {
        if self.bytes > 0 {
            self.end_group()?;
        }
        self.writer.close().map(drop)
    }
}
