//! Shutting a pool down, and waiting for its tasks or its end.

use super::parts::Scheduler;
use crate::registry::{Count, Locked, RunState, WorkerState};
use crate::sync::{Deadline, Pinned, Time, Waiter};
use crate::task::{Context, Entry, TaskError};

pub fn shutdown(pool: &Scheduler) {
    let mut registry = pool.registry().lock();
    close_gate(pool, &mut registry, RunState::Shutdown);
    // Under that lock, so that none falls due once the pool has terminated.
    let mut side = pool.lock_side();
    let (next_runs, changes) = (side.end_series(), side.unlock());
    drop(registry);
    pool.act_on(changes);
    end_periodic_tasks(pool, next_runs);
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
    let pinned = Pinned::new();
    let mut registry = pool.registry().lock();
    close_gate(pool, &mut registry, RunState::Stop);
    // Held over both, so that no task moves from one to the other meanwhile.
    let mut side = pool.lock_side();
    let (next_runs, mut tasks) = (side.end_series(), pool.queues().take_all(&pinned));
    let permits = tasks.len() as u64;
    tasks.extend(side.take_all());
    let changes = side.unlock();
    drop((registry, pinned));
    let accepted = tasks.len() as u64;
    let is_periodic = |task: &mut Entry| task.options().is_some_and(|it| it.is_periodic);
    let mut runs: Vec<_> = tasks.extract_if(.., is_periodic).collect();
    pool.metrics().add(Count::Returned, tasks.len() as u64);
    pool.metrics().add(Count::Cancelled, runs.len() as u64);
    pool.gate().release(0, permits);
    runs.extend(next_runs);
    end_periodic_tasks(pool, runs);
    pool.registry().finish_elsewhere(accepted);
    pool.act_on(changes);
    pool.notify();
    pool.try_terminate();
    tasks
}

fn close_gate(pool: &Scheduler, registry: &mut Locked<'_>, state: RunState) {
    pool.gate().frozen(|| {
        registry.advance(state);
        pool.gate().close();
    });
    pool.standby().notify();
}

/// From now on the pool takes only follow-ups, and no task that is due after `horizon`.
pub fn begin_exit(pool: &Scheduler, horizon: Time) {
    pool.gate().set_exiting();
    pool.edit_side(|side| side.set_horizon(horizon));
    pool.admission().take_waiters().for_each(Waiter::wake);
}

pub fn wait_idle(pool: &Scheduler) {
    if !Context::get().is_inside(pool.id()) {
        (pool.registry()).wait_for_tasks(Deadline::NEVER, || pool.admitted_at_most());
    }
}

/// Waits until the pools have no task left, all at one moment, and tells whether that was by
/// `deadline`. Leaves out a pool that is waiting for this thread.
pub fn finish(pools: &[&Scheduler], deadline: Deadline) -> bool {
    let is_other = |pool: &&Scheduler| !Context::get().is_inside(pool.id());
    let pools: Vec<_> = pools.iter().copied().filter(is_other).collect();
    // Periodic tasks may never leave a pool idle, so they are ended once all others have finished.
    wait_for_all(&pools, deadline, Scheduler::admitted_but_open_runs) && {
        for pool in &pools {
            end_periodic_tasks(pool, pool.edit_side(|side| side.end_series()));
        }
        wait_for_all(&pools, deadline, Scheduler::admitted_at_most)
    }
}

fn wait_for_all(pools: &[&Scheduler], deadline: Deadline, awaited: fn(&Scheduler) -> u64) -> bool {
    let wait = |pool: &&Scheduler| pool.registry().wait_for_tasks(deadline, || awaited(pool));
    let finished = |pool: &&Scheduler| pool.registry().lock().finished();
    let accepted = |pool: &&Scheduler| awaited(pool) + pool.registry().lock().first_tasks();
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
