//! Waiting for room, on a thread or as a future.
//!
//! Each offer wakes one waiter. One that leaves after a wake-up, for whatever reason, wakes the
//! next if there is still room, so no wake-up is lost with it.

use std::future::poll_fn;
use std::sync::Arc;
use std::task::Poll;

use super::admission::{Permit, Refusal, RejectReason};
use super::shared::Shared;
use crate::control::Place;
use crate::sync::{Deadline, MODELLED, Spin, thread};
use crate::work::Waiter;

/// How often a blocked submitter yields before it parks.
const YIELDS: usize = if MODELLED { 0 } else { 2 };

/// A submitter's turn in the line for room.
struct Turn<'a> {
    pool: &'a Arc<Shared>,
    place: Place,
}

impl<'a> Turn<'a> {
    fn new(pool: &'a Arc<Shared>) -> Self {
        let place = Place::default();
        Self { pool, place }
    }

    /// Tries for a permit. If the pool is full, `waiter` will be woken when it may not be.
    fn try_or_enlist(&mut self, waiter: impl Fn() -> Waiter) -> Poll<Result<Permit, RejectReason>> {
        if let ready @ Poll::Ready(_) = self.pool.try_admit() {
            return ready;
        }
        self.pool.room.enlist(&mut self.place, waiter());
        let decision = self.pool.try_admit();
        // Trying can park, for a thread's start, and so use up a wake-up that came meanwhile.
        if decision.is_pending() && !self.pool.room.holds(&self.place) {
            waiter().wake();
        }
        decision
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        if self.place.was_used() {
            self.pool.room.leave(&self.place);
            self.pool.pass_on_room();
        }
    }
}

impl Shared {
    fn try_admit(self: &Arc<Self>) -> Poll<Result<Permit, RejectReason>> {
        match self.admit() {
            Err(Refusal::Full(_)) => Poll::Pending,
            decided => Poll::Ready(decided.map_err(|refusal| refusal.reason())),
        }
    }

    /// Waits for a permit and gives it to `fill`, before waking anyone else.
    pub(crate) fn admit_by<R>(
        self: &Arc<Self>,
        deadline: Deadline,
        fill: impl FnOnce(Result<Permit, RejectReason>) -> R,
    ) -> R {
        #[cfg_attr(millpond_models, expect(clippy::reversed_empty_ranges))]
        for _ in 0..YIELDS {
            if deadline.has_passed() {
                break;
            }
            thread::yield_now();
            Spin::delay(128);
            if let Poll::Ready(decision) = self.try_admit() {
                return fill(decision);
            }
        }
        let mut turn = Turn::new(self);
        loop {
            if let Poll::Ready(decision) = turn.try_or_enlist(Waiter::this_thread) {
                return fill(decision);
            }
            if !deadline.park() {
                return fill(Err(RejectReason::TimedOut));
            }
        }
    }

    /// As `admit_by`, without blocking.
    pub(crate) async fn admit_async<R>(
        self: &Arc<Self>,
        fill: impl FnOnce(Result<Permit, RejectReason>) -> R,
    ) -> R {
        let mut turn = Turn::new(self);
        let decision =
            poll_fn(|cx| turn.try_or_enlist(|| Waiter::Future(cx.waker().clone()))).await;
        fill(decision)
    }

    /// The caller has just left the line, or has fenced since it made room.
    pub(super) fn pass_on_room(&self) {
        let seen = self.gate.look();
        if self.room.is_occupied()
            && (!seen.is_open()
                || self.ctl.workers() < self.limits.max()
                || self.gate.has_room(seen, self.limits.capacity()))
        {
            self.room.wake_one();
        }
    }
}
