//! The moves of a task between the side queues, each made under their one lock.

use std::mem;

use super::deque::NonEmpty;
use super::keys::Keys;
use super::places::{Place, Places};
use super::priorities::Priorities;
use super::shared::SharedQueue;
use super::timers::Timers;
use crate::admission::{Gate, GateState};
use crate::sync::{
    AtomicBool, AtomicU64, CachePadded, Mutex, MutexGuard, Ordering, Time, WaitList, fence,
};
use crate::task::{Entry, Priority, QueueRef, Record};

/// What the side queues feed.
#[derive(Clone, Copy)]
pub struct MainQueue<'a> {
    pub gate: &'a Gate,
    pub tasks: &'a SharedQueue<Entry>,
    /// Makes a worker look beyond the shared queue when its task ends.
    pub other_work: &'a NonEmpty,
}

/// The settings that a task is queued under.
#[derive(Clone, Copy)]
pub struct Bounds {
    pub capacity: usize,
    /// The time now, if tasks are to carry it.
    pub stamp: Option<Time>,
    pub has_timeout: bool,
}

/// How an attempt to queue a task ended.
pub enum Attempt {
    Queued,
    NoRoom,
    /// The gate has changed since it was read.
    Retry,
}

/// What the caller must do once the lock is free.
#[derive(Default)]
#[must_use]
pub struct Changes {
    /// A task has entered the shared queue.
    pub has_queued: bool,
    /// By priority.
    pub has_room: [bool; 3],
    /// A key has no task left, so one that was refused may now start at once.
    pub is_key_freed: bool,
    pub is_alarm_moved: bool,
    /// A ready task could not move because the gate was frozen.
    pub must_retry: bool,
}

#[derive(Default)]
struct State {
    timers: Timers,
    keys: Keys,
    priorities: Priorities,
    places: Places,
    last_number: u64,
    are_series_ended: bool,
    /// Tasks to evict, by priority, oldest last. Those that came since are younger than them all.
    victims: [Vec<QueueRef>; 3],
}

/// Read by idle workers, so kept away from the lock's cache line.
#[derive(Default)]
struct Flags {
    is_used: AtomicBool,
    has_ready: AtomicBool,
    has_tasks: AtomicBool,
}

#[derive(Default)]
pub struct SideQueues {
    flags: CachePadded<Flags>,
    state: Mutex<State>,
    accepted: AtomicU64,
    /// Runs of periodic tasks that have been accepted and have not ended.
    open_runs: AtomicU64,
    /// Workers that have joined a task which cannot start yet.
    joiners: CachePadded<WaitList>,
}

impl SideQueues {
    /// Whether the gate may have held permits.
    pub fn is_used(&self) -> bool {
        self.flags.is_used.load(Ordering::Relaxed)
    }

    #[inline]
    pub fn has_ready(&self) -> bool {
        self.flags.has_ready.load(Ordering::Relaxed)
    }

    /// Whether an accepted task is here, due or not.
    pub fn has_tasks(&self) -> bool {
        // Acquire: pairs with `publish`, so that the permit of a task that has left is seen.
        self.flags.has_tasks.load(Ordering::Acquire)
    }

    /// How many tasks with options have been accepted. The gate counts none of them.
    pub fn accepted(&self) -> u64 {
        self.accepted.load(Ordering::Relaxed)
    }

    pub fn open_runs(&self) -> u64 {
        self.open_runs.load(Ordering::Acquire)
    }

    /// Call before an accepted task is counted as finished.
    pub fn count_end(&self, task: Option<&Record>) {
        if task.is_some_and(|task| task.options().is_periodic) {
            self.open_runs.fetch_sub(1, Ordering::Relaxed);
        }
    }

    /// Woken whenever a task becomes ready.
    pub fn joiners(&self) -> &WaitList {
        &self.joiners
    }

    /// Whoever changes anything must end with `unlock`.
    pub fn lock<'a>(&'a self, main: MainQueue<'a>) -> Locked<'a> {
        Locked {
            side: self,
            state: self.state.lock(),
            main,
            changes: Changes::default(),
            has_readied: false,
        }
    }
}

pub struct Locked<'a> {
    side: &'a SideQueues,
    state: MutexGuard<'a, State>,
    main: MainQueue<'a>,
    changes: Changes,
    has_readied: bool,
}

impl Locked<'_> {
    // Coming in.

    pub fn is_key_free(&self, key: Option<u64>) -> bool {
        self.state.keys.turn(key).is_none()
    }

    /// Accepts the task that `make` builds, if it has room or a free worker to start on.
    pub fn queue(
        &mut self,
        (priority, key): (Priority, Option<u64>),
        bounds: Bounds,
        gate: GateState,
        make: impl FnOnce() -> QueueRef,
    ) -> Attempt {
        let has_turn = self.is_key_free(key);
        let place = match Place::for_priority(priority) {
            Place::Held if has_turn && self.main.gate.has_room(gate, bounds.capacity) => {
                Place::Queue
            }
            place if self.has_room(place, gate, bounds.capacity) => place,
            _ if self.move_to_free_workers() => return Attempt::Retry,
            _ if has_turn && self.main.gate.has_room(gate, 0) => Place::Queue,
            _ => return Attempt::NoRoom,
        };
        if !self.acquire(place, gate) {
            return Attempt::Retry;
        }
        let task = self.accept(make());
        if let Some(task) = self.enter(task, place, bounds) {
            match place {
                Place::Queue => self.push_to_main(task),
                _ => self.make_ready(task),
            }
        }
        Attempt::Queued
    }

    /// Accepts a task, whose key must be free, as the first of a new worker.
    pub fn hand_off(&mut self, task: QueueRef, bounds: Bounds) -> Option<QueueRef> {
        let task = self.accept(task);
        self.enter(task, Place::Queue, bounds)
    }

    /// Accepts a task, with no key, that its submitter will run at once.
    pub fn accept_to_run(&mut self, task: QueueRef, bounds: Bounds) -> QueueRef {
        self.count_accepted();
        task.set_queued_at(bounds.stamp);
        task
    }

    pub fn timers(&self) -> usize {
        self.state.places.timers()
    }

    pub fn add_series(&mut self) {
        self.state.places.add_series();
    }

    pub fn remove_series(&mut self) {
        self.state.places.remove_series();
    }

    /// Keeps a task until it is `due`.
    pub fn delay(&mut self, task: QueueRef, due: Time) {
        let (task, place) = if task.record().options().is_periodic {
            self.state.timers.watch_deadline(&task);
            (task, Place::NextRun)
        } else {
            (self.accept(task), Place::Timer)
        };
        self.state.places.set(task.record(), place);
        self.state.timers.delay(task, due);
    }

    /// From now on, a task that is due later than `horizon` expires at once.
    pub fn set_horizon(&mut self, horizon: Time) {
        self.state.timers.set_horizon(horizon);
    }

    /// Queues one task that is due, and tells whether there was one.
    pub fn queue_one_due(&mut self, now: Time, bounds: Bounds) -> bool {
        let Some(task) = self.state.timers.pop_due(now) else {
            return false;
        };
        let options = task.record().options();
        if options.is_periodic {
            self.count_accepted();
            // Release: pairs with `open_runs`, so that the run is then seen as accepted too.
            self.side.open_runs.fetch_add(1, Ordering::Release);
        }
        let wanted = Place::for_priority(options.priority);
        let place = loop {
            let gate = self.main.gate.load();
            if !self.has_room(wanted, gate, bounds.capacity) {
                break [Place::Due, Place::DueRun][usize::from(options.is_periodic)];
            } else if self.acquire(wanted, gate) {
                break wanted;
            }
        };
        if let Some(task) = self.enter(task, place, bounds) {
            self.make_ready(task);
        }
        true
    }

    fn has_room(&self, place: Place, gate: GateState, capacity: usize) -> bool {
        self.state.places.count(place) < capacity
            && (place != Place::Held || self.main.gate.has_room(gate, capacity))
    }

    /// Takes the permit that `place` needs, if any. Fails if the gate has changed in a way that
    /// matters.
    fn acquire(&mut self, place: Place, state: GateState) -> bool {
        let gate = self.main.gate;
        if place == Place::Held && !self.side.is_used() {
            self.side.flags.is_used.store(true, Ordering::Relaxed);
        }
        match place {
            Place::Queue => gate.acquire_uncounted(state),
            Place::Held => gate.acquire_held(state),
            _ => gate.load().has_same_flags(state),
        }
    }

    fn accept(&mut self, task: QueueRef) -> QueueRef {
        self.count_accepted();
        self.state.timers.watch_deadline(&task);
        task
    }

    fn count_accepted(&mut self) {
        (self.side.accepted).store(self.side.accepted() + 1, Ordering::Relaxed);
    }

    /// Gives a task its place and its age. Gives it back unless it must wait for its key.
    fn enter(&mut self, task: QueueRef, place: Place, bounds: Bounds) -> Option<QueueRef> {
        let (state, record) = (&mut *self.state, task.record());
        state.places.set(record, place);
        state.last_number += 1;
        record.set_age(state.last_number, self.main.tasks.injector().pushed());
        task.set_queued_at(bounds.stamp);
        if let Some(now) = bounds.stamp.filter(|_| bounds.has_timeout) {
            state.timers.watch_wait(&task, now);
        }
        // A joiner may be waiting for it to fall due, and can now help with its key.
        self.has_readied = true;
        state.keys.add(task)
    }

    fn make_ready(&mut self, task: QueueRef) {
        self.state.priorities.push(task);
        self.has_readied = true;
    }

    // Going out.

    /// The task for a busy worker to run next, in the place of releasing its permit. `None` if one
    /// in the main queue goes first. Of the injector's tasks, `plain_gone` have left the main queue.
    pub fn take_next(&mut self, plain_gone: Option<u64>) -> Option<QueueRef> {
        if self.state.priorities.is_empty() {
            return None;
        }
        let main_waits = self.main.gate.backlog() > 0;
        let priority = self.next_priority(main_waits)?;
        self.state.priorities.count_passes(priority, main_waits);
        if priority == Priority::Normal && main_waits {
            let oldest = self.state.priorities.oldest(priority)?;
            plain_gone.filter(|gone| *gone >= oldest.record().plain_ahead())?;
        }
        let task = self.state.priorities.pop(priority)?;
        self.leave(task.record(), Place::Queue);
        Some(task)
    }

    fn next_priority(&mut self, main_waits: bool) -> Option<Priority> {
        loop {
            let priority = self.state.priorities.next(main_waits)?;
            let has_living = self.state.priorities.oldest(priority).is_some();
            if has_living || (priority == Priority::Normal && main_waits) {
                return Some(priority);
            }
        }
    }

    /// Moves ready tasks to the shared queue while a worker is free, and tells whether it moved any.
    fn move_to_free_workers(&mut self) -> bool {
        let (gate, mut has_moved) = (self.main.gate, false);
        while !self.state.priorities.is_empty() {
            let state = gate.load();
            self.changes.must_retry = state.is_frozen();
            if state.is_frozen() || !state.has_workers() || !gate.has_room(state, 0) {
                break;
            }
            let Some(priority) = self.next_priority(false) else {
                break;
            };
            if gate.acquire_uncounted(state) {
                self.state.priorities.count_passes(priority, false);
                let task = self.state.priorities.pop(priority).expect("it waits");
                self.leave(task.record(), Place::Queue);
                self.push_to_main(task);
                has_moved = true;
            }
        }
        has_moved
    }

    fn push_to_main(&mut self, task: QueueRef) {
        self.main.tasks.push_with(|| Entry::Cell(task));
        self.changes.has_queued = true;
    }

    /// Frees a task's place for `next`, and returns it.
    fn leave(&mut self, task: &Record, next: Place) -> Place {
        let place = self.state.places.set(task, next);
        if place == Place::Held {
            self.main.gate.release_held();
        }
        let priority = task.options().priority;
        self.changes.has_room[priority as usize] |= place == Place::for_priority(priority);
        place
    }

    /// Frees the place of a task that the caller has claimed, and returns it. For `Place::Queue`
    /// the caller must release the permit.
    pub fn give_up_place(&mut self, task: &Record) -> Place {
        let place = self.leave(task, Place::None);
        match place {
            Place::Timer | Place::NextRun => self.state.timers.count_cancelled_delay(),
            // Drops it from the ready tasks if it is the oldest, so that no worker starts for it.
            _ => _ = self.state.priorities.oldest(task.options().priority),
        }
        place
    }

    /// Call when a task has ended, in whatever way.
    pub fn pass_turn(&mut self, ended: &Record) {
        match self.state.keys.pass_turn(ended) {
            Some(next) => self.make_ready(next),
            None => self.changes.is_key_freed |= ended.options().key.is_some(),
        }
    }

    /// Whether `task` is due, and has the turn if it has a key.
    pub fn may_start(&self, task: &Record) -> bool {
        let is_its = |turn: &QueueRef| std::ptr::eq(turn.record(), task);
        Place::of(task).is_due()
            && (task.options().key).is_none_or(|key| self.turn(key).is_some_and(is_its))
    }

    /// The task that must end before `task`, which is due, can have the turn.
    pub fn ahead_of(&self, task: &Record) -> Option<QueueRef> {
        let is_due = Place::of(task).is_due();
        self.turn(task.options().key.filter(|_| is_due)?).cloned()
    }

    fn turn(&self, key: u64) -> Option<&QueueRef> {
        self.state.keys.turn(Some(key))
    }

    /// The oldest task here with a place of this priority, unless the main queue has an older one.
    pub fn take_victim(&mut self, priority: Priority) -> Option<QueueRef> {
        let (state, place) = (&mut *self.state, Place::for_priority(priority));
        let is_victim = |task: &QueueRef| Place::of(task.record()) == place && !task.is_dead();
        let victims = &mut state.victims[priority as usize];
        while victims.pop_if(|task| !is_victim(task)).is_some() {}
        if victims.is_empty() && state.places.count(place) > 0 {
            let all = state.priorities.iter().chain(state.keys.waiting());
            victims.extend(all.filter(|task| is_victim(task)).cloned());
            victims.sort_unstable_by_key(|task| !task.record().number());
        }
        let main = self.main;
        victims.pop_if(|task| {
            place != Place::Held || main.gate.backlog() <= 0 || main.is_younger_than(task)
        })
    }

    pub fn pop_expired(
        &mut self,
        now: Time,
        is_stale: impl FnOnce(Time) -> bool,
    ) -> Option<QueueRef> {
        self.state.timers.pop_expired(now, is_stale)
    }

    /// When a task next falls due or meets its deadline, and when the oldest was queued.
    pub fn next_times(&mut self, now: Time) -> (Time, Option<Time>) {
        let timers = &mut self.state.timers;
        (timers.next_alarm(now), timers.earliest_queued())
    }

    pub fn are_series_ended(&self) -> bool {
        self.state.are_series_ended
    }

    /// Takes out the runs of periodic tasks that are not yet due, and marks them as returned. No
    /// more may be added.
    pub fn end_series(&mut self) -> Vec<Entry> {
        self.state.are_series_ended = true;
        let is_run = |task: &QueueRef| Place::of(task.record()) == Place::NextRun;
        let runs = self.state.timers.take_delayed_if(is_run);
        self.mark_returned(runs)
    }

    /// Leaves out the dead, whose places their claimers give up.
    fn mark_returned(&mut self, mut tasks: Vec<QueueRef>) -> Vec<Entry> {
        tasks.retain(QueueRef::mark_returned);
        for task in tasks.iter().map(QueueRef::record) {
            let is_due = Place::of(task).is_due();
            self.leave(
                task,
                if is_due {
                    Place::None
                } else {
                    Place::ReturnedEarly
                },
            );
        }
        tasks.into_iter().map(Entry::Cell).collect()
    }

    /// Takes out every accepted task and marks it as returned: those that are due, oldest first,
    /// and then the others, soonest first.
    pub fn take_all(&mut self) -> Vec<Entry> {
        let state = &mut *self.state;
        let ready = mem::take(&mut state.priorities);
        let mut tasks: Vec<_> = ready
            .iter()
            .cloned()
            .chain(state.keys.take_waiting())
            .collect();
        tasks.sort_unstable_by_key(|task| task.record().number());
        tasks.extend(mem::take(&mut state.timers).into_delayed());
        state.victims = Default::default();
        self.has_readied = true;
        self.mark_returned(tasks)
    }

    // What is here.

    /// Tasks that have a place in the queue of their priority.
    pub fn queued(&self) -> usize {
        self.state.places.queued()
    }

    /// Tasks that fell due and found no room.
    pub fn overdue(&self) -> usize {
        self.state.places.overdue()
    }

    /// Whether no accepted task is here.
    pub fn is_empty(&self) -> bool {
        self.queued() + self.overdue() + self.state.places.count(Place::Timer) == 0
    }

    /// Tells workers what is here now, and moves ready tasks to those that are free.
    pub fn unlock(mut self) -> Changes {
        self.publish();
        if self.move_to_free_workers() || self.state.priorities.is_empty() {
            self.publish();
        }
        self.changes.is_alarm_moved = self.state.timers.take_alarm_moved();
        drop(self.state);
        if self.has_readied {
            self.side.joiners.notify_all();
        }
        self.changes
    }

    fn publish(&mut self) {
        let flags = &self.side.flags;
        if self.side.has_tasks() == self.is_empty() {
            flags.has_tasks.store(!self.is_empty(), Ordering::Release);
        }
        let has_ready = !self.state.priorities.is_empty();
        if self.side.has_ready() != has_ready {
            flags.has_ready.store(has_ready, Ordering::Relaxed);
            self.main.other_work.count(has_ready);
            // Pairs with the fence in `Gate::release`.
            fence();
        }
    }
}

impl MainQueue<'_> {
    /// Whether every task now in the injector came after `task`.
    fn is_younger_than(&self, task: &QueueRef) -> bool {
        self.tasks.injector().taken() >= task.record().plain_ahead()
    }
}
