//! Shutting a pool down, and waiting for its tasks or its end.

use super::parts::Scheduler;
use crate::admission::Wakeups;
use crate::registry::{Count, Locked, RunState, WorkerState};
use crate::sync::{Deadline, Pinned, Time};
use crate::task::{Context, Entry, TaskError};

pub fn shutdown(pool: &Scheduler) {
    drop(close_gate(pool, RunState::Shutdown));
    end_periodic_tasks(pool, pool.queue().end_series());
    pool.notify_submitters();
    pool.notify();
    pool.try_terminate();
}

/// Drops runs that are out of the pool's accounts, and with them their series.
fn end_periodic_tasks(pool: &Scheduler, mut runs: Vec<Entry>) {
    for run in runs.iter_mut().filter_map(Entry::claim_to_drop) {
        Context::inside(pool.id(), || {
            run.discard(TaskError::Cancelled, pool.user_code())
        });
    }
}

/// Returns the unstarted tasks, which are no longer the pool's.
pub fn shutdown_now(pool: &Scheduler) -> Vec<Entry> {
    let (pinned, mut wakeups) = (Pinned::new(), Wakeups::default());
    // Workers wait for this lock before they take another task.
    let registry = close_gate(pool, RunState::Stop);
    let mut taken = (pool.queue()).take_all(pool.admission(), &pinned, &mut wakeups);
    drop((registry, pinned));
    (pool.queue()).take_late(pool.admission(), &mut taken, &mut wakeups);
    let (accepted, mut tasks) = (taken.accepted.len() as u64, taken.accepted);
    let is_periodic = |task: &mut Entry| task.record().is_some_and(|it| it.options().is_periodic);
    let mut runs: Vec<_> = tasks.extract_if(.., is_periodic).collect();
    pool.metrics().add(Count::Returned, tasks.len() as u64);
    pool.metrics().add(Count::Cancelled, runs.len() as u64);
    (runs.iter()).for_each(|run| pool.admission().timers().close_run(run.record()));
    runs.append(&mut taken.next_runs);
    end_periodic_tasks(pool, runs);
    pool.registry().finish_elsewhere(accepted);
    pool.notify_submitters();
    pool.forks().waiters().outsiders().notify_all();
    wakeups.everyone = true;
    pool.wake(wakeups);
    tasks
}

fn close_gate(pool: &Scheduler, state: RunState) -> Locked<'_> {
    let mut registry = pool.registry().lock();
    pool.gate().frozen(|| {
        registry.advance(state);
        pool.gate().close(state == RunState::Stop);
    });
    pool.standby().notify();
    registry
}

/// From now on the pool takes only follow-ups, and no task that is due after `horizon`.
pub fn begin_exit(pool: &Scheduler, horizon: Time) {
    pool.gate().set_exiting();
    pool.change(|wakeups| pool.queue().timers().lock().set_horizon(horizon, wakeups));
    pool.notify_submitters();
}

pub fn wait_idle(pool: &Scheduler) {
    if !Context::get().is_inside(pool.id()) {
        (pool.registry()).wait_for_tasks(Deadline::NEVER, || pool.accepted());
    }
}

/// Waits until the pools have no task left, all at one moment, and tells whether that was by
/// `deadline`. Leaves out a pool that is waiting for this thread.
pub fn finish(pools: &[&Scheduler], deadline: Deadline) -> bool {
    let is_other = |pool: &&Scheduler| !Context::get().is_inside(pool.id());
    let pools: Vec<_> = pools.iter().copied().filter(is_other).collect();
    // Periodic tasks may never leave a pool idle, so they are ended once all others have finished.
    wait_for_all(&pools, deadline, Scheduler::accepted_but_open_runs) && {
        for pool in &pools {
            end_periodic_tasks(pool, pool.queue().end_series());
        }
        wait_for_all(&pools, deadline, Scheduler::accepted)
    }
}

fn wait_for_all(pools: &[&Scheduler], deadline: Deadline, awaited: fn(&Scheduler) -> u64) -> bool {
    let wait = |pool: &&Scheduler| pool.registry().wait_for_tasks(deadline, || awaited(pool));
    let finished = |pool: &&Scheduler| pool.registry().lock().finished();
    let accepted = |pool: &&Scheduler| awaited(pool);
    while pools.iter().all(wait) {
        // In this order, so that a follow-up from one pool to another is seen.
        if pools.len() < 2
            || pools.iter().map(finished).sum::<u64>() >= pools.iter().map(accepted).sum()
        {
            return true;
        } else if deadline.has_passed() {
            break;
        }
    }
    false
}

/// Lets the pools finish together, shuts them down, and waits for them to terminate. Tells whether
/// all that was done by `deadline`. If their tasks were not, the pools are still running.
pub fn close(pools: &[&Scheduler], deadline: Deadline) -> bool {
    finish(pools, deadline) && {
        pools.iter().for_each(|pool| shutdown(pool));
        let is_left = |pool: &&&Scheduler| !await_termination(pool, deadline);
        pools.iter().filter(is_left).count() == 0
    }
}

/// How many workers are running a task or a fork.
pub fn busy(pool: &Scheduler) -> usize {
    pool.registry().lock().count(WorkerState::Busy)
}

pub fn await_termination(pool: &Scheduler, deadline: Deadline) -> bool {
    await_terminated_state(pool, deadline) && pool.registry().exits().wait(deadline)
}

/// As `await_termination`, but gives the threads only so long to exit, and does not join them.
pub fn await_workers(pool: &Scheduler, exit_time: std::time::Duration) {
    if await_terminated_state(pool, Deadline::NEVER) {
        (pool.registry().exits()).wait_for_tokens(Deadline::after(exit_time));
    }
}

fn await_terminated_state(pool: &Scheduler, deadline: Deadline) -> bool {
    !Context::get().is_inside(pool.id())
        && (pool.registry()).wait_until(deadline, || pool.state() == RunState::Terminated)
}
