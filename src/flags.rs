//! Settings as the flags that would give them, for the command in a report and for refusals.

use std::fmt::Display;
use std::ops::RangeInclusive;

use serde::Serialize;
use serde_json::Value;

use crate::error::{Error, Result};

/// Value names of the flags that hold a path, a user or an item. A report shows the value's name in its place.
const PRIVATE: [&str; 4] = ["FILE", "MODEL", "COL=V", "TEXT"];

/// Every field that is no struct, at any depth.
fn leaves(settings: &impl Serialize) -> Vec<(String, Value)> {
    fn collect(name: String, value: Value, all: &mut Vec<(String, Value)>) {
        match value {
            Value::Object(fields) => fields.into_iter().for_each(|(name, value)| collect(name, value, all)),
            leaf => all.push((name, leaf)),
        }
    }
    // Through text, where an `f32` has its shortest digits.
    let (text, mut all) = (serde_json::to_string(settings).unwrap_or_default(), Vec::new());
    collect(String::new(), serde_json::from_str(&text).unwrap_or_default(), &mut all);
    all
}

/// The flags of the settings that are not at their defaults, each with its value, quoted for a shell.
pub(crate) fn flags_of<T: clap::Args + Default + Serialize>(settings: &T) -> Vec<String> {
    let (command, usual, mut flags) = (T::augment_args(clap::Command::new("")), leaves(&T::default()), Vec::new());
    for (name, value) in leaves(settings).into_iter().filter(|leaf| !usual.contains(leaf)) {
        let Some(arg) = command.get_arguments().find(|arg| arg.get_id() == &name) else { continue };
        let (long, value_name) = (arg.get_long().unwrap_or_default(), arg.get_value_names().and_then(<[_]>::first));
        let private = value_name.filter(|name| PRIVATE.iter().any(|word| name.contains(word)));
        for value in if let Value::Array(values) = value { values } else { vec![value] } {
            let text = value.as_str().map_or_else(|| value.to_string(), String::from);
            flags.push(match private {
                _ if !arg.get_action().takes_values() => format!("--{long}"),
                Some(name) => format!("--{long} {}", name.split(['|', ',']).next().unwrap_or_default()),
                None if !arg.get_possible_values().is_empty() => format!("--{long} {}", text.to_lowercase()),
                None => flag(long, &text),
            });
        }
    }
    flags
}

pub(crate) fn flag(long: &str, value: &str) -> String {
    format!("--{long}{}{}", if value.starts_with('-') { '=' } else { ' ' }, shlex::try_quote(value).unwrap_or_default())
}

pub(crate) fn check_range<T: PartialOrd + Display>(flag: &str, value: T, range: RangeInclusive<T>) -> Result<()> {
    let refusal =
        || Error::Invalid(format!("--{flag} is {value}, and must be from {} to {}", range.start(), range.end()));
    range.contains(&value).then_some(()).ok_or_else(refusal)
}

/// The same for several flags that need not be given.
pub(crate) fn check_ranges<T: PartialOrd + Display, const N: usize>(
    flags: [(&str, Option<T>, RangeInclusive<T>); N],
) -> Result<()> {
    flags.into_iter().try_for_each(|(flag, value, range)| value.map_or(Ok(()), |value| check_range(flag, value, range)))
}
