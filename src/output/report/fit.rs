//! The part on a fit: how it went, the evidence for its choices, and its command.

use super::plot::{Plot, Scale};
use crate::apply::evaluate::overlap;
use crate::error::Result;
use crate::job::Job;
use crate::model::clope::{self, Histograms};
use crate::model::{Method, Model, plsa};
use crate::output::tables;
use crate::text::{count, percent};

const HISTOGRAMS: usize = 12;
const BARS: usize = 100;

pub(super) struct FitPart {
    pub title: String,
    pub evidence: String,
    pub plots: Vec<Plot>,
    pub command: Option<String>,
}

fn method_title(method: &Method) -> &'static str {
    match method {
        Method::Plsa(_) => "pLSA",
        Method::Clope(_) => "CLOPE",
        Method::Lsa(_) => "LSA",
        Method::Pca(_) => "PCA",
        Method::Kmeans(_) => "k-means",
        Method::Dbscan(_) => "DBSCAN",
        Method::Affinity(_) => "affinity propagation",
        Method::Recommender(_) => "recommender",
    }
}

fn numbered(values: impl IntoIterator<Item = f64>) -> Vec<(f64, f64)> {
    (1..).map(f64::from).zip(values).collect()
}

fn convergence(caption: &str, label: &str, line: Vec<(f64, f64)>) -> Result<Option<Plot>> {
    Plot::lines("Convergence", caption, [("pass", Scale::Whole), (label, Scale::Plain)], &[line], None)
}

fn spectrum(caption: &str, values: &[f64], chosen: Option<usize>) -> Result<Option<Plot>> {
    let axes = [("rank", Scale::Whole), ("singular value", Scale::Log)];
    Plot::lines("The spectrum", caption, axes, &[numbered(values.iter().copied())], chosen.map(|own| own as f64))
}

fn of_plsa(record: &plsa::Record) -> Result<Vec<Option<Plot>>> {
    let (line, caption) = (
        numbered(record.log_likelihoods.iter().copied()),
        "At the start of each pass over all the data. Higher is better.",
    );
    let mut plots = vec![convergence(caption, "log-likelihood", line)?];
    if let Some(choice) = &record.plan.choice {
        let tried = choice.tried.iter().map(|(topics, score)| (*topics as f64, score.perplexity)).collect();
        let caption = "How well each predicted visits that it had not seen. Lower is better; the chosen one is ringed.";
        let axes = [("segments", Scale::Log), ("perplexity", Scale::Plain)];
        plots.push(Plot::lines("How many segments?", caption, axes, &[tried], Some(choice.topics as f64))?);
        let caption = "A sudden fall after K values is a sign of K distinct interests.";
        plots.push(spectrum(caption, &choice.singular_values, Some(choice.topics))?);
    }
    Ok(plots)
}

fn of_clope(model: &Model, record: &clope::Record) -> Result<Vec<Option<Plot>>> {
    let (histograms, mut lines) = (Histograms::of(model)?, Vec::new());
    for (segment, cluster) in model.segments().iter().take(HISTOGRAMS).filter_map(|own| Some((own, own.cluster?))) {
        let bars = histograms.bars(segment, 0, BARS)?.into_iter();
        lines.push(numbered(bars.map(|bar| f64::from(bar.users) / f64::from(cluster.users))));
    }
    let trials = record.trials.iter().filter(|own| own.max_clusters as u64 == record.max_clusters);
    let trials = [trials.map(|own| (own.repulsion.get(), own.segments as f64)).collect()];
    Ok(vec![
        convergence(
            "After each pass. Higher is better.",
            "profit",
            numbered(record.passes.iter().map(|own| own.profit)),
        )?,
        Plot::lines(
            "Which repulsion?",
            "The segments that each gave on a sample. The chosen one is ringed.",
            [("repulsion", Scale::Plain), ("segments", Scale::Amount)],
            &trials,
            Some(record.repulsion.get()),
        )?,
        Plot::lines(
            "Histograms",
            "A line for each of the largest segments. High and narrow means that its users have much in common.",
            [("item, from the commonest", Scale::Log), ("users who have it", Scale::Share)],
            &lines,
            None,
        )?,
    ])
}

/// A terminal's text, without its tables.
pub(super) fn sentences(text: &str) -> String {
    text.lines().filter(|line| !line.is_empty() && !line.starts_with(' ')).collect::<Vec<_>>().join(" ")
}

impl FitPart {
    /// `number` is its place among several models. `command` is that of its run, if it had one.
    pub fn of(model: &Model, number: Option<usize>, command: Option<String>) -> Result<Self> {
        let (method, flags) = (&model.summary().method, model.summary().flags.as_deref());
        let plots = match method {
            Method::Plsa(record) => of_plsa(record)?,
            Method::Clope(record) => of_clope(model, record)?,
            Method::Lsa(record) | Method::Pca(record) => vec![
                convergence(
                    "What the dimensions capture.",
                    "sum of squares",
                    numbered(record.captured.clone()).split_off(1),
                )?,
                spectrum("The strength of each dimension.", &record.singular_values, None)?,
            ],
            Method::Kmeans(record) => vec![convergence("Lower is better.", "loss", numbered(record.losses.clone()))?],
            Method::Affinity(record) => {
                vec![convergence(
                    "It ends when they stay the same.",
                    "exemplars",
                    numbered(record.exemplars.iter().map(|&own| own as f64)),
                )?]
            }
            Method::Dbscan(_) | Method::Recommender(_) => Vec::new(),
        };
        let fit =
            |flags: &[String]| [&[format!("segmill fit {} DATASET -o MODEL", method.name())], flags].concat().join(" ");
        Ok(Self {
            title: number.map_or(String::new(), |number| format!("Model {number}: ")) + method_title(method),
            evidence: sentences(&(tables::warning(model) + &tables::evidence(model))),
            plots: plots.into_iter().flatten().collect(),
            command: command.or(flags.map(fit)).as_deref().map(super::masking::mask_addresses),
        })
    }
}

pub(super) const COMPARED: [&str; 7] = [
    "Model",
    "Segments",
    "Users with one",
    "In the largest",
    "Belong clearly",
    "Perplexity, of popularity's",
    "Agrees with model 1",
];

/// A model's row of the comparison. `clear` are its users that belong clearly.
pub(super) fn compared(title: &str, model: &Model, first: &Model, clear: u64, job: &Job) -> Result<[String; 7]> {
    let (users, placed) = (model.users.len() as f64, model.segments().iter().map(|own| own.users).sum::<u64>() as f64);
    let can_compare = |own: &Model| own.has_segments() && !overlap::has_too_many(own);
    let is_other = !std::ptr::eq(model, first) && can_compare(model) && can_compare(first);
    let figures = [
        model.has_segments().then(|| count(model.segments().len() as u64)),
        model.has_segments().then(|| percent(placed / users)),
        model.segments().first().map(|own| percent(own.users as f64 / users)),
        model.has_segments().then(|| percent(clear as f64 / placed.max(1.0))),
        model.held_out().map(|score| percent(score.perplexity / score.popularity)),
        is_other.then(|| overlap::agreement(first, model, job)).transpose()?.map(percent),
    ];
    let [a, b, c, d, e, f] = figures.map(|own| own.unwrap_or("–".into()));
    Ok([title.into(), a, b, c, d, e, f])
}
