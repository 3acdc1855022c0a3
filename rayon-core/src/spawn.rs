//! Jobs that nothing waits for.

use std::cell::RefCell;
use std::sync::Arc;

use crossbeam_deque::Injector;
use millpond_core::global::with_current_pool;
use millpond_core::scheduler::Scheduler;
use millpond_core::spawn::detached;
use millpond_core::task::PoolId;
use millpond_core::worker::Worker;

type Jobs = Arc<Injector<Box<dyn FnOnce() + Send>>>;

thread_local! {
    /// The jobs that this thread, as a worker of that pool, has given to `spawn_fifo`.
    static IN_ORDER: RefCell<Option<(PoolId, Jobs)>> = const { RefCell::new(None) };
}

/// Runs `func` on the current pool, and returns at once. It is never refused. A worker runs the
/// latest of its own spawns first.
///
/// A panic goes to the pool's [`panic_handler`](crate::ThreadPoolBuilder::panic_handler), or to
/// `on_panic` in a `millpond::Pool` that you built. In other pools it aborts the process.
///
/// ```
/// let (sender, receiver) = std::sync::mpsc::channel();
/// rayon_core::spawn(move || sender.send(6 * 7).unwrap());
/// assert_eq!(receiver.recv(), Ok(42));
/// ```
pub fn spawn<F>(func: F)
where
    F: FnOnce() + Send + 'static,
{
    with_current_pool(|pool| detached::spawn(pool, func));
}

/// As [`spawn`], but the jobs of one thread begin in the order in which it spawned them.
pub fn spawn_fifo<F>(func: F)
where
    F: FnOnce() + Send + 'static,
{
    with_current_pool(|pool| spawn_fifo_on(pool, func));
}

/// A worker takes its latest fork first, so each of its forks runs whichever job is the oldest.
/// Other threads' forks are taken in order anyway.
pub(crate) fn spawn_fifo_on(pool: &Arc<Scheduler>, func: impl FnOnce() + Send + 'static) {
    let own_jobs = |kept: &RefCell<Option<(PoolId, Jobs)>>| {
        let mut kept = kept.borrow_mut();
        kept.take_if(|(id, _)| *id != pool.id());
        (kept.get_or_insert_with(|| (pool.id(), Jobs::default())).1).clone()
    };
    match Worker::with_current_of(pool, |it| it.and_then(|_| IN_ORDER.try_with(own_jobs).ok())) {
        Some(jobs) => {
            jobs.push(Box::new(func));
            detached::spawn(pool, move || take_oldest(&jobs)());
        }
        None => detached::spawn(pool, func),
    }
}

/// For a fork that was spawned after its job was pushed.
pub(crate) fn take_oldest<T>(jobs: &Injector<T>) -> T {
    let mut attempts = std::iter::repeat_with(|| jobs.steal());
    let job = attempts
        .find(|it| !it.is_retry())
        .and_then(|it| it.success());
    job.expect("there is a job for each fork")
}
