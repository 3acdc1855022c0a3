//! Keeping workers out of each other's way, and the submitter's, when tasks are tiny.
//!
//! Moving a cache line between cores can cost more than ten such tasks. None of this affects which
//! tasks run or in what order, only which worker takes them and how soon it looks.

use std::time::Duration;

use super::worker::Worker;
use crate::sync::{Instant, Spin, thread};
use crate::work::Entry;

/// A worker that takes tasks faster than this is slowed down by help.
const TINY_TASK: Duration = Duration::from_nanos(64);
const FIRST_NAP: Duration = Duration::from_micros(50);
const LONGEST_NAP: Duration = Duration::from_micros(400);
/// After a lost race, this many tasks taken by others during one short delay suggest tiny ones.
const BRISK: u64 = 8;
/// How many tasks a worker stays behind the submitter, and the pauses it gives it to get there.
const DISTANCE: u64 = 96;
const DISTANCE_DELAY: u32 = 256;

/// A sleep shorter than this would have been better spent spinning.
const SHORT_SLEEP: Duration = Duration::from_micros(200);
const PATIENT_YIELDS: u32 = 64;

impl Worker {
    pub(super) fn take_after_collision(&self) -> Option<Entry> {
        let tasks = &self.pool.tasks;
        let before = tasks.taken();
        Spin::new().back_off();
        if tasks.taken() - before >= BRISK {
            self.stand_by();
            return None;
        }
        tasks.pop_injector()
    }

    /// Naps for as long as others get through the queue at full speed. Meanwhile this worker counts
    /// as searching, so that submitters wake no more.
    fn stand_by(&self) {
        let pool = &*self.pool;
        self.start_searching();
        let mut nap = FIRST_NAP;
        loop {
            let (before, start) = (pool.tasks.taken(), Instant::now());
            thread::park_timeout(nap);
            let taken = (pool.tasks.taken() - before) as u32;
            if TINY_TASK * taken <= Instant::now().saturating_duration_since(start)
                || pool.has_forks()
            {
                return;
            }
            nap = LONGEST_NAP.min(nap * 2);
        }
    }

    /// In a long run of tasks, lets the submitter get well ahead. Following close behind it would
    /// make both wait for every cache line.
    #[inline(never)]
    pub(super) fn keep_distance(&self) {
        let tasks = &self.pool.tasks;
        if !tasks.holds_at_least(DISTANCE) && !tasks.has_stocked_deques() {
            Spin::delay(DISTANCE_DELAY);
        }
    }

    /// Spins long enough to outlast a submitter's own wake-up, if work came that soon last time.
    pub(super) fn spin_budget(&self) -> Spin {
        Spin::with_yields(if self.last_sleep.get() < SHORT_SLEEP {
            PATIENT_YIELDS
        } else {
            0
        })
    }
}
