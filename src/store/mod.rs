//! Files, folders and memory. docs/format.md has the byte layouts and the argument for crash safety.
#![allow(unsafe_code)]

mod checkpoint;
#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod code;
pub(crate) mod disk;
mod draft;
mod folder;
mod held;
mod lock;
mod manifest;
mod memory;
pub(crate) mod pack;
mod parcel;
pub(crate) mod radix;
mod relay;
pub(crate) mod run_layout;
mod run_metadata;
mod sealed;
mod sort;
mod stored;
pub(crate) mod system;
mod temporary;
mod window;

pub(crate) use crate::budget::MIB;
pub(crate) use checkpoint::Checkpoints;
pub use disk::evict_after_use;
#[cfg(feature = "failpoints")]
pub use disk::failpoints;
pub(crate) use draft::{Draft, Mark};
pub(crate) use folder::{Folder, Recipe};
pub(crate) use held::{Held, Mapped};
pub use manifest::Kind;
pub(crate) use manifest::{PRIVACY_ANNOTATION, WITHHELD_USERS_ANNOTATION, is_privacy_file_key, note_role};
pub(crate) use memory::{HUGE_PAGE, Pages, prefetch, prefetch_to_write, shed_memory};
pub use memory::{keep_freed_memory, limit_malloc_arenas, map_code_in_pieces, return_freed_memory};
pub(crate) use parcel::{Exchange, Outbox, Parcel};
pub(crate) use radix::Keyed;
pub(crate) use relay::{pull_ahead, read_ahead, write_behind};
pub(crate) use run_layout::{RunArtifact, RunLayout};
pub(crate) use run_metadata::RunMetadata;
pub(crate) use sealed::Sealed;
pub(crate) use sort::{Runs, SavedRuns, Sorter};
pub use stored::Stored;
pub(crate) use temporary::Temporary;
pub(crate) use window::{Source, Window, first_values, value_at, values};

/// Raised when a change to any layout would mislead an older reader.
pub const FORMAT_VERSION: u32 = 1;

#[cfg(target_endian = "big")]
compile_error!("stored arrays are little-endian, and are used in place");
