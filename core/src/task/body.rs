//! The part of a cell that depends on the task's types: its closure, then its outcome.

#![allow(unsafe_code)]

use super::dependent::{Awaited, Input, Inputs};
use super::outcome::TaskError;
use super::record::Record;
use crate::sync::UnsafeCell;

enum Stage<F, T> {
    Closure(F),
    Outcome(Result<T, TaskError>),
    Empty,
}

/// What a cell holds beside its stage. A plain task's has nothing, and no room for anything.
pub(super) trait Extra: Send + Sync + 'static {
    #[inline]
    fn record(&self) -> Option<&Record> {
        None
    }

    fn awaited(&self) -> Option<&dyn Awaited> {
        None
    }

    /// Drops what the closure would have been called with.
    #[inline]
    fn clear(&self) {}
}

/// An `Extra` that can call the closure `F`.
pub(super) trait Calls<F, T>: Extra {
    fn call(&self, f: F) -> T;
}

impl Extra for () {}

impl<F: FnOnce() -> T, T> Calls<F, T> for () {
    #[inline(always)]
    fn call(&self, f: F) -> T {
        f()
    }
}

impl Extra for Record {
    #[inline]
    fn record(&self) -> Option<&Record> {
        Some(self)
    }
}

impl<F: FnOnce() -> T, T> Calls<F, T> for Record {
    #[inline(always)]
    fn call(&self, f: F) -> T {
        f()
    }
}

impl<I: Input> Extra for (Record, Inputs<I>) {
    #[inline]
    fn record(&self) -> Option<&Record> {
        Some(&self.0)
    }

    fn awaited(&self) -> Option<&dyn Awaited> {
        Some(&self.1)
    }

    fn clear(&self) {
        drop(self.1.take());
    }
}

impl<I: Input, F: FnOnce(I::Output) -> T, T> Calls<F, T> for (Record, Inputs<I>) {
    fn call(&self, f: F) -> T {
        f(self.1.take().expect("a task runs once").take())
    }
}

pub(super) struct Staged<F, T, X>(UnsafeCell<Stage<F, T>>, X);

// SAFETY: the state word gives the stage to one thread at a time, and its contents are `Send`.
unsafe impl<F: Send, T: Send, X: Sync> Sync for Staged<F, T, X> {}

/// A stage with its types erased. Each unsafe method needs the caller to own the stage.
pub(super) trait Body: Send + Sync {
    fn record(&self) -> Option<&Record>;
    fn awaited(&self) -> Option<&dyn Awaited>;
    /// Calls the closure and stores what it returns.
    unsafe fn call(&self);
    /// Drops what the stage holds.
    unsafe fn clear(&self);
    /// Stores an error in the empty stage.
    unsafe fn fail(&self, error: TaskError);
}

pub(super) trait BodyReturning<T>: Body {
    unsafe fn take_outcome(&self) -> Result<T, TaskError>;
}

impl<F, T, X> Staged<F, T, X> {
    #[inline(always)]
    pub(super) fn new(f: F, extra: X) -> Self {
        Self(UnsafeCell::new(Stage::Closure(f)), extra)
    }

    /// # Safety
    ///
    /// The caller must own the stage.
    #[inline]
    unsafe fn swap(&self, stage: Stage<F, T>) -> Stage<F, T> {
        // SAFETY: the caller's promise.
        self.0.with_mut(|slot| unsafe { slot.replace(stage) })
    }
}

impl<F: Send, T: Send, X: Calls<F, T>> Body for Staged<F, T, X> {
    fn record(&self) -> Option<&Record> {
        self.1.record()
    }

    fn awaited(&self) -> Option<&dyn Awaited> {
        self.1.awaited()
    }

    unsafe fn call(&self) {
        // SAFETY: the caller owns the stage.
        if let Stage::Closure(f) = unsafe { self.swap(Stage::Empty) } {
            let outcome = Stage::Outcome(Ok(self.1.call(f)));
            // SAFETY: as above.
            unsafe { self.swap(outcome) };
        }
    }

    unsafe fn clear(&self) {
        // SAFETY: the caller owns the stage.
        let stage = unsafe { self.swap(Stage::Empty) };
        if matches!(stage, Stage::Closure(_)) {
            self.1.clear();
        }
    }

    unsafe fn fail(&self, error: TaskError) {
        // SAFETY: the caller owns the stage.
        unsafe { self.swap(Stage::Outcome(Err(error))) };
    }
}

impl<F: Send, T: Send, X: Calls<F, T>> BodyReturning<T> for Staged<F, T, X> {
    unsafe fn take_outcome(&self) -> Result<T, TaskError> {
        // SAFETY: the caller owns the stage.
        match unsafe { self.swap(Stage::Empty) } {
            Stage::Outcome(outcome) => outcome,
            _ => panic!("a task's result was asked for twice"),
        }
    }
}
