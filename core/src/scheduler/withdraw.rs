//! The ways in which a task leaves the queue other than by a worker taking its entry.

use std::sync::Arc;

use super::growth;
use super::parts::Scheduler;
use crate::admission::Wakeups;
use crate::registry::{Count, RunState, WorkerState};
use crate::sync::{Pinned, fence_after_rmw, thread};
use crate::task::{Claimed, Context, Place, Priority, Publisher, TaskError};

/// Takes out a task that the caller has claimed, and that will not run. Returns the place that it
/// had, which the caller must free or give to another.
pub fn take_out(pool: &Scheduler, task: &Claimed<'_>, wakeups: &mut Wakeups) -> Place {
    let withdraw = |record| {
        pool.queue()
            .withdraw(pool.admission(), record, wakeups)
            .place()
    };
    task.record().map_or(Place::Queue, withdraw)
}

fn priority_of(task: &Claimed<'_>) -> Priority {
    task.record()
        .map_or(Priority::Normal, |it| it.options().priority)
}

/// Drops a task that has been taken out of this `place`, and counts it.
pub fn end_unrun(
    pool: &Arc<Scheduler>,
    task: Claimed<'_>,
    place: Place,
    (why, publisher): (TaskError, &impl Publisher),
) {
    // A periodic task's run is accepted only when it falls due.
    let record = task.record().filter(|_| place != Place::NextRun);
    let accepted = u64::from(place != Place::NextRun);
    let count = match why {
        TaskError::Expired => Count::Expired,
        TaskError::Discarded => Count::Discarded,
        _ => Count::Cancelled,
    };
    pool.metrics().add(count, accepted);
    // `wait_idle` waits for this, so its destructors must not.
    Context::inside(pool.id(), || task.discard(why, publisher));
    pool.admission().timers().close_run(record);
    pool.registry().finish_elsewhere(accepted);
    fence_after_rmw();
    let is_shut_down = pool.registry().ctl().has_reached(RunState::Shutdown);
    // A retry may have passed on its key's turn.
    let is_retry = record.is_some_and(|it| it.options().is_retry);
    if matches!(place, Place::Timer | Place::NextRun) && !is_shut_down && !is_retry {
        // No worker and no submitter waits for a timer's place.
        pool.notify_if_finished();
        if pool.admission().timers().in_use().is_multiple_of(1024) {
            pool.sweep_if_due();
        }
        return;
    }
    pool.notify();
    if pool.ready().is_mixed() {
        growth::grow_for_ready_tasks(pool);
    }
    if is_shut_down {
        pool.try_terminate();
    }
}

/// Ends a task that has been claimed where it lies, by its handle or by the monitor.
pub fn withdraw(pool: &Arc<Scheduler>, task: Claimed<'_>, why: TaskError) {
    withdraw_with(pool, task, why, pool.user_code());
}

pub fn withdraw_with(
    pool: &Arc<Scheduler>,
    task: Claimed<'_>,
    why: TaskError,
    publisher: &impl Publisher,
) {
    let priority = priority_of(&task);
    let place = pool.change(|wakeups| {
        let place = take_out(pool, &task, wakeups);
        pool.admission().free(place, priority, 0, wakeups);
        place
    });
    end_unrun(pool, task, place, (why, publisher));
    count_dead_entry(pool, place, priority);
}

/// Frees the place of a task that has been claimed where it lies, for a worker that has joined it.
pub fn start_early(pool: &Scheduler, task: &Claimed<'_>) {
    let priority = priority_of(task);
    let place = pool.change(|wakeups| {
        let place = (task.record()).map_or(Place::Queue, |it| pool.queue().take_place(it, wakeups));
        pool.admission().free(place, priority, 0, wakeups);
        place
    });
    pool.notify();
    count_dead_entry(pool, place, priority);
}

/// If no worker is dropping a lane's dead entries, they are compacted in the end.
pub fn count_dead_entry(pool: &Scheduler, place: Place, priority: Priority) {
    let lane = match place {
        Place::None | Place::Timer | Place::NextRun => return,
        Place::Queue => Priority::Normal,
        _ => priority,
    };
    let compact = || {
        let pinned = Pinned::new();
        let registry = pool.registry().lock();
        (pool.ready()).compact(lane, &pinned, || registry.count(WorkerState::Free) > 0)
    };
    if pool.ready().count_death(lane) && !compact() {
        thread::yield_now();
    }
}
