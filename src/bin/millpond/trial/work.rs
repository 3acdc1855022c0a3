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
    /// Computing is a number of steps, not a time on the clock, which would also pass while the
    /// thread waits for a CPU and so make extra threads look like extra CPUs.
    steps_per_second: Option<f64>,
}

impl Job {
    pub fn new(work: Work) -> Job {
        match work {
            Work::Sleep(length) => Job {
                length,
                steps_per_second: None,
            },
            Work::Cpu(length) => Job {
                length,
                steps_per_second: Some(calibrate()),
            },
        }
    }

    pub fn mean_length(&self) -> Duration {
        self.length
    }

    /// Works for `length`, and returns false if `stop` cut it short.
    pub fn run(&self, length: Duration, stop: &AtomicBool) -> bool {
        let mut left = length;
        while !left.is_zero() && !stop.load(Relaxed) {
            let slice = left.min(SLICE);
            match self.steps_per_second {
                None => thread::sleep(slice),
                Some(speed) => compute((speed * slice.as_secs_f64()) as u64),
            }
            left -= slice;
        }
        left.is_zero()
    }
}

/// Steps a second, from the median of many short runs so that an interruption does not count.
fn calibrate() -> f64 {
    const STEPS: u64 = 100_000;
    let mut runs = [(); 101].map(|()| {
        let start = Instant::now();
        compute(STEPS);
        start.elapsed()
    });
    runs.sort();
    STEPS as f64 / runs[runs.len() / 2].as_secs_f64()
}

#[inline(never)]
fn compute(steps: u64) {
    let mut state = black_box(1_u64);
    for _ in 0..black_box(steps) {
        state = (state ^ (state >> 29)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    }
    black_box(state);
}
