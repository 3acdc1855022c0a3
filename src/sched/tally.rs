//! The counters. Workers count their tasks privately; rare events share counters.

use std::time::Duration;

use super::limits::nanos;
use crate::sync::{AtomicU64, Ordering};

/// Bucket `n` of a histogram ends at 2ⁿ microseconds; the last has no end.
pub(crate) const BUCKETS: usize = 34;

/// The events counted pool-wide.
#[derive(Clone, Copy)]
pub(crate) enum Count {
    /// Submissions that succeeded without the task ever being the pool's.
    Bypassed,
    /// The pool's tasks that ended elsewhere than on a worker, with nothing left to do for them.
    Settled,
    Panicked,
    Cancelled,
    Discarded,
    Expired,
    Returned,
    CallerRan,
    RejectedFull,
    RejectedShutDown,
    RejectedTimedOut,
    RejectedSpawnFailed,
    SpawnFailures,
}

pub(super) const COUNTS: usize = Count::SpawnFailures as usize + 1;

#[derive(Default)]
pub(super) struct Counts(pub(super) [AtomicU64; COUNTS]);

/// A counter with one writer, which therefore needs no read-modify-write.
#[derive(Default)]
pub(super) struct Private(AtomicU64);

impl Private {
    #[inline]
    pub(super) fn add(&self, amount: u64) {
        self.set(self.0.load(Ordering::Relaxed).wrapping_add(amount));
    }

    #[inline]
    pub(super) fn set(&self, value: u64) {
        // Release: pairs with `get`, so that a counted task's effects are visible.
        self.0.store(value, Ordering::Release);
    }

    pub(super) fn get(&self) -> u64 {
        self.0.load(Ordering::Acquire)
    }
}

pub(super) struct Stopwatch {
    buckets: [Private; BUCKETS],
    nanos: Private,
}

impl Default for Stopwatch {
    fn default() -> Self {
        Self {
            buckets: std::array::from_fn(|_| Private::default()),
            nanos: Private::default(),
        }
    }
}

impl Stopwatch {
    pub(super) fn record(&self, duration: Duration) {
        let nanos = nanos(duration);
        let bucket = nanos.div_ceil(1000).next_power_of_two().trailing_zeros();
        self.buckets[(bucket as usize).min(BUCKETS - 1)].add(1);
        self.nanos.add(nanos);
    }
}

/// One worker's counters.
#[derive(Default)]
pub(super) struct Tally {
    pub(super) completed: Private,
    /// Tasks with nothing left to do, hooks and destructors included.
    pub(super) settled: Private,
    pub(super) steals: Private,
    /// Nanoseconds from the pool's birth to the start of the timed task now running; 0 for none.
    pub(super) running_since: Private,
    pub(super) queue_wait: Stopwatch,
    pub(super) run_time: Stopwatch,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Durations {
    pub(crate) buckets: [u64; BUCKETS],
    pub(crate) sum: Duration,
}

impl Default for Durations {
    fn default() -> Self {
        Self {
            buckets: [0; BUCKETS],
            sum: Duration::ZERO,
        }
    }
}

impl Durations {
    fn add(&mut self, stopwatch: &Stopwatch) {
        for (total, bucket) in self.buckets.iter_mut().zip(&stopwatch.buckets) {
            *total += bucket.get();
        }
        self.sum += Duration::from_nanos(stopwatch.nanos.get());
    }
}

/// Several workers' counters, added up.
#[derive(Clone, Default)]
pub(crate) struct Totals {
    pub(crate) completed: u64,
    pub(super) settled: u64,
    pub(crate) steals: u64,
    pub(crate) queue_wait: Durations,
    pub(crate) run_time: Durations,
}

impl Totals {
    pub(super) fn add(&mut self, tally: &Tally, with_times: bool) {
        self.completed += tally.completed.get();
        self.settled += tally.settled.get();
        self.steals += tally.steals.get();
        if with_times {
            self.queue_wait.add(&tally.queue_wait);
            self.run_time.add(&tally.run_time);
        }
    }
}
