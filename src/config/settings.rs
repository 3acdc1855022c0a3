//! The settings themselves, and their defaults.

use std::fmt;
use std::thread;
use std::time::Duration;

use super::affinity;
use super::cgroup::{self, whole_cpus};

/// The [`Config::queue_capacity`] or [`Config::timer_capacity`] that is never reached.
pub const UNBOUNDED: usize = usize::MAX;

/// The largest size or bounded capacity: the worker count has 29 bits.
pub(crate) const MAX_COUNT: usize = (1 << 29) - 1;

/// On a smaller stack the pool's own frames can overflow, which aborts the process.
pub(super) const MIN_STACK_SIZE: usize = 64 * 1024;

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
    /// How many delayed tasks may wait for their time: [`UNBOUNDED`] is no limit. One more is
    /// refused, whatever `rejection` says. Default: 1,048,576.
    pub timer_capacity: usize,
    /// How long a task may run before it is counted and reported as slow. It is not interrupted.
    /// Default: no task is.
    pub slow_task: Option<Duration>,
}

impl Config {
    /// The stack size to start a worker with.
    pub(crate) fn worker_stack_size(&self) -> Option<usize> {
        self.stack_size.map(|bytes| bytes.max(MIN_STACK_SIZE))
    }

    /// The defaults of everything but the sizes.
    pub(super) fn with_sizes(core_size: usize, max_size: usize) -> Config {
        Config {
            core_size,
            max_size,
            queue_capacity: 1024,
            keep_alive: Duration::from_secs(60),
            rejection: Rejection::default(),
            growth: Growth::default(),
            allow_core_timeout: false,
            prestart: false,
            name: "millpond".to_owned(),
            stack_size: None,
            queue_timeout: None,
            timing: false,
            timer_capacity: 1 << 20,
            slow_task: None,
        }
    }
}

impl Default for Config {
    fn default() -> Config {
        let (core_size, max_size) = default_sizes(None, None);
        Config::with_sizes(core_size, max_size)
    }
}

/// What happens to a task when every worker is busy and the queue is full.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Rejection {
    /// Return an error that hands the closure back.
    #[default]
    Abort,
    /// Run the task on the submitting thread.
    CallerRuns,
    /// Drop the task.
    Discard,
    /// Drop the oldest queued task and queue this one.
    DiscardOldest,
    /// Wait for room.
    Block,
}

/// Writes the policy as `pool.toml` spells it, such as `caller-runs`.
impl fmt::Display for Rejection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Rejection::Abort => "abort",
            Rejection::CallerRuns => "caller-runs",
            Rejection::Discard => "discard",
            Rejection::DiscardOldest => "discard-oldest",
            Rejection::Block => "block",
        })
    }
}

/// When a pool starts another worker.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Growth {
    /// Grow to `core_size`, then fill the queue, and only then grow to `max_size`, as Java does.
    #[default]
    QueueFirst,
    /// Use an idle worker, else grow to `max_size`, and only then queue.
    Eager,
    /// Find the size between `core_size` and `max_size` by measuring: add workers while that
    /// finishes more work a second, and shed those that add nothing. A full queue alone does not
    /// grow the pool.
    Adaptive,
}

/// Writes the order as `pool.toml` spells it, such as `queue-first`.
impl fmt::Display for Growth {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Growth::QueueFirst => "queue-first",
            Growth::Eager => "eager",
            Growth::Adaptive => "adaptive",
        })
    }
}

/// The CPUs this thread may use now, given its affinity and its container's quota.
pub(crate) fn usable_cpus() -> usize {
    if crate::sync::MODELLED {
        return 2;
    }
    match affinity::count() {
        Some(cpus) => cgroup::cpu_quota().map_or(cpus, |quota| whole_cpus(quota).min(cpus)),
        None => thread::available_parallelism().map_or(1, usize::from),
    }
}

/// Fills in whichever of the core and maximum sizes was not given.
pub(crate) fn default_sizes(core: Option<usize>, max: Option<usize>) -> (usize, usize) {
    // Counting the CPUs reads files, and only a missing core size needs it.
    sizes_for_cpus(core, max, core.unwrap_or_else(usable_cpus))
}

pub(super) fn sizes_for_cpus(
    core: Option<usize>,
    max: Option<usize>,
    cpus: usize,
) -> (usize, usize) {
    let core = core.unwrap_or(cpus.min(max.unwrap_or(cpus)));
    (core, max.unwrap_or(core.max(1)))
}
