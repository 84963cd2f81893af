//! Paths that are not UTF-8. Other systems' file systems reject them.
#![cfg(target_os = "linux")]

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;

use serde_json::Value;

use crate::support::Desk;

/// Replaces each `%` of `text` with a byte that is invalid in UTF-8.
fn make_invalid(text: &str) -> OsString {
    OsString::from_vec(text.bytes().map(|byte| if byte == b'%' { 0xff } else { byte }).collect())
}

fn run_json(directory: &Desk, line: &str) -> Value {
    let output = directory.command("--json").args(line.split(' ').map(make_invalid)).output().unwrap();
    assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}

#[test]
fn output_paths_are_written_lossily_in_json() {
    let directory = Desk::new();
    for (line, pointer, expected_prefix) in [
        ("run visits.csv -o out% --topics 3", "/files/0", "out\u{fffd}/"),
        ("assign out% visits.csv -o table%", "/files/0", "table\u{fffd}"),
        ("export out% -o export%", "/files/0", "export\u{fffd}/"),
        ("report out% -o report%", "/files/0", "report\u{fffd}"),
        ("evaluate out%", "/models/0/model", "out\u{fffd}"),
    ] {
        let json = run_json(&directory, line);
        assert!(json.pointer(pointer).unwrap().as_str().unwrap().starts_with(expected_prefix), "{line}: {json}");
    }
    assert!(directory.path("").join(make_invalid("table%")).is_file());
}

#[test]
fn paths_in_settings_are_accepted() {
    let directory = Desk::new();
    let write_file = |name, content| std::fs::write(directory.path("").join(make_invalid(name)), content).unwrap();
    write_file("key%", "0123456789abcdef0123456789abcdef");
    write_file("names%", "segment,name\n0,First\n");
    let run = run_json(&directory, "run visits.csv -o out% --topics 3 --pseudonymise key% --names names%");
    assert_eq!(run["model"]["segments"][0]["name"], "First");
    let import = run_json(&directory, "import visits.csv -o data --like out% --pseudonymise key%");
    assert_eq!(import["users"], run["dataset"]["users"]);
}
