//! Who waits under one key: its blocked tasks, and the submitters that have found no room.

use std::collections::VecDeque;
use std::mem;

use crate::admission::{Admission, Excess, Wakeups};
use crate::sync::Waiter;
use crate::task::{PRIORITIES, Place, Priority, QueueRef};

/// A waiting submitter's number under its key.
pub type Ticket = u64;

/// The blocked tasks of one priority.
#[derive(Clone, Copy, Default)]
struct Counts {
    tasks: usize,
    /// Those with a place in the queue. The others are overdue.
    queued: usize,
    /// As last added to the pool's total.
    excess: Excess,
    /// This many at the front are known not to be among the `queued`.
    passed: usize,
}

#[derive(Default)]
pub(super) struct Line {
    /// One that has lost its place has been withdrawn, and is left here until it is in the way.
    blocked: VecDeque<QueueRef>,
    counts: [Counts; 3],
    /// In order of ticket.
    submitters: VecDeque<(Ticket, Option<Waiter>)>,
    /// A worker waits for the turn to pass.
    is_joined: bool,
}

fn is_withdrawn(task: &QueueRef) -> bool {
    task.record().standing().place() == Place::None
}

pub(super) fn is_queued_as(task: &QueueRef, priority: Priority) -> bool {
    let record = task.record();
    record.options().priority == priority
        && record.standing().place().is_in_queue()
        && !task.is_dead()
}

impl Line {
    /// Counts a task with this place in or out, and tells whether the excess has grown.
    fn count(
        &mut self,
        admission: &Admission,
        (priority, place): (Priority, Place),
        by: isize,
    ) -> bool {
        let counts = &mut self.counts[priority as usize];
        counts.tasks = counts.tasks.wrapping_add_signed(by);
        counts.queued = (counts.queued).wrapping_add_signed(by * isize::from(place.is_in_queue()));
        let now = Excess::of(counts.queued, admission.limits().capacity());
        let before = mem::replace(&mut counts.excess, now);
        admission.blocked().add(priority, by, before, now);
        now > before
    }

    /// Call when the capacity has changed.
    pub(super) fn recount(&mut self, admission: &Admission) {
        for priority in PRIORITIES {
            self.count(admission, (priority, Place::None), 0);
        }
    }

    pub(super) fn queued(&self, priority: Priority) -> usize {
        self.counts[priority as usize].queued
    }

    pub(super) fn highest_priority(&self) -> Option<Priority> {
        (PRIORITIES.into_iter()).rfind(|it| self.counts[*it as usize].tasks > 0)
    }

    pub(super) fn push(
        &mut self,
        admission: &Admission,
        task: QueueRef,
        place: Place,
        wakeups: &mut Wakeups,
    ) {
        if self.blocked.len() == self.blocked.capacity() {
            self.blocked.retain(|task| !is_withdrawn(task));
            self.counts.iter_mut().for_each(|it| it.passed = 0);
            // With room for as many again, the next pass is that many pushes away.
            self.blocked.reserve(self.blocked.len());
        }
        let priority = task.record().options().priority;
        self.blocked.push_back(task);
        // For a moment its priority looked fuller than it is.
        wakeups.room[priority as usize] |= self.count(admission, (priority, place), 1);
    }

    fn pop_front(&mut self) -> Option<QueueRef> {
        (self.counts.iter_mut()).for_each(|it| it.passed = it.passed.saturating_sub(1));
        self.blocked.pop_front()
    }

    /// Takes out the first blocked task.
    pub(super) fn pop(&mut self, admission: &Admission) -> Option<QueueRef> {
        let task = std::iter::from_fn(|| self.pop_front()).find(|task| !is_withdrawn(task))?;
        let record = task.record();
        self.count(
            admission,
            (record.options().priority, record.standing().place()),
            -1,
        );
        Some(task)
    }

    /// Forgets a blocked task, which has just lost this place.
    pub(super) fn withdraw(&mut self, admission: &Admission, (priority, place): (Priority, Place)) {
        // `shutdown_now` may have come first.
        if self.counts[priority as usize].tasks > 0 {
            self.count(admission, (priority, place), -1);
            while self.blocked.front().is_some_and(is_withdrawn) {
                self.pop_front();
            }
        }
    }

    /// The oldest task with a place in the queue of this priority. Passes no task twice.
    pub(super) fn oldest(&mut self, priority: Priority) -> Option<&QueueRef> {
        let passed = &mut self.counts[priority as usize].passed;
        while !is_queued_as(self.blocked.get(*passed)?, priority) {
            *passed += 1;
        }
        self.blocked.get(*passed)
    }

    /// Returns what it was.
    pub(super) fn set_joined(&mut self, is_joined: bool) -> bool {
        mem::replace(&mut self.is_joined, is_joined)
    }

    /// How many tasks and submitters it has memory for.
    pub(super) fn capacity(&self) -> usize {
        self.blocked.capacity() + self.submitters.capacity()
    }

    pub(super) fn first_ticket(&self) -> Option<Ticket> {
        Some(self.submitters.front()?.0)
    }

    /// `ticket` must be higher than any before.
    pub(super) fn add_submitter(&mut self, ticket: Ticket) {
        self.submitters.push_back((ticket, None));
    }

    fn position(&self, ticket: Ticket) -> usize {
        (self.submitters).partition_point(|(other, _)| *other < ticket)
    }

    /// `None` once the submitter has been woken.
    pub(super) fn waiter(&mut self, ticket: Ticket) -> &mut Option<Waiter> {
        let at = self.position(ticket);
        &mut self.submitters[at].1
    }

    pub(super) fn remove_submitter(
        &mut self,
        ticket: Ticket,
        wakeups: &mut Wakeups,
    ) -> Option<Waiter> {
        let at = self.position(ticket);
        let (_, waiter) = self.submitters.remove(at)?;
        if at == 0 {
            self.wake_submitters(1, wakeups);
        }
        waiter
    }

    /// Wakes that many from the front.
    pub(super) fn wake_submitters(&mut self, most: usize, wakeups: &mut Wakeups) {
        let first = self.submitters.iter_mut().take(most);
        (wakeups.submitters).extend(first.filter_map(|(_, waiter)| waiter.take()));
    }
}
