//! Where a scope's spawns wait when one thread makes very many.
//!
//! A fork is an allocation, and crosses to another core by itself. Here the closures lie side by
//! side, and the buffer's [`Driver`] makes forks of a batch of them on the worker that will run them.

use std::collections::VecDeque;

use crate::forks::Driver;
use crate::os;
use crate::registry::tuning;
use crate::sync::Ordering::Relaxed;
use crate::sync::{AtomicUsize, MODELLED, Mutex};
use crate::task::InlineFn;

/// How many forks a thread makes before it uses the buffer, and how many a driver takes from it.
/// A batch fits on a deque, with room for the forks that those make.
pub(super) const BATCH: usize = if MODELLED { 2 } else { 48 };

#[derive(Default)]
pub(super) struct SpawnBuffer {
    direct: AtomicUsize,
    /// Each is full but the last.
    batches: Mutex<VecDeque<Vec<InlineFn>>>,
    driver: Driver,
}

impl SpawnBuffer {
    /// Whether a thread outside the pool should still make a fork at once.
    pub(super) fn count_direct(&self) -> bool {
        self.direct.load(Relaxed) < BATCH && self.direct.fetch_add(1, Relaxed) < BATCH
    }

    /// Has `post` post the driver, if that is needed.
    #[inline]
    pub(super) fn push(&self, f: InlineFn, post: impl FnOnce()) {
        let mut batches = self.batches.lock();
        match batches.back_mut().filter(|it| it.len() < BATCH) {
            Some(batch) => batch.push(f),
            None => batches.push_back(new_batch(f)),
        }
        drop(batches);
        self.driver.offer(post);
    }

    /// The oldest closures, for the driver. Has `post` post it again if more are left.
    pub(super) fn take(&self, post: impl FnOnce()) -> Vec<InlineFn> {
        let mut batches = self.batches.lock();
        if batches.front().is_some_and(|it| it.len() < BATCH) {
            drop(batches);
            tuning::await_more_spawns();
            batches = self.batches.lock();
        }
        self.driver.arrive();
        let (batch, is_more) = (batches.pop_front(), !batches.is_empty());
        drop(batches);
        if is_more {
            self.driver.offer(post);
        }
        batch.unwrap_or_default()
    }
}

/// Its memory was last read by another worker, so every push would wait for a cache line.
#[cold]
fn new_batch(first: InlineFn) -> Vec<InlineFn> {
    let mut batch = Vec::with_capacity(BATCH);
    (batch.spare_capacity_mut().iter()).for_each(|slot| os::prefetch_to_write(slot.as_ptr()));
    batch.push(first);
    batch
}
