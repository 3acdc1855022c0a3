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
