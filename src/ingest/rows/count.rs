//! Counts, as programs and spreadsheets write them.

use crate::ingest::Decimal;
use crate::ingest::batch::LARGEST_COUNT;
use crate::text::quoted;

/// What separates thousands under either decimal mark.
const GROUP_MARKS: [char; 5] = [' ', '\'', '’', '\u{a0}', '\u{202f}'];

/// Reads a count. Where the decimal mark is unknown, one that reads differently under the two is refused.
#[inline(always)]
pub(in crate::ingest) fn parse(text: &[u8], decimal: Option<Decimal>, delimiter: u8) -> Result<f64, String> {
    if (1..10).contains(&text.len()) && text.iter().all(u8::is_ascii_digit) {
        return Ok(text.iter().fold(0, |number, digit| 10 * number + u32::from(digit - b'0')).into());
    }
    parse_any(text, decimal, delimiter)
}

fn parse_any(text: &[u8], decimal: Option<Decimal>, delimiter: u8) -> Result<f64, String> {
    let count = match decimal {
        Some(decimal) => read(text, decimal),
        None => match (read(text, Decimal::Point), read(text, Decimal::Comma)) {
            // `1.234` is what it seems, except in the semicolon files of countries that write a decimal comma.
            (Some(point), Some(comma)) if point != comma && (text.contains(&b',') || delimiter == b';') => {
                return Err(format!(
                    "the count {} may be {point} or {comma}; pass --decimal point or --decimal comma",
                    quoted(text)
                ));
            }
            (point, comma) => point.or(comma),
        },
    };
    match count {
        Some(count) if count.abs() <= LARGEST_COUNT => Ok(count),
        Some(_) => Err(format!("the count {} is over the limit of 1e18", quoted(text))),
        None if text.trim_ascii().is_empty() => Err("the count is empty".into()),
        None => Err(format!("the count {} is not a number", quoted(text))),
    }
}

pub(in crate::ingest) fn is_number(text: &[u8]) -> bool {
    read(text, Decimal::Point).or(read(text, Decimal::Comma)).is_some()
}

/// The decimal mark of the first count that can be read in only one way.
pub(super) fn decimal_of<'a>(mut counts: impl Iterator<Item = &'a [u8]>) -> Option<Decimal> {
    counts.find_map(|text| match (read(text, Decimal::Point), read(text, Decimal::Comma)) {
        (Some(_), None) => Some(Decimal::Point),
        (None, Some(_)) => Some(Decimal::Comma),
        _ => None,
    })
}

pub(in crate::ingest) fn read(text: &[u8], decimal: Decimal) -> Option<f64> {
    let text = str::from_utf8(text).ok()?.trim();
    let (mark, other) = if decimal == Decimal::Point { ('.', ',') } else { (',', '.') };
    let plain = (decimal == Decimal::Point).then(|| text.parse().ok()).flatten();
    let grouped = || {
        let (whole, fraction) = text.split_once(mark).unwrap_or((text, ""));
        let groups: Vec<_> = whole.split(|letter| letter == other || GROUP_MARKS.contains(&letter)).collect();
        let (first, rest) = groups.split_first()?;
        let lead = first.trim_start_matches(['-', '+']);
        let leads_well = (1..=3).contains(&lead.len()) && !lead.starts_with('0');
        let is_grouped_well = rest.is_empty() || leads_well && rest.iter().all(|group| group.len() == 3);
        let number = if fraction.is_empty() { groups.concat() } else { format!("{}.{fraction}", groups.concat()) };
        number.parse().ok().filter(|_| is_grouped_well)
    };
    plain.or_else(grouped).filter(|count: &f64| count.is_finite())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_are_read_as_they_are_written() {
        let cases = [("7", 7.0), (" 2.5 ", 2.5), ("2,5", 2.5), ("1e3", 1e3), ("1,234.5", 1234.5), ("1.234,5", 1234.5)];
        let more = [("1\u{a0}234", 1234.0), ("1,234,567", 1234567.0), ("0,125", 0.125), ("-3", -3.0), ("1.234", 1.234)];
        for (text, count) in cases.into_iter().chain(more) {
            assert_eq!(parse(text.as_bytes(), None, b','), Ok(count), "{text}");
        }
    }

    #[test]
    fn what_is_no_number_or_could_be_two_is_refused() {
        for text in ["", "NaN", "inf", "n/a", "1,234", "1.234", "1 2", "1,2,3", "1e19", "--1", "."] {
            assert!(parse(text.as_bytes(), None, b';').is_err(), "{text}");
        }
        assert_eq!(parse(b"1,234", Some(Decimal::Point), b';'), Ok(1234.0));
        assert_eq!(parse(b"1,234", Some(Decimal::Comma), b';'), Ok(1.234));
    }
}
