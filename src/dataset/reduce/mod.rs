//! Removing the items and users that would only slow or blur a model.

mod survey;
mod thresholds;

use std::path::Path;

use serde::{Deserialize, Serialize};
pub(crate) use survey::Survey;
pub use thresholds::{Overrides, Preset, Thresholds};
use xxhash_rust::xxh3::xxh3_64;

use super::{Dataset, Renumbering, Shape, Subset};
use crate::error::{Error, MemoryContext, Result};
use crate::job::Job;
use crate::store::{Checkpoints, Folder, Kind, Recipe, disk};
use crate::text::{count, printable, size};

#[derive(Clone, Copy, Debug, Default, Serialize, clap::Args)]
#[command(about = None, long_about = None)]
#[group(id = "reduce")]
pub struct Settings {
    /// The thresholds to start from
    #[arg(long, default_value = "auto")]
    pub preset: Preset,
    #[command(flatten)]
    pub overrides: Overrides,
}

/// What a reduction did.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Reduction {
    pub thresholds: Thresholds,
    pub before: Shape,
    /// What was left after each of the three steps.
    pub after: [Shape; 3],
    /// The categories whose items the first step removed too.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub excluded_categories: Vec<String>,
}

/// Those whose items any of the reductions removed.
pub fn excluded_categories(reductions: &[Reduction]) -> Vec<String> {
    reductions.iter().flat_map(|own| own.excluded_categories.clone()).collect()
}

/// The items of some categories.
#[derive(Default)]
pub struct Excluded {
    pub(crate) categories: Vec<String>,
    /// For each item of the dataset, or empty.
    pub(crate) items: Vec<bool>,
}

impl Excluded {
    pub(crate) fn digest(&self) -> u64 {
        xxh3_64(bytemuck::cast_slice(&self.items))
    }
}

/// Writes a reduced copy of `dataset` to `out`.
pub fn reduce(dataset: &Dataset, out: &Path, settings: &Settings, job: &Job) -> Result<Dataset> {
    reduce_without(dataset, &Excluded::default(), out, settings, job)
}

/// The same, and leaves some of its items out whatever their visitors.
pub fn reduce_without(
    dataset: &Dataset,
    excluded: &Excluded,
    out: &Path,
    settings: &Settings,
    job: &Job,
) -> Result<Dataset> {
    if dataset.stored().is_at(out) {
        return Err(Error::Invalid(format!("{} is the dataset being reduced; choose another folder", out.display())));
    }
    let thresholds = settings.thresholds(dataset)?;
    let policy = dataset.load_privacy_policy()?.with_applied_categories(&excluded.categories);
    let folder = Folder::claim(out, Kind::Dataset)?.with_privacy_annotation(policy.annotation.encode());
    let ingredients = ("reduce", dataset.stored().identity(), settings);
    let recipe = match excluded.items.is_empty() {
        true => Recipe::of(&ingredients),
        false => Recipe::of(&(ingredients, &excluded.categories, excluded.digest())),
    };
    if let Some(stored) = folder.finished(recipe, job)? {
        return Dataset::from_stored(stored);
    }
    let mut checkpoints = Checkpoints::new(&folder, Some(recipe), job);
    let saved = checkpoints.resume(|_| true)?;

    let (source, shape) = (dataset.matrix(), dataset.shape());
    let (tables, streams) = (Subset::tables(dataset), Renumbering::rewrite_memory(source.most_cells()));
    let needed = (tables + streams).max(Survey::memory(dataset)) + shape.users as usize / 8 + excluded.items.len();
    let room = streams
        + job.memory.after(needed, || format!("reducing {} items", count(shape.items))).mark_last_check("reduce")?;
    let disk_needed = dataset.stored().bytes();
    job.watch.note(&format!(
        "Reducing needs about {} of memory and {} of disk.",
        size(job.memory.expected(needed)),
        size(disk_needed)
    ));

    let Survey { reduction, visitors, kept_items, kept_users, .. } =
        Survey::with_fallback(dataset, excluded, settings, thresholds, job)?;
    reduction.refuse_if_empty()?;
    if saved.is_none() {
        let kept = reduction.after[2].cells as f64 / shape.cells as f64;
        disk::require_room(out, (kept * disk_needed as f64) as u64, disk_needed)?;
    }
    let items = Renumbering::by_visitors(visitors, |item| kept_items[item]);
    let subset = Subset { users: &kept_users, items, reduction: Some(reduction), room };
    subset.write(dataset, (saved, &mut checkpoints), recipe, &folder, job)
}

impl Reduction {
    /// What each step keeps, in words.
    pub fn rules(&self) -> [String; 3] {
        let mut rules = self.thresholds.rules();
        if !self.excluded_categories.is_empty() {
            rules[0] += &format!(", but none in {}", printable(&self.excluded_categories.join(" or "), 200));
        }
        rules
    }

    fn refuse_if_empty(&self) -> Result<()> {
        let Some(step) = self.after.iter().position(|shape| shape.cells == 0) else { return Ok(()) };
        Err(Error::Invalid(format!(
            "the reduction leaves nothing: of {}, none is left after keeping {} ({}); loosen that, or use --preset auto",
            [self.before, self.after[0], self.after[1]][step],
            self.rules()[step],
            self.thresholds.flags()[step],
        )))
    }
}
