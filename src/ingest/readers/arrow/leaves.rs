//! The columns of a batch, below any structs and lists, as text.

use std::io::Write;
use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{Array, ArrayRef, ArrowPrimitiveType, RecordBatch, downcast_dictionary_array, downcast_integer};
use arrow_schema::{DataType, Field, TimeUnit};

use crate::ingest::batch::Span;
use crate::ingest::readers::values::{Meaning, Values, write_real};

/// Appends a value's text, which is none for a null.
type Scribe = Box<dyn Fn(usize, &mut Vec<u8>) + Send>;
/// Appends a row's values. There is at least one.
type Lister = Box<dyn Fn(usize, &mut Vec<u8>, &mut Vec<Span>) + Send>;

fn element(kind: &DataType) -> Option<&Field> {
    use DataType::*;
    if let List(own) | LargeList(own) | FixedSizeList(own, _) = kind { Some(own) } else { None }
}

/// A name for each, as a path into JSON would be: `events[].id`.
pub(super) fn names(batch: &RecordBatch) -> Vec<String> {
    fn below(field: &Field, path: String) -> Vec<String> {
        match (field.data_type(), element(field.data_type())) {
            (_, Some(inner)) => below(inner, path + "[]"),
            (DataType::Struct(all), _) => {
                all.iter().flat_map(|own| below(own, format!("{path}.{}", own.name()))).collect()
            }
            _ => vec![path],
        }
    }
    batch.schema_ref().fields().iter().flat_map(|field| below(field, field.name().clone())).collect()
}

pub(super) struct Leaf {
    lister: Lister,
    is_list: bool,
}

impl Leaf {
    pub fn find(batch: &RecordBatch, name: &str) -> Result<Self, String> {
        let lister = among(batch.schema_ref().fields().iter().map(|own| &**own).zip(batch.columns()), name);
        let lister = lister.unwrap_or_else(|| Err("is missing from some of the rows".into()));
        Ok(Self {
            lister: lister.map_err(|problem| format!("the column {name} {problem}"))?,
            is_list: name.contains("[]"),
        })
    }

    /// Adds some `rows` to `out`, with their text at the end of `text`.
    pub fn read(&self, rows: Range<usize>, text: &mut Vec<u8>, out: &mut Values) {
        for row in rows {
            out.starts.extend(self.is_list.then_some(out.spans.len() as u32));
            (self.lister)(row, text, &mut out.spans);
        }
    }
}

fn among<'a>(mut all: impl Iterator<Item = (&'a Field, &'a ArrayRef)>, path: &str) -> Option<Result<Lister, String>> {
    all.find_map(|(field, array)| lister(field, array, path.strip_prefix(field.name().as_str())?))
}

/// There is none where the `rest` of a path does not lead to a leaf.
fn lister(field: &Field, array: &ArrayRef, rest: &str) -> Option<Result<Lister, String>> {
    let (inner, elements): (_, Box<dyn Fn(usize) -> Range<usize> + Send>) = match array.data_type() {
        DataType::Struct(all) => {
            let inner = among(all.iter().map(|own| &**own).zip(array.as_struct().columns()), rest.strip_prefix('.')?);
            (inner?, Box::new(|row| row..row + 1))
        }
        DataType::List(own) => {
            let (list, ends) = (array.as_list::<i32>(), array.as_list::<i32>().offsets().clone());
            let inner = lister(own, list.values(), rest.strip_prefix("[]")?)?;
            (inner, Box::new(move |row| ends[row] as usize..ends[row + 1] as usize))
        }
        DataType::LargeList(own) => {
            let (list, ends) = (array.as_list::<i64>(), array.as_list::<i64>().offsets().clone());
            let inner = lister(own, list.values(), rest.strip_prefix("[]")?)?;
            (inner, Box::new(move |row| ends[row] as usize..ends[row + 1] as usize))
        }
        &DataType::FixedSizeList(ref own, len) => {
            let inner = lister(own, array.as_fixed_size_list().values(), rest.strip_prefix("[]")?)?;
            (inner, Box::new(move |row| row * len as usize..(row + 1) * len as usize))
        }
        // A piece of a data frame in which a column is all null has no type for it.
        kind if rest.is_empty() || kind.is_null() && rest.starts_with(['.', '[']) => {
            let alone = |scribe: Scribe| -> Lister {
                Box::new(move |row, text, spans| {
                    let start = text.len();
                    scribe(row, text);
                    spans.push(Span::new(start, text.len()));
                })
            };
            return Some(scribe(array, field.extension_type_name() == Some("arrow.uuid")).map(alone));
        }
        _ => return None,
    };
    let nulls = array.nulls().cloned();
    Some(inner.map(|inner| -> Lister {
        Box::new(move |row, text, spans| match elements(row) {
            own if own.is_empty() || nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)) => spans.push(Span::NONE),
            own => own.for_each(|element| inner(element, text, spans)),
        })
    }))
}

fn each<A: Array + Clone + 'static>(array: &A, write: impl Fn(&A, usize, &mut Vec<u8>) + Send + 'static) -> Scribe {
    let array = array.clone();
    Box::new(move |row, text| {
        if array.is_valid(row) {
            write(&array, row, text)
        }
    })
}

fn numbers<T: ArrowPrimitiveType<Native: Into<i128>>>(array: &ArrayRef, meaning: Meaning) -> Scribe {
    each(array.as_primitive::<T>(), move |own, row, text| {
        let number: i128 = own.value(row).into();
        meaning.write_number(number, number as u64, text)
    })
}

fn scribe(array: &ArrayRef, is_uuid: bool) -> Result<Scribe, String> {
    use {DataType::*, TimeUnit::*};
    macro_rules! integers {
        ($kind:ty) => {
            numbers::<$kind>(
                array,
                if array.data_type().is_signed_integer() { Meaning::Plain } else { Meaning::Unsigned },
            )
        };
    }
    Ok(downcast_integer! {
        array.data_type() => (integers),
        Null => Box::new(|_, _| ()),
        Boolean => each(array.as_boolean(), |own, row, text| drop(write!(text, "{}", own.value(row)))),
        Utf8 => each(array.as_string::<i32>(), |own, row, text| text.extend(own.value(row).as_bytes())),
        LargeUtf8 => each(array.as_string::<i64>(), |own, row, text| text.extend(own.value(row).as_bytes())),
        Utf8View => each(array.as_string_view(), |own, row, text| text.extend(own.value(row).as_bytes())),
        Binary => each(array.as_binary::<i32>(), |own, row, text| text.extend(own.value(row))),
        LargeBinary => each(array.as_binary::<i64>(), |own, row, text| text.extend(own.value(row))),
        BinaryView => each(array.as_binary_view(), |own, row, text| text.extend(own.value(row))),
        FixedSizeBinary(_) => each(array.as_fixed_size_binary(), move |own, row, text| {
            if is_uuid { Meaning::Uuid } else { Meaning::Plain }.write_bytes(own.value(row), true, text)
        }),
        Float16 => each(array.as_primitive::<Float16Type>(), |own, row, text| {
            write_real(own.value(row).into(), own.value(row), text)
        }),
        Float32 => each(array.as_primitive::<Float32Type>(), |own, row, text| {
            write_real(own.value(row).into(), own.value(row), text)
        }),
        Float64 => each(array.as_primitive::<Float64Type>(), |own, row, text| write_real(own.value(row), own.value(row), text)),
        &Decimal128(_, places @ 0..) => numbers::<Decimal128Type>(array, Meaning::Decimal(places as usize)),
        Date32 => numbers::<Date32Type>(array, Meaning::Date),
        Date64 => numbers::<Date64Type>(array, Meaning::Time(1_000_000)),
        Timestamp(Second, _) => numbers::<TimestampSecondType>(array, Meaning::Time(1_000_000_000)),
        Timestamp(Millisecond, _) => numbers::<TimestampMillisecondType>(array, Meaning::Time(1_000_000)),
        Timestamp(Microsecond, _) => numbers::<TimestampMicrosecondType>(array, Meaning::Time(1000)),
        Timestamp(Nanosecond, _) => numbers::<TimestampNanosecondType>(array, Meaning::Time(1)),
        other => downcast_dictionary_array!(
            array => {
                let values = scribe(array.values(), is_uuid)?;
                each(array.keys(), move |keys, row, text| values(keys.value(row) as usize, text))
            }
            _ => return Err(format!("has the type {other}, which cannot be read; cast it to text or to a number")),
        ),
    })
}
