//! From the names in a log to those of the dataset: the same rules for every format.

mod address;
mod argument;
mod collector;
mod excluded_users;
mod exclusion;
mod guess;
mod keys;
mod matching;
mod patterns;
mod pseudonym;
mod query;
mod roster;
mod suffix;
mod traffic;

use std::sync::{Arc, OnceLock};

pub(super) use collector::Collector;
pub(crate) use excluded_users::ExcludedUsers;
use exclusion::Exclusion;
pub(super) use guess::Hint;
pub(crate) use matching::{Closeness, ItemIndex, UserIndex};
pub(super) use pseudonym::Key;
pub(crate) use query::StopWords;
pub(crate) use roster::Roster;
use traffic::Agents;

use super::ImportRequest;
use super::rows::Role;
use crate::dataset::{Cleaning, ItemRule, ItemsAs, Names, PrivacyPolicy, Reading};
use crate::error::{Error, Result};
use crate::job::Job;
use crate::store::Stored;

pub(super) struct Cleaner {
    /// All but its rule, which may be known only once the first rows are.
    settled: Cleaning,
    rule: OnceLock<ItemRule>,
    /// The artifact of `--like`.
    pub like: Option<Stored>,
    /// Whether the rule comes from the data.
    pub is_guessing: bool,
    can_read_again: bool,
    skips_bad_rows: bool,
    pub excluded_items: Exclusion,
    pub excluded_users: Arc<Exclusion>,
    pub key: Option<Key>,
    stop_words: StopWords,
    agents: Agents,
}

impl Cleaner {
    pub fn new(request: ImportRequest, can_read_again: bool, job: &Job) -> Result<Self> {
        let settings = request.settings;
        let stored = settings.like.as_deref().map(Stored::open_either).transpose()?;
        let earlier = stored.as_ref().map(Reading::of).transpose()?.map(|reading| reading.cleaning);
        let inherited =
            stored.as_ref().and_then(|stored| stored.optional_file("excluded")).map(Names::open).transpose()?;
        let excluded_items = Exclusion::new(Role::Item, &settings.exclude_items, inherited.as_ref(), settings, job)?;
        let excluded_users = match request.excluded_users {
            Some(loaded) => loaded.list.clone(),
            None => Arc::new(Exclusion::new(Role::User, &settings.exclude_users, None, settings, job)?),
        };
        let key = settings.pseudonymise.as_deref().map(Key::read).transpose()?;
        let key_fingerprint = key.as_ref().map(Key::fingerprint);
        if let Some((stored, earlier)) = stored.as_ref().zip(earlier.as_ref()) {
            check_key(stored, earlier, &key_fingerprint)?;
        }

        let rule = settings.items_as.map(ItemRule::from).or(earlier.as_ref().map(|earlier| earlier.rule.clone()));
        let (earlier, weights) = (earlier.unwrap_or_default(), &settings.event_weight);
        let settled = Cleaning {
            rule: ItemRule::default(),
            keep: settings.keep.or(earlier.keep),
            language: settings.language.as_deref().map(str::to_lowercase).or(earlier.language),
            aggregate: settings.aggregate.unwrap_or(earlier.aggregate),
            event_weights: if weights.is_empty() { earlier.event_weights } else { weights.clone() },
            excluded_items: excluded_items.len(),
            excluded_users: excluded_users.len(),
            has_conditions: settings.has_conditions(),
            numbers_users: false,
            key_fingerprint,
        };
        let stop_words = StopWords::of(settled.language.as_deref().unwrap_or("en"))?;
        let (is_guessing, rule) = (rule.is_none(), rule.map_or_else(OnceLock::new, OnceLock::from));
        let agents = Agents::new();
        Ok(Self {
            settled,
            rule,
            like: stored,
            is_guessing,
            can_read_again,
            skips_bad_rows: settings.skip_bad_rows,
            excluded_items,
            excluded_users,
            key,
            stop_words,
            agents,
        })
    }

    /// All that decides the result, for a recipe.
    pub fn ingredients(&self) -> impl serde::Serialize + use<> {
        (self.settled.clone(), self.settled_rule(), self.excluded_items.digest(), self.excluded_users.digest())
    }

    /// What decides which user ids inside items are masked or left out, for a cache key. `None` if none is.
    pub fn embedded_id_key_inputs(&self) -> Option<impl serde::Serialize + use<>> {
        let reference = self.like.as_ref().filter(|_| self.key.is_some()).map(Stored::identity);
        self.changes_users().then_some(("embedded ids", reference))
    }

    /// The privacy policy of the logs that it cleans.
    pub fn build_privacy_policy(&self) -> PrivacyPolicy {
        PrivacyPolicy::new("the new input".into(), &self.settled, self.excluded_items.entries())
    }

    pub fn memory(&self) -> usize {
        self.excluded_items.memory() + self.excluded_users.memory()
    }

    /// The most bytes that cleaning adds for a byte of text: a pseudonym for `a,b`, or an event for each `a ` of a query.
    pub fn expansion(&self) -> usize {
        let words = if self.rule().items_as == ItemsAs::Words { 24 } else { 2 };
        words + if self.key.is_some() { 16 } else { 0 }
    }

    pub fn cleaning(&self) -> Cleaning {
        Cleaning { rule: self.rule().clone(), ..self.settled.clone() }
    }

    /// Of logs that were cleaned so, with these exclusions.
    pub fn reading(&self, cleaning: Cleaning) -> Reading {
        Reading::new("the new input".into(), cleaning, self.excluded_items.entries())
    }

    pub fn settled_rule(&self) -> Option<ItemRule> {
        self.rule.get().cloned()
    }

    pub fn rule(&self) -> &ItemRule {
        self.rule.get().unwrap_or(&self.settled.rule)
    }

    /// The first file with any `visits` (user, item) decides what the items of all the files are.
    pub fn settle(&self, hint: Hint, visits: &[(&str, &str)]) {
        self.rule.get_or_init(|| guess::rule(hint, visits, self.can_read_again));
    }

    /// Goes on with a rule from a checkpoint, or one that the whole log has shown to be better.
    pub fn adopt(&mut self, rule: ItemRule) {
        self.rule = rule.into();
    }

    pub fn changes_users(&self) -> bool {
        self.key.is_some() || !self.excluded_users.is_empty()
    }

    /// What the items are, if that is worth saying.
    pub fn description(&self) -> &'static str {
        match self.rule().items_as {
            ItemsAs::Domain => "; items are registrable domains",
            ItemsAs::Host => "; items are hosts",
            ItemsAs::Path => "; items are a site's paths",
            ItemsAs::Url => "; items are URLs",
            ItemsAs::Query => "; items are whole queries",
            ItemsAs::Words => "; items are the words of queries",
            ItemsAs::Name | ItemsAs::Raw => "",
        }
    }
}

/// Checks that the key in the file at `key_path`, or the lack of one, is that of `stored`.
pub(super) fn ensure_same_key(stored: &Stored, key_path: Option<&std::path::Path>) -> Result<()> {
    let fingerprint = key_path.map(Key::read).transpose()?.as_ref().map(Key::fingerprint);
    check_key(stored, &Reading::of(stored)?.cleaning, &fingerprint)
}

/// The key is not stored, so it cannot be inherited.
fn check_key(stored: &Stored, earlier: &Cleaning, key: &Option<String>) -> Result<()> {
    let path = stored.path().display();
    let problem = match (&earlier.key_fingerprint, key) {
        (theirs, ours) if theirs == ours => return Ok(()),
        (None, _) => "without --pseudonymise, so leave that out",
        (_, None) => "with --pseudonymise; pass the same key",
        _ => "with another key for --pseudonymise",
    };
    Err(Error::Invalid(format!("{path} was made {problem}")))
}
