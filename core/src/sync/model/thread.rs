//! Threads, and parking with timeouts that a model fires.
//!
//! The checkers' own parking will not do: neither ever times out, and loom's loses its token at a
//! lock. So the token is an atomic here, and a checker is only asked to block and to resume.

use std::backtrace::Backtrace;
use std::cell::{Cell, OnceCell, RefCell};
use std::io;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};
use std::task::{Poll, Waker};
use std::time::Duration;

pub use std::thread::panicking;

use super::exclusive::Tripwire;
use super::{AtomicBool, Either, Instant, check, clock};

const STACK_WORDS: usize = 1 << 15;

/// A timeout shorter than this passes by itself.
const NAP: Duration = Duration::from_millis(1);

const MOST_TIMEOUTS: usize = 200;

#[derive(Default)]
struct Status {
    /// How to resume the thread, while it is blocked.
    blocked: Cell<Option<Either<loom::thread::Thread, Waker>>>,
    alarm: Cell<Option<Instant>>,
}

std::thread_local! {
    static THREADS: RefCell<Vec<(Thread, Rc<Status>)>> = const { RefCell::new(Vec::new()) };
    /// How many are neither blocked here nor finished.
    static AWAKE: Cell<usize> = const { Cell::new(0) };
    static SETTLING: Cell<Option<ThreadId>> = const { Cell::new(None) };
}

plain_thread_local! {
    static CURRENT: OnceCell<Thread> = OnceCell::new();
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ThreadId(usize);

impl ThreadId {
    fn status(self) -> Rc<Status> {
        THREADS.with_borrow(|threads| threads[self.0].1.clone())
    }

    fn resume(self) {
        let Some(blocked) = self.status().blocked.take() else {
            return;
        };
        AWAKE.set(AWAKE.get() + 1);
        match blocked {
            Either::Loom(thread) => thread.unpark(),
            Either::Shuttle(waker) => waker.wake(),
        }
    }
}

pub struct Thread {
    id: ThreadId,
    token: Arc<AtomicBool>,
    tripwire: Tripwire,
}

impl Thread {
    fn register() -> Self {
        let thread = Self {
            id: ThreadId(THREADS.with_borrow(Vec::len)),
            token: Arc::default(),
            tripwire: Tripwire::new(),
        };
        THREADS.with_borrow_mut(|threads| threads.push((thread.clone(), Rc::default())));
        AWAKE.set(AWAKE.get() + 1);
        thread
    }

    fn run<T>(self, body: impl FnOnce() -> T) -> T {
        CURRENT.with(|current| _ = current.set(self.clone()));
        let result = body();
        self.token.swap(false, Release);
        fall_asleep();
        result
    }

    pub fn id(&self) -> ThreadId {
        self.id
    }

    pub fn unpark(&self) {
        self.tripwire.across(|| self.token.swap(true, Release));
        self.id.resume();
    }
}

impl Clone for Thread {
    fn clone(&self) -> Self {
        self.tripwire.across(|| Self {
            id: self.id,
            token: self.token.clone(),
            tripwire: Tripwire::new(),
        })
    }
}

pub fn current() -> Thread {
    CURRENT.with(|current| current.get().expect("a thread of the model").clone())
}

fn fall_asleep() {
    AWAKE.set(AWAKE.get() - 1);
    if AWAKE.get() == 0 {
        SETTLING.take().inspect(|thread| thread.resume());
    }
}

/// No other thread runs between the caller's last step and its blocking.
fn block(status: &Status) {
    check::trace(|| {
        format!(
            "{:?} blocks at\n{}",
            current().id,
            Backtrace::force_capture()
        )
    });
    if check::is_loom() {
        let this = loom::thread::current();
        status.blocked.set(Some(Either::Loom(this)));
        fall_asleep();
        return loom::thread::park();
    }
    let mut blocked = false;
    shuttle::future::block_on(std::future::poll_fn(|cx| {
        if std::mem::replace(&mut blocked, true) {
            return Poll::Ready(());
        }
        let waker = cx.waker().clone();
        status.blocked.set(Some(Either::Shuttle(waker)));
        fall_asleep();
        Poll::Pending
    }));
}

fn park_until(alarm: Option<Instant>) {
    let this = current();
    let status = this.id.status();
    status.alarm.set(alarm);
    // Release: only `settle` acquires it.
    while !this.token.swap(false, AcqRel) && alarm.is_none_or(|alarm| Instant::now() < alarm) {
        block(&status);
    }
    status.alarm.set(None);
}

pub fn park() {
    park_until(None);
}

pub fn park_timeout(wait: Duration) {
    if wait < NAP {
        yield_now();
        pass_time(wait);
    } else {
        park_until(Instant::now().checked_add(wait));
    }
}

pub fn yield_now() {
    if check::is_loom() {
        check::count_yield();
        loom::thread::yield_now();
    } else {
        shuttle::thread::yield_now();
    }
}

/// Moves the clock, and ends the parking of every thread whose timeout that reaches.
pub fn pass_time(time: Duration) {
    clock::advance(time);
    for (thread, status) in THREADS.with_borrow(Vec::clone) {
        if status.alarm.get().is_some_and(|at| at <= Instant::now()) {
            thread.id.resume();
        }
    }
}

/// Waits until every other thread is parked or finished, and sees all that they did.
pub fn settle() {
    while AWAKE.get() > 1 {
        let this = current().id;
        SETTLING.set(Some(this));
        block(&this.status());
        SETTLING.set(None);
    }
    for (thread, _) in THREADS.with_borrow(Vec::clone) {
        thread.token.fetch_or(false, Acquire);
    }
}

/// As `settle`, but sits out every timeout that is less than `brief` away.
pub fn settle_through(brief: Duration) {
    for _ in 0..MOST_TIMEOUTS {
        settle();
        pass_time(brief);
        if AWAKE.get() == 1 {
            return;
        }
    }
    panic!("a thread keeps waking in vain");
}

/// Runs one schedule's first thread.
pub(super) fn run_first(model: impl FnOnce()) {
    clock::reset();
    AWAKE.set(0);
    Thread::register().run(|| {
        model();
        settle();
    });
    THREADS.take();
}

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

pub fn spawn<T: Send + 'static>(body: impl FnOnce() -> T + Send + 'static) -> JoinHandle<T> {
    let thread = Thread::register();
    let own = thread.clone();
    // Boxed, so that the checkers' generic code is not compiled again for each closure.
    let body: Box<dyn FnOnce() -> T + Send> = Box::new(move || own.run(body));
    JoinHandle {
        thread,
        checked: Either::new(body, spawn_in_loom, shuttle::thread::spawn),
    }
}

pub(super) fn spawn_in_loom<T: Send + 'static>(
    body: impl FnOnce() -> T + Send + 'static,
) -> loom::thread::JoinHandle<T> {
    let builder = loom::thread::Builder::new().stack_size(STACK_WORDS);
    builder.spawn(body).unwrap()
}

/// A modelled thread has no thread-local destructors.
pub fn keep_until_exit(_: &JoinHandle<()>, _: impl Sized) {}

/// Stands for the standard library's in the signature of a thread factory.
pub struct JoinHandle<T> {
    thread: Thread,
    checked: Either<loom::thread::JoinHandle<T>, shuttle::thread::JoinHandle<T>>,
}

impl<T> JoinHandle<T> {
    pub fn thread(&self) -> &Thread {
        &self.thread
    }

    pub fn join(self) -> std::thread::Result<T> {
        either!(self.checked, thread => thread.join())
    }
}
