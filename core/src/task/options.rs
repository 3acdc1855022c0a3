//! What a task carries if it was made by a `TaskBuilder`.

use std::borrow::Cow;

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

/// In the order of their numbers.
pub const PRIORITIES: [Priority; 3] = [Priority::Low, Priority::Normal, Priority::High];

#[derive(Clone, Debug)]
pub struct Options {
    pub name: Option<Cow<'static, str>>,
    pub priority: Priority,
    /// The hash of the user's key.
    pub key: Option<u64>,
    pub deadline: Time,
    /// It is one run of a periodic task.
    pub is_periodic: bool,
    /// It is a later attempt of a task that has started, and is given that one's turn under its key.
    pub is_retry: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            name: None,
            priority: Priority::Normal,
            key: None,
            deadline: Time::NEVER,
            is_periodic: false,
            is_retry: false,
        }
    }
}
