//! The threads of workers that stood in for blocked ones, and are not needed just now.
//!
//! Such a worker has retired, so no work reaches it. Its thread waits here for `keep_alive`, and is
//! the first choice when the pool grows again. That spares each call of `blocking` a new thread.
//!
//! A seat is *listed* until its worker leaves or someone takes it, who must then call it.

use std::sync::Arc;

use super::handle::WorkerHandle;
use crate::sync::thread::Thread;
use crate::sync::{Deadline, Mutex, thread};
use crate::task::Entry;

pub struct Seat {
    worker: Arc<WorkerHandle>,
    thread: Thread,
    /// Set by the call, to the worker's first task if it has one.
    call: Mutex<Option<Option<Entry>>>,
}

impl Seat {
    pub fn for_this_thread(worker: Arc<WorkerHandle>) -> Arc<Self> {
        Arc::new(Self {
            worker,
            thread: thread::current(),
            call: Mutex::new(None),
        })
    }

    pub fn worker(&self) -> &Arc<WorkerHandle> {
        &self.worker
    }

    pub fn call(&self, first_task: Option<Entry>) {
        *self.call.lock() = Some(first_task);
        self.thread.unpark();
    }
}

#[derive(Default)]
pub struct Standby {
    listed: Mutex<Vec<Arc<Seat>>>,
}

impl Standby {
    pub fn count(&self) -> usize {
        self.listed.lock().len()
    }

    pub fn add(&self, seat: &Arc<Seat>) {
        self.listed.lock().push(seat.clone());
    }

    /// The latest, so that the others reach their keep-alive.
    pub fn take(&self) -> Option<Arc<Seat>> {
        self.listed.lock().pop()
    }

    /// Waits for the call, and returns its first task. Gives `None` at the time that `leave_at`
    /// says, which is told how many are listed.
    pub fn wait(
        &self,
        seat: &Arc<Seat>,
        leave_at: impl Fn(usize) -> Deadline,
    ) -> Option<Option<Entry>> {
        loop {
            if let Some(first_task) = seat.call.lock().take() {
                return Some(first_task);
            }
            let mut listed = self.listed.lock();
            let at = listed.iter().position(|other| Arc::ptr_eq(other, seat));
            let deadline = at.map_or(Deadline::NEVER, |_| leave_at(listed.len()));
            if let Some(at) = at.filter(|_| deadline.has_passed()) {
                listed.remove(at);
                return None;
            }
            drop(listed);
            deadline.park();
        }
    }

    /// Has each listed worker ask again when it should leave.
    pub fn notify(&self) {
        (self.listed.lock().iter()).for_each(|seat| seat.thread.unpark());
    }
}
