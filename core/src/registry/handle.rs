//! The half of a worker that other threads see.

use std::time::Duration;

use super::activity::{Activity, WorkerDump};
use crate::sync::{AtomicBool, AtomicU32, AtomicUsize, CachePadded, Counter, Ordering, Time};

#[derive(Clone, Copy, PartialEq)]
pub enum WorkerState {
    /// Starting or leaving.
    Away,
    /// May take a task at any moment. A worker fences between entering this state and doing so.
    Free,
    Busy,
}

/// Set beside `Busy` while the work is a task, and not a fork.
const IN_TASK: u32 = 1 << 8;

#[derive(Default)]
pub struct WorkerHandle {
    state: CachePadded<AtomicU32>,
    stripe: usize,
    /// These two change under the registry's lock.
    index: AtomicUsize,
    has_mail: AtomicBool,
    /// Outermost tasks with nothing left to do, hooks and destructors included.
    finished: Counter,
    /// Those that ran inside another task. They are apart so that they do not reset its age.
    finished_inside: Counter,
    activity: Activity,
}

impl WorkerHandle {
    pub(super) fn new(thread: String, stripe: usize) -> Self {
        Self {
            stripe,
            activity: Activity::new(thread),
            ..Self::default()
        }
    }

    /// No other live worker of the pool has the same.
    #[inline]
    pub fn index(&self) -> usize {
        self.index.load(Ordering::Relaxed)
    }

    pub(super) fn set_index(&self, index: usize) {
        self.index.store(index, Ordering::Relaxed);
    }

    #[inline]
    pub fn has_mail(&self) -> bool {
        self.has_mail.load(Ordering::Relaxed)
    }

    pub(super) fn set_has_mail(&self, has_mail: bool) {
        self.has_mail.store(has_mail, Ordering::Relaxed);
    }

    pub(super) fn is(&self, state: WorkerState) -> bool {
        self.state.load(Ordering::Relaxed) & !IN_TASK == state as u32
    }

    #[inline]
    pub fn set_state(&self, state: WorkerState) {
        self.state.store(state as u32, Ordering::Relaxed);
    }

    #[inline]
    pub fn set_busy_with_task(&self) {
        (self.state).store(WorkerState::Busy as u32 | IN_TASK, Ordering::Relaxed);
    }

    /// How long its task has run, at least. See `Activity::age`.
    pub fn task_age(&self, now: Time) -> Option<Duration> {
        // Read first, or the task that is ending could pass for the next one.
        let finished = self.finished.get();
        if self.state.load(Ordering::Relaxed) & IN_TASK == 0 {
            self.activity.forget_sighting();
            return None;
        }
        Some(self.activity.age(finished, now))
    }

    /// Runs a task in the middle of other work, and counts it as finished. Inside a fork it is the
    /// outermost task.
    #[inline]
    pub fn run_nested(&self, task: impl FnOnce()) {
        let state = || self.state.load(Ordering::Relaxed);
        let before = state();
        let is_outermost = before & IN_TASK == 0;
        if is_outermost {
            self.state.store(before | IN_TASK, Ordering::Relaxed);
        }
        task();
        if is_outermost {
            self.state.store(state() & !IN_TASK, Ordering::Relaxed);
            self.finish_task();
        } else {
            self.finished_inside.add(1);
        }
    }

    /// Which of the gate's stripes takes its releases.
    #[inline]
    pub fn stripe(&self) -> usize {
        self.stripe
    }

    #[inline]
    pub fn activity(&self) -> &Activity {
        &self.activity
    }

    pub fn dump(&self) -> WorkerDump {
        self.activity.dump(self.is(WorkerState::Busy))
    }

    #[inline]
    pub fn finish_task(&self) {
        self.finished.add(1);
    }

    pub fn finished(&self) -> u64 {
        self.finished.get() + self.finished_inside.get()
    }
}
