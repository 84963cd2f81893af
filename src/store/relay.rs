//! Threads that keep the disk busy while the workers compute.
//!
//! Both hand over directly, with no queue, so at most two pieces are alive: the one in use and its neighbour.
//! Neither side thread may call rayon, as it is outside the job's pool.

use std::thread;

use crossbeam_channel::bounded;

use crate::error::{Error, Result};

/// Runs `load` on a thread of its own, one piece ahead of `consume`.
pub(crate) fn read_ahead<T: Send>(
    load: impl Iterator<Item = Result<T>> + Send,
    mut consume: impl FnMut(T) -> Result<()>,
) -> Result<()> {
    pull_ahead(load, |mut loaded| (&mut loaded).try_for_each(|piece| consume(piece?)))
}

/// The same, for a consumer that asks for each piece.
pub(crate) fn pull_ahead<T: Send, R>(
    mut load: impl Iterator<Item = T> + Send,
    consume: impl FnOnce(&mut dyn Iterator<Item = T>) -> R,
) -> R {
    if load.size_hint().1.is_some_and(|pieces| pieces <= 1) {
        return consume(&mut load);
    }
    let (sender, receiver) = bounded(0);
    thread::scope(|scope| {
        scope.spawn(move || load.try_for_each(|piece| sender.send(piece).ok()));
        consume(&mut receiver.into_iter())
    })
}

/// Runs `store` on a thread of its own, on each piece that `produce` sends.
pub(crate) fn write_behind<T: Send, R>(
    store: impl FnMut(T) -> Result<()> + Send,
    produce: impl FnOnce(&dyn Fn(T) -> Result<()>) -> Result<R>,
) -> Result<R> {
    let (sender, receiver) = bounded(0);
    thread::scope(|scope| {
        let writer = scope.spawn(move || receiver.into_iter().try_for_each(store));
        // A send fails only when the writer has, and the writer's error is the one that is returned.
        let produced = produce(&|piece| sender.send(piece).map_err(|_| Error::Interrupted));
        drop(sender);
        writer.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
        produced
    })
}
