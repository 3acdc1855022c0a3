//! Tasks that end on demand, and checks of how tasks ended.

use std::task::{Context, Poll, Waker};

use millpond::{Pool, Stats, TaskError, TaskHandle};

use crate::support::*;

/// Waits for the task without offering to run it.
#[track_caller]
pub fn outcome<T>(handle: TaskHandle<T>) -> Result<T, TaskError> {
    assert!(handle.wait_timeout(PATIENCE), "the task never resolved");
    handle.join()
}

/// A short name for an error, with that of its cause.
pub fn name_of(error: &TaskError) -> String {
    match error {
        TaskError::DependencyFailed(cause) => format!("after {}", name_of(cause)),
        TaskError::Panicked(panic) => panic.message().unwrap_or("panic").to_owned(),
        other => format!("{other:?}"),
    }
}

#[track_caller]
pub fn failure<T>(handle: TaskHandle<T>) -> String {
    name_of(&outcome(handle).err().expect("the task succeeded"))
}

/// A task that holds no worker, and ends only if it is cancelled.
pub fn never<T: Send + 'static>(pool: &Pool) -> TaskHandle<T> {
    pool.task().delay(HOUR).submit(|| unreachable!()).unwrap()
}

/// A task that gives `value` when the gate opens.
pub fn gated<T: Send + 'static>(pool: &Pool, value: T) -> (Gate, TaskHandle<T>) {
    let gate = Gate::new();
    let handle = pool.submit(with!(gate => move || (gate.wait(), value).1));
    gate.await_arrivals(1);
    (gate, handle.unwrap())
}

/// A task that has already succeeded.
pub fn finished<T: Send + 'static>(pool: &Pool, value: T) -> TaskHandle<T> {
    let handle = pool.submit(|| value).unwrap();
    assert!(handle.wait_timeout(PATIENCE));
    handle
}

/// [`stats_at_rest`], with no timer's place in use.
#[track_caller]
pub fn at_rest(pool: &Pool) -> Stats {
    let stats = stats_at_rest(pool);
    assert_eq!(stats.delayed, 0, "{stats:?}");
    stats
}

pub fn poll<F: Future + Unpin>(future: &mut F) -> Poll<F::Output> {
    std::pin::Pin::new(future).poll(&mut Context::from_waker(Waker::noop()))
}

pub fn runtime() -> tokio::runtime::Runtime {
    tokio::runtime::Builder::new_current_thread()
        .build()
        .unwrap()
}
