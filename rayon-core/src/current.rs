//! What a thread can learn of its place in a pool, and how it helps out.

use std::cell::Cell;

use millpond_core::global::with_current_pool;
use millpond_core::settings::MOST_INDEXES;
use millpond_core::worker::{Worker, wait};

thread_local! {
    /// The index that this thread had, while its exit handler runs.
    static FORMER_INDEX: Cell<Option<usize>> = const { Cell::new(None) };
}

/// The outcome of [`yield_now`] or [`yield_local`] on a worker.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Yield {
    /// It ran one job.
    Executed,
    /// It found none to run.
    Idle,
}

/// The most threads that a [`ThreadPool`](crate::ThreadPool) can have. Asking for more gives this.
pub fn max_num_threads() -> usize {
    MOST_INDEXES
}

/// The size of the current pool, which for a `millpond::Pool` is its `max_size`. Every
/// [`current_thread_index`] is below it.
#[inline]
pub fn current_num_threads() -> usize {
    with_current_pool(|pool| pool.index_count())
}

/// This worker's number, which no other thread of its pool has meanwhile. `None` outside a pool.
///
/// ```
/// assert_eq!(rayon_core::current_thread_index(), None);
/// let index = rayon_core::scope(|_| rayon_core::current_thread_index());
/// assert!(index.is_some_and(|index| index < rayon_core::current_num_threads()));
/// ```
#[inline]
pub fn current_thread_index() -> Option<usize> {
    Worker::with_current_at_home(|worker| worker.map(index_of)).or_else(|| FORMER_INDEX.get())
}

/// Whether this worker has made jobs that nobody has begun. `None` outside a pool.
#[inline]
pub fn current_thread_has_pending_tasks() -> Option<bool> {
    Worker::with_current(|worker| worker.map(has_pending))
}

/// Runs one job of this worker's pool, whoever made it. `None` outside a pool.
///
/// The job may be unrelated to the caller, so hold no lock that other jobs take.
pub fn yield_now() -> Option<Yield> {
    Worker::with_current(|worker| Some(yield_on(worker?, true)))
}

/// As [`yield_now`], but runs only a job that this worker made, or its part of a broadcast.
pub fn yield_local() -> Option<Yield> {
    Worker::with_current(|worker| Some(yield_on(worker?, false)))
}

#[inline]
pub(crate) fn index_of(worker: &Worker) -> usize {
    worker.core().handle().index()
}

#[inline]
pub(crate) fn has_pending(worker: &Worker) -> bool {
    worker.core().forks().count() > 0
}

pub(crate) fn yield_on(worker: &Worker, may_steal: bool) -> Yield {
    match wait::yield_once(worker, may_steal) {
        true => Yield::Executed,
        false => Yield::Idle,
    }
}

pub(crate) fn set_former_index(index: Option<usize>) {
    FORMER_INDEX.set(index);
}
