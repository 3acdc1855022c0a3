//! When a wait ends.

use std::time::Duration;

use super::{Instant, thread};

/// A point in time, or never.
#[derive(Clone, Copy)]
pub struct Deadline(Option<Instant>);

impl Deadline {
    pub const NEVER: Self = Self(None);

    pub fn after(wait: Duration) -> Self {
        Self::since(Instant::now(), wait)
    }

    /// A wait too long for the clock to express never ends.
    pub fn since(start: Instant, wait: Duration) -> Self {
        Self(start.checked_add(wait))
    }

    /// The earlier of the two.
    pub fn min(self, other: Self) -> Self {
        Self(self.0.into_iter().chain(other.0).min())
    }

    pub fn is_never(self) -> bool {
        self.0.is_none()
    }

    pub fn has_passed(self) -> bool {
        self.0.is_some_and(|end| Instant::now() >= end)
    }

    /// Parks this thread until it is unparked, the deadline passes, or for no reason. Returns
    /// `false`, without parking, if the deadline had passed already.
    pub fn park(self) -> bool {
        let Some(end) = self.0 else {
            thread::park();
            return true;
        };
        let left = end.saturating_duration_since(Instant::now());
        if left.is_zero() {
            return false;
        }
        thread::park_timeout(left);
        true
    }
}
