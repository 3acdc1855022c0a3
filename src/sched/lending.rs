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
use crate::sync::{AtomicBool, AtomicUsize, Deadline, Ordering, Spin, thread};
use crate::work::{Fork, Latch, unwind};

/// How often the caller checks that the free worker it waits for has not taken other work.
const RECHECK: Duration = Duration::from_millis(1);

/// How long a worker that counts as free may take to come. It can be held up in a hook or a
/// destructor, which may be waiting for the caller.
const PATIENCE: Duration = Duration::from_secs(1);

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
        let met_unfit = AtomicBool::new(false);
        let caller = thread::current().id();
        Latch::with(0, |latch| {
            let answer = || {
                let is_taken_back = thread::current().id() == caller;
                let is_free = !is_taken_back && self.is_on_free_worker();
                let serves = is_free && is_fit();
                // It stays free, so it could answer every further call.
                met_unfit.store(is_free && !serves, Ordering::Relaxed);
                lent.fetch_add(usize::from(serves), Ordering::Relaxed);
                // Release: pairs with `is_answered`.
                answers.fetch_add(1, Ordering::Release);
                latch.rouse_owner();
                if serves {
                    unwind::ignore(&serve);
                }
            };
            let (mut calls, mut patience) = (0, Deadline::after(PATIENCE));
            let count = || lent.load(Ordering::Relaxed);
            while count() < most && self.find_free_worker() {
                let before = count();
                // SAFETY: `Latch::with` aborts rather than return or unwind before the latch is
                // done, and `answer` borrows only what outlives that call.
                let call = unsafe { Fork::sharing(latch, None, answer) };
                self.inject(call, Reach::Usual);
                calls += 1;
                let is_answered = || answers.load(Ordering::Acquire) == calls;
                if let Some(call) = self.await_answer(latch, patience, is_answered) {
                    call.run();
                    break;
                }
                if count() > before {
                    patience = Deadline::after(PATIENCE);
                } else if met_unfit.load(Ordering::Relaxed) || patience.has_passed() {
                    break;
                } else {
                    // A worker that waits for forks was quicker. Let it park and the free one come.
                    let pause = Deadline::after(RECHECK);
                    while pause.park() {}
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
        let hire = || self.reserve_for_fork(Reach::Usual) && self.hire();
        // Looks again, because another thread may have begun to start the last worker.
        self.has_free_worker() || hire() || self.has_free_worker()
    }

    /// A worker is being started, then on offer, then searching; it withdraws its offer once it has
    /// a fork. Each state overlaps the next, so a look in this order misses none.
    fn has_free_worker(&self) -> bool {
        self.ctl.workers() > self.live() || self.gate.backlog() < 0 || self.idle.has_any()
    }

    /// Returns the call, taken back, if nobody is coming for it.
    fn await_answer(
        &self,
        latch: &Latch,
        patience: Deadline,
        is_answered: impl Fn() -> bool,
    ) -> Option<Fork> {
        Spin::until(&is_answered);
        while !is_answered() {
            if (!self.has_free_worker() || patience.has_passed())
                && let Some(call) = self.forks.pick(|fork| fork.is_share_of(latch))
            {
                return Some(call);
            }
            Deadline::after(RECHECK).park();
        }
        None
    }
}
