//! Whether a task may be queued: the bound, the limits, and the submitters that wait for room.
//!
//! The limits change only while the gate is frozen, so a submitter that gets a permit has read them
//! all from one configuration. Every release of a permit is followed by waking one submitter.

use super::gate::{Gate, GateState};
use super::places::{Blocked, SidePlaces, TimerPlaces};
use super::wakeups::Wakeups;
use crate::settings::{Limits, Settings, UNBOUNDED};
use crate::sync::{CachePadded, WaitList, Waiter};
use crate::task::{PRIORITIES, Place, Priority};

/// What a task with options needs a place for.
#[derive(Clone, Copy)]
pub struct Need {
    pub priority: Priority,
    /// It has its key's turn, if it has a key.
    pub may_start: bool,
    /// No older task of its priority is waiting.
    pub is_first: bool,
    /// It would add to its key's excess.
    pub is_excess: bool,
    /// It has not been counted as accepted.
    pub is_new: bool,
    pub is_past_bound: bool,
}

/// Why an attempt to take a place failed.
#[derive(Clone, Copy, PartialEq)]
pub enum Miss {
    NoRoom,
    /// Its key has all the tasks that it may, or an earlier submitter is waiting under it.
    NoRoomForKey,
    /// The gate has changed since it was read.
    Retry,
}

pub struct Admission {
    gate: Gate,
    limits: CachePadded<Limits>,
    /// Low, then high.
    side: [SidePlaces; 2],
    timers: CachePadded<TimerPlaces>,
    blocked: CachePadded<Blocked>,
    room: CachePadded<[WaitList; 3]>,
}

impl Admission {
    pub fn new(settings: &Settings, stripes: usize) -> Self {
        Self {
            gate: Gate::new(stripes),
            limits: Limits::new(settings).into(),
            side: Default::default(),
            timers: CachePadded::default(),
            blocked: CachePadded::default(),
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
        let capacity = self.limits.capacity();
        self.gate.has_room(gate, capacity) || self.has_further_room(gate, capacity, false)
    }

    #[cold]
    fn has_further_room(&self, gate: GateState, capacity: usize, is_excess: bool) -> bool {
        let places = self
            .blocked
            .stretch(capacity, Priority::Normal, is_excess.into());
        places > capacity && self.gate.has_room(gate, places)
    }

    #[inline]
    pub fn timers(&self) -> &TimerPlaces {
        &self.timers
    }

    pub fn blocked(&self) -> &Blocked {
        &self.blocked
    }

    #[inline]
    fn side(&self, priority: Priority) -> &SidePlaces {
        &self.side[priority as usize / 2]
    }

    /// Takes a place in the queue of a priority, and counts a new task as accepted. A task that has
    /// a free worker to start on gets a permit, whatever its priority.
    #[inline]
    pub fn take(&self, gate: GateState, need: Need, wakeups: &mut Wakeups) -> Result<Place, Miss> {
        let capacity = if need.is_past_bound {
            UNBOUNDED
        } else {
            self.limits.capacity()
        };
        let acquire = || match need.is_new {
            true => self.gate.acquire(gate),
            false => self.gate.acquire_uncounted(gate),
        };
        // Only a due task comes while workers cannot be counted on.
        let may_start = need.may_start && gate.has_workers() && !gate.is_frozen();
        let places = || {
            self.blocked
                .stretch(capacity, need.priority, need.is_excess.into())
        };
        if need.priority == Priority::Normal {
            let has_room = self.gate.has_room(gate, capacity)
                || self.has_further_room(gate, capacity, need.is_excess);
            // A free worker is of no use to a task that cannot start.
            let has_place =
                || self.gate.held() < capacity as u64 || self.gate.held() < places() as u64;
            match (has_room, may_start) {
                (true, true) => acquire().then_some(Place::Queue).ok_or(Miss::Retry),
                (true, false) if has_place() => self
                    .gate
                    .hold(acquire)
                    .then_some(Place::Held)
                    .ok_or(Miss::Retry),
                _ => Err(Miss::NoRoom),
            }
        } else if may_start && need.is_first && self.gate.has_room(gate, 0) {
            acquire().then_some(Place::Queue).ok_or(Miss::Retry)
        } else if self.side(need.priority).try_take(places) {
            let undo = || self.side(need.priority).free();
            (!need.is_new || self.confirm(gate, undo, wakeups))
                .then_some(Place::Side)
                .ok_or(Miss::Retry)
        } else {
            Err(Miss::NoRoom)
        }
    }

    /// Takes a place among the timers: for a delayed task, which it counts, or for a series.
    pub fn take_timer(
        &self,
        gate: GateState,
        is_series: bool,
        wakeups: &mut Wakeups,
    ) -> Result<(), Miss> {
        if !self
            .timers
            .try_take(is_series, self.limits.timer_capacity())
        {
            return Err(Miss::NoRoom);
        }
        let undo = || self.timers.free(Place::Timer);
        (is_series || self.confirm(gate, undo, wakeups))
            .then_some(())
            .ok_or(Miss::Retry)
    }

    /// As `take_timer` for a task's next attempt, which is never refused for want of room.
    pub fn take_timer_past_bound(&self, gate: GateState, wakeups: &mut Wakeups) -> bool {
        self.timers.take_past_bound();
        self.confirm(gate, || self.timers.free(Place::Timer), wakeups)
    }

    #[inline]
    fn confirm(&self, gate: GateState, undo: impl FnOnce(), wakeups: &mut Wakeups) -> bool {
        let is_confirmed = self.gate.confirm(gate);
        match is_confirmed {
            true => self.gate.accept_without_permit(),
            // A shutdown may have seen the place, and be waiting for it.
            false => wakeups.everyone = (undo(), true).1,
        }
        is_confirmed
    }

    /// A place for a task that falls due, which is never refused. It still has its `early` one.
    pub fn take_when_due(&self, early: Place, need: Option<Need>, wakeups: &mut Wakeups) -> Place {
        loop {
            match need.map(|need| self.take(self.gate.load(), need, wakeups)) {
                Some(Ok(place)) => return place,
                Some(Err(Miss::Retry)) => {}
                _ => return self.timers.take_overdue(early),
            }
        }
    }

    /// Gives a new task the place of one that is being evicted.
    pub fn take_over(&self, place: Place, may_start: bool) -> Place {
        self.gate.accept_without_permit();
        match (place, may_start) {
            (Place::Queue, false) if self.gate.hold(|| true) => Place::Held,
            (Place::Held, true) => {
                self.gate.stop_holding();
                Place::Queue
            }
            _ => place,
        }
    }

    /// Frees the place of a task that no free worker starts.
    #[inline]
    pub fn free(&self, place: Place, priority: Priority, stripe: usize, wakeups: &mut Wakeups) {
        match place {
            Place::Queue => self.gate.release(stripe, 1),
            Place::Held => self.gate.release_held(stripe),
            Place::Side => self.side(priority).free(),
            _ => return self.timers.free(place),
        }
        let priority = if place == Place::Side {
            priority
        } else {
            Priority::Normal
        };
        wakeups.room[priority as usize] = true;
    }

    /// Frees the place of a task that a free worker starts, and takes back that worker's permit.
    #[inline]
    pub fn start(&self, place: Place, priority: Priority, wakeups: &mut Wakeups) {
        match place {
            Place::Queue => {}
            Place::Held => self.gate.stop_holding(),
            _ => {
                self.gate.force();
                self.free(place, priority, 0, wakeups);
            }
        }
    }

    /// Whether an accepted task that is due has a place on which no worker counts.
    pub fn has_due_aside(&self) -> bool {
        self.timers.overdue() > 0
            || self.side.iter().any(SidePlaces::is_any_in_use)
            || self.gate.held() > 0
    }

    /// As `has_due_aside`, due or not.
    pub fn has_any_aside(&self) -> bool {
        self.timers.early() > 0 || self.has_due_aside()
    }

    /// Whether one of those could start now.
    pub fn has_ready_aside(&self) -> bool {
        self.timers.overdue() + self.queued_aside() > self.blocked.tasks()
    }

    fn queued_aside(&self) -> usize {
        self.side.iter().map(SidePlaces::in_use).sum::<usize>() + self.gate.held() as usize
    }

    /// Tasks in the queue that no free worker is about to take.
    pub fn queued(&self) -> usize {
        self.queued_aside() + usize::try_from(self.gate.backlog()).unwrap_or(0)
    }

    /// About how many accepted tasks have not started, and how many series there are.
    pub fn unstarted(&self) -> usize {
        self.timers.in_use() + self.queued()
    }

    /// Takes a place in the queue, if a pool of this many `workers` need not grow first.
    #[inline]
    pub fn try_acquire(&self, workers: impl FnOnce() -> usize) -> bool {
        let gate = self.gate.load();
        gate.is_open()
            && workers() >= self.limits.first_growth()
            && self.gate.has_room(gate, self.limits.capacity())
            && self.gate.acquire(gate)
    }

    /// As `try_acquire`, for a task that has been accepted already.
    #[inline]
    pub fn try_acquire_when_due(&self, workers: impl Fn() -> usize) -> bool {
        loop {
            let gate = self.gate.load();
            let is_plain = gate.is_open()
                && workers() >= self.limits.first_growth()
                && self.gate.has_room(gate, self.limits.capacity());
            if !is_plain || self.gate.acquire_uncounted(gate) {
                return is_plain;
            }
        }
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
        (PRIORITIES.into_iter().filter(may_enter)).for_each(|it| self.notify_one(it));
    }

    fn notify_one(&self, priority: Priority) {
        self.room(priority).pop().into_iter().for_each(Waiter::wake);
    }
}
