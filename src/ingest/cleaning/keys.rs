//! The forms in which a list's entry and a name from a log are compared.

use std::borrow::Cow;
use std::net::{IpAddr, SocketAddr};

use xxhash_rust::xxh3::xxh3_64;

use super::address::{Address, readable};
use super::query::fold;
use crate::ingest::rows::Role;

pub(super) fn decoded(text: &[u8]) -> Cow<'_, [u8]> {
    if text.contains(&b'%') { percent_encoding::percent_decode(text).into() } else { text.into() }
}

/// A host without `www.`, and then its path.
pub(super) fn place(address: &Address) -> Vec<u8> {
    let host = address.host.strip_prefix(b"www.").filter(|rest| rest.contains(&b'.')).unwrap_or(&address.host);
    let path = Some(address.path(false)).filter(|path| *path != b"/" || host.is_empty()).unwrap_or_default();
    [readable(host), decoded(path)].concat()
}

/// Parses an IP address as logs write it: perhaps in brackets, with a port, or as IPv4 mapped to IPv6.
pub(super) fn parse_ip_address(name: &[u8]) -> Option<IpAddr> {
    let text = str::from_utf8(name).ok()?;
    let without_port = text.trim_matches(['[', ']']).parse::<IpAddr>();
    without_port.or_else(|_| text.parse::<SocketAddr>().map(|socket| socket.ip())).ok().map(|ip| ip.to_canonical())
}

/// The name in one letter case. `folded` is working room.
#[inline]
pub(super) fn caseless<'a>(name: &'a [u8], folded: &'a mut String) -> &'a [u8] {
    if name.iter().fold(true, |all, byte| all & byte.is_ascii_graphic() & !byte.is_ascii_uppercase()) {
        return name;
    }
    fold(&String::from_utf8_lossy(name), folded);
    folded.as_bytes()
}

/// The same for a path with a last slash, and for an id that a data frame has made a real number.
#[inline]
pub(super) fn hash(name: &[u8]) -> u64 {
    let id = name.strip_suffix(b".0").filter(|id| id.iter().all(u8::is_ascii_digit));
    xxh3_64(id.or(name.strip_suffix(b"/").filter(|path| !path.is_empty())).unwrap_or(name))
}

/// An entry without a remark after it, or what lists of sites and hosts files put before one.
pub(super) fn bare(entry: &str, role: Role) -> &str {
    let entry = entry.split(" #").next().and_then(|own| own.split("\t#").next()).unwrap_or(entry).trim();
    match entry.split_once(' ') {
        _ if role == Role::User => entry,
        Some(("0.0.0.0" | "127.0.0.1", site)) => site.trim(),
        _ => entry
            .strip_prefix("*.")
            .or(entry.strip_prefix('.'))
            .filter(|site| site.contains('.') && !site.contains('*'))
            .unwrap_or(entry),
    }
}
