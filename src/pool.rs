//! The pool's handle, and its life cycle.

use std::fmt;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;
use std::time::Duration;

use crate::config::{Config, ConfigError};
use crate::control::RunState;
use crate::monitor;
use crate::pool_ref::PoolRef;
use crate::sched::{Hooks, Scheduler, Threads, Worker, growth, reconfigure, shutdown};
use crate::stats::Stats;
use crate::sync::Deadline;
use crate::task::{Overflow, Task};

pub(crate) type RejectionHandler = Box<dyn Fn(Overflow<'_>, &Pool) + Send + Sync>;

/// A bounded, elastic, work-stealing thread pool.
///
/// Clones are handles to the same pool. Dropping the last one is [`close`](Self::close): it waits
/// for the tasks. It does not wait after an explicit shutdown, during a panic, or on one of the
/// pool's own workers. On Windows, once the workers have stopped, it gives their threads at most a
/// second to exit.
///
/// ```
/// use millpond::{Pool, Rejection};
///
/// let pool = Pool::builder().core_size(2).max_size(8).rejection(Rejection::Block).build()?;
/// let answer = pool.submit(|| 6 * 7)?;
/// assert_eq!(answer.join()?, 42);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct Pool(Arc<Owner>);

// No panic leaves a pool half changed, and its hooks must already bear being called after one.
impl UnwindSafe for Pool {}
impl RefUnwindSafe for Pool {}

/// Separate from `Scheduler`, which the workers keep alive, so that the last handle's drop is noticed.
struct Owner {
    scheduler: Arc<Scheduler>,
    rejection_handler: Option<RejectionHandler>,
}

impl Drop for Owner {
    fn drop(&mut self) {
        shutdown::on_last_drop(&self.scheduler);
    }
}

impl Pool {
    /// `config` must be valid.
    pub(crate) fn new(
        config: Config,
        hooks: Hooks,
        rejection_handler: Option<RejectionHandler>,
    ) -> Self {
        let threads = Threads {
            worker: Worker::main,
            monitor: monitor::main,
        };
        let scheduler = Scheduler::new(config, hooks, threads);
        growth::prestart_if_configured(&scheduler);
        Self(Arc::new(Owner {
            scheduler,
            rejection_handler,
        }))
    }

    #[inline]
    pub(crate) fn scheduler(&self) -> &Arc<Scheduler> {
        &self.0.scheduler
    }

    pub(crate) fn rejection_handler(&self) -> Option<&RejectionHandler> {
        self.0.rejection_handler.as_ref()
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
        shutdown::shutdown(self.scheduler());
    }

    /// Refuses new tasks, and hands back those that have not started: first those on the workers'
    /// deques, then those in the shared queue, each oldest first, then those that wait with a
    /// priority or a key, and last the delayed ones. Periodic tasks just end. Does not wait.
    ///
    /// Running tasks go on, and see [`is_cancelled`](crate::is_cancelled) turn true. Dropping a
    /// returned [`Task`] cancels it.
    pub fn shutdown_now(&self) -> Vec<Task> {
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
        shutdown::close(self.scheduler());
    }

    /// A copy of the settings in force.
    pub fn config(&self) -> Config {
        self.scheduler().config()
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
        reconfigure::reconfigure(self.scheduler(), edit)?;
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
