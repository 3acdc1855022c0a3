//! A clock that stands still until a model moves it.

use std::cell::Cell;
use std::sync::LazyLock;
use std::time::Duration;

std::thread_local! {
    static NOW: Cell<Duration> = const { Cell::new(Duration::ZERO) };
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Instant(Duration);

impl Instant {
    pub fn now() -> Self {
        Self(NOW.get())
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

/// The public API takes the standard library's instants. This one stands for the clock's zero.
static REAL_ORIGIN: LazyLock<std::time::Instant> = LazyLock::new(std::time::Instant::now);

/// What to give the public API for the moment at which this clock has moved by `wait`.
pub fn instant_after(wait: Duration) -> std::time::Instant {
    *REAL_ORIGIN + NOW.get() + wait
}

pub fn since_origin(instant: std::time::Instant) -> Duration {
    let so_far = Instant::now().saturating_duration_since(clock_origin());
    so_far + instant.saturating_duration_since(instant_after(Duration::ZERO))
}

pub(super) fn reset() {
    NOW.set(Duration::ZERO);
}

pub(super) fn advance(time: Duration) {
    NOW.set(NOW.get() + time);
}
