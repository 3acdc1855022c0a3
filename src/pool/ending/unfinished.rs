//! Closing pools by a deadline.

use std::error::Error;
use std::fmt;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use millpond_core::scheduler::shutdown;
use millpond_core::sync::Deadline;
use millpond_core::task::Context;

use crate::pool::Pool;
use crate::tasks::task::Task;

/// The work that was left at the limit of [`Pool::close_within`].
///
/// Dropping it cancels the tasks that had not started.
pub struct Unfinished {
    running: usize,
    /// The mutex only makes the error `Sync`, which a task is not.
    unstarted: Mutex<Vec<Task>>,
}

impl Unfinished {
    /// How many workers were still at work. They go on, and see
    /// [`is_cancelled`](crate::is_cancelled) turn true.
    pub fn running(&self) -> usize {
        self.running
    }

    /// The tasks that had not started, in the order of [`Pool::shutdown_now`].
    pub fn into_unstarted(self) -> Vec<Task> {
        std::mem::take(&mut self.unstarted())
    }

    fn unstarted(&self) -> MutexGuard<'_, Vec<Task>> {
        (self.unstarted.lock()).unwrap_or_else(PoisonError::into_inner)
    }
}

impl fmt::Debug for Unfinished {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Unfinished")
            .field("running", &self.running)
            .field("unstarted", &self.unstarted().len())
            .finish()
    }
}

impl fmt::Display for Unfinished {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (running, unstarted) = (self.running, self.unstarted().len());
        write!(
            f,
            "the time to close ran out, with tasks left: {running} running, {unstarted} not started"
        )
    }
}

impl Error for Unfinished {}

pub(crate) fn close_within(pools: &[&Pool], limit: Duration) -> Result<(), Unfinished> {
    let schedulers: Vec<_> = pools.iter().map(|pool| &**pool.scheduler()).collect();
    if shutdown::close(&schedulers, Deadline::after(limit)) {
        return Ok(());
    }
    let busy = || {
        schedulers
            .iter()
            .map(|pool| shutdown::busy(pool))
            .sum::<usize>()
    };
    // Counted first too, because a task that is told to stop may be gone at once.
    let (running, mut unstarted) = (busy(), Vec::new());
    for pool in pools {
        match Context::get().is_inside(pool.scheduler().id()) {
            // This thread's own pool was not waited for, so its time has not run out.
            true => pool.shutdown(),
            false => unstarted.extend(pool.shutdown_now()),
        }
    }
    match running.max(busy()) {
        0 if unstarted.is_empty() => Ok(()),
        running => Err(Unfinished {
            running,
            unstarted: Mutex::new(unstarted),
        }),
    }
}
