//! segmill turns a log of who visited what into audience segments, on data far larger than memory.
//!
//! ```
//! use segmill::{Budget, Job, Silent, pipeline};
//!
//! let out = tempfile::tempdir()?;
//! let job = Job::new(Budget::from_system(), &Silent);
//! let run = pipeline::run(&["fixtures/visits.csv".into()], out.path(), &Default::default(), &job)?;
//! for segment in run.fitted.model.segments() {
//!     println!("{} users: {}", segment.users, segment.name);
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Each step is a call of its own, and a result of any length is visited a row at a time:
//!
//! ```
//! use segmill::apply::{assign, recommend};
//! use segmill::model::{self, plsa};
//! use segmill::{Budget, Job, Silent, ingest};
//!
//! let (out, log) = (tempfile::tempdir()?, std::path::PathBuf::from("fixtures/visits.csv"));
//! let job = Job::new(Budget::new(64 << 20)?, &Silent);
//! let data = ingest::import(&[(&log).into()], &out.path().join("data"), &Default::default(), &job)?;
//!
//! let six = model::Settings::Plsa(plsa::Settings { topics: Some(6), ..Default::default() });
//! let topics = model::fit(&data, None, &out.path().join("topics"), &six, &job)?.model;
//! assign::assign(&topics, &[log], &Default::default(), &job, |row| {
//!     println!("{}: {:?}", row.user, row.segment.map(|(segment, _)| &segment.name));
//!     Ok(())
//! })?;
//!
//! let ranking = model::Settings::Recommender(Default::default());
//! let ranker = model::fit(&data, None, &out.path().join("ranker"), &ranking, &job)?.model;
//! let (wanted, mut items) = (recommend::Settings { users: vec!["u17".into()], top: 3, ..Default::default() }, Vec::new());
//! recommend::recommend(&ranker, &wanted, &job, |row| {
//!     items.push(row.item.to_owned());
//!     Ok(())
//! })?;
//! assert_eq!(items.len(), 3);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! | to | call |
//! |---|---|
//! | do the whole job | [`pipeline::run`], [`pipeline::update`] |
//! | make a [`Dataset`] | [`ingest::import`], [`ingest::merge`], [`dataset::reduce::reduce`] |
//! | make a [`Model`] | [`model::fit`], [`model::refit`] |
//! | use one | the modules of [`apply`]; [`output::export_model`], [`pipeline::report`] |
//! | limit memory, show progress, or stop | [`Job`], [`Budget`], [`Watch`] |
//!
//! Each `Settings` has the flags of its command, with their defaults. ARCHITECTURE.md is the map of the modules.

pub mod apply;
mod budget;
pub mod cli;
pub mod dataset;
mod error;
mod flags;
pub mod ingest;
mod job;
pub mod kernel;
pub mod model;
pub mod output;
pub mod pipeline;
pub mod store;
mod system_memory;
#[cfg(test)]
mod testing;
pub mod text;

pub use budget::Budget;
pub use dataset::Dataset;
pub use error::{Error, MemoryBound, Result};
pub use job::{Crew, FRAME, Frame, Job, Order, Silent, Unit, Watch};
pub use model::Model;
