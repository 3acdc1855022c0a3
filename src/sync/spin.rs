//! The few microseconds of polling that come before parking.

use super::thread;

const BUSY_ROUNDS: u32 = 40;
const YIELD_ROUNDS: u32 = 2;

/// A budget of short pauses.
pub(crate) struct Spin {
    round: u32,
}

impl Spin {
    pub(crate) fn new() -> Self {
        Self { round: 0 }
    }

    /// Pauses briefly. Returns `false`, without pausing, once the budget is spent.
    pub(crate) fn pause(&mut self) -> bool {
        if self.round < BUSY_ROUNDS {
            for _ in 0..1 << self.round.min(2) {
                std::hint::spin_loop();
            }
        } else if self.round < BUSY_ROUNDS + YIELD_ROUNDS {
            thread::yield_now();
        } else {
            return false;
        }
        self.round += 1;
        true
    }

    /// Polls `done` until it holds or the budget is spent, and tells which.
    pub(crate) fn until(mut done: impl FnMut() -> bool) -> bool {
        let mut spin = Self::new();
        while !done() {
            if !spin.pause() {
                return false;
            }
        }
        true
    }

    /// Stands back after losing a race for a cache line, for longer each time.
    pub(crate) fn back_off(&mut self) {
        if self.round < 6 {
            for _ in 0..4 << self.round {
                std::hint::spin_loop();
            }
            self.round += 1;
        } else {
            thread::yield_now();
        }
    }
}
