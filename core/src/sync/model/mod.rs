//! The facade under `--cfg millpond_models`: `loom` or `shuttle`, whichever runs the current model.
//!
//! All of a model's threads take turns on one real thread. What these files keep in the standard
//! library's types is bookkeeping that the checkers do not see, and that orders no memory for them.

/// Evaluates one expression for either checker's type.
macro_rules! either {
    ($value:expr, $inner:pat => $then:expr) => {
        match $value {
            Either::Loom($inner) => $then,
            Either::Shuttle($inner) => $then,
        }
    };
}

/// Declares a thread-local of the model's threads.
macro_rules! plain_thread_local {
    (static $name:ident: $type:ty = $value:expr;) => {
        static $name: $crate::sync::LocalKey<$type> = {
    loom::thread_local!(static LOOM: $type = $value);
    shuttle::thread_local!(static SHUTTLE: $type = $value);
            $crate::sync::LocalKey(&LOOM, &SHUTTLE)
        };
    };
}
pub(crate) use plain_thread_local;

mod atomic;
pub mod check;
mod clock;
mod exclusive;
mod raced;
mod spin;
mod stand_ins;
pub mod thread;

pub use atomic::{
    AtomicBool, AtomicIsize, AtomicPtr, AtomicU32, AtomicU64, AtomicUsize, fence,
    fence as fence_after_rmw,
};
pub use clock::{Instant, clock_origin, instant_after, since_origin};
pub use crossbeam_deque::Steal;
pub use exclusive::{Mutex, MutexGuard, UnsafeCell};
pub use spin::Spin;
pub use stand_ins::{Deque, Pinned, Snapshot, Stealer};

enum Either<L, S> {
    Loom(L),
    Shuttle(S),
}

impl<L, S> Either<L, S> {
    fn new<T>(value: T, loom: impl FnOnce(T) -> L, shuttle: impl FnOnce(T) -> S) -> Self {
        if check::is_loom() {
            Self::Loom(loom(value))
        } else {
            Self::Shuttle(shuttle(value))
        }
    }
}

pub struct LocalKey<T: 'static>(
    pub &'static loom::thread::LocalKey<T>,
    pub &'static shuttle::thread::LocalKey<T>,
);

impl<T> LocalKey<T> {
    pub fn with<R>(&self, read: impl FnOnce(&T) -> R) -> R {
        if check::is_loom() {
            self.0.with(read)
        } else {
            self.1.with(read)
        }
    }
}
