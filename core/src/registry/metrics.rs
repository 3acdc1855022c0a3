//! Counters and histograms. Only the size of an adaptive pool depends on them.
//!
//! Each worker counts its tasks on counters of its own, and rare events share counters. A worker's
//! counters move to the totals under the lock, so no sum ever falls.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use crate::os::CpuClock;
use crate::sync::{AtomicU64, CachePadded, Counter, Mutex, Ordering};

/// Bucket `n` of a histogram ends at 2ⁿ microseconds; the last has no end.
pub const BUCKETS: usize = 34;

/// The events counted pool-wide.
#[derive(Clone, Copy)]
pub enum Count {
    /// Submissions that succeeded without the task ever being the pool's.
    Bypassed,
    Cancelled,
    Discarded,
    Expired,
    Returned,
    CallerRan,
    RejectedFull,
    /// Those of `RejectedFull` that came back in an error.
    Refused,
    RejectedShutDown,
    RejectedTimedOut,
    RejectedSpawnFailed,
    Slow,
    MissedTicks,
    /// Those of maps and loops that ran elsewhere than on a worker.
    Items,
    SpawnFailures,
}

pub struct Metrics {
    counts: CachePadded<[AtomicU64; Count::SpawnFailures as usize + 1]>,
    workers: Mutex<Workers>,
}

#[derive(Default)]
struct Workers {
    live: Vec<Arc<WorkerMetrics>>,
    retired: Totals,
    retired_cpu_time: Duration,
    most_admitted: u64,
}

impl Metrics {
    pub fn new() -> Self {
        Self {
            counts: CachePadded::default(),
            workers: Mutex::default(),
        }
    }

    pub fn add(&self, count: Count, events: u64) {
        // Release: pairs with `get`.
        self.counts[count as usize].fetch_add(events, Ordering::Release);
    }

    pub fn get(&self, count: Count) -> u64 {
        self.counts[count as usize].load(Ordering::Acquire)
    }

    pub fn register(&self) -> Arc<WorkerMetrics> {
        let worker = Arc::new(WorkerMetrics::default());
        self.workers.lock().live.push(worker.clone());
        worker
    }

    pub fn deregister(&self, worker: &Arc<WorkerMetrics>) {
        let mut workers = self.workers.lock();
        workers.live.retain(|other| !Arc::ptr_eq(other, worker));
        workers.retired.add(worker, true);
        workers.retired_cpu_time += worker.cpu_time().unwrap_or_default();
    }

    pub fn totals(&self, with_times: bool) -> Totals {
        let workers = self.workers.lock();
        let mut totals = workers.retired.clone();
        (workers.live.iter()).for_each(|worker| totals.add(worker, with_times));
        totals
    }

    /// The gate's figure can dip for a moment, and a counter must not.
    pub fn most_admitted(&self, now: u64) -> u64 {
        let mut workers = self.workers.lock();
        workers.most_admitted = workers.most_admitted.max(now);
        workers.most_admitted
    }

    /// The CPU time of all the workers there have been, if the system tells it.
    pub fn cpu_time(&self) -> Option<Duration> {
        CpuClock::of_this_thread()?;
        // Under the lock, because a thread's clock goes when the thread does.
        let workers = self.workers.lock();
        let live: Duration = workers.live.iter().filter_map(|it| it.cpu_time()).sum();
        Some(live + workers.retired_cpu_time)
    }
}

/// One worker's counters.
#[derive(Default)]
#[repr(align(128))]
pub struct WorkerMetrics {
    completed: Counter,
    steals: Counter,
    items: Counter,
    cpu_clock: OnceLock<Option<CpuClock>>,
    queue_wait: Histogram,
    run_time: Histogram,
}

impl WorkerMetrics {
    #[inline]
    pub fn count_completed(&self) {
        self.completed.add(1);
    }

    pub fn count_steal(&self) {
        self.steals.add(1);
    }

    pub fn count_items(&self, items: u64) {
        self.items.add(items);
    }

    #[inline]
    pub fn record_queue_wait(&self, nanos: u64) {
        self.queue_wait.record(nanos);
    }

    #[inline]
    pub fn record_run_time(&self, nanos: u64) {
        self.run_time.record(nanos);
    }

    /// Call on the worker's thread.
    pub fn start_cpu_clock(&self) {
        self.cpu_clock.get_or_init(CpuClock::of_this_thread);
    }

    fn cpu_time(&self) -> Option<Duration> {
        self.cpu_clock.get()?.and_then(CpuClock::read)
    }
}

struct Histogram {
    buckets: [Counter; BUCKETS],
    nanos: Counter,
}

impl Default for Histogram {
    fn default() -> Self {
        let (buckets, nanos) = (
            std::array::from_fn(|_| Counter::default()),
            Counter::default(),
        );
        Self { buckets, nanos }
    }
}

impl Histogram {
    #[inline]
    fn record(&self, nanos: u64) {
        let bucket = nanos.div_ceil(1000).next_power_of_two().trailing_zeros();
        self.buckets[(bucket as usize).min(BUCKETS - 1)].add(1);
        self.nanos.add(nanos);
    }

    fn add_to(&self, total: &mut Durations) {
        for (total, bucket) in total.buckets.iter_mut().zip(&self.buckets) {
            *total += bucket.get();
        }
        total.sum += Duration::from_nanos(self.nanos.get());
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Durations {
    pub buckets: [u64; BUCKETS],
    pub sum: Duration,
}

impl Default for Durations {
    fn default() -> Self {
        let (buckets, sum) = ([0; BUCKETS], Duration::ZERO);
        Self { buckets, sum }
    }
}

/// The workers' counters, added up.
#[derive(Clone, Default)]
pub struct Totals {
    pub completed: u64,
    pub steals: u64,
    pub items: u64,
    pub queue_wait: Durations,
    pub run_time: Durations,
}

impl Totals {
    fn add(&mut self, worker: &WorkerMetrics, with_times: bool) {
        self.completed += worker.completed.get();
        self.steals += worker.steals.get();
        self.items += worker.items.get();
        if with_times {
            worker.queue_wait.add_to(&mut self.queue_wait);
            worker.run_time.add_to(&mut self.run_time);
        }
    }
}
