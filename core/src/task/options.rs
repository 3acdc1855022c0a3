//! What a task carries if it was made by a `TaskBuilder`.

use std::borrow::Cow;
use std::sync::atomic::{AtomicU8, AtomicU64, Ordering::Relaxed};

use crate::sync::Time;

/// How urgent a task is. See `TaskBuilder::priority`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Priority {
    /// Goes after the others.
    Low,
    /// What a task has unless it is given another.
    #[default]
    Normal,
    /// Goes before the others.
    High,
}

impl Priority {
    /// In the order of their numbers.
    pub const ALL: [Self; 3] = [Self::Low, Self::Normal, Self::High];
}

#[derive(Clone, Debug)]
pub struct Options {
    pub name: Option<Cow<'static, str>>,
    pub priority: Priority,
    /// The hash of the user's key.
    pub key: Option<u64>,
    pub deadline: Time,
    /// It is one run of a periodic task.
    pub is_periodic: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            name: None,
            priority: Priority::Normal,
            key: None,
            deadline: Time::NEVER,
            is_periodic: false,
        }
    }
}

/// A task's options, and what the side queues note about it. Their lock orders those notes.
pub struct Record {
    options: Options,
    place: AtomicU8,
    number: AtomicU64,
    plain_ahead: AtomicU64,
}

impl Record {
    pub(super) fn new(options: Options) -> Self {
        Self {
            options,
            place: AtomicU8::new(0),
            number: AtomicU64::new(0),
            plain_ahead: AtomicU64::new(0),
        }
    }

    #[inline]
    pub fn options(&self) -> &Options {
        &self.options
    }

    pub fn place(&self) -> u8 {
        self.place.load(Relaxed)
    }

    pub fn set_place(&self, place: u8) {
        self.place.store(place, Relaxed);
    }

    /// Its rank by age among the tasks in the side queues.
    pub fn number(&self) -> u64 {
        self.number.load(Relaxed)
    }

    /// How many tasks had entered the injector before it.
    pub fn plain_ahead(&self) -> u64 {
        self.plain_ahead.load(Relaxed)
    }

    pub fn set_age(&self, number: u64, plain_ahead: u64) {
        self.number.store(number, Relaxed);
        self.plain_ahead.store(plain_ahead, Relaxed);
    }
}

/// A `Record`, or nothing, in which case a task's cell has no room for one.
pub(super) trait MaybeRecord: Send + Sync + 'static {
    fn get(&self) -> Option<&Record>;
}

impl MaybeRecord for () {
    #[inline]
    fn get(&self) -> Option<&Record> {
        None
    }
}

impl MaybeRecord for Record {
    #[inline]
    fn get(&self) -> Option<&Record> {
        Some(self)
    }
}
