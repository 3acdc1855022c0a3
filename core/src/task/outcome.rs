//! How a task can end without a result.

use std::any::Any;
use std::error::Error;
use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};

use crate::sync::unwind::Payload;

/// Why an accepted task gave no result.
#[derive(Clone, Debug)]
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
    /// It never started: a task that it depends on gave no result. This holds the first cause,
    /// however many tasks lie between, and so never another `DependencyFailed`.
    DependencyFailed(Box<TaskError>),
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
            Self::DependencyFailed(cause) => write!(f, "a dependency failed: {cause}"),
        }
    }
}

impl Error for TaskError {}

/// A task's panic, caught by the pool.
#[derive(Clone)]
pub struct Panic(Arc<Caught>);

struct Caught {
    message: Option<String>,
    /// `None` once a clone has taken it.
    payload: Mutex<Option<Payload>>,
}

impl Panic {
    pub(super) fn new(payload: Payload) -> Self {
        let literal = payload.downcast_ref::<&str>().map(|text| text.to_string());
        let message = literal.or_else(|| payload.downcast_ref::<String>().cloned());
        let payload = Mutex::new(Some(payload));
        Self(Arc::new(Caught { message, payload }))
    }

    /// The text given to `panic!`, or `None` if the payload is not a string.
    pub fn message(&self) -> Option<&str> {
        self.0.message.as_deref()
    }

    /// The payload, for [`std::panic::resume_unwind`] or to downcast.
    ///
    /// Of several clones, the first to ask gets it. The others get the message, as a `String`.
    pub fn into_payload(self) -> Box<dyn Any + Send> {
        let payload = (self
            .0
            .payload
            .lock()
            .unwrap_or_else(PoisonError::into_inner))
        .take();
        payload.unwrap_or_else(|| Box::new(self.0.message.clone().unwrap_or_default()))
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
