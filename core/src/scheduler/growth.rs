//! Starting workers, and finding one for work that waits.
//!
//! A worker is counted before its thread starts, and a failed start gives the count back. So a
//! counted worker may never come, and nothing is left to one until it is live.

use std::sync::Arc;
use std::time::Duration;

use super::parts::Scheduler;
use crate::forks::Fork;
use crate::registry::{Core, Count, NewThread, Seat, WorkerState};
use crate::settings::Size;
use crate::sync::{Deadline, Spin, fence, thread};
use crate::task::{Context, Entry};
use crate::trace::event;

/// How long work is left to a worker that is starting. A slow thread factory or `on_thread_start`
/// cannot be told from one that is waiting for the caller.
const START_GRACE: Duration = Duration::from_secs(1);

/// Whether work can be left to another worker.
#[derive(Clone, Copy, PartialEq)]
pub enum Available {
    Idle,
    Starting,
    Nobody,
}

/// Notifies an idle worker, or else starts one up to `size`. Returns `false` if there is none
/// at all. The last worker checks the fork list with the gate frozen, so either it stays for a
/// fork that is there, or this sees it gone.
pub fn find_worker(pool: &Arc<Scheduler>, size: Size) -> bool {
    loop {
        let gate = pool.stable_gate();
        if gate.has_workers() && pool.idle().notify_one() {
            return true;
        } else if let Some(started) = grow(pool, size) {
            return started || pool.gate().load().has_workers();
        } else if gate.has_workers() {
            return true;
        } else if (gate.is_closed() && pool.workers() == 0) || !await_first_worker(pool) {
            return false;
        }
    }
}

fn size_for(may_block: bool) -> Size {
    if may_block { Size::Max } else { Size::Wanted }
}

/// Puts a fork in a list. Returns `false` if no worker will take it: it then stays there until
/// whoever waits for it takes it back.
pub fn push_fork(pool: &Arc<Scheduler>, fork: Fork) -> bool {
    let size = size_for(fork.may_block());
    pool.forks().push_to_list(fork, pool.id()) && find_worker(pool, size)
}

/// Finds another worker for whatever is waiting, which may have counted on the caller.
pub fn find_successor(pool: &Arc<Scheduler>) {
    pool.dispatch();
    if pool.forks().has_any() {
        // A detached fork may also be on a deque.
        let may_block = pool.forks().list().has_blocking() || !pool.forks().detached().is_done();
        find_worker(pool, size_for(may_block));
    } else if pool.idle().has_any() && pool.ready().has_main() {
        pool.idle().notify_one();
    }
}

/// How many more workers would be started for work that waits.
#[inline]
pub fn room_to_grow(pool: &Scheduler) -> usize {
    pool.limits().first_growth().saturating_sub(pool.workers())
}

/// A worker is counted, then starting, then idle. Each state overlaps the next, so a look in
/// this order misses none.
pub fn available(pool: &Scheduler) -> Available {
    loop {
        let is_starting = pool.workers() > pool.registry().live() || pool.idle().starting() > 0;
        if pool.idle().has_any() {
            return Available::Idle;
        } else if is_starting {
            return Available::Starting;
        } else if pool.gate().backlog() + pool.idle().detained() as i64 >= 0 {
            return Available::Nobody;
        }
        // A free worker is a few instructions from a task, or from searching.
        thread::yield_now();
    }
}

/// Parks while a worker is available, until `done`, whose maker must unpark this thread or be
/// a worker that stops searching. Tells whether `done` held.
pub fn wait_while_available(pool: &Scheduler, deadline: Deadline, done: impl Fn() -> bool) -> bool {
    let grace = Deadline::after(START_GRACE).min(deadline);
    while !Spin::until(&done) {
        let _entry = pool.idle().watch();
        match (available(pool), done()) {
            (_, true) => break,
            (Available::Idle, _) if deadline.park() => {}
            (Available::Starting, _) if grace.park() => {}
            _ => return false,
        }
    }
    true
}

/// Waits for the outcome of another thread's start: nothing may be queued on the mere hope of a
/// worker. Returns `false` if that start is further up this stack.
pub fn await_first_worker(pool: &Scheduler) -> bool {
    let is_decided = || pool.gate().load().has_workers() || pool.workers() == 0;
    !Context::get().is_spawning_for(pool.id())
        && pool.registry().wait_until(Deadline::NEVER, is_decided)
}

/// A thread for a worker that has been counted, and how far the pool is growing.
pub struct Recruit(Source, Size);

enum Source {
    New(NewThread),
    Standby(Arc<Seat>),
}

/// Finds a thread for a count that the caller has reserved. Failure gives the count back.
#[cold]
pub fn recruit(pool: &Scheduler, size: Size) -> Option<Recruit> {
    let standby = pool.standby().take().map(Source::Standby);
    let source = standby.or_else(|| start_thread(pool).map(Source::New))?;
    Some(Recruit(source, size))
}

fn start_thread(pool: &Scheduler) -> Option<NewThread> {
    let (settings, number) = (pool.settings(), pool.registry().next_thread_number());
    let name = format!("{}-{number}", settings.name);
    let factory = |worker| pool.affinity().apply(|| pool.user_code().spawn(worker));
    let start = || NewThread::start(name, settings.worker_stack_size(), factory);
    let error = match Context::spawning_for(pool.id(), start) {
        Ok(thread) => return Some(thread),
        Err(error) => error,
    };
    pool.metrics().add(Count::SpawnFailures, 1);
    pool.registry().ctl().release();
    // Not `notify`: a submitter woken for the count would only fail again.
    fence();
    pool.registry().notify();
    pool.idle().notify_watchers();
    pool.try_terminate();
    event!(
        pool,
        warn,
        "thread start failed",
        error = error.to_string().as_str()
    );
    pool.user_code().drop_each([error]);
    None
}

/// Makes the thread a live worker: busy with `first_task`, or else free.
#[cold]
pub fn add_worker(pool: &Arc<Scheduler>, recruit: Recruit, first_task: Option<Entry>) {
    let Recruit(source, size) = recruit;
    let mut registry = pool.registry().lock();
    pool.idle().add_starting();
    let handle = match &source {
        Source::New(thread) => registry.add(thread.name().into()),
        Source::Standby(seat) => seat.worker().clone(),
    };
    registry.make_live(&handle, pool.limits().max_size());
    match first_task {
        Some(Entry::Bare(_)) => handle.set_state(WorkerState::Busy),
        // It may be cancelled before the worker has started.
        Some(Entry::Cell(_)) => {}
        None => pool.gate().release(handle.stripe(), 1),
    }
    pool.gate().set_has_workers(true);
    let live = pool.registry().live();
    (pool.limits()).count_stand_ins((size == Size::Wanted).into(), live);
    drop(registry);

    match source {
        Source::New(thread) => {
            let core = Core::new(
                handle,
                pool.metrics().register(),
                pool.queue(),
                pool.forks(),
            );
            let (own, main) = (pool.clone(), pool.threads().worker);
            thread.run(move |thread| main(own, core, thread, first_task));
        }
        Source::Standby(seat) => seat.call(first_task),
    }
    pool.notify();
    // Those who parked at the floor have no timeout set.
    if live == pool.limits().floor() + 1 || pool.is_oversized() {
        pool.idle().notify_all();
    }
    event!(pool, debug, "worker started", pool_size = live);
}

/// Adds a free worker whose thread is yet to come, to a new pool that has room for it.
pub fn add_hosted(pool: &Scheduler, thread: String) -> Box<Core> {
    let (mut registry, max_size) = (pool.registry().lock(), pool.limits().max_size());
    assert!(pool.registry().ctl().reserve(max_size));
    pool.idle().add_starting();
    let handle = registry.add(thread);
    registry.make_live(&handle, max_size);
    pool.gate().release(handle.stripe(), 1);
    pool.gate().set_has_workers(true);
    drop(registry);
    Core::new(
        handle,
        pool.metrics().register(),
        pool.queue(),
        pool.forks(),
    )
}

fn start_free_worker(pool: &Arc<Scheduler>, size: Size) -> bool {
    let recruit = recruit(pool, size);
    recruit.map(|it| add_worker(pool, it, None)).is_some()
}

/// Starts a worker for accepted work, and tells whether it could. `None` if there are `size`.
pub fn grow(pool: &Arc<Scheduler>, size: Size) -> Option<bool> {
    let reserved = (pool.registry().ctl()).reserve_for_accepted_work(pool.limits().size(size));
    reserved.then(|| start_free_worker(pool, size))
}

/// Starts the workers that waiting tasks would get if they came now. Returns `false` if the
/// pool has none yet, which the monitor then tries again.
pub fn grow_for_waiting_tasks(pool: &Arc<Scheduler>) -> bool {
    while pool.has_waiting_tasks() {
        let is_full = pool.admission().timers().overdue() > 0 && pool.has_ready_aside();
        let size = if is_full { Size::Max } else { Size::Wanted };
        let first = || {
            pool.registry()
                .ctl()
                .reserve_first()
                .then(|| start_free_worker(pool, size))
        };
        if grow(pool, size).or_else(first) != Some(true) {
            return pool.gate().load().has_workers();
        }
    }
    true
}

#[inline]
pub fn grow_for_ready_tasks(pool: &Arc<Scheduler>) {
    if room_to_grow(pool) > 0 && pool.has_waiting_tasks() {
        grow_for_waiting_work(pool);
    }
}

/// Starts the workers that the limits now allow for what is waiting.
pub fn grow_for_waiting_work(pool: &Arc<Scheduler>) {
    if !grow_for_waiting_tasks(pool) {
        pool.monitor().wake();
    }
    find_successor(pool);
}

/// Returns how many workers it started.
pub fn prestart(pool: &Arc<Scheduler>) -> usize {
    // Bounded, because with `allow_core_timeout` workers can retire as fast as they start.
    let core = pool.limits().core();
    let start =
        |_: &usize| pool.registry().ctl().reserve(core) && start_free_worker(pool, Size::Wanted);
    (0..core).take_while(start).count()
}

pub fn prestart_if_configured(pool: &Arc<Scheduler>) {
    if pool.settings().prestart {
        prestart(pool);
    }
}
