//! Dropping values that a loop or a dependent task no longer needs.

use std::ops::{Deref, DerefMut};

use millpond_core::sync::unwind;
use millpond_core::worker::join;

const TAKEN: &str = "only `into_inner` and the drop take it";

/// A user's value whose destructor's panic goes to the pool in use. Let out, that would abort
/// during unwinding, or leak an error that is on its way to the caller.
pub(crate) struct Contained<T>(Option<T>);

impl<T> Contained<T> {
    #[inline]
    pub(crate) fn new(value: T) -> Self {
        Self(Some(value))
    }

    #[inline]
    pub(crate) fn into_inner(mut self) -> T {
        self.0.take().expect(TAKEN)
    }
}

impl<T> Deref for Contained<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        self.0.as_ref().expect(TAKEN)
    }
}

impl<T> DerefMut for Contained<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut T {
        self.0.as_mut().expect(TAKEN)
    }
}

impl<T> Drop for Contained<T> {
    #[inline]
    fn drop(&mut self) {
        if std::mem::needs_drop::<T>() && self.0.is_some() {
            unwind::catch(|| self.0 = None).unwrap_or_else(join::absorb_panic);
        }
    }
}
