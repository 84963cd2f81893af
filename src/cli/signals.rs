//! Ctrl-C and SIGTERM.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

pub const STATUS: u8 = 130;
pub const MESSAGE: &str = "Interrupted. The same command goes on from its last checkpoint, if it has one.";

/// The time that the work is given to save itself. Being ended at any moment is safe, and loses only what came after
/// the last checkpoint.
const DEADLINE: Duration = Duration::from_millis(1700);
const GLANCE: Duration = Duration::from_millis(20);

/// Returns a flag that the first signal raises. A second signal, or the deadline, ends the process.
pub fn watch() -> Arc<AtomicBool> {
    let [asked, unseen]: [Arc<AtomicBool>; 2] = Default::default();
    // Caught, a limit on file sizes is an ordinary error from `write`.
    #[cfg(unix)]
    let _ = flag::register(signal_hook::consts::SIGXFSZ, Arc::default());
    for signal in [SIGINT, SIGTERM] {
        [&asked, &unseen].into_iter().for_each(|own| _ = flag::register(signal, own.clone()));
    }
    std::thread::spawn(move || {
        let wait = |most: Duration| {
            let began = Instant::now();
            while !unseen.swap(false, Relaxed) && began.elapsed() < most {
                std::thread::sleep(GLANCE);
            }
        };
        wait(Duration::MAX);
        wait(DEADLINE);
        super::terminal::print_diagnostic(&format!("\n{MESSAGE}"));
        signal_hook::low_level::exit(STATUS.into());
    });
    asked
}
