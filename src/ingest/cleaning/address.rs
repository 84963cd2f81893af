//! The parts of a URL, a path or a host name.
//!
//! Logs hold all three, and nearly all are plain. So the parts are found in place, and only an unusual host goes to
//! the url crate, which the tests also compare this with.

use std::borrow::Cow;

use super::suffix;

const WEB_SCHEMES: [(&[u8], &[u8]); 5] =
    [(b"https", b"443"), (b"http", b"80"), (b"ftp", b"21"), (b"wss", b"443"), (b"ws", b"80")];

#[derive(Debug)]
pub(super) struct Address<'a> {
    /// In lower case; empty if there is none.
    pub scheme: &'static [u8],
    /// In lower-case ASCII; empty for a path alone.
    pub host: Cow<'a, [u8]>,
    /// Empty if there is none, or it is the scheme's own.
    pub port: &'a [u8],
    /// All that follows the host and the port.
    rest: &'a [u8],
}

static IS_PLAIN: [bool; 256] = {
    let (mut table, mut byte) = ([false; 256], 0);
    while byte < 256 {
        table[byte] = matches!(byte as u8, b'a'..=b'z' | b'0'..=b'9' | b'.' | b'-' | b'_');
        byte += 1;
    }
    table
};

/// What follows the `//` of a URL of any scheme, or of none.
#[inline]
pub(super) fn after_scheme(text: &[u8]) -> Option<&[u8]> {
    let scheme = text.iter().take_while(|byte| byte.is_ascii_alphanumeric() || b"+-.:".contains(byte)).count();
    text[scheme..].strip_prefix(b"//").filter(|_| scheme == 0 || text[scheme - 1] == b':')
}

#[inline]
pub(super) fn has_web_scheme(text: &[u8]) -> bool {
    web_scheme(text).is_some()
}

/// A path as a browser shows it: with the letters that are not ASCII as themselves.
#[inline]
pub(super) fn readable_path(path: &[u8]) -> Cow<'_, [u8]> {
    if !path.contains(&b'%') {
        return path.into();
    }
    let (mut shown, mut rest) = (Vec::new(), path);
    while let Some((&first, after)) = rest.split_first() {
        let byte = percent_encoding::percent_decode(&rest[..rest.len().min(3)])
            .next()
            .filter(|byte| first == b'%' && !byte.is_ascii());
        shown.push(byte.unwrap_or(first));
        rest = if byte.is_some() { &rest[3..] } else { after };
    }
    let is_plain = |text: &str| !text.contains(|letter: char| letter.is_control() || letter == '\u{fffd}');
    if shown.len() < path.len() && str::from_utf8(&shown).is_ok_and(is_plain) { shown.into() } else { path.into() }
}

#[inline]
fn web_scheme(text: &[u8]) -> Option<(&'static [u8], &'static [u8])> {
    match text {
        [b'h', b't', b't', b'p', b's', b':', b'/', b'/', ..] => Some(WEB_SCHEMES[0]),
        _ => WEB_SCHEMES.into_iter().find(|(scheme, _)| {
            let parts = text.split_at_checked(scheme.len());
            parts.is_some_and(|(start, rest)| rest.starts_with(b"://") && start.eq_ignore_ascii_case(scheme))
        }),
    }
}

impl<'a> Address<'a> {
    /// Gives nothing for what is not on the web, such as `about:blank` or `(direct)`.
    #[inline]
    pub fn of(text: &'a [u8]) -> Option<Self> {
        if text.starts_with(b"/") {
            return Some(Self { scheme: b"", host: Cow::Borrowed(b""), port: b"", rest: text });
        }
        let (scheme, usual_port) = web_scheme(text).unwrap_or_default();
        let text = if scheme.is_empty() { text } else { &text[scheme.len() + "://".len()..] };
        let plain = text.iter().position(|&byte| !IS_PLAIN[usize::from(byte)]).unwrap_or(text.len());
        let ends_authority = |byte: &u8| matches!(byte, b'/' | b'?' | b'#' | b'\\');
        if text.get(plain).is_none_or(ends_authority) {
            let (host, rest) = text.split_at(plain);
            return Some(Self { scheme, host: normal_host(host, true)?, port: b"", rest });
        }
        let (authority, rest) = text.split_at(text.iter().position(ends_authority).unwrap_or(text.len()));
        let host = match memchr::memrchr(b'@', authority) {
            Some(_) if scheme.is_empty() => return None,
            Some(at) => &authority[at + 1..],
            None => authority,
        };
        let (host, port) = match memchr::memrchr(b':', host).filter(|_| !host.ends_with(b"]")) {
            Some(colon) => (&host[..colon], &host[colon + 1..]),
            None => (host, &b""[..]),
        };
        // With no scheme, `file:` and `chrome:` are schemes of their own, and no hosts.
        if !port.iter().all(u8::is_ascii_digit) || (scheme.is_empty() && authority.ends_with(b":")) {
            return None;
        }
        let is_plain = host.iter().all(|&byte| IS_PLAIN[usize::from(byte)]);
        Some(Self {
            scheme,
            host: normal_host(host, is_plain)?,
            port: if port == usual_port { b"" } else { port },
            rest,
        })
    }

    /// The path, which may be empty. A fragment is part of it only where a page routes by that, as in `/#/cart`.
    #[inline]
    pub fn path(&self, with_query: bool) -> &'a [u8] {
        let mut from = 0;
        while let Some(at) = memchr::memchr3(b'?', b'#', b';', &self.rest[from..]).map(|at| from + at) {
            match self.rest[at..] {
                [b'#', b'/' | b'!', ..] => {}
                [b'?' | b';', ..] if with_query => {}
                // Other than a session id, such as `;jsessionid=1`, a semicolon is part of a name.
                [b';', ..] if !self.rest[at..].iter().take_while(|&&byte| byte != b'?').any(|&byte| byte == b'=') => {}
                _ => return &self.rest[..at],
            }
            from = at + 1;
        }
        self.rest
    }

    #[inline]
    pub fn is_ip(&self) -> bool {
        self.host.starts_with(b"[") || ends_in_number(&self.host)
    }

    /// By the Public Suffix List. An IP address, a public suffix and a host of one label have none.
    #[inline]
    pub fn registrable_domain(&self) -> Option<&[u8]> {
        let (len, _) = (!self.is_ip()).then(|| suffix::look_up(&self.host))??;
        Some(&self.host[self.host.len() - len..])
    }

    #[inline]
    pub fn site(&self) -> &[u8] {
        self.registrable_domain().unwrap_or(&self.host)
    }

    /// Whether the host ends in a suffix of the list, as `example.com` does and `report.pdf` does not.
    pub fn has_known_suffix(&self) -> bool {
        !self.is_ip() && suffix::look_up(&self.host).is_some_and(|(_, is_known)| is_known)
    }
}

#[inline]
fn ends_in_number(host: &[u8]) -> bool {
    host.last().is_some_and(u8::is_ascii_digit)
        && host.iter().rev().take_while(|&&byte| byte != b'.').all(u8::is_ascii_digit)
}

#[inline]
fn normal_host(host: &[u8], is_plain: bool) -> Option<Cow<'_, [u8]>> {
    if is_plain && !matches!(host, [] | [b'.', ..] | [.., b'.']) {
        return Some(Cow::Borrowed(host));
    }
    unusual_host(host).map(Cow::Owned)
}

#[cold]
fn unusual_host(host: &[u8]) -> Option<Vec<u8>> {
    let host = url::Host::parse(str::from_utf8(host).ok()?).ok()?.to_string();
    let host = host.strip_suffix('.').unwrap_or(&host);
    let is_name = host.bytes().all(|byte| IS_PLAIN[usize::from(byte)]) && !host.split('.').any(str::is_empty);
    (is_name || host.starts_with('[')).then(|| host.into())
}

/// A host as a person reads it: an international name in its own letters, however the log spelt it.
#[inline]
pub(super) fn readable(host: &[u8]) -> Cow<'_, [u8]> {
    if !memchr::memchr_iter(b'-', host).any(|at| at >= 2 && host[at - 2..].starts_with(b"xn--")) {
        return host.into();
    }
    match idna::domain_to_unicode(&String::from_utf8_lossy(host)) {
        (unicode, Ok(())) => unicode.into_bytes().into(),
        _ => host.into(),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    #[test]
    fn a_site_is_the_registrable_domain_or_else_the_host() {
        let cases = [
            ("https://news.bbc.co.uk/a?b", Some("bbc.co.uk")),
            ("HTTP://Ann:pw@WWW.Example.COM.:8080/", Some("example.com")),
            ("www.example.com:443", Some("example.com")),
            ("ann.github.io/blog", Some("ann.github.io")),
            ("http://192.168.0.1:81/", Some("192.168.0.1")),
            ("http://[2001:DB8:0::1]:81/", Some("[2001:db8::1]")),
            ("http://www.MÜNCHEN.de/", Some("münchen.de")),
            ("http://www.xn--mnchen-3ya.de/", Some("münchen.de")),
            ("http://localhost:3000", Some("localhost")),
            ("blob:https://example.com/1", None),
            ("file:///home/ann", None),
            ("chrome-extension://abc/x", None),
            ("mailto:ann@example.com", None),
            ("http://ann:p/w@example.com", None),
            ("(direct)", None),
        ];
        for (text, expected) in cases {
            let site = Address::of(text.as_bytes()).map(|address| readable(address.site()).into_owned());
            assert_eq!(site.as_deref(), expected.map(str::as_bytes), "{text}");
        }
    }

    #[test]
    fn a_path_ends_before_its_query_session_and_fragment() {
        let cases =
            [("/a?b=1#c", "/a"), ("/a#b?c", "/a"), ("/a;jsessionid=1", "/a"), ("/a;b?c=1", "/a;b"), ("/#/b?c", "/#/b")];
        for (text, path) in cases {
            assert_eq!(Address::of(text.as_bytes()).unwrap().path(false), path.as_bytes());
        }
    }

    proptest! {
        #![proptest_config(seeded(600))]

        #[test]
        fn parts_are_those_that_the_url_crate_finds(
            text in "(https?|HTTP|ftp)://([a-z]{1,3}(:[a-z@]{0,3})?@)?([abAü1_]{1,3}\\.){1,3}(com|co\\.uk|DE)(:(80|443|81))?\
                     (/[a-z:@]{0,3}){1,3}(\\?[a-z=/?@]{1,5})?(#[a-z]{0,3})?",
        ) {
            let (ours, theirs) = (Address::of(text.as_bytes()).unwrap(), url::Url::parse(&text).unwrap());
            prop_assert_eq!(ours.scheme, theirs.scheme().as_bytes());
            prop_assert_eq!(&*ours.host, theirs.host_str().unwrap().as_bytes());
            prop_assert_eq!(ours.port, theirs.port().map(|port| port.to_string()).unwrap_or_default().into_bytes());
            prop_assert_eq!(ours.path(false), theirs.path().as_bytes());
            prop_assert_eq!(ours.path(true), theirs[url::Position::BeforePath..url::Position::AfterQuery].as_bytes());
        }
    }
}
