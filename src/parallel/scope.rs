//! Spawning any number of forks that borrow.

#![allow(unsafe_code)]

use std::sync::Arc;
use std::{fmt, ptr};

use millpond_core::scheduler::Scheduler;
use millpond_core::spawn;
use millpond_core::worker::Worker;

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
#[repr(transparent)]
pub struct Scope<'scope>(spawn::Scope<'scope>);

impl<'scope> Scope<'scope> {
    pub(crate) fn run<R>(pool: &Arc<Scheduler>, body: impl FnOnce(&Self) -> R) -> R {
        spawn::Scope::run(pool, (), |it| Worker::using(pool, || body(Self::of(it))))
    }

    #[inline(always)]
    fn of<'a>(scope: &'a spawn::Scope<'scope>) -> &'a Self {
        // SAFETY: `Self` is a transparent wrapper.
        unsafe { &*ptr::from_ref(scope).cast() }
    }

    pub(crate) fn core(&self) -> &spawn::Scope<'scope> {
        &self.0
    }

    /// Runs `f` on the pool before the scope ends. `f` is given the scope, to spawn more.
    #[inline]
    pub fn spawn<F>(&self, f: F)
    where
        F: FnOnce(&Self) + Send + 'scope,
    {
        self.0.spawn(|scope| f(Self::of(scope)));
    }
}

impl fmt::Debug for Scope<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scope").finish_non_exhaustive()
    }
}
