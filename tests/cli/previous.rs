//! Ids and names that stay, and `diff`.

use std::collections::BTreeSet;

use crate::support::{Desk, list, number};
use crate::weeks::{BIRTH, DEATH, events, memberships, segments_of, with_weeks, with_weeks_for};

const METHODS: [&str; 3] = ["--topics 5", "--method kmeans --clusters 5", "--method clope --clusters 5"];

#[test]
fn over_ten_weeks_one_interest_is_born_and_one_dies_and_no_other_id_or_name_changes() {
    for flags in METHODS {
        let desk = with_weeks_for(flags, 1..=10);
        desk.ok(&format!("run week1.csv -o out {flags}"));
        let mut expected = segments_of(&desk, "out");
        for week in 2..=10 {
            assert!(desk.notes(&format!("run week{week}.csv -o out")).contains("--fresh starts anew"));
            let (found, event) = (segments_of(&desk, "out"), events(&desk, "out/previous", "out"));
            match week {
                BIRTH => assert!(event == ["sailing born"] && found["sailing"].0 == 5, "{flags}: {event:?}"),
                DEATH => assert_eq!(event, ["comics died"], "{flags}"),
                _ => assert!(event.is_empty(), "{flags}, week {week}: {event:?}"),
            }
            expected.extend((week == BIRTH).then(|| ("sailing".into(), found["sailing"].clone())));
            expected.retain(|theme, _| theme != "comics" || week < DEATH);
            assert_eq!(found, expected, "{flags}, week {week}");
        }
        // The interest comes back, and its id does not.
        desk.ok("run week5.csv -o again --previous out");
        assert_eq!(segments_of(&desk, "again")["comics"].0, 6, "{flags}");
    }
}

/// Week 1 in `old`, and in `new` a week that has the birth and the death.
fn with_a_gap_in_the_ids(flags: &str) -> Desk {
    let desk = with_weeks_for(flags, [1, 8]);
    desk.ok(&format!("run week1.csv -o old {flags}"));
    desk.ok(&format!("run week8.csv -o new --previous old {flags}"));
    desk
}

#[test]
fn the_changes_are_those_between_the_two_tables_of_segments() {
    for flags in METHODS {
        let desk = with_a_gap_in_the_ids(flags);
        let [old, new] = ["old", "new"].map(|folder| memberships(&desk, folder));
        let row =
            |user: &String| [Some(user), old.get(user), new.get(user)].map(|own| own.cloned().unwrap_or_default());
        let all: BTreeSet<_> = old.keys().chain(new.keys()).map(row).collect();
        let expected: Vec<_> = all.iter().filter(|row| row[1] != row[2]).cloned().collect();
        let mut found: Vec<_> =
            desk.rows("new/changes.csv").iter().map(|row| ["user", "old", "new"].map(|key| row[key].clone())).collect();
        found.sort();
        assert_eq!(found, expected);
        assert_eq!(desk.ok("diff old new --users"), desk.read("new/changes.csv"));

        let changes = desk.json("diff old new");
        let users = |key: &str| changes["users"][key].as_u64().unwrap() as usize;
        assert_eq!(users("stayed"), all.iter().filter(|row| row[1] == row[2] && !row[1].is_empty()).count());
        assert_eq!(users("moved") + users("joined") + users("left"), expected.len());
        for flow in list(&changes["flows"]) {
            let ends = ["from", "to"].map(|key| flow[key].as_u64().map_or(String::new(), |id| id.to_string()));
            assert_eq!(flow["users"], expected.iter().filter(|row| row[1..] == ends).count());
        }
        assert_eq!(events(&desk, "old", "new"), ["sailing born", "comics died"], "{flags}");
        assert!(
            desk.read("new/report.html").contains("What changed")
                && !desk.read("old/report.html").contains("What changed")
        );
    }
}

#[test]
fn every_command_goes_by_ids_that_have_a_gap() {
    for flags in METHODS {
        let desk = with_a_gap_in_the_ids(flags);
        let (retired, segments) = (segments_of(&desk, "old")["comics"].0, segments_of(&desk, "new"));
        let (ids, stored): (BTreeSet<_>, _) = (segments.values().map(|own| own.0).collect(), memberships(&desk, "new"));
        assert_eq!(ids, (0..6).filter(|&id| id != retired).collect());
        desk.refused(&format!("show new --segment {retired}"), &["retired"]);
        assert!(desk.ok("show new --segment 5").contains("sailing"));
        assert!(desk.printed("audience new --segment 5 --top 20").iter().all(|row| stored[&row["user"]] == "5"));
        let assigned = desk.printed("assign new week8.csv");
        assert!(20 * assigned.iter().filter(|row| stored[&row["user"]] != row["segment"]).count() < assigned.len());

        desk.ok("export new -o arrays --format npy");
        let columns: Vec<_> = desk.rows("arrays/columns.csv").iter().map(|row| number(row, "segment") as u64).collect();
        assert_eq!(columns, Vec::from_iter(ids));
        for (user, profile) in desk.named_rows("arrays", "topic_given_user", "user") {
            let column = columns.iter().position(|id| id.to_string() == stored[&user]);
            assert!(column.is_none_or(|column| profile.iter().all(|&share| share <= profile[column])));
        }
        desk.ok("export new -o tables");
        assert!(
            desk.rows("tables/item_profiles.csv").iter().any(|row| row["item"] == "sailing-1" && row["topic"] == "5")
        );

        let flagged: String =
            stored.iter().map(|(user, id)| format!("{user},{}\n", u8::from(id == "5") * 100)).collect();
        desk.write("spend.csv", format!("user,spend\n{flagged}"));
        desk.write("names.csv", "5,Sailors\n");
        desk.ok("label new --attributes spend.csv --names names.csv");
        assert!(
            desk.rows("new/segment_attributes.csv")
                .iter()
                .all(|row| (row["segment"] == "5") == (number(row, "mean") > 50.0))
        );
        assert_eq!(segments_of(&desk, "new")["sailing"].1, "Sailors");
        desk.ok("map new --items -o map.svg");
    }
}

#[test]
fn names_that_were_given_or_labelled_carry_on_and_can_be_taken_away() {
    let desk = with_weeks(1..=3);
    desk.write("categories.csv", "item,category\ncooking-1,Food\ncooking-2,Food\ncooking-3,Food\ncooking-4,Food\n");
    desk.ok("run week1.csv -o out --topics 5 --categories categories.csv");
    let id = segments_of(&desk, "out")["chess"].0;
    desk.write("names.csv", format!("{id},Grandmasters\n"));
    desk.ok("label out --names names.csv");
    let expected = segments_of(&desk, "out");
    assert_eq!((&expected["chess"].1[..], &expected["cooking"].1[..]), ("Grandmasters", "Food"));
    for line in ["run week2.csv -o out", "run week3.csv -o out --categories categories.csv"] {
        desk.ok(line);
        assert_eq!(segments_of(&desk, "out"), expected);
        assert!(expected.values().all(|own| desk.read("out/report.html").contains(&own.1)));
    }
    desk.write("names.csv", format!("{id},\n"));
    desk.ok("label out --names names.csv");
    assert!(segments_of(&desk, "out")["chess"].1.starts_with("chess-"));
    desk.ok("report out -o strict.html --min-visitors 100000");
    assert!(!["chess-", "music-", "Food"].iter().any(|name| desk.read("strict.html").contains(name)));
}

#[test]
fn a_folder_carries_on_only_from_new_input_and_the_same_command_changes_nothing() {
    let desk = with_weeks(1..=2);
    desk.ok("run week1.csv -o out --topics 3");
    for flags in ["--topics 4", "--topics 5 --items-as raw", "--topics 5"] {
        desk.ok(&format!("run week1.csv -o out {flags}"));
        assert!(!desk.path("out/changes.csv").exists() && !desk.path("out/previous").exists());
    }
    let first = desk.results("out/model");
    desk.ok("run week2.csv -o out");
    assert_eq!(desk.results("out/previous"), first);
    let second = desk.results("out");
    desk.write("copy.csv", desk.read("week2.csv"));
    for line in ["week2.csv", "copy.csv", "week2.csv --previous out", "week2.csv --previous out/previous --fresh"] {
        desk.ok(&format!("run {line} -o out"));
        assert!(desk.results("out") == second, "{line}");
    }
    desk.ok("run week2.csv -o out --fresh --topics 5");
    desk.ok("run week2.csv -o other --topics 5");
    assert!(desk.results("out") == desk.results("other"));

    desk.ok("fit plsa other/reduced -o out/previous --topics 2");
    desk.refused("run week1.csv -o out", &["previous", "move or rename"]);
    desk.refused("fit plsa other/reduced -o out/model --previous out", &["would be replaced"]);
    desk.refused("fit lsa other/reduced -o lsa --previous out", &["has none"]);
}

#[test]
fn another_number_of_segments_or_another_method_keeps_the_ids_that_it_can() {
    let desk = with_weeks(1..=2);
    desk.ok("run week1.csv -o old --topics 5");
    desk.ok("run week2.csv -o more --previous old --topics 6");
    let changes = desk.json("diff old more");
    let new: Vec<_> = list(&changes["segments"]).iter().filter(|own| own["event"] != "kept").collect();
    assert!(new.len() == 1 && new[0]["new"]["segment"] == 5, "{changes}");
    desk.ok("run week2.csv -o fewer --previous old --topics 4");
    assert_eq!(events(&desk, "old", "fewer").iter().map(|own| own.contains("merged")).collect::<Vec<_>>(), [true]);
    for flags in ["--method kmeans", "--method kmeans --of items"] {
        desk.ok(&format!("run week2.csv -o hard --previous old --fresh {flags}"));
        let is_kept = |own: &&serde_json::Value| {
            own["old"]["name"] == own["new"]["name"] && own["old"]["segment"] == own["new"]["segment"]
        };
        assert!(list(&desk.json("diff old hard")["segments"]).iter().filter(is_kept).count() >= 4, "{flags}");
    }
    desk.ok("run week1.csv -o hard");
    assert!(events(&desk, "hard/previous", "hard").is_empty() && desk.path("hard/item_clusters.csv").exists());
}

#[test]
fn a_log_that_was_cut_short_or_a_name_for_a_dead_segment_does_not_break_the_weekly_job() {
    let desk = with_weeks([1, 8]);
    desk.ok("run week1.csv -o out --topics 5");
    let (before, table) = (segments_of(&desk, "out"), desk.read("out/segments.csv"));
    desk.write("stump.csv", desk.read("week8.csv").split_inclusive('\n').take(30).collect::<String>());
    desk.refused("run stump.csv -o out", &["too few", "--previous", "--fresh"]);
    assert_eq!(desk.read("out/segments.csv"), table);

    desk.write("names.csv", format!("{},Readers\n{},Cooks\n", before["comics"].0, before["cooking"].0));
    assert!(desk.notes("run week8.csv -o out --names names.csv").contains("retired"));
    assert_eq!(segments_of(&desk, "out")["cooking"], (before["cooking"].0, "Cooks".into()));
    desk.ok("run stump.csv -o out --previous out");
}

#[test]
fn a_segment_that_gains_new_items_has_drifted() {
    let desk = with_weeks([1]);
    desk.ok("run week1.csv -o old --topics 5");
    desk.write("later.csv", desk.read("week1.csv").replace("chess-1", "checkers-1"));
    desk.ok("run later.csv -o new --previous old");
    for change in list(&desk.json("diff old new")["segments"]) {
        let is_chess = change["old"]["name"].as_str().unwrap().contains("chess");
        assert_eq!(change["drift"].as_f64().unwrap() > 0.1, is_chess, "{change}");
    }
}

#[test]
fn no_clope_cluster_swallows_the_others_from_a_previous_models_start() {
    let desk = with_weeks(1..=2);
    let first = desk.json("run week1.csv -o out --method clope --clusters 12")["fit"].take();
    let second = desk.json("run week2.csv -o out");
    assert_eq!(
        list(&second["changes"]["segments"]).iter().filter(|own| own["event"] == "kept").count(),
        first["segments"]
    );
    assert!(
        second["fit"]["repulsion"].as_f64() > first["repulsion"].as_f64() && list(&second["fit"]["trials"]).is_empty()
    );
}

#[test]
fn diff_matches_models_that_know_nothing_of_each_other() {
    let desk = with_weeks([1, 2, 8]);
    desk.ok("run week1.csv -o a --topics 5");
    desk.ok("run week2.csv -o b --method kmeans --clusters 5");
    desk.ok("run week8.csv -o c --topics 5");
    let [a, b] = ["a", "b"].map(|folder| segments_of(&desk, folder));
    for change in list(&desk.json("diff a b")["segments"]) {
        let theme = crate::support::theme(change["old"]["name"].as_str().unwrap());
        assert!(change["old"]["segment"] == a[theme].0 && change["new"]["segment"] == b[theme].0, "{change}");
        let [old, new] = ["old", "new"].map(|key| change[key]["users"].as_f64().unwrap());
        assert!((change["growth"].as_f64().unwrap() - (new / old - 1.0)).abs() < 1e-12);
    }
    assert_eq!(events(&desk, "a", "c"), ["sailing born", "comics died"]);
    assert!(list(&desk.json("diff a a")["segments"]).iter().all(|own| own["drift"].as_f64().unwrap() < 1e-3));
    assert_eq!(desk.ok("diff a a --users"), "user,old,new\n");
    desk.ok("fit lsa a -o lsa --dimensions 3");
    desk.refused("diff a lsa", &["no segments"]);
}

#[test]
fn unrelated_data_gets_new_ids_and_its_own_number_of_segments() {
    let desk = with_weeks([1]);
    desk.write("other.csv", desk.read("week1.csv").replace('-', "+"));
    desk.ok("run week1.csv -o out --topics 2");
    assert!(desk.notes("run other.csv -o out").contains("nothing in common"));
    let ids: BTreeSet<_> = memberships(&desk, "out").into_values().filter_map(|id| id.parse::<u32>().ok()).collect();
    assert!(ids.len() > 2 && ids.first() == Some(&2), "{ids:?}");
}

#[test]
fn other_cleaning_is_refused_by_its_flag_and_harms_nothing() {
    let desk = with_weeks(1..=2);
    desk.write("key", "0123456789abcdef");
    desk.ok("run week1.csv -o out --topics 5 --exclude-users person7x");
    desk.ok("import week1.csv -o day");
    let before = desk.results("out");
    for flags in ["--pseudonymise key", "--items-as raw", "--keep-robots", "--aggregate max", "--exclude-items chess-1"]
    {
        let flag = flags.split(' ').next().unwrap();
        desk.refused(&format!("run week2.csv -o out {flags}"), &[flag, "--fresh"]);
        desk.refused(&format!("run week2.csv -o new --previous out {flags}"), &[flag]);
        desk.refused(&format!("update out week2.csv -o new {flags}"), &[flag]);
        desk.ok(&format!("run week2.csv -o other --fresh --topics 5 {flags}"));
        desk.refused("merge day other/dataset -o new", &[flag]);
        desk.refused("diff out other", &[flag]);
        desk.refused("fit plsa other/reduced -o new --previous out", &[flag]);
    }
    desk.refused("run week2.csv -o out", &["--exclude-users"]);
    assert!(desk.results("out") == before && !desk.path("new").exists());

    desk.ok("run week2.csv -o out --exclude-items chess-1 --despite-cleaning");
    let ids = |model: &str| segments_of(&desk, model).into_values().map(|own| own.0).collect::<Vec<_>>();
    assert_eq!(ids("out"), ids("out/previous"));
    let has_it = |file: &str| desk.read(file).split([',', '"', '<', '>', ' ']).any(|word| word == "chess-1");
    assert!(!has_it("out/segments.csv") && !has_it("out/report.html"));
}
