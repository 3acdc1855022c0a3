//! The size of an adaptive pool, as a pure function of samples: no thread, clock or pool is here.
//!
//! 1. **Compare two sizes.** Measure the tasks finished a second, try another size, and measure
//!    again. The larger size wins if its extra workers each add a fifth of what the others do.
//! 2. **Speed up while it is clear.** A trial changes the size by a quarter. Each clear win doubles
//!    the step, up to doubling or halving the size. After a small step fails, wait, then try the
//!    other direction. The wait ends early if the rate doubles or halves by itself.
//! 3. **Do not compete for CPU.** A pool that uses all its CPUs does not grow. Workers that mostly
//!    compute must add nearly their full share, since on a shared machine more threads always gain
//!    a little, at the cost of the other programs.
//! 4. **Double when stalled.** If work waits, nothing finishes and no CPU is used, there is no rate
//!    to compare, and the tasks may be waiting for each other.
//! 5. **Start over when tasks turn to computing.** Hundreds of workers on a few CPUs finish their
//!    tasks too late to be shed by comparing.

mod allowance;
#[cfg(test)]
mod simulation;
mod stall;
#[cfg(test)]
mod tests;
mod window;

use std::time::Duration;

pub use allowance::Allowance;
use stall::Stall;
use window::{Measurement, Window};

const INTERVAL: Duration = Duration::from_millis(10);
/// For a pool that uses all its CPUs at its least size, where a sample only takes time from tasks.
const LONG_INTERVAL: Duration = Duration::from_millis(50);

/// By how much the larger of two compared sizes exceeds the smaller, as a share of the smaller.
const SMALL_STEP: f64 = 0.25;
const LARGE_STEP: f64 = 1.0;

/// A large step shows through more noise than a small one, so it is measured for less time.
const SHORT_WINDOW: Duration = Duration::from_millis(30);
const LONG_WINDOW: Duration = Duration::from_millis(100);
/// The fewest windows between failed trials.
const PAUSE: u32 = 4;
/// The share of the work that failed trials may cost. A costly one is followed by a longer pause.
const TRIAL_BUDGET: f64 = 0.03;

// What an extra worker adds, as a share of what each of the others does.
const NO_GAIN: f64 = 0.1;
const USEFUL_GAIN: f64 = 0.2;
const CLEAR_GAIN: f64 = 0.65;
/// Workers stay on this share of the gain they needed to be added, so that noise sheds few of them.
const KEEP: f64 = 0.7;

/// The share of the CPUs that counts as all of them.
const SATURATED: f64 = 0.95;
/// The share of one CPU from which a worker counts as computing. It is low because a worker that
/// competes with other programs gets only part of a CPU.
const COMPUTING: f64 = 0.25;
/// Rule 5 applies when a task's CPU time grows by this factor, with this share of the CPUs in use.
const COST_JUMP: f64 = 4.0;
const LOADED: f64 = 0.4;

/// What a pool did since the last sample, and its state now.
#[derive(Clone, Copy, Debug)]
pub struct Sample {
    pub elapsed: Duration,
    /// Tasks and map items.
    pub finished: u64,
    pub workers: usize,
    pub busy: usize,
    pub is_work_waiting: bool,
    /// The CPUs' worth that the workers used, if the system tells. See [`Allowance::spend`].
    pub cpu: Option<f64>,
    pub cpus: usize,
    /// The least size, which is at least 1.
    pub min: usize,
    pub max: usize,
}

impl Sample {
    /// Work that waits beside many idle workers is not waiting for a worker.
    fn lacks_workers(&self) -> bool {
        self.is_work_waiting && self.busy * 2 >= self.workers
    }

    fn bound(&self, size: usize) -> usize {
        size.max(self.min).min(self.max)
    }
}

/// What the pool should do until the next sample.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Step {
    /// The size to have, between the sample's `min` and `max`.
    pub target: usize,
    /// How long until the next sample.
    pub next: Duration,
}

/// Keep one for as long as the pool is adaptive: a trial goes on across a break in the samples.
#[derive(Debug)]
pub struct Controller {
    target: usize,
    window: Window,
    stall: Stall,
    /// During a trial, the measurement of the size to go back to.
    baseline: Option<Measurement>,
    last: Option<Measurement>,
    is_growing: bool,
    step: f64,
    /// Windows to wait before the next trial.
    pause: u32,
    /// Seconds of CPU a task at the last measurement, or 0 after a stall.
    cost: Option<f64>,
    interval: Duration,
}

impl Controller {
    pub fn new() -> Controller {
        Controller {
            target: 0,
            window: Window::default(),
            stall: Stall::default(),
            baseline: None,
            last: None,
            is_growing: true,
            step: LARGE_STEP,
            pause: 0,
            cost: None,
            interval: INTERVAL,
        }
    }

    pub fn step(&mut self, sample: &Sample) -> Step {
        if sample.bound(self.target) != self.target {
            // The first sample, or new limits.
            self.start_at(sample.bound(self.target.max(sample.workers)));
        }
        if self.stall.observe(sample) {
            self.start_at(sample.bound(self.target.max(sample.workers * 2)));
            self.step = SMALL_STEP;
            self.cost = Some(0.0);
        } else if sample.workers <= self.target {
            // Surplus workers that have yet to retire would be credited to the smaller size.
            self.measure(sample);
        }
        Step {
            target: self.target,
            next: self.interval,
        }
    }

    fn start_at(&mut self, size: usize) {
        *self = Controller {
            target: size,
            stall: self.stall,
            ..Controller::new()
        };
    }

    fn measure(&mut self, sample: &Sample) {
        self.window.add(sample, self.target);
        if self.has_turned_to_computing(sample) {
            return self.start_at(sample.bound(0));
        }
        let length = if self.step > SMALL_STEP {
            SHORT_WINDOW
        } else {
            LONG_WINDOW
        };
        let Some(now) = self.window.take(length, self.target) else {
            return;
        };
        self.stall.forget_old_gaps();
        self.cost = now.cost();
        let has_changed = self
            .last
            .replace(now)
            .is_some_and(|last| now.is_another_load(last));
        self.interval = INTERVAL;
        if let Some(baseline) = self.baseline.take() {
            self.end_trial(baseline, now, sample);
        } else if self.pause > 0 && !has_changed {
            self.pause -= 1;
        } else {
            if has_changed {
                (self.pause, self.step) = (0, LARGE_STEP);
            }
            self.begin_any_trial(now, sample);
        }
    }

    fn has_turned_to_computing(&self, sample: &Sample) -> bool {
        let (Some(before), Some(cpu)) = (self.cost, self.window.cpu()) else {
            return false;
        };
        self.target > sample.bound(0).max(sample.cpus + 2)
            && self.window.elapsed() >= LONG_WINDOW / 2
            && cpu >= LOADED * sample.cpus as f64
            && self.window.least_cost(self.target) > COST_JUMP * before
    }

    fn begin_any_trial(&mut self, now: Measurement, sample: &Sample) {
        if self.begin_trial(now, sample) {
            return;
        }
        self.is_growing = !self.is_growing;
        if !self.begin_trial(now, sample) {
            self.step = SMALL_STEP;
            if is_saturated(now, sample) {
                self.interval = LONG_INTERVAL;
            }
        }
    }

    /// False if there is no size to try in the current direction.
    fn begin_trial(&mut self, now: Measurement, sample: &Sample) -> bool {
        let size = now.size();
        let factor = 1.0 + self.step;
        self.target = sample.bound(if self.is_growing {
            ((size as f64 * factor).ceil() as usize).min(growth_limit(now, sample))
        } else {
            ((size as f64 / factor) as usize).max(shrink_limit(now, sample))
        });
        self.baseline = (self.target != size).then_some(now);
        self.baseline.is_some()
    }

    fn end_trial(&mut self, baseline: Measurement, now: Measurement, sample: &Sample) {
        let (smaller, larger) = if self.is_growing {
            (baseline, now)
        } else {
            (now, baseline)
        };
        let gain = larger.gain_over(smaller);
        let needed = if is_computing(smaller) {
            CLEAR_GAIN
        } else {
            USEFUL_GAIN
        };
        let has_won = if self.is_growing {
            gain >= needed
        } else {
            gain < KEEP * needed
        };
        if has_won {
            self.step = if (NO_GAIN..CLEAR_GAIN).contains(&gain) {
                SMALL_STEP
            } else {
                (self.step * 2.0).min(LARGE_STEP)
            };
            if !self.begin_trial(now, sample) {
                self.turn();
                self.pause = PAUSE;
            }
            return;
        }
        self.target = sample.bound(baseline.size());
        if self.step > SMALL_STEP {
            // The best size may lie between the two.
            self.step = SMALL_STEP;
        } else {
            self.turn();
            let loss = 1.0 - now.rate() / baseline.rate();
            self.pause = PAUSE.max((loss.min(0.5) / TRIAL_BUDGET) as u32);
        }
    }

    fn turn(&mut self) {
        self.is_growing = !self.is_growing;
        self.step = SMALL_STEP;
    }
}

/// The largest size worth trying next.
fn growth_limit(now: Measurement, sample: &Sample) -> usize {
    if !now.lacked_workers() || is_saturated(now, sample) {
        now.size()
    } else if is_computing(now) && now.size() < sample.cpus {
        sample.cpus
    } else if is_computing(now) && now.size() < sample.cpus + 2 {
        // Only workers that have shown a gain at this size may go past it.
        sample.cpus + 2
    } else {
        usize::MAX
    }
}

/// The smallest size worth trying next.
fn shrink_limit(now: Measurement, sample: &Sample) -> usize {
    if is_computing(now) && now.size() > sample.cpus {
        sample.cpus
    } else {
        1
    }
}

fn is_saturated(now: Measurement, sample: &Sample) -> bool {
    now.cpu()
        .is_some_and(|cpu| cpu >= SATURATED * sample.cpus as f64)
}

fn is_computing(now: Measurement) -> bool {
    now.cpu()
        .is_some_and(|cpu| cpu >= COMPUTING * now.size() as f64)
}
