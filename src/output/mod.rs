//! Results as people and other programs read them: terminal tables, exported files, the report and maps.

mod arrays;
mod arrow_table;
mod csv_file;
mod document;
mod export;
mod files;
mod json_list;
mod ledger;
pub mod map;
mod marks;
mod parquet_file;
pub mod report;
mod table_file;
pub mod tables;

pub use export::{CHANGES_HEADER, Exported, Format, Settings, export_dataset, export_model, write_mover};
pub(crate) use export::{write_changes, write_descriptions, write_item_clusters, write_segments, write_topics};
pub(crate) use files::{Files, install_files};
pub use table_file::{TableFile, arrow_table, print_json, print_table};
