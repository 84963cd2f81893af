//! k-means, DBSCAN and affinity propagation.

use std::collections::{HashMap, HashSet};

use crate::contract::planted;
use crate::support::{Desk, list};

#[test]
fn every_method_finds_the_planted_interests_in_every_kind_of_vector() {
    let desk = planted();
    desk.ok("run log.csv -o out --topics 5");
    desk.ok("fit lsa out/reduced --everyone out -o lsa --dimensions 5");
    desk.ok("fit pca out/reduced --everyone out -o pca --dimensions 4");
    for method in ["kmeans --clusters 5", "dbscan --radius 0.3", "affinity"] {
        for flags in [
            "--vectors lsa",
            "--vectors pca",
            "--vectors out",
            "--vectors lsa --of items",
            "--vectors out --of items",
            "",
        ] {
            let line = format!("fit {method} out/reduced --everyone out -o m {flags}");
            let (clusters, judged) =
                (desk.json(&line)["clusters"].take(), desk.json("evaluate m --classes classes.csv"));
            let classes = &judged["models"][0]["classes"];
            assert!(classes["purity"] == 1.0 && classes["users"].as_u64() > Some(590), "{line}: {classes}");
            assert!(clusters == 5 || flags.is_empty(), "{line}: {clusters}");
            assert_eq!(desk.json("show m --user idle")["reason"], "no visits");
            assert_eq!(desk.json("show m --user loner")["reason"], "no item that the model knows");
            desk.ok("show m --segment 0");
            let expected = desk.results("m");
            desk.ok(&format!("{line} --fresh --threads 5 --memory 40MiB --checkpoint-every 0s"));
            assert!(desk.results("m") == expected && desk.notes(&line).contains("up to date"), "{line}");
        }
    }
}

/// Users on a line, as one item's counts.
fn on_a_line(places: &[f32]) -> Desk {
    let (desk, rows) = (Desk::new(), places.iter().enumerate().map(|(user, place)| format!("u{user},x,{place}\n")));
    desk.write("log.csv", "user,item,count\n".to_owned() + &rows.collect::<String>());
    desk.ok("import log.csv -o data");
    desk
}

fn segments(desk: &Desk) -> String {
    desk.ok("export m -o e");
    desk.rows("e/segments.csv").iter().map(|row| row["segment"].chars().next().unwrap_or('-')).collect()
}

#[test]
fn dbscan_counts_equal_points_and_gives_a_border_to_the_first_cluster() {
    let desk = on_a_line(&[1.0, 1.0, 1.5, 2.0, 2.9, 3.8, 4.3, 4.7, 4.7, 9.0, 20.0, 20.0, 20.0, 20.0]);
    let fit = "fit dbscan data -o m --metric euclidean --weight count --min-points 4";
    assert_eq!(desk.json(&format!("{fit} --radius 1.05"))["noise"], 1);
    assert_eq!(segments(&desk), "000001111-2222");
    assert_eq!(desk.rows("e/segments.csv")[9]["reason"], "too few others like it");
    assert_eq!(desk.json(fit)["clusters"], 3);
    desk.refused("fit dbscan data -o m --metric euclidean --weight count --radius 0.1", &["raise --radius"]);
    desk.refused("fit dbscan data -o m --min-points 15", &["14 users"]);
}

#[test]
fn a_lower_preference_gives_affinity_fewer_clusters() {
    let desk = on_a_line(&[1.0, 1.1, 1.3, 1.4, 3.0, 3.2, 3.3, 50.0, 50.5]);
    for (preference, expected) in [(-1.0, "000011122"), (-100.0, "000000011")] {
        let fit =
            desk.json(&format!("fit affinity data -o m --metric euclidean --weight count --preference {preference}"));
        assert!(fit["converged"] == true && segments(&desk) == expected, "{fit}");
    }
}

#[test]
fn equal_rows_hold_one_cluster_and_give_no_nan() {
    let desk = on_a_line(&[1.0, 2.0, 2.0, 3.0, 3.0, 3.0]);
    desk.refused("fit kmeans data -o m --clusters 2", &["1 different user can hold at most 1 cluster"]);
    desk.refused("fit kmeans data -o m --clusters 9000 --metric euclidean --weight count", &["at most 3 clusters"]);
    assert_eq!(desk.json("fit kmeans data -o m --metric euclidean --weight count")["inertia"], 0.0);
    for method in ["kmeans", "kmeans --metric spherical --of items", "dbscan", "affinity"] {
        assert_eq!(desk.json(&format!("fit {method} data -o m"))["clusters"], 1);
        assert_eq!(segments(&desk), "000000");
        desk.ok("export m -o arrays --format npy");
        assert!(desk.results("e").values().all(|file| !String::from_utf8_lossy(file).contains("NaN")));
        assert!(desk.array("arrays/topic_given_user.npy").1.iter().all(|&share| share == 1.0));
    }
}

#[test]
fn narrow_clusters_are_those_that_pass_all_three_thresholds() {
    let desk = Desk::new();
    desk.ok("run visits.csv -o out --method KMeans --of items --clusters 30 --preset none");
    let clusters: HashMap<_, _> = desk
        .rows("out/item_clusters.csv")
        .into_iter()
        .map(|row| (row["item"].clone(), row["segment"].clone()))
        .collect();
    let mut visitors = HashMap::<_, HashMap<_, HashSet<_>>>::new();
    for row in desk.rows("visits.csv") {
        visitors
            .entry(clusters[&row["item"]].clone())
            .or_default()
            .entry(row["item"].clone())
            .or_default()
            .insert(row["user"].clone());
    }
    let figures = |segment: &String| {
        let own = visitors[segment].values();
        (own.clone().map(HashSet::len).max().unwrap(), own.flatten().collect::<HashSet<_>>().len())
    };
    let (top, all) = figures(&"9".into());
    let mut sizes = HashSet::new();
    for (percent, least_top, least_all) in
        [(10, 10, 15), (85, 0, 0), (0, top, 0), (0, top + 1, 0), (0, 0, all), (0, 0, all + 1)]
    {
        let passes = |(top, all): (usize, usize)| 100 * top >= percent * all && top >= least_top && all >= least_all;
        let expected: HashSet<_> = visitors.keys().filter(|segment| passes(figures(segment))).cloned().collect();
        let flags =
            format!("--min-top-percent {percent} --min-top-visitors {least_top} --min-cluster-visitors {least_all}");
        let shown = desk.json(&format!("show out --narrow {flags}"));
        assert_eq!(
            list(&shown["segments"]).iter().map(|own| own["segment"].to_string()).collect::<HashSet<_>>(),
            expected
        );
        desk.ok(&format!("export out -o e {flags}"));
        assert_eq!(
            desk.rows("e/narrow_clusters.csv").iter().map(|row| row["segment"].clone()).collect::<HashSet<_>>(),
            expected
        );
        assert!(
            desk.rows("e/summary.csv").iter().all(|row| (row["narrow"] == "1") == expected.contains(&row["segment"]))
        );
        sizes.insert(expected.len());
    }
    assert!(sizes.len() > 3);
    desk.ok("export out -o e --format parquet");
    desk.ok("run visits.csv -o out --method kmeans");
    assert!(!desk.path("out/item_clusters.csv").exists());
    desk.refused("show out --narrow", &["--of items"]);
}

#[test]
fn flags_and_models_that_do_not_fit_are_refused() {
    let desk = planted();
    desk.ok("run log.csv -o out --method kmeans");
    desk.ok("fit lsa out/reduced -o lsa --dimensions 5");
    desk.refused("fit kmeans out -o m --vectors lsa", &["lacks 3 of the users", "--everyone"]);
    desk.refused("fit kmeans out/reduced -o lsa --vectors lsa", &["would be replaced"]);
    desk.refused("fit dbscan out -o m --vectors out", &["lsa, pca or plsa"]);
    desk.refused("fit kmeans out -o m --vectors lsa --weight log", &["--weight"]);
    desk.refused("run log.csv -o m --method kmeans --topics 3", &["--clusters"]);
    desk.refused("run log.csv -o m --metric euclidean", &["--method kmeans"]);
    desk.refused("fit affinity out -o m --damping 1", &["--damping"]);
    desk.refused("fit dbscan out -o m --radius nan", &["--radius"]);
    assert!(!desk.path("m").exists());
    desk.ok("verify lsa");
}

#[test]
fn a_far_point_leaves_the_inertia_exact_and_points_that_rounding_joins_are_refused() {
    let desk = on_a_line(&[1e6, 1.0, 2.0, 3.0, 6.0]);
    assert_eq!(desk.json("fit kmeans data -o m --metric euclidean --weight count --clusters 2")["inertia"], 14.0);
    let desk = on_a_line(&[1e4, 10_001.0, 10_003.0, 10_007.0, 10_008.0]);
    desk.refused("fit kmeans data -o m --metric euclidean --weight count --clusters 2", &["fit pca"]);
    desk.ok("fit pca data -o pca --weight count");
    let inertia = desk.json("fit kmeans data -o m --metric euclidean --vectors pca --clusters 2")["inertia"].as_f64();
    assert!((inertia.unwrap() - 31.0 / 6.0).abs() < 1e-2);
    on_a_line(&[1e-30, 3e-30]).refused("fit affinity data -o m --metric euclidean --weight count", &["too short"]);
}

#[test]
fn a_vector_of_zeros_is_like_no_other() {
    let desk = Desk::new();
    desk.write("log.csv", "user,item\na,home\nb,home\nc,home\nd,home\nd,x\ne,home\ne,x\nf,home\nf,y\ng,home\ng,y\n");
    desk.ok("import log.csv -o data");
    desk.ok("fit dbscan data -o m --radius 0.9 --min-points 2");
    assert_eq!(segments(&desk), "0001122");
    desk.write("log.csv", "user,item\na,x\na,y\nb,x\nb,y\nc,x\nd,p\ne,q\n");
    desk.ok("import log.csv -o data");
    desk.ok("fit lsa data -o lsa --dimensions 1");
    desk.ok("fit kmeans data -o m --vectors lsa");
    assert_eq!(segments(&desk), "000--");
}
