//! Gates, conditions, counters and a watchdog, so that no test relies on timing or can hang.

// Every test binary includes this module and uses a different part of it.
#![allow(dead_code)]

use std::io;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Condvar, Mutex};
use std::thread::{self, JoinHandle, ThreadId};
use std::time::{Duration, Instant};

use millpond::{Builder, Pool, RejectReason, Rejected, Rejection, Stats, WorkerThread};

/// A wait that is meant to run out.
pub const BRIEF: Duration = Duration::from_millis(10);
/// A wait that runs out only if something is wrong.
pub const PATIENCE: Duration = Duration::from_secs(30);
/// Longer than the watchdog allows.
pub const HOUR: Duration = Duration::from_secs(3600);

pub const POLICIES: [Rejection; 5] = [
    Rejection::Abort,
    Rejection::CallerRuns,
    Rejection::Discard,
    Rejection::DiscardOldest,
    Rejection::Block,
];

/// Runs a test on a thread of its own, and fails it if it hangs.
pub fn watched(test: impl FnOnce() + Send + 'static) {
    watched_for(2 * PATIENCE, test);
}

pub fn watched_for(limit: Duration, test: impl FnOnce() + Send + 'static) {
    let (alive, ended) = mpsc::channel::<()>();
    let runner = thread::spawn(move || {
        let _alive = alive;
        test();
    });
    let hung = ended.recv_timeout(limit) == Err(RecvTimeoutError::Timeout);
    assert!(!hung, "still running after {limit:?}");
    if let Err(payload) = runner.join() {
        panic::resume_unwind(payload);
    }
}

/// Whether `condition` comes true within [`PATIENCE`].
pub fn comes_true(mut condition: impl FnMut() -> bool) -> bool {
    let start = Instant::now();
    while !condition() {
        if start.elapsed() > PATIENCE {
            return condition();
        }
        thread::sleep((start.elapsed() / 8).clamp(Duration::from_micros(10), BRIEF));
    }
    true
}

#[track_caller]
pub fn eventually(condition: impl FnMut() -> bool) {
    assert!(comes_true(condition), "the condition never came true");
}

/// Gives something that must not happen a chance to. A slow machine can only make this pass.
#[track_caller]
pub fn stays(mut condition: impl FnMut() -> bool) {
    for _ in 0..4 {
        thread::sleep(BRIEF);
        assert!(condition(), "the condition did not stay true");
    }
}

/// Holds threads until it is opened, and counts those that reached it.
#[derive(Clone, Default)]
pub struct Gate {
    open: Arc<(Mutex<bool>, Condvar)>,
    arrivals: Counter,
}

impl Gate {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn open(&self) {
        *self.open.0.lock().unwrap() = true;
        self.open.1.notify_all();
    }

    pub fn wait(&self) {
        self.arrivals.bump();
        let open = self.open.0.lock().unwrap();
        drop(self.open.1.wait_while(open, |open| !*open).unwrap());
    }

    pub fn task(&self) -> impl Fn() + Send + Sync + use<> {
        let gate = self.clone();
        move || gate.wait()
    }

    pub fn arrivals(&self) -> usize {
        self.arrivals.get()
    }

    #[track_caller]
    pub fn await_arrivals(&self, count: usize) {
        self.arrivals.await_count(count);
    }
}

#[derive(Clone, Default, Debug)]
pub struct Counter(Arc<AtomicUsize>);

impl Counter {
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds one, and returns the new count.
    pub fn bump(&self) -> usize {
        self.0.fetch_add(1, SeqCst) + 1
    }

    pub fn get(&self) -> usize {
        self.0.load(SeqCst)
    }

    pub fn task(&self) -> impl Fn() + Send + Sync + use<> {
        let counter = self.clone();
        move || {
            counter.bump();
        }
    }

    /// A value that adds one when it is dropped.
    pub fn token(&self) -> Token {
        Token(self.clone())
    }

    #[track_caller]
    pub fn await_count(&self, count: usize) {
        comes_true(|| self.get() >= count);
        assert_eq!(self.get(), count);
    }
}

#[derive(Debug)]
pub struct Token(Counter);

impl Drop for Token {
    fn drop(&mut self) {
        self.0.bump();
    }
}

/// Makes tasks, and counts how often they run and how often their captures drop.
#[derive(Clone, Default)]
pub struct Probe {
    runs: Counter,
    drops: Counter,
}

impl Probe {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn task(&self) -> impl FnOnce() + Send + use<> {
        let (runs, token) = (self.runs.clone(), self.drops.token());
        move || {
            runs.bump();
            drop(token);
        }
    }

    pub fn runs_and_drops(&self) -> (usize, usize) {
        (self.runs.get(), self.drops.get())
    }
}

/// Calls a closure when it is dropped.
pub struct OnDrop<F: FnMut()>(pub F);

impl<F: FnMut()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        (self.0)();
    }
}

/// Panics when it is dropped.
#[derive(Debug)]
pub struct Bomb;

impl Drop for Bomb {
    fn drop(&mut self) {
        panic!("bomb");
    }
}

/// A task that owns `value`.
pub fn holding<T: Send>(value: T) -> impl FnOnce() + Send {
    move || drop(value)
}

/// A task that panics with the message "boom".
pub fn boom() {
    panic!("boom");
}

/// The message that `f` panics with.
#[track_caller]
pub fn panic_message<T>(f: impl FnOnce() -> T) -> String {
    let Err(payload) = panic::catch_unwind(AssertUnwindSafe(f)) else {
        panic!("expected a panic");
    };
    text_of(&*payload)
}

pub fn text_of(payload: &(dyn std::any::Any + Send)) -> String {
    let literal = payload.downcast_ref::<&str>().map(|text| text.to_string());
    literal
        .or_else(|| payload.downcast_ref::<String>().cloned())
        .unwrap_or_default()
}

/// What happened, in order.
#[derive(Clone)]
pub struct Log<T>(Arc<Mutex<Vec<T>>>);

impl<T: Clone + Send> Log<T> {
    pub fn new() -> Self {
        Self(Arc::default())
    }

    pub fn push(&self, entry: T) {
        self.0.lock().unwrap().push(entry);
    }

    pub fn task(&self, entry: T) -> impl Fn() + Send + use<T> {
        let log = self.clone();
        move || log.push(entry.clone())
    }

    pub fn entries(&self) -> Vec<T> {
        self.0.lock().unwrap().clone()
    }
}

/// Tracks how many threads are in a stretch of code at once.
#[derive(Default)]
pub struct Overlap {
    now: AtomicUsize,
    peak: AtomicUsize,
}

impl Overlap {
    pub fn during<T>(&self, f: impl FnOnce() -> T) -> T {
        self.peak
            .fetch_max(self.now.fetch_add(1, SeqCst) + 1, SeqCst);
        let result = f();
        self.now.fetch_sub(1, SeqCst);
        result
    }

    pub fn peak(&self) -> usize {
        self.peak.load(SeqCst)
    }
}

/// A thread factory that can be told to fail.
#[derive(Clone, Default)]
pub struct Spawner(Arc<AtomicBool>);

impl Spawner {
    pub fn working() -> Self {
        Self::default()
    }

    pub fn failing() -> Self {
        Self(Arc::new(AtomicBool::new(true)))
    }

    pub fn set_failing(&self, failing: bool) {
        self.0.store(failing, SeqCst);
    }

    pub fn factory(
        &self,
    ) -> impl Fn(WorkerThread) -> io::Result<JoinHandle<()>> + Send + Sync + use<> {
        let failing = self.0.clone();
        move |worker| {
            if failing.load(SeqCst) {
                return Err(io::ErrorKind::WouldBlock.into());
            }
            thread::Builder::new()
                .name(worker.name().to_owned())
                .spawn(|| worker.run())
        }
    }
}

/// `with!(a, b => expression)` gives the expression its own clones of `a` and `b`.
#[allow(unused_macros)]
macro_rules! with {
    ($($name:ident),+ => $body:expr) => {{
        $(let $name = $name.clone();)+
        $body
    }};
}
#[allow(unused_imports)]
pub(crate) use with;

/// A builder whose workers do not retire unless the test shortens `keep_alive`.
pub fn sized(core: usize, max: usize, capacity: usize) -> Builder {
    Pool::builder()
        .core_size(core)
        .max_size(max)
        .queue_capacity(capacity)
        .keep_alive(HOUR)
}

pub fn pool(core: usize, max: usize, capacity: usize) -> Pool {
    sized(core, max, capacity).build().unwrap()
}

/// Blocks `workers` workers at a new gate.
#[track_caller]
pub fn occupy(pool: &Pool, workers: usize) -> Gate {
    let gate = Gate::new();
    for _ in 0..workers {
        pool.try_submit(gate.task()).unwrap();
    }
    gate.await_arrivals(workers);
    gate
}

/// Fills every worker and every place of an unused pool with tasks blocked at a new gate.
#[track_caller]
pub fn saturate(pool: &Pool) -> Gate {
    let (gate, config) = (Gate::new(), pool.config());
    for _ in 0..config.max_size + config.queue_capacity {
        pool.try_submit(gate.task()).unwrap();
    }
    gate.await_arrivals(config.max_size);
    gate
}

/// Runs `f` as a task and returns its result.
#[track_caller]
pub fn in_task<T: Send + 'static>(pool: &Pool, f: impl FnOnce(&Pool) -> T + Send + 'static) -> T {
    let own = pool.clone();
    pool.submit(move || f(&own)).unwrap().join().unwrap()
}

/// Calls `f` on a new thread, and checks that it does not return yet.
#[track_caller]
pub fn blocked<T: Send + 'static>(
    pool: &Pool,
    f: impl FnOnce(&Pool) -> T + Send + 'static,
) -> JoinHandle<T> {
    let (pool, started) = (pool.clone(), Counter::new());
    let caller = thread::spawn(with!(started => move || {
        started.bump();
        f(&pool)
    }));
    started.await_count(1);
    stays(|| !caller.is_finished());
    caller
}

/// Why a submission was refused, if it was.
pub fn refusal<T, F>(submission: Result<T, Rejected<F>>) -> Option<RejectReason> {
    submission.err().map(|rejected| rejected.reason())
}

pub fn thread_id() -> ThreadId {
    thread::current().id()
}

/// The name of the pool that this thread works for, or nothing.
pub fn current_pool_name() -> String {
    let thread = thread::current();
    let name = thread.name().and_then(|name| name.rsplit_once('-'));
    name.map_or("", |(pool, _number)| pool).to_owned()
}

/// Waits for the pool to rest, and checks that every accepted task ended in one way.
#[track_caller]
pub fn stats_at_rest(pool: &Pool) -> Stats {
    pool.wait_idle();
    let stats = pool.stats();
    let ended = stats.completed
        + stats.cancelled
        + stats.discarded
        + stats.expired
        + stats.returned
        + stats.caller_ran;
    assert_eq!(stats.accepted, ended, "{stats:?}");
    let by = &stats.rejected_by;
    assert_eq!(
        stats.rejected,
        by.full + by.shut_down + by.timed_out + by.spawn_failed,
        "{stats:?}"
    );
    assert_eq!((stats.active, stats.queued), (0, 0), "{stats:?}");
    stats
}
