//! Error messages quote the input as it is written.

use crate::support::{events, refused_import};

#[test]
fn time_filter_without_time_column_is_rejected() {
    let expected = ["there is no time column for --since or --until", r#"1 "user", 2 "item", 3 "count""#];
    refused_import("user,item,count\nu1,a,1\nu2,b,1\n", "--since 2024-01-01", &expected);
}

#[test]
fn non_finite_json_count_is_quoted_as_written() {
    for literal in ["NaN", "Infinity", "-Infinity"] {
        let log = format!(
            "{{\"user\":\"u1\",\"item\":\"a\",\"count\":{literal}}}\n{{\"user\":\"u2\",\"item\":\"b\",\"count\":1}}\n"
        );
        refused_import(log, "", &[&format!("log.csv:1: the count \"{literal}\" is not a number")]);
    }
}

#[test]
fn non_finite_json_name_is_missing_value() {
    let log = ["\"a\"", "NaN", "Infinity", "-Infinity"].map(|item| format!("{{\"user\":\"u\",\"item\":{item}}}\n"));
    assert_eq!(events(log.concat(), ""), "u,a,1\n");
}
