//! Progress on standard error: bars on a terminal, and plain lines elsewhere.

use std::io::{IsTerminal, stderr};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::terminal::print_diagnostic;
use crate::text::{count, printable, size};
use crate::{Unit, Watch};
use indicatif::{ProgressBar, ProgressState, ProgressStyle};

/// How often a long stage reports to a log.
const LINE_EVERY: Duration = Duration::from_secs(10);
/// A stage that took less than this is not worth a line.
const WORTH_A_LINE: Duration = Duration::from_millis(200);

pub struct Progress {
    quiet: bool,
    stop: Arc<AtomicBool>,
    stage: Mutex<Option<Stage>>,
}

struct Stage {
    name: String,
    total: Option<u64>,
    unit: Unit,
    done: u64,
    status: String,
    began: Instant,
    last_line: Instant,
    bar: Option<ProgressBar>,
}

fn amount(number: u64, unit: Unit) -> String {
    match unit {
        Unit::Bytes => size(number),
        Unit::Users => format!("{} users", count(number)),
        Unit::Items => format!("{} items", count(number)),
        Unit::Passes => crate::text::counted(number, "pass"),
        Unit::Topics => format!("{number} topics"),
    }
}

fn new_bar(name: &str, total: Option<u64>, unit: Unit) -> ProgressBar {
    let template = match total {
        Some(_) => "{prefix} {wide_bar} {percent:>3}%  {rate}  {eta} left  {msg}",
        None => "{spinner} {prefix}  {elapsed}  {rate}  {msg}",
    };
    let rate = move |state: &ProgressState, out: &mut dyn std::fmt::Write| {
        let _ = match unit {
            _ if state.pos() == 0 => Ok(()),
            Unit::Passes => {
                write!(out, "pass {}, {:.2} s a pass", state.pos(), state.elapsed().as_secs_f64() / state.pos() as f64)
            }
            _ => write!(out, "{}/s", amount(state.per_sec() as u64, unit)),
        };
    };
    let style = ProgressStyle::with_template(template).expect("the templates are valid").with_key("rate", rate);
    let bar = total
        .map_or_else(ProgressBar::no_length, ProgressBar::new)
        .with_style(style)
        .with_prefix(printable(name, usize::MAX));
    bar.enable_steady_tick(Duration::from_millis(100));
    bar
}

impl Progress {
    pub fn new(quiet: bool, stop: Arc<AtomicBool>) -> Self {
        Self { quiet, stop, stage: Mutex::default() }
    }

    fn current(&self) -> MutexGuard<'_, Option<Stage>> {
        self.stage.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Ends the current stage.
    pub fn finish(&self, succeeded: bool) {
        let Some(stage) = self.current().take() else { return };
        stage.bar.inspect(ProgressBar::finish_and_clear);
        if succeeded && stage.began.elapsed() >= WORTH_A_LINE {
            let passes = if stage.unit == Unit::Passes && stage.done > 0 {
                format!(" ({})", amount(stage.done, stage.unit))
            } else {
                String::new()
            };
            print_diagnostic(&format!("{} took {:.1} s{passes}.", stage.name, stage.began.elapsed().as_secs_f64()));
        }
    }
}

impl Watch for Progress {
    fn stage(&self, name: &str, total: Option<u64>, unit: Unit) {
        self.finish(true);
        if !self.quiet {
            let (bar, now) = (stderr().is_terminal().then(|| new_bar(name, total, unit)), Instant::now());
            *self.current() = Some(Stage {
                name: name.into(),
                total,
                unit,
                done: 0,
                status: String::new(),
                began: now,
                last_line: now,
                bar,
            });
        }
    }

    fn rest(&self) {
        self.finish(true);
    }

    fn reached(&self, done: u64) {
        let Some(stage) = &mut *self.current() else { return };
        stage.done = done;
        let of_total = |shown: &dyn Fn(u64) -> String| {
            stage.total.map(|total| format!(" of {}", shown(total))).unwrap_or_default()
        };
        match &stage.bar {
            Some(bar) => bar.set_position(done),
            None if stage.unit == Unit::Passes && !stage.status.is_empty() => {
                print_diagnostic(&format!("Pass {done}{}: {}", of_total(&count), stage.status))
            }
            None if stage.last_line.elapsed() >= LINE_EVERY => {
                print_diagnostic(&format!(
                    "{}: {}{}",
                    stage.name,
                    amount(done, stage.unit),
                    of_total(&|total| amount(total, stage.unit))
                ));
                stage.last_line = Instant::now();
            }
            None => {}
        }
    }

    fn status(&self, text: &str) {
        if let Some(stage) = &mut *self.current() {
            stage.status = text.into();
            stage.bar.iter().for_each(|bar| bar.set_message(printable(text, usize::MAX)));
        }
    }

    fn note(&self, text: &str) {
        match self.current().as_ref().and_then(|stage| stage.bar.as_ref()) {
            _ if self.quiet => {}
            Some(bar) => bar.suspend(|| print_diagnostic(text)),
            None => print_diagnostic(text),
        }
    }

    fn wants_stop(&self) -> bool {
        self.stop.load(Relaxed)
    }
}
