//! Tasks with options against the workers, the monitor and the clock.

mod blocking;
mod delays;
mod dependents;
mod expiry;
mod keys;
mod monitor;
mod periodic;
mod priorities;

use std::sync::{Arc, Mutex};
use std::time::Duration;

use millpond_core::sync::instant_after;
use millpond_core::sync::thread::pass_time;

use super::support::*;
use crate::{Pool, Priority, Rejection, RunState, TaskBuilder, TaskError, TaskHandle};

/// Every delay, deadline and period. Keep-alive is much longer.
const TICK: Duration = Duration::from_secs(1);

/// An accepted task.
struct Watched {
    ran: Counter,
    handle: TaskHandle<()>,
}

impl Watched {
    fn submit(options: TaskBuilder<'_>) -> Self {
        let ran = Counter::default();
        let handle = options.submit(ran.task()).unwrap();
        Self { ran, handle }
    }

    /// Checks that it has ended in just one way, and tells which.
    fn outcome(self) -> Result<(), TaskError> {
        assert!(self.handle.is_finished(), "the task has not ended");
        let outcome = self.handle.join();
        assert_eq!(self.ran.get(), usize::from(outcome.is_ok()));
        assert_eq!(self.ran.tasks_alive(), 0);
        outcome
    }
}

/// Checks that each accepted task has been counted as ended once, and that no place is taken.
fn check_accounts(pool: &Pool) {
    let stats = pool.stats();
    let unrun = stats.cancelled + stats.discarded + stats.expired + stats.returned;
    assert_eq!(stats.completed + unrun, stats.accepted, "{stats:?}");
    assert_eq!((stats.queued, stats.delayed), (0, 0), "{stats:?}");
}

fn high(pool: &Pool) -> TaskBuilder<'_> {
    pool.task().priority(Priority::High)
}

fn keyed(pool: &Pool) -> TaskBuilder<'_> {
    pool.task().key(())
}

fn delayed(pool: &Pool) -> TaskBuilder<'_> {
    pool.task().delay(TICK)
}
