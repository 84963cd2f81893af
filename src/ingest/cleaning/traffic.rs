//! The requests to a site that are no visit of a person to a page.

use std::hash::BuildHasher;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use regex::bytes::Regex;

use crate::dataset::LeftOut;

const FEED_READERS: &str = "feed|rss|\\batom\\b|subscriber|newsblur|newsbeuter|newsboat|newsfox|netvibes|netnewswire|\
    liferea|inoreader|theoldreader|bloglines|bloglovin|akregator|miniflux|simplepie|apple-pubsub|reeder|vienna/|podcast";

/// Crawlers say so, or give an address to complain to. The rest are tools, libraries and monitors.
const ROBOTS: &str = "bot(?:\\b|_)|crawl|spider|slurp|scrap[ey]|archiver|fetch|indexer|https?://|headless|phantomjs|\
    lighthouse|externalhit|preview|monitor|uptime|pingdom|healthcheck|kube-probe|check_http|validator|scanner|\
    mediapartners|google-|googleother|httrack|nutch|heritrix|zgrab|masscan|nmap|nikto|sqlmap|http-?client|\
    internal dummy|^(?:curl|wget|python|java|perl|php|ruby|libwww|lwp|go[ -]|axios|node|aiohttp|guzzle|postman)";

static PATTERNS: LazyLock<[Regex; 3]> = LazyLock::new(|| {
    // The last is a make of phone.
    [FEED_READERS, ROBOTS, "cubot"].map(|words| Regex::new(&format!("(?i-u){words}")).expect("the pattern is valid"))
});

const VERDICTS: [Option<LeftOut>; 4] = [None, None, Some(LeftOut::FeedReader), Some(LeftOut::Robot)];
const REMEMBERED: usize = 1 << 14;

/// Judges user agents. A log repeats few of them, so each verdict is kept, in the low bits of the agent's hash.
pub(super) struct Agents {
    hasher: foldhash::quality::RandomState,
    verdicts: Box<[AtomicU64]>,
}

impl Agents {
    pub fn new() -> Self {
        Self { hasher: Default::default(), verdicts: (0..REMEMBERED).map(|_| 0.into()).collect() }
    }

    #[inline]
    pub fn judge(&self, agent: &[u8]) -> Option<LeftOut> {
        let hash = self.hasher.hash_one(agent) << 2;
        let slot = &self.verdicts[(hash >> 32) as usize % REMEMBERED];
        let mut verdict = slot.load(Relaxed) ^ hash;
        if !(1..4).contains(&verdict) {
            let [feeds, robots, phones] = &*PATTERNS;
            verdict = match () {
                () if feeds.is_match(agent) => 2,
                () if robots.is_match(agent) && !phones.is_match(agent) => 3,
                () => 1,
            };
            slot.store(hash | verdict, Relaxed);
        }
        VERDICTS[verdict as usize]
    }
}

#[inline]
pub(super) fn has_failed(status: &[u8]) -> bool {
    matches!(status, [b'4' | b'5', b'0'..=b'9', b'0'..=b'9'] | [b'4' | b'5', b'0'..=b'9', b'0'..=b'9', b' ' | b'.', ..])
}

/// What a browser fetches by itself. Documents, downloads and films are chosen by a person, and so are items.
#[inline]
pub(super) fn is_asset(path: &[u8]) -> bool {
    const LONGEST: usize = "webmanifest".len();
    let Some(len) = path.iter().rev().take(LONGEST + 1).position(|&byte| byte == b'.') else { return false };
    let mut ending = [0; LONGEST];
    ending[..len].copy_from_slice(&path[path.len() - len..]);
    ending.make_ascii_lowercase();
    let is_code = matches!(&ending[..len], b"css" | b"js" | b"mjs" | b"map" | b"wasm" | b"swf" | b"webmanifest");
    let is_font = matches!(&ending[..len], b"woff" | b"woff2" | b"ttf" | b"otf" | b"eot");
    let is_image = matches!(
        &ending[..len],
        b"png" | b"jpg" | b"jpeg" | b"gif" | b"svg" | b"ico" | b"webp" | b"avif" | b"bmp" | b"xbm"
    );
    is_code || is_font || is_image || path == b"/robots.txt"
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agents_are_judged_by_what_they_declare() {
        let cases = [
            ("Mozilla/5.0 (X11; Linux x86_64; rv:130.0) Gecko/20100101 Firefox/130.0", None),
            ("Mozilla/5.0 (Linux; Android 10; CUBOT X30) Chrome/120.0 Mobile Safari/537.36", None),
            ("okhttp/4.9.0", None),
            ("-", None),
            ("Mozilla/5.0 (compatible; ExampleBot/2.1)", Some(LeftOut::Robot)),
            ("Seeker 1.0 (+http://seeker.example/about)", Some(LeftOut::Robot)),
            ("curl/8.5.0", Some(LeftOut::Robot)),
            ("ExampleReader (+http://reader.example; 3 subscribers)", Some(LeftOut::FeedReader)),
        ];
        let agents = Agents::new();
        for (agent, verdict) in cases.into_iter().chain(cases) {
            assert_eq!(agents.judge(agent.as_bytes()), verdict, "{agent}");
        }
    }
}
