//! Whose turn it is under each key.
//!
//! Of a key's unfinished tasks exactly one has the *turn*, and only that one may start. The others
//! are *blocked*, in the order in which they came. Submitters that wait for room stand in line too,
//! and only the first may be accepted.
//!
//! Keys are spread over shards, each with its own lock. No user code runs under one.

use std::collections::hash_map::{self, HashMap};
use std::hash::{BuildHasherDefault, Hasher};
use std::{iter, mem};

use super::line::{Line, Ticket, is_queued_as};
use super::ready::Resumed;
use crate::admission::{Admission, Excess, Need, Wakeups};
use crate::sync::{CachePadded, MODELLED, Mutex, MutexGuard, Waiter};
use crate::task::{Place, Priority, QueueRef, Record};

/// A shard keeps this many empty lists for its next keys, so that a steady flow allocates nothing.
const SPARE_LISTS: usize = 64;
/// A list with more room than this is not kept.
const SMALL: usize = 16;

/// The keys are hashes already.
#[derive(Default)]
struct Unchanged(u64);

impl Hasher for Unchanged {
    fn finish(&self) -> u64 {
        self.0
    }

    fn write(&mut self, _: &[u8]) {
        unreachable!("a key is one word");
    }

    fn write_u64(&mut self, key: u64) {
        self.0 = key;
    }
}

#[derive(Default)]
struct Key {
    turn: Option<QueueRef>,
    /// The highest priority that the task has had or been lent.
    priority: Priority,
    line: Option<Box<Line>>,
}

#[derive(Default)]
struct Shard {
    keys: HashMap<u64, Key, BuildHasherDefault<Unchanged>>,
    #[allow(clippy::vec_box, reason = "the boxes are what is kept")]
    spare: Vec<Box<Line>>,
    last_ticket: Ticket,
}

pub struct Keys(Box<[CachePadded<Mutex<Shard>>]>);

impl Keys {
    pub(super) fn new(cpus: usize) -> Self {
        let shards = if MODELLED {
            1
        } else {
            (4 * cpus).clamp(16, 256).next_power_of_two()
        };
        Self((0..shards).map(|_| CachePadded::default()).collect())
    }

    #[inline]
    pub fn lock(&self, key: u64) -> LockedKey<'_> {
        // The map itself goes by the lowest bits and the highest.
        let shard = self.0[(key >> 32) as usize & (self.0.len() - 1)].lock();
        LockedKey { shard, key }
    }

    fn find_map<R>(&self, mut visit: impl FnMut(&mut Key) -> Option<R>) -> Option<R> {
        (self.0.iter()).find_map(|shard| shard.lock().keys.values_mut().find_map(&mut visit))
    }

    fn for_each(&self, mut visit: impl FnMut(&mut Key)) {
        self.find_map(|key| (visit(key), None::<()>).1);
    }

    /// Follows a change of the limits, and has every waiting submitter try again.
    pub fn follow_limits(&self, admission: &Admission, wakeups: &mut Wakeups) {
        self.for_each(|key| {
            if let Some(line) = &mut key.line {
                line.recount(admission);
                line.wake_submitters(usize::MAX, wakeups);
            }
        });
    }

    /// Any key's oldest task with a place in the queue of this priority.
    pub(super) fn find_any(&self, priority: Priority) -> Option<QueueRef> {
        self.find_map(|key| key.oldest(priority))
    }

    /// Takes out the blocked tasks, and gives them to `take`, each key's in order after the one
    /// that has the turn.
    pub(super) fn take_all(&self, admission: &Admission, mut take: impl FnMut(QueueRef)) {
        self.for_each(|key| {
            key.turn.iter().cloned().for_each(&mut take);
            iter::from_fn(|| key.line.as_mut()?.pop(admission)).for_each(&mut take);
        });
    }
}

impl Key {
    fn has_submitters(&self) -> bool {
        (self.line.as_ref()).is_some_and(|line| line.first_ticket().is_some())
    }

    fn oldest(&mut self, priority: Priority) -> Option<QueueRef> {
        let turn = self.turn.as_ref().filter(|it| is_queued_as(it, priority));
        turn.or_else(|| self.line.as_mut()?.oldest(priority))
            .cloned()
    }
}

/// One key, with its shard's lock held.
pub struct LockedKey<'a> {
    shard: MutexGuard<'a, Shard>,
    key: u64,
}

impl LockedKey<'_> {
    #[inline]
    fn get(&self) -> Option<&Key> {
        self.shard.keys.get(&self.key)
    }

    fn line_if_any(&mut self) -> Option<&mut Line> {
        self.shard.keys.get_mut(&self.key)?.line.as_deref_mut()
    }

    fn line(&mut self) -> &mut Line {
        let Shard { keys, spare, .. } = &mut *self.shard;
        let line = &mut keys.entry(self.key).or_default().line;
        line.get_or_insert_with(|| spare.pop().unwrap_or_default())
    }

    /// The task that has the turn.
    #[inline]
    pub fn turn(&self) -> Option<&QueueRef> {
        self.get()?.turn.as_ref()
    }

    /// Has `need` say what the key means for one more task. Returns `false` if it has no room.
    #[inline]
    pub(super) fn check(
        &self,
        admission: &Admission,
        need: &mut Need,
        ticket: Option<Ticket>,
    ) -> bool {
        let Some(Key { turn, line, .. }) = self.get() else {
            return true;
        };
        let first = line.as_ref().and_then(|line| line.first_ticket());
        let is_next = !need.is_new || first.is_none() || first == ticket;
        let Some(turn) = turn else {
            return is_next || need.is_past_bound;
        };
        let queued = line.as_ref().map_or(0, |it| it.queued(need.priority));
        let capacity = admission.limits().capacity();
        need.may_start = false;
        need.is_excess = Excess::of(queued + 1, capacity) > Excess::of(queued, capacity);
        // A task for which a worker is free takes up no room.
        let is_turn_in_the_way = || {
            is_queued_as(turn, need.priority)
                && match turn.record().note_in_the_way().place() {
                    Place::Queue => admission.gate().backlog() > 0,
                    place => place.is_in_queue(),
                }
        };
        let has_room = queued + 1 < capacity || (queued < capacity && !is_turn_in_the_way());
        (is_next && has_room) || need.is_past_bound
    }

    /// Lists a task that has this `place`, unless it is a retry, which has the turn already. Returns
    /// the one that has the turn, if that now needs an entry in a more urgent lane.
    #[inline]
    pub(super) fn add(
        &mut self,
        admission: &Admission,
        (task, place): (QueueRef, Place),
        wakeups: &mut Wakeups,
    ) -> Option<(Priority, QueueRef)> {
        let Shard { keys, spare, .. } = &mut *self.shard;
        let (key, priority) = (
            keys.entry(self.key).or_default(),
            task.record().options().priority,
        );
        let Some(turn) = &key.turn else {
            (key.turn, key.priority) = (Some(task), priority);
            return None;
        };
        if task.record().options().is_retry {
            return (key.priority > priority).then_some((key.priority, task));
        }
        let line = (key.line).get_or_insert_with(|| spare.pop().unwrap_or_default());
        line.push(admission, task, place, wakeups);
        if key.priority >= priority {
            return None;
        }
        key.priority = priority;
        let is_queued = !(turn.is_dead() || turn.record().standing().is_early());
        is_queued.then(|| (priority, turn.clone()))
    }

    /// Gives the turn of a task that is running to its next attempt.
    pub fn keep_turn(&mut self, next: &QueueRef, wakeups: &mut Wakeups) {
        let key = self.shard.keys.entry(self.key).or_default();
        key.turn = Some(next.clone());
        wakeups.joiners |= key.line.as_mut().is_some_and(|it| it.set_joined(false));
    }

    /// Forgets a blocked task, whose `place` the caller has just taken under this lock.
    pub(super) fn withdraw(&mut self, admission: &Admission, task: &Record, place: Place) {
        if let Some(line) = self.line_if_any() {
            line.withdraw(admission, (task.options().priority, place));
        }
    }

    pub(super) fn wake_first_submitter(&mut self, wakeups: &mut Wakeups) {
        if let Some(line) = self.line_if_any() {
            line.wake_submitters(1, wakeups);
        }
    }

    /// If the task that has `ended` had the turn, passes it on. Returns the task that has it now if
    /// that needs a new entry: it has none, or it inherits the priority of a task behind it.
    #[inline]
    pub(super) fn pass_turn(
        &mut self,
        admission: &Admission,
        ended: &Record,
        wakeups: &mut Wakeups,
    ) -> Option<Resumed> {
        let key = self.shard.keys.get_mut(&self.key)?;
        (key.turn).take_if(|turn| std::ptr::eq(turn.record(), ended))?;
        if let Some(line) = &mut key.line {
            wakeups.joiners |= line.set_joined(false);
            line.wake_submitters(1, wakeups);
            if let Some(next) = line.pop(admission) {
                let own = next.record().options().priority;
                key.priority = line
                    .highest_priority()
                    .map_or(own, |behind| behind.max(own));
                let needs_entry = next.record().unblock().is_reached() || key.priority > own;
                wakeups.worker |= !needs_entry;
                let resumed = needs_entry.then(|| Resumed(key.priority, next.clone()));
                key.turn = Some(next);
                return resumed;
            }
        }
        self.remove_if_unused();
        None
    }

    #[inline]
    fn remove_if_unused(&mut self) {
        let Shard { keys, spare, .. } = &mut *self.shard;
        if let hash_map::Entry::Occupied(key) = keys.entry(self.key)
            && key.get().turn.is_none()
            && !key.get().has_submitters()
        {
            let line = key.remove().line;
            spare.extend(line.filter(|it| it.capacity() <= SMALL && spare.len() < SPARE_LISTS));
            if keys.capacity() > (16 * SMALL).max(8 * keys.len()) {
                keys.shrink_to(2 * keys.len());
            }
        }
    }

    /// Has the joiners woken when the turn next passes, and returns the task that has it.
    pub fn note_joined(&mut self) -> Option<QueueRef> {
        let turn = self.turn()?.clone();
        self.line().set_joined(true);
        Some(turn)
    }

    /// The key's oldest task with a place in the queue of this priority. `None` also if an earlier
    /// submitter is waiting, which a newcomer must not pass.
    pub(super) fn oldest(&mut self, priority: Priority) -> Option<QueueRef> {
        let key = self.shard.keys.get_mut(&self.key);
        key.filter(|key| !key.has_submitters())?.oldest(priority)
    }

    pub fn has_submitters(&self) -> bool {
        self.get().is_some_and(Key::has_submitters)
    }

    /// Puts a submitter in line, unless it has a `ticket` already. Returns the waiter that this
    /// one replaces.
    pub fn wait(&mut self, ticket: &mut Option<Ticket>, waiter: Option<Waiter>) -> Option<Waiter> {
        let ticket = *ticket.get_or_insert_with(|| {
            self.shard.last_ticket += 1;
            let ticket = self.shard.last_ticket;
            self.line().add_submitter(ticket);
            ticket
        });
        mem::replace(self.line().waiter(ticket), waiter)
    }

    /// Whether the submitter has been woken since it last called `wait`.
    pub fn is_woken(&mut self, ticket: Ticket) -> bool {
        self.line().waiter(ticket).is_none()
    }

    /// Takes a submitter out of line, and returns its waiter.
    pub fn leave(&mut self, ticket: Ticket, wakeups: &mut Wakeups) -> Option<Waiter> {
        let waiter = self.line().remove_submitter(ticket, wakeups);
        self.remove_if_unused();
        waiter
    }
}
