//! The pages in a WARC archive. A record's header is written as an HTTP one is, and a response holds another.

use std::io::{self, BufRead, BufReader, Read};

use super::pages::{LONGEST_PAGE, Page, Visit};
use crate::error::{Error, Result};
use crate::ingest::Input;
use crate::job::Job;

const LONGEST_HEAD: u64 = 256 << 10;

/// A first line, and fields up to a blank line.
struct Head(Vec<u8>);

impl Head {
    /// It is empty at the end of the stream.
    fn read(stream: &mut dyn BufRead) -> io::Result<Self> {
        let (mut head, mut stream) = (Vec::new(), stream.take(LONGEST_HEAD));
        loop {
            let start = head.len();
            let is_over = stream.read_until(b'\n', &mut head)? == 0;
            match head[start..].trim_ascii().is_empty() {
                true if start == 0 && !is_over => head.clear(),
                true => return Ok(Self(head)),
                false => {}
            }
        }
    }

    /// Empty where there is none.
    fn field(&self, name: &str) -> &[u8] {
        let mut fields = self.0.split(|&byte| byte == b'\n').filter_map(|line| line.split_at_checked(name.len()));
        let value = fields
            .find_map(|(own, rest)| rest.strip_prefix(b":").filter(|_| own.eq_ignore_ascii_case(name.as_bytes())));
        value.unwrap_or_default().trim_ascii()
    }

    fn says(&self, name: &str, word: &str) -> bool {
        String::from_utf8_lossy(self.field(name)).to_lowercase().contains(word)
    }

    fn is_of_success(&self) -> bool {
        self.0.split(|&byte| byte == b' ').nth(1).is_some_and(|status| status.starts_with(b"2"))
    }
}

/// As much as can be read: a crawler cuts long pages short.
fn most_of(stream: impl Read) -> Vec<u8> {
    let mut bytes = Vec::new();
    let _ = stream.take(LONGEST_PAGE as u64).read_to_end(&mut bytes);
    bytes
}

/// A crawler may store a page unpacked, and keep the header that it came with.
fn unpacked(mut body: Vec<u8>, head: &Head) -> Vec<u8> {
    let either = |unpacked: Vec<u8>, body| if unpacked.is_empty() { body } else { unpacked };
    if head.says("Transfer-Encoding", "chunked") {
        body = either(most_of(chunked_transfer::Decoder::new(&body[..])), body);
    }
    let unpacked = match &head.field("Content-Encoding").to_ascii_lowercase()[..] {
        b"gzip" | b"x-gzip" => most_of(flate2::bufread::GzDecoder::new(&body[..])),
        b"deflate" => most_of(flate2::bufread::ZlibDecoder::new(&body[..])),
        b"br" => most_of(brotli_decompressor::Decompressor::new(&body[..], 4096)),
        b"zstd" => zstd::Decoder::with_buffer(&body[..]).map(most_of).unwrap_or_default(),
        _ => Vec::new(),
    };
    either(unpacked, body)
}

pub(super) fn pages(input: &Input, job: &Job, visit: Visit) -> Result<()> {
    let mut stream = BufReader::with_capacity(64 << 10, input.open(job.memory.spare() / 2)?.stream);
    let unreadable = |error| input.unreadable(None, error);
    for number in 1u64.. {
        let record = Head::read(&mut stream).map_err(unreadable)?;
        let len = str::from_utf8(record.field("Content-Length")).ok().and_then(|text| text.parse().ok());
        let mut block = match len.filter(|_| record.0.starts_with(b"WARC/")) {
            _ if record.0.is_empty() => break,
            Some(len) => (&mut stream).take(len),
            None => return Err(Error::input(input, None, format!("record {number} has no WARC header with a length"))),
        };
        let response = match &record.field("WARC-Type").to_ascii_lowercase()[..] {
            b"response" => Some(Head::read(&mut block).map_err(unreadable)?).filter(Head::is_of_success),
            b"resource" | b"conversion" => Some(Head(record.0.clone())),
            _ => None,
        };
        if let Some(head) =
            response.filter(|own| own.says("Content-Type", "html") || own.says("Content-Type", "text/plain"))
        {
            let target = String::from_utf8_lossy(record.field("WARC-Target-URI"));
            visit(&[target.trim_matches(['<', '>'])], &mut || {
                let mut body = Vec::new();
                (&mut block).take(LONGEST_PAGE as u64).read_to_end(&mut body).map_err(unreadable)?;
                Ok(Page::Html(unpacked(body, &head), head.field("Content-Type").into()))
            })?;
        }
        io::copy(&mut block, &mut io::sink()).map_err(unreadable)?;
        if block.limit() > 0 {
            return Err(unreadable(io::ErrorKind::UnexpectedEof.into()));
        }
        job.stop_if_asked()?;
    }
    Ok(())
}
