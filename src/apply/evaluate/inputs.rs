//! Reading what models are judged against. Each table becomes a dataset, in a working folder.

use std::path::Path;
use std::sync::Arc;

use super::{Settings, ids_in, load_events};
use crate::dataset::{DROPPED, Dataset, ItemsAs, Names};
use crate::error::{Error, Result};
use crate::ingest::{self, Input};
use crate::job::Job;
use crate::model::Model;
use crate::store::{Folder, Stored};
use crate::text::count;

pub(super) struct Inputs<'a> {
    pub models: &'a [Model],
    pub settings: &'a Settings,
    pub folder: &'a Folder,
    pub job: &'a Job<'a>,
}

impl Inputs<'_> {
    fn import(&self, path: &Path, name: &str, settings: &ingest::Settings) -> Result<Dataset> {
        self.job.hushed(|job| ingest::import(&[Input::from(path)], &self.folder.path().join(name), settings, job))
    }

    /// For pairs of names, by their columns. A header is then a pair that matches nothing.
    fn pairs(&self, [names, others, count]: [&str; 3]) -> ingest::Settings {
        ingest::Settings {
            user: Some(names.into()),
            item: Some(others.into()),
            encoding: self.settings.import.encoding.clone(),
            skip_bad_rows: self.settings.import.skip_bad_rows,
            count: Some(count.into()),
            header: Some(count != "none"),
            format: Some(ingest::Format::Csv),
            items_as: Some(ItemsAs::Raw),
            ..Default::default()
        }
    }

    /// For each model. A log is cleaned as the model's own was, and is read again only where that differs.
    pub fn tests(&self, path: &Path) -> Result<Vec<Arc<Dataset>>> {
        let is_dataset = Stored::is_meant_by(path);
        let cleaning = |model: &Model| {
            (model.summary().cleaning.clone(), model.stored().optional_file("excluded").map(|file| file.seal()))
        };
        let mut tests = Vec::<Arc<Dataset>>::new();
        for alike in self.models.chunk_by(|a, b| cleaning(a) == cleaning(b)) {
            if !tests.is_empty() && !path.is_file() && !path.is_dir() {
                return Err(Error::Invalid(
                    "these models were cleaned differently, so --test is read for each and cannot be a pipe".into(),
                ));
            }
            let work_path = self.folder.path().join(format!("test-{}", tests.len()));
            let test = self
                .job
                .hushed(|job| load_events(&[path.into()], &alike[0], &self.settings.import, &work_path, job))?;
            if !is_dataset && test.summary().cleaning.numbers_users && self.settings.test_users.is_none() {
                let problem =
                    "these users are named by their line, so the test's may or may not be the users that were fitted";
                return Err(Error::Invalid(format!("{problem}; pass --test-users same or --test-users new")));
            }
            tests.resize(tests.len() + alike.len(), Arc::new(test));
        }
        Ok(tests)
    }

    /// Items in the place of users, whichever column they are in.
    pub fn categories(&self, path: &Path) -> Result<Dataset> {
        let table = self.import(path, "categories", &self.pairs(["1", "2", "none"]))?;
        let Some(model) = self.models.first() else { return Ok(table) };
        let known = |names: &Names| {
            ids_in(names, &model.items, 0, self.job).map(|ids| ids.iter().filter(|&&id| id != DROPPED).count())
        };
        match known(&table.items)? > known(&table.users)? {
            true => self.import(path, "swapped", &self.pairs(["2", "1", "none"])),
            false => Ok(table),
        }
    }

    pub fn classes(&self, path: &Path) -> Result<Dataset> {
        let given = &self.settings.import;
        let (pseudonymise, missing) = (given.pseudonymise.clone(), given.missing.clone());
        let table = ingest::Settings { pseudonymise, missing, ..self.pairs(["1", "2", "none"]) };
        let Some(class) = self.settings.class.clone() else { return self.import(path, "classes", &table) };
        let are_numbered = self.models.first().is_some_and(|model| model.summary().cleaning.numbers_users);
        let user = given.user.clone().or(table.user.clone().filter(|_| !are_numbered));
        let by_name = ingest::Settings { user, item: Some(class), header: given.header, ..table };
        match self.import(path, "classes", &by_name) {
            Err(Error::Input { .. }) if by_name.user.is_none() => self.classes_by_row(path, by_name),
            outcome => outcome,
        }
    }

    /// With no column of users, the rows are the users in order.
    fn classes_by_row(&self, path: &Path, by_name: ingest::Settings) -> Result<Dataset> {
        let (format, only) = (Some(ingest::Format::Categorical), by_name.item.clone());
        let known =
            self.import(path, "classes", &ingest::Settings { format, only, item: None, count: None, ..by_name })?;
        match self.models.iter().find(|model| model.users.len() != known.users.len()) {
            Some(model) => Err(Error::Invalid(format!(
                "--classes names no users, so it needs a row for each of the {}; or pass --user",
                count(model.users.len())
            ))),
            None => Ok(known),
        }
    }

    /// The planted profiles of users, and of items.
    pub fn truth(&self, folder: &Path) -> Result<[Dataset; 2]> {
        if !folder.is_dir() {
            let folder = folder.display();
            return Err(Error::Invalid(format!("{folder} is not a folder; --truth takes one from `generate`")));
        }
        let planted = |file: &str| self.import(&folder.join(file), file, &self.pairs(["1", "2", "3"]));
        Ok([planted("users.csv")?, planted("items.csv")?])
    }
}
