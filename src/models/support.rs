//! What the models share.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use crate::sync::check::{self, Bounds};
use crate::sync::thread;
use crate::{Builder, Pool};

pub(super) use crate::sync::check::race;

const KEEP_ALIVE: Duration = Duration::from_secs(60);

/// Checks `model` with loom, within the two bounds, and then with shuttle, which has none.
pub(super) fn model(
    preemptions: usize,
    stale_reads: usize,
    model: impl Fn() + Copy + Send + Sync + 'static,
) {
    let bounds = Bounds {
        preemptions,
        stale_reads,
    };
    check::explore(bounds, model);
    check::sample(900, model);
}

/// A pool whose `workers` have started and gone to sleep by the time a race begins.
pub(super) fn staffed(workers: usize) -> Builder {
    sized(workers, workers).prestart(true)
}

pub(super) fn sized(core: usize, max: usize) -> Builder {
    Pool::builder()
        .core_size(core)
        .max_size(max)
        .keep_alive(KEEP_ALIVE)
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
