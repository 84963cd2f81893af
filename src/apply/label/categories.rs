//! Categories from a directory: P(c | topic) = Σ P(item | topic) · [c ∈ cat(item)] / |cat(item)|.

use std::path::Path;

use super::scores::{self, Features};
use super::vocabulary::Vocabulary;
use super::{Coverage, READING_MEMORY, Task};
use crate::dataset::Dataset;
use crate::dataset::names::Closest;
use crate::dataset::reduce::Excluded;
use crate::error::Result;
use crate::ingest::{self, Closeness, ItemIndex, side};
use crate::job::{Job, Unit};
use crate::store::{Draft, Sorter, shed_memory};
use crate::text::{counted, percent, quoted};

/// `Arts/Music` or `Arts > Music`. Below the top, a single letter is an index, and no category.
fn levels(category: &str) -> impl Iterator<Item = &str> {
    let all = category.split(['/', '>']).map(str::trim).filter(|level| !level.is_empty());
    all.enumerate().filter(|(depth, level)| *depth == 0 || level.len() > 1).map(|own| own.1)
}

/// The categories of the items, and all those above them.
struct Tree<'a> {
    names: Vocabulary<'a>,
    parents: Vec<Option<u32>>,
}

impl Tree<'_> {
    /// Returns the deepest level that is kept.
    fn add(&mut self, category: &str, depth: usize) -> Result<Option<u32>> {
        let (mut path, mut parent) = (String::new(), None);
        for level in levels(category).take(depth) {
            path.extend([if parent.is_some() { "/" } else { "" }, level]);
            let (id, is_new) = self.names.add(&path.to_lowercase(), &path)?;
            self.parents.extend(is_new.then_some(parent));
            parent = Some(id);
        }
        Ok(parent)
    }

    fn line_of(&self, category: u32) -> impl Iterator<Item = u32> {
        std::iter::successors(Some(category), |&own| self.parents[own as usize])
    }
}

impl Features for Tree<'_> {
    fn len(&self) -> usize {
        self.names.len()
    }

    fn memory(&self) -> usize {
        self.names.memory()
    }

    fn name(&self, feature: u32) -> &str {
        self.names.get(feature)
    }

    fn repeats(&self, feature: u32, better: u32) -> bool {
        self.line_of(better).any(|own| own == feature)
    }
}

pub(super) fn describe(path: &Path, task: &Task) -> Result<(Draft, Coverage)> {
    let (Task { job, settings, .. }, (index, [for_sort, for_names])) = (task, task.item_index()?);
    let mut tree = Tree { names: Vocabulary::new(for_names, "these categories", job), parents: Vec::new() };
    let (mut triples, mut found, mut read, mut example) = (Sorter::new(task.folder, for_sort)?, Vec::new(), 0, None);
    job.watch.stage("Reading the categories", None, Unit::Bytes);
    side::directory(path, task.reading, job, &mut |entry, category| {
        read += 1;
        example.get_or_insert_with(|| entry.to_owned());
        index.find(entry, &mut found);
        let id = if found.is_empty() { None } else { tree.add(category, settings.category_depth.into())? };
        id.map_or(Ok(()), |id| {
            found.iter().try_for_each(|&(item, closeness)| triples.push([item, closeness.0.into(), id]))
        })
    })?;
    drop(index);
    // Only the entries that speak most directly of an item count.
    let merge = |pairs: &mut Vec<[u32; 2]>| {
        pairs.sort_unstable();
        pairs.dedup();
        pairs.truncate(pairs.partition_point(|own| own[0] == pairs[0][0]));
    };
    let weights = scores::weights_by_item(triples, task, merge, |pairs, weights| {
        weights.extend(pairs.iter().flat_map(|own| tree.line_of(own[1])).map(|id| (id, 1.0 / pairs.len() as f32)));
    })?;
    // A list of only the categories to keep out has none of the items that are left.
    if weights.1 == 0 && task.model.summary().excluded_categories().is_empty() {
        return Err(task.unmatched(path, example));
    }
    scores::describe(weights, &tree, read, task)
}

/// The items of a dataset that are in any of the `categories`, at any level of the directory at `path`.
pub fn excluded(
    dataset: &Dataset,
    path: &Path,
    categories: &[String],
    reading: &ingest::Settings,
    job: &Job,
) -> Result<Excluded> {
    // A category may have a comma in its name.
    let pieces = |given: &String| given.split(',').chain([&given[..]]).map(key_of).collect::<Vec<_>>();
    let (wanted, len): (Vec<_>, _) = (categories.iter().map(pieces).collect(), dataset.items.len() as usize);
    shed_memory();
    let index =
        ItemIndex::new((&dataset.items, &dataset.labels, &dataset.summary().cleaning), len + READING_MEMORY / 2, job)?;
    let mut met: Vec<_> = wanted.iter().map(|own| vec![false; own.len()]).collect();
    let (mut items, mut found, mut last, mut is_excluded) = (vec![false; len], Vec::new(), String::new(), false);
    let mut tops = std::collections::BTreeSet::new();
    job.watch.stage("Reading the categories", None, Unit::Bytes);
    side::directory(path, reading, job, &mut |entry, category| {
        if last != category {
            let key = key_of(category);
            (last, is_excluded) = (category.into(), false);
            for (_, met) in wanted.iter().flatten().zip(met.iter_mut().flatten()).filter(|own| key.contains(own.0)) {
                (*met, is_excluded) = (true, true);
            }
            tops.extend(levels(category).next().filter(|_| tops.len() < 1000).map(String::from));
        }
        if is_excluded {
            index.find(entry, &mut found);
            // One page of a large site does not make the site so.
            found.iter().filter(|own| own.1 < Closeness::WITHIN).for_each(|own| items[own.0 as usize] = true);
        }
        Ok(())
    })?;
    for (given, met) in categories.iter().zip(met).filter(|(_, met)| !met[met.len() - 1]) {
        if let Some((name, _)) = given.split(',').zip(met).find(|own| !own.1) {
            let mut closest = Closest::to(name);
            tops.iter().for_each(|top| closest.offer(top));
            return Err(closest.error(format!("{} has no category {}", path.display(), quoted(name.as_bytes()))));
        }
    }
    drop(index);
    let gone = dataset.visitors()?.into_iter().zip(&items).filter(|own| *own.1);
    let (number, cells) = gone.fold((0, 0.0), |(number, cells), own| (number + 1, cells + f64::from(own.0)));
    let share = percent(cells / dataset.shape().cells as f64);
    job.watch.note(&format!(
        "--exclude-category keeps {} out of the fit, with {share} of the cells.",
        counted(number, "item")
    ));
    Ok(Excluded { categories: categories.into(), items })
}

/// `/arts/music/`, which holds the key of each run of its levels.
fn key_of(category: &str) -> String {
    format!("/{}/", levels(category).collect::<Vec<_>>().join("/").to_lowercase().replace('_', " "))
}
