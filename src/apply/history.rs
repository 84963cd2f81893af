//! What users have visited: a dataset, or the copy of one that some models keep.

use std::path::Path;

use super::{ids_in, open_compatible_dataset, open_run_dataset};
use crate::dataset::{DROPPED, Dataset, Labels, Matrix, Names, PrivacyPolicy, Scope, StoredMatrix};
use crate::error::{Error, Result};
use crate::ingest::ImportRequest;
use crate::job::Job;
use crate::model::Model;
use crate::store::Stored;

/// Up to this many names are looked up one by one, which is quicker than reading a whole table.
pub(super) const FEW_NAMES: usize = 2000;

pub(super) enum History<'a> {
    Own(&'a Model, StoredMatrix),
    Dataset(Box<Dataset>),
}

impl<'a> History<'a> {
    /// Returns the dataset at `path`, or else that of the model's run, or else the model's copy, for a command that
    /// names only the model's items.
    pub fn find(model: &'a Model, path: Option<&Path>) -> Result<Option<Self>> {
        Self::find_in_scope(model, path, Scope::Users)
    }

    /// Returns the history like [`find`](Self::find). With [`Scope::All`], the command may name its items too.
    fn find_in_scope(model: &'a Model, path: Option<&Path>, scope: Scope) -> Result<Option<Self>> {
        if let Some(path) = path {
            let dataset = open_compatible_dataset(model, path, scope, ImportRequest::new(&Default::default()))?;
            return Ok(Some(Self::Dataset(dataset.into())));
        }
        if let Some(mut dataset) = open_run_dataset(model)?.filter(|dataset| dataset.users.is_same_as(&model.users)) {
            if scope == Scope::All {
                dataset = dataset.into_filtered()?;
                PrivacyPolicy::load(model.stored())?.enforce(&dataset.load_privacy_policy()?, Scope::Items, "")?;
            }
            return Ok(Some(Self::Dataset(dataset.into())));
        }
        model
            .stored()
            .optional_file("cells")
            .map(|_| Ok(Self::Own(model, StoredMatrix::open(model.stored())?)))
            .transpose()
    }

    /// `purpose` ends the refusal where there is none.
    pub fn require(model: &'a Model, given: Option<&Path>, purpose: &str) -> Result<Self> {
        Self::require_in_scope(model, given, Scope::Users, purpose)
    }

    /// Returns the history like [`require`](Self::require). With [`Scope::All`], the command may name its items too.
    pub fn require_in_scope(model: &'a Model, given: Option<&Path>, scope: Scope, purpose: &str) -> Result<Self> {
        let path = model.stored().path().display();
        let lack =
            || Error::Invalid(format!("{path} does not keep its users' visits; pass --history DATASET, {purpose}"));
        Self::find_in_scope(model, given, scope)?.ok_or_else(lack)
    }

    fn parts(&self) -> (&Stored, &Names, &Names, &Labels) {
        match self {
            Self::Own(model, _) => (model.stored(), &model.users, &model.items, &model.labels),
            Self::Dataset(dataset) => (dataset.stored(), &dataset.users, &dataset.items, &dataset.labels),
        }
    }

    pub fn stored(&self) -> &Stored {
        self.parts().0
    }

    pub fn users(&self) -> &Names {
        self.parts().1
    }

    pub fn items(&self) -> &Names {
        self.parts().2
    }

    pub fn labels(&self) -> &Labels {
        self.parts().3
    }

    pub fn matrix(&self) -> Matrix<'_> {
        match self {
            Self::Own(_, own) => own.matrix(),
            Self::Dataset(dataset) => dataset.matrix(),
        }
    }

    /// For each item, its id among `names`. Where only some `users` matter, the others' items may be left out.
    pub fn item_ids(&self, names: &Names, users: Option<&[u32]>, held: usize, job: &Job) -> Result<Vec<u32>> {
        let (mut reader, mut wanted) = (self.matrix().reader(), Vec::new());
        let is_few = |wanted: &[u32]| users.is_some_and(|users| users.len() + wanted.len() <= FEW_NAMES);
        for &user in users.into_iter().flatten() {
            if is_few(&wanted) {
                wanted.extend(reader.row(user)?.0.iter().take(FEW_NAMES));
            }
        }
        if !is_few(&wanted) {
            return ids_in(self.items(), names, held, job);
        }
        let (mut ids, are_same) = (vec![DROPPED; self.items().len() as usize], self.items().is_same_as(names));
        for item in wanted {
            ids[item as usize] = if are_same { item } else { names.find(&self.items().get(item)?)?.unwrap_or(DROPPED) };
        }
        Ok(ids)
    }
}

/// The known ones of a row's `items`, under their `new_ids`, ascending.
pub(super) fn renumbered(items: &[u32], new_ids: &[u32]) -> Vec<u32> {
    let mut known: Vec<_> = items.iter().map(|&item| new_ids[item as usize]).filter(|&id| id != DROPPED).collect();
    known.sort_unstable();
    known
}
