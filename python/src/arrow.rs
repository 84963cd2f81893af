//! Tables in and out, through Arrow's C stream interface.

use std::ffi::CStr;
use std::sync::Arc;

use arrow_array::ffi_stream::{FFI_ArrowArrayStream, RecordBatchStreamReader};
use arrow_array::{RecordBatch, RecordBatchIterator};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyCapsule, PyIterator};
use segmill::{Error, Frame, Result};

use crate::relay::{Line, shared};

const STREAM: &CStr = c"arrow_array_stream";

/// A table as Python hands it over: `pieces()` yields objects that each have `__arrow_c_stream__`.
#[derive(FromPyObject)]
pub struct Pieces {
    #[pyo3(from_py_with = shared)]
    pieces: Arc<Py<PyAny>>,
    is_repeatable: bool,
}

pub struct Lent<'a>(pub &'a Pieces, pub &'a Line);

#[expect(unsafe_code)]
fn stream_of(piece: Bound<PyAny>) -> PyResult<RecordBatchStreamReader> {
    let capsule = piece.call_method0("__arrow_c_stream__")?.cast_into::<PyCapsule>()?;
    let stream = capsule.pointer_checked(Some(STREAM))?;
    // SAFETY: a capsule of that name holds such a stream. It is moved out, and left marked as released.
    unsafe { RecordBatchStreamReader::from_raw(stream.as_ptr().cast()) }
        .map_err(|own| PyValueError::new_err(own.to_string()))
}

impl Lent<'_> {
    fn streams(&self) -> Result<impl Iterator<Item = Result<RecordBatchStreamReader>> + Send> {
        let (function, line) = (self.0.pieces.clone(), self.1);
        let pieces: Arc<Py<PyIterator>> =
            line.ask(move |py| Ok(function.bind(py).call0()?.try_iter()?.unbind().into()))?;
        Ok(std::iter::from_fn(move || {
            let pieces = pieces.clone();
            line.ask(move |py| pieces.bind(py).clone().next().map(|own| stream_of(own?)).transpose()).transpose()
        }))
    }
}

/// The items, or else the one error.
fn opened<T>(all: Result<impl Iterator<Item = Result<T>>>) -> impl Iterator<Item = Result<T>> {
    let (all, error) = all.map_or_else(|error| (None, Some(Err(error))), |all| (Some(all), None));
    all.into_iter().flatten().chain(error)
}

impl Frame for Lent<'_> {
    fn batches(&self) -> Box<dyn Iterator<Item = Result<RecordBatch>> + Send + '_> {
        let unreadable = |error| Error::Invalid(format!("the table cannot be read: {error}"));
        let batches = move |stream: RecordBatchStreamReader| stream.map(move |own| own.map_err(unreadable));
        Box::new(opened(self.streams()).flat_map(move |stream| opened(stream.map(batches))))
    }

    fn is_repeatable(&self) -> bool {
        self.0.is_repeatable
    }
}

/// A command's result, for `pyarrow.table`.
#[pyclass(frozen)]
pub struct Table(pub Vec<RecordBatch>);

#[pymethods]
impl Table {
    /// The interface lets a producer pass over the schema that is asked for.
    #[pyo3(signature = (requested_schema = None))]
    fn __arrow_c_stream__<'py>(
        &self,
        py: Python<'py>,
        requested_schema: Option<Py<PyAny>>,
    ) -> PyResult<Bound<'py, PyCapsule>> {
        drop(requested_schema);
        let batches = RecordBatchIterator::new(self.0.clone().into_iter().map(Ok), self.0[0].schema());
        PyCapsule::new_with_value(py, FFI_ArrowArrayStream::new(Box::new(batches)), STREAM)
    }
}
