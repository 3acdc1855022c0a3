//! Spawning any number of forks that borrow.

#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::panic::resume_unwind;
use std::ptr::NonNull;
use std::sync::Arc;

use super::buffer::{self, SpawnBuffer};
use crate::forks::{Fork, ForkCache, Latch};
use crate::scheduler::{Scheduler, growth, mail};
use crate::sync::unwind::Payload;
use crate::sync::{CachePadded, Mutex, unwind};
use crate::task::{Frame, InlineFn};
use crate::trace::in_current_span;
use crate::worker::{join, wait};

/// Spawns forks that may borrow whatever outlives `'scope`. `X` is whatever else they share.
pub struct Scope<'scope, X = ()> {
    shared: X,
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

impl<'scope, X: Sync + 'scope> Scope<'scope, X> {
    /// Calls `body`, and waits for the forks. One panic of either resumes here.
    pub fn run<R>(pool: &Arc<Scheduler>, shared: X, body: impl FnOnce(&Self) -> R) -> R {
        let run = |latch: &Latch| {
            let scope = Self {
                shared,
                pool: pool.clone(),
                latch: Borrowed(latch.into()),
                first_panic: Mutex::default(),
                buffer: CachePadded::default(),
                invariant: PhantomData,
            };
            let result = unwind::catch(|| body(&scope));
            let guard = unwind::AbortOnUnwind;
            wait::for_latch(pool, latch);
            guard.disarm();
            (result, scope.first_panic.lock().take())
        };
        let (result, fork_panic) = wait::on_caller_if_ending(pool, || Latch::with_owner(run));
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
            match join::has_few(&self.pool, buffer::BATCH, || self.buffer.count_direct()) {
                true => self.spawn_directly(f),
                false => self.spawn_buffered(f),
            }
        });
    }

    /// As `spawn`, but the fork never lies in the buffer, so that `wait::run_untaken` finds it.
    pub fn spawn_findable(&self, f: impl FnOnce(&Self) + Send + 'scope) {
        in_current_span!(f(scope: &Self) => self.spawn_directly(f));
    }

    #[inline(always)]
    fn spawn_directly(&self, f: impl FnOnce(&Self) + Send + 'scope) {
        self.hand_over(|cache| self.fork(cache, f));
    }

    #[inline(always)]
    fn hand_over(&self, make: impl FnOnce(Option<&ForkCache>) -> Fork) {
        if !join::spawn(&self.pool, self.latch.get(), make) {
            self.latch.get().unpark_owner();
        }
    }

    /// Has each worker call `f` with its index and the number of indexes.
    pub fn broadcast(&self, f: impl Fn(&Self, usize, usize) + Send + Sync + 'scope) {
        self.broadcast_to(self.pool.index_count(), f);
    }

    /// As `broadcast`, for a caller that has asked the pool for the `count`.
    pub fn broadcast_to(
        &self,
        count: usize,
        f: impl Fn(&Self, usize, usize) + Send + Sync + 'scope,
    ) {
        let f = Arc::new(f);
        let make = move |index| {
            let f = f.clone();
            let f = move |scope: &Self| f(scope, index, count);
            in_current_span!(f(scope: &Self) => self.fork(None, f))
        };
        if !mail::broadcast(&self.pool, count, make) {
            self.latch.get().unpark_owner();
        }
    }

    #[inline(never)]
    fn spawn_buffered(&self, f: impl FnOnce(&Self) + Send + 'scope) {
        // SAFETY: as in `fork`. The buffer's driver keeps the latch open until this is a fork.
        let spawn = unsafe { InlineFn::borrowing(self.contained(f)) };
        (self.buffer).push(spawn, || self.spawn_directly(Self::unbuffer));
    }

    /// The buffer's driver: makes forks of a batch.
    fn unbuffer(&self) {
        let batch = self
            .buffer
            .take(|| match join::are_forks_waiting(&self.pool) {
                // Behind them, so that a large scope takes turns with other callers.
                true => _ = growth::push_fork(&self.pool, self.fork(None, Self::unbuffer)),
                false => self.spawn_directly(Self::unbuffer),
            });
        let latch = self.latch.get();
        for f in batch {
            // SAFETY: as in `fork`.
            self.hand_over(|cache| unsafe { Fork::of_stored(latch, cache, f) });
        }
    }

    /// Makes a fork of `f`, which the caller must give to the pool.
    #[inline(always)]
    pub fn fork(&self, cache: Option<&ForkCache>, f: impl FnOnce(&Self) + Send + 'scope) -> Fork {
        // SAFETY: `f` outlives `'scope`, which outlives `Scope::run`, which waits for the latch.
        // Only the body or a fork can hold `&self`, so that wait is not over.
        unsafe { Fork::sharing(self.latch.get(), cache, self.contained(f)) }
    }

    #[inline(always)]
    fn contained<F: FnOnce(&Self) + Send>(&self, f: F) -> impl FnOnce() + Send + use<'scope, F, X> {
        let scope = Borrowed(self.into());
        move || {
            let scope: &Self = scope.get();
            unwind::catch(|| f(scope)).unwrap_or_else(|payload| scope.keep_panic(payload));
        }
    }

    pub fn shared(&self) -> &X {
        &self.shared
    }

    pub fn pool(&self) -> &Arc<Scheduler> {
        &self.pool
    }

    pub fn frame(&self) -> &Frame {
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
