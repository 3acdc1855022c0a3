//! Parallel loops over slices, ranges and vectors.

pub(crate) mod backlog;
mod body;
mod call;
mod collect;
mod failure;
mod history;
mod job;
mod pace;
pub(crate) mod piece;
mod range;
mod reduce;
mod rounds;
mod steps;
mod totals;

use std::convert::{Infallible, identity};
use std::sync::Arc;

use millpond_core::global::with_current_pool;
use millpond_core::scheduler::Scheduler;
use millpond_core::worker::Worker;

use self::body::{Fold, TryFold};
use self::reduce::{Nodes, Reduce};
use crate::parallel::split::Split;
use crate::pool::Pool;

/// The whole input, as a part. A part survives panicking destructors, which a `Vec` does not.
#[inline]
fn whole<S: Split>(input: S) -> S::Part {
    input.split_into(0).1
}

#[inline]
fn fold_on<S: Split, A: Send>(
    pool: &Arc<Scheduler>,
    input: S,
    init: impl Fn() -> A + Sync,
    step: impl Fn(A, S::Item) -> A + Sync,
    merge: impl Fn(A, A) -> A + Sync,
) -> A {
    let init = &*pool.user_code().guard(init);
    let step = &*pool.user_code().guard(step);
    let merge = &*pool.user_code().guard(merge);
    let body = Fold { init, step, merge };
    call::run(pool, (whole(input), &body), init, |Ok(total)| total)
}

#[inline]
fn try_fold_on<S: Split, A: Send, E: Send>(
    pool: &Arc<Scheduler>,
    input: S,
    init: impl Fn() -> A + Sync,
    step: impl Fn(A, S::Item) -> Result<A, E> + Sync,
    merge: impl Fn(A, A) -> A + Sync,
) -> Result<A, E> {
    let init = &*pool.user_code().guard(init);
    let step = &*pool.user_code().guard(step);
    let merge = &*pool.user_code().guard(merge);
    let body = TryFold(Fold { init, step, merge });
    call::run(pool, (whole(input), &body), init, identity)
}

#[inline]
fn map_vec_on<S: Split, R: Send>(
    pool: &Arc<Scheduler>,
    input: S,
    f: impl Fn(S::Item) -> R + Sync,
) -> Vec<R> {
    let f = move |item| Ok::<_, Infallible>(f(item));
    let Ok(results) = collect::try_map_vec(pool, whole(input), f);
    results
}

#[inline]
fn reduce_on<S: Split, A: Send>(
    pool: &Arc<Scheduler>,
    input: S,
    f: impl Fn(S::Item) -> A + Sync,
    merge: impl Fn(A, A) -> A + Sync,
) -> Option<A> {
    let f = &*pool.user_code().guard(f);
    let merge = &*pool.user_code().guard(merge);
    let body = Reduce { f, merge };
    let Ok(nodes) = call::run(pool, (whole(input), &body), || Nodes::new(0), identity);
    Worker::using(pool, || nodes.into_value(merge))
}

impl Pool {
    /// Calls `f` on each item of `input`, in parallel, and returns when all are done.
    ///
    /// The input is a range, a slice, a vector, or [anything else](Split) that can be split. `f`
    /// may borrow. There is no chunk size to choose: cheap items are batched, and slow ones spread.
    /// A loop adds a microsecond or two to a plain one. A short one that a worker repeats adds about
    /// 200 ns, or 30 ns if no other worker is idle.
    ///
    /// A caller from outside the pool works too, in the place of an idle worker, so `max_size`
    /// still bounds the threads at work. It only waits if it has less stack than a worker, or the
    /// pool has a `stack_size`, a `thread_factory` or a thread hook.
    ///
    /// The work is never rejected, and takes turns with the pool's tasks and with other callers.
    /// Only a worker that is itself the caller, in a task or in an item, stays to the end.
    ///
    /// Items run in *steps*, and slow neighbours in one step cannot spread. A step starts as one
    /// item. While items take under about 100 ns, it grows by one for every 8,000 that the closure
    /// is given, in this call and earlier ones. In a repeated short loop it is at least four.
    ///
    /// ```
    /// # let pool = millpond::Pool::builder().build()?;
    /// let mut prices = vec![100, 250, 80];
    /// pool.for_each(&mut prices, |price| *price += *price / 10);
    /// assert_eq!(prices, [110, 275, 88]);
    /// # Ok::<(), millpond::ConfigError>(())
    /// ```
    ///
    /// # Panics
    ///
    /// If `f` panics, the items not yet begun are dropped, and the panic resumes here.
    pub fn for_each<S: Split>(&self, input: S, f: impl Fn(S::Item) + Sync) {
        self.fold(input, || (), move |(), item| f(item), |(), ()| ());
    }

    /// As [`for_each`](Self::for_each), but stops at an error.
    ///
    /// ```
    /// # let pool = millpond::Pool::builder().build()?;
    /// let check = |n: u32| if n % 700 == 0 { Err(n) } else { Ok(()) };
    /// assert_eq!(pool.try_for_each(1..10_000, check), Err(700));
    /// # Ok::<(), millpond::ConfigError>(())
    /// ```
    ///
    /// # Errors
    ///
    /// The error of the earliest item that fails, as a plain loop would give. Every item before
    /// that one has run, and some after it may have. The threads stay near the front of the input,
    /// so it may be as long as `0..u64::MAX`.
    ///
    /// # Panics
    ///
    /// As for [`for_each`](Self::for_each).
    pub fn try_for_each<S: Split, E: Send>(
        &self,
        input: S,
        f: impl Fn(S::Item) -> Result<(), E> + Sync,
    ) -> Result<(), E> {
        self.try_fold(input, || (), move |(), item| f(item), |(), ()| ())
    }

    /// As [`for_each`](Self::for_each), and collects the results in the input's order.
    ///
    /// ```
    /// # let pool = millpond::Pool::builder().build()?;
    /// assert_eq!(pool.map_vec(&["mill", "po", "nd"], |word| word.len()), [4, 2, 2]);
    /// # Ok::<(), millpond::ConfigError>(())
    /// ```
    ///
    /// # Panics
    ///
    /// As for [`for_each`](Self::for_each).
    pub fn map_vec<S: Split, R: Send>(&self, input: S, f: impl Fn(S::Item) -> R + Sync) -> Vec<R> {
        map_vec_on(self.scheduler(), input, f)
    }

    /// As [`map_vec`](Self::map_vec), but stops at an error. Like that, it first reserves a vector
    /// for all the results.
    ///
    /// ```
    /// # let pool = millpond::Pool::builder().build()?;
    /// assert_eq!(pool.try_map_vec(["1", "2"], str::parse::<u8>), Ok(vec![1, 2]));
    /// assert!(pool.try_map_vec(["1", "two"], str::parse::<u8>).is_err());
    /// # Ok::<(), millpond::ConfigError>(())
    /// ```
    ///
    /// # Errors
    ///
    /// The error of the earliest item that fails. The results made so far are dropped.
    ///
    /// # Panics
    ///
    /// As for [`for_each`](Self::for_each).
    pub fn try_map_vec<S: Split, R: Send, E: Send>(
        &self,
        input: S,
        f: impl Fn(S::Item) -> Result<R, E> + Sync,
    ) -> Result<Vec<R>, E> {
        collect::try_map_vec(self.scheduler(), whole(input), f)
    }

    /// Combines the items into one value, in parallel.
    ///
    /// Each thread starts from `init()` and adds a run of neighbouring items with `step`.
    /// `merge` combines each run's value with that of the run after it, so it must be associative
    /// but need not commute. At most a few values exist for each thread. An empty input gives
    /// `init()`. `step` moves the value, so keep a large one in a `Vec` or a `Box`.
    ///
    /// Where the runs begin varies from call to call, and so can the last digits of a sum of floats.
    /// Use [`reduce`](Self::reduce) for those.
    ///
    /// ```
    /// # let pool = millpond::Pool::builder().build()?;
    /// let total = pool.fold(1..=100_u64, || 0, |sum, n| sum + n * n, |a, b| a + b);
    /// assert_eq!(total, 338_350);
    /// # Ok::<(), millpond::ConfigError>(())
    /// ```
    ///
    /// # Panics
    ///
    /// As for [`for_each`](Self::for_each).
    pub fn fold<S: Split, A: Send>(
        &self,
        input: S,
        init: impl Fn() -> A + Sync,
        step: impl Fn(A, S::Item) -> A + Sync,
        merge: impl Fn(A, A) -> A + Sync,
    ) -> A {
        fold_on(self.scheduler(), input, init, step, merge)
    }

    /// As [`fold`](Self::fold), but stops at an error.
    ///
    /// ```
    /// # let pool = millpond::Pool::builder().build()?;
    /// let add = |sum: u32, text: &str| text.parse().map(|n: u32| sum + n);
    /// assert_eq!(pool.try_fold(["20", "22"], || 0, add, |a, b| a + b), Ok(42));
    /// assert!(pool.try_fold(["20", "?"], || 0, add, |a, b| a + b).is_err());
    /// # Ok::<(), millpond::ConfigError>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As for [`try_for_each`](Self::try_for_each). `step` sees only the value of its own run, so
    /// whether it fails should depend on the item alone.
    ///
    /// # Panics
    ///
    /// As for [`for_each`](Self::for_each).
    pub fn try_fold<S: Split, A: Send, E: Send>(
        &self,
        input: S,
        init: impl Fn() -> A + Sync,
        step: impl Fn(A, S::Item) -> Result<A, E> + Sync,
        merge: impl Fn(A, A) -> A + Sync,
    ) -> Result<A, E> {
        try_fold_on(self.scheduler(), input, init, step, merge)
    }

    /// Turns each item into a value with `f`, and merges the values into one. An empty input gives
    /// `None`.
    ///
    /// Neighbours are merged in pairs, then pairs of pairs, and so on, and what is left over from left
    /// to right. Seven values merge as `(((0 1)(2 3))(4 5)) 6`. That order depends only on the input's
    /// length, so a sum of floats has the same bits on every run and on any pool. It also loses less
    /// to rounding than a sum from left to right. Each thread holds up to two values for each
    /// doubling of the length, so prefer [`fold`](Self::fold) for large ones.
    ///
    /// ```
    /// # let pool = millpond::Pool::builder().build()?;
    /// let sum = || pool.reduce(1..100_000, |n| 1.0 / f64::from(n), |a, b| a + b);
    /// assert_eq!(sum(), sum());
    /// # Ok::<(), millpond::ConfigError>(())
    /// ```
    ///
    /// # Panics
    ///
    /// As for [`for_each`](Self::for_each).
    pub fn reduce<S: Split, A: Send>(
        &self,
        input: S,
        f: impl Fn(S::Item) -> A + Sync,
        merge: impl Fn(A, A) -> A + Sync,
    ) -> Option<A> {
        reduce_on(self.scheduler(), input, f, merge)
    }
}

/// [`Pool::for_each`] on the pool that [`join`](crate::join) would use.
pub fn for_each<S: Split>(input: S, f: impl Fn(S::Item) + Sync) {
    fold(input, || (), move |(), item| f(item), |(), ()| ());
}

/// [`Pool::try_for_each`] on the pool that [`join`](crate::join) would use.
///
/// # Errors
///
/// The error of the earliest item that fails.
pub fn try_for_each<S: Split, E: Send>(
    input: S,
    f: impl Fn(S::Item) -> Result<(), E> + Sync,
) -> Result<(), E> {
    try_fold(input, || (), move |(), item| f(item), |(), ()| ())
}

/// [`Pool::map_vec`] on the pool that [`join`](crate::join) would use.
pub fn map_vec<S: Split, R: Send>(input: S, f: impl Fn(S::Item) -> R + Sync) -> Vec<R> {
    with_current_pool(|pool| map_vec_on(pool, input, f))
}

/// [`Pool::fold`] on the pool that [`join`](crate::join) would use.
pub fn fold<S: Split, A: Send>(
    input: S,
    init: impl Fn() -> A + Sync,
    step: impl Fn(A, S::Item) -> A + Sync,
    merge: impl Fn(A, A) -> A + Sync,
) -> A {
    with_current_pool(|pool| fold_on(pool, input, init, step, merge))
}

/// [`Pool::try_map_vec`] on the pool that [`join`](crate::join) would use.
///
/// # Errors
///
/// The error of the earliest item that fails.
pub fn try_map_vec<S: Split, R: Send, E: Send>(
    input: S,
    f: impl Fn(S::Item) -> Result<R, E> + Sync,
) -> Result<Vec<R>, E> {
    with_current_pool(|pool| collect::try_map_vec(pool, whole(input), f))
}

/// [`Pool::try_fold`] on the pool that [`join`](crate::join) would use.
///
/// # Errors
///
/// The error of the earliest item that fails.
pub fn try_fold<S: Split, A: Send, E: Send>(
    input: S,
    init: impl Fn() -> A + Sync,
    step: impl Fn(A, S::Item) -> Result<A, E> + Sync,
    merge: impl Fn(A, A) -> A + Sync,
) -> Result<A, E> {
    with_current_pool(|pool| try_fold_on(pool, input, init, step, merge))
}

/// [`Pool::reduce`] on the pool that [`join`](crate::join) would use.
pub fn reduce<S: Split, A: Send>(
    input: S,
    f: impl Fn(S::Item) -> A + Sync,
    merge: impl Fn(A, A) -> A + Sync,
) -> Option<A> {
    with_current_pool(|pool| reduce_on(pool, input, f, merge))
}
