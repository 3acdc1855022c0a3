//! Why a task was not admitted.

use std::error::Error;
use std::fmt;

/// Why a pool refused a task.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum RejectReason {
    /// The queue is full and no more workers can be started, or a delayed, dependent or retried task
    /// found `timer_capacity` used up.
    Full,
    /// The pool has been shut down.
    ShutDown,
    /// No room came free in the time allowed.
    TimedOut,
    /// The pool has no worker and could not start one, or could not start its monitor thread for a
    /// task with a delay, a deadline or a dependency.
    SpawnFailed,
    /// A periodic task was given a period or a pause of zero.
    ZeroPeriod,
}

impl fmt::Display for RejectReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Full => {
                "the pool is full: every worker is busy and the queue has no room; \
                 set rejection = \"block\" to wait for room, or raise queue_capacity or max_size. \
                 A delayed, dependent or retried task needs a higher timer_capacity instead"
            }
            Self::ZeroPeriod => "a periodic task needs a period or a pause longer than zero",
            Self::ShutDown => "the pool has been shut down and takes no more tasks",
            Self::TimedOut => {
                "the pool stayed full for the whole wait; \
                 wait longer, or raise queue_capacity or max_size"
            }
            Self::SpawnFailed => {
                "the pool has no worker and could not start a thread; \
                 check the limits on threads and memory, and stack_size"
            }
        })
    }
}

impl Error for RejectReason {}
