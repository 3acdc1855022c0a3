//! Keeping users' panics out of the scheduler.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};

/// What a panic carries.
pub type Payload = Box<dyn Any + Send>;

#[inline]
pub fn catch<R>(user_code: impl FnOnce() -> R) -> Result<R, Payload> {
    catch_unwind(AssertUnwindSafe(user_code))
}

/// Runs user code whose panic there is nobody to tell of.
pub fn ignore(user_code: impl FnOnce()) {
    if let Err(payload) = catch(user_code) {
        dispose(payload);
    }
}

/// Drops a payload. Its destructor may panic with another such payload, without end, so the chain
/// is leaked after a few links.
pub fn dispose(mut payload: Payload) {
    for _ in 0..4 {
        match catch(move || drop(payload)) {
            Ok(()) => return,
            Err(next) => payload = next,
        }
    }
    std::mem::forget(payload);
}

/// Aborts the process if dropped. Guards a stack frame that other threads point into.
pub struct AbortOnUnwind;

impl AbortOnUnwind {
    pub fn disarm(self) {
        std::mem::forget(self);
    }
}

impl Drop for AbortOnUnwind {
    fn drop(&mut self) {
        std::process::abort();
    }
}

/// A user's value whose destructor's panic is ignored, so that several can be dropped together.
pub struct Contained<T>(Option<T>);

impl<T> Contained<T> {
    pub fn new(value: T) -> Self {
        Self(Some(value))
    }

    pub fn into_inner(mut self) -> T {
        self.0.take().expect("only this and the drop take it")
    }
}

impl<T: Iterator> Iterator for Contained<T> {
    type Item = T::Item;

    fn next(&mut self) -> Option<T::Item> {
        self.0.as_mut()?.next()
    }
}

impl<T> Drop for Contained<T> {
    fn drop(&mut self) {
        ignore(|| self.0 = None);
    }
}
