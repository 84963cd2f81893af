//! One reader for each format. A reader yields batches of events, and knows nothing of what becomes of them.

mod arrow;
mod cutter;
mod fill;
mod json;
mod lines;
mod lists;
mod matrix;
mod parquet;
mod recognise;
mod server;
pub(crate) mod side;
mod slabs;
mod table;
mod values;

use std::sync::Mutex;

pub(super) use fill::Fault;
use lines::{Lines, Parser};

use super::batch::{Position, Sink};
use super::cleaning::Cleaner;
use super::input::PARQUET;
use super::input::snapshot::{FileSnapshot, has_grown};
use super::{Format, Input, Settings, Shares};
use crate::error::{Error, Result};
use crate::job::Job;

/// The reading of one input.
#[derive(Clone, Copy)]
pub(super) struct Task<'a> {
    pub input: &'a Input,
    /// Where an earlier reading of it had got to.
    pub from: Position,
    pub settings: &'a Settings,
    pub cleaner: &'a Cleaner,
    pub shares: Shares,
    pub job: &'a Job<'a>,
    pub before: &'a Mutex<Before>,
}

/// What is remembered of the inputs before this one.
#[derive(Default)]
pub(super) struct Before {
    /// It is not said again.
    description: String,
    /// Of the last table with a header: its width, and the columns that its rows must have.
    header: Option<(usize, Vec<usize>)>,
}

impl Task<'_> {
    fn error(&self, problem: impl ToString) -> Error {
        Error::input(self.input, None, problem)
    }

    /// Says how the input is being read.
    fn announce(&self, description: &str) {
        let description = format!("{description}{}", self.cleaner.description());
        if let Some(mut before) = self.before.lock().ok().filter(|before| before.description != description) {
            self.job.watch.note(&format!("{}: {description}.", self.input));
            before.description = description;
        }
    }

    /// Where the users are only the numbers of their lines, nothing can be done to them by name.
    fn allow_unnamed_users(&self) -> Result<(), Fault> {
        match self.cleaner.changes_users() {
            true => {
                Err(Fault::of_file("these users have no names, so --exclude-users and --pseudonymise cannot apply"))
            }
            false => Ok(()),
        }
    }

    /// Reads the input, and says whether it held anything.
    pub fn read(&self, sink: &mut Sink) -> Result<bool> {
        let outcome = self.read_any_format(sink);
        // A change of the file takes precedence over the parse errors that it may have caused.
        has_grown(self.input.snapshot()).map_err(|error| self.input.unreadable(None, error))?;
        outcome
    }

    /// Calls `read` on a file of a binary `format` that needs random access, and so must not even grow.
    fn read_binary(&self, format: &str, read: impl FnOnce(&FileSnapshot) -> Result<()>) -> Result<()> {
        let Some(snapshot) = self.input.snapshot() else {
            return Err(self.error(format!("{format} file cannot be read from a pipe; name the file")));
        };
        let outcome = read(snapshot);
        snapshot.ensure_unchanged().map_err(|error| self.input.unreadable(None, error))?;
        outcome
    }

    fn read_any_format(&self, sink: &mut Sink) -> Result<bool> {
        let suit = |format| self.settings.suit(format).map_err(|problem| self.error(problem));
        if let (Input::Frame, Some(frame)) = (self.input, self.job.frame) {
            if self.settings.format.is_some() {
                return Err(self.error("--format is for files"));
            }
            return suit(Format::Parquet).and_then(|()| arrow::read(frame, self, sink));
        }
        let opened = self.input.open(self.shares.window)?;
        let by_magic = [(&b"PK\x03\x04"[..], Format::Npz), (PARQUET, Format::Parquet)];
        let by_magic =
            by_magic.into_iter().find(|(magic, _)| opened.start.starts_with(magic)).map(|(_, format)| format);
        match self.settings.format.or(by_magic) {
            _ if opened.start.is_empty() => return Ok(false),
            Some(Format::Npz) => suit(Format::Npz)
                .and_then(|()| self.read_binary("an npz", |file| matrix::npz::read(file, self, sink)))?,
            Some(Format::Parquet) => suit(Format::Parquet)
                .and_then(|()| self.read_binary("a Parquet", |file| parquet::read(file, self, sink)))?,
            given => {
                let Some(lines) = Lines::open(self.input, opened, self.settings.text_encoding()?)? else {
                    return Ok(false);
                };
                let format = given.map_or_else(|| recognise::format(&lines, self), Ok);
                let format = format.map_err(|fault| lines.error_in_head(fault))?;
                suit(format).and_then(|()| self.read_text(lines, format, sink))?;
            }
        }
        Ok(true)
    }

    fn read_text(&self, lines: Lines, format: Format, sink: &mut Sink) -> Result<()> {
        let head = lines.head();
        match format {
            Format::Mtx | Format::Uci => matrix::triples::read(self, lines, format, sink),
            Format::Ldac => matrix::ldac::read(self, lines, sink),
            Format::Jsonl => self.parse(json::Json::new(lines.start(), self), lines, sink),
            Format::Access => self.parse(server::Log::<server::Access>::new(head, self), lines, sink),
            Format::Squid => self.parse(server::Log::<server::Squid>::new(head, self), lines, sink),
            Format::Zeek | Format::W3c => self.parse(server::Described::new(head, self), lines, sink),
            Format::Baskets | Format::Adjacency => self.parse(lists::Lists::new(head, format, self), lines, sink),
            Format::Dst => self.parse(lists::Dst::new(head, self), lines, sink),
            Format::Categorical => self.parse(table::Categorical::new(head, self), lines, sink),
            _ => self.parse(table::Table::new(head, self), lines, sink),
        }
    }

    fn parse(&self, parser: Result<impl Parser, Fault>, lines: Lines, sink: &mut Sink) -> Result<()> {
        let parser = parser.map_err(|fault| lines.error_in_head(fault))?;
        self.announce(parser.description());
        lines.read(&parser, self, sink).map(drop)
    }
}
