//! Making forks: `install`, `join` and `spawn`.

use std::panic::resume_unwind;
use std::ptr;
use std::sync::Arc;

use super::current::Worker;
use super::{borrow, wait};
use crate::forks::{Fork, ForkCache, Latch};
use crate::scheduler::{Scheduler, growth};
use crate::sync::unwind;
use crate::sync::unwind::Payload;
use crate::task::Publisher;
use crate::trace::in_current_span;

pub fn install<R: Send>(pool: &Arc<Scheduler>, f: impl FnOnce() -> R + Send) -> R {
    if Worker::with_current_of(pool, |worker| worker.is_some()) {
        return Worker::using(pool, f);
    }
    let run_and_wait = |fork, latch: &_| {
        growth::push_fork(pool, fork);
        wait::for_latch(pool, latch);
    };
    let run = || in_current_span!(f => Fork::on_stack(f, None, run_and_wait));
    let ((), result) = wait::on_caller_if_ending(pool, run);
    result.unwrap_or_else(|payload| resume_unwind(payload))
}

/// As `install`, but runs `f` on this thread if it can borrow a worker.
pub fn as_worker<R: Send>(pool: &Arc<Scheduler>, f: impl FnOnce() -> R + Send) -> R {
    let (mut f, mut result) = (Some(f), None);
    borrow::worker(pool, || result = f.take().map(unwind::catch));
    match result {
        Some(result) => result.unwrap_or_else(|payload| resume_unwind(payload)),
        None => install(pool, f.expect("it has not been called")),
    }
}

pub fn join<A: Send, B: Send>(
    pool: &Arc<Scheduler>,
    a: impl FnOnce() -> A + Send,
    b: impl FnOnce() -> B + Send,
) -> (A, B) {
    install(pool, || {
        Worker::with_current_at_home(|worker| match worker {
            Some(worker) => join_on(worker, a, b),
            None => in_turn(a, b),
        })
    })
}

#[inline]
pub fn join_on<A: Send, B: Send>(
    worker: &Worker,
    a: impl FnOnce() -> A + Send,
    b: impl FnOnce() -> B + Send,
) -> (A, B) {
    match worker.should_offer() {
        true => offer(worker, a, b),
        false => in_turn(a, b),
    }
}

/// As `join_on`, for a caller that limits its own splitting, and so offers little to begin with. `b`
/// is told whether another worker has taken it.
#[inline]
pub fn split_on<A: Send, B: Send>(
    worker: &Worker,
    a: impl FnOnce() -> A + Send,
    b: impl FnOnce(bool) -> B + Send,
) -> (A, B) {
    if !worker.should_offer_split() {
        return in_turn(a, || b(false));
    }
    let home = ptr::from_ref(worker).addr();
    let run_b = move |runner: Option<&Worker>| match runner {
        Some(thief) if ptr::from_ref(thief).addr() != home => thief.run_stolen(|| b(true)),
        _ => b(runner.is_none()),
    };
    offer(worker, a, || Worker::with_current(run_b))
}

/// Makes a fork of `b`, runs `a`, and waits.
#[cold]
#[inline(never)]
fn offer<A: Send, B: Send>(
    worker: &Worker,
    a: impl FnOnce() -> A + Send,
    b: impl FnOnce() -> B + Send,
) -> (A, B) {
    let run_and_wait = |fork, latch: &Latch| {
        worker.push_fork(fork, latch.frame());
        let a = unwind::catch(a);
        wait::for_latch_on(worker, worker.pool(), latch);
        a
    };
    match in_current_span!(b => Fork::on_stack(b, Some(worker.cache()), run_and_wait)) {
        (Ok(a), Ok(b)) => (a, b),
        (Err(payload), b) => resume_after(payload, || drop(b)),
        (Ok(a), Err(payload)) => resume_after(payload, || drop(a)),
    }
}

/// Calls `a`, then `b` even if `a` panics.
#[inline]
pub fn in_turn<A, B>(a: impl FnOnce() -> A, b: impl FnOnce() -> B) -> (A, B) {
    match unwind::catch(a) {
        Ok(a) => match unwind::catch(b) {
            Ok(b) => (a, b),
            Err(payload) => resume_after(payload, || drop(a)),
        },
        Err(payload) => resume_after(payload, || drop(unwind::catch(b))),
    }
}

/// Cleans up before unwinding, since a second panic during it would abort.
#[cold]
fn resume_after(payload: Payload, clean_up: impl FnOnce()) -> ! {
    unwind::catch(clean_up).unwrap_or_else(absorb_panic);
    resume_unwind(payload)
}

/// Reports a panic that cannot resume to the pool that this thread is using, if there is one.
#[cold]
pub fn absorb_panic(payload: Payload) {
    Worker::with_current_pool(|pool| match pool {
        Some(pool) => pool.user_code().absorb_panic(payload),
        None => unwind::dispose(payload),
    });
}

/// Hands over the fork of `latch` that `make` builds, with this thread's cache if it is a worker.
/// Returns `false` if no worker will take it.
#[inline]
pub fn spawn(
    pool: &Arc<Scheduler>,
    latch: &Latch,
    make: impl FnOnce(Option<&ForkCache>) -> Fork,
) -> bool {
    Worker::with_current_of(pool, |worker| match worker {
        Some(worker) => {
            worker.push_fork(make(Some(worker.cache())), latch.frame());
            true
        }
        None => growth::push_fork(pool, make(None)),
    })
}

/// Whether this thread is a worker of `pool` with only a few forks on its deque, or else `other`.
#[inline]
pub fn has_few(pool: &Scheduler, most: usize, other: impl FnOnce() -> bool) -> bool {
    Worker::with_current_of(pool, |it| {
        it.map_or_else(other, |it| it.core().forks().count() < most)
    })
}

/// Whether this thread is a worker of `pool` for which other callers' forks may be waiting.
pub fn are_forks_waiting(pool: &Scheduler) -> bool {
    Worker::with_current_of(pool, |it| it.is_some_and(Worker::are_forks_waiting))
}
