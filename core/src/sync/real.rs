//! The facade as shipped: the standard library and crossbeam.

use std::sync::PoisonError;
use std::sync::atomic::Ordering;

pub use crossbeam_deque::{Steal, Stealer, Worker as Deque};
pub use std::sync::MutexGuard;
pub use std::sync::atomic::{
    AtomicBool, AtomicIsize, AtomicPtr, AtomicU32, AtomicU64, AtomicUsize,
};
pub use std::thread::LocalKey;
pub use std::time::Instant;

pub mod thread {
    use std::any::Any;
    use std::cell::Cell;

    pub use std::thread::{
        Builder, JoinHandle, Thread, ThreadId, current, panicking, park, park_timeout, yield_now,
    };

    /// If this is `thread`, keeps `value` until the thread-locals first used from now on have been
    /// destroyed. The standard library destroys them newest first.
    pub fn keep_until_exit(thread: &JoinHandle<()>, value: impl Any) {
        std::thread_local!(static KEPT: Cell<Option<Box<dyn Any>>> = const { Cell::new(None) });
        if thread.thread().id() == current().id() {
            _ = KEPT.try_with(|kept| kept.set(Some(Box::new(value))));
        }
    }
}

/// The moment from which `Time` counts.
#[inline]
pub fn clock_origin() -> Instant {
    static ORIGIN: std::sync::OnceLock<Instant> = std::sync::OnceLock::new();
    *ORIGIN.get_or_init(Instant::now)
}

/// How far off an instant from the public API is.
#[inline]
pub fn since_origin(instant: Instant) -> std::time::Duration {
    instant.saturating_duration_since(clock_origin())
}

/// While it lives, stealing runs none of the destructors that the epoch has deferred, which may be
/// any crate's. Making it may run them, so that is user code: hold no lock.
pub struct Pinned {
    _guard: crossbeam_epoch::Guard,
}

impl Pinned {
    pub fn new() -> Self {
        loop {
            match std::panic::catch_unwind(crossbeam_epoch::pin) {
                Ok(_guard) => return Self { _guard },
                // The panic is not the pool's, and the next pin collects nothing.
                Err(payload) => super::unwind::dispose(payload),
            }
        }
    }
}

/// Declares a thread-local that has no destructor, and so outlives those that do.
macro_rules! plain_thread_local {
    (static $name:ident: $type:ty = $value:expr;) => {
        std::thread_local!(static $name: $type = const { $value });
    };
}
pub(crate) use plain_thread_local;

/// One side of a handshake. When two threads each write, fence, and read what the other writes, at
/// least one of them sees the other.
#[inline]
pub fn fence() {
    std::sync::atomic::fence(Ordering::SeqCst);
}

/// [`fence`] directly after an atomic read-modify-write, which on x86 is a full fence already.
#[inline]
pub fn fence_after_rmw() {
    if cfg!(any(target_arch = "x86", target_arch = "x86_64")) {
        std::sync::atomic::compiler_fence(Ordering::SeqCst);
    } else {
        fence();
    }
}

/// A mutex without poisoning: no panic leaves the pool's data half changed.
#[derive(Default)]
pub struct Mutex<T>(std::sync::Mutex<T>);

impl<T> Mutex<T> {
    pub fn new(value: T) -> Self {
        Self(std::sync::Mutex::new(value))
    }

    pub fn into_inner(self) -> T {
        self.0.into_inner().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn lock(&self) -> MutexGuard<'_, T> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// An `UnsafeCell` whose accesses have a start and an end, which a model checker can watch.
pub struct UnsafeCell<T>(std::cell::UnsafeCell<T>);

impl<T> UnsafeCell<T> {
    pub fn new(value: T) -> Self {
        Self(std::cell::UnsafeCell::new(value))
    }

    #[inline]
    pub fn with_mut<R>(&self, access: impl FnOnce(*mut T) -> R) -> R {
        access(self.0.get())
    }
}
