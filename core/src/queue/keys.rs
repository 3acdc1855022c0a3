//! Whose turn it is under each key.
//!
//! Of a key's unfinished tasks exactly one has the *turn*, and only that one may start. The others
//! are *blocked*, in the order in which they came. Submitters that wait for room stand in line too,
//! and only the first may be accepted.
//!
//! Keys are spread over shards, each with its own lock. No user code runs under one.

use std::collections::VecDeque;
use std::collections::hash_map::{self, HashMap};
use std::hash::{BuildHasherDefault, Hasher};
use std::mem;

use super::ready::Resumed;
use crate::admission::{Admission, Blocked, Need, Wakeups};
use crate::sync::{CachePadded, MODELLED, Mutex, MutexGuard, Waiter};
use crate::task::{PRIORITIES, Place, Priority, QueueRef, Record};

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

/// A waiting submitter's number under its key.
pub type Ticket = u64;

/// Who waits under a key.
#[derive(Default)]
struct Line {
    /// One that has lost its place has been withdrawn, and is left here until it is in the way.
    blocked: VecDeque<QueueRef>,
    /// The blocked tasks by priority, and their excess as last counted.
    counts: [(usize, usize); 3],
    /// In order of ticket.
    submitters: VecDeque<(Ticket, Option<Waiter>)>,
    /// A worker waits for the turn to pass.
    is_joined: bool,
}

impl Line {
    fn count(&mut self, admission: &Admission, priority: Priority, change: isize) -> bool {
        let (tasks, excess) = &mut self.counts[priority as usize];
        *tasks = tasks.wrapping_add_signed(change);
        let before = mem::replace(
            excess,
            Blocked::excess_of(*tasks, admission.limits().capacity()),
        );
        (admission.blocked()).add(priority, change, *excess as isize - before as isize);
        *excess > before
    }

    fn wake_first_submitter(&mut self, wakeups: &mut Wakeups) {
        let first = self.submitters.front_mut();
        wakeups
            .submitters
            .extend(first.and_then(|(_, waiter)| waiter.take()));
    }
}

fn is_withdrawn(task: &QueueRef) -> bool {
    task.record().standing().place() == Place::None
}

#[derive(Default)]
struct Key {
    turn: Option<QueueRef>,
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

    fn for_each(&self, mut visit: impl FnMut(&mut Key)) {
        (self.0.iter()).for_each(|shard| shard.lock().keys.values_mut().for_each(&mut visit));
    }

    /// Has every waiting submitter try again.
    pub fn wake_submitters(&self, wakeups: &mut Wakeups) {
        self.for_each(|key| {
            let submitters = key.line.iter_mut().flat_map(|line| &mut line.submitters);
            (wakeups.submitters).extend(submitters.filter_map(|(_, waiter)| waiter.take()));
        });
    }

    /// Any key's oldest task with a place in the queue of this priority.
    pub(super) fn find_any(&self, priority: Priority) -> Option<QueueRef> {
        let mut found = None;
        self.for_each(|key| found = found.take().or_else(|| key.oldest(priority)));
        found
    }

    /// Takes out the blocked tasks, and gives them to `take`, each key's in order after the one
    /// that has the turn.
    pub(super) fn take_all(&self, admission: &Admission, mut take: impl FnMut(QueueRef)) {
        self.for_each(|key| {
            key.turn.iter().cloned().for_each(&mut take);
            let Some(line) = &mut key.line else { return };
            line.blocked.drain(..).for_each(&mut take);
            for priority in PRIORITIES {
                line.count(
                    admission,
                    priority,
                    -(line.counts[priority as usize].0 as isize),
                );
            }
        });
    }
}

impl Key {
    fn oldest(&self, priority: Priority) -> Option<QueueRef> {
        let blocked = self.line.iter().flat_map(|line| &line.blocked);
        self.turn
            .iter()
            .chain(blocked)
            .find(|task| is_queued_as(task, priority))
            .cloned()
    }
}

fn is_queued_as(task: &QueueRef, priority: Priority) -> bool {
    let record = task.record();
    record.options().priority == priority
        && record.standing().place().is_in_queue()
        && !task.is_dead()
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
        let Some(Key { turn, line }) = self.get() else {
            return true;
        };
        let first = line.as_ref().and_then(|line| line.submitters.front());
        let is_next = !need.is_new || first.is_none_or(|(first, _)| Some(*first) == ticket);
        let Some(turn) = turn else {
            return is_next || need.is_past_bound;
        };
        let (tasks, excess) = line
            .as_ref()
            .map_or((0, 0), |it| it.counts[need.priority as usize]);
        let capacity = admission.limits().capacity();
        (need.may_start, need.is_excess) =
            (false, Blocked::excess_of(tasks + 1, capacity) > excess);
        // A task for which a worker is free takes up no room.
        let is_turn_queued = || {
            is_queued_as(turn, need.priority)
                && (turn.record().standing().place() != Place::Queue
                    || admission.gate().backlog() > 0)
        };
        let has_room = tasks + 1 < capacity || (tasks < capacity && !is_turn_queued());
        (is_next && has_room) || need.is_past_bound
    }

    /// Lists a task. Returns the one that has the turn, if the newcomer makes that more urgent.
    #[inline]
    pub(super) fn add(
        &mut self,
        admission: &Admission,
        task: QueueRef,
        wakeups: &mut Wakeups,
    ) -> Option<QueueRef> {
        let Shard { keys, spare, .. } = &mut *self.shard;
        let Key { turn, line } = keys.entry(self.key).or_default();
        let Some(turn) = turn else {
            *turn = Some(task);
            return None;
        };
        let line = line.get_or_insert_with(|| spare.pop().unwrap_or_default());
        let priority = task.record().options().priority;
        let is_most_urgent = line.counts[priority as usize..].iter().all(|it| it.0 == 0);
        if line.blocked.len() == line.blocked.capacity() {
            line.blocked.retain(|task| !is_withdrawn(task));
            // With room for as many again, the next pass is that many pushes away.
            line.blocked.reserve(line.blocked.len());
        }
        line.blocked.push_back(task);
        // For a moment its priority looked fuller than it is.
        wakeups.room[priority as usize] |= line.count(admission, priority, 1);
        (is_most_urgent && turn.record().options().priority < priority && !turn.is_dead())
            .then(|| turn.clone())
    }

    /// Forgets a blocked task, whose place the caller has just taken under this lock.
    pub(super) fn withdraw(&mut self, admission: &Admission, task: &Record, wakeups: &mut Wakeups) {
        let key = self.shard.keys.get_mut(&self.key);
        let priority = task.options().priority;
        // `take_all` may have come first.
        if let Some(line) = key
            .and_then(|key| key.line.as_mut())
            .filter(|it| it.counts[priority as usize].0 > 0)
        {
            line.count(admission, priority, -1);
            while line.blocked.front().is_some_and(is_withdrawn) {
                line.blocked.pop_front();
            }
            line.wake_first_submitter(wakeups);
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
        key.turn
            .take_if(|turn| std::ptr::eq(turn.record(), ended))?;
        if let Some(line) = &mut key.line {
            wakeups.joiners |= mem::take(&mut line.is_joined);
            line.wake_first_submitter(wakeups);
            let mut blocked = std::iter::from_fn(|| line.blocked.pop_front());
            if let Some(next) = blocked.find(|task| !is_withdrawn(task)) {
                let own = next.record().options().priority;
                let most_urgent = PRIORITIES
                    .into_iter()
                    .rfind(|it| line.counts[*it as usize].0 > 0);
                let priority = most_urgent.unwrap_or(own);
                line.count(admission, own, -1);
                let needs_entry = next.record().unblock().is_reached() || priority > own;
                wakeups.worker |= !needs_entry;
                let resumed = needs_entry.then(|| Resumed(priority, next.clone()));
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
            && key
                .get()
                .line
                .as_ref()
                .is_none_or(|line| line.submitters.is_empty())
        {
            let is_small =
                |line: &Line| line.blocked.capacity() + line.submitters.capacity() <= SMALL;
            spare.extend(
                (key.remove().line).filter(|line| is_small(line) && spare.len() < SPARE_LISTS),
            );
            if keys.capacity() > (16 * SMALL).max(8 * keys.len()) {
                keys.shrink_to(2 * keys.len());
            }
        }
    }

    /// Has the joiners woken when the turn next passes, and returns the task that has it.
    pub fn note_joined(&mut self) -> Option<QueueRef> {
        let turn = self.turn()?.clone();
        self.line().is_joined = true;
        Some(turn)
    }

    /// The key's oldest task with a place in the queue of this priority. `None` also if an earlier
    /// submitter is waiting, which a newcomer must not pass.
    pub(super) fn oldest(&self, priority: Priority) -> Option<QueueRef> {
        self.get()
            .filter(|_| !self.has_submitters())?
            .oldest(priority)
    }

    pub fn has_submitters(&self) -> bool {
        let line = self.get().and_then(|key| key.line.as_ref());
        line.is_some_and(|line| !line.submitters.is_empty())
    }

    /// Puts a submitter in line, unless it has a `ticket` already. Returns the waiter that this
    /// one replaces.
    pub fn wait(&mut self, ticket: &mut Option<Ticket>, waiter: Option<Waiter>) -> Option<Waiter> {
        if let Some(ticket) = ticket {
            let submitters = &mut self.line().submitters;
            let at = submitters.partition_point(|(other, _)| other < ticket);
            return mem::replace(&mut submitters[at].1, waiter);
        }
        self.shard.last_ticket += 1;
        let ticket = *ticket.insert(self.shard.last_ticket);
        self.line().submitters.push_back((ticket, waiter));
        None
    }

    /// Whether the submitter has been woken since it last called `wait`.
    pub fn is_woken(&mut self, ticket: Ticket) -> bool {
        let submitters = &self.line().submitters;
        submitters[submitters.partition_point(|(other, _)| *other < ticket)]
            .1
            .is_none()
    }

    /// Takes a submitter out of line, and returns its waiter.
    pub fn leave(&mut self, ticket: Ticket, wakeups: &mut Wakeups) -> Option<Waiter> {
        let line = self.line();
        let at = (line.submitters).partition_point(|(other, _)| *other < ticket);
        let (_, waiter) = line.submitters.remove(at)?;
        if at == 0 {
            line.wake_first_submitter(wakeups);
        }
        self.remove_if_unused();
        waiter
    }
}
