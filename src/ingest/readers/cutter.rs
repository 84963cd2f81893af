//! The thread that reads and unpacks text ahead of the parsers, and cuts it into blocks of whole lines.

use std::io::{self, BufRead, BufReader, Read};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crossbeam_channel::{Receiver, Sender, bounded, unbounded};

use crate::ingest::input::Stream;
use crate::ingest::input::snapshot::{FileSnapshot, has_grown};

pub(super) const LONGEST_RECORD: usize = 64 << 20;

pub(super) struct Cutter {
    pub stream: Stream,
    pub raw_bytes: Arc<AtomicU64>,
    pub snapshot: Option<Arc<FileSnapshot>>,
    pub line_end: u8,
    pub block_len: usize,
    /// Blocks in a wave.
    pub wave: usize,
    /// The longest line that there is memory for.
    pub longest: usize,
}

/// The blocks that are parsed together. After the last of them comes a wave with none.
#[derive(Default)]
pub(super) struct Wave {
    pub blocks: Vec<Vec<u8>>,
    pub raw_bytes: u64,
    /// Why nothing follows these blocks, if the text does not simply end.
    pub stop: Option<Stop>,
}

pub(super) enum Stop {
    Unreadable(io::Error),
    LongLine(usize),
}

pub(super) struct Waves {
    waves: Receiver<Wave>,
    spent: Sender<Vec<u8>>,
}

impl Waves {
    pub fn next(&self) -> Wave {
        let died = || Wave { stop: Some(Stop::Unreadable(io::Error::other("its reader failed"))), ..Wave::default() };
        self.waves.recv().unwrap_or_else(|_| died())
    }

    pub fn reuse(&self, blocks: Vec<Vec<u8>>) {
        blocks.into_iter().for_each(|block| drop(self.spent.send(block)));
    }
}

/// Makes the last `text` of an input end with `line_end`. An unterminated last line is complete in a static file. In a
/// file that has grown since its `snapshot` it may be partial, and is dropped.
pub(super) fn terminate_text(text: &mut Vec<u8>, line_end: u8, snapshot: Option<&FileSnapshot>) -> io::Result<()> {
    if text.is_empty() {
        return Ok(());
    }
    if has_grown(snapshot)? {
        text.truncate(memchr::memrchr(line_end, text).map_or(0, |index| index + 1));
    } else {
        text.push(line_end);
    }
    Ok(())
}

impl Cutter {
    /// Starts after `skip` bytes. The thread is never joined, as it may be waiting on a silent pipe.
    pub fn start(mut self, skip: u64) -> Waves {
        let ((sender, waves), (spent, reusable)) = (bounded(0), unbounded());
        std::thread::spawn(move || {
            let mut stop = io::copy(&mut self.stream.by_ref().take(skip), &mut io::sink()).err().map(Stop::Unreadable);
            let mut rest = Vec::new();
            loop {
                let (mut blocks, mut bytes) = (Vec::new(), 0);
                while stop.is_none() && blocks.len() < self.wave && bytes < self.wave * self.block_len {
                    let mut text = reusable.try_recv().unwrap_or_default();
                    stop = self.next_block(&mut rest, &mut text).err();
                    if stop.is_some() || text.is_empty() {
                        break;
                    }
                    bytes += text.len();
                    blocks.push(text);
                }
                let is_last = blocks.is_empty() || stop.is_some();
                if sender.send(Wave { blocks, raw_bytes: self.raw_bytes.load(Relaxed), stop: stop.take() }).is_err()
                    || is_last
                {
                    return;
                }
            }
        });
        Waves { waves, spent }
    }

    /// Fills `text` with `rest` and then whole lines, and leaves in `rest` what was read beyond them.
    fn next_block(&mut self, rest: &mut Vec<u8>, text: &mut Vec<u8>) -> Result<(), Stop> {
        let mut filled = rest.len();
        text.resize(filled + self.block_len, 0);
        text[..filled].copy_from_slice(rest);
        rest.clear();
        let mut searched = filled;
        loop {
            match self.stream.read(&mut text[filled..]) {
                Ok(0) => {
                    text.truncate(filled);
                    return terminate_text(text, self.line_end, self.snapshot.as_deref()).map_err(Stop::Unreadable);
                }
                Ok(read) => filled += read,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(Stop::Unreadable(error)),
            }
            if filled < text.len() {
                continue;
            }
            if let Some(end) = memchr::memrchr(self.line_end, &text[searched..]) {
                rest.extend(text.drain(searched + end + 1..));
                return Ok(());
            }
            if filled > self.longest {
                // Measured to its end, so that the refusal can name the memory that would do.
                let mut more = BufReader::new(self.stream.by_ref().take(LONGEST_RECORD as u64));
                return Err(Stop::LongLine(filled + more.skip_until(self.line_end).map_err(Stop::Unreadable)?));
            }
            searched = filled;
            text.resize(filled + self.block_len, 0);
        }
    }
}
