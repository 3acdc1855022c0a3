//! Handing a pool a plain task.

use std::time::Duration;

use millpond_core::scheduler::Scheduler;
use millpond_core::submit::{Request, admit};
use millpond_core::sync::Time;
use millpond_core::task::Entry;
use millpond_core::trace::in_current_span;

use crate::pool::Pool;
use crate::tasks::handle::TaskHandle;
use crate::tasks::submission::{Pending, Wrap, with_cell, with_handle, without_handle};
use crate::tasks::task::Rejected;

impl Pool {
    /// Runs `f` on the pool, with no handle. A closure of up to 48 bytes, aligned to at most 8,
    /// needs no allocation. `timing` or `queue_timeout` takes 8 of those bytes, and a `tracing`
    /// subscriber 32.
    ///
    /// When the pool is full, its [`Rejection`](crate::Rejection) policy decides.
    ///
    /// # Errors
    ///
    /// Gives `f` back, unrun, if the policy refuses it, the pool is shut down, or it has no worker
    /// and cannot start one.
    ///
    /// # Examples
    ///
    /// ```
    /// let pool = millpond::Pool::builder().build()?;
    /// for batch in 0..4 {
    ///     pool.execute(move || println!("batch {batch}"))?;
    /// }
    /// pool.wait_idle();
    /// assert_eq!(pool.stats().completed, 4);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[inline]
    pub fn execute<F>(&self, f: F) -> Result<(), Rejected<F>>
    where
        F: FnOnce() + Send + 'static,
    {
        let pool = self.scheduler();
        if pool.limits().is_stamping() {
            return self.execute_stamped(f);
        } else if !admit::try_acquire(pool) {
            return self.admit_slowly(f, without_handle);
        }
        in_current_span!(f => admit::enqueue(pool, || Entry::bare(f)));
        Ok(())
    }

    #[inline(never)]
    fn execute_stamped<F>(&self, f: F) -> Result<(), Rejected<F>>
    where
        F: FnOnce() + Send + 'static,
    {
        let (pool, now) = (self.scheduler(), Time::now());
        if !admit::try_acquire(pool) {
            return self.admit_slowly(f, without_handle);
        }
        in_current_span!(f => admit::enqueue(pool, || Entry::stamped(f, now)));
        Ok(())
    }

    /// Calls [`execute`](Self::execute) on each of `tasks`, in order. Each is the pool's before the
    /// next is pulled, so the iterator may block, or use the pool itself.
    ///
    /// It is no faster than your own loop over `execute`. For many tiny pieces of work that you then
    /// wait for, a [loop](Self::for_each) is far cheaper.
    ///
    /// # Errors
    ///
    /// Stops at the first refusal, and gives that closure back. No later one has been pulled.
    ///
    /// # Examples
    ///
    /// ```
    /// let pool = millpond::Pool::builder().build()?;
    /// pool.execute_all((0..4).map(|batch| move || println!("batch {batch}")))?;
    /// pool.wait_idle();
    /// assert_eq!(pool.stats().completed, 4);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn execute_all<F>(&self, tasks: impl IntoIterator<Item = F>) -> Result<(), Rejected<F>>
    where
        F: FnOnce() + Send + 'static,
    {
        let mut tasks = self.scheduler().user_code().guard(tasks.into_iter());
        tasks.try_for_each(|task| self.execute(task))
    }

    /// As [`execute`](Self::execute), with a handle to the task's result.
    ///
    /// # Errors
    ///
    /// As for [`execute`](Self::execute).
    #[inline]
    pub fn submit<F, T>(&self, f: F) -> Result<TaskHandle<T>, Rejected<F>>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        let pool = self.scheduler();
        if !admit::try_acquire(pool) {
            // Taken apart, so that this path does not force the other's handle into memory.
            let handle = self.admit_slowly(f, with_handle)?;
            return Ok(handle);
        }
        let (queue_ref, handle) = with_cell(f, pool);
        // With no destructor to run on unwinding, it can stay in registers.
        let handle = std::mem::ManuallyDrop::new(handle);
        admit::enqueue(pool, || Entry::Cell(queue_ref));
        Ok(std::mem::ManuallyDrop::into_inner(handle))
    }

    /// Submits what `adapt` makes of `f`, and hands back `f` itself if that is refused.
    #[inline]
    pub(crate) fn submit_adapted<F, G, T>(
        &self,
        f: F,
        adapt: impl Fn(F) -> G,
    ) -> Result<TaskHandle<T>, Rejected<F>>
    where
        G: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        let pool = self.scheduler();
        if !admit::try_acquire(pool) {
            return self.admit_slowly(f, |f, pool: &Scheduler| with_handle(adapt(f), pool));
        }
        let (queue_ref, handle) = with_cell(adapt(f), pool);
        admit::enqueue(pool, || Entry::Cell(queue_ref));
        Ok(handle)
    }

    /// As [`submit`](Self::submit), but ignores the rejection policy.
    ///
    /// # Errors
    ///
    /// A full pool gives [`RejectReason::Full`](crate::RejectReason::Full). Otherwise as for [`execute`](Self::execute).
    pub fn try_submit<F, T>(&self, f: F) -> Result<TaskHandle<T>, Rejected<F>>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        self.pending(f, with_handle).at_once()
    }

    /// As [`submit`](Self::submit), but waits up to `wait` for room, whatever the rejection policy.
    ///
    /// # Errors
    ///
    /// A pool that stays full gives [`RejectReason::TimedOut`](crate::RejectReason::TimedOut). Otherwise as for
    /// [`execute`](Self::execute).
    pub fn submit_timeout<F, T>(&self, wait: Duration, f: F) -> Result<TaskHandle<T>, Rejected<F>>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        self.pending(f, with_handle).within(wait)
    }

    /// As [`submit`](Self::submit), but awaits room, whatever the rejection policy. Works on any
    /// executor. Dropping the future before it completes drops `f` and leaves the pool as it was.
    ///
    /// # Errors
    ///
    /// Gives `f` back if the pool is shut down, or has no worker and cannot start one.
    ///
    /// # Examples
    ///
    /// ```
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
    /// let pool = millpond::Pool::builder().build()?;
    /// let handle = pool.submit_async(|| 6 * 7).await?;
    /// assert_eq!(handle.await?, 42);
    /// # Ok(()) }
    /// ```
    pub async fn submit_async<F, T>(&self, f: F) -> Result<TaskHandle<T>, Rejected<F>>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        self.pending(f, with_handle).when_there_is_room().await
    }

    pub(crate) fn pending<F, R, W: Wrap<F, R>>(&self, f: F, wrap: W) -> Pending<'_, F, W, R> {
        Pending::new(self, Request::default(), f, wrap)
    }

    #[inline(never)]
    fn admit_slowly<F, R>(&self, f: F, wrap: impl Wrap<F, R>) -> Result<R, Rejected<F>> {
        self.pending(f, wrap).by_policy()
    }
}
