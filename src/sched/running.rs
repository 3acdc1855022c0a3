//! Running a task on a worker.
//!
//! The order is fixed: hooks and counters, then the worker's offer, then the result, then
//! `settled`. So whoever sees a result finds the worker free and the task counted, and whoever sees
//! the task settled finds its result.

use super::context;
use super::limits::nanos;
use super::retiring::Reason;
use super::roster::Phase;
use super::tally::Count;
use super::worker::Worker;
use crate::sync::Instant;
use crate::work::{Claimed, Ended, Entry, Frame, TaskError};

impl Worker {
    /// Runs a task that this worker took while free, and leaves it free or retired.
    #[inline]
    pub(super) fn run_entry(&self, entry: Entry) {
        let Some(task) = entry.claim_to_run() else {
            return self.pool.dead.forget(1);
        };
        self.peer.set_phase(Phase::Busy);
        self.stop_searching();
        let mut forks_next = false;
        self.run_task(task, || {
            forks_next = self.is_forks_turn();
            if !forks_next {
                self.become_free();
            }
        });
        if forks_next {
            self.run_forks();
        }
    }

    /// Runs a task whose place has been given back, in the middle of other work.
    pub(super) fn run_nested(&self, task: Claimed) {
        context::at_home(|| Frame::root(None, || self.run_task(task, || ())));
        self.pool.announce_if_quiet();
    }

    #[inline]
    fn run_task(&self, task: Claimed, before_result: impl FnOnce()) {
        let pool = &*self.pool;
        let ended = if task.queued_at().is_some() || pool.limits.is_timing() {
            self.run_by_the_clock(task)
        } else {
            self.run_with_hooks(task, || ())
        };
        ended.publish(before_result, |payload| pool.absorb_panic(payload));
        self.peer.tally.settled.add(1);
    }

    #[inline]
    fn run_with_hooks(&self, task: Claimed, on_return: impl FnOnce()) -> Ended {
        let pool = &*self.pool;
        pool.call_task_hook(&pool.hooks.before_task, None);
        let ended = task.run();
        on_return();
        if let Some(payload) = ended.panic() {
            pool.report_panic(payload);
        }
        pool.call_task_hook(&pool.hooks.after_task, ended.panic());
        self.peer.tally.completed.add(1);
        ended
    }

    #[inline(never)]
    fn run_by_the_clock(&self, task: Claimed) -> Ended {
        let (pool, tally) = (&*self.pool, &self.peer.tally);
        let start = Instant::now();
        let waited = task
            .queued_at()
            .map(|queued| start.saturating_duration_since(queued));
        let timing = pool.limits.is_timing();
        if let Some(waited) = waited {
            if timing {
                tally.queue_wait.record(waited);
            }
            if pool.limits.is_stale(waited) {
                pool.count(Count::Expired);
                return task.abandon(TaskError::Expired, |payload| pool.absorb_panic(payload));
            }
        }
        if !timing {
            return self.run_with_hooks(task, || ());
        }
        let outer_start = tally.running_since.get();
        if outer_start == 0 {
            tally.running_since.set(nanos(pool.age(start)).max(1));
        }
        let ended = self.run_with_hooks(task, || {
            tally
                .run_time
                .record(Instant::now().saturating_duration_since(start));
        });
        tally.running_since.set(outer_start);
        ended
    }

    /// Offers this worker for another task, or retires it if the pool is above its maximum.
    #[inline]
    pub(super) fn become_free(&self) {
        let pool = &*self.pool;
        if pool.live() > pool.limits.max() && self.retire(Reason::Surplus, Phase::Busy) {
            return;
        }
        self.peer.set_phase(Phase::Free);
        pool.gate.offer(self.peer.stripe, 1);
        pool.room.wake_one();
    }
}
