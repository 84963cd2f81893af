//! A stored model's users and items as vectors.

use std::sync::Arc;

use super::{Method, Model, Table};
use crate::error::{Error, Result};
use crate::store::{Draft, Folder, Source};

/// Begins the roles of the files that a model keeps of another.
pub(super) const BASIS: &str = "basis_";

impl Model {
    fn table(&self, role: &str, width: usize) -> Result<Table> {
        let file = self.stored.file(role)?;
        Ok(Table { rows: file.len() / (4 * width as u64), file: file as Arc<dyn Source + Send>, width })
    }

    /// The length of the vectors of a model that has no segments.
    pub fn dimensions(&self) -> Option<usize> {
        self.lsa().map(|record| record.singular_values.len()).or(self.recommender().map(|record| record.dimensions))
    }

    /// The rows of A·V, or else the profiles. A recommender stores neither.
    pub(crate) fn user_vectors(&self) -> Result<Table> {
        self.lsa().map_or_else(|| self.profiles(), |record| self.table("user_vectors", record.singular_values.len()))
    }

    /// The rows of V, which a recommender has only for its first items, or else the [`topics`](Self::topics).
    pub(crate) fn item_vectors(&self) -> Result<Table> {
        self.dimensions().map_or_else(|| self.topics(), |width| self.table("item_vectors", width))
    }

    /// The columns of those tables, in the order that an export has them.
    pub(super) fn vector_columns(&self) -> Vec<usize> {
        self.dimensions()
            .map_or_else(|| self.segments_by_id().map(|own| own.column).collect(), |len| (0..len).collect())
    }

    /// A user's vector or profile, as an export has it.
    pub fn user_vector(&self, user: u32) -> Result<Vec<f32>> {
        let table = self.user_vectors()?;
        let mut vector = vec![0.0; table.width];
        table.read_row(user, &mut vector)?;
        Ok(self.vector_columns().into_iter().map(|column| vector[column]).collect())
    }

    /// Whether a user's row of that table rests on anything.
    pub(crate) fn has_placed(&self, user: u32, row: &[f32]) -> Result<bool> {
        match self.lsa() {
            Some(record) => Ok(!record.is_origin(row)),
            None if self.has_segments() => Ok(self.membership(user)?.segment().is_ok()),
            None => Ok(row.iter().any(|&own| own != 0.0)),
        }
    }

    /// Refuses a model whose profiles only say which cluster a user is in.
    pub(crate) fn expect_telling_profiles(&self, instead: &str) -> Result<()> {
        if self.plsa().is_some() || self.is_of_items() || !self.has_segments() {
            return Ok(());
        }
        let (path, method) = (self.stored.path().display(), self.summary.method.name());
        Err(Error::Invalid(format!(
            "{path} is from `fit {method}`, which tells only the cluster of a user; fit plsa or lsa{instead}"
        )))
    }

    /// The sums of the clusters, for k-means of users.
    pub(super) fn centres(&self) -> Option<Table> {
        let Method::Kmeans(record) = &self.summary.method else { return None };
        self.table("centres", record.centres.len()).ok()
    }

    /// The model that knows what to make of a new user's items: this one, or the one whose vectors it clustered.
    pub(crate) fn basis(&self) -> &Model {
        self.basis.as_deref().unwrap_or(self)
    }

    /// The files that another model needs, to place new users among this one's vectors.
    pub(super) fn copy_as_basis(&self, folder: &Folder) -> Result<Vec<(String, Draft)>> {
        // A table of no names is its trailer.
        let nobody = folder.draft_of(&[0u64; 2])?;
        let mut files = vec![("summary", folder.draft_of(self.stored.summary_text().as_bytes())?), ("users", nobody)];
        files.extend(folder.copies(&self.stored, ["items", "labels", "visitors", "topics", "item_vectors"])?);
        Ok(files.into_iter().map(|(role, file)| (format!("{BASIS}{role}"), file)).collect())
    }
}

/// A stored table of `f32`, for another program to map. Its file is never changed, though it may be unlinked.
#[derive(Debug, serde::Serialize)]
pub struct Located {
    #[serde(serialize_with = "crate::text::lossy::serialize_path")]
    pub path: std::path::PathBuf,
    pub offset: usize,
    pub rows: u64,
    /// The segment's id, or the dimension, of each column.
    pub columns: Vec<u32>,
}

impl Model {
    /// `role` is `profiles` or `topics` for pLSA, and otherwise `user_vectors` or `item_vectors`.
    pub fn locate(&self, role: &str, job: &crate::Job) -> Result<Located> {
        let table = match (role, self.stored.optional_file(role)) {
            ("profiles" | "user_vectors", Some(_)) => self.user_vectors()?,
            ("topics" | "item_vectors", Some(_)) => self.item_vectors()?,
            _ => return Err(crate::Error::Invalid(format!("{} stores no {role}", self.stored.path().display()))),
        };
        let id = |column: u32| if self.has_segments() { self.segment_in(column).id } else { column };
        let (path, offset) = self.stored.locate(role, job)?;
        Ok(Located { path, offset, rows: table.rows, columns: (0..table.width as u32).map(id).collect() })
    }
}
