//! Where a command's result goes: to standard output, or back to the caller.

use std::io::{self, BufWriter, Write};
use std::sync::{Mutex, PoisonError};

use arrow_array::RecordBatch;
use serde::Serialize;

use super::terminal::{EscapeSyntax, open_stdout};
use crate::{Error, Result};

/// A command's result, in both of its forms.
pub(super) struct Outcome {
    pub text: String,
    /// An error is reported if JSON is requested.
    pub json: serde_json::Result<serde_json::Value>,
}

impl Outcome {
    pub fn new(text: String, json: impl Serialize) -> Self {
        Self { text, json: serde_json::to_value(json) }
    }
}

/// What a command would have printed.
#[derive(Default)]
pub struct Reply {
    pub text: Vec<u8>,
    /// In place of a table of any length. It has at least one batch.
    pub table: Option<Vec<RecordBatch>>,
}

pub(super) struct Console {
    pub as_json: bool,
    pub kept: Option<Mutex<Reply>>,
}

pub(super) fn unwritable(source: io::Error) -> Error {
    Error::Io { action: "write", path: "standard output".into(), source }
}

impl Console {
    /// For a result that is too large to hold: prints it as it comes, and leaves nothing more to print.
    pub fn stream(&self, print: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<Outcome> {
        let printed = match &self.kept {
            Some(kept) => print(&mut kept.lock().unwrap_or_else(PoisonError::into_inner).text),
            None => {
                let syntax = if self.as_json { EscapeSyntax::Json } else { EscapeSyntax::Text };
                let mut out = BufWriter::with_capacity(1 << 16, open_stdout(syntax));
                let printed = print(&mut out).and_then(|()| out.flush().map_err(unwritable));
                // After a refusal, not even a header is printed.
                drop(out.into_parts());
                printed
            }
        };
        printed.map(|()| Outcome::new(String::new(), ()))
    }

    pub fn json(&self, json: &impl Serialize) -> Result<Outcome> {
        let failed = |error: serde_json::Error| {
            if error.is_io() { unwritable(error.into()) } else { Error::Invalid(error.to_string()) }
        };
        self.stream(|out| {
            serde_json::to_writer_pretty(&mut *out, json)
                .map_err(failed)
                .and_then(|()| writeln!(out).map_err(unwritable))
        })
    }

    pub fn print(&self, outcome: Outcome) -> Result<()> {
        if self.as_json {
            let json =
                outcome.json.map_err(|error| Error::Invalid(format!("cannot write the result as JSON: {error}")))?;
            if !json.is_null() {
                return self.json(&json).map(drop);
            }
        }
        self.stream(|out| out.write_all(outcome.text.as_bytes()).map_err(unwritable)).map(drop)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn serialization_failure_is_reported() {
        let console = Console { as_json: true, kept: Some(Mutex::default()) };
        let map_with_invalid_key = std::collections::BTreeMap::from([([1, 2], 3)]);
        let error = console.print(Outcome::new(String::new(), map_with_invalid_key)).unwrap_err();
        assert_eq!(error.to_string(), "cannot write the result as JSON: key must be a string");
    }
}
