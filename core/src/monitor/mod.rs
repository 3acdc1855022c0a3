//! The one thread that watches a pool's clock. It runs no task.
//!
//! Each of its duties does what is due and says when it could next have something to do, and the
//! thread sleeps until the earliest of those times.

mod expiry;
mod sizer;
mod sizing;
mod slow;

use std::sync::Arc;
use std::time::Duration;

use crate::registry::RunState;
use crate::scheduler::{Scheduler, growth};
use crate::sync::Time;
use sizer::Sizer;

/// However short `queue_timeout` or `slow_task` is, they are looked at no more often than this.
const LEAST_SLEEP: Duration = Duration::from_millis(1);
/// No event says when a thread can be started again.
const START_RETRY: Duration = Duration::from_millis(50);

pub fn main(pool: &Arc<Scheduler>) {
    let (mut sizer, mut was_idle) = (Sizer::default(), false);
    while pool.state() < RunState::Tidying {
        let now = Time::now();
        let has_queued = queue_due_tasks(pool, now);
        let (mut next, next_stale) = expiry::expire(pool, now);
        if (has_queued || pool.has_ready_aside()) && !growth::grow_for_waiting_tasks(pool) {
            next = next.min(now.plus(START_RETRY));
        }
        let next_look = next_stale
            .min(slow::report(pool, now))
            .max(now.plus(LEAST_SLEEP));
        let next_look = next_look.min(sizer.resize(pool, now));
        // It takes two idle looks in a row, or a trickle of tasks would wake it for each.
        if was_idle && pool.monitor().become_dormant(|| pool.is_idle()) {
            sizer.pause();
            was_idle = false;
        } else {
            next = next.min(next_look);
            was_idle = next_look != Time::NEVER && pool.is_idle();
        }
        pool.monitor().sleep(next.deadline());
    }
}

/// Tells whether there were any.
fn queue_due_tasks(pool: &Scheduler, now: Time) -> bool {
    let mut has_queued = false;
    while pool.change(|wakeups| {
        let has_more = pool.queue().queue_due(pool.admission(), now, wakeups);
        has_queued |= wakeups.worker;
        has_more
    }) {}
    has_queued
}
