//! `install`, `join` and `scope`, on a given pool or on the current one.

use std::sync::Arc;

use millpond_core::worker::{Worker, join};

use crate::parallel::scope::Scope;
use crate::pool::Pool;
use millpond_core::global::with_current_pool;

impl Pool {
    /// Runs `f` on one of the pool's workers and waits for it. Inside `f`, the free functions
    /// [`join`](fn@join) and [`scope`] use this pool.
    ///
    /// `f` is a *fork*: it may borrow, takes no place in the queue, and is never rejected. If the
    /// pool can get no thread, or is shut down and has finished its tasks, it runs on the caller.
    ///
    /// # Panics
    ///
    /// A panic of `f` resumes here.
    pub fn install<F, R>(&self, f: F) -> R
    where
        F: FnOnce() -> R + Send,
        R: Send,
    {
        join::install(self.scheduler(), f)
    }

    /// Runs `a` and `b` on this pool, in parallel if a worker is to be had. See [`join`](fn@join).
    ///
    /// # Panics
    ///
    /// As for [`join`](fn@join).
    #[inline]
    pub fn join<A, B, RA, RB>(&self, a: A, b: B) -> (RA, RB)
    where
        A: FnOnce() -> RA + Send,
        B: FnOnce() -> RB + Send,
        RA: Send,
        RB: Send,
    {
        Worker::with_current_at_home(|worker| match worker {
            Some(worker) if Arc::ptr_eq(worker.pool(), self.scheduler()) => {
                join::join_on(worker, a, b)
            }
            _ => join::join(self.scheduler(), a, b),
        })
    }

    /// Runs `body` on the caller, and then waits for every fork spawned into its [`Scope`]. Inside
    /// `body`, the free functions use this pool.
    ///
    /// # Panics
    ///
    /// If `body` or a fork panics, the other forks still run, and then one panic resumes here.
    ///
    /// # Examples
    ///
    /// ```
    /// let pool = millpond::Pool::builder().build()?;
    /// let mut rows = vec![[1, 2], [3, 4]];
    /// pool.scope(|s| {
    ///     for row in &mut rows {
    ///         s.spawn(|_| row.reverse());
    ///     }
    /// });
    /// assert_eq!(rows, [[2, 1], [4, 3]]);
    /// # Ok::<(), millpond::ConfigError>(())
    /// ```
    pub fn scope<'scope, F, R>(&self, body: F) -> R
    where
        F: FnOnce(&Scope<'scope>) -> R,
    {
        Scope::run(self.scheduler(), body)
    }
}

/// Runs `a` and `b`, in parallel if a worker is to be had, and returns both results. They may
/// borrow. One must not wait for the other, since they may run one after the other.
///
/// It uses the current worker's pool. Elsewhere it uses a global pool, which starts on first use
/// and takes its settings from the valid `MILLPOND_` variables; see [`Pool::env_warnings`].
/// [`Pool::set_global`] chooses another.
///
/// # Panics
///
/// If either panics, the other still runs, and then the panic resumes here; `a`'s if both do.
///
/// # Examples
///
/// ```
/// fn sum(values: &[u64]) -> u64 {
///     if values.len() < 1000 {
///         return values.iter().sum();
///     }
///     let (left, right) = values.split_at(values.len() / 2);
///     let (left, right) = millpond::join(|| sum(left), || sum(right));
///     left + right
/// }
/// assert_eq!(sum(&[2; 100_000]), 200_000);
/// ```
///
/// The two cannot share what is not thread-safe:
///
/// ```compile_fail,E0277
/// let count = std::cell::Cell::new(0);
/// millpond::join(|| count.set(1), || count.set(2));
/// ```
///
/// Nor return it:
///
/// ```compile_fail,E0277
/// millpond::join(|| (), || std::rc::Rc::new(1));
/// ```
#[inline]
pub fn join<A, B, RA, RB>(a: A, b: B) -> (RA, RB)
where
    A: FnOnce() -> RA + Send,
    B: FnOnce() -> RB + Send,
    RA: Send,
    RB: Send,
{
    #[cold]
    #[inline(never)]
    fn from_outside<RA: Send, RB: Send>(
        a: impl FnOnce() -> RA + Send,
        b: impl FnOnce() -> RB + Send,
    ) -> (RA, RB) {
        with_current_pool(|pool| join::join(pool, a, b))
    }
    Worker::with_current_at_home(|worker| match worker {
        Some(worker) => join::join_on(worker, a, b),
        None => from_outside(a, b),
    })
}

/// [`Pool::scope`] on the pool that [`join`](fn@join) would use.
///
/// # Panics
///
/// As for [`Pool::scope`].
pub fn scope<'scope, F, R>(body: F) -> R
where
    F: FnOnce(&Scope<'scope>) -> R,
{
    with_current_pool(|pool| Scope::run(pool, body))
}
