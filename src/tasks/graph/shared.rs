//! One task's result, for any number of readers.

#![allow(
    unnameable_types,
    missing_debug_implementations,
    reason = "`Shared` is in the hidden part of `Dependency`"
)]

use std::collections::BTreeMap;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake};
use std::time::Duration;
use std::{fmt, mem};

use millpond_core::sync::{Mutex, Waiter};
use millpond_core::task::TaskError;

use super::leaf::Handle;
use crate::tasks::handle::TaskHandle;

impl<T: Send + Sync> TaskHandle<T> {
    /// Makes a handle that can be cloned, so that several tasks can depend on this one.
    ///
    /// If this handle is set to [`cancel_on_drop`](Self::cancel_on_drop), dropping the last clone
    /// cancels the task.
    ///
    /// ```
    /// let pool = millpond::Pool::builder().build()?;
    /// let text = pool.submit(|| "a mill pond".to_owned())?.share();
    /// let bytes = pool.after(text.clone()).submit(|text| text.len())?;
    /// let words = pool.after(text).submit(|text| text.split(' ').count())?;
    /// assert_eq!((bytes.join()?, words.join()?), (11, 3));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[inline]
    pub fn share(self) -> SharedHandle<T> {
        let state = Mutex::new(State::Pending(None));
        SharedHandle {
            shared: Arc::new(Shared {
                handle: self,
                state,
            }),
            slot: None,
        }
    }
}

/// A [`TaskHandle`] that can be cloned, from [`TaskHandle::share`]. Each clone can be joined, awaited
/// or given to [`Pool::after`](crate::Pool::after), and gives the one result in an `Arc`.
pub struct SharedHandle<T> {
    shared: Arc<Shared<T>>,
    /// Set once it has been polled in vain.
    slot: Option<Slot>,
}

// The result is only ever moved, whole.
impl<T: RefUnwindSafe> UnwindSafe for SharedHandle<T> {}
impl<T: RefUnwindSafe> RefUnwindSafe for SharedHandle<T> {}

pub struct Shared<T> {
    handle: TaskHandle<T>,
    state: Mutex<State<T>>,
}

enum State<T> {
    /// The outcome is still in the task's cell.
    Pending(Option<Arc<Futures>>),
    Taken(Result<Arc<T>, TaskError>),
}

/// The clones that are being awaited. A task's cell keeps only one waker, and this is it.
#[derive(Default)]
struct Futures(Mutex<(BTreeMap<u64, Waiter>, u64)>);

impl Wake for Futures {
    fn wake(self: Arc<Self>) {
        let waiters = mem::take(&mut self.0.lock().0);
        waiters.into_values().for_each(Waiter::wake);
    }
}

/// One clone's entry among the `Futures`.
struct Slot(Arc<Futures>, u64);

impl Slot {
    fn new(futures: Arc<Futures>) -> Self {
        let mut list = futures.0.lock();
        list.1 += 1;
        let number = list.1;
        drop(list);
        Self(futures, number)
    }

    fn set(&self, waiter: Waiter) {
        let replaced = self.0.0.lock().0.insert(self.1, waiter);
        replaced.into_iter().for_each(Waiter::discard);
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        let waiter = self.0.0.lock().0.remove(&self.1);
        waiter.into_iter().for_each(Waiter::discard);
    }
}

impl<T> Shared<T> {
    /// For a task that has finished.
    #[inline]
    fn outcome(&self) -> Result<Arc<T>, TaskError> {
        let mut state = self.state.lock();
        if let State::Taken(outcome) = &*state {
            return outcome.clone();
        }
        // There is none if the handle gave its outcome as a future before it was shared.
        let outcome = (self.handle.cell().take_shared()).unwrap_or(Err(TaskError::Cancelled));
        let outcome = outcome.map(Arc::new);
        // Each slot holds the `Futures` too, so this drops no waker.
        *state = State::Taken(outcome.clone());
        outcome
    }

    fn futures(&self) -> Option<Arc<Futures>> {
        match &mut *self.state.lock() {
            State::Pending(futures) => Some(futures.get_or_insert_default().clone()),
            State::Taken(_) => None,
        }
    }
}

impl<T: Send + Sync + 'static> Handle for Arc<Shared<T>> {
    type Value = T;
    type Output = Arc<T>;

    #[inline]
    fn handle(&self) -> &TaskHandle<T> {
        &self.handle
    }

    fn error(&self) -> TaskError {
        self.outcome().err().expect("the task has failed")
    }

    #[inline]
    fn into_output(self) -> Arc<T> {
        self.outcome().expect("the task has succeeded")
    }
}

impl<T> SharedHandle<T> {
    #[inline]
    pub(super) fn into_shared(self) -> Arc<Shared<T>> {
        self.shared
    }

    /// As [`TaskHandle::join`].
    ///
    /// # Errors
    ///
    /// If the task panicked or never ran. Every clone gives the same error.
    ///
    /// # Panics
    ///
    /// If a task joins a later task of its own key, which could never start.
    pub fn join(&self) -> Result<Arc<T>, TaskError> {
        if !self.is_finished() {
            self.shared.handle.run_or_wait();
        }
        self.shared.outcome()
    }

    /// As [`TaskHandle::wait_timeout`].
    pub fn wait_timeout(&self, timeout: Duration) -> bool {
        self.shared.handle.wait_timeout(timeout)
    }

    /// As [`TaskHandle::is_finished`].
    pub fn is_finished(&self) -> bool {
        self.shared.handle.is_finished()
    }

    /// As [`TaskHandle::cancel`], for every clone.
    pub fn cancel(&self) -> bool {
        self.shared.handle.cancel()
    }
}

impl<T> Clone for SharedHandle<T> {
    #[inline]
    fn clone(&self) -> Self {
        let shared = self.shared.clone();
        Self { shared, slot: None }
    }
}

impl<T> Future for SharedHandle<T> {
    type Output = Result<Arc<T>, TaskError>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let Self { shared, slot } = self.get_mut();
        if !shared.handle.is_finished() {
            *slot = slot.take().or_else(|| shared.futures().map(Slot::new));
            if let Some(slot) = slot {
                slot.set(Waiter::Future(cx.waker().clone()));
                if shared.handle.watch(Waiter::Future(slot.0.clone().into())) {
                    return Poll::Pending;
                }
            }
        }
        *slot = None;
        Poll::Ready(shared.outcome())
    }
}

impl<T> fmt::Debug for SharedHandle<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SharedHandle")
            .field("finished", &self.is_finished())
            .finish_non_exhaustive()
    }
}
