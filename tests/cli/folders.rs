//! What is reused, what is redone, and what is never harmed.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::Stdio;

use crate::support::Desk;

fn reused(notes: &str) -> [bool; 3] {
    ["dataset", "reduced", "model"].map(|step| notes.contains(&format!("{step} is up to date")))
}

#[test]
fn a_change_redoes_just_the_steps_that_it_affects() {
    let desk = Desk::new();
    assert_eq!(reused(&desk.notes("run visits.csv -o out")), [false; 3]);
    assert_eq!(reused(&desk.notes("run visits.csv -o out --threads 1 --memory 100MiB")), [true; 3]);
    assert_eq!(reused(&desk.notes("run visits.csv -o out --seed 2")), [true, true, false]);
    assert_eq!(reused(&desk.notes("run visits.csv -o out --seed 2 --min-user-items 6")), [true, false, false]);
    assert_eq!(reused(&desk.notes("run visits.csv -o out --seed 2 --min-user-items 6 --fresh")), [false; 3]);

    // The same size and the same time of modification, with other content.
    let modified = fs::metadata(desk.path("visits.csv")).unwrap().modified().unwrap();
    desk.write("visits.csv", desk.read("visits.csv").replace("mail.", "post."));
    fs::File::open(desk.path("visits.csv")).unwrap().set_modified(modified).unwrap();
    assert_eq!(reused(&desk.notes("run visits.csv -o out")), [false; 3]);
    desk.ok("run visits.csv -o new --previous out/previous");
    assert!(
        ["dataset", "model"]
            .iter()
            .all(|step| desk.results(&format!("out/{step}")) == desk.results(&format!("new/{step}")))
    );
}

#[test]
fn more_passes_extend_a_finished_fit_and_fewer_start_again() {
    let desk = Desk::new();
    desk.ok("import visits.csv -o data");
    let fit = |out: &str, passes: u32| {
        desk.notes(&format!("fit plsa data -o {out} --topics 6 --algorithm em --passes {passes}"))
    };
    fit("model", 4);
    let notes = fit("model", 9);
    assert!(notes.contains("Extending the finished fit after pass 4") && !notes.contains("Pass 4 "), "{notes}");
    fit("nine", 9);
    assert!(desk.results("model") == desk.results("nine"));
    assert!(fit("model", 2).contains("Pass 1 "));
}

#[test]
fn a_folder_that_is_not_ours_is_never_written() {
    let desk = Desk::new();
    desk.write("theirs/manifest.json", "{\"name\": \"their app\"}");
    desk.ok("run visits.csv -o out");
    for command in
        ["run visits.csv", "import visits.csv", "reduce out/dataset", "fit plsa out/dataset", "export out/model"]
    {
        desk.refused(&format!("{command} -o theirs"), &["theirs holds files that segmill did not write"]);
        desk.refused(&format!("{command} -o visits.csv"), &["visits.csv is a file"]);
    }
    desk.refused("fit plsa out/dataset -o out/reduced", &["is a segmill dataset folder"]);
    assert_eq!(fs::read_dir(desk.path("theirs")).unwrap().count(), 1);
}

#[test]
fn a_failed_run_leaves_the_finished_result() {
    let desk = Desk::new();
    desk.ok("run visits.csv -o out");
    let before = desk.results("out");
    desk.write("bad.csv", desk.read("visits.csv") + "u1,x,many\n");
    desk.refused("run bad.csv -o out", &["bad.csv"]);
    desk.refused("run visits.csv -o out --topics 500", &["--topics"]);
    assert!(desk.results("out") == before);
}

#[test]
fn a_signal_saves_the_fit_and_a_second_writer_is_refused_meanwhile() {
    let desk = Desk::new();
    desk.ok("import visits.csv -o data");
    let fit = |out: &str, passes: u64| format!("fit plsa data -o {out} --topics 6 --algorithm em --passes {passes}");
    for signal in ["-INT", "-TERM"] {
        let mut child = desk.command(&fit("model", 1 << 40)).stderr(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
        lines.find(|line| line.starts_with("Pass 3 ")).unwrap();
        desk.refused(&fit("model", 3), &["another segmill is writing to model"]);
        assert!(std::process::Command::new("kill").args([signal, &child.id().to_string()]).status().unwrap().success());
        let signalled = std::time::Instant::now();
        let passes = 3 + lines.filter(|line| line.starts_with("Pass ")).count() as u64;
        assert_eq!(child.wait().unwrap().code(), Some(130));

        // A disk that is busy with other work can hold up the save until the process leaves without it.
        let was_cut_short = signalled.elapsed().as_secs() >= 1;
        let notes = desk.notes(&fit("model", passes + 2));
        assert!(was_cut_short || notes.contains(&format!("Resuming the fit after pass {passes}.")), "{notes}");
        desk.ok(&fit("whole --fresh", passes + 2));
        assert!(desk.results("model") == desk.results("whole"));
        // The next round may end at the same pass, and would find this one up to date.
        std::fs::remove_dir_all(desk.path("model")).unwrap();
    }
}

#[test]
fn damage_to_any_file_is_reported_by_name_or_changes_nothing() {
    let desk = Desk::new();
    desk.ok("run visits.csv -o out --topics 6");
    let readers: [(&str, &[&str]); 2] = [
        ("out/dataset", &["stats out/dataset", "export out/dataset -o e", "reduce out/dataset -o r --fresh"]),
        ("out/model", &["show out/model", "export out/model -o f"]),
    ];
    for (folder, commands) in readers {
        let expected: Vec<_> = commands.iter().map(|command| desk.ok(command)).collect();
        for (name, whole) in desk.results(folder) {
            let (path, name) = (desk.path(folder).join(&name), name.to_str().unwrap());
            let flipped = [0, 9, 70, whole.len() / 2, whole.len() - 20, whole.len() - 1].map(|at| {
                let mut bytes = whole.clone();
                bytes[at] ^= 1;
                Some(bytes)
            });
            for damaged in flipped.into_iter().chain([Some(whole[..whole.len() - 1].to_vec()), Some(Vec::new()), None])
            {
                damaged.map_or_else(|| fs::remove_file(&path), |bytes| fs::write(&path, bytes)).unwrap();
                desk.refused(&format!("verify {folder}"), &[name]);
                for (command, expected) in commands.iter().zip(&expected) {
                    let output = desk.command(command).output().unwrap();
                    let is_named =
                        output.status.code() == Some(2) && String::from_utf8_lossy(&output.stderr).contains(name);
                    assert!(is_named || output.stdout == expected.as_bytes(), "{command}, {name}: {output:?}");
                }
            }
            fs::write(&path, whole).unwrap();
        }
    }
}

#[test]
fn the_command_that_made_a_damaged_result_mends_it() {
    let desk = Desk::new();
    desk.ok("run visits.csv -o out");
    let (before, cells) = (desk.results("out"), desk.part("out/dataset", "cells"));
    let mut bytes = fs::read(&cells).unwrap();
    bytes[5000] ^= 4;
    fs::write(cells, bytes).unwrap();
    assert!(desk.notes("run visits.csv -o out").contains("is damaged"));
    assert!(desk.results("out") == before);
}

#[test]
fn a_newer_format_is_neither_read_nor_replaced() {
    let desk = Desk::new();
    desk.ok("import visits.csv -o data");
    desk.write(
        "data/manifest.json",
        desk.read("data/manifest.json").replace("\"segmill_format\": 1", "\"segmill_format\": 2"),
    );
    for command in ["stats data", "import visits.csv -o data"] {
        desk.refused(command, &["data/manifest.json has format version 2", "upgrade"]);
    }
}
