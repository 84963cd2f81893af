//! Filling a batch with events, and making sure that their names are text.

use crate::dataset::names::LONGEST_NAME;
use crate::ingest::batch::{Batch, Text};
use crate::ingest::cleaning::{Cleaner, Collector};
use crate::text::quoted;

/// Something wrong at a byte of the text being parsed.
#[derive(Debug)]
pub(in crate::ingest) struct Fault {
    pub at: Option<usize>,
    pub problem: String,
}

impl Fault {
    pub fn at(at: usize, problem: impl Into<String>) -> Self {
        Self { at: Some(at), problem: problem.into() }
    }

    pub fn of_file(problem: impl Into<String>) -> Self {
        Self { at: None, problem: problem.into() }
    }

    /// Of a name that is not valid text.
    pub fn of_encoding(at: usize, name: &[u8], is_converted: bool) -> Self {
        let encoding = if is_converted { "valid in this encoding" } else { "UTF-8" };
        Self::at(
            at,
            format!("{} is not {encoding}; name the file's encoding, such as --encoding windows-1252", quoted(name)),
        )
    }
}

/// Lets `work` find the events of the batch's text, with some working room.
pub(super) fn fill<T>(
    batch: &mut Batch,
    cleaner: &Cleaner,
    is_converted: bool,
    work: impl FnOnce(&mut Vec<u32>, &mut Collector) -> Result<T, Fault>,
) -> Result<T, Fault> {
    let Batch { text, events, places, extra, .. } = batch;
    events.clear();
    extra.clear();
    let len = text.len();
    let outcome = work(places, &mut Collector::new(cleaner, Text { read: text, extra, is_converted }, events));
    text.extend_from_slice(extra);
    outcome.and_then(|outcome| check_names(batch, len, is_converted).map(|()| outcome))
}

pub(super) fn is_text(bytes: &[u8], is_converted: bool) -> bool {
    match is_converted {
        true => memchr::memmem::find(bytes, "\u{fffd}".as_bytes()).is_none(),
        false => bytes.is_ascii() || str::from_utf8(bytes).is_ok(),
    }
}

/// Only the names must be text: another column may hold anything. The first `len` bytes are those that were read.
fn check_names(Batch { text, events, .. }: &Batch, len: usize, is_converted: bool) -> Result<(), Fault> {
    let names =
        || events.mentions.iter().flat_map(|own| [own.user, own.item]).chain(events.labels.iter().flatten().copied());
    let lengths = names().fold(0, |lengths, name| lengths | name.len);
    if lengths as usize <= LONGEST_NAME && is_text(text, is_converted) && memchr::memchr(0, text).is_none() {
        return Ok(());
    }
    let mut at = 0;
    for span in names().filter(|span| span.len > 0) {
        at = if (span.start as usize) < len { span.start as usize } else { at };
        let name = span.of(text);
        if name.len() > LONGEST_NAME {
            return Err(Fault::at(at, format!("the name {} is over the limit of 65,535 bytes", quoted(name))));
        }
        if name.contains(&0) {
            return Err(Fault::at(at, format!("{} holds a NUL byte, as a damaged file does", quoted(name))));
        }
        if !is_text(name, is_converted) {
            return Err(Fault::of_encoding(at, name, is_converted));
        }
    }
    Ok(())
}
