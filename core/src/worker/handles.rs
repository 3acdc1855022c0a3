//! What a task's handle, or its new owner, asks of the pool.

use std::sync::Arc;

use super::current::Worker;
use super::{nested, run, wait};
use crate::queue::LockedKey;
use crate::scheduler::{Scheduler, withdraw};
use crate::sync::{Deadline, Waiter};
use crate::task::{Claimed, Frame, HandleRef, PoolId, QueueRef, Source, TaskError};

/// For a worker that joins a task of its pool that depends on no other: runs it as soon as it may
/// start, unless someone else does.
pub fn run_when_ready<T>(worker: &Worker, task: &HandleRef<T>) {
    if task.record().is_none() {
        return (task.claim_to_run().into_iter()).for_each(|it| run_joined(worker, it));
    }
    let queue_ref = task.to_queue_ref();
    while task.is_unclaimed() {
        let _entry = worker.pool().queue().joiners().watch();
        let progress = try_start(worker, &queue_ref);
        assert!(progress != Progress::BehindThisThread, "{JOINS_OWN_KEY}");
        if progress != Progress::Made && task.watch(Waiter::this_thread()) {
            wait::park_for_task(Deadline::NEVER, |_| false);
        }
    }
}

/// What came of trying to start a task. If none was made, the pool's joiners are woken for a change.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Progress {
    Made,
    Early,
    /// It waits for its key's turn.
    Blocked,
    /// As `Blocked`, behind a task that cannot end before the code on this thread does.
    BehindThisThread,
}

/// Runs a task of the worker's pool if it may start, or else one that is ahead of it under its key,
/// for which there may be no other worker.
///
/// A task that was handed back before it could start is cancelled instead. The pool will never make
/// it ready, and its new owner may be waiting for this worker.
pub(super) fn try_start(worker: &Worker, task: &QueueRef) -> Progress {
    let (pool, run) = (worker.pool(), |it| run_joined(worker, it));
    if !task.has_options() {
        task.claim_to_run().into_iter().for_each(run);
        return Progress::Made;
    }
    let record = task.record();
    let mut key = (record.options().key).map(|key| pool.queue().keys().lock(key));
    let standing = record.note_joined();
    let ahead = key
        .as_mut()
        .filter(|_| standing.is_blocked())
        .and_then(LockedKey::note_joined)
        // A retry keeps the turn while it waits.
        .filter(|ahead| !ahead.record().note_joined().is_early());
    drop(key);
    if !(standing.is_early() || standing.is_blocked()) {
        task.claim_to_run().into_iter().for_each(run);
    } else if task.is_returned() {
        if let Some((task, _)) = task.claim_to_drop() {
            task.discard(TaskError::Cancelled, pool.user_code());
        }
    } else if let Some(claimed) = ahead.as_ref().and_then(QueueRef::claim_unless_returned) {
        run((claimed, Source::Queue));
    } else if ahead
        .as_ref()
        .is_some_and(QueueRef::is_waiting_for_this_thread)
    {
        return Progress::BehindThisThread;
    } else if standing.is_early() {
        return Progress::Early;
    } else {
        return Progress::Blocked;
    }
    Progress::Made
}

pub(super) fn run_joined(worker: &Worker, (task, source): (Claimed<'_>, Source)) {
    if source == Source::Queue {
        withdraw::start_early(worker.pool(), &task);
    }
    nested::run(worker, task, source);
}

pub(super) const JOINS_OWN_KEY: &str =
    "a task joined a later task of its own key, which cannot start before it has ended";

/// Returns `true` if the task will never start.
pub fn cancel<T>(task: &HandleRef<T>, id: PoolId) -> bool {
    match task.awaited().filter(|it| it.destination().kind.is_proxy) {
        Some(attempts) => {
            // Whoever makes another attempt after this looks at the flag.
            task.request_cancel();
            (attempts.next_open(0)).inspect(|(_, it)| cancel_attempt(&it.task, id));
        }
        None if cancel_unstarted(|| task.claim_to_drop(), id) => {}
        None => task.request_cancel(),
    }
    task.is_unrun()
}

pub fn cancel_attempt(task: &QueueRef, id: PoolId) {
    if !cancel_unstarted(|| task.claim_to_drop(), id) {
        task.request_cancel();
    }
}

/// Returns `false` if someone else has claimed the task.
fn cancel_unstarted<'a>(claim: impl FnOnce() -> Option<(Claimed<'a>, Source)>, id: PoolId) -> bool {
    // Taken first: a pool outlives its queued tasks, but only until they are claimed.
    let pool = Scheduler::find(id);
    match (claim(), pool) {
        (Some((task, Source::Queue)), Some(pool)) => {
            withdraw::withdraw(&pool, task, TaskError::Cancelled)
        }
        (Some((task, _)), _) => end_returned(task, id, TaskError::Cancelled),
        (None, _) => return false,
    }
    true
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
pub fn as_returned(pool: &Arc<Scheduler>, run: impl FnOnce()) {
    match Worker::with_current_of(pool, |worker| worker.is_some()) {
        true => run(),
        false => Frame::returned(pool.id(), run),
    }
}
