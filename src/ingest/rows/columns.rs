//! Which columns hold the user, the item and the count.

use super::choice::{Rules, holds_times};
use super::roles::{self, Role, plain};
use super::{Missing, Sample, count, request};
use crate::dataset::ItemsAs;
use crate::ingest::cleaning::Hint;
use crate::ingest::{Format, Settings};
use crate::text::percent;

pub(super) struct Columns {
    /// The first of these that has a value.
    pub users: Vec<usize>,
    pub item: usize,
    pub count: Option<usize>,
    pub label: Option<usize>,
    /// The site of an item that is a path.
    pub host: Option<usize>,
    pub status: Option<usize>,
    pub agent: Option<usize>,
    /// What was opened for an item that is a query.
    pub page: Option<usize>,
    pub hint: Hint,
    pub packing: Packing,
}

/// What the item's field holds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Packing {
    Item,
    /// Such as `GET /a HTTP/1.1`.
    Request,
    /// Such as `milk,tea`.
    List,
}

/// The columns that a format takes, where no flag says otherwise.
#[derive(Clone, Copy)]
pub(in crate::ingest) struct Known {
    pub user: &'static str,
    pub item: &'static str,
}

impl Known {
    /// Zeek's logs are known by their columns, whether they are saved as text, JSON or Parquet.
    fn zeek(sample: &Sample) -> Option<Self> {
        let has = |name: &&str| sample.header.iter().flatten().any(|own| plain(own) == plain(name));
        Some(Self {
            user: Some("id.orig_h").filter(has)?,
            item: ["uri", "query", "server_name"].into_iter().find(has).unwrap_or("id.resp_h"),
        })
    }
}

fn is_address(value: &str) -> bool {
    value.starts_with('/') || value.contains("://")
}

impl Columns {
    pub fn find(sample: &mut Sample, known: Option<Known>, settings: &Settings) -> Result<Self, String> {
        let zeek = Known::zeek(sample);
        let known = known.or(zeek);
        let user_flag = settings.user.as_deref().or(known.map(|known| known.user));
        if sample.is_open && user_flag.is_some_and(|flag| flag.split(',').any(|name| sample.find("user", name).is_ok()))
        {
            let unseen = |name: &&str| name.parse::<usize>().is_err() && sample.find("user", name).is_err();
            let unseen: Vec<_> = user_flag.into_iter().flat_map(|flag| flag.split(',')).filter(unseen).collect();
            unseen.into_iter().for_each(|name| sample.suppose(name));
        }
        let sample = &*sample;
        let given = |role: Role, flag: Option<&str>| flag.map(|flag| sample.find(role.word(), flag)).transpose();
        let mut users = user_flag.map(|flag| sample.find_all("user", flag)).transpose()?.unwrap_or_default();
        let item = given(Role::Item, settings.item.as_deref().or(known.map(|known| known.item)))?;
        let count_flag = settings.count.as_deref().or(known.map(|_| "none"));
        let count = given(Role::Count, count_flag.filter(|flag| !flag.eq_ignore_ascii_case("none")))?;
        let label =
            given(Role::Label, settings.label_column()).map_err(|problem| problem + "; nor is there such a file")?;
        let time = given(Role::Time, settings.time.as_deref())?;

        let page =
            settings.paired_with.as_ref().map(|flag| match (flag, &sample.usual(Role::Page, 0..sample.width())[..]) {
                (Some(flag), _) => sample.find("page", flag),
                (None, &[column]) => Ok(column),
                _ => Err(format!(
                    "cannot tell which of the columns {} is the page; pass --page",
                    sample.list(0..sample.width())
                )),
            });
        let page = page.transpose()?;

        let mut found = [users.first().copied(), item, count];
        let is_used = |&column: &usize| match sample.header {
            Some(_) => sample.name(column).is_some(),
            None => sample.values(column).next().is_some(),
        };
        let is_free = |column: &usize| !users.contains(column) && ![item, count, time, page].contains(&Some(*column));
        let mut free: Vec<_> = (0..sample.width()).filter(is_used).filter(is_free).collect();
        for role in [Role::User, Role::Item, Role::Count] {
            if found[role as usize].is_none() && !(role == Role::Count && count_flag.is_some()) {
                found[role as usize] = by_name(sample, role, &free, settings)?;
                free.retain(|&column| Some(column) != found[role as usize]);
            }
        }
        let is_by_name = found[1].is_some();
        let (user, item, count) = match found {
            [Some(user), Some(item), count] => (user, item, count),
            _ => {
                let chosen = Rules::columns(sample, settings);
                let left = free.iter().copied().filter(|&column| Some(column) != label && !chosen.contains(&column));
                by_position(sample, found, left.collect(), count_flag.is_none())?
            }
        };
        users.extend(users.is_empty().then_some(user));
        if users.contains(&item) || count.is_some_and(|count| users.contains(&count) || count == item) {
            return Err("one column is given two roles; --user, --item and --count must differ".into());
        }
        free.retain(|&column| ![Some(user), Some(item), count].contains(&Some(column)));

        let optional = |role| sample.usual(role, free.iter().copied()).first().copied();
        let name = sample.name(item).map(|name| plain(name.rsplit('.').next().unwrap_or(name))).unwrap_or_default();
        let is_typed = || {
            let with_spaces = sample.values(item).filter(|value| value.contains(' ')).count();
            4 * with_spaces > sample.values(item).count()
                && sample.is_mostly(item, |value| !value.starts_with(char::is_uppercase))
        };
        let hint = match &name[..] {
            "query" | "servername" if zeek.is_some() => Hint::Hosts,
            "query" | "queries" | "searchquery" | "searchterm" | "searchterms" | "searchphrase" | "search" => {
                Hint::Queries
            }
            _ if settings.format == Some(Format::Search) => Hint::Queries,
            _ if (!is_by_name || sample.header.is_none())
                && free.iter().chain(&time).any(|&column| holds_times(sample, column))
                && is_typed() =>
            {
                Hint::Queries
            }
            _ => Hint::None,
        };
        let with_commas = sample.values(item).filter(|value| value.contains(',')).count();
        let packing = match &name[..] {
            _ if settings.items_as == Some(ItemsAs::Raw) => Packing::Item,
            _ if sample.is_mostly(item, |value| request::split(value.as_bytes())[2].starts_with(b"HTTP/")) => {
                Packing::Request
            }
            "items" | "products" | "skus" | "itemids" | "productids"
                if 3 * with_commas > sample.values(item).count() && !sample.is_nested =>
            {
                Packing::List
            }
            _ => Packing::Item,
        };
        let has_paths = packing == Packing::Request || sample.values(item).any(|value| value.starts_with('/'));
        let has_addresses = sample.values(item).any(|value| value.contains('/')) || settings.items_as.is_some();
        let [status, agent] = [Role::Status, Role::Agent].map(|role| optional(role).filter(|_| has_addresses));
        Ok(Self {
            users,
            item,
            count,
            label,
            host: optional(Role::Host).filter(|_| has_paths),
            status,
            agent,
            page,
            hint,
            packing,
        })
    }
}

fn by_name(sample: &Sample, role: Role, free: &[usize], settings: &Settings) -> Result<Option<usize>, String> {
    let mut best = sample.usual(role, free.iter().copied());
    let is_host = |&column: &usize| sample.name(column).is_some_and(|name| Role::Host.rank(name).is_some());
    // A host beside a URL or a path is a part of the same address.
    if role == Role::Item && best.iter().any(is_host) {
        let others = sample.usual(role, free.iter().copied().filter(|column| !is_host(column)));
        if matches!(others[..], [other] if sample.is_mostly(other, is_address) && (best.contains(&other) || sample.is_mostly(other, |value| value.starts_with('/'))))
        {
            best = others;
        }
    }
    let column = match best[..] {
        [] => return Ok(None),
        [column] => column,
        _ => {
            return Err(format!(
                "the {0} could be in any of the columns {1}; choose with --{0}",
                role.word(),
                sample.list(best)
            ));
        }
    };
    if role == Role::User {
        let missing = Missing::new(&settings.missing);
        // Many systems give 0 to whoever has not signed in.
        let filled =
            |column| sample.values(column).filter(|value| !missing.user(value.as_bytes()) && *value != "0").count();
        let zero = if sample.values(column).any(|value| value == "0") { " --missing 0" } else { "" };
        let is_candidate = |&other: &usize| {
            sample.name(other).and_then(|name| role.rank(name)).is_some() && filled(other) > filled(column)
        };
        let rows = sample.column(column).len();
        let others = if 2 * filled(column) < rows {
            sample.usual(role, free.iter().copied().filter(is_candidate))
        } else {
            Vec::new()
        };
        if let Some(&other) = others.first() {
            let [ours, theirs] =
                [column, other].map(|column| crate::text::printable(sample.name(column).unwrap_or_default(), 60));
            return Err(format!(
                "the column \"{ours}\" names nobody in {} of the first rows, and \"{theirs}\" could be the user too; pass \
                 --user {ours},{theirs}{zero} to take the second where the first is empty, or --user with one of them",
                percent(1.0 - filled(column) as f64 / rows as f64)
            ));
        }
    }
    Ok(Some(column))
}

/// Numbers, and not the seconds since 1970 or the dates (20240131) that logs often have in the same place.
fn could_be_counts(sample: &Sample, column: usize) -> bool {
    sample.is_mostly(column, |value| count::is_number(value.as_bytes()))
        && !sample.values(column).all(|value| value.parse::<f64>().is_ok_and(|number| number >= 1e7))
}

/// With no name to go by, the order is user, item, count; and only if no column but a time is left over.
fn by_position(
    sample: &Sample,
    found: [Option<usize>; 3],
    mut free: Vec<usize>,
    may_count: bool,
) -> Result<(usize, usize, Option<usize>), String> {
    let unsure = || {
        format!(
            "cannot tell which of the columns {} are the user and the item; pass --user and --item, by name or \
             position, or --format baskets, adjacency or categorical if each line is one user",
            sample.list(0..sample.width())
        )
    };
    let (wanted, may_count) = (found[..2].iter().filter(|own| own.is_none()).count(), may_count && found[2].is_none());
    if (wanted + 1..wanted + 3).contains(&free.len()) {
        let is_time = |&column: &usize| match sample.name(column).and_then(|name| Role::Time.rank(name)) {
            Some(_) => true,
            // An id may be a number like a time, but it is repeated.
            None if sample.is_mostly(column, |value| count::is_number(value.as_bytes())) => {
                holds_times(sample, column)
                    && (Some(&column) == free.last() || 2 * sample.distinct(column) > sample.values(column).count())
            }
            None => holds_times(sample, column),
        };
        if let Some(time) = free.iter().rposition(is_time) {
            let (column, last) = (free[time], free[free.len() - 1]);
            let could_be_id = sample.name(column).is_none()
                && sample.is_mostly(column, |value| value.bytes().all(|byte| byte.is_ascii_digit()));
            if could_be_id && may_count && free.len() == wanted + 1 && could_be_counts(sample, last) {
                return Err(unsure());
            }
            free.remove(time);
        }
    }
    let (user, item, count) = match (found, &free[..]) {
        ([Some(user), None, count], &[item]) | ([None, Some(item), count], &[user]) => (user, item, count),
        ([None, None, count], &[user, item]) => (user, item, count),
        ([None, None, _], &[user, item, count])
        | ([Some(user), None, _], &[item, count])
        | ([None, Some(item), _], &[user, count])
            if may_count && user.max(item) < count && could_be_counts(sample, count) =>
        {
            (user, item, Some(count))
        }
        _ => return Err(unsure()),
    };
    let by_position = [Some(user), Some(item), count].into_iter().zip(found).filter(|(_, named)| named.is_none());
    let has_other_use = by_position.filter_map(|(column, _)| sample.name(column?)).any(roles::is_of_no_role);
    let are_alike = wanted == 2 && sample.column(user).len() > 1 && sample.column(user) == sample.column(item);
    let is_swapped = wanted == 2 && sample.is_mostly(user, is_address) && !sample.is_mostly(item, is_address);
    if is_swapped || are_alike || has_other_use { Err(unsure()) } else { Ok((user, item, count)) }
}
