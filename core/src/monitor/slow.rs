//! Reporting the tasks that have run for `slow_task`.

use crate::registry::Count;
use crate::scheduler::Scheduler;
use crate::sync::Time;
use crate::trace::event;

/// Returns when a task can next turn slow.
pub(super) fn report(pool: &Scheduler, now: Time) -> Time {
    let Some(limit) = pool.limits().slow_task() else {
        return Time::NEVER;
    };
    let (workers, mut earliest) = (pool.registry().workers(), now);
    for activity in workers.iter().map(|worker| worker.activity()) {
        let Some(start) = activity.unreported_start() else {
            continue;
        };
        if start.plus(limit) > now {
            earliest = earliest.min(start);
        } else if let Some(worker) = activity.report(start) {
            pool.metrics().add(Count::Slow, 1);
            let (thread, task) = (worker.thread.as_str(), worker.task.as_deref());
            event!(pool, warn, "slow task", thread = thread, task = task);
            pool.user_code().on_slow_task(&worker);
        }
    }
    earliest.plus(limit)
}
