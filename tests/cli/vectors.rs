//! TF-IDF, LSA and PCA.

use std::collections::HashMap;

use crate::contract::planted;
use crate::support::{Desk, fixture, list};

#[test]
fn tfidf_follows_its_formula_in_the_export_in_show_and_in_a_model() {
    let desk = Desk::new();
    desk.write("log.csv", "user,item,count\nann,all,1\nann,tea,3\nann,=jam,4\nbob,all,2\nbob,tea,2\ncy,all,5\n");
    desk.ok("import log.csv -o data");
    desk.ok("export data -o e --weight TFIDF");
    let weights: Vec<f64> = desk.rows("e/events.csv").iter().map(|row| row["weight"].parse().unwrap()).collect();
    let (tea, jam) = (1.5f64.ln(), 3f64.ln());
    let expected = [0.0, 3.0 / 8.0 * tea, 0.5 * jam, 0.0, 0.5 * tea, 0.0];
    assert!(weights.len() == 6 && weights.iter().zip(expected).all(|(own, expected)| (own - expected).abs() < 1e-7));

    let shown = desk.json("show data --user ann --top 2");
    assert_eq!(
        list(&shown["items"]).iter().map(|own| own["item"].as_str().unwrap()).collect::<Vec<_>>(),
        ["=jam", "tea"]
    );
    assert!(shown["items"][1]["visitors"] == 2 && desk.ok("show data --user ann").contains("0.5493"));
    desk.refused("show data --user dee", &["no user \"dee\""]);
    desk.refused("show data", &["--user"]);

    desk.ok("fit lsa data -o lsa --weight tfidf");
    desk.ok("export lsa -o e --format npy");
    assert_eq!(desk.array("e/idf.npy").1, [0.0, tea as f32, jam as f32]);
    desk.refused("export lsa -o e --weight tfidf", &["is a model"]);
    desk.refused("fit plsa data -o m --weight tfidf", &["log, count or binary"]);
}

#[test]
fn vectors_are_shown_and_exported_in_every_format() {
    let desk = planted();
    desk.ok("import log.csv -o data");
    for (method, strong) in [("lsa", 5), ("pca", 4)] {
        let fit = desk.json(&format!("fit {method} data -o m --dimensions 7"));
        let shares: Vec<_> = list(&fit["explained"]).iter().map(|own| own.as_f64().unwrap()).collect();
        assert!(shares[strong - 1] > 5.0 * shares[strong] && shares.iter().sum::<f64>() < 1.0, "{fit}");
        let first = &desk.json("show m")["dimensions"][0];
        let interests: Vec<_> = list(&first["high"]).iter().map(|own| &own["item"].as_str().unwrap()[..2]).collect();
        assert!(interests == [interests[0]; 5] && desk.ok("show m").contains("7 dimensions"), "{first}");

        ["csv", "parquet", "npy"]
            .into_iter()
            .for_each(|format| _ = desk.ok(&format!("export m -o e --format {format}")));
        let ((shape, by_user), rows) = (desk.array("e/user_vectors.npy"), desk.rows("e/user_vectors.csv"));
        assert_eq!(
            [shape, desk.array("e/item_vectors.npy").0, desk.array("e/singular_values.npy").0],
            [vec![602, 7], vec![61, 7], vec![7]]
        );
        assert!(rows.iter().zip(by_user.chunks(7)).all(|(row, vector)| row["d6"].parse() == Ok(vector[6])));
        assert_eq!(desk.json("show m --user u3")["vector"][2].as_f64(), Some(by_user[3 * 7 + 2].into()));
        assert!(desk.rows("e/item_vectors.csv")[0]["item"].starts_with("'="));
        assert_eq!(desk.json("evaluate m --test log.csv")["models"][0]["dimensions"], 7);
        desk.refused("show m --segment 0", &["no segments", "--vectors m"]);
        desk.refused(&format!("fit {method} data -o m --dimensions 62"), &["at most 61 dimensions"]);
        assert_eq!(desk.json(&format!("fit {method} data -o m"))["dimensions"], 61);
    }
}

#[test]
fn everyone_gets_the_vector_of_its_known_items() {
    let desk = planted();
    desk.ok("run log.csv -o out --topics 2");
    let vectors = |flags: &str| {
        desk.ok(&format!("fit pca out/reduced -o m --dimensions 5 --weight tfidf {flags}"));
        desk.ok("export m -o e");
        desk.rows("e/user_vectors.csv").into_iter().map(|row| (row["user"].clone(), row)).collect::<HashMap<_, _>>()
    };
    let (fitted, all) = (vectors(""), vectors("--everyone out/dataset"));
    assert!(fitted.len() == 599 && all.len() == 602 && fitted.iter().all(|(user, row)| all[user] == *row));
    assert_eq!(all["idle"]["d0"], all["loner"]["d0"]);
}

#[test]
fn a_test_dataset_is_known_without_its_hidden_marker() {
    let (desk, stored) = (Desk::new(), fixture("format-1"));
    let mut command = desk.command("evaluate");
    assert!(
        command.arg(stored.join("model")).arg("--test").arg(stored.join("dataset")).output().unwrap().status.success()
    );
}
