//! The few numbers of a run from which sizes are judged.

use std::time::Duration;

use millpond::Config;

use super::drive::Outcome;
use super::schedule::Schedule;
use super::work::Work;

/// Plain data, so that advice can be tested without running a pool.
#[derive(Clone, Debug, Default)]
pub struct Measurements {
    /// Tasks a second in the long run, bursts included.
    pub arrival_rate: f64,
    pub burst: u64,
    pub task_time: Duration,
    /// The usable CPUs, if the tasks compute and so are limited by them.
    pub cpu_limit: Option<usize>,
    pub throughput: f64,
    pub p99_wait: Option<Duration>,
    pub rejected: u64,
    pub expired: u64,
    pub unfinished: u64,
    /// Whether a backlog outlasted the load by more than its last tasks explain.
    pub ended_late: bool,
    pub peak_threads: usize,
    pub spawn_failures: u64,
}

impl Measurements {
    pub fn of(schedule: &Schedule, work: Work, outcome: &Outcome) -> Measurements {
        let (task_time, cpu_limit) = match work {
            // A sleep may last longer than it was asked to.
            Work::Sleep(length) => (outcome.mean_run_time.unwrap_or(length), None),
            // Time on the clock would include waiting for a CPU.
            Work::Cpu(length) => (length, Some(usable_cpus())),
        };
        let last_task = schedule.longest(task_time).max(outcome.overhang);
        let mut allowed = schedule.duration.mul_f64(1.1) + last_task + Duration::from_millis(50);
        if schedule.burst > 0 {
            allowed += schedule.burst_every;
        }
        Measurements {
            arrival_rate: schedule.mean_rate(),
            burst: schedule.burst,
            task_time,
            cpu_limit,
            throughput: outcome.throughput(),
            p99_wait: outcome.waits.quantile(0.99),
            rejected: outcome.rejected(),
            expired: outcome.stats.expired,
            unfinished: outcome.unfinished(schedule),
            ended_late: outcome.elapsed > allowed,
            peak_threads: outcome.stats.largest_pool_size,
            spawn_failures: outcome.stats.spawn_failures,
        }
    }

    /// The workers that the load keeps busy on average, by Little's law.
    pub fn demand(&self) -> f64 {
        self.arrival_rate * self.task_time.as_secs_f64()
    }

    pub fn lacks_cpus(&self) -> bool {
        self.cpu_limit
            .is_some_and(|cpus| self.demand() >= cpus as f64)
    }

    /// Whether work was left at the end though the workers should have sufficed, as when other
    /// programs take the CPUs.
    pub fn ran_slowly(&self) -> bool {
        (self.ended_late || self.unfinished > 0) && self.demand() < self.peak_threads as f64
    }

    /// Whether a pool of at most `size` workers ran every task, and could go on doing so. A long
    /// queue can hide too small a pool for the length of a trial.
    pub fn keeps_up(&self, size: usize) -> bool {
        self.rejected + self.expired + self.unfinished == 0
            && !self.ended_late
            && !self.lacks_cpus()
            && self.demand() < size as f64
    }
}

pub fn usable_cpus() -> usize {
    Config::default().core_size
}
