//! Starting a thread, before it is known what it will do.
//!
//! The new thread waits until its starter has seen the start succeed, and has sent it a worker to
//! run. So a failed start has touched no task, and no task is queued for a worker that may not come.
//!
//! ```text
//! Starting -> Started -> Ready(worker)
//!     \-> Cancelled
//! ```

use std::sync::Arc;
use std::{fmt, io, mem};

use crate::os;
use crate::sync::thread::{JoinHandle, ThreadId};
use crate::sync::{Deadline, Mutex, WaitList, thread};

/// How a thread came to run its worker.
pub struct ThreadInfo {
    pub handle: JoinHandle<()>,
    pub stack_size: Option<usize>,
    /// It runs in the destructor of a `WorkerThread`, and leaves as soon as no work depends on it.
    pub is_temporary: bool,
}

type Main = Box<dyn FnOnce(ThreadInfo) + Send>;

enum State {
    /// The factory has not returned.
    Starting,
    Started,
    Ready(Main, JoinHandle<()>),
    /// The start failed, or the `WorkerThread` was dropped before it succeeded.
    Cancelled,
}

struct Handshake {
    state: Mutex<State>,
    waiting: WaitList,
    starter: ThreadId,
}

impl Handshake {
    fn set(&self, state: State) {
        *self.state.lock() = state;
        self.waiting.notify_all();
    }

    /// Replaces `Starting`, and tells whether it did.
    fn decide(&self, decision: State) -> bool {
        let mut state = self.state.lock();
        let undecided = matches!(*state, State::Starting);
        if undecided {
            *state = decision;
        }
        undecided
    }
}

/// A thread that has started, and waits for its worker.
pub struct NewThread {
    name: String,
    handshake: Arc<Handshake>,
    handle: JoinHandle<()>,
}

impl NewThread {
    pub fn start(
        name: String,
        stack_size: Option<usize>,
        factory: impl FnOnce(WorkerThread) -> io::Result<JoinHandle<()>>,
    ) -> io::Result<Self> {
        let handshake = Arc::new(Handshake {
            state: Mutex::new(State::Starting),
            waiting: WaitList::default(),
            starter: thread::current().id(),
        });
        let error = match factory(WorkerThread {
            name: name.clone(),
            stack_size,
            handshake: handshake.clone(),
        }) {
            Ok(handle) if handshake.decide(State::Started) => {
                return Ok(Self {
                    name,
                    handshake,
                    handle,
                });
            }
            Ok(_) => io::Error::other("the thread factory did not run its worker"),
            Err(error) => error,
        };
        handshake.set(State::Cancelled);
        Err(error)
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn run(self, main: impl FnOnce(ThreadInfo) + Send + 'static) {
        (self.handshake).set(State::Ready(Box::new(main), self.handle));
    }
}

/// A worker in need of a thread, as given to a `thread_factory`.
///
/// Dropping it unrun fails the start. If the factory has already reported success, the drop first
/// does the work that the pool was counting on it for.
pub struct WorkerThread {
    name: String,
    stack_size: Option<usize>,
    handshake: Arc<Handshake>,
}

impl WorkerThread {
    /// The name for the thread: the pool's name, a dash and a number.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The configured `stack_size`, which the thread should have.
    pub fn stack_size(&self) -> Option<usize> {
        self.stack_size
    }

    /// Works for the pool until the worker retires. Call it on the new thread.
    pub fn run(self) {
        // Called by the factory itself, it would wait for the factory to return.
        if thread::current().id() != self.handshake.starter {
            os::keep_number_in_name(&self.name);
            self.work(false);
        }
    }

    fn work(&self, is_temporary: bool) {
        let Handshake { state, waiting, .. } = &*self.handshake;
        let is_decided = || matches!(*state.lock(), State::Ready(..) | State::Cancelled);
        waiting.wait_until(Deadline::NEVER, is_decided);
        let decision = mem::replace(&mut *state.lock(), State::Cancelled);
        if let State::Ready(main, handle) = decision {
            main(ThreadInfo {
                handle,
                stack_size: self.stack_size,
                is_temporary,
            });
        }
    }

    pub fn spawn(self) -> io::Result<JoinHandle<()>> {
        let mut builder = thread::Builder::new().name(self.name.clone());
        if let Some(bytes) = self.stack_size {
            builder = builder.stack_size(bytes);
        }
        builder.spawn(|| self.run())
    }
}

impl Drop for WorkerThread {
    fn drop(&mut self) {
        if !self.handshake.decide(State::Cancelled) {
            self.work(true);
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
