//! Putting a task in the queue, and the ways it leaves other than by a free worker taking it.

use std::sync::Arc;

use super::admit::Admitted;
use crate::admission::RejectReason;
use crate::queue::Place;
use crate::registry::{Count, RunState, WorkerState};
use crate::scheduler::{Scheduler, growth};
use crate::settings::Rejection;
use crate::sync::{Pinned, thread};
use crate::task::{Claimed, Context, Entry, PoolId, Priority, Source, TaskError};
use crate::trace::event;
use crate::worker::Worker;

pub fn deliver(pool: &Arc<Scheduler>, admitted: Admitted, task: Entry) {
    match admitted {
        Admitted::ToQueue => enqueue(pool, || task),
        Admitted::ToNewWorker(thread) => growth::add_worker(pool, thread, Some(task)),
    }
}

/// Queues the task that `make` builds, for which a permit has been acquired.
#[inline(always)]
pub fn enqueue(pool: &Scheduler, make: impl FnOnce() -> Entry) {
    let (queues, limits) = (pool.queues(), pool.limits());
    // Eviction and expiry look for the oldest task in the shared queue.
    let may_use_deque = || {
        queues.tasks().is_empty()
            && !pool.side().has_tasks()
            && limits.rejection() != Rejection::DiscardOldest
            && limits.queue_timeout().is_none()
    };
    Worker::with_current_of(
        pool,
        #[inline(always)]
        |worker| match worker {
            Some(worker) if may_use_deque() && worker.queues().has_room_for_task() => {
                queues.push_task(worker.queues(), make)
            }
            _ => queues.tasks().push_with(make),
        },
    );
    pool.idle().notify_one();
}

#[cold]
pub fn count_rejection(pool: &Scheduler, reason: RejectReason) {
    let (count, label) = match reason {
        RejectReason::Full => (Count::RejectedFull, "full"),
        RejectReason::ShutDown => (Count::RejectedShutDown, "shut_down"),
        RejectReason::TimedOut => (Count::RejectedTimedOut, "timed_out"),
        RejectReason::SpawnFailed => (Count::RejectedSpawnFailed, "spawn_failed"),
        // The caller's mistake, which says nothing about the pool.
        RejectReason::ZeroPeriod => return,
    };
    pool.metrics().add(count, 1);
    event!(pool, debug, "task rejected", reason = label);
}

/// Releases the permit of a task that no free worker will take.
fn release(pool: &Scheduler) {
    pool.admission().gate().release(0, 1);
    pool.notify();
}

/// Ends one of the pool's tasks unrun, and returns the place that it had.
fn end_unrun(pool: &Arc<Scheduler>, task: Claimed<'_>, why: TaskError) -> Place {
    let record = task.record();
    let place = record.map_or(Place::Queue, |record| {
        pool.edit_side(|side| {
            side.pass_turn(record);
            side.give_up_place(record)
        })
    });
    if place == Place::Queue {
        release(pool);
    }
    let count = match why {
        TaskError::Expired => Count::Expired,
        TaskError::Discarded => Count::Discarded,
        _ => Count::Cancelled,
    };
    pool.metrics().add(count, place.is_accepted().into());
    // `wait_idle` waits for this, so its destructors must not.
    Context::inside(pool.id(), || task.discard(why, pool.user_code()));
    pool.side()
        .count_end(record.filter(|_| place.is_accepted()));
    pool.registry().finish_elsewhere(place.is_accepted().into());
    pool.notify();
    growth::grow_for_ready_tasks(pool);
    if pool.registry().ctl().has_reached(RunState::Shutdown) {
        pool.try_terminate();
    }
    place
}

/// Ends a task that has been claimed where it lies, by its handle or by the monitor.
pub fn withdraw(pool: &Arc<Scheduler>, task: Claimed<'_>, why: TaskError) {
    if end_unrun(pool, task, why) == Place::Queue {
        add_dead_entry(pool);
    }
}

/// Ends a task whose entry the caller has taken out of the queue.
pub fn expire(pool: &Arc<Scheduler>, mut entry: Entry) {
    match entry.claim_to_drop() {
        Some(task) => _ = end_unrun(pool, task, TaskError::Expired),
        None => pool.queues().forget_dead(1),
    }
}

/// Why there is no task to evict.
pub enum NoVictim {
    /// The tasks that fill the queue have just left it, or are still on their way in.
    JustNow,
    /// Tasks of other priorities fill it, because plain ones took the workers that were free for
    /// them. They have places of their own, so the newcomer may be queued past the bound.
    OtherPriorities,
}

/// Discards the oldest waiting task of this priority, after `replace` has queued another past the
/// bound. Does not call it if there is no such task.
pub fn replace_oldest<R>(
    pool: &Arc<Scheduler>,
    priority: Priority,
    replace: impl FnOnce() -> R,
) -> Result<R, NoVictim> {
    if (pool.side().is_used() || priority != Priority::Normal)
        && let Some(victim) = pool.edit_side(|side| side.take_victim(priority))
    {
        let task = victim.claim_to_evict().ok_or(NoVictim::JustNow)?;
        let replaced = replace();
        withdraw(pool, task, TaskError::Discarded);
        return Ok(replaced);
    } else if priority != Priority::Normal {
        return Err(NoVictim::JustNow);
    }
    loop {
        if let Some(task) = pop_oldest_normal(pool)?.claim_to_drop() {
            let replaced = replace();
            end_unrun(pool, task, TaskError::Discarded);
            return Ok(replaced);
        }
        pool.queues().forget_dead(1);
    }
}

/// A task of another priority was put in the queue for a free worker, and is put back.
fn pop_oldest_normal(pool: &Scheduler) -> Result<Entry, NoVictim> {
    let is_normal =
        |task: &Entry| (task.options()).is_none_or(|it| it.priority == Priority::Normal);
    let mut others = Vec::new();
    let oldest = loop {
        match pool.queues().pop_oldest() {
            Some(task) if !is_normal(&task) => others.push(task),
            oldest => break oldest,
        }
    };
    let living = others.iter().filter(|task| !task.is_dead()).count();
    // Counted while no worker can take these tasks, and so stop being free.
    let free = || pool.registry().lock().count(WorkerState::Free);
    let oldest = oldest.ok_or_else(|| match living > 0 && living > free() {
        true => NoVictim::OtherPriorities,
        false => NoVictim::JustNow,
    });
    if !others.is_empty() {
        let latest_first = others.into_iter().rev();
        (pool.queues().tasks())
            .edit_front(|front| latest_first.for_each(|it| front.push_front(it)));
        pool.notify();
    }
    oldest
}

/// Runs a task that has been claimed where it lies, for a worker that has joined it.
pub fn run_early(worker: &Worker, task: Claimed<'_>, source: Source) {
    let pool = worker.pool();
    let give_up_place = |record| pool.edit_side(|side| side.give_up_place(record));
    if source == Source::Queue
        && task
            .record()
            .is_none_or(|it| give_up_place(it) == Place::Queue)
    {
        release(pool);
        add_dead_entry(pool);
    }
    worker.run_nested(task, source == Source::Returned);
}

/// Runs a task that was admitted past the bound, instead of queueing it.
pub fn run_instead(worker: &Worker, admitted: Admitted, mut task: Entry) {
    let Admitted::ToQueue = admitted else {
        return deliver(worker.pool(), admitted, task);
    };
    release(worker.pool());
    count_rejection(worker.pool(), RejectReason::Full);
    worker.run_nested(
        task.claim_to_run().expect("nobody has the handle yet"),
        false,
    );
}

/// Counts a dead entry. If no free worker is dropping them, they are compacted in the end.
fn add_dead_entry(pool: &Scheduler) {
    let compact = || {
        let pinned = Pinned::new();
        let registry = pool.registry().lock();
        pool.queues()
            .compact(&pinned, || registry.count(WorkerState::Free) > 0)
    };
    if pool.queues().add_dead() && !compact() {
        thread::yield_now();
    }
}

/// Drops a task that is outside the accounts of `pool`, which may be gone.
pub fn end_returned(task: Claimed<'_>, pool: PoolId, why: TaskError) {
    match Scheduler::find(pool) {
        // The destructors of its captures may fork, as the task might have.
        Some(pool) => pool.run_returned(|| task.discard(why, pool.user_code())),
        None => task.discard(why, &()),
    }
}
