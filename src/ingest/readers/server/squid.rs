//! Squid's native log:
//!
//! ```text
//! time elapsed ip result/status bytes method url authuser hierarchy/peer type
//! ```

use super::{Fields, Line};
use crate::ingest::readers::lines::{whole_number, words_of};

pub(in crate::ingest::readers) struct Squid;

impl Line for Squid {
    const NAME: &str = "Squid's log";
    const COLUMNS: &[&str] =
        &["time", "elapsed", "ip", "result", "status", "bytes", "method", "url", "authuser", "peer", "type"];

    #[inline]
    fn split(line: &[u8]) -> Option<Fields<'_>> {
        let mut words = words_of(line);
        let [time, elapsed, ip, result, bytes, method, url, user, peer, kind] =
            std::array::from_fn(|_| words.next().unwrap_or_default());
        let (result, status) = result.split_at(memchr::memchr(b'/', result)?);
        let is_time = time.len() >= 9 && time.iter().all(|&byte| byte.is_ascii_digit() || byte == b'.');
        let has_numbers = status.len() == 4 && whole_number(&status[1..]).is_some() && whole_number(bytes).is_some();
        // Headers in brackets may follow.
        let is_whole =
            peer.contains(&b'/') && !kind.is_empty() && words.next().is_none_or(|word| !word[0].is_ascii_digit());
        (is_time && has_numbers && is_whole)
            .then(|| [time, elapsed, ip, result, &status[1..], bytes, method, url, user, peer, kind, b"", b""])
    }
}
