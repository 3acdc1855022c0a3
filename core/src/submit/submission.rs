//! A task on its way in.

use std::time::Duration;

use crate::admission::{Miss, RejectReason};
use crate::settings::Rejection;
use crate::task::{Entry, Priority};

/// The options that decide where a task waits.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Request {
    pub priority: Priority,
    pub key: Option<u64>,
    pub delay: Option<Duration>,
    pub has_deadline: bool,
    /// It waits for other tasks, and then for whatever is left of its delay.
    pub is_dependent: bool,
}

/// A closure that has not been accepted yet.
pub trait Submission {
    fn request(&self) -> Request;

    /// Called once, if the task is accepted. Runs no user code, since that may be under a lock.
    fn build(&mut self) -> Entry;

    /// Offers the task to the pool's rejection handler, and tells whether that took it. `None` if
    /// there is none.
    fn offer(&mut self) -> Option<bool>;
}

#[derive(Clone, Copy)]
pub enum Refusal {
    /// With the policy in force at the time.
    Full(Rejection, Miss),
    Other(RejectReason),
}

impl Refusal {
    pub fn reason(self) -> RejectReason {
        match self {
            Self::Full(..) => RejectReason::Full,
            Self::Other(reason) => reason,
        }
    }
}
