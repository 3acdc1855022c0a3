//! Handing a pool a task, and what happens when it is full.

use std::sync::Arc;
use std::time::Duration;

use millpond_core::admission::RejectReason;
use millpond_core::scheduler::Scheduler;
use millpond_core::submit::{Admitted, NoVictim, Refusal, Turn, admit, tasks};
use millpond_core::sync::{Deadline, Time, thread};
use millpond_core::task::{Context, Entry, Priority, QueueRef};
use millpond_core::trace::in_current_span;
use millpond_core::worker::Worker;

use crate::config::Rejection;
use crate::handle::TaskHandle;
use crate::overflow::{self, may_nest};
use crate::pool::Pool;
use crate::task::Rejected;

/// Turns a closure into a queue entry, and into what its submitter is given.
trait Wrap<F, R>: Fn(F, &Arc<Scheduler>) -> (Entry, R) + Copy {}

impl<F, R, W: Fn(F, &Arc<Scheduler>) -> (Entry, R) + Copy> Wrap<F, R> for W {}

fn without_handle<F: FnOnce() + Send + 'static>(f: F, pool: &Arc<Scheduler>) -> (Entry, ()) {
    if pool.limits().is_stamping() {
        return (in_current_span!(f => Entry::stamped(f, Time::now())), ());
    }
    (in_current_span!(f => Entry::bare(f)), ())
}

fn with_handle<F, T>(f: F, pool: &Arc<Scheduler>) -> (Entry, TaskHandle<T>)
where
    F: FnOnce() -> T + Send + 'static,
    T: Send + 'static,
{
    let (queue_ref, handle) = with_cell(f, pool);
    (Entry::Cell(queue_ref), handle)
}

#[inline(always)]
fn with_cell<F, T>(f: F, pool: &Arc<Scheduler>) -> (QueueRef, TaskHandle<T>)
where
    F: FnOnce() -> T + Send + 'static,
    T: Send + 'static,
{
    let queued_at = pool.limits().is_stamping().then(Time::now);
    let (queue_ref, cell) = in_current_span!(f => QueueRef::new(f, queued_at));
    (queue_ref, TaskHandle::new(cell, pool.id()))
}

impl Pool {
    /// Runs `f` on the pool, with no handle. A closure of up to 48 bytes, aligned to at most 8,
    /// needs no allocation. `timing` or `queue_timeout` takes 8 of those bytes, and a `tracing`
    /// subscriber 32.
    ///
    /// When the pool is full, its [`Rejection`] policy decides.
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
        in_current_span!(f => tasks::enqueue(pool, || Entry::bare(f)));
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
        in_current_span!(f => tasks::enqueue(pool, || Entry::stamped(f, now)));
        Ok(())
    }

    /// Calls [`execute`](Self::execute) on each of `tasks`, in order. Each is the pool's before the
    /// next is pulled, so the iterator may block, or use the pool itself.
    ///
    /// For many tiny pieces of work that you then wait for, a [loop](Self::for_each) is far cheaper.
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
        tasks::enqueue(pool, || Entry::Cell(queue_ref));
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
            return self.admit_slowly(f, |f, pool: &Arc<Scheduler>| with_handle(adapt(f), pool));
        }
        let (queue_ref, handle) = with_cell(adapt(f), pool);
        tasks::enqueue(pool, || Entry::Cell(queue_ref));
        Ok(handle)
    }

    /// As [`submit`](Self::submit), but ignores the rejection policy.
    ///
    /// # Errors
    ///
    /// A full pool gives [`RejectReason::Full`]. Otherwise as for [`execute`](Self::execute).
    pub fn try_submit<F, T>(&self, f: F) -> Result<TaskHandle<T>, Rejected<F>>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        let decision = admit::admit(self.scheduler()).map_err(Refusal::reason);
        self.act_on(decision, f, with_handle)
    }

    /// As [`submit`](Self::submit), but waits up to `wait` for room, whatever the rejection policy.
    ///
    /// # Errors
    ///
    /// A pool that stays full gives [`RejectReason::TimedOut`]. Otherwise as for
    /// [`execute`](Self::execute).
    pub fn submit_timeout<F, T>(&self, wait: Duration, f: F) -> Result<TaskHandle<T>, Rejected<F>>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        let pool = self.scheduler();
        let mut turn = Turn::new(pool, Priority::Normal);
        let decision = turn.wait(Deadline::after(wait), || false, || admit::admit(pool));
        self.act_on(decision, f, with_handle)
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
        let pool = self.scheduler();
        let mut turn = Turn::new(pool, Priority::Normal);
        self.act_on(turn.wait_async(|| admit::admit(pool)).await, f, with_handle)
    }

    /// Submits as the `Block` policy does. Gives up as `Turn::wait` does, which is no rejection.
    pub(crate) fn submit_blocking<F, T>(
        &self,
        deadline: Deadline,
        is_over: impl Fn() -> bool,
        f: F,
    ) -> Result<TaskHandle<T>, Rejected<F>>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        let pool = self.scheduler();
        let mut turn = Turn::new(pool, Priority::Normal);
        let decision = match admit::admit(pool) {
            Err(Refusal::Full(_)) if Context::get().is_inside(pool.id()) => {
                return self.block(f, with_handle);
            }
            Err(Refusal::Full(_)) => turn.wait(deadline, is_over, || admit::admit(pool)),
            decided => decided.map_err(Refusal::reason),
        };
        match decision {
            Err(RejectReason::TimedOut) => Err(Rejected::new(RejectReason::TimedOut, f)),
            decided => self.act_on(decided, f, with_handle),
        }
    }

    #[inline(never)]
    fn admit_slowly<F, R>(&self, f: F, wrap: impl Wrap<F, R>) -> Result<R, Rejected<F>> {
        match admit::admit(self.scheduler()) {
            Ok(admitted) => self.act_on(Ok(admitted), f, wrap),
            Err(refusal) => self.overflow(refusal, f, wrap),
        }
    }

    fn act_on<F, R>(
        &self,
        decision: Result<Admitted, RejectReason>,
        f: F,
        wrap: impl Wrap<F, R>,
    ) -> Result<R, Rejected<F>> {
        let pool = self.scheduler();
        match decision {
            Ok(admitted) => {
                let (entry, output) = wrap(f, pool);
                tasks::deliver(pool, admitted, entry);
                Ok(output)
            }
            Err(reason) => {
                tasks::count_rejection(pool, reason);
                Err(Rejected::new(reason, f))
            }
        }
    }

    #[cold]
    fn overflow<F, R>(
        &self,
        mut refusal: Refusal,
        mut f: F,
        wrap: impl Wrap<F, R>,
    ) -> Result<R, Rejected<F>> {
        let pool = self.scheduler();
        loop {
            let Refusal::Full(policy) = refusal else {
                return self.act_on(Err(refusal.reason()), f, wrap);
            };
            if self.rejection_handler().is_some() {
                return self.ask_handler(f, wrap);
            }
            match policy {
                Rejection::Block => return self.block(f, wrap),
                Rejection::CallerRuns if !may_nest() => {
                    return self.queue_past_bound(f, wrap);
                }
                Rejection::CallerRuns => {
                    let (task, output) = wrap(f, pool);
                    overflow::run_on_caller(pool, task);
                    return Ok(output);
                }
                Rejection::Discard => {
                    let (task, output) = wrap(f, pool);
                    overflow::discard(pool, task);
                    return Ok(output);
                }
                Rejection::DiscardOldest => {
                    let mut unused = Some(f);
                    let mut take = || unused.take().expect("the closure is used once");
                    let replace = || self.act_on(admit::admit_in_exchange(pool), take(), wrap);
                    match tasks::replace_oldest(pool, Priority::Normal, replace) {
                        Ok(result) => {
                            let count = |_: &R| tasks::count_rejection(pool, RejectReason::Full);
                            return result.inspect(count);
                        }
                        Err(NoVictim::OtherPriorities) => {
                            return self.queue_past_bound(take(), wrap);
                        }
                        Err(NoVictim::JustNow) => f = take(),
                    }
                }
                _ => return self.act_on(Err(RejectReason::Full), f, wrap),
            }
            thread::yield_now();
            refusal = match admit::admit(pool) {
                Ok(admitted) => return self.act_on(Ok(admitted), f, wrap),
                Err(refusal) => refusal,
            };
        }
    }

    fn queue_past_bound<F, R>(&self, f: F, wrap: impl Wrap<F, R>) -> Result<R, Rejected<F>> {
        let result = self.act_on(admit::admit_past_bound(self.scheduler()), f, wrap);
        result.inspect(|_| tasks::count_rejection(self.scheduler(), RejectReason::Full))
    }

    /// A worker that waited for room in its own pool could be waiting for itself, so it runs the
    /// task instead.
    fn block<F, R>(&self, f: F, wrap: impl Wrap<F, R>) -> Result<R, Rejected<F>> {
        let pool = self.scheduler();
        Worker::with_current_of(pool, |worker| match worker {
            Some(worker) if may_nest() => match admit::admit_past_bound(pool) {
                Ok(admitted) => {
                    let (entry, output) = wrap(f, pool);
                    Context::in_overflow(|| tasks::run_instead(worker, admitted, entry));
                    Ok(output)
                }
                refused => self.act_on(refused, f, wrap),
            },
            _ if Context::get().is_inside(pool.id()) => self.queue_past_bound(f, wrap),
            _ => {
                let mut turn = Turn::new(pool, Priority::Normal);
                self.act_on(
                    turn.wait(Deadline::NEVER, || false, || admit::admit(pool)),
                    f,
                    wrap,
                )
            }
        })
    }

    fn ask_handler<F, R>(&self, f: F, wrap: impl Wrap<F, R>) -> Result<R, Rejected<F>> {
        let (mut unused, mut output) = (Some(f), None);
        overflow::ask_handler(self, || {
            let (task, made) = wrap(
                unused.take().expect("a task is taken once"),
                self.scheduler(),
            );
            output = Some(made);
            task
        });
        match unused {
            Some(f) => self.act_on(Err(RejectReason::Full), f, wrap),
            None => Ok(output.expect("wrapping does not panic")),
        }
    }
}
