//! The typed values of Parquet and Arrow, as the text that a CSV file would have.

use std::io::Write;

use crate::ingest::batch::Span;
use crate::ingest::rows::FIRST_INEXACT;

/// Some rows of a column.
#[derive(Default)]
pub(super) struct Values {
    /// One for each row or, in a list, for each element and each empty list. A null is empty.
    pub spans: Vec<Span>,
    /// In a list, where each row's spans begin.
    pub starts: Vec<u32>,
}

impl Values {
    pub fn clear(&mut self) {
        self.spans.clear();
        self.starts.clear();
    }

    /// It is never empty.
    #[inline]
    pub fn of_row(&self, row: usize) -> &[Span] {
        match self.starts.get(row) {
            None => &self.spans[row..=row],
            Some(&start) => {
                &self.spans[start as usize..self.starts.get(row + 1).map_or(self.spans.len(), |&end| end as usize)]
            }
        }
    }
}

/// What a stored number or string of bytes stands for.
#[derive(Clone, Copy)]
pub(super) enum Meaning {
    Plain,
    Unsigned,
    /// With this many places.
    Decimal(usize),
    /// Since 1970, in so many nanoseconds.
    Time(i128),
    Date,
    Uuid,
}

impl Meaning {
    #[inline]
    pub fn write_number(self, signed: i128, unsigned: u64, text: &mut Vec<u8>) {
        let time = |nanos: i128| {
            i64::try_from(nanos.div_euclid(1000)).ok().and_then(|micros| jiff::Timestamp::from_microsecond(micros).ok())
        };
        // Writing to memory cannot fail, and a time that is out of range is left empty.
        let _ = match self {
            Self::Plain | Self::Uuid => text.write_all(itoa::Buffer::new().format(signed as i64).as_bytes()),
            Self::Unsigned => text.write_all(itoa::Buffer::new().format(unsigned).as_bytes()),
            Self::Decimal(0) => write!(text, "{signed}"),
            Self::Decimal(places) => {
                let digits = format!("{:01$}", signed.unsigned_abs(), places + 1);
                let (whole, fraction) = digits.split_at(digits.len() - places);
                write!(text, "{}{whole}.{fraction}", if signed < 0 { "-" } else { "" })
            }
            Self::Time(nanos) => time(signed.saturating_mul(nanos)).map_or(Ok(()), |time| write!(text, "{time}")),
            Self::Date => time(signed.saturating_mul(86_400_000_000_000))
                .map_or(Ok(()), |time| write!(text, "{}", time.strftime("%F"))),
        };
    }

    #[inline]
    pub fn write_bytes(self, bytes: &[u8], is_fixed: bool, text: &mut Vec<u8>) {
        match self {
            Self::Decimal(_) if bytes.len() <= 16 => {
                let sign = -i128::from(bytes.first().is_some_and(|&first| first >= 0x80));
                self.write_number(bytes.iter().fold(sign, |number, &byte| number << 8 | i128::from(byte)), 0, text);
            }
            _ if !is_fixed => text.extend_from_slice(bytes),
            _ => {
                for (at, byte) in bytes.iter().enumerate() {
                    let dash = if matches!((self, at), (Self::Uuid, 4 | 6 | 8 | 10)) { "-" } else { "" };
                    let _ = write!(text, "{dash}{byte:02x}");
                }
            }
        }
    }
}

/// A column of ids becomes one of reals as soon as a data frame has a gap in it, so 7.0 is written as 7.
#[inline]
pub(super) fn write_real(value: f64, shown: impl std::fmt::Display, text: &mut Vec<u8>) {
    match value as i64 {
        // The point shows that an id may have been rounded.
        _ if value.abs() >= FIRST_INEXACT => drop(write!(text, "{value:.1}")),
        whole if whole as f64 == value => Meaning::Plain.write_number(whole.into(), 0, text),
        _ => drop(write!(text, "{shown}")),
    }
}
