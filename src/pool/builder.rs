//! Building a pool in code.

use std::any::Any;
use std::collections::BTreeSet;
use std::time::Duration;
use std::{fmt, io};

use millpond_core::registry::{Hooks, TaskInfo, WorkerDump, WorkerThread};
use millpond_core::sync::thread::JoinHandle;

use crate::config::{Config, ConfigError, Growth, Key, Presets, Rejection, default_sizes};
use crate::pool::{Pool, RejectionHandler};
use crate::tasks::task::Overflow;

/// Builds a [`Pool`] from settings and hooks. Start from [`Pool::builder`], or from a [`Config`]
/// to add hooks to the settings of a file.
///
/// Under [`Pool::watch`], what a setter gave holds for as long as the file leaves its key out.
///
/// A hook that panics is counted and given to [`on_panic`](Self::on_panic), and the pool goes on.
///
/// ```
/// use millpond::{Growth, Pool};
/// use std::time::Duration;
///
/// let pool = Pool::builder()
///     .name("io")
///     .core_size(2)
///     .max_size(64)
///     .growth(Growth::Eager)
///     .keep_alive(Duration::from_secs(30))
///     .on_panic(|_| eprintln!("a task panicked"))
///     .build()?;
/// # Ok::<(), millpond::ConfigError>(())
/// ```
#[derive(Default)]
#[must_use]
pub struct Builder {
    config: Config,
    /// A size that is not given follows the other.
    core_size: Option<usize>,
    max_size: Option<usize>,
    /// The keys that a setter gave, unlike those that came with a `Config`.
    set_in_code: BTreeSet<Key>,
    hooks: Hooks,
    rejection_handler: Option<RejectionHandler>,
}

impl Pool {
    /// A builder with the default settings. It reads no file and no environment variable.
    pub fn builder() -> Builder {
        Builder::default()
    }
}

impl From<Config> for Builder {
    fn from(config: Config) -> Self {
        Self {
            core_size: Some(config.core_size),
            max_size: Some(config.max_size),
            config,
            ..Self::default()
        }
    }
}

impl Builder {
    /// Sets [`Config::core_size`]. The default is the usable CPUs, or `max_size` if that is lower.
    pub fn core_size(mut self, workers: usize) -> Self {
        self.core_size = Some(workers);
        self.note(Key::CoreSize)
    }

    /// Sets [`Config::max_size`]. The default is `core_size`, and at least 1.
    pub fn max_size(mut self, workers: usize) -> Self {
        self.max_size = Some(workers);
        self.note(Key::MaxSize)
    }

    /// Sets [`Config::queue_capacity`].
    pub fn queue_capacity(mut self, tasks: usize) -> Self {
        self.config.queue_capacity = tasks;
        self.note(Key::QueueCapacity)
    }

    /// Sets [`Config::keep_alive`].
    pub fn keep_alive(mut self, idle_time: Duration) -> Self {
        self.config.keep_alive = idle_time;
        self.note(Key::KeepAlive)
    }

    /// Sets [`Config::rejection`].
    pub fn rejection(mut self, policy: Rejection) -> Self {
        self.config.rejection = policy;
        self.note(Key::Rejection)
    }

    /// Sets [`Config::growth`].
    pub fn growth(mut self, growth: Growth) -> Self {
        self.config.growth = growth;
        self.note(Key::Growth)
    }

    /// Sets [`Config::allow_core_timeout`].
    pub fn allow_core_timeout(mut self, allow: bool) -> Self {
        self.config.allow_core_timeout = allow;
        self.note(Key::AllowCoreTimeout)
    }

    /// Sets [`Config::prestart`].
    pub fn prestart(mut self, prestart: bool) -> Self {
        self.config.prestart = prestart;
        self.note(Key::Prestart)
    }

    /// Sets [`Config::name`].
    pub fn name(mut self, name: impl Into<String>) -> Self {
        self.config.name = name.into();
        self.note(Key::Name)
    }

    /// Sets [`Config::stack_size`].
    pub fn stack_size(mut self, bytes: usize) -> Self {
        self.config.stack_size = Some(bytes);
        self.note(Key::StackSize)
    }

    /// Sets [`Config::queue_timeout`].
    pub fn queue_timeout(mut self, longest_wait: Duration) -> Self {
        self.config.queue_timeout = Some(longest_wait);
        self.note(Key::QueueTimeout)
    }

    /// Sets [`Config::timing`].
    pub fn timing(mut self, timing: bool) -> Self {
        self.config.timing = timing;
        self.note(Key::Timing)
    }

    /// Sets [`Config::timer_capacity`].
    pub fn timer_capacity(mut self, tasks: usize) -> Self {
        self.config.timer_capacity = tasks;
        self.note(Key::TimerCapacity)
    }

    /// Sets [`Config::slow_task`].
    pub fn slow_task(mut self, running_time: Duration) -> Self {
        self.config.slow_task = Some(running_time);
        self.note(Key::SlowTask)
    }

    /// Replaces the rejection policy: when the pool is full, `handler` runs on the submitter and
    /// takes the task or leaves it refused.
    ///
    /// ```
    /// let spare = millpond::Pool::builder().name("spare").build()?;
    /// let pool = millpond::Pool::builder()
    ///     .rejection_handler(move |overflow, _| {
    ///         let task = overflow.take();
    ///         // If the spare pool is full too, dropping the task cancels it.
    ///         let _ = spare.execute(|| task.run());
    ///     })
    ///     .build()?;
    /// # Ok::<(), millpond::ConfigError>(())
    /// ```
    pub fn rejection_handler(
        mut self,
        handler: impl Fn(Overflow<'_>, &Pool) + Send + Sync + 'static,
    ) -> Self {
        self.rejection_handler = Some(Box::new(handler));
        self
    }

    /// Starts the pool's threads, each of which must call [`WorkerThread::run`].
    ///
    /// The factory runs on whichever thread makes the pool grow. It should return promptly: the
    /// worker begins only then, and while the pool has no worker, other submitters wait too.
    ///
    /// ```
    /// let pool = millpond::Pool::builder()
    ///     .thread_factory(|worker| {
    ///         std::thread::Builder::new().name(worker.name().to_uppercase()).spawn(|| worker.run())
    ///     })
    ///     .build()?;
    /// let name = pool.install(|| std::thread::current().name().map(String::from));
    /// assert_eq!(name.as_deref(), Some("MILLPOND-1"));
    /// # Ok::<(), millpond::ConfigError>(())
    /// ```
    pub fn thread_factory(
        mut self,
        factory: impl Fn(WorkerThread) -> io::Result<JoinHandle<()>> + Send + Sync + 'static,
    ) -> Self {
        self.hooks.thread_factory = Some(Box::new(factory));
        self
    }

    /// Runs on each worker's thread before its first task. The pool is already counting on that
    /// worker, so `hook` must not wait for the pool's tasks or forks.
    pub fn on_thread_start(mut self, hook: impl Fn() + Send + Sync + 'static) -> Self {
        self.hooks.on_thread_start = Some(Box::new(hook));
        self
    }

    /// Runs on each worker's thread after it has retired.
    pub fn on_thread_stop(mut self, hook: impl Fn() + Send + Sync + 'static) -> Self {
        self.hooks.on_thread_stop = Some(Box::new(hook));
        self
    }

    /// Runs on the worker before each task. Forks, and tasks run by [`Rejection::CallerRuns`] or
    /// [`Task::run`](crate::Task::run), get no hooks.
    pub fn before_task(mut self, hook: impl Fn(&TaskInfo<'_>) + Send + Sync + 'static) -> Self {
        self.hooks.before_task = Some(Box::new(hook));
        self
    }

    /// Runs on the worker after each task, panicked or not, and before its handle resolves.
    pub fn after_task(mut self, hook: impl Fn(&TaskInfo<'_>) + Send + Sync + 'static) -> Self {
        self.hooks.after_task = Some(Box::new(hook));
        self
    }

    /// Is shown each panic of a task, a hook or a destructor, whether or not a handle sees it too.
    /// That of a fork or a map's item resumes in the caller instead, and comes here only if the map
    /// is dropped first. That of an executor's waker is caught and dropped.
    pub fn on_panic(mut self, hook: impl Fn(&(dyn Any + Send)) + Send + Sync + 'static) -> Self {
        self.hooks.on_panic = Some(Box::new(hook));
        self
    }

    /// Is shown each task that has run for [`slow_task`](Config::slow_task), once, while it still
    /// runs. It runs on the pool's monitor thread, whose timers wait for it, so keep it short.
    ///
    /// ```
    /// let pool = millpond::Pool::builder()
    ///     .slow_task(std::time::Duration::from_secs(30))
    ///     .on_slow_task(|worker| eprintln!("slow task: {worker}"))
    ///     .build()?;
    /// # Ok::<(), millpond::ConfigError>(())
    /// ```
    pub fn on_slow_task(mut self, hook: impl Fn(&WorkerDump) + Send + Sync + 'static) -> Self {
        self.hooks.on_slow_task = Some(Box::new(hook));
        self
    }

    /// Runs once, when a pool that is shut down has no worker left.
    pub fn on_terminated(mut self, hook: impl Fn() + Send + Sync + 'static) -> Self {
        self.hooks.on_terminated = Some(Box::new(hook));
        self
    }

    /// Builds the pool. It has no threads yet, unless [`prestart`](Self::prestart) is set.
    ///
    /// With feature `tracing`, each doubtful setting is a warning event.
    ///
    /// # Errors
    ///
    /// If the settings are invalid, such as a `max_size` below `core_size`.
    pub fn build(self) -> Result<Pool, ConfigError> {
        let config = self.settings();
        self.build_as(config)
    }

    /// What the setters gave.
    pub(crate) fn presets(&self) -> Presets {
        Presets::new(self.set_in_code.clone(), self.settings().into_settings())
    }

    /// Builds the pool with `config`, which is what a file comes to over the presets.
    pub(crate) fn build_as(self, config: Config) -> Result<Pool, ConfigError> {
        config.validate()?;
        config.report_warnings();
        let presets = self.presets();
        Ok(Pool::new(
            (config, Some(presets)),
            self.hooks,
            self.rejection_handler,
        ))
    }

    fn note(mut self, key: Key) -> Self {
        self.set_in_code.insert(key);
        self
    }

    fn settings(&self) -> Config {
        let mut config = self.config.clone();
        (config.core_size, config.max_size) = default_sizes(self.core_size, self.max_size);
        config
    }
}

impl fmt::Debug for Builder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder")
            .field("config", &self.settings())
            .finish_non_exhaustive()
    }
}
