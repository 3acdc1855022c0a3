//! The values that a pool is set with.

use std::fmt;
use std::time::Duration;

/// The `queue_capacity` or `timer_capacity` that is never reached.
pub const UNBOUNDED: usize = usize::MAX;

/// The largest size or bounded capacity: the worker count has 29 bits.
pub const MAX_COUNT: usize = (1 << 29) - 1;

/// Programs size tables by the number of workers' indexes, so a greater `max_size` counts as this.
pub const MOST_INDEXES: usize = 0xffff;

/// On a smaller stack the pool's own frames can overflow, which aborts the process.
pub const MIN_STACK_SIZE: usize = 64 * 1024;

/// The fields of `millpond::Config`, which documents them.
#[derive(Clone, Debug)]
pub struct Settings {
    pub core_size: usize,
    pub max_size: usize,
    pub queue_capacity: usize,
    pub keep_alive: Duration,
    pub rejection: Rejection,
    pub growth: Growth,
    pub allow_core_timeout: bool,
    pub prestart: bool,
    pub name: String,
    pub stack_size: Option<usize>,
    pub queue_timeout: Option<Duration>,
    pub timing: bool,
    pub timer_capacity: usize,
    pub slow_task: Option<Duration>,
}

impl Settings {
    /// The stack size to start a worker with.
    pub fn worker_stack_size(&self) -> Option<usize> {
        self.stack_size.map(|bytes| bytes.max(MIN_STACK_SIZE))
    }

    /// The defaults of everything but the sizes.
    pub fn with_sizes(core_size: usize, max_size: usize) -> Self {
        Self {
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

/// Fills in whichever of the core and maximum sizes was not given.
pub fn sizes_for_cpus(core: Option<usize>, max: Option<usize>, cpus: usize) -> (usize, usize) {
    let core = core.unwrap_or(cpus.min(max.unwrap_or(cpus)));
    (core, max.unwrap_or(core.max(1)))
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
