//! Where a scope's spawns wait when one thread makes very many.
//!
//! A fork is an allocation, and crosses to another core by itself. Here the closures lie side by
//! side, and the buffer's *driver* makes forks of a batch of them on the worker that will run them.
//! It is out whenever the buffer holds something.

use std::collections::VecDeque;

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
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// Each is full but the last.
    batches: VecDeque<Vec<InlineFn>>,
    has_driver: bool,
}

impl SpawnBuffer {
    /// Whether a thread outside the pool should still make a fork at once.
    pub(super) fn count_direct(&self) -> bool {
        self.direct.load(Relaxed) < BATCH && self.direct.fetch_add(1, Relaxed) < BATCH
    }

    /// Returns `true` if the caller has to post the driver.
    #[inline]
    pub(super) fn push(&self, f: InlineFn) -> bool {
        let mut state = self.state.lock();
        match state.batches.back_mut().filter(|it| it.len() < BATCH) {
            Some(batch) => batch.push(f),
            None => state.batches.push_back(new_batch(f)),
        }
        !std::mem::replace(&mut state.has_driver, true)
    }

    /// The oldest closures, and whether the driver has to be posted again.
    pub(super) fn take(&self) -> (Vec<InlineFn>, bool) {
        let mut state = self.state.lock();
        if state.batches.front().is_some_and(|it| it.len() < BATCH) {
            drop(state);
            tuning::await_more_spawns();
            state = self.state.lock();
        }
        let batch = state.batches.pop_front().unwrap_or_default();
        state.has_driver = !state.batches.is_empty();
        (batch, state.has_driver)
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
