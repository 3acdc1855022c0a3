//! A task's moves from where it first waits to its lane, and out of the queue unrun.

use super::dependents::Dependents;
use super::keys::{Keys, LockedKey};
use super::line::Ticket;
use super::ready::{Oldest, Ready, Resumed};
use super::timers::{Event, LockedTimers, Timers};
use crate::admission::{Admission, GateState, Miss, Need, Wakeups};
use crate::sync::{CachePadded, Pinned, Time, WaitList, thread};
use crate::task::{Entry, Place, Priority, QueueRef, Record, Standing};

/// How many due tasks a periodic task's run waits behind, to keep timers in the order due.
const MOST_DUE_AHEAD: u64 = 64;
/// How many tasks fall due in one hold of the timers' lock.
const DUE_BATCH: usize = 64;

/// On what terms a task comes in.
#[derive(Clone, Copy, PartialEq)]
pub enum Terms {
    /// If there is room, and no submitter with an earlier ticket under its key.
    Bounded(Option<Ticket>),
    PastBound,
    /// In this place, of a task that is being evicted.
    InPlaceOf(Place),
    /// If it may start at once, on a worker that the caller has for it.
    ToWorker(Option<Ticket>),
}

impl Terms {
    pub fn ticket(self) -> Option<Ticket> {
        match self {
            Self::Bounded(ticket) | Self::ToWorker(ticket) => ticket,
            _ => None,
        }
    }
}

/// The tasks that `shutdown_now` has taken out, marked as returned and with their places freed.
#[derive(Default)]
pub struct Taken {
    pub accepted: Vec<Entry>,
    /// Runs of periodic tasks that were not yet due.
    pub next_runs: Vec<Entry>,
}

pub struct Queue {
    ready: Ready,
    keys: Keys,
    timers: Timers,
    dependents: CachePadded<Dependents>,
    /// Workers that have joined a task which cannot start yet.
    joiners: CachePadded<WaitList>,
}

impl Queue {
    pub fn new(cpus: usize) -> Self {
        Self {
            ready: Ready::default(),
            keys: Keys::new(cpus),
            timers: Timers::default(),
            dependents: CachePadded::default(),
            joiners: CachePadded::default(),
        }
    }

    #[inline]
    pub fn ready(&self) -> &Ready {
        &self.ready
    }

    #[inline]
    pub fn keys(&self) -> &Keys {
        &self.keys
    }

    #[inline]
    pub fn timers(&self) -> &Timers {
        &self.timers
    }

    pub fn dependents(&self) -> &Dependents {
        &self.dependents
    }

    pub fn joiners(&self) -> &WaitList {
        &self.joiners
    }

    #[inline]
    fn need(&self, priority: Priority, is_new: bool) -> Need {
        Need {
            priority,
            may_start: true,
            is_first: priority == Priority::Normal
                || (!self.ready.is_side_busy() && self.ready.lane(priority).is_empty()),
            is_excess: false,
            is_new,
            is_past_bound: false,
        }
    }

    /// Accepts the task that `build` makes, which is due now. That runs under the key's lock.
    ///
    /// Returns the task if the caller has to put it somewhere: it is plain, or for a worker.
    #[inline]
    pub fn add(
        &self,
        (admission, gate): (&Admission, GateState),
        (priority, key): (Priority, Option<u64>),
        terms: Terms,
        build: impl FnOnce() -> Entry,
        wakeups: &mut Wakeups,
    ) -> Result<Option<Entry>, Miss> {
        if priority != Priority::Normal || key.is_some() {
            self.ready.mix();
        }
        let (mut need, key) = (
            self.need(priority, true),
            key.map(|key| self.keys.lock(key)),
        );
        need.is_past_bound = !matches!(terms, Terms::Bounded(_) | Terms::ToWorker(_));
        let has_room = key
            .as_ref()
            .is_none_or(|key| key.check(admission, &mut need, terms.ticket()));
        // Older tasks of its key may have been handed back.
        let is_too_late = || key.is_some() && admission.gate().load().is_stopped();
        let place = match terms {
            _ if !has_room => return Err(Miss::NoRoomForKey),
            Terms::Bounded(_) | Terms::PastBound => admission.take(gate, need, wakeups)?,
            _ if is_too_late() => return Err(Miss::Retry),
            Terms::InPlaceOf(place) => admission.take_over(place, need.may_start),
            Terms::ToWorker(_) if need.may_start => admission.take_over(Place::None, true),
            Terms::ToWorker(_) => return Err(Miss::Retry),
        };
        match build() {
            Entry::Cell(task) if task.has_options() => {
                task.record().set_place(place, !need.may_start);
                if place != Place::None {
                    self.watch_deadline(&task, wakeups);
                }
                Ok(self.enter(admission, task, (place, need.may_start), key, wakeups))
            }
            plain => Ok(Some(plain)),
        }
    }

    #[inline]
    fn watch_deadline(&self, task: &QueueRef, wakeups: &mut Wakeups) {
        let deadline = task.record().options().deadline;
        if deadline != Time::NEVER {
            (self.timers).add(Event::Deadline, deadline, task.clone(), wakeups);
        }
    }

    /// Lists a task that is due under its key, and gives it an entry if it has a place. A blocked
    /// task gets one too, which keeps its position among the others.
    #[inline]
    fn enter(
        &self,
        admission: &Admission,
        task: QueueRef,
        (place, may_start): (Place, bool),
        key: Option<LockedKey<'_>>,
        wakeups: &mut Wakeups,
    ) -> Option<Entry> {
        let (limits, priority) = (admission.limits(), task.record().options().priority);
        task.record().set_age(admission.gate().age());
        // A task that has started is past `queue_timeout`.
        if limits.is_stamping() && !task.record().options().is_retry {
            let now = Time::now();
            task.set_queued_at(Some(now));
            if limits.queue_timeout().is_some() && place != Place::None {
                self.timers.add(Event::Queued, now, task.clone(), wakeups);
            }
        }
        // The lock is held to the end, so that whoever passes the turn finds the entries there.
        let mut key = key;
        if let Some((lent, ahead)) = key
            .as_mut()
            .and_then(|key| key.add(admission, (task.clone(), place), wakeups))
        {
            self.ready.lane(lent).push_with(|| Entry::Cell(ahead));
            wakeups.worker = true;
        }
        let lane = match place {
            Place::None => return Some(Entry::Cell(task)),
            Place::Queue => self.ready.main(),
            _ => self.ready.lane(priority),
        };
        lane.push_with(|| Entry::Cell(task));
        if place == Place::Side {
            self.ready.set_side_busy(true);
        }
        wakeups.worker |= may_start;
        None
    }

    /// Keeps a task, which has a timer's place or its series', until it is `due`.
    pub fn delay(&self, task: QueueRef, due: Time, wakeups: &mut Wakeups) {
        self.ready.mix();
        self.watch_deadline(&task, wakeups);
        self.timers.add(Event::Due, due, task, wakeups);
    }

    /// Keeps a task, which has a timer's place, while it waits for other tasks.
    #[inline]
    pub fn add_dependent(&self, task: &QueueRef, wakeups: &mut Wakeups) {
        self.watch_deadline(task, wakeups);
        self.dependents.add(task.clone());
    }

    /// Queues a task that has waited for others, or keeps it until it is `due`.
    pub fn release(
        &self,
        admission: &Admission,
        task: QueueRef,
        due: Option<Time>,
        wakeups: &mut Wakeups,
    ) {
        self.ready.mix();
        match due {
            Some(due) => self.timers.add(Event::Due, due, task, wakeups),
            None => self.fall_due(admission, None, task, wakeups),
        }
    }

    /// Queues some tasks that are due, and tells whether there may be more.
    pub fn queue_due(&self, admission: &Admission, now: Time, wakeups: &mut Wakeups) -> bool {
        let mut timers = self.timers.lock();
        self.timers.look_by(timers.collect());
        (0..DUE_BATCH).all(|_| {
            let task = timers.pop_due(now);
            (task.map(|task| self.fall_due(admission, Some(&mut timers), task, wakeups))).is_some()
        })
    }

    fn fall_due(
        &self,
        admission: &Admission,
        timers: Option<&mut LockedTimers<'_>>,
        task: QueueRef,
        wakeups: &mut Wakeups,
    ) {
        let (record, options) = (task.record(), task.record().options());
        let (early, priority) = (record.standing().place(), options.priority);
        if early == Place::None || (options.is_periodic && self.timers.are_series_ended()) {
            return;
        } else if options.is_periodic {
            admission.gate().accept_without_permit();
            admission.timers().open_run();
        }
        let (mut need, key) = (
            self.need(priority, false),
            options.key.map(|key| self.keys.lock(key)),
        );
        let has_room = options.is_retry
            || (key.as_ref()).is_none_or(|key| key.check(admission, &mut need, None));
        let place = admission.take_when_due(early, has_room.then_some(need), wakeups);
        let Some(before) = record.change_place(early, place, !need.may_start) else {
            // It was cancelled meanwhile.
            wakeups.everyone = true;
            return admission.free(place, priority, 0, wakeups);
        };
        admission.free(early, priority, 0, wakeups);
        if before.is_joined() {
            wakeups.joiners = true;
            task.announce();
        }
        let lane = self.ready.lane(priority);
        let due_ahead = timers.map_or(0, |it| it.streak(priority, lane).min(MOST_DUE_AHEAD));
        let is_behind = || {
            lane.len() as u64 > due_ahead
                || (priority == Priority::Normal && self.ready.deques().has_any())
        };
        if options.is_periodic && is_behind() {
            lane.push_express(task.clone());
        }
        drop(self.enter(admission, task, (place, need.may_start), key, wakeups));
    }

    /// Takes the place of a task that is about to start. The caller must free it.
    #[inline]
    pub fn take_place(&self, task: &Record, wakeups: &mut Wakeups) -> Place {
        let standing = task.take_place();
        if let Some(key) = task.options().key.filter(|_| standing.is_in_the_way()) {
            self.keys.lock(key).wake_first_submitter(wakeups);
        }
        standing.place()
    }

    /// Gives a place back to a task that a worker had chosen, and makes it the next to start.
    pub fn put_back(&self, admission: &Admission, task: Entry, wakeups: &mut Wakeups) {
        admission.gate().force();
        if let Some(record) = task.record() {
            // Another worker that had chosen it, by its other entry, may have given it one already.
            if (record.change_place(Place::None, Place::Queue, false)).is_none() {
                return admission.free(Place::Queue, Priority::Normal, 0, wakeups);
            }
            // Whoever has claimed it may have looked for its place too early.
            if task.is_dead() {
                return free(admission, &task, wakeups);
            }
        }
        self.ready.main().put_back(task);
        wakeups.worker = true;
    }

    /// Passes on the turn of a task that has ended, if it has a key.
    #[inline]
    pub fn pass_turn(
        &self,
        admission: &Admission,
        ended: &Record,
        wakeups: &mut Wakeups,
    ) -> Option<Resumed> {
        (self.keys.lock(ended.options().key?)).pass_turn(admission, ended, wakeups)
    }

    /// Takes out a task that the caller has claimed, and that will not run. The caller must free
    /// the place that it had.
    pub fn withdraw(
        &self,
        admission: &Admission,
        task: &Record,
        wakeups: &mut Wakeups,
    ) -> Standing {
        // A run is accepted as it falls due, so that must not happen meanwhile.
        let _timers = task.options().is_periodic.then(|| self.timers.lock());
        let key = task.options().key.map(|key| self.keys.lock(key));
        let standing = task.take_place();
        match key {
            Some(mut key) if standing.is_blocked() => {
                key.withdraw(admission, task, standing.place());
                key.wake_first_submitter(wakeups);
            }
            Some(mut key) => {
                let resumed = key.pass_turn(admission, task, wakeups);
                resumed
                    .into_iter()
                    .for_each(|it| self.ready.resume(it, wakeups));
            }
            None => {}
        }
        standing
    }

    /// The task to evict for a newcomer that was refused for this reason.
    pub fn take_oldest(
        &self,
        (priority, key): (Priority, Option<u64>),
        miss: Miss,
        free: impl FnOnce() -> usize,
    ) -> Oldest {
        let found = |task| Oldest::Found(Entry::Cell(task));
        if let Some(key) = key.filter(|_| miss == Miss::NoRoomForKey) {
            return (self.keys.lock(key).oldest(priority)).map_or(Oldest::NotNow, found);
        }
        match self.ready.take_oldest(priority, free) {
            // A task with a key may be in another lane, or in none.
            Oldest::NotNow if self.ready.is_mixed() => {
                self.keys.find_any(priority).map_or(Oldest::NotNow, found)
            }
            oldest => oldest,
        }
    }

    /// Takes out the runs of periodic tasks that are not yet due, and marks them as returned.
    pub fn end_series(&self) -> Vec<Entry> {
        let runs = self.timers.lock().end_series().into_iter();
        runs.filter(QueueRef::mark_returned)
            .map(Entry::Cell)
            .collect()
    }

    /// Takes out every task: those with a permit in the order of the main lane, then the others
    /// that are due, oldest first, then the delayed ones, soonest first, and then those that wait for
    /// others, oldest first. The gate must be stopped.
    pub fn take_all(&self, admission: &Admission, pinned: &Pinned, wakeups: &mut Wakeups) -> Taken {
        // In the order in which tasks move, so that none is missed.
        let next_runs = self.end_series();
        let delayed = self.take_early();
        let (mut accepted, mut aside) = (Vec::new(), Vec::new());
        let has_permit = |task: &Record| task.standing().place() == Place::Queue;
        self.keys.take_all(admission, |task| {
            if !has_permit(task.record()) && task.mark_returned() {
                aside.push(Entry::Cell(task));
            }
        });
        for entry in self
            .ready
            .take_all(pinned)
            .into_iter()
            .filter(Entry::mark_returned)
        {
            match entry.record().is_none_or(has_permit) {
                true => accepted.push(entry),
                false => aside.push(entry),
            }
        }
        aside.sort_by_key(|entry| entry.record().map(Record::age));
        accepted.append(&mut aside);
        accepted.extend(
            delayed
                .into_iter()
                .filter(QueueRef::mark_returned)
                .map(Entry::Cell),
        );
        accepted
            .iter()
            .for_each(|entry| free(admission, entry, wakeups));
        wakeups.joiners = true;
        Taken {
            accepted,
            next_runs,
        }
    }

    fn take_early(&self) -> Vec<QueueRef> {
        let dependents = self.dependents.take_all();
        let delayed = self.timers.lock().stop();
        delayed.chain(dependents).collect()
    }

    /// After `take_all`, takes out the early tasks that were still on their way in.
    pub fn take_late(&self, admission: &Admission, taken: &mut Taken, wakeups: &mut Wakeups) {
        while admission.timers().early() > 0 {
            thread::yield_now();
            let is_accepted =
                |task: &QueueRef| !task.record().options().is_periodic && task.mark_returned();
            for entry in self
                .take_early()
                .into_iter()
                .filter(is_accepted)
                .map(Entry::Cell)
            {
                free(admission, &entry, wakeups);
                taken.accepted.push(entry);
            }
        }
    }
}

fn free(admission: &Admission, task: &Entry, wakeups: &mut Wakeups) {
    match task.record() {
        Some(it) => admission.free(it.take_place().place(), it.options().priority, 0, wakeups),
        None => admission.free(Place::Queue, Priority::Normal, 0, wakeups),
    }
}
