//! Tasks that a pool has refused or handed back.

use std::error::Error;
use std::fmt;
use std::sync::{Mutex, PoisonError};

use millpond_core::admission::RejectReason;
use millpond_core::task::{Entry, PoolId, TaskError};
use millpond_core::worker::{Helper, handles};

/// A task that has not started, from [`Pool::shutdown_now`](crate::Pool::shutdown_now) or
/// [`Overflow::take`].
///
/// Running it completes its handle, and dropping it cancels it.
pub struct Task {
    entry: Entry,
    pool: PoolId,
}

impl Task {
    /// `entry` must be marked as returned.
    pub(crate) fn new(entry: Entry, pool: PoolId) -> Self {
        Self { entry, pool }
    }

    /// The task's [name](crate::TaskBuilder::name), if it has one.
    pub fn name(&self) -> Option<&str> {
        self.entry.record()?.options().name.as_deref()
    }

    /// Runs the task on this thread. Does nothing if its handle has cancelled or run it meanwhile.
    ///
    /// A panic does not reach the caller: as in the pool, it goes to the task's handle and to
    /// [`on_panic`](crate::Builder::on_panic).
    ///
    /// The pool's workers may all be waiting for this task, so the forks that it makes on that pool
    /// run on this thread too, one after another. Joining a handle here only waits: if one returned
    /// task joins another, run the other first.
    ///
    /// A task made with [`after`](crate::Pool::after) first waits for its dependencies, and runs
    /// those that were handed back too.
    ///
    /// Its key no longer holds it back. To keep their order, wait for the pool to terminate, and
    /// then run the tasks in the order in which they were handed back.
    pub fn run(mut self) {
        if let Some(task) = (self.entry.with_options()).filter(|it| it.awaited().is_some()) {
            Helper::make_ready(task, self.pool);
        }
        if let Some(task) = self.entry.claim_to_run() {
            handles::run_returned(task, self.pool);
        }
    }
}

impl Drop for Task {
    fn drop(&mut self) {
        if let Some(task) = self.entry.claim_to_drop() {
            handles::end_returned(task, self.pool, TaskError::Cancelled);
        }
    }
}

impl fmt::Debug for Task {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Task")
            .field("name", &self.name())
            .finish_non_exhaustive()
    }
}

/// A task that does not fit, as offered to a
/// [`rejection_handler`](crate::Builder::rejection_handler).
///
/// If the handler does not take it, the submitter gets it back with [`RejectReason::Full`].
pub struct Overflow<'a> {
    pub(crate) take: &'a mut dyn FnMut() -> Task,
}

impl Overflow<'_> {
    /// Takes responsibility for the task, so that the submission succeeds.
    pub fn take(self) -> Task {
        (self.take)()
    }
}

impl fmt::Debug for Overflow<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Overflow").finish_non_exhaustive()
    }
}

/// A refused task: the reason, and the closure, unrun.
///
/// ```
/// use millpond::{Pool, RejectReason};
///
/// let pool = Pool::builder().build()?;
/// pool.shutdown();
/// let rejected = pool.submit(|| 6 * 7).unwrap_err();
/// assert_eq!(rejected.reason(), RejectReason::ShutDown);
/// assert_eq!(rejected.into_inner()(), 42);
/// # Ok::<(), millpond::ConfigError>(())
/// ```
pub struct Rejected<F> {
    reason: RejectReason,
    /// The mutex only makes the error `Sync`, which a closure need not be.
    task: Mutex<F>,
}

impl<F> Rejected<F> {
    pub(crate) fn new(reason: RejectReason, task: F) -> Self {
        let task = Mutex::new(task);
        Self { reason, task }
    }

    /// Why the task was refused.
    pub fn reason(&self) -> RejectReason {
        self.reason
    }

    /// The closure, to run, keep or submit again.
    pub fn into_inner(self) -> F {
        self.task
            .into_inner()
            .unwrap_or_else(PoisonError::into_inner)
    }
}

impl<F> fmt::Debug for Rejected<F> {
    // With the advice, because this is what `unwrap` and a `main` that returns the error print.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Rejected({:?}: {})", self.reason, self.reason)
    }
}

impl<F> fmt::Display for Rejected<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.reason.fmt(f)
    }
}

impl<F> Error for Rejected<F> {}

/// Drops the closure.
impl<F> From<Rejected<F>> for RejectReason {
    fn from(rejected: Rejected<F>) -> Self {
        rejected.reason
    }
}
