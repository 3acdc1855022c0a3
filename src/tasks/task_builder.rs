//! Choosing a task's options.

use std::borrow::Cow;
use std::fmt;
use std::hash::Hash;
use std::time::{Duration, Instant};

use millpond_core::scheduler::Scheduler;
use millpond_core::submit::Request;
use millpond_core::sync::Time;
use millpond_core::task::{Options, Priority, QueueRef, Unshared};

use crate::pool::Pool;
use crate::tasks::graph::{After, Dependency};
use crate::tasks::handle::TaskHandle;
use crate::tasks::periodic::{self, Periodic, Repeat};
use crate::tasks::retry;
use crate::tasks::submission::{Pending, Wrap, keep_handle, with_options};
use crate::tasks::task::Rejected;

/// One task's options, from [`Pool::task`]. They all combine.
///
/// ```
/// use millpond::{Pool, Priority};
/// use std::time::{Duration, Instant};
///
/// let pool = Pool::builder().build()?;
/// let balance = pool
///     .task()
///     .name("balance")
///     .priority(Priority::High)
///     .key("account 7")
///     .deadline(Instant::now() + Duration::from_secs(60))
///     .submit(|| 42)?;
/// assert_eq!(balance.join()?, 42);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
#[must_use = "nothing happens until it is given a closure"]
pub struct TaskBuilder<'a> {
    pool: &'a Pool,
    options: Options,
    delay: Option<Duration>,
}

impl Pool {
    /// Starts a task that has a name, a priority, a key, a delay or a deadline, or that is retried
    /// or repeats.
    #[inline]
    pub fn task(&self) -> TaskBuilder<'_> {
        TaskBuilder {
            pool: self,
            options: Options::default(),
            delay: None,
        }
    }
}

impl<'a> TaskBuilder<'a> {
    /// Names the task, for [`Pool::dump`], [`on_slow_task`](crate::Builder::on_slow_task),
    /// [`Task::name`](crate::Task::name) and
    /// [`TaskInfo::name`](crate::TaskInfo::name).
    #[inline]
    pub fn name(mut self, name: impl Into<Cow<'static, str>>) -> Self {
        self.options.name = Some(name.into());
        self
    }

    /// A free worker takes the highest priority that waits, oldest first. After 16 tasks in a row
    /// were taken ahead of a waiting lower one, that one goes next.
    ///
    /// Each priority has `queue_capacity` places of its own, so a flood of one never makes the pool
    /// full for another. A running task is never interrupted.
    #[inline]
    pub fn priority(mut self, priority: Priority) -> Self {
        self.options.priority = priority;
        self
    }

    /// Tasks with equal keys run one at a time, in the order accepted, and each sees the writes of
    /// the one before. One that waits for its turn has a place in the queue, and no worker.
    /// It lends its priority to those ahead of it. One key may queue `queue_capacity` tasks, and the
    /// others still have three quarters of that many places.
    ///
    /// A task that joins a later task of its own key panics, since that could never start.
    ///
    /// Keys are compared by a 64-bit hash, in which equal integers are one key whatever their
    /// types, also inside tuples and structs. An array, slice or `Vec` of integers is hashed without
    /// signs, so keep to one element type if an element may have its top bit set.
    ///
    /// Nothing runs such a task out of turn. If the pool is full, `CallerRuns` waits as `Block`
    /// does, a worker of this pool queues the task past the bound, and a
    /// [`rejection_handler`](crate::Builder::rejection_handler) is not asked: the task is refused.
    pub fn key(mut self, key: impl Hash) -> Self {
        self.options.key = Some(crate::tasks::key::hash(key));
        self
    }

    /// The task starts no sooner than `delay` after it is submitted.
    ///
    /// Until then it has one of [`timer_capacity`](crate::Config::timer_capacity) places. If none is
    /// free, every way to submit gives [`Full`](crate::RejectReason::Full) at once. Once it is due
    /// it waits its turn, and is never rejected.
    ///
    /// It is accepted work: [`Pool::wait_idle`], [`Pool::close`] and dropping the pool wait for it.
    /// The wait as `main` returns, for a pool that tasks keep open, covers only five seconds.
    pub fn delay(mut self, delay: Duration) -> Self {
        self.delay = Some(delay);
        self
    }

    /// A task that has not started by `at` resolves then as [`Expired`](crate::TaskError::Expired),
    /// and gives its place back. In one that has, [`is_cancelled`](crate::is_cancelled) turns true.
    pub fn deadline(mut self, at: Instant) -> Self {
        self.options.deadline = Time::of(at);
        self
    }

    /// The task starts once the tasks in `on` have succeeded, and is given their results. See
    /// [`Pool::after`].
    ///
    /// It takes its turn under its [`key`](Self::key) when it is ready, and not before. A
    /// [`delay`](Self::delay) counts from now, so the task waits for whichever ends later.
    #[inline]
    pub fn after<D: Dependency>(self, on: D) -> After<'a, D> {
        After::new(self.pool, self.request(), self.options, on)
    }

    #[inline]
    fn request(&self) -> Request {
        Request {
            priority: self.options.priority,
            key: self.options.key,
            delay: self.delay,
            has_deadline: self.options.deadline != Time::NEVER,
            is_dependent: false,
        }
    }

    #[inline]
    fn pending<F, T, R>(
        self,
        f: F,
        keep: impl FnOnce(Unshared<T>, &Scheduler) -> (QueueRef, R),
    ) -> Pending<'a, F, impl Wrap<F, R>, R>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        let request = self.request();
        Pending::new(self.pool, request, f, with_options(self.options, keep))
    }

    /// As [`Pool::execute`].
    ///
    /// # Errors
    ///
    /// As for [`Pool::execute`].
    #[inline]
    pub fn execute<F>(self, f: F) -> Result<(), Rejected<F>>
    where
        F: FnOnce() + Send + 'static,
    {
        self.pending(f, |cell, _| (cell.detach(), ())).by_policy()
    }

    /// As [`Pool::submit`].
    ///
    /// # Errors
    ///
    /// As for [`Pool::submit`].
    pub fn submit<F, T>(self, f: F) -> Result<TaskHandle<T>, Rejected<F>>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        self.pending(f, keep_handle).by_policy()
    }

    /// As [`Pool::try_submit`].
    ///
    /// # Errors
    ///
    /// As for [`Pool::try_submit`].
    pub fn try_submit<F, T>(self, f: F) -> Result<TaskHandle<T>, Rejected<F>>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        self.pending(f, keep_handle).at_once()
    }

    /// As [`Pool::submit_timeout`].
    ///
    /// # Errors
    ///
    /// As for [`Pool::submit_timeout`].
    pub fn submit_timeout<F, T>(self, wait: Duration, f: F) -> Result<TaskHandle<T>, Rejected<F>>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        self.pending(f, keep_handle).within(wait)
    }

    /// As [`Pool::submit_async`].
    ///
    /// # Errors
    ///
    /// As for [`Pool::submit_async`].
    pub async fn submit_async<F, T>(self, f: F) -> Result<TaskHandle<T>, Rejected<F>>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        self.pending(f, keep_handle).when_there_is_room().await
    }

    /// Calls `f`, and while it gives an error, calls it again after each of `delays` in turn. The
    /// handle gives the last result.
    ///
    /// Between attempts the task has a `timer_capacity` place and no worker, and keeps its
    /// [`key`](Self::key)'s turn. Only the first attempt can be rejected or meet `queue_timeout`.
    /// Each attempt is one task to the hooks and the statistics.
    ///
    /// It ends early, with the last result, at [`TaskHandle::cancel`], when the next attempt would
    /// be past its [`deadline`](Self::deadline), or when that attempt is evicted or handed back. A
    /// panic ends it too. `delays` is read one item at a time, so it may be endless.
    ///
    /// # Errors
    ///
    /// As for [`Pool::submit`], and if `timer_capacity` is used up.
    ///
    /// # Examples
    ///
    /// ```
    /// let pool = millpond::Pool::builder().build()?;
    /// let doubling = (0..5).map(|n| std::time::Duration::from_millis(1 << n));
    /// let mut attempts = 0;
    /// let sent = pool.task().retry(doubling, move || {
    ///     attempts += 1;
    ///     if attempts < 3 { Err("busy") } else { Ok(attempts) }
    /// })?;
    /// assert_eq!(sent.join()?, Ok(3));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn retry<F, T, E>(
        self,
        delays: impl IntoIterator<Item = Duration, IntoIter: Send + 'static>,
        f: F,
    ) -> Result<TaskHandle<Result<T, E>>, Rejected<F>>
    where
        F: FnMut() -> Result<T, E> + Send + 'static,
        T: Send + 'static,
        E: Send + 'static,
    {
        retry::start(
            self.pool,
            self.request(),
            self.options,
            delays.into_iter(),
            f,
        )
    }

    /// Runs `f` again and again: first after the [`delay`](Self::delay), or else at once, and then
    /// at fixed steps of `period` from that time.
    ///
    /// Runs never overlap, and a time that is missed is skipped. A panic is reported like any
    /// task's, and the series goes on. It ends, and `f` is dropped, at [`Periodic::cancel`], at its
    /// [`deadline`](Self::deadline), or when the pool is shut down. Between runs it does not hold
    /// up [`Pool::wait_idle`].
    ///
    /// # Errors
    ///
    /// Gives `f` back if `period` is zero, `timer_capacity` is used up, the pool is shut down, or
    /// its monitor thread cannot be started.
    ///
    /// # Examples
    ///
    /// ```
    /// let pool = millpond::Pool::builder().build()?;
    /// let (tick, ticks) = std::sync::mpsc::channel();
    /// let period = std::time::Duration::from_millis(5);
    /// let series = pool.task().every(period, move || _ = tick.send(()))?;
    /// assert_eq!(ticks.iter().take(3).count(), 3);
    /// series.cancel();
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn every<F>(self, period: Duration, f: F) -> Result<Periodic, Rejected<F>>
    where
        F: FnMut() + Send + 'static,
    {
        self.repeat(Repeat::Every(period), f)
    }

    /// As [`every`](Self::every), but each run starts `pause` after the one before it has ended.
    ///
    /// # Errors
    ///
    /// As for [`every`](Self::every).
    ///
    /// # Examples
    ///
    /// ```
    /// let pool = millpond::Pool::builder().build()?;
    /// pool.task().repeat_after(std::time::Duration::from_secs(10), || println!("polling"))?;
    /// pool.close();
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn repeat_after<F>(self, pause: Duration, f: F) -> Result<Periodic, Rejected<F>>
    where
        F: FnMut() + Send + 'static,
    {
        self.repeat(Repeat::After(pause), f)
    }

    fn repeat<F>(self, repeat: Repeat, f: F) -> Result<Periodic, Rejected<F>>
    where
        F: FnMut() + Send + 'static,
    {
        let delay = self.delay.unwrap_or_default();
        periodic::start(self.pool.scheduler(), self.options, delay, repeat, f)
    }
}

impl fmt::Debug for TaskBuilder<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TaskBuilder")
            .field("name", &self.options.name)
            .field("priority", &self.options.priority)
            .field("delay", &self.delay)
            .finish_non_exhaustive()
    }
}
