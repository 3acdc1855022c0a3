//! The traits that programs rely on. Most are automatic, so a private change could take one away.

use std::cell::Cell;
use std::error::Error;
use std::fmt::Debug;
use std::hash::Hash;
use std::marker::PhantomPinned;
use std::ops::Range;
use std::panic::{RefUnwindSafe, UnwindSafe};

use millpond::*;

/// Compiles only if each of the types has the bounds.
macro_rules! implement {
    ([$($bounds:tt)+]: $($type:ty),+) => {
        const _: () = {
            const fn check<T: $($bounds)+>() {}
            $(check::<$type>();)+
        };
    };
}

implement!([Send + Sync + Debug]: Builder, Scope<'_>, Watcher, WorkerThread, TaskHandle<Cell<u8>>);
implement!([Send + Debug]: Task, Map<'_, Range<u8>, Cell<u8>>, MapUnordered<'_, Range<u8>, Cell<u8>>);
implement!([Clone + Send + Sync + Debug + UnwindSafe + RefUnwindSafe]: Pool, Pools, ConfigFile);
implement!([Future + Unpin + UnwindSafe + RefUnwindSafe]: TaskHandle<(Cell<u8>, PhantomPinned)>);
implement!([Clone + Future + Unpin + Send + Sync + Debug + UnwindSafe]: SharedHandle<PhantomPinned>);
implement!([Clone + Default + Eq + Send + Sync + Debug]: Config, Stats, Rejections, Timing, Histogram);
implement!([Copy + Eq + Hash + Debug]: Growth, Rejection, RejectReason, RunState);
implement!([Error + Send + Sync + 'static]: ConfigError, InvokeError, Panic, TaskError);
implement!([Error + Send + Sync + 'static]: RejectReason, Rejected<Cell<u8>>);
