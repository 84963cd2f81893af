//! Updates whose new visits differ from the model's in scale, or share no item with it.

use crate::support::{Desk, list};

/// Returns a log in which each of `users` visits 5 of the 10 items of one interest.
fn generate_log(users: std::ops::Range<usize>, interest_count: usize, item_prefix: &str, count: &str) -> String {
    let mut log = "user,item,count\n".to_owned();
    for user in users {
        for offset in [0, 1, 3, 4, 8] {
            let item = (user / interest_count + offset) % 10;
            log += &format!("u{user},{item_prefix}{}-{item},{count}\n", user % interest_count);
        }
    }
    log
}

fn create_model(user_count: usize, count: &str) -> Desk {
    let directory = Desk::new();
    directory.write("old.csv", generate_log(0..user_count, 3, "old", count));
    directory.ok("run old.csv -o out --topics 3 --weight count");
    directory
}

fn get_segment_sizes(directory: &Desk) -> Vec<u64> {
    list(&directory.json("show updated")["segments"]).iter().map(|segment| segment["users"].as_u64().unwrap()).collect()
}

#[test]
fn update_without_remaining_topic_is_rejected() {
    for (old_user_count, decay) in [(30, "1"), (300, "0.001")] {
        let directory = create_model(old_user_count, "1");
        directory.write("new.csv", generate_log(0..300, 1, "new", "1"));
        let line = format!("update out new.csv -o updated --decay {decay}");
        directory.refused(&line, &["no segment of out/model persists in the new visits"]);
        assert!(!directory.path("updated").exists());
    }
}

#[test]
fn update_without_common_items_learns_new_interests() {
    let directory = create_model(300, "1");
    directory.write("new.csv", generate_log(0..300, 3, "new", "1"));
    directory.ok("update out new.csv -o updated --decay 0.001");
    assert_eq!(get_segment_sizes(&directory), [100; 3]);
}

#[test]
fn update_with_far_larger_counts_is_rejected() {
    for (old_count, new_count) in [("1e-20", "1"), ("1e-30", "1e18"), ("1", "1e9"), ("1", "1e18")] {
        let directory = create_model(300, old_count);
        directory.write("new.csv", generate_log(300..600, 3, "old", new_count));
        directory.refused("update out new.csv -o updated", &["the counts of the new visits are too large"]);
        assert!(!directory.path("updated").exists());
    }
}

#[test]
fn update_with_extreme_compatible_counts_keeps_segments() {
    for (old_count, new_count) in
        [("1e-30", "1e-30"), ("1e18", "1e18"), ("1e18", "1e-30"), ("1", "1e-20"), ("1", "1000")]
    {
        let directory = create_model(300, old_count);
        directory.write("new.csv", generate_log(300..600, 3, "old", new_count));
        for decay in ["1", "0.001"] {
            directory.ok(&format!("update out new.csv -o updated --decay {decay}"));
            assert_eq!(get_segment_sizes(&directory), [200; 3], "{old_count} then {new_count}, decay {decay}");
        }
    }
}
