//! What a column is for, and the names that it usually has.

use crate::ingest::Settings;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    User,
    Item,
    Count,
    Time,
    Label,
    Host,
    Status,
    Agent,
    Page,
}

/// Ranks from here on are of the last parts of a path, such as `context.page.url`, the shallowest first.
const NESTED: usize = 10;

/// `User ID`, `user_id` and `userId` are one name.
pub(super) fn plain(name: &str) -> String {
    name.chars().filter(|letter| letter.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// Whether a column's name says that it is no user, item or count, wherever it stands.
pub(super) fn is_of_no_role(name: &str) -> bool {
    const NAMES: &str = "event eventtype eventname action type status method country city region zip postcode age gender \
                         sex language browser os platform price unitprice cost revenue year month hour imdbid tmdbid";
    NAMES.split(' ').any(|own| own == plain(name))
}

impl Role {
    pub fn word(self) -> &'static str {
        ["user", "item", "count", "time", "item-label", "host", "status", "agent", "page"][self as usize]
    }

    /// In tiers: a name is taken only if the header has none of an earlier tier.
    fn usual_names(self) -> &'static [&'static str] {
        match self {
            Self::User => &[
                "user uid visitor customer client member person panelist subscriber account",
                "cookie session device ip basket order invoice transaction document doc",
                "userpseudo anonymous anon distinct fullvisitor domainuser membernumber customernumber customerunique \
                 usersession reviewer buyer shopper household player listener viewer reader student email login",
                "clientip remoteaddr remoteip remotehost ipaddress srcip sourceip cip bill receipt",
            ],
            Self::Item => &[
                "item",
                "product sku stockcode article page url uri path domain host hostname site website resource content \
                 query word term movie film song track artist book isbn asin video",
                "pageurl pagepath pagelocation currenturl requesturi requesturl requestpath csuristem searchquery \
                 searchterm searchphrase keyword itemcode productcode itemdescription venue poi place game anime recipe \
                 course business",
                "request clientrequesturi clientrequestpath link href location",
            ],
            Self::Count => &[
                "count cnt",
                "n visit view pageview hit click play playcount freq frequency quantity qty weight rating value",
                "bookrating",
            ],
            Self::Time => &[
                "timestamp time datetime ts eventtime eventtimestamp querytime timelocal timeiso8601 epoch unixtime",
                "date eventdate orderdate invoicedate day createdat visitedat occurredat",
            ],
            Self::Label => &["label title", "name displayname productname itemname description"],
            Self::Host => &["host hostname httphost vhost servername cshost clientrequesthost domain site website"],
            Self::Status => &[
                "status statuscode httpstatus responsecode responsestatus response scstatus edgeresponsestatus elbstatuscode",
            ],
            Self::Page => &["clickurl clickedurl clickedpage", "url page link result"],
            Self::Agent => &["useragent httpuseragent csuseragent clientrequestuseragent agent ua"],
        }
    }

    /// How usual a column's name is for this role: the lower, the more.
    pub fn rank(self, name: &str) -> Option<usize> {
        let endings: &[&str] = match self {
            Self::User | Self::Item => &["", "id", "s", "sid", "no", "name"],
            Self::Count => &["", "s", "count"],
            _ => &[""],
        };
        let rank = |name: &str| {
            let name = plain(name);
            let is_in =
                |tier: &str, ending: &str| tier.split(' ').any(|usual| name.strip_suffix(ending) == Some(usual));
            let mut tiers = self.usual_names().iter().enumerate();
            tiers.find_map(|(number, tier)| {
                endings
                    .iter()
                    .find(|ending| is_in(tier, ending))
                    .map(|&ending| 2 * number + usize::from(ending == "name"))
            })
        };
        // A product's weight or rating is no count.
        let may_end = |end: &&str| self != Self::Count || ["count", "quantity", "qty"].contains(&&*plain(end));
        let ends = name.rmatch_indices('.').take(2).map(|(dot, _)| &name[dot + 1..]).filter(may_end);
        rank(name).or_else(|| {
            Some(NESTED + ends.filter_map(rank).min()? * NESTED + name.matches('.').count().min(NESTED - 1))
        })
    }

    pub(super) fn flag(self, settings: &Settings) -> Option<&str> {
        match self {
            Self::User => settings.user.as_deref(),
            Self::Item => settings.item.as_deref(),
            Self::Count => settings.count.as_deref(),
            Self::Time => settings.time.as_deref(),
            Self::Label => settings.label_column(),
            _ => None,
        }
    }

    /// The names that the flag gives, and not the positions.
    pub(in crate::ingest) fn given_names(self, settings: &Settings) -> impl Iterator<Item = &str> {
        let flag = self.flag(settings).filter(|flag| !(self == Self::Count && flag.eq_ignore_ascii_case("none")));
        let pieces = flag.into_iter().flat_map(|flag| flag.split(',').chain([flag]));
        pieces.filter(|piece| piece.split(',').any(|part| part.trim().parse::<usize>().is_err()))
    }

    /// Whether a row holds this role's given name or, with none given, a usual one.
    pub(in crate::ingest) fn is_named_in(self, row: &[String], settings: &Settings) -> bool {
        match self.given_names(settings).next() {
            Some(_) => self.given_names(settings).any(|given| !named(given, row).is_empty()),
            None => row.iter().any(|name| self.rank(name).is_some_and(|rank| rank < NESTED)),
        }
    }
}

/// The columns of exactly this name or, with none, of nearly.
pub(super) fn named(given: &str, header: &[String]) -> Vec<usize> {
    let matching =
        |test: &dyn Fn(&str) -> bool| (0..header.len()).filter(|&column| test(&header[column])).collect::<Vec<_>>();
    let exact = matching(&|name| name == given.trim());
    if exact.is_empty() && !plain(given).is_empty() { matching(&|name| plain(name) == plain(given)) } else { exact }
}
