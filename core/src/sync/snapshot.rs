//! A value that is read without a lock and replaced whole.

#![allow(unsafe_code)]

use std::sync::LazyLock;
use std::sync::atomic::Ordering;

use crossbeam_epoch::{Atomic, Collector, Guard, LocalHandle, Owned};

/// Pins a collector that only snapshots use. The process-wide one runs any crate's destructors.
fn pin() -> Guard {
    static COLLECTOR: LazyLock<Collector> = LazyLock::new(Collector::new);
    std::thread_local!(static HANDLE: LocalHandle = COLLECTOR.register());
    (HANDLE.try_with(LocalHandle::pin)).unwrap_or_else(|_| COLLECTOR.register().pin())
}

/// Holds a `T`, published through `crossbeam-epoch`.
///
/// A replaced value is dropped at some later time on any thread, so it must own no user code.
pub struct Snapshot<T>(Atomic<T>);

impl<T: Send + Sync + 'static> Snapshot<T> {
    pub fn new(value: T) -> Self {
        Self(Atomic::new(value))
    }

    /// No replaced snapshot is freed while `read` runs.
    pub fn read<R>(&self, read: impl FnOnce(&T) -> R) -> R {
        let guard = pin();
        // Acquire: pairs with `update`.
        let current = self.0.load(Ordering::Acquire, &guard);
        // SAFETY: the pointer is never null, and a replaced value outlives every earlier guard.
        read(unsafe { current.deref() })
    }

    /// Replaces the value with what `edit` makes of a copy.
    pub fn update(&self, edit: impl Fn(&mut T))
    where
        T: Clone,
    {
        let guard = pin();
        let old = loop {
            let old = self.0.load(Ordering::Acquire, &guard);
            // SAFETY: as in `read`.
            let mut new = Owned::new(unsafe { old.deref() }.clone());
            edit(&mut new);
            let (success, failure) = (Ordering::AcqRel, Ordering::Relaxed);
            if (self.0.compare_exchange(old, new, success, failure, &guard)).is_ok() {
                break old;
            }
        };
        // SAFETY: the exchange made `old` unreachable to later readers, and gave it to us alone.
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
