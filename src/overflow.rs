//! The ways in which a full pool accepts a task without ever holding it.

use std::sync::Arc;

use millpond_core::admission::RejectReason;
use millpond_core::registry::Count;
use millpond_core::scheduler::Scheduler;
use millpond_core::submit::tasks;
use millpond_core::task::{Claimed, Context, Entry, TaskError};
use millpond_core::worker::{Worker, run};

use crate::pool::Pool;
use crate::task::{Overflow, Task};

/// How many refused tasks may be running, one inside another, on one thread.
const MOST_NESTED: u32 = 32;

/// Whether this thread may run a refused task.
pub(crate) fn may_nest() -> bool {
    let depth = Context::get().overflow_depth();
    let is_stack_low = |worker: &Worker| worker.stack().is_low(depth as usize);
    depth < MOST_NESTED && !Worker::with_current(|worker| worker.is_some_and(is_stack_low))
}

fn count(pool: &Scheduler, fate: Count) {
    tasks::count_rejection(pool, RejectReason::Full);
    pool.metrics().add(Count::Bypassed, 1);
    pool.metrics().add(fate, 1);
}

fn claim(task: &mut Entry) -> Claimed<'_> {
    task.claim_to_run().expect("nobody has the handle yet")
}

pub(crate) fn run_on_caller(pool: &Arc<Scheduler>, mut task: Entry) {
    let task = claim(&mut task);
    // Asked only here, so that the count agrees with what happens.
    if task.is_past_deadline() {
        count(pool, Count::Expired);
        return Context::in_overflow(|| task.discard(TaskError::Expired, pool.user_code()));
    }
    count(pool, Count::CallerRan);
    let run = || run::without_hooks(pool.user_code(), task);
    Context::in_overflow(|| Worker::using(pool, run));
}

pub(crate) fn discard(pool: &Scheduler, mut task: Entry) {
    count(pool, Count::Discarded);
    claim(&mut task).discard(TaskError::Discarded, pool.user_code());
}

/// Offers the task that `make` builds to the pool's handler, and tells whether it took it.
pub(crate) fn ask_handler(pool: &Pool, mut make: impl FnMut() -> Entry) -> bool {
    let (scheduler, mut is_taken) = (pool.scheduler(), false);
    let take = &mut || {
        let entry = make();
        is_taken = true;
        entry.mark_returned();
        count(scheduler, Count::Returned);
        Task::new(entry, scheduler.id())
    };
    let ask = || (pool.rejection_handler()).map(|handler| handler(Overflow { take }, pool));
    scheduler.user_code().contain(ask);
    is_taken
}
