//! What `export` writes for a dataset and for a model. docs/outputs.md describes the columns.

mod changes;
mod descriptions;
mod segments;
mod vectors;

use std::path::{Path, PathBuf};

pub(crate) use changes::write_changes;
pub use changes::{CHANGES_HEADER, write_mover};
pub(crate) use descriptions::write_descriptions;
pub(crate) use segments::{write_item_clusters, write_segments, write_topics};
use serde::Serialize;

use super::{Files, parquet_file};
use crate::dataset::{Dataset, Labels, Names, RowWeights, Weigh, Weighting, idf};
use crate::error::{Error, MemoryContext, Result};
use crate::job::{Job, Unit};
use crate::model::{Model, Narrow};
use crate::store::{disk, values};
use crate::text::count;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    /// Tables, for spreadsheets and databases
    #[default]
    Csv,
    /// The same tables, with their types and every name unchanged
    Parquet,
    /// Arrays, for NumPy and SciPy
    Npy,
}

#[derive(Clone, Debug, Default, clap::Args)]
#[command(about = None, long_about = None)]
#[group(id = "export")]
pub struct Settings {
    /// The kind of files to write
    #[arg(long, default_value = "csv", ignore_case = true)]
    pub format: Format,
    /// Write names unchanged, even those that a spreadsheet would run as formulas
    #[arg(long)]
    pub exact: bool,
    /// Write only the file of this name, without its ending, such as summary
    #[arg(long, value_name = "NAME")]
    pub only: Option<String>,
    /// Of a dataset: write each cell's weight in place of its count
    #[arg(long, ignore_case = true)]
    pub weight: Option<Weighting>,
    #[command(flatten, next_help_heading = "Which clusters of items are narrow")]
    pub narrow: Narrow,
}

impl Settings {
    /// For writing a table of so many rows.
    fn memory(&self, rows: u64) -> usize {
        (2 << 20) + if self.format == Format::Parquet { parquet_file::memory(rows) } else { 0 }
    }
}

#[derive(Debug, Serialize)]
pub struct Exported {
    #[serde(serialize_with = "crate::text::lossy::serialize_paths")]
    pub files: Vec<PathBuf>,
}

pub fn export_dataset(dataset: &Dataset, out: &Path, settings: &Settings, job: &Job) -> Result<Exported> {
    dataset.load_privacy_policy()?.enforce_item_visibility()?;
    let (mut files, shape) = (Files::claim(out, settings, job)?, dataset.shape());
    disk::require_room(out, 6 * shape.cells, 32 * shape.cells)?;
    let weighing = settings.weight.map_or(0, |_| 4 * shape.items as usize) + 4 * dataset.matrix().most_cells();
    let writing = match settings.format {
        Format::Csv | Format::Parquet => settings.memory(shape.cells) + (1 << 20),
        Format::Npy => 2 << 20,
    };
    let available_bytes = job
        .memory
        .after(dataset.matrix().scan_memory() + weighing + writing, || {
            format!("exporting {} items", count(shape.items))
        })
        .mark_last_check("export")?;
    let weights = &RowWeights::new(settings.weight.unwrap_or(Weighting::Count), dataset)?;
    job.watch.stage("Exporting", Some(shape.users), Unit::Users);
    match settings.format {
        Format::Csv | Format::Parquet => write_events(dataset, weights, available_bytes, &mut files)?,
        Format::Npy => {
            write_names(&dataset.users, &dataset.items, &dataset.labels, &mut files)?;
            files.npz("matrix.npz", dataset, weights)?;
        }
    }
    Ok(Exported { files: files.publish()? })
}

pub fn export_model(model: &Model, out: &Path, settings: &Settings, job: &Job) -> Result<Exported> {
    if settings.weight.is_some() {
        return Err(Error::Invalid(format!(
            "--weight is for a dataset, and {} is a model",
            model.stored().path().display()
        )));
    }
    let mut files = Files::claim(out, settings, job)?;
    job.watch.stage("Exporting", None, Unit::Users);
    if model.has_segments() { segments::write(model, &mut files) } else { vectors::write(model, &mut files) }?;
    write_idf(model, &mut files)?;
    Ok(Exported { files: files.publish()? })
}

/// A header, with a last column for the labels if there are any.
fn labelled<'a>(header: &[&'a str], labels: &Labels) -> Vec<&'a str> {
    header.iter().copied().chain(labels.table().map(|_| "label")).collect()
}

fn write_names(users: &Names, items: &Names, labels: &Labels, files: &mut Files) -> Result<()> {
    let mut names = users.cursor();
    files.table("users", &["user"], |table| {
        (0..users.len()).try_for_each(|_| table.name(names.next_name()?).end_row())
    })?;
    write_items(items, labels, files)
}

fn write_items(items: &Names, labels: &Labels, files: &mut Files) -> Result<()> {
    let mut cursors: Vec<_> = [items].into_iter().chain(labels.table()).map(Names::cursor).collect();
    files.table("items", &labelled(&["item"], labels), |table| {
        (0..items.len()).try_for_each(|_| {
            cursors.iter_mut().try_for_each(|cursor| cursor.next_name().map(|name| _ = table.name(name)))?;
            table.end_row()
        })
    })
}

/// Caches up to `cache_bytes` of item names.
fn write_events(dataset: &Dataset, weights: &RowWeights, cache_bytes: usize, files: &mut Files) -> Result<()> {
    let job = files.job;
    if dataset.labels.table().is_some() {
        write_items(&dataset.items, &dataset.labels, files)?;
    }
    let (items, mut users) = (dataset.items.most_visited(cache_bytes)?, dataset.users.cursor());
    let (value, mut own) =
        (if matches!(files.settings.weight, None | Some(Weighting::Count)) { "count" } else { "weight" }, Vec::new());
    files.table("events", &["user", "item", value], |table| {
        dataset.for_each_chunk(|first_user, rows| {
            job.watch.reached(first_user.into());
            rows.iter().try_for_each(|row| {
                weights.of_row(row, &mut own);
                let (user, mut cells) = (users.next_name()?, row.0.iter().zip(&own));
                cells.try_for_each(|(&item, &count)| table.name(user).name(&items.get(item)?).real(count).end_row())
            })
        })
    })
}

/// The idf that a model weighs new users by, if it does.
fn write_idf(model: &Model, files: &mut Files) -> Result<()> {
    let (is_array, len) = (files.settings.format == Format::Npy, model.items.len());
    if model.weighting() != Some(Weighting::Tfidf) {
        files.withdraw(if is_array { "idf.npy".into() } else { files.table_name("idf") });
        return Ok(());
    }
    let (users, visitors) = (model.summary().fitted_on.users, values(model.stored().file("visitors")?, len));
    let (mut all, mut items) = (visitors.map(|visitors| visitors.map(|own| idf(users, own))), model.items.cursor());
    match is_array {
        true => files.npy("idf.npy", &[len], |write| all.try_for_each(|own| write(&[own?]))),
        false => files.table("idf", &["item", "idf"], |table| {
            all.try_for_each(|own| table.name(items.next_name()?).real(own?).end_row())
        }),
    }
}
