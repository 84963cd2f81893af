//! Numbers and names as a person reads them.

/// `1234567` as `1,234,567`.
pub fn count(number: u64) -> String {
    indicatif::HumanCount(number).to_string()
}

/// `1 user`, `2,048 users`.
pub fn counted(number: u64, noun: &str) -> String {
    let ending = match number {
        1 => "",
        _ if noun.ends_with('s') => "es",
        _ => "s",
    };
    format!("{} {noun}{ending}", count(number))
}

/// `1.5M`, `20k` or `0.25`: to the digit of `precision`, and with no zeros at its end.
pub fn short(number: f64, precision: f64) -> String {
    let units = [(1e9, "G"), (1e6, "M"), (1e3, "k")];
    let (unit, letter) =
        units.into_iter().find(|own| number.abs() >= own.0 && precision >= own.0 / 100.0).unwrap_or((1.0, ""));
    let digits = (1.0 - libm::log10(precision / unit).floor()).clamp(1.0, 9.0) as usize;
    let text = format!("{:.digits$}", number / unit);
    match text.trim_end_matches('0').trim_end_matches('.') {
        "-0" => "0".into(),
        text => format!("{text}{letter}"),
    }
}

pub fn size(bytes: u64) -> String {
    bytesize::ByteSize(bytes).to_string()
}

pub fn percent(share: f64) -> String {
    format!("{:.1}%", 100.0 * share)
}

/// Whether `character` is a control character, a bidirectional override or a noncharacter.
pub(crate) fn needs_escape(character: char) -> bool {
    character.is_control()
        || matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}')
}

/// A name from the data, cut to `longest` characters, with nothing left in it that a terminal would obey.
pub fn printable(name: &str, longest: usize) -> String {
    let mut shown = String::new();
    for letter in name.chars().take(longest) {
        if needs_escape(letter) {
            shown.extend(letter.escape_default());
        } else {
            shown.push(letter);
        }
    }
    if name.chars().nth(longest).is_some() {
        shown.push('…');
    }
    shown
}

/// A field from an input file, as an error message quotes it.
pub fn quoted(field: &[u8]) -> String {
    format!("\"{}\"", printable(&String::from_utf8_lossy(field), 60))
}

/// Serializers for `#[serde(serialize_with)]`. JSON cannot hold a path that is not UTF-8, for which serde's default is
/// an error; these write U+FFFD for the invalid bytes, as [`Path::display`](std::path::Path::display) does.
pub(crate) mod lossy {
    use std::path::{Path, PathBuf};

    use serde::{Serialize, Serializer};

    pub fn serialize_path<S: Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&path.display())
    }

    pub fn serialize_optional_path<S: Serializer>(path: &Option<PathBuf>, serializer: S) -> Result<S::Ok, S::Error> {
        path.as_deref().map(Path::to_string_lossy).serialize(serializer)
    }

    pub fn serialize_paths<S: Serializer>(paths: &[PathBuf], serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(paths.iter().map(|path| path.to_string_lossy()))
    }
}
