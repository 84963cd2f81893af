use std::path::{Path, PathBuf};

use crate::pipeline::generate;
use crate::text::counted;
use crate::{Job, Result};

use super::Outcome;
use super::terminal::{EscapeSyntax, open_stdout};

/// Make a visit log with planted interests, of any size
#[derive(clap::Args)]
#[command(after_help = "Example:\n  segmill generate --users 5000 --items 2000 --topics 20 -o log.csv.zst")]
pub struct Generate {
    /// The CSV file, packed if it ends in .gz or .zst; - is standard output
    #[arg(short, long, value_name = "FILE")]
    out: PathBuf,
    /// Replace the log and the truth if they exist
    #[arg(long)]
    overwrite: bool,
    /// Also write the planted profiles to this folder, for `evaluate`
    #[arg(long, value_name = "DIR")]
    truth: Option<PathBuf>,
    #[command(flatten)]
    settings: generate::Settings,
}

impl Generate {
    pub fn execute(&self, job: &Job) -> Result<Outcome> {
        match &self.truth {
            Some(folder) => generate::with_truth(folder, self.overwrite, &self.settings, job, || self.write_log(job)),
            None => self.write_log(job),
        }
    }

    fn write_log(&self, job: &Job) -> Result<Outcome> {
        if self.out == Path::new("-") {
            generate::to_stream(
                &mut open_stdout(EscapeSyntax::Text),
                Path::new("standard output"),
                &self.settings,
                job,
            )?;
            return Ok(Outcome::new(String::new(), ()));
        }
        let made = generate::to_file(&self.out, self.overwrite, &self.settings, job)?;
        let [rows, users, items, topics] =
            [(made.rows, "row"), (made.users, "user"), (made.items, "item"), (made.topics, "interest")]
                .map(|(number, noun)| counted(number, noun));
        Ok(Outcome::new(format!("Wrote {rows} to {}: {users}, {items}, {topics}.\n", self.out.display()), made))
    }
}
