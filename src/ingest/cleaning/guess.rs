//! What the items are, where `--items-as` does not say.

use std::collections::{HashMap, HashSet};

use super::address::{Address, readable};
use super::query::fold;
use crate::dataset::{ItemRule, ItemsAs};

/// What a format or a column's name says of the items.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::ingest) enum Hint {
    None,
    Hosts,
    Queries,
}

/// From the first `visits` (user, item) of a log. Where it can be read again, queries are first tried whole, since
/// only all the log shows whether users share them.
pub(super) fn rule(hint: Hint, visits: &[(&str, &str)], can_read_again: bool) -> ItemRule {
    let addresses = || visits.iter().filter_map(|(_, item)| Some((item, Address::of(item.as_bytes())?)));
    let hosts = addresses().filter(|(_, address)| address.has_known_suffix()).count();
    match hint {
        Hint::Hosts => return ItemsAs::Domain.into(),
        // The column of a DNS log is called `query` too.
        Hint::Queries if 10 * hosts > 9 * visits.len() => return ItemsAs::Domain.into(),
        Hint::Queries if can_read_again || most_share_a_query(visits) => return ItemsAs::Query.into(),
        Hint::Queries => return ItemsAs::Words.into(),
        Hint::None => {}
    }
    let (mut by_site, mut urls) = (HashMap::new(), 0);
    for (item, address) in addresses() {
        if address.host.is_empty() || !address.scheme.is_empty() || (item.contains('/') && address.has_known_suffix()) {
            *by_site.entry(readable(address.site()).into_owned()).or_insert(0) += 1;
            urls += 1;
        } else {
            // All that a proxy sees of an encrypted visit is host:port.
            urls += usize::from(!address.port.is_empty() && address.host.contains(&b'.'));
        }
    }
    let paths = by_site.remove(&b""[..]).unwrap_or(0);
    let (most, site) = by_site.into_iter().map(|(site, urls)| (urls, site)).max().unwrap_or_default();
    match () {
        () if 2 * urls <= visits.len() => ItemsAs::Name.into(),
        // A site's own log holds a few requests for others, from those who take it for a proxy.
        () if 10 * paths >= 9 * urls => ItemRule { items_as: ItemsAs::Path, site: Some(String::new()) },
        () if 10 * (paths + most) >= 9 * urls => {
            ItemRule { items_as: ItemsAs::Path, site: String::from_utf8(site).ok() }
        }
        () => ItemsAs::Domain.into(),
    }
}

fn most_share_a_query(visits: &[(&str, &str)]) -> bool {
    let (mut askers, mut folded) = (HashMap::<_, HashSet<_>>::new(), String::new());
    for (user, query) in visits {
        fold(query, &mut folded);
        askers.entry(folded.clone()).or_default().insert(user);
    }
    let users = |least: usize| askers.values().filter(|own| own.len() >= least).flatten().collect::<HashSet<_>>().len();
    2 * users(2) >= users(1)
}
