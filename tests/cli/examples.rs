//! Runs the commands that the docs and the help show, in a directory that has the files they name.
//!
//! `fixtures/released` holds the code blocks and help examples of the release. They run against the current binary too.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::process::Command;

use crate::label::{attributes, directory, pages};
use crate::support::{Desk, fixture, gzip};

fn shell(desk: &Desk, script: &str) {
    let binaries = Path::new(env!("CARGO_BIN_EXE_segmill")).parent().unwrap();
    let path = format!("{}:{}", binaries.display(), std::env::var("PATH").unwrap());
    let mut command = Command::new("sh");
    let done = command.args(["-ec", script]).current_dir(desk.path("")).env("PATH", path).env("HOME", desk.path(""));
    let done = done.output().unwrap();
    assert!(done.status.success(), "{script}\n{}", String::from_utf8_lossy(&done.stderr));
}

fn stage() -> Desk {
    let desk = Desk::new();
    desk.ok("generate -o more.csv --users 400 --items 300 --topics 4 --visits 20");
    let log = desk.read("visits.csv") + desk.read("more.csv").split_once('\n').unwrap().1;
    let log = log.replace("\nu1,", "\nann,").replace("\nu2,", "\nbob,");
    let (header, rows) = log.split_once('\n').unwrap();
    for (number, name) in ["visits", "today", "next-week", "week2", "june-1", "monday", "tuesday"].iter().enumerate() {
        let own = rows.lines().enumerate().filter(|(row, _)| number == 0 || row % (number + 4) > 0);
        desk.write(&format!("{name}.csv"), own.fold(format!("{header}\n"), |text, (_, row)| text + row + "\n"));
    }
    let request = |row: &str| {
        let [user, item, _] = row.split(',').collect::<Vec<_>>()[..] else { panic!("{row}") };
        format!("{user} - - [02/May/2026:10:00:00 +0000] \"GET /{item} HTTP/1.1\" 200 5\n")
    };
    desk.write("access.log.gz", gzip(&rows.lines().map(request).collect::<String>()));
    desk.write("visits.csv.gz", gzip(&log));
    desk.write("more.csv.gz", gzip(&desk.read("more.csv")));
    let baskets = desk.visits("visits.csv").into_values().map(|own| Vec::from_iter(own).join(" ") + "\n");
    for (name, text) in [
        ("baskets.dat", baskets.collect()),
        ("mushroom.data", "e,x,s,?\ne,x,y,b\np,f,y,c\np,f,s,c\n".repeat(20)),
        ("directory.csv", directory()),
        ("titles.csv", pages()),
        ("customers.csv", attributes()),
        ("blacklists/cooking/domains", "recipes.example\n".into()),
        ("names.csv", "0,cooking\n".into()),
        ("buyers.csv", "ann\nbob\n".into()),
        ("erasure.txt", "bob\n".into()),
        ("sold-out.txt", "sourdough.example\n".into()),
        ("pairs.csv", "user,item\nann,recipes.example\n".into()),
        ("key", "0123456789abcdef".into()),
        ("fixtures/visits.csv", fs::read_to_string(fixture("visits.csv")).unwrap()),
        ("fixtures/searches.csv", fs::read_to_string(fixture("searches.csv")).unwrap()),
        (".local/share/bash-completion/completions/other", String::new()),
    ] {
        desk.write(name, text);
    }
    shell(
        &desk,
        "segmill run today.csv -o old --topics 8; cp -r old out; segmill run visits.csv -o out
         segmill label out --names names.csv
         cp -r out/dataset data; cp -r out/reduced reduced; cp -r out/model topics; cp -r out/model monday
         for copy in tuesday seed-1 seed-2 seed-3; do cp -r old/model $copy; done
         segmill run visits.csv -o hidden --topics 3 --pseudonymise key
         segmill fit lsa data -o lsa --dimensions 20; segmill fit recommender data -o model
         segmill fit kmeans reduced --everyone data --clusters 6 -o clusters
         segmill run fixtures/searches.csv --method clope --repulsion 1.5 -o searchers; cp fixtures/searches.csv .
         segmill import today.csv -o days/2026-05-04; segmill import more.csv -o days/2026-05-05",
    );
    desk
}

/// Runs one block's lines in order, on a copy of the stage without what the block itself makes.
fn play(stage: &Desk, lines: &[String]) {
    let (desk, script) = (Desk::new(), lines.join("\n").replace("disk-bench", "disk-bench --size 16MiB"));
    let words: Vec<_> = script.split_whitespace().collect();
    let is_made = |at: &usize| words[at - 1] == "-o" && !words[..*at].iter().any(|own| own.starts_with(words[*at]));
    let made: Vec<_> = (1..words.len()).filter(is_made).map(|at| words[at]).collect();
    // The desk is also the home folder, and nothing outside it may be removed.
    assert!(made.iter().all(|name| !name.starts_with(['/', '$']) && !name.contains("..")), "{script}");
    shell(&desk, &format!("cp -a '{}'/. .; rm -rf {}\n{script}", stage.path("").display(), made.join(" ")));
}

/// Returns the commands of each fenced block of `page`, except synopses, which have a placeholder in capitals.
fn parse_command_blocks(page: &str) -> Vec<Vec<String>> {
    let is_command =
        |line: &str| line.starts_with("segmill ") || line.contains("; do segmill ") || line.contains(" | segmill ");
    let is_synopsis = |line: &str| line.split(' ').any(|word| ["DATASET", "MODEL", "MODEL...", "DIR"].contains(&word));
    let parse_commands = |block: &str| {
        let lines = block.lines().map(|line| line.trim_start_matches("$ "));
        lines.filter(|line| is_command(line) && !is_synopsis(line)).map(String::from).collect::<Vec<_>>()
    };
    page.split("```").skip(1).step_by(2).map(parse_commands).filter(|lines| !lines.is_empty()).collect()
}

/// Returns the command blocks of `README.md` and `docs/*.md` under `root`.
fn read_doc_blocks(root: &Path) -> Vec<Vec<String>> {
    let paths = fs::read_dir(root.join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let pages = paths.filter(|path| path.extension().is_some_and(|extension| extension == "md"));
    let pages = pages.chain([root.join("README.md")]);
    pages.flat_map(|path| parse_command_blocks(&fs::read_to_string(path).unwrap())).collect()
}

/// Returns every command that has a man page, such as `run` and `fit plsa`.
fn list_commands(directory: &Desk) -> Vec<String> {
    directory.ok("man -o pages");
    let pages = directory.results("pages");
    let names = pages.keys().filter_map(|name| name.to_str()?.strip_prefix("segmill-")?.strip_suffix(".1"));
    names.map(|name| name.replace("fit-", "fit ")).collect()
}

/// Returns the example lines at the end of the `--help` of `command`.
fn read_help_examples(directory: &Desk, command: &str) -> Vec<String> {
    let help = directory.ok(&format!("{command} --help"));
    let (_, examples) = help.rsplit_once("\nExample").unwrap_or_else(|| panic!("{command} has no example"));
    examples.lines().skip(1).map(|line| line.trim().to_owned()).collect()
}

/// One test runs all the examples, so that the staging directory is built once and identical blocks run once.
#[test]
fn current_and_released_examples_succeed() {
    let current_blocks = read_doc_blocks(Path::new(env!("CARGO_MANIFEST_DIR")));
    assert!(current_blocks.len() > 20, "found only {} command blocks in the docs", current_blocks.len());
    let released_blocks = read_doc_blocks(&fixture("released"));
    assert_eq!(released_blocks.len(), 24);
    let released_help_blocks = parse_command_blocks(&fs::read_to_string(fixture("released/help.md")).unwrap());
    assert_eq!(released_help_blocks.len(), 53);

    let mut blocks = BTreeSet::from_iter([current_blocks, released_blocks, released_help_blocks].concat());
    let directory = Desk::new();
    for command in list_commands(&directory) {
        blocks.extend(read_help_examples(&directory, &command).into_iter().map(|line| vec![line]));
    }
    let staging_directory = stage();
    for lines in &blocks {
        play(&staging_directory, lines);
    }
}

#[test]
fn current_and_released_cron_scripts_keep_segment_ids() {
    let pages = [include_str!("../../docs/weekly.md"), include_str!("../../fixtures/released/docs/weekly.md")];
    let scripts = pages.map(|page| page.split_once("```sh\n").unwrap().1.split_once("```").unwrap().0);
    for script in BTreeSet::from(scripts) {
        let directory = crate::weeks::with_weeks(1..=2);
        for day in 1..=2 {
            directory.write(&format!("logs/2026-05-0{day}.csv.gz"), gzip(&directory.read(&format!("week{day}.csv"))));
            shell(&directory, &format!("date() {{ echo 1; }}\n{script}"));
        }
        assert!(directory.path("days/2026-05-02").exists(), "{script}");
        assert!(!directory.rows("out/changes.csv").is_empty(), "{script}");
    }
}

#[test]
fn every_command_has_man_page_completions_and_help_examples() {
    let directory = Desk::new();
    let commands = list_commands(&directory);
    assert!(commands.len() > 30, "found only {} man pages", commands.len());
    let completions = directory.ok("completions bash");
    for command in commands {
        assert!(completions.contains(&format!(",{})", command.rsplit(' ').next().unwrap())), "{command}");
        let examples = read_help_examples(&directory, &command);
        assert!(examples.iter().all(|line| line.contains(&format!("segmill {command} "))), "{examples:?}");
    }
}
