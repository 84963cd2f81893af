//! Output to a pseudo-terminal.
#![cfg(all(target_os = "linux", target_env = "gnu"))]

use std::fs::File;
use std::io::Read;
use std::os::fd::FromRawFd;
use std::ptr::{null, null_mut};

use crate::support::Desk;

/// Both forms of "erase the display", and a right-to-left override.
const CONTROLS: &str = "\x1b[2J\u{9b}2J\u{202e}";
const ESCAPED_CONTROLS: &str = r"\u{1b}[2J\u{9b}2J\u{202e}";

/// Returns the master and the slave of a new pseudo-terminal.
#[allow(unsafe_code)]
fn open_terminal() -> (File, File) {
    let mut master = 0;
    let mut slave = 0;
    // SAFETY: the optional arguments are null, and on success both descriptors are open and have no other owner.
    unsafe {
        assert_eq!(libc::openpty(&mut master, &mut slave, null_mut(), null(), null()), 0);
        (File::from_raw_fd(master), File::from_raw_fd(slave))
    }
}

/// Returns all that a command writes to a terminal that is its standard output and its standard error.
fn run_on_terminal(directory: &Desk, line: &str) -> String {
    let (mut master, slave) = open_terminal();
    let mut child = directory.command(line).stdout(slave.try_clone().unwrap()).stderr(slave).spawn().unwrap();
    let mut output = Vec::new();
    // Linux reports a closed slave as EIO.
    assert_eq!(master.read_to_end(&mut output).unwrap_err().raw_os_error(), Some(libc::EIO));
    child.wait().unwrap();
    String::from_utf8(output).unwrap()
}

fn create_model() -> Desk {
    let directory = Desk::new();
    let format_row = |row: usize| format!("u{}{CONTROLS},t{}-{}{CONTROLS}\n", row / 4, row / 4 % 2, row % 7);
    directory.write("log.csv", "user,item\n".to_owned() + &(0..240).map(format_row).collect::<String>());
    directory.write(&format!("log{CONTROLS}.csv"), "user,item\nu,i\n");
    directory.ok("run log.csv -o out --topics 2");
    directory
}

#[test]
fn control_characters_are_escaped_on_terminal() {
    let directory = create_model();
    for line in [
        "show out",
        "assign out log.csv",
        "recommend out --all",
        "similar out --all",
        "audience out --segment 0",
        &format!("import log{CONTROLS}.csv -o data"),
        &format!("import missing{CONTROLS}.csv -o data"),
        &format!("show out surplus{CONTROLS}"),
    ] {
        let output = run_on_terminal(&directory, line);
        assert!(!output.contains("\x1b[2J") && !output.contains(['\u{9b}', '\u{202e}']), "{line:?}: {output:?}");
        // clap removes ANSI sequences from its own messages.
        let expected = if line.contains("surplus") { r"\u{202e}" } else { ESCAPED_CONTROLS };
        assert!(output.contains(expected), "{line:?}: {output:?}");
    }
}

#[test]
fn json_on_terminal_is_escaped_and_keeps_its_value() {
    let directory = create_model();
    for line in ["show out", "assign out log.csv"] {
        let output = run_on_terminal(&directory, &format!("{line} --json --quiet"));
        assert!(!output.contains(['\x1b', '\u{9b}', '\u{202e}']), "{line}: {output:?}");
        assert_eq!(serde_json::from_str::<serde_json::Value>(&output).unwrap(), directory.json(line));
    }
}

#[test]
fn pipe_receives_exact_bytes() {
    assert_eq!(create_model().printed("assign out log.csv")[0]["user"], format!("u0{CONTROLS}"));
}
