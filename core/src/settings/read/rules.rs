//! Which settings are refused, and which deserve a warning.

use super::error::ConfigError;
use super::key::Key;
use super::value::{NEEDS_A_WORKER, capacity_too_large, too_large};
use crate::settings::{Growth, MAX_COUNT, MIN_STACK_SIZE, Rejection, Settings, UNBOUNDED};

/// Linux allows 65,530 memory mappings by default. A thread takes four, and the program some too.
const NEAR_THREAD_LIMIT: usize = 15_000;
const THREAD_LIMIT_MEND: &str = "on Linux, starting a thread aborts a process that has about \
    16,000; lower max_size, or raise the system's vm.max_map_count";

/// Keys whose values do not work, alone or together, and what to do about it.
pub struct Finding {
    keys: &'static [Key],
    mend: String,
}

impl Finding {
    fn new(keys: &'static [Key], mend: impl Into<String>) -> Finding {
        Finding {
            keys,
            mend: mend.into(),
        }
    }

    pub fn max_below_core() -> Finding {
        Finding::new(
            &[Key::MaxSize, Key::CoreSize],
            "max_size counts the core workers too; raise max_size or lower core_size",
        )
    }

    pub fn keys(&self) -> &[Key] {
        self.keys
    }

    /// The message, with each key and its value written by `quote`.
    pub fn describe(&self, quote: impl Fn(Key) -> String) -> String {
        let keys: Vec<String> = self.keys.iter().copied().map(quote).collect();
        format!("{}: {}", keys.join(" with "), self.mend)
    }
}

impl Settings {
    /// Checks that a pool can run with these settings.
    pub fn validate(&self) -> Result<(), ConfigError> {
        ConfigError::any(
            faults(self)
                .iter()
                .map(|fault| ConfigError::new(self.describe(fault))),
        )
    }

    pub fn describe(&self, finding: &Finding) -> String {
        finding.describe(|key| format!("{} = {}", key.name(), key.show(self)))
    }
}

pub fn faults(settings: &Settings) -> Vec<Finding> {
    let mut faults = Vec::from_iter(size_fault(settings));
    for (key, capacity) in [
        (&[Key::QueueCapacity], settings.queue_capacity),
        (&[Key::TimerCapacity], settings.timer_capacity),
    ] {
        if capacity > MAX_COUNT && capacity != UNBOUNDED {
            faults.push(Finding::new(key, capacity_too_large()));
        }
    }
    if settings.allow_core_timeout && settings.keep_alive.is_zero() {
        faults.push(Finding::new(
            &[Key::AllowCoreTimeout, Key::KeepAlive],
            "every worker would retire the moment it is idle; raise keep_alive or turn allow_core_timeout off",
        ));
    }
    if settings.rejection == Rejection::DiscardOldest && settings.queue_capacity == 0 {
        faults.push(Finding::new(
            &[Key::Rejection, Key::QueueCapacity],
            "there is never a queued task to discard; raise queue_capacity or use \"discard\"",
        ));
    }
    if settings.name.is_empty() || settings.name.contains('\0') {
        faults.push(Finding::new(
            &[Key::Name],
            "that cannot name a thread; write at least one character, and no NUL",
        ));
    }
    if settings.stack_size > Some(isize::MAX as usize) {
        faults.push(Finding::new(
            &[Key::StackSize],
            "no stack can be that large; write a size such as \"8MiB\"",
        ));
    }
    faults
}

fn size_fault(settings: &Settings) -> Option<Finding> {
    if settings.core_size > MAX_COUNT {
        Some(Finding::new(&[Key::CoreSize], too_large()))
    } else if settings.max_size > MAX_COUNT {
        Some(Finding::new(&[Key::MaxSize], too_large()))
    } else if settings.max_size == 0 {
        Some(Finding::new(&[Key::MaxSize], NEEDS_A_WORKER))
    } else {
        (settings.max_size < settings.core_size).then(Finding::max_below_core)
    }
}

pub fn warnings(settings: &Settings) -> Vec<Finding> {
    let mut warnings = Vec::new();
    // Even with a core size of 0, queued tasks get one worker.
    if settings.queue_capacity == UNBOUNDED
        && settings.growth == Growth::QueueFirst
        && settings.max_size > settings.core_size.max(1)
    {
        warnings.push(Finding::new(
            &[Key::QueueCapacity, Key::MaxSize],
            "the queue is never full, so tasks never grow the pool past core_size; \
             bound the queue or set growth = \"eager\"",
        ));
    }
    if settings
        .queue_timeout
        .is_some_and(|timeout| timeout.is_zero())
    {
        warnings.push(Finding::new(
            &[Key::QueueTimeout],
            "a task that waits at all expires unrun; write \"off\" for no limit",
        ));
    }
    if settings.slow_task.is_some_and(|limit| limit.is_zero()) {
        warnings.push(Finding::new(
            &[Key::SlowTask],
            "any task may be reported as slow; write \"off\" to report none",
        ));
    }
    if settings.max_size >= NEAR_THREAD_LIMIT {
        warnings.push(Finding::new(&[Key::MaxSize], THREAD_LIMIT_MEND));
    }
    if settings.worker_stack_size() != settings.stack_size {
        warnings.push(Finding::new(
            &[Key::StackSize],
            format!(
                "that is too small for a worker, so it is raised to {}KiB; \
                 write a size with its unit, such as \"512KiB\"",
                MIN_STACK_SIZE / 1024
            ),
        ));
    }
    warnings
}

/// A warning if pools near the limit on threads together, though none does alone.
pub fn total_size_warning<'a>(pools: impl Iterator<Item = &'a Settings>) -> Option<String> {
    let mut total = 0_usize;
    for pool in pools {
        if pool.max_size >= NEAR_THREAD_LIMIT {
            return None;
        }
        total = total.saturating_add(pool.max_size);
    }
    (total >= NEAR_THREAD_LIMIT)
        .then(|| format!("max_size adds up to {total} over the named pools: {THREAD_LIMIT_MEND}"))
}
