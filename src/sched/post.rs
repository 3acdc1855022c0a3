//! Where a new thread waits to hear whether it is to be a worker.

use std::sync::Arc;
use std::{fmt, io};

use crate::control::WaitList;
use crate::sync::thread::{self, JoinHandle, ThreadId};
use crate::sync::{Deadline, Mutex};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Tenure {
    Regular,
    /// Runs in the destructor of a `WorkerThread`, and leaves as soon as no work depends on it.
    StandIn,
}

/// A worker's whole life, given the size of its stack.
type Career = Box<dyn FnOnce(Option<usize>, Tenure) + Send>;

pub(super) enum Orders {
    /// The factory has not returned.
    Undecided,
    /// The start succeeded, and `Work` follows at once.
    Promised,
    Work(Career),
    /// The start failed, or the `WorkerThread` was dropped before it was promised work.
    Dismissed,
}

pub(super) struct Post {
    orders: Mutex<Orders>,
    waiting: WaitList,
    starter: ThreadId,
}

impl Post {
    pub(super) fn new() -> Arc<Self> {
        Arc::new(Self {
            orders: Mutex::new(Orders::Undecided),
            waiting: WaitList::default(),
            starter: thread::current().id(),
        })
    }

    pub(super) fn give(&self, orders: Orders) {
        *self.orders.lock() = orders;
        self.waiting.wake_all();
    }

    /// Replaces `Undecided`, and tells whether it did.
    pub(super) fn decide(&self, decision: Orders) -> bool {
        let mut orders = self.orders.lock();
        let undecided = matches!(*orders, Orders::Undecided);
        if undecided {
            *orders = decision;
        }
        undecided
    }

    fn await_work(&self) -> Option<Career> {
        let arrived = || matches!(*self.orders.lock(), Orders::Work(_) | Orders::Dismissed);
        self.waiting.wait_until(Deadline::NEVER, arrived);
        match std::mem::replace(&mut *self.orders.lock(), Orders::Dismissed) {
            Orders::Work(career) => Some(career),
            _ => None,
        }
    }
}

/// A worker in need of a thread, as given to a [`thread_factory`](crate::Builder::thread_factory).
///
/// Dropping it unrun fails the start. If the factory has already reported success, the drop first
/// does the work that the pool was counting on it for.
pub struct WorkerThread {
    pub(super) name: String,
    pub(super) stack_size: Option<usize>,
    pub(super) post: Arc<Post>,
}

impl WorkerThread {
    /// The name for the thread: the pool's name, a dash and a number.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The configured [`stack_size`](crate::Config::stack_size), which the thread should have.
    pub fn stack_size(&self) -> Option<usize> {
        self.stack_size
    }

    /// Works for the pool until the worker retires. Call it on the new thread.
    pub fn run(self) {
        // Called by the factory itself, it would wait for the factory to return.
        if thread::current().id() != self.post.starter {
            self.report(Tenure::Regular);
        }
    }

    fn report(&self, tenure: Tenure) {
        if let Some(career) = self.post.await_work() {
            career(self.stack_size, tenure);
        }
    }

    pub(super) fn spawn(self) -> io::Result<JoinHandle<()>> {
        let mut builder = thread::Builder::new().name(self.name.clone());
        if let Some(bytes) = self.stack_size {
            builder = builder.stack_size(bytes);
        }
        builder.spawn(|| self.run())
    }
}

impl Drop for WorkerThread {
    fn drop(&mut self) {
        if !self.post.decide(Orders::Dismissed) {
            self.report(Tenure::StandIn);
        }
    }
}

impl fmt::Debug for WorkerThread {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("WorkerThread")
            .field("name", &self.name)
            .field("stack_size", &self.stack_size)
            .finish_non_exhaustive()
    }
}
