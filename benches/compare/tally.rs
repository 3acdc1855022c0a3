//! Counts finished tasks with one counter a thread, so that counting adds no contention.

use std::{
    sync::{
        Arc, Mutex,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    thread,
    time::{Duration, Instant},
};

use crossbeam_utils::CachePadded;

type Counter = Arc<CachePadded<AtomicU64>>;

const POLL_INTERVAL: Duration = Duration::from_micros(200);
const STALL_LIMIT: Duration = Duration::from_secs(20);

static COUNTERS: Mutex<Vec<Counter>> = Mutex::new(Vec::new());

thread_local! {
    static OWN_COUNTER: Counter = {
        let counter = Counter::default();
        COUNTERS.lock().unwrap().push(counter.clone());
        counter
    };
}

/// Records one finished task.
#[inline]
pub fn tick() {
    OWN_COUNTER.with(|counter| counter.store(counter.load(Relaxed) + 1, Relaxed));
}

/// The ticks made since it was started.
pub struct Tally {
    earlier: u64,
}

impl Tally {
    pub fn start() -> Self {
        let thread_is_alive = |counter: &Counter| Arc::strong_count(counter) > 1;
        COUNTERS.lock().unwrap().retain(thread_is_alive);
        Self { earlier: total() }
    }

    pub fn count(&self) -> u64 {
        total() - self.earlier
    }

    /// Waits for `expected` ticks, and panics if they stop short or overshoot.
    pub fn wait_for(&self, expected: u64) {
        let (mut seen, mut last_progress) = (self.count(), Instant::now());
        while seen < expected && last_progress.elapsed() < STALL_LIMIT {
            thread::sleep(POLL_INTERVAL);
            let count = self.count();
            if count > seen {
                (seen, last_progress) = (count, Instant::now());
            }
        }
        assert_eq!(seen, expected, "tasks run and tasks submitted");
    }
}

fn total() -> u64 {
    let counters = COUNTERS.lock().unwrap();
    counters.iter().map(|counter| counter.load(Relaxed)).sum()
}
