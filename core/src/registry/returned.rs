//! Tasks that the pool has handed back, and that other threads now run or drop.
//!
//! Every worker may be waiting for such a task while it waits for forks. So if no worker is idle
//! or starting, a thread that is not one of them runs the forks that it waits for:
//!
//! - on any thread, while a returned task is running after `shutdown_now`;
//! - on the thread of a returned task, while a worker waits for such a task. A rejection handler
//!   takes tasks from a running pool, where all other forks stay on the workers.
//!
//! Both counts are in one word, so a task that starts and a worker that begins to wait cannot miss
//! each other. The later one unparks the fork waiters, and the lock on those shows them the counts.

use crate::sync::AtomicU64;
use crate::sync::Ordering::Relaxed;
use crate::task::{Context, PoolId};

const RUNNING: u64 = 1;
const WAITING: u64 = 1 << 32;

#[derive(Default)]
pub struct Returned {
    /// Running tasks in the low half, workers that wait for one in the high half.
    counts: AtomicU64,
}

impl Returned {
    /// Runs or drops a returned task in `run`, which is told whether a worker waits for one.
    pub fn run(&self, pool: PoolId, run: impl FnOnce(bool)) {
        Context::in_returned_task(pool, || {
            self.counting(RUNNING, |before| run(before >= WAITING))
        });
    }

    /// Counts a worker as waiting for a returned task during `wait`.
    pub fn wait<R>(&self, wait: impl FnOnce() -> R) -> R {
        self.counting(WAITING, |_| wait())
    }

    /// `run` must not unwind.
    fn counting<R>(&self, unit: u64, run: impl FnOnce(u64) -> R) -> R {
        let result = run(self.counts.fetch_add(unit, Relaxed));
        self.counts.fetch_sub(unit, Relaxed);
        result
    }

    pub fn is_running(&self) -> bool {
        !self.counts.load(Relaxed).is_multiple_of(WAITING)
    }

    pub fn is_awaited(&self) -> bool {
        self.counts.load(Relaxed) >= WAITING
    }
}
