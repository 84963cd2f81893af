//! How to read the input.

use std::path::PathBuf;

use encoding_rs::Encoding;
use serde::Serialize;

use super::rows::{Period, Rules};
use crate::dataset::{Aggregate, ItemsAs, Keep};
use crate::error::{Error, Result};
use crate::flags::{flag, flags_of};
use crate::store::Stored;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, clap::ValueEnum)]
pub enum Format {
    /// A table with a row for each event: user, item, and perhaps a count
    Csv,
    /// The same, separated by tabs
    Tsv,
    /// JSON Lines: an object for each event
    #[value(aliases = ["json", "ndjson"])]
    Jsonl,
    /// A Parquet file, with a row for each event
    Parquet,
    /// The common or combined log of Apache or nginx
    #[value(aliases = ["apache", "nginx", "common", "combined", "clf"])]
    Access,
    /// Squid's native log
    Squid,
    /// Zeek's http, dns or ssl log
    Zeek,
    /// A W3C extended log, as IIS and CloudFront write
    #[value(alias = "iis")]
    W3c,
    /// A table of user, time and search query
    Search,
    /// A line for each user, with its items; users are named 0, 1, ...
    #[value(aliases = ["spmf", "fimi"])]
    Baskets,
    /// A line for each user: its name, then its items
    Adjacency,
    /// A table with a row for each user, whose items are column=value
    Categorical,
    /// A SciPy sparse matrix; users and items are named by position, from 0
    Npz,
    /// A Matrix Market coordinate file, named in the same way
    #[value(aliases = ["matrix-market", "mm"])]
    Mtx,
    /// A UCI bag of words
    #[value(aliases = ["bow", "uci-bow"])]
    Uci,
    /// LDA-C: a line for each user, with item:count pairs
    #[value(alias = "lda-c")]
    Ldac,
    /// The A, C and V lines of Microsoft's anonymous web data
    Dst,
}

impl Format {
    pub(super) fn has_columns(self) -> bool {
        use Format::*;
        matches!(self, Csv | Tsv | Jsonl | Parquet | Access | Squid | Zeek | W3c | Search | Categorical)
    }

    pub(super) fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, clap::ValueEnum)]
pub enum Decimal {
    /// 1,234.5
    Point,
    /// 1.234,5
    Comma,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, clap::ValueEnum)]
pub enum DateOrder {
    /// 31/01/2024
    Dmy,
    /// 01/31/2024
    Mdy,
}

/// Stands between an item and its page.
pub(crate) const PAIR_MARK: char = '\u{1f}';

const COLUMNS: &str = "Columns (by name, or by position from 1)";
const CLEANING: &str = "Cleaning";
const CHOOSING: &str = "Choosing and weighing rows";
const LAYOUT: &str = "Layout of the files";

/// Whatever is left unset is found from each file.
#[derive(Clone, Debug, Default, Serialize, clap::Args)]
#[command(about = None, long_about = None)]
#[group(id = "import")]
pub struct Settings {
    /// The format of the files [default: by their content]
    #[arg(long, ignore_case = true)]
    pub format: Option<Format>,
    /// Leave out malformed rows, and count them, instead of stopping
    #[arg(long)]
    pub skip_bad_rows: bool,
    /// Pack the chunks with zstd, for a slow or small disk
    #[arg(long)]
    pub compress: bool,

    /// The user column; A,B takes B where A is empty
    #[arg(long, value_name = "COL", help_heading = COLUMNS)]
    pub user: Option<String>,
    /// The item column; in JSON and Parquet a path, such as events[].id
    #[arg(long, value_name = "COL", help_heading = COLUMNS)]
    pub item: Option<String>,
    /// The count column, or `none` to count each row once
    #[arg(long, value_name = "COL", help_heading = COLUMNS)]
    pub count: Option<String>,
    /// The time column
    #[arg(long, value_name = "COL", help_heading = COLUMNS)]
    pub time: Option<String>,
    /// The items' display names: a column, or a file of item and name
    #[arg(long, value_name = "COL|FILE", help_heading = COLUMNS)]
    pub item_label: Option<String>,
    /// Columns of a categorical table that give no items
    #[arg(long, value_name = "COL,...", help_heading = COLUMNS)]
    pub ignore: Vec<String>,

    /// What an item is [default: by the first rows]
    #[arg(long, value_name = "WHAT", ignore_case = true, help_heading = CLEANING)]
    pub items_as: Option<ItemsAs>,
    #[command(flatten, next_help_heading = CLEANING)]
    pub keep: Keep,
    /// The language of the stop words in queries, or `none` [default: en]
    #[arg(long, value_name = "CODE", help_heading = CLEANING)]
    pub language: Option<String>,
    /// A text that means no value, besides NA, null and the like
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true, help_heading = CLEANING)]
    pub missing: Vec<String>,
    /// Items or sites to keep out: a file of them, a name, a pattern with *, or re:EXPRESSION
    #[arg(long, value_name = "FILE|PATTERN", help_heading = CLEANING)]
    pub exclude_items: Vec<String>,
    /// Users to keep out, given in the same ways
    #[arg(long, value_name = "FILE|PATTERN", help_heading = CLEANING)]
    pub exclude_users: Vec<String>,
    /// Replace user ids by a hash that is keyed with this file's content
    #[arg(long, alias = "pseudonymize", value_name = "KEYFILE", help_heading = CLEANING)]
    #[serde(serialize_with = "crate::text::lossy::serialize_optional_path")]
    pub pseudonymise: Option<PathBuf>,
    /// Clean as this model or dataset was cleaned, with its excluded items
    #[arg(long, value_name = "MODEL", help_heading = CLEANING)]
    #[serde(serialize_with = "crate::text::lossy::serialize_optional_path")]
    pub like: Option<PathBuf>,

    /// Keep only the rows with one of these values, or with none of them (COL!=V,...)
    #[arg(long = "where", value_name = "COL=V,...", help_heading = CHOOSING)]
    pub conditions: Vec<String>,
    /// Keep the rows from this time on, such as 2024-01-31
    #[arg(long, value_name = "TIME", help_heading = CHOOSING)]
    pub since: Option<String>,
    /// Keep the rows before this time, or to the end of this date
    #[arg(long, value_name = "TIME", help_heading = CHOOSING)]
    pub until: Option<String>,
    /// Multiply the counts of rows with a value, such as event:purchase=5,cart=2
    #[arg(long, value_name = "COL:V=W", help_heading = CHOOSING)]
    pub event_weight: Vec<String>,
    /// What the rows of one user and item add up to [default: sum]
    #[arg(long, value_name = "HOW", ignore_case = true, help_heading = CHOOSING)]
    pub aggregate: Option<Aggregate>,

    /// The character between fields, or `tab`, `space` or `::`
    #[arg(long, value_name = "CHAR", value_parser = parse_delimiter, help_heading = LAYOUT)]
    pub delimiter: Option<u8>,
    /// Whether the table has a header row
    #[arg(long, value_name = "yes|no", value_parser = yes_or_no(), hide_possible_values = true, help_heading = LAYOUT)]
    pub header: Option<bool>,
    /// Whether each basket begins with its number of items
    #[arg(long, value_name = "yes|no", value_parser = yes_or_no(), hide_possible_values = true, help_heading = LAYOUT)]
    pub leading_count: Option<bool>,
    /// The decimal mark of the counts
    #[arg(long, value_name = "MARK", ignore_case = true, help_heading = LAYOUT)]
    pub decimal: Option<Decimal>,
    /// Whether a date such as 01/02/2024 has the day or the month first
    #[arg(long, value_name = "ORDER", ignore_case = true, help_heading = LAYOUT)]
    pub date_order: Option<DateOrder>,
    /// Take " as an ordinary character, and not as quoting
    #[arg(long, help_heading = LAYOUT)]
    pub no_quotes: bool,
    /// The text encoding, such as windows-1252 [default: UTF-8, or what a byte-order mark says]
    #[arg(long, value_name = "NAME", help_heading = LAYOUT)]
    pub encoding: Option<String>,
    /// The names of a matrix's columns, one a line [default: vocab.NAME beside docword.NAME]
    #[arg(long, alias = "vocab", value_name = "FILE", help_heading = LAYOUT)]
    #[serde(serialize_with = "crate::text::lossy::serialize_optional_path")]
    pub vocabulary: Option<PathBuf>,

    /// The one column of a categorical table that gives items.
    #[arg(skip)]
    pub only: Option<String>,
    /// Makes each item a pair of itself and the page in this column, or with `None` in the usual one.
    #[arg(skip)]
    pub paired_with: Option<Option<String>>,
}

fn yes_or_no() -> clap::builder::BoolishValueParser {
    clap::builder::BoolishValueParser::new()
}

fn parse_delimiter(text: &str) -> Result<u8, &'static str> {
    match text.as_bytes() {
        b"tab" | b"\\t" => Ok(b'\t'),
        b"space" => Ok(b' '),
        b"::" => Ok(b':'),
        &[delimiter] => Ok(delimiter),
        _ => Err("give one ASCII character, or `tab`, `space` or `::`"),
    }
}

impl Settings {
    pub(crate) fn is_default(&self) -> bool {
        serde_json::json!(self) == serde_json::json!(Self::default())
    }

    pub(crate) fn flags(&self) -> Vec<String> {
        let delimiter = self.delimiter.map(|byte| char::from(byte).to_string().replace('\t', "tab"));
        let others = flags_of(&Self { delimiter: None, compress: false, ..self.clone() });
        others.into_iter().chain(delimiter.map(|text| flag("delimiter", &text))).collect()
    }

    pub(super) fn check(&self) -> Result<()> {
        if self.delimiter.is_some_and(|delimiter| b"\"\r\n".contains(&delimiter) || !delimiter.is_ascii()) {
            return Err(Error::Invalid(
                "--delimiter must be an ASCII character other than a quote or line break".into(),
            ));
        }
        self.format.map_or(Ok(()), |format| self.suit(format)).map_err(Error::Invalid)?;
        Rules::of(&self.conditions, &self.event_weight).and(Period::of(self)).map_err(Error::Invalid)?;
        self.text_encoding().map(drop)
    }

    /// An empty `--where` says that there are none on purpose.
    pub(super) fn has_conditions(&self) -> bool {
        self.conditions.iter().any(|own| !own.is_empty())
    }

    /// For reading a log as `stored` was read, unless these name another to be like.
    pub(crate) fn or_like(&self, stored: &Stored) -> Self {
        Self { like: self.like.clone().or_else(|| Some(stored.path().into())), ..self.clone() }
    }

    /// Rejects the flags that would seem to keep something out of a dataset that is read in place of a log, and cannot.
    /// `reference` has the pseudonyms that the dataset must have.
    pub(crate) fn ensure_applicable_to_dataset(&self, reference: &Stored) -> Result<()> {
        if self.has_conditions() || self.since.is_some() || self.until.is_some() {
            let message = "--since, --until and --where choose among the rows of logs, and a dataset counts whole";
            return Err(Error::Invalid(format!("{message}; name the log, or import it with them")));
        }
        if self.pseudonymise.is_some() || self.exclude_users.iter().any(|argument| !argument.is_empty()) {
            super::cleaning::ensure_same_key(reference, self.pseudonymise.as_deref())?;
        }
        Ok(())
    }

    /// Refuses a flag that this format would have to ignore.
    pub(super) fn suit(&self, format: Format) -> Result<(), String> {
        let (has_columns, is_categorical) = (format.has_columns(), format == Format::Categorical);
        let (has_events, is_matrix) =
            (has_columns && !is_categorical, matches!(format, Format::Npz | Format::Mtx | Format::Uci | Format::Ldac));
        let unused = [
            ("--user", self.user.is_some() && !has_columns),
            ("--item", self.item.is_some() && !has_events),
            ("--count", self.count.is_some() && !has_events),
            ("--item-label with a column (there is no such file)", self.label_column().is_some() && !has_events),
            ("--time", self.time.is_some() && !has_columns),
            ("--since", self.since.is_some() && !has_columns),
            ("--until", self.until.is_some() && !has_columns),
            ("--where", self.has_conditions() && !has_columns),
            ("--event-weight", !self.event_weight.is_empty() && !has_columns),
            ("--ignore", !self.ignore.is_empty() && !is_categorical),
            ("--vocabulary", self.vocabulary.is_some() && !is_matrix),
        ];
        match unused.into_iter().find(|&(_, is_unused)| is_unused) {
            Some((flag, _)) => {
                let cause = if has_columns { "" } else { ", which has no columns" };
                Err(format!("{flag} does not apply to --format {}{cause}", format.name()))
            }
            None => Ok(()),
        }
    }

    pub(super) fn label_file(&self) -> Option<PathBuf> {
        self.item_label.as_ref().map(PathBuf::from).filter(|path| path.metadata().is_ok_and(|about| !about.is_dir()))
    }

    pub(super) fn label_column(&self) -> Option<&str> {
        self.item_label.as_deref().filter(|_| self.label_file().is_none())
    }

    pub(super) fn text_encoding(&self) -> Result<Option<&'static Encoding>> {
        let Some(label) = &self.encoding else { return Ok(None) };
        let unknown =
            || Error::Invalid(format!("\"{label}\" is no known encoding; try windows-1252, latin2 or utf-16le"));
        let encoding = Encoding::for_label_no_replacement(label.as_bytes()).ok_or_else(unknown)?;
        Ok((encoding != encoding_rs::UTF_8).then_some(encoding))
    }
}
