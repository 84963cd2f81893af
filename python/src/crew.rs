//! A Dask cluster, as the crew of a fit.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use pyo3::prelude::*;
use segmill::{Crew, Order, Result};

use crate::relay::{Line, shared};

#[derive(FromPyObject)]
pub struct Cluster {
    #[pyo3(from_py_with = shared)]
    carry_out: Arc<Py<PyAny>>,
    scratch: Option<PathBuf>,
    shards: Option<usize>,
}

pub struct Hired<'a>(pub &'a Cluster, pub &'a Line);

impl Crew for Hired<'_> {
    fn carry_out(&self, orders: Vec<Order>) -> Result<Vec<String>> {
        let (Self(cluster, line), orders) =
            (self, Vec::from_iter(orders.into_iter().map(|own| (own.text, own.inputs))));
        let function = cluster.carry_out.clone();
        line.ask(move |py| function.call1(py, (orders,))?.extract(py))
    }

    fn scratch(&self) -> Option<&Path> {
        self.0.scratch.as_deref()
    }

    fn shards(&self) -> Option<usize> {
        self.0.shards
    }
}
