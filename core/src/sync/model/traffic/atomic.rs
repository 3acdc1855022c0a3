//! Atomics whose every access is counted. All threads see one order of events.

use std::panic::Location;
use std::sync::atomic::{self, Ordering};

use super::lines::{self, Access};

pub fn fence() {}

/// Even an exchange that fails takes the line for writing.
macro_rules! counted {
    ($($access:ident $name:ident($($argument:ident: $type:ty),*) -> $result:ty;)*) => {$(
        #[track_caller]
        pub fn $name(&self, $($argument: $type),*) -> $result {
            lines::touch(self, Access::$access, Location::caller());
            self.0.$name($($argument),*)
        }
    )*};
}

macro_rules! atomic {
    ($name:ident $(<$generic:ident>)?, $value:ty $(, $update:ident)*) => {
        #[derive(Default)]
        #[repr(transparent)]
        pub struct $name$(<$generic>)?(atomic::$name$(<$generic>)?);

        impl$(<$generic>)? $name$(<$generic>)? {
            pub const fn new(value: $value) -> Self {
                Self(atomic::$name::new(value))
            }

            counted! {
                Read load(order: Ordering) -> $value;
                Write store(value: $value, order: Ordering) -> ();
                Write swap(value: $value, order: Ordering) -> $value;
                Write compare_exchange(old: $value, new: $value, success: Ordering, failure: Ordering)
                    -> Result<$value, $value>;
                $(Write $update(value: $value, order: Ordering) -> $value;)*
            }

            #[track_caller]
            pub fn fetch_update(
                &self,
                success: Ordering,
                failure: Ordering,
                mut change: impl FnMut($value) -> Option<$value>,
            ) -> Result<$value, $value> {
                let mut seen = self.load(failure);
                while let Some(new) = change(seen) {
                    match self.compare_exchange(seen, new, success, failure) {
                        Ok(before) => return Ok(before),
                        Err(now) => seen = now,
                    }
                }
                Err(seen)
            }
        }

        impl$(<$generic>)? Drop for $name$(<$generic>)? {
            fn drop(&mut self) {
                lines::forget(self);
            }
        }
    };
}

atomic!(AtomicBool, bool, fetch_and, fetch_or);
atomic!(AtomicPtr<T>, *mut T);
atomic!(
    AtomicIsize,
    isize,
    fetch_add,
    fetch_sub,
    fetch_and,
    fetch_or
);
atomic!(AtomicU32, u32, fetch_add, fetch_sub, fetch_and, fetch_or);
atomic!(AtomicU64, u64, fetch_add, fetch_sub, fetch_and, fetch_or);
atomic!(
    AtomicUsize,
    usize,
    fetch_add,
    fetch_sub,
    fetch_and,
    fetch_or
);
