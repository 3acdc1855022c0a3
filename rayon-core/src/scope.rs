//! Any number of jobs that borrow.

#![allow(unsafe_code)]

use std::sync::Arc;
use std::{fmt, ptr};

use crossbeam_deque::Injector;
use millpond_core::global::with_current_pool;
use millpond_core::scheduler::Scheduler;
use millpond_core::spawn;
use millpond_core::worker::join::install;

use crate::broadcast::BroadcastContext;
use crate::callers::note_broadcast;
use crate::spawn::take_oldest;

/// Spawns jobs that may borrow whatever outlives `'scope`. See [`scope`](fn@scope).
#[repr(transparent)]
pub struct Scope<'scope>(spawn::Scope<'scope>);

/// As [`Scope`], for jobs that begin in the order in which they were spawned.
#[repr(transparent)]
pub struct ScopeFifo<'scope>(spawn::Scope<'scope, Jobs<'scope>>);

type Jobs<'scope> = Injector<Box<dyn FnOnce(&ScopeFifo<'scope>) + Send + 'scope>>;

/// Runs `op` on the current pool, and waits for every job that is spawned into its [`Scope`].
///
/// ```
/// let mut rows = [[1, 2], [3, 4]];
/// rayon_core::scope(|s| rows.iter_mut().for_each(|row| s.spawn(|_| row.reverse())));
/// assert_eq!(rows, [[2, 1], [4, 3]]);
/// ```
///
/// # Panics
///
/// If `op` or a job panics, the other jobs still run, and then one panic resumes here.
pub fn scope<'scope, OP, R>(op: OP) -> R
where
    OP: FnOnce(&Scope<'scope>) -> R + Send,
    R: Send,
{
    with_current_pool(|pool| install(pool, || Scope::run(pool, op)))
}

/// As [`scope`](fn@scope), but `op` runs on the caller, and so need not be `Send`.
pub fn in_place_scope<'scope, OP, R>(op: OP) -> R
where
    OP: FnOnce(&Scope<'scope>) -> R,
{
    with_current_pool(|pool| Scope::run(pool, op))
}

/// As [`scope`](fn@scope), with a [`ScopeFifo`].
pub fn scope_fifo<'scope, OP, R>(op: OP) -> R
where
    OP: FnOnce(&ScopeFifo<'scope>) -> R + Send,
    R: Send,
{
    with_current_pool(|pool| install(pool, || ScopeFifo::run(pool, op)))
}

/// As [`scope_fifo`](fn@scope_fifo), but `op` runs on the caller, and so need not be `Send`.
pub fn in_place_scope_fifo<'scope, OP, R>(op: OP) -> R
where
    OP: FnOnce(&ScopeFifo<'scope>) -> R,
{
    with_current_pool(|pool| ScopeFifo::run(pool, op))
}

impl<'scope> Scope<'scope> {
    pub(crate) fn run<R>(pool: &Arc<Scheduler>, op: impl FnOnce(&Self) -> R) -> R {
        spawn::Scope::run(pool, (), |scope| op(Self::of(scope)))
    }

    #[inline(always)]
    fn of<'a>(scope: &'a spawn::Scope<'scope>) -> &'a Self {
        // SAFETY: `Self` is a transparent wrapper.
        unsafe { &*ptr::from_ref(scope).cast() }
    }

    /// Runs `body` before the scope ends. It is given the scope, to spawn more.
    #[inline]
    pub fn spawn<BODY>(&self, body: BODY)
    where
        BODY: FnOnce(&Scope<'scope>) + Send + 'scope,
    {
        self.0.spawn(|scope| body(Self::of(scope)));
    }

    /// Runs `body` on each worker before the scope ends. See [`broadcast`](fn@crate::broadcast).
    pub fn spawn_broadcast<BODY>(&self, body: BODY)
    where
        BODY: Fn(&Scope<'scope>, BroadcastContext<'_>) + Send + Sync + 'scope,
    {
        note_broadcast();
        self.0.broadcast(move |scope, index, count| {
            body(Self::of(scope), BroadcastContext::new(index, count));
        });
    }
}

impl fmt::Debug for Scope<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scope").finish_non_exhaustive()
    }
}

impl<'scope> ScopeFifo<'scope> {
    pub(crate) fn run<R>(pool: &Arc<Scheduler>, op: impl FnOnce(&Self) -> R) -> R {
        spawn::Scope::run(pool, Jobs::new(), |scope| op(Self::of(scope)))
    }

    #[inline(always)]
    fn of<'a>(scope: &'a spawn::Scope<'scope, Jobs<'scope>>) -> &'a Self {
        // SAFETY: `Self` is a transparent wrapper.
        unsafe { &*ptr::from_ref(scope).cast() }
    }

    /// As [`Scope::spawn`], but `body` begins after the jobs that were spawned before it.
    pub fn spawn_fifo<BODY>(&self, body: BODY)
    where
        BODY: FnOnce(&ScopeFifo<'scope>) + Send + 'scope,
    {
        self.0.shared().push(Box::new(body));
        (self.0).spawn(|scope| take_oldest(scope.shared())(Self::of(scope)));
    }

    /// Runs `body` on each worker before the scope ends. See [`broadcast`](fn@crate::broadcast).
    pub fn spawn_broadcast<BODY>(&self, body: BODY)
    where
        BODY: Fn(&ScopeFifo<'scope>, BroadcastContext<'_>) + Send + Sync + 'scope,
    {
        note_broadcast();
        self.0.broadcast(move |scope, index, count| {
            body(Self::of(scope), BroadcastContext::new(index, count));
        });
    }
}

impl fmt::Debug for ScopeFifo<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ScopeFifo").finish_non_exhaustive()
    }
}
