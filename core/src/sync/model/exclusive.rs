//! Memory that one thread may use at a time.

#![allow(unsafe_code)]

use std::ops::{Deref, DerefMut};

use super::{Either, check};

pub struct Mutex<T>(Either<loom::sync::Mutex<T>, shuttle::sync::Mutex<T>>);

pub struct MutexGuard<'a, T>(
    Either<loom::sync::MutexGuard<'a, T>, shuttle::sync::MutexGuard<'a, T>>,
);

impl<T> Mutex<T> {
    pub fn new(value: T) -> Self {
        Self(Either::new(
            value,
            loom::sync::Mutex::new,
            shuttle::sync::Mutex::new,
        ))
    }

    pub fn into_inner(self) -> T {
        either!(self.0, mutex => mutex.into_inner().unwrap())
    }

    pub fn lock(&self) -> MutexGuard<'_, T> {
        MutexGuard(match &self.0 {
            Either::Loom(mutex) => Either::Loom(mutex.lock().unwrap()),
            Either::Shuttle(mutex) => Either::Shuttle(mutex.lock().unwrap()),
        })
    }
}

impl<T: Default> Default for Mutex<T> {
    fn default() -> Self {
        Self::new(T::default())
    }
}

impl<T> Deref for MutexGuard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        either!(&self.0, guard => guard)
    }
}

impl<T> DerefMut for MutexGuard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        either!(&mut self.0, guard => guard)
    }
}

/// Loom fails the model if two accesses are not ordered.
pub struct UnsafeCell<T> {
    value: std::cell::UnsafeCell<T>,
    accesses: Option<loom::cell::UnsafeCell<()>>,
}

impl<T> UnsafeCell<T> {
    pub fn new(value: T) -> Self {
        Self {
            value: value.into(),
            accesses: check::is_loom().then(|| loom::cell::UnsafeCell::new(())),
        }
    }

    pub fn with_mut<R>(&self, access: impl FnOnce(*mut T) -> R) -> R {
        let _open = self.accesses.as_ref().map(|cell| cell.get_mut());
        access(self.value.get())
    }
}

/// A field that gives away a use of its owner after the drop, at least until the memory is reused.
pub(super) struct Tripwire(u64);

impl Tripwire {
    const ALIVE: u64 = 0xa11e_a11e_a11e_a11e;

    pub(super) fn new() -> Self {
        Self(Self::ALIVE)
    }

    /// Runs `step`, at whose start other threads may take turns.
    pub(super) fn across<R>(&self, step: impl FnOnce() -> R) -> R {
        // Through a pointer of unknown origin, or the compiler would assume that nothing changed.
        let mark = std::hint::black_box(&raw const self.0);
        let test = || {
            // SAFETY: it came from a reference. If that dangles, the model has failed already.
            let mark = unsafe { mark.read_volatile() };
            assert!(mark == Self::ALIVE, "use after drop");
        };
        test();
        let result = step();
        test();
        result
    }
}

impl Drop for Tripwire {
    fn drop(&mut self) {
        // SAFETY: it comes from a reference.
        unsafe { (&raw mut self.0).write_volatile(0) };
    }
}
