//! How a task can end without a result.

use std::any::Any;
use std::error::Error;
use std::fmt;
use std::sync::{Mutex, PoisonError};

use crate::sync::unwind::Payload;

/// Why an accepted task gave no result.
#[derive(Debug)]
#[non_exhaustive]
pub enum TaskError {
    /// The task started and panicked.
    Panicked(Panic),
    /// It never started: its handle was cancelled, or its `Task` was dropped.
    Cancelled,
    /// It never started: a full pool dropped it, as its `Rejection` policy says.
    Discarded,
    /// It never started: its deadline passed, or it waited longer
    /// than `queue_timeout`.
    Expired,
}

impl fmt::Display for TaskError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Panicked(panic) => panic.fmt(f),
            Self::Cancelled => f.write_str("the task was cancelled before it started"),
            Self::Discarded => f.write_str("the task was discarded because the pool was full"),
            Self::Expired => {
                f.write_str("the task did not start by its deadline, or within queue_timeout")
            }
        }
    }
}

impl Error for TaskError {}

/// A task's panic, caught by the pool.
pub struct Panic(Box<Caught>);

struct Caught {
    message: Option<String>,
    /// The mutex only makes the error `Sync`, which a payload need not be.
    payload: Mutex<Payload>,
}

impl Panic {
    pub(super) fn new(payload: Payload) -> Self {
        let literal = payload.downcast_ref::<&str>().map(|text| text.to_string());
        let message = literal.or_else(|| payload.downcast_ref::<String>().cloned());
        let payload = Mutex::new(payload);
        Self(Box::new(Caught { message, payload }))
    }

    /// The text given to `panic!`, or `None` if the payload is not a string.
    pub fn message(&self) -> Option<&str> {
        self.0.message.as_deref()
    }

    /// The payload, for [`std::panic::resume_unwind`] or to downcast.
    pub fn into_payload(self) -> Box<dyn Any + Send> {
        let payload = self.0.payload.into_inner();
        payload.unwrap_or_else(PoisonError::into_inner)
    }
}

impl fmt::Debug for Panic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Panic").field(&self.message()).finish()
    }
}

impl fmt::Display for Panic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.message() {
            Some(message) => write!(f, "the task panicked: {message}"),
            None => f.write_str("the task panicked"),
        }
    }
}

impl Error for Panic {}
