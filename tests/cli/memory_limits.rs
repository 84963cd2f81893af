//! Peak memory with long names, the budgets that errors name, and limits on the address space.
#![cfg(all(target_os = "linux", target_env = "gnu"))]

use std::io::Read;
use std::process::Stdio;

use crate::support::{Desk, list};

/// Runs a command, and returns its peak resident size in KiB as of the last block of its standard output.
///
/// `getrusage` would count the memory of the test process, which a child inherits.
fn measure_peak_kib(directory: &Desk, line: &str) -> u64 {
    let mut child = directory.command(line).stdout(Stdio::piped()).spawn().unwrap();
    let mut stdout = child.stdout.take().unwrap();
    let mut buffer = [0; 4096];
    let mut peak_kib = None;
    while stdout.read(&mut buffer).unwrap() > 0 {
        let status = std::fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap();
        // A process that has exited has no such line.
        if let Some(value) = status.lines().find_map(|line| line.strip_prefix("VmHWM:")) {
            peak_kib = Some(value.trim_end_matches("kB").trim().parse().unwrap());
        }
    }
    assert!(child.wait().unwrap().success(), "{line}");
    peak_kib.expect("the output exceeds the pipe's buffer, so the command is alive at the first read")
}

const ITEM_COUNT: usize = 300;

fn format_item_name(item: usize, name_len: usize) -> String {
    format!("{item:04}") + &"x".repeat(name_len - 4)
}

/// Fits `model` and `lsa` to items whose names have `name_len` bytes.
fn create_models(name_len: usize) -> Desk {
    let directory = Desk::new();
    let rows = (0..ITEM_COUNT).map(|item| format!("u{},{}\n", item % 5, format_item_name(item, name_len)));
    directory.write("log.csv", "user,item\n".to_owned() + &rows.collect::<String>());
    directory.ok("import log.csv -o data");
    directory.ok("fit plsa data -o model --topics 2 --algorithm em --passes 2");
    directory.ok("fit lsa data -o lsa --dimensions 2");
    directory
}

/// The test build's code is much larger than the budget allows for, so the peak is compared with that for shorter names.
#[test]
fn peak_memory_does_not_grow_with_name_length() {
    const MAX_GROWTH_KIB: u64 = 3 << 10;
    let max_name_len = usize::from(u16::MAX);
    let directories = [2000, max_name_len].map(create_models);
    for line in
        ["map model --items", "map model --items --json", "show model --top 50 --json", "show lsa --top 50 --json"]
    {
        let line = format!("{line} --memory 32MiB --quiet");
        let [baseline_kib, peak_kib] = directories.each_ref().map(|directory| measure_peak_kib(directory, &line));
        assert!(peak_kib <= baseline_kib + MAX_GROWTH_KIB, "{line}: {peak_kib} KiB against {baseline_kib} KiB");
    }
    let map = directories[1].json("map model --items");
    assert_eq!(list(&map["points"]).len(), ITEM_COUNT);
    for (item, point) in list(&map["points"]).iter().enumerate() {
        assert!(point["item"] == format_item_name(item, max_name_len), "item {item} has another name");
    }
}

const SUFFICIENT: &str = "which is enough for this command";
const LOWER_BOUND: &str = "a lower bound";

/// Returns the budget in MiB that a command names, with `qualifier`, when it rejects the minimum budget.
fn get_named_budget(directory: &Desk, line: &str, qualifier: &str) -> u64 {
    let message = directory.refused(&format!("{line} --memory 32MiB"), &[qualifier]);
    let (_, hint) = message.split_once("pass --memory ").unwrap();
    hint.split_once("MiB").unwrap().0.parse().unwrap()
}

/// Checks that the named budget is accepted, and is at most 3 MiB over the minimum.
fn assert_named_budget_is_sufficient(directory: &Desk, line: &str) {
    let budget = get_named_budget(directory, line, SUFFICIENT);
    directory.refused(&format!("{line} --memory {}MiB", budget - 3), &[&format!("--memory {budget}MiB")]);
    directory.ok(&format!("{line} --memory {budget}MiB"));
}

#[test]
fn label_names_sufficient_budget_for_attributes() {
    let directory = Desk::new();
    directory.ok("generate -o log.csv --users 1200 --items 200 --topics 2 --visits 2");
    directory.ok("import log.csv -o data");
    directory.ok("fit plsa data -o out --topics 100 --algorithm em --passes 1");
    let format_row = |user: &str, value: &str| format!("{user}{}\n", format!(",{value}").repeat(40));
    let users = directory.printed("assign out log.csv");
    // The last values take each column past the limit, which frees its table after the peak.
    let rows = users.iter().enumerate().map(|(index, row)| format_row(&row["user"], &format!("v{index}")));
    directory.write("attributes.csv", format_row("user", "a") + &rows.collect::<String>());
    assert_named_budget_is_sufficient(&directory, "label out --attributes attributes.csv");
    directory.write("categories.csv", "item,category\n");
    get_named_budget(&directory, "label out --attributes attributes.csv --categories categories.csv", LOWER_BOUND);
}

#[test]
fn fit_names_sufficient_budget_and_run_names_lower_bound() {
    let directory = Desk::new();
    // One large user makes a large chunk, with little to compute.
    let rows: String = (0..250_000).map(|item| format!("u,i{item}\n")).collect();
    directory.write("log.csv", format!("user,item\n{rows}v,i1\n"));
    directory.ok("import log.csv -o data");
    assert_named_budget_is_sufficient(&directory, "fit lsa data -o lsa --dimensions 1 --passes 2");
    let line = "run log.csv -o out --preset none --topics 2";
    assert!(get_named_budget(&directory, line, LOWER_BOUND) > 32);
}

#[test]
fn long_line_names_lower_bound_that_reads_it() {
    let directory = Desk::new();
    directory.write("log.csv", format!("user,item,text\n{}u,a,{}\n", "u,a,\n".repeat(60_000), "x".repeat(1 << 20)));
    let budget = get_named_budget(&directory, "import log.csv -o data", LOWER_BOUND);
    assert_eq!(directory.json(&format!("import log.csv -o data --memory {budget}MiB"))["rows"]["used"], 60_001);
}

#[test]
fn run_succeeds_under_address_space_limit() {
    let directory = Desk::new();
    let line = "run visits.csv --topics 6 --threads 16 -o";
    directory.ok(&format!("{line} unlimited"));
    for limit_mib in [160, 400, 800] {
        let script = format!("ulimit -v {} && exec \"$0\" {line} {limit_mib}", limit_mib << 10);
        let mut shell = std::process::Command::new("sh");
        shell.args(["-c", &script, env!("CARGO_BIN_EXE_segmill")]).current_dir(directory.path(""));
        let output = shell.output().unwrap();
        assert!(output.status.success(), "{limit_mib} MiB: {}", String::from_utf8_lossy(&output.stderr));
        assert!(directory.results(&limit_mib.to_string()) == directory.results("unlimited"));
    }
}
