//! Forks that borrow nothing, and for which nothing waits but the end of the pool.
//!
//! They are never refused: if the pool is ending or can get no worker, they run on the caller.

#![allow(unsafe_code)]

use std::sync::Arc;

use crate::forks::{Fork, ForkCache};
use crate::scheduler::{Scheduler, growth, mail};
use crate::settings::Size;
use crate::task::FrameId;
use crate::trace::in_current_span;
use crate::worker::{Worker, join, wait};

pub fn spawn(pool: &Arc<Scheduler>, f: impl FnOnce() + Send + 'static) {
    if wait::is_too_late(pool) {
        let run = || Worker::using(pool, || pool.user_code().run_detached(f));
        wait::on_caller_if_ending(pool, run);
    } else if !join::spawn(pool, pool.forks().detached(), |cache| fork(pool, cache, f)) {
        run_stranded(pool);
    } else if pool.workers() < pool.limits().max() && !pool.idle().has_any() {
        // From a deque, too, it may grow the pool to its maximum.
        growth::grow(pool, Size::Max);
    }
}

/// Has each worker call `f` with its index and the number of indexes.
pub fn broadcast(pool: &Arc<Scheduler>, f: impl Fn(usize, usize) + Send + Sync + 'static) {
    let (f, count) = (Arc::new(f), pool.index_count());
    let make = move |index| {
        let f = f.clone();
        fork(pool, None, move || f(index, count))
    };
    if !mail::broadcast(pool, count, make) {
        run_stranded(pool);
    }
}

/// The fork must be given to `pool`.
#[inline]
fn fork(pool: &Scheduler, cache: Option<&ForkCache>, f: impl FnOnce() + Send + 'static) -> Fork {
    in_current_span!(f => {
        let run = || Worker::with_current_pool(|pool| {
            pool.expect("whoever runs a fork is using its pool").user_code().run_detached(f);
        });
        // SAFETY: `f` borrows nothing. The latch is part of the pool, which holds the fork until a
        // thread that keeps the pool alive takes it.
        unsafe { Fork::sharing(pool.forks().detached(), cache, run) }
    })
}

#[cold]
fn run_stranded(pool: &Arc<Scheduler>) {
    while let Some(fork) = pool.forks().list().take_of(FrameId::NONE) {
        Worker::using(pool, || fork.run());
    }
    // A worker may have started meanwhile, and be staying for them.
    pool.notify();
}
