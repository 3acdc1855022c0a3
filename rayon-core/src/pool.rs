//! A pool of a fixed size.

use std::fmt;
use std::sync::Arc;

use millpond_core::scheduler::{Scheduler, shutdown};
use millpond_core::spawn::detached;
use millpond_core::worker::Worker;
use millpond_core::worker::join::install;

use crate::broadcast::{BroadcastContext, broadcast_on, spawn_broadcast_on};
use crate::current::{Yield, has_pending, index_of, yield_on};
use crate::scope::{Scope, ScopeFifo};
use crate::spawn::spawn_fifo_on;

/// A fixed number of threads, made by a [`ThreadPoolBuilder`](crate::ThreadPoolBuilder).
///
/// Dropping it neither waits nor cancels: the threads exit once all that was spawned has run.
///
/// ```
/// let pool = rayon_core::ThreadPoolBuilder::new().num_threads(3).build()?;
/// assert_eq!(pool.install(rayon_core::current_num_threads), 3);
/// # Ok::<(), rayon_core::ThreadPoolBuildError>(())
/// ```
pub struct ThreadPool {
    scheduler: Arc<Scheduler>,
}

impl ThreadPool {
    pub(crate) fn owning(scheduler: Arc<Scheduler>) -> Self {
        Self { scheduler }
    }

    pub(crate) fn scheduler(&self) -> &Arc<Scheduler> {
        &self.scheduler
    }

    /// Runs `op` on one of the pool's threads, where this is the current pool, and waits for it.
    ///
    /// # Panics
    ///
    /// A panic of `op` resumes here.
    pub fn install<OP, R>(&self, op: OP) -> R
    where
        OP: FnOnce() -> R + Send,
        R: Send,
    {
        install(&self.scheduler, op)
    }

    /// [`join`](fn@crate::join) on this pool.
    pub fn join<A, B, RA, RB>(&self, oper_a: A, oper_b: B) -> (RA, RB)
    where
        A: FnOnce() -> RA + Send,
        B: FnOnce() -> RB + Send,
        RA: Send,
        RB: Send,
    {
        self.install(|| crate::join::join(oper_a, oper_b))
    }

    /// [`scope`](fn@crate::scope) on this pool.
    pub fn scope<'scope, OP, R>(&self, op: OP) -> R
    where
        OP: FnOnce(&Scope<'scope>) -> R + Send,
        R: Send,
    {
        self.install(|| Scope::run(&self.scheduler, op))
    }

    /// [`scope_fifo`](fn@crate::scope_fifo) on this pool.
    pub fn scope_fifo<'scope, OP, R>(&self, op: OP) -> R
    where
        OP: FnOnce(&ScopeFifo<'scope>) -> R + Send,
        R: Send,
    {
        self.install(|| ScopeFifo::run(&self.scheduler, op))
    }

    /// [`in_place_scope`](crate::in_place_scope), with its jobs on this pool.
    pub fn in_place_scope<'scope, OP, R>(&self, op: OP) -> R
    where
        OP: FnOnce(&Scope<'scope>) -> R,
    {
        Scope::run(&self.scheduler, op)
    }

    /// [`in_place_scope_fifo`](crate::in_place_scope_fifo), with its jobs on this pool.
    pub fn in_place_scope_fifo<'scope, OP, R>(&self, op: OP) -> R
    where
        OP: FnOnce(&ScopeFifo<'scope>) -> R,
    {
        ScopeFifo::run(&self.scheduler, op)
    }

    /// [`spawn`](fn@crate::spawn) on this pool.
    pub fn spawn<OP>(&self, op: OP)
    where
        OP: FnOnce() + Send + 'static,
    {
        detached::spawn(&self.scheduler, op);
    }

    /// [`spawn_fifo`](crate::spawn_fifo) on this pool.
    pub fn spawn_fifo<OP>(&self, op: OP)
    where
        OP: FnOnce() + Send + 'static,
    {
        spawn_fifo_on(&self.scheduler, op);
    }

    /// [`broadcast`](fn@crate::broadcast) on this pool.
    pub fn broadcast<OP, R>(&self, op: OP) -> Vec<R>
    where
        OP: Fn(BroadcastContext<'_>) -> R + Sync,
        R: Send,
    {
        broadcast_on(&self.scheduler, op)
    }

    /// [`spawn_broadcast`](crate::spawn_broadcast) on this pool.
    pub fn spawn_broadcast<OP>(&self, op: OP)
    where
        OP: Fn(BroadcastContext<'_>) + Send + Sync + 'static,
    {
        spawn_broadcast_on(&self.scheduler, op);
    }

    /// How many threads the pool has.
    #[inline]
    pub fn current_num_threads(&self) -> usize {
        self.scheduler.index_count()
    }

    /// [`current_thread_index`](crate::current_thread_index) on a worker of this pool, and `None` elsewhere.
    #[inline]
    pub fn current_thread_index(&self) -> Option<usize> {
        Worker::with_current_of(&self.scheduler, |worker| worker.map(index_of))
    }

    /// [`current_thread_has_pending_tasks`](crate::current_thread_has_pending_tasks) on a worker of this pool, and `None` elsewhere.
    #[inline]
    pub fn current_thread_has_pending_tasks(&self) -> Option<bool> {
        Worker::with_current_of(&self.scheduler, |worker| worker.map(has_pending))
    }

    /// [`yield_now`](crate::yield_now) on a worker of this pool, and `None` elsewhere.
    #[inline]
    pub fn yield_now(&self) -> Option<Yield> {
        Worker::with_current_of(&self.scheduler, |worker| Some(yield_on(worker?, true)))
    }

    /// [`yield_local`](crate::yield_local) on a worker of this pool, and `None` elsewhere.
    #[inline]
    pub fn yield_local(&self) -> Option<Yield> {
        Worker::with_current_of(&self.scheduler, |worker| Some(yield_on(worker?, false)))
    }
}

impl Drop for ThreadPool {
    fn drop(&mut self) {
        shutdown::shutdown(&self.scheduler);
    }
}

impl fmt::Debug for ThreadPool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ThreadPool")
            .field("num_threads", &self.current_num_threads())
            .finish_non_exhaustive()
    }
}
