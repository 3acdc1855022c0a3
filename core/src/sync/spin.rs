//! Waiting without parking, for microseconds at most.
//!
//! Lengths are in pause instructions, of 10 to 50 ns each, so that no clock is read.

use super::thread;

const PAUSES_A_POLL: u32 = 2;
const BUSY_POLLS: u32 = 32;
const LONG_BUSY_POLLS: u32 = 4;
const LONG_YIELDS: u32 = 128;

/// A budget of polls: first busy ones, then some that yield the processor.
pub struct Spin {
    round: u32,
    rounds: u32,
}

impl Spin {
    pub fn new() -> Self {
        let rounds = BUSY_POLLS + 2;
        Self { round: 0, rounds }
    }

    /// Long enough to outlast another thread's wake-up. It soon yields, in case that thread is
    /// waiting for this processor.
    pub fn long() -> Self {
        Self {
            round: BUSY_POLLS - LONG_BUSY_POLLS,
            rounds: BUSY_POLLS + LONG_YIELDS,
        }
    }

    /// Pauses briefly. Returns `false`, without pausing, once the budget is spent.
    pub fn pause(&mut self) -> bool {
        if self.round >= self.rounds {
            return false;
        } else if self.round < BUSY_POLLS {
            Self::delay(PAUSES_A_POLL);
        } else {
            thread::yield_now();
        }
        self.round += 1;
        true
    }

    /// Lets time pass without touching memory.
    pub fn delay(pauses: u32) {
        #[cfg(millpond_traffic)]
        super::machine::pause(pauses);
        #[cfg(not(millpond_traffic))]
        (0..pauses).for_each(|_| std::hint::spin_loop());
    }

    /// Polls `done` until it holds or the budget is spent, and tells which.
    pub fn until(mut done: impl FnMut() -> bool) -> bool {
        let mut spin = Self::new();
        while !done() {
            if !spin.pause() {
                return false;
            }
        }
        true
    }

    /// Waits for another thread that is a few instructions from making `done` hold.
    #[inline]
    pub fn wait_for(done: impl Fn() -> bool) {
        let mut spin = Self::new();
        while !done() {
            if !spin.pause() {
                thread::yield_now();
            }
        }
    }

    /// Stands back after losing a race for a cache line, for longer each time.
    pub fn back_off(&mut self) {
        if self.round < 3 {
            Self::delay(16 << self.round);
            self.round += 1;
        } else {
            thread::yield_now();
        }
    }
}
