use crate::support::{Desk, gzip, list, number};
use crate::weeks::{events, memberships, segments_of, with_weeks};

/// With a model of week 1 in `old`.
fn with_model(weeks: impl IntoIterator<Item = u64>) -> Desk {
    let desk = with_weeks([1].into_iter().chain(weeks));
    desk.ok("run week1.csv -o old --topics 5");
    desk
}

#[test]
fn an_update_keeps_absent_users_adds_new_ones_and_predicts_as_a_fresh_fit_does() {
    let desk = with_model([2, 3]);
    let before = desk.results("old");
    desk.ok("update old week2.csv -o new");
    assert!(desk.results("old") == before && !desk.path("new/.visits").exists());
    assert_eq!(segments_of(&desk, "new"), segments_of(&desk, "old"));
    desk.ok("run week1.csv week2.csv -o all --topics 5");
    desk.ok("export new -o tables");
    let [old, new, all] = ["old", "tables", "all"].map(|folder| desk.rows(&format!("{folder}/segments.csv")));
    assert!(new.iter().map(|row| &row["user"]).eq(all.iter().map(|row| &row["user"])));
    let present = desk.visits("week2.csv");
    assert!(old.iter().zip(&new).all(|(old, new)| present.contains_key(&old["user"]) != (old == new)));

    let scores = desk.json("evaluate old new all --test week3.csv");
    let [old, new, all] = [0, 1, 2].map(|at| scores["models"][at]["test"]["perplexity"].as_f64().unwrap());
    assert!(new < 1.02 * all && new < old, "{old} {new} {all}");
    for (threads, memory) in [(1, 32), (3, 500)] {
        desk.ok(&format!("update old week2.csv -o again --fresh --threads {threads} --memory {memory}MiB"));
        assert!(desk.results("again") == desk.results("new"));
    }
    desk.ok("import week2.csv -o day");
    desk.ok("update old day -o again --fresh");
    assert!(desk.results("again") == desk.results("new"));
}

#[test]
fn a_returning_user_has_its_old_and_new_visits_by_their_weights() {
    let desk = with_weeks([1]);
    let visits = |user: &str, theme: &str, items: u32| {
        (1..=items).map(|item| format!("{user},{theme}-{item}\n")).collect::<String>()
    };
    desk.write("first.csv", desk.read("week1.csv") + &visits("ann", "chess", 12));
    desk.write("next.csv", format!("user,item\n{}{}", visits("ann", "music", 4), visits("bob", "music", 5)));
    desk.ok("run first.csv -o old --topics 5");
    let segments = segments_of(&desk, "old");
    for (decay, chess) in [(1.0, 0.75), (0.25, 3.0 / 7.0)] {
        desk.ok(&format!("update old next.csv -o new --decay {decay}"));
        desk.ok("export new -o tables");
        let rows = desk.rows("tables/profiles.csv");
        let share = |user: &str, theme: &str| {
            number(
                rows.iter().find(|row| row["user"] == user && row["topic"] == segments[theme].0.to_string()).unwrap(),
                "share",
            )
        };
        assert!((share("ann", "chess") - chess).abs() < 0.02 && (share("ann", "music") - (1.0 - chess)).abs() < 0.02);
        assert!(share("bob", "music") > 0.95);
        assert_eq!(segments_of(&desk, "new"), segments);
    }
    desk.refused("update old next.csv -o new --decay 1.5", &["--decay"]);
}

#[test]
fn new_items_join_their_visitors_topics_unless_the_run_kept_their_kind_out() {
    let desk = with_weeks(1..=2);
    let log = desk.read("week2.csv").replace("chess-2\n", "chess-new\n").replace("music-2\n", "music-new\n");
    desk.write("next.csv", log + "person1x,lone-item\n");
    desk.write("categories.csv", "item,category\nmusic-1,Private\nmusic-new,Private\nchess-1,Games\n");
    desk.ok("run week1.csv -o old --topics 5 --categories categories.csv --exclude-category private");
    desk.refused("update old next.csv -o new", &["--categories"]);
    desk.ok("update old next.csv -o new --categories categories.csv");
    desk.ok("export new -o tables");
    let (rows, chess) = (desk.rows("tables/item_profiles.csv"), segments_of(&desk, "new")["chess"].0.to_string());
    assert!(rows.iter().any(|row| row["item"] == "chess-new" && row["topic"] == chess && number(row, "share") > 0.7));
    assert!(rows.iter().all(|row| !["music-1", "music-new", "lone-item"].contains(&&row["item"][..])));
}

#[test]
fn one_users_returns_do_not_make_an_item_common_enough_to_report() {
    let desk = with_weeks([1]);
    desk.ok("run week1.csv -o m0 --topics 5 --preset none");
    for day in 1..8 {
        desk.write("day.csv", format!("user,item,count\nann,private-page,{}\nann,chess-1,1\n", 1000 * day));
        desk.ok(&format!("update m{} day.csv -o m{day}", day - 1));
    }
    assert!(desk.ok("show m7 --top 50").contains("private-page"));
    desk.ok("report m7 -o report.html");
    assert!(!desk.read("report.html").contains("private-page"));
}

#[test]
fn with_decay_an_interest_is_born_and_another_fades_away() {
    let desk = with_model(2..=10);
    let mut found = Vec::new();
    for week in 2..=10 {
        let old = if week == 2 { "old".into() } else { format!("m{}", week - 1) };
        desk.ok(&format!("update {old} week{week}.csv -o m{week} --decay 0.5"));
        found.extend(events(&desk, &old, &format!("m{week}")));
    }
    assert_eq!(found, ["sailing born", "comics died"]);
    let (first, last) = (segments_of(&desk, "old"), segments_of(&desk, "m10"));
    assert!(last.iter().all(|(theme, own)| first.get(theme).map_or(own.0 == 5, |first| first == own)));
    desk.ok("export m10 -o tables");
    assert!(memberships(&desk, "old").keys().all(|user| memberships(&desk, "tables").contains_key(user)));
}

#[test]
fn a_file_that_has_been_learnt_is_refused_in_any_guise() {
    let desk = with_model([2, 3]);
    desk.ok("update old week2.csv -o new");
    desk.write("packed.tsv.gz", gzip(&desk.read("week2.csv").replace(',', "\t")));
    desk.write("grown.csv", desk.read("week1.csv") + "ann,chess-1\n");
    desk.ok("import week2.csv -o day");
    for file in ["week1.csv", "week2.csv", "packed.tsv.gz", "grown.csv", "day"] {
        desk.refused(&format!("update new week3.csv {file} -o next"), &[file, "already learnt"]);
    }
    desk.refused("update new week2.csv --exclude-users person2x,person3x,person9x -o next", &["already learnt"]);
    desk.refused("update new week3.csv -o new", &["would be replaced"]);
    assert!(!desk.path("next").exists());
    desk.ok("update new week2.csv -o next --allow-repeats");
    desk.ok("fit kmeans day -o kmeans");
    desk.refused("update kmeans week3.csv -o next", &["--previous"]);
}

#[test]
fn new_baskets_are_new_users() {
    let desk = Desk::new();
    let baskets =
        |lines: u32| (0..lines).map(|line| format!("a{0} b{0} c{0} d{1}\n", line % 2, line % 7)).collect::<String>();
    desk.write("old.txt", baskets(100));
    desk.write("new.txt", baskets(30));
    desk.ok("run old.txt -o old --format baskets --topics 2");
    let done = desk.json("update old new.txt -o new --format baskets");
    assert!(
        done["users"] == 130
            && done["changes"]["users"]["joined"] == 30
            && list(&done["changes"]["segments"]).len() == 2
    );
    desk.ok("show new --user 129");
}
