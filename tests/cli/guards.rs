//! What has been kept out stays out, and what the user has made is not lost.

use crate::support::{Desk, list};
use crate::weeks::{segments_of, with_weeks};

const NO_CHESS: &str = "--categories games.csv --exclude-category games";

fn desk() -> Desk {
    let desk = with_weeks(1..=3);
    desk.write(
        "games.csv",
        (1..=40).fold(String::from("item,category\n"), |all, own| all + &format!("chess-{own},Games\n")),
    );
    desk.write("key", "0123456789abcdef");
    desk.write("names.csv", "0,Mine\n");
    desk
}

fn has_name(desk: &Desk, name: &str) -> bool {
    segments_of(desk, "out").values().any(|own| own.1 == name)
}

#[test]
fn a_flag_that_keeps_something_out_cannot_be_forgotten() {
    let desk = desk();
    for flags in
        [NO_CHESS, "--pseudonymise key", "--exclude-users person2x", "--exclude-items chess-1", "--where item!=chess-1"]
    {
        desk.ok(&format!("run week1.csv -o out --topics 4 --fresh {flags}"));
        let (before, flag) = (desk.results("out"), flags.rsplit(' ').nth(1).unwrap());
        for log in ["week1.csv", "week2.csv"] {
            desk.refused(&format!("run {log} -o out --topics 4"), &[flag]);
        }
        assert!(desk.results("out") == before, "{flags}");
        desk.ok(&format!("run week2.csv -o out {flags}"));
        desk.ok("run week3.csv -o out --despite-cleaning");
    }
}

#[test]
fn a_log_that_is_read_like_a_models_needs_its_conditions_and_excluded_users_again() {
    let desk = desk();
    desk.ok("import week1.csv -o plain");
    for (flag, value) in [("--where", "item!=chess-1"), ("--exclude-users", "person2x")] {
        desk.ok(&format!("run week1.csv -o out --topics 4 --fresh {flag} {value}"));
        for line in [
            "assign out week2.csv",
            "assign out week2.csv --like plain",
            "update out week2.csv -o other --like plain",
            "evaluate out --test week2.csv",
            "import week2.csv --like out -o data",
            "update out week2.csv -o next",
        ] {
            desk.refused(line, &[flag]);
            desk.ok(&format!("{line} {flag} {value}"));
        }
        let all = desk.json(&format!("import week2.csv --like out -o data {flag}="));
        assert_eq!(all["rows"]["used"], desk.rows("week2.csv").len());
    }
}

#[test]
fn a_log_that_joins_a_dataset_needs_its_conditions_again_or_an_empty_one() {
    let desk = desk();
    desk.ok("import week1.csv -o data --where item!=chess-1");
    desk.ok("import week2.csv -o later");
    desk.refused("run data week2.csv -o out --topics 4", &["--where"]);
    desk.ok("run data week2.csv -o out --topics 4 --where=");
    let total = |dataset: &str| desk.json(&format!("stats {dataset}"))["total"].as_f64().unwrap();
    assert_eq!(total("out/dataset"), total("data") + total("later"));
}

#[test]
fn a_mistyped_list_is_not_taken_for_a_name() {
    let desk = desk();
    desk.write("optouts.txt", "person2x\n");
    desk.write("lists/staff", "person3x\n");
    for flag in ["--exclude-users", "--exclude-items"] {
        for (typed, hint) in [
            ("optouts", "optouts.txt"),
            ("Optuots", "optouts.txt"),
            ("optouts.tx", "optouts.txt"),
            ("lists/staf", "no such file"),
            ("./leavers", "no such file"),
        ] {
            desk.refused(&format!("import week1.csv -o data {flag} {typed}"), &[hint, "comma"]);
        }
        desk.ok(&format!("import week1.csv -o data {flag} optouts, {flag} nobody {flag} 192.0.2.0/24"));
    }
}

#[test]
fn an_excluded_category_does_not_come_back_through_the_runs_folder() {
    let desk = desk();
    desk.ok(&format!("run week1.csv -o out --topics 4 {NO_CHESS}"));
    desk.ok("fit recommender out -o rec");
    for line in ["stats out", "recommend rec --all", "similar out --item music-1 --by cosine --top 500"] {
        let text = desk.ok(line);
        assert!(text.contains("portal-") && !text.contains("chess-"), "{line}");
    }
    desk.refused("fit plsa out/dataset -o next --previous out", &["--exclude-category games"]);
}

#[test]
fn an_excluded_user_is_neither_assigned_nor_listed_as_having_left() {
    for key in ["", "--pseudonymise key"] {
        let desk = desk();
        desk.ok(&format!("run week1.csv -o out --topics 5 {key}"));
        let stored = desk.rows("out/segments.csv").remove(0)["user"].clone();
        let user = desk.rows("week1.csv").remove(0)["user"].clone();
        desk.ok(&format!("run week2.csv -o out --exclude-users {user} {key}"));
        assert!(desk.rows("out/changes.csv").iter().all(|row| row["user"] != stored));
        desk.refused(&format!("assign out week1.csv {key}"), &["--exclude-users"]);
        assert!(desk.ok(&format!("assign out week1.csv --exclude-users= {key}")).contains(&stored));
    }
}

#[test]
fn a_list_of_excluded_users_may_be_a_pipe() {
    let desk = desk();
    desk.ok("run week1.csv -o out --topics 5");
    let user = desk.rows("week1.csv").remove(0)["user"].clone();
    let output = desk.run_with_stdin("run week2.csv -o out --exclude-users /dev/stdin", format!("{user}\n").as_bytes());
    assert!(output.status.success(), "{output:?}");
    let changes = desk.rows("out/changes.csv");
    assert!(!changes.is_empty() && changes.iter().all(|row| row["user"] != user));
}

#[test]
fn users_are_not_matched_across_keys_or_by_their_lines_in_other_files() {
    let desk = desk();
    desk.ok("run week1.csv -o out --topics 5");
    desk.ok("run week2.csv -o out --pseudonymise key --despite-cleaning");
    assert!(desk.rows("out/changes.csv").is_empty());
    for week in 1..=2 {
        let lines =
            desk.visits(&format!("week{week}.csv")).into_values().map(|own| Vec::from_iter(own).join(" ") + "\n");
        desk.write(&format!("week{week}.dat"), lines.collect::<String>());
    }
    desk.ok("run week1.dat -o shop --topics 5 --format baskets");
    assert!(desk.json("diff shop shop")["users"]["stayed"].as_u64() > Some(500));
    assert!(desk.ok("run week2.dat -o shop --format baskets").contains("cannot be matched"));
    assert!(desk.rows("shop/changes.csv").is_empty());
}

#[test]
fn given_names_outlast_other_flags_on_the_same_input() {
    let desk = desk();
    desk.ok("run week1.csv -o out --topics 5");
    desk.ok("label out --names names.csv");
    desk.ok("run week1.csv -o out --topics 5");
    desk.refused("run week1.csv -o out --topics 5 --seed 2", &["names that you gave", "--previous", "--fresh"]);
    desk.refused("fit recommender out -o out/model", &["names that you gave"]);
    desk.ok("run week1.csv -o out --topics 5 --seed 2 --previous out/model");
    assert!(has_name(&desk, "Mine"));

    desk.ok("run week2.csv -o out");
    desk.write("names.csv", "1,Later\n");
    desk.ok("label out --names names.csv");
    desk.ok("run week2.csv -o out --seed 3");
    assert!(has_name(&desk, "Mine") && has_name(&desk, "Later"));
}

#[test]
fn a_log_of_one_interest_neither_retires_ids_in_use_nor_leaves_one_segment_for_ever() {
    let desk = desk();
    let rows = desk.read("week2.csv");
    desk.write(
        "cut.csv",
        rows.split_inclusive('\n').filter(|row| row.contains("item") || row.contains("chess")).collect::<String>(),
    );
    desk.ok("run week1.csv -o out --topics 5 --names names.csv");
    desk.refused("run cut.csv -o out", &["of the 5 segments", "--previous"]);
    desk.ok("run cut.csv -o lone --topics 1");
    assert!(list(&desk.json("run week3.csv -o lone")["model"]["segments"]).len() >= 5);
}

#[test]
fn exports_in_a_runs_folder_go_with_their_model_and_an_edited_table_is_kept() {
    let desk = desk();
    desk.ok("run week1.csv -o out --topics 5 --min-visitors 100000");
    desk.ok("export out -o out");
    desk.ok("run week1.csv -o out --topics 5");
    let edited = desk.read("out/summary.csv") + "a remark\n";
    desk.write("out/summary.csv", &edited);
    desk.write("out/segments.csv", "mine");
    assert!(desk.notes("run week2.csv -o out").contains("profiles.csv"));
    assert!(!desk.path("out/profiles.csv").exists() && desk.rows("out/segments.csv").len() > 500);
    assert_eq!(
        [desk.read("out/summary.edited-1.csv"), desk.read("out/segments.edited-1.csv")],
        [edited, "mine".into()]
    );
    assert!(!desk.read("out/report.html").contains("chess-"), "the threshold carries on");
}

#[test]
fn a_denied_item_is_known_in_any_spelling() {
    let desk = Desk::new();
    desk.ok("run visits.csv -o out --topics 6");
    desk.write("deny.txt", "RECIPES.example\nhttps://www.sourdough.example/\n");
    let has = |flags: &str| {
        let rows = desk.printed(&format!("recommend out --all {flags}"));
        ["recipes.example", "sourdough.example"].map(|item| rows.iter().any(|row| row["item"] == item))
    };
    assert_eq!([has(""), has("--deny deny.txt")], [[true; 2], [false; 2]]);
}

#[test]
fn a_denied_site_takes_its_pages_with_it_and_a_denied_page_only_itself() {
    let desk = Desk::new();
    let log = desk.read("visits.csv").replace("sourdough.example", "recipes.example/bread");
    desk.write("log.csv", log.replace("curry-house.example", "recipes.example/bread/rye"));
    desk.ok("run log.csv -o out --topics 6 --items-as raw");
    let offered = |denied: &str| {
        desk.write("deny.txt", denied);
        let rows = desk.printed("recommend out --all --deny deny.txt");
        ["", "/bread", "/bread/rye"].map(|page| rows.iter().any(|row| row["item"] == format!("recipes.example{page}")))
    };
    assert_eq!([offered("recipes.example"), offered("recipes.example/bread")], [[false; 3], [true, false, true]]);
}

#[test]
fn a_log_and_its_packed_copy_are_not_counted_twice() {
    let desk = Desk::new();
    desk.write("copy.csv.gz", crate::support::gzip(&desk.read("visits.csv")));
    desk.refused("import visits.csv copy.csv.gz -o data", &["copy.csv.gz", "twice"]);
}

#[test]
fn a_pages_title_labels_no_site() {
    let log = "user,url,title\na,https://one.example/results,Results of Ann\nb,https://two.example/,Two\n";
    crate::support::refused_import(log, "--item-label title", &["may name a person"]);
}

#[test]
fn a_listing_goes_to_a_new_file_only() {
    let desk = Desk::new();
    desk.ok("run visits.csv -o out --topics 6");
    desk.ok("assign out visits.csv -o new.csv");
    assert_eq!(desk.read("new.csv"), desk.ok("assign out visits.csv"));
    desk.refused("assign out visits.csv -o visits.csv", &["visits.csv exists"]);
}
