//! Finishing, as `main` returns, the pools that only their own tasks kept open.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::Duration;

use millpond_core::scheduler::{Scheduler, shutdown};
use millpond_core::sync::{Deadline, MODELLED, Time};
use millpond_core::task::Context;

use super::hook;
use crate::pool::extension::Extension;

/// Delayed tasks that are due this soon after the return still run.
const HORIZON: Duration = Duration::from_secs(5);
/// No event tells that another thread has called `process::exit`.
const EXIT_CHECK: Duration = Duration::from_millis(200);

static POOLS: Mutex<Vec<Weak<Scheduler>>> = Mutex::new(Vec::new());

fn pools() -> MutexGuard<'static, Vec<Weak<Scheduler>>> {
    POOLS.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(super) fn wait_for(pool: &Arc<Scheduler>) {
    if MODELLED || !Extension::of(pool).holds_exit() {
        return;
    }
    hook::register(finish_all);
    let mut pools = pools();
    if pools.len() == pools.capacity() {
        pools.retain(|pool| pool.strong_count() > 0);
    }
    pools.push(Arc::downgrade(pool));
}

fn finish_all() {
    if Context::get().is_inside_any() {
        return;
    }
    let (horizon, paused) = (Time::now().plus(HORIZON), hook::paused_threads());
    // A task may leave another pool meanwhile.
    let finish = move || while finish_listed(horizon, &paused) {};
    // This thread's thread-locals are gone, and the pools' hooks and destructors may need some.
    let finish = Arc::new(finish);
    let own = finish.clone();
    match std::thread::Builder::new().spawn(move || own()) {
        Ok(thread) => drop(thread.join()),
        Err(_) => finish(),
    }
}

/// Returns `false` if there were none. The `paused` threads were so before the wait.
fn finish_listed(horizon: Time, paused: &[PathBuf]) -> bool {
    let listed = std::mem::take(&mut *pools());
    let alive: Vec<_> = listed.iter().filter_map(Weak::upgrade).collect();
    let pools: Vec<_> = (alive
        .iter()
        .map(|it| &**it)
        .filter(|it| Extension::of(it).holds_exit()))
    .collect();
    (pools.iter()).for_each(|pool| shutdown::begin_exit(pool, horizon));
    while !shutdown::finish(&pools, Deadline::after(EXIT_CHECK)) {
        if !hook::paused_threads().iter().all(|it| paused.contains(it)) {
            hook::exit_with_failure();
        }
    }
    pools.iter().for_each(|pool| shutdown::shutdown(pool));
    // For the workers' hooks. What keeps one busy now is another thread's, and may never end.
    for pool in pools.iter().filter(|pool| shutdown::busy(pool) == 0) {
        shutdown::await_termination(pool, Deadline::after(HORIZON));
    }
    !pools.is_empty()
}
