//! Waiting for room, on a thread or as a future.
//!
//! Each place that comes free wakes one waiter. One that leaves, for whatever reason, wakes the next
//! if there is still room, so no wake-up is lost with it.
//!
//! A submitter with a key also stands in that key's line. Until it is the first there, and the key
//! has room, it waits only there, and so uses up no wake-up that another could act on.

use std::future::poll_fn;
use std::sync::Arc;
use std::task::Poll;

use super::admit;
use super::submission::{Refusal, Request, Submission};
use crate::admission::{Miss, RejectReason};
use crate::queue::{Terms, Ticket};
use crate::registry::tuning;
use crate::scheduler::Scheduler;
use crate::sync::{Deadline, WaitEntry, Waiter};
use crate::worker::wait;

/// Submits a task once there is room. Gives up as `Waiting::wait` does.
pub fn submit_by(
    pool: &Arc<Scheduler>,
    task: &mut dyn Submission,
    deadline: Deadline,
    is_over: impl Fn() -> bool,
) -> Result<(), RejectReason> {
    let mut waiting = Waiting::new(pool, task.request());
    waiting.wait(deadline, is_over, |ticket| {
        admit::admit(pool, task, Terms::Bounded(ticket))
    })
}

pub async fn submit_async(
    pool: &Arc<Scheduler>,
    task: &mut impl Submission,
) -> Result<(), RejectReason> {
    let mut waiting = Waiting::new(pool, task.request());
    poll_fn(|cx| {
        let waiter = || Waiter::Future(cx.waker().clone());
        let decision = waiting.poll(waiter, |ticket| {
            admit::admit(pool, task, Terms::Bounded(ticket))
        });
        decision.map_or(Poll::Pending, Poll::Ready)
    })
    .await
}

/// The decision, or else why the pool is full.
fn decided(attempt: Result<(), Refusal>) -> Result<Result<(), RejectReason>, Miss> {
    match attempt {
        Err(Refusal::Full(_, miss)) => Err(miss),
        decided => Ok(decided.map_err(Refusal::reason)),
    }
}

/// A submitter's position among those that wait.
pub struct Waiting<'a> {
    pool: &'a Scheduler,
    entry: WaitEntry<'a>,
    key: Option<u64>,
    ticket: Option<Ticket>,
}

impl<'a> Waiting<'a> {
    pub fn new(pool: &'a Scheduler, request: Request) -> Self {
        Self {
            pool,
            entry: pool.admission().room(request.priority).entry(),
            key: request.key,
            ticket: None,
        }
    }

    /// Tries to `admit` until the pool is not full. Gives up at `deadline`, or if this thread is
    /// unparked and `is_over`.
    pub fn wait(
        &mut self,
        deadline: Deadline,
        is_over: impl Fn() -> bool,
        mut admit: impl FnMut(Option<Ticket>) -> Result<(), Refusal>,
    ) -> Result<(), RejectReason> {
        let mut decision = decided(admit(None)).ok();
        if decision.is_none() && !deadline.has_passed() {
            self.stand_in_line(|| None);
            let try_again = || decided(admit(self.ticket)).ok();
            decision = tuning::spin_for_room(self.pool.limits().capacity(), try_again);
        }
        loop {
            if let Some(decision) = decision.or_else(|| self.poll(Waiter::this_thread, &mut admit))
            {
                return decision;
            } else if is_over()
                || !wait::blocked_on(self.pool.id(), || deadline.park())
                || is_over()
            {
                return Err(RejectReason::TimedOut);
            }
            decision = None;
        }
    }

    fn stand_in_line(&mut self, waiter: impl FnOnce() -> Option<Waiter>) {
        if let Some(key) = self.key {
            let waiter = waiter();
            let replaced = self
                .pool
                .queue()
                .keys()
                .lock(key)
                .wait(&mut self.ticket, waiter);
            replaced.into_iter().for_each(Waiter::discard);
        }
    }

    /// If the pool is full, `waiter` will be woken when it may not be.
    fn poll(
        &mut self,
        waiter: impl Fn() -> Waiter,
        mut admit: impl FnMut(Option<Ticket>) -> Result<(), Refusal>,
    ) -> Option<Result<(), RejectReason>> {
        let mut awaited = None;
        loop {
            let miss = match decided(admit(self.ticket)) {
                Ok(decision) => return Some(decision),
                Err(miss) if awaited == Some(miss) => break,
                Err(miss) => miss,
            };
            awaited = Some(miss);
            self.stand_in_line(|| Some(waiter()));
            match miss {
                Miss::NoRoomForKey => self.leave_room(),
                _ => self.entry.register(waiter()),
            }
        }
        // Trying can park, for a thread's start, and so use up a wake-up that came meanwhile.
        let is_woken = |(key, ticket)| self.pool.queue().keys().lock(key).is_woken(ticket);
        if self.entry.is_notified() || self.key.zip(self.ticket).is_some_and(is_woken) {
            waiter().wake();
        }
        None
    }

    fn leave_room(&mut self) {
        if self.entry.deregister() {
            self.pool.notify();
        }
    }
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        if let Some((key, ticket)) = self.key.zip(self.ticket) {
            let leave = |wakeups: &mut _| self.pool.queue().keys().lock(key).leave(ticket, wakeups);
            self.pool
                .change(leave)
                .into_iter()
                .for_each(Waiter::discard);
        }
        self.leave_room();
    }
}
