//! What the current thread is to the pools: a worker, a guest, or a stranger.

#![allow(unsafe_code)]

use std::cell::Cell;
use std::ptr;
use std::sync::Arc;

use super::id::PoolId;
use super::shared::Shared;
use super::worker::Worker;
use crate::sync::plain_thread_local;

/// Each pointer is null, or set by `scoped` from a reference that outlives the setting.
struct Context {
    /// The worker that this thread is.
    worker: Cell<*const Worker>,
    /// The pool that the free functions use, if not the worker's.
    guest_of: Cell<*const Arc<Shared>>,
    /// The pool that cannot finish before the code now running does.
    inside: Cell<PoolId>,
    /// The pool whose thread factory is running here.
    hiring_for: Cell<PoolId>,
    /// How many refused tasks are running on this stack.
    overflow_depth: Cell<u32>,
}

plain_thread_local! {
    static CONTEXT: Context = Context {
        worker: Cell::new(ptr::null()),
        guest_of: Cell::new(ptr::null()),
        inside: Cell::new(PoolId::NONE),
        hiring_for: Cell::new(PoolId::NONE),
        overflow_depth: Cell::new(0),
    };
}

/// Sets a field while `run` runs.
fn scoped<T: Copy, R>(field: fn(&Context) -> &Cell<T>, value: T, run: impl FnOnce() -> R) -> R {
    struct Restore<T: Copy>(fn(&Context) -> &Cell<T>, T);
    impl<T: Copy> Drop for Restore<T> {
        fn drop(&mut self) {
            CONTEXT.with(|context| self.0(context).set(self.1));
        }
    }
    let _restore = Restore(field, CONTEXT.with(|context| field(context).replace(value)));
    run()
}

pub(super) fn as_worker(worker: &Worker, run: impl FnOnce()) {
    scoped(
        |context| &context.worker,
        ptr::from_ref(worker),
        || at_home(run),
    );
}

/// Makes this thread a stranger for the rest of `as_worker`.
pub(super) fn resign() {
    CONTEXT.with(|context| context.worker.set(ptr::null()));
}

#[inline(always)]
pub(crate) fn with_worker<R>(read: impl FnOnce(Option<&Worker>) -> R) -> R {
    // SAFETY: `as_worker` is further up this stack, and keeps the worker borrowed.
    read(unsafe { CONTEXT.with(|context| context.worker.get()).as_ref() })
}

#[inline(always)]
pub(crate) fn with_worker_of<R>(pool: *const Shared, read: impl FnOnce(Option<&Worker>) -> R) -> R {
    with_worker(|worker| read(worker.filter(|worker| ptr::eq(Arc::as_ptr(&worker.pool), pool))))
}

/// The current worker, if the free functions use its pool.
#[inline(always)]
pub(crate) fn with_worker_at_home<R>(read: impl FnOnce(Option<&Worker>) -> R) -> R {
    let at_home = CONTEXT.with(|context| context.guest_of.get().is_null());
    with_worker(|worker| read(worker.filter(|_| at_home)))
}

/// The pool that the free functions use.
pub(crate) fn with_pool<R>(read: impl FnOnce(Option<&Arc<Shared>>) -> R) -> R {
    // SAFETY: `as_guest` is further up this stack, and keeps the pool borrowed.
    let host = unsafe { CONTEXT.with(|context| context.guest_of.get()).as_ref() };
    with_worker(|worker| read(host.or(worker.map(|worker| &worker.pool))))
}

/// Has the free functions use `pool` while `run` runs.
pub(crate) fn as_guest<R>(pool: &Arc<Shared>, run: impl FnOnce() -> R) -> R {
    let is_home = with_worker_of(Arc::as_ptr(pool), |worker| worker.is_some());
    let host = if is_home {
        ptr::null()
    } else {
        ptr::from_ref(pool)
    };
    scoped(|context| &context.guest_of, host, run)
}

/// Has the free functions use the worker's own pool while `run` runs.
pub(super) fn at_home<R>(run: impl FnOnce() -> R) -> R {
    scoped(|context| &context.guest_of, ptr::null(), run)
}

/// Marks this thread as the pool's for good: its thread-local destructors are waited for too.
pub(super) fn belong_to(pool: &Shared) {
    CONTEXT.with(|context| context.inside.set(pool.id));
}

pub(super) fn inside<R>(pool: &Shared, run: impl FnOnce() -> R) -> R {
    scoped(|context| &context.inside, pool.id, run)
}

/// Whether waiting for `pool` to finish would be waiting for this thread.
pub(crate) fn is_inside(pool: &Shared) -> bool {
    CONTEXT.with(|context| context.inside.get() == pool.id)
        || is_hiring_for(pool)
        || with_worker_of(pool, |worker| worker.is_some())
}

pub(super) fn hiring_for<R>(pool: &Shared, run: impl FnOnce() -> R) -> R {
    scoped(|context| &context.hiring_for, pool.id, run)
}

pub(super) fn is_hiring_for(pool: &Shared) -> bool {
    CONTEXT.with(|context| context.hiring_for.get() == pool.id)
}

pub(crate) fn overflow_depth() -> u32 {
    CONTEXT.with(|context| context.overflow_depth.get())
}

pub(crate) fn in_overflow<R>(run: impl FnOnce() -> R) -> R {
    scoped(|context| &context.overflow_depth, overflow_depth() + 1, run)
}
