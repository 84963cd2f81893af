//! Times, as logs and spreadsheets spell them. One with no zone is in UTC.

use jiff::Timestamp;

use super::date_parts::{Parts, Unreadable, whole};
use crate::ingest::DateOrder;
use crate::text::quoted;

/// Microseconds since 1970.
pub(in crate::ingest) type Micros = i64;

pub(super) const SECOND: Micros = 1_000_000;
/// The day that spreadsheets number 25,569 is the first of 1970.
const SERIAL_OF_1970: f64 = 25_569.0;
/// The years 1990 to 2049, in which a number of unknown meaning may be taken for a time.
const RECENT: std::ops::Range<Micros> = 631_152_000 * SECOND..2_524_608_000 * SECOND;

/// What a time that is one number means.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Numbers {
    /// 2024, 20240131 or 20240131093000.
    Digits,
    /// 240131093000.
    DigitsWithShortYear,
    /// A spreadsheet's days since 1900.
    Serial,
    /// Since 1970, in seconds or in a thousandth, millionth or billionth of one.
    Epoch,
}

/// How one column spells its times.
#[derive(Clone, Copy, Debug)]
pub(in crate::ingest) struct Spelling {
    order: Option<DateOrder>,
    numbers: Numbers,
}

impl Spelling {
    /// The first reading that fits all of `values`.
    pub fn of<'a>(values: impl Iterator<Item = &'a str> + Clone, order: Option<DateOrder>) -> Self {
        let (plain, spelt) = (values.clone().filter(|value| is_number(value.as_bytes())), values);
        let fits = |&numbers: &Numbers| plain.clone().all(|value| Self { order, numbers }.is_recent(value));
        let mut readings = [Numbers::Digits, Numbers::DigitsWithShortYear, Numbers::Serial].into_iter();
        let numbers = readings.find(fits).filter(|_| plain.clone().next().is_some()).unwrap_or(Numbers::Epoch);
        let reads = |value: &str, order| Self { order: Some(order), numbers }.read(value.as_bytes()).is_ok();
        let shown =
            spelt.into_iter().find_map(|value| match (reads(value, DateOrder::Dmy), reads(value, DateOrder::Mdy)) {
                (true, false) => Some(DateOrder::Dmy),
                (false, true) => Some(DateOrder::Mdy),
                _ => None,
            });
        Self { order: order.or(shown), numbers }
    }

    fn is_recent(self, value: &str) -> bool {
        self.read(value.as_bytes()).is_ok_and(|(start, _)| RECENT.contains(&start))
    }

    /// Whether a value of a column with no known name is a time. Small numbers are counts or ids far more often.
    pub fn is_telling(self, value: &str) -> bool {
        let either = Self { order: self.order.or(Some(DateOrder::Dmy)), ..self };
        value.len() >= "1/1/24".len() && self.numbers != Numbers::Serial && either.is_recent(value)
    }

    /// The start and the end of a year, a month or a day, or else a moment twice.
    pub fn period(self, text: &[u8]) -> Result<(Micros, Micros), String> {
        self.read(text).map_err(|problem| match problem {
            Unreadable::NoTime => format!("{} is not a time, such as 2024-01-31 09:30 or 1706693400", quoted(text)),
            Unreadable::EitherOrder => {
                format!("the date {} may have the day or the month first; pass --date-order dmy or mdy", quoted(text))
            }
        })
    }

    fn read(self, text: &[u8]) -> Result<(Micros, Micros), Unreadable> {
        let moment = |micros: Option<Micros>| micros.map(|micros| (micros, micros)).ok_or(Unreadable::NoTime);
        let parts = match self.numbers {
            _ if !is_number(text) => Parts::of(text),
            Numbers::Epoch => return moment(epoch(text)),
            Numbers::Serial => {
                return moment(
                    real(text).map(|days| ((days - SERIAL_OF_1970) * 864e5).round().clamp(-1e15, 1e15) as i64 * 1000),
                );
            }
            Numbers::Digits => Parts::of_digits(text, 4),
            Numbers::DigitsWithShortYear => Parts::of_digits(text, 2).filter(|_| text.len() == 12),
        };
        parts.ok_or(Unreadable::NoTime)?.period(self.order)
    }
}

pub(in crate::ingest) fn shown(time: Micros) -> String {
    Timestamp::from_microsecond(time).map_or_else(|_| time.to_string(), |time| time.to_string())
}

fn real(text: &[u8]) -> Option<f64> {
    str::from_utf8(text).ok()?.parse().ok().filter(|number: &f64| number.is_finite())
}

fn is_number(text: &[u8]) -> bool {
    let mut marks = text.iter().filter(|byte| !byte.is_ascii_digit());
    let marks: [_; 4] = std::array::from_fn(|_| marks.next().map_or(0, u8::to_ascii_lowercase));
    matches!(&marks, b"\0\0\0\0" | b".\0\0\0" | b".e\0\0" | b".e+\0")
}

fn epoch(text: &[u8]) -> Option<Micros> {
    let number = whole(text).map(|whole| whole as f64).or_else(|| real(text)).filter(|_| !text.is_empty())?;
    let scale = [(1e11, 1e6), (1e14, 1e3), (1e17, 1.0), (1e20, 1e-3)].into_iter().find(|&(limit, _)| number < limit)?.1;
    Some((number * scale).round() as Micros)
}

#[cfg(test)]
mod tests {
    use jiff::tz::Offset;
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    fn read(text: &str) -> Result<(Micros, Micros), String> {
        Spelling::of([text].into_iter(), None).period(text.as_bytes())
    }

    #[test]
    fn a_moment_is_the_same_in_every_spelling() {
        let spellings = "2024-01-31T21:30:00Z|2024-01-31 21:30|2024-01-31 21:30:00.000 UTC|2024-01-31T22:30:00+01:00[Europe/Paris]|\
            2024-01-31 16:30:00-05|2024/01/31 21:30:00|31.01.2024 21:30|31/01/24 21:30|1/31/2024 9:30 PM|31/Jan/2024:13:30:00 -0800|\
            Wed, 31 Jan 2024 21:30:00 GMT|Wed Jan 31 21:30:00 2024|January 31st, 2024 at 9:30\u{202f}pm|20240131T213000Z|\
            20240131213000|240131213000|1706736600|1706736600.000|1.7067366e9|1706736600000|1706736600000000|1706736600000000000|\
            45322.895833333";
        for text in spellings.split('|') {
            assert_eq!(read(text), Ok((1_706_736_600 * SECOND, 1_706_736_600 * SECOND)), "{text}");
        }
    }

    #[test]
    fn a_date_is_its_whole_day_month_or_year() {
        for (text, days) in [("2024-02-01", 1), ("20240201", 1), ("1 Feb 2024", 1), ("2024-02", 29), ("2024", 366)] {
            assert_eq!(read(text).map(|(start, end)| (end - start) / 86_400 / SECOND), Ok(days), "{text}");
        }
    }

    #[test]
    fn day_or_month_first_is_never_guessed() {
        assert!(read("01/02/2024").unwrap_err().contains("--date-order"));
        let beside = |other| Spelling::of(["01/02/2024", other].into_iter(), None).period(b"01/02/2024");
        assert_eq!(beside("13/02/2024"), read("2024-02-01"));
        assert_eq!(beside("02/13/2024"), read("2024-01-02"));
        for text in ["", "soon", "2024-02-30", "2024-01-31 25:00", "2024-01-31 10:00 EST", "10:30"] {
            assert!(read(text).is_err(), "{text}");
        }
    }

    proptest! {
        #![proptest_config(seeded(300))]

        #[test]
        fn reads_what_jiff_writes(second in 0..3_000_000_000i64, quarters in -48..48i32, layout in 0..4usize) {
            let layouts = ["%Y-%m-%dT%H:%M:%S%:z", "%d/%b/%Y:%H:%M:%S %z", "%a, %d %B %Y %I:%M:%S %p %z", "%-d.%-m.%Y %T%z"];
            let zone = Offset::from_seconds(900 * quarters).unwrap().to_time_zone();
            let text = Timestamp::from_second(second).unwrap().to_zoned_datetime(zone).strftime(layouts[layout]).to_string();
            prop_assert_eq!(read(&text), Ok((second * SECOND, second * SECOND)), "{}", text);
        }
    }
}
