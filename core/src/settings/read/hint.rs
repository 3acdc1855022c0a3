//! What to suggest for a key that is not ours. No hint is better than a wrong one.

use super::key::{Key, fold, spellings};

/// What Spring, Tomcat, dynamic-tp and others call our settings. These names are not accepted.
#[rustfmt::skip]
const SYNONYMS: [(Key, &[&str]); 8] = [
    (Key::CoreSize, &[
        "minSpareThreads", "minPoolSize", "minimumPoolSize", "core", "core_threads", "min_size",
        "min_threads", "min_workers",
    ]),
    (Key::QueueCapacity, &["maxQueueSize", "capacity", "queue_length", "queue_size"]),
    (Key::KeepAlive, &["maxIdleTime", "idle_timeout"]),
    (Key::Rejection, &["rejectedExecutionHandler", "rejectedHandlerType", "rejection_policy"]),
    (Key::Prestart, &["prestartAllCoreThreads", "prestartminSpareThreads"]),
    (Key::Name, &["threadNamePrefix", "namePrefix", "threadPoolName", "thread_name"]),
    (Key::TimerCapacity, &["maxPendingTimeouts", "max_timers", "max_delayed", "delay_capacity"]),
    (Key::SlowTask, &["maxWorkerExecuteTime", "slow_task_threshold", "slow_threshold"]),
];

/// Names for how many tasks run at once. `max_size` alone would leave the pool at `core_size`
/// until its queue is full.
#[rustfmt::skip]
const BOTH_SIZES: [&str; 15] = [
    "threads", "num_threads", "nThreads", "thread_count", "worker_threads", "workers",
    "num_workers", "max_workers", "size", "pool_size", "parallelism", "concurrency",
    "concurrencyLimit", "max_threads", "max",
];

/// Names for `keep_alive` that hold its unit.
const KEEP_ALIVE_SECONDS: [&str; 2] = ["keepAliveSeconds", "keep_alive_secs"];

/// Their settings that have no key here, with what to do instead.
#[rustfmt::skip]
const ADVICE: [(&str, &[&str]); 8] = [
    ("there is one kind of queue, and queue_capacity bounds it", &[
        "queueType", "fair", "maxFreeMemory",
    ]),
    ("for an eager pool write growth = \"eager\"", &["executorType"]),
    ("a duration carries its unit, as in keep_alive = \"60s\"", &["unit"]),
    ("the program decides how to shut down, with Pool::close or Pool::await_termination", &[
        "waitForTasksToCompleteOnShutdown", "awaitTermination", "awaitTerminationSeconds",
        "awaitTerminationMillis", "awaitTerminationPeriod", "acceptTasksAfterContextClose",
    ]),
    ("set up threads in code, with Builder::thread_factory", &["threadPriority", "daemon"]),
    ("wrap tasks in code, with Builder::before_task and Builder::after_task", &[
        "taskDecorator", "taskWrapperNames",
    ]),
    ("a running task is never interrupted, but slow_task = \"5s\" reports one that runs long", &[
        "runTimeout", "tryInterrupt",
    ]),
    ("millpond has no such setting, so remove it", &[
        "className", "threadRenewalDelay", "threadPoolAliasName", "notifyEnabled", "notifyItems",
        "platformIds", "pluginNames", "awareNames", "autoCreate",
    ]),
];

/// What to do about an unknown key.
pub enum Hint {
    /// It is another name for this key, or a slip of the fingers away from it.
    Key(Key),
    /// Give its value to `core_size` and `max_size`.
    BothSizes,
    /// Its value is `keep_alive`, in seconds.
    KeepAliveSeconds,
    Advice(&'static str),
}

pub fn hint(written: &str, is_in_named_pool: bool) -> Option<Hint> {
    let written = fold(written);
    if let Some(advice) = look_up(&ADVICE, &written) {
        return Some(Hint::Advice(advice));
    } else if BOTH_SIZES.iter().any(|name| fold(name) == written) {
        return Some(Hint::BothSizes);
    } else if KEEP_ALIVE_SECONDS.iter().any(|name| fold(name) == written) {
        return Some(Hint::KeepAliveSeconds);
    }
    Some(
        match look_up(&SYNONYMS, &written).or_else(|| misspelled(&written))? {
            Key::Name if is_in_named_pool => Hint::Advice(
                "a named pool and its threads take the table's name; \
             remove this setting or rename the table",
            ),
            key => Hint::Key(key),
        },
    )
}

fn look_up<T: Copy>(table: &[(T, &[&str])], folded: &str) -> Option<T> {
    table
        .iter()
        .find(|(_, names)| names.iter().any(|name| fold(name) == folded))
        .map(|(found, _)| *found)
}

fn misspelled(folded: &str) -> Option<Key> {
    spellings()
        .find(|(name, _)| {
            let name = fold(name);
            // Two edits turn a short word into another word, such as "max" into "min".
            let edits = if name.len() < 9 { 1 } else { 2 };
            name.len().abs_diff(folded.len()) <= edits
                && strsim::osa_distance(&name, folded) <= edits
        })
        .map(|(_, key)| key)
}
