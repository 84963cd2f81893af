//! What the unit tests share.

use std::path::PathBuf;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use proptest::test_runner::{Config, RngSeed};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::Budget;
use crate::dataset::{Dataset, Weighting};
use crate::ingest::{Settings, import};
use crate::model::sweeps::{BLOCK, Layout};
use crate::store::{Draft, Folder, Kind, Source};
use crate::{Job, Silent};

/// The same cases on every run.
pub fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

/// A temporary folder, and a job with plenty of memory.
pub struct Bench {
    root: tempfile::TempDir,
    used: AtomicU32,
    pub job: Job<'static>,
}

impl Bench {
    pub fn new() -> Self {
        Self {
            root: tempfile::tempdir().unwrap(),
            used: 0.into(),
            job: Job::new(Budget::new(1 << 30).unwrap(), &Silent),
        }
    }

    /// A path that is not in use.
    pub fn path(&self) -> PathBuf {
        self.root.path().join(self.used.fetch_add(1, Relaxed).to_string())
    }

    pub fn folder(&self) -> Folder {
        Folder::claim(&self.path(), Kind::Dataset).unwrap()
    }

    pub fn file(&self, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path();
        std::fs::write(&path, content).unwrap();
        path
    }

    pub fn import(&self, content: impl AsRef<[u8]>, settings: &Settings) -> crate::Result<Dataset> {
        import(&[self.file(content).into()], &self.path(), settings, &self.job)
    }
}

/// Users with no cell, one cell, a few, and more than a vector's worth, over items of falling popularity.
pub fn uneven_dataset(bench: &Bench, users: u32, items: u32, unit: f64) -> Dataset {
    let (mut random, mut log) = (ChaCha8Rng::seed_from_u64(7), String::from("user,item,count\n"));
    for user in 0..users {
        log += &format!("{user},0,0\n");
        for _ in 0..[0, 1, 3, 9, 17, 40][user as usize % 6] {
            let item = (random.random::<f64>().powi(2) * f64::from(items / 5)) as u32 * 5
                + (user + random.random_range(0..2)) % 5;
            log += &format!("{user},{item},{:e}\n", unit * [1.0, 1.0, 2.0, 7.0, 0.5][random.random_range(0..5)]);
        }
    }
    bench.import(log, &Default::default()).unwrap()
}

pub fn cells_of(dataset: &Dataset, weighting: Weighting) -> Vec<(usize, usize, f64)> {
    let mut cells = Vec::new();
    let collect = |first: u32, rows: crate::dataset::Rows| {
        for (user, (items, counts)) in (first as usize..).zip(rows.iter()) {
            cells.extend(
                items.iter().zip(counts).map(|(&item, &count)| (user, item as usize, weighting.weigh(count).into())),
            );
        }
        Ok(())
    };
    dataset.for_each_chunk(collect).unwrap();
    cells
}

/// A row for each user, by the formulas.
pub fn dense_rows(dataset: &Dataset, weighting: Weighting) -> Table {
    let (shape, visitors) = (dataset.shape(), dataset.visitors().unwrap());
    let mut rows = vec![vec![0.0; shape.items as usize]; shape.users as usize];
    cells_of(dataset, weighting).into_iter().for_each(|(user, item, weight)| rows[user][item] = weight);
    for row in rows.iter_mut().filter(|_| weighting == Weighting::Tfidf) {
        let total: f64 = row.iter().sum();
        for (cell, &visitors) in row.iter_mut().zip(&visitors).filter(|(cell, _)| **cell > 0.0) {
            *cell *= (shape.users as f64 / f64::from(visitors)).ln() / total;
        }
    }
    rows
}

/// Keeps only so many blocks of items in memory, and maps so many cold rows at a time.
pub fn squeezed(hot: usize, window: usize) -> impl Fn(Layout) -> Layout + Sync {
    move |layout| Layout { hot: (hot * BLOCK).min(layout.items), window, ..layout }
}

pub fn rows_of(stored: &crate::model::Table) -> Table {
    let mut all = Vec::new();
    let add = |rows: &[f32]| {
        all.extend(rows.chunks(stored.width).map(|row| row.iter().copied().map(f64::from).collect()));
        Ok(())
    };
    stored.scan(add).unwrap();
    all
}

pub type Table = Vec<Vec<f64>>;

pub fn table(draft: &Draft, width: usize) -> Table {
    let window = draft.window(0, draft.len() as usize).unwrap();
    window.cast::<f32>().chunks(width).map(|row| row.iter().copied().map(f64::from).collect()).collect()
}
