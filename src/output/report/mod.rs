//! The report: one HTML file that works offline, and is safe to pass around.

mod changes;
mod data;
mod explorer;
mod findings;
mod fit;
mod masking;
mod plot;

use std::path::Path;

use askama::Template;
use base64::Engine;
use changes::ChangesPart;
use data::DataPart;
use explorer::{Card, Explorer};
use fit::FitPart;
use sha2::{Digest, Sha256};

use super::marks::MARKS;
use super::{Files, document, tables};
use crate::apply::map;
use crate::dataset::Dataset;
use crate::dataset::reduce::{self, Reduction};
use crate::dataset::stats::{Stats, compute_unfiltered_stats};
use crate::error::{Error, IoContext, Result};
use crate::job::{Job, Unit};
use crate::model::Model;
use crate::store::run_layout::REPORT_FILE;
use crate::store::{MIB, shed_memory};
use crate::text::{counted, percent};

const MOST_BARS: usize = 12;
const STYLE: &str = include_str!("../templates/report.css");
const SCRIPT: &str = concat!(
    "\"use strict\";\n",
    include_str!("../templates/page.js"),
    include_str!("../templates/maps.js"),
    include_str!("../templates/cards.js"),
);

/// What a report is about. The first model has the cards and the maps.
pub struct Subject<'a> {
    /// Each with the command of its run, if it came from one.
    pub models: Vec<(&'a Model, Option<String>)>,
    /// The first one's data, and the reductions since its import.
    pub data: Option<(&'a Dataset, &'a [Reduction])>,
    pub min_visitors: u32,
}

#[derive(Template, Default)]
#[template(path = "report.html")]
struct Page {
    headline: String,
    warning: String,
    findings: Vec<String>,
    explorer: Option<Explorer>,
    changes: Option<ChangesPart>,
    data: Option<DataPart>,
    comparison: Vec<[String; 7]>,
    fits: Vec<FitPart>,
    min_visitors: u32,
}

impl Page {
    fn of(Subject { models, data, min_visitors }: &Subject, job: &Job) -> Result<Self> {
        let &(first, _) = models.first().ok_or_else(|| Error::Invalid("a report needs a model".into()))?;
        let segments: usize = models.iter().map(|own| own.0.segments().len()).sum();
        job.memory.after(map::MEMORY + 2 * MIB + 1024 * segments, || "this report".into())?;
        job.watch.stage("Writing the report", None, Unit::Users);
        shed_memory();
        let data = match *data {
            Some((dataset, done)) => {
                let last = done.get(dataset.summary().reductions.len()..).and_then(<[_]>::last);
                let tried = last.map_or(reduce::Thresholds::NONE, |own| own.thresholds).into();
                DataPart::of_dataset(
                    (dataset, Some(first)),
                    done,
                    &job.hushed(|job| compute_unfiltered_stats(dataset, &tried, job))?,
                    *min_visitors,
                )?
            }
            None => DataPart::of_model(first, *min_visitors)?,
        };
        let (mut fits, mut comparison) = (Vec::new(), Vec::new());
        for (number, (model, command)) in (1..).zip(models) {
            let own = FitPart::of(model, (models.len() > 1).then_some(number), command.clone())?;
            if models.len() > 1 {
                let clear = explorer::clarity(model)?.iter().map(|own| own[0]).sum();
                comparison.push(fit::compared(&own.title, model, first, clear, job)?);
            }
            fits.push(own);
        }
        shed_memory();
        let explorer = Explorer::of(first, *min_visitors, job)?;
        Ok(Self {
            headline: findings::headline(first),
            warning: fit::sentences(&tables::warning(first)),
            findings: findings::findings(first, &explorer),
            changes: first.changes()?.map(|own| ChangesPart::of(&own, &explorer, *min_visitors)),
            explorer: Some(explorer),
            data: Some(data),
            comparison,
            fits,
            min_visitors: *min_visitors,
        })
    }

    fn segments(&self) -> &[Card] {
        self.explorer.as_ref().map_or(&[], |own| &own.segments)
    }

    fn has_item_map(&self) -> bool {
        self.explorer.as_ref().is_some_and(Explorer::has_items)
    }

    /// Of all users, and as the width of a bar.
    fn shares(&self, card: &Card) -> [String; 2] {
        let users = self.explorer.as_ref().map_or(1, |own| own.users);
        [users, self.segments()[0].users.max(1)].map(|whole| percent(card.users as f64 / whole as f64))
    }

    /// The page allows no other script to run.
    fn script_hash(&self) -> String {
        base64::engine::general_purpose::STANDARD.encode(Sha256::digest(SCRIPT))
    }
}

/// Replaces an earlier report, and no other file.
pub fn write(subject: &Subject, path: &Path, job: &Job) -> Result<()> {
    document::refuse_if_foreign(path)?;
    document::save(path, &Page::of(subject, job)?)
}

/// The part on the data alone, with the reduction that its `stats` suppose.
pub fn write_stats(dataset: &Dataset, stats: &Stats, min_visitors: u32, path: &Path) -> Result<()> {
    let data = DataPart::of_dataset((dataset, None), &dataset.summary().reductions, stats, min_visitors)?;
    let headline = format!("{} and {}", counted(dataset.shape().users, "user"), counted(dataset.shape().items, "item"));
    document::save(path, &Page { headline, data: Some(data), min_visitors, ..Page::default() })
}

pub(crate) fn write_among(subject: &Subject, files: &mut Files) -> Result<()> {
    // The folder's list knows only names, and a user may have saved a page of their own over ours.
    document::refuse_if_foreign(&files.path().join(REPORT_FILE))?;
    let (page, mut out) = (Page::of(subject, files.job)?, files.create(REPORT_FILE)?);
    page.write_into(&mut out.stream).doing("write", &out.path)?;
    out.finish()
}
