//! Sending a fork to each worker.
//!
//! A worker looks for mail when its own deque is empty, between tasks, and while it waits for forks
//! or a task.
//! With mail it neither parks nor retires. Mail for a vacant index starts a worker, or becomes an
//! ordinary fork if none can be had.

use std::sync::Arc;

use super::growth;
use super::parts::Scheduler;
use crate::forks::Fork;
use crate::registry::{Letter, RunState};
use crate::settings::Size;
use crate::sync::{Deadline, fence};
use crate::task::{Context, Frame, FrameId};

/// Sends each of the first `count` indexes the fork that `make` builds for it, all of one frame. Returns `false` if
/// no worker will take some of them, which are then in a list.
pub fn broadcast(pool: &Arc<Scheduler>, count: usize, make: impl FnMut(usize) -> Fork) -> bool {
    let forks: Vec<_> = (0..count).map(make).collect();
    // The workers may all be waiting for such a task.
    if Frame::is_current_returned_by(pool.id()) {
        return push_all(pool, forks);
    }
    let frame = forks[0].frame().id();
    let mut registry = pool.registry().lock();
    for (index, fork) in forks.into_iter().enumerate() {
        let is_urgent = true;
        registry.indexes().post(index, Letter { fork, is_urgent });
    }
    drop(registry);
    notify(pool);
    push_all(pool, fill_vacancies(pool, frame))
}

/// Has the workers that are parked look for mail.
pub fn notify(pool: &Scheduler) {
    // Its partner is that of a worker about to park in a wait.
    fence();
    pool.idle().notify_all();
    pool.forks().waiters().notify_all();
    pool.forks().waiters().in_tasks().notify_all();
}

fn push_all(pool: &Arc<Scheduler>, forks: Vec<Fork>) -> bool {
    let is_left = |fork| !growth::push_fork(pool, fork);
    forks.into_iter().map(is_left).filter(|it| *it).count() == 0
}

/// Starts workers for the mail of `frame` at vacant indexes, and returns what is left without one.
fn fill_vacancies(pool: &Arc<Scheduler>, frame: FrameId) -> Vec<Fork> {
    let mut may_grow = true;
    loop {
        let mut registry = pool.registry().lock();
        let max_size = pool.limits().max_size();
        let is_full = pool.registry().live() >= max_size;
        if is_full || !may_grow || !registry.indexes().has_unheld_mail(frame, max_size) {
            return registry.indexes().take_unheld_mail(frame);
        }
        drop(registry);
        may_grow = growth::grow(pool, Size::All).unwrap_or_else(|| await_starts(pool));
    }
}

/// Waits for the outcome of other threads' starts, and tells whether trying again can help.
fn await_starts(pool: &Scheduler) -> bool {
    let are_decided = || pool.workers() <= pool.registry().live();
    (pool.state() == RunState::Running || pool.workers() > 0)
        && !Context::get().is_spawning_for(pool.id())
        && pool.registry().wait_until(Deadline::NEVER, are_decided)
}
