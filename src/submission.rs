//! Handing a pool a task that has options, and what happens when it is full.

use std::time::Duration;

use millpond_core::admission::RejectReason;
use millpond_core::submit::{NoVictim, Refusal, Turn, tasks, with_options};
use millpond_core::sync::{Deadline, Time, thread};
use millpond_core::task::{Context, Entry, Options, Priority, QueueRef};
use millpond_core::trace::Origin;
use millpond_core::worker::Worker;

use crate::config::Rejection;
use crate::handle::TaskHandle;
use crate::overflow;
use crate::pool::Pool;
use crate::task::Rejected;

/// The task's handle, unless it is not wanted.
type Outcome<F, T> = Result<Option<TaskHandle<T>>, Rejected<F>>;

/// A closure on its way in. It is touched only once it is accepted, so a refusal hands it back.
pub(crate) struct Submission<'a, F, T> {
    pool: &'a Pool,
    priority: Priority,
    key: Option<u64>,
    delay: Option<Duration>,
    has_deadline: bool,
    unbuilt: Option<(F, Options, Option<Origin>)>,
    wants_handle: bool,
    handle: Option<TaskHandle<T>>,
}

impl<'a, F, T> Submission<'a, F, T>
where
    F: FnOnce() -> T + Send + 'static,
    T: Send + 'static,
{
    pub(crate) fn new(pool: &'a Pool, options: Options, delay: Option<Duration>, f: F) -> Self {
        Self {
            pool,
            priority: options.priority,
            key: options.key,
            delay,
            has_deadline: options.deadline != Time::NEVER,
            unbuilt: Some((f, options, Origin::current())),
            wants_handle: true,
            handle: None,
        }
    }

    pub(crate) fn without_handle(mut self) -> Self {
        self.wants_handle = false;
        self
    }

    /// Runs no user code, so it may be called under a lock.
    fn build(&mut self) -> QueueRef {
        let (f, options, origin) = self.unbuilt.take().expect("a task is built once");
        let (task, cell) = match origin {
            #[cfg(feature = "tracing")]
            Some(origin) => QueueRef::with_options(move || origin.enter(f), options),
            _ => QueueRef::with_options(f, options),
        };
        // Dropping it now, before a worker has the cell, is cheaper than later.
        let handle = TaskHandle::new(cell, self.pool.scheduler().id());
        self.handle = self.wants_handle.then_some(handle);
        task
    }

    fn admit(&mut self, is_past_bound: bool) -> Result<(), Refusal> {
        let pool = self.pool.scheduler();
        if let Some(delay) = self.delay {
            let now = Time::now();
            let admitted =
                with_options::delay(pool, (now, now.plus(delay)), false, &mut || self.build());
            return admitted.map_err(Refusal::Other);
        } else if self.has_deadline {
            pool.start_monitor().map_err(Refusal::Other)?;
        }
        with_options::admit(pool, (self.priority, self.key), is_past_bound, &mut || {
            self.build()
        })
    }

    fn finish(self, decision: Result<(), RejectReason>) -> Outcome<F, T> {
        let Err(reason) = decision else {
            return Ok(self.handle);
        };
        tasks::count_rejection(self.pool.scheduler(), reason);
        let (f, ..) = self.unbuilt.expect("a refused task is not built");
        Err(Rejected::new(reason, f))
    }

    pub(crate) fn at_once(mut self) -> Outcome<F, T> {
        let decision = self.admit(false).map_err(Refusal::reason);
        self.finish(decision)
    }

    pub(crate) fn by(mut self, deadline: Deadline) -> Outcome<F, T> {
        let mut turn = Turn::new(self.pool.scheduler(), self.priority);
        let decision = turn.wait(deadline, || false, || self.admit(false));
        self.finish(decision)
    }

    pub(crate) async fn when_there_is_room(mut self) -> Outcome<F, T> {
        let mut turn = Turn::new(self.pool.scheduler(), self.priority);
        let decision = turn.wait_async(|| self.admit(false)).await;
        self.finish(decision)
    }

    pub(crate) fn by_policy(mut self) -> Outcome<F, T> {
        loop {
            let policy = match self.admit(false) {
                Err(Refusal::Full(policy)) => policy,
                decided => return self.finish(decided.map_err(Refusal::reason)),
            };
            if let Some(decision) = self.overflow(policy) {
                return self.finish(decision);
            }
            thread::yield_now();
        }
    }

    /// `None` if there was no task to evict just now.
    #[cold]
    fn overflow(&mut self, policy: Rejection) -> Option<Result<(), RejectReason>> {
        let (pool, has_key) = (self.pool.scheduler(), self.key.is_some());
        if self.pool.rejection_handler().is_some() {
            // A handler could run a task with a key out of turn.
            let is_taken =
                !has_key && overflow::ask_handler(self.pool, || Entry::Cell(self.build()));
            return Some(is_taken.then_some(()).ok_or(RejectReason::Full));
        }
        Some(match policy {
            Rejection::Block => self.block(),
            Rejection::CallerRuns if has_key => self.block(),
            Rejection::CallerRuns if !overflow::may_nest() => self.queue_past_bound(),
            Rejection::CallerRuns => {
                overflow::run_on_caller(pool, Entry::Cell(self.build()));
                Ok(())
            }
            Rejection::Discard => {
                overflow::discard(pool, Entry::Cell(self.build()));
                Ok(())
            }
            Rejection::DiscardOldest => {
                match tasks::replace_oldest(pool, self.priority, || self.queue_in_exchange()) {
                    Ok(decision) => decision,
                    Err(NoVictim::OtherPriorities) => self.queue_past_bound(),
                    Err(NoVictim::JustNow) => return None,
                }
            }
            _ => Err(RejectReason::Full),
        })
    }

    fn queue_past_bound(&mut self) -> Result<(), RejectReason> {
        self.admit(true).map_err(Refusal::reason)?;
        tasks::count_rejection(self.pool.scheduler(), RejectReason::Full);
        Ok(())
    }

    fn queue_in_exchange(&mut self) -> Result<(), RejectReason> {
        let pool = self.pool.scheduler();
        match self.queue_past_bound() {
            Err(RejectReason::ShutDown) => {
                with_options::admit_after_shutdown(pool, (self.priority, self.key), &mut || {
                    self.build()
                })
                .inspect(|()| tasks::count_rejection(pool, RejectReason::Full))
            }
            decision => decision,
        }
    }

    /// A worker that waited for room in its own pool could be waiting for itself.
    fn block(&mut self) -> Result<(), RejectReason> {
        let pool = self.pool.scheduler();
        Worker::with_current_of(pool, |worker| match worker {
            Some(worker) if self.key.is_none() && overflow::may_nest() => {
                Context::in_overflow(|| with_options::run_instead(worker, &mut || self.build()))
            }
            _ if Context::get().is_inside(pool.id()) => self.queue_past_bound(),
            _ => {
                Turn::new(pool, self.priority).wait(Deadline::NEVER, || false, || self.admit(false))
            }
        })
    }
}
