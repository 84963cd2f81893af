//! A copy of a model that does not name some users and items. Its topics stay as they were learnt.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::description::{self, ATTRIBUTES, CATEGORIES, WORDS};
use super::lineage::CHANGES;
use super::naming::{NAMES, Naming, Taken, format_name_part, is_placeholder};
use super::user_removal::TRAINING;
use super::vectors::BASIS;
use super::{Description, Model, Segment, Summary, segments};
use crate::dataset::embedded_ids::{EmbeddedIdMatcher, WordIds};
use crate::dataset::names::{ABSENT, NameLog};
use crate::dataset::{IdSet, Names};
use crate::error::Result;
use crate::job::{Job, Unit};
use crate::store::{Draft, Folder, MIB, is_privacy_file_key, note_role};
use crate::text::counted;

/// With more removed items than this, every generated segment name is replaced, and none is searched for them.
const MAX_SEARCHED_ITEMS: u64 = 1000;

/// What a copy of a model must not name.
pub(crate) struct Redaction {
    /// The users that the copy lacks.
    pub removed_users: IdSet,
    /// The users that keep their rows, under a placeholder name.
    pub anonymised_users: IdSet,
    /// The items that keep their rows, under a placeholder name.
    pub removed_items: IdSet,
    /// The ids that no item, label or segment name may contain. Those of the users above are added.
    pub ids: EmbeddedIdMatcher,
    pub item_mode: ItemMode,
}

/// How a redaction treats the items, and the text that was generated from them.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum ItemMode {
    /// No item or segment name changes.
    Keep,
    /// Those that contain an id, or a removed item, are replaced.
    Search,
    /// `removed_items` is complete, and every generated name and description is replaced.
    ReplaceAll,
}

/// The model that a redacted copy was made from.
#[derive(Clone, Copy)]
pub(super) struct RedactionSource {
    pub content_hash: u64,
    /// Whether the copy is removed after use, so that a successor must refer to the source.
    pub is_copy_temporary: bool,
}

impl Redaction {
    pub fn new(model: &Model, removed_users: IdSet, removed_items: IdSet) -> Self {
        Self {
            removed_users,
            anonymised_users: IdSet::none_of(model.users.len()),
            removed_items,
            ids: EmbeddedIdMatcher::new(WordIds::InContext),
            item_mode: ItemMode::Search,
        }
    }

    /// Whether a copy would be the same as the model.
    pub fn is_empty(&self) -> bool {
        let id_sets = [&self.removed_users, &self.anonymised_users, &self.removed_items];
        self.item_mode != ItemMode::ReplaceAll && id_sets.into_iter().all(IdSet::is_empty)
    }

    /// The users that are removed or anonymised.
    pub fn collect_withheld_users(&self) -> IdSet {
        self.removed_users.union(&self.anonymised_users)
    }

    /// Adds the withheld users' names to `ids`, and the items that contain one of `ids` to `removed_items`.
    fn search_items(&mut self, model: &Model, job: &Job) -> Result<()> {
        let withheld_users = self.collect_withheld_users();
        let required_bytes = EmbeddedIdMatcher::BYTES_PER_ID * withheld_users.len() as usize + 4 * MIB;
        job.memory.after(required_bytes, || format!("removing {}", counted(withheld_users.len(), "user")))?;
        let mut cursor = model.users.cursor();
        for user in 0..model.users.len() as u32 {
            let name = cursor.next_name()?;
            if withheld_users.contains(user) && !is_placeholder(name) {
                self.ids.insert(name.as_bytes());
            }
        }
        self.removed_items = self.removed_items.union(&self.ids.find_items(&model.items, &model.labels, job)?);
        Ok(())
    }
}

/// Writes the files of one redacted copy.
struct Redactor<'a> {
    model: &'a Model,
    redaction: Redaction,
    /// The removed items as a segment's name spells them. `None` if every generated name is replaced.
    removed_name_parts: Option<Vec<String>>,
    /// The files that replace the model's, or with `None` are dropped.
    files: Vec<(String, Option<Draft>)>,
    directory: &'a Folder,
    job: &'a Job<'a>,
}

impl Redactor<'_> {
    /// Whether `text`, which was generated from the model's items, must not be kept.
    fn is_revealing(&self, text: &str) -> bool {
        let has_removed_item = |parts: &Vec<String>| parts.iter().any(|part| text.contains(part));
        self.removed_name_parts.as_ref().is_none_or(has_removed_item) || self.redaction.ids.matches(text.as_bytes())
    }

    /// Returns a name table without the `dropped` names, and with placeholders for the `replaced` ones.
    fn rewrite_names(&self, names: &Names, dropped: Option<&IdSet>, replaced: &IdSet) -> Result<Draft> {
        let mut table = NameLog::new(self.directory)?;
        let mut cursor = names.cursor();
        // An update keeps placeholders and renumbers the items, so the hash keeps later placeholders distinct.
        let model_hash = self.model.stored.identity() as u32;
        for id in 0..names.len() as u32 {
            let name = cursor.next_name()?;
            if dropped.is_some_and(|dropped| dropped.contains(id)) {
                continue;
            }
            if replaced.contains(id) && !name.is_empty() && !is_placeholder(name) {
                table.push(super::naming::format_placeholder(model_hash, id).as_bytes())?;
            } else {
                table.push(name.as_bytes())?;
            }
        }
        table.finish(self.job.memory.spare() / 3, self.directory, self.job)
    }

    /// Rewrites the items and labels of `model`, whose file keys begin with `prefix`.
    fn rewrite_items(&self, model: &Model, prefix: &str, replaced: &IdSet) -> Result<Vec<(String, Option<Draft>)>> {
        let mut files = Vec::new();
        for (file_key, table) in [("items", Some(&model.items)), ("labels", model.labels.table())] {
            if let Some(table) = table.filter(|_| !replaced.is_empty()) {
                files.push((format!("{prefix}{file_key}"), Some(self.rewrite_names(table, None, replaced)?)));
            }
        }
        Ok(files)
    }

    /// Rewrites what k-means keeps of the model whose vectors it clustered, which may have more items.
    fn rewrite_basis(&mut self, basis: &Model) -> Result<()> {
        let mut replaced = self.redaction.ids.find_items(&basis.items, &basis.labels, self.job)?;
        let model_ids = basis.items.ids_in(&self.model.items, self.job.memory.spare() / 2, self.job)?;
        for (basis_item, model_item) in (0..).zip(model_ids) {
            let is_removed = match model_item {
                ABSENT => self.redaction.item_mode == ItemMode::ReplaceAll,
                item => self.redaction.removed_items.contains(item),
            };
            if is_removed {
                replaced.insert(basis_item);
            }
        }
        if !replaced.is_empty() {
            let mut summary: Summary = basis.stored.summary()?;
            for segment in &mut summary.segments {
                segment.name = format!("Segment {}", segment.id);
                segment.subtopics.clear();
            }
            self.files.push((format!("{BASIS}summary"), Some(self.directory.draft_of_json(&summary)?)));
            self.files.extend(self.rewrite_items(basis, BASIS, &replaced)?);
        }
        Ok(())
    }

    /// Replaces each generated name that is revealing, in `segments` and in the annotation of names.
    fn rename_segments(&mut self, segments: &mut [Segment]) -> Result<()> {
        let mut naming = Naming::read(&self.model.stored)?;
        let kept_names = segments.iter().map(|segment| &segment.name).filter(|name| !self.is_revealing(name));
        let mut used_names = Taken::of(kept_names.chain(naming.given.values()));
        let generate_name = |mut items: Vec<super::TellingItem>| {
            items.retain(|item| !self.redaction.removed_items.contains(item.item));
            self.model.name_after(items, super::naming::PARTS_IN_NAME, 0).map(|(name, _)| name)
        };
        for (index, segment) in segments.iter_mut().enumerate() {
            if !segment.is_anchored && self.is_revealing(&segment.name) {
                segment.name = used_names.unique(generate_name(self.model.telling_items(segment)?)?, segment.id);
                segment.heritage.name = None;
            }
            let is_explicit = naming.given.contains_key(&segment.id.to_string());
            if let Some(name) = naming.names.get_mut(index).filter(|name| !is_explicit && self.is_revealing(name)) {
                name.clone_from(&segment.name);
            }
            for subtopic in segment.subtopics.iter_mut().filter(|subtopic| self.is_revealing(&subtopic.name)) {
                subtopic.name = generate_name(self.model.subtopic_items(subtopic)?)?;
            }
        }
        if self.model.stored.note(NAMES).is_some() {
            self.files.push((note_role(NAMES), Some(self.directory.draft_of_json(&naming)?)));
        }
        // The comparison with the previous model has the names of both models' segments.
        let changes = self.model.changes()?.map(|changes| changes.segments).unwrap_or_default();
        let mut snapshots = changes.iter().flat_map(|change| change.old.iter().chain(&change.new));
        if snapshots.any(|snapshot| self.is_revealing(&snapshot.name)) {
            self.files.push((CHANGES.into(), None));
        }
        Ok(())
    }

    /// Rewrites the annotation `name` of `label`, if the model has it, with what `select` returns for each segment.
    fn rewrite_description<T>(&self, name: &str, select: impl Fn(Description) -> T) -> Result<Option<Draft>>
    where
        T: Serialize + DeserializeOwned,
    {
        if self.model.stored.note(name).is_none() {
            return Ok(None);
        }
        let entries = self.model.segments().iter().map(|segment| self.model.description(segment).map(&select));
        description::write(entries, self.directory).map(Some)
    }

    fn rewrite_descriptions(&mut self) -> Result<()> {
        let has_id = |text: &str| self.redaction.ids.matches(text.as_bytes());
        let attributes = self.rewrite_description(ATTRIBUTES, |description| {
            let figures = description.attributes.into_iter().flatten();
            figures.filter(|figure| !figure.value.as_deref().is_some_and(has_id)).collect::<Vec<_>>()
        })?;
        let words = self.rewrite_description(WORDS, |mut description| {
            description.words.iter_mut().for_each(|words| words.best.retain(|word| !has_id(&word.name)));
            description.words
        })?;
        self.files.push((note_role(ATTRIBUTES), attributes));
        if self.redaction.item_mode == ItemMode::ReplaceAll {
            self.files.extend([(note_role(WORDS), None), (note_role(CATEGORIES), None)]);
        } else {
            self.files.push((note_role(WORDS), words));
        }
        Ok(())
    }
}

impl Model {
    /// Publishes in `directory` a copy that lacks what `redaction` names. At least one user must remain.
    ///
    /// `validate` may reject the copy by its summary, before it is committed.
    pub(crate) fn write_redacted_copy(
        &self,
        mut redaction: Redaction,
        validate: impl FnOnce(&Summary) -> Result<()>,
        directory: &Folder,
        job: &Job,
    ) -> Result<Model> {
        job.watch.stage("Copying", None, Unit::Users);
        if redaction.item_mode == ItemMode::Search {
            redaction.search_items(self, job)?;
        }
        let mut removed_name_parts = None;
        if redaction.item_mode != ItemMode::ReplaceAll && redaction.removed_items.len() <= MAX_SEARCHED_ITEMS {
            let removed_items = (0..self.items.len() as u32).filter(|&item| redaction.removed_items.contains(item));
            let parts = removed_items.map(|item| Ok(format_name_part(&self.shown(item)?)));
            removed_name_parts = Some(parts.collect::<Result<_>>()?);
        }
        let kept_users = redaction.removed_users.complement(self.users.len());
        let mut redactor = Redactor { model: self, redaction, removed_name_parts, files: Vec::new(), directory, job };
        let Redaction { removed_users, anonymised_users, removed_items, item_mode, .. } = &redactor.redaction;
        let item_mode = *item_mode;
        let user_names = redactor.rewrite_names(&self.users, Some(removed_users), anonymised_users)?;
        let item_files = redactor.rewrite_items(self, "", removed_items)?;
        redactor.files.extend(item_files);
        redactor.files.extend([("users".into(), Some(user_names)), (TRAINING.into(), None)]);

        let mut summary = Summary { users: kept_users.len(), ..self.stored.summary()? };
        for (file_key, file) in self.filter_user_files(&kept_users, directory, job)? {
            if file_key == "memberships" {
                summary.unsegmented = segments::count(&file, &mut summary.segments)?;
            }
            redactor.files.push((file_key.into(), Some(file)));
        }
        validate(&summary)?;
        for segment in &mut summary.segments {
            segment.heritage.birthplace.get_or_insert_with(|| self.identity_text());
        }
        redactor.rewrite_descriptions()?;
        if item_mode != ItemMode::Keep {
            redactor.rename_segments(&mut summary.segments)?;
            if let Some(basis) = &self.basis {
                redactor.rewrite_basis(basis)?;
            }
        }

        let is_rewritten = |file_key: &str| redactor.files.iter().any(|(rewritten_key, _)| rewritten_key == file_key);
        let unchanged_keys = self.stored.roles().filter(|&key| !is_rewritten(key) && !is_privacy_file_key(key));
        let unchanged_files = directory.copies(&self.stored, unchanged_keys)?;
        let mut files: Vec<_> = unchanged_files.iter().map(|(file_key, file)| (*file_key, file)).collect();
        files.extend(redactor.files.iter().filter_map(|(file_key, file)| Some((file_key.as_str(), file.as_ref()?))));
        let copy = Model::from_stored(directory.publish(None, &summary, &files)?)?;
        job.watch.rest();
        Ok(copy)
    }

    /// Records that this model is a redacted copy of `source`, whose successors are therefore its own too.
    pub(crate) fn with_redaction_source(self, source: &Model, is_copy_temporary: bool) -> Self {
        let source = RedactionSource { content_hash: source.stored.identity(), is_copy_temporary };
        Self { redaction_source: Some(source), ..self }
    }
}
