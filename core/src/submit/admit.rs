//! Deciding what becomes of a new task: a new worker, a place to wait, or a refusal.

use std::sync::Arc;

use super::submission::{Refusal, Request, Submission};
use crate::admission::{GateState, Miss, RejectReason, Wakeups};
use crate::queue::{Local, Ready, Terms, Ticket};
use crate::scheduler::{Scheduler, growth};
use crate::settings::{Rejection, Size};
use crate::sync::{Spin, Time};
use crate::task::{Context, Entry, Place, QueueRef, dependent};
use crate::worker::Worker;

/// With no worker at all, a submitter tries this often to start one.
const START_ATTEMPTS: u32 = 2;

/// Takes a permit for a plain task, if `admit` would do just that. The caller must then `enqueue`.
#[inline]
pub fn try_acquire(pool: &Scheduler) -> bool {
    pool.admission().try_acquire(|| pool.workers())
}

/// Queues a task as a plain one, if its options make no difference to where it waits.
#[inline(always)]
pub fn try_short_cut(pool: &Arc<Scheduler>, task: &mut impl Submission) -> bool {
    let is_short =
        task.request() == Request::default() && !pool.limits().is_stamping() && try_acquire(pool);
    if is_short {
        let entry = task.build();
        entry
            .record()
            .inspect(|it| it.set_place(Place::Queue, false));
        enqueue(pool, || entry);
    }
    is_short
}

/// Queues the plain task that `build` makes, which has a permit.
#[inline(always)]
pub fn enqueue(pool: &Arc<Scheduler>, build: impl FnOnce() -> Entry) {
    let (ready, limits) = (pool.ready(), pool.limits());
    // Eviction and expiry look for the oldest task in the lane.
    let may_use = |deque: &Local<Entry>| {
        ready.main().is_empty()
            && limits.rejection() != Rejection::DiscardOldest
            && limits.queue_timeout().is_none()
            && !deque.is_full()
    };
    Worker::with_current_of(
        pool,
        #[inline(always)]
        |worker| match worker.map(|it| it.core().tasks()) {
            Some(deque) if may_use(deque) => push_to_deque(ready, deque, build),
            _ => ready.main().push_with(build),
        },
    );
    pool.idle().notify_one();
    if limits.blocked() > 0 {
        // A worker may have entered `blocking` since the limits were read.
        growth::grow_for_ready_tasks(pool);
    }
}

#[inline(never)]
fn push_to_deque(ready: &Ready, deque: &Local<Entry>, build: impl FnOnce() -> Entry) {
    ready.deques().push(deque, build());
}

/// Takes the same three steps as Java's `ThreadPoolExecutor`. Each pass decides from one look at the
/// gate, and starts again if the gate has changed.
pub fn admit(
    pool: &Arc<Scheduler>,
    task: &mut dyn Submission,
    terms: Terms,
) -> Result<(), Refusal> {
    let request = task.request();
    if request.is_dependent {
        return await_others(pool, task).map_err(Refusal::Other);
    } else if let Some(delay) = request.delay {
        let now = Time::now();
        let task = accept_early(pool, task).map_err(Refusal::Other)?;
        set_timer(pool, task, (now, now.plus(delay)));
        return Ok(());
    } else if request.has_deadline {
        pool.start_monitor().map_err(Refusal::Other)?;
    }
    // A new worker cannot start a task that must wait for its key, but can make room for it.
    let is_key_free =
        |key| pool.gate().backlog() > 0 || pool.queue().keys().lock(key).turn().is_none();
    let (mut failed_starts, mut spin) = (0, Spin::new());
    loop {
        let gate = open_gate(pool).map_err(Refusal::Other)?;
        let reserve = |size| {
            pool.workers() < size
                && (!gate.has_workers() || request.key.is_none_or(is_key_free))
                && pool.registry().ctl().reserve(size)
        };
        // 1. Below the core size, start a worker with this task.
        let size = pool
            .admission()
            .size_before_queueing(gate, pool.workers(), failed_starts);
        if reserve(size) {
            match start_worker(pool, task, Size::Wanted, terms) {
                Some(true) => return Ok(()),
                started => failed_starts += u32::from(started.is_none()),
            }
            continue;
        } else if !gate.has_workers() {
            if failed_starts >= START_ATTEMPTS || !growth::await_first_worker(pool) {
                return Err(Refusal::Other(RejectReason::SpawnFailed));
            }
            continue;
        }
        // 2. Else queue it.
        match queue(pool, task, gate, terms) {
            Ok(()) => return Ok(()),
            Err(Miss::Retry) => spin.back_off(),
            Err(Miss::NoRoom) if pool.can_dispatch() => pool.dispatch(),
            // 3. Else start a worker up to the maximum, or refuse.
            Err(Miss::NoRoom) if failed_starts < START_ATTEMPTS && reserve(pool.limits().max()) => {
                match start_worker(pool, task, Size::Max, terms) {
                    Some(true) => return Ok(()),
                    Some(false) => {}
                    None => failed_starts = START_ATTEMPTS,
                }
            }
            Err(miss) => {
                let policy = pool.limits().rejection();
                if pool.gate().is_still(gate) {
                    return Err(Refusal::Full(policy, miss));
                }
                spin.back_off();
            }
        }
    }
}

fn add(
    pool: &Scheduler,
    task: &mut dyn Submission,
    gate: GateState,
    terms: Terms,
) -> Result<Option<Entry>, Miss> {
    let (Request { priority, key, .. }, build) = (task.request(), || task.build());
    pool.change(|wakeups| {
        (pool.queue()).add(
            (pool.admission(), gate),
            (priority, key),
            terms,
            build,
            wakeups,
        )
    })
}

pub(super) fn queue(
    pool: &Arc<Scheduler>,
    task: &mut dyn Submission,
    gate: GateState,
    terms: Terms,
) -> Result<(), Miss> {
    match add(pool, task, gate, terms)? {
        Some(plain) => enqueue(pool, || plain),
        // The gate may not have seen it come, so the pool may have had reason to grow meanwhile.
        None if growth::room_to_grow(pool) > 0
            && (pool.has_ready_aside() || pool.limits().blocked() > 0) =>
        {
            growth::grow_for_ready_tasks(pool);
        }
        None => {}
    }
    Ok(())
}

/// Accepts a task for a worker that the caller has, unless it must wait for its key.
pub(super) fn accept_for_worker(
    pool: &Scheduler,
    task: &mut dyn Submission,
    ticket: Option<Ticket>,
) -> Option<Entry> {
    add(pool, task, pool.gate().load(), Terms::ToWorker(ticket)).ok()?
}

/// For a count that the caller has reserved. Tells whether the new worker has the task, or gives
/// `None` if there is no such worker.
fn start_worker(
    pool: &Arc<Scheduler>,
    task: &mut dyn Submission,
    size: Size,
    terms: Terms,
) -> Option<bool> {
    let recruit = growth::recruit(pool, size)?;
    let first_task = accept_for_worker(pool, task, terms.ticket());
    let is_accepted = first_task.is_some();
    growth::add_worker(pool, recruit, first_task);
    Some(is_accepted)
}

fn take_timer_place(pool: &Scheduler, is_series: bool) -> Result<(), RejectReason> {
    loop {
        let gate = open_gate(pool)?;
        let mut wakeups = Wakeups::default();
        match pool.admission().take_timer(gate, is_series, &mut wakeups) {
            Ok(()) => return Ok(()),
            Err(Miss::Retry) => pool.wake(wakeups),
            Err(_) => return Err(RejectReason::Full),
        }
    }
}

/// Accepts a task that is not yet due. The monitor keeps the pool alive for it.
#[inline]
fn accept_early(
    pool: &Arc<Scheduler>,
    task: &mut dyn Submission,
) -> Result<QueueRef, RejectReason> {
    pool.start_monitor()?;
    take_timer_place(pool, false)?;
    let Entry::Cell(task) = task.build() else {
        unreachable!("waiting is an option");
    };
    task.record().set_place(Place::Timer, false);
    Ok(task)
}

fn await_others(pool: &Arc<Scheduler>, task: &mut dyn Submission) -> Result<(), RejectReason> {
    let task = accept_early(pool, task)?;
    pool.change(|wakeups| pool.queue().add_dependent(&task, wakeups));
    dependent::start(task.clone());
    // If it was handed back before it was linked, its owner has not seen what it depends on.
    if task.is_returned() {
        task.announce();
    }
    Ok(())
}

/// Whether a task that will wait between its attempts may come in.
pub fn admit_retries(pool: &Arc<Scheduler>) -> Result<(), RejectReason> {
    open_gate(pool)?;
    pool.start_monitor()?;
    let has_room = pool.admission().timers().in_use() < pool.limits().timer_capacity();
    has_room.then_some(()).ok_or(RejectReason::Full)
}

/// Takes a timer's place for the next attempt of the task on this thread. That is accepted work, so
/// only a pool that is stopped refuses, or one that is shut down and may have ended without it.
pub fn accept_retry(pool: &Scheduler) -> bool {
    let is_worker = Worker::with_current_of(pool, |worker| worker.is_some());
    loop {
        let gate = pool.stable_gate();
        if gate.is_stopped() || (gate.is_closed() && !is_worker) {
            return false;
        } else if pool.change(|wakeups| pool.admission().take_timer_past_bound(gate, wakeups)) {
            return true;
        }
    }
}

/// Keeps a task, which has a timer's place or its series', until it is due.
pub fn set_timer(pool: &Arc<Scheduler>, task: QueueRef, (now, due): (Time, Time)) {
    pool.change(|wakeups| {
        pool.queue().delay(task, due, wakeups);
        // Not left to the monitor, so that it keeps its order among its submitter's other tasks.
        while due <= now && pool.queue().queue_due(pool.admission(), now, wakeups) {}
    });
    if due <= now {
        growth::grow_for_waiting_work(pool);
    }
}

/// Takes a place among the timers for a periodic task, until `TimerPlaces::free_series`.
pub fn add_series(pool: &Arc<Scheduler>) -> Result<(), RejectReason> {
    if pool.queue().timers().are_series_ended() {
        return Err(RejectReason::ShutDown);
    }
    pool.start_monitor()?;
    take_timer_place(pool, true)
}

/// Whether a plain task would be refused for want of room. Only a hint.
pub fn is_full(pool: &Scheduler) -> bool {
    !pool.admission().has_room(pool.gate().load()) && pool.workers() >= pool.limits().max()
}

/// As the process exits, only the follow-ups of other work are taken.
#[inline]
pub(super) fn open_gate(pool: &Scheduler) -> Result<GateState, RejectReason> {
    let gate = pool.stable_gate();
    let is_open = !gate.is_closed() && (!gate.is_exiting() || Context::get().is_inside_any());
    is_open.then_some(gate).ok_or(RejectReason::ShutDown)
}
