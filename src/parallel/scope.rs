//! Spawning any number of forks that borrow.

#![allow(unsafe_code)]

use std::fmt;
use std::marker::PhantomData;
use std::panic::resume_unwind;
use std::ptr::NonNull;
use std::sync::Arc;

use millpond_core::forks::{Fork, ForkCache, Latch};
use millpond_core::scheduler::Scheduler;
use millpond_core::sync::unwind::Payload;
use millpond_core::sync::{CachePadded, Mutex, unwind};
use millpond_core::task::{Frame, InlineFn};
use millpond_core::trace::in_current_span;
use millpond_core::worker::{Worker, join, wait};

use crate::parallel::spawn_buffer::{self, SpawnBuffer};

/// Spawns forks that may borrow whatever outlives `'scope`. See [`Pool::scope`](crate::Pool::scope).
///
/// A fork cannot borrow from the scope's own body, which may return first:
///
/// ```compile_fail,E0373
/// millpond::scope(|s| {
///     let local = 1;
///     s.spawn(|_| println!("{local}"));
/// });
/// ```
///
/// Nor from another fork:
///
/// ```compile_fail,E0373
/// millpond::scope(|s| {
///     s.spawn(|s| {
///         let local = 1;
///         s.spawn(|_| println!("{local}"));
///     });
/// });
/// ```
///
/// The scope cannot escape:
///
/// ```compile_fail
/// let escaped = millpond::scope(|s| s);
/// escaped.spawn(|_| ());
/// ```
///
/// And what a fork captures must be `Send`:
///
/// ```compile_fail,E0277
/// let shared = std::rc::Rc::new(1);
/// millpond::scope(|s| s.spawn(move |_| drop(shared)));
/// ```
pub struct Scope<'scope> {
    pool: Arc<Scheduler>,
    latch: Borrowed<Latch>,
    first_panic: Mutex<Option<Payload>>,
    buffer: CachePadded<SpawnBuffer>,
    /// Invariant, or `'scope` could shrink to let a fork borrow what ends before the scope does.
    invariant: PhantomData<fn(&'scope ()) -> &'scope ()>,
}

/// A shared reference to a local of `Scope::run`, which waits for every fork before it returns.
struct Borrowed<T>(NonNull<T>);

// SAFETY: it stands for a `&T`.
unsafe impl<T: Sync> Send for Borrowed<T> {}
// SAFETY: as for `Send`.
unsafe impl<T: Sync> Sync for Borrowed<T> {}

impl<T> Borrowed<T> {
    #[inline]
    fn get(&self) -> &T {
        // SAFETY: a `Borrowed` is only used by the scope's body and its forks, which the local outlives.
        unsafe { self.0.as_ref() }
    }
}

impl<'scope> Scope<'scope> {
    pub(crate) fn run<R>(pool: &Arc<Scheduler>, body: impl FnOnce(&Self) -> R) -> R {
        let (result, fork_panic) = Latch::with(0, |latch| {
            let scope = Self {
                pool: pool.clone(),
                latch: Borrowed(latch.into()),
                first_panic: Mutex::default(),
                buffer: CachePadded::default(),
                invariant: PhantomData,
            };
            let result = unwind::catch(|| Worker::using(pool, || body(&scope)));
            let guard = unwind::AbortOnUnwind;
            wait::for_latch(pool, latch);
            guard.disarm();
            (result, scope.first_panic.lock().take())
        });
        match (result, fork_panic) {
            (Ok(value), None) => value,
            (Err(payload), other) => {
                pool.user_code().drop_each(other);
                resume_unwind(payload)
            }
            (Ok(value), Some(payload)) => {
                pool.user_code().drop_each([value]);
                resume_unwind(payload)
            }
        }
    }

    /// Runs `f` on the pool before the scope ends. `f` is given the scope, to spawn more.
    #[inline]
    pub fn spawn<F>(&self, f: F)
    where
        F: FnOnce(&Self) + Send + 'scope,
    {
        in_current_span!(f(scope: &Self) => {
            match join::has_few(&self.pool, spawn_buffer::BATCH, || self.buffer.count_direct()) {
                true => self.spawn_directly(f),
                false => self.spawn_buffered(f),
            }
        });
    }

    /// As `spawn`, but the fork never lies in the buffer, so that `wait::run_untaken` finds it.
    pub(crate) fn spawn_findable(&self, f: impl FnOnce(&Self) + Send + 'scope) {
        in_current_span!(f(scope: &Self) => self.spawn_directly(f));
    }

    #[inline(always)]
    fn spawn_directly(&self, f: impl FnOnce(&Self) + Send + 'scope) {
        join::spawn(&self.pool, self.latch.get(), |cache| self.fork(cache, f));
    }

    #[inline(never)]
    fn spawn_buffered(&self, f: impl FnOnce(&Self) + Send + 'scope) {
        // SAFETY: as in `fork`. The buffer's driver keeps the latch open until this is a fork.
        let spawn = unsafe { InlineFn::borrowing(self.contained(f)) };
        if self.buffer.push(spawn) {
            self.spawn_directly(Self::unbuffer);
        }
    }

    /// The buffer's driver: makes forks of a batch.
    fn unbuffer(&self) {
        let (batch, is_more) = self.buffer.take();
        if is_more {
            self.spawn_directly(Self::unbuffer);
        }
        let latch = self.latch.get();
        for f in batch {
            // SAFETY: as in `fork`.
            join::spawn(&self.pool, latch, |cache| unsafe {
                Fork::of_stored(latch, cache, f)
            });
        }
    }

    /// Makes a fork of `f`, which the caller must give to the pool.
    #[inline(always)]
    pub(crate) fn fork(
        &self,
        cache: Option<&ForkCache>,
        f: impl FnOnce(&Self) + Send + 'scope,
    ) -> Fork {
        // SAFETY: `f` outlives `'scope`, which outlives `Scope::run`, which waits for the latch.
        // Only the body or a fork can hold `&self`, so that wait is not over.
        unsafe { Fork::sharing(self.latch.get(), cache, self.contained(f)) }
    }

    #[inline(always)]
    fn contained<F: FnOnce(&Self) + Send>(&self, f: F) -> impl FnOnce() + Send + use<'scope, F> {
        let scope = Borrowed(self.into());
        move || {
            let scope: &Self = scope.get();
            unwind::catch(|| f(scope)).unwrap_or_else(|payload| scope.keep_panic(payload));
        }
    }

    pub(crate) fn pool(&self) -> &Arc<Scheduler> {
        &self.pool
    }

    pub(crate) fn frame(&self) -> &Frame {
        self.latch.get().frame()
    }

    #[cold]
    fn keep_panic(&self, payload: Payload) {
        let mut first = self.first_panic.lock();
        if first.is_none() {
            *first = Some(payload);
        } else {
            drop(first);
            self.pool.user_code().drop_each([payload]);
        }
    }
}

impl fmt::Debug for Scope<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scope").finish_non_exhaustive()
    }
}
