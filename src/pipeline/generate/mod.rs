//! Making a visit log with planted interests, of any size.

mod truth;
mod world;

use std::io::Write;
use std::path::Path;

use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;
use serde::Serialize;
use world::World;

use crate::dataset::IdSet;
use crate::dataset::MOST_IDS;
use crate::error::{Error, IoContext, Result};
use crate::flags::check_range;
use crate::job::{Job, Unit};
use crate::output::{self, Files};
use crate::store::{disk, write_behind};
use crate::text::count;

/// Each user's visits are spread over this many stretches of the log.
const DAYS: u64 = 8;
/// About this many rows are made, and shuffled, together.
const TASK_ROWS: u64 = 4000;

#[derive(Clone, Copy, Debug, clap::Args)]
#[command(about = None, long_about = None)]
pub struct Settings {
    /// The number of users
    #[arg(long, value_name = "N", default_value_t = Self::default().users)]
    pub users: u64,
    /// The number of items; each has at least one visitor
    #[arg(long, value_name = "N", default_value_t = Self::default().items)]
    pub items: u64,
    /// The number of planted interests
    #[arg(long, value_name = "K", default_value_t = Self::default().topics)]
    pub topics: u64,
    /// A user's mean number of rows
    #[arg(long, value_name = "N", default_value_t = Self::default().visits)]
    pub visits: u64,
    /// The same seed gives the same log
    #[arg(long, value_name = "N", default_value_t = Self::default().seed)]
    pub seed: u64,
}

impl Default for Settings {
    fn default() -> Self {
        Self { users: 10_000, items: 5000, topics: 12, visits: 100, seed: 1 }
    }
}

#[derive(Debug, Serialize)]
pub struct Generated {
    pub users: u64,
    pub items: u64,
    pub topics: u64,
    pub rows: u64,
}

impl Settings {
    fn check(&self) -> Result<()> {
        let ranges = [
            ("users", self.users, MOST_IDS),
            ("items", self.items, MOST_IDS),
            ("topics", self.topics, self.items.min(100_000)),
            ("visits", self.visits, 10_000),
        ];
        ranges.into_iter().try_for_each(|(flag, value, most)| check_range(flag, value, 1..=most))
    }
}

fn refuse_if_taken(path: &Path, overwrite: bool) -> Result<()> {
    if path.exists() && !(overwrite && path.is_file()) {
        return Err(Error::Invalid(format!("{} exists; choose another name, or pass --overwrite", path.display())));
    }
    Ok(())
}

/// Writes the planted profiles to a folder, and keeps them only if `log` succeeds.
pub fn with_truth<T>(
    folder: &Path,
    overwrite: bool,
    settings: &Settings,
    job: &Job,
    log: impl FnOnce() -> Result<T>,
) -> Result<T> {
    settings.check()?;
    refuse_if_taken(&folder.join("users.csv"), overwrite)?;
    let (mut files, made) =
        (Files::claim(folder, &output::Settings { exact: true, ..Default::default() }, job)?, log()?);
    job.watch.stage("Writing the truth", None, Unit::Users);
    truth::write(settings, &mut files)?;
    files.publish().map(|_| made)
}

/// Writes the log to a new file, compressed if its name ends in `.gz` or `.zst`.
pub fn to_file(path: &Path, overwrite: bool, settings: &Settings, job: &Job) -> Result<Generated> {
    settings.check()?;
    refuse_if_taken(path, overwrite)?;
    let folder = disk::parent(path);
    disk::create_folder(folder)?;
    let rows = settings.users * settings.visits + settings.items;
    disk::require_room(folder, 5 * rows, 32 * rows)?;
    disk::replace_file(path, |file| match path.extension().and_then(|extension| extension.to_str()) {
        Some("gz") => {
            let mut out = flate2::write::GzEncoder::new(file, flate2::Compression::fast());
            to_stream(&mut out, path, settings, job)
                .and_then(|generated| out.finish().doing("write", path).map(|_| generated))
        }
        Some("zst") => {
            let mut out = zstd::Encoder::new(file, 1).doing("write", path)?;
            to_stream(&mut out, path, settings, job)
                .and_then(|generated| out.finish().doing("write", path).map(|_| generated))
        }
        _ => to_stream(file, path, settings, job),
    })
}

/// Writes the log as CSV. `name` is what an error calls `out`.
pub fn to_stream(out: &mut (impl Write + Send), name: &Path, settings: &Settings, job: &Job) -> Result<Generated> {
    settings.check()?;
    job.memory
        .after(settings.items as usize / 8 + (8 << 20), || format!("generating {} items", count(settings.items)))?;
    let world = World::new(settings);
    let task_users = (TASK_ROWS * DAYS / settings.visits).max(1);
    let tasks_a_day = settings.users.div_ceil(task_users);
    let task = |number: u64| {
        let (day, mut random) = (number / tasks_a_day, ChaCha8Rng::seed_from_u64(!settings.seed));
        random.set_stream(number);
        let mut visits = Vec::new();
        for user in (number % tasks_a_day..settings.users).step_by(tasks_a_day as usize) {
            let habits = world.habits(user);
            let today = (day + user) % DAYS;
            let rows = habits.rows * (today + 1) / DAYS - habits.rows * today / DAYS;
            visits.extend((0..rows).map(|_| (user, world.visit(&habits, &mut random), World::repeats(&mut random))));
        }
        visits.shuffle(&mut random);
        let mut text = Vec::new();
        visits.iter().for_each(|&visit| world.write_row(visit, &mut text));
        (text, visits.into_iter().map(|(_, item, _)| item).collect::<Vec<_>>())
    };

    job.watch.stage("Generating", Some(settings.users), Unit::Users);
    let (mut seen, mut rows) = (IdSet::none_of(settings.items), 0);
    let write = |texts: Vec<Vec<u8>>| texts.iter().try_for_each(|text| out.write_all(text)).doing("write", name);
    write_behind(write, |send| {
        send(vec![b"user,item,count\n".to_vec()])?;
        let (tasks, wave) = (DAYS * tasks_a_day, 2 * rayon::current_num_threads().min(8) as u64);
        for first in (0..tasks).step_by(wave as usize) {
            job.stop_if_asked()?;
            job.watch.reached(first * task_users / DAYS);
            let (texts, items): (Vec<_>, Vec<_>) = (first..tasks.min(first + wave)).into_par_iter().map(task).unzip();
            for &item in items.iter().flatten() {
                seen.insert(item as u32);
                rows += 1;
            }
            send(texts)?;
        }
        // Real logs have a long tail of items that one user visited once.
        let (mut random, mut text) = (ChaCha8Rng::seed_from_u64(settings.seed.wrapping_add(1)), Vec::new());
        for item in (0..settings.items).filter(|&item| !seen.contains(item as u32)) {
            world.write_row((random.random_range(0..settings.users), item, 1), &mut text);
            rows += 1;
            if text.len() > 1 << 16 {
                job.stop_if_asked()?;
                send(vec![std::mem::take(&mut text)])?;
            }
        }
        send(vec![text])
    })?;
    Ok(Generated { users: settings.users, items: settings.items, topics: settings.topics, rows })
}
