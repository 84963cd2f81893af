//! The users x items matrix: its chunks, its names, and what is computed from it alone.

mod chunk;
mod cleaning;
pub(crate) mod embedded_ids;
mod marks;
pub(crate) mod names;
mod privacy;
pub mod reduce;
mod renumber;
pub mod stats;
mod subset;
mod summary;
mod trail;
mod transpose;
mod weighting;
mod writer;

use std::path::Path;

pub use chunk::Rows;
pub(crate) use chunk::{ChunkEntry, Matrix, RowsBuffer, StoredMatrix};
pub(crate) use cleaning::Reading;
pub use cleaning::{Aggregate, Cleaning, ItemRule, ItemsAs, Keep};
pub use marks::MarkingItem;
pub use names::{Labels, Names};
pub use privacy::DEFAULT_MIN_VISITORS;
pub(crate) use privacy::{PolicyAnnotation, PrivacyPolicy, Scope};
pub(crate) use renumber::{DROPPED, Renumbering};
pub(crate) use subset::{IdSet, Subset, without_users};
pub use summary::{Accounting, LeftOut, Shape, Summary};
pub(crate) use trail::{Seen, Trail};
pub(crate) use transpose::{transpose, transposing_memory};
pub(crate) use weighting::{LEAST_WEIGHT, RowWeights, Weigh, Weights};
pub use weighting::{Weighting, idf};
pub(crate) use writer::{ChunkWriter, Parts, SavedChunks, sum};

use crate::error::{Error, Result};
use crate::store::{Kind, RunArtifact, RunLayout, Stored, note_role};

/// Ids are 32 bits wide, and the largest few have special meanings.
pub const MOST_IDS: u64 = u32::MAX as u64 - 2;

/// The annotation that holds the fingerprint of each input file. Other files could give the same dataset, so the
/// fingerprints are no part of its content hash.
pub(crate) const INPUTS_ANNOTATION: &str = "inputs";

/// A stored matrix. Users are numbered by first appearance, and items by falling visitors.
pub struct Dataset {
    stored: Stored,
    summary: Summary,
    cells: StoredMatrix,
    pub users: Names,
    pub items: Names,
    pub labels: Labels,
}

impl Dataset {
    /// Opens a dataset whose items may be named.
    ///
    /// A run directory stands for its dataset or, if the run excluded categories, for its reduced dataset.
    ///
    /// # Errors
    /// Returns [`Error::Invalid`] for any other dataset that has the items of an excluded category.
    pub fn open(path: &Path) -> Result<Self> {
        let mut dataset = Self::open_whole(path)?;
        if RunLayout::find(path).is_some() {
            dataset = dataset.into_filtered()?;
        }
        dataset.load_privacy_policy()?.enforce_item_visibility()?;
        Ok(dataset)
    }

    /// If this is a run's dataset and has the items of an excluded category, returns the run's reduced dataset instead.
    pub(crate) fn into_filtered(self) -> Result<Self> {
        match self.stored.run().filter(|run| run.artifact == Some(RunArtifact::Dataset)) {
            Some(run) if !self.load_privacy_policy()?.annotation.pending_categories.is_empty() => {
                let path = run.layout.artifact_path(RunArtifact::Reduced);
                let message = "it is missing, and only it lacks the items that --exclude-category keeps out";
                Self::from_stored(Stored::open_if_exists(&path)?.ok_or_else(|| Error::damaged(&path, message))?)
            }
            _ => Ok(self),
        }
    }

    pub(crate) fn load_privacy_policy(&self) -> Result<PrivacyPolicy> {
        PrivacyPolicy::load(&self.stored)
    }

    /// For a use that needs every user, and names no item but a model's.
    pub fn open_whole(path: &Path) -> Result<Self> {
        Self::from_stored(Stored::open_as(path, Kind::Dataset)?)
    }

    pub fn from_stored(stored: Stored) -> Result<Self> {
        stored.expect(Kind::Dataset)?;
        Ok(Self {
            summary: stored.summary()?,
            cells: StoredMatrix::open(&stored)?,
            users: Names::open(stored.file("users")?)?,
            items: Names::open(stored.file("items")?)?,
            labels: Labels::open(&stored)?,
            stored,
        })
    }

    pub fn stored(&self) -> &Stored {
        &self.stored
    }

    pub fn summary(&self) -> &Summary {
        &self.summary
    }

    pub fn shape(&self) -> Shape {
        self.summary.shape
    }

    /// An item's label, or else its name.
    pub fn shown(&self, item: u32) -> Result<String> {
        self.labels.or_name(&self.items, item)
    }

    /// The number of users that visit each item. It never rises from one item to the next.
    pub fn visitors(&self) -> Result<Vec<u32>> {
        self.stored.file("visitors")?.to_vec()
    }

    /// The fingerprint of each file that it was read from.
    ///
    /// Release 0.1.0 kept them in the hidden marker, so there are none for a copy of its datasets that lacks that file.
    pub(crate) fn trails(&self) -> Result<Vec<Trail>> {
        if let Some(fingerprints) = self.stored.json(&note_role(INPUTS_ANNOTATION))? {
            return Ok(fingerprints);
        }
        let Some(text) = self.stored.origin()? else { return Ok(Vec::new()) };
        serde_json::from_str(&text).map_err(|error| Error::damaged(&self.stored.find_marker_path(), error))
    }

    /// The ids of the items, in order of first appearance or, where that was not stored, as they are.
    pub(crate) fn arrivals(&self) -> Result<Vec<u32>> {
        let stored = self.stored.optional_file("arrivals");
        stored.map_or_else(|| Ok((0..self.items.len() as u32).collect()), |file| file.to_vec())
    }

    /// Visits every chunk in order, with the id of its first user.
    pub fn for_each_chunk(&self, visit: impl FnMut(u32, Rows) -> Result<()>) -> Result<()> {
        self.matrix().scan(0, visit)
    }

    pub(crate) fn matrix(&self) -> Matrix<'_> {
        self.cells.matrix()
    }
}
