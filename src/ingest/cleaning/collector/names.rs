//! The names that users and items are stored under.

use unicode_normalization::UnicodeNormalization;

use super::Collector;
use crate::dataset::{ItemsAs, LeftOut};
use crate::ingest::batch::Span;
use crate::ingest::cleaning::address::{Address, after_scheme, has_web_scheme, readable, readable_path};
use crate::ingest::cleaning::{Cleaner, query, traffic};

impl Collector<'_> {
    /// An accent may be saved within its letter or after it, and is the same text.
    #[inline(always)]
    fn composed(&mut self, name: Span) -> Span {
        if name.start < self.ascii_end || self.items_as == ItemsAs::Raw || self.text.get(name).is_ascii() {
            return name;
        }
        self.compose(name)
    }

    fn compose(&mut self, name: Span) -> Span {
        let composed = self
            .text
            .sound(name)
            .filter(|text| !unicode_normalization::is_nfc(text))
            .map(|text| text.nfc().collect::<String>());
        composed.map_or(name, |text| self.text.push(text.as_bytes()))
    }

    /// The name that a user is stored under.
    #[inline(always)]
    pub fn user(&mut self, name: Span) -> Result<Span, LeftOut> {
        let name = self.composed(name);
        if self.cleaner.changes_users() { self.changed_user(name) } else { Ok(name) }
    }

    fn changed_user(&mut self, name: Span) -> Result<Span, LeftOut> {
        let Cleaner { excluded_users, key, .. } = self.cleaner;
        if let Some((_, outcome)) = self.last_user.filter(|&(last, _)| self.text.get(last) == self.text.get(name)) {
            return outcome;
        }
        // What is not text stays as it is, to be refused: hashed, two damaged ids could become one.
        let Some(text) = self.text.sound(name).map(str::as_bytes) else { return Ok(name) };
        let is_excluded =
            |name: &[u8], folded: &mut String| !excluded_users.is_empty() && excluded_users.holds(name, folded);
        let pseudonym = key.as_ref().map(|key| key.pseudonym(text));
        let outcome = match pseudonym {
            _ if is_excluded(text, &mut self.folded) => Err(LeftOut::ExcludedUser),
            Some(pseudonym) if is_excluded(&pseudonym, &mut self.folded) => Err(LeftOut::ExcludedUser),
            Some(pseudonym) => {
                self.events.signs.user_id_lengths.insert(name.len as usize);
                Ok(self.text.push(&pseudonym))
            }
            None => Ok(name),
        };
        self.last_user = Some((name, outcome));
        outcome
    }

    /// The name that an item is stored under.
    #[inline(always)]
    pub fn item(&mut self, name: Span) -> Result<Span, LeftOut> {
        let item = self.normalize_item(name)?;
        if !self.cleaner.excluded_users.is_empty() && self.cleaner.excluded_users.is_embedded_in(self.text.get(item)) {
            return Err(LeftOut::ExcludedItem);
        }
        Ok(self.mask_ids(item))
    }

    #[inline(always)]
    fn normalize_item(&mut self, name: Span) -> Result<Span, LeftOut> {
        let (name, excluded) = (self.composed(name), &self.cleaner.excluded_items);
        self.allow_item(name)?;
        let item = match self.items_as {
            ItemsAs::Raw => return Ok(name),
            ItemsAs::Name if name.start < self.no_url_end => return Ok(name),
            ItemsAs::Name if !has_web_scheme(self.text.get(name)) => return Ok(self.without_secrets(name)),
            ItemsAs::Query | ItemsAs::Words => self.query(name),
            _ => self.part_of_address(name)?,
        };
        // A domain, a host and a path have been looked up already.
        let is_new = self.cleaner.settled.keep.query || matches!(self.items_as, ItemsAs::Url | ItemsAs::Name);
        match !excluded.is_empty() && is_new && excluded.holds(self.text.get(item), &mut self.folded) {
            true => Err(LeftOut::ExcludedItem),
            false => Ok(item),
        }
    }

    #[inline(always)]
    pub fn allow_item(&mut self, name: Span) -> Result<(), LeftOut> {
        let excluded = &self.cleaner.excluded_items;
        match !excluded.is_empty() && excluded.holds_address(self.text.get(name), &mut self.folded) {
            true => Err(LeftOut::ExcludedItem),
            false => Ok(()),
        }
    }

    /// A URL of any scheme, without its credentials and its query string. Anything else is as it was.
    pub(super) fn without_secrets(&mut self, name: Span) -> Span {
        let text = self.text.get(name);
        let Some(rest) = after_scheme(text).filter(|rest| rest.len() + 2 < text.len()) else { return name };
        let scheme = &text[..text.len() - rest.len()];
        let rest = rest.split(|&byte| byte == b'?' && !self.cleaner.settled.keep.query).next().unwrap_or(rest);
        let authority = rest.split(|&byte| byte == b'/').next().unwrap_or(rest);
        self.name = [scheme, &rest[memchr::memrchr(b'@', authority).map_or(0, |at| at + 1)..]].concat();
        if self.name == text { name } else { self.text.push(&self.name) }
    }

    fn query(&mut self, name: Span) -> Span {
        let Some(text) = self.text.sound(name) else { return name };
        query::fold(text, &mut self.folded);
        if self.folded == text { name } else { self.text.push(self.folded.as_bytes()) }
    }

    fn part_of_address(&mut self, name: Span) -> Result<Span, LeftOut> {
        let (text, keep, built) = (self.text.get(name), self.cleaner.settled.keep, &mut self.name);
        let address = Address::of(text);
        let is_page =
            |address: &Address| !address.scheme.is_empty() || address.host.is_empty() || address.host.contains(&b'.');
        built.clear();
        let part = match (self.items_as, &address) {
            (ItemsAs::Domain, Some(address)) if !address.host.is_empty() => readable(address.site()),
            (ItemsAs::Host, Some(address)) if !address.host.is_empty() => readable(&address.host),
            (ItemsAs::Path, Some(address)) if is_page(address) => {
                let path = address.path(keep.query);
                if !keep.assets && traffic::is_asset(if keep.query { address.path(false) } else { path }) {
                    return Err(LeftOut::Asset);
                }
                let site = self.cleaner.rule().site.as_ref().filter(|_| !address.host.is_empty());
                if site.is_some_and(|site| site.as_bytes() != &*readable(address.site())) {
                    self.events.signs.other_sites += 1;
                    built.extend_from_slice(&readable(&address.host));
                }
                built.extend((!built.is_empty() || !path.starts_with(b"/")).then_some(b'/'));
                readable_path(if built.is_empty() { path } else { path.strip_prefix(b"/").unwrap_or(path) })
            }
            (ItemsAs::Url | ItemsAs::Name, Some(address)) => {
                let (scheme, port, path) = (address.scheme, address.port, address.path(keep.query));
                built.extend(scheme.iter().chain(if scheme.is_empty() { &b""[..] } else { b"://" }));
                built.extend_from_slice(&readable(&address.host));
                built.extend((!port.is_empty()).then_some(&b':').into_iter().chain(port).chain(b"/"));
                readable_path(path.strip_prefix(b"/").unwrap_or(path))
            }
            _ => return Err(LeftOut::NotOnTheWeb),
        };
        // Most items are a piece of the log's text, and need no copy.
        if built.is_empty() && text.as_ptr_range().contains(&part.as_ptr()) {
            return Ok(name.part(text, &part));
        }
        built.extend_from_slice(&part);
        Ok(self.text.push(built))
    }
}
