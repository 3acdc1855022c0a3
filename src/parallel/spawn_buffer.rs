//! Where a scope's spawns wait when one thread makes very many.
//!
//! A fork is an allocation, and crosses to another core by itself. Here the closures lie side by
//! side, and the buffer's *driver* makes forks of a batch of them on the worker that will run them.
//! It is out whenever the buffer holds something.

use std::collections::VecDeque;

use millpond_core::registry::tuning;
use millpond_core::sync::Ordering::Relaxed;
use millpond_core::sync::{AtomicUsize, MODELLED, Mutex};
use millpond_core::task::InlineFn;

/// How many forks a thread makes before it uses the buffer, and how many a driver takes from it.
/// A batch fits on a deque, with room for the forks that those make.
pub(crate) const BATCH: usize = if MODELLED { 2 } else { 48 };

#[derive(Default)]
pub(crate) struct SpawnBuffer {
    direct: AtomicUsize,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    closures: VecDeque<InlineFn>,
    has_driver: bool,
}

impl SpawnBuffer {
    /// Whether a thread outside the pool should still make a fork at once.
    pub(crate) fn count_direct(&self) -> bool {
        self.direct.load(Relaxed) < BATCH && self.direct.fetch_add(1, Relaxed) < BATCH
    }

    /// Returns `true` if the caller has to post the driver.
    #[inline]
    pub(crate) fn push(&self, f: InlineFn) -> bool {
        let mut state = self.state.lock();
        state.closures.push_back(f);
        !std::mem::replace(&mut state.has_driver, true)
    }

    /// The oldest closures, and whether the driver has to be posted again.
    pub(crate) fn take(&self) -> (Vec<InlineFn>, bool) {
        let mut state = self.state.lock();
        if state.closures.len() < BATCH {
            drop(state);
            tuning::await_more_spawns();
            state = self.state.lock();
        }
        let len = state.closures.len().min(BATCH);
        state.has_driver = len < state.closures.len();
        (state.closures.drain(..len).collect(), state.has_driver)
    }
}
