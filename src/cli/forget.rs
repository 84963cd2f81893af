use std::path::PathBuf;

use crate::text::{count, counted};
use crate::{Job, Result, pipeline};

use super::Outcome;

/// Copy a dataset or a model without some users
#[derive(clap::Args)]
#[command(after_help = "Example:\n  segmill forget out/model --users erasure.txt -o model")]
pub struct Forget {
    /// The folder to copy. It is left as it is
    #[arg(value_name = "DATASET|MODEL")]
    source: PathBuf,
    /// The users to leave out: one a line, or a table with a user column
    #[arg(long, value_name = "FILE")]
    users: PathBuf,
    /// The folder for the copy
    #[arg(short, long, value_name = "NEW")]
    out: PathBuf,
    #[command(flatten)]
    settings: pipeline::ForgetSettings,
}

impl Forget {
    pub fn execute(&self, job: &Job) -> Result<Outcome> {
        let done = pipeline::forget(&self.source, &self.users, &self.out, &self.settings, job)?;
        let (forgotten, out) = (counted(done.forgotten, "user"), self.out.display());
        let mut text = format!("Forgot {forgotten}. {out} is a {} of the other {}.\n", done.kind, count(done.users));
        if let Some(first) = done.unfound_lines.first() {
            let (lines, list) = (counted(done.unfound_lines.len() as u64, "line"), self.users.display());
            text += &format!("No user was found for {lines} of {list}; the first is line {first}.\n");
        }
        Ok(Outcome::new(text, done))
    }
}
