//! Counting what happens. Workers count their tasks privately; rare events share counters.

use std::time::Duration;

use super::limits::nanos;
use super::roster::Phase;
use super::shared::Shared;
use crate::sync::{AtomicU64, Instant, Ordering};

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

const COUNTS: usize = Count::SpawnFailures as usize + 1;

#[derive(Default)]
pub(super) struct Counts([AtomicU64; COUNTS]);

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

/// All that a pool counts, at about one moment.
pub(crate) struct Reading {
    pub(crate) live: usize,
    pub(crate) largest: usize,
    pub(crate) active: usize,
    pub(crate) queued: usize,
    pub(crate) accepted: u64,
    pub(crate) totals: Totals,
    pub(crate) timing: bool,
    pub(crate) oldest_running: Option<Duration>,
    counts: [u64; COUNTS],
}

impl Reading {
    pub(crate) fn get(&self, count: Count) -> u64 {
        self.counts[count as usize]
    }
}

impl Shared {
    pub(crate) fn count(&self, count: Count) {
        self.count_many(count, 1);
    }

    pub(super) fn count_many(&self, count: Count, many: u64) {
        // Release: pairs with `counted`.
        self.counts.0[count as usize].fetch_add(many, Ordering::Release);
    }

    pub(super) fn counted(&self, count: Count) -> u64 {
        self.counts.0[count as usize].load(Ordering::Acquire)
    }

    pub(crate) fn read_counters(&self) -> Reading {
        let mut staff = self.staff.lock();
        let timing = self.limits.is_timing();
        let mut totals = staff.retired.clone();
        staff
            .peers
            .iter()
            .for_each(|peer| totals.add(&peer.tally, timing));
        let counts = std::array::from_fn(|index| self.counts.0[index].load(Ordering::Acquire));
        // The gate's figure can dip for a moment, and a counter must not.
        staff.most_admitted = staff.most_admitted.max(self.gate.tasks_at_least());
        let starts = staff
            .peers
            .iter()
            .map(|peer| peer.tally.running_since.get());
        let oldest_start = starts
            .filter(|start| *start > 0)
            .min()
            .map(Duration::from_nanos);
        Reading {
            live: self.live(),
            largest: staff.largest,
            active: staff
                .peers
                .iter()
                .filter(|peer| peer.phase() == Phase::Busy)
                .count(),
            queued: self.gate.backlog().try_into().unwrap_or(0),
            accepted: staff.most_admitted + staff.first_tasks + counts[Count::Bypassed as usize],
            oldest_running: oldest_start
                .map(|start| self.age(Instant::now()).saturating_sub(start)),
            totals,
            timing,
            counts,
        }
    }

    pub(super) fn age(&self, now: Instant) -> Duration {
        now.saturating_duration_since(self.born)
    }
}
