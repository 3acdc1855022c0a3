//! The times at which tasks fall due or expire.
//!
//! The monitor next looks at the *alarm*, which is never later than any of those times.

use super::heap::TaskHeap;
use crate::sync::Time;
use crate::task::QueueRef;

pub(super) struct Timers {
    /// The count keeps tasks with one time in the order in which they came.
    delayed: TaskHeap<(Time, u64)>,
    added: u64,
    /// A task stays here wherever else it lies, until it is dead.
    deadlines: TaskHeap<Time>,
    /// As `deadlines`, by the time at which they were queued, while there is a `queue_timeout`.
    queued: TaskHeap<Time>,
    /// A task that is due later than this expires at once.
    horizon: Time,
    alarm: Time,
    is_alarm_moved: bool,
}

impl Default for Timers {
    fn default() -> Self {
        Self {
            delayed: TaskHeap::default(),
            added: 0,
            deadlines: TaskHeap::default(),
            queued: TaskHeap::default(),
            horizon: Time::NEVER,
            alarm: Time::NEVER,
            is_alarm_moved: false,
        }
    }
}

impl Timers {
    pub(super) fn delay(&mut self, task: QueueRef, due: Time) {
        if due > self.horizon {
            self.expire_now(task.clone());
        }
        self.added += 1;
        self.delayed.push_counting_deaths((due, self.added), task);
        self.look_by(due);
    }

    pub(super) fn set_horizon(&mut self, horizon: Time) {
        self.horizon = horizon;
        let late = self.delayed.ranked().filter(|((due, _), _)| *due > horizon);
        let late: Vec<_> = late.map(|(_, task)| task.clone()).collect();
        late.into_iter().for_each(|task| self.expire_now(task));
    }

    /// Spares the run of a periodic task, which holds nothing up.
    fn expire_now(&mut self, task: QueueRef) {
        if !task.record().options().is_periodic {
            let now = Time::now();
            self.deadlines.push(now, task);
            self.look_by(now);
        }
    }

    pub(super) fn watch_deadline(&mut self, task: &QueueRef) {
        let deadline = task.record().options().deadline;
        if deadline != Time::NEVER {
            self.deadlines.push(deadline, task.clone());
            self.look_by(deadline);
        }
    }

    pub(super) fn watch_wait(&mut self, task: &QueueRef, queued_at: Time) {
        self.queued.push(queued_at, task.clone());
    }

    fn look_by(&mut self, time: Time) {
        if time < self.alarm {
            (self.alarm, self.is_alarm_moved) = (time, true);
        }
    }

    /// Whether the monitor must be woken, to look sooner than it meant to.
    pub(super) fn take_alarm_moved(&mut self) -> bool {
        std::mem::take(&mut self.is_alarm_moved)
    }

    pub(super) fn count_cancelled_delay(&mut self) {
        self.delayed.count_death();
    }

    pub(super) fn pop_due(&mut self, now: Time) -> Option<QueueRef> {
        self.delayed.pop_if(|(due, _)| due <= now)
    }

    /// A task that is past its deadline, or that `is_stale` by the time at which it was queued.
    pub(super) fn pop_expired(
        &mut self,
        now: Time,
        is_stale: impl FnOnce(Time) -> bool,
    ) -> Option<QueueRef> {
        (self.deadlines.pop_if(|deadline| deadline <= now)).or_else(|| self.queued.pop_if(is_stale))
    }

    pub(super) fn earliest_queued(&mut self) -> Option<Time> {
        Some(self.queued.first()?.0)
    }

    /// An alarm that has not passed stays, even if its task is gone. Otherwise each task in a run of
    /// tasks that end early would have to wake the monitor.
    pub(super) fn next_alarm(&mut self, now: Time) -> Time {
        if self.alarm <= now {
            let due = self.delayed.first().map_or(Time::NEVER, |((at, _), _)| at);
            self.alarm = due.min(self.deadlines.first().map_or(Time::NEVER, |(at, _)| at));
        }
        self.alarm
    }

    pub(super) fn take_delayed_if(
        &mut self,
        is_wanted: impl Fn(&QueueRef) -> bool,
    ) -> Vec<QueueRef> {
        self.delayed.take_if(is_wanted)
    }

    /// The tasks that are not yet due, soonest first.
    pub(super) fn into_delayed(self) -> impl Iterator<Item = QueueRef> {
        self.delayed.into_sorted()
    }
}
