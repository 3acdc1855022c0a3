//! What becomes of a task once those that it depends on have decided its fate.

use std::sync::Arc;

use super::admit;
use crate::scheduler::{Scheduler, growth, withdraw};
use crate::sync::unwind;
use crate::task::dependent::{Destination, Kind, Relay};
use crate::task::{Entry, Frame, Place, PoolId, Priority, Publisher, QueueRef, Source, TaskError};
use crate::worker::{Worker, handles};

/// A task that has a timer's place.
pub static TASK: Kind = Kind {
    is_proxy: false,
    act: |task, verdict, relay| match verdict {
        Ok(()) => release(task),
        Err(error) => fail(&task, error, relay),
    },
};

/// The cell behind the handle of a task that is retried.
pub static PROXY: Kind = Kind {
    is_proxy: true,
    act: |task, verdict, relay| match Scheduler::find(destination(&task).pool) {
        Some(pool) => resolve(&task, verdict, &relay.before(pool.user_code())),
        None => resolve(&task, verdict, &relay.before(&())),
    },
};

#[inline]
fn destination(task: &QueueRef) -> Destination {
    *task.awaited().expect("it is a dependent").destination()
}

/// Spares a worker the search for its own pool.
#[inline]
fn with_pool(id: PoolId, act: impl FnOnce(Option<&Arc<Scheduler>>)) {
    Worker::with_current(|worker| match worker.map(Worker::pool) {
        Some(own) if own.id() == id => act(Some(own)),
        _ => act(Scheduler::find(id).as_ref()),
    });
}

fn release(task: QueueRef) {
    let destination = destination(&task);
    with_pool(destination.pool, |pool| match pool {
        Some(pool) if !pool.gate().load().is_stopped() => {
            queue(pool, task, destination);
            // It may have ended elsewhere before its timer's place was free, as the pool's last task.
            if pool.gate().load().is_closed() {
                pool.notify();
                pool.try_terminate();
            }
        }
        // It is handed back, or about to be.
        _ => task.announce(),
    });
}

#[inline]
fn queue(pool: &Arc<Scheduler>, task: QueueRef, destination: Destination) {
    let (admission, options) = (pool.admission(), task.record().options());
    let due = (!destination.is_due()).then_some(destination.due);
    let is_plain = options.priority == Priority::Normal && options.key.is_none() && due.is_none();
    if is_plain && !pool.limits().is_stamping() && admission.try_acquire_when_due(|| pool.workers())
    {
        return queue_as_plain(pool, task);
    }
    pool.change(|wakeups| pool.queue().release(admission, task.clone(), due, wakeups));
    if pool.workers() < pool.limits().max() || !pool.gate().load().has_workers() {
        growth::grow_for_waiting_work(pool);
    }
    if pool.gate().load().is_stopped() {
        task.announce();
    }
}

/// For a task that has just been given a permit.
#[inline]
fn queue_as_plain(pool: &Arc<Scheduler>, task: QueueRef) {
    let admission = pool.admission();
    let Some(before) = task
        .record()
        .change_place(Place::Timer, Place::Queue, false)
    else {
        // It was cancelled or handed back meanwhile.
        task.announce();
        return pool.change(|wakeups| {
            admission.free(Place::Queue, Priority::Normal, 0, wakeups);
            wakeups.everyone = true;
        });
    };
    admission.timers().free(Place::Timer);
    if before.is_joined() {
        task.announce();
    }
    admit::enqueue(pool, || Entry::Cell(task));
}

fn fail(task: &QueueRef, error: TaskError, relay: &Relay) {
    let why = match error {
        TaskError::DependencyFailed(_) => error,
        cause => TaskError::DependencyFailed(Box::new(cause)),
    };
    // Taken first: a pool outlives its queued tasks, but only until they are claimed.
    with_pool(destination(task).pool, |pool| {
        match (task.claim_to_drop(), pool) {
            (Some((task, Source::Queue)), Some(pool)) => {
                withdraw::withdraw_with(pool, task, why, &relay.before(pool.user_code()));
            }
            (Some((task, _)), Some(pool)) => {
                handles::as_returned(pool, || task.discard(why, &relay.before(pool.user_code())));
            }
            (Some((task, _)), None) => task.discard(why, &relay.before(&())),
            // The error may hold the payload of a panic.
            (None, _) => unwind::ignore(|| drop(why)),
        }
    });
    if task.is_returned() {
        task.announce();
    }
}

/// Gives a proxy the outcome of the last attempt.
fn resolve(proxy: &QueueRef, verdict: Result<(), TaskError>, publisher: &impl Publisher) {
    let (proxy, _) = proxy.claim_to_run().expect("nothing else claims a proxy");
    match verdict {
        Ok(()) => Frame::root(None, || proxy.run()).publish(publisher, || ()),
        Err(error) => proxy.discard(error, publisher),
    }
}
