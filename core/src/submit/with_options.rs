//! Admitting a task that has options, and joining one on a worker.

use std::sync::Arc;

use super::admit::{Admitted, Refusal};
use super::{admit, tasks};
use crate::admission::RejectReason;
use crate::queue::{Attempt, Bounds, Locked};
use crate::registry::RunState;
use crate::scheduler::{Scheduler, growth};
use crate::settings::{Limits, UNBOUNDED};
use crate::sync::{Time, Waiter, thread};
use crate::task::{Entry, HandleRef, Priority, QueueRef, Record, Source, TaskError};
use crate::worker::Worker;

/// Builds the task. It is called once if the task is accepted, under the side queues' lock.
pub type Make<'a> = &'a mut dyn FnMut() -> QueueRef;

pub fn bounds(limits: &Limits) -> Bounds {
    Bounds {
        capacity: limits.capacity(),
        stamp: limits.is_stamping().then(Time::now),
        has_timeout: limits.queue_timeout().is_some(),
    }
}

/// Admits a task that is due now, by the same three steps as a plain one.
pub fn admit(
    pool: &Arc<Scheduler>,
    (priority, key): (Priority, Option<u64>),
    is_past_bound: bool,
    make: Make<'_>,
) -> Result<(), Refusal> {
    // A new worker cannot start a task that must wait for its key, but can make room for it.
    let may_grow = || {
        key.is_none()
            || pool.admission().gate().backlog() > 0
            || pool.edit_side(|side| side.is_key_free(key))
    };
    loop {
        let queue = |gate| {
            let mut bounds = bounds(pool.limits());
            bounds.capacity = if is_past_bound {
                UNBOUNDED
            } else {
                bounds.capacity
            };
            pool.edit_side(|side| side.queue((priority, key), bounds, gate, &mut *make))
        };
        let Admitted::ToNewWorker(thread) = admit::admit_with(pool, may_grow, queue)? else {
            // The gate did not see it come, so the pool may have had reason to grow meanwhile.
            growth::grow_for_ready_tasks(pool);
            return Ok(());
        };
        let bounds = bounds(pool.limits());
        let first_task = pool.edit_side(|side| {
            let may_start = is_open(pool) && side.is_key_free(key);
            may_start.then(|| side.hand_off(make(), bounds))?
        });
        let is_accepted = first_task.is_some();
        growth::add_worker(pool, thread, first_task.map(Entry::Cell));
        if is_accepted {
            return Ok(());
        }
    }
}

/// As [`admit::admit_in_exchange`], once a shutdown has refused the task. After `shutdown_now` one
/// with a key stays refused, because older tasks of that key may have been handed back.
pub fn admit_after_shutdown(
    pool: &Scheduler,
    (priority, key): (Priority, Option<u64>),
    make: Make<'_>,
) -> Result<(), RejectReason> {
    loop {
        let (gate, mut bounds) = (pool.stable_gate(), bounds(pool.limits()));
        bounds.capacity = UNBOUNDED;
        let attempt = pool.edit_side(|side| {
            let is_out_of_turn = key.is_some() && pool.state() >= RunState::Stop;
            (gate.has_workers() && !is_out_of_turn)
                .then(|| side.queue((priority, key), bounds, gate, &mut *make))
        });
        if let Attempt::Queued = attempt.ok_or(RejectReason::ShutDown)? {
            return Ok(());
        }
    }
}

/// Asked under the side queues' lock, which a shutdown takes after closing the gate.
fn is_open(pool: &Scheduler) -> bool {
    admit::is_open_to_caller(pool.gate().load())
}

/// Only the run of a periodic task needs no place.
fn check_timers(
    pool: &Scheduler,
    side: &Locked<'_>,
    needs_place: bool,
) -> Result<(), RejectReason> {
    if !is_open(pool) || (!needs_place && side.are_series_ended()) {
        Err(RejectReason::ShutDown)
    } else if needs_place && side.timers() >= pool.limits().timer_capacity() {
        Err(RejectReason::Full)
    } else {
        Ok(())
    }
}

/// Admits a task that may start at `due`. The run of a periodic task uses its series' place.
pub fn delay(
    pool: &Arc<Scheduler>,
    (now, due): (Time, Time),
    is_periodic: bool,
    make: Make<'_>,
) -> Result<(), RejectReason> {
    pool.start_monitor()?;
    let bounds = (due <= now).then(|| bounds(pool.limits()));
    pool.edit_side(|side| {
        check_timers(pool, side, !is_periodic)?;
        side.delay(make(), due);
        // Not left to the monitor, so that it keeps its order among its submitter's other tasks.
        while bounds.is_some_and(|bounds| side.queue_one_due(now, bounds)) {}
        Ok::<_, RejectReason>(())
    })?;
    if bounds.is_some() {
        growth::grow_for_waiting_work(pool);
    }
    Ok(())
}

/// Takes a place among the timers for a periodic task, until `remove_series`.
pub fn add_series(pool: &Scheduler) -> Result<(), RejectReason> {
    pool.edit_side(|side| check_timers(pool, side, true).map(|()| side.add_series()))
}

pub fn remove_series(pool: &Scheduler) {
    pool.edit_side(|side| side.remove_series());
}

/// Accepts a task that this worker runs at once, because the pool is full and it may not wait.
pub fn run_instead(worker: &Worker, make: Make<'_>) -> Result<(), RejectReason> {
    let (pool, bounds) = (worker.pool(), bounds(worker.pool().limits()));
    let task = pool.edit_side(|side| is_open(pool).then(|| side.accept_to_run(make(), bounds)));
    let task = task.ok_or(RejectReason::ShutDown)?;
    tasks::count_rejection(pool, RejectReason::Full);
    if let Some((task, _)) = task.claim_to_run() {
        worker.run_nested(task, false);
    }
    Ok(())
}

/// Waits on a worker until a task has been claimed, and runs it as soon as it may start. Meanwhile
/// it runs the tasks ahead of it under its key, for which there may be no other worker.
///
/// A task that was handed back before it could start is cancelled instead. The pool will never make
/// it ready, and its new owner may be waiting for this worker.
pub fn run_when_ready<T>(worker: &Worker, task: &HandleRef<T>, record: &Record) {
    let pool = worker.pool();
    while task.is_unclaimed() {
        let _entry = pool.side().joiners().watch();
        let (may_start, ahead) =
            pool.edit_side(|side| (side.may_start(record), side.ahead_of(record)));
        let claimed = match &ahead {
            _ if may_start => task.claim_to_run(),
            _ if task.is_returned() => {
                if let Some((task, _)) = task.claim_to_drop() {
                    task.discard(TaskError::Cancelled, pool.user_code());
                }
                return;
            }
            Some(ahead) => (ahead.claim_unless_returned()).map(|task| (task, Source::Queue)),
            None => None,
        };
        match claimed {
            Some((task, source)) => tasks::run_early(worker, task, source),
            None if !may_start && task.watch(Waiter::this_thread()) => thread::park(),
            None => return,
        }
    }
}
