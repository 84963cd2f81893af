//! Errors as Python's own exceptions.

use clap::error::ErrorKind;
use pyo3::PyErr;
use pyo3::exceptions::*;
use segmill::Error;

pub fn of(error: Error) -> PyErr {
    let message = error.to_string();
    match error {
        Error::Invalid(_) | Error::Input { .. } | Error::NewerFormat { .. } => PyValueError::new_err(message),
        Error::Memory { .. } => PyMemoryError::new_err(message),
        Error::Busy(_) => PyBlockingIOError::new_err(message),
        // From a number, Python chooses the subclass.
        Error::Io { source, .. } if source.raw_os_error().is_some() => {
            PyOSError::new_err((source.raw_os_error(), message))
        }
        Error::Io { .. } | Error::Damaged { .. } | Error::Disk { .. } => PyOSError::new_err(message),
        Error::Interrupted => PyKeyboardInterrupt::new_err(()),
    }
}

pub fn of_arguments(error: clap::Error) -> PyErr {
    let text = error.to_string();
    // The rest is advice for a shell.
    let lines = text.trim_start_matches("error: ").lines().map(str::trim);
    let lines = lines.take_while(|line| !line.starts_with("Usage:") && !line.starts_with("For more"));
    let message =
        lines.filter(|line| !line.is_empty() && !line.starts_with("tip: to pass")).collect::<Vec<_>>().join(" ");
    match error.kind() {
        ErrorKind::UnknownArgument | ErrorKind::MissingRequiredArgument => PyTypeError::new_err(message),
        _ => PyValueError::new_err(message),
    }
}
