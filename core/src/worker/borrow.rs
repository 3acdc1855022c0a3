//! Working in the place of a parked worker.
//!
//! The caller takes over that worker's permit and its core, while its thread stays parked. So the
//! threads at work are still bounded, and whatever the caller's code does with the pool works as it
//! does on a worker.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::current::Worker;
use super::wait;
use crate::os::Stack;
use crate::registry::WorkerState;
use crate::scheduler::{Available, Scheduler, growth};
use crate::settings::Size;
use crate::sync::{Deadline, Spin, Waiter};
use crate::task::{Context, Frame};

static IS_FORBIDDEN: AtomicBool = AtomicBool::new(false);

/// From now on, in every pool, only the workers' own threads run forks.
pub extern "C" fn forbid() {
    IS_FORBIDDEN.store(true, Relaxed);
}

/// Calls `work`, which must not unwind, as one of the pool's workers. Returns `false`, without
/// calling it, if no worker is to be had, or this thread is not fit to stand in for one.
pub fn worker(pool: &Arc<Scheduler>, work: impl FnOnce()) -> bool {
    // Another pool's worker would no longer be there for the calls back into that pool.
    if Worker::with_current(|worker| worker.is_some())
        || Context::get().is_inside(pool.id())
        || Frame::is_current_returned_by(pool.id())
        || wait::is_too_late(pool)
    {
        return false;
    }
    // The work may count on what a worker's thread has.
    if IS_FORBIDDEN.load(Relaxed)
        || pool.user_code().sets_up_threads()
        || pool.limits().has_stack_size()
        || !Stack::is_like_new()
    {
        return false;
    }
    let try_take = || pool.idle().lend(|| pool.admission().gate().reacquire(0));
    let Some((core, owner)) = try_take().or_else(|| await_parked(pool).then(try_take)?) else {
        return false;
    };
    core.handle().set_state(WorkerState::Busy);
    pool.monitor().wake_if_dormant();
    // Reacquiring the permit made one task too many seem accepted, for a moment.
    pool.notify_if_finished();
    let worker = Worker::new(pool.clone(), core, Stack::new(None), true);
    Context::inside(pool.id(), || worker.enter(work));
    let core = worker.into_core();
    core.forks().cache().flush();
    pool.ready().deques().unmark_if_empty(core.tasks());
    pool.forks().unmark_if_empty(core.forks());
    core.handle().set_state(WorkerState::Free);
    let submitter = pool.admission().release(core.handle().stripe());
    pool.idle().take_back(core, &owner);
    submitter.into_iter().for_each(Waiter::wake);
    // The last look that the worker would take before it parks.
    if pool.has_work_for_parked_worker()
        || pool.is_drained()
        || pool.is_oversized()
        || pool.admission().has_waiters()
    {
        pool.idle().notify_one();
    }
    true
}

/// Has a worker that is searching, or can be started, park.
#[cold]
fn await_parked(pool: &Arc<Scheduler>) -> bool {
    let (idle, gate) = (pool.idle(), pool.admission().gate());
    if growth::available(pool) == Available::Nobody
        || idle.parked() == 0 && growth::room_to_grow(pool) > 0
    {
        growth::grow(pool, Size::Wanted);
    }
    let has_parked = || idle.parked() > 0;
    let is_decided = || has_parked() || gate.backlog() >= 0 || pool.forks().has_any();
    idle.asking_to_park(|| {
        Spin::until(is_decided) || growth::wait_while_available(pool, Deadline::NEVER, is_decided)
    });
    has_parked()
}
