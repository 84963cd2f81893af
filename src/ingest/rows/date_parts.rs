//! Taking a spelt date and time of day apart.

use jiff::ToSpan;
use jiff::civil::DateTime;
use jiff::tz::Offset;

use super::time::{Micros, SECOND};
use crate::ingest::DateOrder;

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];
const WEEKDAYS: [&str; 7] = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];

#[derive(Debug, PartialEq)]
pub(super) enum Unreadable {
    NoTime,
    EitherOrder,
}

/// A date and a time of day, as far as they were given.
#[derive(Default)]
pub(super) struct Parts {
    /// Each number of the date, with its digits.
    date: [(i64, usize); 3],
    date_len: usize,
    month_name: Option<i64>,
    is_dotted: bool,
    clock: Option<Micros>,
    offset: Micros,
}

/// A time of day alone, such as `9:30:00 PM`.
pub(super) fn clock(text: &[u8]) -> Option<Micros> {
    Parts::of(text).filter(|parts| parts.date_len == 0).and_then(|parts| Some(parts.clock? - parts.offset))
}

pub(super) fn whole(digits: &[u8]) -> Option<i64> {
    digits
        .iter()
        .try_fold(0i64, |number, digit| number.checked_mul(10)?.checked_add(char::from(*digit).to_digit(10)?.into()))
}

/// Takes the bytes that pass a test from the start of `text`.
fn take<'a>(text: &mut &'a [u8], test: impl Fn(&u8) -> bool) -> &'a [u8] {
    let taken;
    (taken, *text) = text.split_at(text.iter().take_while(|byte| test(byte)).count());
    taken
}

fn time_of_day([hour, minute, second]: [i64; 3]) -> Option<Micros> {
    (hour <= 24 && minute < 60 && second <= 60).then(|| (3600 * hour + 60 * minute + second) * SECOND)
}

/// Up to three numbers of two digits each.
fn pairs(digits: &[u8]) -> Option<[i64; 3]> {
    let mut numbers = [0; 3];
    for (at, pair) in digits.chunks(2).enumerate() {
        *numbers.get_mut(at).filter(|_| pair.len() == 2)? = whole(pair)?;
    }
    Some(numbers)
}

impl Parts {
    pub fn of_digits(digits: &[u8], year_digits: usize) -> Option<Self> {
        let (year, rest) = digits.split_at_checked(year_digits)?;
        let (date, clock) = rest.split_at(rest.len().min(4));
        let ([month, day, _], year) = (pairs(date).filter(|_| date.len() != 2)?, full_year(whole(year)?, year_digits));
        let clock =
            if clock.is_empty() { None } else { Some(time_of_day(pairs(clock).filter(|_| clock.len() >= 4)?)?) };
        Some(Self { date: [(year, 4), (month, 2), (day, 2)], date_len: 1 + date.len() / 2, clock, ..Self::default() })
    }

    pub fn of(mut text: &[u8]) -> Option<Self> {
        let mut parts = Self::default();
        while let Some(&first) = text.first() {
            match first {
                b'0'..=b'9' => parts.number(&mut text)?,
                b'+' | b'-' if parts.clock.is_some() => {
                    text = &text[1..];
                    let (hours, minutes) = match take(&mut text, |byte| byte.is_ascii_digit() || *byte == b':') {
                        hours @ ([_] | [_, _]) => (hours, &b""[..]),
                        digits => digits.split_at_checked(digits.len().checked_sub(2)?)?,
                    };
                    let hours = whole(hours.strip_suffix(b":").unwrap_or(hours))?;
                    parts.offset = time_of_day([hours, whole(minutes)?, 0])? * if first == b'+' { 1 } else { -1 };
                }
                // The name of the zone, behind its offset.
                b'[' | b'(' if parts.clock.is_some() => break,
                _ if first.is_ascii_alphabetic() => parts.word(take(&mut text, u8::is_ascii_alphabetic))?,
                // The narrow space before AM and PM is not ASCII.
                b' ' | b'-' | b'/' | b'.' | b',' | b':' | b'_' | b'[' | b']' | 0x80.. => text = &text[1..],
                _ => return None,
            }
        }
        Some(parts)
    }

    fn number(&mut self, text: &mut &[u8]) -> Option<()> {
        let digits = take(text, u8::is_ascii_digit);
        match digits.len() {
            ..=2 if text.starts_with(b":") && self.clock.is_none() => {
                let mut clock = [whole(digits)?, 0, 0];
                for part in &mut clock[1..] {
                    let Some(rest) = text.strip_prefix(b":") else { break };
                    *text = rest;
                    *part =
                        whole(Some(take(text, u8::is_ascii_digit)).filter(|digits| matches!(digits.len(), 1 | 2))?)?;
                }
                let mut fraction = 0;
                if let [b'.' | b',', b'0'..=b'9', ..] = text {
                    *text = &text[1..];
                    let digits = take(text, u8::is_ascii_digit);
                    fraction =
                        (0..6).fold(0, |sum, at| 10 * sum + digits.get(at).map_or(0, |digit| i64::from(digit - b'0')));
                }
                self.clock = Some(time_of_day(clock)? + fraction);
            }
            8 if self.date_len == 0 => *self = Self::of_digits(digits, 4)?,
            4 | 6 if self.date_len == 3 && self.clock.is_none() => self.clock = Some(time_of_day(pairs(digits)?)?),
            1 | 2 | 4 => {
                *self.date.get_mut(self.date_len)? = (whole(digits)?, digits.len());
                self.is_dotted |= self.date_len == 0 && text.starts_with(b".");
                self.date_len += 1;
            }
            _ => return None,
        }
        Some(())
    }

    fn word(&mut self, word: &[u8]) -> Option<()> {
        let is = |name: &str| word.eq_ignore_ascii_case(name.as_bytes());
        let begins = |name: &&str| word.len() >= 3 && name.get(..word.len()).is_some_and(is);
        if ["t", "z", "utc", "gmt", "at", "st", "nd", "rd", "th"].into_iter().any(is) {
            return Some(());
        }
        if let Some(month) = MONTHS.iter().position(begins) {
            return self.month_name.replace(month as i64 + 1).is_none().then_some(());
        }
        if is("am") || is("pm") {
            let half = 12 * 3600 * SECOND;
            self.clock = Some(self.clock? % half + if is("pm") { half } else { 0 });
            return Some(());
        }
        WEEKDAYS.iter().any(begins).then_some(())
    }

    pub fn period(&self, order: Option<DateOrder>) -> Result<(Micros, Micros), Unreadable> {
        let (year, month, day) = match (&self.date[..self.date_len], self.month_name) {
            (&[(year, 4)], month) => (year, month, None),
            (&[(year, 4), (month, _)], None) => (year, Some(month), None),
            (&[(year, 4), (month, _), (day, _)], None) | (&[(year, 4), (day, _)], Some(month)) => {
                (year, Some(month), Some(day))
            }
            (&[(day, _), (year, digits @ (2 | 4))], Some(month)) => (full_year(year, digits), Some(month), Some(day)),
            (&[(first, _), (second, _), (year, digits @ (2 | 4))], None) => {
                let (day, month) = match order {
                    Some(DateOrder::Mdy) if !self.is_dotted => (second, first),
                    None if !self.is_dotted && second > 12 => (second, first),
                    None if !self.is_dotted && first <= 12 && first != second => return Err(Unreadable::EitherOrder),
                    _ => (first, second),
                };
                (full_year(year, digits), Some(month), Some(day))
            }
            _ => return Err(Unreadable::NoTime),
        };
        let period = || {
            let [month_number, day_number] = [month, day].map(|number| i8::try_from(number.unwrap_or(1)).ok());
            let start = DateTime::new(year as i16, month_number?, day_number?, 0, 0, 0, 0).ok()?;
            let micros = |time| Some(Offset::UTC.to_timestamp(time).ok()?.as_microsecond());
            if let Some(clock) = self.clock {
                return day.and(micros(start)).map(|start| start + clock - self.offset).map(|moment| (moment, moment));
            }
            let length = if day.is_some() {
                1.day()
            } else if month.is_some() {
                1.month()
            } else {
                1.year()
            };
            micros(start).zip(micros(start.checked_add(length).ok()?))
        };
        period().ok_or(Unreadable::NoTime)
    }
}

/// Two digits are a year from 1969 to 2068, as POSIX has it.
fn full_year(year: i64, digits: usize) -> i64 {
    match (digits, year) {
        (2, 69..) => 1900 + year,
        (2, _) => 2000 + year,
        _ => year,
    }
}
