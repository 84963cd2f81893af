//! Everything that can go wrong, sorted by who can put it right.

use std::io;
use std::path::{Path, PathBuf};

use crate::text::size;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A setting, or a combination of settings and data, that cannot work.
    #[error("{0}")]
    Invalid(String),
    /// A fault in an input file.
    #[error("{file}{}: {problem}", line.map(|line| format!(":{line}")).unwrap_or_default())]
    Input { file: String, line: Option<u64>, problem: String },
    /// A stored file that is not what its manifest says.
    #[error("{} is damaged: {problem}; run the command that made it again", path.display())]
    Damaged { path: PathBuf, problem: String },
    #[error("{} has format version {found}, and this segmill reads up to {known}; upgrade segmill", path.display())]
    NewerFormat { path: PathBuf, found: u32, known: u32 },
    #[error("{work} needs more than {} of memory; {}", size(*budget), bound.format_hint(*needed))]
    Memory { work: String, budget: u64, needed: u64, bound: MemoryBound },
    #[error("this needs about {} of disk in {}, and {} is free", size(*needed), path.display(), size(*free))]
    Disk { path: PathBuf, free: u64, needed: u64 },
    #[error("another segmill is writing to {}; wait for it, or choose another folder", .0.display())]
    Busy(PathBuf),
    #[error("cannot {action} {}: {source}{}", path.display(), advice(source))]
    Io { action: &'static str, path: PathBuf, source: io::Error },
    #[error("interrupted")]
    Interrupted,
}

/// What is known about the budget that an [`Error::Memory`] names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MemoryBound {
    /// Unread input or a later stage may need more.
    Lower,
    /// It passes the last memory check of the subcommand with this name. It remains a lower bound for any other
    /// subcommand that runs that one as a stage.
    LastCheckOf(&'static str),
    /// The whole command accepts it.
    Sufficient,
}

impl MemoryBound {
    /// Returns the advice to pass a budget of `needed_bytes`. Scripts parse `--memory NMiB` and `lower bound`.
    pub(crate) fn format_hint(self, needed_bytes: u64) -> String {
        let qualifier = match self {
            Self::Sufficient => ", which is enough for this command",
            Self::Lower | Self::LastCheckOf(_) => " (a lower bound: later input or a later stage may need more)",
        };
        format!("pass --memory {}MiB or more{qualifier}", needed_bytes >> 20)
    }
}

/// Sets the [`MemoryBound`] of a result's memory error.
pub(crate) trait MemoryContext: Sized {
    fn map_memory_bound(self, map: impl FnOnce(MemoryBound) -> MemoryBound) -> Self;

    /// Declares that `subcommand` makes no later check that could need more, and that the requirement of this one
    /// does not grow with the budget.
    fn mark_last_check(self, subcommand: &'static str) -> Self {
        self.map_memory_bound(|_| MemoryBound::LastCheckOf(subcommand))
    }

    /// Withdraws that declaration if `has_later_check`, for options that add a stage.
    fn unmark_last_check_if(self, has_later_check: bool) -> Self {
        self.map_memory_bound(|bound| if has_later_check { MemoryBound::Lower } else { bound })
    }
}

impl<T> MemoryContext for Result<T> {
    fn map_memory_bound(mut self, map: impl FnOnce(MemoryBound) -> MemoryBound) -> Self {
        if let Err(Error::Memory { bound, .. }) = &mut self {
            *bound = map(*bound);
        }
        self
    }
}

impl Error {
    /// Whether the call or its input is at fault, and not the machine.
    pub fn is_bad_request(&self) -> bool {
        !matches!(self, Self::Io { .. } | Self::Interrupted)
    }

    pub(crate) fn input(file: impl ToString, line: Option<u64>, problem: impl ToString) -> Self {
        Self::Input { file: file.to_string(), line, problem: problem.to_string() }
    }

    pub(crate) fn damaged(path: &Path, problem: impl ToString) -> Self {
        Self::Damaged { path: path.to_owned(), problem: problem.to_string() }
    }
}

/// Both results or, where both are refusals for lack of memory, the one that names enough for both.
pub(crate) fn both<A, B>(a: Result<A>, b: Result<B>) -> Result<(A, B)> {
    match (a, b) {
        (Err(Error::Memory { needed: less, .. }), Err(more @ Error::Memory { needed, .. })) if needed > less => {
            Err(more)
        }
        (a, b) => Ok((a?, b?)),
    }
}

/// The same for any number of results.
pub(crate) fn all<T>(results: impl IntoIterator<Item = Result<T>>) -> Result<Vec<T>> {
    let mut all = Ok(Vec::new());
    for result in results {
        all = both(all, result).map(|(all, next)| all.into_iter().chain([next]).collect());
    }
    all
}

fn advice(error: &io::Error) -> &'static str {
    match error.kind() {
        io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => "; make room, then run the same command to go on",
        _ => "",
    }
}

/// Gives a failed system call the file that it was about.
pub(crate) trait IoContext<T> {
    fn doing(self, action: &'static str, path: &Path) -> Result<T>;
}

impl<T, E: Into<io::Error>> IoContext<T> for Result<T, E> {
    fn doing(self, action: &'static str, path: &Path) -> Result<T> {
        self.map_err(|source| Error::Io { action, path: path.to_owned(), source: source.into() })
    }
}
