//! One handle in a dependent task's input.

#![allow(
    unnameable_types,
    missing_debug_implementations,
    reason = "these are the hidden part of `Dependency`"
)]

use millpond_core::scheduler::Scheduler;
use millpond_core::sync::unwind;
use millpond_core::task::dependent::{self, Input, Linker, Part, Unwanted, Upstream, Verdict};
use millpond_core::task::{PoolId, Publisher, TaskError};

use crate::tasks::handle::TaskHandle;

/// A handle, shared or not.
pub trait Handle: Send + 'static {
    type Value;
    type Output;

    fn handle(&self) -> &TaskHandle<Self::Value>;

    /// For a task that has failed.
    fn error(&self) -> TaskError;

    /// For a task that has succeeded.
    fn into_output(self) -> Self::Output;
}

impl<T: Send + 'static> Handle for TaskHandle<T> {
    type Value = T;
    type Output = T;

    #[inline]
    fn handle(&self) -> &Self {
        self
    }

    fn error(&self) -> TaskError {
        // There is none if the handle has given its outcome as a future.
        (self.cell().take_shared().and_then(Result::err)).unwrap_or(TaskError::Cancelled)
    }

    #[inline]
    fn into_output(self) -> T {
        self.into_result()
    }
}

/// `None` only while it is being dropped.
pub struct Leaf<H: Handle>(Option<H>);

impl<H: Handle> Leaf<H> {
    #[inline]
    pub(super) fn new(handle: H) -> Self {
        Self(Some(handle))
    }

    #[inline]
    fn get(&self) -> &H {
        self.0.as_ref().expect("it has not been dropped")
    }

    #[inline]
    fn verdict(&self) -> Verdict {
        match self.get().handle().cell().has_failed() {
            true => Some(Err(self.get().error())),
            false => Some(Ok(())),
        }
    }
}

impl<H: Handle> Part for Leaf<H> {
    #[inline]
    fn link(&mut self, linker: &mut Linker<'_>) -> Verdict {
        (!linker.link(self.get().handle().cell())).then(|| self.verdict())?
    }

    #[inline]
    fn note(&mut self, _: u32, _: &mut Unwanted) -> Verdict {
        self.verdict()
    }

    fn next_open(&mut self, from: u32) -> Option<(u32, Upstream)> {
        let handle = self.get().handle();
        (from == 0 && !handle.is_finished()).then(|| (0, handle.to_upstream()))
    }
}

impl<H: Handle> Input for Leaf<H> {
    type Output = H::Output;

    #[inline]
    fn take(mut self) -> H::Output {
        self.0
            .take()
            .expect("it has not been dropped")
            .into_output()
    }
}

impl<H: Handle> Drop for Leaf<H> {
    #[inline]
    fn drop(&mut self) {
        if let Some(unused) = self.0.take() {
            let pool = unused.handle().pool();
            match unused.handle().cell().cancels_on_drop() {
                true => dependent::cancel_in_turn(move || drop_reporting(unused, pool)),
                false => drop_reporting(unused, pool),
            }
        }
    }
}

/// A panic goes to the pool that made the value, as it would if that pool had dropped it.
#[cold]
fn drop_reporting<H>(handle: H, pool: PoolId) {
    if let Err(payload) = unwind::catch(|| drop(handle)) {
        match Scheduler::find(pool) {
            Some(pool) => pool.user_code().absorb_panic(payload),
            None => unwind::dispose(payload),
        }
    }
}
