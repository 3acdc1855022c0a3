//! Simulated threads, and their parking.

use std::cell::OnceCell;
use std::io;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::time::Duration;

pub use std::thread::panicking;

use super::AtomicU32;
use super::machine::{self, cost};
use crate::sync::nanos;

const RUNNING: u32 = 0;
const PARKED: u32 = 1;
const NOTIFIED: u32 = 2;

plain_thread_local! {
    static CURRENT: OnceCell<Thread> = OnceCell::new();
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ThreadId(usize);

struct Parker {
    id: ThreadId,
    state: AtomicU32,
}

/// One word, as the standard library's is.
#[derive(Clone)]
pub struct Thread(Arc<Parker>);

impl Thread {
    fn new(id: usize) -> Self {
        let (id, state) = (ThreadId(id), AtomicU32::new(RUNNING));
        Self(Arc::new(Parker { id, state }))
    }

    pub fn id(&self) -> ThreadId {
        self.0.id
    }

    #[track_caller]
    pub fn unpark(&self) {
        if self.0.state.swap(NOTIFIED, Relaxed) == PARKED {
            machine::resume(self.id().0, machine::now() + cost::WAKING);
            machine::charge(cost::SYSTEM_CALL);
        }
    }
}

pub fn current() -> Thread {
    CURRENT.with(|own| own.get_or_init(|| Thread::new(machine::current())).clone())
}

#[track_caller]
fn park_for(wait: Option<Duration>) {
    let this = current();
    if this.0.state.swap(PARKED, Relaxed) != NOTIFIED {
        machine::block(
            wait.and_then(|wait| nanos(wait).checked_add(machine::now() + cost::WAKING)),
        );
    }
    this.0.state.store(RUNNING, Relaxed);
}

#[track_caller]
pub fn park() {
    park_for(None);
}

#[track_caller]
pub fn park_timeout(wait: Duration) {
    park_for(Some(wait));
}

pub fn yield_now() {
    machine::spend(cost::SYSTEM_CALL);
}

#[derive(Default)]
pub struct Builder;

impl Builder {
    pub fn new() -> Self {
        Self
    }

    pub fn name(self, _: String) -> Self {
        self
    }

    pub fn stack_size(self, _: usize) -> Self {
        self
    }

    pub fn spawn<T: Send + 'static>(
        self,
        body: impl FnOnce() -> T + Send + 'static,
    ) -> io::Result<JoinHandle<T>> {
        Ok(spawn(body))
    }
}

struct Outcome<T> {
    thread: Option<Thread>,
    result: Option<T>,
    joiner: Option<usize>,
}

pub fn spawn<T: Send + 'static>(body: impl FnOnce() -> T + Send + 'static) -> JoinHandle<T> {
    let outcome = Arc::new(Mutex::new(Outcome {
        thread: None,
        result: None,
        joiner: None,
    }));
    let own = outcome.clone();
    let thread = Thread::new(machine::start(move || {
        let thread = own.lock().unwrap().thread.take();
        CURRENT.with(|current| _ = current.set(thread.expect("set before it runs")));
        let result = body();
        let mut own = own.lock().unwrap();
        own.result = Some(result);
        if let Some(joiner) = own.joiner {
            machine::resume(joiner, machine::now());
        }
    }));
    outcome.lock().unwrap().thread = Some(thread.clone());
    JoinHandle { thread, outcome }
}

/// A simulated thread has no thread-local destructors.
pub fn keep_until_exit(_: &JoinHandle<()>, _: impl Sized) {}

pub struct JoinHandle<T> {
    thread: Thread,
    outcome: Arc<Mutex<Outcome<T>>>,
}

impl<T> JoinHandle<T> {
    pub fn thread(&self) -> &Thread {
        &self.thread
    }

    pub fn join(self) -> std::thread::Result<T> {
        loop {
            let mut outcome = self.outcome.lock().unwrap();
            if let Some(result) = outcome.result.take() {
                return Ok(result);
            }
            outcome.joiner = Some(machine::current());
            drop(outcome);
            machine::block(None);
        }
    }
}
