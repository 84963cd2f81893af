//! Bad input gets exit status 2 and its cause, and leaves nothing that looks finished.

use crate::support::{Desk, fixture, refused_import as refused};

#[test]
fn missing_and_empty_files() {
    Desk::new().refused("run visits.csv absent.csv -o out", &["absent.csv: there is no such file"]);
    Desk::new().refused("run visits.csv ./visits.csv -o out", &["named twice"]);
    refused("", "", &["log.csv: the file is empty"]);
    refused("\n \n", "--format baskets", &["log.csv: the file is empty"]);
    refused("user,item\n", "", &["log.csv: there are no rows"]);
    refused("user,item,count\na,b,0\n", "", &["every row was left out (a count of zero or less: 1)"]);
}

#[test]
fn a_bad_row_is_named_by_its_line() {
    let rows = "user,item,count\n\"two\nlines\",x,1\n".to_owned() + &"ann,site.example,1\n".repeat(60_000);
    for count in ["NaN", "n/a", "inf"] {
        refused(
            format!("{rows}bob,x,{count}\n"),
            "",
            &[&format!("log.csv:60004: the count \"{count}\" is not a number")],
        );
    }
    refused(format!("{rows}bob,x"), "", &["log.csv:60004: the row has 2 fields, and the table has 3"]);
    refused(format!("{rows}bob,x,1,5\n"), "", &["log.csv:60004: the row has 4 fields"]);
    refused(
        format!("{rows}bob,\"x,1\n{}", "c,d,1\n".repeat(90_000)),
        "",
        &["log.csv:60004: a quote opens here and never closes"],
    );
    refused(format!("{rows}bob,\"x,1\ncat,\"y,1\n"), "", &["log.csv:60004: a quote opens here"]);
    refused([rows.as_bytes(), b"bob,caf\xe9,1\n"].concat(), "", &["log.csv:60004:", "is not UTF-8", "--encoding"]);
    refused(format!("{rows}\0\0bob,x,1\n"), "", &["log.csv:60004:", "NUL byte"]);
    refused(format!("{rows}bob,{},1\n", "x".repeat(70_000)), "", &["log.csv:60004:", "65,535 bytes"]);
}

#[test]
fn an_unknown_or_ambiguous_layout_names_the_flag_that_settles_it() {
    refused("user,item\na,b\n", "--item site", &["log.csv:1: there is no column for --item \"site\"", "2 \"item\""]);
    refused("user,item\na,b\n", "--count 3", &["there is no column for --count \"3\""]);
    refused("customer,visitor,item\na,b,c\n", "", &["\"customer\", 2 \"visitor\"", "--user"]);
    refused("1700000000,u1,5\n1700000001,u1,7\n", "", &["--user and --item"]);
    refused("timestamp,event,url\n2026-01-31,view,/a\n", "", &["--user and --item"]);
    for id in ["1.23457E+15", "1.2345678901234568e+18", "9007199254740992.0"] {
        refused(format!("user,item\n{id},a\n"), "", &["has rounded"]);
    }
    refused("/a,u1\n/b,u2\n", "", &["--user and --item"]);
    refused("user,item\na,b\nitem,user\nb,a\n", "", &["log.csv:3:", "another order"]);
    refused("<!DOCTYPE html>\n<p>Not found, sorry</p>", "", &["XML or HTML"]);
    refused(format!("user,item{}\na,b\n", ",x".repeat(10_000)), "", &["10,000 columns"]);
    refused("ann,tea\nbob,milk\n", "", &["--header"]);
    refused("user;item;count\na;b;1,234\n", "", &["log.csv:2:", "--decimal"]);
    refused("1 2 3\n4 5\n", "", &["--format baskets"]);
}

#[test]
fn truncated_archives() {
    let desk = Desk::new();
    for name in ["log.gz", "log.zst"] {
        desk.ok(&format!("generate -o {name} --users 2000"));
        let whole = std::fs::read(desk.path(name)).unwrap();
        for len in [12, whole.len() / 2, whole.len() - 3] {
            refused(&whole[..len], "", &["log.csv", "truncated"]);
        }
    }
    let matrix = std::fs::read(fixture("matrix-csr.npz")).unwrap();
    refused(&matrix[..matrix.len() / 2], "", &["log.csv", "truncated"]);
}

#[test]
fn settings_that_cannot_work() {
    let desk = Desk::new();
    desk.refused("run visits.csv -o out --topics 0", &["--topics is 0"]);
    assert!(!desk.path("out").exists());
    desk.ok("import visits.csv -o data");
    desk.refused("fit plsa data -o out --topics 52", &["at most 51 topics"]);
    desk.refused("fit plsa data -o out --passes 0", &["--passes is 0"]);
    desk.refused(
        "reduce data -o out --preset published --max-item-percent 100 --min-user-items 40",
        &["leaves nothing", "--min-user-items 40"],
    );
    desk.refused("reduce data -o out --min-item-visitors 601", &["leaves nothing", "--min-item-visitors 601"]);
    desk.refused("reduce data -o out --min-visit-percent 99", &["leaves nothing", "--min-visit-percent 99"]);
    desk.refused("reduce data -o out --min-visit-percent 101", &["from 0 to 100"]);
    desk.refused("reduce data -o ./data", &["is the dataset being reduced"]);
    desk.refused("stats data --memory 10MiB", &["--memory 32MiB"]);
    desk.refused("show data", &["data is a dataset, and a model is needed"]);
    desk.refused("stats visits.csv", &["segmill import"]);
    assert!(!desk.path("out").exists());
}
