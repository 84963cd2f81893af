//! Standard output and standard error. Every command writes through here, so no name can control a terminal.

use std::io::{self, IsTerminal, Write};

use crate::text::needs_escape;

#[derive(Clone, Copy)]
pub(super) enum EscapeSyntax {
    /// `\u{1b}`, as in the tables of `show`.
    Text,
    /// `\u001b`, which keeps JSON valid and its value the same.
    Json,
}

/// Whether a terminal must not receive `character`. Line feeds and tabs are layout.
pub(super) fn is_unsafe(character: char) -> bool {
    needs_escape(character) && !matches!(character, '\n' | '\t')
}

/// Escapes the unsafe characters in a stream of UTF-8.
struct EscapingWriter<W> {
    writer: W,
    syntax: EscapeSyntax,
    /// The start of a character that the last write split.
    pending_bytes: Vec<u8>,
}

impl<W: Write> Write for EscapingWriter<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut input = std::mem::take(&mut self.pending_bytes);
        input.extend_from_slice(bytes);
        let last_chunk = input.utf8_chunks().last();
        let complete_len = input.len() - last_chunk.map_or(0, |chunk| chunk.invalid().len());
        self.pending_bytes = input.split_off(complete_len);
        let mut escaped = String::with_capacity(input.len());
        for character in String::from_utf8_lossy(&input).chars() {
            match self.syntax {
                _ if !is_unsafe(character) => escaped.push(character),
                EscapeSyntax::Text => escaped.extend(character.escape_default()),
                EscapeSyntax::Json => escaped += &format!("\\u{:04x}", u32::from(character)),
            }
        }
        self.writer.write_all(escaped.as_bytes())?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.writer.flush()
    }
}

/// Escapes what is written to `stream` if it is a terminal. A file or a pipe gets the exact bytes.
fn escape_if_terminal(stream: impl Write + IsTerminal + Send + 'static, syntax: EscapeSyntax) -> Box<dyn Write + Send> {
    if stream.is_terminal() {
        Box::new(EscapingWriter { writer: stream, syntax, pending_bytes: Vec::new() })
    } else {
        Box::new(stream)
    }
}

pub(super) fn open_stdout(syntax: EscapeSyntax) -> Box<dyn Write + Send> {
    escape_if_terminal(io::stdout(), syntax)
}

/// Writes a note or an error, and a line end, to standard error. A failure has nowhere to be reported.
pub(super) fn print_diagnostic(text: &str) {
    let _ = writeln!(escape_if_terminal(io::stderr(), EscapeSyntax::Text), "{text}");
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn characters_split_between_writes_are_escaped() {
        let text = "é\x1b[2J\u{9b}\u{202e}\r\t€\n";
        for write_len in 1..=text.len() {
            let mut writer =
                EscapingWriter { writer: Vec::new(), syntax: EscapeSyntax::Text, pending_bytes: Vec::new() };
            text.as_bytes().chunks(write_len).for_each(|bytes| writer.write_all(bytes).unwrap());
            assert_eq!(String::from_utf8(writer.writer).unwrap(), "é\\u{1b}[2J\\u{9b}\\u{202e}\\r\t€\n");
        }
    }
}
