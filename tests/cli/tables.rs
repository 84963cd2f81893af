//! The same table, saved in many ways, gives the same dataset.

use std::io::Read;

use crate::support::{Desk, events, events_of, fixture, gzip, shape};

const CLEAN: &str = "user,item,count\nann,a.example,2\n007,b é,1\n7,a.example,1.5\nann,b é,1000\nann,a.example,1\n";
const EVENTS: &str = "ann,a.example,3\nann,b é,1000\n007,b é,1\n7,a.example,1.5\n";

fn all(mut stream: impl Read) -> Vec<u8> {
    let mut bytes = Vec::new();
    stream.read_to_end(&mut bytes).unwrap();
    bytes
}

#[test]
fn a_table_as_people_save_it_reads_like_the_clean_one() {
    let body = CLEAN.split_once('\n').unwrap().1;
    let each_line = |change: fn(&str) -> String| CLEAN.lines().map(change).collect::<String>();
    let variants = [
        CLEAN.to_owned(),
        CLEAN.trim_end().to_owned(),
        CLEAN.replace(',', "\t"),
        CLEAN.replace(',', "|"),
        CLEAN.replace(',', ";").replace("1.5", "1,5").replace("1000", "1.000"),
        CLEAN.replace("1000", "\"1,000\""),
        CLEAN.replace('\n', "\r\n"),
        CLEAN.replace('\n', "\r"),
        CLEAN.replace('\n', "\n\n,,\n  \n"),
        CLEAN.replace('\n', ",,\n"),
        CLEAN.replace(',', " , "),
        format!("\u{feff}{CLEAN}"),
        format!("Visits, May 2026\nExported by the shop\n\n{CLEAN}"),
        format!("sep=,\n{CLEAN}"),
        body.to_owned(),
        body.replace(',', "::").replace('\n', "::1769853600\n"),
        body.lines().map(|line| format!("31.01.2026 10:00\t{}\n", line.replace(',', "\t"))).collect(),
        CLEAN.replace("b é", "\"b é\"").replace(',', "   "),
        CLEAN.replace('é', "e\u{301}"),
        format!("{CLEAN}Total,,1005.5\n"),
        format!("User ID,Product,Quantity\n{body}"),
        format!("kunde,seite,anzahl\n{body}"),
        CLEAN.replace("7,a", "user,item,count\n7,a"),
        each_line(|line| format!("\"{}\"\n", line.replace(',', "\",\""))),
        each_line(|line| line.split(',').rev().collect::<Vec<_>>().join(",") + "\n"),
        each_line(|line| format!("\"a note,\nin \"\"two\"\" lines\",{line}\n")),
    ];
    for variant in variants {
        assert_eq!(events(&variant, ""), EVENTS, "{variant:?}");
    }
}

#[test]
fn packed_and_encoded_files_read_like_the_clean_one() {
    let utf16: Vec<u8> = format!("\u{feff}{CLEAN}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for content in [
        gzip(CLEAN),
        [gzip(&CLEAN[..20]), gzip(&CLEAN[20..])].concat(),
        zstd::encode_all(CLEAN.as_bytes(), 3).unwrap(),
        [&CLEAN[..20], &CLEAN[20..]]
            .map(|part| all(bzip2::read::BzEncoder::new(part.as_bytes(), Default::default())))
            .concat(),
        [&CLEAN[..20], &CLEAN[20..]].map(|part| all(liblzma::read::XzEncoder::new(part.as_bytes(), 6))).concat(),
        utf16,
    ] {
        assert_eq!(events(content, ""), EVENTS);
    }
    assert_eq!(events(encoding_rs::WINDOWS_1252.encode(CLEAN).0, "--encoding latin1"), EVENTS);
    assert_eq!(events(CLEAN, "--compress"), EVENTS);
}

#[test]
fn several_files_and_standard_input_read_as_one_log() {
    let desk = Desk::new();
    desk.write("first.csv", "user,item,count\nann,a.example,2\n007,b é,1\n");
    desk.write("second.tsv", "count\titem\tuser\n1.5\ta.example\t7\n1000\tb é\tann\n");
    let output = desk.run_with_stdin("import first.csv second.tsv - -o data", &gzip("user,item\nann,a.example\n"));
    assert!(output.status.success(), "{output:?}");
    desk.ok("export data -o e");
    assert!(desk.read("e/events.csv").ends_with(&format!("count\n{EVENTS}")));
}

#[test]
fn columns_are_chosen_by_name_or_position() {
    let log = "when,who,Page Seen,n\n1,ann,a,5\n2,ann,a,5\n";
    assert_eq!(events(log, "--user who --item page_seen"), "ann,a,10\n");
    assert_eq!(events(log, "--user 2 --item 3 --count none"), "ann,a,2\n");
}

#[test]
fn lists_give_a_user_for_each_line() {
    let expected = "0,b,1\n0,a,2\n1,b,1\n";
    for baskets in ["a b a \nb\n", "a  b a\r\n\r\nb", "a\tb\ta\nb\n", "a,b, a\nb,\n"] {
        assert_eq!(events(baskets, "--format baskets"), expected, "{baskets:?}");
    }
    assert_eq!(
        events("whole milk,eggs\nwhole milk,tea\n", "--format baskets"),
        "0,whole milk,1\n0,eggs,1\n1,whole milk,1\n1,tea,1\n"
    );
    for adjacency in ["0 a b\n1 b\n0 a\n", "0\ta b a\n1\tb\n"] {
        assert_eq!(events(adjacency, "--format adjacency"), expected, "{adjacency:?}");
    }
}

#[test]
fn scipy_matrices_keep_their_empty_rows_and_columns() {
    let desk = Desk::new();
    for layout in ["csr", "csc", "coo"] {
        std::fs::copy(fixture(&format!("matrix-{layout}.npz")), desk.path("matrix.npz")).unwrap();
        assert_eq!(shape(&desk.json("import matrix.npz -o data")), [4, 5, 5]);
        assert_eq!(events_of(&desk, "matrix.npz"), "0,3,2\n0,0,1\n2,3,4\n2,1,3\n3,4,5\n", "{layout}");
    }
    desk.ok("export data -o e --format npy");
    assert_eq!(desk.read("e/items.csv"), "item\n3\n0\n1\n4\n2\n");
    desk.ok("import e/matrix.npz -o again");
    assert_eq!(desk.part("again", "cells").file_name(), desk.part("data", "cells").file_name());
}

#[test]
fn every_row_is_used_or_counted_under_a_reason() {
    let desk = Desk::new();
    desk.write("log.csv", "A title\nuser,item,count\na,x,1\nNULL,x,1\n,x,1\nb,-,1\nc,x,0\nc,x,-2\nd,x,many\ntorn\n");
    let summary = desk.json("import log.csv -o data --skip-bad-rows");
    let reasons =
        serde_json::json!({"no_user": 2, "no_item": 1, "count_not_positive": 2, "above_header": 1, "malformed": 2});
    assert_eq!(summary["rows"], serde_json::json!({"read": 9, "used": 1, "left_out": reasons}));
    assert_eq!(shape(&summary), [3, 1, 1]);
}
