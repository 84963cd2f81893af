//! What a shell and `man` need to know of the commands.

use std::path::PathBuf;

use clap::CommandFactory;

use super::{Cli, Outcome};
use crate::Result;
use crate::error::IoContext;

/// Print a script that completes commands and flags in a shell
#[derive(clap::Args)]
#[command(after_help = "Example:\n  segmill completions bash > ~/.local/share/bash-completion/completions/segmill")]
pub struct Completions {
    #[arg(ignore_case = true)]
    shell: clap_complete::Shell,
}

/// Write a man page for each command
#[derive(clap::Args)]
#[command(after_help = "Example:\n  segmill man -o ~/.local/share/man/man1")]
pub struct Man {
    /// The folder for the pages
    #[arg(short, long, value_name = "DIR")]
    out: PathBuf,
}

impl Completions {
    pub fn execute(&self) -> Result<Outcome> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "segmill", &mut script);
        Ok(Outcome::new(String::from_utf8_lossy(&script).into(), ()))
    }
}

impl Man {
    pub fn execute(&self) -> Result<Outcome> {
        crate::store::disk::create_folder(&self.out)?;
        clap_mangen::generate_to(Cli::command(), &self.out).doing("write to", &self.out)?;
        Ok(Outcome::new(format!("{}\n", self.out.join("segmill.1").display()), ()))
    }
}
