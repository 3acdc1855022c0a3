//! Parallel loops over slices, ranges and vectors.

mod collect;
mod job;
mod ranges;

use std::convert::Infallible;
use std::sync::Arc;

use millpond_core::scheduler::Scheduler;

use crate::parallel::split::Split;
use crate::pool::Pool;
use millpond_core::global::with_current_pool;

/// The whole input, as a part. A part survives panicking destructors, which a `Vec` does not.
fn whole<S: Split>(input: S) -> S::Part {
    input.split_into(0).1
}

fn try_for_each_on<S: Split, E: Send>(
    pool: &Arc<Scheduler>,
    input: S,
    f: impl Fn(S::Item) -> Result<(), E> + Sync,
) -> Result<(), E> {
    let f = &*pool.user_code().guard(f);
    let step = |_, part: S::Part| {
        let mut items = part.into_items();
        let outcome = items.try_for_each(f);
        if outcome.is_err() {
            // A panic of a skipped item's destructor would leak the error on its way out.
            pool.user_code().drop_each([items]);
        }
        outcome
    };
    job::run(pool, whole(input), step, |(), ()| ()).map(drop)
}

fn fold_on<S: Split, A: Send>(
    pool: &Arc<Scheduler>,
    input: S,
    init: impl Fn() -> A + Sync,
    step: impl Fn(A, S::Item) -> A + Sync,
    merge: impl Fn(A, A) -> A,
) -> A {
    let init = &*pool.user_code().guard(init);
    let step = &*pool.user_code().guard(step);
    let merge = &*pool.user_code().guard(merge);
    let step = |so_far: Option<A>, part: S::Part| {
        let so_far = so_far.unwrap_or_else(init);
        Ok::<_, Infallible>(part.into_items().fold(so_far, step))
    };
    let Ok(total) = job::run(pool, whole(input), step, merge);
    total.unwrap_or_else(init)
}

impl Pool {
    /// Calls `f` on each item of `input`, in parallel, and returns when all are done.
    ///
    /// The input is a range, a slice, a vector, or [anything else](Split) that can be split. `f`
    /// may borrow. There is no chunk size to choose: a short loop costs about what a plain one does,
    /// and slow items spread.
    ///
    /// A caller from outside the pool works too, in the place of an idle worker, so `max_size`
    /// still bounds the threads at work. It only waits if it has less stack than a worker, or the
    /// pool has a `stack_size`, a `thread_factory` or a thread hook.
    ///
    /// The work is never rejected, and takes turns with the
    /// pool's queued tasks. One step is not interrupted, even if its items turn out slow. It is
    /// sized from the items before it: a single slow item, up to a few hundred cheap ones, or a few
    /// thousand that take under a nanosecond each.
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
    /// that one has run, and some after it may have.
    ///
    /// # Panics
    ///
    /// As for [`for_each`](Self::for_each).
    pub fn try_for_each<S: Split, E: Send>(
        &self,
        input: S,
        f: impl Fn(S::Item) -> Result<(), E> + Sync,
    ) -> Result<(), E> {
        try_for_each_on(self.scheduler(), input, f)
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
        collect::map_vec(self.scheduler(), whole(input), f)
    }

    /// Combines the items into one value, in parallel.
    ///
    /// Each thread starts from `init()` and adds a run of neighbouring items with `step`. The
    /// caller then combines those values with `merge`, left to right, so `merge` must be
    /// associative but need not commute. An empty input gives `init()`. Where the runs begin varies
    /// from call to call, and so can the last digits of a sum of floats.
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
    with_current_pool(|pool| try_for_each_on(pool, input, f))
}

/// [`Pool::map_vec`] on the pool that [`join`](crate::join) would use.
pub fn map_vec<S: Split, R: Send>(input: S, f: impl Fn(S::Item) -> R + Sync) -> Vec<R> {
    with_current_pool(|pool| collect::map_vec(pool, whole(input), f))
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
