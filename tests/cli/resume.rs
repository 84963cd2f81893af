//! Stops a fit again and again, at every stage.

use std::path::Path;
use std::sync::Mutex;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use crate::support::Desk;
use segmill::ingest::Input;
use segmill::model::plsa::{self, Algorithm, Init, Settings};
use segmill::model::{self, affinity, kmeans, lsa, points};
use segmill::{Budget, Dataset, Error, Job, Model, Watch, pipeline};

/// Asks for a stop once it has been asked often enough.
#[derive(Default)]
struct Fuse {
    left: AtomicI64,
    notes: Mutex<Vec<String>>,
}

impl Watch for Fuse {
    fn note(&self, text: &str) {
        self.notes.lock().unwrap().push(text.into());
    }

    fn wants_stop(&self) -> bool {
        self.left.fetch_sub(1, Relaxed) <= 0
    }
}

/// Ever longer, as a stage with no checkpoint in it must be got through in one go.
fn patiences() -> impl Iterator<Item = i64> {
    std::iter::successors(Some(0), |patience| Some(patience + 1 + patience / 8))
}

/// Whether the call was interrupted, and did not finish. Any other error fails the test.
fn is_interrupted<T>(result: Result<T, Error>) -> bool {
    match result {
        Ok(_) => false,
        Err(Error::Interrupted) => true,
        Err(error) => panic!("{error}"),
    }
}

#[test]
fn a_fit_that_is_stopped_anywhere_goes_on_to_the_same_bytes() {
    let desk = Desk::new();
    desk.ok("generate -o log.csv --users 4500 --items 300 --topics 6 --visits 20");
    desk.ok("import log.csv -o data");
    let dataset = Dataset::open(&desk.path("data")).unwrap();
    let cases = [
        Settings::default(),
        Settings { topics: Some(2), subtopics: Some(3), restarts: 2, ..Settings::default() },
        Settings { topics: Some(4), init: Some(Init::Random), restarts: 2, ..Settings::default() },
        Settings { topics: Some(4), algorithm: Algorithm::Symmetric, passes: Some(3), ..Settings::default() },
    ];
    for settings in cases {
        let fuse = Fuse::default();
        let fit = |out: &str, patience: i64| {
            fuse.left.store(patience, Relaxed);
            model::fit(
                &dataset,
                None,
                &desk.path(out),
                &model::Settings::Plsa(settings.clone()),
                &Job::new(Budget::new(64 << 20)?, &fuse),
            )
        };
        fit("whole", i64::MAX).unwrap();
        let stops = patiences().take_while(|&patience| is_interrupted(fit("stopped", patience)));
        assert!(stops.count() > 3 && desk.results("stopped") == desk.results("whole"), "{settings:?}");
        let said = |phrase: &str| fuse.notes.lock().unwrap().iter().any(|note| note.starts_with(phrase));
        assert!(said("Resuming the fit") && said("Resuming the trials") == (settings.algorithm == Algorithm::Auto));
    }
}

#[test]
fn so_do_the_fits_of_vectors_and_points() {
    let desk = Desk::new();
    desk.ok("generate -o log.csv --users 4500 --items 300 --topics 6 --visits 20");
    desk.ok("import log.csv -o data");
    desk.ok("fit lsa data -o lsa --dimensions 6");
    desk.ok("import visits.csv -o few");
    let [all, few] = ["data", "few"].map(|name| Dataset::open(&desk.path(name)).unwrap());
    let points = points::Settings { vectors: Some(desk.path("lsa")), ..Default::default() };
    let graph = model::GraphSettings { points: points.clone(), ..Default::default() };
    let kmeans = kmeans::Settings { clusters: Some(5), restarts: 3, passes: Some(6), ..Default::default() };
    let cases = [
        model::Settings::Recommender(Default::default()),
        model::Settings::Pca(lsa::Settings { dimensions: Some(6), ..Default::default() }),
        model::Settings::Kmeans(kmeans::Settings { batch_size: Some(2000), ..kmeans.clone() }),
        model::Settings::Kmeans(kmeans::Settings { points, ..kmeans }),
        model::Settings::Dbscan(model::dbscan::Settings { graph: graph.clone(), ..Default::default() }),
        model::Settings::Affinity(affinity::Settings { graph, ..Default::default() }),
    ];
    for settings in cases {
        let fuse = Fuse::default();
        let fit = |out: &str, patience: i64| {
            fuse.left.store(patience, Relaxed);
            let job = Job::new(Budget::new(40 << 20)?, &fuse);
            // Choosing a recommender's blend has no checkpoint, and takes long for many users.
            let dataset = if matches!(settings, model::Settings::Recommender(_)) { &few } else { &all };
            job.on_threads(1, || model::fit(dataset, None, &desk.path(out), &settings, &job))
        };
        fit("whole", i64::MAX).unwrap();
        let stops = patiences().take_while(|&patience| is_interrupted(fit("stopped", patience)));
        assert!(stops.count() > 2 && desk.results("stopped") == desk.results("whole"), "{settings:?}");
        assert!(fuse.notes.lock().unwrap().iter().any(|note| note.starts_with("Resuming the fit")), "{settings:?}");
    }
}

#[test]
fn so_do_an_update_a_copy_without_users_and_the_runs_that_keep_ids() {
    let desk = Desk::new();
    desk.ok("generate -o old.csv --users 4500 --items 300 --topics 6 --visits 20");
    desk.ok("generate -o new.csv --users 5000 --items 300 --topics 6 --visits 20 --seed 2");
    desk.write("gone.txt", &desk.rows("old.csv")[0]["user"]);
    for method in ["plsa", "kmeans", "clope"] {
        desk.ok(&format!("run old.csv -o {method} --method {method}"));
    }
    let (model, new) = (Model::open(&desk.path("plsa")).unwrap(), [Input::from(desk.path("new.csv"))]);
    let learning = plsa::update::Settings { decay: 0.9, passes: Some(3) };
    let updating = pipeline::UpdateSettings { learning, ..Default::default() };
    let after = |method: &str, out: &Path, job: &Job| {
        let settings =
            pipeline::Settings { previous: Some(desk.path(method)), follows_method: true, ..Default::default() };
        pipeline::run(&[desk.path("plsa/dataset").into(), new[0].clone()], out, &settings, job).map(drop)
    };
    for (command, note) in [("update", "update"), ("forget", "copy"), ("kmeans", "merge"), ("clope", "fit")] {
        let fuse = Fuse::default();
        let attempt = |out: &str, patience: i64| {
            fuse.left.store(patience, Relaxed);
            let (out, job) = (&desk.path(&format!("{out}-{command}")), &Job::new(Budget::new(40 << 20)?, &fuse));
            job.on_threads(1, || match command {
                "update" => pipeline::update(&model, &new, out, &updating, job).map(drop),
                "forget" => {
                    pipeline::forget(&desk.path("plsa/dataset"), &desk.path("gone.txt"), out, &Default::default(), job)
                        .map(drop)
                }
                method => after(method, out, job),
            })
        };
        attempt("whole", i64::MAX).unwrap();
        let stops = patiences().take_while(|&patience| is_interrupted(attempt("stopped", patience)));
        assert!(stops.count() > 2, "{command}");
        assert!(desk.results(&format!("stopped-{command}")) == desk.results(&format!("whole-{command}")), "{command}");
        assert!(
            fuse.notes.lock().unwrap().iter().any(|own| own.starts_with(&format!("Resuming the {note}"))),
            "{command}"
        );
    }
}
