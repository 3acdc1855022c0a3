//! Working in the place of a parked worker.
//!
//! The caller takes over that worker's permit, deques and counters, while its thread stays parked.
//! So the threads at work are still bounded, and whatever the caller's code does with the pool
//! works as it does on a worker.

#![allow(unsafe_code)]

use std::sync::Arc;

use super::main::Worker;
use crate::os::Stack;
use crate::scheduler::{Available, Scheduler, growth};
use crate::settings::Size;
use crate::sync::{Deadline, Spin, Waiter};
use crate::task::Context;

/// Calls `work`, which must not unwind, as one of the pool's workers. Returns `false`, without
/// calling it, if no worker is to be had, or this thread is not fit to stand in for one.
pub fn worker(pool: &Arc<Scheduler>, work: impl FnOnce()) -> bool {
    // Another pool's worker would no longer be there for the calls back into that pool.
    if Worker::with_current(|worker| worker.is_some()) || Context::get().is_inside(pool.id()) {
        return false;
    }
    // The work may count on what a worker's thread has.
    if pool.user_code().sets_up_threads() || pool.limits().has_stack_size() || !Stack::is_like_new()
    {
        return false;
    }
    let try_take = || pool.idle().lend(|| pool.admission().gate().reacquire(0));
    let Some(address) = try_take().or_else(|| await_parked(pool).then(try_take)?) else {
        return false;
    };
    // SAFETY: it is the address of a `Worker`, whose thread touches none of its cells, and cannot
    // drop it, until `take_back`. The lock in `Idle` orders the two threads' uses.
    let worker = unsafe { &*std::ptr::with_exposed_provenance::<Worker>(address) };
    let submitter = worker.work_for_caller(work);
    pool.idle().take_back(address);
    submitter.into_iter().for_each(Waiter::wake);
    pool.notify_for_parked_worker();
    true
}

/// Has a worker that is searching, or can be started, park.
#[cold]
fn await_parked(pool: &Arc<Scheduler>) -> bool {
    let (idle, gate) = (pool.idle(), pool.admission().gate());
    if growth::available(pool) == Available::Nobody
        || idle.parked() == 0 && growth::can_grow_for_forks(pool)
    {
        growth::grow(pool, Size::Wanted);
    }
    let has_parked = || idle.parked() > 0;
    let is_decided = || has_parked() || gate.backlog() >= 0 || pool.queues().has_forks();
    idle.asking_to_park(|| {
        Spin::until(is_decided) || growth::wait_while_available(pool, Deadline::NEVER, is_decided)
    });
    has_parked()
}
