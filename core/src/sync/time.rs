//! A point in time that fits in one word.

use std::time::Duration;

use super::{Deadline, Instant, clock_origin, since_origin};

/// Saturates at 584 years.
pub fn nanos(duration: Duration) -> u64 {
    duration.as_nanos().try_into().unwrap_or(u64::MAX)
}

/// Nanoseconds since the process first asked, counted from 1 so that 0 can mean no time at all.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Time(u64);

impl Time {
    pub const FIRST: Self = Self(1);
    pub const NEVER: Self = Self(u64::MAX);

    #[inline]
    pub fn now() -> Self {
        let origin = clock_origin();
        Self(1).plus(Instant::now().saturating_duration_since(origin))
    }

    #[inline]
    pub fn of(instant: std::time::Instant) -> Self {
        Self(1).plus(since_origin(instant))
    }

    /// A time too far off to express is `NEVER`.
    #[inline]
    pub fn plus(self, duration: Duration) -> Self {
        Self(self.0.saturating_add(nanos(duration)))
    }

    #[inline]
    pub fn nanos_since(self, earlier: Self) -> u64 {
        self.0.saturating_sub(earlier.0)
    }

    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_nanos(self.nanos_since(earlier))
    }

    /// Reads no clock for `NEVER`.
    #[inline]
    pub fn has_passed(self) -> bool {
        self != Self::NEVER && Self::now() >= self
    }

    pub fn deadline(self) -> Deadline {
        match self {
            Self::NEVER => Deadline::NEVER,
            _ => Deadline::since(clock_origin(), self.since(Self(1))),
        }
    }

    #[inline]
    pub fn to_word(time: Option<Self>) -> u64 {
        time.map_or(0, |time| time.0)
    }

    #[inline]
    pub fn from_word(word: u64) -> Option<Self> {
        (word != 0).then_some(Self(word))
    }
}
