//! Sampling an adaptive pool for its controller, and applying the size that it chooses.

use std::sync::Arc;
use std::time::Duration;

use crate::monitor::sizing::{Allowance, Controller, Sample};
use crate::os::{cpu_quota, usable_cpus};
use crate::registry::{Count, WorkerState};
use crate::scheduler::{Scheduler, reconfigure};
use crate::sync::Time;
use crate::trace::event;

const FIRST_INTERVAL: Duration = Duration::from_millis(10);
/// How often the CPUs and the quota are read again, since either can change.
const RECOUNT: Duration = Duration::from_secs(1);

/// The pool's running totals at one moment.
struct Reading {
    at: Time,
    finished: u64,
    refused: u64,
    cpu_time: Option<Duration>,
}

impl Reading {
    fn of(pool: &Scheduler) -> Self {
        let (metrics, totals) = (pool.metrics(), pool.metrics().totals(false));
        Self {
            at: Time::now(),
            finished: totals.completed + totals.items + metrics.get(Count::Items),
            refused: metrics.get(Count::RejectedFull) + metrics.get(Count::RejectedTimedOut),
            cpu_time: metrics.cpu_time(),
        }
    }
}

#[derive(Default)]
pub(super) struct Sizer {
    controller: Option<Controller>,
    allowance: Allowance,
    recount_at: Option<Time>,
    /// The last reading, and when the next is due.
    last: Option<(Reading, Time)>,
}

impl Sizer {
    /// Leaves the time until the next call of `resize` out of the samples.
    pub(super) fn pause(&mut self) {
        self.last = None;
    }

    /// Returns when the next sample is due.
    pub(super) fn resize(&mut self, pool: &Arc<Scheduler>, now: Time) -> Time {
        if !pool.limits().is_adaptive() {
            *self = Self::default();
            return Time::NEVER;
        }
        if let Some((_, due)) = self.last.as_ref().filter(|(_, due)| now < *due) {
            return *due;
        }
        if self.recount_at.is_none_or(|due| now >= due) {
            self.allowance.set(usable_cpus(), cpu_quota());
            self.recount_at = Some(now.plus(RECOUNT));
        }
        let reading = Reading::of(pool);
        let interval = self.last.as_ref().map_or(FIRST_INTERVAL, |(last, _)| {
            let controller = self.controller.get_or_insert_with(Controller::new);
            let step = controller.step(&sample(pool, last, &reading, &mut self.allowance));
            apply(pool, step.target);
            step.next
        });
        let due = reading.at.plus(interval);
        self.last = Some((reading, due));
        due
    }
}

/// Workers inside `blocking` are replaced without the controller, so it is not shown them.
fn sample(pool: &Scheduler, last: &Reading, now: &Reading, allowance: &mut Allowance) -> Sample {
    let (limits, elapsed) = (pool.limits(), now.at.since(last.at));
    let cpu_time = now.cpu_time.zip(last.cpu_time);
    let busy = pool.registry().lock().count(WorkerState::Busy);
    Sample {
        elapsed,
        finished: now.finished - last.finished,
        // Nor those that wait to retire, of which the tasks may outlast any number of samples.
        workers: (pool.registry().live().saturating_sub(limits.blocked())).min(limits.target()),
        busy: busy.saturating_sub(limits.blocked()).min(limits.target()),
        is_work_waiting: now.refused > last.refused || pool.has_waiting_work(),
        cpu: cpu_time.map(|(now, last)| allowance.spend(now.saturating_sub(last), elapsed)),
        cpus: allowance.cpus(),
        min: limits.core().max(1),
        max: limits.max_size().max(limits.core()).max(1),
    }
}

fn apply(pool: &Arc<Scheduler>, target: usize) {
    if target != pool.limits().target() {
        reconfigure::set_target(pool, target);
        event!(pool, debug, "pool resized", target_size = target);
    }
}
