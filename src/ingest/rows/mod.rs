//! From a row of named columns to an event. Tables, JSON, Parquet and server logs all come through here.

mod choice;
mod columns;
pub(super) mod count;
mod date_parts;
mod missing;
pub(super) mod request;
mod roles;
mod sample;
mod time;

pub(super) use choice::{Choice, Period, Rules, field};
pub(super) use columns::Known;
use columns::{Columns, Packing};
pub(super) use missing::Missing;
pub(super) use roles::Role;
pub(super) use sample::{MOST_COLUMNS, SAMPLE_ROWS, Sample};

use super::batch::{LARGEST_COUNT, Span, Text};
use super::cleaning::{Cleaner, Collector, Hint};
use super::{Decimal, Settings};
use crate::dataset::{ItemsAs, LeftOut};

/// What each column of one file is for.
pub(super) struct Plan {
    columns: Columns,
    choice: Choice,
    /// Whether the host is a part of the item, and is not read only to be excluded.
    uses_host: bool,
    /// What to say of a count that cannot be read.
    count_advice: &'static str,
    decimal: Option<Decimal>,
    /// Of the fields, which says something of the decimal mark.
    pub delimiter: u8,
    pub description: String,
}

#[inline(always)]
fn is_total(name: &[u8]) -> bool {
    const WORDS: [&str; 7] = ["total", "totals", "total:", "grand total", "subtotal", "sum", "summe"];
    matches!(name.first(), Some(b'T' | b't' | b'G' | b'g' | b'S' | b's'))
        && WORDS.iter().any(|word| name.eq_ignore_ascii_case(word.as_bytes()))
}

/// The elements of an array are rows, so that of any column must be the same as the others', or lie within it.
fn refuse_two_arrays<'a>(paths: impl Iterator<Item = &'a str>) -> Result<(), String> {
    let arrays: Vec<_> = paths.filter_map(|path| Some(&path[..path.rfind("[]")? + 2])).collect();
    let deepest = arrays.iter().max_by_key(|array| array.len()).copied().unwrap_or_default();
    match arrays.iter().find(|&array| !deepest.starts_with(array)) {
        Some(other) => Err(format!(
            "{deepest} and {other} are two arrays, and only one can be expanded; choose the columns with --item and --count"
        )),
        None => Ok(()),
    }
}

impl Plan {
    /// The first file also settles what an item is.
    pub fn new(
        sample: &mut Sample,
        known: Option<Known>,
        settings: &Settings,
        cleaner: &Cleaner,
    ) -> Result<Self, String> {
        let mut columns = Columns::find(sample, known, settings)?;
        let Columns { ref users, item, count, host, .. } = columns;
        let taken: Vec<_> = users.iter().copied().chain([item]).chain(count).collect();
        let choice = Choice::new(sample, &taken, settings, cleaner)?;
        let is_there = |name: &&String| !choice.missing.value(name.as_bytes());
        let address = |(row, item): (usize, &String)| {
            let url = String::from_utf8_lossy(request::split(item.as_bytes())[1]);
            let item = if columns.packing == Packing::Request { &url } else { &item[..] };
            let host =
                host.and_then(|host| sample.column(host).get(row)).filter(is_there).filter(|_| item.starts_with('/'));
            (row, host.map_or_else(|| item.to_owned(), |host| format!("http://{host}{item}")))
        };
        let items: Vec<_> =
            sample.column(item).iter().enumerate().filter(|(_, item)| is_there(item)).map(address).collect();
        let user = |row: usize| sample.column(users[0]).get(row).map_or("", String::as_str);
        if !sample.column(item).is_empty() {
            cleaner.settle(columns.hint, &items.iter().map(|(row, item)| (user(*row), &item[..])).collect::<Vec<_>>());
        }

        let items_as = cleaner.rule().items_as;
        let is_page =
            |address: &str| address.rsplit("://").next().is_some_and(|own| own.trim_end_matches('/').contains('/'));
        if settings.label_column().is_some()
            && matches!(items_as, ItemsAs::Domain | ItemsAs::Host)
            && items.iter().any(|own| is_page(&own.1))
        {
            let problem = "--item-label would label each site by its first page, whose title may name a person";
            return Err(format!("{problem}; name a file of sites and labels, or pass --items-as url"));
        }
        let has_site = cleaner.rule().site.as_ref().is_some_and(|site| !site.is_empty());
        let uses_host = matches!(items_as, ItemsAs::Domain | ItemsAs::Host | ItemsAs::Url) || has_site;
        columns.host = host.filter(|_| uses_host || !cleaner.excluded_items.is_empty());
        if items_as != ItemsAs::Raw {
            columns.refuse_rounded_ids(sample)?;
        }
        if items_as != ItemsAs::Path {
            (columns.status, columns.agent) = (None, None);
        }
        let decimal = settings.decimal.or_else(|| count::decimal_of(sample.values(count?).map(str::as_bytes)));
        let description = columns.description(sample) + &choice.description(sample);
        let count_advice = if settings.count.is_none() { " (--count none counts each row once)" } else { "" };
        let plan = Self { columns, choice, uses_host, count_advice, decimal, delimiter: b',', description };
        if sample.is_nested {
            refuse_two_arrays(plan.needed().into_iter().filter_map(|column| sample.name(column)))?;
        }
        Ok(plan)
    }

    pub fn is_of_searches(&self) -> bool {
        self.columns.hint == Hint::Queries
    }

    /// The columns that a row must have.
    pub fn essential(&self) -> impl Iterator<Item = usize> {
        [self.columns.users[0], self.columns.item].into_iter().chain(self.columns.count)
    }

    pub fn count_column(&self) -> Option<usize> {
        self.columns.count
    }

    /// All that are read, in order.
    pub fn needed(&self) -> Vec<usize> {
        let Columns { ref users, item, count, label, host, status, agent, page, .. } = self.columns;
        let optional = [count, label, host, status, agent, page].into_iter().flatten();
        let mut all: Vec<_> =
            users.iter().copied().chain([item]).chain(optional).chain(self.choice.columns()).collect();
        all.sort_unstable();
        all.dedup();
        all
    }

    /// A column's value, unless it is missing.
    #[inline(always)]
    fn value(&self, fields: &[Span], column: Option<usize>, text: &Text) -> Option<Span> {
        let value = field(fields, column?, text);
        if self.choice.missing.value(text.get(value)) { None } else { Some(value) }
    }

    /// Takes a row, or counts it under its reason. The error is of a row that cannot be read.
    #[inline]
    pub fn take(&self, fields: &[Span], out: &mut Collector) -> Result<(), String> {
        let item = self.value(fields, Some(self.columns.item), &out.text);
        let chosen = match self.user(fields, item, out) {
            Ok(user) if self.choice.takes_all() => Ok((user, 1.0)),
            Ok(user) => self.choice.weigh(fields, out)?.map(|weight| (user, weight)),
            Err(reason) => Err(reason),
        };
        match chosen.and_then(|(user, weight)| Ok((out.user(user)?, weight))) {
            Ok((user, weight)) => {
                let outcome =
                    item.map_or(Ok(Err(LeftOut::NoItem)), |item| self.event(fields, [user, item], weight, out))?;
                out.end_row(user, outcome);
            }
            Err(reason) => out.leave_out(reason),
        }
        Ok(())
    }

    /// The first of a row's ids for its user, unless the row is of totals, or a later id is excluded.
    #[inline(always)]
    fn user(&self, fields: &[Span], item: Option<Span>, out: &mut Collector) -> Result<Span, LeftOut> {
        for (place, &column) in self.columns.users.iter().enumerate() {
            let user = field(fields, column, &out.text);
            let name = out.text.get(user);
            if self.choice.missing.user(name) {
                continue;
            }
            if is_total(name) && item.is_none_or(|item| is_total(out.text.get(item))) {
                return Err(LeftOut::Totals);
            }
            let is_excluded =
                self.columns.users[place + 1..].iter().any(|&other| out.is_excluded(field(fields, other, &out.text)));
            return if is_excluded { Err(LeftOut::ExcludedUser) } else { Ok(user) };
        }
        Err(LeftOut::NoUser)
    }

    /// Adds the visit of a row that has been chosen, or says why there is none.
    #[inline(always)]
    fn event(
        &self,
        fields: &[Span],
        [user, mut item]: [Span; 2],
        weight: f64,
        out: &mut Collector,
    ) -> Result<Result<(), LeftOut>, String> {
        let (columns, text) = (&self.columns, &out.text);
        if columns.packing == Packing::Request {
            item = item.part(text.get(item), request::split(text.get(item))[1]);
        }
        let page = self.value(fields, columns.page, text);
        if item.len == 0 || page.is_some() != columns.page.is_some() {
            return Ok(Err(LeftOut::NoItem));
        }
        if columns.status.or(columns.agent).is_some() {
            let [status, agent] =
                [columns.status, columns.agent].map(|own| own.map_or(Span::NONE, |own| field(fields, own, text)));
            if let refused @ Err(_) = out.request(status, agent) {
                return Ok(refused);
            }
        }
        let mut count = weight;
        if let Some(column) = columns.count {
            let given = count::parse(text.get(field(fields, column, text)), self.decimal, self.delimiter);
            count *= given.map_err(|problem| problem + self.count_advice)?;
        }
        if count.abs() > LARGEST_COUNT {
            return Err("the count, with its --event-weight, is over the limit of 1e18".into());
        }
        let (host, label) = (self.value(fields, columns.host, text), self.value(fields, columns.label, text));
        let outcome = match (out.counts(count), page) {
            (Ok(()), None) => self.visit(user, (host, item), count, out),
            (Ok(()), Some(page)) => out.visit_pair(user, [item, page], count),
            (refused, _) => refused,
        };
        if let (Ok(()), Some(label)) = (outcome, label) {
            out.label(label);
        }
        Ok(outcome)
    }

    #[inline(always)]
    fn visit(
        &self,
        user: Span,
        (host, mut item): (Option<Span>, Span),
        count: f64,
        out: &mut Collector,
    ) -> Result<(), LeftOut> {
        if let Some(host) = host.filter(|_| out.text.get(item).starts_with(b"/")) {
            let scheme = out.text.push(b"http://");
            let site = out.text.extend(scheme, host);
            let url = out.text.extend(site, item);
            if self.uses_host { item = url } else { out.allow_item(url)? }
        }
        if self.columns.packing == Packing::List {
            out.visit_each(user, item, count)
        } else {
            out.visit(user, item, count)
        }
    }

    /// The most bytes of events that a byte of an item's field can give, beyond those of its row.
    pub fn expansion(&self) -> usize {
        if self.columns.packing == Packing::List || self.columns.page.is_some() { 20 } else { 0 }
    }
}

/// From 2^53 on, a real number stands for several whole ones.
pub(super) const FIRST_INEXACT: f64 = (1u64 << 53) as f64;

/// A spreadsheet saves a long number as 1.23457E+15, and pandas makes reals of a column with a gap.
fn is_rounded(id: &&str) -> bool {
    let is_real = id.ends_with(".0") || id.contains("e+");
    (is_real && id.parse::<f64>().is_ok_and(|number| number.abs() >= FIRST_INEXACT))
        || matches!(id.as_bytes(), [b'1'..=b'9', b'.' | b',', digits @ .., b'E', b'+', b'1' | b'2', _] if (1..=5).contains(&digits.len()))
}

impl Columns {
    /// Rounding makes many ids one.
    fn refuse_rounded_ids(&self, sample: &Sample) -> Result<(), String> {
        match self
            .users
            .iter()
            .chain([&self.item])
            .find_map(|&column| Some((column, sample.values(column).find(is_rounded)?)))
        {
            Some((column, id)) => Err(format!(
                "{} has ids such as {id}, which a spreadsheet or a data frame has rounded; export them as text, or pass --items-as raw to take them as they are",
                sample.label(column)
            )),
            None => Ok(()),
        }
    }

    fn description(&self, sample: &Sample) -> String {
        let users: Vec<_> = self.users.iter().map(|&column| sample.label(column)).collect();
        let header = if sample.header.is_some() { "" } else { "no header; " };
        let counts =
            self.count.map_or("each row counts once".into(), |count| format!("count is {}", sample.label(count)));
        let optional = [
            ("host", self.host),
            ("label", self.label),
            ("status", self.status),
            ("agent", self.agent),
            ("page", self.page),
        ];
        let optional =
            optional.into_iter().filter_map(|(role, column)| Some(format!(", {role} is {}", sample.label(column?))));
        let (users, item) = (users.join(" or else "), sample.label(self.item));
        format!("{header}user is {users}, item is {item}, {counts}{}", optional.collect::<String>())
    }
}
