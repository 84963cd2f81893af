//! What the rows of a log mean: which are taken, what their items are, and what is kept out.

use std::fmt::Write;

use serde_json::json;

use crate::support::{Desk, events, events_of, left_out, list, refused_import};

#[test]
fn urls_of_many_sites_are_domains_and_those_of_one_are_paths() {
    let log = "user,url\nann,HTTPS://ann:secret@News.BBC.co.uk:443/A?key=secret#top\nann,http://10.0.0.1:81\nann,www.xn--mnchen-3ya.de/b\nann,about:blank\n";
    for (flags, items) in [
        ("", "bbc.co.uk 10.0.0.1 münchen.de"),
        ("--items-as host", "news.bbc.co.uk 10.0.0.1 www.münchen.de"),
        ("--items-as path", "/A / /b"),
        ("--items-as url", "https://news.bbc.co.uk/A http://10.0.0.1:81/ www.münchen.de/b"),
        ("--items-as url --keep-query", "https://news.bbc.co.uk/A?key=secret http://10.0.0.1:81/ www.münchen.de/b"),
    ] {
        assert_eq!(events(log, flags), items.split(' ').map(|item| format!("ann,{item},1\n")).collect::<String>());
        assert_eq!(left_out(log, flags), json!({"not_on_the_web": 1}));
    }
    assert!(events(log, "--items-as raw").contains("ann:secret@News"));
    let one_site = "user,url,status\nann,https://www.a.example/x?y,200\nann,http://a.example/x,200\nann,https://a.example/s.css,200\nann,https://a.example/z,500\n";
    assert_eq!(events(one_site, ""), "ann,/x,2\n");
    assert_eq!(events("/a /b.js /c?d\n/e.png\n", "--format baskets"), "0,/a,1\n0,/c,1\n");
    assert_eq!(
        events("user,host,path\nann,a.example,/x\nann,www.b.example,/x\n", ""),
        "ann,a.example,1\nann,b.example,1\n"
    );
    assert_eq!(
        events("user,item\nann,tea\nann,milk\nann,https://ann:secret@a.example/?key\n", ""),
        "ann,tea,1\nann,milk,1\nann,https://a.example/,1\n"
    );
}

#[test]
fn a_log_that_only_begins_with_one_site_is_read_again() {
    let (desk, mut log) = (Desk::new(), String::from("user,url\n"));
    (0..6000).for_each(|row| writeln!(log, "ann,https://site-{}.example/{row}", row / 3000).unwrap());
    assert_eq!(events(&log, "--checkpoint-every 0s"), "ann,site-0.example,3000\nann,site-1.example,3000\n");
    let piped = desk.run_with_stdin("import - -o data", log.as_bytes());
    assert!(
        piped.status.code() == Some(2) && String::from_utf8_lossy(&piped.stderr).contains("--items-as domain or path")
    );
}

#[test]
fn a_user_column_may_fall_back_and_is_never_a_marker() {
    let log = "user_id,anonymous_id,item\n,a1,x\nNULL,a2,x\nann,a3,x\nundefined,None,x\n";
    refused_import(log, "", &["75.0% of the first rows", "--user user_id,anonymous_id"]);
    refused_import(log.replace("NULL", "0"), "", &["--missing 0"]);
    assert_eq!(events(log, "--user user_id,anonymous_id"), "a1,x,1\na2,x,1\nann,x,1\n");
    assert_eq!(left_out(log, "--user 2 --missing a1"), json!({"no_user": 2}));
}

const SHOP: &str = "time,user,item,event,quantity\n\
    2026-03-02 10:00,ann,tea,View,4\n2026-03-01 10:00,ann,tea,purchase,2\n2026-03-03 10:00,ann,tea,return,-1\n\
    2026-03-02 23:59,bob,tea,purchase,0.3\n2026-03-04 00:00,bob,tea,return,-0.1\n,bob,tea,return,-0.2\n";

#[test]
fn rows_are_chosen_and_weighed() {
    for (flags, expected) in [
        ("--where event=purchase,VIEW", "ann,tea,6\nbob,tea,0.3\n"),
        ("--where event=purchase --where event=view --where user!=bob", "ann,tea,6\n"),
        ("--where Event!=view,user=ann", "ann,tea,2\n"),
        ("--event-weight event:purchase=10,view=0", "ann,tea,20\nbob,tea,3\n"),
        ("--since 2026-03-02 --until 2026-03-02", "ann,tea,4\nbob,tea,0.3\n"),
        ("--until 2026-03-02T11:00+01:00", "ann,tea,2\n"),
        ("--since 1772445601", "bob,tea,0.3\n"),
        ("--aggregate net", "ann,tea,5\n"),
        ("--aggregate max", "ann,tea,4\nbob,tea,0.3\n"),
        ("--aggregate mean", "ann,tea,3\nbob,tea,0.3\n"),
        ("--aggregate last", "ann,tea,4\nbob,tea,0.3\n"),
    ] {
        assert_eq!(events(SHOP, flags), expected, "{flags}");
    }
    assert_eq!(events("user,item,rating\nann,tea,4\nann,tea,2\n", "--aggregate last"), "ann,tea,2\n");
    assert_eq!(
        events("date,time,user,item\n2026-03-01,9:00,ann,a\n2026-03-01,13:00,ann,b\n", "--since 2026-03-01T12:00"),
        "ann,b,1\n"
    );
    assert_eq!(
        left_out(SHOP, "--since 2026-03-02"),
        json!({"count_not_positive": 2, "outside_period": 1, "no_time": 1})
    );

    let desk = Desk::new();
    desk.write("log.csv", SHOP);
    assert_eq!(
        desk.json("import log.csv -o data --aggregate net")["rows"],
        json!({"read": 6, "used": 6, "left_out": {}, "cells_cancelled": 1})
    );
    assert!(desk.notes("import log.csv -o data --event-weight event:purchse=2").contains("no row has \"purchse\""));
    assert!(
        desk.ok("import log.csv -o data")
            .starts_with("50.0% of the log was left out: 6 rows read = 3 used + 3 left out")
    );
}

#[test]
fn a_choice_that_cannot_be_made_is_refused() {
    refused_import(SHOP, "--where kind=view", &["there is no column for --where \"kind\""]);
    refused_import(SHOP, "--where quantity>=2", &["must be COL=VALUE"]);
    refused_import(SHOP, "--event-weight purchase=5", &["must be COL:VALUE=NUMBER"]);
    refused_import(SHOP, "--since soon", &["--since: \"soon\" is not a time"]);
    refused_import(SHOP, "--since 2026-03-02 --until 2026-03-01", &["must be before"]);
    refused_import("user,item\na,b\n", "--since 2026", &["no time column"]);
    refused_import("a b\n", "--format baskets --since 2026", &["--since does not apply"]);
    let slashed = "user,item,date\nann,a,01/02/2026\nann,b,02/01/2026\n";
    refused_import(slashed, "--since 2026-02", &["log.csv:2:", "--date-order"]);
    assert_eq!(events(slashed, "--since 2026-02 --date-order dmy"), "ann,a,1\n");
}

fn holds(desk: &Desk, folder: &str, text: &str) -> bool {
    desk.results(folder).values().any(|bytes| memchr::memmem::find(bytes, text.as_bytes()).is_some())
}

#[test]
fn what_is_excluded_is_in_no_file() {
    let desk = Desk::new();
    let visits = [
        "Opted@out.example,https://a.example/",
        "ann,https://m.clinic.example/x",
        "ann,https://big-casino.example/",
        "ann,https://a.example/",
        "ann,https://a.example/account/1",
        "bob,https://b.example/",
    ];
    desk.write("log.csv", format!("user,url\n{}\n", visits.join("\n")));
    for (users, items) in [
        ("opted@OUT.example\n", "clinic.example\n*casino*\n/account/*\n"),
        (
            "\u{feff}Opt-outs\r\ndate;Customer ID\r\n2026;Opted@out.example\r\n",
            "# sites\nhttps://www.Clinic.example/\n\nre:casino|gambling\na.example/account/1",
        ),
        ("opted@out.example # asked in May", "0.0.0.0 clinic.example\n.big-casino.example # games\n/%61ccount/1/"),
        ("nobody, opted@out.example", "domain,why\nclinic.example,health\nbig-casino.example,\n^/account,"),
    ] {
        desk.write("users.txt", users);
        desk.write("items.txt", items);
        assert_eq!(
            events_of(&desk, "log.csv --exclude-users users.txt --exclude-items items.txt"),
            "ann,a.example,1\nbob,b.example,1\n"
        );
        assert!(!holds(&desk, "data", "pted@") && !holds(&desk, "e", "clinic"));
    }
    assert_eq!(events_of(&desk, "log.csv --exclude-users *@* --exclude-users ann"), "bob,b.example,1\n");
    let notes = desk.notes("import log.csv -o data --exclude-items clinic.example,b.example --exclude-items casino");
    assert!(notes.contains("\"casino\" matched no row") && notes.matches("matched no row").count() == 1, "{notes}");
    desk.write("users.txt", "ann,customer\nbob,staff\n");
    desk.refused("import log.csv -o data --exclude-users users.txt", &["users.txt:1:", "header"]);
    desk.refused("import log.csv -o data --exclude-users absent.txt", &["absent.txt: there is no such file"]);
    desk.refused("import log.csv -o data --exclude-items re:(", &["no valid pattern"]);
}

#[test]
fn an_exclusion_holds_however_the_log_spells_the_name() {
    for (rows, flags) in [
        ("user,item\n17.0,x\n", "--exclude-users 17"),
        ("user,item\n192.0.2.7,x\n", "--exclude-users 192.0.2.0/24"),
        ("user,item,cookie\nbob,x,k1\n", "--user user,cookie --exclude-users k1"),
        ("user,item,host\nbob,/test,clinic.example\n", "--items-as raw --exclude-items clinic.example"),
        ("user,item\nbob,/%D0%B2/a\n", "--items-as raw --exclude-items /В/*"),
        (
            "user,item\nbob,blob:https://clinic.example/1\nbob,//m.clinic.example/\n",
            "--items-as raw --exclude-items *.clinic.example",
        ),
    ] {
        assert_eq!(events(format!("{rows}ann,/a\n"), flags), "ann,/a,1\n", "{flags}");
    }
    assert_eq!(events("user,item\nann,sftp://ann:secret@Host/A?key\n", ""), "ann,sftp://Host/A,1\n");
}

#[test]
fn a_model_remembers_how_its_log_was_cleaned() {
    let desk = Desk::new();
    let as_urls = |line: &str| line.replacen(',', ",https://www.", 1).replace(".example", ".example/page") + "\n";
    desk.write(
        "urls.csv",
        "user,url,count\n".to_owned() + &desk.read("visits.csv").lines().skip(1).map(as_urls).collect::<String>(),
    );
    desk.ok("run urls.csv -o out --topics 3 --exclude-items recipes.example");
    desk.write(
        "next.csv",
        "user,url\nann,https://sourdough.example/a\nann,https://sourdough.example/b\n".to_owned()
            + &"ann,https://sourdough.example/\n".repeat(30)
            + "ann,https://m.recipes.example/\n",
    );
    assert_eq!(events_of(&desk, "next.csv --like out/model"), "ann,sourdough.example,32\n");
    let test = &desk.json("evaluate out --test urls.csv")["models"][0]["test"];
    desk.ok("run urls.csv -o other --topics 3 --exclude-items sourdough.example");
    assert_eq!(&desk.json("evaluate other out --test urls.csv")["models"][1]["test"], test);
    assert!(test["cells"].as_u64() > Some(3000) && test["unknown_cells"] == 0, "{test}");
}

#[test]
fn a_pseudonym_is_the_hmac_of_the_id() {
    let desk = Desk::new();
    // Test case 1 of RFC 4231.
    desk.write("key", [&[0x0b; 20][..], b"\n"].concat());
    desk.write("log.csv", "user,item\nHi There,a\nNULL,a\nann,b\nHi There,a\n");
    let found = events_of(&desk, "log.csv --pseudonymise key --exclude-users ann --checkpoint-every 0s");
    assert_eq!(found, "b0344c61d8db38535ca8afceaf0bf12b,a,2\n");
    assert!(!holds(&desk, "data", "Hi There"));
    desk.refused("import log.csv -o next --like data", &["pass the same key"]);
    desk.write("key", "another key, long enough");
    desk.refused("import log.csv -o next --like data --pseudonymise key", &["another key"]);
    assert_ne!(events_of(&desk, "log.csv --pseudonymise key --exclude-users ann"), found);
    desk.write("latin.csv", b"user,item\nr\xe9,a\nr\xe8,a\n");
    desk.refused("import latin.csv -o next --pseudonymise key", &["latin.csv:2:", "--encoding"]);
    desk.write("key", "short");
    desk.refused("import log.csv -o next --pseudonymise key", &["16 to 65,536 bytes"]);
}

#[test]
fn labels_are_shown_wherever_a_person_reads_an_item() {
    let (desk, label) = (Desk::new(), |item: &str| format!("=The {}", item.replace(".example", "")));
    let visits = desk.rows("visits.csv");
    let titled: String = visits
        .iter()
        .map(|row| format!("{},{},{},{}\n", row["user"], row["item"], row["count"], label(&row["item"])))
        .collect();
    desk.write("titled.csv", format!("user,item,count,title\n{titled}"));
    let pairs: String = visits.iter().rev().map(|row| format!("{};{}\n", label(&row["item"]), row["item"])).collect();
    desk.write("labels.csv", format!("Our pages\nTitle;Item\nUnvisited;none.example\n{pairs}"));

    let text = desk.ok("run titled.csv -o out --topics 5 --item-label title");
    desk.ok("run visits.csv -o other --topics 5 --item-label labels.csv");
    assert!(desk.results("out") == desk.results("other"));
    for shown in [text, desk.ok("show out --segment 0"), desk.ok("stats out"), desk.read("out/segments.csv")] {
        assert!(shown.contains("=The ") && !shown.contains(".example"), "{shown}");
    }
    assert!(desk.rows("out/topics.csv").iter().all(|row| row["label"] == format!("'{}", label(&row["item"]))));
    let shown = desk.json("show out");
    assert!(
        list(&shown["segments"][0]["items"]).iter().all(|own| own["label"] == label(own["item"].as_str().unwrap()))
    );
    desk.write("films.dat", "1::Heat, or Cold: Part 2::Drama\n");
    desk.write("ratings.dat", "7::1::5::1769853600\n");
    events_of(&desk, "ratings.dat --item-label films.dat");
    assert_eq!(desk.rows("e/items.csv")[0]["label"], "Heat, or Cold: Part 2");
    desk.refused("import visits.csv -o data --item-label absent.csv", &["no column", "nor is there such a file"]);
}
