//! The settings themselves, and their defaults.

use std::time::Duration;

pub(crate) use millpond_core::os::usable_cpus;
use millpond_core::settings::read::error::ConfigError;
use millpond_core::settings::{Settings, sizes_for_cpus};

pub use millpond_core::settings::{Growth, Rejection, UNBOUNDED};

/// The settings of one pool. Each field is also a key of `pool.toml`.
///
/// It implements serde's `Deserialize`, so it can be a field of an application's own settings.
///
/// ```
/// use millpond::{Config, Rejection};
///
/// let mut config = Config::default();
/// config.core_size = 2;
/// config.max_size = 8;
/// config.rejection = Rejection::Block;
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Config {
    /// How many workers are kept while idle. Default: the usable CPUs.
    pub core_size: usize,
    /// The most workers there may be, the core ones included. Default: `core_size`.
    pub max_size: usize,
    /// How many tasks may wait: 0 is direct hand-off, [`UNBOUNDED`] no limit. Default: 1024.
    pub queue_capacity: usize,
    /// How long a worker above `core_size` stays idle before it retires. Default: 60 seconds.
    pub keep_alive: Duration,
    /// What happens to a task when the pool is full. Default: [`Rejection::Abort`].
    pub rejection: Rejection,
    /// When workers are started. Default: [`Growth::QueueFirst`].
    pub growth: Growth,
    /// Whether core workers also retire after `keep_alive`. Default: `false`.
    pub allow_core_timeout: bool,
    /// Whether core workers start with the pool, not with its first tasks. Default: `false`.
    pub prestart: bool,
    /// The pool's name. Its threads are named `<name>-<n>`. Default: `millpond`.
    pub name: String,
    /// The stack size of each worker, in bytes. A worker gets at least 64 KiB, whatever this says.
    /// Default: the standard library's.
    pub stack_size: Option<usize>,
    /// How long a task may wait before it expires unrun. Default: no limit.
    pub queue_timeout: Option<Duration>,
    /// Whether the statistics include how long tasks wait and run. Default: `false`.
    pub timing: bool,
    /// How many tasks may wait for their time, their dependencies or a retry: [`UNBOUNDED`] is no
    /// limit. One more is refused, whatever `rejection` says. Default: 1,048,576.
    pub timer_capacity: usize,
    /// How long a task may run before it is counted and reported as slow. It is not interrupted.
    /// Default: no task is.
    pub slow_task: Option<Duration>,
}

impl Config {
    pub(crate) fn of(settings: Settings) -> Config {
        Config {
            core_size: settings.core_size,
            max_size: settings.max_size,
            queue_capacity: settings.queue_capacity,
            keep_alive: settings.keep_alive,
            rejection: settings.rejection,
            growth: settings.growth,
            allow_core_timeout: settings.allow_core_timeout,
            prestart: settings.prestart,
            name: settings.name,
            stack_size: settings.stack_size,
            queue_timeout: settings.queue_timeout,
            timing: settings.timing,
            timer_capacity: settings.timer_capacity,
            slow_task: settings.slow_task,
        }
    }

    pub(crate) fn into_settings(self) -> Settings {
        Settings {
            core_size: self.core_size,
            max_size: self.max_size,
            queue_capacity: self.queue_capacity,
            keep_alive: self.keep_alive,
            rejection: self.rejection,
            growth: self.growth,
            allow_core_timeout: self.allow_core_timeout,
            prestart: self.prestart,
            name: self.name,
            stack_size: self.stack_size,
            queue_timeout: self.queue_timeout,
            timing: self.timing,
            timer_capacity: self.timer_capacity,
            slow_task: self.slow_task,
        }
    }

    /// Checks that a pool can run with these settings.
    pub(crate) fn validate(&self) -> Result<(), ConfigError> {
        self.clone().into_settings().validate()
    }

    /// Emits the warnings about these settings, for a pool that is about to use them.
    pub(crate) fn report_warnings(&self) {
        self.clone().into_settings().report_warnings();
    }
}

impl Default for Config {
    fn default() -> Config {
        let (core_size, max_size) = default_sizes(None, None);
        Config::of(Settings::with_sizes(core_size, max_size))
    }
}

/// Fills in whichever of the core and maximum sizes was not given.
pub(crate) fn default_sizes(core: Option<usize>, max: Option<usize>) -> (usize, usize) {
    // Counting the CPUs reads files, and only a missing core size needs it.
    sizes_for_cpus(core, max, core.unwrap_or_else(usable_cpus))
}
