//! Waiting for a task, or cancelling it.

use std::fmt;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use millpond_core::sync::{Deadline, Spin, Waiter};
use millpond_core::task::dependent::Upstream;
use millpond_core::task::{Frame, HandleRef, PoolId, TaskError};
use millpond_core::worker::{Helper, Worker, handles, wait};

/// The result of a submitted task, to [`join`](Self::join) or to `.await` on any executor.
///
/// Every handle resolves, however its task ends. Dropping it lets the task run unobserved, unless
/// it is set to [`cancel_on_drop`](Self::cancel_on_drop).
pub struct TaskHandle<T> {
    cell: HandleRef<T>,
    pool: PoolId,
}

// The result is only ever moved out whole.
impl<T> UnwindSafe for TaskHandle<T> {}
impl<T> RefUnwindSafe for TaskHandle<T> {}

impl<T> TaskHandle<T> {
    #[inline]
    pub(crate) fn new(cell: HandleRef<T>, pool: PoolId) -> Self {
        Self { cell, pool }
    }

    /// Waits for the task and returns its result.
    ///
    /// On a worker of the same pool, this runs the task if it has not started, and never any other.
    /// So a task can submit and join on a pool of one thread, even while it holds a mutex. If such
    /// runs nest until half the stack is used, the next goes on a new thread while this one waits.
    /// A delayed task is run when it is due. For a task with a key, the unstarted tasks ahead of it
    /// under that key are run first. If [`shutdown_now`](crate::Pool::shutdown_now) hands back a
    /// task that could not start yet, the worker cancels it rather than wait for its new owner.
    ///
    /// For a task made with [`after`](crate::Pool::after), a worker of any pool first runs those
    /// tasks of its own pool that this one waits for, directly or through others.
    ///
    /// # Errors
    ///
    /// If the task panicked or never ran.
    ///
    /// # Panics
    ///
    /// If the handle has already given its result as a future. Also if a task joins a later task of
    /// its own key, which could never start.
    #[inline]
    pub fn join(mut self) -> Result<T, TaskError> {
        if !self.is_finished() {
            self.run_or_wait();
        }
        self.cell.take()
    }

    #[cold]
    #[inline(never)]
    pub(crate) fn run_or_wait(&self) {
        self.run_if_on_worker();
        self.wait(Deadline::NEVER);
    }

    /// On a worker, runs the task and those that it depends on, as far as they are its pool's.
    pub(crate) fn run_if_on_worker(&self) {
        Worker::with_current(|worker| match worker {
            Some(worker) if self.cell.awaited().is_some() => self.help(worker),
            Some(worker) if worker.pool().id() == self.pool => {
                handles::run_when_ready(worker, &self.cell);
            }
            _ => {}
        });
    }

    fn help(&self, worker: &Worker) {
        let mut helper = Helper::default();
        helper.add(self.to_upstream());
        while !self.is_finished() {
            let may_park = || self.watch(Waiter::this_thread());
            helper.run_or_park(Some(worker), may_park, |frame| self.depends_on(frame));
        }
    }

    pub(crate) fn to_upstream(&self) -> Upstream {
        Upstream {
            task: self.cell.to_queue_ref(),
            pool: self.pool,
            is_optional: false,
        }
    }

    #[inline]
    pub(crate) fn cell(&self) -> &HandleRef<T> {
        &self.cell
    }

    pub(crate) fn pool(&self) -> PoolId {
        self.pool
    }

    /// The result of a task that has finished, and has not failed.
    #[inline]
    pub(crate) fn into_result(mut self) -> T {
        self.cell.take().expect("the task has succeeded")
    }

    /// Whether nobody has yet begun to run or drop the task.
    pub(crate) fn is_unclaimed(&self) -> bool {
        self.cell.is_unclaimed()
    }

    pub(crate) fn depends_on(&self, frame: &Frame) -> bool {
        self.cell.depends_on(frame)
    }

    /// Whether the task is not yet due.
    pub(crate) fn is_early(&self) -> bool {
        self.cell
            .record()
            .is_some_and(|it| it.standing().is_early())
    }

    /// Has `waiter` woken when the task ends. Returns `false` if it has.
    pub(crate) fn watch(&self, waiter: Waiter) -> bool {
        self.cell.watch(waiter)
    }

    fn poll_finished(&self, cx: &Context<'_>) -> Poll<()> {
        if !self.is_finished() && self.cell.watch(Waiter::Future(cx.waker().clone())) {
            return Poll::Pending;
        }
        Poll::Ready(())
    }

    /// Waits up to `timeout` for the task to finish, and tells whether it has.
    pub fn wait_timeout(&self, timeout: Duration) -> bool {
        self.is_finished() || (!timeout.is_zero() && self.wait(Deadline::after(timeout)))
    }

    fn wait(&self, deadline: Deadline) -> bool {
        let is_over = || self.is_finished() || deadline.has_passed();
        if !Spin::until(is_over) && self.watch(Waiter::this_thread()) {
            let depends_on = |frame: &Frame| deadline.is_never() && self.depends_on(frame);
            let block =
                || while !self.is_finished() && wait::park_for_task(deadline, depends_on) {};
            wait::blocked_on(self.pool, block);
        }
        self.is_finished()
    }

    /// Whether the task has ended, in any way, so that [`join`](Self::join) would not wait.
    #[inline]
    pub fn is_finished(&self) -> bool {
        self.cell.is_done()
    }

    /// Cancels the task, and returns `true` if it will never start.
    ///
    /// An unstarted task's closure is dropped, and its place in the queue is free again. A running
    /// task is not interrupted, but sees [`is_cancelled`] turn true. One that is being
    /// [retried](crate::TaskBuilder::retry) makes no further attempt.
    pub fn cancel(&self) -> bool {
        handles::cancel(&self.cell, self.pool)
    }

    /// Makes dropping this handle [`cancel`](Self::cancel) the task. A request that times out then
    /// withdraws its task, instead of leaving it to run for nobody.
    ///
    /// ```
    /// let pool = millpond::Pool::builder().build()?;
    /// let hour = std::time::Duration::from_secs(3600);
    /// drop(pool.task().delay(hour).submit(|| ())?.cancel_on_drop());
    /// assert_eq!(pool.stats().cancelled, 1);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[must_use = "dropping the handle cancels the task"]
    pub fn cancel_on_drop(mut self) -> Self {
        self.cell.set_cancels_on_drop();
        self
    }
}

impl<T> Drop for TaskHandle<T> {
    #[inline]
    fn drop(&mut self) {
        if self.cell.cancels_on_drop() && !self.is_finished() {
            self.cancel();
        }
    }
}

/// Panics if it is polled again after giving its result.
impl<T> Future for TaskHandle<T> {
    type Output = Result<T, TaskError>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        self.poll_finished(cx).map(|()| self.cell.take())
    }
}

impl<T> fmt::Debug for TaskHandle<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TaskHandle")
            .field("finished", &self.is_finished())
            .finish_non_exhaustive()
    }
}

/// Whether the current task should stop early: its handle has been cancelled, its deadline has
/// passed, the `invoke_all` or `invoke_any` that it is part of no longer wants it, or its pool has
/// been stopped by [`shutdown_now`](crate::Pool::shutdown_now).
///
/// A task's forks on the same pool get the same answer, and so do the items of the maps that it
/// makes. Outside a pool it is `false`.
///
/// ```
/// let pool = millpond::Pool::builder().build()?;
/// let search = pool.submit(|| {
///     while !millpond::is_cancelled() {
///         std::thread::yield_now();
///     }
/// })?;
/// search.cancel();
/// pool.close();
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn is_cancelled() -> bool {
    Frame::is_cancelled()
        || Worker::with_current_pool(|pool| pool.is_some_and(|pool| pool.registry().is_stopped()))
        || Worker::with_current(|worker| {
            worker.is_some_and(|worker| worker.pool().registry().is_stopped())
        })
}
