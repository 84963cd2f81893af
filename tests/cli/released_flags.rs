//! Every flag, alias and enumerated value of the release is still accepted.
//!
//! Each line of `fixtures/released/flags.txt` is an invocation. The parser validates arguments in order and stops at
//! `--help`, so appending that flag checks the arguments without executing the command.

use crate::support::Desk;

const RELEASED_INVOCATIONS: &str = include_str!("../../fixtures/released/flags.txt");

#[test]
fn released_flags_are_accepted() {
    let directory = Desk::new();
    assert_eq!(RELEASED_INVOCATIONS.lines().count(), 340);
    for invocation in RELEASED_INVOCATIONS.lines() {
        directory.ok(&format!("{} --help", invocation.strip_prefix("segmill ").unwrap()));
    }
}

/// Without this behaviour, appending `--help` would hide a flag that has been removed.
#[test]
fn invalid_argument_before_help_is_rejected() {
    let directory = Desk::new();
    for (arguments, expected_name) in [
        ("run --exact --no-such-flag", "--no-such-flag"),
        ("run --method=no-such-method --exact", "--method"),
        ("run --topics=many", "--topics"),
        ("run --exact=2", "--exact"),
        ("no-such-command", "no-such-command"),
    ] {
        directory.refused(&format!("{arguments} --help"), &[expected_name]);
    }
}
