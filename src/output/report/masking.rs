//! Keeps e-mail and IP addresses out of the report, which is made to be passed around. The tables keep them.

use std::net::IpAddr;
use std::ops::Range;

use crate::dataset::embedded_ids::{find_email_addresses, replace_ranges};
use crate::text::printable;

/// The lengths of `0.0.0.0`, and of an IPv6 address that ends in an IPv4 one, in bytes.
const MIN_ADDRESS_LEN: usize = 7;
const MAX_ADDRESS_LEN: usize = 45;

/// Returns the IP addresses in `text`, in order.
fn find_ip_addresses(text: &[u8]) -> Vec<Range<usize>> {
    let parse = |range: &Range<usize>| str::from_utf8(&text[range.clone()]).ok()?.parse::<IpAddr>().ok();
    let is_in_number = |index: Option<usize>| index.and_then(|index| text.get(index)).is_some_and(u8::is_ascii_digit);
    let is_in_word =
        |index: Option<usize>| index.and_then(|index| text.get(index)).is_some_and(u8::is_ascii_alphanumeric);
    let mut ranges = Vec::new();
    let mut start = 0;
    while start < text.len() {
        let is_address_byte = |byte: &&u8| byte.is_ascii_hexdigit() || matches!(byte, b'.' | b':');
        let max_len = text[start..].iter().take(MAX_ADDRESS_LEN).take_while(is_address_byte).count();
        let is_address = |range: &Range<usize>| {
            let neighbours = [range.start.checked_sub(1), Some(range.end)];
            match parse(range) {
                Some(IpAddr::V4(_)) => !neighbours.into_iter().any(is_in_number),
                // `a::b` is more often a name in a program than an address.
                Some(IpAddr::V6(_)) => {
                    text[range.clone()].iter().any(u8::is_ascii_digit) && !neighbours.into_iter().any(is_in_word)
                }
                None => false,
            }
        };
        match (MIN_ADDRESS_LEN..=max_len).rev().map(|len| start..start + len).find(is_address) {
            Some(range) => {
                start = range.end;
                ranges.push(range);
            }
            None => start += 1,
        }
    }
    ranges
}

/// Returns `text` with `[e-mail]` and `[IP address]` in place of such addresses.
pub(super) fn mask_addresses(text: &str) -> String {
    let text = text.as_bytes();
    let without_emails = replace_ranges(text, find_email_addresses(text), |_| "[e-mail]");
    let text = without_emails.as_deref().unwrap_or(text);
    let without_ips = replace_ranges(text, find_ip_addresses(text).into_iter(), |_| "[IP address]");
    String::from_utf8_lossy(without_ips.as_deref().unwrap_or(text)).into_owned()
}

/// Returns a name from the data as the report shows it: masked, escaped, and cut to `max_len` characters.
pub(super) fn format_display_name(name: &str, max_len: usize) -> String {
    printable(&mask_addresses(name), max_len)
}

#[cfg(test)]
mod tests {
    use super::mask_addresses;

    #[test]
    fn addresses_are_masked_and_other_text_is_unchanged() {
        let cases = [
            ("/profile/ann@mail.example/posts", "/profile/[e-mail]/posts"),
            ("/a, /to/ann@mail.exa…, /to/bob@ma…", "/a, /to/[e-mail], /to/[e-mail]"),
            ("http://192.0.2.7:8080/a", "http://[IP address]:8080/a"),
            ("ip=2001:db8::7, [::ffff:192.0.2.5]", "ip=[IP address], [[IP address]]"),
            ("host192.0.2.7", "host[IP address]"),
        ];
        for (text, expected) in cases {
            assert_eq!(mask_addresses(text), expected);
        }
        for text in ["/npm/vue@3.4.1", "std::vec::Vec", "12:30:45", "1234.1.1.1000", "žluťoučký.example"] {
            assert_eq!(mask_addresses(text), text);
        }
    }
}
