//! Makes one of table.py's steps through the library, and prints the seconds that the call took.

use std::hint::black_box;
use std::path::{Path, PathBuf};
use std::time::Instant;

use segmill::apply::{assign, audience, evaluate, expand, map, recommend, similar};
use segmill::dataset::{reduce, stats};
use segmill::model::{self, lineage, plsa};
use segmill::store::Stored;
use segmill::{Budget, Dataset, Job, Model, Result, Silent, ingest, output, pipeline};

/// A step's words: its name and paths, and its flags.
struct Step {
    words: Vec<PathBuf>,
    flags: Vec<String>,
}

impl Step {
    fn settings<T: clap::Args>(&self) -> T {
        let command = T::augment_args(clap::Command::new("step").no_binary_name(true));
        T::from_arg_matches(&command.get_matches_from(&self.flags)).expect("the flags were checked")
    }

    fn method(&self) -> model::Settings {
        match self.words[1].to_str().unwrap_or_default() {
            "plsa" => model::Settings::Plsa(self.settings()),
            "clope" => model::Settings::Clope(self.settings()),
            "kmeans" => model::Settings::Kmeans(self.settings()),
            "lsa" => model::Settings::Lsa(self.settings()),
            "pca" => model::Settings::Pca(self.settings()),
            "dbscan" => model::Settings::Dbscan(self.settings()),
            "affinity" => model::Settings::Affinity(self.settings()),
            "recommender" => model::Settings::Recommender(self.settings()),
            other => panic!("{other} is no method"),
        }
    }

    fn call(&self, job: &Job) -> Result<()> {
        let (words, out, usual) = (&self.words, Path::new("made"), ingest::Settings::default());
        let (model, dataset) = (|at: usize| Model::open(&words[at]), |at: usize| Dataset::open(&words[at]));
        let inputs = |at: usize| [ingest::Input::from(&words[at])];
        match words[0].to_str().unwrap_or_default() {
            "run" => {
                let fit = model::Settings::Plsa(self.settings::<plsa::Settings>());
                used(pipeline::run(&inputs(1), out, &pipeline::Settings { fit, ..Default::default() }, job)?)
            }
            "import" => used(ingest::import(&inputs(1), out, &usual, job)?),
            "stats" => used(stats::stats(&dataset(1)?, &self.settings(), job)?),
            "reduce" => used(reduce::reduce(&dataset(1)?, out, &self.settings(), job)?),
            "fit" => used(model::fit(&dataset(2)?, None, out, &self.method(), job)?),
            "show" => used(output::tables::segments(&model(1)?, usize::MAX, 5)?),
            "label" => used(pipeline::label(&words[1], &self.settings(), &usual, job)?),
            "report" => pipeline::report(&[model(1)?], None, None, out, job),
            "map" => used(map::map(&model(1)?, &self.settings(), job)?),
            "export" => used(output::export_model(&model(1)?, out, &self.settings(), job)?),
            "evaluate" => used(evaluate::evaluate(&[model(1)?], &self.settings(), job)?),
            "assign" => assign::assign(&model(1)?, &words[2..], &self.settings(), job, |row| used(row)),
            "audience" => audience::audience(&model(1)?, &self.settings(), job, |row| used(row)),
            "lookalike" => audience::lookalike(&model(1)?, &words[2], None, job, |row| used(row)),
            "recommend" => recommend::recommend(&model(1)?, &self.settings(), job, |row| used(row)),
            "score" => recommend::score(&model(1)?, &words[2], true, job, |row| used(row)),
            "similar" => {
                similar::similar(similar::Source::Model(model(1)?.into()), &self.settings(), job, |row| used(row))
            }
            "expand" => expand::expand(&model(1)?, &self.settings(), job, |row| used(row)),
            "merge" => used(ingest::merge(&words[1..], out, false, job)?),
            "update" => used(pipeline::update(&model(1)?, &inputs(2), out, &self.settings(), job)?),
            "diff" => {
                used(lineage::diff(lineage::Previous { model: &model(1)?, despite_cleaning: false }, &model(2)?, job)?)
            }
            "forget" => used(pipeline::forget(&words[1], Path::new("users.csv"), out, &Default::default(), job)?),
            "verify" => Stored::open(&words[1])?.verify(job),
            other => panic!("{other} is no step"),
        }
    }
}

fn used<T>(value: T) -> Result<()> {
    black_box(value);
    Ok(())
}

fn main() -> Result<()> {
    let arguments = std::env::args().skip(1).filter(|word| word != "--out=made");
    let (flags, words): (Vec<_>, Vec<_>) = arguments.partition(|word| word.starts_with("--"));
    let (step, began) = (Step { words: words.into_iter().map(PathBuf::from).collect(), flags }, Instant::now());
    step.call(&Job::new(Budget::from_system(), &Silent))?;
    println!("{}", began.elapsed().as_secs_f64());
    Ok(())
}
