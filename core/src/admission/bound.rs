//! Whether a task may be queued: the bound, the limits, and the submitters that wait for room.
//!
//! The limits change only while the gate is frozen, so a submitter that gets a permit has read them
//! all from one configuration. Every release of a permit is followed by waking one submitter.

use super::gate::{Gate, GateState};
use crate::settings::{Limits, Settings};
use crate::sync::{CachePadded, WaitList, Waiter};
use crate::task::Priority;

pub struct Admission {
    gate: Gate,
    limits: Limits,
    room: CachePadded<[WaitList; 3]>,
}

impl Admission {
    pub fn new(settings: &Settings, stripes: usize) -> Self {
        Self {
            gate: Gate::new(stripes),
            limits: Limits::new(settings),
            room: CachePadded::default(),
        }
    }

    #[inline]
    pub fn gate(&self) -> &Gate {
        &self.gate
    }

    #[inline]
    pub fn limits(&self) -> &Limits {
        &self.limits
    }

    /// The submitters that wait for room.
    #[inline]
    pub fn room(&self, priority: Priority) -> &WaitList {
        &self.room[priority as usize]
    }

    pub fn has_waiters(&self) -> bool {
        !self.room.iter().all(WaitList::is_empty)
    }

    /// Takes out every submitter that waits, for the caller to wake.
    pub fn take_waiters(&self) -> impl Iterator<Item = Waiter> {
        self.room.iter().rev().flat_map(WaitList::take_all)
    }

    /// The caller holds the registry's lock.
    pub fn set_limits(&self, change: impl FnOnce(&Limits)) {
        self.gate.frozen(|| {
            change(&self.limits);
            self.gate.invalidate();
        });
    }

    #[inline]
    pub fn has_room(&self, gate: GateState) -> bool {
        self.gate.has_room(gate, self.limits.capacity())
    }

    /// Takes a place in the queue, if a pool of this many `workers` need not grow first.
    #[inline]
    pub fn try_acquire(&self, workers: impl FnOnce() -> usize) -> bool {
        let gate = self.gate.load();
        gate.is_open()
            && workers() >= self.limits.first_growth()
            && self.has_room(gate)
            && self.gate.acquire(gate)
    }

    /// The size up to which a new task gets a new worker instead of a place in the queue.
    pub fn size_before_queueing(
        &self,
        gate: GateState,
        workers: usize,
        failed_starts: u32,
    ) -> usize {
        match failed_starts {
            0 if workers >= self.limits.first_growth() => 0,
            0 if !self.gate.has_room(gate, 0) => self.limits.first_growth(),
            // Only the core is started in spite of a free worker.
            0 if !self.limits.is_eager() => self.limits.core().max(1),
            1 if !gate.has_workers() => 1,
            _ => 0,
        }
    }

    /// Releases a worker's permit, and returns the submitter to wake for it.
    #[inline]
    pub fn release(&self, stripe: usize) -> Option<Waiter> {
        self.gate.release(stripe, 1);
        self.room(Priority::Normal).pop()
    }

    /// Wakes a submitter if it could get an answer now. The caller has fenced since the change.
    pub fn notify(&self, workers: usize) {
        if !self.has_waiters() {
            return;
        }
        let gate = self.gate.load();
        if gate.is_closed() {
            return self.take_waiters().for_each(Waiter::wake);
        }
        let has_room = !gate.is_open() || workers < self.limits.max() || self.has_room(gate);
        // The gate does not know how full the other priorities are.
        let may_enter = |priority: &Priority| *priority != Priority::Normal || has_room;
        (Priority::ALL.into_iter().filter(may_enter)).for_each(|it| self.notify_one(it));
    }

    pub fn notify_one(&self, priority: Priority) {
        self.room(priority).pop().into_iter().for_each(Waiter::wake);
    }
}
