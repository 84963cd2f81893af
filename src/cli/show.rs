use std::path::PathBuf;

use crate::model::lsa::{self, Ends, Loading};
use crate::model::{Narrow, Segment, TELLING_ITEMS};
use crate::output::tables;
use crate::store::{Kind, Stored};
use crate::text::{count, counted, percent, quoted};
use crate::{Dataset, Error, Job, Model, Result};
use serde_json::json;

use super::shown::{ItemJson, Listed, Shown};
use super::{Console, Outcome, unwritable};

/// Items listed beside each segment, and for a segment on its own.
pub const ITEMS: usize = 5;
const ITEMS_ALONE: usize = 20;

/// List a model's segments or dimensions, or the items that mark a dataset's user out
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  segmill show out/model\n  segmill show out/model --segment 3\n  segmill show out/dataset --user ann"
)]
pub struct Show {
    /// A folder from `fit` or `run`; with --user, also one from `import` or `reduce`
    #[arg(value_name = "MODEL|DATASET")]
    source: PathBuf,
    /// Show one segment in detail, with its subtopics
    #[arg(long, value_name = "ID|NAME")]
    segment: Option<String>,
    /// Show one user: its segment, its vector, or its items by TF-IDF
    #[arg(long, value_name = "NAME", conflicts_with = "segment")]
    user: Option<String>,
    /// Items to list for a segment, up to 50 [default: 5, or 20 for one segment or user]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(1..=TELLING_ITEMS as i64))]
    top: Option<u8>,
    /// Show only the narrow clusters of items
    #[arg(long, conflicts_with_all = ["segment", "user"])]
    narrow: bool,
    #[command(flatten, next_help_heading = "Which clusters of items are narrow (each implies --narrow)")]
    thresholds: Narrow,
}

/// A subtopic's id, such as 3.1, stands for its segment.
fn segment_of(text: &str) -> &str {
    text.split_once('.')
        .filter(|(id, rest)| id.parse::<u32>().and(rest.parse::<u32>()).is_ok())
        .map_or(text, |own| own.0)
}

impl Show {
    pub fn execute(&self, console: &Console, job: &Job) -> Result<Outcome> {
        let (stored, is_alone) = (Stored::open_either(&self.source)?, self.segment.is_some() || self.user.is_some());
        let items = self.top.map_or(if is_alone { ITEMS_ALONE } else { ITEMS }, usize::from);
        if stored.kind() == Kind::Dataset {
            return self.show_dataset(&Dataset::from_stored(stored)?, items, console, job);
        }
        let model = &Model::from_stored(stored)?;
        let (narrow, warning) = (self.narrow_segments(model)?, tables::warning(model));
        match (&self.user, model.lsa()) {
            (Some(user), Some(_)) => return show_vector(model, user),
            (Some(user), None) => {
                return show_user(model, user).map(|shown| Outcome { text: warning + &shown.text, ..shown });
            }
            (None, Some(record)) if self.segment.is_none() => return show_dimensions(model, record, items, console),
            (None, _) if self.segment.is_none() && !model.has_segments() => {
                return Ok(Outcome::new(tables::evidence(model), model.recommender()));
            }
            (None, _) => model.expect_segments()?,
        }
        let all = model.segments();
        let alone = self.segment.as_deref().map(|text| model.require_segment(segment_of(text))).transpose()?;
        let segments = alone.map_or(narrow.as_deref().unwrap_or(all), std::slice::from_ref);
        let [head, foot] = match self.segment {
            _ if console.as_json => return console.json(&Shown { model, segments, items }),
            Some(_) => return Ok(Outcome::new(warning + &tables::segment(model, &segments[0], items)?, ())),
            None if narrow.is_some() => [
                format!("Narrow: {} of {}\n", count(segments.len() as u64), counted(all.len() as u64, "cluster")),
                String::new(),
            ],
            None => [warning + &tables::title(model), tables::unsegmented(model)],
        };
        console.stream(|out| {
            // A table is laid out in memory, so a long one is printed in parts.
            const PART: usize = 256;
            let mut print = |text: String| out.write_all(text.as_bytes()).map_err(unwritable);
            print(head)?;
            segments.chunks(PART).try_for_each(|part| print(tables::tree(model, part, items)?))?;
            print(foot)
        })
    }

    fn narrow_segments(&self, model: &Model) -> Result<Option<Vec<Segment>>> {
        self.thresholds.check()?;
        if !self.narrow && self.thresholds == Narrow::default() {
            return Ok(None);
        }
        if !model.is_of_items() {
            return Err(Error::Invalid(
                "only clusters of items can be narrow; `segmill fit kmeans --of items` finds some".into(),
            ));
        }
        let is_narrow = |segment: &&Segment| segment.items.is_some_and(|cluster| self.thresholds.holds_for(cluster));
        Ok(Some(model.segments().iter().filter(is_narrow).cloned().collect()))
    }

    fn show_dataset(&self, dataset: &Dataset, items: usize, console: &Console, job: &Job) -> Result<Outcome> {
        let Some(user) = &self.user else {
            let path = self.source.display();
            return Err(Error::Invalid(format!(
                "{path} is a dataset, and a model is needed here; pass --user, or see `segmill stats`"
            )));
        };
        let (items, shown) = (dataset.marking_items(user, items, job)?, quoted(user.as_bytes()));
        if console.as_json {
            #[derive(serde::Serialize)]
            struct UserJson<'a> {
                user: &'a str,
                items: Listed<'a>,
            }
            return console.json(&UserJson { user, items: Listed(items.len(), &|index| Ok(json!(items[index]))) });
        }
        let text = match items.len() {
            0 => format!("{shown} has no visits\n"),
            _ => format!("The items that mark {shown} out\n{}", tables::marking_items(&items)),
        };
        Ok(Outcome::new(text, ()))
    }
}

fn show_dimensions(model: &Model, record: &lsa::Record, items: usize, console: &Console) -> Result<Outcome> {
    if !console.as_json {
        return Ok(Outcome::new(tables::dimensions(model, record, items)?, ()));
    }
    #[derive(serde::Serialize)]
    struct DimensionJson<'a> {
        #[serde(flatten)]
        summary: serde_json::Value,
        high: Vec<ItemJson<'a>>,
        low: Vec<ItemJson<'a>>,
    }
    let list = |end: &[Loading]| {
        end.iter().map(|loading| ItemJson::new(model, loading.item, json!({"value": loading.value}))).collect()
    };
    let (ends, shares) = (Ends::of(model, items)?, record.explained());
    let dimension = |at: usize| {
        let summary = json!({"dimension": at, "singular_value": record.singular_values[at], "explained": shares[at]});
        Ok(DimensionJson { summary, high: list(&ends[at].high), low: list(&ends[at].low) })
    };
    #[derive(serde::Serialize)]
    struct Json<T> {
        users: u64,
        dimensions: T,
    }
    console.json(&Json { users: model.users.len(), dimensions: Listed(ends.len(), &dimension) })
}

fn show_vector(model: &Model, name: &str) -> Result<Outcome> {
    let vector = model.user_vector(model.require_user(name)?)?;
    let rows = vector.iter().enumerate().map(|(dimension, value)| [dimension.to_string(), format!("{value:.4}")]);
    Ok(Outcome::new(tables::table([">dimension", ">value"], rows), json!({"user": name, "vector": vector})))
}

fn show_user(model: &Model, name: &str) -> Result<Outcome> {
    let shown = quoted(name.as_bytes());
    let user = model.membership(model.require_user(name)?)?;
    let items = counted(user.items.into(), "item");
    Ok(match user.segment().map(|id| model.segment(id)) {
        Ok(Segment { id, name: segment, subtopics, .. }) => Outcome::new(
            format!(
                "{shown} is in segment {id}: {segment}\n{}share {}, confidence {:.2}, from {items}\n",
                user.subtopic()
                    .map_or(String::new(), |own| format!("subtopic {id}.{own}: {}\n", subtopics[own as usize].name)),
                percent(user.share.into()),
                user.confidence
            ),
            json!({
                "user": name,
                "segment": id,
                "share": user.share,
                "name": segment,
                "items": user.items,
                "confidence": user.confidence,
                "subtopic": user.subtopic(),
            }),
        ),
        Err(reason) => Outcome::new(
            format!("{shown} has no segment: {}\n", reason.description()),
            json!({"user": name, "segment": null, "items": user.items, "reason": reason.description()}),
        ),
    })
}
