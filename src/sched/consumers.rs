//! What the scheduler does for a map, whose consumer may be any thread and waits on no latch.

use super::context;
use super::shared::Shared;
use crate::sync::thread;

/// Whether a thread can leave its map's work to the map's ticket.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Standing {
    Served,
    /// The pool has no worker, or perhaps none that will take the ticket before this thread is done.
    Unserved,
    /// It is another pool's worker, too deep in its stack to help with the forks that the items of
    /// a ticket might wait for. It posts none.
    TooDeep,
}

impl Shared {
    pub(crate) fn max_size(&self) -> usize {
        self.limits.max()
    }

    pub(crate) fn standing(&self) -> Standing {
        context::with_worker(|worker| match worker {
            Some(worker) if worker.pool.id == self.id => Standing::Unserved,
            Some(worker) if worker.is_deep() => Standing::TooDeep,
            Some(_) if self.deep_waiters.is_occupied() => Standing::Unserved,
            _ if self.gate.look().is_unstaffed() => Standing::Unserved,
            _ => Standing::Served,
        })
    }

    /// Waits once for `done`, whose maker unparks this thread, and may return early. A worker helps
    /// with its own pool's forks, and another pool's returns now and then to check its standing.
    pub(crate) fn pause_consumer(&self, done: impl Fn() -> bool) {
        context::with_worker(|worker| match worker {
            Some(worker) => worker.help_once(done, worker.pool.id != self.id),
            None if done() => {}
            None => thread::park(),
        });
    }
}
