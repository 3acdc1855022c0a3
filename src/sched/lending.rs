//! Lending free workers to a caller that must know how many it has before it begins.
//!
//! Each is called up by a fork. One that no free worker comes for is taken back, so a busy worker
//! is never waited for.

#![allow(unsafe_code)]

use std::sync::Arc;
use std::time::Duration;

use super::context;
use super::forks::Reach;
use super::shared::Shared;
use crate::sync::{AtomicUsize, Deadline, Ordering, Spin, thread};
use crate::work::{Fork, Latch, unwind};

/// How often the caller checks that the free worker it waits for has not taken other work.
const RECHECK: Duration = Duration::from_millis(1);

/// How long a worker that counts as free may take to come. It can be held up in a hook or a
/// destructor, which may be waiting for the caller.
const PATIENCE: Duration = Duration::from_secs(1);

/// How many calls may be answered by workers that cannot be lent.
const MOST_REFUSALS: usize = 64;

impl Shared {
    /// Has up to `most` free or new workers, for which `is_fit` holds, call `serve`. Then calls
    /// `lead` with their number, and waits until they are free again. Neither may unwind.
    pub(crate) fn lend_workers<R>(
        self: &Arc<Self>,
        most: usize,
        is_fit: fn() -> bool,
        serve: impl Fn() + Sync,
        lead: impl FnOnce(usize) -> R,
    ) -> R {
        let (answers, lent) = (AtomicUsize::new(0), AtomicUsize::new(0));
        let caller = thread::current().id();
        Latch::with(0, |latch| {
            let answer = || {
                let is_taken_back = thread::current().id() == caller;
                let serves = !is_taken_back && self.is_on_free_worker() && is_fit();
                lent.fetch_add(usize::from(serves), Ordering::Relaxed);
                // Release: pairs with `is_answered`.
                answers.fetch_add(1, Ordering::Release);
                latch.rouse_owner();
                if serves {
                    unwind::ignore(&serve);
                }
            };
            let mut calls = 0;
            let count = || lent.load(Ordering::Relaxed);
            while count() < most && calls - count() < MOST_REFUSALS && self.find_free_worker() {
                // SAFETY: `Latch::with` aborts rather than return or unwind before the latch is
                // done, and `answer` borrows only what outlives that call.
                let call = unsafe { Fork::sharing(latch, None, answer) };
                self.inject(call, Reach::Usual);
                calls += 1;
                let is_answered = || answers.load(Ordering::Acquire) == calls;
                if let Some(call) = self.await_answer(latch, is_answered) {
                    call.run();
                    break;
                }
            }
            let result = lead(count());
            self.wait_for(latch);
            result
        })
    }

    /// A worker that waits for forks also runs them, but lending it would hold up the work beneath.
    fn is_on_free_worker(&self) -> bool {
        context::with_worker_of(self, |worker| {
            worker.is_some_and(|worker| !worker.helping.get())
        })
    }

    fn find_free_worker(self: &Arc<Self>) -> bool {
        self.gate.backlog() < 0 || (self.reserve_for_fork(Reach::Usual) && self.hire())
    }

    /// Returns the call, taken back, if nobody is coming for it.
    fn await_answer(&self, latch: &Latch, is_answered: impl Fn() -> bool) -> Option<Fork> {
        let patience = Deadline::after(PATIENCE);
        Spin::until(&is_answered);
        while !is_answered() {
            // A worker withdraws its offer before it takes a fork, and stops searching after.
            let coming = self.gate.backlog() < 0 || self.idle.has_any();
            if (!coming || patience.has_passed())
                && let Some(call) = self.forks.pick(|fork| fork.is_share_of(latch))
            {
                return Some(call);
            }
            Deadline::after(RECHECK).park();
        }
        None
    }
}
