//! Locking and syncing on network file systems, which `tests/support/mock_file_system.c` imitates.
#![cfg(all(target_os = "linux", target_env = "gnu"))]

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use crate::support::Desk;
use crate::weeks::with_weeks;

fn build_mock(directory: &Desk) {
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/support/mock_file_system.c");
    let mut compiler = Command::new("cc");
    compiler.args(["-shared", "-fPIC", source, "-ldl", "-o"]).arg(directory.path("mock.so"));
    assert!(compiler.status().unwrap().success());
}

fn create_command(directory: &Desk, file_system: &str, line: &str) -> Command {
    let mut command = directory.command(line);
    command.env("LD_PRELOAD", directory.path("mock.so")).env("MOCK_FS", file_system);
    command
}

#[test]
fn every_file_system_gives_the_bytes_of_a_local_one() {
    let directory = with_weeks(1..=2);
    build_mock(&directory);
    directory.write("names.csv", "0,First\n");
    let lines = [
        "import week1.csv -o DIR/day",
        "run week1.csv -o DIR/out --topics 5",
        "run DIR/day week2.csv -o DIR/out --checkpoint-every 0s",
        "label DIR/out --names names.csv",
        "update DIR/out/previous week2.csv -o DIR/updated",
        "export DIR/updated -o DIR/tables",
    ];
    lines.iter().for_each(|line| drop(directory.ok(&line.replace("DIR", "local"))));
    for file_system in ["smb", "no_flock", "no_dir_sync", "nfs"] {
        for line in lines {
            let output = create_command(&directory, file_system, &line.replace("DIR", file_system)).output().unwrap();
            assert!(output.status.success(), "{file_system}: {line}\n{}", String::from_utf8_lossy(&output.stderr));
        }
        assert!(directory.results(file_system) == directory.results("local"), "{file_system}");
    }
}

#[test]
fn without_flock_a_second_writer_is_rejected_and_a_killed_one_is_replaced() {
    let directory = Desk::new();
    build_mock(&directory);
    directory.ok("import visits.csv -o data");
    let create_fit = |pass_count: u64| {
        let line = format!("fit plsa data -o model --topics 6 --algorithm em --passes {pass_count}");
        create_command(&directory, "no_flock", &line)
    };
    let mut writer = create_fit(1 << 40).stderr(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(writer.stderr.take().unwrap()).lines().map(Result::unwrap);
    lines.find(|line| line.starts_with("Pass 1 ")).unwrap();
    let second_writer = create_fit(3).output().unwrap();
    writer.kill().unwrap();
    writer.wait().unwrap();
    assert_eq!(second_writer.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&second_writer.stderr).contains("another segmill is writing to model"));

    let owner = directory.read("model/.segmill-owner");
    directory.write("model/.segmill-owner", owner.replace("\"host\":\"", "\"host\":\"other-"));
    let stderr = create_fit(3).output().unwrap().stderr;
    assert!(String::from_utf8_lossy(&stderr).contains("remove model/.segmill-owner"));
    directory.write("model/.segmill-owner", owner);
    assert!(create_fit(3).output().unwrap().status.success());
    assert!(!directory.path("model/.segmill-owner").exists());
}
