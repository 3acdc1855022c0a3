//! Deciding where a new task goes: to a new worker, into the queue, or nowhere.
//!
//! The decision comes before the closure is touched, so a refusal can hand it back as it came.

use std::error::Error;
use std::fmt;
use std::sync::Arc;

use super::context;
use super::events::event;
use super::hiring::Recruit;
use super::shared::Shared;
use super::tally::Count;
use crate::config::Rejection;
use crate::control::Seen;
use crate::sync::{Deadline, Spin};
use crate::work::Entry;

/// Why a pool refused a task.
///
/// Unlike [`Rejected`](crate::Rejected), it does not name the closure's type, so it can go in a
/// signature or in an application's own error:
///
/// ```
/// use millpond::{Pool, RejectReason, TaskHandle};
///
/// fn square(pool: &Pool, n: u64) -> Result<TaskHandle<u64>, RejectReason> {
///     Ok(pool.submit(move || n * n)?)
/// }
/// assert_eq!(square(&Pool::builder().build()?, 7)?.join()?, 49);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum RejectReason {
    /// The queue is full and no more workers can be started.
    Full,
    /// The pool has been shut down.
    ShutDown,
    /// No room came free in the time allowed.
    TimedOut,
    /// The pool has no worker and could not start one.
    SpawnFailed,
}

impl fmt::Display for RejectReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Full => {
                "the pool is full: every worker is busy and the queue has no room; \
                 set rejection = \"block\" to wait for room, or raise queue_capacity or max_size"
            }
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

pub(crate) enum Refusal {
    /// With the policy in force at the time.
    Full(Rejection),
    Other(RejectReason),
}

impl Refusal {
    pub(crate) fn reason(&self) -> RejectReason {
        match self {
            Self::Full(_) => RejectReason::Full,
            Self::Other(reason) => *reason,
        }
    }
}

/// The right and the duty to hand the pool one task, at once.
#[must_use]
pub(crate) enum Permit {
    Place,
    NewWorker(Recruit),
}

/// With no worker at all, a submitter tries this often to start one.
const START_ATTEMPTS: u32 = 2;

impl Shared {
    #[inline]
    pub(crate) fn admit(self: &Arc<Self>) -> Result<Permit, Refusal> {
        if self.claim_place() {
            return Ok(Permit::Place);
        }
        self.admit_step_by_step()
    }

    /// Admits a task to the queue if that needs no second thought. `enqueue` must follow.
    #[inline]
    pub(crate) fn claim_place(&self) -> bool {
        let seen = self.gate.look();
        seen.is_open()
            && self.ctl.workers() >= self.limits.first_growth()
            && self.gate.has_room(seen, self.limits.capacity())
            && self.gate.claim(seen)
    }

    /// Each pass decides from one look at the gate, and starts again if the gate has changed.
    #[cold]
    fn admit_step_by_step(self: &Arc<Self>) -> Result<Permit, Refusal> {
        let mut failed_starts = 0;
        let mut spin = Spin::new();
        loop {
            let seen = self.look_while_running().map_err(Refusal::Other)?;
            let limit = if seen.is_unstaffed() && failed_starts == 1 {
                1
            } else if failed_starts > 0 || (self.limits.is_eager() && self.gate.has_room(seen, 0)) {
                0
            } else {
                self.limits.first_growth()
            };
            // First a new worker,
            if self.ctl.reserve(limit) {
                match self.start_thread() {
                    Some(recruit) => return Ok(Permit::NewWorker(recruit)),
                    None => failed_starts += 1,
                }
            } else if seen.is_unstaffed() {
                if failed_starts >= START_ATTEMPTS || !self.await_first_worker() {
                    return Err(Refusal::Other(RejectReason::SpawnFailed));
                }
            // then the queue,
            } else if self.gate.has_room(seen, self.limits.capacity()) {
                if self.gate.claim(seen) {
                    return Ok(Permit::Place);
                }
                spin.back_off();
            // then a worker beyond the core.
            } else if failed_starts < START_ATTEMPTS && self.ctl.reserve(self.limits.max()) {
                match self.start_thread() {
                    Some(recruit) => return Ok(Permit::NewWorker(recruit)),
                    None => failed_starts = START_ATTEMPTS,
                }
            } else {
                let policy = self.limits.rejection();
                if self.gate.look_again() == seen {
                    return Err(Refusal::Full(policy));
                }
            }
        }
    }

    fn look_while_running(&self) -> Result<Seen, RejectReason> {
        loop {
            match self.gate.look() {
                seen if seen.is_frozen() => self.await_thaw(),
                seen if seen.is_closed() => return Err(RejectReason::ShutDown),
                seen => return Ok(seen),
            }
        }
    }

    /// Waits for the outcome of another thread's start: nothing may be queued on the mere hope of a
    /// worker. Returns `false` if that start is further up this stack.
    pub(super) fn await_first_worker(&self) -> bool {
        let settled = || !self.gate.look().is_unstaffed() || self.ctl.workers() == 0;
        !context::is_hiring_for(self) && self.changes.wait_until(Deadline::NEVER, settled)
    }

    /// Admits a task however full the queue is.
    pub(crate) fn admit_past_bound(self: &Arc<Self>) -> Result<Permit, RejectReason> {
        loop {
            let seen = self.look_while_running()?;
            if seen.is_unstaffed() {
                match self.admit() {
                    Err(Refusal::Full(_)) => {}
                    decided => return decided.map_err(|refusal| refusal.reason()),
                }
            } else if self.gate.claim(seen) {
                return Ok(Permit::Place);
            }
        }
    }

    /// Whether a task would be refused for want of room. Only a hint.
    pub(crate) fn is_full(&self) -> bool {
        !self.gate.has_room(self.gate.look(), self.limits.capacity())
            && self.ctl.workers() >= self.limits.max()
    }

    /// Whether there is a free worker for every queued task. Only a hint.
    pub(crate) fn has_workers_for_queue(&self) -> bool {
        self.gate.backlog() <= 0
    }

    /// Whether tasks carry the time at which they were queued.
    #[inline]
    pub(crate) fn is_stamping(&self) -> bool {
        self.limits.is_stamping()
    }

    pub(crate) fn deliver(self: &Arc<Self>, permit: Permit, task: Entry) {
        match permit {
            Permit::Place => self.enqueue(|| task),
            Permit::NewWorker(recruit) => self.employ(recruit, Some(task)),
        }
    }

    /// Queues the task that `make` builds, in a place that has been claimed for it.
    #[inline(always)]
    pub(crate) fn enqueue(&self, make: impl FnOnce() -> Entry) {
        context::with_worker_of(
            self,
            #[inline(always)]
            |worker| match worker {
                // Only while nothing from outside waits, so that a task never overtakes an older one.
                Some(worker) if self.tasks.is_empty() && !self.evicts() => worker.push_task(make),
                _ => self.tasks.push_with(make),
            },
        );
        self.idle.alert();
    }

    pub(super) fn evicts(&self) -> bool {
        self.limits.rejection() == Rejection::DiscardOldest
    }

    #[cold]
    pub(crate) fn count_rejection(&self, reason: RejectReason) {
        let (count, label) = match reason {
            RejectReason::Full => (Count::RejectedFull, "full"),
            RejectReason::ShutDown => (Count::RejectedShutDown, "shut_down"),
            RejectReason::TimedOut => (Count::RejectedTimedOut, "timed_out"),
            RejectReason::SpawnFailed => (Count::RejectedSpawnFailed, "spawn_failed"),
        };
        self.count(count);
        event!(self, debug, "task rejected", reason = label);
    }
}
