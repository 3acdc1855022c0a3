//! The simulated threads' clocks, as the scheduler reads them.

use std::time::Duration;

use super::machine::{self, cost};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Instant(Duration);

impl Instant {
    pub fn now() -> Self {
        machine::spend(cost::CLOCK);
        Self(Duration::from_nanos(machine::now()))
    }

    pub fn checked_add(self, wait: Duration) -> Option<Self> {
        self.0.checked_add(wait).map(Self)
    }

    pub fn saturating_duration_since(self, earlier: Self) -> Duration {
        self.0.saturating_sub(earlier.0)
    }
}

pub fn clock_origin() -> Instant {
    Instant(Duration::ZERO)
}

pub fn since_origin(_: std::time::Instant) -> Duration {
    panic!("a real instant would make the counts vary");
}
