//! The pool's handle, and its life cycle.

use std::fmt;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;
use std::time::Duration;

use millpond_core::global;
use millpond_core::registry::{Hooks, RunState};
use millpond_core::scheduler::{Scheduler, growth, shutdown};
use millpond_core::sync::Deadline;
use millpond_core::task::Frame;
use millpond_core::worker::Worker;

use crate::config::{Config, ConfigError, Presets};
use crate::pool::ending::{self, Handle, Unfinished};
use crate::pool::extension::Extension;
use crate::pool::pool_ref::PoolRef;
use crate::pool::stats::Stats;
use crate::tasks::task::Task;

pub(crate) use crate::pool::ending::RejectionHandler;

/// A bounded, elastic, work-stealing thread pool.
///
/// Clones are handles to the same pool. Dropping the last one is [`close`](Self::close): it waits
/// for the tasks. It does not wait after an explicit shutdown, during a panic, or on one of the
/// pool's own workers. On Windows, once the workers have stopped, it gives their threads at most a
/// second to exit.
///
/// If tasks still hold clones when the pool that you built is dropped, the program waits for them
/// instead as `main` returns. Running and queued tasks then finish, with their follow-ups, and so
/// do delayed ones that are due within five seconds. Later ones expire. So a program with an
/// endless task must call [`shutdown`](Self::shutdown) first.
///
/// ```
/// use millpond::{Pool, Rejection};
///
/// let pool = Pool::builder().core_size(2).max_size(8).rejection(Rejection::Block).build()?;
/// let answer = pool.submit(|| 6 * 7)?;
/// assert_eq!(answer.join()?, 42);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Pool(Arc<Handle>);

impl Clone for Pool {
    #[inline]
    fn clone(&self) -> Self {
        Self(self.0.shared().clone())
    }
}

// No panic leaves a pool half changed, and its hooks must already bear being called after one.
impl UnwindSafe for Pool {}
impl RefUnwindSafe for Pool {}

impl Pool {
    /// `config` must be valid.
    pub(crate) fn new(
        (config, presets): (Config, Option<Presets>),
        hooks: Hooks,
        rejection_handler: Option<RejectionHandler>,
    ) -> Self {
        let build = |handler| {
            let pool = global::new_pool(config.into_settings(), hooks);
            pool.extension(|| Extension::new(presets, handler));
            pool
        };
        let pool = Self(Handle::original(rejection_handler, build));
        growth::prestart_if_configured(pool.scheduler());
        pool
    }

    /// In a task or a fork, the pool that it belongs to. Elsewhere, `None`.
    ///
    /// Use it to submit follow-ups. Unlike a clone that the task has captured, this handle and its
    /// clones do not keep the pool open. So dropping the pool waits for the task, and the handle
    /// works meanwhile. Once the last task has ended, it refuses new ones.
    ///
    /// ```
    /// use millpond::Pool;
    ///
    /// let pool = Pool::builder().build()?;
    /// let (send, results) = std::sync::mpsc::channel();
    /// pool.execute(move || {
    ///     let pool = Pool::current().unwrap();
    ///     pool.execute(move || send.send("follow-up").unwrap()).unwrap();
    /// })?;
    /// drop(pool);
    /// assert_eq!(results.try_recv()?, "follow-up");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn current() -> Option<Pool> {
        let returned = || Scheduler::find(Frame::current_returned_by()?);
        let guest = Worker::with_current_pool(|pool| pool.map(Handle::guest));
        guest
            .or_else(|| returned().as_ref().map(Handle::guest))
            .map(Self)
    }

    #[inline]
    pub(crate) fn scheduler(&self) -> &Arc<Scheduler> {
        self.0.scheduler()
    }

    pub(crate) fn handle(&self) -> &Arc<Handle> {
        &self.0
    }

    pub(crate) fn rejection_handler(&self) -> Option<&RejectionHandler> {
        self.0.rejection_handler()
    }

    pub(crate) fn downgrade(&self) -> PoolRef {
        PoolRef::new(self.scheduler().clone())
    }

    /// Where the pool is in its life.
    pub fn state(&self) -> RunState {
        self.scheduler().state()
    }

    /// Starts workers up to `core_size` without waiting for tasks, and returns how many it started.
    pub fn prestart_core_threads(&self) -> usize {
        growth::prestart(self.scheduler())
    }

    /// Waits until no task is unfinished. By then the tasks' hooks have run, their handles are
    /// resolved and [`stats`](Self::stats) counts them.
    ///
    /// On one of the pool's own workers it returns at once.
    pub fn wait_idle(&self) {
        shutdown::wait_idle(self.scheduler());
    }

    /// Refuses new tasks from now on. Those already accepted still run, delayed ones at their
    /// time. Periodic tasks end. Does not wait.
    pub fn shutdown(&self) {
        Extension::of(self.scheduler()).release_exit();
        shutdown::shutdown(self.scheduler());
    }

    /// Refuses new tasks, and hands back those that have not started: first those on the workers'
    /// deques, then those in the shared queue, each oldest first, then those that wait with a
    /// priority or a key, and last the delayed ones. Periodic tasks just end. Does not wait.
    ///
    /// A returned task runs its forks on the thread that runs it.
    ///
    /// Running tasks go on, and see [`is_cancelled`](crate::is_cancelled) turn true. Dropping a
    /// returned [`Task`] cancels it.
    pub fn shutdown_now(&self) -> Vec<Task> {
        Extension::of(self.scheduler()).release_exit();
        let entries = shutdown::shutdown_now(self.scheduler());
        entries
            .into_iter()
            .map(|entry| Task::new(entry, self.scheduler().id()))
            .collect()
    }

    /// Waits up to `timeout` for the pool to terminate after a shutdown. Returns `true` once every
    /// worker thread has exited, thread-local destructors included.
    ///
    /// On one of the pool's own workers it returns `false` at once.
    pub fn await_termination(&self, timeout: Duration) -> bool {
        shutdown::await_termination(self.scheduler(), Deadline::after(timeout))
    }

    /// Waits for all tasks, including those they submit meanwhile, then shuts down and waits for
    /// termination. Call [`shutdown`](Self::shutdown) first to refuse such follow-up tasks. Periodic
    /// tasks go on until the other tasks have finished, and then end for good: a run that is under
    /// way at that moment may still submit tasks, but cannot start a periodic one.
    ///
    /// On one of the pool's own workers it only shuts down.
    pub fn close(&self) {
        shutdown::close(&[self.scheduler()], Deadline::NEVER);
    }

    /// Does what [`close`](Self::close) does for up to `limit`, and then
    /// [`shutdown_now`](Self::shutdown_now). Follow-ups and retries are accepted until then.
    ///
    /// On one of the pool's own workers it only shuts down, and counts that worker as running.
    ///
    /// # Errors
    ///
    /// If work was left at the limit.
    ///
    /// # Examples
    ///
    /// ```
    /// use std::time::Duration;
    ///
    /// let pool = millpond::Pool::builder().build()?;
    /// pool.task().name("report").delay(Duration::from_secs(3600)).execute(|| ())?;
    /// if let Err(unfinished) = pool.close_within(Duration::from_millis(10)) {
    ///     assert_eq!(unfinished.running(), 0);
    ///     assert_eq!(unfinished.into_unstarted()[0].name(), Some("report"));
    /// }
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn close_within(&self, limit: Duration) -> Result<(), Unfinished> {
        ending::close_within(&[self], limit)
    }

    /// A copy of the settings in force.
    pub fn config(&self) -> Config {
        Config::of(self.scheduler().settings())
    }

    /// Changes any settings of the running pool, all at once.
    ///
    /// - Raising `core_size` starts workers for queued tasks. Lowering it lets the extra workers
    ///   retire after `keep_alive`.
    /// - Lowering `max_size` retires idle workers at once, and busy ones as each finishes.
    /// - Lowering `queue_capacity` evicts nothing. New room wakes waiting submitters.
    /// - `name` and `stack_size` reach new threads only.
    ///
    /// Concurrent calls take turns, so `edit` must not itself reconfigure this pool.
    ///
    /// # Errors
    ///
    /// If the edited settings are invalid. Nothing changes then.
    ///
    /// # Examples
    ///
    /// ```
    /// let pool = millpond::Pool::builder().core_size(2).build()?;
    /// pool.reconfigure(|config| {
    ///     config.core_size = 8;
    ///     config.max_size = 16;
    /// })?;
    /// assert!(pool.reconfigure(|config| config.max_size = 4).is_err());
    /// assert_eq!(pool.config().max_size, 16);
    /// # Ok::<(), millpond::ConfigError>(())
    /// ```
    pub fn reconfigure(&self, edit: impl FnOnce(&mut Config)) -> Result<(), ConfigError> {
        self.downgrade().reconfigure(edit)?;
        self.config().report_warnings();
        Ok(())
    }

    /// The pool's sizes and counters. Takes time in proportion to the number of workers.
    pub fn stats(&self) -> Stats {
        Stats::of(self.scheduler())
    }
}

impl fmt::Debug for Pool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.downgrade().fmt(f)
    }
}
