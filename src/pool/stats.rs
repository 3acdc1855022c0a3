//! A pool's sizes and counters.

use std::time::Duration;

use millpond_core::registry::{BUCKETS, Count, Durations, WorkerState};
use millpond_core::scheduler::Scheduler;
use millpond_core::sync::Time;

/// A pool's sizes and counters, from [`Pool::stats`](crate::Pool::stats).
///
/// No counter ever falls. They are read one after another while the pool runs, so they agree
/// exactly only at rest, when every accepted task has ended in one way:
///
/// ```
/// let pool = millpond::Pool::builder().build()?;
/// pool.submit(|| ())?.cancel();
/// pool.wait_idle();
/// let s = pool.stats();
/// let ended = s.completed + s.cancelled + s.discarded + s.expired + s.returned + s.caller_ran;
/// assert_eq!(s.accepted, ended);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// Forks and the items of maps and loops are not tasks: they show in `active`, `items` and `steals`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// Workers now.
    pub pool_size: usize,
    /// The most workers there have been at once.
    pub largest_pool_size: usize,
    /// Workers that are running a task or a fork.
    pub active: usize,
    /// Tasks that wait, with no idle worker about to take them: of every priority, and those
    /// that wait for their key.
    pub queued: usize,
    /// Places of `timer_capacity` in use: delayed, dependent and retried tasks that are not due or
    /// have found no room yet, and periodic tasks.
    pub delayed: usize,
    /// Workers inside [`blocking`](crate::blocking()).
    pub blocked: usize,
    /// Submissions that returned `Ok`, and the runs of periodic tasks.
    pub accepted: u64,
    /// Tasks that workers have run, including those that panicked.
    pub completed: u64,
    /// Tasks that were cancelled while queued.
    pub cancelled: u64,
    /// Tasks dropped by the `Discard` and `DiscardOldest` policies.
    pub discarded: u64,
    /// Tasks dropped at their deadline, or for waiting longer than `queue_timeout`.
    pub expired: u64,
    /// Tasks handed back by `shutdown_now`, or taken by a rejection handler.
    pub returned: u64,
    /// Tasks run by their submitter under the `CallerRuns` policy.
    pub caller_ran: u64,
    /// Panics of tasks, hooks and destructors.
    pub panicked: u64,
    /// Submissions that were refused, or that the rejection policy dealt with. One that waited for
    /// room and got it does not count.
    pub rejected: u64,
    /// `rejected`, by reason.
    pub rejected_by: Rejections,
    /// Submissions that came back in an error because the pool was full. This is the part of
    /// [`Rejections::full`] that no policy or handler dealt with.
    pub refused: u64,
    /// Tasks that were found to have run for `slow_task`.
    pub slow: u64,
    /// Times at which a periodic task should have run, and was skipped because it was late.
    pub missed_ticks: u64,
    /// Items of maps and loops that have been run. They are counted a batch at a time.
    pub items: u64,
    /// Tasks and forks that one worker took from another's deque.
    pub steals: u64,
    /// Threads that could not be started.
    pub spawn_failures: u64,
    /// How long tasks take, while [`timing`](crate::Config::timing) is on.
    pub timing: Option<Timing>,
}

/// Rejections, by [`RejectReason`](crate::RejectReason).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Rejections {
    /// The pool was full, whatever the policy then did.
    pub full: u64,
    /// The pool had been shut down.
    pub shut_down: u64,
    /// No room came free in time.
    pub timed_out: u64,
    /// The pool had no worker and could not start one.
    pub spawn_failed: u64,
}

/// How long tasks wait and run.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Timing {
    /// From a task's acceptance until a worker started it, or found it expired.
    pub queue_wait: Histogram,
    /// From a task's start to its return.
    pub run_time: Histogram,
    /// How long the oldest task now running has run, so that a hung task shows while it hangs.
    pub oldest_running: Option<Duration>,
}

/// Durations, counted in buckets that double in width from one microsecond up.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Histogram(Durations);

impl Histogram {
    /// How many durations were recorded.
    pub fn count(&self) -> u64 {
        self.0.buckets.iter().sum()
    }

    /// Their total.
    pub fn sum(&self) -> Duration {
        self.0.sum
    }

    /// A duration that at least the share `quantile` (0 to 1) of them did not exceed: a bucket's
    /// upper bound, so up to twice the true value. `None` if there are none.
    pub fn quantile(&self, quantile: f64) -> Option<Duration> {
        let rank = ((quantile.clamp(0.0, 1.0) * self.count() as f64).ceil() as u64).max(1);
        let mut seen = 0;
        self.buckets().find_map(|(bound, count)| {
            seen += count;
            (seen >= rank).then_some(bound)
        })
    }

    /// Each bucket's inclusive upper bound and its own count, in rising order. The last bound is
    /// [`Duration::MAX`].
    pub fn buckets(&self) -> impl Iterator<Item = (Duration, u64)> {
        let bounds = (0..BUCKETS - 1).map(|bucket| Duration::from_micros(1 << bucket));
        bounds.chain([Duration::MAX]).zip(self.0.buckets)
    }
}

impl Stats {
    pub(crate) fn of(pool: &Scheduler) -> Self {
        let (metrics, gate) = (pool.metrics(), pool.admission().gate());
        let timing = pool.limits().is_timing();
        let totals = metrics.totals(timing);
        let oldest_running = timing.then(|| oldest_running(pool)).flatten();
        let registry = pool.registry().lock();
        let by = Rejections {
            full: metrics.get(Count::RejectedFull),
            shut_down: metrics.get(Count::RejectedShutDown),
            timed_out: metrics.get(Count::RejectedTimedOut),
            spawn_failed: metrics.get(Count::RejectedSpawnFailed),
        };
        Self {
            pool_size: pool.registry().live() + pool.standby().count(),
            largest_pool_size: registry.largest(),
            active: registry.count(WorkerState::Busy),
            queued: pool.admission().queued(),
            delayed: pool.admission().timers().in_use(),
            blocked: pool.limits().blocked(),
            missed_ticks: metrics.get(Count::MissedTicks),
            slow: metrics.get(Count::Slow),
            items: totals.items + metrics.get(Count::Items),
            completed: totals.completed,
            cancelled: metrics.get(Count::Cancelled),
            discarded: metrics.get(Count::Discarded),
            expired: metrics.get(Count::Expired),
            returned: metrics.get(Count::Returned),
            caller_ran: metrics.get(Count::CallerRan),
            panicked: pool.user_code().panics(),
            rejected: by.full + by.shut_down + by.timed_out + by.spawn_failed,
            rejected_by: by,
            refused: metrics.get(Count::Refused),
            steals: totals.steals,
            spawn_failures: metrics.get(Count::SpawnFailures),
            timing: timing.then_some(Timing {
                queue_wait: Histogram(totals.queue_wait),
                run_time: Histogram(totals.run_time),
                oldest_running,
            }),
            // Read last, so that it includes every task that has ended.
            accepted: metrics.most_admitted(gate.accepted_at_least())
                + metrics.get(Count::Bypassed),
        }
    }
}

/// The age of the oldest running task. An untimed one counts from the first call that saw it.
pub(super) fn oldest_running(pool: &Scheduler) -> Option<Duration> {
    let (workers, now) = (pool.registry().workers(), Time::now());
    workers.iter().filter_map(|it| it.task_age(now)).max()
}
