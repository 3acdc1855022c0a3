//! Waiting for room, on a thread or as a future.
//!
//! Each place that comes free wakes one waiter. One that leaves, for whatever reason, wakes the next
//! if there is still room, so no wake-up is lost with it.

use std::future::poll_fn;
use std::task::Poll;

use super::admit::Refusal;
use crate::admission::RejectReason;
use crate::registry::tuning;
use crate::scheduler::Scheduler;
use crate::sync::{Deadline, WaitEntry, Waiter};
use crate::task::Priority;
use crate::worker::wait;

/// `None` if the pool is full.
fn decided<A>(attempt: Result<A, Refusal>) -> Option<Result<A, RejectReason>> {
    match attempt {
        Err(Refusal::Full(_)) => None,
        decided => Some(decided.map_err(Refusal::reason)),
    }
}

/// A submitter's turn. Use its decision before dropping it, which wakes others.
pub struct Turn<'a> {
    pool: &'a Scheduler,
    entry: WaitEntry<'a>,
}

impl<'a> Turn<'a> {
    pub fn new(pool: &'a Scheduler, priority: Priority) -> Self {
        let entry = pool.admission().room(priority).entry();
        Self { pool, entry }
    }

    /// Tries to `admit` until the pool is not full. Gives up at `deadline`, or if this thread is
    /// unparked and `is_over`.
    pub fn wait<A>(
        &mut self,
        deadline: Deadline,
        is_over: impl Fn() -> bool,
        mut admit: impl FnMut() -> Result<A, Refusal>,
    ) -> Result<A, RejectReason> {
        let mut decision = decided(admit());
        if decision.is_none() && !deadline.has_passed() {
            decision = tuning::spin_for_room(self.pool.limits().capacity(), || decided(admit()));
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

    pub async fn wait_async<A>(
        &mut self,
        mut admit: impl FnMut() -> Result<A, Refusal>,
    ) -> Result<A, RejectReason> {
        poll_fn(|cx| {
            let decision = self.poll(|| Waiter::Future(cx.waker().clone()), &mut admit);
            decision.map_or(Poll::Pending, Poll::Ready)
        })
        .await
    }

    /// If the pool is full, `waiter` will be woken when it may not be.
    fn poll<A>(
        &mut self,
        waiter: impl Fn() -> Waiter,
        mut admit: impl FnMut() -> Result<A, Refusal>,
    ) -> Option<Result<A, RejectReason>> {
        decided(admit()).or_else(|| {
            self.entry.register(waiter());
            let decision = decided(admit());
            // Trying can park, for a thread's start, and so use up a wake-up that came meanwhile.
            if decision.is_none() && self.entry.is_notified() {
                waiter().wake();
            }
            decision
        })
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        if self.entry.deregister() {
            self.pool.notify();
        }
    }
}
