//! Taking the values at some paths out of a record, in one pass and with no copy. serde_json does the parsing.

use std::fmt;

use serde::de::{DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

use super::MOST_DEPTH;
use super::mend::find_non_finite;
use crate::ingest::batch::Span;
use crate::ingest::cleaning::Collector;
use crate::ingest::readers::Fault;
use crate::text::quoted;

/// The paths that are wanted of a record, or of each element of an array in it.
pub(super) struct Level {
    /// Each path with its column. That of the array comes last, with a place past the columns.
    paths: Vec<(String, usize)>,
    elements: Option<Box<Level>>,
    count_column: Option<usize>,
}

pub(super) enum Unreadable {
    Json(serde_json::Error),
    Row(Fault),
}

/// Takes the fields of a row, or what is wrong with them.
type Row<'a> = dyn FnMut(Result<&[Span], String>, &mut Collector) -> Result<(), Fault> + 'a;

impl Level {
    /// `spare` is the first place that no column has.
    pub fn of(wanted: &[(&str, usize)], spare: usize, count_column: Option<usize>) -> Result<Self, String> {
        let (mut paths, mut inner, mut array) = (Vec::new(), Vec::new(), None);
        for &(path, column) in wanted {
            match path.split_once("[]") {
                None => paths.push((path.to_owned(), column)),
                Some((own, rest)) => {
                    array = Some(own);
                    inner.push((rest.strip_prefix('.').unwrap_or(rest), column));
                }
            }
        }
        if paths.len() >= u64::BITS as usize || wanted.iter().any(|(path, _)| path.matches("[]").count() >= MOST_DEPTH)
        {
            return Err("the flags name more than the limit of 63 fields".into());
        }
        paths.extend(array.map(|array| (array.to_owned(), spare)));
        let elements = array.map(|_| Self::of(&inner, spare + 1, count_column)).transpose()?.map(Box::new);
        Ok(Self { paths, elements, count_column })
    }

    pub fn expands(&self) -> bool {
        self.elements.is_some()
    }

    fn clear(&self, fields: &mut [Span]) {
        self.paths
            .iter()
            .for_each(|&(_, column)| fields.get_mut(column).into_iter().for_each(|field| *field = Span::NONE));
        self.elements.iter().for_each(|inner| inner.clear(fields));
    }

    /// Gives a record's one row, or one for each element of its array. `found` and `fields` are working room.
    pub fn for_each_row<'a>(
        &self,
        mut parser: serde_json::Deserializer<impl serde_json::de::Read<'a>>,
        found: &mut [Option<&'a RawValue>],
        fields: &mut [Span],
        out: &mut Collector,
        row: &mut Row,
    ) -> Result<(), Unreadable> {
        self.paths.iter().for_each(|&(_, column)| found[column] = None);
        let within = Within { paths: &self.paths, live: u64::MAX >> (64 - self.paths.len()), depth: 0, found };
        parser.deserialize_map(within).and_then(|()| parser.end()).map_err(Unreadable::Json)?;
        self.rows_of_found(found, fields, out, row)
    }

    fn rows_of_element<'a>(
        &self,
        element: &'a RawValue,
        found: &mut [Option<&'a RawValue>],
        fields: &mut [Span],
        out: &mut Collector,
        row: &mut Row,
    ) -> Result<(), Unreadable> {
        if element.get().starts_with('{') {
            return self.for_each_row(serde_json::Deserializer::from_str(element.get()), found, fields, out, row);
        }
        self.paths.iter().for_each(|(path, column)| found[*column] = path.is_empty().then_some(element));
        self.rows_of_found(found, fields, out, row)
    }

    #[inline]
    fn rows_of_found(
        &self,
        found: &mut [Option<&RawValue>],
        fields: &mut [Span],
        out: &mut Collector,
        row: &mut Row,
    ) -> Result<(), Unreadable> {
        for &(_, column) in &self.paths[..self.paths.len() - usize::from(self.expands())] {
            match found[column]
                .map_or(Ok(Span::NONE), |value| span(value.get(), self.count_column == Some(column), out))
            {
                Ok(span) => fields[column] = span,
                Err(problem) => return row(Err(problem), out).map_err(Unreadable::Row),
            }
        }
        let Some(inner) = &self.elements else { return row(Ok(fields), out).map_err(Unreadable::Row) };
        let elements: Vec<&RawValue> = match found[self.paths[self.paths.len() - 1].1] {
            Some(array) if array.get().starts_with('[') => {
                serde_json::from_str(array.get()).map_err(Unreadable::Json)?
            }
            one => one.into_iter().collect(),
        };
        if elements.is_empty() {
            inner.clear(fields);
            return row(Ok(fields), out).map_err(Unreadable::Row);
        }
        elements.into_iter().try_for_each(|element| inner.rows_of_element(element, found, fields, out, row))
    }
}

/// A value as text. A number is as it was written, so that a long id keeps every digit.
#[inline]
fn span(json: &str, is_count: bool, out: &mut Collector) -> Result<Span, String> {
    match json.as_bytes() {
        b"null" => Ok(Span::NONE),
        [b'"', text @ .., b'"'] if let Some(number) = find_non_finite(text) => {
            let value = if is_count { number.literal } else { number.field_value };
            Ok(if value.is_empty() { Span::NONE } else { out.text.push(value.as_bytes()) })
        }
        [b'"', text @ .., b'"'] if memchr::memchr(b'\\', text).is_none() => Ok(out.text.span_of(text)),
        [b'"', ..] => match serde_json::from_str::<String>(json) {
            Ok(text) => Ok(out.text.push(text.as_bytes())),
            Err(_) => Err(format!("{} has half of a surrogate pair", quoted(json.as_bytes()))),
        },
        [b'{' | b'[', ..] => {
            Err(format!("{} is an object or an array, where other records have a value", quoted(json.as_bytes())))
        }
        text => Ok(out.text.span_of(text)),
    }
}

/// An object on the way to the paths that are still `live`, of which `depth` bytes have been matched. A key may hold
/// dots itself, as Zeek's `id.orig_h` does.
struct Within<'a, 'de> {
    paths: &'a [(String, usize)],
    live: u64,
    depth: usize,
    found: &'a mut [Option<&'de RawValue>],
}

/// What a key leads to.
enum Lead {
    Nowhere,
    Column(usize),
    Within { live: u64, depth: usize },
}

struct Key<'a> {
    paths: &'a [(String, usize)],
    live: u64,
    depth: usize,
}

impl<'de> DeserializeSeed<'de> for Key<'_> {
    type Value = Lead;

    #[inline]
    fn deserialize<D: Deserializer<'de>>(self, parser: D) -> Result<Lead, D::Error> {
        parser.deserialize_bytes(self)
    }
}

impl Visitor<'_> for Key<'_> {
    type Value = Lead;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("a key")
    }

    #[inline]
    fn visit_bytes<E>(self, key: &[u8]) -> Result<Lead, E> {
        let (mut live, end) = (0, self.depth + key.len());
        for (number, (path, column)) in self.paths.iter().enumerate().filter(|(number, _)| self.live >> number & 1 == 1)
        {
            let path = path.as_bytes();
            if (path.len() == end || path.get(end) == Some(&b'.'))
                && path[self.depth..].iter().zip(key).all(|(a, b)| a == b)
            {
                if path.len() == end {
                    return Ok(Lead::Column(*column));
                }
                live |= 1 << number;
            }
        }
        Ok(if live == 0 { Lead::Nowhere } else { Lead::Within { live, depth: end + 1 } })
    }
}

impl<'de> DeserializeSeed<'de> for Within<'_, 'de> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, parser: D) -> Result<(), D::Error> {
        parser.deserialize_any(self)
    }
}

macro_rules! ignore {
    ($($method:ident($($kind:ty)?)),*) => {$(
        fn $method<E>(self $(, _: $kind)?) -> Result<(), E> {
            Ok(())
        }
    )*};
}

impl<'de> Visitor<'de> for Within<'_, 'de> {
    type Value = ();

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("an object")
    }

    #[inline]
    fn visit_map<A: MapAccess<'de>>(self, mut object: A) -> Result<(), A::Error> {
        let Self { paths, live, depth, found } = self;
        while let Some(lead) = object.next_key_seed(Key { paths, live, depth })? {
            match lead {
                Lead::Nowhere => drop(object.next_value::<IgnoredAny>()?),
                Lead::Column(column) => found[column] = Some(object.next_value()?),
                Lead::Within { live, depth } => object.next_value_seed(Within { paths, live, depth, found })?,
            }
        }
        Ok(())
    }

    // Anything else has none of the fields.
    fn visit_seq<A: SeqAccess<'de>>(self, array: A) -> Result<(), A::Error> {
        IgnoredAny.visit_seq(array).map(drop)
    }

    ignore!(visit_unit(), visit_bool(bool), visit_i64(i64), visit_u64(u64), visit_f64(f64), visit_str(&str));
}
