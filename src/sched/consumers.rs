//! What the scheduler does for a map, whose consumer may be any thread and waits on no latch.

use std::sync::Arc;

use super::context;
use super::forks::Reach;
use super::shared::Shared;
use super::worker::Worker;
use crate::sync::{Ordering, thread};

/// With this many tickets queued, a worker does without one. It would do its map's work itself
/// anyway, and each short map would leave another behind.
const TICKET_GLUT: usize = 1024;

/// Whether a thread can leave its map's work to the pool.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Standing {
    Served,
    /// The pool has no worker.
    Unserved,
    /// It is one of the pool's workers, and may be the only one.
    Insider,
    /// It is another pool's worker, too deep in its stack to help with forks unless a latch shows
    /// that its wait depends on them.
    TooDeep,
}

/// Counts a queued fork for which the pool may grow to its maximum.
pub(crate) struct WideFork(Arc<Shared>);

impl WideFork {
    pub(crate) fn new(pool: &Arc<Shared>) -> Self {
        pool.wide_forks.fetch_add(1, Ordering::Relaxed);
        Self(pool.clone())
    }

    pub(crate) fn into_pool(self) -> Arc<Shared> {
        self.0.clone()
    }
}

impl Drop for WideFork {
    fn drop(&mut self) {
        self.0.wide_forks.fetch_sub(1, Ordering::Relaxed);
    }
}

impl Shared {
    pub(crate) fn max_size(&self) -> usize {
        self.limits.max()
    }

    pub(crate) fn standing(&self) -> Standing {
        context::with_worker(|worker| match worker {
            Some(worker) if worker.pool.id == self.id => Standing::Insider,
            Some(worker) if worker.is_deep() => Standing::TooDeep,
            _ if self.gate.look().is_unstaffed() => Standing::Unserved,
            _ => Standing::Served,
        })
    }

    pub(crate) fn welcomes_ticket(&self) -> bool {
        match self.standing() {
            Standing::Served | Standing::Unserved => true,
            Standing::Insider => self.wide_forks.load(Ordering::Relaxed) < TICKET_GLUT,
            Standing::TooDeep => false,
        }
    }

    /// How far the pool may grow for what is in the shared queue of forks.
    pub(super) fn reach_of_queue(&self) -> Reach {
        match self.wide_forks.load(Ordering::Relaxed) > 0 && !self.forks.is_empty() {
            true => Reach::Max,
            false => Reach::Usual,
        }
    }
}

/// Waits until `done`, whose maker unparks this thread. A worker helps with its pool's forks.
pub(crate) fn help_until(done: impl Fn() -> bool) {
    context::with_worker(|worker| {
        while !done() {
            match worker.filter(|worker| !worker.is_deep()) {
                Some(worker) => worker.help_once(&done),
                None => thread::park(),
            }
        }
    });
}

impl Worker {
    fn help_once(&self, done: impl Fn() -> bool) {
        let idle = || self.await_any_fork(false, &done, || self.find_fork(), thread::park);
        if let Some(fork) = self.forks.pop().or_else(idle) {
            context::at_home(|| self.credits.run(fork));
            self.credits.flush();
        }
    }
}
