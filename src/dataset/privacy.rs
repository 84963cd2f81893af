//! The privacy policy of a dataset or a model: what was kept out of it, and what may be shown of it.
//!
//! Every command that combines an artifact with other data calls [`PrivacyPolicy::enforce`]. The key of
//! `--pseudonymise`, the excluded users and the row filters are never stored, so a later input must be given them again.

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::reduce::{Reduction, excluded_categories};
use super::{Cleaning, Names};
use crate::error::{Error, Result};
use crate::flags::flag;
use crate::store::{PRIVACY_ANNOTATION, RunArtifact, Stored, note_role};

/// A report names no item with fewer visitors, unless `--min-visitors` is given.
pub const DEFAULT_MIN_VISITORS: u32 = 5;

/// The part of a policy that an artifact stores as an annotation. The rest is in its summary and its `excluded` file.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct PolicyAnnotation {
    /// The value of `--min-visitors`, if it was ever given.
    pub min_visitors: Option<u32>,
    /// Excluded categories whose items the dataset still has, so that no command may name its items.
    pub pending_categories: Vec<String>,
    /// Whether `forget` has been applied to it.
    pub has_erasures: bool,
}

impl PolicyAnnotation {
    /// Returns the content of the annotation, or `None` if it restricts nothing.
    pub fn encode(&self) -> Option<Vec<u8>> {
        if *self == Self::default() {
            return None;
        }
        Some(serde_json::to_vec(self).expect("an annotation is valid JSON"))
    }

    /// Raises the threshold of visitors to that of `policy`.
    pub fn inherit_min_visitors(&mut self, policy: &PrivacyPolicy) {
        self.min_visitors = self.min_visitors.max(policy.annotation.min_visitors);
    }

    /// Adds the restrictions of `policy`, for a dataset that may have items of the categories that `policy` excludes.
    pub fn inherit(&mut self, policy: &PrivacyPolicy) {
        self.inherit_min_visitors(policy);
        for category in policy.excluded_categories() {
            if !self.pending_categories.contains(&category) {
                self.pending_categories.push(category);
            }
        }
    }
}

/// The part of a policy that must hold for an input, which depends on what the command outputs of that input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Scope {
    /// The command names the input's users, and only the artifact's items.
    Users,
    /// The command names the input's items, and none of its users.
    Items,
    /// The command imports or merges the input. The result inherits the excluded categories as pending.
    Rows,
    /// The command names the input's users and items, or learns from them.
    All,
    /// The input is older than the artifact, and so must not predate a row filter or an addition to the excluded users.
    Older,
}

/// What is kept out of a dataset, a model, or an input that is about to be read.
#[derive(Clone, Debug, Default)]
pub(crate) struct PrivacyPolicy {
    /// The path of the artifact, or a description of the input, for error messages.
    pub source: String,
    key_fingerprint: Option<String>,
    /// The number of entries of `--exclude-users`.
    excluded_user_count: u64,
    has_row_filters: bool,
    /// The sorted hashes of the entries of `--exclude-items`.
    excluded_item_hashes: Vec<u64>,
    /// Excluded categories whose items have been removed.
    applied_categories: Vec<String>,
    pub annotation: PolicyAnnotation,
    /// Whether this command applies entries of `--exclude-users` to the input, or was given `--exclude-users ''`.
    has_explicit_users: bool,
    /// Whether this command was given `--where`, even an empty one.
    has_explicit_row_filters: bool,
}

/// The keys that the summaries of a dataset and of a model share.
#[derive(Deserialize)]
struct SharedSummary {
    #[serde(default)]
    cleaning: Cleaning,
    #[serde(default)]
    reductions: Vec<Reduction>,
}

impl PrivacyPolicy {
    /// The policy of logs that are read with `cleaning`, and without the items of `excluded_items`.
    pub fn new<'a>(source: String, cleaning: &Cleaning, excluded_items: impl Iterator<Item = &'a str>) -> Self {
        let mut policy = Self {
            source,
            key_fingerprint: cleaning.key_fingerprint.clone(),
            excluded_user_count: cleaning.excluded_users,
            has_row_filters: cleaning.has_conditions,
            excluded_item_hashes: excluded_items.map(hash_entry).collect(),
            ..Self::default()
        };
        policy.excluded_item_hashes.sort_unstable();
        policy
    }

    /// Reads the policy of a dataset or a model.
    ///
    /// # Errors
    /// Returns [`Error::Damaged`] if a file that holds part of the policy is corrupt or missing.
    pub fn load(stored: &Stored) -> Result<Self> {
        let summary: SharedSummary = stored.summary()?;
        let mut policy = Self::new(stored.path().display().to_string(), &summary.cleaning, std::iter::empty());
        policy.applied_categories = excluded_categories(&summary.reductions);
        if let Some(file) = stored.optional_file("excluded") {
            let entries = Names::open(file)?;
            let mut cursor = entries.cursor();
            for _ in 0..entries.len() {
                policy.excluded_item_hashes.push(hash_entry(cursor.next_name()?));
            }
            policy.excluded_item_hashes.sort_unstable();
        }
        policy.annotation = match stored.json(&note_role(PRIVACY_ANNOTATION))? {
            Some(annotation) => annotation,
            None => read_legacy_annotation(stored)?,
        };
        Ok(policy)
    }

    /// Records which flags the command was given. An explicit flag overrides what an artifact requires of that flag.
    pub fn with_explicit_flags(self, has_explicit_users: bool, row_filters: &[String]) -> Self {
        Self { has_explicit_users, has_explicit_row_filters: !row_filters.is_empty(), ..self }
    }

    /// Records that the command removes the items of `categories` from the input.
    pub fn with_applied_categories(mut self, categories: &[String]) -> Self {
        self.applied_categories.extend_from_slice(categories);
        self.annotation.pending_categories.retain(|category| !covers_categories(categories, category));
        self
    }

    /// The report's threshold of visitors.
    pub fn min_visitors(&self) -> u32 {
        self.annotation.min_visitors.unwrap_or(DEFAULT_MIN_VISITORS)
    }

    /// The categories that are excluded, whether their items have been removed or not.
    pub fn excluded_categories(&self) -> Vec<String> {
        [&self.applied_categories[..], &self.annotation.pending_categories].concat()
    }

    pub fn is_pseudonymised(&self) -> bool {
        self.key_fingerprint.is_some()
    }

    /// Whether some users may be absent because they were excluded or forgotten.
    pub fn withholds_users(&self) -> bool {
        self.excluded_user_count > 0 || self.annotation.has_erasures
    }

    /// Whether this policy has row filters, and `earlier` has none.
    pub fn adds_row_filters_to(&self, earlier: &Self) -> bool {
        self.has_row_filters && !earlier.has_row_filters
    }

    /// Whether an artifact with the policy `earlier` may name an item that this policy keeps out or masks.
    pub fn withholds_items_of(&self, earlier: &Self) -> bool {
        (self.is_pseudonymised() && !earlier.is_pseudonymised())
            || self.adds_row_filters_to(earlier)
            || self.find_missing_item_rule(earlier).is_some()
            || self.find_missing_category(earlier).is_some()
    }

    /// Checks that `input` keeps out everything, within `scope`, that this policy does.
    ///
    /// `hint` ends the error message, and says how this command can override the policy, if it can.
    ///
    /// # Errors
    /// Returns [`Error::Invalid`], which names the flag that `input` lacks.
    pub fn enforce(&self, input: &Self, scope: Scope, hint: &str) -> Result<()> {
        let violation = match scope {
            Scope::Users => self.find_missing_user_rule(input).or_else(|| self.find_missing_row_filter(input)),
            Scope::Items => self.find_missing_item_rule(input).or_else(|| self.find_missing_category(input)),
            Scope::Rows | Scope::All => self
                .find_missing_user_rule(input)
                .or_else(|| self.find_missing_row_filter(input))
                .or_else(|| self.find_missing_item_rule(input))
                .or_else(|| self.find_missing_category(input).filter(|_| scope == Scope::All)),
            Scope::Older => self.find_newer_user_list(input).or_else(|| self.find_missing_row_filter(input)),
        };
        let Some(Violation { flag, remedy }) = violation else { return Ok(()) };
        let separator = if hint.is_empty() { "" } else { "; " };
        Err(Error::Invalid(format!(
            "{} was made with {flag}, which {} lacks; {remedy}{separator}{hint}",
            self.source, input.source
        )))
    }

    /// Checks that `categories`, the arguments of `--exclude-category`, name every category that this policy excludes.
    pub fn enforce_categories(&self, categories: &[String], hint: &str) -> Result<()> {
        let command = Self { source: "this command".into(), applied_categories: categories.to_vec(), ..self.clone() };
        self.enforce(&command, Scope::Items, hint)
    }

    /// Checks that the artifact's own items may be named.
    ///
    /// # Errors
    /// Returns [`Error::Invalid`] for a dataset that still has the items of an excluded category.
    pub fn enforce_item_visibility(&self) -> Result<()> {
        let Some(category) = self.annotation.pending_categories.first() else { return Ok(()) };
        let flag = flag("exclude-category", category);
        Err(Error::Invalid(format!(
            "{} has items that {flag} keeps out of every result; name the reduced dataset of its run, or pass it to \
             `segmill run` with --categories and {flag}",
            self.source
        )))
    }

    fn find_missing_user_rule(&self, input: &Self) -> Option<Violation> {
        match (&self.key_fingerprint, &input.key_fingerprint) {
            (Some(_), None) => return Some(Violation::new("--pseudonymise", "pass the same key")),
            (Some(expected), Some(found)) if expected != found => {
                return Some(Violation::new(format!("the key {expected} for --pseudonymise"), "pass the same key"));
            }
            _ => {}
        }
        let is_missing = self.excluded_user_count > 0 && input.excluded_user_count == 0 && !input.has_explicit_users;
        is_missing.then(|| {
            let remedy =
                "the list is not stored, so pass it again, with its entries, for each log, or --exclude-users '' to take everyone";
            Violation::new("--exclude-users", remedy)
        })
    }

    fn find_newer_user_list(&self, input: &Self) -> Option<Violation> {
        let is_outdated = input.excluded_user_count < self.excluded_user_count
            && !input.annotation.has_erasures
            && !input.has_explicit_users;
        is_outdated.then(|| {
            let flag = format!("a list of {} for --exclude-users", self.excluded_user_count);
            Violation::new(flag, "it may have those users, so `segmill forget` them in it")
        })
    }

    fn find_missing_row_filter(&self, input: &Self) -> Option<Violation> {
        let is_missing = self.has_row_filters && !input.has_row_filters && !input.has_explicit_row_filters;
        is_missing.then(|| {
            let remedy =
                "the conditions are not stored, so pass them again with each log, or --where '' to take every row";
            Violation::new("--where", remedy)
        })
    }

    fn find_missing_item_rule(&self, input: &Self) -> Option<Violation> {
        let is_missing = |hash: &&u64| input.excluded_item_hashes.binary_search(hash).is_err();
        self.excluded_item_hashes.iter().find(is_missing)?;
        let flag = format!("a list of {} for --exclude-items", self.excluded_item_hashes.len());
        Some(Violation::new(flag, format!("read the log with that list, or with --like {}", self.source)))
    }

    fn find_missing_category(&self, input: &Self) -> Option<Violation> {
        let mut required = self.excluded_categories().into_iter();
        let category = required.find(|category| !covers_categories(&input.applied_categories, category))?;
        Some(Violation::new(flag("exclude-category", &category), "pass it to `run`, with --categories"))
    }
}

/// A rule of a policy that an input does not follow.
struct Violation {
    /// The flag, with what distinguishes its value.
    flag: String,
    remedy: String,
}

impl Violation {
    fn new(flag: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self { flag: flag.into(), remedy: remedy.into() }
    }
}

/// Whether `arguments` of `--exclude-category` name every category that `required`, another such argument, does.
fn covers_categories(arguments: &[String], required: &str) -> bool {
    let normalize = |category: &str| category.trim().to_lowercase();
    let categories: Vec<_> = arguments.iter().flat_map(|argument| argument.split(',')).map(normalize).collect();
    required.split(',').map(normalize).all(|category| category.is_empty() || categories.contains(&category))
}

/// The hash of an entry of `--exclude-items`, whatever its letter case.
pub(super) fn hash_entry(entry: &str) -> u64 {
    xxh3_64(entry.to_lowercase().as_bytes())
}

/// Release 0.1.0 kept the threshold in the run's metadata, and the categories in its reduced dataset and its model.
fn read_legacy_annotation(stored: &Stored) -> Result<PolicyAnnotation> {
    let mut annotation = PolicyAnnotation::default();
    let Some(run) = stored.run().filter(|run| run.artifact.is_some()) else { return Ok(annotation) };
    let Some(metadata) = run.layout.read_legacy_metadata()? else { return Ok(annotation) };
    annotation.min_visitors = Some(metadata.min_visitors).filter(|&threshold| threshold != DEFAULT_MIN_VISITORS);
    if run.artifact == Some(RunArtifact::Dataset) {
        let filtered = match run.open_artifact(RunArtifact::Reduced)? {
            Some(reduced) => reduced,
            None => Stored::open(&run.layout.artifact_path(RunArtifact::Model))?,
        };
        annotation.pending_categories = excluded_categories(&filtered.summary::<SharedSummary>()?.reductions);
    }
    Ok(annotation)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn create_policy(cleaning: Cleaning, excluded_items: &[&str]) -> PrivacyPolicy {
        PrivacyPolicy::new("data".into(), &cleaning, excluded_items.iter().copied())
    }

    #[test]
    fn each_rule_is_enforced_in_exactly_the_scopes_that_expose_it() {
        use Scope::{All, Items, Older, Rows, Users};
        let key_fingerprint = Some("0123".to_owned());
        let cases: [(PrivacyPolicy, &str, &[Scope]); 5] = [
            (
                create_policy(Cleaning { key_fingerprint, ..Default::default() }, &[]),
                "--pseudonymise",
                &[Users, Rows, All],
            ),
            (
                create_policy(Cleaning { excluded_users: 2, ..Default::default() }, &[]),
                "--exclude-users",
                &[Users, Rows, All, Older],
            ),
            (
                create_policy(Cleaning { has_conditions: true, ..Default::default() }, &[]),
                "--where",
                &[Users, Rows, All, Older],
            ),
            (create_policy(Cleaning::default(), &["a.example"]), "--exclude-items", &[Items, Rows, All]),
            (PrivacyPolicy::default().with_applied_categories(&["Games".into()]), "--exclude-category", &[Items, All]),
        ];
        for (policy, flag, expected_scopes) in cases {
            for scope in [Users, Items, Rows, All, Older] {
                let error = policy.enforce(&PrivacyPolicy::default(), scope, "").err().map(|error| error.to_string());
                assert_eq!(error.is_some(), expected_scopes.contains(&scope), "{flag} in {scope:?}");
                assert!(error.is_none_or(|message| message.contains(flag)));
                policy.enforce(&policy, scope, "").unwrap();
                PrivacyPolicy::default().enforce(&policy, scope, "").unwrap();
            }
        }
    }

    #[test]
    fn lists_may_grow_and_change_case_but_not_lose_an_entry() {
        let policy = create_policy(Cleaning::default(), &["a", "b"]).with_applied_categories(&["Games, Adult".into()]);
        let is_accepted = |items: &[&str], categories: &[&str]| {
            let categories: Vec<_> = categories.iter().map(|&category| category.to_owned()).collect();
            let input = create_policy(Cleaning::default(), items).with_applied_categories(&categories);
            policy.enforce(&input, Scope::All, "").is_ok()
        };
        assert!(is_accepted(&["B", "c", "a"], &["adult", "news,GAMES"]));
        assert!(!is_accepted(&["a", "c"], &["adult", "games"]));
        assert!(!is_accepted(&["a", "b"], &["games"]));
    }
}
