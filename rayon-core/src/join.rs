//! Two closures in parallel.

use std::marker::PhantomData;

use millpond_core::global::with_current_pool;
use millpond_core::worker::Worker;
use millpond_core::worker::join::{as_worker, in_turn, install, join_on, split_on};

use crate::callers;

/// What [`join_context`] tells each of its closures.
#[derive(Debug)]
pub struct FnContext {
    migrated: bool,
    /// It is true only of the thread that it was made for.
    not_send: PhantomData<*mut ()>,
}

impl FnContext {
    #[inline]
    fn new(migrated: bool) -> Self {
        let not_send = PhantomData;
        Self { migrated, not_send }
    }

    /// Whether the closure has moved: to another worker, or from outside into the pool.
    #[inline]
    pub fn migrated(&self) -> bool {
        self.migrated
    }
}

/// Runs both closures on the current pool, in parallel if a worker is to be had, and returns their
/// results. One must not wait for the other.
///
/// ```
/// assert_eq!(rayon_core::join(|| 1 + 1, || "two"), (2, "two"));
/// ```
///
/// # Panics
///
/// If either panics, the other still runs, and then the panic resumes here; the first's if both do.
#[inline]
pub fn join<A, B, RA, RB>(oper_a: A, oper_b: B) -> (RA, RB)
where
    A: FnOnce() -> RA + Send,
    B: FnOnce() -> RB + Send,
    RA: Send,
    RB: Send,
{
    Worker::with_current_at_home(|worker| match worker {
        Some(worker) => join_on(worker, oper_a, oper_b),
        None => from_outside(|_| oper_a(), |_| oper_b()),
    })
}

/// As [`join`], and tells each closure whether it has moved.
#[inline]
pub fn join_context<A, B, RA, RB>(oper_a: A, oper_b: B) -> (RA, RB)
where
    A: FnOnce(FnContext) -> RA + Send,
    B: FnOnce(FnContext) -> RB + Send,
    RA: Send,
    RB: Send,
{
    Worker::with_current_at_home(|worker| match worker {
        Some(worker) => {
            let a = || oper_a(FnContext::new(false));
            split_on(worker, a, |is_stolen| oper_b(FnContext::new(is_stolen)))
        }
        None => from_outside(oper_a, oper_b),
    })
}

#[cold]
#[inline(never)]
fn from_outside<RA: Send, RB: Send>(
    a: impl FnOnce(FnContext) -> RA + Send,
    b: impl FnOnce(FnContext) -> RB + Send,
) -> (RA, RB) {
    let both = || {
        Worker::with_current_at_home(|worker| match worker {
            Some(worker) => split_on(
                worker,
                || a(FnContext::new(true)),
                |_| b(FnContext::new(true)),
            ),
            // The pool has no worker to give.
            None => in_turn(|| a(FnContext::new(false)), || b(FnContext::new(false))),
        })
    };
    with_current_pool(|pool| match callers::MAY_WORK {
        true => as_worker(pool, both),
        false => install(pool, both),
    })
}
