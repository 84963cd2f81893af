//! Jobs that are made of several steps.

pub mod disk_bench;
mod forget;
pub mod generate;
mod previous_model;
mod run;
mod run_directory;
mod run_transaction;
mod update;
mod verify;

pub use forget::{ForgetSettings, Forgotten, forget};
pub use run::{Run, Settings, run};
pub use run_directory::{Labelled, label, report};
pub use update::{UpdateSettings, Updated, update};
pub use verify::{Verified, verify};
