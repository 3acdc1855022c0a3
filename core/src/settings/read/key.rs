//! The keys, and the ways people spell them.

use crate::settings::{Settings, UNBOUNDED};

/// A field of `Config`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Key {
    CoreSize,
    MaxSize,
    QueueCapacity,
    KeepAlive,
    Rejection,
    Growth,
    AllowCoreTimeout,
    Prestart,
    Name,
    StackSize,
    QueueTimeout,
    Timing,
    TimerCapacity,
    SlowTask,
}

/// The key that holds the named pools' tables.
pub const POOLS: &str = "pools";

/// Java's and Spring's names for the same settings.
const ALIASES: [(&str, Key); 5] = [
    ("corePoolSize", Key::CoreSize),
    ("maximumPoolSize", Key::MaxSize),
    ("maxPoolSize", Key::MaxSize),
    ("keepAliveTime", Key::KeepAlive),
    ("allowCoreThreadTimeOut", Key::AllowCoreTimeout),
];

impl Key {
    pub const ALL: [Key; 14] = [
        Key::CoreSize,
        Key::MaxSize,
        Key::QueueCapacity,
        Key::KeepAlive,
        Key::Rejection,
        Key::Growth,
        Key::AllowCoreTimeout,
        Key::Prestart,
        Key::Name,
        Key::StackSize,
        Key::QueueTimeout,
        Key::Timing,
        Key::TimerCapacity,
        Key::SlowTask,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Key::CoreSize => "core_size",
            Key::MaxSize => "max_size",
            Key::QueueCapacity => "queue_capacity",
            Key::KeepAlive => "keep_alive",
            Key::Rejection => "rejection",
            Key::Growth => "growth",
            Key::AllowCoreTimeout => "allow_core_timeout",
            Key::Prestart => "prestart",
            Key::Name => "name",
            Key::StackSize => "stack_size",
            Key::QueueTimeout => "queue_timeout",
            Key::Timing => "timing",
            Key::TimerCapacity => "timer_capacity",
            Key::SlowTask => "slow_task",
        }
    }

    pub fn parse(written: &str) -> Option<Key> {
        let written = fold(written);
        spellings()
            .find(|(name, _)| fold(name) == written)
            .map(|(_, key)| key)
    }

    /// This key's value in `settings`, as a file would give it.
    pub fn show(self, settings: &Settings) -> String {
        let quoted = |word: &dyn ToString| format!("{:?}", word.to_string());
        let duration = |duration| quoted(&humantime::format_duration(duration));
        let capacity = |capacity: usize| match capacity {
            UNBOUNDED => quoted(&"unbounded"),
            bounded => bounded.to_string(),
        };
        match self {
            Key::CoreSize => settings.core_size.to_string(),
            Key::MaxSize => settings.max_size.to_string(),
            Key::QueueCapacity => capacity(settings.queue_capacity),
            Key::KeepAlive => duration(settings.keep_alive),
            Key::Rejection => quoted(&settings.rejection),
            Key::Growth => quoted(&settings.growth),
            Key::AllowCoreTimeout => settings.allow_core_timeout.to_string(),
            Key::Prestart => settings.prestart.to_string(),
            Key::Name => quoted(&settings.name),
            Key::StackSize => match settings.stack_size {
                None => quoted(&"default"),
                Some(bytes) if bytes % 1024 == 0 => format!("\"{}KiB\"", bytes / 1024),
                Some(bytes) => bytes.to_string(),
            },
            Key::QueueTimeout => settings.queue_timeout.map_or(quoted(&"off"), duration),
            Key::Timing => settings.timing.to_string(),
            Key::TimerCapacity => capacity(settings.timer_capacity),
            Key::SlowTask => settings.slow_task.map_or(quoted(&"off"), duration),
        }
    }
}

/// Every name that is accepted, with its key.
pub fn spellings() -> impl Iterator<Item = (&'static str, Key)> {
    Key::ALL
        .into_iter()
        .map(|key| (key.name(), key))
        .chain(ALIASES)
}

/// Drops what differs between snake, kebab and camel case.
pub fn fold(word: &str) -> String {
    word.replace(['_', '-', ' '], "").to_ascii_lowercase()
}
