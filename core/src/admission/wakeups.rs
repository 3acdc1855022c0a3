//! Whom a change lets go on.

use crate::sync::Waiter;

/// The parts fill it in, often under a lock. `Scheduler::wake` then acts on it, under none.
#[derive(Default)]
#[must_use]
pub struct Wakeups {
    /// A task is ready.
    pub worker: bool,
    /// A timer is sooner than the monitor's alarm, or the timers need tidying.
    pub monitor: bool,
    /// A task that a worker has joined may be able to start.
    pub joiners: bool,
    /// A place has come free, by priority.
    pub room: [bool; 3],
    /// The pool may now be drained or idle.
    pub everyone: bool,
    /// Submitters that wait under a key.
    pub submitters: Vec<Waiter>,
}
