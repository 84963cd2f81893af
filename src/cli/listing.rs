//! A result that is a table of any length.

use std::io::{BufWriter, Write};
use std::path::PathBuf;
use std::sync::PoisonError;

use crate::error::IoContext;
use crate::output::{self, TableFile};
use crate::store::disk;
use crate::{Error, Job, Result};

use super::{Console, Outcome};

#[derive(clap::Args)]
#[command(about = None, long_about = None)]
pub struct Listing {
    /// Write names unchanged, even those that a spreadsheet would run as formulas
    #[arg(long)]
    exact: bool,
    /// Write the table to this new CSV file [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    out: Option<PathBuf>,
}

impl Listing {
    /// Prints it as it comes, as CSV or as JSON.
    pub fn print(
        &self,
        header: &[&str],
        console: &Console,
        job: &Job,
        fill: impl FnOnce(&mut TableFile) -> Result<()>,
    ) -> Result<Outcome> {
        if let Some(kept) = console.kept.as_ref().filter(|_| self.out.is_none()) {
            let table = output::arrow_table(header, job, fill)?;
            kept.lock().unwrap_or_else(PoisonError::into_inner).table = Some(table);
            return Ok(Outcome::new(String::new(), ()));
        }
        let Some(path) = &self.out else {
            return console.stream(|out| match console.as_json {
                true => output::print_json(out, header, job, fill),
                false => output::print_table((out, "standard output".as_ref()), header, self.exact, job, fill),
            });
        };
        // Nothing tells a table of ours from the user's log.
        if path.exists() {
            return Err(Error::Invalid(format!("{} exists; remove it, or choose another name", path.display())));
        }
        disk::replace_file(path, |file| {
            let mut out = BufWriter::with_capacity(1 << 16, file);
            output::print_table((&mut out, path), header, self.exact, job, fill)?;
            out.flush().doing("write", path)
        })?;
        Ok(Outcome::new(format!("{}\n", path.display()), serde_json::json!({"files": [path.to_string_lossy()]})))
    }
}
