//! How a worker leaves: it retires, passes on its duties, runs its hook, and is forgotten.

use std::sync::Arc;

use super::growth;
use super::parts::Scheduler;
use crate::registry::{Core, RunState, Seat};
use crate::sync::thread::JoinHandle;
use crate::sync::{Deadline, Instant, Pinned};
use crate::task::Entry;

#[derive(Clone, Copy, PartialEq)]
pub enum Retirement {
    Surplus,
    /// It stood in for a blocked worker, which has come back. Its thread stays on standby.
    Relieved,
    KeepAlive,
    /// Its keep-alive ran out while it backed off, so the others are keeping up with the queue.
    NotNeeded,
    /// The pool has no more use for it.
    Done,
}

/// Why an idle worker should retire, if it should.
pub fn reason(pool: &Scheduler, is_temporary: bool, timed_out: bool) -> Option<Retirement> {
    if is_temporary || pool.is_drained() {
        Some(Retirement::Done)
    } else if pool.is_oversized() {
        Some(why_oversized(pool))
    } else {
        (timed_out && pool.registry().live() > pool.limits().floor())
            .then_some(Retirement::KeepAlive)
    }
}

#[cold]
pub fn why_oversized(pool: &Scheduler) -> Retirement {
    match pool.limits().has_spare_stand_in() && pool.registry().live() <= pool.limits().max_size() {
        true => Retirement::Relieved,
        false => Retirement::Surplus,
    }
}

/// When a worker that has been idle since then has been so for too long.
pub fn keep_alive(pool: &Scheduler, idle_since: Instant) -> Deadline {
    match pool.registry().live() > pool.limits().floor() {
        true => Deadline::since(idle_since, pool.limits().keep_alive()),
        false => Deadline::NEVER,
    }
}

/// Returns `false` if the worker is needed after all. If it `is_free`, it holds a permit.
///
/// Under the lock, simultaneous retirements never undershoot. With the gate frozen, no
/// submitter sees a worker that is neither free nor replaceable.
#[cold]
pub fn retire(
    pool: &Scheduler,
    (core, seat): (&Core, Option<&Arc<Seat>>),
    why: Retirement,
    is_free: bool,
) -> bool {
    let pinned = Pinned::new();
    let mut registry = pool.registry().lock();
    let (limits, live) = (pool.limits(), pool.registry().live());
    limits.count_stand_ins(0, live);
    let (keep, may_wait) = match why {
        Retirement::Relieved => (live - usize::from(limits.has_spare_stand_in()), 0),
        Retirement::Surplus => (limits.max(), 0),
        Retirement::NotNeeded if !limits.is_eager() => (limits.floor().max(1), limits.capacity()),
        Retirement::KeepAlive | Retirement::NotNeeded => (limits.floor(), 0),
        Retirement::Done => (0, 0),
    };
    // An adopted worker takes no work by itself.
    let is_last = live - pool.registry().adopted() == 1;
    let try_leave = || {
        let has_work =
            pool.admission().has_due_aside() || pool.forks().has_own_or_listed(core.forks());
        if (is_last && has_work) || (is_free && !pool.gate().reacquire(may_wait)) {
            return false;
        }
        core.hand_over(pool.queue(), pool.forks(), &pinned);
        pool.gate().set_has_workers(!is_last);
        // Any earlier, those on standby would count it twice, and one would leave. Any later, a
        // new thread could be started beside this one.
        registry.retire(core.handle(), || {
            if let Some(seat) = seat.filter(|_| why == Retirement::Relieved) {
                pool.standby().add(seat);
            }
        });
        limits.count_stand_ins(-1, live - 1);
        true
    };
    live > keep && !core.handle().has_mail() && pool.gate().frozen(try_leave)
}

/// Passes on every duty that others may have left to a worker that has retired.
pub fn replace_retired(pool: &Arc<Scheduler>) {
    pool.notify();
    pool.forks().waiters().notify_all();
    if pool.limits().has_spare_stand_in() {
        pool.idle().notify_one();
    }
    match pool.has_ready_aside() || pool.limits().blocked() > 0 {
        true => growth::grow_for_waiting_work(pool),
        false => growth::find_successor(pool),
    }
}

/// Waits until the pool needs a relieved worker again, and returns its first task. `None` if it
/// should leave instead.
pub fn stand_by(pool: &Scheduler, seat: &Arc<Seat>) -> Option<Option<Entry>> {
    let (limits, since) = (pool.limits(), Instant::now());
    pool.standby().wait(seat, |listed| {
        let may_stay = pool.state() == RunState::Running
            && pool.registry().live() + listed <= limits.max_size();
        Deadline::since(since, limits.keep_alive() * u32::from(may_stay))
    })
}

/// Forgets a retired worker, whose hooks have run. `thread` is its own, if the pool started it.
pub fn remove_worker(pool: &Scheduler, core: &Core, thread: Option<JoinHandle<()>>) {
    core.deregister(pool.queue(), pool.forks());
    pool.metrics().deregister(core.metrics());
    let (from_factory, state) = (pool.user_code().has_thread_factory(), pool.state());
    if let Some(thread) = thread {
        (pool.registry().exits()).leave(thread, from_factory, state == RunState::Running);
    }
    pool.registry().lock().remove(core.handle());
    pool.try_terminate();
}
