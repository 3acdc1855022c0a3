//! A value that is read without a lock and replaced whole.

#![allow(unsafe_code)]

use std::sync::atomic::Ordering;

use crossbeam_epoch::{self as epoch, Atomic, Owned};

/// Holds a `T`, published through `crossbeam-epoch`.
///
/// A replaced value is dropped at some later time on any thread, so it must own no user code.
pub(crate) struct Snapshot<T>(Atomic<T>);

impl<T: Send + Sync + 'static> Snapshot<T> {
    pub(crate) fn new(value: T) -> Self {
        Self(Atomic::new(value))
    }

    /// `read` holds up reclamation for the whole process: it must not block or run user code.
    pub(crate) fn read<R>(&self, read: impl FnOnce(&T) -> R) -> R {
        let guard = epoch::pin();
        // Acquire: pairs with the swap in `replace`.
        let current = self.0.load(Ordering::Acquire, &guard);
        // SAFETY: the pointer is never null, and a replaced value outlives every earlier guard.
        read(unsafe { current.deref() })
    }

    pub(crate) fn replace(&self, value: T) {
        let guard = epoch::pin();
        let old = self.0.swap(Owned::new(value), Ordering::AcqRel, &guard);
        // SAFETY: the swap made `old` unreachable to later readers, and gave it to us alone.
        unsafe { guard.defer_destroy(old) };
        guard.flush();
    }
}

impl<T> Drop for Snapshot<T> {
    fn drop(&mut self) {
        let current = std::mem::take(&mut self.0);
        // SAFETY: the pointer is never null, and `&mut self` rules out readers.
        drop(unsafe { current.into_owned() });
    }
}
