//! A closure on its way into a pool, with options or without.

use std::sync::Arc;
use std::time::Duration;

use millpond_core::admission::RejectReason;
use millpond_core::queue::Terms;
use millpond_core::registry::Count;
use millpond_core::scheduler::Scheduler;
use millpond_core::submit::{Refusal, Request, Submission, admit, policy, room};
use millpond_core::sync::{Deadline, Time};
use millpond_core::task::{Blank, Entry, Options, QueueRef, Unshared};
use millpond_core::trace::{Origin, in_current_span};

use crate::pool::Pool;
use crate::tasks::handle::TaskHandle;
use crate::tasks::task::{Overflow, Rejected, Task};

/// Turns a closure into a queue entry, and into what its submitter is given.
pub(crate) trait Wrap<F, R>: FnOnce(F, &Scheduler) -> (Entry, R) {}

impl<F, R, W: FnOnce(F, &Scheduler) -> (Entry, R)> Wrap<F, R> for W {}

pub(crate) fn without_handle<F: FnOnce() + Send + 'static>(f: F, pool: &Scheduler) -> (Entry, ()) {
    if pool.limits().is_stamping() {
        return (in_current_span!(f => Entry::stamped(f, Time::now())), ());
    }
    (in_current_span!(f => Entry::bare(f)), ())
}

#[inline(always)]
pub(crate) fn with_cell<F, T>(f: F, pool: &Scheduler) -> (QueueRef, TaskHandle<T>)
where
    F: FnOnce() -> T + Send + 'static,
    T: Send + 'static,
{
    let queued_at = pool.limits().is_stamping().then(Time::now);
    let (task, cell) = in_current_span!(f => QueueRef::new(f, queued_at));
    (task, TaskHandle::new(cell, pool.id()))
}

pub(crate) fn with_handle<F, T>(f: F, pool: &Scheduler) -> (Entry, TaskHandle<T>)
where
    F: FnOnce() -> T + Send + 'static,
    T: Send + 'static,
{
    let (task, handle) = with_cell(f, pool);
    (Entry::Cell(task), handle)
}

#[inline]
pub(crate) fn keep_handle<T>(cell: Unshared<T>, pool: &Scheduler) -> (QueueRef, TaskHandle<T>) {
    let (task, handle) = cell.with_handle();
    (task, TaskHandle::new(handle, pool.id()))
}

/// `keep` makes what the submitter is given. Whatever could allocate or run user code is done here,
/// because the task may be built under its key's lock.
#[inline]
pub(crate) fn with_options<F, T, R>(
    options: Options,
    keep: impl FnOnce(Unshared<T>, &Scheduler) -> (QueueRef, R),
) -> impl Wrap<F, R>
where
    F: FnOnce() -> T + Send + 'static,
    T: Send + 'static,
{
    let (blank, origin) = (Blank::allocate(), Origin::current());
    move |f: F, pool: &Scheduler| {
        let run = move || match origin {
            Some(origin) => origin.enter(f),
            None => f(),
        };
        let (task, output) = keep(blank.fill(run, options), pool);
        (Entry::Cell(task), output)
    }
}

/// The closure is touched only once it is accepted, so a refusal hands it back.
pub(crate) struct Pending<'a, F, W, R> {
    pool: &'a Pool,
    request: Request,
    unbuilt: Option<(F, W)>,
    output: Option<R>,
}

impl<F, W: Wrap<F, R>, R> Submission for Pending<'_, F, W, R> {
    #[inline]
    fn request(&self) -> Request {
        self.request
    }

    #[inline]
    fn build(&mut self) -> Entry {
        let (f, wrap) = self.unbuilt.take().expect("a task is built once");
        let (entry, output) = wrap(f, self.pool.scheduler());
        self.output = Some(output);
        entry
    }

    fn offer(&mut self) -> Option<bool> {
        let (pool, scheduler) = (self.pool, self.pool.scheduler());
        let handler = pool.rejection_handler()?;
        // A handler could run a task with a key out of turn.
        if self.request.key.is_none() {
            let take = &mut || {
                let entry = self.build();
                entry.mark_returned();
                policy::count_bypass(scheduler, Count::Returned);
                Task::new(entry, scheduler.id())
            };
            (scheduler.user_code()).contain(|| handler(Overflow { take }, pool));
        }
        Some(self.unbuilt.is_none())
    }
}

impl<'a, F, W: Wrap<F, R>, R> Pending<'a, F, W, R> {
    #[inline]
    pub(crate) fn new(pool: &'a Pool, request: Request, f: F, wrap: W) -> Self {
        Self {
            pool,
            request,
            unbuilt: Some((f, wrap)),
            output: None,
        }
    }

    fn scheduler(&self) -> &'a Arc<Scheduler> {
        self.pool.scheduler()
    }

    #[inline]
    fn finish(self, decision: Result<(), RejectReason>) -> Result<R, Rejected<F>> {
        if let Err(reason) = decision {
            policy::count_rejection(self.scheduler(), reason);
        }
        self.finish_uncounted(decision)
    }

    #[inline]
    fn finish_uncounted(self, decision: Result<(), RejectReason>) -> Result<R, Rejected<F>> {
        match decision {
            Ok(()) => Ok(self.output.expect("an accepted task is built")),
            Err(reason) => Err(Rejected::new(
                reason,
                self.unbuilt.expect("a refused task is not built").0,
            )),
        }
    }

    #[inline]
    pub(crate) fn by_policy(mut self) -> Result<R, Rejected<F>> {
        if admit::try_short_cut(self.scheduler(), &mut self) {
            return self.finish(Ok(()));
        }
        let decision = policy::submit(self.scheduler(), &mut self);
        self.finish(decision)
    }

    pub(crate) fn at_once(mut self) -> Result<R, Rejected<F>> {
        if admit::try_short_cut(self.scheduler(), &mut self) {
            return self.finish(Ok(()));
        }
        let decision = admit::admit(self.scheduler(), &mut self, Terms::Bounded(None));
        self.finish(decision.map_err(Refusal::reason))
    }

    pub(crate) fn within(mut self, wait: Duration) -> Result<R, Rejected<F>> {
        let decision =
            room::submit_by(self.scheduler(), &mut self, Deadline::after(wait), || false);
        self.finish(decision)
    }

    pub(crate) async fn when_there_is_room(mut self) -> Result<R, Rejected<F>> {
        let decision = room::submit_async(self.scheduler(), &mut self).await;
        self.finish(decision)
    }

    /// As under the `Block` policy, until `deadline` or `is_over`. Giving up is no rejection.
    pub(crate) fn blocking(
        mut self,
        deadline: Deadline,
        is_over: impl Fn() -> bool,
    ) -> Result<R, Rejected<F>> {
        let pool = self.scheduler();
        let decision = match admit::admit(pool, &mut self, Terms::Bounded(None)) {
            Err(Refusal::Full(..)) => policy::block(pool, &mut self, deadline, is_over),
            decided => decided.map_err(Refusal::reason),
        };
        match decision {
            Err(RejectReason::TimedOut) => self.finish_uncounted(decision),
            _ => self.finish(decision),
        }
    }
}
