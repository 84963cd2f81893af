//! `segmill._native`: the commands, for the Python package. It holds no algorithm, and no flag of its own.

mod arrow;
mod crew;
mod errors;
mod relay;

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::{Mutex, Once, PoisonError};

use pyo3::prelude::*;
use relay::{Line, relay};
use segmill::cli::Call;
use segmill::{Budget, Job, Model, store};

/// What Arrow takes to hand over a data frame piece by piece.
const HANDING_OVER: u64 = 8 << 20;

/// Keeps the allocator frugal for as long as any call has a ceiling. The setting is the whole process's.
struct Frugal;

static FRUGAL_CALLS: Mutex<usize> = Mutex::new(0);

impl Frugal {
    fn new() -> Self {
        static DIVIDED: Once = Once::new();
        DIVIDED.call_once(store::map_code_in_pieces);
        let mut calls = FRUGAL_CALLS.lock().unwrap_or_else(PoisonError::into_inner);
        *calls += 1;
        store::return_freed_memory();
        Self
    }
}

impl Drop for Frugal {
    fn drop(&mut self) {
        let mut calls = FRUGAL_CALLS.lock().unwrap_or_else(PoisonError::into_inner);
        *calls -= 1;
        if *calls == 0 {
            store::keep_freed_memory();
        }
    }
}

/// The `segmill` command, in an interpreter that has taken `host` bytes.
#[pyfunction]
fn main(py: Python, arguments: Vec<OsString>, host: u64) -> u8 {
    py.detach(|| segmill::cli::main(arguments, host))
}

/// Carries out a command, and returns what it would print: a text, or a table.
#[pyfunction]
fn call(
    py: Python,
    arguments: Vec<OsString>,
    watch: Option<Py<PyAny>>,
    frame: Option<arrow::Pieces>,
    crew: Option<crew::Cluster>,
) -> PyResult<(String, Option<arrow::Table>)> {
    let call = Call::parse(["segmill".into()].into_iter().chain(arguments)).map_err(errors::of_arguments)?;
    store::limit_malloc_arenas().map_err(errors::of)?;
    let _frugal = call.has_ceiling().then(Frugal::new);
    let reply = relay(py, watch, |line| {
        let frame = frame.as_ref().map(|own| arrow::Lent(own, line));
        let crew = crew.as_ref().map(|own| crew::Hired(own, line));
        let mut job = call.job(frame.as_ref().map_or(0, |_| HANDING_OVER), line)?;
        (job.frame, job.crew) = (frame.as_ref().map(|own| own as _), crew.as_ref().map(|own| own as _));
        call.reply(&job)
    })?;
    Ok((String::from_utf8(reply.text)?, reply.table.map(arrow::Table)))
}

/// The long flags of `subcommand` that cannot be given without a value.
#[pyfunction]
fn list_flags_requiring_value(subcommand: &str) -> Vec<String> {
    Call::list_flags_requiring_value(subcommand)
}

fn job(memory: Option<u64>, line: &Line) -> segmill::Result<Job<'_>> {
    Ok(Job::new(memory.map_or_else(Budget::try_from_system, Budget::new)?, line))
}

/// One task of a fit on a cluster.
#[pyfunction]
fn perform(py: Python, order: &str, inputs: Vec<String>, memory: Option<u64>, threads: usize) -> PyResult<String> {
    let _frugal = memory.map(|_| Frugal::new());
    relay(py, None, |line| {
        let job = &job(memory, line)?;
        job.on_threads(threads, || segmill::model::plsa::perform(order, &inputs, job))
    })
}

/// The file of a stored table, the offset of its numbers, its rows, and the id of each column.
#[pyfunction]
fn locate(py: Python, model: PathBuf, role: &str) -> PyResult<(PathBuf, usize, u64, Vec<u32>)> {
    let found = relay(py, None, |line| Model::open(&model)?.locate(role, &job(Some(Budget::LEAST), line)?))?;
    Ok((found.path, found.offset, found.rows, found.columns))
}

/// The folder that `path` stands for, if it opens as a model, or else as a dataset.
#[pyfunction]
fn folder_of(py: Python, path: PathBuf, is_model: bool) -> PyResult<PathBuf> {
    let kind = if is_model { store::Kind::Model } else { store::Kind::Dataset };
    py.detach(|| store::Stored::open_as(&path, kind).map(|own| own.path().into())).map_err(errors::of)
}

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::{call, folder_of, list_flags_requiring_value, locate, main, perform};

    #[pymodule_export]
    const FRAME: &str = segmill::FRAME;
    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
