//! Models side by side.

use super::table_of;
use crate::apply::evaluate::Evaluation;
use crate::text::{count, percent, printable};

type Figure = fn(&Evaluation) -> Option<String>;

const MEASURES: [(&str, &str, Figure); 36] = [
    ("method", "", |own| Some(own.method.into())),
    ("topics", "", |own| (own.topics > 0).then(|| count(own.topics as u64))),
    ("dimensions", "", |own| Some(count(own.dimensions? as u64))),
    ("explained", "higher", |own| Some(percent(own.explained?))),
    ("inertia", "lower", |own| Some(format!("{:.1}", own.inertia?))),
    ("profit", "higher", |own| Some(format!("{:.6}", own.profit?))),
    ("purity", "higher", |own| Some(percent(own.classes.as_ref()?.purity))),
    ("  in users", "", |own| Some(count(own.classes.as_ref()?.pure_users))),
    ("  of those with a class and a segment", "", |own| Some(count(own.classes.as_ref()?.users))),
    ("NMI with the classes", "higher", |own| Some(format!("{:.3}", own.classes.as_ref()?.nmi))),
    ("test perplexity", "lower", |own| Some(format!("{:.1}", own.test.as_ref()?.perplexity))),
    ("  of popularity alone", "", |own| Some(format!("{:.1}", own.test.as_ref()?.popularity))),
    ("  cells scored", "", |own| Some(count(own.test.as_ref()?.cells))),
    ("  with an unknown item", "", |own| Some(count(own.test.as_ref()?.unknown_cells))),
    ("  new users", "", |own| Some(count(own.test.as_ref()?.new_users))),
    ("recall", "higher", |own| Some(format!("{:.4}", own.ranking.as_ref()?.scores.recall))),
    ("  of the most popular", "", |own| Some(format!("{:.4}", own.ranking.as_ref()?.popular.recall))),
    ("NDCG", "higher", |own| Some(format!("{:.4}", own.ranking.as_ref()?.scores.ndcg))),
    ("  of the most popular", "", |own| Some(format!("{:.4}", own.ranking.as_ref()?.popular.ndcg))),
    ("coverage", "higher", |own| Some(percent(own.ranking.as_ref()?.scores.coverage))),
    ("  of the most popular", "", |own| Some(percent(own.ranking.as_ref()?.popular.coverage))),
    ("  users, and items for each", "", |own| {
        own.ranking.as_ref().map(|own| format!("{} x {}", count(own.users), own.top))
    }),
    ("perplexity in the fit's trial", "", |own| Some(format!("{:.1}", own.held_out?.perplexity))),
    ("  of popularity alone", "", |own| Some(format!("{:.1}", own.held_out?.popularity))),
    ("  reliable", "", |own| Some(if own.held_out?.reliable { "yes" } else { "NO" }.into())),
    ("coherence (NPMI)", "higher", |own| Some(format!("{:.3}", own.coherence?))),
    ("distinctness", "higher", |own| Some(format!("{:.3}", own.distinctness?))),
    ("stability", "higher", |own| Some(format!("{:.3}", own.stability?))),
    ("RMS error of user profiles", "lower", |own| Some(format!("{:.4}", own.rms_error.as_ref()?.users))),
    ("RMS error of item profiles", "lower", |own| Some(format!("{:.4}", own.rms_error.as_ref()?.items))),
    ("nearest-neighbour error", "lower", |own| Some(percent(own.neighbours.as_ref()?.error))),
    ("  items classified", "", |own| Some(count(own.neighbours.as_ref()?.items as u64))),
    ("largest segment", "", |own| Some(count(own.sizes.as_ref()?.largest))),
    ("median segment", "", |own| Some(count(own.sizes.as_ref()?.median))),
    ("smallest segment", "", |own| Some(count(own.sizes.as_ref()?.smallest))),
    ("users with no segment", "", |own| Some(count(own.sizes.as_ref()?.unsegmented))),
];

pub fn evaluations(all: &[Evaluation]) -> String {
    let names = all.iter().map(|own| format!(">{}", printable(&own.model.display().to_string(), 60)));
    let titles: Vec<_> = ["".into(), "better".into()].into_iter().chain(names).collect();
    let measured = MEASURES.into_iter().filter(|(_, _, figure)| all.iter().any(|own| figure(own).is_some()));
    let rows = measured.map(|(name, better, figure)| {
        [name.into(), better.into()]
            .into_iter()
            .chain(all.iter().map(|own| figure(own).unwrap_or("-".into())))
            .collect()
    });
    let users = all.iter().filter_map(|own| Some(own.ranking.as_ref()?.users));
    let hints = [
        (
            all.iter().all(|own| own.test.is_none() && own.ranking.is_none()),
            "--test FILE gives a perplexity, and with new items for users of the model a recall.\n",
        ),
        (
            all.iter().any(|own| own.test.is_some() && own.ranking.is_none()),
            "Recall needs a test with new items for users of the model, and their visits (a run's, or --history).\n",
        ),
        (
            users.clone().min() != users.max(),
            "These recalls are of different users, and cannot be compared; fit each model with the same --everyone.\n",
        ),
        (
            all.iter().all(|own| own.coherence.is_none()) && all.iter().any(|own| own.topics > 0),
            "--data DATASET, with the model's items in it, gives coherence.\n",
        ),
        (all.len() == 1 && all[0].topics > 0, "Name models of several seeds to see their stability.\n"),
    ];
    hints.into_iter().filter(|&(is_due, _)| is_due).fold(table_of(&titles, rows), |text, (_, hint)| text + hint)
}
