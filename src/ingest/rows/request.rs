//! The first line of an HTTP request, which server logs keep whole.

/// The method, the URL and the protocol. What a scanner sends, or a client that sends nothing, has no URL.
#[inline]
pub(in crate::ingest) fn split(request: &[u8]) -> [&[u8]; 3] {
    let (method, rest) = request.split_at(request.iter().take_while(|byte| byte.is_ascii_uppercase()).count());
    let target = rest.strip_prefix(b" ").filter(|_| !method.is_empty()).unwrap_or(&rest[..0]);
    let last_word =
        target.iter().rev().take(10).position(|&byte| byte == b' ').map(|len| target.split_at(target.len() - len));
    let (url, protocol) = last_word.filter(|(_, word)| word.starts_with(b"HTTP/")).unwrap_or((target, b""));
    [method, url.trim_ascii_end(), protocol]
}
