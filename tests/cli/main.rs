//! The binary, as a user meets it.

mod assign;
mod bad_input;
mod clope;
mod contract;
mod evaluate;
mod examples;
mod folders;
mod forget;
mod formats;
mod guards;
mod input_changes;
mod input_errors;
mod job;
mod label;
mod meaning;
mod memory_limits;
mod merge;
mod non_utf8_paths;
mod points;
mod previous;
mod recommend;
mod reduce;
mod report;
mod similar;
#[path = "../support/mod.rs"]
mod support;
mod tables;
mod terminal;
mod topics;
mod update;
mod update_edge_cases;
mod vectors;
mod weeks;
