//! Running a trial: one thread offers the tasks while the main thread samples the pool.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};
use std::{mem, thread};

use indicatif::{ProgressBar, ProgressStyle};
use millpond::{Pool, RejectReason, Stats};

use super::schedule::Schedule;
use super::waits::Waits;
use super::work::Job;

/// The backlog at which a trial stops, before an unbounded queue takes the machine's memory.
pub const LARGEST_BACKLOG: usize = 5_000_000;
const TICK: Duration = Duration::from_millis(2);
const SAMPLES_PER_DURATION: u32 = 400;
/// Fewer than the samples, so that a window has enough tasks for a p99.
const WINDOWS_PER_DURATION: u32 = 50;

pub struct Sample {
    pub at: Duration,
    pub threads: usize,
    pub active: usize,
    /// The longest queue since the sample before, so that a short spike shows.
    pub queued: usize,
    pub rejected: u64,
    pub expired: u64,
}

pub struct Outcome {
    pub elapsed: Duration,
    /// How far past the load a task of varying length would have run, even with no wait.
    pub overhang: Duration,
    /// Tasks that ran to their end, on a worker or on the submitter.
    pub completed: u64,
    /// Of the completed tasks.
    pub mean_run_time: Option<Duration>,
    /// Tasks that came back in an error.
    pub refused: u64,
    /// From when each task was due until it started.
    pub waits: Waits,
    pub samples: Vec<Sample>,
    pub stats: Stats,
}

impl Outcome {
    pub fn throughput(&self) -> f64 {
        self.completed as f64 / self.elapsed.as_secs_f64()
    }

    /// Tasks still running, queued or unsent when time ran out.
    pub fn unfinished(&self, schedule: &Schedule) -> u64 {
        schedule.total() - self.completed - self.refused - self.stats.discarded - self.stats.expired
    }

    pub fn peak_queued(&self) -> usize {
        self.samples
            .iter()
            .map(|sample| sample.queued)
            .max()
            .unwrap_or(0)
    }

    pub fn rejected(&self) -> u64 {
        rejected(&self.stats)
    }
}

/// Rejections by the pool, less the one that ending a trial can cause.
fn rejected(stats: &Stats) -> u64 {
    stats.rejected - stats.rejected_by.shut_down
}

/// What the tasks, the offering thread and the sampler share.
struct Trial {
    start: Instant,
    job: Job,
    stop: AtomicBool,
    completed: AtomicU64,
    run_nanos: AtomicU64,
    /// `Outcome::overhang`, for the tasks offered so far.
    overhang_micros: AtomicU64,
    waits: Mutex<Waits>,
}

/// `label` goes before the progress bar.
pub fn drive(pool: &Pool, schedule: &Schedule, job: Job, label: &str) -> Outcome {
    let trial = Arc::new(Trial {
        job,
        stop: AtomicBool::new(false),
        completed: AtomicU64::new(0),
        run_nanos: AtomicU64::new(0),
        overhang_micros: AtomicU64::new(0),
        waits: Mutex::new(Waits::new()),
        start: Instant::now(),
    });
    thread::scope(|scope| {
        let offering = scope.spawn(|| {
            let refused = trial.offer(pool, schedule);
            pool.wait_idle();
            refused
        });
        let samples = trial.sample(pool, schedule, label, || offering.is_finished());
        let elapsed = trial.start.elapsed();

        trial.stop.store(true, Relaxed);
        drop(pool.shutdown_now());
        offering.thread().unpark();
        let refused = offering.join().expect("offering tasks does not panic");
        let completed = trial.completed.load(Relaxed);
        let mean_nanos = trial.run_nanos.load(Relaxed).checked_div(completed);
        Outcome {
            elapsed,
            overhang: trial.overhang(),
            completed,
            mean_run_time: mean_nanos.map(Duration::from_nanos),
            refused,
            waits: trial.waits().clone(),
            samples,
            stats: pool.stats(),
        }
    })
}

impl Trial {
    /// Submits each task when it is due, or as soon after as the pool allows. Returns how many
    /// were refused.
    fn offer(self: &Arc<Self>, pool: &Pool, schedule: &Schedule) -> u64 {
        let mut refused = 0;
        for (due, length) in schedule.tasks(self.job.mean_length()) {
            if schedule.varies {
                let overhang = (due + length).saturating_sub(schedule.duration);
                (self.overhang_micros).fetch_max(overhang.as_micros() as u64, Relaxed);
            }
            let due = self.start + due;
            while let Some(early) = due.checked_duration_since(Instant::now())
                && !self.stop.load(Relaxed)
            {
                thread::park_timeout(early);
            }
            let trial = Arc::clone(self);
            match pool.execute(move || trial.run_task(due, length)) {
                Ok(()) => {}
                Err(rejected) if rejected.reason() == RejectReason::ShutDown => break,
                Err(_) => refused += 1,
            }
        }
        refused
    }

    fn run_task(&self, due: Instant, length: Duration) {
        // A task that starts while the trial is being ended is no part of it.
        if self.stop.load(Relaxed) {
            return;
        }
        let wait = due.elapsed();
        self.waits().record(wait);
        let start = Instant::now();
        if self.job.run(length, &self.stop) {
            self.run_nanos
                .fetch_add(start.elapsed().as_nanos() as u64, Relaxed);
            self.completed.fetch_add(1, Relaxed);
        }
    }

    fn overhang(&self) -> Duration {
        Duration::from_micros(self.overhang_micros.load(Relaxed))
    }

    fn waits(&self) -> MutexGuard<'_, Waits> {
        self.waits.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Watches the pool until the load is over and `drained`, or time is up.
    fn sample(
        &self,
        pool: &Pool,
        schedule: &Schedule,
        label: &str,
        drained: impl Fn() -> bool,
    ) -> Vec<Sample> {
        // A backlog gets as long again to clear, so that an overloaded trial still ends.
        let time_up = schedule.duration + schedule.duration.max(Duration::from_secs(1));
        let interval = schedule.duration / SAMPLES_PER_DURATION;
        let window = schedule.duration / WINDOWS_PER_DURATION;
        let mut window_end = window;
        let progress = progress_bar(schedule.duration).with_prefix(label.to_owned());
        let (mut samples, mut peak_queued) = (Vec::<Sample>::new(), 0);
        loop {
            let (drained, stats, at) = (drained(), pool.stats(), self.start.elapsed());
            let over = (drained && at >= schedule.duration)
                || at >= time_up + self.overhang()
                || stats.queued >= LARGEST_BACKLOG;
            peak_queued = peak_queued.max(stats.queued);
            if over || samples.last().is_none_or(|last| at >= last.at + interval) {
                samples.push(Sample {
                    at,
                    threads: stats.pool_size,
                    active: stats.active,
                    queued: mem::take(&mut peak_queued),
                    rejected: rejected(&stats),
                    expired: stats.expired,
                });
            }
            if over || at >= window_end {
                self.waits().close_window(at);
                window_end = at + window;
            }
            if over {
                progress.finish_and_clear();
                return samples;
            }
            let phase = if at < schedule.duration {
                "offering"
            } else {
                "draining"
            };
            progress.set_position(at.as_millis() as u64);
            progress.set_message(format!(
                "{phase}: {} threads, {} queued, {} rejected",
                stats.pool_size,
                stats.queued,
                rejected(&stats)
            ));
            thread::sleep(TICK);
        }
    }
}

/// Draws on standard error, and only if that is a terminal.
fn progress_bar(duration: Duration) -> ProgressBar {
    let style = ProgressStyle::with_template("{prefix}{bar:24} {elapsed:>3} {wide_msg}")
        .expect("the template is valid");
    ProgressBar::new(duration.as_millis() as u64).with_style(style)
}
