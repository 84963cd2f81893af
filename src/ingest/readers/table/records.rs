//! Splitting delimited text into records and fields, as RFC 4180 has it.
//!
//! The csv crate copies every field, takes a stray quote as licence to swallow the rows after it, and cannot say that
//! a block ended inside quotes. This does none of those, and is tested against it.

use crate::ingest::batch::{Span, Text};
use crate::ingest::readers::Fault;
use crate::kernel::find_all;

#[derive(Clone, Copy, Debug)]
pub(in crate::ingest::readers) struct Dialect {
    pub delimiter: u8,
    pub quotes: bool,
    /// Whether several delimiters in a row are one, as spaces and `::` are.
    pub runs: bool,
}

#[derive(Clone, Copy)]
pub(in crate::ingest::readers) struct Record<'a> {
    /// Where it begins in its block.
    pub at: usize,
    pub fields: &'a [Span],
}

impl Record<'_> {
    #[inline]
    pub fn is_blank_from(&self, column: usize, text: &Text) -> bool {
        self.fields[column..].iter().all(|&field| text.trimmed(field).len == 0)
    }

    pub fn strings(&self, text: &Text) -> Vec<String> {
        self.fields.iter().map(|&field| String::from_utf8_lossy(text.get(text.trimmed(field))).into_owned()).collect()
    }
}

impl Dialect {
    /// Each line is one field.
    pub const LINES: Self = Self { delimiter: 0, quotes: false, runs: false };

    pub fn of(delimiter: u8, quotes: bool) -> Self {
        Self { delimiter, quotes, runs: false }
    }

    /// Visits the whole records of a text that ends with a line end, and returns their length.
    #[inline]
    pub fn for_each_record<'a, Out: AsMut<Text<'a>>>(
        self,
        places: &mut Vec<u32>,
        out: &mut Out,
        mut visit: impl FnMut(Record, &mut Out) -> Result<(), Fault>,
    ) -> Result<usize, Fault> {
        let text = out.as_mut().read;
        find_all(text, [self.delimiter, b'\n', b'\r', if self.quotes { b'"' } else { b'\n' }], places);
        let (mut fields, mut at, mut start) = (Vec::new(), 0, 0);
        let mut places = places.iter().map(|&place| place as usize);
        while let Some(mut end) = places.next() {
            let mut field = Span::new(start, end);
            if text[end] == b'"' {
                let Some(quoted) = self.quoted_field(text, (start, end), &mut places, out.as_mut().extra)? else {
                    break;
                };
                (field, end) = quoted;
            }
            if end > start || !self.runs {
                fields.push(field);
            }
            start = end + 1;
            if text[end] != self.delimiter {
                if end > at {
                    visit(Record { at, fields: &fields }, out)?;
                }
                fields.clear();
                at = start;
            }
        }
        Ok(at)
    }

    /// Reads on from a field's first quote. Gives the field and the separator after it, unless the text ends first.
    fn quoted_field(
        self,
        text: &[u8],
        (start, opening): (usize, usize),
        places: &mut impl Iterator<Item = usize>,
        extra: &mut Vec<u8>,
    ) -> Result<Option<(Span, usize)>, Fault> {
        let is_padding = |from: usize, to: usize| text[from..to].iter().all(|&byte| byte == b' ');
        let (mut closing, mut holds_separator, mut holds_quote) = (None, false, false);
        // A quote that does not begin its field is an ordinary character.
        while is_padding(start, opening) && closing.is_none() {
            let Some(place) = places.next() else { return Ok(None) };
            match (text[place], text.get(place + 1)) {
                (b'"', Some(b'"')) => holds_quote = places.next().is_some(),
                (b'"', _) => closing = Some(place),
                _ => holds_separator = true,
            }
        }
        let Some(end) = places.find(|&place| text[place] != b'"') else { return Ok(None) };
        let field = match closing.filter(|&closing| is_padding(closing + 1, end)) {
            None if holds_separator => {
                let problem =
                    "a quote opens here, and the next one does not end a field; fix the row, or pass --no-quotes";
                return Err(Fault::at(opening, problem));
            }
            None => Span::new(start, end),
            Some(closing) if holds_quote => {
                let (first, mut is_second) = (extra.len(), false);
                for &byte in &text[opening + 1..closing] {
                    extra.extend((!is_second).then_some(byte));
                    is_second = byte == b'"' && !is_second;
                }
                Span::new(text.len() + first, text.len() + extra.len())
            }
            Some(closing) => Span::new(opening + 1, closing),
        };
        Ok(Some((field, end)))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    type Fields = Vec<Vec<u8>>;

    fn split(text: &[u8], delimiter: u8) -> Result<(Vec<Fields>, usize), Fault> {
        let (mut records, mut text) = (Vec::new(), Text { read: text, extra: &mut Vec::new(), is_converted: false });
        let whole = Dialect::of(delimiter, true).for_each_record(&mut Vec::new(), &mut text, |record, text| {
            records.push(record.fields.iter().map(|&field| text.get(field).to_vec()).collect());
            Ok(())
        })?;
        Ok((records, whole))
    }

    proptest! {
        #![proptest_config(seeded(400))]

        #[test]
        fn reads_what_the_csv_crate_writes(
            rows in prop::collection::vec(prop::collection::vec("[ab\",;\r\n é]{0,6}", 2..5), 0..30),
            delimiter in prop::sample::select(&b",;\t"[..]),
            (quote_all, crlf) in any::<(bool, bool)>(),
        ) {
            let mut builder = csv::WriterBuilder::new();
            builder.delimiter(delimiter).flexible(true);
            builder.quote_style(if quote_all { csv::QuoteStyle::Always } else { csv::QuoteStyle::Necessary });
            builder.terminator(if crlf { csv::Terminator::CRLF } else { csv::Terminator::Any(b'\n') });
            let mut writer = builder.from_writer(Vec::new());
            rows.iter().for_each(|row| writer.write_record(row).unwrap());
            let text = writer.into_inner().unwrap();
            let expected = rows.iter().map(|row| row.iter().map(|field| field.clone().into_bytes()).collect()).collect();
            prop_assert_eq!(split(&text, delimiter).unwrap(), (expected, text.len()));
        }

        #[test]
        fn any_text_is_split_or_refused(text in "[a\",\r\n ]{0,150}\n") {
            if let Ok((_, whole)) = split(text.as_bytes(), b',') {
                prop_assert!(whole == text.len() || text[whole..].contains('"'));
            }
        }
    }
}
