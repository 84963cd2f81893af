//! Profile expansion (Filonova and Voronoy, 2013): what a user's cluster has most, and the user lacks.

mod pages;

use std::path::PathBuf;

use pages::Pages;

use crate::error::{Error, MemoryContext, Result};
use crate::ingest;
use crate::job::{Job, Unit};
use crate::model::clope::{Bar, Histograms};
use crate::model::{Model, Segment};
use crate::store::MIB;
use crate::text::counted;

const MOST_TOP: u16 = 1000;
/// The bars of each segment that stay in memory, beyond those that are asked for. Few users have more of the highest.
const SPARE_BARS: usize = 128;
/// For the names of the most visited items.
const NAME_MEMORY: usize = 4 * MIB;

#[derive(Clone, Debug, clap::Args)]
#[command(about = None, long_about = None)]
#[group(id = "expand")]
pub struct Settings {
    /// The items to add to each user's profile
    #[arg(long, value_name = "L", default_value_t = 10, value_parser = clap::value_parser!(u16).range(1..=i64::from(MOST_TOP)))]
    pub top: u16,
    /// Only this user; it may be given several times [default: all]
    #[arg(long = "for", value_name = "USER")]
    pub users: Vec<String>,
    /// Recommend pages, from this log of user, query and the page that was opened
    #[arg(long, value_name = "FILE")]
    pub pages: Vec<PathBuf>,
    /// The pages to recommend to each user
    #[arg(long, value_name = "N", default_value_t = 10, requires = "pages", value_parser = clap::value_parser!(u16).range(1..=i64::from(MOST_TOP)))]
    pub top_pages: u16,
    /// The page's column in that log [default: click_url, url, page or link]
    #[arg(long, value_name = "COL", requires = "pages")]
    pub page: Option<String>,
    #[command(flatten, next_help_heading = "Reading the log of pages")]
    pub import: ingest::Settings,
}

/// An item to add to a user's profile, or a page to recommend.
pub struct Suggestion<'a> {
    pub user: &'a str,
    pub segment: u32,
    /// From 1.
    pub rank: u32,
    pub item: &'a str,
    /// For an item, the share of the cluster's users who have it. For a page, the users of the segment who opened it,
    /// summed over the queries of the expanded profile.
    pub score: f32,
    /// An item's label, or the query that a page was most opened for.
    pub remark: &'a str,
}

/// The highest bars of a segment whose items are not among `own`, which ascend. `highest` are the first of them all.
fn lacking(own: &[u32], top: usize, segment: &Segment, highest: &[Bar], histograms: &Histograms) -> Result<Vec<Bar>> {
    let is_lacking = |bar: &Bar| own.binary_search(&bar.item).is_err();
    let mut bars: Vec<_> = highest.iter().copied().filter(is_lacking).take(top).collect();
    if bars.len() < top && highest.len() == top + SPARE_BARS {
        bars.extend(
            histograms.bars(segment, highest.len(), own.len())?.into_iter().filter(is_lacking).take(top - bars.len()),
        );
    }
    Ok(bars)
}

/// Visits the suggestions of each user that has a segment, in the order of the users.
pub fn expand(
    model: &Model,
    settings: &Settings,
    job: &Job,
    mut visit: impl FnMut(Suggestion) -> Result<()>,
) -> Result<()> {
    let (histograms, top) = (Histograms::of(model)?, usize::from(settings.top));
    if settings.pages.is_empty() && !settings.import.is_default() {
        return Err(Error::Invalid(
            "the flags for reading, --user among them, are for the log of --pages; --for names a user".into(),
        ));
    }
    let mut wanted = settings.users.iter().map(|name| model.require_user(name)).collect::<Result<Vec<_>>>()?;
    wanted.sort_unstable();
    let (sets, segments) = (histograms.sets(), model.segments());
    let held = sets.scan_memory()
        + 8 * sets.most_cells()
        + segments.len() * (8 * (top + SPARE_BARS) + 2048)
        + NAME_MEMORY
        + 3 * MIB;
    job.memory
        .after(held, || format!("expanding {}", counted(segments.len() as u64, "segment")))
        .mark_last_check("expand")
        .unmark_last_check_if(!settings.pages.is_empty())?;
    let mut pages = (!settings.pages.is_empty()).then(|| Pages::read(model, settings, held, job)).transpose()?;
    let highest =
        segments.iter().map(|segment| histograms.bars(segment, 0, top + SPARE_BARS)).collect::<Result<Vec<_>>>()?;
    let (items, labels) = (
        model.items.most_visited(NAME_MEMORY / 4)?,
        model.labels.table().map(|own| own.most_visited(NAME_MEMORY / 4)).transpose()?,
    );

    job.watch.stage("Expanding", Some(model.users.len()), Unit::Users);
    let (mut names, mut memberships, mut unsegmented) = (model.users.cursor(), model.memberships()?, 0);
    sets.scan(0, |first_user, rows| {
        job.watch.reached(first_user.into());
        for ((id, (own, _)), membership) in (first_user..).zip(rows.iter()).zip(&mut memberships) {
            let (user, segment) = (names.next_name()?, membership?.segment());
            if !wanted.is_empty() && wanted.binary_search(&id).is_err() {
                continue;
            }
            let Ok(segment) = segment.map(|id| model.segment(id)) else {
                unsegmented += 1;
                continue;
            };
            let added = lacking(own, top, segment, &highest[model.place(segment.id)], &histograms)?;
            let mut suggest = |rank, item: &str, score, remark: &str| {
                visit(Suggestion { user, segment: segment.id, rank, item, score, remark })
            };
            let Some(pages) = &mut pages else {
                let users = segment.cluster.map_or(1, |cluster| cluster.users) as f32;
                for (rank, bar) in (1..).zip(added) {
                    let label = labels.as_ref().map(|labels| labels.get(bar.item)).transpose()?.unwrap_or_default();
                    suggest(rank, &items.get(bar.item)?, bar.users as f32 / users, &label)?;
                }
                continue;
            };
            let profile = own.iter().copied().chain(added.iter().map(|bar| bar.item));
            for (rank, page) in (1..).zip(pages.best(id, segment.id, profile, settings.top_pages.into())?) {
                suggest(rank, &pages.name(page.page)?, page.opened as f32, &items.get(page.query)?)?;
            }
        }
        job.stop_if_asked()
    })?;
    if unsegmented > 0 {
        job.watch.note(&format!("Nothing is suggested to {} with no segment.", counted(unsegmented, "user")));
    }
    Ok(())
}
