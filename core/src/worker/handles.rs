//! What a task's handle, or its new owner, asks of the pool.

use std::sync::Arc;

use super::current::Worker;
use super::{nested, run, wait};
use crate::queue::LockedKey;
use crate::scheduler::{Scheduler, withdraw};
use crate::sync::{Deadline, Waiter};
use crate::task::{Claimed, Frame, HandleRef, PoolId, QueueRef, Source, TaskError};

/// For a worker that joins a task of its pool: runs it as soon as it may start, unless someone else
/// does. Meanwhile it runs the tasks ahead of it under its key, for which there may be no other worker.
///
/// A task that was handed back before it could start is cancelled instead. The pool will never make
/// it ready, and its new owner may be waiting for this worker.
pub fn run_when_ready<T>(worker: &Worker, task: &HandleRef<T>) {
    let pool = worker.pool();
    let run = |(task, source): (Claimed<'_>, Source)| {
        if source == Source::Queue {
            withdraw::start_early(pool, &task);
        }
        nested::run(worker, task, source);
    };
    let Some(record) = task.record() else {
        return task.claim_to_run().into_iter().for_each(run);
    };
    while task.is_unclaimed() {
        let _entry = pool.queue().joiners().watch();
        let mut key = record
            .options()
            .key
            .map(|key| pool.queue().keys().lock(key));
        let standing = record.note_joined();
        let ahead = key
            .as_mut()
            .filter(|_| standing.is_blocked())
            .and_then(LockedKey::note_joined);
        drop(key);
        if !(standing.is_early() || standing.is_blocked()) {
            task.claim_to_run().into_iter().for_each(run);
        } else if task.is_returned() {
            if let Some((task, _)) = task.claim_to_drop() {
                task.discard(TaskError::Cancelled, pool.user_code());
            }
        } else if let Some(claimed) = ahead.as_ref().and_then(QueueRef::claim_unless_returned) {
            withdraw::start_early(pool, &claimed);
            nested::run(worker, claimed, Source::Queue);
        } else if ahead.is_some_and(|ahead| ahead.is_waiting_for_this_thread()) {
            panic!("{JOINS_OWN_KEY}");
        } else if task.watch(Waiter::this_thread()) {
            wait::park_for_task(Deadline::NEVER, |_| false);
        }
    }
}

const JOINS_OWN_KEY: &str =
    "a task joined a later task of its own key, which cannot start before it has ended";

/// Returns `true` if the task will never start.
pub fn cancel<T>(task: &HandleRef<T>, id: PoolId) -> bool {
    // Taken first: a pool outlives its queued tasks, but only until they are claimed.
    let pool = Scheduler::find(id);
    match (task.claim_to_drop(), pool) {
        (Some((task, Source::Queue)), Some(pool)) => {
            withdraw::withdraw(&pool, task, TaskError::Cancelled)
        }
        (Some((task, _)), _) => end_returned(task, id, TaskError::Cancelled),
        (None, _) => task.request_cancel(),
    }
    task.is_unrun()
}

/// Runs a task that is outside the accounts of its pool, which may be gone.
pub fn run_returned(task: Claimed<'_>, id: PoolId) {
    match Scheduler::find(id) {
        Some(pool) => as_returned(&pool, || run::on_caller(pool.user_code(), task)),
        None if task.is_past_deadline() => task.discard(TaskError::Expired, &()),
        None => Frame::root(None, || task.run()).publish(&(), || ()),
    }
}

/// As `run_returned`, to drop it. The destructors of its captures may fork, as it might have.
pub fn end_returned(task: Claimed<'_>, id: PoolId, why: TaskError) {
    match Scheduler::find(id) {
        Some(pool) => as_returned(&pool, || task.discard(why, pool.user_code())),
        None => task.discard(why, &()),
    }
}

/// Keeps the forks of `run` off the workers, which may all be waiting for it, unless this is one.
fn as_returned(pool: &Arc<Scheduler>, run: impl FnOnce()) {
    match Worker::with_current_of(pool, |worker| worker.is_some()) {
        true => run(),
        false => Frame::returned(pool.id(), run),
    }
}
