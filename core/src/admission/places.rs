//! Counts of the places that are not permits of the gate.
//!
//! A task that moves takes its new place before it frees the old, and only ever moves from a timer
//! to the queue. So a look in that order misses none.

use crate::sync::Ordering::{AcqRel, Acquire, Relaxed, Release};
use crate::sync::{AtomicU64, AtomicUsize, CachePadded};
use crate::task::{Place, Priority, Record};

/// The places of the low priority, or of the high one. Submitters write one total and workers the
/// other, so that neither waits for the other's cache line.
#[derive(Default)]
pub struct SidePlaces {
    /// With a past value of `freed`, which can only be too low.
    taken: CachePadded<(AtomicU64, AtomicU64)>,
    freed: CachePadded<AtomicU64>,
}

impl SidePlaces {
    #[inline]
    pub(super) fn try_take(&self, capacity: impl Fn() -> usize) -> bool {
        let (taken, known_freed) = &*self.taken;
        let refresh = || {
            let freed = self.freed.load(Acquire);
            known_freed.store(freed, Relaxed);
            freed
        };
        let take = |taken: u64| {
            let is_below = |freed: u64| taken < freed.saturating_add(capacity() as u64);
            (is_below(known_freed.load(Relaxed)) || is_below(refresh())).then_some(taken + 1)
        };
        taken.fetch_update(AcqRel, Acquire, take).is_ok()
    }

    #[inline]
    pub(super) fn free(&self) {
        self.freed.fetch_add(1, Release);
    }

    pub(super) fn in_use(&self) -> usize {
        let taken = self.taken.0.load(Acquire);
        taken.saturating_sub(self.freed.load(Acquire)) as usize
    }

    /// Unlike `in_use`, never wrongly `false` while places come and go.
    pub(super) fn is_any_in_use(&self) -> bool {
        let freed = self.freed.load(Acquire);
        self.taken.0.load(Acquire) > freed
    }
}

/// One of the places that `timer_capacity` bounds.
const BOUNDED: u64 = 1;
/// One accepted task that is not yet due.
const EARLY: u64 = 1 << 32;

#[derive(Default)]
pub struct TimerPlaces {
    word: AtomicU64,
    /// Tasks that fell due and found no room.
    overdue: AtomicUsize,
    /// Runs of periodic tasks that have been accepted and have not ended.
    open_runs: AtomicU64,
}

impl TimerPlaces {
    pub(super) fn try_take(&self, is_series: bool, capacity: usize) -> bool {
        let unit = if is_series { BOUNDED } else { BOUNDED + EARLY };
        let most = (capacity as u64).min(EARLY - 1);
        let take = |word: u64| (word % EARLY < most).then(|| word + unit);
        self.word.fetch_update(AcqRel, Relaxed, take).is_ok()
    }

    pub(super) fn take_past_bound(&self) {
        self.word.fetch_add(BOUNDED + EARLY, AcqRel);
    }

    pub fn free_series(&self) {
        self.word.fetch_sub(BOUNDED, Release);
    }

    #[inline]
    pub fn free(&self, place: Place) {
        match place {
            Place::Timer => _ = self.word.fetch_sub(BOUNDED + EARLY, Release),
            Place::Overdue => {
                self.word.fetch_sub(BOUNDED, Release);
                self.overdue.fetch_sub(1, Release);
            }
            Place::OverdueRun => _ = self.overdue.fetch_sub(1, Release),
            _ => {}
        }
    }

    /// Counts a task as overdue beside its `early` place, which the caller then frees.
    pub(super) fn take_overdue(&self, early: Place) -> Place {
        self.overdue.fetch_add(1, Release);
        if early == Place::NextRun {
            return Place::OverdueRun;
        }
        self.word.fetch_add(BOUNDED, Release);
        Place::Overdue
    }

    /// The places that `timer_capacity` bounds.
    pub fn in_use(&self) -> usize {
        (self.word.load(Acquire) % EARLY) as usize
    }

    pub fn early(&self) -> usize {
        (self.word.load(Acquire) / EARLY) as usize
    }

    #[inline]
    pub fn overdue(&self) -> usize {
        self.overdue.load(Acquire)
    }

    /// Call once the run has been counted as accepted.
    pub fn open_run(&self) {
        // Release: pairs with `open_runs`, so that the run is then seen as accepted too.
        self.open_runs.fetch_add(1, Release);
    }

    /// Call before an accepted task is counted as finished.
    #[inline]
    pub fn close_run(&self, task: Option<&Record>) {
        if task.is_some_and(|task| task.options().is_periodic) {
            self.open_runs.fetch_sub(1, Relaxed);
        }
    }

    pub fn open_runs(&self) -> u64 {
        self.open_runs.load(Acquire)
    }
}

/// What a key has queued beyond its *share*, a quarter of the capacity. Its priority gets further
/// places for that, so that a busy key leaves room for the others.
#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
pub struct Excess {
    within_bound: usize,
    /// Follow-ups that could not wait, and what a lower capacity has left over.
    past_bound: usize,
}

impl Excess {
    /// That of a key with this many tasks behind the one that has the turn.
    #[inline]
    pub fn of(queued: usize, capacity: usize) -> Self {
        let within = queued.min(capacity);
        Self {
            within_bound: (within + 1).saturating_sub(capacity / 4).min(within),
            past_bound: queued - within,
        }
    }
}

/// The tasks that wait for their key, and all keys' excess by priority.
#[derive(Default)]
pub struct Blocked {
    tasks: AtomicUsize,
    excess: [(AtomicUsize, AtomicUsize); 3],
}

impl Blocked {
    /// Counts more `tasks`, or fewer, under a key whose excess has changed.
    pub fn add(&self, priority: Priority, tasks: isize, before: Excess, now: Excess) {
        self.tasks.fetch_add(tasks as usize, Release);
        let add = |total: &AtomicUsize, before: usize, now: usize| {
            (now != before).then(|| total.fetch_add(now.wrapping_sub(before), Release))
        };
        let (within, past) = &self.excess[priority as usize];
        add(within, before.within_bound, now.within_bound);
        add(past, before.past_bound, now.past_bound);
    }

    pub(super) fn tasks(&self) -> usize {
        self.tasks.load(Acquire)
    }

    /// The places of a priority, if the excess were greater by `more`.
    pub(super) fn stretch(&self, capacity: usize, priority: Priority, more: usize) -> usize {
        let (within, past) = &self.excess[priority as usize];
        let within = (within.load(Acquire) + more).min(capacity - capacity / 4);
        capacity.saturating_add(within + past.load(Acquire))
    }
}
