//! Work on a thread of its own, while the caller's waits without the GIL.
//!
//! Python sees a signal only on its main thread, and some of its objects belong to the thread that made them. So all
//! that the work needs of Python is sent back to the caller's thread, and an exception there stops the work.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use pyo3::prelude::*;
use segmill::{Error, Result, Unit, Watch};

/// How often signals are looked for, and progress is shown.
const TICK: Duration = Duration::from_millis(50);

type Errand = Box<dyn FnOnce(Python) -> PyResult<()> + Send>;

/// The work's line to the caller.
pub struct Line {
    errands: Sender<Errand>,
    stop: Arc<AtomicBool>,
    watch: Option<Arc<Py<PyAny>>>,
    last_shown: Mutex<Instant>,
}

impl Line {
    /// Waits for the caller's thread to run `errand`.
    pub fn ask<T: Send + 'static>(&self, errand: impl FnOnce(Python) -> PyResult<T> + Send + 'static) -> Result<T> {
        let (answer, answered) = mpsc::channel();
        let _ = self.errands.send(Box::new(move |py| errand(py).map(|own| _ = answer.send(own))));
        answered.recv().map_err(|_| Error::Interrupted)
    }

    fn tell(&self, call: impl FnOnce(&Bound<PyAny>) -> PyResult<()> + Send + 'static) {
        if let Some(watch) = self.watch.clone() {
            let _ = self.errands.send(Box::new(move |py| call(watch.bind(py))));
        }
    }
}

impl Watch for Line {
    fn stage(&self, name: &str, total: Option<u64>, unit: Unit) {
        let arguments = (name.to_owned(), total, format!("{unit:?}").to_lowercase());
        self.tell(|watch| watch.call_method1("stage", arguments).map(drop));
    }

    fn rest(&self) {
        self.tell(|watch| watch.call_method0("rest").map(drop));
    }

    fn reached(&self, done: u64) {
        if let Some(mut last) = self.last_shown.try_lock().ok().filter(|last| last.elapsed() >= TICK) {
            *last = Instant::now();
            self.tell(move |watch| watch.call_method1("reached", (done,)).map(drop));
        }
    }

    fn status(&self, text: &str) {
        let text = text.to_owned();
        self.tell(|watch| watch.call_method1("status", (text,)).map(drop));
    }

    fn note(&self, text: &str) {
        let text = text.to_owned();
        self.tell(|watch| watch.call_method1("note", (text,)).map(drop));
    }

    fn wants_stop(&self) -> bool {
        self.stop.load(Relaxed)
    }
}

pub fn relay<T: Send>(
    py: Python,
    watch: Option<Py<PyAny>>,
    work: impl FnOnce(&Line) -> Result<T> + Send,
) -> PyResult<T> {
    let ((errands, arriving), stop) = (mpsc::channel::<Errand>(), Arc::new(AtomicBool::new(false)));
    let line = Line { errands, stop: stop.clone(), watch: watch.map(Arc::new), last_shown: Instant::now().into() };
    py.detach(move || {
        std::thread::scope(|scope| {
            let (worker, mut raised) = (scope.spawn(move || work(&line)), None);
            loop {
                let errand = match arriving.recv_timeout(TICK) {
                    Err(RecvTimeoutError::Disconnected) => break,
                    arrived => arrived.ok(),
                };
                // After an exception an errand is dropped, which tells the work that it was interrupted.
                if raised.is_none() {
                    raised =
                        Python::attach(|py| py.check_signals().and_then(|()| errand.map_or(Ok(()), |own| own(py))))
                            .err();
                    stop.store(raised.is_some(), Relaxed);
                }
            }
            let outcome = worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            raised.map_or_else(|| outcome.map_err(crate::errors::of), Err)
        })
    })
}

/// For an object that errands take with them.
pub fn shared(object: &Bound<PyAny>) -> PyResult<Arc<Py<PyAny>>> {
    Ok(Arc::new(object.clone().unbind()))
}
