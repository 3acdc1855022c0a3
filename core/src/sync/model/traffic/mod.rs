//! The facade under `--cfg millpond_traffic`: a simulated machine with a CPU for each thread, which
//! counts the cache lines that pass between them. `.ci/traffic` runs it.
//!
//! Unlike the checkers' types, these atomics, cells and locks are as large as the shipped ones, so
//! they share cache lines as the shipped ones do. All the bookkeeping is kept apart, by address.

/// Declares a thread-local of the simulated threads.
macro_rules! plain_thread_local {
    (static $name:ident: $type:ty = $value:expr;) => {
        static $name: $crate::sync::LocalKey<$type> = $crate::sync::LocalKey(|| $value);
    };
}
pub(crate) use plain_thread_local;

mod atomic;
mod clock;
mod exclusive;
mod heap;
pub mod lines;
mod local;
pub mod machine;
mod stand_ins;
pub mod thread;

pub use atomic::{
    AtomicBool, AtomicIsize, AtomicPtr, AtomicU32, AtomicU64, AtomicUsize, fence,
    fence as fence_after_rmw,
};
pub use clock::{Instant, clock_origin, since_origin};
pub use crossbeam_deque::Steal;
pub use exclusive::{Mutex, MutexGuard, UnsafeCell};
pub use local::LocalKey;
pub use stand_ins::{Deque, Pinned, Snapshot, Stealer};
