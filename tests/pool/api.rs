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

type NotSync = Cell<u8>;

implement!([Send + Sync + Debug]: Builder, Scope<'_>, Watcher, WorkerThread, TaskHandle<NotSync>);
implement!([Send + Debug]: Task, Map<'_, Range<u8>, NotSync>, MapUnordered<'_, Range<u8>, NotSync>);
implement!([Clone + Send + Sync + Debug + UnwindSafe + RefUnwindSafe]: Pool, Pools, ConfigFile);
implement!([Future + Unpin + UnwindSafe + RefUnwindSafe]: TaskHandle<(NotSync, PhantomPinned)>);
implement!([Clone + Default + Eq + Send + Sync + Debug]: Config, Stats, Rejections, Timing, Histogram);
implement!([Copy + Eq + Hash + Debug]: Growth, Rejection, RejectReason, RunState);
implement!([Error + Send + Sync + 'static]: ConfigError, InvokeError, Panic, TaskError);
implement!([Error + Send + Sync + 'static]: RejectReason, Rejected<NotSync>);
