//! The command line: parse, call the library, print.

mod assign;
mod audience;
mod console;
mod diff;
mod disk_bench;
mod evaluate;
mod expand;
mod export;
mod fit;
mod forget;
mod generate;
mod import;
mod label;
mod listing;
mod manual;
mod map;
mod merge;
mod progress;
mod recommend;
mod reduce;
mod report;
mod run;
mod show;
mod shown;
mod signals;
mod similar;
mod stats;
mod terminal;
mod update;
mod verify;

use std::ffi::OsString;
use std::io;
use std::num::NonZero;
use std::time::Duration;

use bytesize::ByteSize;
use clap::{Args, CommandFactory, FromArgMatches, Parser, Subcommand};
pub use console::Reply;
use console::{Console, Outcome, unwritable};
use progress::Progress;

use crate::error::MemoryContext;
use crate::{Budget, Error, Job, MemoryBound, Result, Watch};

/// Turns a log of who visited what into audience segments, on data far larger than memory.
#[derive(Parser)]
#[command(name = "segmill", version, max_term_width = 110, disable_help_subcommand = true)]
#[command(after_help = "Start with:\n  segmill run visits.csv -o out")]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    common: Common,
    #[arg(skip)]
    subcommand_name: String,
}

#[derive(Subcommand)]
enum Command {
    Run(Box<run::Run>),
    Import(import::Import),
    Stats(stats::Stats),
    Reduce(reduce::Reduce),
    Fit(fit::Fit),
    Show(show::Show),
    Label(label::Label),
    Report(report::Report),
    Map(map::Map),
    Export(export::Export),
    Evaluate(evaluate::Evaluate),
    Assign(assign::Assign),
    Audience(audience::Audience),
    Lookalike(audience::Lookalike),
    Recommend(recommend::Recommend),
    Score(recommend::Score),
    Similar(similar::Similar),
    Expand(expand::Expand),
    Merge(merge::Merge),
    Update(Box<update::Update>),
    Diff(diff::Diff),
    Forget(forget::Forget),
    Generate(generate::Generate),
    Verify(verify::Verify),
    DiskBench(disk_bench::DiskBench),
    Completions(manual::Completions),
    Man(manual::Man),
}

/// How `--help` lists the commands.
const GROUPS: [(&str, &[&str]); 6] = [
    ("The whole job", &["run"]),
    ("Its steps", &["import", "stats", "reduce", "fit"]),
    ("Results", &["show", "label", "report", "map", "export", "evaluate"]),
    ("Putting a model to work", &["assign", "audience", "lookalike", "recommend", "score", "similar", "expand"]),
    ("Week after week", &["merge", "update", "diff", "forget"]),
    ("Tools", &["generate", "verify", "disk-bench", "completions", "man"]),
];

#[derive(Args)]
#[command(next_help_heading = "Every command", next_display_order = 900)]
struct Common {
    /// The most memory to use, such as 256MiB or 2GiB [default: half of what is available]
    #[arg(long, global = true, value_name = "SIZE")]
    memory: Option<ByteSize>,
    /// The number of worker threads [default: one for each processor]
    #[arg(long, global = true, value_name = "N")]
    threads: Option<NonZero<usize>>,
    /// How often to save work in progress; 0s is at every chance
    #[arg(long, global = true, value_name = "TIME", default_value = "30s", value_parser = humantime::parse_duration)]
    checkpoint_every: Duration,
    /// Redo everything, ignoring finished results and checkpoints; a run then gives new ids
    #[arg(long, global = true)]
    fresh: bool,
    /// Drop file pages from the system's cache after use; slow, and meant for measuring
    #[arg(long, global = true, hide_short_help = true)]
    evict: bool,
    /// Print no progress and no notes
    #[arg(long, short, global = true)]
    quiet: bool,
    /// Print the result as JSON
    #[arg(long, global = true)]
    json: bool,
}

/// A command with its arguments. The Python package makes these too, so that it has every flag and its checks.
pub struct Call(Cli);

fn parse(arguments: impl IntoIterator<Item = OsString>) -> Result<Cli, clap::Error> {
    let command = Cli::command();
    let style = *command.get_styles().get_header();
    let mut listing = String::new();
    for (heading, names) in GROUPS {
        listing += &format!("{style}{heading}:{style:#}\n");
        for subcommand in names.iter().filter_map(|name| command.find_subcommand(name)) {
            listing += &format!("  {:<13}{}\n", subcommand.get_name(), subcommand.get_about().unwrap_or_default());
        }
        listing += "\n";
    }
    let template = format!(
        "{{about}}\n\n{{usage-heading}} {{usage}}\n\n{listing}{style}Options:{style:#}\n{{options}}{{after-help}}"
    );
    let matches = command.help_template(template).try_get_matches_from(arguments)?;
    let mut cli = Cli::from_arg_matches(&matches)?;
    cli.subcommand_name = matches.subcommand_name().unwrap_or_default().into();
    if let (Command::Run(run), Some((_, own))) = (&mut cli.command, matches.subcommand()) {
        run.has_weight = own.value_source("weight") == Some(clap::parser::ValueSource::CommandLine);
    }
    Ok(cli)
}

impl Call {
    /// The first argument is the program's name.
    pub fn parse(arguments: impl IntoIterator<Item = OsString>) -> Result<Self, clap::Error> {
        parse(arguments).map(Self)
    }

    /// Returns the long flags of `subcommand`, such as `fit plsa`, that cannot be given without a value.
    pub fn list_flags_requiring_value(subcommand: &str) -> Vec<String> {
        let mut root = Cli::command();
        // This also copies the global flags to each subcommand.
        root.build();
        let command = subcommand.split_whitespace().try_fold(&root, |command, name| command.find_subcommand(name));
        let flags = command.into_iter().flat_map(clap::Command::get_arguments);
        let flags = flags.filter(|flag| flag.get_num_args().is_some_and(|range| range.min_values() > 0));
        let names =
            flags.flat_map(|flag| flag.get_long().into_iter().chain(flag.get_all_aliases().unwrap_or_default()));
        names.map(|name| format!("--{name}")).collect()
    }

    /// The job that its flags ask for. The `host` bytes of its memory are spent already.
    pub fn job<'a>(&self, host: u64, watch: &'a dyn Watch) -> Result<Job<'a>> {
        let Common { memory, checkpoint_every, fresh, .. } = self.0.common;
        let memory = memory.map_or_else(Budget::try_from_system, |size| Budget::shared(size.as_u64(), host))?;
        let mut job = Job::new(memory, watch);
        (job.checkpoint_every, job.fresh) = (checkpoint_every, fresh);
        Ok(job)
    }

    pub fn has_ceiling(&self) -> bool {
        self.0.common.memory.is_some()
    }

    /// Carries it out, and keeps what it would print.
    pub fn reply(&self, job: &Job) -> Result<Reply> {
        let console = Console { as_json: self.0.common.json, kept: Some(Default::default()) };
        self.execute(&console, job).and_then(|outcome| console.print(outcome))?;
        Ok(console.kept.and_then(|kept| kept.into_inner().ok()).unwrap_or_default())
    }

    fn execute(&self, console: &Console, job: &Job) -> Result<Outcome> {
        let Cli { command, common, subcommand_name } = &self.0;
        crate::store::evict_after_use(common.evict);
        let threads = common.threads.or_else(|| std::thread::available_parallelism().ok()).map_or(1, NonZero::get);
        let outcome = job.on_threads(threads, || match command {
            Command::Run(command) => command.execute(console, job),
            Command::Import(command) => command.execute(job),
            Command::Stats(command) => command.execute(job),
            Command::Reduce(command) => command.execute(job),
            Command::Fit(command) => command.execute(job),
            Command::Show(command) => command.execute(console, job),
            Command::Label(command) => command.execute(console, job),
            Command::Report(command) => command.execute(job),
            Command::Map(command) => command.execute(console, job),
            Command::Export(command) => command.execute(job),
            Command::Evaluate(command) => command.execute(job),
            Command::Assign(command) => command.execute(console, job),
            Command::Audience(command) => command.execute(console, job),
            Command::Lookalike(command) => command.execute(console, job),
            Command::Recommend(command) => command.execute(console, job),
            Command::Score(command) => command.execute(console, job),
            Command::Similar(command) => command.execute(console, job),
            Command::Expand(command) => command.execute(console, job),
            Command::Merge(command) => command.execute(job),
            Command::Update(command) => command.execute(job),
            Command::Diff(command) => command.execute(console, job),
            Command::Forget(command) => command.execute(job),
            Command::Generate(command) => command.execute(job),
            Command::Verify(command) => command.execute(job),
            Command::DiskBench(command) => command.execute(job),
            Command::Completions(command) => command.execute(),
            Command::Man(command) => command.execute(),
        });
        outcome.map_memory_bound(|bound| match bound {
            MemoryBound::LastCheckOf(name) if name == subcommand_name => MemoryBound::Sufficient,
            _ => bound,
        })
    }
}

/// The whole program, which returns its exit status. An interpreter that runs it has taken `host` bytes.
pub fn main(arguments: impl IntoIterator<Item = OsString>, host: u64) -> u8 {
    crate::store::map_code_in_pieces();
    let arguments: Vec<_> = arguments.into_iter().collect();
    let has_unsafe_argument = arguments.iter().any(|argument| argument.to_string_lossy().contains(terminal::is_unsafe));
    let call = match Call::parse(arguments) {
        Ok(call) => call,
        // clap quotes arguments, such as the file names of a glob, among its own colour codes.
        Err(error) if error.use_stderr() && has_unsafe_argument => {
            terminal::print_diagnostic(error.to_string().trim_end());
            return 2;
        }
        Err(error) => error.exit(),
    };
    crate::store::return_freed_memory();
    // This must precede the first thread.
    let arena_limit = crate::store::limit_malloc_arenas();
    let Common { quiet, json, .. } = call.0.common;
    let (progress, console) = (Progress::new(quiet, signals::watch()), Console { as_json: json, kept: None });
    let outcome = arena_limit.and_then(|()| call.job(host, &progress)).and_then(|job| call.execute(&console, &job));
    progress.finish(outcome.is_ok());
    let (message, status) = match outcome.and_then(|outcome| console.print(outcome)) {
        Ok(()) => return 0,
        // The reader has all that it wants, as with `| head`.
        Err(Error::Io { source, .. }) if source.kind() == io::ErrorKind::BrokenPipe => return 0,
        Err(Error::Interrupted) => (signals::MESSAGE.into(), signals::STATUS),
        Err(error) => (format!("error: {error}"), if error.is_bad_request() { 2 } else { 1 }),
    };
    terminal::print_diagnostic(&message);
    status
}
