//! Replacing a user's id by a keyed hash. It is HMAC-SHA-256, so that a warehouse with the key can work it out too.

use std::io::Read;
use std::path::Path;

use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

use crate::error::{Error, Result};
use crate::ingest::Input;

/// A shorter key could be found by trying them all, as ids are easy to guess.
const SHORTEST_KEY: usize = 16;
const LONGEST_KEY: u64 = 1 << 16;

/// The first 128 bits, in hexadecimal.
pub(in crate::ingest) type Pseudonym = [u8; 32];

pub(in crate::ingest) struct Key(Hmac<Sha256>);

impl Key {
    /// A line end after the key is no part of it.
    pub fn read(path: &Path) -> Result<Self> {
        let (input, mut bytes) = (Input::File(path.into()), Vec::new());
        let read = std::fs::File::open(path).and_then(|file| file.take(LONGEST_KEY + 1).read_to_end(&mut bytes));
        read.map_err(|error| input.unreadable(None, error))?;
        let key = bytes.strip_suffix(b"\r\n").or(bytes.strip_suffix(b"\n")).unwrap_or(&bytes);
        if key.len() < SHORTEST_KEY || bytes.len() as u64 > LONGEST_KEY {
            let problem = "a key must have 16 to 65,536 bytes; make one with `openssl rand -hex 32 > key`";
            return Err(Error::input(&input, None, problem));
        }
        Ok(Self(Hmac::new_from_slice(key).expect("HMAC takes a key of any length")))
    }

    pub fn pseudonym(&self, name: &[u8]) -> Pseudonym {
        let hash = self.0.clone().chain_update(name).finalize().into_bytes();
        std::array::from_fn(|at| b"0123456789abcdef"[usize::from(hash[at / 2] >> (4 - at % 2 * 4) & 15)])
    }

    /// No name holds a NUL, so this is nobody's pseudonym.
    pub fn fingerprint(&self) -> String {
        String::from_utf8_lossy(&self.pseudonym(b"\0fingerprint")[..16]).into_owned()
    }
}
