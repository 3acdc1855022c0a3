//! Running one task on a worker.
//!
//! The order is fixed: hooks, the worker's permit and the key's turn, `completed`, the result,
//! `finished`. Whoever sees one of them finds all that come before it.

use std::cell::Cell;

use crate::registry::{Core, Count, UserCode};
use crate::scheduler::Scheduler;
use crate::sync::{Time, fence};
use crate::task::{Claimed, Ended, Frame, Publisher, TaskError};

/// For a task with no options, in a pool that reads no clock.
#[inline(always)]
pub fn plain(
    pool: &Scheduler,
    core: &Core,
    task: Claimed<'_>,
    publisher: &impl Publisher,
    release_permit: impl FnOnce(),
) {
    let ended = with_hooks(pool, task, None, || ());
    finish(core, (ended, true), publisher, release_permit);
    core.handle().finish_task();
}

/// For any task, which the caller then counts as `finished`. `last_end` is when the worker's last
/// task returned, if it has done nothing since but take this one: that saves reading the clock again.
#[inline(always)]
pub fn observed(
    pool: &Scheduler,
    core: &Core,
    (task, last_end): (Claimed<'_>, &Cell<Option<Time>>),
    publisher: &impl Publisher,
    release_permit: impl FnOnce(),
) {
    let record = task.record();
    if record.is_some_and(|it| it.options().is_periodic) {
        // `close` does not wait for this run, and the worker may never be idle again.
        fence();
        pool.notify_if_finished();
    }
    let ended = observe(pool, core, task, last_end);
    pool.admission().timers().close_run(record);
    finish(core, ended, publisher, release_permit);
}

#[inline(always)]
fn finish(
    core: &Core,
    (ended, ran): (Ended<'_>, bool),
    publisher: &impl Publisher,
    release_permit: impl FnOnce(),
) {
    ended.publish(
        publisher,
        #[inline(always)]
        || {
            release_permit();
            if ran {
                core.metrics().count_completed();
            }
        },
    );
}

#[inline(always)]
fn with_hooks<'a>(
    pool: &Scheduler,
    task: Claimed<'a>,
    name: Option<&str>,
    on_return: impl FnOnce(),
) -> Ended<'a> {
    pool.user_code().before_task(name);
    let ended = task.run();
    on_return();
    pool.user_code().after_task(name, ended.panic());
    ended
}

/// Also tells whether the task ran, rather than expired.
#[inline(always)]
fn observe<'a>(
    pool: &Scheduler,
    core: &Core,
    task: Claimed<'a>,
    last_end: &Cell<Option<Time>>,
) -> (Ended<'a>, bool) {
    let (limits, metrics) = (pool.limits(), core.metrics());
    let timing = limits.is_timing();
    let start = (last_end.take()).or_else(|| limits.is_observing().then(Time::now));
    let times = start.zip(task.queued_at());
    if let Some((start, queued_at)) = times.filter(|_| timing) {
        metrics.record_queue_wait(start.nanos_since(queued_at));
    }
    let is_stale = times.is_some_and(|(start, queued_at)| start >= limits.stale_at(queued_at));
    if is_stale || task.is_past_deadline() {
        pool.metrics().add(Count::Expired, 1);
        return (task.abandon(TaskError::Expired, pool.user_code()), false);
    }
    let record = || {
        if let Some(start) = start.filter(|_| timing) {
            let end = Time::now();
            metrics.record_run_time(end.nanos_since(start));
            // What is left to do for a task with no handle and no hook takes no time to speak of.
            last_end.set(Some(end).filter(|_| !pool.user_code().has_after_task()));
        }
    };
    let name = task.record().map_or(&None, |record| &record.options().name);
    let run = || with_hooks(pool, task, name.as_deref(), record);
    let ended = core.handle().activity().during(start, name, run);
    if !ended.is_bare_success() {
        last_end.set(None);
    }
    (ended, true)
}

/// Runs a task that is not the pool's on this thread, unless it is past its deadline.
pub fn on_caller(user_code: &UserCode, task: Claimed<'_>) {
    match task.is_past_deadline() {
        true => task.discard(TaskError::Expired, user_code),
        false => without_hooks(user_code, task),
    }
}

pub fn without_hooks(user_code: &UserCode, task: Claimed<'_>) {
    let ended = Frame::root(None, || task.run());
    ended.panic().inspect(|it| user_code.report_panic(*it));
    ended.publish(user_code, || ());
}
