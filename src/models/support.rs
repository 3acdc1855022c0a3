//! What the models share.

use std::io;
use std::pin::pin;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;

use millpond_core::sync::check::Bounds;
use millpond_core::sync::thread::Thread;
use millpond_core::sync::{check, thread};

use crate::{Builder, Pool, WorkerThread};

pub(super) use millpond_core::sync::check::race;
pub(super) use millpond_core::sync::thread::settle;

pub(super) const KEEP_ALIVE: Duration = Duration::from_secs(60);

/// Checks `model` with loom, within the two bounds, and then with shuttle, which has none.
pub(super) fn model(preemptions: usize, stale_reads: usize, model: fn()) {
    let bounds = Bounds {
        preemptions,
        stale_reads,
    };
    check::explore(bounds, model);
    check::sample(300, model);
}

/// A pool whose `workers` have started and parked by the time a race begins.
pub(super) fn prestarted(workers: usize) -> Builder {
    sized(workers, workers).prestart(true)
}

pub(super) fn one_worker() -> Pool {
    prestarted(1).build().unwrap()
}

pub(super) fn sized(core: usize, max: usize) -> Builder {
    Pool::builder()
        .core_size(core)
        .max_size(max)
        .keep_alive(KEEP_ALIVE)
}

/// A thread factory that fails when `fails` says so, given how many calls came before.
pub(super) fn failing(
    fails: impl Fn(usize) -> bool,
) -> impl Fn(WorkerThread) -> io::Result<thread::JoinHandle<()>> {
    let calls = Counter::default();
    move |worker| {
        calls.add();
        if fails(calls.get() - 1) {
            return Err(io::ErrorKind::WouldBlock.into());
        }
        Ok(thread::spawn(|| worker.run()))
    }
}

/// Ends the keep-alive of every worker that is idle now.
pub(super) fn expire_keep_alive() {
    thread::pass_time(KEEP_ALIVE);
}

/// A count that the checkers do not see, so that it orders nothing.
#[derive(Clone, Default)]
pub(super) struct Counter(Arc<AtomicUsize>);

impl Counter {
    pub(super) fn add(&self) {
        self.0.fetch_add(1, Relaxed);
    }

    pub(super) fn get(&self) -> usize {
        self.0.load(Relaxed)
    }

    pub(super) fn task(&self) -> impl FnOnce() + Send + use<> {
        let counter = self.clone();
        move || counter.add()
    }

    /// How many of its tasks have been neither run nor dropped.
    pub(super) fn tasks_alive(&self) -> usize {
        Arc::strong_count(&self.0) - 1
    }
}

/// Where threads wait until a model lets them go on. It has no fence, which could stand in for one
/// that the pool lacks.
#[derive(Clone)]
pub(super) struct Door(Arc<Mutex<Option<Vec<Thread>>>>);

impl Door {
    pub(super) fn shut() -> Self {
        Self(Arc::new(Mutex::new(Some(Vec::new()))))
    }

    pub(super) fn open(&self) {
        let waiting = self.0.lock().unwrap().take();
        waiting.iter().flatten().for_each(Thread::unpark);
    }

    pub(super) fn is_open(&self) -> bool {
        self.0.lock().unwrap().is_none()
    }

    pub(super) fn wait(&self) {
        if let Some(waiting) = &mut *self.0.lock().unwrap() {
            waiting.push(thread::current());
        }
        while !self.is_open() {
            thread::park();
        }
    }

    pub(super) fn opener(&self) -> impl FnOnce() + Send + use<> {
        let door = self.clone();
        move || door.open()
    }

    pub(super) fn waiter(&self) -> impl FnOnce() + Send + use<> {
        let door = self.clone();
        move || door.wait()
    }
}

/// Work that counts itself when it begins, and ends once the door opens. Opening it after the race
/// spares loom the many ways for several workers to wind down.
pub(super) fn held(began: &Counter, end: &Door) -> impl FnOnce() + Send + use<> {
    let (begin, wait) = (began.task(), end.waiter());
    move || _ = (begin(), wait())
}

/// Keeps a worker busy until the door opens.
pub(super) fn occupy(pool: &Pool) -> Door {
    occupy_then(pool, |_| ())
}

/// As `occupy`, with a task that goes on to `moves`.
pub(super) fn occupy_then(pool: &Pool, moves: impl FnOnce(&Pool) + Send + 'static) -> Door {
    let door = Door::shut();
    let (wait, own) = (door.waiter(), pool.clone());
    let task = move || {
        wait();
        moves(&own);
    };
    pool.execute(task).unwrap();
    settle();
    door
}

struct Unpark(Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

pub(super) fn block_on<F: Future>(future: F) -> F::Output {
    let waker = Waker::from(Arc::new(Unpark(thread::current())));
    let mut future = pin!(future);
    loop {
        match future.as_mut().poll(&mut Context::from_waker(&waker)) {
            Poll::Ready(output) => return output,
            Poll::Pending => thread::park(),
        }
    }
}

/// Runs `moves` on a new thread, with its own clone of `shared`.
pub(super) fn beside<S, T>(shared: &S, moves: impl FnOnce(&S) -> T + Send + 'static) -> Beside<T>
where
    S: Clone + Send + 'static,
    T: Send + 'static,
{
    let shared = shared.clone();
    Beside(thread::spawn(move || moves(&shared)))
}

pub(super) struct Beside<T>(thread::JoinHandle<T>);

impl<T> Beside<T> {
    pub(super) fn join(self) -> T {
        self.0.join().unwrap()
    }
}
