//! The lanes and the workers' deques, and which task goes next.
//!
//! The *main* lane has the normal tasks, and any other for which a worker was free. Its tasks come
//! oldest first: the front, then the deques, then the injector. A worker uses its deque only while
//! that lane is empty, so no task overtakes an older one. Tasks move from the deques to the lane and
//! never back, so a look at the deques first misses nothing.
//!
//! A free worker takes only from the main lane. A task in a *side* lane reaches a worker either way:
//!
//! - A worker whose task ends takes it, in the place of releasing its permit.
//! - It is *dispatched* to the main lane if a worker is free. Whoever queues it fences and reads the
//!   gate; a worker releases its permit, fences, and looks at the side lanes.
//!
//! The highest priority that waits goes next, unless a lower one has been passed over too often.

use std::collections::VecDeque;

use super::deques::{Deques, Local};
use super::lane::Lane;
use crate::admission::{Admission, Wakeups};
use crate::settings::{Limits, Rejection};
use crate::sync::Ordering::Relaxed;
use crate::sync::{AtomicBool, AtomicU32, CachePadded, MODELLED, Mutex, Pinned, Time};
use crate::task::Priority::{High, Low, Normal};
use crate::task::{Entry, Place, Priority, QueueRef, Record};

/// How many tasks in a row may be taken ahead of a waiting one of lower priority.
const MOST_PASSES: u32 = if MODELLED { 2 } else { 16 };

/// With this many in the main lane, a worker spares itself the look at the submitters' counts.
const LONG: u64 = 16;

/// A task that has just got its key's turn and is older than all in the lane of this priority.
pub struct Resumed(pub(super) Priority, pub(super) QueueRef);

/// What there was to evict.
pub enum Oldest {
    Found(Entry),
    /// The tasks that fill the queue have just left it, or are still on their way in.
    NotNow,
    /// Tasks of other priorities fill it, because normal ones took the workers that were free for
    /// them.
    Never,
}

#[derive(Default)]
pub struct Ready {
    /// By priority.
    lanes: [Lane; 3],
    deques: CachePadded<Deques<Entry>>,
    /// Set for good by the first task that could wait anywhere but among the plain ones.
    is_mixed: AtomicBool,
    /// A hint that no worker is free, since none has found the side lanes empty after the last push.
    is_side_busy: AtomicBool,
    /// How often each priority has been passed over.
    passes: CachePadded<[AtomicU32; 2]>,
    /// Blocked tasks whose entries have been dropped, oldest first, while tasks may be evicted.
    reached: [Mutex<VecDeque<QueueRef>>; 3],
}

impl Ready {
    #[inline]
    pub fn main(&self) -> &Lane {
        self.lane(Normal)
    }

    #[inline]
    pub fn lane(&self, priority: Priority) -> &Lane {
        &self.lanes[priority as usize]
    }

    #[inline]
    pub fn deques(&self) -> &Deques<Entry> {
        &self.deques
    }

    #[inline]
    pub fn is_mixed(&self) -> bool {
        self.is_mixed.load(Relaxed)
    }

    /// Call before a task takes a place other than a plain permit.
    #[inline]
    pub(super) fn mix(&self) {
        if !self.is_mixed() {
            self.is_mixed.store(true, Relaxed);
        }
    }

    #[inline]
    pub fn is_side_busy(&self) -> bool {
        self.is_side_busy.load(Relaxed)
    }

    #[inline]
    pub fn set_side_busy(&self, is_busy: bool) {
        if self.is_side_busy() != is_busy {
            self.is_side_busy.store(is_busy, Relaxed);
        }
    }

    /// Whether the oldest task is sure to be in the main injector.
    #[inline]
    pub fn is_injector_first(&self) -> bool {
        !(self.main().is_front_in_use() | self.deques.is_any_marked())
    }

    /// Whether there is an entry for a free worker.
    #[inline]
    pub fn has_main(&self) -> bool {
        self.deques.has_any() || !self.main().is_empty()
    }

    #[inline]
    pub fn has_side(&self) -> bool {
        self.is_mixed() && !(self.lane(High).is_empty() && self.lane(Low).is_empty())
    }

    /// Moves what a retiring worker has left to the main lane.
    pub fn hand_over(&self, local: &Local<Entry>, pinned: &Pinned) {
        if !local.is_empty() {
            (self.main()).add_older(|front| front.extend(local.drain(pinned)));
        }
        self.deques.unmark_if_empty(local);
    }

    /// For a worker that has taken this task's entry: whether it waits for its key.
    #[inline]
    pub fn pass_if_blocked(&self, task: &QueueRef, limits: &Limits) -> bool {
        let is_blocked = task.record().reach_if_blocked();
        if is_blocked && limits.rejection() == Rejection::DiscardOldest {
            let mut reached = self.reached[task.record().options().priority as usize].lock();
            if reached.len() == reached.capacity() {
                reached.retain(is_blocked_and_living);
                let living = reached.len();
                reached.reserve(living);
            }
            reached.push_back(task.clone());
        }
        is_blocked
    }

    /// The first entry from `pop` whose task could start.
    #[inline]
    fn first_startable(
        &self,
        limits: &Limits,
        pop: impl FnMut() -> Option<Entry>,
    ) -> Option<Entry> {
        let is_blocked = |entry: &Entry| {
            entry
                .with_options()
                .is_some_and(|it| self.pass_if_blocked(it, limits))
        };
        std::iter::from_fn(pop).find(|entry| !entry.is_dead() && !is_blocked(entry))
    }

    pub fn resume(&self, Resumed(priority, task): Resumed, wakeups: &mut Wakeups) {
        self.lane(priority).push_to_front(task);
        wakeups.worker = true;
    }

    /// The task for a worker with no permit to run next. `None` if it should become free instead.
    #[inline]
    pub fn next(
        &self,
        admission: &Admission,
        local: &Local<Entry>,
        (mut resumed, has_passed_turn): (Option<Resumed>, bool),
        wakeups: &mut Wakeups,
    ) -> Option<Entry> {
        let (main, gate) = (self.main(), admission.gate());
        let side = [Low, High].map(|it| !self.lane(it).is_empty());
        // A free worker could take those too, but a new task might get its permit first.
        let has_permitless = main.has_express() || admission.timers().overdue() > 0;
        if side == [false; 2] {
            self.set_side_busy(false);
        }
        if side == [false; 2] && !has_permitless && !has_passed_turn {
            self.count_passes(Normal, [false; 3]);
            return None;
        }
        // Otherwise a free worker is about to take each task there.
        let main_waits = main.injector().is_known_to_hold(LONG)
            || (self.has_main() && (has_permitless || gate.held() > 0 || gate.backlog() > 0));
        let mut waits = [side[0], main_waits, side[1]];
        resumed.iter().for_each(|it| waits[it.0 as usize] = true);
        while let Some(priority) = self.choose(waits) {
            let lane = self.lane(priority);
            let pop = || {
                (lane.pop_express())
                    .or_else(|| Some(Entry::Cell(resumed.take_if(|it| it.0 == priority)?.1)))
                    .or_else(|| (priority == Normal).then(|| self.pop_before_injector(local))?)
                    .or_else(|| lane.pop())
            };
            let Some(entry) = self.first_startable(admission.limits(), pop) else {
                waits[priority as usize] = false;
                continue;
            };
            self.count_passes(priority, waits);
            resumed.into_iter().for_each(|it| self.resume(it, wakeups));
            return Some(entry);
        }
        None
    }

    #[inline]
    fn pop_before_injector(&self, local: &Local<Entry>) -> Option<Entry> {
        let steal = || self.deques.steal(Some(local), |()| true);
        (!self.is_injector_first()).then(|| {
            self.main()
                .pop_front()
                .or_else(|| local.pop())
                .or_else(steal)
        })?
    }

    #[inline]
    fn choose(&self, waits: [bool; 3]) -> Option<Priority> {
        let is_owed =
            |it: &Priority| *it != High && self.passes[*it as usize].load(Relaxed) >= MOST_PASSES;
        let mut waiting = [High, Normal, Low]
            .into_iter()
            .filter(|it| waits[*it as usize]);
        waiting.clone().find(is_owed).or_else(|| waiting.next())
    }

    /// Workers that race may lose a count, which only delays a lower priority by one task.
    #[inline]
    fn count_passes(&self, taken: Priority, waits: [bool; 3]) {
        for (other, passes) in [Low, Normal].into_iter().zip(&*self.passes) {
            let before = passes.load(Relaxed);
            let now = match other != taken && waits[other as usize] {
                true => before + u32::from(other < taken),
                false => 0,
            };
            if now != before {
                passes.store(now, Relaxed);
            }
        }
    }

    /// Moves tasks from the side lanes to the main one while a worker is free. Returns `false` if it
    /// must be called again once the gate is not frozen.
    #[must_use]
    pub fn dispatch(&self, admission: &Admission, wakeups: &mut Wakeups) -> bool {
        let gate = admission.gate();
        while self.has_side() {
            let state = gate.load();
            if state.is_frozen() || !state.has_workers() || !gate.has_room(state, 0) {
                return !state.is_frozen();
            }
            self.set_side_busy(false);
            let waits = [
                !self.lane(Low).is_empty(),
                false,
                !self.lane(High).is_empty(),
            ];
            let Some(priority) = self.choose(waits) else {
                break;
            };
            let lane = self.lane(priority);
            let Some(entry) = self.first_startable(admission.limits(), || lane.pop()) else {
                continue;
            };
            let record = entry.record().expect("a side lane has no plain task");
            let (place, own) = (record.standing().place(), record.options().priority);
            if matches!(place, Place::None | Place::Queue) {
                // It has another entry, or a worker has it.
            } else if !gate.acquire_uncounted(state) {
                lane.put_back(entry);
            } else if record.change_place(place, Place::Queue, false).is_some() {
                self.count_passes(priority, waits);
                admission.free(place, own, 0, wakeups);
                self.main().push_with(|| entry);
                wakeups.worker = true;
            } else {
                admission.free(Place::Queue, own, 0, wakeups);
                wakeups.everyone = true;
            }
        }
        true
    }

    /// The oldest task that has a place in the queue of this priority. `free` counts the free
    /// workers.
    pub fn take_oldest(&self, priority: Priority, free: impl FnOnce() -> usize) -> Oldest {
        let mut reached = self.reached[priority as usize].lock();
        let first = std::iter::from_fn(|| reached.pop_front());
        let has_place = |task: &QueueRef| task.record().standing().place().is_in_queue();
        if let Some(task) = first.filter(has_place).find(is_blocked_and_living) {
            return Oldest::Found(Entry::Cell(task));
        }
        drop(reached);
        let is_own =
            |task: &QueueRef| task.record().options().priority == priority && has_place(task);
        let is_victim = |entry: &Entry| entry.with_options().is_none_or(is_own).then_some(true);
        let lane = self.lane(priority);
        // The deques hold tasks only if the policy has just been changed.
        let from_deque = || (priority == Normal).then(|| self.deques.steal(None, |()| true))?;
        if let Some(entry) = lane.take_oldest(is_victim).or_else(from_deque) {
            return Oldest::Found(entry);
        }
        // The search for stale tasks passes over those that carry no time.
        if lane.count_passed(|it| !it.is_dead() && is_victim(it).is_some()) > 0 {
            lane.forget_passed();
        }
        let has_permit = |it: &Record| it.standing().place() == Place::Queue;
        let others = lane.count_passed(|it| !it.is_dead() && it.record().is_some_and(has_permit));
        match priority == Normal && others > 0 && others > free() {
            true => Oldest::Never,
            false => Oldest::NotNow,
        }
    }

    /// Takes the oldest plain task if it is stale, or else tells when it was queued.
    pub fn take_stale(&self, is_stale: impl Fn(Time) -> bool) -> Result<Entry, Option<Time>> {
        let mut oldest = None;
        // One that was queued before `queue_timeout` was set carries no time, and never expires.
        let stale = self.main().take_oldest(|entry| {
            oldest = entry.queued_at();
            oldest.map(&is_stale)
        });
        stale.ok_or(oldest)
    }

    /// Counts a dead entry, and returns `true` if its lane should be compacted.
    pub fn count_death(&self, priority: Priority) -> bool {
        self.lane(priority).count_death()
    }

    /// Drops a lane's dead entries. Declines for the main lane if a worker is free, because it could
    /// take a task from a deque in the middle of the move, out of order.
    pub fn compact(
        &self,
        priority: Priority,
        pinned: &Pinned,
        is_any_free: impl FnOnce() -> bool,
    ) -> bool {
        self.lane(priority).compact(|front| {
            priority != Normal
                || (!is_any_free() && (self.deques.drain_into(front, pinned), true).1)
        })
    }

    /// Gives back the memory of a burst.
    pub fn trim(&self) {
        for mut reached in self.reached.iter().map(Mutex::lock) {
            while reached
                .front()
                .is_some_and(|task| !is_blocked_and_living(task))
            {
                reached.pop_front();
            }
            if reached.is_empty() {
                reached.shrink_to_fit();
            }
        }
    }

    /// Takes out every entry: those of the main lane first, oldest first.
    pub(super) fn take_all(&self, pinned: &Pinned) -> Vec<Entry> {
        self.reached.iter().for_each(|it| it.lock().clear());
        // The side lanes first, because tasks move from there to the main one.
        let side = [High, Low].map(|it| self.lane(it).take_all(|_| ()));
        let mut entries = self
            .main()
            .take_all(|front| self.deques.drain_into(front, pinned));
        entries.extend(side.into_iter().flatten());
        entries
    }
}

fn is_blocked_and_living(task: &QueueRef) -> bool {
    task.record().standing().is_blocked() && !task.is_dead()
}
