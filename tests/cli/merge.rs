use crate::support::{Desk, gzip, shape};
use crate::weeks::{segments_of, with_weeks};

#[test]
fn datasets_and_logs_in_any_mixture_give_the_bytes_of_all_the_logs() {
    let desk = with_weeks(1..=4);
    desk.write("key", "0123456789abcdef");
    desk.write("labels.csv", "item,label\nchess-1,Openings\nmusic-2,Operas\n");
    for flags in ["", "--compress", "--pseudonymise key --exclude-items travel-* --item-label labels.csv"] {
        (1..=4).for_each(|week| _ = desk.ok(&format!("import week{week}.csv -o d{week} {flags}")));
        desk.ok(&format!("run week1.csv week2.csv week3.csv week4.csv -o whole --fresh --topics 4 {flags}"));
        desk.ok("merge d1 d2 -o early");
        desk.ok("merge early d3 d4 -o sum");
        assert!(desk.results("sum") == desk.results("whole/dataset"), "{flags}");
        for inputs in ["d1 d2 d3 d4", "week1.csv d2 week3.csv week4.csv"] {
            desk.ok(&format!("run {inputs} -o mixed --fresh --topics 4 {flags}"));
            assert!(desk.results("mixed") == desk.results("whole"), "{inputs} {flags}");
        }
    }
    assert!(desk.notes("merge early d3 d4 -o sum").contains("up to date"));
}

#[test]
fn the_lines_of_baskets_are_numbered_on() {
    let desk = Desk::new();
    for (name, text) in [("a", "x y\n\nz x\n"), ("b", "y\nw x\n")] {
        desk.write(&format!("{name}.txt"), text);
        desk.ok(&format!("import {name}.txt -o {name} --format baskets"));
    }
    assert_eq!(desk.json("merge a b -o sum"), desk.json("import a.txt b.txt -o whole --format baskets"));
    assert!(desk.results("sum") == desk.results("whole"));
}

#[test]
fn what_cannot_be_summed_is_refused() {
    let desk = with_weeks(1..=2);
    desk.write("copy.csv.gz", gzip(&desk.read("week1.csv")));
    for line in ["week1.csv -o a", "week2.csv -o b", "copy.csv.gz -o copy", "week1.csv -o mean --aggregate mean"] {
        desk.ok(&format!("import {line}"));
    }
    desk.ok("reduce a -o reduced --min-item-visitors 20");
    desk.ok("merge a b -o both");
    let before = desk.results("a");
    for (inputs, phrase) in [
        ("a b a", "count twice"),
        ("both copy", "count twice"),
        ("reduced b", "has been reduced"),
        ("mean mean", "--aggregate mean"),
        ("a week2.csv", "`segmill import`"),
    ] {
        desk.refused(&format!("merge {inputs} -o sum"), &[phrase]);
    }
    desk.refused("merge a b -o a", &["would be replaced"]);
    desk.refused("run a b -o sum --since 2026", &["--since"]);
    desk.refused("run a -o sum --exclude-items chess-1", &["--exclude-items"]);
    desk.refused("run a week1.csv -o sum", &["count twice"]);
    assert!(desk.results("a") == before && !desk.path("sum").exists());
    assert_eq!(shape(&desk.json("run reduced -o sum --topics 3")["dataset"]), shape(&desk.json("stats reduced")));
    desk.ok("run a week2.csv -o filtered --exclude-users person1x");
    let has_user = |name: &str| desk.rows(name).iter().any(|row| row["user"] == "person1x");
    assert!(has_user("week1.csv") && !has_user("filtered/segments.csv"));
}

#[test]
fn the_nightly_job_of_the_docs_keeps_its_ids() {
    let (desk, page) = (with_weeks(1..=3), include_str!("../../docs/weekly.md"));
    let script = page.split("```sh\n").nth(1).and_then(|rest| rest.split("```").next()).unwrap();
    desk.write("nightly.sh", script.replace("$(date +%u)", "1").replace("90", "2"));
    let folder = std::path::Path::new(env!("CARGO_BIN_EXE_segmill")).parent().unwrap();
    let path = format!("{}:{}", folder.display(), std::env::var("PATH").unwrap());
    let segments = [1, 2, 3].map(|week| {
        desk.write(&format!("logs/2026-05-0{week}.csv.gz"), gzip(&desk.read(&format!("week{week}.csv"))));
        let night =
            std::process::Command::new("sh").arg("nightly.sh").current_dir(desk.path("")).env("PATH", &path).output();
        assert!(night.as_ref().unwrap().status.success(), "{night:?}");
        segments_of(&desk, "out")
    });
    assert!(
        segments[0] == segments[2] && desk.path("out/changes.csv").exists() && !desk.path("days/2026-05-01").exists()
    );
    assert_eq!(desk.json("import week2.csv week3.csv -o window")["total"], desk.json("stats out")["total"]);
}
