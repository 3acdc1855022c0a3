//! The run state and the worker count, in one word.
//!
//! The state (3 bits) only moves forward. The count (29 bits) includes workers whose threads are
//! still being started. `Tidying` is entered only with a count of zero, and once the pool has been
//! shut down the count rises from zero only for a delayed task.

use crate::settings::MAX_COUNT;
use crate::sync::{AtomicU32, Ordering};

const COUNT_BITS: u32 = MAX_COUNT.count_ones();

/// Where a pool is in its life. States only move forward, in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum RunState {
    /// Accepts tasks and runs them.
    Running,
    /// Refuses new tasks, and runs those it has accepted.
    Shutdown,
    /// Refuses new tasks, has handed back the unstarted ones, and waits for the running ones.
    Stop,
    /// Has no workers left, and is running the `on_terminated` hook.
    Tidying,
    /// Is finished.
    Terminated,
}

const STATES: [RunState; 5] = [
    RunState::Running,
    RunState::Shutdown,
    RunState::Stop,
    RunState::Tidying,
    RunState::Terminated,
];

fn pack(state: RunState, workers: usize) -> u32 {
    (state as u32) << COUNT_BITS | workers as u32
}

#[inline]
fn count(word: u32) -> usize {
    word as usize & MAX_COUNT
}

pub struct Ctl(AtomicU32);

impl Ctl {
    pub fn new() -> Self {
        Self(AtomicU32::new(pack(RunState::Running, 0)))
    }

    #[inline]
    fn load(&self) -> u32 {
        // Acquire: pairs with `update`, so that `Terminated` shows all that came before it.
        self.0.load(Ordering::Acquire)
    }

    fn update(&self, change: impl Fn(RunState, usize) -> Option<(RunState, usize)>) -> bool {
        let change = |word: u32| {
            let (state, workers) = change(STATES[(word >> COUNT_BITS) as usize], count(word))?;
            Some(pack(state, workers))
        };
        self.0
            .fetch_update(Ordering::AcqRel, Ordering::Acquire, change)
            .is_ok()
    }

    pub fn state(&self) -> RunState {
        STATES[(self.load() >> COUNT_BITS) as usize]
    }

    #[inline]
    pub fn has_reached(&self, state: RunState) -> bool {
        self.load() >> COUNT_BITS >= state as u32
    }

    #[inline]
    pub fn workers(&self) -> usize {
        count(self.load())
    }

    /// Counts one more worker, if the pool is running and has fewer than `limit`.
    pub fn reserve(&self, limit: usize) -> bool {
        self.update(|state, workers| {
            (state == RunState::Running && workers < limit).then_some((state, workers + 1))
        })
    }

    /// As `reserve`, but also while a pool that is shut down still has workers.
    pub fn reserve_for_accepted_work(&self, limit: usize) -> bool {
        self.update(|state, workers| {
            let alive = state == RunState::Running || workers > 0;
            (alive && workers < limit).then_some((state, workers + 1))
        })
    }

    /// Counts a first worker, if the pool has none and has not begun to terminate.
    pub fn reserve_first(&self) -> bool {
        self.update(|state, workers| {
            (state < RunState::Tidying && workers == 0).then_some((state, 1))
        })
    }

    pub fn release(&self) {
        self.update(|state, workers| Some((state, workers - 1)));
    }

    pub fn advance(&self, to: RunState) {
        self.update(|state, workers| (state < to).then_some((to, workers)));
    }

    /// Enters `Tidying`. True for one caller only.
    pub fn begin_tidying(&self) -> bool {
        self.update(|state, workers| {
            let stopping = matches!(state, RunState::Shutdown | RunState::Stop);
            (stopping && workers == 0).then_some((RunState::Tidying, 0))
        })
    }
}
