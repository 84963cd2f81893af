//! The privacy policy: each command inherits it, and no output names what it keeps out.

use std::path::PathBuf;

use crate::support::{Desk, events, left_out};
use crate::weeks::{segments_of, with_weeks};

/// A user of weeks 1 to 3, whose profile page many others visit.
const USER: &str = "person34x";
const NO_CHESS: &str = "--categories games.csv --exclude-category games";
const NO_FILES: [PathBuf; 0] = [];

fn create_directory() -> Desk {
    let directory = with_weeks(1..=3);
    for week in 1..=3 {
        let name = format!("week{week}.csv");
        let mut log = directory.read(&name) + &format!("{USER},chess-1\n{USER},chess-2\n");
        // Only the users of one interest visit it, and often, so that it names their segment.
        for user in (4..900).step_by(6) {
            log += &format!("person{user}x,chess-/people/{USER}\n").repeat(9);
        }
        directory.write(&name, log);
    }
    directory.write(
        "games.csv",
        (1..=40).fold("item,category\n".to_owned(), |rows, item| rows + &format!("chess-{item},Games\n")),
    );
    directory.write("erasure.txt", format!("{USER}\n"));
    directory.write("key", "0123456789abcdef");
    directory
}

fn read_report_threshold(directory: &Desk, name: &str) -> u32 {
    let report = directory.read(name);
    report.split_once("fewer than ").unwrap().1.split(' ').next().unwrap().parse().unwrap()
}

#[test]
fn a_newly_excluded_user_is_in_no_file_of_a_run_and_the_segments_keep_their_ids() {
    let directory = create_directory();
    directory.ok("run week1.csv -o out --topics 5");
    directory.copy_visible_files("out", "old");
    let old_segments = segments_of(&directory, "out");
    assert!(old_segments["chess"].1.contains(USER));
    for line in ["run week2.csv -o out", "run week2.csv -o new --previous old"] {
        assert!(!directory.ok(&format!("{line} --exclude-users erasure.txt")).contains(USER));
    }
    for (previous, run) in [("out/previous", "out"), ("old", "new")] {
        assert_eq!(directory.find_files_containing(run, USER), NO_FILES);
        let changes = directory.read(&format!("{run}/changes.csv"));
        assert!(changes.lines().any(|line| line.ends_with(',')), "the users who left are listed");
        assert_eq!(directory.ok(&format!("diff {previous} {run} --users")), changes);
        assert!(!directory.ok(&format!("diff {run} {previous} --users")).contains(USER));
        let segments = segments_of(&directory, run);
        assert_eq!((segments["chess"].0, &segments["music"]), (old_segments["chess"].0, &old_segments["music"]));
    }
    let expected = directory.results("out");
    directory.ok("run week2.csv -o out --exclude-users erasure.txt");
    assert!(directory.results("out") == expected);
}

#[test]
fn names_given_this_week_survive_its_repetition_with_a_new_exclusion() {
    let directory = create_directory();
    directory.write("names.csv", "0,First\n");
    for line in ["run week1.csv -o out --topics 5", "run week2.csv -o out", "label out --names names.csv"] {
        directory.ok(line);
    }
    directory.ok("run week2.csv -o out --exclude-users erasure.txt");
    assert!(segments_of(&directory, "out").values().any(|(id, name)| *id == 0 && name == "First"));
    assert_eq!(directory.find_files_containing("out", USER), NO_FILES);
}

#[test]
fn update_removes_an_excluded_user_from_the_model() {
    let directory = create_directory();
    directory.ok("run week1.csv -o out --topics 5");
    directory.ok("import week2.csv -o unfiltered");
    directory.ok("import week2.csv -o filtered --exclude-users erasure.txt");
    let user_count = directory.json("update out week2.csv -o everyone")["users"].as_u64().unwrap();
    directory.refused("update out filtered -o updated", &["--exclude-users"]);
    for input in ["week2.csv", "unfiltered", "filtered"] {
        let result = directory.json(&format!("update out {input} -o updated --exclude-users erasure.txt"));
        assert_eq!(result["users"], user_count - 1, "{input}");
        assert_eq!(directory.find_files_containing("updated", USER), NO_FILES);
        assert!(!directory.ok("diff out updated --users").contains(USER));
        directory.refused("update updated week3.csv -o next", &["--exclude-users"]);
    }
}

#[test]
fn an_empty_file_does_not_replace_a_list_of_excluded_users() {
    let directory = create_directory();
    directory.write("empty.txt", "");
    directory.ok("import week2.csv -o later --exclude-users empty.txt");
    directory.ok("run week1.csv -o out --topics 5 --exclude-users erasure.txt");
    for input in ["week2.csv", "later"] {
        for line in
            [format!("assign out {input}"), format!("update out {input} -o model"), format!("run {input} -o out")]
        {
            directory.refused(&format!("{line} --exclude-users empty.txt"), &["--exclude-users"]);
        }
    }
}

#[test]
fn a_dataset_is_held_to_a_models_filters_like_a_log() {
    let directory = create_directory();
    directory.ok("import week1.csv -o unfiltered");
    directory.ok("import week2.csv -o later");
    for (flag, value) in [("--exclude-users", "erasure.txt"), ("--where", "item!=chess-1")] {
        directory.ok(&format!("run week1.csv -o out --topics 5 --fresh {flag} {value}"));
        for line in [
            "assign out unfiltered",
            "recommend out --new unfiltered",
            "recommend out --all --history unfiltered",
            "similar out --all users --by cosine --history unfiltered",
            "evaluate out --test later",
            "evaluate out --test week2.csv --like later",
            "fit plsa out/reduced --everyone unfiltered -o model",
            "fit plsa later --previous out -o model",
            "update out later -o model",
            "run later -o out",
            "merge out/dataset later -o sum",
            "merge later out/dataset -o sum",
        ] {
            directory.refused(line, &[flag]);
        }
        assert!(directory.ok(&format!("assign out unfiltered {flag}=")).contains(USER));
    }
    assert!(!directory.ok("assign out unfiltered --where= --exclude-users erasure.txt").contains(&format!("\n{USER}")));
    directory.ok("run unfiltered later -o both --topics 5 --exclude-users erasure.txt");
    assert_eq!(directory.find_files_containing("both", USER), NO_FILES);
    directory.refused("run unfiltered later -o both --topics 5", &["--exclude-users"]);
}

#[test]
fn expand_with_another_reference_needs_the_models_filters() {
    let directory = Desk::new();
    directory.write("searches.csv", std::fs::read(crate::support::fixture("searches.csv")).unwrap());
    directory.ok("import searches.csv -o plain");
    for flags in ["--exclude-users nobody", "--exclude-items nothing"] {
        directory.ok(&format!("run searches.csv -o out --method clope --repulsion 1.5 --fresh {flags}"));
        directory.refused("expand out --pages searches.csv --like plain", &[flags.split(' ').next().unwrap()]);
        directory.ok(&format!("expand out --pages searches.csv --like plain {flags}"));
    }
}

#[test]
fn a_run_on_datasets_without_a_list_names_no_user_who_may_be_excluded() {
    let directory = create_directory();
    directory.ok("run week1.csv -o out --topics 5");
    directory.ok("import week2.csv -o day");
    directory.ok("forget day --users erasure.txt -o forgotten");
    directory.ok("import week2.csv -o filtered --exclude-users erasure.txt");
    directory.copy_visible_files("out", "other");
    for (dataset, run) in [("forgotten", "out"), ("filtered", "other")] {
        let left_count = directory.json(&format!("run {dataset} -o {run}"))["changes"]["users"]["left"].as_u64();
        assert!(left_count > Some(100));
        assert_eq!(directory.find_files_containing(run, USER), NO_FILES);
        assert!(!directory.read(&format!("{run}/changes.csv")).contains("removed"));
    }
    directory.ok("import week1.csv -o old_day");
    directory.refused("merge old_day filtered -o sum", &["old_day", "forget"]);
    directory.ok("forget old_day --users erasure.txt -o old_forgotten");
    directory.ok("merge old_forgotten filtered -o sum");
}

#[test]
fn min_visitors_is_inherited_by_every_derived_artifact() {
    let directory = create_directory();
    directory.ok("run week1.csv -o out --topics 5 --min-visitors 80");
    for line in [
        "forget out/model --users erasure.txt -o forgotten",
        "run week2.csv -o after_forget --previous forgotten --exclude-users erasure.txt",
        "update out week2.csv -o updated",
        "fit kmeans out --clusters 5 -o clusters",
        "import week2.csv --like out -o like",
        "import week3.csv -o plain",
        "merge plain like -o merged",
        "run merged -o of_merged --topics 5",
        "fit plsa plain --previous out -o successor",
    ] {
        directory.ok(line);
    }
    directory.copy_visible_files("out/model", "copy");
    for model in ["forgotten", "after_forget", "updated", "clusters", "of_merged", "successor", "copy"] {
        directory.ok(&format!("report {model} -o report.html"));
        assert_eq!(read_report_threshold(&directory, "report.html"), 80, "{model}");
    }
    directory.ok("stats like --html stats.html");
    assert_eq!(read_report_threshold(&directory, "stats.html"), 80);
    directory.ok("run week2.csv -o out --min-visitors 20");
    directory.ok("run week3.csv -o out");
    assert_eq!(read_report_threshold(&directory, "out/report.html"), 20);
}

#[test]
fn an_excluded_category_is_named_by_no_command_even_without_the_reduced_dataset() {
    let directory = create_directory();
    directory.ok(&format!("run week1.csv -o out --topics 4 {NO_CHESS}"));
    directory.copy_visible_files("out/dataset", "copy");
    directory.ok("import week2.csv --like out -o like");
    for line in ["stats out", "stats out/dataset"] {
        let text = directory.ok(line);
        assert!(text.contains("portal-1") && !text.contains("chess-1"), "{line}");
    }
    for dataset in ["out/dataset", "copy", "like"] {
        for command in
            ["fit recommender -o model", "reduce -o data", "export -o tables", "similar --all", "run -o other"]
        {
            directory.refused(&command.replacen(" -", &format!(" {dataset} -"), 1), &["--exclude-category games"]);
        }
    }
    directory.refused("stats like", &["--exclude-category games"]);
    directory.ok(&format!("run like -o out {NO_CHESS}"));
    std::fs::remove_dir_all(directory.path("out/reduced")).unwrap();
    for line in ["fit recommender out -o model", "stats out", "similar out --all --by cosine"] {
        directory.refused(line, &["out/reduced", "missing"]);
    }
}

#[test]
fn newly_excluded_items_are_not_named_by_the_previous_model() {
    let directory = create_directory();
    directory.ok("run week1.csv -o out --topics 5");
    let old_id = segments_of(&directory, "out")["music"].0;
    assert!(!directory.ok("run week2.csv -o out --exclude-items chess-* --despite-cleaning").contains("chess-"));
    let files = directory.find_files_containing("out", "chess-");
    assert!(files.iter().all(|path| path.to_string_lossy().contains("/excluded-")), "{files:?}");
    assert_eq!(segments_of(&directory, "out")["music"].0, old_id);
}

#[test]
fn forget_removes_an_id_from_items_and_from_segment_names() {
    let directory = create_directory();
    directory.ok("import week1.csv -o data");
    directory.ok("reduce data -o reduced");
    directory.ok("fit lsa reduced -o lsa --dimensions 5");
    directory.ok("run week1.csv -o out --topics 5 --subtopics 2");
    directory.ok("run week2.csv -o out");
    directory.ok("label out --categories games.csv");
    directory.ok("fit kmeans reduced --vectors out/previous --clusters 5 -o clusters");
    for source in ["data", "lsa", "out/previous", "out/model", "clusters"] {
        let copy = format!("copy-{}", source.replace('/', "-"));
        directory.ok(&format!("forget {source} --users erasure.txt -o {copy}"));
        assert_eq!(directory.find_files_containing(&copy, USER), NO_FILES, "{source}");
        directory.ok(&format!("verify {copy}"));
        directory.ok(&format!("forget {source} --users erasure.txt -o {copy} --keep-items"));
        assert_ne!(directory.find_files_containing(&copy, &format!("/people/{USER}")), NO_FILES, "{source}");
    }
}

#[test]
fn a_pseudonymised_run_stores_no_clear_id() {
    let directory = create_directory();
    directory.ok("run week1.csv -o out --topics 5");
    let mut log = directory.read("week2.csv");
    for user in 0..300 {
        log += &format!("person{user}x,/account/Person{user}X/settings\nperson{user}x,/mail/someone%40mail.example\n");
    }
    directory.write("week2.csv", log);
    let line = "run week2.csv -o out --pseudonymise key --despite-cleaning";
    directory.ok(line);
    for text in ["person", "Person", "mail.example"] {
        let mut files = directory.find_files_containing("out", text);
        // The report's own text has the word.
        files.retain(|path| !path.ends_with("report.html") || directory.read("out/report.html").contains(USER));
        assert_eq!(files, NO_FILES, "{text}");
    }
    let expected = directory.results("out");
    directory.ok(line);
    assert!(directory.results("out") == expected);
}

#[test]
fn an_id_inside_an_item_becomes_the_users_pseudonym_whoever_visits_it() {
    let directory = Desk::new();
    directory.write("key", "0123456789abcdef");
    let log = "user,item,title\n\
               ann,/blog/ann,By ann\nbob7,/blog/ann,By ann\n\
               17,/order/17,\n17,/users/18,\n18,/product/17,\n18,18,\n";
    directory.write("log.csv", log);
    for memory in ["32MiB", "1GiB"] {
        let flags = format!("log.csv --pseudonymise key --items-as raw --item-label title --fresh --memory {memory}");
        let events = crate::support::events_of(&directory, &flags);
        let mut users: Vec<_> = events.lines().map(|row| &row[..32]).collect();
        users.dedup();
        let [ann, bob, first, second] = users[..] else { panic!("{events}") };
        let expected = format!(
            "{ann},/blog/{ann},1\n{bob},/blog/{ann},1\n{first},/order/{first},1\n{first},/users/{second},1\n\
             {second},/product/17,1\n{second},18,1\n"
        );
        assert_eq!(events, expected);
        assert!(directory.read("e/items.csv").contains(&format!("/blog/{ann},By {ann}\n")));
    }
}

#[test]
fn an_excluded_ip_address_is_recognised_in_every_spelling() {
    let log = "user,url\n192.0.2.7,/a\n::ffff:192.0.2.5,/a\n192.0.2.6:5555,/a\n[2001:DB8::1]:80,/a\n198.51.100.1,/a\n";
    assert_eq!(left_out(log, "--exclude-users 192.0.2.0/24")["excluded_user"], 3);
    assert_eq!(events(log, "--exclude-users 192.0.2.7,192.0.2.5,192.0.2.6,2001:db8:0::1"), "198.51.100.1,/a,1\n");
}

#[test]
fn the_report_shows_no_email_or_ip_address() {
    let directory = with_weeks(1..=2);
    let rename_items = |log: String| log.replace("chess-", "/to/ann@mail.example/").replace("music-", "/ip/192.0.2.");
    directory.write("week1.csv", rename_items(directory.read("week1.csv")).replace("comics-", "/to/bob@mail.example/"));
    directory.write("week2.csv", rename_items(directory.read("week2.csv")).replace("comics-", "gone-"));
    let rows = (0..900).map(|user| format!("person{user}x,agent{}@shop.example\n", user % 6));
    directory.write("agents.csv", "user,agent\n".to_owned() + &rows.collect::<String>());
    directory.ok("run week1.csv -o out --topics 5 --items-as raw");
    directory.ok("run week2.csv -o out --items-as raw --attributes agents.csv");
    directory.ok("stats out --html stats.html");
    for name in ["out/report.html", "stats.html"] {
        let page = directory.read(name);
        assert!(page.contains("/to/[e-mail]/1") && page.contains("/ip/[IP address]"), "{name}");
        assert!(!["@mail", "@shop", "192.0.2."].iter().any(|address| page.contains(address)), "{name}");
    }
    assert!(directory.read("out/topics.csv").contains("/to/ann@mail.example/1"));
}
