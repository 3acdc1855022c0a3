//! One closure on every worker.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use millpond_core::global::with_current_pool;
use millpond_core::scheduler::Scheduler;
use millpond_core::spawn::{Scope, detached};
use millpond_core::sync::Mutex;

use crate::callers::note_broadcast;

/// Tells a broadcast's closure where it is running.
pub struct BroadcastContext<'a> {
    index: usize,
    num_threads: usize,
    /// It is true only of one call, on one thread.
    not_send: PhantomData<&'a mut dyn Fn()>,
}

impl BroadcastContext<'_> {
    pub(crate) fn new(index: usize, num_threads: usize) -> Self {
        Self {
            index,
            num_threads,
            not_send: PhantomData,
        }
    }

    /// This worker's number, from zero.
    #[inline]
    pub fn index(&self) -> usize {
        self.index
    }

    /// How many workers run the closure.
    #[inline]
    pub fn num_threads(&self) -> usize {
        self.num_threads
    }
}

impl fmt::Debug for BroadcastContext<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("BroadcastContext")
            .field("index", &self.index)
            .field("num_threads", &self.num_threads)
            .finish()
    }
}

/// Runs `op` once on each worker of the current pool, and returns the results in the order of their
/// indexes. A `millpond::Pool` grows to its `max_size` for this.
///
/// A worker runs it when its own jobs are done, or while it waits for others'. So `op` must not take
/// a lock that is held across a `join`, and the call waits for a worker that is blocked.
///
/// ```
/// let indexes = rayon_core::broadcast(|context| context.index());
/// assert!(indexes.into_iter().eq(0..rayon_core::current_num_threads()));
/// ```
///
/// # Panics
///
/// One panic of `op` resumes here, once all the calls have ended.
pub fn broadcast<OP, R>(op: OP) -> Vec<R>
where
    OP: Fn(BroadcastContext<'_>) -> R + Sync,
    R: Send,
{
    note_broadcast();
    with_current_pool(|pool| broadcast_on(pool, op))
}

/// As [`broadcast`], but returns at once. A panic is treated as in [`spawn`](fn@crate::spawn).
pub fn spawn_broadcast<OP>(op: OP)
where
    OP: Fn(BroadcastContext<'_>) + Send + Sync + 'static,
{
    note_broadcast();
    with_current_pool(|pool| spawn_broadcast_on(pool, op));
}

pub(crate) fn broadcast_on<R: Send>(
    pool: &Arc<Scheduler>,
    op: impl Fn(BroadcastContext<'_>) -> R + Sync,
) -> Vec<R> {
    let results: Vec<_> = (0..pool.index_count()).map(|_| Mutex::new(None)).collect();
    Scope::run(pool, (), |scope| {
        scope.broadcast_to(results.len(), |_, index, count| {
            let result = op(BroadcastContext::new(index, count));
            *results[index].lock() = Some(result);
        });
    });
    results.into_iter().filter_map(Mutex::into_inner).collect()
}

pub(crate) fn spawn_broadcast_on(
    pool: &Arc<Scheduler>,
    op: impl Fn(BroadcastContext<'_>) + Send + Sync + 'static,
) {
    detached::broadcast(pool, move |index, count| {
        op(BroadcastContext::new(index, count))
    });
}
