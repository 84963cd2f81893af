//! How a log's names were cleaned. Datasets and models keep this, so that a later log can be read alike.

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::Names;
use super::privacy::hash_entry;
use crate::error::{Error, Result};
use crate::store::Stored;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum ItemsAs {
    /// The registrable domain: https://news.bbc.co.uk/a gives bbc.co.uk
    Domain,
    /// news.bbc.co.uk
    Host,
    /// /a, as a page of one site
    Path,
    /// https://news.bbc.co.uk/a
    Url,
    /// A search query, trimmed and case-folded
    Query,
    /// The words of a search query, without stop words
    Words,
    /// The text as it is, but for the query string and credentials of a URL
    Name,
    /// The text as it is; nothing is cleaned
    #[default]
    Raw,
}

/// What several rows of one user and item add up to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Aggregate {
    /// The sum of the counts above zero
    #[default]
    Sum,
    /// The sum of all counts, so that a return cancels a purchase
    Net,
    /// The largest count
    Max,
    /// The mean count
    Mean,
    /// The latest count: by the time column, or else by the order of the rows
    Last,
}

/// What is kept that would otherwise be left out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, clap::Args)]
#[command(about = None, long_about = None)]
pub struct Keep {
    /// Keep the query strings of URLs and paths
    #[arg(long = "keep-query")]
    pub query: bool,
    /// Keep a site's images, scripts, styles and fonts
    #[arg(long = "keep-assets")]
    pub assets: bool,
    /// Keep a site's requests with a status of 400 or more
    #[arg(long = "keep-failed")]
    pub failed: bool,
    /// Keep the requests of declared robots
    #[arg(long = "keep-robots")]
    pub robots: bool,
    /// Keep the requests of feed readers
    #[arg(long = "keep-feeds")]
    pub feeds: bool,
}

impl Keep {
    pub(crate) fn or(self, other: Self) -> Self {
        Self {
            query: self.query || other.query,
            assets: self.assets || other.assets,
            failed: self.failed || other.failed,
            robots: self.robots || other.robots,
            feeds: self.feeds || other.feeds,
        }
    }
}

/// What an item is.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ItemRule {
    pub items_as: ItemsAs,
    /// The one site that the paths were taken to be of. A page of another keeps its host.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub site: Option<String>,
}

impl From<ItemsAs> for ItemRule {
    fn from(items_as: ItemsAs) -> Self {
        Self { items_as, site: None }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Cleaning {
    #[serde(flatten)]
    pub rule: ItemRule,
    pub keep: Keep,
    /// Of the stop words.
    pub language: Option<String>,
    pub aggregate: Aggregate,
    /// As `--event-weight` gave them.
    pub event_weights: Vec<String>,
    /// The number of names and patterns. Those of the items are stored too; those of the users never are.
    pub excluded_items: u64,
    pub excluded_users: u64,
    /// Whether `--where` chose the rows. The conditions are not stored, as they may name a user.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub has_conditions: bool,
    /// Whether some users have only the numbers of their lines for names.
    pub numbers_users: bool,
    /// Tells one key of `--pseudonymise` from another, and gives away nothing of it.
    pub key_fingerprint: Option<String>,
}

/// How the logs of a dataset or a model were read, to be compared with others.
#[derive(Clone)]
pub(crate) struct Reading {
    /// What a message calls it.
    pub holder: String,
    pub cleaning: Cleaning,
    /// A hash of the excluded items, in any order.
    excluded: u64,
}

impl Reading {
    pub fn new<'a>(holder: String, cleaning: Cleaning, excluded: impl Iterator<Item = &'a str>) -> Self {
        Self::of_hashes(holder, cleaning, excluded.map(hash_entry).collect())
    }

    pub fn of(stored: &Stored) -> Result<Self> {
        /// What a dataset and a model both have in their manifests.
        #[derive(Deserialize)]
        struct Summary {
            #[serde(default)]
            cleaning: Cleaning,
        }
        let mut hashes = Vec::new();
        if let Some(names) = stored.optional_file("excluded").map(Names::open).transpose()? {
            let mut cursor = names.cursor();
            (0..names.len()).try_for_each(|_| cursor.next_name().map(|entry| hashes.push(hash_entry(entry))))?;
        }
        Ok(Self::of_hashes(stored.path().display().to_string(), stored.summary::<Summary>()?.cleaning, hashes))
    }

    fn of_hashes(holder: String, cleaning: Cleaning, mut hashes: Vec<u64>) -> Self {
        hashes.sort_unstable();
        hashes.dedup();
        Self { holder, cleaning, excluded: xxh3_64(bytemuck::cast_slice(&hashes)) }
    }

    /// Each flag, with its value in words, and what else tells two values apart.
    fn settings(&self) -> [(&'static str, String, u64); 12] {
        let Cleaning { rule, keep, language, aggregate, event_weights, key_fingerprint, .. } = &self.cleaning;
        let given = |is_given: bool| if is_given { "given" } else { "not given" }.to_owned();
        let site = rule.site.iter().filter(|own| !own.is_empty()).map(|own| format!(" of {own}"));
        let language = language.as_deref().filter(|_| rule.items_as == ItemsAs::Words).unwrap_or("en");
        let mut weights = event_weights.clone();
        weights.sort();
        let users = if self.cleaning.numbers_users { "users named by their line" } else { "named users" };
        [
            ("--pseudonymise", key_fingerprint.as_ref().map_or(given(false), |own| format!("the key {own}")), 0),
            ("--items-as", format!("{:?}", rule.items_as).to_lowercase() + &site.collect::<String>(), 0),
            ("--keep-query", given(keep.query), 0),
            ("--keep-assets", given(keep.assets), 0),
            ("--keep-failed", given(keep.failed), 0),
            ("--keep-robots", given(keep.robots), 0),
            ("--keep-feeds", given(keep.feeds), 0),
            ("--language", language.into(), 0),
            ("--aggregate", format!("{aggregate:?}").to_lowercase(), 0),
            ("--event-weight", if weights.is_empty() { given(false) } else { weights.join(" ") }, 0),
            ("--exclude-items", format!("a list of {}", self.cleaning.excluded_items), self.excluded),
            ("--format", users.into(), 0),
        ]
    }

    /// Refuses a `later` one whose users or items are not comparable. [`super::PrivacyPolicy`] has the other rules.
    pub fn expect_alike(&self, later: &Self, advice: &str) -> Result<()> {
        let mut pairs = self.settings().into_iter().zip(later.settings());
        let differing = pairs.find(|(a, b)| a.2 != b.2 || (a.2 == 0 && a.1 != b.1)).map(|(a, b)| (a.0, a.1, b.1));
        match differing {
            Some((flag, ours, theirs)) => {
                let [ours, theirs] = [ours, theirs].map(|own| crate::text::printable(&own, 200));
                let (first, second) = (&self.holder, &later.holder);
                Err(Error::Invalid(format!("{first} and {second} differ in {flag} ({ours}, and {theirs}); {advice}")))
            }
            None => Ok(()),
        }
    }
}
