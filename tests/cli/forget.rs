use crate::support::{Desk, list, shape};
use crate::weeks::{memberships, with_weeks};

const GONE: [&str; 3] = ["person2x", "person33x", "person500x"];

fn holds(desk: &Desk, folder: &str, name: &str) -> bool {
    let mut files =
        std::fs::read_dir(desk.path(folder)).unwrap().map(|entry| std::fs::read(entry.unwrap().path()).unwrap());
    files.any(|bytes| bytes.windows(name.len()).any(|own| own == name.as_bytes()))
}

/// With week 1 as `data`, in which each of those users also has a page of its own.
fn with_data() -> Desk {
    let desk = with_weeks(1..=2);
    let pages: String =
        GONE.iter().map(|user| format!("{user},chess-1\n{user},chess-2\n{user},/people/{user}\n")).collect();
    desk.write("log.csv", desk.read("week1.csv") + &pages);
    desk.write("gone.txt", GONE.join("\n"));
    desk.ok("import log.csv -o data");
    desk
}

#[test]
fn a_datasets_copy_is_that_of_the_log_without_those_users() {
    let desk = with_data();
    let before = desk.results("data");
    assert_eq!(desk.json("forget data --users gone.txt -o copy")["forgotten"], 3);
    assert!(GONE.iter().all(|name| holds(&desk, "data", name) && !holds(&desk, "copy", name)));
    assert!(desk.results("data") == before);
    assert_eq!(shape(&desk.json("import log.csv -o other --exclude-users gone.txt")), shape(&desk.json("stats copy")));
    let [copy, other] = ["copy", "other"].map(|name| {
        desk.ok(&format!("export {name} -o cells"));
        desk.read("cells/events.csv").lines().map(String::from).collect::<std::collections::BTreeSet<_>>()
    });
    assert!(copy == other);
    desk.ok("import week2.csv -o next");
    assert!(desk.ok("merge copy next -o sum").contains("3 users have been forgotten"));
}

#[test]
fn every_kind_of_model_loses_those_users_and_nothing_else() {
    let desk = with_data();
    desk.ok("reduce data -o reduced");
    let friends: String =
        desk.visits("log.csv").keys().map(|user| format!("{user},{}\n", GONE[user.len() % 2])).collect();
    desk.write("friends.csv", format!("user,invited_by\n{friends}"));
    for method in [
        "plsa --subtopics --topics 3",
        "clope",
        "kmeans --clusters 5",
        "kmeans --of items --clusters 6",
        "lsa --dimensions 4",
        "kmeans --vectors lsa --clusters 5",
        "recommender",
    ] {
        let name = method.split(' ').next().unwrap();
        desk.ok(&format!("fit {method} reduced --everyone data -o {name}"));
        let has_segments = !["lsa", "recommender"].contains(&name);
        has_segments.then(|| desk.ok(&format!("label {name} --attributes friends.csv")));
        desk.ok(&format!("forget {name} --users gone.txt -o copy"));
        assert!(GONE.iter().all(|user| holds(&desk, name, user) && !holds(&desk, "copy", user)), "{method}");
        desk.ok("verify copy");

        let history = if ["clope", "recommender"].contains(&name) { "" } else { "--history data" };
        let answers = |model: &str| desk.ok(&format!("recommend {model} --user person34x --user person800x {history}"));
        assert_eq!(answers("copy"), answers(name), "{method}");
        if has_segments {
            let [mut old, new] = [name, "copy"].map(|model| {
                desk.ok(&format!("export {model} -o tables"));
                ["segments", "profiles"].map(|table| desk.rows(&format!("tables/{table}.csv")))
            });
            old.iter_mut().for_each(|rows| rows.retain(|row| !GONE.contains(&&row["user"][..])));
            assert!(old == new, "{method}");
            for segment in list(&desk.json("show copy")["segments"]) {
                let id = segment["segment"].to_string();
                assert_eq!(segment["users"], memberships(&desk, "tables").values().filter(|own| **own == id).count());
            }
        }
    }
    desk.ok("forget plsa --users gone.txt -o copy");
    desk.ok("update copy week2.csv -o next");
    desk.ok("fit plsa reduced --everyone data -o copy --topics 3 --passes 20");
}

#[test]
fn the_list_may_be_saved_in_any_usual_way() {
    let desk = with_data();
    desk.ok("forget data --users gone.txt -o expected");
    for text in [
        "\u{feff}User ID\r\n\r\n person2x \r\nPERSON33X\r\n\"person500x\"\r\n",
        "Erasure requests\ndate;user\n2026-01-01;person2x\n2026-01-02;person33x\n2026-01-02;person500x\n",
        "person2x,person33x,person500x",
        "person2x\nperson33x\nperson33x\nperson500x # by letter\n",
    ] {
        desk.write("list.csv", text);
        assert_eq!(desk.json("forget data --users list.csv -o copy")["unfound_lines"], serde_json::json!([]), "{text}");
        assert!(desk.results("copy") == desk.results("expected"), "{text}");
    }
    desk.write("list.csv", "person2x\nperson\n");
    assert!(
        desk.ok("forget data --users list.csv -o copy").contains("Forgot 1 user.")
            && desk.json("forget data --users list.csv -o copy")["unfound_lines"][0] == 2
    );
    desk.write("list.csv", "\n");
    desk.refused("forget data --users list.csv -o copy", &["names no user"]);
    desk.refused("forget data --users gone.txt -o data", &["would be replaced"]);
}

#[test]
fn the_numbers_in_a_lists_other_columns_are_not_taken_for_users() {
    let desk = Desk::new();
    desk.write("log.csv", (0..400).fold(String::from("user,item\n"), |log, user| log + &format!("{user},page\n")));
    desk.ok("import log.csv -o data");
    for text in [
        ",0\n0,300\n1,301\n",
        "id,user_id,date\n1,300,2026-01-01\n2,301,2026-01-02\n",
        "user,orders\n300,5\n301,7\n",
        "user_id,order_id\n300,5\n301,7\n",
        "ticket,user\n1,300\n2,301\n",
        "email,id\na@b.example,300\nc@b.example,301\n",
        "300,5\n301,7\n",
    ] {
        desk.write("list.csv", text);
        assert_eq!(desk.json("forget data --users list.csv -o copy")["unfound_lines"], serde_json::json!([]), "{text}");
        desk.ok("import log.csv --exclude-users list.csv -o without");
        for folder in ["copy", "without"] {
            desk.ok(&format!("export {folder} -o rows"));
            let left = desk.rows("rows/events.csv").into_iter().map(|row| row["user"].parse::<u32>().unwrap());
            assert!(left.eq((0..300).chain(302..400)), "{text}");
        }
    }
    assert!(desk.notes("forget data --users list.csv -o copy").contains("its first column is read"));
}

#[test]
fn real_ids_are_found_among_pseudonyms_only_with_the_key() {
    let desk = with_data();
    desk.write("key", "0123456789abcdef");
    desk.write("other", "fedcba9876543210");
    desk.ok("import log.csv -o hidden --pseudonymise key");
    desk.refused("forget hidden --users gone.txt -o copy", &["gone.txt:1", "--pseudonymise"]);
    desk.refused("forget hidden --users gone.txt -o copy --pseudonymise other", &["another key"]);
    assert_eq!(desk.json("forget hidden --users gone.txt -o copy --pseudonymise key")["forgotten"], 3);
    assert!(!holds(&desk, "copy", "/people/"));
}

#[test]
fn a_cluster_of_only_forgotten_users_is_not_left_behind() {
    let desk = with_data();
    desk.write("loner.csv", desk.read("log.csv") + "loner,secret-1\nloner,secret-2\n");
    desk.ok("run loner.csv -o out --method clope --repulsion 1.5 --preset none");
    desk.write("list.txt", "loner\n");
    desk.refused("forget out --users list.txt -o copy --keep-items", &["only listed users", "--previous"]);
}

#[test]
fn a_model_that_may_name_a_forgotten_users_own_page_is_copied_only_if_asked() {
    let desk = with_data();
    desk.ok("fit plsa data -o whole --topics 3");
    desk.refused("forget whole --users gone.txt -o copy", &["with one visitor", "--keep-items"]);
    assert!(!desk.path("copy").exists());
    desk.ok("forget whole --users gone.txt -o copy --keep-items");
    assert!(holds(&desk, "copy", "/people/person2x"));
}
