//! What to suggest for a key that is not ours. No hint is better than a wrong one.

use super::key::{Key, fold, spellings};

/// What Spring, Tomcat, dynamic-tp and others call our settings. These names are not accepted.
#[rustfmt::skip]
const SYNONYMS: [(Key, &[&str]); 9] = [
    (Key::CoreSize, &[
        "minSpareThreads", "minPoolSize", "minimumPoolSize", "core", "core_threads", "min_size",
        "min_threads", "min_workers",
    ]),
    (Key::MaxSize, &[
        "maxThreads", "concurrencyLimit", "max", "max_workers", "num_threads", "threads", "workers",
    ]),
    (Key::QueueCapacity, &["maxQueueSize", "capacity", "queue_length", "queue_size"]),
    (Key::KeepAlive, &["maxIdleTime", "keepAliveSeconds", "keep_alive_secs", "idle_timeout"]),
    (Key::Rejection, &["rejectedExecutionHandler", "rejectedHandlerType", "rejection_policy"]),
    (Key::Prestart, &["prestartAllCoreThreads", "prestartminSpareThreads"]),
    (Key::Name, &["threadNamePrefix", "namePrefix", "threadPoolName", "thread_name"]),
    (Key::TimerCapacity, &["maxPendingTimeouts", "max_timers", "max_delayed", "delay_capacity"]),
    (Key::SlowTask, &["maxWorkerExecuteTime", "slow_task_threshold", "slow_threshold"]),
];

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

/// The key that `written` is another name for, or a slip of the fingers away from.
pub fn intended_key(written: &str) -> Option<Key> {
    let written = fold(written);
    look_up(&SYNONYMS, &written).or_else(|| misspelled(&written))
}

/// What to do about another pool's setting that has no key here.
pub fn advice(written: &str) -> Option<&'static str> {
    look_up(&ADVICE, &fold(written))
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
