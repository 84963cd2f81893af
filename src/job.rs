//! What every long operation is given: its limits, and someone to report to.

use std::path::Path;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use arrow_array::RecordBatch;

use crate::budget::Budget;
use crate::error::{Error, Result};

/// How long work may go on after a request to stop, in the hope of reaching a checkpoint.
const GRACE: Duration = Duration::from_millis(1200);

/// What a stage counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    Bytes,
    Users,
    Items,
    Passes,
    Topics,
}

/// Receives progress, and may ask for a stop. The library itself prints nothing.
pub trait Watch: Sync {
    /// A stage begins, and the one before it is over.
    fn stage(&self, _name: &str, _total: Option<u64>, _unit: Unit) {}
    /// The stage is over, and none follows at once.
    fn rest(&self) {}
    /// The stage has got this far.
    fn reached(&self, _done: u64) {}
    /// The latest figure of the stage, such as a likelihood.
    fn status(&self, _text: &str) {}
    /// Something that the user should know.
    fn note(&self, _text: &str) {}
    fn wants_stop(&self) -> bool {
        false
    }
}

/// Watches nothing.
pub struct Silent;

impl Watch for Silent {}

/// Passes on only the request to stop.
struct Hushed<'a>(&'a dyn Watch);

impl Watch for Hushed<'_> {
    fn wants_stop(&self) -> bool {
        self.0.wants_stop()
    }
}

/// A table in the caller's memory. Among the inputs it goes by the name [`FRAME`].
pub trait Frame: Sync {
    /// Its rows, from the first. A column is found by its name, so the batches may differ in their types.
    fn batches(&self) -> Box<dyn Iterator<Item = Result<RecordBatch>> + Send + '_>;
    /// Whether they can be had more than once.
    fn is_repeatable(&self) -> bool;
}

pub const FRAME: &str = "<table>";

/// Work for another process, which passes it to [`perform`](crate::model::plsa::perform). It is safe to repeat.
pub struct Order {
    pub text: String,
    /// The earlier orders whose outcomes it takes.
    pub inputs: Vec<usize>,
}

/// Other processes, which make the passes of a pLSA fit.
pub trait Crew: Sync {
    /// Returns the outcome of each order.
    fn carry_out(&self, orders: Vec<Order>) -> Result<Vec<String>>;
    /// A folder that they all can write, in place of the dataset's.
    fn scratch(&self) -> Option<&Path>;
    /// The number of shards, in place of the one that suits the data.
    fn shards(&self) -> Option<usize>;
}

/// The limits of an operation, which change its speed and never its bytes, and what its caller lends it.
pub struct Job<'a> {
    pub memory: Budget,
    /// Zero saves at every chance.
    pub checkpoint_every: Duration,
    /// Ignore finished results and checkpoints.
    pub fresh: bool,
    pub watch: &'a dyn Watch,
    pub frame: Option<&'a dyn Frame>,
    pub crew: Option<&'a dyn Crew>,
    stop_seen: OnceLock<Instant>,
}

impl<'a> Job<'a> {
    pub fn new(memory: Budget, watch: &'a dyn Watch) -> Self {
        let (checkpoint_every, stop_seen) = (Duration::from_secs(30), OnceLock::new());
        Self { memory, checkpoint_every, fresh: false, watch, frame: None, crew: None, stop_seen }
    }

    /// Runs `work` on up to `threads` workers: as many as the memory budget has room for.
    pub fn on_threads<T: Send>(&self, threads: usize, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
        let threads = threads.clamp(1, self.memory.most_threads());
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build();
        pool.map_err(|error| Error::Invalid(format!("cannot start {threads} threads: {error}")))?.install(work)
    }

    /// Runs a part of the current stage that would otherwise report stages of its own.
    pub(crate) fn hushed<T>(&self, work: impl FnOnce(&Job) -> T) -> T {
        work(&Job { watch: &Hushed(self.watch), stop_seen: self.stop_seen.clone(), ..*self })
    }

    /// Stops at once if asked to.
    pub(crate) fn stop_if_asked(&self) -> Result<()> {
        if self.watch.wants_stop() { Err(Error::Interrupted) } else { Ok(()) }
    }

    /// For work on its way to a checkpoint: stops if asked to, once the checkpoint proves too far off.
    pub(crate) fn stop_if_overdue(&self) -> Result<()> {
        let overdue = self.watch.wants_stop() && self.stop_seen.get_or_init(Instant::now).elapsed() > GRACE;
        if overdue { Err(Error::Interrupted) } else { Ok(()) }
    }
}
