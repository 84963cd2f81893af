//! The names of a Parquet file's columns.

use parquet::basic::{ConvertedType, Repetition};
use parquet::schema::types::Type;

use crate::ingest::Input;

/// A name for each stored column, in order, as a path into JSON would be: `events[].id`.
pub(super) fn names(root: &Type) -> Vec<String> {
    let mut names = Vec::new();
    root.get_fields().iter().for_each(|field| add(field, field.name().into(), &mut names));
    names
}

fn is_repeated(field: &Type) -> bool {
    field.get_basic_info().has_repetition() && field.get_basic_info().repetition() == Repetition::REPEATED
}

fn add(field: &Type, mut path: String, names: &mut Vec<String>) {
    path += if is_repeated(field) { "[]" } else { "" };
    if field.is_primitive() {
        return names.push(path);
    }
    let is_list = matches!(field.get_basic_info().converted_type(), ConvertedType::LIST | ConvertedType::MAP);
    for inner in field.get_fields() {
        match (is_list && is_repeated(inner), inner.is_group().then(|| inner.get_fields())) {
            // A list is a repeated group around its element, though old writers repeat the element itself.
            (true, Some([element])) if inner.name() != "array" && !inner.name().ends_with("_tuple") => {
                add(element, format!("{path}[]"), names)
            }
            (true, _) => add(inner, path.clone(), names),
            (false, _) => add(inner, format!("{path}.{}", inner.name()), names),
        }
    }
}

/// The columns that folders such as `country=cz` stand for, each with its value.
pub(super) fn partitions(file: &Input) -> Vec<(String, String)> {
    let value = |text: &str| match text {
        "__HIVE_DEFAULT_PARTITION__" => String::new(),
        _ => percent_encoding::percent_decode_str(text).decode_utf8_lossy().into_owned(),
    };
    file.telling_parts()
        .iter()
        .filter_map(|part| part.split_once('='))
        .map(|(name, text)| (name.into(), value(text)))
        .collect()
}
