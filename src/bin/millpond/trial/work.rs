//! What a trial's task does.

use std::hint::black_box;
use std::str::FromStr;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};
use std::{fmt, thread};

use super::times::time;

/// The longest that a task goes without looking whether the trial is over.
const SLICE: Duration = Duration::from_millis(50);

#[derive(Clone, Copy)]
pub enum Work {
    Sleep(Duration),
    Cpu(Duration),
}

impl FromStr for Work {
    type Err = String;

    fn from_str(text: &str) -> Result<Work, String> {
        match text.to_lowercase().split_once(':') {
            Some(("sleep", length)) => time(length).map(Work::Sleep),
            Some(("cpu", length)) => time(length).map(Work::Cpu),
            _ => Err("write a kind and a time, such as sleep:5ms or cpu:50us".into()),
        }
    }
}

impl fmt::Display for Work {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Work::Sleep(length) => write!(f, "sleep:{}", humantime::format_duration(length)),
            Work::Cpu(length) => write!(f, "cpu:{}", humantime::format_duration(length)),
        }
    }
}

/// [`Work`], ready to run on this machine.
#[derive(Clone, Copy)]
pub struct Job {
    length: Duration,
    pace: Pace,
}

#[derive(Clone, Copy)]
enum Pace {
    /// A sleep ends about this late. Near full load, a few percent more work adds half to the waits.
    Sleep { lateness: Duration },
    /// Computing is a number of steps, not a time on the clock, which would also pass while the
    /// thread waits for a CPU and so make extra threads look like extra CPUs.
    Cpu { steps_per_second: f64 },
}

impl Job {
    pub fn new(work: Work) -> Job {
        const STEPS: u64 = 100_000;
        const NAP: Duration = Duration::from_micros(200);
        let (Work::Sleep(length) | Work::Cpu(length)) = work;
        let pace = match work {
            Work::Sleep(_) => Pace::Sleep {
                // At most a nap, so that a coarse timer does not turn sleeping into computing.
                lateness: median_time(|| thread::sleep(NAP))
                    .saturating_sub(NAP)
                    .min(NAP),
            },
            Work::Cpu(_) => Pace::Cpu {
                steps_per_second: STEPS as f64 / median_time(|| compute(STEPS)).as_secs_f64(),
            },
        };
        Job { length, pace }
    }

    pub fn mean_length(&self) -> Duration {
        self.length
    }

    /// Works for `length`, and returns false if `stop` cut it short.
    pub fn run(&self, length: Duration, stop: &AtomicBool) -> bool {
        let mut left = length;
        while !left.is_zero() && !stop.load(Relaxed) {
            let slice = left.min(SLICE);
            match self.pace {
                Pace::Sleep { lateness } => sleep(slice, lateness),
                Pace::Cpu { steps_per_second } => {
                    compute((steps_per_second * slice.as_secs_f64()) as u64)
                }
            }
            left -= slice;
        }
        left.is_zero()
    }
}

/// Of many short runs, so that an interruption does not count.
fn median_time(run: impl Fn()) -> Duration {
    let mut runs = [(); 101].map(|()| {
        let start = Instant::now();
        run();
        start.elapsed()
    });
    runs.sort();
    runs[runs.len() / 2]
}

/// Asks to wake early by `lateness`, but never takes less than `length`.
fn sleep(length: Duration, lateness: Duration) {
    let end = Instant::now() + length;
    thread::sleep(length - lateness.min(length / 2));
    while Instant::now() < end {
        thread::yield_now();
    }
}

#[inline(never)]
fn compute(steps: u64) {
    let mut state = black_box(1_u64);
    for _ in 0..black_box(steps) {
        state = (state ^ (state >> 29)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    }
    black_box(state);
}
