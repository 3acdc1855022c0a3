//! Running a task on a worker.
//!
//! The order is fixed: hooks, the worker's offer, `completed`, the result, `settled`. Whoever sees
//! one of them finds all that come before it.

use super::context;
use super::limits::nanos;
use super::peer::{Peer, Phase};
use super::retiring::Reason;
use super::shared::Shared;
use super::tally::{Count, Tally};
use super::worker::Worker;
use crate::sync::Instant;
use crate::work::{Claimed, Ended, Entry, Frame, TaskError};

impl Worker {
    #[inline(never)]
    pub(super) fn push_task(&self, make: impl FnOnce() -> Entry) {
        self.tasks.push(&self.pool.tasks, make());
    }

    /// Runs a task that this worker took while free, and leaves it free or retired.
    ///
    /// `pool` and `peer` are this worker's own, passed down so that they stay in registers.
    #[inline(always)]
    pub(super) fn run_entry(&self, pool: &Shared, peer: &Peer, entry: &mut Entry) {
        let Some(task) = entry.claim_to_run() else {
            return pool.dead.forget(1);
        };
        peer.set_phase(Phase::Busy);
        self.stop_searching();
        self.streak.set(self.streak.get().wrapping_add(1));
        let mut forks_next = false;
        run_task(
            pool,
            &peer.tally,
            task,
            #[inline(always)]
            || {
                forks_next = self.is_forks_turn(pool);
                if !forks_next {
                    self.become_free(pool, peer);
                }
            },
        );
        if forks_next {
            self.take_forks_turn();
        }
    }

    /// Runs a task whose place has been given back, in the middle of other work.
    pub(super) fn run_nested(&self, task: Claimed<'_>) {
        let run = || run_task(&self.pool, &self.peer.tally, task, || ());
        context::at_home(|| Frame::root(None, run));
        self.pool.announce_if_quiet();
    }

    /// Offers this worker for another task, or retires it if the pool is above its maximum.
    #[inline(always)]
    pub(super) fn become_free(&self, pool: &Shared, peer: &Peer) {
        if pool.live() > pool.limits.max() && self.retire(Reason::Surplus, Phase::Busy) {
            return;
        }
        peer.set_phase(Phase::Free);
        pool.gate.offer(peer.stripe, 1);
        pool.room.wake_one();
    }
}

#[inline(always)]
fn run_task(pool: &Shared, tally: &Tally, task: Claimed<'_>, before_result: impl FnOnce()) {
    if task.queued_at().is_some() || pool.limits.is_timing() {
        let (ended, ran) = run_by_the_clock(pool, tally, task);
        finish(pool, tally, ended, ran, before_result);
    } else {
        let ended = run_with_hooks(pool, task, || ());
        finish(pool, tally, ended, true, before_result);
    }
}

#[inline(always)]
fn finish(pool: &Shared, tally: &Tally, ended: Ended<'_>, ran: bool, before_result: impl FnOnce()) {
    ended.publish(
        #[inline(always)]
        || {
            before_result();
            tally.completed.add(u64::from(ran));
        },
        |payload| pool.absorb_panic(payload),
    );
    tally.settled.add(1);
}

#[inline(always)]
fn run_with_hooks<'a>(pool: &Shared, task: Claimed<'a>, on_return: impl FnOnce()) -> Ended<'a> {
    pool.call_task_hook(&pool.hooks.before_task, None);
    let ended = task.run();
    on_return();
    if let Some(payload) = ended.panic() {
        pool.report_panic(payload);
    }
    pool.call_task_hook(&pool.hooks.after_task, ended.panic());
    ended
}

/// Also tells whether the task ran, rather than expired.
#[inline(never)]
fn run_by_the_clock<'a>(pool: &Shared, tally: &Tally, task: Claimed<'a>) -> (Ended<'a>, bool) {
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
            let ended = task.abandon(TaskError::Expired, |payload| pool.absorb_panic(payload));
            return (ended, false);
        }
    }
    if !timing {
        return (run_with_hooks(pool, task, || ()), true);
    }
    let outer_start = tally.running_since.get();
    if outer_start == 0 {
        tally.running_since.set(nanos(pool.age(start)).max(1));
    }
    let ended = run_with_hooks(pool, task, || {
        tally
            .run_time
            .record(Instant::now().saturating_duration_since(start));
    });
    tally.running_since.set(outer_start);
    (ended, true)
}
