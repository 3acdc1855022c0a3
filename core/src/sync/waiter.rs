//! Whom to wake.

use std::task::Waker;

use super::unwind;
use crate::sync::thread::{self, Thread};

/// A parked thread or a pending future. A waker is user code, its destructor included: wake or
/// discard a `Waiter` outside every lock.
pub enum Waiter {
    Thread(Thread),
    Future(Waker),
}

impl Waiter {
    pub fn this_thread() -> Self {
        Self::Thread(thread::current())
    }

    pub fn wake(self) {
        match self {
            Self::Thread(thread) => thread.unpark(),
            Self::Future(waker) => unwind::ignore(|| waker.wake()),
        }
    }

    /// Drops it unwoken.
    pub fn discard(self) {
        unwind::ignore(|| drop(self));
    }

    /// Whether `newer` makes this waiter needless: it is the same thread, or a later poll of the
    /// one future that waits here.
    pub(crate) fn is_replaced_by(&self, newer: &Self) -> bool {
        match (self, newer) {
            (Self::Thread(old), Self::Thread(new)) => old.id() == new.id(),
            (Self::Future(_), Self::Future(_)) => true,
            _ => false,
        }
    }
}
