//! What happens to a task when the pool is full.

use std::sync::Arc;

use super::submission::{Refusal, Request, Submission};
use super::{admit, room};
use crate::admission::{Miss, RejectReason};
use crate::queue::{Oldest, Terms};
use crate::registry::{Count, WorkerState};
use crate::scheduler::{Scheduler, withdraw};
use crate::settings::Rejection;
use crate::sync::{Deadline, thread};
use crate::task::{Claimed, Context, Entry, Source, TaskError};
use crate::trace::event;
use crate::worker::{Worker, nested, run};

/// How many refused tasks may be running, one inside another, on one thread.
const MOST_NESTED: u32 = 32;

/// Submits a task under the pool's policy or its handler.
pub fn submit(pool: &Arc<Scheduler>, task: &mut dyn Submission) -> Result<(), RejectReason> {
    loop {
        let (policy, miss) = match admit::admit(pool, task, Terms::Bounded(None)) {
            Err(Refusal::Full(policy, miss)) => (policy, miss),
            decided => return decided.map_err(Refusal::reason),
        };
        if let Some(decision) = overflow(pool, task, policy, miss) {
            return decision;
        }
        thread::yield_now();
    }
}

/// `None` if there was no task to evict just now.
fn overflow(
    pool: &Arc<Scheduler>,
    task: &mut dyn Submission,
    policy: Rejection,
    miss: Miss,
) -> Option<Result<(), RejectReason>> {
    if let Some(is_taken) = task.offer() {
        return Some(is_taken.then_some(()).ok_or(RejectReason::Full));
    }
    let has_key = task.request().key.is_some();
    Some(match policy {
        Rejection::Abort => Err(RejectReason::Full),
        Rejection::Block => block(pool, task, Deadline::NEVER, || false),
        // The caller would run it out of turn.
        Rejection::CallerRuns if has_key => block(pool, task, Deadline::NEVER, || false),
        Rejection::CallerRuns if !may_nest() => queue_past_bound(pool, task),
        Rejection::CallerRuns => {
            run_on_caller(pool, task.build());
            Ok(())
        }
        Rejection::Discard => discard(pool, task.build()),
        Rejection::DiscardOldest => return evict_for(pool, task, miss),
    })
}

/// For a full pool: waits as `Waiting::wait` does. A worker could be waiting for itself, so it runs
/// the task instead.
pub fn block(
    pool: &Arc<Scheduler>,
    task: &mut dyn Submission,
    deadline: Deadline,
    is_over: impl Fn() -> bool,
) -> Result<(), RejectReason> {
    Worker::with_current_of(pool, |worker| match worker {
        Some(worker) if task.request().key.is_none() && may_nest() => {
            admit::open_gate(pool)?;
            let mut entry = admit::accept_for_worker(pool, task, None).expect("it has no key");
            count_reason(pool, RejectReason::Full);
            // Its deadline may have ended it already.
            if let Some(task) = entry.claim_to_run() {
                Context::in_overflow(|| nested::run(worker, task, Source::Queue));
            }
            Ok(())
        }
        _ if Context::get().is_inside(pool.id()) => queue_past_bound(pool, task),
        _ => room::submit_by(pool, task, deadline, is_over),
    })
}

/// Whether this thread may run a refused task.
fn may_nest() -> bool {
    let depth = Context::get().overflow_depth();
    let is_stack_low = |worker: &Worker| worker.stack().is_low(depth as usize);
    depth < MOST_NESTED && !Worker::with_current(|worker| worker.is_some_and(is_stack_low))
}

fn queue_past_bound(pool: &Arc<Scheduler>, task: &mut dyn Submission) -> Result<(), RejectReason> {
    admit::admit(pool, task, Terms::PastBound).map_err(Refusal::reason)?;
    count_reason(pool, RejectReason::Full);
    Ok(())
}

/// Gives the newcomer the place of the oldest task, so the bound is never passed. A shutdown comes
/// too late to refuse it: the other would be lost for nothing, and its place still keeps the workers.
fn evict_for(
    pool: &Arc<Scheduler>,
    task: &mut dyn Submission,
    miss: Miss,
) -> Option<Result<(), RejectReason>> {
    let Request { priority, key, .. } = task.request();
    if key.is_some_and(|key| pool.queue().keys().lock(key).has_submitters()) {
        return Some(Err(RejectReason::Full));
    }
    let free = || pool.registry().lock().count(WorkerState::Free);
    let mut oldest = match pool.queue().take_oldest((priority, key), miss, free) {
        Oldest::Found(entry) => entry,
        // The newcomer is the oldest that there would be.
        Oldest::Never => return Some(discard(pool, task.build())),
        Oldest::NotNow => return None,
    };
    let victim = oldest.claim_to_evict()?;
    let place = pool.change(|wakeups| withdraw::take_out(pool, &victim, wakeups));
    let is_queued = place.is_in_queue()
        && admit::queue(pool, task, pool.gate().load(), Terms::InPlaceOf(place)).is_ok();
    match is_queued {
        true => count_reason(pool, RejectReason::Full),
        false => pool.change(|wakeups| pool.admission().free(place, priority, 0, wakeups)),
    }
    let may_have_entry = victim.record().is_some_and(|it| it.options().key.is_some());
    withdraw::end_unrun(
        pool,
        victim,
        place,
        (TaskError::Discarded, pool.user_code()),
    );
    if may_have_entry {
        withdraw::count_dead_entry(pool, place, priority);
    }
    is_queued.then_some(Ok(()))
}

fn run_on_caller(pool: &Arc<Scheduler>, mut task: Entry) {
    let task = claim(&mut task);
    // Asked only here, so that the count agrees with what happens.
    if task.is_past_deadline() {
        count_bypass(pool, Count::Expired);
        return Context::in_overflow(|| task.discard(TaskError::Expired, pool.user_code()));
    }
    count_bypass(pool, Count::CallerRan);
    let run = || run::without_hooks(pool.user_code(), task);
    Context::in_overflow(|| Worker::using(pool, run));
}

fn discard(pool: &Scheduler, mut task: Entry) -> Result<(), RejectReason> {
    count_bypass(pool, Count::Discarded);
    claim(&mut task).discard(TaskError::Discarded, pool.user_code());
    Ok(())
}

fn claim(task: &mut Entry) -> Claimed<'_> {
    task.claim_to_run().expect("nobody has the handle yet")
}

/// Counts a task that a full pool accepts without ever holding it.
pub fn count_bypass(pool: &Scheduler, fate: Count) {
    count_reason(pool, RejectReason::Full);
    pool.metrics().add(Count::Bypassed, 1);
    pool.metrics().add(fate, 1);
}

/// Counts a submission that comes back in an error.
#[cold]
pub fn count_rejection(pool: &Scheduler, reason: RejectReason) {
    count_reason(pool, reason);
    if reason == RejectReason::Full {
        pool.metrics().add(Count::Refused, 1);
    }
}

#[cold]
fn count_reason(pool: &Scheduler, reason: RejectReason) {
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
