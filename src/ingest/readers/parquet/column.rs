//! One column of a row group, as text.

use std::io::Write;
use std::sync::Arc;

use parquet::basic::{ConvertedType, LogicalType, TimeUnit};
use parquet::column::reader::{ColumnReader, ColumnReaderImpl, get_column_reader};
use parquet::data_type::{DataType, Int96};
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::RowGroupMetaData;
use parquet::file::serialized_reader::SerializedPageReader;
use parquet::schema::types::ColumnDescriptor;

use super::source::Source;
use crate::ingest::batch::Span;
use crate::ingest::readers::values::{Meaning, Values, write_real};

impl Meaning {
    fn of(column: &ColumnDescriptor) -> Self {
        use ConvertedType::*;
        match (column.logical_type_ref(), column.converted_type()) {
            (Some(LogicalType::Uuid), _) => Self::Uuid,
            (Some(LogicalType::Timestamp(time)), _) if time.unit == TimeUnit::NANOS => Self::Time(1),
            (_, TIMESTAMP_MICROS) => Self::Time(1000),
            (_, TIMESTAMP_MILLIS) => Self::Time(1_000_000),
            (_, DATE) => Self::Date,
            (_, DECIMAL) => Self::Decimal(column.type_scale().clamp(0, 76) as usize),
            (_, UINT_8 | UINT_16 | UINT_32 | UINT_64) => Self::Unsigned,
            _ => Self::Plain,
        }
    }
}

pub(super) struct Column {
    reader: ColumnReader,
    meaning: Meaning,
    levels: Levels,
}

struct Levels {
    /// The level of definition that a value which is not null has.
    defined: i16,
    is_list: bool,
    definitions: Vec<i16>,
    repetitions: Vec<i16>,
}

impl Column {
    pub fn open(source: &Source, group: &RowGroupMetaData, column: usize) -> Result<Self> {
        let chunk = group.column(column);
        let pages =
            SerializedPageReader::new(Arc::new(source.for_column()), chunk, group.num_rows().try_into()?, None)?;
        let (about, (definitions, repetitions)) = (chunk.column_descr_ptr(), Default::default());
        let levels =
            Levels { defined: about.max_def_level(), is_list: about.max_rep_level() > 0, definitions, repetitions };
        Ok(Self { meaning: Meaning::of(&about), reader: get_column_reader(about, Box::new(pages)), levels })
    }

    /// Adds the next `rows` to `out`, with their text at the end of `text`.
    pub fn read(&mut self, rows: usize, text: &mut Vec<u8>, out: &mut Values) -> Result<()> {
        let (meaning, levels, to) = (self.meaning, &mut self.levels, (text, out));
        let int96 =
            |time: &Int96, text: &mut Vec<u8>| Meaning::Time(1000).write_number(time.to_micros().into(), 0, text);
        match &mut self.reader {
            ColumnReader::BoolColumnReader(own) => {
                levels.read(own, rows, to, |value, text| drop(write!(text, "{value}")))
            }
            ColumnReader::Int32ColumnReader(own) => levels
                .read(own, rows, to, |&value, text| meaning.write_number(value.into(), (value as u32).into(), text)),
            ColumnReader::Int64ColumnReader(own) => {
                levels.read(own, rows, to, |&value, text| meaning.write_number(value.into(), value as u64, text))
            }
            ColumnReader::Int96ColumnReader(own) => levels.read(own, rows, to, int96),
            ColumnReader::FloatColumnReader(own) => {
                levels.read(own, rows, to, |&value, text| write_real(value.into(), value, text))
            }
            ColumnReader::DoubleColumnReader(own) => {
                levels.read(own, rows, to, |&value, text| write_real(value, value, text))
            }
            ColumnReader::ByteArrayColumnReader(own) => {
                levels.read(own, rows, to, |value, text| meaning.write_bytes(value.data(), false, text))
            }
            ColumnReader::FixedLenByteArrayColumnReader(own) => {
                levels.read(own, rows, to, |value, text| meaning.write_bytes(value.data(), true, text))
            }
        }
    }
}

impl Levels {
    #[inline]
    fn read<T: DataType>(
        &mut self,
        reader: &mut ColumnReaderImpl<T>,
        rows: usize,
        (text, out): (&mut Vec<u8>, &mut Values),
        write: impl Fn(&T::T, &mut Vec<u8>),
    ) -> Result<()> {
        let Self { defined, is_list, definitions, repetitions } = self;
        definitions.clear();
        repetitions.clear();
        let mut values = Vec::with_capacity(rows);
        let (found, _, levels) = reader.read_records(rows, Some(definitions), Some(repetitions), &mut values)?;
        let (first, before) = (out.spans.len(), out.starts.len());
        out.starts.extend((first as u32..).zip(&*repetitions).filter(|(_, level)| **level == 0).map(|(at, _)| at));
        if found != rows || levels < rows || (*is_list && out.starts.len() - before != rows) {
            return Err(ParquetError::EOF("a column has fewer rows than its group".into()));
        }
        let mut values = values.iter();
        out.spans.extend((0..levels).map(|at| {
            let start = text.len();
            if let Some(value) = (*defined == 0 || definitions[at] == *defined).then(|| values.next()).flatten() {
                write(value, text);
            }
            Span::new(start, text.len())
        }));
        Ok(())
    }
}
