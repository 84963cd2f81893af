//! The common and combined logs of Apache and nginx:
//!
//! ```text
//! [vhost] ip ident authuser [time] "method url protocol" status bytes ["referrer" "agent" ["forwarded"]] ...
//! ```

use std::net::IpAddr;

use memchr::{memchr, memchr2};

use super::{Fields, Line};
use crate::ingest::batch::offset;
use crate::ingest::readers::lines::words_of;
use crate::ingest::rows::{Known, Sample, request};

/// The lengths from `1/May/2015:10:05:03` to a time with a fraction and a zone. One outside them is two lines in one.
const TIME_LEN: std::ops::RangeInclusive<usize> = 19..=36;

pub(in crate::ingest::readers) struct Access;

/// The text in the quotes that come after a space, and what follows them. Apache writes a quote inside as `\"`.
#[inline]
fn quoted(text: &[u8]) -> Option<(&[u8], &[u8])> {
    let (text, mut from) = (text.strip_prefix(b" \"")?, 0);
    loop {
        let at = from + memchr2(b'"', b'\\', text.get(from..)?)?;
        match text[at..] {
            [b'"'] | [b'"', b' ', ..] => return Some((&text[..at], &text[at + 1..])),
            [b'"', ..] if has_time(&text[..at]) => return None,
            // Old servers did not escape it.
            [b'"', ..] => from = at + 1,
            _ => from = at + 2,
        }
    }
}

/// Whether the start of another line has run into a field.
#[cold]
fn has_time(field: &[u8]) -> bool {
    field.ends_with(b"] ")
}

/// The word after a space, and what follows it.
#[inline]
fn word(text: &[u8]) -> Option<(&[u8], &[u8])> {
    let text = text.strip_prefix(b" ")?;
    Some(text.split_at(text.iter().position(|&byte| byte == b' ').unwrap_or(text.len())))
}

/// The virtual host, the address, the ident and the user's name.
#[inline]
fn client(text: &[u8]) -> Option<[&[u8]; 4]> {
    if let Some(ip) = text.strip_suffix(b" - -").filter(|ip| !ip.is_empty() && !ip.contains(&b' ')) {
        return Some([b"", ip, b"", b""]);
    }
    let words: Vec<_> = words_of(text).take(16).collect();
    // Behind a proxy, the address may be a list, whose first is the client's.
    let proxies = words.iter().take_while(|word| word.ends_with(b",")).count();
    let first = words.first()?.strip_suffix(b",").unwrap_or(words[0]);
    match words[proxies..] {
        [_, ident, user] => Some([b"", first, ident, user]),
        [_, b"-", name, .., last] if last != b"-" => Some([b"", first, b"", &text[offset(text, name)..]]),
        [vhost, ip, ident, user] if ip != b"-" => Some([vhost, ip, ident, user]),
        // syslog and Docker put words of their own in front.
        [.., ip, ident, user] if str::from_utf8(ip).is_ok_and(|ip| ip.parse::<IpAddr>().is_ok()) => {
            Some([b"", ip, ident, user])
        }
        _ => None,
    }
}

impl Line for Access {
    const NAME: &str = "a web server's access log";
    const COLUMNS: &[&str] = &[
        "ip",
        "ident",
        "authuser",
        "time",
        "method",
        "url",
        "protocol",
        "status",
        "bytes",
        "referrer",
        "agent",
        "forwarded",
        "vhost",
    ];

    #[inline]
    fn split(line: &[u8]) -> Option<Fields<'_>> {
        let opening = memchr::memchr_iter(b'[', line)
            .find(|&at| at > 0 && line[at - 1] == b' ' && line.get(at + 1).is_some_and(u8::is_ascii_digit))?;
        let ([vhost, ip, ident, user], rest) = (client(&line[..opening - 1])?, &line[opening + 1..]);
        let (time, rest) = rest.split_at(memchr(b']', rest).filter(|len| TIME_LEN.contains(len))?);
        let (request, rest) = quoted(&rest[1..])?;
        let (status, rest) =
            word(rest).filter(|(status, _)| matches!(status, [b'0'..=b'9', b'0'..=b'9', b'0'..=b'9'] | [b'-']))?;
        let (bytes, mut rest) =
            word(rest).filter(|(bytes, _)| bytes == b"-" || bytes.iter().all(u8::is_ascii_digit))?;
        let mut more = [&b""[..]; 3];
        for field in &mut more {
            if rest.starts_with(b" \"") {
                (*field, rest) = quoted(rest)?;
            }
        }
        let [referrer, agent, forwarded] = more;
        let forwarded = forwarded.split(|&byte| byte == b',').next().unwrap_or_default();

        let [method, url, protocol] = request::split(request);
        Some([ip, ident, user, time, method, url, protocol, status, bytes, referrer, agent, forwarded, vhost])
    }

    /// Behind a load balancer, every request comes from the balancer's few addresses.
    fn known(sample: &Sample) -> Known {
        let column = |name| Self::COLUMNS.iter().position(|&own| own == name).unwrap_or(0);
        let is_forwarded = sample.is_mostly(column("forwarded"), |value| value.parse::<IpAddr>().is_ok())
            && sample.distinct(column("forwarded")) > sample.distinct(column("ip"));
        Known { user: if is_forwarded { "forwarded,ip" } else { "ip" }, item: "url" }
    }
}
