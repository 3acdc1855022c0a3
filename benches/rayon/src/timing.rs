//! Timing one row in one process.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::{Duration, Instant};

use cpu_time::ProcessTime;

pub type Row = (&'static str, fn() -> Measured);

pub struct Measured {
    /// A hash of what the work gave.
    pub answer: u64,
    pub seconds: f64,
}

const LENGTH: Duration = Duration::from_millis(200);

/// Sorts `values`.
pub fn median(values: &mut [f64]) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// The mean time of `work`, after one untimed call. Every call must give the same.
pub fn wall<T: Hash + PartialEq>(mut work: impl FnMut() -> T) -> Measured {
    let (first, start, mut calls) = (work(), Instant::now(), 0);
    while start.elapsed() < LENGTH {
        assert!(work() == first, "the answer has changed");
        calls += 1;
    }
    let (seconds, mut hasher) = (
        start.elapsed().as_secs_f64() / f64::from(calls),
        DefaultHasher::new(),
    );
    first.hash(&mut hasher);
    let answer = hasher.finish();
    Measured { answer, seconds }
}

/// The CPU time of all threads for one call of `work`, with a millisecond between calls.
pub fn trickle<T: Hash + PartialEq>(mut work: impl FnMut() -> T) -> Measured {
    let (start, mut calls) = (ProcessTime::now(), 0);
    let Measured { answer, .. } = wall(|| {
        std::thread::sleep(Duration::from_millis(1));
        calls += 1;
        work()
    });
    let seconds = start.elapsed().as_secs_f64() / f64::from(calls);
    Measured { answer, seconds }
}
