//! The times at which tasks fall due or expire.
//!
//! Submitters push to an *inbox*, and take no lock. The monitor empties it into the heaps, and next
//! looks at the *alarm*. A submitter pushes, fences, and wakes it if the alarm is too late; the
//! monitor moves the alarm, fences, and empties the inbox once more.

use std::mem;

use super::heap::{FEW, TaskHeap};
use super::injector::Injector;
use super::lane::Lane;
use crate::admission::{Admission, Wakeups};
use crate::sync::Ordering::Relaxed;
use crate::sync::{
    AtomicBool, AtomicU64, AtomicUsize, CachePadded, Mutex, MutexGuard, Time, fence,
    fence_after_rmw,
};
use crate::task::{Priority, QueueRef};

/// The monitor is woken for this many pushes, so that none waits long to be sorted or freed.
const INBOX_BATCH: u64 = 4096;

/// What happens to a task at a time.
#[derive(Clone, Copy, PartialEq)]
pub enum Event {
    Due,
    Deadline,
    /// It was queued then, and there is a `queue_timeout`.
    Queued,
}

#[derive(Default)]
struct Heaps {
    /// The count keeps tasks with one time in the order in which they came.
    delayed: TaskHeap<(Time, u64)>,
    added: u64,
    /// A task stays in these two wherever else it lies, until it is dead.
    deadlines: TaskHeap<Time>,
    queued: TaskHeap<Time>,
    is_stopped: bool,
    /// For each lane, how many entries it had ever been given after the last due task, and how many
    /// of the latest were due tasks.
    streaks: [(u64, u64); 3],
}

pub struct Timers {
    inbox: Injector<(Event, Time, QueueRef)>,
    alarm: AtomicU64,
    /// A task that is due later than this expires at once.
    horizon: AtomicU64,
    are_series_ended: AtomicBool,
    /// The size of the largest heap.
    kept: AtomicUsize,
    heaps: CachePadded<Mutex<Heaps>>,
}

fn time_in(word: &AtomicU64) -> Time {
    Time::from_word(word.load(Relaxed)).unwrap_or(Time::NEVER)
}

impl Default for Timers {
    fn default() -> Self {
        let never = || AtomicU64::new(Time::to_word(Some(Time::NEVER)));
        Self {
            inbox: Injector::default(),
            alarm: never(),
            horizon: never(),
            are_series_ended: AtomicBool::new(false),
            kept: AtomicUsize::new(0),
            heaps: CachePadded::default(),
        }
    }
}

impl Timers {
    #[inline]
    pub(super) fn add(&self, event: Event, time: Time, task: QueueRef, wakeups: &mut Wakeups) {
        let position = self.inbox.push_with(|| (event, time, task));
        fence_after_rmw();
        // While there is a `queue_timeout`, the monitor looks often enough by itself.
        let is_sooner = event != Event::Queued && time < time_in(&self.alarm);
        if is_sooner {
            self.look_by(time);
        }
        wakeups.monitor |=
            is_sooner || time > time_in(&self.horizon) || position % INBOX_BATCH == INBOX_BATCH / 2;
    }

    pub(super) fn look_by(&self, time: Time) {
        let sooner = |alarm: u64| Some(Time::to_word(Some(time))).filter(|time| *time < alarm);
        _ = self.alarm.fetch_update(Relaxed, Relaxed, sooner);
    }

    /// Whether the monitor would free much, given that at most `living` tasks are unstarted.
    pub fn needs_sweep(&self, living: impl FnOnce() -> usize) -> bool {
        let kept = self.kept.load(Relaxed) + self.inbox.len();
        kept > 4 * FEW && kept > 4 * living()
    }

    /// Whoever adds a periodic task's run must ask afterwards, and then cancel it.
    pub fn are_series_ended(&self) -> bool {
        self.are_series_ended.load(Relaxed)
    }

    pub fn lock(&self) -> LockedTimers<'_> {
        let (timers, heaps) = (self, self.heaps.lock());
        LockedTimers { timers, heaps }
    }
}

/// The timers, with their lock held. It comes before those of the keys and the lanes.
pub struct LockedTimers<'a> {
    timers: &'a Timers,
    heaps: MutexGuard<'a, Heaps>,
}

impl LockedTimers<'_> {
    /// Empties the inbox, and returns the earliest time in it that needs an alarm.
    pub fn collect(&mut self) -> Time {
        let (heaps, horizon, mut earliest) =
            (&mut *self.heaps, time_in(&self.timers.horizon), Time::NEVER);
        for (event, time, task) in self.timers.inbox.drain() {
            match event {
                Event::Queued => heaps.queued.push(time, task),
                Event::Deadline => heaps.deadlines.push(time, task),
                Event::Due => {
                    earliest = earliest.min(heaps.expire_if_late(time, &task, horizon));
                    heaps.added += 1;
                    heaps.delayed.push((time, heaps.added), task);
                }
            }
            earliest = earliest.min(if event == Event::Queued {
                Time::NEVER
            } else {
                time
            });
        }
        earliest
    }

    /// From now on, a task that is due later than `horizon` expires at once.
    pub fn set_horizon(&mut self, horizon: Time, wakeups: &mut Wakeups) {
        // Waking the monitor fences, which pairs with `add`.
        (self.timers.horizon).swap(Time::to_word(Some(horizon)), Relaxed);
        let delayed: Vec<_> = self
            .heaps
            .delayed
            .iter()
            .map(|((due, _), task)| (due, task.clone()))
            .collect();
        (delayed.iter()).for_each(|(due, task)| _ = self.heaps.expire_if_late(*due, task, horizon));
        wakeups.monitor = true;
    }

    pub(super) fn pop_due(&mut self, now: Time) -> Option<QueueRef> {
        let heaps = &mut *self.heaps;
        (!heaps.is_stopped).then(|| heaps.delayed.pop_if(|(due, _)| due <= now))?
    }

    /// Notes that a due task is about to be pushed to `lane`. Returns how many of the latest entries
    /// there are those of due tasks.
    pub(super) fn streak(&mut self, priority: Priority, lane: &Lane) -> u64 {
        let (pushed, (after, length)) = (
            lane.injector().pushed(),
            &mut self.heaps.streaks[priority as usize],
        );
        let before = if *after == pushed { *length } else { 0 };
        (*after, *length) = (pushed + 1, before + 1);
        before
    }

    /// A task that is past its deadline, or that `is_stale` by the time at which it was queued.
    pub fn pop_expired(&mut self, now: Time, is_stale: impl Fn(Time) -> bool) -> Option<QueueRef> {
        let heaps = &mut *self.heaps;
        (heaps.deadlines.pop_if(|deadline| deadline <= now))
            .or_else(|| heaps.queued.pop_if(is_stale))
    }

    pub fn earliest_queued(&mut self) -> Option<Time> {
        self.heaps.queued.first()
    }

    pub fn sweep(&mut self, admission: &Admission) {
        let (heaps, unstarted) = (&mut *self.heaps, admission.unstarted());
        heaps.delayed.sweep(admission.timers().in_use());
        heaps.deadlines.sweep(unstarted);
        heaps.queued.sweep(unstarted);
        let kept = heaps
            .delayed
            .len()
            .max(heaps.deadlines.len())
            .max(heaps.queued.len());
        self.timers.kept.store(kept, Relaxed);
    }

    /// When the monitor must look next. An alarm that has not passed stays, even if its task is
    /// gone. Otherwise each task in a run of tasks that end early would have to wake the monitor.
    pub fn next_alarm(&mut self, now: Time) -> Time {
        if time_in(&self.timers.alarm) <= now {
            let heaps = &mut *self.heaps;
            let due = heaps
                .delayed
                .first()
                .filter(|_| !heaps.is_stopped)
                .map(|(due, _)| due);
            let next = due.into_iter().chain(heaps.deadlines.first()).min();
            (self.timers.alarm).store(Time::to_word(next.or(Some(Time::NEVER))), Relaxed);
            fence();
        }
        let earliest = self.collect();
        self.timers.look_by(earliest);
        time_in(&self.timers.alarm)
    }

    /// The runs of periodic tasks that are not yet due. No more will fall due.
    pub(super) fn end_series(&mut self) -> Vec<QueueRef> {
        self.timers.are_series_ended.store(true, Relaxed);
        // Pairs with the fence in `add`.
        fence();
        self.collect();
        let tasks = self.heaps.delayed.iter().map(|(_, task)| task);
        (tasks
            .filter(|task| task.record().options().is_periodic)
            .cloned())
        .collect()
    }

    /// Takes out the tasks that are not yet due, soonest first. No more will fall due.
    pub(super) fn stop(&mut self) -> impl Iterator<Item = QueueRef> + use<> {
        self.collect();
        let heaps = mem::take(&mut *self.heaps);
        self.heaps.is_stopped = true;
        heaps.delayed.into_sorted()
    }
}

impl Heaps {
    /// Returns when it expires. Spares the run of a periodic task, which holds nothing up.
    fn expire_if_late(&mut self, due: Time, task: &QueueRef, horizon: Time) -> Time {
        if due <= horizon || task.record().options().is_periodic {
            return Time::NEVER;
        }
        self.deadlines.push(Time::FIRST, task.clone());
        Time::FIRST
    }
}
