//! A reference in a thread-local.

#![allow(unsafe_code)]

use std::cell::Cell;
use std::ptr;

use super::LocalKey;

/// Null, or set by `set` from a reference that outlives the setting.
pub struct Scoped<T>(Cell<*const T>);

type Key<T> = &'static LocalKey<Scoped<T>>;

impl<T> Scoped<T> {
    pub const fn new() -> Self {
        Self(Cell::new(ptr::null()))
    }

    /// Has `key` hold `value` while `run` runs.
    #[inline]
    pub fn set<R>(key: Key<T>, value: Option<&T>, run: impl FnOnce() -> R) -> R {
        struct Restore<T: 'static>(Key<T>, *const T);
        impl<T> Drop for Restore<T> {
            #[inline]
            fn drop(&mut self) {
                self.0.with(|scoped| scoped.0.set(self.1));
            }
        }
        let value = value.map_or(ptr::null(), ptr::from_ref);
        let _restore = Restore(key, key.with(|scoped| scoped.0.replace(value)));
        run()
    }

    /// Has `key` hold `value` from now on, or for the rest of the innermost `set`.
    pub fn keep(key: Key<T>, value: &'static T) {
        key.with(|scoped| scoped.0.set(value));
    }

    /// Has `key` hold nothing for the rest of the innermost `set`.
    pub fn clear(key: Key<T>) {
        key.with(|scoped| scoped.0.set(ptr::null()));
    }

    #[inline(always)]
    pub fn with<R>(key: Key<T>, read: impl FnOnce(Option<&T>) -> R) -> R {
        // SAFETY: the value is static, or a call of `set` further up this stack keeps it borrowed.
        read(unsafe { key.with(|scoped| scoped.0.get()).as_ref() })
    }
}
